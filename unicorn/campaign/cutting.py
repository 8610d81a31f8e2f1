"""When a trial can no longer matter to any question, and is cut."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.data.durations import Timing, quiet_seconds, spanned, timing_of
from unicorn.data.repeats import pooled_variance
from unicorn.query.guarantees import space_for
from unicorn.query.questions import Question
from unicorn.query.spec import Query
from unicorn.query.systems import CommandSystem, PythonSystem
from unicorn.questions.fix import Fix
from unicorn.questions.fix.repairs import bounds_of, changes_in
from unicorn.questions.optimize import Optimize
from unicorn.questions.why import Why
from unicorn.search.cut_runs import has_stalls, look_fast
from unicorn.search.goals import Bound, mean_reading, measured_within
from unicorn.search.state import named_row

BEST_FACTOR = 3.0  # times the best configuration's time, or a fix's goal
START_FACTOR = 1.5  # an answer's shares rest on the runs between the start and the best
DEVIATIONS = 4.0  # of the noise, where that is more than either factor
LEAST_S = 0.25  # a shorter delay may be the machine's
RECENT_RUNS = 3  # that show how busy the machine is
DOUBTFUL_SHARE = 0.6  # of the limit; a run that was cut sooner, by today's knowledge, rules nothing out
MOST_CUTS = 2  # of one configuration


class Cutting:
    """The limits that the runs so far justify."""

    def __init__(self, query: Query, dataset: Dataset) -> None:
        self._dataset, self._limit_s = dataset, 0.0  # on a quiet machine
        self._whole: list[tuple[Floats, Floats]] = []  # pairs of configurations whose mixtures an answer needs
        self._is_inferred = False
        is_possible = isinstance(query.system, CommandSystem | PythonSystem) and not (query.sweep or query.workloads)
        if query.cut_trials and is_possible and any(question.recommends for question in query.questions):
            self._limit_s = max(self._note(query, question) for question in query.questions)
        self._limit_s = self._limit_s or math.inf

    def limit_s(self, row: Floats) -> float:
        """Infinite for a run that has to be whole. A repeat always has."""
        dataset = self._dataset
        if not dataset.cut[dataset.runs_of(row)].all():
            return math.inf
        quiet_s = self._quiet_limits_s(row[None])[0]
        return max(float(quiet_s / (1 - dataset.lost[-RECENT_RUNS:].max(initial=0))), LEAST_S)

    def ruled_out(self) -> tuple[int, ...]:
        """The cut runs whose configurations need no other. Load may have caused the rest, or the limit has risen."""
        dataset, runs = self._dataset, np.flatnonzero(self._dataset.only_cut)
        _, places, counts = np.unique(dataset.rows[runs], axis=0, return_inverse=True, return_counts=True)
        limits_s = self._quiet_limits_s(dataset.rows[runs])
        is_sure = (quiet_seconds(dataset)[runs] >= DOUBTFUL_SHARE * limits_s) | (counts[places.ravel()] >= MOST_CUTS)
        return tuple(runs[is_sure & np.isfinite(limits_s)].tolist())

    def _quiet_limits_s(self, rows: Floats) -> Floats:
        dataset, is_whole = self._dataset, np.zeros(len(rows), bool)
        for one, other in self._whole:
            is_whole |= ((rows == one) | (rows == other)).all(axis=1)
        if self._is_inferred:  # a new setting may spend its time off the program's own clock, as in building an index
            is_whole |= ~spanned(dataset, dataset.ok, rows)
        if self._limit_s < math.inf and has_stalls(dataset):  # cutting would hide what they cost
            is_whole |= look_fast(dataset, rows, max(self._limit_s, LEAST_S))
        return np.where(is_whole, math.inf, self._limit_s)

    def _note(self, query: Query, question: Question) -> float:
        """Take note of what the question needs. Returns the longest run that can matter to it otherwise."""
        dataset = self._dataset.within(space_for(query, question))
        match question:
            case Optimize():
                start, bounds = named_row(dataset, question.start), [Bound.of(limit) for limit in question.limits]
                if any(query.objectives.get(name) != direction for name, direction in question.targets):
                    return math.inf
                return max(self._longest_s(dataset, name, start, bounds) for name, _ in question.targets)
            case Fix():
                return self._note_fix(dataset, question)
            case Why():
                at, versus = (named_row(dataset, name) for name in (question.at, question.versus))
                self._whole.append((at, versus if question.versus else _leader(dataset, at)))
                return 0.0
        return math.inf

    def _note_fix(self, dataset: Dataset, question: Fix) -> float:
        start = named_row(dataset, question.start)
        if not all(map(dataset.has, question.readings)) or not (bounds := bounds_of(question, dataset, start)):
            return math.inf
        goal, *others = bounds
        if (timing := timing_of(dataset, goal.reading)) is None or timing.power != goal.sign:
            return math.inf
        repairs = dataset.working[measured_within(dataset, bounds, dataset.working)]
        smallest = np.argsort(changes_in(dataset.encoding, repairs, start), kind="stable")[:1]
        self._whole += [(start, repair) for repair in repairs[smallest]]
        return self._longest_s(dataset, goal.reading, start, others, goal.limit)

    def _longest_s(
        self, dataset: Dataset, reading: str, start: Floats, bounds: Sequence[Bound], enough: float = math.nan
    ) -> float:
        """A run matters while it may rival the best one within the `bounds`, or read as well as `enough`."""
        if not all(map(dataset.has, [reading, *(bound.reading for bound in bounds)])):
            return math.inf
        if (timing := timing_of(dataset, reading)) is None:
            return math.inf
        rivals = dataset.working[measured_within(dataset, bounds, dataset.working)]
        if not np.isfinite(rivals_s := timing.work_s(mean_reading(dataset, reading, rivals))).any():
            return math.inf
        self._is_inferred |= timing.is_inferred
        best_s = np.nanmax([np.nanmin(rivals_s), *timing.work_s(np.array([enough]))])
        start_s, leeway = (
            timing.work_s(mean_reading(dataset, reading, start[None]))[0],
            _leeway(dataset, reading, timing),
        )
        return timing.overhead_s + float(
            np.nanmax([max(BEST_FACTOR, leeway) * best_s, max(START_FACTOR, leeway) * start_s])
        )


def _leeway(dataset: Dataset, reading: str, timing: Timing) -> float:
    """The factor by which chance may lengthen a run. Of two that disagree, the slower may only have been cold."""
    repeats = [runs for runs in dataset.repeats(reading) if len(runs) > 2]
    return math.exp(DEVIATIONS * math.sqrt(pooled_variance(np.log(timing.work_s(dataset.steady(reading))), repeats)[0]))


def _leader(dataset: Dataset, otherwise: Floats) -> Floats:
    """The configuration of the best run."""
    losses = dataset.losses(next(iter(dataset.query.objectives)))
    return dataset.rows[int(np.nanargmin(losses))] if np.isfinite(losses).any() else otherwise
