"""A record on disk of the settings that a campaign has changed, for the next one in case this one is killed."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import platform
import time
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from unicorn.errors import MeasurementError
from unicorn.measure.service.shell import PATIENCE_S
from unicorn.query.systems import CommandSystem


class Journal:
    """Its lock passes to the shell that restores the settings after a kill, so the next campaign waits for that."""

    def __init__(self, system: CommandSystem) -> None:
        prefix = (system.service and system.service.prefix) or system.prefix
        identity = repr((platform.node(), prefix, _folder_of_settings(system), sorted(system.settings.items())))
        cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "unicorn")  # noqa: PTH111
        self.path = cache / f"settings-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.json"
        self._file: TextIO | None = None
        self._entries: dict[str, list[str]] = {}  # each setting's original, and then the latest values that were set
        if system.settings and "{port}" not in identity and "{service_dir}" not in identity:  # those die with a server
            with suppress(OSError):  # without a home, the shell still restores them
                cache.mkdir(parents=True, exist_ok=True)
                self._file = os.fdopen(os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600), "r+", encoding="utf-8")
        if self._file:
            self._lock(self._file)
            with suppress(ValueError):
                self._entries = json.load(self._file)

    @property
    def descriptors(self) -> list[int]:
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
        for descriptor in self.descriptors:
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
