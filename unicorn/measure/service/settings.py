"""State outside the process that options set, such as a sysctl, and its way back."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping

from unicorn.errors import MeasurementError
from unicorn.measure.service import probes
from unicorn.measure.service.journal import Journal
from unicorn.measure.service.shell import PATIENCE_S
from unicorn.measure.service.site import Commands
from unicorn.measure.supervisor import Launch
from unicorn.query.space import Config, Value
from unicorn.query.systems import Arguments, Setting

_CHOSEN = re.compile(r"[\w+ -]*\[([\w+-]+)\][\w+ -]*")  # how sysfs shows a choice: always [madvise] never


class Settings:
    def __init__(self, settings: Mapping[str, Setting], commands: Commands, journal: Journal) -> None:
        self._settings, self._commands, self._journal = settings, commands, journal
        self._group = commands.site.group()
        found = {name: self._read(name) for name in settings}
        self._originals = {name: journal.original(name, value) for name, value in found.items()}
        self._changed: dict[str, Value | None] = {}  # None: a change was begun, and may have half happened
        for name in settings:
            if found[name] != self._originals[name]:  # a killed campaign left it so
                self._begin_change(name, found[name])

    def apply(self, config: Config) -> str:
        """Return what went wrong, if anything did."""
        for name in self._settings:
            if self._changed.get(name) == config[name]:
                continue
            self._begin_change(name, self._commands.at(config).fill(f"{{{name}}}"))
            if problem := self._commands.at(config).hook(f"Setting `{name}`", self._setter(name), self._group):
                return problem
            self._changed[name] = config[name]
        return ""

    def restore(self) -> None:
        """In the reverse order of setting. Behind a lost connection, the far shell does it."""
        problems = []
        for name in reversed(list(self._changed) if self._commands.site.is_reachable else ()):
            original, setter = self._original(name), self._setter(name)
            problem = original.hook(f"Restoring `{name}`", setter, self._group)
            if problem and self._read(name) != self._originals[name]:
                problems.append(f"{problem}\nRestore it by hand: {shlex.join(original.launch(setter).arguments)}")
            self._commands.site.unregister_at_exit(self._restore_script_name(name))
        self._changed.clear()
        if problems:
            self._commands.site.unregister_at_exit("restore-done")
            raise MeasurementError("\n".join(problems))
        if self._commands.site.is_reachable:
            self._journal.clear()

    def _begin_change(self, name: str, value: str) -> None:
        site = self._commands.site
        if not self._changed:
            forget = ("sh", "-c", '[ -f "$1" ] && : >"$1"', "sh", str(self._journal.path))
            site.register_at_exit("restore-done", Launch(forget, site.folder))
        if name not in self._changed:
            site.register_at_exit(self._restore_script_name(name), self._original(name).launch(self._setter(name)))
        self._journal.note(name, self._originals[name], value)
        self._changed[name] = None

    def _read(self, name: str) -> str:
        setting = self._settings[name]
        getter = setting.get or ("cat", "--", setting.file)
        try:
            value = probes.ask(self._commands, getter, self._group, PATIENCE_S).removesuffix("\n")
        except probes.NoAnswer as error:
            raise MeasurementError(f"Reading the setting `{name}`, to restore it later, {error}") from None
        if "\0" in value or "\ufffd" in value:
            raise MeasurementError(f"The setting `{name}` is not text, so it could not be restored.")
        return chosen[1] if setting.file and (chosen := _CHOSEN.fullmatch(value)) else value

    def _setter(self, name: str) -> Arguments:
        setting = self._settings[name]
        return setting.set or ("sh", "-c", 'printf "%s\\n" "$1" >"$2"', "sh", f"{{{name}}}", setting.file)

    def _original(self, name: str) -> Commands:
        return self._commands.at({**self._commands.config, name: self._originals[name]})

    def _restore_script_name(self, name: str) -> str:
        return f"restore-{len(self._settings) - list(self._settings).index(name):04}"
