"""What else changed at a step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
import pandas as pd

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.query.space import Value
from unicorn.questions.when.fitting import Change, Fit
from unicorn.questions.when.history import Series
from unicorn.questions.when.noise import deviation
from unicorn.questions.when.series import means_by
from unicorn.questions.when.timeline import Column

RARE = 0.25  # the share of points at which a setting may change
LASTING = 3  # points
SUSPICIOUS = 2.5  # the z-score from which a counter is searched for steps


class Companions:
    """A setting seldom changes, a counter is noisy, and an identifier such as a commit is new all the time."""

    def __init__(self, series: Series, columns: Sequence[Column], groups: Indices) -> None:
        """`groups` holds the series of every run in the timeline."""
        self._series, self._columns, self._groups = series, columns, groups[series.rows]
        self._runs = series.timeline.runs[series.rows]
        self._ends = np.append(series.starts[1:], len(self._runs))
        self._counter_fit = cache(self._fit_counter)

    @cached_property
    def _settings(self) -> dict[str, tuple[Indices, Mask]]:
        """For each point, a run that has the setting's value, and whether that has just changed."""
        settings, middles = {}, self._runs[(self._series.starts + self._ends) // 2]
        for column in self._columns:
            runs, is_known = middles, np.isfinite(column.numbers[middles])
            if is_known.mean() > 0.8:  # then an empty cell is a lapse, and no value
                runs = runs[np.maximum.accumulate(np.where(is_known, np.arange(len(runs)), is_known.argmax()))]
            codes = pd.factorize(column.numbers[runs], use_na_sentinel=False)[0]
            places = np.flatnonzero(np.diff(codes)) + 1
            if len(places) <= max(1, RARE * len(codes)):
                stays, changes = np.diff([0, *places, len(codes)]), np.zeros(len(codes), bool)
                is_new = (codes[places] > np.maximum.accumulate(codes)[places - 1]) & is_known[places]
                changes[places] = (is_new & bool(column.words)) | (np.minimum(stays[:-1], stays[1:]) >= LASTING)
                changes[places] |= len(places) == 1
                settings[column.name] = runs, changes
        return settings

    @property
    def odds(self) -> Floats:
        """A step is taken to be as likely at one of a setting's changes as at any other point."""
        odds = np.ones(len(self._series.ticks))
        for _, changes in self._settings.values():
            odds[changes] = np.maximum(odds[changes], len(odds) / max(changes.sum(), 1))
        return odds

    def changes(self, step: Change, low: int, high: int) -> Iterator[tuple[str, tuple[Value, Value]]]:
        """`low` and `high` are the points of the steps on either side. Settings come first."""
        for column in (column for column in self._columns if column.name in self._settings):
            runs, changes = self._settings[column.name]
            if changes[step.start]:
                yield column.name, (column.value(runs[step.start - 1]), column.value(runs[step.start]))
        for j, column in enumerate(self._columns):
            is_counter = not (column.name in self._settings or column.words or column.is_date)
            if is_counter and (levels := self._counter_step(j, step, low, high)):
                yield column.name, levels

    def identifiers(self, step: Change) -> Iterator[tuple[str, tuple[Value, Value]]]:
        """Their values in the last run before the step, and in the first after it."""
        last, first = self._runs[self._series.starts[step.start] - 1 :][:2]
        for column in (column for column in self._columns if column.name not in self._settings):
            numbers = column.numbers[self._runs[self._series.starts]]
            if column.words:
                is_identifier = len(np.unique(numbers)) > int(np.count_nonzero(np.diff(numbers)))
            else:
                is_identifier = column.is_date or bool((np.diff(numbers) > 0).all() and not (numbers % 1).any())
            if is_identifier and column.value(last) != column.value(first):
                yield column.name, (column.value(last), column.value(first))

    def _counter(self, column: int) -> Series | None:
        """With each series at the same mean."""
        values = self._columns[column].numbers[self._runs]
        if (is_known := np.isfinite(values)).mean() < 0.5:
            return None
        values, groups = values[is_known], self._groups[is_known]
        values = values - means_by(groups, values)[groups] + values.mean()
        counter = Series.of(self._series.timeline, self._series.rows[is_known], values)
        return replace(counter, fitted=self._series.fitted) if counter.is_long_enough else None

    def _fit_counter(self, column: int) -> tuple[Series, Fit] | None:
        return None if (counter := self._counter(column)) is None else (counter, counter.fit())

    def _counter_step(self, column: int, step: Change, low: int, high: int) -> tuple[float, float] | None:
        """A counter that merely grows differs between any two periods, so it needs a step of its own."""
        starts, middle = self._series.starts, self._series.starts[step.start]
        sides = self._runs[starts[low] : middle], self._runs[middle : self._ends[high - 1]]
        before, after = (own[np.isfinite(own)] for own in (self._columns[column].numbers[runs] for runs in sides))
        if not (len(before) and len(after)):
            return None
        error = np.hypot(*(deviation(own) / np.sqrt(len(own)) for own in (before, after)))
        is_one_series = not np.ptp(self._groups[starts[low] : self._ends[high - 1]])
        if is_one_series and abs(after.mean() - before.mean()) <= SUSPICIOUS * error:
            return None
        if (found := self._counter_fit(column)) is None:
            return None
        (counter, fit), (first, last) = found, self._series.ticks[list(step.plausible)]
        for own in fit.steps:
            if counter.ticks[own.plausible[0]] <= last and counter.ticks[own.plausible[1]] >= first:
                return float(own.before), float(own.before + own.size)
        return None
