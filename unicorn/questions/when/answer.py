"""`when did latency change over date`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unicorn.data.arrays import Floats, Indices
from unicorn.data.dataset import Dataset
from unicorn.errors import InputError
from unicorn.io.hints import quoted, suggestion
from unicorn.query.space import Value
from unicorn.questions.when import When
from unicorn.questions.when.candidates import MOST_STEPS
from unicorn.questions.when.companions import Companions
from unicorn.questions.when.fitting import FEW_POINTS, Change, Fit
from unicorn.questions.when.history import Series, Shared, shared_steps, together
from unicorn.questions.when.series import split
from unicorn.questions.when.timeline import Column, Timeline, columns_of
from unicorn.results import Course, Step, Trend, WhenAnswer

MOST_COURSES = 8
MOST_DRAWN = 600  # points of a course, beside those at its steps
MOST_NAMED = 3


@dataclass(frozen=True)
class _Fitted:
    name: dict[str, Value]
    series: Series
    fit: Fit  # its level includes the shared steps, and its steps do not
    companions: Companions


def answer(dataset: Dataset, question: When) -> WhenAnswer:
    reading, over, columns = question.reading, question.over, columns_of(dataset)
    if over not in columns:
        raise InputError(
            f"The stored rows have no column {quoted(over)}.{suggestion(over, columns)} "
            "To keep one, put this question in the query and run it again."
        )
    if columns[reading].words or columns[reading].is_date:
        raise InputError(f"{quoted(reading)} does not hold numbers, so it has no level that could change.")
    is_good = (dataset.status == "ok") & np.isfinite(columns[reading].numbers)
    if not dataset.is_table:  # else a search that moves on would look like a step
        is_good &= np.isin(np.arange(len(dataset)), max(dataset.groups.values(), key=lambda own: is_good[own].sum()))
    if not len(runs := np.flatnonzero(is_good & np.isfinite(columns[over].numbers))):
        raise InputError(f"No run that ended well has both {quoted(reading)} and {quoted(over)}.")
    timeline = Timeline.of(over, columns, runs)
    others = [column for name, column in columns.items() if name not in (reading, over)]
    history = _History(timeline, columns[reading].numbers[timeline.runs], others)
    caveats = [*history.caveats(reading), timeline.remark]
    if len(runs) < len(dataset):
        why = "failed or lack a value" if dataset.is_table else "failed, or are not of the configuration run most"
        caveats.append(f"{len(dataset) - len(runs):,} of {len(dataset):,} runs are left out, since they {why}.")
    return WhenAnswer(
        question=question.text,
        basis="estimated" if history.fitted or history.shared else "unidentified",
        reading=reading,
        unit=dataset.query.units.get(reading),
        over=over,
        axis=timeline.kind,
        steps=history.steps,
        trends=tuple(history.trends()),
        split_by=tuple(column.name for column in history.split_by),
        series=len(history.all_series),
        courses=tuple(history.courses()),
        caveats=tuple(filter(None, caveats)),
    )


def _is_undone(shared: Shared, fitted: Mapping[int, _Fitted]) -> bool:
    """Whether several series need a step of their own to take it back."""
    (first, last), undoing = shared.step.plausible, 0
    for one in (fitted[member] for member in shared.members if member in fitted):
        against = (own.plausible for own in one.fit.steps if own.size * shared.step.size < 0)
        spans = (one.series.ticks[[start - 1, end]] for start, end in against)
        undoing += any(start <= last and end >= first for start, end in spans)
    return undoing > len(shared.members) / 10


class _History:
    def __init__(self, timeline: Timeline, readings: Floats, columns: Sequence[Column]) -> None:
        self.timeline, self.is_log = timeline, bool((readings > 0).all())
        self.values = np.log(readings) if self.is_log else readings
        self.split_by, self.groups = split(timeline, self.values, columns)
        self.columns = [column for column in columns if all(column is not one for one in self.split_by)]
        all_rows = np.split(np.argsort(self.groups, kind="stable"), np.cumsum(np.bincount(self.groups))[:-1])
        self.all_series = [Series.of(timeline, rows, self.values[rows]) for rows in all_rows]
        self.shared, steps = list[Shared](), list[tuple[int, Step]]()
        if len(self.all_series) > 1 and (whole := together(self.all_series)).is_long_enough:
            companions = Companions(whole, self.columns, self.groups)
            fit = whole.fit(odds=companions.odds)
            self.shared = list(shared_steps(self.all_series, whole, fit))
        while True:
            fitted = {j: self._fitted(one) for j, one in enumerate(self.all_series) if one.is_long_enough}
            if (upheld := [one for one in self.shared if not _is_undone(one, fitted)]) == self.shared:
                break
            self.shared = upheld
        self.fitted = list(fitted.values())
        if self.shared:
            changes = tuple(step._replace(before=self._level_before(step, own, fitted)) for step, own in self.shared)
            steps += self._steps(_Fitted({}, whole, replace(fit, steps=changes), companions))
        steps += (step for one in self.fitted for step in self._steps(one))
        self.step_ticks = np.array(sorted(tick for tick, _ in steps), np.intp)
        self.steps = tuple(step for _, step in sorted(steps, key=lambda found: found[0]))

    def _fitted(self, series: Series) -> _Fitted:
        shared = sum((step.size * (series.ticks >= step.start) for step, _ in self.shared), np.zeros(len(series.ticks)))
        companions, own = Companions(series, self.columns, self.groups), replace(series, values=series.values - shared)
        searches = len(self.all_series) + (len(self.all_series) > 1)
        fit = own.fit(searches, companions.odds)
        steps, trends = (
            tuple(change._replace(before=change.before + shared[change.start]) for change in changes)
            for changes in (fit.steps, fit.trends)
        )
        name = {column.name: column.value(series.run(0)) for column in self.split_by}
        return _Fitted(name, series, replace(fit, steps=steps, trends=trends, level=fit.level + shared), companions)

    def _level_before(self, step: Change, members: Sequence[int], fitted: Mapping[int, _Fitted]) -> float:
        """The mean over the series, each weighted by all of its runs."""
        levels = []
        for member in members:
            series = self.all_series[member]
            last = int(np.searchsorted(series.ticks, step.start)) - 1
            levels.append(fitted[member].fit.level[last] if member in fitted else series.values[: last + 1].mean())
        mean = np.average(self._raw(np.array(levels)), weights=[len(self.all_series[j].rows) for j in members])
        return math.log(mean) if self.is_log else float(mean)

    def _raw(self, values: Floats) -> Floats:
        return np.exp(values) if self.is_log else values

    def _at(self, series: Series, point: int) -> Value:
        return self.timeline.column.value(series.run(point))

    def _shift(self, one: _Fitted, change: Change) -> dict[str, Any]:
        before, after = self._raw(change.before + np.array([0, change.size])).tolist()
        margin = one.fit.quantile * change.error
        if self.is_log:
            margin *= math.hypot(before * math.sqrt(change.before_share), after * math.sqrt(1 - change.before_share))
        interval = after - before - margin, after - before + margin
        return {"at": self._at(one.series, change.end), "before": before, "after": after, "interval": interval}

    def _steps(self, one: _Fitted) -> Iterator[tuple[int, Step]]:
        """Each with its tick."""
        series, steps = one.series, one.fit.steps
        edges = [0, *(step.start for step in steps), len(series.ticks)]
        for j, step in enumerate(steps):
            changes = dict(one.companions.changes(step, edges[j], edges[j + 2]))
            left = abs(step.size + steps[j - 1].size) if j else math.inf
            yield (
                int(series.ticks[step.start]),
                Step(
                    **self._shift(one, step),
                    series=one.name,
                    earliest=self._at(series, step.plausible[0]),
                    latest=self._at(series, step.plausible[1]),
                    with_=tuple(changes),
                    changes=changes,
                    between={name: ends for name, ends in one.companions.identifiers(step) if name not in changes},
                    returns=left <= min(one.fit.quantile * step.error + 1e-9, abs(step.size) / 2),
                ),
            )

    def trends(self) -> Iterator[Trend]:
        """Pieces that join and go the same way are one."""
        for one in self.fitted:
            pieces = list[Change]()
            for piece in one.fit.trends:
                if pieces and (last := pieces[-1]).end == piece.start and last.size * piece.size > 0:
                    error = math.hypot(last.error, piece.error)  # too large, if anything: a bend's errors cancel
                    pieces[-1] = last._replace(end=piece.end, size=last.size + piece.size, error=error)
                else:
                    pieces.append(piece)
            for piece in (piece for piece in pieces if abs(piece.size) > one.fit.quantile * piece.error):
                yield Trend(**self._shift(one, piece), series=one.name, since=self._at(one.series, piece.start))

    def courses(self) -> Iterator[Course]:
        """Those with the largest steps first."""
        ranked = sorted(self.fitted, key=lambda one: -max((abs(step.size) for step in one.fit.steps), default=0))
        for one in ranked[:MOST_COURSES]:
            series, count = one.series, len(one.series.ticks)
            places = np.searchsorted(series.ticks, self.step_ticks)
            shown = np.linspace(0, count - 1, min(count, MOST_DRAWN)).round().astype(np.intp)
            shown = np.union1d(shown, np.clip([*places, *(places - 1)], 0, count - 1)).astype(np.intp)
            yield Course(
                series=one.name,
                at=tuple(self._at(series, point) for point in shown.tolist()),
                positions=self.timeline.positions[series.ticks[shown]].tolist(),
                values=self._raw(series.values[shown]).tolist(),
                levels=self._raw(one.fit.level[shown]).tolist(),
                spikes=tuple(np.flatnonzero(one.fit.is_spike[shown]).tolist()),
                points=count,
            )

    def caveats(self, reading: str) -> Iterator[str]:
        over, fitted = self.timeline.column.name, self.fitted
        if short := len(self.all_series) - len(fitted):
            subject = f"{short:,} of the {len(self.all_series):,} series have" if self.split_by else "The runs have"
            yield f"{subject} too few values of {over} to search: that takes 4, or 2 releases with 3 runs each."
        if not fitted:
            return
        yield from self._about_the_mix(reading)
        if any(step.with_ for step in self.steps):
            yield "What changed at a step need not be its cause."
        if not self.steps:
            least = float(np.median([one.fit.least_size for one in fitted]))
            size = f"{100 * math.expm1(min(least, 10)):,.1f}%" if self.is_log else f"{least:.2g}"
            yield f"A step of less than about {size} could hide in the noise, and a larger one near either end."
        doubts = {
            "A trend or a wandering level, with another number of steps, fits nearly as well{}.": (
                lambda one: one.fit.is_close_call
            ),
            "Neighbouring runs are alike{}, so a step has to be larger to stand out.": lambda one: one.fit.noise.ar,
            "The latest run lies far from the level{}. It is too early to tell a spike from a step.": (
                lambda one: one.fit.is_spike[-1]
            ),
            f"With so few values of {over}{{}}, the noise is judged partly from repeats, which may understate it.": (
                lambda one: len(one.series.ticks) < FEW_POINTS and one.series.repeats_variance
            ),
            f"At most {MOST_STEPS} steps are looked for, and there may be more{{}}.": (
                lambda one: len(one.fit.steps) > 0.9 * MOST_STEPS
            ),
        }
        for sentence, applies in doubts.items():
            if concerned := list(filter(applies, fitted)):
                start, _, end = sentence.rpartition("{}")
                yield start + self._where(concerned) + end
        if rhythms := dict.fromkeys(name for one in fitted for name in one.series.rhythm.names):
            yield f"A {' and a '.join(rhythms)} rhythm is allowed for. Levels are means over it."
        spikes = [(one.series, point) for one in fitted for point in np.flatnonzero(one.fit.is_spike).tolist()]
        if spikes:
            places = ", ".join(dict.fromkeys(str(self._at(*spike)) for spike in spikes[:MOST_NAMED]))
            more = " and elsewhere" * (len(spikes) > MOST_NAMED)
            yield f"Spikes are no steps, and are left out of the levels: {len(spikes):,}, at {places}{more}."

    def _where(self, concerned: Sequence[_Fitted]) -> str:
        if len(concerned) == len(self.all_series):
            return ""
        if len(concerned) > MOST_NAMED:
            return f" in {len(concerned):,} series"
        return " for " + "; ".join(", ".join(f"{k} = {v}" for k, v in one.name.items()) for one in concerned)

    def _about_the_mix(self, reading: str) -> Iterator[str]:
        rows: Indices = np.arange(len(self.values))
        if not self.split_by or not (mixed := Series.of(self.timeline, rows, self.values)).is_long_enough:
            return
        for step in mixed.fit().steps:
            if not ((self.step_ticks >= step.plausible[0] - 2) & (self.step_ticks <= step.plausible[1] + 2)).any():
                names = " and ".join(column.name for column in self.split_by)
                yield (
                    f"Over all rows, {reading} moves at {self._at(mixed, step.start)}, but no one series is shown "
                    f"to. A change in the mix of {names} can do that."
                )
                return
