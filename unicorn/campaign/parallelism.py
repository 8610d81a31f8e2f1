"""Who measures: this process, or the user's choice of workers, which is checked before anything is started."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from importlib.util import find_spec

from unicorn.campaign.workers.executor import InlineExecutor, SubprocessExecutor
from unicorn.campaign.workers.local import LocalBackend
from unicorn.campaign.workers.pool import Backend, Pool, Report, Worker
from unicorn.errors import InputError, UnicornError
from unicorn.measure.signals import in_main_thread
from unicorn.query.space import Config
from unicorn.query.spec import Query
from unicorn.query.systems import CommandSystem

MOST_LOCAL_WORKERS = 256
TRIALS_A_HOST = 8  # of the budget, so that calibration takes about a quarter of it at most


@dataclass(frozen=True)
class Parallelism:
    workers: int | None = None  # trials at once; by default one here, or one on each worker of a cluster
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise InputError(f"There must be at least 1 worker, not {self.workers}.")
        if self.scheduler is None:
            if (self.workers or 1) > MOST_LOCAL_WORKERS:
                raise InputError(f"At most {MOST_LOCAL_WORKERS} workers run on one machine, not {self.workers}.")
        elif not self.scheduler.strip():
            raise InputError("The scheduler's address is empty. Give one such as tcp://host:8786.")
        elif find_spec("distributed") is None:
            raise InputError("A scheduler needs Dask. Install Unicorn with its extra: pip install '.[dask]'")

    @property
    def is_sequential(self) -> bool:
        return self.scheduler is None and self.workers in (None, 1)

    def pool(self, query: Query, most: int, warn: Callable[[str, str], None]) -> Pool:
        """Of at `most` so many workers. `warn` hears of each that is left out, with a remedy."""

        def admits(host: str, at_work: Collection[str]) -> bool:
            if host in at_work and isinstance(query.system, CommandSystem) and query.system.settings:
                finding = f"Only one worker was used on {host}, since two would overwrite each other's `settings`."
                warn(finding, "Run one worker a machine.")
            elif host not in at_work and len(at_work) >= max(query.budget.trials // TRIALS_A_HOST, 1):
                finding = f"The host {host} was not used: the budget is too small to calibrate so many."
                warn(finding, f"Allow at least {TRIALS_A_HOST} trials for each host.")
            else:
                return True
            return False

        return Pool(self._backend(most), query, min(self.workers or most, most), admits)

    def pool_of_one(self, query: Query, preferred: Collection[str]) -> Pool:
        """On one of the `preferred` hosts, if any is there."""
        backend = self._backend(1)

        def admits(host: str, _at_work: Collection[str]) -> bool:
            return host in preferred or not any(other in preferred for other in backend.list_workers().values())

        return Pool(backend, query, 1, admits)

    def _backend(self, most: int) -> Backend:
        """No more than `most` local workers are started."""
        if self.scheduler is None:
            return LocalBackend(min(self.workers or 1, most))
        from unicorn.campaign.workers.cluster import ClusterBackend  # Dask is optional, and slow to import

        return ClusterBackend(self.scheduler)


class InlinePool:
    """A `Pool` whose one worker is the calling thread, so that a trial has ended when `start` returns."""

    def __init__(self, query: Query) -> None:
        needs_process = query.budget.time_s and not in_main_thread()  # only the main thread can keep a time limit
        self.executor = SubprocessExecutor() if needs_process else InlineExecutor()
        self.workers = self.idle = [Worker("", "", self.executor)]
        self._reports: list[Report] = []

    def start(self, worker: Worker, config: Config, limit_s: float | None, cut_s: float = math.inf) -> None:
        self._reports.append(Report(worker, self.executor.measure(config, limit_s, cut_s)))

    def reports(self, *, wait: bool) -> list[Report]:
        return self.unread()

    def unread(self) -> list[Report]:
        reports, self._reports = self._reports, []
        return reports

    def remove(self, worker: Worker, error: UnicornError) -> None:
        raise error
