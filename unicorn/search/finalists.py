"""The end of a search among very many options. No model is right on every system, so runs decide between theirs."""

from __future__ import annotations

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.search.candidates import valid
from unicorn.search.changes import Changes, price_for
from unicorn.search.goals import Goal, mean_reading, measured_within
from unicorn.search.incumbent import CLEAR
from unicorn.search.lean import pruned
from unicorn.search.reliability import is_eligible
from unicorn.search.state import SearchState

MOST_RUNS = 3
DRAWS = 1200
MOST_PRICE = 0.25  # of all further changes, as a logarithm
LUCK = 0.7  # of a run's noise


class Finalists:
    """The changes that pay by the additive model, the incumbent as the Gaussian process prunes it, and as it is."""

    def __init__(self, state: SearchState, goal: Goal, start: Floats, incumbent: Floats) -> None:
        changes = Changes(state.dataset, state.failures(), goal, start)
        draws, error = changes.effects(DRAWS, state.rng)
        price = price_for(error)
        paying = changes.applied(changes.best(np.median(draws, axis=0) - price))
        leaner = pruned(state, state.ensemble(guided=True), goal, incumbent, start)
        self._goal, self._rows = goal, valid(state.encoding, np.array([paying, leaner, incumbent]))
        # The additive model has priced each of its changes. Others look good partly by luck, and fewer win a tie.
        more = (self._rows != start).sum(axis=1) - (paying != start).sum()
        is_part = ((self._rows == paying) | (self._rows == start)).all(axis=1)
        doubts = np.where(is_part, np.sign(more), 1) * LUCK * _noise(state, goal)
        self._handicaps = np.where(is_part, price * more.clip(-1), (2 * price * more).clip(0, MOST_PRICE)) + doubts

    def next_run(self, state: SearchState) -> Floats | None:
        """One of each, and then more of the leading two while they are close."""
        if len(untried := state.untried(self._rows)):
            first: Floats = untried[0]
            return first
        rows, losses = self._ranked(state)
        if len(rows) < 2:
            return None
        counts = state.dataset.counts(rows[:2])
        error = _noise(state, self._goal) * (1 / counts).sum() ** 0.5
        less_run: Floats = rows[counts.argmin()]
        return less_run if losses[1] - losses[0] < CLEAR * error else None

    def winner(self, state: SearchState) -> Floats | None:
        """None if none works within the bounds."""
        return next(iter(self._ranked(state)[0]), None)

    def _ranked(self, state: SearchState) -> tuple[Floats, Floats]:
        """Those that may be recommended, best first, and their log losses."""
        dataset, [aim] = state.dataset, self._goal.aims
        means = mean_reading(dataset, aim.reading, self._rows)
        is_fit = (means > 0) & measured_within(dataset, self._goal.bounds, self._rows)
        is_fit &= np.array([is_eligible(dataset, row) for row in self._rows], bool)
        losses = aim.sign * np.log(means[is_fit]) + self._handicaps[is_fit]
        return self._rows[is_fit][np.argsort(losses)], np.sort(losses)


def _noise(state: SearchState, goal: Goal) -> float:
    """Of a run, as a logarithm."""
    noise = state.noise(goal.aims[0].reading)
    return float(noise.scale.spread * noise.variance**0.5)
