"""Keep a server at the configuration of each trial, with no more restarts than its options need."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from unicorn.errors import MeasurementError
from unicorn.io.units import Quantity
from unicorn.measure.adapter import Outcome
from unicorn.measure.processes.site import ShellSite
from unicorn.measure.service.probes import NoAnswer, ask
from unicorn.measure.service.stats import Series, read_stats, readings_between
from unicorn.measure.signals import uninterrupted
from unicorn.measure.templates import Commands
from unicorn.query.space import Config
from unicorn.query.systems import Service

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.01, 0.5
STRANGER_PATIENCE_S = 2.0


class Server:
    """Each method that returns text returns what went wrong, if anything did."""

    def __init__(self, service: Service, options: Collection[str], commands: Commands[ShellSite], folder: Path) -> None:
        """`options` are those that reach the server, and `commands` stand at the defaults."""
        self._service, self._options, self._commands, self._folder = service, options, commands, folder
        self._site, self._log = commands.site, commands.site.scratch / "own" / "server.log"
        self._processes, self._is_started = self._site.group("server"), False
        commands.write(folder, service.files)
        commands.set_up("The service's `setup`", service.setup, "service-setup")
        if not self._not_ready(min(STRANGER_PATIENCE_S, service.timeout_s)):
            raise MeasurementError(
                "The service's `ready` succeeds before the server was started, so another server would be measured. "
                "Stop that one, or listen on `{port}` or a socket in `{service_dir}`."
            )

    def stop_unless_it_suits(self, config: Config) -> None:
        needs_restart = self._service.fresh or self._changed(config) - set(self._service.live)
        if self._is_started and (needs_restart or self._crash() or self._not_ready(self._service.timeout_s)):
            self.stop()

    def bring_to(self, config: Config) -> str:
        changed, self._commands = self._changed(config), self._commands.at(config)
        if self._is_started and not changed:
            return ""
        self._commands.write(self._folder, self._service.files)
        if self._service.stop:
            self._site.register_at_exit("stop", self._commands.launch(self._service.stop))
        if not self._is_started:
            with uninterrupted():  # or nobody would stop it
                self._processes.start_server(self._commands.launch(self._service.start), self._log)
                self._is_started = True
        elif problem := self._commands.hook("The service's `reload`", self._service.reload, "service"):
            return problem
        return self._await_ready()

    def under_load(self, load: Callable[[], Outcome], named_readings: Collection[str]) -> Outcome:
        """The load's outcome, with what the server used and counted in that time."""
        try:
            before = self._stats()
            with self._processes.watch() as events_so_far:
                outcome, events = load(), events_so_far()
            if crash := self._crash():
                return Outcome("failed", detail=f"{crash}\n{outcome.detail}".rstrip())
            if outcome.status != "ok":
                return outcome
            after = self._stats()
        except NoAnswer as error:
            return Outcome("failed", detail=str(error))
        readings = {**readings_between(before, after, named_readings), **events, **outcome.readings}
        units = {series.name: quantity.unit for series, quantity in after.items() if quantity.unit}
        return replace(outcome, readings=readings, units={**units, **outcome.units})

    def output(self) -> str:
        return self._site.tail(self._log)

    def forget_output(self) -> None:
        self._site.write(self._log.parent, {self._log.name: ""})

    @uninterrupted()
    def stop(self) -> None:
        if not self._is_started:
            return
        self._is_started = False
        try:
            with suppress(MeasurementError):  # whatever becomes of `stop`, the processes are ended next
                self._commands.hook("The service's `stop`", self._service.stop, "service", keep_background=False)
                self._site.unregister_at_exit("stop")
        finally:
            self._processes.close()

    def _changed(self, config: Config) -> set[str]:
        return {name for name in self._options if config[name] != self._commands.config[name]}

    def _crash(self) -> str:
        ended = self._processes.ended()
        return ended.describe("The server") if ended and not ended.succeeded else ""

    def _stats(self) -> dict[Series, Quantity]:
        if not self._service.stats:
            return {}
        text = ask(self._commands, "The service's `stats`", self._service.stats, "service")
        try:
            return read_stats(text, self._service)
        except ValueError as error:
            raise NoAnswer(
                f"The service's `stats` is not Prometheus text ({error}). For another form, add `counters` or `gauges`."
            ) from None

    def _not_ready(self, timeout_s: float) -> str:
        try:
            ask(replace(self._commands, timeout_s=timeout_s), "`ready`", self._service.ready, "service")
        except NoAnswer as error:
            return str(error)
        return ""

    def _await_ready(self) -> str:
        deadline_s, pause_s = time.monotonic() + self._service.timeout_s, FIRST_PAUSE_S
        while reason := self._not_ready(max(deadline_s - time.monotonic(), LONGEST_PAUSE_S)):
            if crash := self._crash():
                return crash
            if time.monotonic() >= deadline_s:
                return f"The server was not ready within {self._service.timeout_s:g} s: {reason}"
            time.sleep(pause_s)
            pause_s = min(1.5 * pause_s, LONGEST_PAUSE_S)
        return ""
