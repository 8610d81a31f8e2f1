"""From a file of past runs to a dataset."""

import gzip
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from unicorn.data.tables import limits
from unicorn.data.tables.reading import read_table
from unicorn.data.tables.runs import read_runs
from unicorn.errors import InputError
from unicorn.measure.adapter import Outcome
from unicorn.query.loader import parse_query
from unicorn.query.space import Choice, Range
from unicorn.store.export import write_csv
from unicorn.store.trial import Trial

CLEAN = """\
cache,ratio,host,latency,misses
on,0.5,west,12.5,1200
off,0.25,NA,1312.25,45000
on,0.5,NA,7.125,
on,0.75,west,99.5,1234567
"""
FRAME = pd.read_csv(io.StringIO(CLEAN), keep_default_na=False, na_values=[""])
GERMAN = """\
cache;ratio;host;latency;misses
on;0,5;west;12,5;1.200
off;0,25;NA;1.312,25;45.000
on;0,5;NA;7,125;
on;0,75;west;99,5;1.234.567
"""
ROLES = "options: [cache, ratio]\ncontext: host"
NESTED = [
    {"cache": "on", "ratio": 0.5, "host": "west", "latency": 12.5, "misses": 1200},
    {"ratio": "0.25", "cache": "off", "host": "NA", "latency": 1312.25, "misses": "45000"},
    {"cache": "on", "ratio": 0.5, "host": "NA", "latency": 7.125},
    {"cache": "on", "ratio": 0.75, "host": "west", "latency": 99.5, "misses": 1234567},
]


@pytest.fixture
def read(tmp_path):
    def read(content, roles=ROLES, name="runs.csv", objective="latency"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        text = f"system: {{table: {name}}}\nobjectives: {{{objective}: minimize}}\n{roles}"
        return read_runs(tmp_path / name, parse_query(text, tmp_path / "query.yaml"))

    return read


def column(name, cells):
    return f"{name},latency\n" + "".join(f"{cell},{7 * row % 5 + 1}\n" for row, cell in enumerate(cells))


def values(dataset, name):
    return [dataset.encoding.config(row)[name] for row in dataset.rows]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", CLEAN),
        ("tabs.tsv", CLEAN.replace(",", "\t")),
        ("packed.csv.gz", gzip.compress(CLEAN.encode())),
        ("packed.tsv.gz", gzip.compress(CLEAN.replace(",", "\t").encode())),
        ("columns.parquet", FRAME.to_parquet()),
        ("categories.parquet", FRAME.astype({"cache": "category", "ratio": "float32"}).to_parquet()),
        ("lines.jsonl", FRAME.to_json(orient="records", lines=True)),
        ("mixed.jsonl.gz", gzip.compress("\n\n".join(map(json.dumps, NESTED)).encode())),
        ("windows.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("german.csv", GERMAN),
        ("french.csv", GERMAN.replace(".", "\u202f")),
        ("thousands.csv", CLEAN.replace("1200", '"1,200"').replace("1312.25", '"1,312.25"')),
        ("title.csv", "Runs of March, all hosts\nExported,,,,\n\n" + CLEAN),
        ("gaps.csv", CLEAN.replace("\non,0.5", "\n\n,,,,\n  \non,0.5")),
        ("header.csv", CLEAN.replace("cache,ratio,host,latency", " Cache,RATIO ,Host, Latency")),
        ("spaces.csv", CLEAN.replace(",", ", ")),
        ("trailing.csv", CLEAN.replace("\n", ",\n")),
    ],
    ids=lambda argument: argument if isinstance(argument, str) and len(argument) < 30 else "",
)
def test_every_form_of_a_table_gives_the_same_runs(read, name, content):
    dataset, notes = read(content, name=name)
    assert dict(dataset.query.space.options) == {
        "cache": Choice("cache", ("off", "on"), "on"),
        "ratio": Choice("ratio", (0.25, 0.5, 0.75), 0.5),
    }
    assert dataset.rows.tolist() == [[1, 1], [0, 0], [1, 1], [1, 2]]
    np.testing.assert_equal(
        dict(dataset.readings),
        {"latency": [12.5, 1312.25, 7.125, 99.5], "host": [1, 0, 0, 1], "misses": [1200, 45000, np.nan, 1234567]},
    )
    assert (dataset.categories, dataset.events, notes) == ({"host": ("NA", "west")}, ("misses",), ())


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", CLEAN.replace("latency", "latancy"), "no column 'latency'. Did you mean 'latancy'?"),
        ("a.csv", "Title\n\n" + CLEAN + "\non,1,a,ca. 9,1\n", "line 9: 'latency' is 'ca. 9'"),
        ("a.csv", CLEAN.replace("west", '"w\nest"', 1).replace("7.125", "x"), "line 5: 'latency' is 'x'"),
        ("a.csv", CLEAN.replace("1200", "1,200"), "line 2: the header has 5 cells, and this line has 6"),
        ("a.csv", CLEAN + "on,0.5,we", "line 6: the header has 5 cells, and this line has 3"),
        ("a.csv", "cache;ratio;host;latency\non;1;a;1.234\n", "is '1.234', which may be 1234 or 1.234"),
        ("a.csv", 'cache,ratio,host,latency\non,1,a,"1,234"\n', "line 2: 'latency' is '1,234', which may be"),
        ("a.csv", CLEAN.replace("misses", "latency"), "columns 4 and 5 are both called 'latency'"),
        ("a.csv", CLEAN.replace("west", "01/02/2024").replace("NA", "03/02/2024"), "Write dates as 2024-01-31"),
        ("a.csv", CLEAN.encode() + b"\x81\xd8\xd8\x8d\xd8", "Save it as UTF-8"),
        ("a.csv", "\n\n", "is empty"),
        ("a.csv", CLEAN.partition("\n")[0], "has no rows"),
        ("a.csv", "cache,ratio,host,latency\non,1,a,\n", "No row of"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-9], "Cannot read"),
        ("a.parquet", CLEAN, "Cannot read"),
        ("a.xlsx", "PK", "not an Excel workbook"),
        ("a.ods", "PK", "Save it as .xlsx or as CSV"),
        ("a.jsonl", '{"cache": 1}\n{"cache": \n', "line 2: each line must be one whole JSON object"),
        ("a.jsonl", '{"a":' * 5000 + "1" + "}" * 5000, "nest more than 20 deep"),
        ("a.csv", ",".join(f"c{n}" for n in range(limits.MOST_COLUMNS + 1)), "more than 5,000 columns"),
        ("a.csv", "x" * 3 * limits.LONGEST_LINE, "more than 1,000,000 bytes"),
    ],
    ids=lambda argument: "" if len(argument) > 60 or isinstance(argument, bytes) else argument,
)  # fmt: skip
def test_a_refusal_names_its_cause(read, name, content, words):
    with pytest.raises(InputError) as refusal:
        read(content, name=name)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    "content",
    [
        'cache,profit\non,(17)\noff,"(1,200.5)"\non,( 0.5 )\noff,3\non,−4\n',
        "cache;profit\non;(17)\noff;(1.200,5)\non;(0,5)\noff;3\non;-4\n",
    ],
)
def test_a_number_in_brackets_is_negative(read, content):
    dataset, _ = read(content, "options: [cache]", objective="profit")
    assert dataset.readings["profit"].tolist() == [-17, -1200.5, -0.5, 3, -4]


