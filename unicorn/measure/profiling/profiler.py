"""`profile: true`. Where sampling would bias a run, the readings are an unprofiled run's, and the stacks its twin's."""

from __future__ import annotations

import logging
import math
import os
import shutil
import struct
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from unicorn.errors import MeasurementError
from unicorn.measure.adapter import Outcome
from unicorn.measure.cutting import cutting_after
from unicorn.measure.processes.compiling import preloading
from unicorn.measure.processes.launch import Launch
from unicorn.measure.processes.site import Site
from unicorn.measure.profiling import sampler
from unicorn.measure.profiling.functions import FunctionEvents, built_in_s, running_s, undisturbed_s
from unicorn.measure.profiling.stacks import Stacks, scaled_to
from unicorn.measure.templates import Commands
from unicorn.query.builtin_readings import BUILT_IN_UNITS
from unicorn.query.placeholders import LITERAL

LIGHT_SHARE = 0.025  # of a run, that sampling may cost
TWIN_PATIENCE = 2.0  # times the timeout
TELLING_CPU_S, LEAST_SEEN_SHARE = 0.2, 0.1
TWINS = "Profiling would change this command's readings, so each trial now has a second run, for the profile."
_REMEDY = "A profiler of your own can take its place: have it write folded stacks, and name them under `stacks`."
_NAME_INLINED_METHODS = "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"
_INTERPRETER_SEGMENT = 3


class Recording:
    """Of one profiled run."""

    def __init__(self, library: str, *, is_twin: bool = False) -> None:
        self._library, self._is_twin = library, is_twin
        self._stacks: Stacks = {}
        self.cpu_s = self.cost_s = 0.0
        self.has_worked = False

    def run(self, run_command: Callable[[Commands[Site]], Outcome], commands: Commands[Site]) -> Outcome:
        if self._is_twin and commands.timeout_s:
            commands = replace(commands, timeout_s=TWIN_PATIENCE * commands.timeout_s)
        added = {"LD_PRELOAD": self._library, "_JAVA_OPTIONS": f"-agentpath:{self._library} {_NAME_INLINED_METHODS}"}
        env = {name: _after_own(commands, name, value) for name, value in added.items()}
        with closing(sampler.SampleLog()) as log:
            outcome = run_command(replace(commands, env={**commands.env, **env, "UNICORN_SAMPLES": log.path}))
            used_s = built_in_s(outcome, "user_time", "system_time") or built_in_s(outcome, "cpu_time")
            self.cost_s, self.cpu_s = log.cost_s(), used_s - log.background_s()
            if outcome.status == "ok":
                self._stacks, self.has_worked = log.stacks(commands.folder), True
        return outcome

    @property
    def is_blind(self) -> bool:
        return self.cpu_s > TELLING_CPU_S and sum(self._stacks.values()) < LEAST_SEEN_SHARE * self.cpu_s

    def stacks(self, measured: Outcome) -> Stacks:
        """In seconds of that run. The time that the sampler did not see is no function's."""
        seen_s = sum(self._stacks.values())
        return self._stacks and scaled_to(self._stacks, running_s(measured) * seen_s / max(self.cpu_s, seen_s))


class Profiler:
    def __init__(self, functions: FunctionEvents) -> None:
        """Raises if this machine lacks a tool."""
        self._functions = functions
        self._has_worked = self._needs_twins = self._is_cpu_at_stake = False
        self._library = preloading(sampler.SOURCE, "`profile`")["LD_PRELOAD"].split()[-1]
        if not (shutil.which("nm") and shutil.which("addr2line")):
            raise MeasurementError("`profile` names functions with `nm` and `addr2line`. Install binutils.")

    def protect(self, objectives: Collection[str]) -> None:
        """Sampling is light in time alone: it also adds memory and page faults, for example."""
        self._needs_twins = any(BUILT_IN_UNITS.get(name, "s") != "s" for name in objectives)
        self._is_cpu_at_stake = any(name in BUILT_IN_UNITS and name != "wall_time" for name in objectives)

    def check_program(self, launch: Launch) -> None:
        """Once `setup` may have built it."""
        name, path = launch.arguments[0], launch.environment().get("PATH", os.defpath)
        program = Path(launch.folder or "", name) if "/" in name else shutil.which(name, path=path)
        if program and _is_static(Path(program)):
            raise MeasurementError(f"`profile` cannot enter {name}, which is static. Link it dynamically. {_REMEDY}")

    def measure(self, run: Callable[[Recording | None], Outcome]) -> Outcome:
        """`run` makes one run of the trial, with its hooks."""
        recording = None
        if not self._needs_twins:
            outcome = run(recording := Recording(self._library))
            if outcome.status in ("ok", "timeout") and self._is_light(recording, outcome):
                return self._with_functions(outcome, recording)
        # A failure may be the profiler's doing, so it too is tried without.
        if (outcome := run(None)).status != "ok":
            return outcome
        if not self._needs_twins:
            logging.getLogger(__name__).info(TWINS)
            self._needs_twins = True
        if not (recording and recording.has_worked):
            with cutting_after(math.inf):
                twin = run(recording := Recording(self._library, is_twin=True))
                if not recording.has_worked:  # once may be chance
                    twin = run(recording)
            if not (recording.has_worked or self._has_worked):
                raise MeasurementError(f"The command works, but not under `profile`. {_REMEDY}\n{twin.detail}")
        return self._with_functions(outcome, recording)

    def _is_light(self, recording: Recording, outcome: Outcome) -> bool:
        """Several threads share the cost, and a busy machine stretches it as it does the run."""
        whole_s = max(recording.cpu_s, 0.0 if self._is_cpu_at_stake else undisturbed_s(outcome))
        return recording.cost_s <= LIGHT_SHARE * whole_s

    def _with_functions(self, outcome: Outcome, recording: Recording) -> Outcome:
        if not recording.has_worked:
            return outcome
        if recording.is_blind and not self._has_worked:
            raise MeasurementError(
                "`profile` saw next to nothing of the run. It cannot enter a program that is static, written in Go, "
                f"or started without Unicorn's environment or as another user. {_REMEDY}"
            )
        self._has_worked = True
        return self._functions.added(outcome, recording.stacks(outcome))


def _after_own(commands: Commands[Site], name: str, value: str) -> str:
    """As a template, in which only what the query wrote is filled."""
    own = commands.env.get(name, f"{LITERAL}{os.environ.get(name, '')}{LITERAL}")
    return f"{own} {LITERAL}{value}{LITERAL}"


def _is_static(program: Path) -> bool:
    """A 64-bit ELF file that names no dynamic loader."""
    with suppress(OSError, ValueError, struct.error), program.open("rb") as file:
        head = file.read(4096)
        magic, start, size, count = struct.unpack_from("=5s27xQ14xHH", head)
        kinds = (struct.unpack_from("=I", head, start + size * index)[0] for index in range(count))
        return magic == b"\x7fELF\x02" and _INTERPRETER_SEGMENT not in kinds
    return False
