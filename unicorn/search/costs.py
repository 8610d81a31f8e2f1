"""What a trial is expected to cost, so that the search can go by gain per second."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.search.state import SearchState

# Added to each trial's seconds, so that the clock never decides among quick ones, and the seed repeats their campaign.
OVERHEAD_S = 0.5
LEAST_RATIO = 2.0  # between a dear trial's cost and a cheap one's
LEAST_RUNS, MOST_RUNS = 6, 200
LEAST_EXPLAINED = 0.3  # of the costs' variance, on left-out runs; otherwise they are the machine's doing
RIDGE = 0.3


def costs_of(state: SearchState) -> Callable[[Floats], Floats | float]:
    """For rows, what to divide their gains by. It fades to 1 with the budget, so that a dear optimum is still found."""
    dataset = (state.observed or state).dataset
    logs = np.log(dataset.durations_s[-MOST_RUNS:] + OVERHEAD_S)
    if len(logs) < LEAST_RUNS or np.ptp(np.sort(logs)[1:-1]) < np.log(LEAST_RATIO):
        return lambda rows: 1.0
    features = dataset.encoding.features(dataset.rows[-MOST_RUNS:])
    centre, logs = features.mean(axis=0), logs - logs.mean()
    features = features - centre
    inverse = np.linalg.inv(features @ features.T + 1 + RIDGE * np.eye(len(logs)))  # the 1 allows for the mean
    weights = inverse @ logs
    if np.mean((weights / inverse.diagonal()) ** 2) > (1 - LEAST_EXPLAINED) * logs.var():
        return lambda rows: 1.0
    slopes, power = weights @ features, state.left / (state.left + len(dataset))
    return lambda rows: np.exp(
        power * ((dataset.encoding.features(rows) - centre) @ slopes).clip(logs.min(), logs.max())
    )
