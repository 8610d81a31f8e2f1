"""The choice of the incumbent among noisy runs."""

import numpy as np
from planted import SERVER, measure_all, query_of, server
from searching import state_of

from unicorn.data.dataset import Dataset
from unicorn.measure.adapter import Outcome
from unicorn.search.goals import Aim
from unicorn.search.incumbent import incumbent
from unicorn.store.trial import Trial

LINE = "options: {x: {min: 0, max: 39}}\nobjectives: {latency: minimize}\nask: [minimize latency]"


def winning_x(repeats):
    """Latency rises with x under 10% noise, and the one run at x = 12 was the quickest of all."""
    rng = np.random.default_rng(0)
    runs = [(x, 90.0 if x == 12 else 100 * 1.02**x * rng.lognormal(0, 0.1)) for x in range(38)] + repeats
    trials = [Trial(n, {"x": x}, Outcome("ok", {"latency": latency})) for n, (x, latency) in enumerate(runs, 1)]
    state = state_of(Dataset.empty(query_of(LINE)).extended(trials))
    return state.encoding.config(
        incumbent(state.dataset, state.ensemble(), state.noise("latency"), Aim("latency", 1.0))
    )["x"]


def test_two_repeats_that_agree_by_chance_do_not_crown_a_lucky_run():
    assert winning_x([(38, 208.0), (38, 216.0), (39, 212.0), (39, 220.0)]) < 6


def test_many_repeats_that_agree_show_a_surprising_run_to_be_real():
    assert winning_x([(38, 208.0), (38, 209.0), (39, 212.0), (39, 213.0)] * 4) == 12


def test_a_lucky_run_is_repeated_although_an_earlier_repeat_agreed_exactly():
    steady, seen, lucky = server(0), [], []

    def measure(config):
        is_lucky = not lucky and config not in seen and any(seen.count(old) > 1 for old in seen)
        seen.append(config)
        lucky.extend([config] * is_lucky)
        return {"latency": 10.0 if is_lucky else steady(config)["latency"] + 0.1234}  # too many digits for chance

    _, trials = measure_all(query_of(SERVER, "events: []\nbudget: 50\nask: [minimize latency]"), measure)
    assert [trial.purpose for trial in trials if trial.config == lucky[0]][:2] == ["search", "repeat"]
