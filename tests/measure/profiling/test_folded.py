"""Folded stacks that a benchmark writes, and what becomes of any stacks."""

import gzip
import json

import pytest

from unicorn.measure.profiling.stacks import MOST_CALLS
from unicorn.query.loader import parse_query
from unicorn.store.store import Store
from unicorn.store.trial import Trial

STACKS = "main;parse 30\nmain;parse;memcpy 10\nmain;sort rows 120\nmain 40\n"
TIMES = {"profile.sort rows": 0.12, "profile.parse": 0.04, "profile.main": 0.04}


@pytest.fixture
def written(system, tmp_path):
    """Each file is what one trial writes. A count is a millisecond."""

    def measure_each(*files, each="1ms", **keys):
        for x, content in enumerate(files, 1):
            (tmp_path / f"{x}.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
        command = ["sh", "-c", 'cp "$X".txt "$1"/a.folded; sleep 0.2', "sh", "{trial_dir}"]
        measure = system(command, stacks={"files": "{trial_dir}/*.folded", "each": each}, **keys)
        return [measure(x) for x in range(1, len(files) + 1)]

    return measure_each


def times(outcome):
    assert outcome.status == "ok", outcome.detail
    return {name: pytest.approx(seconds) for name, seconds in outcome.readings.items() if name.startswith("profile.")}


def test_each_function_has_its_own_time_and_that_of_the_runtime_below_it(written):
    (outcome,) = written(STACKS)
    assert times(outcome) == TIMES
    assert outcome.calls[1:] == ((1, "main", 0.2), (2, "parse", 0.04), (3, "memcpy", 0.01), (2, "sort rows", 0.12))


def test_other_encodings_line_ends_and_packing(written):
    spread = "# a comment\n\n" + STACKS.replace(" 30", "\t3e1 ").replace("\n", "\r\n") + " 7\n"
    assert [*map(times, written(spread.encode("utf-16"), spread, gzip.compress(STACKS.encode())))] == [TIMES] * 3


def test_the_frames_of_other_profilers(written):
    lines = [
        "process 41:python;<module> (app.py:9);load (/srv/app.py:3);loads (/usr/lib/python3.11/json/__init__.py:3) 40",
        "process 42:python;<module> (app.py:9);load (/srv/app.py:4) 40",
        "shop/Cart.total_[j];java/util/HashMap.get_[i] 30",
        "shop/Cart.total_[0] 30",
        "bench;flush+0x1f;__GI___libc_write;[unknown];vfs_write_[k] 40",
    ]
    (outcome,) = written("\n".join(lines))
    assert times(outcome) == {"profile.app.load": 0.08, "profile.shop/Cart.total": 0.06, "profile.flush": 0.04}


def test_times_never_exceed_the_run(written):
    (outcome,) = written(STACKS, each="1s")
    assert sum(outcome.readings[name] for name in TIMES) == pytest.approx(outcome.readings["wall_time"])


def test_plain_counts_share_the_running_time(system):
    command = ["sh", "-c", "printf 'a 3\\nb 2' >out; i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"]
    readings = system(command, stacks="out")().readings
    assert readings["profile.a"] == pytest.approx(0.6 * readings["running_time"])
    assert readings["profile.b"] == pytest.approx(0.4 * readings["running_time"])


def test_a_function_is_zero_in_the_runs_before_and_after_its_own(written, tmp_path):
    outcomes = written("a 50", "a 40\nb 50", "a 50")
    assert outcomes[2].readings["profile.b"] == 0
    text = "system: {command: 'a {x}'}\noptions: {x: [1, 2]}\nask: minimize wall_time"
    with Store.open(tmp_path / "out", parse_query(text, tmp_path / "query.yaml")) as store:
        for number, outcome in enumerate(outcomes, 1):
            store.add(Trial(number, {"x": 1}, outcome))
        assert [trial.outcome.readings["profile.b"] for trial in store.trials()] == [0, pytest.approx(0.05), 0]


def test_a_flat_profile_gives_few_events_and_a_bounded_tree_and_leaves_room_for_a_culprit(written):
    flat = "".join(f"main;part{n % 25};leaf{n};work{n % 25} 1\n" for n in range(5000))
    first, second = written(flat, flat + "main;culprit 2000")
    assert 0 < len(times(first)) <= 4
    assert set(times(second)) - set(times(first)) == {"profile.culprit"}
    assert len(second.calls) == MOST_CALLS + 1
    assert len(json.dumps(second.calls)) < 20_000


def test_a_secret_in_a_name_is_masked(written, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter2-Xq9")
    (outcome,) = written("main;login hunter2-Xq9 50", env={"PASSWORD": "${DB_PASSWORD}"})
    assert times(outcome) == {"profile.login ***": 0.05}
    assert "hunter2" not in repr(outcome)


@pytest.mark.parametrize("content", ["a 1\nmain;work", "a 1\nb -3", "a 1\nb nan", "a 1\nb 1,5"])
def test_a_line_without_a_count_makes_the_trial_invalid(written, content):
    (outcome,) = written(content)
    assert outcome.status == "invalid"
    assert "a.folded, line 2: expected `main;work 17`" in outcome.detail


def test_an_earlier_runs_file_is_not_read_again(system):
    measure = system(["sh", "-c", "[ $X = 2 ] || echo a 1 >out"], stacks="out")
    assert measure(1).status == "ok"
    assert (measure(2).status, measure(2).detail) == ("invalid", "The run wrote no file out.")
