"""Find the best configuration, from a random one."""

from __future__ import annotations

import math
import zlib
from functools import cache

import numpy as np

from experiments import product
from experiments.baselines.registry import TUNERS, load
from experiments.cache import Scores
from experiments.meter import Attempt, Meter, attempt
from experiments.systems.system import Floats, Row, System

CONTENDERS = (*product.VARIANTS, *TUNERS)
BUDGET = 50
FIRST_SCORED_TRIAL = 10


def run(contender: str, system: System, seed: int) -> Scores:
    start = start_for(system, seed)
    if contender in product.VARIANTS:
        return score(system, product.tune(contender, system, start, BUDGET, seed))
    baseline = load(TUNERS[contender])
    return score(system, attempt(baseline, Meter(system, start, BUDGET, seed)))


def start_for(system: System, seed: int) -> Row:
    return system.random_row(np.random.default_rng([seed, zlib.crc32(system.name.encode())]))


def score(system: System, done: Attempt) -> Scores:
    best = float(system.losses.min())
    curve = np.minimum.accumulate([max(system.true_loss(row) - best, 0) for row in done.rows])
    curve = np.pad(curve, (0, BUDGET - len(curve)), mode="edge")  # a contender may stop early
    scale = random_regret(system)[FIRST_SCORED_TRIAL - 1 :].mean()
    left = abs(math.exp(system.sign * system.true_loss(done.answer)) - math.exp(system.sign * best))
    return {
        **({} if done.most_left is None else {"left_covered": float(left <= done.most_left)}),
        "regret": float(curve[FIRST_SCORED_TRIAL - 1 :].mean() / scale),
        "off_best": 100 * abs(math.expm1(system.sign * (system.true_loss(done.answer) - best))),
        "measuring": float(
            np.exp([system.true_loss(row) for row in done.rows]).sum() / np.exp(system.losses).mean() / BUDGET
        ),
        "think_s": float(np.diff(done.clock_s).mean()),
        "curve": (curve / scale).tolist(),
    }


@cache
def random_regret(system: System) -> Floats:
    """Random search's expected regret after each trial. It is exact, so the ratio's denominator adds no noise."""
    losses = np.sort(system.losses, axis=None)
    missed = 1 - np.arange(1, len(losses)) / len(losses)  # the chance that one draw lies above each gap
    return np.array([np.diff(losses) @ missed**trials for trials in range(1, BUDGET + 1)])
