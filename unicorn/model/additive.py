"""The gain of a run as a sum over its changes from the start: a model for hundreds of options, of which dozens matter.

Each step's effect is next to nothing, modest or large, and Gibbs sampling finds out which. Errors follow Student's t,
since changes do interact. With so many causes, the chain of a Gaussian process would need far more steps.

n  runs      s  steps      d  draws
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from unicorn.data.arrays import Floats, Indices
from unicorn.model.metropolis import compiled

SHARES, SIZES = np.array([0.8, 0.15, 0.05]), np.array([0.012, 0.08, 0.5])  # of the three kinds; gains are logarithms
PRIOR_STEPS = 30.0  # as if so many steps had shown those shares; how many steps act at all is learned
NOTHING = 0.15  # of the errors; where that is less than the first size, it stands for it
FREEDOM = 5.0
USUAL_ERROR, ERROR_RUNS = 0.05, 1.0  # the prior: as if this many runs had shown this deviation
FAR_BEHIND = 0.8  # a run that lags the good ones by so much has half their weight, since effects differ down there
WARM_UP_SWEEPS = 120


class Effects(NamedTuple):
    draws: Floats  # d × s
    error: float  # of a run: its noise, and what the sum misses


def draw_effects(
    steps: Floats, gains: Floats, odds: Floats, leanings: Floats, draws: int, rng: np.random.Generator
) -> Effects:
    """`steps` (n × s) are 1 where a run took the step.

    A priori, each step has its own factor on the `odds` of any effect, and `leanings` of so many sizes to a gain.
    """
    taken = np.vstack([np.ones(len(gains)), steps.T])  # the first is the start's own level
    runs, ends = np.nonzero(taken)[1], np.cumsum([0, *np.count_nonzero(taken, axis=1)])
    shares = SHARES * np.append(1.0, odds)[:, None] ** (SIZES[0] < SIZES)
    centres = np.append(0.0, leanings)[:, None] * SIZES * (SIZES[0] < SIZES)
    good, sweeps = float(np.quantile(gains, 0.9)), WARM_UP_SWEEPS + draws
    effects, errors = _sweeps(runs.copy(), ends, gains.copy(), good, np.log(shares), centres, sweeps, rng)
    return Effects(effects[WARM_UP_SWEEPS:, 1:], float(np.median(errors[WARM_UP_SWEEPS:])))


@compiled
def _sweeps(
    runs: Indices,
    ends: Indices,
    gains: Floats,
    good: float,
    log_shares: Floats,
    centres: Floats,
    sweeps: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Step i was taken by `runs[ends[i]:ends[i + 1]]`."""
    effects, errors = np.zeros((sweeps + 1, len(centres))), np.zeros(sweeps + 1)
    residuals, weights, sizes, odds = gains.copy(), np.ones(len(gains)), SIZES.copy(), SIZES.copy()
    variance = float(gains.var()) + USUAL_ERROR**2
    acting = round((1 - SHARES[0]) * len(centres))
    for sweep in range(sweeps):
        sizes[0] = min(SIZES[0], NOTHING * math.sqrt(variance))
        share = rng.beta(PRIOR_STEPS * (1 - SHARES[0]) + acting, PRIOR_STEPS * SHARES[0] + len(centres) - acting)
        sparsity, acting = math.log((1 - share) / share * (1 - SHARES[0]) / SHARES[0]), 0
        for step in range(len(centres)):
            precision, moment, top = 0.0, 0.0, -math.inf
            for place in range(ends[step], ends[step + 1]):
                precision += weights[runs[place]] / variance
                moment += weights[runs[place]] / variance * (residuals[runs[place]] + effects[sweep, step])
            for kind in range(len(sizes)):
                prior, centre = sizes[kind] ** -2, centres[step, kind]
                fit = (moment + centre * prior) ** 2 / (precision + prior) - centre**2 * prior
                odds[kind] = log_shares[step, kind] + fit / 2 + sparsity * (kind == 0)
                top = max(top, odds[kind])
            total = 0.0
            for kind in range(len(sizes)):
                total += math.exp(odds[kind] - top) / math.sqrt(1 + precision * sizes[kind] ** 2)
                odds[kind] = total
            kind, uniform = 0, rng.random() * total
            while odds[kind] < uniform:
                kind += 1
            acting += kind > 0
            prior = sizes[kind] ** -2 if step else 1.0
            mean = (moment + centres[step, kind] * prior) / (precision + prior)
            effects[sweep + 1, step] = rng.normal(mean, (precision + prior) ** -0.5)
            for place in range(ends[step], ends[step + 1]):
                residuals[runs[place]] -= effects[sweep + 1, step] - effects[sweep, step]
        misfit = ERROR_RUNS * USUAL_ERROR**2
        for run in range(len(gains)):
            nearness = 1 / (1 + (max(good - gains[run] + residuals[run], 0.0) / FAR_BEHIND) ** 2)
            weights[run] = nearness * rng.chisquare(FREEDOM + 1) / (FREEDOM + nearness * residuals[run] ** 2 / variance)
            misfit += weights[run] * residuals[run] ** 2
        variance = misfit / rng.chisquare(len(gains) + ERROR_RUNS)
        errors[sweep + 1] = math.sqrt(variance)
    return effects[1:], errors[1:]
