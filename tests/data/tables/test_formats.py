"""What is particular to each tool's format."""

import json
import math
import textwrap

import numpy as np
import pandas as pd
import pytest
from comparison.writing import outcome, runs
from data.tables.samples import FOLDER, contents, drafted, saved
from scipy import stats

import unicorn
from unicorn.data.sources import _of_table
from unicorn.data.tables import limits
from unicorn.data.tables.reading import read_table
from unicorn.query.loader import parse_query


def column(table, name):
    return table.columns[table.require(name)].to_pylist()


def compared(folder, first, second, **keywords):
    return unicorn.compare(saved(folder / "a", first), saved(folder / "b", second), **keywords)


def jmh(name, forks, mode="avgt", unit="ns/op", secondary=None):
    raw = {"rawDataHistogram": [[[[t / 2, 2], [2 * t, 1]] for t in fork] for fork in forks]}
    primary = {"score": np.mean(forks), "scoreError": "NaN", "scoreUnit": unit}
    primary |= raw if mode == "sample" else {"rawData": forks}
    fields = {"benchmark": name, "mode": mode, "threads": 2}
    return fields | {"primaryMetric": primary, "secondaryMetrics": secondary or {}}


def forks_of(seed, mean, count=3):
    return [runs([seed, fork], mean, 5) for fork in range(count)]


def test_jmh_one_slower_benchmark_among_many_is_judged_on_its_raw_data(tmp_path):
    old, new = (json.loads((FOLDER / "jmh.json").read_text()) for _ in "ab")
    new[-1]["primaryMetric"]["rawData"] = [runs(0, 24000, 5)]
    (worse,) = compared(tmp_path, old, new[::-1]).objectives[0].worse
    assert (worse.settings["benchmark"], worse.settings["size"]) == ("x.Maps.put", "1000")
    assert worse.value == pytest.approx(2, abs=0.05)


def test_jmh_forks_are_the_repeats(tmp_path):
    old, new = (
        [jmh("a", [runs(seed, mean, 20, 0.001) for seed, mean in enumerate(own)])] for own in [(90, 110), (98, 120)]
    )
    found = compared(tmp_path, old, new)
    assert (found.runs, outcome(found)) == ((2, 2), "inconclusive")


@pytest.mark.parametrize(
    ("mode", "unit", "other", "judged", "change"),
    [
        ("avgt", "us/op", (0.2, "ms/op"), "time", 1),
        ("sample", "us/op", (200, "us/op"), "time", 1),
        ("ss", "ms/op", (0.2, "s/op"), "time", 1),
        ("thrpt", "ops/ms", (50_000, "ops/s"), "throughput", -0.5),
    ],
)
def test_jmh_each_mode_has_its_direction_and_unit(tmp_path, mode, unit, other, judged, change):
    added = [jmh("b", forks_of(2, 5), "thrpt", "ops/us"), jmh("c", forks_of(3, 5))]
    old, new = [jmh("a", forks_of(0, 100), mode, unit)], [*added, jmh("a", forks_of(1, other[0]), mode, other[1])]
    (shift,) = compared(tmp_path, old, new).objectives
    assert (shift.objective, shift.verdict, shift.unit) == (judged, "worse", unit)
    assert shift.overall.value == pytest.approx(change, abs=0.03)
    assert drafted(saved(tmp_path / "c", [*old, jmh("d", forks_of(0, 9), mode, unit)])).objectives == {
        "score": "maximize" if mode == "thrpt" else "minimize"
    }


def test_jmh_modes_of_both_directions_share_one_objective(tmp_path):
    entries = [jmh("a", [[4.0], [4.0]], "thrpt", "ops/us"), jmh("a", [[500.0], [500.0]])]
    for entry in entries:
        entry["params"] = {"mode": "x"}
    table = read_table(saved(tmp_path / "all.json", entries))
    assert column(table, "score") == [500] * 4  # two threads, and four a microsecond
    assert table.roles.options == ("benchmark", "mode", "threads", "param_mode")


def test_jmh_more_allocation_is_a_regression_and_its_fraction_is_none(tmp_path):
    def file(seed, allocated):
        secondary = {
            "·gc.alloc.rate.norm": {"score": allocated, "scoreUnit": "B/op", "rawData": [[allocated] * 5] * 3},
            "·gc.count": {"score": 3, "scoreUnit": "counts", "rawData": [[1], [], [2]]},
        }
        return [jmh("a", forks_of(seed, 100), secondary=secondary)]

    assert outcome(compared(tmp_path, file(0, 1e-4), file(1, 3e-4))) == "passed"
    verdicts = {one.objective: one.verdict for one in compared(tmp_path, file(0, 16.0), file(1, 24.0)).objectives}
    assert verdicts == {"time": "same", "gc.alloc.rate.norm": "worse"}


