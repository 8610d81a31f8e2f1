"""Keep a server at the configuration of each trial, with no more restarts than its options need."""

from __future__ import annotations

import time
from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from unicorn.errors import MeasurementError
from unicorn.measure.service import probes
from unicorn.measure.service.daemons import Events
from unicorn.measure.service.site import Commands, Daemon
from unicorn.measure.service.stats import Series, read_stats
from unicorn.measure.signals import uninterrupted
from unicorn.query.space import Config
from unicorn.query.systems import Service
from unicorn.query.units import Quantity

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.01, 0.5
STRANGER_PATIENCE_S = 2.0


class Server:
    """Each method that returns text returns what went wrong, if anything did."""

    def __init__(self, service: Service, options: Collection[str], commands: Commands, folder: Path) -> None:
        """`options` are those that reach the server, and `commands` stand at the defaults."""
        self._service, self._options, self._commands, self._folder = service, options, commands, folder
        self._site = commands.site
        self._group = self._site.group()
        self._log = self._site.new_folder("log") / "server.log"
        self._daemon: Daemon | None = None
        self._write_files()
        if problem := commands.set_up("The service's `setup`", service.setup):
            raise MeasurementError(problem)
        if not self._not_ready(min(STRANGER_PATIENCE_S, service.timeout_s)):
            raise MeasurementError(
                "The service's `ready` succeeds before the server was started, so another server would be measured. "
                "Stop that one, or listen on `{port}` or a socket in `{service_dir}`."
            )

    def stop_unless_it_suits(self, config: Config) -> None:
        needs_restart = self._changed(config) - set(self._service.live)
        if self._daemon and (needs_restart or self.crash() or self._not_ready(self._service.timeout_s)):
            self.stop()

    def bring_to(self, config: Config) -> str:
        changed, self._commands = self._changed(config), self._commands.at(config)
        if self._daemon and not changed:
            return ""
        self._write_files()
        if self._service.stop:
            self._site.register_at_exit("stop", self._commands.launch(self._service.stop))
        if self._daemon is None:
            with uninterrupted():  # or nobody would stop it
                self._daemon = self._site.start(self._commands.launch(self._service.start), self._log)
        elif problem := self._commands.hook("The service's `reload`", self._service.reload, self._group):
            return problem
        return self._await_ready()

    def crash(self) -> str:
        ended = self._daemon.ended() if self._daemon else None
        return f"The server {ended.describe()}." if ended and not ended.succeeded else ""

    def stats(self) -> dict[Series, Quantity]:
        if not self._service.stats:
            return {}
        text = probes.ask(self._commands, self._service.stats, self._group, self._service.timeout_s)
        try:
            return read_stats(text, self._service)
        except ValueError as error:
            raise probes.NoAnswer(
                f"is not Prometheus text ({error}). For another form, add `counters` or `gauges`."
            ) from None

    def watch(self) -> AbstractContextManager[Events]:
        assert self._daemon
        return self._daemon.watch()

    def output(self) -> str:
        return self._site.tail(self._log)

    def forget_output(self) -> None:
        self._site.write(self._log.parent, {self._log.name: ""})

    @uninterrupted()
    def stop(self) -> None:
        daemon, self._daemon = self._daemon, None
        if daemon is None:
            return
        try:
            with suppress(MeasurementError):  # whatever becomes of `stop`, the processes are ended next
                group = daemon.group_for_stop() or self._group
                self._commands.hook("The service's `stop`", self._service.stop, group, keep_background=False)
                self._site.unregister_at_exit("stop")
        finally:
            daemon.close()

    def _changed(self, config: Config) -> set[str]:
        return {name for name in self._options if config[name] != self._commands.config[name]}

    def _write_files(self) -> None:
        self._site.write(self._folder, self._commands.files(self._service.files))

    def _not_ready(self, timeout_s: float) -> str:
        try:
            probes.ask(self._commands, self._service.ready, self._group, timeout_s)
        except probes.NoAnswer as error:
            return str(error)
        return ""

    def _await_ready(self) -> str:
        deadline_s, pause_s = time.monotonic() + self._service.timeout_s, FIRST_PAUSE_S
        while reason := self._not_ready(max(deadline_s - time.monotonic(), LONGEST_PAUSE_S)):
            if crash := self.crash():
                return crash
            if time.monotonic() >= deadline_s:
                return f"The server was not ready within {self._service.timeout_s:g} s: `ready` {reason}"
            time.sleep(pause_s)
            pause_s = min(1.5 * pause_s, LONGEST_PAUSE_S)
        return ""
