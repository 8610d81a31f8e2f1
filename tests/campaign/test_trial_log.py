"""A trial that is kept means what it would beside the whole history, at a cost that does not grow with it."""

import random
from dataclasses import replace

import pytest
from planted import query_of

from unicorn.campaign.loop import Request
from unicorn.campaign.trial_log import TrialLog
from unicorn.campaign.workers.executor import Run
from unicorn.measure.adapter import Outcome
from unicorn.store.store import Store

QUERY = query_of("options: {n: [1, 2]}\nobjectives: {latency: minimize}\nask: minimize latency")
VALUES = (-99, -3.5, -1, 0, 2, 500)
UNITS = {"latency": ("ms", "s", "MB"), "energy": ("J", "kJ"), "score": ("",), "wall_time": ("s",)}


def kept(trial_log, outcome):
    return trial_log.keep(Request({"n": 1}, "search", ""), Run(outcome, 0, 1))


@pytest.mark.parametrize("seed", range(8))
def test_it_agrees_with_the_whole_history(tmp_path, seed):
    rng = random.Random(seed)
    with Store.open(tmp_path / "out", QUERY) as store:
        trial_log = TrialLog(QUERY, store, None)
        for _ in range(12):
            readings = {name: float(rng.choice(VALUES)) for name in UNITS}
            outcome = Outcome("ok", readings, units={n: rng.choice(u) for n, u in UNITS.items() if rng.random() < 0.4})
            earlier = list(trial_log.trials)
            trial = kept(trial_log, outcome)
            assert trial == store.comparable([*earlier, replace(trial, outcome=outcome)])[-1]


def test_the_history_that_it_consults_does_not_grow(tmp_path):
    with Store.open(tmp_path / "out", QUERY) as store:
        trial_log = TrialLog(QUERY, store, None)
        for done in range(40):
            kept(trial_log, Outcome("ok", {"latency": 100.0 - done}, units={"latency": "ms"}))
        assert len(trial_log._extremes) == 2
        assert (
            kept(trial_log, Outcome("ok", {"latency": 2.0}, units={"latency": "s"})).outcome.readings["latency"] == 2000
        )
