"""Other work that comes and goes is taken out. What a setting does to itself is not."""

import numpy as np
import pytest
from planted import investigate, query_of, random_runs

from unicorn.data.dataset import Dataset
from unicorn.measure.adapter import Outcome
from unicorn.store.trial import Trial

OPTIONS = "options: {" + ", ".join(f"o{n}: [0, 1]" for n in range(10)) + "}"
SLOW = "configurations: {fast: {}, slow: {" + ", ".join(f"o{n}: 1" for n in range(10)) + "}}"
LATENCY = "objectives: {latency: minimize}"


def busy(signal, seed=0):
    """o2 adds 150 to a latency of 100, and o7 adds 50. Spells of other work make runs up to three times as long."""
    rng, slowdown = np.random.default_rng(seed), [1.0]

    def measure(config):
        if rng.random() < 0.3:
            slowdown[0] = rng.choice([1, 1, 1.5, 2, 3])
        alone = (100 + 150 * config["o2"] + 50 * config["o7"]) * rng.lognormal(0, 0.03)
        lost = {"machine.lost_share": 1 - 1 / slowdown[0], "scheduler_delay": 6e-4 * alone * (slowdown[0] - 1)}
        latency, size = alone * slowdown[0], 40 * rng.lognormal(0, 0.03)
        return {"latency": latency, "rate": 1e4 / latency, "size": size, signal: lost[signal]}

    return measure


@pytest.mark.parametrize("signal", ["machine.lost_share", "scheduler_delay"])
def test_shares_and_values_are_those_of_a_quiet_machine(signal):
    query = query_of(OPTIONS, SLOW, LATENCY, "events: []\nbudget: 32\nask: why latency at slow versus fast")
    result = investigate(query, busy(signal))[0]
    shares = {cause.option: cause.share for cause in result.answers[0].root_causes}
    assert shares == pytest.approx({"o2": 0.75, "o7": 0.25}, abs=0.05)
    assert result.answers[0].at.readings["latency"].value == pytest.approx(300, rel=0.08)
    assert [each.kind for each in result.disturbances] == ["busy"]


@pytest.mark.parametrize("seed", range(2))
def test_a_fix_holds_the_cause_and_nothing_else(seed):
    query = query_of(OPTIONS, SLOW, LATENCY, "budget: 36\nask: fix slow so that latency improves by 40%")
    answer = investigate(query, busy("machine.lost_share", seed))[0].answers[0]
    assert (answer.fixed, answer.changes) == (True, {"o2": 0})


def test_a_time_shrinks_a_rate_grows_and_a_size_stays():
    dataset = random_runs(query_of(OPTIONS, LATENCY), busy("machine.lost_share"), 30)
    kept = 1 - dataset.as_run("machine.lost_share")
    assert kept.min() < 0.6
    for name, power in {"latency": 1, "rate": -1, "size": 0}.items():
        assert dataset.readings[name] == pytest.approx(dataset.as_run(name) * kept**power)


def test_threads_that_wait_for_each_other_are_the_cost_of_their_setting():
    rng = np.random.default_rng(0)

    def measure(config):
        delay = (1 + 200 * config["o3"]) * rng.lognormal(0, 0.1)
        return {"scheduler_delay": delay, "latency": 100 * rng.lognormal(0, 0.03) + delay}

    query = query_of(OPTIONS, SLOW, LATENCY, "budget: 24\nask: why latency at slow versus fast")
    answer = investigate(query, measure)[0].answers[0]
    assert [cause.option for cause in answer.root_causes] == ["o3"]
    assert answer.difference.value == pytest.approx(200, rel=0.2)


@pytest.mark.parametrize("runs", [3, 20])
def test_a_wall_time_that_the_program_prints_and_load_does_not_move_stays(runs):
    rng, dataset = np.random.default_rng(0), Dataset.empty(query_of(OPTIONS, "objectives: {wall_time: minimize}"))
    for number in range(runs):
        readings = {"wall_time": 20 + 10 * (number % 2), "machine.lost_share": rng.uniform(0.1, 0.6)}
        dataset = dataset.extended(
            [Trial(number, {"o2": number % 2}, Outcome("ok", readings, units={"wall_time": "s"}))]
        )
    assert set(dataset.readings["wall_time"]) == {20, 30}
