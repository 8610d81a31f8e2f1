"""The plan for questions about the whole space, such as `rank causes`: measure where the model knows least."""

from __future__ import annotations

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.search.exploration import FIRST_RUNS, SCATTERED_ROWS, scattered, spread_out
from unicorn.search.failure_avoidance import SAFE_TO_EXPLORE, admissible
from unicorn.search.state import Plan, Proposal, SearchState, proposed, repeatedly

REPEAT_EVERY = 8  # only repeats tell noise from the effects of options
SETTLED = 0.03  # the model's typical standard error, in standard deviations of the reading
MOST_REPEATS = 5


def survey(state: SearchState, reading: str) -> Plan:
    return repeatedly(state, lambda state: _next_trial(state, reading))


def _next_trial(state: SearchState, reading: str) -> Proposal | None:
    dataset = state.dataset
    if len(dataset.working) < FIRST_RUNS and (row := spread_out(state)) is not None:
        return Proposal(row, "explore")
    if not dataset.has(reading):
        return None
    if not len(rows := admissible(state, scattered(state)[:SCATTERED_ROWS], SAFE_TO_EXPLORE)):
        return proposed(_worth_repeating(state, reading), "repeat")
    if len(dataset) % REPEAT_EVERY == 0 and (row := _worth_repeating(state, reading)) is not None:
        return Proposal(row, "repeat")
    variance = state.surrogate().predict(rows, [reading], 4)[reading].variance
    if np.sqrt(variance.mean()) < SETTLED and len(dataset) > 3 * len(state.encoding.names) + 10:
        return None
    # Every other trial ignores the model, whose variance leaves out what it cannot represent.
    spread = spread_out(state) if len(dataset) % 2 else None
    return Proposal(rows[variance.argmax()] if spread is None else spread, "explore")


def _worth_repeating(state: SearchState, reading: str) -> Floats | None:
    rows, noise = state.rng.permutation(state.dataset.working), state.noise(reading)
    counts = state.dataset.counts(rows)
    if not len(rows) or counts.min() >= MOST_REPEATS:
        return None
    if noise.is_measured and noise.variance / counts.min() < SETTLED**2:
        return None
    row: Floats = rows[counts.argmin()]
    return row
