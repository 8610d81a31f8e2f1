"""`suggest` and `tell`. Each call builds the campaign anew from its folder, as another process would."""

import json
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from planted import SERVER, server

import unicorn
from unicorn import InputError
from unicorn.store.store import Store

SMALL = """
options: {cache: [0, 1], decoy: [a, b]}
objectives: {latency: minimize}
configurations: {slow: {cache: 0, decoy: a}, fast: {cache: 1, decoy: b}}
budget: 16
"""


class Lab:
    def __init__(self, folder, *parts, system="{manual: true}"):
        self.query, self.out = folder / "query.yaml", folder / "out"
        self.query.write_text("\n".join([f"system: {system}", *parts]))

    def edit(self, old, new):
        assert old in self.query.read_text()
        self.query.write_text(self.query.read_text().replace(old, new))

    def suggest(self, count=1):
        return unicorn.suggest(self.query, self.out, count=count)

    def tell(self, trial, readings=None, **keywords):
        unicorn.tell(self.out, trial, readings, **keywords)

    def work(self, measure, count=1, skip=()):
        """Until nothing is suggested. Each batch is told backwards."""
        while batch := self.suggest(count):
            assert len({str(each.configuration) for each in batch}) == len(batch) <= count
            for each in reversed(batch):
                if each.trial not in skip:
                    self.tell(each.trial, measure(each.configuration))

    @property
    def trials(self):
        return Store.read(self.out).trials()

    @property
    def pending(self):
        return [each.trial for each in unicorn.pending(self.out)]


def cached(config):
    return {"latency": 10 if config["cache"] else 100}


@pytest.fixture
def lab(tmp_path):
    """With trial 1 told, and 2 and 3 out."""
    lab = Lab(tmp_path, SERVER, "ask: minimize latency")
    lab.suggest(3)
    lab.tell(1, {"latency": "12 ms", "cache_misses": 5})
    return lab


def test_a_campaign_ends_with_a_result_and_a_report_and_stays_ended(tmp_path):
    lab = Lab(tmp_path, SMALL, "ask: [why latency at slow versus fast, fix slow so that latency <= 20]")
    lab.work(cached, count=3)
    result = unicorn.load(lab.out)
    why, fix = result.answers
    assert [cause.option for cause in why.root_causes] == ["cache"]
    assert (fix.fixed, fix.changes, result.trials) == (True, {"cache": 1}, len(lab.trials))
    assert "told by the user" in (lab.out / "report.html").read_text()
    written = (lab.out / "result.json").stat().st_mtime_ns
    assert (lab.suggest(), lab.pending) == ([], [])
    assert (lab.out / "result.json").stat().st_mtime_ns == written

    lab.tell(1, {"latency": 101}, replace=True)
    assert not (lab.out / "result.json").exists()


def test_a_plan_is_taken_up_where_it_was_and_the_journal_stays_short(tmp_path):
    lab, measure, steps = Lab(tmp_path, SERVER, "ask: minimize latency"), server(), []
    for _ in range(10):
        [each] = lab.suggest()
        lab.tell(each.trial, measure(each.configuration))
        steps.append(len(Store.read(lab.out).journal()["steps"]))
    assert steps == [0, 1, 2, 3, 4, 5, 6, 7, 0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 6])
@pytest.mark.parametrize(
    "question", ["minimize latency from slow", "fix slow so that latency <= 30", "why latency at slow versus fast"]
)
def test_each_plan_gets_through_to_its_confirmation(tmp_path, question, count):
    lab = Lab(tmp_path, SERVER, f"budget: 40\nask: {question}")
    lab.work(server(0.05), count)
    [answer] = unicorn.load(lab.out).answers
    assert len(lab.trials) <= 40
    assert lab.trials[-1].purpose == "confirm"
    if answer.kind == "optimize":
        assert (answer.improved, answer.basis) == (True, "measured")
        assert server(0)(answer.configuration)["latency"] < 1.05 * 16.6
        assert answer.configuration in [trial.config for trial in lab.trials if trial.purpose == "confirm"]
    elif answer.kind == "fix":
        assert (answer.fixed, answer.changes.keys()) == (True, {"cache", "threads"})
    else:
        assert {c.option: c.share for c in answer.root_causes} == pytest.approx(
            {"cache": 0.74, "threads": 0.26}, abs=0.04
        )


