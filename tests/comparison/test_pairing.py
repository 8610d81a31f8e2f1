"""Which benchmarks are compared with which, and in what units."""

import pytest
from comparison.writing import compared, compared_texts, google, hyperfine, outcome, runs, table
from rich.console import Console

import unicorn
from unicorn.comparison.pairing import renamed_commands
from unicorn.report.comparison import comparison_summary

COLUMNS = {"options": ["bench"], "minimize": ["time"]}


def printed(found):
    console = Console(width=200, color_system=None)
    with console.capture() as capture:
        console.print(comparison_summary(found))
    return capture.get()


@pytest.mark.parametrize("replacement", [{}, {"c": runs(4, 5)}])
def test_a_vanished_benchmark_is_named_and_does_not_pass(tmp_path, replacement):
    found = compared(tmp_path, hyperfine, {"a": runs(0), "b": runs(1, 5)}, {"a": runs(2), **replacement})
    assert (outcome(found), found.missing) == ("inconclusive", ({"command": "b"},))
    assert "Missing from B: command=b" in printed(found)


def test_sides_with_nothing_in_common_cannot_be_judged(tmp_path):
    first, second = ({f"{side}{n}": runs(n) for n in range(10)} for side in ("BM_get", "BM_put"))
    found = compared(tmp_path, google, first, second)
    assert (outcome(found), found.objectives[0].overall, len(found.missing)) == ("inconclusive", None, 10)


@pytest.mark.parametrize("factor", [1, 1.3])
def test_added_benchmarks_change_nothing(tmp_path, factor):
    first = {"encode": runs(0, 200), "decode": runs(1, 300)}
    second = {"decode": runs(2, 300 * factor), "encode": runs(3, 200 * factor)}
    added = {"sort": runs(4, 5e4, noise=0.3), "len": runs(5), "zero": [0] * 10}
    alone, more = (compared(tmp_path, table, first, side) for side in (second, added | second))
    assert (more.objectives, outcome(more)) == (alone.objectives, "regressed" if factor > 1 else "passed")
    assert more.objectives[0].overall.value == pytest.approx(factor - 1, abs=0.01)
    assert [settings["bench"] for settings in more.added] == list(added)


def test_a_renamed_command_is_compared_with_its_old_self(tmp_path):
    found = compared(tmp_path, hyperfine, {"./old/app": runs(0)}, {"./new/app": runs(1, 2)})
    assert (found.regressed, found.renamed) == (True, {"./old/app": "./new/app"})
    assert found.objectives[0].overall.value == pytest.approx(1, abs=0.03)
    first = {"./old/app --fast": runs(0), "./old/app --best": runs(1, 9)}
    assert compared(tmp_path, hyperfine, first, {"./new/app --best": runs(2, 9), "./new/app --fast": runs(3)}).passed


@pytest.mark.parametrize(
    ("first", "second", "places"),
    [
        (["before"], ["after"], [0]),
        (["python old.py"], ["python new.py"], [0]),
        (["app-1.2 -j 2", "app-1.2 -j 3"], ["app-1.3 -j 3", "app-1.3 -j 2"], [1, 0]),
        (["./enc-old f", "./dec-old f"], ["./dec-new f", "./enc-new f"], [1, 0]),
        (["old/a/run old/in", "old/b/run old/in"], ["new/b/run new/in", "new/a/run new/in"], [1, 0]),
        (["./old/app", "sleep 1"], ["sleep 1", "/tmp/build/app"], [1, None]),
        (["./old/enc", "./old/dec"], ["./new/dec", "./new/check"], [None, 0]),
        (["sort big.txt"], ["gzip -9 data"], [None]),
        (["a", "b"], ["c", "d"], [None, None]),
        (["app encode", "app decode"], ["app encode", "app verify"], [None, None]),
        (["app -j 1", "app -j 2"], ["app -j 4", "app -j 8"], [None, None]),
        (["./enc/run", "./dec/run"], ["./enc/run", "./check/run"], [None, None]),
        (["./old/app"], ["./new/app", "./newer/app"], [None]),
        (["app small/in", "sleep 1"], ["app large/in", "sleep 1"], [None, None]),
    ],
)
def test_commands_are_paired_only_beyond_doubt(first, second, places):
    expected = {old: second[place] for old, place in zip(first, places, strict=True) if place is not None}
    assert renamed_commands(first, second) == expected


def scan(commands, sizes, seed, **parameters):
    """As hyperfine writes `-L size`."""
    return {
        command.format(size=size, **parameters): {
            "times": runs([seed, size], size * (1 + len(command))),
            "parameters": {"size": str(size), **parameters},
        }
        for size in sizes
        for command in commands
    }


