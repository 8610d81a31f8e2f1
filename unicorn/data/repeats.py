"""What repeats alone reveal: that a reading has no noise, or that one run was disturbed.

A loss is the logarithm of a reading, signed so that lower is better; NaN where a run has none.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence

import numpy as np
from scipy.special import stdtrit

from unicorn.data.arrays import Floats, Indices, Mask

EXACT_REPEATS = 3
FAR = math.log(1.5)  # a smaller lapse is left to the noise, or to drift
LEAST_DEVIATION = 0.005
MOST_DEVIATIONS = 12.0
NEARBY_RUNS = 3


def repeated(values: Floats, groups: Iterable[Sequence[int]]) -> list[Indices]:
    """The runs that gave the reading, for each configuration with two or more."""
    kept = (np.array(runs, np.intp)[np.isfinite(values[list(runs)])] for runs in groups if len(runs) > 1)
    return [runs for runs in kept if len(runs) > 1]


def pooled_variance(values: Floats, repeats: Collection[Indices]) -> tuple[float, int]:
    """With its degrees of freedom."""
    freedom = sum(len(runs) - 1 for runs in repeats)
    return sum(float(values[runs].var()) * len(runs) for runs in repeats) / max(freedom, 1), freedom


def robust_deviation(values: Floats) -> float:
    """The standard deviation of a normal distribution with the same median absolute deviation."""
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


def are_exact(values: Floats, repeats: Collection[Indices]) -> bool:
    if not repeats or any(np.ptp(values[runs]) for runs in repeats):
        return False
    # Equal repeats prove little where the reading has few digits: they may have been rounded alike.
    has_digits = any(float(f"{values[runs[0]]:.3g}") != float(f"{values[runs[0]]:.12g}") for runs in repeats)
    return has_digits or sum(len(runs) - 1 for runs in repeats) >= EXACT_REPEATS


def refuted(losses: Floats, groups: Iterable[Sequence[int]]) -> Mask:
    """The runs that are far worse than their own repeats. Interference only ever makes a run worse."""
    repeats, outliers = repeated(losses, groups), np.zeros(len(losses), bool)
    excess = np.zeros(len(losses))
    for runs in repeats:
        excess[runs] = losses[runs] - np.sort(losses[runs])[(len(runs) - 1) // 2]
    ordinary = [runs[excess[runs] <= FAR] for runs in repeats]
    variance, freedom = pooled_variance(losses, ordinary)
    if freedom:
        deviations = min(float(stdtrit(freedom, 0.9995)), MOST_DEVIATIONS)
        limit = max(FAR, deviations * max(math.sqrt(variance), LEAST_DEVIATION))
        for runs, witnesses in zip(repeats, ordinary, strict=True):
            # Without a later or a nearby witness, the machine may have become slower for good.
            outliers[runs] = (excess[runs] > limit) & (runs <= witnesses[-1] + NEARBY_RUNS)
    return outliers


def disputed(losses: Floats, groups: Iterable[Sequence[int]]) -> list[Indices]:
    """The repeats that disagree by far more than the others do."""
    repeats = repeated(losses, groups)
    variance, _ = pooled_variance(losses, [runs for runs in repeats if np.ptp(losses[runs]) <= FAR])
    return [runs for runs in repeats if np.ptp(losses[runs]) > max(FAR, 6 * math.sqrt(variance))]
