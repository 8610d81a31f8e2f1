"""The `command` adapter: each trial runs a program, between its hooks, in a fresh folder."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from unicorn.errors import InputError
from unicorn.measure.adapter import Outcome, after_warm_up
from unicorn.measure.cutting import deadline_s, with_cut_named
from unicorn.measure.output import OutputReader
from unicorn.measure.processes.launch import Exit
from unicorn.measure.processes.site import Site
from unicorn.measure.processes.supervisor import Supervisor
from unicorn.measure.profiling.folded import WrittenStacks
from unicorn.measure.profiling.functions import FunctionEvents
from unicorn.measure.profiling.jvm_counters import JvmCounters
from unicorn.measure.profiling.profiler import Profiler, Recording
from unicorn.measure.readers import Reader
from unicorn.measure.signals import uninterrupted
from unicorn.measure.templates import Commands
from unicorn.query.space import Config, Space
from unicorn.query.spec import WORKLOAD
from unicorn.query.systems import CommandSystem


class CommandAdapter:
    def __init__(
        self, system: CommandSystem, space: Space, readers: Sequence[Reader] = (), first_folders: Sequence[str] = ()
    ) -> None:
        """`first_folders` go in front of the PATH."""
        self._system, self._readers = system, readers
        self._output, self._runs = OutputReader(system.metrics), count(1)
        self._functions = FunctionEvents()
        self.profiler = Profiler(self._functions) if system.profile else None
        with ExitStack() as held:
            self._open(held, space, first_folders)
            self._held = held.pop_all()

    def measure(self, config: Config) -> Outcome:
        return after_warm_up(self._run, config, self._system.warmup, self._run_profiled)

    def close(self) -> None:
        self._held.close()

    def _open(self, held: ExitStack, space: Space, first_folders: Sequence[str]) -> None:
        site = held.enter_context(closing(Site()))
        self._set_up(Commands(site, self._system.folder, first_folders, space, space.complete({})))

    def _set_up(self, commands: Commands[Site]) -> None:
        self._commands = replace(commands, env=self._system.env, timeout_s=self._system.timeout_s)
        if self._system.setup:
            self._in_new_folder(commands.config)[1].set_up("The `setup` hook", self._system.setup, "setup")
        if self.profiler:
            self.profiler.check_program(self._commands.launch(self._system.command))

    def _in_new_folder(self, config: Config) -> tuple[Path, Commands[Site]]:
        folder = self._commands.site.scratch / f"trial-{next(self._runs)}"
        commands = self._commands.at(config, trial_dir=str(folder))
        commands.write(folder, self._system.files)
        return folder, commands

    def _run_profiled(self, config: Config) -> Outcome:
        return self.profiler.measure(partial(self._run, config)) if self.profiler else self._run(config)

    def _run(self, config: Config, recording: Recording | None = None) -> Outcome:
        folder, commands = self._in_new_folder(config)
        try:
            outcome = self._run_and_check(commands, recording)
        finally:
            problem = self._clean_up(commands, folder)
        return replace(outcome, status="failed", detail=problem) if problem and outcome.status == "ok" else outcome

    def _run_and_check(self, commands: Commands[Site], recording: Recording | None) -> Outcome:
        # What `prepare` starts must last until `cleanup`, even if `check` fails, so it has a group of its own.
        if problem := commands.hook("The `prepare` hook", self._system.prepare, "prepare"):
            return Outcome("failed", detail=problem)
        stacks = self._system.stacks and WrittenStacks(self._system.stacks, commands)
        outcome = recording.run(self._run_command, commands) if recording else self._run_command(commands)
        if outcome.status != "ok":
            return outcome
        if problem := commands.hook("The `check` hook", self._system.check, "hooks"):
            return replace(outcome, status="failed", detail=problem)
        try:
            for read in self._readers:  # the system's own readings win where a name is the same
                outcome = replace(outcome, readings={**read(commands.fill), **outcome.readings})
            return self._functions.added(outcome, stacks.of(outcome)) if stacks else outcome
        except InputError as error:
            return replace(outcome, status="invalid", detail=str(error))

    def _run_command(self, commands: Commands[Site]) -> Outcome:
        command = self._system.workload_commands.get(str(commands.config.get(WORKLOAD)), self._system.command)
        launch, group = commands.launch(command), commands.site.group("command")
        launch = replace(launch, timeout_s=deadline_s(commands.timeout_s))
        with self._output.capture() as output:
            with self._count_in_jvms(commands.site) as jvms:
                ended = group.run(launch, output.stdout.feed, output.stderr.feed, watched=True)
            outcome = with_cut_named(self._output.outcome(output, self._named(ended)), commands.timeout_s)
        if outcome.status == "failed":
            lines = outcome.detail.split("\n")
            lines[1:1] = commands.filling.hints(self._system.command)
            outcome = replace(outcome, detail="\n".join(lines))
        return outcome.with_times(jvms.readings(ended.readings.get("wall_time", 0))) if jvms else outcome

    def _count_in_jvms(self, site: Site) -> JvmCounters | nullcontext[None]:
        """Like other built-in readings, these are the server's if there is one."""
        if self._system.prefix or ((service := self._system.service) and service.prefix):
            return nullcontext()
        group = site.group("server" if service else "command")
        assert isinstance(group, Supervisor)
        return JvmCounters(group.pid)

    def _named(self, ended: Exit) -> Exit:
        """With its built-in readings under the names that the trial keeps."""
        return ended

    @uninterrupted()
    def _clean_up(self, commands: Commands[Site], folder: Path) -> str:
        site, system = commands.site, self._system
        if not site.is_reachable:
            return ""
        problem = commands.hook("The `cleanup` hook", system.cleanup, "hooks")
        if system.check or system.cleanup:
            site.group("hooks").end_background()
        if system.prepare:
            site.group("prepare").end_background()
        site.remove(folder)
        return problem