def jmh_csv(times, separator=",", mark="."):
    error = stats.t.ppf(0.9995, len(times) - 1) * stats.sem(times)
    header = ["Benchmark", "Mode", "Threads", "Samples", "Score", f"Score Error (99{mark}9%)", "Unit", "Param: n"]
    figures = [f"{figure:f}".replace(".", mark) for figure in (np.mean(times), error, 7)]
    rows = [
        ["a.B.c", "avgt", 1, len(times), *figures[:2], "ns/op", "1.5"],
        ["a.B.c:gc.count", "avgt", 1, len(times), figures[2], "NaN", "counts", "1.5"],
    ]
    return "".join(separator.join(f'"{cell}"' for cell in row) + "\r\n" for row in (header, *rows))


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", "."), (";", ","), (",", ",")])
def test_jmh_csv_gives_the_interval_of_the_runs_that_it_sums_up(tmp_path, separator, mark):
    old, new = runs(0, 100, 5, 0.03), runs(1, 130, 5, 0.03)
    whole = compared(tmp_path, [jmh("a", [old])], [jmh("a", [new])])
    found = compared(tmp_path, jmh_csv(old, separator, mark), jmh_csv(new, separator, mark))
    assert (outcome(found), found.runs) == ("regressed", (1, 1))
    assert found.objectives[0].overall.interval == pytest.approx(whole.objectives[0].overall.interval, rel=1e-3)
    assert column(read_table(tmp_path / "a"), "gc.count") == [7]


def hyperfine_csv(times):
    figures = [np.mean(times), np.std(times, ddof=1), np.median(times), 0, 0, min(times), max(times)]
    return f"command,mean,stddev,median,user,system,min,max\napp,{','.join(map(str, figures))}\n"


def pytest_saved(times):
    figures = {"mean": np.mean(times), "stddev": np.std(times, ddof=1), "rounds": len(times)}
    return {"benchmarks": [{"name": "test_a", "stats": figures}]}


@pytest.mark.parametrize("write", [jmh_csv, hyperfine_csv, pytest_saved])
def test_a_mean_is_judged_by_its_spread(tmp_path, write):
    def verdict(noise, factor):
        return outcome(compared(tmp_path, write(runs(0, 1, 10, noise)), write(runs(1, factor, 10, noise))))

    assert [verdict(0.01, 1), verdict(0.01, 1.1), verdict(0.6, 1.1)] == ["passed", "regressed", "inconclusive"]


def test_hyperfine_csv_never_counts_more_runs_than_were_made(tmp_path):
    for count in (2, 3, 4, 10, 50):
        for seed in range(4):
            table = read_table(saved(tmp_path / "a.csv", hyperfine_csv(runs(seed, 1, count, 0.3))))
            assert 2 <= table.roles.spreads["wall_time"][0].runs <= count


def test_a_query_may_name_a_tools_columns_as_its_header_does():
    table = read_table(FOLDER / "hyperfine.csv", ["parameter_n", "mean"])
    assert column(table, "parameter_n") == ["0.01", "0.05"]


def test_hyperfine_reference_is_no_command_of_the_scan_and_is_compared(tmp_path):
    path = FOLDER / "hyperfine-reference.json"
    assert column(read_table(path), "command")[::3] == ["sleep 0.03", *["sleep 0.01", "env sleep 0.01"] * 2]
    old, new = (json.loads(path.read_text()) for _ in "ab")
    new["results"][0]["times"] = runs(0, 0.3, 3)
    assert [one.settings for one in compared(tmp_path, old, new).objectives[0].worse] == [{"command": "sleep 0.03"}]


def test_google_benchmark_tells_an_argument_from_a_count_of_iterations():
    table = read_table(FOLDER / "google-benchmark-iterations.json")
    found = list(zip(column(table, "benchmark"), column(table, "iterations"), strict=True))[::3]
    assert found == [("BM_fixed", None), ("BM_both", "300"), ("BM_loop", "10000"), ("BM_loop", "100")]
    assert not table.roles.in_order  # it was run with random interleaving


