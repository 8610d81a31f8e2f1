"""A place where programs run and files are written: this machine, or whatever a prefix reaches."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TypeAlias

from unicorn.measure.output import TAIL_BYTES, Tail
from unicorn.measure.service.daemons import LocalDaemon, RemoteDaemon
from unicorn.measure.service.remote import RemoteGroup, in_folder
from unicorn.measure.service.shell import Shell
from unicorn.measure.supervisor import Launch, Supervisor
from unicorn.measure.template import Placeholders
from unicorn.query.space import Choice, Config, Space
from unicorn.query.systems import Arguments

ProcessGroup: TypeAlias = Supervisor | RemoteGroup  # not a POSIX group: a process cannot leave it by `setsid`
Daemon: TypeAlias = LocalDaemon | RemoteDaemon


class Site:
    """Its shell owns the scratch folder, and outlives a killed Unicorn to run what `register_at_exit` was given."""

    def __init__(
        self, prefix: Arguments, folder: Path, first_folders: Sequence[str] = (), locks: Sequence[int] = ()
    ) -> None:
        """`first_folders` go in front of the site's PATH. The shell holds the open files in `locks` until it ends."""
        self._is_remote = bool(prefix)
        self._shell = Shell(prefix, folder if prefix else None, locks)
        self._numbers = count(1)
        self._supervisors: list[Supervisor] = []
        self.folder = folder  # where commands run
        try:
            own_python = shlex.quote(sys.executable)
            found = self._shell.ask(f'[ -x {own_python} ] && echo {own_python} || echo python3; echo "$PATH"')
        except BaseException:
            self.close()
            raise
        self.python, path = found.splitlines()[-2:]
        self.env = {"PATH": os.pathsep.join([*first_folders, path])} if first_folders else {}

    def new_folder(self, kind: str, files: Mapping[str, str] | None = None) -> Path:
        folder = self.name_folder(kind)
        self.write(folder, files or {})
        return folder

    def name_folder(self, kind: str) -> Path:
        return self._shell.scratch / f"{kind}-{next(self._numbers)}"

    def write(self, folder: Path, files: Mapping[str, str]) -> None:
        """A file that exists is written in place, and so keeps its owner."""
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
        tail = Tail()
        tail.feed(self._shell.ask(f"tail -c {TAIL_BYTES} {_quoted(path)} 2>/dev/null; true").encode())
        return tail.text()

    def group(self) -> ProcessGroup:
        """Runs one program at a time, and ends all that they leave."""
        if self._is_remote:
            return RemoteGroup(self._shell, f"group{next(self._numbers)}")
        self._supervisors.append(Supervisor())
        return self._supervisors[-1]

    def start(self, launch: Launch, log: Path) -> Daemon:
        return RemoteDaemon(self._shell, launch, log) if self._is_remote else LocalDaemon(launch, log)

    def register_at_exit(self, name: str, launch: Launch) -> None:
        """Have this run even if Unicorn is killed. `stop` runs first, then each `restore-…` in the order of names."""
        self.write(self._shell.scratch / "own", {name: in_folder(launch)})

    def unregister_at_exit(self, name: str) -> None:
        self.remove(self._shell.scratch / "own" / name)

    @property
    def is_reachable(self) -> bool:
        return self._shell.is_open or not self._is_remote

    def close(self) -> None:
        try:
            for supervisor in self._supervisors:
                supervisor.close()
        finally:
            self._shell.close()


@dataclass(frozen=True)
class Commands:
    """Turns the templates of a query into what runs on a site."""

    site: Site
    space: Space
    env: Mapping[str, str]
    timeout_s: float | None
    names: Mapping[str, str]  # placeholders beside the options
    config: Config

    def at(self, config: Config, **names: str) -> Commands:
        return replace(self, config=config, names={**self.names, **names})

    def fill(self, template: str) -> str:
        names = {"python": self.site.python, **self.names}
        options = {name: Choice(name, (value,), value) for name, value in names.items()}
        space = Space({**options, **self.space.options})
        return Placeholders(space, {**names, **self.config}, Path()).fill(template)

    def files(self, templates: Mapping[str, str]) -> dict[str, str]:
        return {name: self.fill(template) for name, template in templates.items()}

    def launch(self, arguments: Arguments) -> Launch:
        env = {**self.site.env, **self.files(self.env)}
        return Launch([*map(self.fill, arguments)], self.site.folder, env, self.timeout_s)

    def hook(self, subject: str, arguments: Arguments, group: ProcessGroup, *, keep_background: bool = True) -> str:
        """Return what went wrong, if anything did."""
        if not arguments:
            return ""
        stdout, stderr = Tail(), Tail()
        ended = group.run(replace(self.launch(arguments), keep_background=keep_background), stdout.feed, stderr.feed)
        return "" if ended.succeeded else f"{subject} {ended.describe()}.\n{stderr.text() or stdout.text()}".rstrip()

    def set_up(self, subject: str, arguments: Arguments) -> str:
        return replace(self, timeout_s=None).hook(subject, arguments, self.site.group())


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))