def test_sizes_past_the_limits_are_refused_before_the_cells_are_read(tmp_path):
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"0\n" * 500_000) * 3000)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.BYTES.most_bytes + 1)
    pq.write_table(pa.table({"a": pa.nulls(limits.MOST_ROWS + 1, pa.int8())}), tmp_path / "tall.parquet")
    for name, words in [("bomb.csv.gz", "200 times"), ("huge.csv", "0 bytes"), ("tall.parquet", "5,000,000 rows")]:
        with pytest.raises(InputError, match=words):
            read_table(tmp_path / name)


def test_the_reader_needs_no_query(tmp_path):
    (tmp_path / "runs.csv").write_text("Runs of March;;;;\n" + GERMAN)
    table = read_table(tmp_path / "runs.csv")
    assert table.measurements(table.require("Latency")).tolist() == [12.5, 1312.25, 7.125, 99.5]


def test_nested_json_objects_give_dotted_names(read):
    lines = "".join(json.dumps({"vm": {"swap": n % 2 == 0}, "latency": n * n, "tags": ["a"]}) + "\n" for n in range(3))
    dataset, notes = read(lines, "options: [vm.swap]", "runs.jsonl")
    assert values(dataset, "vm.swap") == [True, False, True]
    assert "do not hold numbers: tags" in notes[0]


@pytest.mark.parametrize(
    ("cells", "option"),
    [
        (["16", "2", "2.0", "4"], Choice("x", (2, 4, 16), 2)),
        (["TRUE", "false", "true"], Choice("x", (False, True), True, spellings={False: "false", True: "true"})),
        (["off", "none", "None", "NA", "NA"], Choice("x", ("NA", "none", "off"), "NA")),
        (["auto", "8", "8"], Choice("x", (8, "auto"), 8)),
        ([*range(1, 400, 3), 7], Range("x", 1, 397, 7, whole=True)),
        ([2.0**power for power in (*range(-8, 9), 0)], Range("x", 2**-8, 256.0, 1.0, log=True)),
    ],
)
def test_an_option_that_is_only_named_takes_its_values_from_the_table(read, cells, option):
    dataset, _ = read(column("x", cells), "options: [x]")
    assert dataset.query.space.options["x"] == option
    assert len(dataset) == len(cells)


@pytest.mark.parametrize(
    ("declared", "cells", "expected"),
    [
        ("[4, 1, 2]", ["1.0", '"4"', "02", "3"], [1, 4, 2]),
        ('["1", "2"]', ["1.0", "2"], ["1", "2"]),
        ("[true, false]", ["TRUE", "False", "1"], [True, False, True]),
        ('["3.1", "3.10"]', ["3.10", "3.1", "3.100"], ["3.10", "3.1"]),
        ("[off, none, None, NA]", ["OFF", "None", "NA", "none", ""], ["off", "None", "NA", "none"]),
        ("{min: 0, max: 8, step: 2}", ["2.0", "3", "10", "x", "8"], [2, 8]),
    ],
)
def test_declared_values_match_cells_however_they_are_typed(read, declared, cells, expected):
    assert values(read(column("x", cells), f"options: {{x: {declared}}}")[0], "x") == expected


