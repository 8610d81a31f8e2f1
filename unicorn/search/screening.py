"""Among very many options, find the few changes that pay, by trying groups of them from the start.

A run that changes every option mostly crashes, and says little of any. So each trial takes each change with odds that
follow its causal effect: what it may gain, against what it may lose. Sure gains are in nearly every trial.

c  changes: one option set to one value      d  posterior draws
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.model.additive import Effects, draw_effects
from unicorn.search.candidates import valid
from unicorn.search.changes import changes_of
from unicorn.search.goals import Aim
from unicorn.search.state import SearchState

FIRST_RUNS = 8
WORST_LOSS = 1.5  # a logarithm; how much worse than that a run is hardly matters, and would swamp the small effects
SAFE = 0.85  # a change's chance of working, against the start's
DRAWS, FINAL_DRAWS = 80, 2000
ATTEMPTS = 20  # at a valid trial


@dataclass(frozen=True)
class Screening:
    """Its fields are its settings."""

    least_options: int = 50
    group_share: float = 0.15  # of the options, in a trial that no effect guides
    # The gain for which a change is kept: this share of a run's error, but within these relative sizes.
    price_of_error: float = 0.5
    least_price: float = 0.002
    most_price: float = 0.025
    last_price: float = 0.6  # of that price, and so many standard deviations, for the recommendation
    last_doubt: float = 0.33
    retuning: float = 0.05  # the chance that a change which is kept tries another value

    def suits(self, state: SearchState, aim: Aim) -> bool:
        readings = state.dataset.readings.get(aim.reading, np.empty(0))
        is_wide = sum(axis.size > 1 for axis in state.encoding.axes) >= self.least_options
        return is_wide and not (readings <= 0).any() and not state.sources()

    def suggest(self, state: SearchState, aim: Aim, start: Floats) -> Floats | None:
        changes, rng = _Changes(state, aim, start, DRAWS), state.rng
        net = changes.effects.draws - self._price(changes)
        gain, loss = net.clip(0).mean(axis=0) + 1e-5, (-net).clip(0).mean(axis=0) + 1e-5
        is_kept = changes.best(net.mean(axis=0) - net.std(axis=0))
        for attempt in range(ATTEMPTS):
            if changes.runs >= FIRST_RUNS and state.dataset.query.rank_paths:
                is_in = rng.random(len(gain)) < gain / (gain + loss) * np.where(gain < loss, 0.8**attempt, 1)
                chosen = changes.best(is_in * (net.mean(axis=0).clip(0) + rng.uniform(1e-3, 0.05, len(gain))))
            else:
                novelty = rng.lognormal(0, 0.35, len(gain)) / (1 + changes.steps(state.dataset.rows).sum(axis=0))
                count = is_kept.sum() + max(round(self.group_share * len(start) * 0.8**attempt), 1)
                chosen = changes.best(np.where(is_kept, np.inf, novelty), int(count))
            row = changes.applied(chosen)
            for column in changes.columns[is_kept & (rng.random(len(gain)) < self.retuning * (1 + attempt))]:
                row[column] = state.encoding.axes[column].at(rng.random(1))[0]
            if len(rows := state.untried(valid(state.encoding, row[None]))):
                suggested: Floats = rows[0]
                return suggested
        return None

    def recommend(self, state: SearchState, aim: Aim, start: Floats) -> Floats | None:
        """The start with the changes that probably pay. None where that is no valid configuration."""
        changes = _Changes(state, aim, start, FINAL_DRAWS)
        draws, price = changes.effects.draws, self.last_price * self._price(changes)
        row = changes.applied(changes.best(draws.mean(axis=0) - self.last_doubt * draws.std(axis=0) - price))
        return next(iter(valid(state.encoding, row[None])), None)

    def _price(self, changes: _Changes) -> float:
        return min(max(self.price_of_error * changes.effects.error, self.least_price), self.most_price)


class _Changes:
    def __init__(self, state: SearchState, aim: Aim, start: Floats, draws: int) -> None:
        self._state, self._aim, self._start, self._draws = state, aim, start, draws
        encoding, runs = state.encoding, state.dataset.rows
        table = np.array(
            [
                (column, *change)
                for column, (name, axis) in enumerate(zip(encoding.names, encoding.axes, strict=True))
                for change in changes_of(name, axis, start[column], runs[:, column], aim.reading)
            ]
        )
        self.columns: Indices = table[:, 0].astype(np.intp)
        self._codes, self._is_a_step, self._odds, self._leanings = table[:, 1:].T
        self._alone = np.where(np.arange(len(start)) == self.columns[:, None], self._codes[:, None], start)
        self._readings = state.dataset.steady(aim.reading)
        self.runs = int(np.isfinite(self._readings).sum())

    def steps(self, rows: Floats) -> Floats:
        """Rows × c. On its way from the start, an option with an order takes every step before its value."""
        values, away = rows[:, self.columns], np.sign(self._codes - self._start[self.columns])
        steps: Floats = np.where(self._is_a_step, away * (values - self._codes) >= 0, values == self._codes) * 1.0
        return steps

    @cached_property
    def effects(self) -> Effects:
        """Each change's gain, as a logarithm."""
        runs = np.isfinite(self._readings)
        gains = -self._aim.sign * np.log(self._readings[runs])
        gains = np.maximum(gains - np.median(gains[:FIRST_RUNS]), -WORST_LOSS)
        steps = self.steps(self._state.dataset.rows[runs])
        draws, error = draw_effects(steps, gains, self._odds, self._leanings, self._draws, self._state.rng)
        return Effects(draws @ self.steps(self._alone).T, error)

    @cached_property
    def _is_safe(self) -> Mask:
        if (failures := self._state.failures()) is None:
            return np.ones(len(self.columns), bool)
        is_safe: Mask = failures.safety(self._alone) >= SAFE * failures.safety(self._start[None])
        return is_safe

    def best(self, scores: Floats, most: int | None = None) -> Mask:
        """The safe changes whose scores are highest, and above zero; at most one for each option."""
        order = np.argsort(-scores)
        order = order[((scores > 0) & self._is_safe)[order]]
        firsts = np.sort(np.unique(self.columns[order], return_index=True)[1])
        return np.isin(np.arange(len(scores)), order[firsts][:most])

    def applied(self, chosen: Mask) -> Floats:
        row = self._start.copy()
        row[self.columns[chosen]] = self._codes[chosen]
        return row
