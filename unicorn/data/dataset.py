"""Runs as arrays: the form in which the engine sees a campaign."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.data.drift import DRIFT, Drift
from unicorn.data.durations import with_bounds
from unicorn.data.encoding import Encoding, keys
from unicorn.data.lapses import owners
from unicorn.data.load import without_load
from unicorn.data.repeats import are_exact, repeated
from unicorn.data.scales import Scale
from unicorn.data.stalls import Stalls, assign_stalls
from unicorn.data.workloads import combined
from unicorn.io.dates import DATE_UNIT
from unicorn.measure.readings import common_units
from unicorn.query.builtin_readings import FUNCTION_PREFIX, SURROUNDINGS_UNITS
from unicorn.query.questions import Question
from unicorn.query.sentinels import no_measurement
from unicorn.query.space import Space, Value
from unicorn.query.spec import Query
from unicorn.query.systems import TableSystem
from unicorn.store.trial import CUT, Trial

SLIGHT = 0.01  # of an event's large values


@dataclass(frozen=True)
class Dataset:
    """One entry a run, in the order run."""

    query: Query
    encoding: Encoding
    rows: Floats
    readings: Mapping[str, Floats]  # NaN where a run lacks the reading
    status: NDArray[np.str_]
    purpose: NDArray[np.str_]
    question: NDArray[np.object_]
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # context of words: a reading indexes these
    numbers: Indices = field(default_factory=lambda: np.empty(0, np.intp))  # of trials, or of rows run in order
    set_aside: tuple[int, ...] = ()  # the runs that the machine spoiled
    stalls: tuple[Stalls, ...] = ()  # that settings own; `readings` hold them spread over the owners' runs
    lost: Floats = field(default_factory=lambda: np.empty(0))  # to other work, if any; `readings` are without it
    measured: Mapping[str, Floats] = field(default_factory=dict)  # the readings that those two changed, as they were
    drift: Drift | None = None  # if there is any, `readings` hold its shape
    durations_s: Floats = field(default_factory=lambda: np.empty(0))  # of trials, with warm-ups and hooks
    has_own_clock: bool = False  # `wall_time` is the program's own reading
    bounded: tuple[str, ...] = ()  # the readings in which each cut run has its bound
    ruled_out: tuple[int, ...] = ()  # the cut runs that count as tries of their configuration, for the search at hand

    @classmethod
    def of_table(
        cls,
        query: Query,
        rows: Floats,
        readings: Mapping[str, Floats],
        status: NDArray[np.str_],
        categories: Mapping[str, tuple[str, ...]],
    ) -> Dataset:
        purpose, question = np.full(len(rows), "table"), np.full(len(rows), "", object)
        return cls(query, Encoding(query.space), rows, readings, status, purpose, question, categories)

    @classmethod
    def empty(cls, query: Query) -> Dataset:
        encoding = Encoding(query.space)
        readings = {name: np.empty(0) for name in query.objectives}
        return cls(
            query, encoding, encoding.rows([]), readings, np.empty(0, str), np.empty(0, str), np.empty(0, object)
        )

    def extended(self, trials: Sequence[Trial]) -> Dataset:
        """With more trials. Those that used a value no longer on offer are left out."""
        rows = self.encoding.rows(trial.config for trial in trials)
        offered = np.flatnonzero(~np.isnan(rows).any(axis=1))
        trials = [trials[index] for index in offered.tolist()]
        names = dict.fromkeys([*self.readings, *(name for trial in trials for name in trial.outcome.readings)])
        earlier, unseen = {**self.readings, **self.measured}, np.full(len(self), math.nan)
        readings = {
            name: np.append(earlier.get(name, unseen), [t.outcome.readings.get(name, math.nan) for t in trials])
            for name in names
            if name not in self.encoding.column
        }
        units = common_units(self.query.units, (trial.outcome for trial in trials))
        for name, values in readings.items():  # a -1 that came first shows what it is only beside later readings
            if (values < 0).any() and name not in self.query.context:
                values[no_measurement(name, units.get(name), values.tolist())] = math.nan
        status = np.append(self.status, np.array([trial.outcome.status for trial in trials], str))
        for name in (name for name in readings if name.startswith(FUNCTION_PREFIX)):
            readings[name][(status == "ok") & np.isnan(readings[name])] = 0  # it took too little time to be an event
        all_rows = np.vstack([self.rows, rows[offered]])
        readings |= combined(self.query, readings, all_rows)
        longer = replace(
            self,
            query=self.query if units == self.query.units else replace(self.query, units=units),
            rows=all_rows,
            readings=readings,
            status=status,
            purpose=np.append(self.purpose, np.array([trial.purpose for trial in trials], str)),
            question=np.append(self.question, np.array([trial.question for trial in trials], object)),
            numbers=np.append(self.numbers, np.array([trial.number for trial in trials], np.intp)),
            durations_s=np.append(self.durations_s, [trial.duration_s for trial in trials]),
            has_own_clock=self.has_own_clock or any("wall_time" in trial.outcome.units for trial in trials),
            set_aside=(),
            stalls=(),
            measured={},
        )
        lost, quiet = without_load(longer)
        longer = replace(longer._changed(quiet), lost=lost).with_drift(self.drift)._with_stalls_assigned()
        return (
            replace(longer._changed(bounds := with_bounds(longer)), bounded=(*bounds,)) if longer.cut.any() else longer
        )

    def _changed(self, readings: Mapping[str, Floats]) -> Dataset:
        measured = {name: self.as_run(name) for name in (*self.measured, *readings)}
        return replace(self, readings={**self.readings, **readings}, measured=measured)

    def with_stalls(self, stalls: Stalls) -> Dataset:
        spread = {name: stalls.spread(name, self.readings[name]) for name in stalls.excess}
        return replace(self._changed(spread), stalls=(*self.stalls, stalls))

    def _with_stalls_assigned(self) -> Dataset:
        found, spoiled = assign_stalls(self)
        dataset = reduce(Dataset.with_stalls, found, self)
        return replace(dataset, set_aside=tuple(np.flatnonzero(spoiled).tolist())) if spoiled.any() else dataset

    def as_run(self, reading: str) -> Floats:
        """With each stall, and the time lost to other work, in the run that had it."""
        return self.measured.get(reading, self.readings[reading])

    def with_drift(self, drift: Drift | None) -> Dataset:
        if drift is None and self.drift is None:
            return self
        readings = {name: values for name, values in self.readings.items() if name != DRIFT}
        return replace(self, readings=readings | ({DRIFT: drift.shape(len(self))} if drift else {}), drift=drift)

    def within(self, space: Space) -> Dataset:
        """The same runs under other constraints. Models learn from all of them, but only valid ones are `working`."""
        return self if space.constraints == self.encoding.space.constraints else replace(self, encoding=Encoding(space))

    def for_question(self, query: Query, question: Question | None) -> Dataset:
        """Where some runs lack an objective that only the `query`'s other questions declare, as if it were none."""
        own = {name: way for name, way in query.objectives.items() if question and name in question.readings}
        if query.are_objectives_asked and 0 < len(own) < len(query.objectives):
            has_own, has_all = (
                np.isfinite([self.readings[n] for n in ns]).all(axis=0) for ns in (own, query.objectives)
            )
            if (is_partial := np.isin(self.status, ("ok", "invalid")) & ~has_all).any():
                status = np.where(is_partial & has_own, "ok", self.status)
                narrowed = replace(self, query=replace(self.query, objectives=own), status=status)
                return narrowed._only((status != "ok") | has_own) if self.is_table else narrowed
        is_whole = self.query.objectives == query.objectives
        return self if is_whole else replace(self, query=replace(self.query, objectives=query.objectives))

    def _only(self, kept: Mask) -> Dataset:
        """Of a table as it was read."""
        readings = {name: values[kept] for name, values in self.readings.items()}
        table = Dataset.of_table(self.query, self.rows[kept], readings, self.status[kept], self.categories)
        return replace(table, numbers=self.numbers[kept]) if len(self.numbers) else table

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def ended_well(self) -> Mask:
        """The runs that gave every objective, with no failure."""
        ended_well: Mask = self.status == "ok"
        for name in self.query.objectives:
            ended_well = ended_well & np.isfinite(self.readings[name])
        return ended_well

    @cached_property
    def cut(self) -> Mask:
        """The runs that were ended because they were too slow to matter."""
        cut: Mask = self.purpose == CUT
        return cut

    @cached_property
    def only_cut(self) -> Mask:
        """Those of them whose configuration has no other kind of run."""
        if not self.cut.any():
            return self.cut
        whole = set(keys(self.rows[~self.cut]))
        return np.array([key not in whole for key in keys(self.rows)], bool)

    @cached_property
    def failed(self) -> Mask:
        """A run that was cut has neither failed nor ended well."""
        return ~self.ended_well & ~self.cut

    @cached_property
    def outliers(self) -> Mask:
        outliers = np.zeros(len(self), bool)
        outliers[list(self.set_aside)] = True
        return outliers

    @cached_property
    def stalled(self) -> Mask:
        stalled = np.zeros(len(self), bool)
        stalled[[run for stalls in self.stalls for run in stalls.stalled]] = True
        return stalled

    @cached_property
    def ok(self) -> Mask:
        """The runs to learn from. One that stalled counts through its ordinary repeats, if it has any."""
        ok: Mask = self.ended_well & ~self.outliers
        for run in np.flatnonzero(self.stalled).tolist():
            ok[run] = self.stalled[self.runs_of(self.rows[run])].all()
        return ok

    @cached_property
    def flaky(self) -> Mask:
        """The runs of the configurations that have both worked and failed."""
        flaky = np.zeros(len(self), bool)
        for runs in self.groups.values() if self.failed.any() else ():
            flaky[runs] = len(runs) > 1 and 0 < self.ended_well[runs].sum() < len(runs)
        return flaky

    @cached_property
    def crash_owners(self) -> list[Mask]:
        """The runs of each setting whose failures are its own."""
        return owners(self.encoding, self.rows, self.failed, self.failed)

    @cached_property
    def crashing(self) -> Mask:
        """The runs of the settings that fail now and then, where the machine does not explain it."""
        failed, worked = self.failed, np.flatnonzero(self.ended_well | self.flaky)
        crashing = np.zeros(len(self), bool)
        # A failure that a repeat did not share shows that the owner's good runs were luck, and no safe corner.
        for owned in self.crash_owners:
            crashing |= owned & (owned & self.flaky).any()
        # Settings that always fail would make any other's rate look low.
        for owned in owners(self.encoding, self.rows[worked], failed[worked], failed[worked]):
            crashing[worked[owned]] = True
        return crashing

    def capped(self, readings: Sequence[str]) -> Mask:
        """The timeouts and cut runs that say something of one of these readings: that it is at least so bad."""
        capped = np.zeros(len(self), bool)
        if "wall_time" in readings and "wall_time" in self.readings and not self.is_table:
            capped |= (self.status == "timeout") & ~self.cut & np.isfinite(self.readings["wall_time"])
        for name in set(readings).intersection(self.bounded):
            capped |= self.only_cut & np.isfinite(self.readings[name])
        return capped

    @cached_property
    def groups(self) -> Mapping[bytes, list[int]]:
        """The runs of each distinct configuration. One that was only cut is still to be run, unless it is ruled out."""
        groups: dict[bytes, list[int]] = {}
        left_out = set(np.flatnonzero(self.cut).tolist()).difference(r for r in self.ruled_out if self.only_cut[r])
        for run, key in enumerate(keys(self.rows)):
            if run not in left_out:
                groups.setdefault(key, []).append(run)
        return groups

    def runs_of(self, row: Floats) -> Indices:
        """Every run of one configuration, whatever its status."""
        return np.array(self.groups.get(keys(row[None])[0], []), np.intp)

    def counts(self, rows: Floats) -> Indices:
        """How often each configuration has been run."""
        return np.array([len(self.groups.get(key, ())) for key in keys(rows)], np.intp)

    @cached_property
    def working(self) -> Floats:
        """The distinct valid configurations of which most runs ended well."""
        ok = self.ended_well.tolist()
        rows = self.rows[[runs[0] for runs in self.groups.values() if 2 * sum(ok[run] for run in runs) > len(runs)]]
        return rows[np.flatnonzero(self.encoding.allows(rows))]

    def column(self, name: str) -> Floats:
        """A reading, or an option's numbers."""
        return self.encoding.numbers(name, self.rows) if name in self.encoding.column else self.readings[name]

    def words(self, name: str) -> tuple[Value, ...]:
        """The values of an option or a context that has no order."""
        return self.encoding.words(name) if name in self.encoding.column else self.categories.get(name, ())

    def has(self, reading: str) -> bool:
        """Whether any good run gave the reading."""
        return reading in self.readings and bool(np.isfinite(self.readings[reading][self.ok]).any())

    def scale(self, reading: str) -> Scale:
        values = self.readings[reading][self.ok | (self.cut & self.capped([reading]))]
        # An event that comes to nearly nothing varies wildly there, on a log scale, and to no effect.
        is_event = reading not in self.query.objectives and reading not in self.query.context
        scale = Scale.of(values[np.isfinite(values)], SLIGHT if is_event else 0.0)
        # A model holds context at a score of zero, and for drift that is to mean now.
        return Scale(None, 0.0, float(values.std()) or 1.0) if self.drift and reading == DRIFT else scale

    def steady(self, reading: str) -> Floats:
        """Each good run's reading, as it would be on the machine now. NaN for the other runs."""
        values = np.where(self.ok, self.readings[reading], math.nan)
        if self.drift is None or reading not in self.drift.shifts:
            return values
        scale = self.scale(reading)
        return scale.raw(scale.scores(values) - self.readings[DRIFT] * self.drift.shifts[reading].size / scale.spread)

    def losses(self, objective: str) -> Floats:
        """The logarithm of each good run's positive reading, signed so that lower is better; else NaN."""
        values = np.where(self.ok & (self.readings[objective] > 0), self.readings[objective], math.nan)
        return np.log(values) * (1 if self.query.objectives[objective] == "minimize" else -1)

    def repeats(self, reading: str) -> list[Indices]:
        """The good runs of each configuration that has several."""
        return repeated(np.where(self.ok, self.readings[reading], math.nan), self.groups.values())

    def is_exact(self, reading: str) -> bool:
        """Whether repeats show that a configuration always gives the same reading."""
        return are_exact(self.readings[reading], self.repeats(reading))

    def is_noisy(self, reading: str) -> bool:
        """Whether repeats show that it does not."""
        return any(np.ptp(self.readings[reading][runs]) for runs in self.repeats(reading))

    @property
    def is_table(self) -> bool:
        return isinstance(self.query.system, TableSystem)

    @property
    def is_observational(self) -> bool:
        """Whether something other than chance, or Unicorn, set the options."""
        return isinstance(self.query.system, TableSystem) and not self.query.system.randomized

    @property
    def context(self) -> tuple[str, ...]:
        return tuple(name for name in (*self.query.context, *[DRIFT] * bool(self.drift)) if name in self.readings)

    @property
    def events(self) -> tuple[str, ...]:
        functions = (name for name in self.readings if name.startswith(FUNCTION_PREFIX))  # which nobody can list
        named = self.readings if self.query.events is None else dict.fromkeys([*self.query.events, *functions])
        others = {*self.query.objectives, *self.context, *(SURROUNDINGS_UNITS if self.query.events is None else ())}
        if workloads := self.query.workloads:
            others |= set(filter(workloads.whole_of, named)) - set(self.query.events or ())
        others |= {*self.categories, *(name for name, unit in self.query.units.items() if unit == DATE_UNIT)}
        return tuple(name for name in named if name in self.readings and name not in others)