def test_a_doubtful_inference_is_noted(read):
    _, notes = read(column("x", ["3.1", "3.10", "3.9", "4", "n/a"]), "options: [x]")
    assert "words among its numbers, such as 'n/a'" in notes[0]
    assert "3.1 and 3.10 count as one value" in notes[1]


def test_configurations_and_questions_meet_the_inferred_values(read):
    dataset, _ = read(CLEAN, f"{ROLES}\nconfigurations: {{slow: {{cache: off}}}}")
    assert dataset.query.configurations["slow"] == {"cache": "off", "ratio": 0.5}
    assert read(CLEAN, "options: {cache: {default: off}}")[0].query.space.options["cache"].default == "off"
    with pytest.raises(InputError, match=r"query.yaml:5: .*'of' is not a value of 'cache'. Did you mean 'off'"):
        read(CLEAN, f"{ROLES}\nconfigurations: {{slow: {{cache: of}}}}")
    with pytest.raises(InputError, match="'2' is not a value of 'ratio'"):
        read(CLEAN, f"{ROLES}\nask: effect of ratio on latency from 0.5 to 2")


def test_unusable_rows_are_left_out_and_counted(read):
    table = "a,b,latency\nx,1,5\ny,1,\nx,,6\nx,9,7\nz,2,9\nTotal,13,27\n"
    dataset, notes = read(table, "options: {a: , b: [1, 2]}")
    assert dataset.readings["latency"].tolist() == [5, 9]
    assert dataset.query.space.options["a"].values == ("x", "z")
    assert notes == (
        "Left out line 7, which is a total or another summary.",
        "Left out 1 of 5 rows that lack 'b', the first at line 4.",
        "Left out 1 of 5 rows for a value that 'b' cannot take (runs.csv, line 5: 'b' is '9').",
        "Left out 1 of 5 rows that lack 'latency', the first at line 3.",
    )


def test_an_inactive_option_may_be_empty(read):
    table = "cache,size,latency\non,64,1\noff,,5\non,,2\noff,64,6\n"
    dataset, _ = read(table, "options: {cache: , size: {values: [8, 64], when: cache == on}}")
    assert values(dataset, "size") == [64, 8, 8]


def test_indices_and_words_are_not_events(read):
    table = ",run,x,latency,misses,who\n5,1,a,3,10,p\n9,2,b,1,oops,q\n2,3,a,4,30,r\n"
    dataset, notes = read(table, "options: [x]")
    assert dataset.events == ("misses",)
    assert "line 3: 'misses' is 'oops'" in notes[0]
    assert "only number the rows: column 1, run." in notes[1]
    assert "do not hold numbers: who." in notes[2]
    assert read(table, "options: [x]\nevents: [run]")[0].events == ("run",)


def test_a_context_of_times_is_seconds(read):
    dataset, _ = read("x,at,latency\na,1970-01-02,1\nb,1970-01-01T01:00+01:00,5\n", "options: [x]\ncontext: at")
    assert (dataset.readings["at"].tolist(), dataset.categories) == ([86400, 0], {})


def test_an_export_reads_back(read, tmp_path):
    roles = "options: {flag: [-O2, '=1+1'], level: [010, 3.10]}"
    query = parse_query(f"system: {{python: 'a:b'}}\nobjectives: {{latency: minimize}}\n{roles}", tmp_path / "q.yaml")
    trials = [
        Trial(1, {"flag": "-O2", "level": 10}, Outcome("ok", {"latency": 0.1 + 0.2, "duration_s": 3.0}), duration_s=9),
        Trial(2, {"flag": "=1+1", "level": 3.1}, Outcome("timeout", {}, "too slow, stopped")),
        Trial(5, {"flag": "=1+1", "level": 10}, Outcome("ok", {"latency": 7.0, "duration_s": 1.0})),
    ]
    write_csv(query, trials, exported := io.StringIO())
    dataset, _ = read(exported.getvalue(), roles)
    assert [dataset.encoding.config(row) for row in dataset.rows] == [trial.config for trial in trials]
    assert dataset.status.tolist() == ["ok", "timeout", "ok"]
    np.testing.assert_equal(dict(dataset.readings), {"latency": [0.1 + 0.2, np.nan, 7], "duration_s": [3, np.nan, 1]})


def test_a_table_of_many_blocks_keeps_every_row_in_order(read):
    rows = np.arange(100_000)
    frame = pd.DataFrame({"x": rows % 3, "latency": rows / 8} | {f"event{n}": rows * (n + 2) for n in range(14)})
    dataset, _ = read(frame.to_csv(index=False), "options: [x]")
    assert (dataset.rows[:, 0] == frame["x"]).all()
    assert all((dataset.readings[name] == frame[name]).all() for name in frame.columns[1:])
