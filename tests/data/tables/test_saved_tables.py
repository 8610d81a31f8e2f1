"""Tables as people save them. Each gives the clean file's runs, or a message that names the cause."""

import datetime
import gzip
import io
import json
import random
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import unicorn
from unicorn.data.tables.numbers import read_quantities
from unicorn.data.tables.runs import read_runs
from unicorn.drafts.command import Flags
from unicorn.drafts.table import draft_table
from unicorn.errors import InputError
from unicorn.io.quantities import read_quantity
from unicorn.query.loader import parse_query

HEADER = ["day", "host", "cache", "threads", "misses", "latency"]
ROWS = [
    [datetime.date(2024, 3, 9 + 2 * n), host, cache, threads, misses, latency]
    for n, (host, cache, threads, misses, latency) in enumerate(
        [
            ("Zürich", True, 4, 460, 415),
            ("west", True, 1, 476, 647),
            ("west", False, 4, 2303, 972),
            ("Zürich", False, 2, 2695, 1431),
            ("west", True, 2, 568, 558),
            ("Zürich", False, 1, 2410, 2100),
            ("west", False, 1, 2500, 1987),
            ("Zürich", True, 4, 455, 409),
        ]
    )
]
ROLES = "options: [cache, threads]\ncontext: [day, host]\nobjectives: {latency: minimize}"


def rows(**spellers):
    """The clean rows, with some columns spelled by a function of the row's number and the value."""
    return [
        [spellers[name](n, cell) if name in spellers else cell for name, cell in zip(HEADER, row, strict=True)]
        for n, row in enumerate(ROWS)
    ]


def text(body=ROWS, header=HEADER, between=",", end="\n"):
    lines = [header, *body] if header else body
    return "".join(between.join(map(str, line)) + end for line in lines)


