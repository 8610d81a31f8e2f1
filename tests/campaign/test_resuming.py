"""The same `run` again answers for the system as it is now, and touches no file of the user's."""

import csv
import io
import os
import stat
from collections import Counter

import pytest

import unicorn
from unicorn.campaign.reporting import markdown_of, rebuild_html
from unicorn.errors import InputError
from unicorn.store.records import Stop
from unicorn.store.store import Store

BENCH = '#!/bin/sh\ncase $1 in a) v=30;; b) v=%s;; c) v=20;; esac\necho "{\\"latency\\": $v}"\n'
QUERY = "system: {command: './bench.sh {mode}'}\noptions: {mode: [a, b, c]}\nevents: []\nask: minimize latency\n"


def write(folder, b="10", query=QUERY):
    (folder / "bench.sh").write_text(BENCH % b)
    (folder / "bench.sh").chmod(0o755)
    (folder / "q.yaml").write_text(query)
    return folder / "q.yaml"


def best(result):
    return result.answers[0].configuration["mode"]


def test_an_edited_script_begins_afresh_and_nothing_reads_the_old_trials(tmp_path):
    out = tmp_path / "out"
    first = unicorn.run(write(tmp_path), out)
    second = unicorn.run(write(tmp_path, "500"), out)
    assert (best(first), best(second)) == ("b", "c")
    assert "`./bench.sh` has other content" in second.notes[0]
    assert Counter(trial.revision for trial in Store.read(out).trials()) == {1: first.trials, 2: second.trials}
    unicorn.export(out, exported := io.StringIO())
    rows = csv.DictReader(exported.getvalue().splitlines())
    assert {(row["revision"], row["latency"]) for row in rows if row["mode"] == "b"} == {("1", "10"), ("2", "500")}
    assert unicorn.ask(out, "minimize latency").configuration == {"mode": "c"}
    assert set(unicorn.trials(out)["latency"]) == {30, 500, 20}
    assert "The system has changed" in markdown_of(Store.read(out))


@pytest.mark.parametrize("workers", [None, pytest.param(2, marks=pytest.mark.slow)])
def test_a_change_in_an_unnamed_file_is_found_after_the_budget_is_spent(tmp_path, workers):
    query, out = write(tmp_path, "$(cat hidden)"), tmp_path / "out"
    (tmp_path / "hidden").write_text("50")
    assert best(unicorn.run(query, out, trials=4, workers=workers)) == "c"
    (tmp_path / "hidden").write_text("5")
    result = unicorn.run(query, out, trials=4, workers=workers)
    assert (best(result), result.trials) == ("b", 4)
    assert "`mode = b` had latency 50, and now has 5" in result.notes[0]


def test_an_unchanged_system_gives_the_same_result_however_often(tmp_path):
    query, out = write(tmp_path), tmp_path / "out"
    first = unicorn.run(query, out)
    (out / "result.json").unlink()
    for _ in range(2):
        assert unicorn.run(write(tmp_path), out) == first
    assert Store.read(out).stop() is Stop.SETTLED
    assert [trial.purpose for trial in Store.read(out).trials()[first.trials :]] == ["verify"] * 6


def test_a_script_that_now_crashes_leaves_no_old_answer(tmp_path):
    unicorn.run(write(tmp_path), tmp_path / "out", trials=3)
    with pytest.raises(unicorn.MeasurementError, match="could not be measured"):
        unicorn.run(write(tmp_path, "("), tmp_path / "out", trials=3)
    assert not (tmp_path / "out" / "result.json").exists()


def test_a_report_of_a_killed_campaign_reads_its_sources(tmp_path):
    unicorn.run(write(tmp_path), tmp_path / "old", trials=4)
    unicorn.run(write(tmp_path, query=QUERY + "reuse: old\n"), tmp_path / "out", trials=4)
    (tmp_path / "out" / "result.json").unlink()
    assert "no longer be read" not in markdown_of(Store.read(tmp_path / "out"))
    (tmp_path / "old").rename(tmp_path / "moved")
    assert "no longer be read" in markdown_of(Store.read(tmp_path / "out"))


def write_table(folder):
    (folder / "runs.csv").write_text("mode,latency\n" + "a,30\nb,10\na,31\nb,11\n" * 3)
    return write(folder, query="system: {table: runs.csv}\noptions: [mode]\nask: minimize latency\n")


OURS = [
    "result.json",
    "report.html",
    "campaign.sqlite",
    "campaign.sqlite-wal",
    "campaign.sqlite-journal",
    "campaign.lock",
]


@pytest.mark.parametrize(
    ("make", "name"), [*((write, n) for n in OURS), (write_table, OURS[0]), (write_table, "campaign.parquet")]
)
def test_a_file_of_the_users_is_refused_before_anything_is_written(tmp_path, make, name):
    query = make(tmp_path)
    (tmp_path / name).write_text('{"mine": "and the only copy of it"}' * 9)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=name):
        unicorn.run(query, tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_result_that_the_benchmark_writes_is_left_alone(tmp_path):
    query = write(tmp_path, "10; echo mine | tee report.html > result.json")
    for _ in range(2):
        result = unicorn.run(query, tmp_path, trials=3)
    assert (tmp_path / "campaign.result.json").read_text() == result.to_json() + "\n"
    assert unicorn.load(tmp_path) == result
    assert "campaign.result.json" in " ".join(result.notes)
    assert rebuild_html(Store.read(tmp_path)) == tmp_path / "campaign.report.html"
    assert (tmp_path / "result.json").read_text() == (tmp_path / "report.html").read_text() == "mine\n"


@pytest.mark.parametrize("make", [write, write_table])
def test_the_store_is_its_owners_alone(tmp_path, make):
    def modes():
        return {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("campaign.*")}

    seen, umask = {}, os.umask(0)
    tmp_path.chmod(0o755)
    try:
        for trials in (2, 9):
            for path in tmp_path.glob("campaign.*"):
                path.chmod(0o644)  # as an earlier version left it
            unicorn.run(make(tmp_path), tmp_path, trials=trials, on_progress=lambda _: seen.update(modes()))
            assert {*seen.values(), *modes().values()} == {0o600}
    finally:
        os.umask(umask)
    assert ("campaign.sqlite-wal" if make is write else "campaign.parquet") in seen | modes()
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o755


def test_a_function_that_keeps_its_size_and_time_is_read_again(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    query = write(tmp_path, query=QUERY.replace("command: './bench.sh {mode}'", "python: 'f.py:f'"))
    for latency, winner in ((10, "b"), (50, "c")):
        (tmp_path / "f.py").write_text(f"def f(c): return {{'latency': dict(a=30, b={latency}, c=20)[c['mode']]}}")
        os.utime(tmp_path / "f.py", (1e9, 1e9))
        assert best(unicorn.run(query, tmp_path / "out", trials=4)) == winner
