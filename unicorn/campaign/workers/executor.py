"""An executor sets one system up once, and measures it one trial at a time."""

from __future__ import annotations

import math
import socket
import time
from contextlib import suppress
from typing import NamedTuple, Protocol

from unicorn.campaign.adapters import open_adapter
from unicorn.errors import MeasurementError, UnicornError
from unicorn.measure.adapter import Adapter, Outcome
from unicorn.measure.cutting import cutting_after
from unicorn.measure.processes.launch import Exit, Variables, start_python
from unicorn.measure.signals import Overdue, time_limit, uninterrupted
from unicorn.query.placeholders import server_options
from unicorn.query.space import Config
from unicorn.query.spec import Query
from unicorn.query.systems import CommandSystem, PythonSystem


class Run(NamedTuple):
    outcome: Outcome
    started_at: float  # by the clock of the host that ran it
    duration_s: float
    was_overdue: bool = False  # and so stopped, at the time budget's limit


class WorkerLostError(MeasurementError):
    """The worker itself went away, which says nothing about the system."""


class Executor(Protocol):
    """`open` and `measure` block. `close` may come from another thread, and makes them raise."""

    def open(self, query: Query) -> None: ...

    def measure(self, config: Config, limit_s: float | None, cut_s: float = math.inf) -> Run:
        """`limit_s` keeps the whole trial to the time budget, and `cut_s` ends its measured run."""

    def close(self) -> None:
        """Return once all that the executor started is gone."""


class InlineExecutor:
    """In this process and thread. Only the main thread can keep a limit."""

    _adapter: Adapter | None = None

    def open(self, query: Query) -> None:
        self._query, began_s = query, time.monotonic()
        self._adapter = open_adapter(query)
        # A function is imported again after its process has ended, which is not the next configuration's doing.
        self._restart_s = time.monotonic() - began_s if isinstance(query.system, PythonSystem) else 0.0
        self._may_restart = False
        self._stays_warm, self._is_warm = _stays_warm(query), False
        self._quickest: tuple[float, Config] = math.inf, {}
        self._recovery_s = self._restart_s  # after a cut; no run is cut before it has cost as much

    def measure(self, config: Config, limit_s: float | None, cut_s: float = math.inf) -> Run:
        assert self._adapter
        if limit_s is not None and self._may_restart:
            limit_s += self._restart_s
        started_at, started_s, outcome = time.time(), time.monotonic(), None
        cut_s = max(cut_s, self._recovery_s) if self._is_warm else math.inf
        with suppress(Overdue), time_limit(limit_s), cutting_after(cut_s):
            outcome = self._adapter.measure(config)
        duration_s = time.monotonic() - started_s
        self._may_restart = outcome is None or outcome.status != "ok"
        self._is_warm = not self._may_restart or (self._is_warm and not self._stays_warm)
        if not self._may_restart and duration_s < self._quickest[0]:
            self._quickest = duration_s, config
        if outcome and outcome.was_cut and self._stays_warm:
            self._warm_up(None if limit_s is None else max(limit_s - duration_s, 0))
        return Run(outcome or self._overdue(limit_s or 0), started_at, duration_s, outcome is None)

    def close(self) -> None:
        if self._adapter:
            with uninterrupted():
                self._adapter.close()

    def _warm_up(self, limit_s: float | None) -> None:
        """A cut ended the process. Its successor's first run would be slow, through no fault of its settings."""
        assert self._adapter
        started_s = time.monotonic()
        with suppress(Overdue), time_limit(limit_s):
            self._is_warm = self._adapter.measure(self._quickest[1]).status == "ok"
        self._recovery_s, self._may_restart = time.monotonic() - started_s, not self._is_warm

    def _overdue(self, limit_s: float) -> Outcome:
        """The limit is a lower bound on `wall_time` only where the trial is one run and nothing else."""
        system = self._query.system
        is_bare = (
            isinstance(system, CommandSystem | PythonSystem)
            and not (system.warmup or self._query.sweep or self._query.workloads)
            and not (
                isinstance(system, CommandSystem)
                and (system.prepare or system.check or system.service or system.profile or system.commit_option)
            )
        )
        detail = f"The trial had not ended after {limit_s:.3g} s, and was stopped to keep to the time budget."
        return Outcome("timeout", {"wall_time": limit_s} if is_bare else {}, detail)


def _stays_warm(query: Query) -> bool:
    """Whether one process serves trial after trial, with no warm-up of its own before each."""
    match system := query.system:
        case CommandSystem() if system.service and not system.service.fresh:
            return not system.warmup and set(server_options(system, query.space.options)) <= set(system.service.live)
        case PythonSystem():
            return not system.warmup
    return False


class SubprocessExecutor:
    """In a process of its own."""

    def __init__(self, env: Variables | None = None) -> None:
        self._process, self._link = start_python(["-P", "-m", f"{__package__}.executor_main"], env or {})

    def open(self, query: Query) -> None:
        self._exchange(query)

    def measure(self, config: Config, limit_s: float | None, cut_s: float = math.inf) -> Run:
        run = self._exchange((dict(config), limit_s, cut_s))
        assert isinstance(run, Run)
        return run

    def close(self) -> None:
        with suppress(OSError):  # which wakes a thread that is listening
            self._link.shutdown(socket.SHUT_RDWR)
        self._link.close()
        with uninterrupted():
            self._process.wait()

    def _exchange(self, message: object) -> object:
        self._link.send_message(message)
        try:
            reply = self._link.receive_message()
        except EOFError:
            raise WorkerLostError(Exit(self._process.wait()).describe("Its process")) from None
        if isinstance(reply, UnicornError):
            raise reply
        return reply