def workbook(*sheets, formats=(), merged=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for lines in sheets:
        sheet = book.create_sheet()
        for line in lines:
            sheet.append(line)
    for column, spelling in formats:
        for cell in sheet[column]:
            cell.number_format = spelling
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def dated(spelling):
    return text(rows(day=lambda _, day: day.strftime(spelling)), between="\t")


def grouped(mark):
    return dict.fromkeys(("misses", "latency"), lambda _, number: f"{number:,}".replace(",", mark))


def titled(name):
    return [name if own == "latency" else own for own in HEADER]


def in_any_unit(n, ms):
    return [f"{ms} ms", f"{ms / 1000}s", f"{ms}ms", f"{ms * 1000} µs"][n % 4]


def aligned():
    return text([[f"{cell!s:>12}" for cell in line] for line in [HEADER, *ROWS]], None, "")


CLEAN = text()
TRUTHS = [("no", "yes"), ("FALSE", "TRUE"), ("off", "on"), ("N", "Y"), ("0", "1")]
TOTAL = ["Total", "", "", 19, 11867, 8519]
RECORDS = [dict(zip(HEADER, [str(row[0]), *row[1:]], strict=True)) for row in ROWS]
SAVED = {
    "utf-16.txt": text(between="\t", end="\r\n").encode("utf-16"),
    "utf-16-without-a-mark.csv": CLEAN.encode("utf-16-le"),
    "utf-16-packed.csv.gz": gzip.compress(CLEAN.encode("utf-16")),
    "windows-1252.csv": text(between=";").encode("cp1252"),
    "old-mac.csv": text(end="\r"),
    "separator-line.csv": "\ufeffsep=;\n" + text(between=";"),
    "dot-thousands.tsv": text(rows(**grouped(".")), between="\t"),
    "dot-thousands.csv": text(rows(**grouped("."))),
    "dot-thousands-semicolons.csv": text(rows(**grouped(".")), between=";"),
    "comma-thousands.tsv": text(rows(**grouped(",")), between="\t"),
    "units-in-cells.csv": text(rows(latency=in_any_unit)),
    "some-cells-with-a-unit.csv": text(rows(latency=lambda n, ms: f"{ms} ms" if n % 2 else ms)),
    "unit-in-header.csv": text(rows(latency=lambda n, ms: in_any_unit(n, ms) if n % 3 else ms), titled("Latency [ms]")),
    "unit-in-name.csv": text(rows(latency=lambda _, ms: f"{ms / 1000} s" if ms > 999 else ms), titled("latency_ms")),
    "row-of-units.csv": text([["", "", "", "-", "count", "ms"], *ROWS]),
    "multiples.csv": text(rows(misses=lambda _, count: f"{count / 1000}k" if count > 999 else count)),
    "yes-and-true.csv": text(rows(cache=lambda n, on: TRUTHS[n % 5][on])),
    "letter-case.csv": text(rows(host=lambda n, host: {1: " West ", 3: "ZÜRICH"}.get(n, host))),
    "us-dates.tsv": dated("%m/%d/%y"),
    "british-dates.tsv": dated("%d/%m/%y"),
    "german-dates.tsv": dated("%d.%m.%y"),
    "year-first.tsv": dated("%y-%m-%d"),
    "excel-dates.tsv": dated("%d-%b-%y"),
    "long-dates.tsv": dated("%A, %B %d, %Y"),
    "dates-with-am.tsv": dated("%m/%d/%Y 12:00:00 AM"),
    "date-command.tsv": dated("%a %b %d 01:00:00 CET %Y"),
    "web-server-dates.tsv": dated("%d/%b/%Y:00:00:00 +0000"),
    "compact-dates.tsv": dated("%Y%m%d"),
    "dates-of-file-names.tsv": dated("%Y-%m-%d_00-00-00"),
    "unit-column.csv": text(
        [[*row[:-1], *((row[-1], "ms") if row[-1] < 1000 else (row[-1] / 1000, "s"))] for row in ROWS],
        [*HEADER, "unit"],
    ),
    "total-and-mean.csv": text([*ROWS, [], TOTAL, ["Mean", "", "", 2.375, 1483.375, 1064.875]]),
    "subtotals.csv": text([*ROWS[:3], ["March total", "", "", 9, 3239, 2034], *ROWS[3:], TOTAL]),
    "joined-files.csv": text(ROWS[:3]) + "\ufeff" + text(ROWS[3:]),
    "joined-by-tail.csv": "==> a.csv <==\n" + text(ROWS[:3]) + "\n==> b.csv <==\n" + text(ROWS[3:]),
    "footer.csv": CLEAN + "\nExported by the test rig, 2024-04-01\nRows:,8\n",
    "footer-of-a-spreadsheet.csv": CLEAN + ",,,,,\nSource: nightly runs,,,,,\n",
    "comments.csv": "# " + text(ROWS[:2]) + "# rebooted, twice\n#" + text(ROWS[:1], None) + text(ROWS[2:], None),
    "separator-after-rows.csv": text([[*row, ""] for row in ROWS]),
    "separator-after-header.csv": text(header=[*HEADER, ""]),
    "separator-after-some-rows.csv": text([[*row, *[""] * (n % 3)] for n, row in enumerate(ROWS)]),
    "two-headers.csv": "Settings,,,,Results,\n" + CLEAN,
    "markdown.md": "```\n" + text([["", *line, ""] for line in [HEADER, [":---"] * 6, *ROWS]], None, " | ") + "```\n",
    "psql.txt": text([["-----+-----"], *ROWS, ["(8 rows)"]], between=" | "),
    "aligned.txt": aligned(),
    "powershell.json": json.dumps(RECORDS, ensure_ascii=False).encode("utf-16"),
    "edited.json": "// March\n" + json.dumps(RECORDS, indent=1).replace("}\n]", "},\n]"),
    "plain.xlsx": workbook([HEADER, *ROWS]),
    "report.xlsx": workbook(
        [["Notes"], ["latency", "is in ms"]],
        [[], [None, "Runs of March"], [], *([None, *line] for line in [titled("Latency (ms)"), *ROWS, TOTAL])],
    ),
    "typed.xlsx": workbook([HEADER, *rows(latency=in_any_unit, threads=lambda n, own: str(own) if n % 2 else own)]),
}  # fmt: skip


@pytest.fixture
def read(tmp_path):
    def read(content, roles=ROLES, name="runs.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_runs(tmp_path / name, parse_query(f"system: {{table: {name}}}\n{roles}", tmp_path / "q.yaml"))[0]

    return read


@pytest.fixture
def column(read):
    """The dataset of a table with these cells in one column, which has the role that `roles` gives it."""

    def column(name, cells, roles="options: [x]\nobjectives: {time: minimize}"):
        frame = pd.DataFrame({"x": np.arange(len(cells)) % 2, "time": np.arange(len(cells)) ** 2 + 5} | {name: cells})
        return read(frame.to_csv(index=False), roles)

    return column


def settings(dataset, name):
    return [dataset.encoding.config(row)[name] for row in dataset.rows]


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_table_gives_the_clean_runs(read, tmp_path, name):
    dataset = read(SAVED[name], name=name)
    days, hosts, caches, threads, misses, latencies = map(list, zip(*ROWS, strict=True))
    assert (settings(dataset, "cache"), settings(dataset, "threads")) == (caches, threads)
    assert {name: values.tolist() for name, values in dataset.readings.items()} == {
        "latency": latencies,
        "day": [(day - datetime.date(1970, 1, 1)).days * 86400 for day in days],
        "host": [int(host == "west") for host in hosts],
        "misses": misses,
    }
    assert (dataset.categories, set(dataset.status)) == ({"host": ("Zürich", "west")}, {"ok"})
    assert dataset.query.units.get("latency") == (
        "ms" if "unit" in name or name in ("report.xlsx", "typed.xlsx") else None
    )
    draft = parse_query(draft_table(tmp_path / name, name, Flags()), tmp_path / "draft.yaml")
    assert (list(draft.space.options), draft.context) == (["cache", "threads"], ("day", "host"))
    assert read_runs(tmp_path / name, draft)[0].readings[next(iter(draft.objectives))].tolist() == latencies


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", text(rows(day=lambda n, _: f"0{n % 5 + 1}/0{n % 3 + 1}/24")), "whether the day or the month"),
        ("a.csv", text(rows(day=lambda n, day: day if n else "yesterday")), "'yesterday', which is not a date"),
        ("a.csv", text(rows(day=lambda _, day: f"{day.day} März 2024")), "Write dates as"),
        ("a.csv", text(rows(latency=lambda _, ms: f"{ms / 1000} s" if ms > 999 else ms)), "column's bare numbers"),
        ("a.csv", text(rows(latency=lambda n, ms: f"{ms} {'ms' if n else 'MB'}")), "'415 MB', which cannot be"),
        ("a.csv", text(rows(latency=lambda n, ms: f"1.{n}31" if n else 972)), "may be 1.131 or 1131"),
        ("a.csv", CLEAN + text([row[::-1] for row in ROWS], HEADER[::-1]), "line 10: the header stands here again"),
        ("a.csv", text([ROWS[0], ROWS[1][:2], *ROWS[2:]]), "line 3: the header has 6 cells, and this line has 2"),
        ("a.csv", text([[*row, n % 2] for n, row in enumerate(ROWS)], [*HEADER, "status"]), "either may mean success"),
        ("a.xlsx", workbook([HEADER, *ROWS], [HEADER, *ROWS]), "in several sheets: 'Sheet', 'Sheet1'"),
        ("a.xlsx", workbook([HEADER, *rows(latency=lambda n, ms: ms if n else "x")]), "row 2 of 'Sheet': 'latency' is"),
        ("a.xlsx", workbook([]), "is empty"),
    ],
    ids=lambda argument: argument if isinstance(argument, str) and len(argument) < 60 else "",
)  # fmt: skip
def test_what_is_ambiguous_is_refused_with_its_cause(read, name, content, words):
    with pytest.raises(InputError, match=words):
        read(content, name=name)


