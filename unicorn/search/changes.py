"""Single changes from the start, among very many options, and the effect of each.

c  changes: one option set to one value      d  posterior draws
"""

from __future__ import annotations

import numpy as np

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.data.dataset import Dataset
from unicorn.model.additive import Effects, draw_effects
from unicorn.model.failures.classifier import FailureModel
from unicorn.search.goals import Goal
from unicorn.search.hints import changes_of

WORST_LOSS = 1.5  # a logarithm; how much worse than that a run is hardly matters, and would swamp the small effects
SAFE = 0.85  # a change's chance of working, against the start's
BEYOND_A_BOUND = 2.0  # what a run loses, over the logarithm of how far beyond it is
PRICE_OF_ERROR, LEAST_PRICE, MOST_PRICE = 0.33, 0.001, 0.016


def price_for(error: float) -> float:
    """The log gain for which a change is kept, given a run's error."""
    return min(max(PRICE_OF_ERROR * error, LEAST_PRICE), MOST_PRICE)


class SingleChanges:
    def __init__(
        self, dataset: Dataset, failures: FailureModel | None, goal: Goal, start: Floats, runs: int | None = None
    ) -> None:
        """Only the first so many `runs` count; by default, all."""
        self._is_seen = np.arange(len(dataset)) < (runs or len(dataset))
        self._dataset, self._bounds, self._aim, self._start = dataset, goal.bounds, goal.aims[0], start
        options = zip(dataset.encoding.names, dataset.encoding.axes, dataset.rows[:runs].T.tolist(), strict=True)
        table = np.array(
            [
                (column, *change)
                for column, (name, axis, run) in enumerate(options)
                for change in changes_of(name, axis, start[column], tuple(dict.fromkeys(run)), self._aim.reading)
            ]
        )
        self.columns: Indices = table[:, 0].astype(np.intp)
        self._codes, self._is_a_step, self._odds, self._leanings = table[:, 1:].T
        alone = np.where(np.arange(len(start)) == self.columns[:, None], self._codes[:, None], start)
        self._steps_taken = self.steps(alone)  # c × c, by each change alone
        safety = failures.safety(np.vstack([start, alone])) if failures else np.ones(1 + len(table))
        self.is_safe: Mask = safety[1:] >= SAFE * safety[0]

    def steps(self, rows: Floats) -> Floats:
        """Rows × c. On its way from the start, an option with an order takes every step before its value."""
        values, away = rows[:, self.columns], np.sign(self._codes - self._start[self.columns])
        steps: Floats = np.where(self._is_a_step, away * (values - self._codes) >= 0, values == self._codes) * 1.0
        return steps

    def furthest(self) -> Indices:
        """For each change, the safe one of its option that goes furthest the same way. That takes its step too."""
        steps = self._steps_taken * self.is_safe[:, None]
        furthest: Indices = (steps * steps.sum(axis=1, keepdims=True)).argmax(axis=0)
        return furthest

    def effects(self, draws: int, rng: np.random.Generator) -> Effects:
        """Each change's gain (d × c), as a logarithm. A run that was cut counts at its bound."""
        dataset, reading = self._dataset, self._aim.reading
        readings = np.where(dataset.capped([reading]), dataset.readings[reading], dataset.steady(reading))
        gains = -self._aim.sign * np.log(readings[runs := self._is_seen & np.isfinite(readings)])
        for bound in self._bounds if all(dataset.has(bound.reading) for bound in self._bounds) else ():
            values = dataset.readings[bound.reading][runs]
            excess = bound.sign * (values - bound.limit) / (abs(bound.limit) or np.nanstd(values) or 1.0)
            gains -= BEYOND_A_BOUND * np.log1p(np.nan_to_num(excess).clip(0))
        gains = np.maximum(gains - gains[0], -WORST_LOSS)
        of_steps, error = draw_effects(self.steps(dataset.rows[runs]), gains, self._odds, self._leanings, draws, rng)
        return Effects(of_steps @ self._steps_taken.T, error)

    def best(self, scores: Floats, most: int | None = None) -> Mask:
        """The safe changes whose scores are highest, and above zero; at most one for each option."""
        order = np.argsort(-scores)
        order = order[((scores > 0) & self.is_safe)[order]]
        firsts = np.sort(np.unique(self.columns[order], return_index=True)[1])
        return np.isin(np.arange(len(scores)), order[firsts][:most])

    def applied(self, chosen: Mask) -> Floats:
        row = self._start.copy()
        row[self.columns[chosen]] = self._codes[chosen]
        return row