def test_google_benchmark_in_another_order_or_spelling_loses_no_run(tmp_path):
    old = json.loads((FOLDER / "google-benchmark-iterations.json").read_text())
    new = {"benchmarks": [entry | {"run_type": f" {entry['run_type'].title()}"} for entry in old["benchmarks"][::-1]]}
    found = compared(tmp_path, old, new)
    assert (outcome(found), found.runs, found.shared_configurations) == ("passed", (12, 12), 4)
    assert found.objectives[0].overall.value == pytest.approx(0)
    new["benchmarks"][0]["run_type"] = "iterations"
    with pytest.raises(unicorn.InputError, match=r"benchmarks\.0\.run_type"):
        compared(tmp_path, old, new)


def test_google_benchmark_aggregates_keep_their_spread(tmp_path):
    entries = json.loads((FOLDER / "google-benchmark-iterations.json").read_text())["benchmarks"]
    table = read_table(
        saved(tmp_path / "a", {"benchmarks": [one for one in entries if one["run_type"] == "aggregate"]})
    )
    times = [one["real_time"] for one in entries[:3]]
    assert table.roles.spreads["wall_time"][0] == pytest.approx((np.std(times, ddof=1) / np.mean(times), 3))


def test_pytest_benchmark_names_an_object_by_its_id():
    assert column(read_table(FOLDER / "pytest-benchmark-saved.json"), "order") == [*["sorted", "list"] * 2, None]


def test_pytest_benchmark_averages_many_rounds_and_streams_a_large_file(tmp_path, monkeypatch):
    times = runs(0, 1e-6, 5000, 0.5)
    entry = {"name": "test_a", "group": "g", "stats": {"mean": 0, "data": times}}
    path = saved(tmp_path / "a.json", {"machine_info": {}, "benchmarks": [entry]})
    table = read_table(path)
    assert (len(table), np.mean(column(table, "wall_time"))) == (100, pytest.approx(np.mean(times)))
    monkeypatch.setattr(limits, "LARGEST_DOCUMENT", 1000)
    assert contents(read_table(path)) == contents(table)


def test_pytest_benchmark_counts_no_stalls_among_means_of_rounds(tmp_path):
    def file(rounds):  # one round in 100 is preempted, so B's longer rows hold one more often
        times = [2.0 if place % 100 else 100.0 for place in range(rounds)] * np.array(runs(rounds, count=rounds))
        return {"benchmarks": [{"name": "test_a", "stats": {"mean": 0, "data": times.tolist()}}]}

    assert not compared(tmp_path, file(400), file(4000)).regressed


@pytest.mark.parametrize("name", ["go.txt", "go.json"])
def test_go_failures_and_packages_are_read_past_what_benchmarks_print(name):
    table = read_table(FOLDER / name)
    found = [(one["package"][-1], one["benchmark"]) for one in table.roles.benchmarks]
    assert list(dict.fromkeys(zip(found, column(table, "status"), strict=True))) == [
        (("a", "BenchmarkPack"), "ok"),
        (("a", "BenchmarkBad"), "failed"),
        (("a", "BenchmarkNoisy"), "ok"),
        (("b", "BenchmarkPack"), "ok"),
        (("b", "BenchmarkPanic"), "failed"),
    ]


def go(name, ns=100.0, more="", seed=0):
    return "".join(f"{name} \t 1000\t {time:.2f} ns/op\t {more}\n" for time in runs(seed, ns, 5))


@pytest.mark.parametrize(
    ("names", "procs", "parts"),
    [
        ("A/size-64-8 A/size-128-8", ["8", "8"], ["size-64", "size-128"]),
        ("A/size-64 A/size-128 B", ["1", "1", "1"], ["size-64", "size-128", None]),
        ("A/size-64 A/size-64-2 A/size-64-4", ["1", "2", "4"], ["size-64"] * 3),
        ("A/x-2 A/x-4", ["2", "4"], ["x", "x"]),
    ],
)
def test_go_suffix_is_the_processors_only_where_go_wrote_it(tmp_path, names, procs, parts):
    table = read_table(saved(tmp_path / "a", "".join(go(f"Benchmark{name}") for name in names.split())))
    assert (column(table, "procs")[::5], column(table, "arg0")[::5]) == (procs, parts)


@pytest.mark.parametrize(
    ("old", "new", "worse"),
    [
        ("0 B/op 0 allocs/op", "64 B/op 1 allocs/op", ["B/op", "allocs/op"]),
        ("900 msgs/s 5 p99-ms 3 hits/op", "300 msgs/s 50 p99-ms 9 hits/op", ["msgs/s", "p99-ms"]),
        ("300 msgs/s 64 B/op", "900 msgs/s 0 B/op", []),
        ("9 hits/op\nUnit hits/op better=higher", "3 hits/op", ["hits/op"]),
    ],
)
def test_go_metrics_have_their_own_directions(tmp_path, old, new, worse):
    found = compared(tmp_path, go("BenchmarkA-8", more=old), go("BenchmarkA-4", more=new, seed=1))
    assert [one.objective for one in found.objectives if one.verdict == "worse"] == worse
    assert (found.passed, found.renamed) == (not worse, {"procs=8": "procs=4"})


