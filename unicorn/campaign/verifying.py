"""Before a campaign resumes, a few of its configurations are measured again, to see if the system is the same."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Hashable, Sequence
from statistics import fmean

import numpy as np

from unicorn.campaign.changes import Point, change_in, suspicions, values_of
from unicorn.campaign.clock import busy_s
from unicorn.campaign.loop import Request
from unicorn.campaign.trial_log import TrialLog
from unicorn.campaign.workers.executor import Run
from unicorn.campaign.workers.local import HOST
from unicorn.data.encoding import Encoding
from unicorn.data.hosts import Hosts
from unicorn.errors import MeasurementError
from unicorn.query.space import Choice, Config
from unicorn.query.spec import Query
from unicorn.search.confirmation import CHOSEN
from unicorn.store.trial import CUT, VERIFY, Trial

FEW = 6  # with no more configurations than this, all are run
LEAST_RUNS, MOST_RUNS, RUNS_SHARE = 8, 16, 0.2  # of the stored trials, before any suspect is repeated
MOST_REPEATS = 18
MOST_FAILING = 2
RANGE_PARTS = 3
NEAR_TIMEOUT = 1.25
OTHER_HOST_LEEWAY = 3.0  # nothing says how fast a host is that has not been calibrated

_log = logging.getLogger(__name__)

Measure = Callable[[Config, float | None], tuple[Run, str]]  # within a limit in seconds; gives the host too


class BrokenSystemError(MeasurementError):
    """Nothing works any more. That may pass, as when a database is down, so the history is kept."""


class Verification:
    def __init__(self, query: Query, trial_log: TrialLog, named: Sequence[Config], checked: Sequence[Trial]) -> None:
        """The written answers name the configurations in `named`. `checked` are the runs of earlier verifications."""
        self._query, self._trial_log, self._encoding = query, trial_log, Encoding(query.space)
        self._hosts = Hosts.of(query, trial_log.trials)
        trials = self._hosts.levelled(trial_log.trials)
        self._points: dict[bytes, Point] = {}
        self._longest_s: dict[Point, float] = {}
        rows = self._encoding.rows(trial.config for trial in trials)
        offered = np.asarray(~np.isnan(rows).any(axis=1))
        offered[offered] = self._encoding.allows(rows[offered])
        whole = {row.tobytes() for trial, row in zip(trials, rows, strict=True) if trial.purpose != CUT}
        for trial, row, is_offered in zip(trials, rows, offered, strict=True):
            if is_offered and not (trial.purpose == CUT and row.tobytes() in whole):
                point = self._points.setdefault(row.tobytes(), Point(trial.config))
                point.stored.append(trial.outcome)
                self._longest_s[point] = max(self._longest_s.get(point, 0), _elapsed_s(trial))
        finalists = {(t.question, t.purpose): t.config for t in trials if t.purpose in CHOSEN}
        starts = [trial.config for trial in trials if trial.purpose == "start"]
        for point in self._find([*named, *starts, *finalists.values()]):
            point.is_answer = True
        self._last_checked = {point: trial.number for trial in checked for point in self._find([trial.config])}
        self.known_hosts = {trial.host or HOST for trial in trials if trial.outcome.status == "ok"}

    def run(self, measure: Measure) -> None:
        """Afterwards the trial log holds the stored trials, or none if they no longer describe the system."""
        points, waiting = list(self._points.values()), self._chosen()
        _log.info("Measuring %d of the stored configurations again, to see if the system has changed.", len(waiting))
        runs: list[Trial] = []
        most, change = len(waiting) + MOST_REPEATS, None
        point = waiting.pop(0) if waiting else None
        while point:
            runs.append(
                trial := self._trial_log.keep(Request(point.config, VERIFY, ""), *self._measure(point, measure))
            )
            if not self._straddles_timeout(point, trial):
                point.fresh.append(self._hosts.on_reference(trial).outcome)
            found = suspicions(self._query, points, self._leeway(runs))
            repeats = [suspect for suspicion in found if (suspect := suspicion.to_repeat)]
            point = waiting.pop(0) if waiting else repeats[0] if repeats and len(runs) < most else None
            if change := change_in(found):
                point = None
        if change is None:
            _log.info("The system is unchanged, by %d run%s. Its trials are kept.", len(runs), "s" * (len(runs) != 1))
            self._trial_log.charge(runs)
        elif any(run.outcome.status in ("ok", "timeout") for run in runs):
            self._trial_log.begin_revision(change)
        else:
            raise BrokenSystemError(
                f"The system no longer works: {change}, as does every other configuration that was tried. Repair it "
                f"and run the same command, or choose another folder with --out.\n{runs[-1].outcome.detail}".rstrip()
            )

    def _find(self, configs: Sequence[Config]) -> list[Point]:
        options = self._query.space.options.keys()
        rows = self._encoding.rows(config for config in configs if config.keys() == options)
        return [self._points[row.tobytes()] for row in rows if row.tobytes() in self._points]

    def _measure(self, point: Point, measure: Measure) -> tuple[Run, str]:
        """A setting that hung need not be waited for again: to matter, it has to end about as soon as the others."""
        clock = self._trial_log.clock
        if all(outcome.status == "timeout" for outcome in point.stored):
            return measure(point.config, clock.hung_after_s if clock.usual_durations_s else clock.limit_s())
        return measure(point.config, max(clock.hung_after_s, clock.slack_s) if clock.is_limited else None)

    def _straddles_timeout(self, point: Point, trial: Trial) -> bool:
        """Whether only the `timeout` makes a run end otherwise than before. It may have been edited, or be close."""
        before, ratio = {outcome.status for outcome in point.stored}, _elapsed_s(trial) / (self._longest_s[point] or 1)
        if trial.outcome.status == "timeout":
            return "ok" in before and ratio <= NEAR_TIMEOUT
        return trial.outcome.status == "ok" and before == {"timeout"} and ratio >= 1 / NEAR_TIMEOUT

    def _leeway(self, runs: Sequence[Trial]) -> float:
        if any((run.host or HOST) not in self.known_hosts for run in runs):
            return OTHER_HOST_LEEWAY
        # Trials that shared a machine may have slowed each other, by up to as many as ran at once.
        beside = [trial for trial in self._trial_log.trials if trial.host == (runs[-1].host or HOST)]
        return max(sum(trial.duration_s for trial in beside) / max(busy_s(beside), 1e-9), 1.0)

    def _chosen(self) -> list[Point]:
        """What the answers name, the leaders, some that failed, and rivals with the values that those lack.

        Of equal rivals, the one that has waited longest goes first, so that many resumes reach them all.
        """
        points = sorted(self._points.values(), key=lambda point: (not point.is_answer, self._loss(point)))
        if len(points) <= FEW:
            return points
        working = dict.fromkeys(point for point in points if self._loss(point) < math.inf)
        leaders = [min(working, key=lambda p: self._loss(p, name)) for name in self._query.objectives if working]
        chosen = list(dict.fromkeys([*(point for point in points if point.is_answer), *leaders]))
        waiting = sorted((p for p in points if p not in chosen), key=lambda point: self._last_checked.get(point, 0))
        failing = [point for point in waiting if point not in working]
        chosen += failing[:MOST_FAILING]
        widest = max(len(set(values)) for values in zip(*map(self._values, points), strict=True))
        most = max(
            min(max(int(RUNS_SHARE * len(self._trial_log.trials)), widest), MOST_RUNS), LEAST_RUNS, len(chosen) + 2
        )
        # A run that fails says little of its other values, so those that work cover what they can first.
        seen = {value for point in chosen if point in working for value in self._values(point)}
        for rivals in ([point for point in waiting if point in working], failing[MOST_FAILING:]):
            while rivals and len(chosen) < most:
                rival = max(rivals, key=lambda point: len(set(self._values(point)) - seen))
                if len(chosen) >= FEW and seen.issuperset(self._values(rival)):
                    break
                rivals.remove(rival)
                chosen.append(rival)
                seen.update(self._values(rival))
            seen.update(value for point in chosen for value in self._values(point))
        return chosen

    def _loss(self, point: Point, objective: str | None = None) -> float:
        name = objective or next(iter(self._query.objectives))
        values = values_of(point.stored, name)
        return fmean(values) * (1 if self._query.objectives[name] == "minimize" else -1) if values else math.inf

    def _values(self, point: Point) -> list[Hashable]:
        """Each listed value, and each third of a range."""
        values: list[Hashable] = []
        for (name, option), axis in zip(self._query.space.options.items(), self._encoding.axes, strict=True):
            code = axis.encode(point.config[name])
            if not isinstance(option, Choice):
                code = min(int(RANGE_PARTS * axis.position(np.array([code]))[0]), RANGE_PARTS - 1)
            values.append((name, code))
        return values


def _elapsed_s(trial: Trial) -> float:
    return min(trial.outcome.readings.get("wall_time", math.inf), trial.duration_s)
