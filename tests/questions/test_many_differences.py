"""`why` and then `fix … matches`, where few of many differences matter."""

import numpy as np
import pytest
from planted import investigate, query_of

from unicorn.measure.adapter import Outcome

slow = pytest.mark.slow


def answers(latency, count, seed, trials=50):
    """`latency` takes whether each of a few random options has its bad value. Returns those options too."""
    rng = np.random.default_rng([seed, 1])
    names = [f"s{number:03}" for number in range(count)]
    chosen = rng.permutation(names).tolist()[:5]
    query = query_of(
        f"options: {dict.fromkeys(names, 'VALUES')}".replace("'VALUES'", "[bad, good]"),
        f"configurations: {{bad: {{}}, good: {dict.fromkeys(names, 'good')}}}",
        f"objectives: {{latency: minimize}}\nseed: {seed}\nbudget: {trials}",
        "ask: [why latency at bad versus good, fix bad so that latency matches good]",
    )

    def measure(config):
        value = latency(*(config[name] == "bad" for name in chosen))
        return Outcome("failed") if value is None else {"latency": value * rng.lognormal(0, 0.05)}

    return *investigate(query, measure)[0].answers, chosen


def additive(a, b, c, *_):
    return 100 + 100 * a + 60 * b + 30 * c


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=slow) for seed in range(1, 5))])
def test_three_of_200_differences_are_found_in_50_trials_though_some_mixtures_fail(seed):
    why, fix, chosen = answers(lambda a, b, c, d, e: None if d and not e else additive(a, b, c), 200, seed)
    shares = dict(zip(chosen, np.array([100, 60, 30]) / 190, strict=False))
    assert {cause.option: cause.share for cause in why.root_causes} == pytest.approx(shares, abs=0.07)
    assert (fix.fixed, fix.changes.keys()) == (True, shares.keys())


@slow
def test_a_fix_takes_the_change_without_which_its_cause_does_not_start():
    _, fix, chosen = answers(lambda a, b, c, d, _: None if d and not a else additive(a, b, c), 19, 2)
    assert (fix.fixed, fix.changes.keys()) == (True, set(chosen[:4]))


@slow
@pytest.mark.parametrize("seed", range(3))
def test_a_start_that_cannot_be_told_from_the_reference_needs_no_change(seed):
    why, fix, _ = answers(lambda *_: 100, 19, seed, trials=30)
    assert (why.root_causes, fix.fixed, fix.changes) == ((), True, {})