@pytest.mark.parametrize("others", ["", "pkg: m\n" + go("BenchmarkB-2")], ids=["alone", "before another"])
def test_go_a_benchmark_that_now_fails_is_a_regression(tmp_path, others):
    old = f"pkg: m\n{go('BenchmarkA/n=1-2')}{others}ok  \tm\t1.0s\n"
    new = f"--- FAIL: BenchmarkA/n=1\n--- FAIL: BenchmarkA\n{others}FAIL\nFAIL\tm\t1.0s\n"
    found = compared(tmp_path, old, new)
    assert (outcome(found), [one["n"] for one in found.broken], found.added) == ("regressed", ["1"], ())


def test_k6_writes_one_summary_in_two_ways():
    export, handled = (read_table(FOLDER / name) for name in ("k6-export.json", "k6-handle-summary.json"))
    assert {name: column(export, name) for name in export.names} == {
        name: column(handled, name) for name in handled.names
    }


@pytest.mark.parametrize(
    ("metric", "figures", "verdicts"),
    [
        ("http_req_duration", {"p(95)": 20.7}, {"http_req_duration.p95": "worse"}),
        ("http_req_duration", {"avg": 4.8}, {"http_req_duration.avg": "unknown"}),
        ("http_reqs", {"rate": 60}, {"http_reqs.rate": "worse"}),
        ("http_req_failed", {"passes": 12, "fails": 28}, {"http_req_failed.rate": "worse"}),
        ("checks", {"passes": 39, "fails": 1}, {"checks_failed.rate": "unknown"}),
    ],
)
def test_k6_is_judged_on_latency_rate_and_failures(tmp_path, metric, figures, verdicts):
    old, new = (json.loads((FOLDER / "k6-export.json").read_text()) for _ in "ab")
    new["metrics"][metric] |= figures
    found = compared(tmp_path, old, new)
    assert {one.objective: one.verdict for one in found.objectives if one.verdict != "same"} == verdicts


def test_optuna_csv_has_no_direction_and_tells_none_from_not_asked():
    path = FOLDER / "optuna.csv"
    table = read_table(path)
    assert set(column(table, "colour")) == {"None", "red"}
    assert None in column(table, "long")
    with pytest.raises(unicorn.InputError, match="whether more or less of 'values_latency' is better"):
        unicorn.compare(path, path)


def test_a_column_that_someone_added_is_noted(tmp_path):
    for name in ("hyperfine.csv", "jmh.csv"):
        pd.read_csv(FOLDER / name).assign(remark="x").to_csv(tmp_path / name, index=False)
        assert "does not write them: 'remark'" in read_table(tmp_path / name).notes[0]


@pytest.mark.parametrize(
    ("name", "option", "objective", "rows"),
    [("jmh.json", "size", "score", 30), ("go.txt", "n", "ns/op", 4), ("optuna.csv", "batch", "values_qps", 17)],
)
def test_a_campaign_reuses_a_tools_file(tmp_path, name, option, objective, rows):
    text = f"""
        system: {{command: 'echo {{{option}}}'}}
        options: {{{option}: {{min: 1, max: 10000}}}}
        objectives: {{{objective}: minimize}}
        reuse: [{FOLDER / name}]
    """
    query = parse_query(textwrap.dedent(text), tmp_path / "query.yaml")
    columns = _of_table(FOLDER / name, query, [objective])
    assert (columns.ok & np.isfinite(columns.codes[option] + columns.readings[objective])).sum() == rows


def test_parquet_durations_keep_their_unit(tmp_path):
    for name, unit, factor in (("a", "ms", 1), ("b", "us", 2)):
        times = pd.to_timedelta([*runs(factor, factor), math.nan], "s").as_unit(unit)
        pd.DataFrame({"took": times}).to_parquet(tmp_path / f"{name}.parquet")
    (shift,) = unicorn.compare(tmp_path / "a.parquet", tmp_path / "b.parquet", minimize=["took"]).objectives
    assert (shift.unit, shift.overall.value) == ("ms", pytest.approx(1, abs=0.05))


def test_an_objects_only_list_holds_the_runs(tmp_path):
    table = read_table(saved(tmp_path / "a.json", {"host": "a", "results": [{"x": 1, "t": 2}, {"x": 2, "t": 3}]}))
    assert column(table, "t") == [2, 3]
