"""State outside the process that options set, such as a sysctl, and its way back."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import platform
import re
import shlex
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from unicorn.errors import MeasurementError
from unicorn.measure.processes.compiling import cache_folder
from unicorn.measure.processes.launch import Launch
from unicorn.measure.processes.shell import PATIENCE_S
from unicorn.measure.processes.site import ShellSite
from unicorn.measure.service.probes import NoAnswer, ask
from unicorn.measure.templates import Commands
from unicorn.query.space import Config, Value
from unicorn.query.systems import Arguments, CommandSystem, Setting

_CHOSEN = re.compile(r"[\w+ -]*\[([\w+-]+)\][\w+ -]*")  # how sysfs shows a choice: always [madvise] never


class Settings:
    def __init__(self, settings: Mapping[str, Setting], commands: Commands[ShellSite], journal: Journal) -> None:
        self._settings, self._commands, self._journal = settings, commands, journal
        self._site = commands.site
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
            if problem := self._commands.at(config).hook(f"Setting `{name}`", self._setter(name), "settings"):
                return problem
            self._changed[name] = config[name]
        return ""

    def restore(self) -> None:
        """In the reverse order of setting. Behind a lost connection, the far shell does it."""
        problems = []
        for name in reversed(list(self._changed) if self._site.is_reachable else ()):
            original, setter = self._original(name), self._setter(name)
            problem = original.hook(f"Restoring `{name}`", setter, "settings")
            if problem and self._read(name) != self._originals[name]:
                problems.append(f"{problem}\nRestore it by hand: {shlex.join(original.launch(setter).arguments)}")
            self._site.unregister_at_exit(self._restore_script_name(name))
        self._changed.clear()
        if problems:
            self._site.unregister_at_exit("restore-done")
            raise MeasurementError("\n".join(problems))
        if self._site.is_reachable:
            self._journal.clear()

    def _begin_change(self, name: str, value: str) -> None:
        if not self._changed:
            forget = ("sh", "-c", '[ -f "$1" ] && : >"$1"', "sh", str(self._journal.path))
            self._site.register_at_exit("restore-done", Launch(forget, self._commands.folder))
        if name not in self._changed:
            self._site.register_at_exit(
                self._restore_script_name(name), self._original(name).launch(self._setter(name))
            )
        self._journal.note(name, self._originals[name], value)
        self._changed[name] = None

    def _read(self, name: str) -> str:
        setting = self._settings[name]
        getter = setting.get or ("cat", "--", setting.file)
        try:
            answer = ask(self._commands, f"Reading the setting `{name}`, to restore it later,", getter, "settings")
        except NoAnswer as error:
            raise MeasurementError(str(error)) from None
        value = answer.removesuffix("\n")
        if "\0" in value or "\ufffd" in value:
            raise MeasurementError(f"The setting `{name}` is not text, so it could not be restored.")
        return chosen[1] if setting.file and (chosen := _CHOSEN.fullmatch(value)) else value

    def _setter(self, name: str) -> Arguments:
        setting = self._settings[name]
        return setting.set or ("sh", "-c", 'printf "%s\\n" "$1" >"$2"', "sh", f"{{{name}}}", setting.file)

    def _original(self, name: str) -> Commands[ShellSite]:
        return self._commands.at({**self._commands.config, name: self._originals[name]})

    def _restore_script_name(self, name: str) -> str:
        return f"restore-{len(self._settings) - list(self._settings).index(name):04}"


class Journal:
    """A record on disk of the settings that a campaign has changed, for the next one in case this one is killed.

    Its lock passes to the shell that restores the settings after a kill, so the next campaign waits for that.
    """

    def __init__(self, system: CommandSystem) -> None:
        prefix = (system.service and system.service.prefix) or system.prefix
        identity = repr((platform.node(), prefix, _folder_of_settings(system), sorted(system.settings.items())))
        self.path = cache_folder() / f"settings-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.json"
        self._file: TextIO | None = None
        self._entries: dict[str, list[str]] = {}  # each setting's original, and then the latest values that were set
        if system.settings and "{port}" not in identity and "{service_dir}" not in identity:  # those die with a server
            with suppress(OSError):  # without a home, the shell still restores them
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._file = os.fdopen(os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600), "r+", encoding="utf-8")
        if self._file:
            self._lock(self._file)
            with suppress(ValueError):
                self._entries = json.load(self._file)

    @property
    def locks(self) -> list[int]:
        return [self._file.fileno()] if self._file else []

    def original(self, name: str, found: str) -> str:
        """What the setting was before any campaign, given what it is now."""
        original, *ours = self._entries.get(name, [found])
        return original if found in ours else found

    def note(self, name: str, original: str, value: str) -> None:
        """Before the value is set. Until then the one before it holds."""
        self._entries[name] = [original, *self._entries.get(name, [])[1:][-1:], value]
        self._write(json.dumps(self._entries))

    def clear(self) -> None:
        self._entries = {}
        self._write("")

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _write(self, text: str) -> None:
        for descriptor in self.locks:
            with suppress(OSError):
                os.ftruncate(descriptor, os.pwrite(descriptor, text.encode(), 0))

    def _lock(self, file: TextIO) -> None:
        deadline_s = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline_s:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.05)
            else:
                return
        file.close()
        raise MeasurementError(
            "Another campaign is changing these `settings`, or is still restoring them. Wait for it."
        )


def _folder_of_settings(system: CommandSystem) -> Path | None:
    """None for the machine's own, which a copy of the query in another folder changes too."""
    texts = [text for setting in system.settings.values() for text in (setting.file, *setting.get)]
    words = [word for text in texts for word in text.split() if not word.startswith("/")]
    return system.folder.resolve() if any(os.path.lexists(system.folder / word) for word in words) else None
