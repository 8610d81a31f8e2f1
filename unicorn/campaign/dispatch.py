"""The one loop of ask, measure and tell: it keeps the workers busy, be it one or many, and stores what comes back."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from unicorn.campaign.loop import Campaign, Request
from unicorn.campaign.parallelism import InlinePool
from unicorn.campaign.trial_log import TrialLog
from unicorn.campaign.workers.executor import Run, WorkerLostError
from unicorn.campaign.workers.pool import Pool, Report, Worker
from unicorn.data.hosts import CALIBRATE, GOOD_CALIBRATIONS, MOST_CALIBRATIONS, Hosts, undisturbed
from unicorn.errors import MeasurementError
from unicorn.measure.adapter import Outcome
from unicorn.model.noise import CONFIRM
from unicorn.query.space import Config


class _Job(NamedTuple):
    request: Request
    is_retry: bool = False


class _CalibrationsDue(NamedTuple):
    """The calibration runs that a host has yet to start."""

    now: int
    at_most: int


def measure_once(pool: Pool | InlinePool, config: Config, limit_s: float | None) -> tuple[Run, str]:
    """One trial on a pool of one worker, and its host."""
    losses, is_running = 0, False
    while True:
        if pool.idle:
            pool.start(pool.idle[0], config, limit_s)
            is_running = True
        for worker, result in pool.reports(wait=True):
            if isinstance(result, Run):
                return result, worker.host
            losses, is_running = losses + is_running, False
            if losses == 2:
                return _lost_twice(), worker.host


def _lost_twice() -> Run:
    return Run(Outcome("failed", detail="Two workers were lost while they ran this trial."), time.time(), 0.0)


class Dispatcher:
    def __init__(
        self, campaign: Campaign, trial_log: TrialLog, pool: Pool | InlinePool, warn: Callable[[str, str], None]
    ) -> None:
        """`warn` hears of each worker that was lost, with a remedy."""
        self._campaign, self._trial_log, self._pool, self._warn = campaign, trial_log, pool, warn
        self._query, self._resumed_at = campaign.dataset.query, len(trial_log.trials)
        self._last_number = max((trial.number for trial in trial_log.trials), default=0)
        self._hosts = {trial.host for trial in trial_log.trials}
        self._running: dict[Worker, _Job] = {}
        self._held: list[_Job] = []  # asked for, and waiting for a worker
        self._is_over = False

    def run(self) -> int:
        """Measure until the campaign needs no more. Returns the room that is left."""
        try:
            while self._running or self._wants_more():
                is_stalled = not self._hand_out() and bool(self._running or not self._is_over)
                self._take(self._pool.reports(wait=is_stalled))
        except KeyboardInterrupt:
            for worker, result in self._pool.unread():
                if isinstance(result, Run) and worker in self._running:
                    self._trial_log.keep(self._running[worker].request, result, worker.host)
            raise
        return self._room()

    def _wants_more(self) -> bool:
        if self._trial_log.is_hopeless or not self._room():
            return False
        return not self._is_over or any(
            self._calibrations_due(worker.host, self._calibration_config()).now for worker in self._pool.idle
        )

    def _room(self) -> int:
        return self._trial_log.room(len(self._pool.workers), len(self._running))

    def _hand_out(self) -> bool:
        """One trial, if any can start. Outcomes are read between any two, so that each is chosen on the latest."""
        room = self._room() - len(self._running)
        if room <= 0 or not self._pool.idle or self._trial_log.is_hopeless:
            return False
        if (calibration := self._calibration_config()) is not None and room > len(self._held):
            for worker in self._pool.idle:
                if self._calibrations_due(worker.host, calibration).now:
                    return self._start(worker, _Job(Request(calibration, CALIBRATE, "")))
        # The budget must not end before a slow host, still busy with its first trial, has been calibrated.
        room -= sum(
            self._calibrations_due(host, calibration).at_most for host in {worker.host for worker in self._running}
        )
        if room > 0 and not (self._held or self._is_over):
            pending = [job.request for job in self._running.values() if job.request.purpose != CALIBRATE]
            if request := self._campaign.ask(room, pending):
                self._held.append(_Job(request))
            self._is_over = request is None and not pending
        if self._held and (workers := self._suited(self._held[0].request)):
            return self._start(workers[0], self._held.pop(0))
        return False

    def _start(self, worker: Worker, job: _Job) -> bool:
        self._trial_log.clock.start()
        self._running[worker] = job
        cut_s = self._campaign.cut_after_s(job.request) * self._slowness(worker.host)
        self._pool.start(worker, job.request.config, self._trial_log.clock.limit_s(), cut_s)
        return True

    def _slowness(self, host: str) -> float:
        """How many times longer than the reference host's its runs may take."""
        if len(self._hosts | {host}) < 2:
            return 1.0
        if (offsets := Hosts.of(self._query, self._trial_log.trials).offsets.get(host)) is None:
            return math.inf
        names = offsets.keys() & {"wall_time", *self._query.objectives}
        return math.exp(max((abs(offsets[name].size) for name in names), default=0))

    def _suited(self, request: Request) -> list[Worker]:
        """A question's confirmations all run on one host, so that no error in a host's offset can favour a side."""
        if request.purpose != CONFIRM:
            return self._pool.idle
        trials, present = self._trial_log.trials, {worker.host for worker in self._pool.workers}
        earlier = [t.host for t in reversed(trials) if (t.purpose, t.question) == (CONFIRM, request.question)]
        choices = [*earlier, Hosts.of(self._query, trials).reference, self._pool.idle[0].host]
        host = next(host for host in choices if host in present)
        return [worker for worker in self._pool.idle if worker.host == host]

    def _calibration_config(self) -> Config | None:
        """The first configuration that worked. None while there is none, or only one host."""
        dataset = self._campaign.dataset
        if len(self._hosts | {worker.host for worker in self._pool.workers}) < 2:
            return None
        good = np.flatnonzero(dataset.ended_well & dataset.encoding.allows(dataset.rows))
        return dataset.encoding.config(dataset.rows[good[0]]) if len(good) else None

    def _calibrations_due(self, host: str, calibration: Config | None) -> _CalibrationsDue:
        if calibration is None:
            return _CalibrationsDue(0, 0)
        runs = [
            t for t in self._trial_log.trials if (t.purpose, t.host) == (CALIBRATE, host) and t.config == calibration
        ]
        running = sum(job.request.purpose == CALIBRATE for worker, job in self._running.items() if worker.host == host)
        lacking = max(GOOD_CALIBRATIONS - len(undisturbed(self._query, runs)), 0)
        tries_left = max(MOST_CALIBRATIONS - running - sum(run.number > self._last_number for run in runs), 0)
        return _CalibrationsDue(max(min(lacking - running, tries_left), 0), tries_left if lacking else 0)

    def _take(self, reports: Sequence[Report]) -> None:
        finished = []
        for worker, result in reports:  # all are stored before any is learned from, which takes time
            job = self._running.pop(worker, None)
            if isinstance(result, Exception):
                result = self._after_loss(worker, job, result)
            if job and result:
                finished.append(self._trial_log.keep(job.request, result, worker.host))
                self._hosts.add(worker.host)
        for trial in finished:
            self._campaign.tell(trial)
            self._trial_log.announce(trial, self._campaign, self._room())
        if any(trial.purpose == CALIBRATE and trial.outcome.status != "ok" for trial in finished):
            self._remove_unfit_hosts()

    def _after_loss(self, worker: Worker, job: _Job | None, error: Exception) -> Run | None:
        """The trial gets one more worker. If it takes that down too, it is the trial that failed."""
        was_lost = isinstance(error, WorkerLostError)
        what = "was lost" if was_lost else "could not measure the system"
        self._warn(f"The worker `{worker.name}` {what}. {error}", "Look at that worker's log, its memory and its disk.")
        if job is None or job.request.purpose == CALIBRATE:
            return None
        if job.is_retry and was_lost:
            return _lost_twice()
        self._held.append(_Job(job.request, is_retry=job.is_retry or was_lost))
        return None

    def _remove_unfit_hosts(self) -> None:
        own = self._trial_log.trials[self._resumed_at :]
        tries = Counter(trial.host for trial in own if trial.purpose == CALIBRATE)
        fit = {trial.host for trial in own if trial.outcome.status == "ok"}
        for worker in [w for w in self._pool.workers if tries[w.host] >= MOST_CALIBRATIONS and w.host not in fit]:
            self._pool.remove(
                worker, MeasurementError(f"On {worker.host}, a configuration that works elsewhere keeps failing.")
            )
            self._is_over = False
            if (job := self._running.pop(worker, None)) and job.request.purpose != CALIBRATE:
                self._held.append(job)
