"""Among very many options, find the few changes that pay, by trying groups of them from the start.

A run that changes every option mostly crashes, and says little of any. So each trial keeps the changes that are known
to pay, and adds a group of those that still might.

c  changes: one option set to one value
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.data.axes import Axis
from unicorn.data.repeats import pooled_variance
from unicorn.model.additive import draw_effects
from unicorn.model.noise import LEAST_FREEDOM
from unicorn.search.candidates import valid
from unicorn.search.goals import Aim
from unicorn.search.state import SearchState

FEW_VALUES, MOST_VALUES = 4, 7  # that are tried of an option with an order: all of few; of many, at most
NEAR = 0.25  # of the way from the start to an end. Most effects of sizes and counts have come by then
SHORT = 0.02, 0.1, 0.4  # of a range: worth a step down to its end, steps up, and a further step down
FIRST_RUNS = 8
WORST_LOSS = 0.6  # a logarithm; how much worse than that a run is hardly matters, and would swamp the small effects
SAFE = 0.85  # a change's chance of working, against the start's
DRAWS, FINAL_DRAWS = 200, 2000
ATTEMPTS = 20  # at a valid trial


@dataclass(frozen=True)
class Screening:
    """Its fields are its settings."""

    least_options: int = 50
    group_share: float = 0.15  # of the options
    # The gain for which a change is kept: this share of the noise, but within these relative sizes.
    price_of_noise: float = 0.4
    least_price: float = 0.002
    most_price: float = 0.015
    optimism: float = 1.5  # standard deviations
    variety: float = 0.35  # a random factor on each change's promise, so that no two always come together
    retuning: float = 0.1  # the chance that a change which is kept tries another value

    def suits(self, state: SearchState, aim: Aim) -> bool:
        readings = state.dataset.readings.get(aim.reading, np.empty(0))
        is_wide = sum(axis.size > 1 for axis in state.encoding.axes) >= self.least_options
        return is_wide and not (readings <= 0).any() and not state.sources()

    def suggest(self, state: SearchState, aim: Aim, start: Floats) -> Floats | None:
        changes, rng = _Changes(state, aim, start, DRAWS), state.rng
        mean, deviation = changes.gains
        kept = changes.best(mean - deviation - self._price(state, aim))
        for attempt in range(ATTEMPTS):
            promise = (mean + self.optimism * deviation) * rng.lognormal(0, self.variety, len(mean))
            promise[kept | (changes.taken(kept) & (rng.random(len(mean)) < 0.5))] = 0
            group = changes.best(promise, max(round(self.group_share * len(start) * 0.8**attempt), 1))
            row = changes.applied(changes.applied(start, kept), group)
            for column in changes.columns[kept & (rng.random(len(mean)) < self.retuning)]:
                row[column] = state.encoding.axes[column].at(rng.random(1) ** 2)[0]
            if len(rows := state.untried(valid(state.encoding, row[None]))):
                suggested: Floats = rows[0]
                return suggested
        return None

    def recommend(self, state: SearchState, aim: Aim, start: Floats) -> Floats | None:
        """The start with the changes that probably pay. None where that is no valid configuration."""
        changes = _Changes(state, aim, start, FINAL_DRAWS)
        mean, deviation = changes.gains
        row = changes.applied(start, changes.best(mean - deviation / 3 - self._price(state, aim)))
        return next(iter(valid(state.encoding, row[None])), None)

    def _price(self, state: SearchState, aim: Aim) -> float:
        variance, freedom = pooled_variance(
            np.log(state.dataset.steady(aim.reading)), state.dataset.repeats(aim.reading)
        )
        price = self.price_of_noise * variance**0.5 if freedom >= LEAST_FREEDOM else self.most_price
        return min(max(price, self.least_price), self.most_price)


class _Changes:
    def __init__(self, state: SearchState, aim: Aim, start: Floats, draws: int) -> None:
        self._state, self._aim, self._start, self._draws = state, aim, start, draws
        axes, runs = state.encoding.axes, state.dataset.rows
        values = [_values_to_try(axis, own, runs[:, j]) for j, (axis, own) in enumerate(zip(axes, start, strict=True))]
        self.columns: Indices = np.repeat(np.arange(len(axes)), [len(own) for own in values])
        self._codes = np.concatenate(values)
        self._is_ordered = np.array([axis.ordered for axis in axes])[self.columns]
        self._alone = np.where(np.arange(len(axes)) == self.columns[:, None], self._codes[:, None], start)

    def _steps(self, rows: Floats) -> Floats:
        """Rows × c. On its way from the start, an option with an order takes every step before its value."""
        values, away = rows[:, self.columns], np.sign(self._codes - self._start[self.columns])
        steps: Floats = np.where(self._is_ordered, away * (values - self._codes) >= 0, values == self._codes) * 1.0
        return steps

    @cached_property
    def gains(self) -> tuple[Floats, Floats]:
        """Of each change, as logarithms: the posterior's means and deviations."""
        dataset = self._state.dataset
        readings = dataset.steady(self._aim.reading)
        if (runs := np.isfinite(readings)).sum() < FIRST_RUNS:
            return np.zeros(len(self.columns)), 1e-3 / (1 + self._steps(dataset.rows).sum(axis=0))
        gains = -self._aim.sign * np.log(readings[runs])
        gains = np.maximum(gains - np.median(gains[:FIRST_RUNS]), -WORST_LOSS)
        effects = draw_effects(self._steps(dataset.rows[runs]), gains, self._draws, self._state.rng)
        effects = effects @ self._steps(self._alone).T
        return effects.mean(axis=0), effects.std(axis=0)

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

    def taken(self, chosen: Mask) -> Mask:
        """Every change of the options that the chosen ones set."""
        return np.isin(self.columns, self.columns[chosen])

    def applied(self, row: Floats, chosen: Mask) -> Floats:
        row = row.copy()
        row[self.columns[chosen]] = self._codes[chosen]
        return row


def _values_to_try(axis: Axis, start: float, run: Floats) -> Floats:
    """Codes other than the start's. Of many, a few that span the range, and the latest others that were run."""
    if axis.size <= FEW_VALUES or not axis.ordered:
        codes = axis.at(np.linspace(0, 1, 8 * int(axis.size)))
        return np.unique(codes[codes != start])
    here = float(axis.position(np.array([start]))[0])
    positions = [0.0] * (here > SHORT[0]) + [here + NEAR * (1 - here), 1.0] * (1 - here > SHORT[1])
    positions += [(1 - 2 * NEAR) * here] * (here > SHORT[2])
    codes = np.array(list(dict.fromkeys([*axis.at(np.array(positions)).tolist(), *run[::-1].tolist()])))
    return np.sort(codes[codes != start][:MOST_VALUES])
