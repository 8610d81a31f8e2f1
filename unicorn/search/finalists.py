"""The end of a search among very many options. No model is right on every system, so runs decide between theirs."""

from __future__ import annotations

import numpy as np

from unicorn.data.arrays import Floats, Indices
from unicorn.search.candidates import valid
from unicorn.search.changes import SingleChanges, price_for
from unicorn.search.goals import Goal, measured_within
from unicorn.search.incumbent import CLEAR
from unicorn.search.lean import pruned
from unicorn.search.reliability import is_eligible
from unicorn.search.state import SearchState

MOST_RUNS = 3
DRAWS = 1200
MOST_PRICE = 0.25  # of all further changes, as a logarithm
LAST_PRICE = 0.6  # of the search's price for a change
DOUBT_OF_FEWER, DOUBT_OF_OTHERS = -0.5, 1.5  # in a run's noise


class Finalists:
    """The changes that pay by the additive model, the incumbent as the Gaussian process prunes it, and as it is."""

    def __init__(self, state: SearchState, goal: Goal, start: Floats, incumbent: Floats) -> None:
        changes = SingleChanges(state.dataset, state.failures(), goal, start)
        draws, error = changes.effects(DRAWS, state.rng)
        paying = changes.applied(changes.best(np.median(draws, axis=0) - LAST_PRICE * price_for(error)))
        leaner = pruned(state, state.ensemble(guided=True), goal, incumbent, start)
        self._goal, self._first_fresh = goal, len(state.dataset)
        self._rows = valid(state.encoding, np.array([paying, leaner, incumbent]))
        # The additive model has priced each of its changes, so it has the benefit of doubt, except against fewer.
        more = (self._rows != start).sum(axis=1) - (paying != start).sum()
        is_part = (more < 0) & ((self._rows == start) | (paying != start)).all(axis=1)
        doubts = np.where(is_part, DOUBT_OF_FEWER, DOUBT_OF_OTHERS * (self._rows != paying).any(axis=1))
        self._handicaps = (2 * price_for(error) * more).clip(0, MOST_PRICE) + doubts * _noise(state, goal)

    def next_run(self, state: SearchState) -> Floats | None:
        """One of each that is new, a fresh one of the leader, and more of the leading two while they are close."""
        rows, losses = self._ranked(state)
        unproven = [row for row in rows[:1] if not len(self._fresh_runs(state, row))]
        if (row := next(iter([*state.untried(self._rows), *unproven]), None)) is not None or len(rows) < 2:
            return row
        counts = state.dataset.counts(rows[:2])
        less_run: Floats = rows[counts.argmin()]
        is_close = losses[1] - losses[0] < CLEAR * _noise(state, self._goal) * (1 / counts).sum() ** 0.5
        return less_run if is_close else None

    def winner(self, state: SearchState) -> Floats | None:
        """None if none works within the bounds."""
        return next(iter(self._ranked(state)[0]), None)

    def _fresh_runs(self, state: SearchState, row: Floats) -> Indices:
        runs = state.dataset.runs_of(row)
        return runs[runs >= self._first_fresh]

    def _ranked(self, state: SearchState) -> tuple[Floats, Floats]:
        """Those that may be recommended, best first, and their log losses. Luck helped the runs before the choice."""
        dataset, [aim] = state.dataset, self._goal.aims
        noise, losses = state.noise(aim.reading), np.full(len(self._rows), np.inf)
        for place in np.flatnonzero(measured_within(dataset, self._goal.bounds, self._rows)):
            row = self._rows[place]
            level = noise.level(self._fresh_runs(state, row)) or noise.level(dataset.runs_of(row))
            if level and is_eligible(dataset, row):
                losses[place] = aim.sign * level.centre * noise.scale.spread + self._handicaps[place]
        order = np.argsort(losses)[: np.isfinite(losses).sum()]
        return self._rows[order], losses[order]


def _noise(state: SearchState, goal: Goal) -> float:
    """Of a run, as a logarithm."""
    noise = state.noise(goal.aims[0].reading)
    return float(noise.scale.spread * noise.variance**0.5)
