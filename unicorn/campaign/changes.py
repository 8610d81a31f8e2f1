"""Whether fresh runs of stored configurations still agree with their stored runs. It neither measures nor stores."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median, median_low
from typing import NamedTuple

from scipy.special import stdtr

from unicorn.data.repeats import FAR
from unicorn.measure.adapter import Outcome
from unicorn.query.builtin_readings import BUILT_IN_UNITS
from unicorn.query.space import Config
from unicorn.query.spec import Query

SUSPICIOUS_ERRORS = 2.5  # standard errors, from which a configuration is run again
SURE = 0.001  # the chance of such a difference in an unchanged system, below which it decides
LEAST_RUNS, MOST_RUNS = 3, 6  # fresh ones of a suspect
STALL_FACTOR = 30.0  # times the usual variance: such a configuration's noise is its own, and is not pooled
PRIOR_RUNS, LEAST_FLAKINESS = 4, 0.25  # so few good runs do not show that a configuration never fails
UNLIKE_FACTOR = 4.0  # between two variances
STALL_DEVIATIONS = 10.0  # median absolute ones
ROUNDING = 1e-9


class Tolerance(NamedTuple):
    """A machine is not the same from one day to the next, which repeats within a day do not show."""

    common: float  # relative, where all configurations move alike
    own: float  # where one moves against the others


NO_TOLERANCE, PRINTED_TOLERANCE, BUILT_IN_TOLERANCE = Tolerance(0, 0), Tolerance(0.1, 0.03), Tolerance(0.25, 0.1)
JITTER_S = 0.01  # of starting a process


@dataclass(eq=False)
class Point:
    """One configuration."""

    config: Config
    stored: list[Outcome] = field(default_factory=list)
    fresh: list[Outcome] = field(default_factory=list)
    is_answer: bool = False  # an answer names it


class Suspicion(NamedTuple):
    points: Sequence[Point]
    finding: str
    chance: float
    is_weak: bool = False  # one unlucky stored run would explain it, and no answer turns on it

    @property
    def is_confirmed(self) -> bool:
        least = LEAST_RUNS if len(self.points) == 1 else 2
        return self.chance < SURE and all(len(point.fresh) >= least for point in self.points)

    @property
    def to_repeat(self) -> Point | None:
        point = min(self.points, key=lambda point: len(point.fresh))
        most = MOST_RUNS if len(self.points) == 1 else 2
        return point if len(point.fresh) < most and not self.is_confirmed else None


def suspicions(query: Query, points: Sequence[Point], leeway: float = 1.0) -> list[Suspicion]:
    """The likeliest first. `leeway` is a factor by which other hosts or fewer workers may move all readings."""
    asked = (name for question in query.questions for name in question.readings)
    names = [name for name in dict.fromkeys([*query.objectives, *asked]) if name not in query.context]
    found = [*_of_failures(query, points), *(s for name in names for s in _Reading(query, name, points, leeway).all())]
    return sorted(found, key=lambda suspicion: (suspicion.is_weak, len(suspicion.points), suspicion.chance))


def change_in(found: Sequence[Suspicion]) -> str | None:
    confirmed = [suspicion for suspicion in found if suspicion.is_confirmed]
    is_enough = any(not s.is_weak for s in confirmed) or len({s.points[0] for s in confirmed}) > 1
    return confirmed[0].finding if is_enough else None


def values_of(outcomes: Sequence[Outcome], name: str) -> list[float]:
    return [outcome.readings[name] for outcome in outcomes if outcome.status == "ok" and name in outcome.readings]


def _of_failures(query: Query, points: Sequence[Point]) -> Iterator[Suspicion]:
    """Configurations that fail only now and then show how often that happens by chance."""
    mixed = [
        works
        for point in points
        for runs in (point.stored, point.fresh)
        if len(works := [run.status == "ok" for run in runs]) > 1 and any(works)
    ]
    flakiness = sum(works.count(False) for works in mixed) / max(sum(map(len, mixed)), 1)
    asks_why = any(not question.needs_good_run for question in query.questions)
    for point in points:
        before, now = ([run.status == "ok" for run in runs] for runs in (point.stored, point.fresh))
        where = _where(query, point)
        if now and any(before) and not any(now):
            rate = (before.count(False) + PRIOR_RUNS * max(flakiness, LEAST_FLAKINESS)) / (len(before) + PRIOR_RUNS)
            hangs = sum(run.status == "timeout" for run in point.fresh)  # count twice: they are rare, and dear
            yield Suspicion([point], f"{where} used to work, and now fails", rate ** (len(now) + hangs))
        elif now and all(now) and not any(before):
            leads = _leads(query, point, points)
            if leads or len(before) >= LEAST_RUNS or flakiness ** len(before) < SURE:
                is_weak = len(before) == 1 and not (leads or point.is_answer or asks_why)
                what = "be stopped" if all(run.status == "timeout" for run in point.stored) else "fail"
                yield Suspicion([point], f"{where} used to {what}, and now works", 0.0, is_weak)


class _Reading:
    """Works on logarithms where all values are positive, since noise grows with the reading."""

    def __init__(self, query: Query, name: str, points: Sequence[Point], leeway: float) -> None:
        self._query, self._name, self._points = query, name, points
        raw = {point: (values_of(point.stored, name), values_of(point.fresh, name)) for point in points}
        self._is_log = all(value > 0 for sides in raw.values() for side in sides for value in side)
        scaled = {p: [[math.log(v) if self._is_log else v for v in side] for side in sides] for p, sides in raw.items()}
        self._stalls: dict[Point, list[float]] = {}
        for point, sides in scaled.items():
            sides[0], self._stalls[point] = _usual_and_stalls(sides[0]) if self._is_log else (sides[0], [])
        self._compared = {point: sides for point, sides in scaled.items() if all(sides)}
        repeats = [side for sides in scaled.values() for side in sides if len(side) > 1]
        usual = median_low([_pooled([side])[0] for side in repeats] or [0])
        self._repeats = [side for side in repeats if not usual or _pooled([side])[0] <= STALL_FACTOR * usual]
        self._variance, self._freedom = _pooled(self._repeats)
        self._is_noisy = any(max(side) > min(side) for side in repeats) or name in BUILT_IN_UNITS
        tolerance = BUILT_IN_TOLERANCE if name in BUILT_IN_UNITS else PRINTED_TOLERANCE
        common, own = tolerance if self._is_noisy else NO_TOLERANCE
        self._tolerance = Tolerance(math.log((1 + common) * leeway) + ROUNDING, math.log1p(own) + ROUNDING)
        self._shifts = {point: fmean(now) - fmean(before) for point, (before, now) in self._compared.items()}

    def all(self) -> Iterator[Suspicion]:
        yield from filter(None, map(self._of_one, self._compared))
        if len(self._compared) > 2 and (together := self._of_all()):
            yield together

    def _of_one(self, point: Point) -> Suspicion | None:
        (before, now), shift = self._compared[point], self._shifts[point]
        if min(now) <= max(before) and min(before) <= max(now):
            return None
        if any(abs(value - stall) < FAR / 2 for value in now for stall in self._stalls[point]):
            return None
        others = [value for other, value in self._shifts.items() if other is not point]
        apart = shift - median(others) if others else 0
        if abs(shift) <= self._least(point, self._tolerance.common):
            # As far as the others explain it, the machine has moved.
            shift = min(shift, apart, key=abs)
            if abs(shift) <= self._least(point, self._tolerance.own):
                return None
        own, freedom = _pooled([before, now])
        elsewhere, freedom_elsewhere = _pooled(
            [side for side in self._repeats if side is not before and side is not now]
        )
        if own <= UNLIKE_FACTOR * elsewhere:  # else the others' repeats say nothing of this one's noise
            freedom += freedom_elsewhere
        error = math.sqrt(max(own, self._variance) * (1 / len(before) + 1 / len(now)))
        if abs(shift) <= SUSPICIOUS_ERRORS * error:
            return None
        was, is_now = (fmean(values_of(runs, self._name)) for runs in (point.stored, point.fresh))
        is_better = (is_now > was) == (self._query.objectives.get(self._name) == "maximize")
        may_have_stalled = self._is_noisy and len(before) == 1 and is_better
        is_weak = may_have_stalled and not point.is_answer and not _leads(self._query, point, self._points)
        finding = f"{_where(self._query, point)} had {self._name} {was:.4g}, and now has {is_now:.4g}"
        return Suspicion([point], finding, _chance(shift, error, freedom), is_weak)

    def _of_all(self) -> Suspicion | None:
        """A shift that is lost in the noise of each configuration may show in all together."""
        points, shift = list(self._compared), median(self._shifts.values())
        weight = sum(1 / len(before) + 1 / len(now) for before, now in self._compared.values())
        error = math.sqrt(self._variance * weight) / len(points)
        least = median(self._least(point, self._tolerance.common) for point in points)
        if abs(shift) <= max(least, SUSPICIOUS_ERRORS * error):
            return None
        size = f"{math.expm1(shift):+.0%}" if self._is_log else f"{shift:+.4g}"
        finding = f"{self._name} has moved by about {size} in {len(points)} configurations"
        return Suspicion(
            points, finding, _chance(min(shift, fmean(self._shifts.values()), key=abs), error, self._freedom)
        )

    def _least(self, point: Point, relative: float) -> float:
        """The least shift that counts."""
        level = abs(fmean(values_of(point.stored, self._name)))
        jitter = JITTER_S if BUILT_IN_UNITS.get(self._name) == "s" else 0
        return max(relative, math.log1p(jitter / level)) if self._is_log else max(relative * level, jitter)


def _usual_and_stalls(logs: list[float]) -> tuple[list[float], list[float]]:
    """A few runs far from the rest would hide any change in the rest."""
    if len(logs) < LEAST_RUNS + 1:
        return logs, []
    centre = median(logs)
    reach = max(FAR, STALL_DEVIATIONS * median(abs(value - centre) for value in logs))
    return [v for v in logs if abs(v - centre) <= reach], [v for v in logs if abs(v - centre) > reach]


def _pooled(groups: Sequence[Sequence[float]]) -> tuple[float, int]:
    """The variance within groups, and its degrees of freedom."""
    freedom = sum(len(group) - 1 for group in groups)
    squares = sum(sum((value - mean) ** 2 for value in group) for group in groups for mean in [fmean(group)])
    return squares / max(freedom, 1), freedom


def _chance(shift: float, error: float, freedom: int) -> float:
    if not freedom:
        return 1.0
    return 2 * float(stdtr(freedom, -abs(shift) / error)) if error else 0.0


def _leads(query: Query, point: Point, points: Sequence[Point]) -> bool:
    """Whether its fresh runs beat every configuration's stored ones, on any objective."""
    for name, direction in query.objectives.items():
        sign = 1 if direction == "minimize" else -1
        stored = [sign * fmean(values) for other in points if (values := values_of(other.stored, name))]
        if (fresh := values_of(point.fresh, name)) and sign * fmean(fresh) < min(stored, default=math.inf):
            return True
    return False


def _where(query: Query, point: Point) -> str:
    options = query.space.options
    named = [name for name, option in options.items() if len(options) <= 3 or point.config[name] != option.default]
    settings = [f"{name} = {options[name].spell(point.config[name])}" for name in named]
    return f"`{', '.join(settings[:4])}{', …' * (len(settings) > 4)}`" if settings else "the default configuration"