def test_a_sheet_with_one_far_cell_is_refused_before_it_loads(read):
    book = openpyxl.load_workbook(io.BytesIO(SAVED["plain.xlsx"]))
    book.active["XFD1048576"].number_format = "0%"
    book.save(formatted := io.BytesIO())
    assert len(read(formatted.getvalue(), name="a.xlsx")) == len(ROWS)
    book.active["XFD1048576"] = 1
    book.save(filled := io.BytesIO())
    with pytest.raises(InputError, match="more than 10,000,000 cells"):
        read(filled.getvalue(), name="a.xlsx")


def test_a_sheet_keeps_its_percents_durations_and_merged_cells(read):
    lines = [["x", "hits", "time", "share"]]
    lines += [[x, 0.07 * n, datetime.timedelta(seconds=90 * n), 1.125] for n, x in enumerate(["a", None, "b", None], 1)]
    saved = workbook(lines, formats=[("B", "0.0%")], merged=["A2:A3", "A4:A5"])
    dataset = read(saved, "options: [x]\nobjectives: {time: minimize}", "a.xlsx")
    assert settings(dataset, "x") == ["a", "a", "b", "b"]
    np.testing.assert_equal(
        dict(dataset.readings), {"time": [90, 180, 270, 360], "hits": [7, 14, 21, 28], "share": [1.125] * 4}
    )
    assert dataset.query.units == {"time": "s", "hits": "%"}


