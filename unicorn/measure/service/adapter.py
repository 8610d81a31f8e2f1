"""The adapter of a command that has a `service`, `settings` or a `prefix`."""

from __future__ import annotations

import socket
from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from unicorn.errors import MeasurementError
from unicorn.measure.adapter import Outcome
from unicorn.measure.output import OutputReader
from unicorn.measure.readers import Reader, with_readings
from unicorn.measure.service.journal import Journal
from unicorn.measure.service.probes import NoAnswer
from unicorn.measure.service.server import Server
from unicorn.measure.service.settings import Settings
from unicorn.measure.service.shell import PATIENCE_S
from unicorn.measure.service.site import Commands, Site
from unicorn.measure.service.stats import readings_between
from unicorn.measure.signals import Overdue, uninterrupted
from unicorn.query.placeholders import server_options
from unicorn.query.space import Config, Space
from unicorn.query.systems import Arguments, CommandSystem


class ServiceAdapter:
    def __init__(
        self,
        system: CommandSystem,
        space: Space,
        named: Collection[str] = (),
        first_folders: Sequence[str] = (),
        files_to_copy: dict[str, str] | None = None,
        readers: Sequence[Reader] = (),
    ) -> None:
        """`named` are the readings that the query names. Commands run in a new folder of `files_to_copy`, if any."""
        self._system, self._named, self._readers = system, named, readers
        self._output = OutputReader(system.metrics)
        self._server: Server | None = None
        service, defaults = system.service, space.complete({})
        with ExitStack() as held:  # closes in reverse: the server stops, settings go back, the sites close
            journal = held.enter_context(closing(Journal(system)))

            def open_site(prefix: Arguments) -> Site:
                site = held.enter_context(closing(Site(prefix, system.folder, first_folders, journal.descriptors)))
                site.folder = site.new_folder("system", files_to_copy) if files_to_copy else system.folder
                return site

            site = server_site = open_site(system.prefix)
            if service and service.prefix not in ((), system.prefix):
                server_site = open_site(service.prefix)
            folder = server_site.new_folder("service") if service else Path()  # private before any hook writes there
            names = {"service_dir": str(folder), "port": str(_free_port())} if service else {}
            self._commands = Commands(site, space, system.env, system.timeout_s, names, defaults)
            # A hook that fails ends its process group, and what `prepare` started must last until `cleanup`.
            self._prepare_group, self._command_group, self._hook_group = site.group(), site.group(), site.group()
            if system.setup and (problem := self._trial(defaults)[1].set_up("The `setup` hook", system.setup)):
                raise MeasurementError(problem)
            setting_commands = Commands(server_site, space, {}, PATIENCE_S, names, defaults)
            self._settings = Settings(system.settings, setting_commands, journal)
            held.callback(self._settings.restore)
            if service:
                commands = Commands(server_site, space, service.env, service.timeout_s, names, defaults)
                self._server = Server(service, server_options(system, space.options), commands, folder)
                held.callback(self._server.stop)
            self._held = held.pop_all()

    def measure(self, config: Config) -> Outcome:
        if self._server is None:
            problem = self._settings.apply(config)
            return Outcome("failed", detail=problem) if problem else self._warm_up_and_run(config)
        self._server.stop_unless_it_suits(config)
        self._server.forget_output()
        try:
            problem = self._settings.apply(config) or self._server.bring_to(config)
            outcome = Outcome("failed", detail=problem) if problem else self._warm_up_and_run(config)
        except Overdue:
            self._server.stop()
            raise
        if outcome.status == "ok":
            return outcome
        output = self._server.output()
        self._server.stop()  # nobody knows what state it is in
        return replace(outcome, detail=f"{outcome.detail}\nThe server's output ends:\n{output}") if output else outcome

    def close(self) -> None:
        self._held.close()

    def _warm_up_and_run(self, config: Config) -> Outcome:
        for left in reversed(range(self._system.warmup + 1)):
            folder, commands = self._trial(config)
            try:
                outcome = with_readings(self._run_and_check(commands), self._readers, commands.fill)
            finally:
                problem = self._clean_up(commands, folder)
            if problem and outcome.status == "ok":
                outcome = replace(outcome, status="failed", detail=problem)
            if left and outcome.status != "ok":
                return replace(outcome, detail=f"In a warm-up run: {outcome.detail}")
        return outcome

    def _trial(self, config: Config) -> tuple[Path, Commands]:
        site = self._commands.site
        folder = site.name_folder("trial")
        commands = self._commands.at(config, trial_dir=str(folder))
        site.write(folder, commands.files(self._system.files))
        return folder, commands

    @uninterrupted()
    def _clean_up(self, commands: Commands, folder: Path) -> str:
        if not commands.site.is_reachable:
            return ""
        problem = commands.hook("The `cleanup` hook", self._system.cleanup, self._hook_group)
        if self._system.check or self._system.cleanup:
            self._hook_group.end_background()
        if self._system.prepare:
            self._prepare_group.end_background()
        commands.site.remove(folder)
        return problem

    def _run_and_check(self, commands: Commands) -> Outcome:
        if problem := commands.hook("The `prepare` hook", self._system.prepare, self._prepare_group):
            return Outcome("failed", detail=problem)
        try:
            outcome = self._load(commands, self._server) if self._server else self._run(commands)
        except NoAnswer as error:
            return Outcome("failed", detail=f"The service's `stats` {error}")
        if outcome.status == "ok" and (
            problem := commands.hook("The `check` hook", self._system.check, self._hook_group)
        ):
            return replace(outcome, status="failed", detail=problem)
        return outcome

    def _run(self, commands: Commands, *, is_load: bool = False) -> Outcome:
        with self._output.capture() as output:
            launch = commands.launch(self._system.command)
            ended = self._command_group.run(launch, output.stdout.feed, output.stderr.feed, watched=True)
            if is_load:  # the server is the system, so the usual names are kept for it
                kept = {"wall_time": "wall_time", "cpu_time": "load_cpu_time"}
                ended = replace(ended, readings={kept[n]: value for n, value in ended.readings.items() if n in kept})
            return self._output.outcome(output, ended)

    def _load(self, commands: Commands, server: Server) -> Outcome:
        before = server.stats()
        with server.watch() as events_so_far:
            outcome = self._run(commands, is_load=True)
            events = events_so_far()
        if crash := server.crash():
            return Outcome("failed", detail=f"{crash}\n{outcome.detail}".rstrip())
        if outcome.status != "ok":
            return outcome
        after = server.stats()
        readings = {**readings_between(before, after, self._named), **events, **outcome.readings}
        units = {series.name: quantity.unit for series, quantity in after.items() if quantity.unit}
        return replace(outcome, readings=readings, units={**units, **outcome.units})


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
