"""Ready systems: found by their system.yaml without importing their code, and what they need on a machine."""

# ruff: noqa: RUF009  # `key` makes a dataclass's field

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from unicorn.errors import InputError
from unicorn.io.hints import quoted, suggestion
from unicorn.query.blocks import Names, Record, key, validate
from unicorn.query.document import plain, read_document, read_text
from unicorn.query.own_command import (
    OWN_COMMAND,
    for_own_command,
    needs_command,
    takes_command,
    with_load,
    without_load,
)
from unicorn.query.schema import QueryFile, Source
from unicorn.query.server_settings import SERVER_SETTINGS, ServerSettings, added_settings, with_settings
from unicorn.query.systems import Arguments, CommandSystem, PluginSystem, System, UseBlock, read_system
from unicorn.query.workloads import with_commands

SYSTEM_FILE = "system.yaml"
NEEDS_FILE = "needs.yaml"
ENTRY_POINT_GROUP = "unicorn.systems"


@dataclass(frozen=True)
class Ready(Source):
    """A ready system's file, as it stands under one query."""

    text: str = ""
    has_own_command: bool = False  # it stands under the user's command
    own_command: Arguments = ()
    dropped_load: str = ""  # the text of the commands that the user's replace
    settings: ServerSettings | None = None
    added: tuple[str, ...] = ()  # the query's options that are settings of the server, beyond the file's own

    @property
    def folder(self) -> Path:
        return self.place.file.parent


def build_system(query: Source, kept: Mapping[str, Any], *, open_files: bool) -> tuple[System, Ready | None]:
    """The query's system, and the ready system's file if it comes from one. For `kept`, see `Query`."""
    place = query.place.at("system")
    own = read_system(query.file.system, place, open_files=open_files)
    if not isinstance(own, UseBlock):
        return with_commands(own, query, open_files=open_files), None
    with place.at("use").blamed():
        folder = place.locate(own.use) if is_folder(own.use) else _installed(own.use)
        ready = _read(folder, kept.get("ready"), has_command=bool(own.command))
    if ready.has_own_command and not own.command:
        raise place.error(f"the ready system {quoted(own.use)} has no load of its own. Add your `command`.")
    system = read_system(ready.file.system, ready.place.at("system"), open_files=open_files)
    if isinstance(system, UseBlock):
        raise ready.place.at("system", "use").error("a ready system cannot use another.")
    system = with_commands(_overridden(system, own, query, ready), query, open_files=open_files)
    if isinstance(system, CommandSystem) and ready.has_own_command:
        ready = replace(ready, file=without_load(ready, ready.dropped_load, system, query), own_command=own.command)
    if isinstance(system, CommandSystem) and ready.settings:
        added = added_settings(query, ready, system)
        system, options = with_settings(query, ready, system, ready.settings, kept.get("settings", {}))
        ready = replace(ready, file=ready.file.model_copy(update={"options": options}), added=added)
    return system, ready


def _overridden(system: System, use: UseBlock, query: Source, ready: Ready) -> System:
    place = query.place.at("system")
    given = {name: value for name, value in plain(query.file.system).items() if name != "use" and value is not None}
    if isinstance(system, PluginSystem):
        return replace(system, settings={**system.settings, **given})
    for name in sorted(given.keys() - system.known_keys()):
        raise place.at(name).error(f"the ready system {quoted(use.use)} runs no command, so it takes no `{name}`.")
    changes = {name: getattr(use, name) for name in use.model_fields_set & {"timeout_s", "warmup", "prefix", "profile"}}
    if not isinstance(system, CommandSystem):
        return replace(system, **changes)
    if ready.has_own_command:
        system = with_load(system, use)
    elif use.command:
        raise place.at("command").error(
            f"the ready system {quoted(use.use)} is its command, so it takes no other. Leave out `use`."
        )
    elif hooks := [name for name in given if name in (*system.COMMANDS, "metrics", "files", "cwd")]:
        raise place.at(hooks[0]).error(f"`{hooks[0]}` belongs to a load of your own. Add its `command`.")
    service = system.service and replace(system.service, env=system.service.env | use.env)
    system = replace(system, env=system.env | use.env, service=service, **changes)
    system.check_parts(place)
    return system


def is_folder(name: str) -> bool:
    """Whether what follows `use` is a path."""
    return "/" in name or name in (".", "..")


def ready_systems() -> dict[str, Path]:
    """Each ready system's name, to the folder that holds its system.yaml. Ours win over a namesake."""
    registered = {
        point.name: folder
        for point in entry_points(group=ENTRY_POINT_GROUP)
        for folder in _package_folders(point.value.partition(":")[0].strip())
        if (folder / SYSTEM_FILE).is_file()
    }
    return dict(sorted((registered | _shipped()).items()))