def test_a_count_beyond_the_budget_gets_different_points_and_leaves_room_to_confirm(tmp_path):
    lab = Lab(tmp_path, SERVER, "budget: 20\nask: minimize latency")
    batch = lab.suggest(10**9)
    assert 14 <= len({str(each.configuration) for each in batch}) == len(batch) < 20
    assert lab.suggest(5) == []
    assert unicorn.pending(lab.out) == batch
    assert not (lab.out / "result.json").exists()


def test_without_questions_the_trials_survey_the_space(tmp_path):
    assert len(Lab(tmp_path, SERVER).suggest(8)) == 8


def test_threads_that_suggest_and_tell_at_once_share_one_campaign(tmp_path):
    lab = Lab(tmp_path, SERVER, "ask: minimize latency")

    def job(_):
        [each] = lab.suggest()
        lab.tell(each.trial, {"latency": each.trial})
        return each

    with ThreadPoolExecutor(6) as pool:
        given = sorted(pool.map(job, range(6)), key=lambda each: each.trial)
    assert [(t.number, t.config, t.outcome.readings["latency"]) for t in lab.trials] == [
        (number, each.configuration, number) for number, each in enumerate(given, 1)
    ]
    assert len({str(each.configuration) for each in given}) == 6


def test_a_lost_trial_is_suggested_again_and_can_still_be_told(tmp_path):
    lab = Lab(tmp_path, SMALL, "ask: why latency at slow versus fast")
    slow, fast = lab.suggest(4)
    lab.tell(fast.trial, {"latency": 10})
    assert (lab.suggest(4), lab.pending) == ([], [slow.trial])
    lab.tell(slow.trial, status="lost")
    [again] = lab.suggest()
    assert (again.trial, again.configuration, lab.pending) == (3, slow.configuration, [3])
    lab.tell(slow.trial, {"latency": 100})
    assert [trial.number for trial in lab.trials] == [1, 2]


def test_a_trial_that_expires_frees_its_place(tmp_path):
    lab = Lab(tmp_path, SMALL.replace("16", "1"), system="{manual: true, expire: 1h}")
    assert (len(lab.suggest()), lab.suggest()) == (1, [])
    with closing(sqlite3.connect(lab.out / "campaign.sqlite")) as database, database:
        database.execute("UPDATE suggestions SET suggested_at = suggested_at - 3601")
    assert [each.trial for each in lab.suggest()] == lab.pending == [2]


@pytest.mark.slow
def test_a_campaign_ends_without_a_trial_that_never_comes_back_and_repeats_a_lost_confirmation(tmp_path):
    lab, measure, lost = Lab(tmp_path, SERVER, "budget: 24\nask: minimize latency"), server(0.05), []
    while batch := lab.suggest(6):
        for each in (each for each in batch if each.trial != 3):
            if not lost and Store.read(lab.out).suggestions()[-1].purpose == "confirm":
                lost.append(each)
                lab.tell(each.trial, status="lost")
            else:
                lab.tell(each.trial, measure(each.configuration))
    assert unicorn.load(lab.out).answers[0].improved
    assert next(t.config for t in lab.trials if t.purpose == "confirm") == lost[0].configuration
    lab.tell(3, measure(unicorn.pending(lab.out)[0].configuration))
    assert lab.suggest() == []
    assert unicorn.load(lab.out).trials == len(lab.trials) <= 24


def test_a_journal_that_does_not_replay_is_left_behind(lab):
    with closing(sqlite3.connect(lab.out / "campaign.sqlite")) as database, database:
        journal = Store.read(lab.out).journal()
        journal["steps"][1][3]["retries"] = -1
        database.execute("UPDATE openings SET journal = ?", [json.dumps(journal)])
    assert [each.trial for each in lab.suggest(2)] == [4, 5]
    assert len(Store.read(lab.out).journal()["steps"]) == 2


