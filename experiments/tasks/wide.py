"""Improve on the defaults of about 100 settings, some of which crash, and change few."""

from __future__ import annotations

import numpy as np

from experiments import product
from experiments.baselines.registry import TUNERS, load
from experiments.cache import Scores
from experiments.meter import Meter, attempt
from experiments.systems.fitted import Fitted
from experiments.systems.system import differing

CONTENDERS = ("unicorn", "unicorn-no-ace", "random", "optuna-tpe")
BUDGET = 100


def run(contender: str, system: Fitted, seed: int) -> Scores:
    start = system.defaults
    if contender in product.VARIANTS:
        done = product.tune(contender, system, start, BUDGET, seed)
    else:
        done = attempt(load(TUNERS[contender]), Meter(system, start, BUDGET, seed))
    before, after, *tried = system.true_losses([start, done.answer, *done.rows])
    return {
        "gain": float((before - after) / (before - system.losses.min())),
        "crashed": float(np.mean(np.array(tried) == system.losses.max())),
        "changes": len(differing(done.answer, start)),
    }