def read_ready_system(name: str) -> Ready:
    return _read(_installed(name), None, has_command=False)


def _installed(name: str) -> Path:
    if (folder := _shipped().get(name) or ready_systems().get(name)) is None:
        hint = f"{suggestion(name, ready_systems())} A folder of your own is written as ./NAME."
        raise InputError(f"no ready system is called {quoted(name)}.{hint}")
    return folder


def _read(folder: Path, text: str | None, *, has_command: bool) -> Ready:
    if text is None and folder.name == SYSTEM_FILE:
        raise InputError(f"name the folder that holds {SYSTEM_FILE}, and not the file.")
    text = read_text(folder / SYSTEM_FILE) if text is None else text
    tree, place = read_document(text, folder / SYSTEM_FILE)
    load, is_own, settings = "", False, None
    if isinstance(tree, dict):
        if SERVER_SETTINGS in tree:
            settings = validate(ServerSettings, tree.pop(SERVER_SETTINGS), place.at(SERVER_SETTINGS))
        if is_own := needs_command(tree) or (has_command and takes_command(tree)):
            (tree, place), load = for_own_command(tree, place)
        else:
            tree.pop(OWN_COMMAND, None)
    file = validate(QueryFile, tree, place)
    for given in ("ask", "budget", "seed", "search", "reuse", "workloads", "combine"):
        if given in file.model_fields_set:
            raise place.at(given).error("this key belongs in a query, and not in a ready system.")
    return Ready(file, place, text, is_own, dropped_load=load, settings=settings)


def _shipped() -> dict[str, Path]:
    files = (file for folder in _package_folders("unicorn_systems") for file in folder.glob(f"*/{SYSTEM_FILE}"))
    return {file.parent.name: file.parent for file in files}


def _package_folders(package: str) -> Iterator[Path]:
    # find_spec would import the parents of a dotted name, so it is given only the first part.
    top, *parts = package.split(".")
    spec = find_spec(top) if top.isidentifier() else None
    locations = spec.submodule_search_locations if spec else None
    for location in locations or ():
        yield Path(location, *parts).absolute()


@dataclass(frozen=True)
class Needs(Record):
    """What a ready system needs on a machine, where its programs are found, and which packages bring them."""

    system: str = ""
    programs: Names = key("Programs that its commands run.", ())
    modules: Names = key("Python modules that its scripts import.", ())
    folders: Names = key("Where distributions put those programs, as patterns.", ())
    conda: Names = key("Packages of conda-forge that bring the programs.", ())
    pypi: Names = key("Packages of PyPI that bring the modules.", ())

    @classmethod
    def read(cls, system: str, folder: Path) -> Needs:
        path = folder / NEEDS_FILE
        return replace(validate(cls, *read_document(read_text(path), path)) if path.is_file() else cls(), system=system)

    @property
    def home(self) -> Path:
        """The conda environment that is made for this system alone, so that no two systems' packages conflict."""
        return Path(sys.prefix, "systems", Path(self.system).name.lstrip(".") or "own")

    def first_folders(self) -> list[str]:
        """What goes in front of PATH. A distribution's own folders come in only where PATH falls short."""
        installed = [str(self.home / "bin")] if self.home.is_dir() else []
        if not self._absent_with(installed):
            return installed
        return [*installed, *(folder for pattern in self.folders for folder in _newest_first(pattern))]

    def lacking_programs(self) -> list[str]:
        return self._absent_with(self.first_folders())

    def lacking_modules(self) -> list[str]:
        return [name for name in self.modules if find_spec(name.partition(".")[0]) is None]

    def lacking(self) -> list[str]:
        return [*self.lacking_programs(), *self.lacking_modules()]

    def remedy(self) -> str:
        if not (self.conda or self.pypi):
            return "Install what it lacks."
        command = shlex.join([sys.executable, "-m", "unicorn_systems.install", self.system])
        return f"To install what it lacks, without root: {command}"

    def _absent_with(self, folders: list[str]) -> list[str]:
        path = os.pathsep.join([*folders, *os.get_exec_path()])
        return [name for name in self.programs if shutil.which(name, path=path) is None]


def _newest_first(pattern: str) -> list[str]:
    folders = map(str, Path("/").glob(pattern.lstrip("/") or "bin"))
    return sorted(folders, key=lambda folder: [int(number) for number in re.findall(r"\d+", folder)], reverse=True)
