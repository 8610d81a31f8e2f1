"""The adapter of a command that has a `service`, `settings` or a `prefix`."""

from __future__ import annotations

import socket
from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from unicorn.errors import MeasurementError
from unicorn.measure.adapter import Outcome
from unicorn.measure.command import CommandAdapter
from unicorn.measure.processes.launch import Exit
from unicorn.measure.processes.shell import PATIENCE_S
from unicorn.measure.processes.site import ShellSite, Site
from unicorn.measure.readers import Reader
from unicorn.measure.service.server import Server
from unicorn.measure.service.settings import Journal, Settings
from unicorn.measure.signals import Overdue
from unicorn.measure.templates import Commands
from unicorn.query.builtin_readings import LOST_SHARE, WALL_TIME_PARTS
from unicorn.query.placeholders import server_options
from unicorn.query.space import Config, Space
from unicorn.query.spec import Query
from unicorn.query.systems import Arguments, CommandSystem

# The usual names are kept for the server. The wall time is split over the threads of both.
LOAD_READINGS = {name: name for name in ("wall_time", *WALL_TIME_PARTS, LOST_SHARE)} | {"cpu_time": "load_cpu_time"}


class ServiceAdapter(CommandAdapter):
    def __init__(
        self,
        system: CommandSystem,
        query: Query,
        readers: Sequence[Reader],
        first_folders: Sequence[str],
        named_readings: Collection[str],
    ) -> None:
        self._named_readings, self._query = named_readings, query
        self._server: Server | None = None
        super().__init__(system, query.space, readers, first_folders)

    def measure(self, config: Config) -> Outcome:
        if (server := self._server) is None:
            problem = self._settings.apply(config)
            return Outcome("failed", detail=problem) if problem else super().measure(config)
        server.stop_unless_it_suits(config)
        server.forget_output()
        try:
            problem = self._settings.apply(config) or server.bring_to(config)
            outcome = Outcome("failed", detail=problem) if problem else super().measure(config)
        except Overdue:
            server.stop()
            raise
        if outcome.status == "ok":
            return outcome
        output = server.output()
        server.stop()  # nobody knows what state it is in
        return replace(outcome, detail=f"{outcome.detail}\nThe server's output ends:\n{output}") if output else outcome

    def _open(self, held: ExitStack, space: Space, first_folders: Sequence[str]) -> None:
        """`held` closes in reverse: the server stops, settings go back, and the sites close."""
        system, service, defaults = self._system, self._system.service, space.complete({})
        journal = held.enter_context(closing(Journal(system)))

        load_side = server_side = reach(held, self._query, system.prefix, first_folders, journal.locks)
        if service and service.prefix not in ((), system.prefix):
            server_side = reach(held, self._query, service.prefix, first_folders, journal.locks)
        folder = server_side.site.scratch / "service-1"
        if service:
            server_side.write(folder, {})  # private before any hook writes there
        names = {"service_dir": str(folder), "port": str(_free_port())} if service else {}
        if not self._query.own_command:
            self._set_up(replace(load_side, names=names))
        self._settings = Settings(system.settings, replace(server_side, names=names, timeout_s=PATIENCE_S), journal)
        held.callback(self._settings.restore)
        if service:
            commands = replace(server_side, names=names, env=service.env, timeout_s=service.timeout_s)
            self._server = Server(service, server_options(system, space.options), commands, folder)
            held.callback(self._server.stop)
        if self._query.own_command:  # its `setup` may load data, so the server is up
            if self._server and system.setup and (problem := self._server.bring_to(defaults)):
                raise MeasurementError(f"At the options' defaults, for `setup`: {problem}\n{self._server.output()}")
            self._set_up(replace(load_side, names=names, folder=system.folder))

    def _run_command(self, commands: Commands[Site]) -> Outcome:
        run = super()._run_command
        return self._server.under_load(lambda: run(commands), self._named_readings) if self._server else run(commands)

    def _named(self, ended: Exit) -> Exit:
        of_load = {LOAD_READINGS[name]: value for name, value in ended.readings.items() if name in LOAD_READINGS}
        return replace(ended, readings=of_load) if self._server else ended


def reach(
    held: ExitStack, query: Query, prefix: Arguments, first_folders: Sequence[str], locks: Sequence[int] = ()
) -> Commands[ShellSite]:
    """Commands at the defaults, in the ready system's folder if there is one. `held` closes their site."""
    system = query.system
    assert isinstance(system, CommandSystem)
    site, folder = held.enter_context(closing(ShellSite(prefix, system.folder, locks))), query.ready_folder
    if folder and system.prefix:  # the far side does not have its scripts
        texts, folder = _texts_in(folder), site.scratch / "system-1"
        site.write(folder, texts)
    return Commands(site, folder or system.folder, first_folders, query.space, query.space.complete({}))


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _texts_in(folder: Path) -> dict[str, str]:
    texts = {}
    for path in folder.rglob("*"):
        with suppress(OSError, UnicodeDecodeError):  # a folder, or a binary file such as compiled Python
            if "\0" not in (text := path.read_text(encoding="utf-8")):
                texts[str(path.relative_to(folder))] = text
    return texts
