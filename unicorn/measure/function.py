"""The `python` adapter: each trial calls a function in a long-lived worker process."""

from __future__ import annotations

import json
import socket
import sys
import time
from collections.abc import Collection
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from unicorn.errors import InputError, MeasurementError
from unicorn.measure.adapter import Outcome
from unicorn.measure.events import Watch
from unicorn.measure.output import Tail
from unicorn.measure.supervisor import Launch, OutputPipe, Supervisor, readable
from unicorn.query.builtin_readings import BUILT_IN_UNITS, FUNCTION_READINGS, SURROUNDINGS_UNITS
from unicorn.query.space import Config
from unicorn.query.systems import PythonSystem

MIN_IMPORT_TIMEOUT_S = 120.0  # a trial's timeout is no guide to how long its libraries take to load
EXIT_GRACE_S = 1.0


class FunctionAdapter:
    def __init__(self, system: PythonSystem, named_readings: Collection[str]) -> None:
        self._system = system
        self._wanted = [name for name in FUNCTION_READINGS if name in named_readings]
        self._surroundings = [name for name in SURROUNDINGS_UNITS if name in named_readings]
        self._worker: _Worker | None = self._start_worker()

    def measure(self, config: Config) -> Outcome:
        for _ in range(self._system.warmup):
            if (outcome := self._call(config)).status != "ok":
                return replace(outcome, detail=f"In a warm-up run: {outcome.detail}")
        return self._call(config)

    def close(self) -> None:
        self._drop_worker(EXIT_GRACE_S)

    def _call(self, config: Config) -> Outcome:
        worker = self._worker = self._worker or self._start_worker()
        is_watched = self._surroundings or "peak_memory" in self._wanted
        try:
            with Watch(worker.root_pid, is_supervisor=True) if is_watched else nullcontext() as watch:
                started = time.perf_counter()
                worker.send(config)
                reply = worker.receive(self._system.timeout_s)
                around = watch.readings() if watch else {}
        except TimeoutError:
            waited_s = time.perf_counter() - started
            self._drop_worker()
            detail = worker.with_output(f"The function timed out after {waited_s:.3g} s.")
            return Outcome("timeout", {"wall_time": waited_s}, detail)
        except _WorkerEndedError as ending:
            self._drop_worker()
            return Outcome("failed", detail=worker.with_output(f"The function's process {ending}."))
        except BaseException:
            self._drop_worker()
            raise
        if "error" in reply:
            return Outcome("failed", detail=reply["error"])
        if "invalid" in reply:
            return Outcome("invalid", detail=reply["invalid"])
        measured, own = reply["measured"], reply["own"]
        measured |= {name: around[name] for name in self._surroundings if name in around}
        if "peak_memory" in measured:  # the worker knows only its own
            measured["peak_memory"] = max(measured["peak_memory"], around.get("peak_memory", 0))
        return Outcome("ok", measured | own, units={name: "" for name in own if name in BUILT_IN_UNITS})

    def _start_worker(self) -> _Worker:
        system = self._system
        script = Path(__file__).with_name("worker_main.py")
        worker = _Worker(Launch([sys.executable, "-P", "-u", str(script), system.target, *self._wanted], system.folder))
        failure = f"Cannot import `{system.target}`:"
        try:
            try:
                reply = worker.receive(system.timeout_s and max(system.timeout_s, MIN_IMPORT_TIMEOUT_S))
            except TimeoutError:
                raise MeasurementError(worker.with_output(f"{failure} it timed out.")) from None
            except _WorkerEndedError as ending:
                raise MeasurementError(worker.with_output(f"{failure} its process {ending}.")) from None
            if "not_found" in reply:
                raise InputError(f"{failure} {reply['not_found']}")
            if "error" in reply:
                raise MeasurementError(f"{failure}\n{reply['error']}")
        except BaseException:
            worker.close(grace_s=0)
            raise
        return worker

    def _drop_worker(self, grace_s: float = 0) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close(grace_s)


class _WorkerEndedError(Exception):
    """Its text says how."""


class _Worker:
    def __init__(self, launch: Launch) -> None:
        self._tail = Tail()
        self._output = OutputPipe(self._tail.feed)
        self._supervisor = Supervisor()
        self._link, far_end = socket.socketpair()
        with far_end:
            self._supervisor.start(launch, far_end.fileno(), self._output.writer, self._output.writer)
        self.root_pid = self._supervisor.pid

    def send(self, config: Config) -> None:
        self._tail.clear()
        with suppress(ConnectionError):  # `receive` will say how the worker ended
            self._link.sendall(json.dumps(dict(config)).encode() + b"\n")

    def receive(self, timeout_s: float | None) -> dict[str, Any]:
        deadline = None if timeout_s is None else time.perf_counter() + timeout_s
        link, ended = self._link.fileno(), self._supervisor.fileno()
        watched = [link, ended, self._output.reader]
        message = b""
        while True:
            ready = readable(watched, None if deadline is None else deadline - time.perf_counter())
            if self._output.reader in ready:
                self._output.pump()
            if link in ready:
                if not (data := self._read_link()):
                    watched.remove(link)
                message += data
                if message.endswith(b"\n"):
                    return dict(json.loads(message))
            elif ended in ready:
                raise _WorkerEndedError(self._supervisor.wait().describe())
            if deadline is not None and time.perf_counter() >= deadline:
                raise TimeoutError

    def with_output(self, message: str) -> str:
        return f"{message}\n{self._tail.text()}".rstrip()

    def close(self, grace_s: float) -> None:
        """`grace_s` lets an idle worker run its exit handlers."""
        self._link.close()
        try:
            if grace_s:
                readable([self._supervisor.fileno()], grace_s)
        finally:
            self._supervisor.close()
            self._output.close()

    def _read_link(self) -> bytes:
        try:
            return self._link.recv(1 << 16)
        except ConnectionError:
            return b""
