"""What the estimators are asked, and what they return."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from unicorn.data.arrays import Floats, Mask
from unicorn.data.sample import Columns, Sample
from unicorn.query.expressions import COMPARISONS

LEAST_WINDOW = 10  # rows


class Condition(NamedTuple):
    name: str
    operator: str
    value: float

    def holds(self, columns: Columns) -> Mask:
        holds: Mask = COMPARISONS[self.operator](columns[self.name], self.value)
        return holds


class Arm(NamedTuple):
    """One intervention."""

    sign: float
    settings: Mapping[str, float]

    def applied(self, columns: Columns) -> dict[str, Floats]:
        size = len(next(iter(columns.values())))
        return {**columns, **{name: np.full(size, value) for name, value in self.settings.items()}}


@dataclass(frozen=True)
class Contrast:
    """The signed sum, over the arms, of E(outcome | do(settings), given)."""

    outcome: str
    arms: tuple[Arm, ...]  # all set the same variables
    given: tuple[Condition, ...] = ()
    event: Condition | None = None  # on the outcome; asks for its probability in place of the mean

    @property
    def treatments(self) -> tuple[str, ...]:
        return tuple(self.arms[0].settings)

    @property
    def observed(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(condition.name for condition in self.given))

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self.outcome, *self.treatments, *self.observed]))

    def response(self, columns: Columns) -> Floats:
        return columns[self.outcome] if self.event is None else self.event.holds(columns).astype(float)

    def selects(self, columns: Columns) -> Mask:
        selected = np.ones(len(columns[self.outcome]), bool)
        for condition in self.given:
            selected &= condition.holds(columns)
        return selected

    def setting(self, treatments: Iterable[str]) -> Contrast:
        """With no other treatments than these."""
        kept = set(treatments)
        arms = (Arm(sign, {n: v for n, v in settings.items() if n in kept}) for sign, settings in self.arms)
        return replace(self, arms=tuple(arms))

    def windowed(self, sample: Sample) -> tuple[Contrast, list[str]]:
        """With each exact condition that too few rows can meet widened to the nearest rows; and caveats that say so."""
        given, notes = [], []
        wanted = min(max(LEAST_WINDOW, round(len(sample) ** 0.7)), len(sample))
        for condition in self.given:
            name, operator, value = condition
            if operator != "==" or sample.is_discrete(name) or condition.holds(sample.columns).sum() >= wanted / 4:
                given.append(condition)
                continue
            reach = float(np.sort(np.abs(sample.columns[name] - value))[wanted - 1])
            low, high = value - reach, value + reach
            given += [Condition(name, ">=", low), Condition(name, "<=", high)]
            notes.append(f"Few runs have {name} = {value:.6g}, so this is for {low:.4g} to {high:.4g}.")
        return replace(self, given=tuple(given)), notes


class Finding(NamedTuple):
    value: float
    error: float  # the standard error
    freedom: float  # degrees of freedom of `error`
    rows: float  # how many equally weighted rows the thinnest arm is worth
    unsupported: float = 0.0  # the share of the population with hardly a row like it under the intervention

    def interval(self) -> tuple[float, float]:
        margin = float(stdtrit(max(self.freedom, 1.0), 0.975)) * self.error
        return self.value - margin, self.value + margin

    def as_probability(self) -> tuple[float, tuple[float, float]]:
        """Joined with a binomial interval, since an event that was never seen has no standard error."""
        from scipy.stats import binomtest  # slow to import

        share, rows, (low, high) = min(max(self.value, 0.0), 1.0), max(round(self.rows), 1), self.interval()
        if min(share, 1 - share) * rows < 10:
            binomial = binomtest(round(share * rows), rows).proportion_ci(method="wilson")
            low, high = min(low, binomial.low), max(high, binomial.high)
        return share, (min(max(low, 0.0), share), max(min(high, 1.0), share))
