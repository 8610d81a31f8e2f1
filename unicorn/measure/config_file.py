"""The adapter of a command whose options are the differences between two configuration files."""

from __future__ import annotations

import os
import re
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from unicorn.configs.differences import FormatError
from unicorn.errors import MeasurementError
from unicorn.measure.adapter import Outcome
from unicorn.measure.command import CommandAdapter
from unicorn.measure.processes.site import Site
from unicorn.measure.readers import Reader
from unicorn.measure.templates import Commands
from unicorn.query.space import Config, Space
from unicorn.query.systems import CommandSystem, ConfigFiles

# A script may wait for ever for a server that did not start. Both files have shown how long a run takes.
HUNG_FACTOR, LEAST_HUNG_S = 10, 5.0


class ConfigFileAdapter(CommandAdapter):
    def __init__(self, system: CommandSystem, files: ConfigFiles, space: Space, readers: Sequence[Reader]) -> None:
        assert files.versions
        self._files, self._versions, self._space = files, files.versions, space
        self._durations_s: dict[int, float] = {}  # of the two files, by their number of the good one's values
        # No key is a placeholder: one called `port` must not fill the `${port}` of a script.
        super().__init__(system, Space({}), readers)

    def measure(self, config: Config) -> Outcome:
        taken = len(self._files.taken(self._space, config))
        is_original, limit_s = taken in (0, len(self._space.options)), None
        if self._system.timeout_s is None and not is_original and len(self._durations_s) == 2:
            limit_s = max(HUNG_FACTOR * max(self._durations_s.values()), LEAST_HUNG_S)
        self._commands, started_s = (
            replace(self._commands, timeout_s=limit_s or self._system.timeout_s),
            time.monotonic(),
        )
        try:
            outcome = super().measure(config)
        except FormatError as error:
            return Outcome("failed", detail=f"This mixture cannot be written: {error}.")
        if is_original:
            self._durations_s[taken] = max(time.monotonic() - started_s, self._durations_s.get(taken, 0))
        if limit_s and outcome.status == "timeout":
            said = f"It took {HUNG_FACTOR} times as long as either file, so it counts as a mixture that does not start."
            return Outcome("failed", detail=f"{said} Set `timeout` to wait longer.\n{outcome.detail}")
        return outcome

    def _in_new_folder(self, config: Config) -> tuple[Path, Commands[Site]]:
        content = self._versions.mixed(self._files.taken(self._space, config))
        try:
            path = self._write(self._commands.site, content)
        except OSError as error:
            raise MeasurementError(
                f"Cannot write the trial's file: {error}. Set TMPDIR to use another disk."
            ) from error
        self._commands = replace(self._commands, names={"config": str(path)})
        return super()._in_new_folder(config)

    def _write(self, site: Site, content: bytes) -> Path:
        """Among links to the originals' neighbours, so that a relative `include` finds what it found there."""
        bad, good, root = self._files.bad, self._files.good, site.scratch / "config"
        is_public = _is_public(bad) and _is_public(good)  # then a server that runs as another user may read it too
        site.remove(root)
        site.scratch.chmod(0o711 if is_public else 0o700)
        homes = [path.parent.resolve() for path in (bad, good)]
        climbs = [len(found) // 3 for text in self._versions.texts for found in re.findall(r"(?:\.\./)++", text)]
        levels = min(max(climbs, default=0), len(homes[0].parents))
        names = [*homes[0].parts[len(homes[0].parts) - levels :], bad.name]
        path = root
        for level, name in zip(range(levels, -1, -1), names, strict=True):
            path.mkdir()
            path.chmod(0o755)
            for home in homes:
                _link(Path(os.path.normpath(home / ("../" * level))), path, but=name)
            path /= name
        path.write_bytes(content)
        path.chmod((0o644 if is_public else 0o600) | stat.S_IXUSR * os.access(bad, os.X_OK))
        return path


def _link(source: Path, folder: Path, but: str) -> None:
    with suppress(OSError):  # a folder that cannot be listed
        for entry in source.iterdir():
            if entry.name != but:
                with suppress(FileExistsError):
                    (folder / entry.name).symlink_to(entry)


def _is_public(path: Path) -> bool:
    with suppress(OSError):
        path = path.resolve()
        return bool(path.stat().st_mode & stat.S_IROTH) and all(
            each.stat().st_mode & stat.S_IXOTH for each in path.parents
        )
    return False
