"""The workers of one campaign: who is there, who is idle, and what became of the trials handed out."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from typing import NamedTuple, Protocol

from unicorn.campaign.workers.executor import Executor, Run, WorkerLostError
from unicorn.errors import MeasurementError, UnicornError
from unicorn.measure.signals import uninterrupted
from unicorn.query.space import Config
from unicorn.query.spec import Query

LOOK_EVERY_S = 1.0  # for workers that have joined
PATIENCE_S = 60.0  # with no worker at all


class Backend(Protocol):
    """Where workers come from."""

    def list_workers(self) -> Mapping[str, str]:
        """The name of each worker that is there now, to its host."""

    def executor(self, name: str) -> Executor: ...

    def close(self) -> None: ...


@dataclass(frozen=True, eq=False)
class Worker:
    name: str
    host: str
    executor: Executor


class Report(NamedTuple):
    worker: Worker
    result: Run | Exception | None  # None once it is set up


class Pool:
    def __init__(
        self, backend: Backend, query: Query, most: int, admits: Callable[[str, Collection[str]], bool]
    ) -> None:
        """At `most` so many work at once, and `admits` says whether a host may join those at work."""
        self._backend, self._query, self._most, self._admits = backend, query, most, admits
        self.workers: list[Worker] = []
        self.idle: list[Worker] = []
        self._set_up: set[Worker] = set()
        self._barred: set[str] = set()
        self._reports: SimpleQueue[Report] = SimpleQueue()
        self._error: UnicornError | None = None
        self._looked_s, self._had_workers_s = -LOOK_EVERY_S, time.monotonic()

    def start(self, worker: Worker, config: Config, limit_s: float | None, cut_s: float = math.inf) -> None:
        self.idle.remove(worker)
        self._call(worker, lambda: worker.executor.measure(config, limit_s, cut_s))

    def reports(self, *, wait: bool) -> list[Report]:
        """All that has happened, perhaps after a short wait for anything to. A worker that reports an error is gone."""
        self._add_new_workers()
        reports = self.unread(LOOK_EVERY_S if wait else 0)
        for worker, result in reports:
            if not isinstance(result, Exception):
                self._set_up.add(worker)
                self.idle.append(worker)
            elif isinstance(result, UnicornError):
                self.remove(worker, result)
            else:
                raise result
        return reports

    def unread(self, timeout_s: float = 0) -> list[Report]:
        reports = []
        with suppress(Empty):
            reports.append(self._reports.get(timeout=timeout_s))
            while True:
                reports.append(self._reports.get_nowait())
        return [report for report in reports if report.worker in self.workers]

    def remove(self, worker: Worker, error: UnicornError) -> None:
        """A worker that was lost at work may come back. Any other would only fail again."""
        if not (isinstance(error, WorkerLostError) and worker in self._set_up):
            self._barred.add(worker.name)
        self._error, self._looked_s = error, -LOOK_EVERY_S
        self._had_workers_s = time.monotonic()
        worker.executor.close()
        self.workers.remove(worker)
        if worker in self.idle:
            self.idle.remove(worker)

    def close(self) -> None:
        try:
            with uninterrupted(), ThreadPoolExecutor(max(len(self.workers), 1)) as threads:
                list(threads.map(lambda worker: worker.executor.close(), self.workers))
        finally:
            self._backend.close()

    def _add_new_workers(self) -> None:
        if time.monotonic() - self._looked_s < LOOK_EVERY_S:
            return
        self._looked_s, present = time.monotonic(), self._backend.list_workers()
        taken = {worker.name for worker in self.workers} | self._barred
        for name, host in present.items():
            has_room = len(self.workers) < self._most
            if name not in taken and has_room and self._admits(host, {worker.host for worker in self.workers}):
                self.workers.append(new := Worker(name, host, self._backend.executor(name)))
                self._call(new, partial(new.executor.open, self._query))
        if self.workers:
            return
        if self._error and present.keys() & self._barred:
            raise self._error
        if time.monotonic() - self._had_workers_s > PATIENCE_S:
            raise MeasurementError(
                f"The cluster has had no worker to use for {PATIENCE_S:g} s. Start some, and run the same command."
            )

    def _call(self, worker: Worker, work: Callable[[], Run | None]) -> None:
        def report() -> None:
            try:
                self._reports.put(Report(worker, work()))
            except Exception as error:
                self._reports.put(Report(worker, error))

        threading.Thread(target=report, daemon=True).start()