@pytest.mark.parametrize(
    ("commands", "sizes", "expected"),
    [
        (["sort {size}", "sort -r {size}"], [8, 1], "passed"),
        (["sort -r {size}", "sort {size}"], [2, 8, 1], "passed"),
        (["wc {size}", "sort {size}", "sort -r {size}"], [1, 8], "passed"),
        (["sort {size}"], [1, 8], "inconclusive"),
        (["sort {size}", "sort -r {size}"], [8], "inconclusive"),
    ],
)
def test_hyperfine_s_scans_may_be_reordered_or_extended(tmp_path, commands, sizes, expected):
    found = compared(tmp_path, hyperfine, scan(["sort {size}", "sort -r {size}"], [1, 8], 0), scan(commands, sizes, 1))
    assert (outcome(found), len(found.missing)) == (expected, 0 if expected == "passed" else 2)


def test_a_program_that_is_a_parameter_may_be_renamed(tmp_path):
    first, second = (scan(["{bin} {size}"], [1, 8], n, bin=f"./{name}/app") for n, name in enumerate(("old", "new")))
    found = compared(tmp_path, hyperfine, first, second)
    assert (found.passed, found.shared_configurations) == (True, 2)


def test_an_added_benchmark_may_bring_new_parameters(tmp_path):
    second = {"BM_a": runs(1), "BM_a/threads:4": runs(2, 9), "BM_b/64": runs(3)}
    found = compared(tmp_path, google, {"BM_a": runs(0)}, second)
    assert (found.passed, len(found.added)) == (True, 2)


@pytest.mark.parametrize("write", [google, table])
def test_hundreds_of_benchmarks(tmp_path, write):
    first, second = (
        {f"BM_{n}": runs([side, n], 2 if side and n == 7 else 1, 3) for n in range(400)} for side in (0, 1)
    )
    (change,) = compared(tmp_path, write, first, second).objectives[0].worse
    assert list(change.settings.values()) == ["BM_7"]


def test_order_and_spelling_do_not_matter(tmp_path):
    first = "bench,cache,size,time\nget,true,1,5\nget,false,1,50\nget,true,2,9\n"
    second = "Time,size,cache,bench\n9,2.0,yes,Get\n50,1.0,no,Get\n5,1.0,yes,Get\n"
    found = compared_texts(tmp_path, first, second, options=["size", "bench", "cache"], minimize=["time"])
    assert (found.passed, found.shared_configurations, found.objectives[0].overall.value) == (True, 3, 0)


def test_benchmarks_may_lack_parameters_and_metrics(tmp_path):
    def side(time, rate):
        return f"bench,size,time,rate\nget,10,5,\nget,,{time},\nput,,,{rate}\n"

    columns = {"options": ["bench", "size"], "minimize": ["time"], "maximize": ["rate"]}
    assert compared_texts(tmp_path, side(7, 900), side(7, 9000), **columns).passed
    slower, _ = compared_texts(tmp_path, side(7, 900), side(70, 900), **columns).objectives
    assert [change.settings for change in slower.worse] == [{"bench": "get"}]
    assert compared_texts(tmp_path, side(7, 900), side(7, 90), **columns).regressed
    found = compared_texts(tmp_path, side(7, 900), side(7, 900).replace("10,5", "10,"), **columns)
    assert (outcome(found), found.objectives[0].missing) == ("inconclusive", ({"bench": "get", "size": "10"},))


@pytest.mark.parametrize(("time", "expected"), [(5, "inconclusive"), (50, "regressed")])
def test_an_objective_that_one_side_lacks(tmp_path, time, expected):
    found = compared_texts(tmp_path, "time,memory\n5,100\n", f"time\n{time}\n", minimize=["time", "memory"])
    assert (outcome(found), found.objectives[1].verdict) == (expected, "unknown")
    assert "memory" in found.remedies[0]
    with pytest.raises(unicorn.InputError, match=r"Did you mean .memory"):
        unicorn.compare(tmp_path / "a.csv", tmp_path / "b.csv", minimize=["time", "memry"])


@pytest.mark.parametrize(
    ("second", "change"),
    [("bench,time\nget,1.2 s\n", 0), ("bench,time (us)\nget,1200000\n", 0), ("bench,time\nget,12s\n", 9)],
)
def test_units_are_converted(tmp_path, second, change):
    found = compared_texts(tmp_path, "bench,time (ms)\nget,1200\n", second, **COLUMNS)
    assert (found.regressed, found.objectives[0].overall.value) == (bool(change), pytest.approx(change, abs=1e-9))


@pytest.mark.parametrize(("cell", "message"), [("12 MB", "cannot be converted"), ("1.2", "names no unit")])
def test_units_that_may_not_match_are_refused(tmp_path, cell, message):
    with pytest.raises(unicorn.InputError, match=message):
        compared_texts(tmp_path, "bench,time\nget,1200 ms\n", f"bench,time\nget,{cell}\n", **COLUMNS)


def test_names_stay_text(tmp_path):
    found = compared(tmp_path, hyperfine, {"a": runs(0), "[bold]x[/] \x1b]0;title\x07": runs(1)}, {"a": runs(2)})
    assert "[bold]x[/]" in printed(found) and not {"\x1b", "\x07"} & set(printed(found))
