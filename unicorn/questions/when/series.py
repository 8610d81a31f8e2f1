"""Parts the runs into series, such as one for each benchmark, so that a change in their mix is no step.

A column can do so if its values take turns. One whose values follow each other, as a version's do, may explain a step.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc, stdtr

from unicorn.data.arrays import Floats, Indices
from unicorn.data.repeats import robust_deviation
from unicorn.io.dates import DAY_S
from unicorn.questions.when.timeline import Column, Timeline

CHANCE = 0.005  # of splitting by a column that does not matter, for each of three tests
SHORT_STAY = 3  # ticks
PERIODS = 6
# A column of numbers may be a counter, which only moves along. So it must explain this share of the variance:
IF_CROSSED, IF_FEW = 0.6, 0.8  # if most ticks have all of its values, or if it has at most FEW_NUMBERS
FEW_NUMBERS, MOST_NUMBERS = 4, 64
_IDENTITY = re.compile(
    r"(?i)(?:.*[_ ])?(?:host|node|machine|runner|server|shard|benchmark|test|case)(?:[_ ]?(?:id|no))?"
)


def joined(first: Indices, second: Indices) -> Indices:
    """A number for each pair, in their order."""
    codes: Indices = np.unique(first * (int(second.max()) + 1) + second, return_inverse=True)[1]
    return codes


def means_by(codes: Indices, values: Floats) -> Floats:
    return np.bincount(codes, values) / np.maximum(np.bincount(codes), 1)


@dataclass(frozen=True)
class _Cells:
    """The runs of one series, tick and value of a column. They are in that order."""

    groups: Indices
    ticks: Indices
    parts: Indices  # the series that the column would make
    values: Floats

    @classmethod
    def of(cls, groups: Indices, ticks: Indices, codes: Indices, values: Floats) -> _Cells:
        cells = joined(joined(groups, ticks), codes)
        firsts = np.unique(cells, return_index=True)[1]
        return cls(groups[firsts], ticks[firsts], joined(groups[firsts], codes[firsts]), means_by(cells, values))

    @cached_property
    def _stays(self) -> Indices:
        return np.diff(np.flatnonzero(np.diff(self.parts, prepend=-1, append=-1)))

    @cached_property
    def _points(self) -> Indices:
        return joined(self.groups, self.ticks)

    @property
    def _added(self) -> int:
        return int(self.parts.max() - self.groups.max())

    @property
    def take_turns(self) -> bool:
        lengths = np.bincount(self.parts)
        if not self._added or np.median(lengths[self.parts]) < min(SHORT_STAY, self.ticks.max() + 1):
            return False  # as a commit's would be, the series would be too short
        are_side_by_side = len(self.parts) >= 1.5 * (self._points.max() + 1)
        return bool(
            are_side_by_side or (len(self._stays) - len(lengths) >= 3 and (self._stays < SHORT_STAY).mean() > 0.3)
        )

    @property
    def follow_each_other(self) -> bool:
        return bool(self._added and len(self._stays) == self.parts.max() + 1 and np.median(self._stays) >= SHORT_STAY)

    @property
    def is_crossed(self) -> bool:
        possible = np.bincount(self.groups[np.unique(self.parts, return_index=True)[1]])
        return bool(np.mean(np.bincount(self._points)[self._points] == possible[self.groups]) > 0.6)

    @cached_property
    def _periods(self) -> Indices:
        return self.ticks * PERIODS // (int(self.ticks.max()) + 1)

    def effect(self) -> tuple[float, float]:
        """The chance that the values differ so much by luck, throughout or for a time; and the variance explained."""
        size = max(8, 2 * (self.parts.max() + 1) // (self.groups.max() + 1))
        blocks = joined(self.groups, np.searchsorted(self._points, self._points) // size)
        rest = self.values - means_by(blocks, self.values)[blocks]
        if (freedom := len(rest) - blocks.max() - 1 - self._added) < 1 or np.abs(rest).max() < 1e-12:
            return 1.0, 0.0
        explained = 1 - self._within(rest) / freedom / (rest @ rest / (freedom + self._added))
        rest = np.clip(rest, -(reach := 3 * (robust_deviation(rest) or rest.std())), reach)
        rest /= np.sqrt(means_by(self.groups, rest**2))[self.groups] + 1e-300
        variance = self._within(rest) / freedom + 1e-300
        throughout = fdtrc(self._added, freedom, max(rest @ rest / variance - freedom, 0) / self._added)
        spells = joined(self.parts, self._periods)
        largest = math.sqrt((np.bincount(spells, rest) ** 2 / np.bincount(spells)).max() / variance)
        return min(float(throughout), 2 * float(stdtr(freedom, -largest)) * (spells.max() + 1)), float(explained)

    def _within(self, rest: Floats) -> float:
        return float(((rest - means_by(self.parts, rest)[self.parts]) ** 2).sum())

    def steady_mix(self) -> float:
        """The chance that the mix of values changes so much by luck."""
        spells, eras = joined(self.parts, self._periods), joined(self.groups, self._periods)
        expected = np.bincount(self.parts)[self.parts] * np.bincount(eras)[eras] / np.bincount(self.groups)[self.groups]
        statistic = (np.bincount(spells)[spells] / expected).sum() - len(spells)
        return float(chdtrc(self._added * (PERIODS - 1), max(statistic, 0)))


def split(timeline: Timeline, values: Floats, columns: Iterable[Column]) -> tuple[list[Column], Indices]:
    """The columns that matter, and each run's series. Both `values` and the series are in the timeline's order."""
    groups: Indices = np.zeros(len(values), np.intp)
    chosen = set[str]()
    named = {column.name: column for column in columns if not column.is_date}
    codes = {name: found for name, column in named.items() if (found := _codes(column, timeline)) is not None}

    def cells(name: str, within: Indices) -> _Cells:
        return _Cells.of(within, timeline.ticks, codes[name], values)

    while turning := {name: own for name in codes if (own := cells(name, groups)).take_turns}:
        chances = {name: _chance(named[name], own) for name, own in turning.items()}
        if chances[name := min(chances, key=chances.__getitem__)] > CHANCE:
            break
        # A version that is rolled out host by host takes turns too, but on no one host.
        name = next((other for other in turning if cells(name, joined(groups, codes[other])).follow_each_other), name)
        groups = joined(groups, codes.pop(name))
        chosen.add(name)
    return [column for name, column in named.items() if name in chosen], groups


def _is_label(column: Column) -> bool:
    return bool(column.words or column.is_option or _IDENTITY.fullmatch(column.name))


def _codes(column: Column, timeline: Timeline) -> Indices | None:
    codes, used = pd.factorize(column.numbers[timeline.runs], use_na_sentinel=False)
    if not 1 < len(used) <= (len(codes) // 2 if _is_label(column) else MOST_NUMBERS):
        return None
    if timeline.seconds is not None and len(used) <= 7:
        weekdays = (timeline.seconds // DAY_S % 7).astype(np.intp)[timeline.ticks]
        if len(timeline.seconds) >= 18 and joined(weekdays, codes).max() + 1 == len(np.unique(weekdays)):
            return None  # it only names the weekday, which the weekly rhythm covers
    return np.asarray(codes, np.intp)


def _chance(column: Column, cells: _Cells) -> float:
    chance, explained = cells.effect()
    if _is_label(column):
        return min(chance, cells.steady_mix())
    is_few = len(np.unique(column.numbers)) <= FEW_NUMBERS
    return chance if explained > (IF_CROSSED if cells.is_crossed else IF_FEW if is_few else 1) else 1.0
