"""Machines that drift, warm up and hiccup."""

import itertools
import re

import numpy as np
import pytest
from planted import SERVER, investigate, query_of, random_runs, server

from unicorn.questions.result import answer_one

FLAT = """
options: {a: [1, 2, 4, 8], b: [1, 2, 4, 8], c: [x, y, z], d: [0, 1], e: {min: 0, max: 50}}
objectives: {latency: minimize}
configurations: {one: {a: 1, b: 8, c: x, d: 0, e: 3}, other: {a: 8, b: 2, c: z, d: 1, e: 40}}
"""
WHY = "events: []\nbudget: {trials: 44}\nask: [why latency at slow versus fast]"
# At slow, 110 + 40 + 6; at fast, 11.56 + 5 + 6. The two effects add up.
SHARES = {"cache": 98.44 / 133.44, "threads": 35 / 133.44}


def flat(noise, seed):
    rng = np.random.default_rng(seed)
    return lambda config: {"latency": 100 * rng.lognormal(0, noise)}


def disturbed(measure, factor):
    """`factor` gives the machine's slowness at each run, counted from 1."""
    counter = itertools.count(1)
    return lambda config: {"latency": measure(config)["latency"] * factor(next(counter))}


def shares(answer):
    return {cause.option: cause.share for cause in answer.root_causes if abs(cause.share) > 0.02}


def kinds(result):
    return [disturbance.kind for disturbance in result.disturbances]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_a_machine_that_slows_midway_is_reported_and_no_option_is_blamed(seed):
    query = query_of(FLAT, f"seed: {seed}\nbudget: {{trials: 44}}\nask: [rank causes of latency]")
    result, _ = investigate(query, disturbed(flat(0.03, seed), lambda run: 1.2 if run > 22 else 1))
    (drift,) = result.disturbances
    assert result.answers[0].causes == ()
    assert drift.kind == "drift" and abs(drift.trials[0] - 23) <= 1
    assert int(re.search(r"changed by \+(\d+)%", drift.finding)[1]) == pytest.approx(20, abs=5)
    assert any(drift.finding in caveat for caveat in result.answers[0].caveats)
    assert [(edge.source, edge.target) for edge in result.graph.edges] == [("machine_drift", "latency")]


def test_a_machine_that_speeds_up_gives_no_gain():
    query = query_of(FLAT, "budget: {trials: 44}\nask: [minimize latency from one]")
    result, _ = investigate(query, disturbed(flat(0.02, 0), lambda run: 1 - run / 150))
    assert not result.answers[0].improved
    assert kinds(result) == ["drift"]
    assert result.answers[0].before.readings["latency"].value == pytest.approx(100 * (1 - 44 / 150), rel=0.05)


def test_shares_survive_drift():
    result, _ = investigate(query_of(SERVER, WHY), disturbed(server(0.01), lambda run: 1.3 if run > 10 else 1))
    assert shares(result.answers[0]) == pytest.approx(SHARES, abs=0.04)
    assert kinds(result) == ["drift"]


def test_a_steady_machine_gets_no_warning():
    query = query_of(SERVER, "events: []\nbudget: {trials: 44}\nask: [minimize latency from slow]")
    result, trials = investigate(query, server(0.05))
    assert result.disturbances == ()
    assert 1 <= [trial.purpose for trial in trials].count("baseline") <= 2


def test_a_system_with_no_noise_is_checked_once():
    query = query_of(SERVER, "events: []\nbudget: {trials: 70}\nask: [minimize latency from fast]")
    _, trials = investigate(query, server(0))
    assert [trial.purpose for trial in trials if trial.purpose in ("baseline", "recheck")] == ["baseline"]


def test_slow_first_runs_get_a_warning_that_suggests_warmup():
    result, _ = investigate(query_of(SERVER, WHY), disturbed(server(0.02), lambda run: 5 if run <= 3 else 1))
    (warning,) = result.disturbances
    assert (warning.kind, warning.trials) == ("warm-up", (1, 2, 3))
    assert "`warmup`" in warning.remedy
    assert shares(result.answers[0]) == pytest.approx(SHARES, abs=0.04)


@pytest.mark.parametrize("phase", [3, 7, 13])
@pytest.mark.slow
def test_one_run_in_twenty_three_times_slower_is_flagged_and_moves_no_answer(phase):
    result, trials = investigate(
        query_of(SERVER, WHY), disturbed(server(0.02), lambda run: 3 if run % 20 == phase else 1)
    )
    (warning,) = result.disturbances
    assert warning.kind == "outliers"
    assert list(warning.trials) == [trial.number for trial in trials if trial.number % 20 == phase]
    assert shares(result.answers[0]) == pytest.approx(SHARES, abs=0.04)


@pytest.mark.slow
def test_the_same_runs_give_the_same_causes_under_ten_seeds():
    named = set()
    for seed in range(10):
        query = query_of(SERVER, f"seed: {seed}\nevents: []\nask: [rank causes of latency]")
        answer = answer_one(random_runs(query, server(0.1), 40), query.questions[0])
        named.add(tuple(cause.option for cause in answer.causes))
    assert len(named) == 1
    assert {"cache", "threads"} <= set(*named) <= {"cache", "threads", "codec"}


def test_the_winner_is_reported_without_the_luck_that_made_it_win():
    query = query_of(SERVER, "events: []\nbudget: {trials: 30}\nask: [minimize latency]")
    result, trials = investigate(query, server(0.1))
    answer = result.answers[0]
    own = [trial for trial in trials if trial.config == answer.configuration]
    fresh = [trial.outcome.readings["latency"] for trial in own if trial.purpose == "confirm"]
    assert 0 < len(fresh) < len(own)
    assert answer.after.readings["latency"].value == pytest.approx(np.mean(fresh))
