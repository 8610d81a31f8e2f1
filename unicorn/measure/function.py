"""The `python` adapter: each trial calls a function in a long-lived worker process."""

from __future__ import annotations

import json
import math
import sys
import time
from collections.abc import Collection
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from unicorn.errors import InputError, MeasurementError
from unicorn.measure import cutting
from unicorn.measure.adapter import Outcome, Status, after_warm_up
from unicorn.measure.events.watch import RunWatch
from unicorn.measure.processes.launch import Exit, Launch, Link
from unicorn.measure.processes.streams import TAIL_BYTES, OutputPipe, Tail, pump_until, readable
from unicorn.measure.processes.supervisor import Supervisor
from unicorn.query.builtin_readings import (
    BUILT_IN_UNITS,
    FUNCTION_READINGS,
    LOST_SHARE,
    SURROUNDINGS_UNITS,
    WALL_TIME_PARTS,
)
from unicorn.query.space import Config
from unicorn.query.systems import PythonSystem

MIN_IMPORT_TIMEOUT_S = 120.0  # a trial's timeout is no guide to how long its libraries take to load
EXIT_GRACE_S = 1.0  # for an idle worker's exit handlers


class FunctionAdapter:
    def __init__(self, system: PythonSystem, named_readings: Collection[str]) -> None:
        self._system = system
        self._wanted = [name for name in (*FUNCTION_READINGS, *SURROUNDINGS_UNITS) if name in named_readings]
        self._supervisor, self._tail = Supervisor(), Tail()
        self._worker: ExitStack | None = None  # closing it ends the worker
        self._start_worker()

    def measure(self, config: Config) -> Outcome:
        return after_warm_up(self._call, config, self._system.warmup)

    def close(self) -> None:
        if worker := self._worker:
            self._worker = None
            with worker:
                self._link.close()
                readable([self._supervisor.fileno()], EXIT_GRACE_S)

    def _call(self, config: Config) -> Outcome:
        if self._worker is None:
            self._start_worker()
        assert self._worker
        self._tail.clear()
        is_watched, is_timed = any(name != "cpu_time" for name in self._wanted), "wall_time" in self._wanted
        with self._worker as worker:  # only a worker that has replied is kept
            self._worker = None
            with RunWatch(self._supervisor.pid) if is_watched else nullcontext() as watch:
                self._link.send_message(json.loads(json.dumps(dict(config))))  # plain values, with none of numpy's
                reply = self._await_reply(cutting.deadline_s(self._system.timeout_s))
                if watch:
                    watch.end()
                around = watch.readings() if watch else {}
            if isinstance(reply, Exit) and reply.timed_out:
                lost = watch.lost_share(reply.readings["wall_time"]) if watch else {}
                outcome = Outcome(
                    "timeout", {**reply.readings, **lost}, reply.describe("The function", self._tail.text())
                )
                outcome = cutting.with_cut_named(outcome, self._system.timeout_s)
                return replace(outcome, readings={}) if outcome.was_cut and not is_timed else outcome
            if isinstance(reply, Exit):
                return Outcome("failed", detail=reply.describe("The function's process", self._tail.text()))
            self._worker = worker.pop_all()
        status, content = reply
        if status != "ok":
            return Outcome(status, detail=content)
        measured, own = content
        wanted = self._wanted
        if is_timed and "wall_time" not in own:
            wanted = [*wanted, *WALL_TIME_PARTS, LOST_SHARE]
        if "peak_memory" in measured:  # the worker knows only its own
            measured["peak_memory"] = max(measured["peak_memory"], around.get("peak_memory", 0))
        measured = around | measured
        measured |= watch.split(measured) if watch else {}
        measured = {name: measured[name] for name in wanted if name in measured}
        return Outcome("ok", measured | own, units={name: "" for name in own if name in BUILT_IN_UNITS})

    def _start_worker(self) -> None:
        system, script = self._system, Path(__file__).with_name("worker_main.py")
        launch = Launch([sys.executable, "-P", "-u", str(script), system.target, *self._wanted], system.folder)
        self._tail.clear()
        self._output, (self._link, far_end) = OutputPipe(self._tail.feed), Link.pair()
        with ExitStack() as worker:
            for part in (self._output, self._supervisor, self._link):
                worker.enter_context(closing(part))
            with far_end:
                self._supervisor.start(launch, [far_end.fileno(), self._output.writer, self._output.writer])
            reply = self._await_reply(system.timeout_s and max(system.timeout_s, MIN_IMPORT_TIMEOUT_S))
            failure = f"Cannot import `{system.target}`:"
            if isinstance(reply, Exit):
                raise MeasurementError(reply.describe(f"{failure} its process", self._tail.text()))
            status, reason = reply
            if status == "invalid":
                raise InputError(f"{failure} {reason}")
            if status == "failed":
                raise MeasurementError(f"{failure}\n{reason}")
            self._worker = worker.pop_all()

    def _await_reply(self, timeout_s: float | None) -> tuple[Status, Any] | Exit:
        began_s, link, ending = time.monotonic(), self._link.fileno(), self._supervisor.fileno()
        deadline_s = began_s + (math.inf if timeout_s is None else timeout_s)
        if link in pump_until([link, ending], [self._output], deadline_s):
            with suppress(EOFError):
                status, content = self._link.receive_message()
                return status, _end_of(content) if status == "failed" else content
        pump_until([ending], [self._output], deadline_s)
        return self._supervisor.ended() or Exit(timed_out=True, readings={"wall_time": time.monotonic() - began_s})


def _end_of(traceback: str) -> str:
    return Tail(traceback.encode(errors="replace")[-TAIL_BYTES:]).text()
