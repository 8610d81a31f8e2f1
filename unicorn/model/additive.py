"""The gain of a run as a sum over its changes from the start: a model for hundreds of options, of which dozens matter.

Each step's effect is next to nothing, modest or large, and Gibbs sampling finds out which. Errors follow Student's t,
since changes do interact. With so many causes, the chain of a Gaussian process would need far more steps.

n  runs      s  steps      d  draws
"""

from __future__ import annotations

import math

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.model.metropolis import compiled

SHARES, SIZES = np.array([0.8, 0.15, 0.05]), np.array([0.006, 0.07, 0.3])  # of the three kinds; relative gains
FREEDOM = 4.0
USUAL_NOISE, NOISE_RUNS = 0.05, 2.0  # the prior: as if this many runs had shown this deviation
WARM_UP_SWEEPS = 150


def draw_effects(steps: Floats, gains: Floats, draws: int, rng: np.random.Generator) -> Floats:
    """d × s. `steps` (n × s) are 1 where a run took the step."""
    columns = np.array(np.vstack([np.ones(len(gains)), steps.T]), float, order="C")
    return _sweeps(columns, np.array(gains, float), WARM_UP_SWEEPS + draws, rng)[WARM_UP_SWEEPS:, 1:]


@compiled
def _sweeps(columns: Floats, gains: Floats, sweeps: int, rng: np.random.Generator) -> Floats:
    """The first column is the start's own level, which may be anything."""
    effects, residuals, weights = np.zeros((sweeps + 1, len(columns))), gains.copy(), np.ones(len(gains))
    noise, odds = float(gains.var()) + USUAL_NOISE**2, np.empty(len(SIZES))
    for sweep in range(sweeps):
        for step, column in enumerate(columns):
            precision = moment = 0.0
            for run in range(len(gains)):
                precision += column[run] * weights[run] / noise
                moment += column[run] * weights[run] / noise * (residuals[run] + effects[sweep, step])
            for kind in range(len(SIZES)):
                shrunk = 1 / (1 + precision * SIZES[kind] ** 2)
                odds[kind] = math.log(SHARES[kind] * shrunk**0.5) + shrunk * (moment * SIZES[kind]) ** 2 / 2
                odds[kind] -= math.log(rng.exponential())  # the largest is then a draw by the odds
            variance = 1 / (precision + (SIZES[odds.argmax()] if step else 1.0) ** -2)
            effects[sweep + 1, step] = rng.normal(variance * moment, variance**0.5)
            for run in range(len(gains)):
                residuals[run] -= column[run] * (effects[sweep + 1, step] - effects[sweep, step])
        for run in range(len(gains)):
            weights[run] = rng.chisquare(FREEDOM + 1) / (FREEDOM + residuals[run] ** 2 / noise)
        noise = ((weights * residuals**2).sum() + NOISE_RUNS * USUAL_NOISE**2) / rng.chisquare(len(gains) + NOISE_RUNS)
    return effects[1:]