def test_an_accent_far_down_a_large_file_is_read(read):
    for encoding in ("cp1252", "utf-8", "utf-16"):
        content = ("x,time\n" + f"{'a' * 500},1\n" * 2500 + "é,2\n").encode(encoding)
        assert settings(read(content, "options: [x]\nobjectives: {time: minimize}"), "x")[-1] == "é"


@pytest.mark.parametrize(
    ("name", "cells", "units", "values", "unit"),
    [
        ("time", ["850us", "1.1 s", "12 ms", "14ms"], "", [0.85, 1100, 12, 14], "ms"),
        ("time", ["850us", "1m30s", "12", "0:01:02.5"], "time: s", [0.00085, 90, 12, 62.5], "s"),
        ("time (ms)", ["850", "1200", "3"], "time: s", [0.85, 1.2, 0.003], "s"),
        ("size", ["1.5 GB", "200MB", "0", "300 MB"], "", [1500, 200, 0, 300], "MB"),
        ("hits", ["35%", "7.5 %", "100%"], "", [35, 7.5, 100], "%"),
        ("hits", ["35%", "0.5", "100%"], "hits: fraction", [0.35, 0.5, 1], "fraction"),
        ("rate", ["12k req/s", "900 req/s", "950 req/s"], "", [12000, 900, 950], "req/s"),
        ("cost", ["$1.50", "$1,200.25", "$3"], "", [1.5, 1200.25, 3], "$"),
        ("wait", ["1.431", "300", "2.518", "600"], "", [1.431, 300, 2.518, 600], None),
        ("wait", ["1.431", "415", "2.5", "972"], "", [1.431, 415, 2.5, 972], None),
        ("wait", ["12.5", "13,75", "7"], "", [12.5, 13.75, 7], None),
        ("latency", ["12", "-1", "-3.5", "40"], "", [12, np.nan, np.nan, 40], None),
        ("profit", ["12", "-1", "-3.5", "40"], "", [12, -1, -3.5, 40], None),
    ],
)
def test_a_reading_comes_in_one_unit(read, name, cells, units, values, unit):
    frame, short = pd.DataFrame({"x": np.arange(len(cells)) % 2, "y": 1, name: cells}), name.split()[0]
    dataset = read(frame.to_csv(index=False), f"options: [x]\nobjectives: {{y: minimize}}\nunits: {{{units}}}")
    np.testing.assert_equal(dataset.readings[short].tolist(), values)
    assert dataset.query.units.get(short) == unit


@pytest.mark.parametrize(
    ("declared", "cells", "values", "spelled"),
    [
        ("", ["64MB", "1 GB", "64 MB", "128MB"], [64, 1000, 64, 128], ["64MB", "128MB", "1 GB"]),
        ("", ["512", "4k", "1M"], [512, 4000, 10**6], ["512", "4k", "1M"]),
        ("", ["10", "100", "1.000", "10.000"], [10, 100, 1000, 10000], ["10", "100", "1000", "10000"]),
        ("", ["350M", "7B", "13B"], ["350M", "7B", "13B"], ["13B", "350M", "7B"]),
        ("", ["720p", "4K", "1_080"], ["720p", "4K", "1_080"], ["1_080", "4K", "720p"]),
        ("", ["-O", "-o", "a", "A"], ["-O", "-o", "a", "A"], ["-O", "-o", "A", "a"]),
        ("", ["on", "on", "yes", "auto", "off"], ["on", "on", "on", "auto", "off"], ["auto", "off", "on"]),
        ("", ["on", "on", "Y", "off", "0"], [True, True, True, False, False], ["off", "on"]),
        ("", ["add", "min", "sum", "max"], ["add", "min", "sum", "max"], ["add", "max", "min", "sum"]),
        ("", ["a", "a", "b", "b", "max"], ["a", "a", "b", "b", "max"], ["a", "b", "max"]),
        ("", ["#1", "b", "c"], ["#1", "b", "c"], ["#1", "b", "c"]),
        ("", ["1", "2", "4", "max"], [1, 2, 4, "max"], ["1", "2", "4", "max"]),
        ("[64MB, 1GB]", ["64 MB", "1000MB", "1GB"], ["64MB", "1GB", "1GB"], ["64MB", "1GB"]),
        ("[off, on]", ["yes", "FALSE", "1"], ["on", "off", "on"], ["off", "on"]),
    ],
)
def test_an_option_has_one_value_for_each_meaning(column, declared, cells, values, spelled):
    dataset = column("x", cells, f"options: {{x: {declared}}}\nobjectives: {{time: minimize}}")
    option = dataset.query.space.options["x"]
    assert (settings(dataset, "x"), list(map(option.spell, option.values))) == (values, spelled)