@pytest.mark.parametrize(
    ("trial", "readings", "keywords", "message"),
    [
        (1, {"latency": "13ms"}, {}, "already told, as latency=12ms cache_misses=5.*--replace"),
        (1, {}, {"status": "lost"}, "already told"),
        (9, {"latency": "1ms"}, {}, "No trial 9 .* trials 2, 3"),
        (2, {"latncy": "1ms"}, {}, "'latncy'. Did you mean 'latency'"),
        (2, {"latency": "1ms", "cache_mises": 1}, {}, "Did you mean 'cache_misses'"),
        (2, {"cache_misses": 1}, {}, "'latency' is missing.*--status failed"),
        (2, {"latency": ""}, {}, "needs a number"),
        (2, {"latency": None}, {}, "needs a number"),
        (2, {"latency": "3 MB"}, {}, "is in ms, and MB cannot"),
        (2, {"latency": 3}, {}, "in ms, so 3 needs its unit"),
        (2, {"latency": "1ms", "cache_misses": "3 s"}, {}, "has no unit"),
        (1, {"latency": "1ms", "cache": "32"}, {"replace": True}, "it has cache=8"),
        (2, {"latency": "1ms"}, {"status": "lost"}, "no readings"),
        (2, {}, {"status": "fail"}, "Did you mean 'failed'"),
        (2, 12.5, {}, "by name"),
    ],
)
def test_a_wrong_tell_says_why_and_changes_nothing(lab, trial, readings, keywords, message):
    before = (lab.out / "campaign.sqlite").read_bytes()
    with pytest.raises(InputError, match=message):
        lab.tell(trial, readings, **keywords)
    assert (lab.out / "campaign.sqlite").read_bytes() == before


def test_readings_are_converted_and_failures_are_kept(lab):
    lab.tell(3, {"latency": "1.5 s", "cache_misses": "12k", "heap": "2MiB"} | unicorn.pending(lab.out)[1].configuration)
    lab.tell(2, status="failed", detail="out of memory")
    assert [(t.outcome.status, t.outcome.detail, t.outcome.readings) for t in lab.trials[1:]] == [
        ("failed", "out of memory", {}),
        ("ok", "", {"latency": 1500, "cache_misses": 12000, "heap": 2}),
    ]
    lab.tell(2, {"latency": "nan"}, replace=True)
    assert [trial.outcome.status for trial in lab.trials] == ["ok", "invalid", "ok"]


def test_a_tell_that_is_killed_in_its_commit_leaves_the_store_as_it_was(lab):
    script = f"""
import os, sqlite3
database = sqlite3.connect({str(lab.out / "campaign.sqlite")!r})
database.execute("PRAGMA cache_size = 1")
database.execute("UPDATE trials SET detail = zeroblob(1000000)")
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    assert (lab.out / "campaign.sqlite-journal").stat().st_size
    assert [trial.outcome.detail for trial in lab.trials] == [""]


def test_an_edited_query_keeps_its_trials_even_the_failed_ones(tmp_path):
    lab = Lab(tmp_path, SERVER, "budget: 3\nask: rank causes of latency")
    first, *_ = lab.suggest(3)
    lab.tell(first.trial, status="failed")
    lab.edit("budget: 3", "budget: 20")
    lab.edit("[red, green, blue]", "[red, blue]")
    assert [each.trial for each in lab.suggest(2)] == [4, 5]
    assert ([trial.outcome.status for trial in lab.trials], lab.pending) == (["failed"], [2, 3, 4, 5])
    lab.edit("  banner:", "  other: [1, 2]\n  banner:")
    with pytest.raises(InputError, match=r"has changed(.|\n)*other"):
        lab.suggest()


def test_run_and_suggest_each_refuse_the_other_s_system(tmp_path):
    lab = Lab(tmp_path, SMALL)
    with pytest.raises(InputError, match="unicorn suggest"):
        unicorn.run(lab.query, lab.out)
    lab.edit("budget: 16", "budget: 1h")
    with pytest.raises(InputError, match="keeps no time"):
        lab.suggest()
    lab.edit("manual: true", "command: 'true'")
    with pytest.raises(InputError, match="manual: true"):
        lab.suggest()
    assert not lab.out.exists()
