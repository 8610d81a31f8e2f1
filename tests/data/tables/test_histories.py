"""Folders and patterns of benchmark files, with a step planted in one benchmark."""

import json
from datetime import date, timedelta
from hashlib import sha1

import numpy as np
import pytest
from typer.testing import CliRunner

import unicorn
from unicorn.cli.app import app

NIGHTS, FIRST_SLOW = 16, 9


def hyperfine(day, commit, times):
    return f"{day}_{commit[:8]}.json", {"results": [{"command": name, "times": own} for name, own in times.items()]}


def google(day, commit, times):
    runs = [{"name": name, "real_time": 1e3 * s, "time_unit": "ms"} for name, own in times.items() for s in own]
    return f"{commit[::-1]}.json", {"context": {"date": f"{day}T00:00:00+00:00", "commit": commit}, "benchmarks": runs}


def pytest_benchmark(day, commit, times):
    runs = [{"name": name, "stats": {"mean": own[0], "data": own}} for name, own in times.items()]
    document = {"machine_info": {}, "commit_info": {"id": commit}, "datetime": f"{day}T00:00:00", "benchmarks": runs}
    return f"Linux-CPython/{commit[::-1]}.json", document


def jmh(day, commit, times):
    unit, factor = ("ms/op", 1e3) if day.day % 2 else ("us/op", 1e6)
    metrics = {n: {"score": 1, "scoreUnit": unit, "rawData": [[factor * s] for s in own]} for n, own in times.items()}
    runs = [{"benchmark": name, "mode": "avgt", "primaryMetric": own} for name, own in metrics.items()]
    return f"{day:%Y/%m/%d}/{commit}.json", runs


def go(day, commit, times):
    lines = [f"Benchmark{name.title()}-2 100 {1e9 * s:.0f} ns/op" for name, own in times.items() for s in own]
    return f"{commit[::-1]}.txt", "\n".join([f"commit: {commit}", f"date: {day}", "goos: linux", *lines])


def k6(day, commit, times):
    return f"k6-{day:%Y%m%d}-{commit}.json", {"metrics": {"http_req_duration": {"avg": 1e3 * times["scan"][0]}}}


def plain_table(day, commit, times):
    lines = [f"{name};{s:.4f}".replace(".", ",") for name, own in times.items() for s in own]
    return f"{day}-{commit}.csv", "\n".join(["name;latency", *lines])


def commit_of(night):
    return sha1(bytes([night])).hexdigest()


def write_history(folder, tool):
    rng = np.random.default_rng(0)
    for night in range(NIGHTS):
        levels = {"get": 0.1, "scan": 0.5 * (1 + 0.3 * (night >= FIRST_SLOW))} | ({"load": 9.0} if night > 4 else {})
        times = {name: (s * rng.lognormal(0, 0.02) * rng.lognormal(0, 0.01, 3)).tolist() for name, s in levels.items()}
        name, content = tool(date(2024, 3, 1) + timedelta(night), commit_of(night), times)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.mark.parametrize(
    ("tool", "reading"),
    [
        (hyperfine, "wall_time"),
        (google, "wall_time"),
        (pytest_benchmark, "wall_time"),
        (jmh, "score"),
        (go, "`ns/op`"),
        (k6, "http_req_duration.avg"),
        (plain_table, "latency"),
    ],
)
def test_a_history_has_the_dates_and_commits_of_its_files(tmp_path, tool, reading):
    write_history(tmp_path, tool)
    [step] = unicorn.ask(tmp_path / "*", f"when did {reading} change over date").steps
    assert step.at == "2024-03-10"
    assert step.after / step.before == pytest.approx(1.3, abs=0.05)
    assert tool is k6 or "scan" in str(step.series).lower()
    assert commit_of(FIRST_SLOW).startswith(step.between["commit"][1])
    [step] = unicorn.ask(tmp_path / "*", f"when did {reading} change over commit").steps
    assert commit_of(FIRST_SLOW).startswith(step.at)


def test_a_folder_may_hold_a_broken_night_a_readme_and_the_output(tmp_path, monkeypatch):
    write_history(tmp_path, hyperfine)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "2024-03-17_0badf00d.json").write_text('{"results": [{"comm')
    (tmp_path / "README.md").write_text("Results of the\nnightly run\n")
    for _ in range(2):
        CliRunner().invoke(app, ["when", ".", "--out", "out"], catch_exceptions=False)
    result = unicorn.load("out")
    assert [step.at for step in result.answers[0].steps] == ["2024-03-10"]
    assert any("Left out 2 of 18 files" in note and "0badf00d" in note for note in result.notes)


def test_files_that_a_shell_has_listed_become_a_pattern_again(tmp_path, monkeypatch):
    write_history(tmp_path / "results", hyperfine)
    monkeypatch.chdir(tmp_path)
    files = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.glob("results/*"))
    CliRunner().invoke(app, ["when", *files, "--out", "out"], catch_exceptions=False)
    assert "../results/*.json" in (tmp_path / "out/when.yaml").read_text()
    with pytest.raises(unicorn.InputError, match="No simple pattern"):
        CliRunner().invoke(app, ["when", *files[::2]], catch_exceptions=False)


def test_init_asks_when_of_a_folder_and_of_a_table_without_options(tmp_path, monkeypatch):
    write_history(tmp_path / "results", go)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text("date,latency\n" + "".join(f"2024-03-{d},{d % 7}.{d}\n" for d in range(10, 30)))
    for source, reading in (("results", "`ns/op`"), ("log.csv", "latency")):
        CliRunner().invoke(app, ["init", source, "--out", f"{source}.yaml"], catch_exceptions=False)
        assert unicorn.check(f"{source}.yaml").questions[0].text == f"when did {reading} change over date"