@pytest.mark.parametrize(
    "cells", [["1.2.10", "1.3.11", "2.1.12"], ["70/20/10", "80/15/05", "60/30/10"], ["4x", "8x", "4x"]]
)
def test_versions_and_names_are_no_dates_or_amounts(column, cells):
    dataset = column("c", cells, "options: [x]\ncontext: c\nobjectives: {time: minimize}")
    assert dataset.categories == {"c": tuple(sorted(set(cells)))}


@pytest.mark.parametrize(
    ("name", "cells", "statuses"),
    [
        ("status", ["success", "error", "Success", "timed out"], "ok failed ok timeout"),
        ("Result", ["PASS", "FAILED", "OOM", "passed", "skipped"], "ok failed failed ok"),
        ("state", ["COMPLETE", "FAIL", "RUNNING", "COMPLETE"], "ok failed ok"),
        ("outcome", ["ok", "ok", "disk full", "not ok"], "ok ok failed failed"),
        ("status", ["", "crashed", "", "Killed (OOM)"], "ok failed ok failed"),
        ("status", ["200", "503", "200", "204"], "ok failed ok ok"),
        ("status", ["0", "0", "137", "0"], "ok ok failed ok"),
        ("exitCode", ["0", "1", "124", "-9"], "ok failed timeout failed"),
        ("success", ["true", "false", "yes", "1"], "ok failed ok ok"),
        ("timed_out", ["False", "True", "False"], "ok timeout ok"),
        ("error", ["", "connection reset", ""], "ok failed ok"),
        ("time", ["12", "OOM", "14", "timeout", "-1"], "ok failed ok timeout invalid"),
        ("state", ["OK", "TX", "CA", "TX"], "ok ok ok ok"),
        ("status", ["cold", "warm", "running", "warm"], "ok ok ok ok"),
        ("result", ["0", "17", "0", "3"], "ok ok ok ok"),
        ("error", ["0.5", "0", "0.25"], "ok ok ok"),
    ],
)
def test_a_run_ends_as_its_row_says(column, name, cells, statuses):
    assert column(name, cells).status.tolist() == statuses.split()


def test_a_question_may_spell_an_amount_in_another_way(column):
    roles = "options: [x]\nobjectives: {time: minimize}\nask: effect of x on time from 64MB to 1000MB"
    asked, plain = (
        column("x", ["64 MB", "1 GB", "64 MB"], own).query.questions[0] for own in (roles, roles.replace("MB", ""))
    )
    assert replace(asked, text="") == replace(plain, text="")


def test_a_status_that_the_query_names_is_left_alone(column):
    dataset = column("result", ["pass", "fail", "pass"], "options: [x]\ncontext: result\nobjectives: {time: minimize}")
    assert (set(dataset.status), dataset.categories) == ({"ok"}, {"result": ("fail", "pass")})


def test_scale_reads_a_table_as_run_does(tmp_path):
    loads = [1, 2, 4, 8, 16, 32, 64, 128, 256]
    good = [(n, 400 * n / (1 + 0.05 * (n - 1) + 1e-4 * n * (n - 1))) for n in loads]
    lines = [["success", n, f"{rate / 1000:.6f}k req/s"] for n, rate in good]
    lines += [["error", n, "900 req/s"] for n in loads[4:]] + [["success", 64, -1], ["Total", "", "40k req/s"]]
    (tmp_path / "runs.csv").write_text(text(lines, ["Result", "threads", "tps"]))
    peak = unicorn.scale(tmp_path / "runs.csv", "threads", "tps").peak_load
    assert peak.value == pytest.approx((0.95 / 1e-4) ** 0.5, rel=0.01)


@pytest.mark.parametrize("mark", ".,")
def test_many_cells_are_read_as_one_is(mark):
    rng = random.Random(0)
    parts = ["1", "23", "456", "0", ".", ",", " ", "-", "e", "k", "ms", "s", "m", "%", ":", "GB", "/s", "'"]
    texts = ["".join(rng.choices(parts, k=rng.randint(1, 5))).strip() for _ in range(4000)]
    numbers, codes, units = read_quantities(pa.array(texts), mark)
    for cell, number, code in zip(texts, numbers, codes, strict=True):
        one = read_quantity(cell, mark)
        assert np.isnan(number) if one is None else (one.number, one.unit) == (pytest.approx(number), units[code]), cell
