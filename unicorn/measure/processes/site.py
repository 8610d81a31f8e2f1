"""A place where programs run and files are written: this machine, or whatever a prefix reaches."""

from __future__ import annotations

import os
import secrets
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from unicorn.errors import MeasurementError
from unicorn.measure.processes.launch import Launch
from unicorn.measure.processes.shell import Shell, ShellGroup, as_script
from unicorn.measure.processes.streams import TAIL_BYTES, Tail
from unicorn.measure.processes.supervisor import Supervisor
from unicorn.query.systems import Arguments


class Site:
    """This machine. However Unicorn ends, nothing is left running in its groups, and its scratch folder goes."""

    python = sys.executable

    def __init__(self) -> None:
        self._groups: dict[str, Supervisor | ShellGroup] = {}
        self.path = os.pathsep.join(os.get_exec_path())
        with ExitStack() as self._held:
            self.scratch = self._make_scratch()
            self._held = self._held.pop_all()

    @property
    def is_reachable(self) -> bool:
        return True

    def group(self, name: str) -> Supervisor | ShellGroup:
        """Processes that end together. Unlike in a POSIX group, none can leave by `setsid`."""
        if name not in self._groups:
            self._groups[name] = self._new_group(name)
        return self._groups[name]

    def write(self, folder: Path, files: Mapping[str, str]) -> None:
        """The folder is made private. A file that exists is written in place, and so keeps its owner."""
        with _writing_scratch():
            folder.mkdir(mode=0o700, exist_ok=True)
            for name, text in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text, encoding="utf-8")

    def remove(self, path: Path) -> None:
        shutil.rmtree(path, ignore_errors=True)

    def close(self) -> None:
        self._held.close()

    def _make_scratch(self) -> Path:
        with _writing_scratch():
            scratch = Path(tempfile.gettempdir(), f"unicorn-{secrets.token_hex(8)}")
            supervisor = Supervisor(scratch, beside=self._groups.values())
            self._groups["command"] = self._held.enter_context(closing(supervisor))
            supervisor.open()  # first, so that no moment is left in which nobody would remove the folder
            scratch.mkdir(mode=0o700)
        self._held.callback(self.remove, scratch)
        return scratch

    def _new_group(self, name: str) -> Supervisor | ShellGroup:
        return self._held.enter_context(closing(Supervisor(beside=self._groups.values())))


class ShellSite(Site):
    """Here or behind a prefix. Its shell owns the scratch folder, and outlives a killed Unicorn to put things back."""

    def __init__(self, prefix: Arguments, folder: Path, locks: Sequence[int]) -> None:
        """The shell holds the open files in `locks` until it ends."""
        self._is_remote, self._shell = bool(prefix), Shell(prefix, folder if prefix else None, locks)
        super().__init__()

    @property
    def is_reachable(self) -> bool:
        return self._shell.is_open or not self._is_remote

    def write(self, folder: Path, files: Mapping[str, str]) -> None:
        steps = [f"mkdir -p -m 700 {_quoted(folder)}"]
        for name, text in files.items():
            path = folder / name
            steps += [f"mkdir -p {_quoted(path.parent)}"] * (path.parent != folder)
            steps.append(f"printf %s {shlex.quote(text)} >{_quoted(path)}")
        self._shell.ask(" &&\n".join(steps))

    def remove(self, path: Path) -> None:
        if self._shell.is_open:
            self._shell.ask(f"rm -rf {_quoted(path)}; true")

    def tail(self, path: Path) -> str:
        return Tail(self._shell.ask(f"tail -c {TAIL_BYTES} {_quoted(path)} 2>/dev/null; true").encode()).text()

    def register_at_exit(self, name: str, launch: Launch) -> None:
        """Have this run even if Unicorn is killed. `stop` runs first, then each `restore-…` in the order of names."""
        self.write(self.scratch / "own", {name: as_script(launch)})

    def unregister_at_exit(self, name: str) -> None:
        self.remove(self.scratch / "own" / name)

    def _make_scratch(self) -> Path:
        self._held.callback(self._shell.close)
        own_python = shlex.quote(sys.executable)
        found = self._shell.ask(f'[ -x {own_python} ] && echo {own_python} || echo python3; echo "$PATH"')
        self.python, self.path = found.splitlines()[-2:]
        return self._shell.scratch

    def _new_group(self, name: str) -> Supervisor | ShellGroup:
        return ShellGroup(self._shell, name) if self._is_remote else super()._new_group(name)


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))


@contextmanager
def _writing_scratch() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MeasurementError(f"Cannot write the trial's folder: {error}. Set TMPDIR to use another disk.") from error
