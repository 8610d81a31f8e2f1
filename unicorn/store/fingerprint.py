"""The content of the programs and files that a query names. What they read in turn shows only by measuring."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice, product
from pathlib import Path
from typing import TypeAlias

from unicorn.query.filling import text_of
from unicorn.query.ready import Needs
from unicorn.query.space import Choice, arguments_of
from unicorn.query.spec import WORKLOAD, Query
from unicorn.query.systems import Arguments, CommandSystem, ModelSystem, PluginSystem, PythonSystem

# By a file's name as the query writes it, so that a project may move. None: the system writes to the file itself.
Fingerprint: TypeAlias = dict[str, str | None]

WHOLE_BYTES = 64 << 20  # of a larger file, only so many evenly spread blocks are read
BLOCKS, BLOCK_BYTES = 256, 64 << 10
MOST_SPELLINGS = 100  # of one argument with placeholders
_SCRIPTS = (".sh", ".bash", ".py", ".rb", ".pl", ".js", ".lua", ".R")
_WORD = re.compile(r"""[^\s"'=,:;@<>|&()]+""")  # as in `--config=a.conf`, or in the line after `sh -c`
_KERNEL_STATE = ("/proc/", "/sys/", "/dev/")


class NamedFiles:
    """Made before anything runs."""

    def __init__(self, query: Query) -> None:
        self._paths = {
            name: path
            for name, path in _named(query)
            if path != query.path and not str(path).startswith(_KERNEL_STATE) and "\0" not in name
        }
        self._marks = {name: _mark(path) for name, path in self._paths.items()}
        self._handwritten = _handwritten(query)
        self.fingerprint: Fingerprint = {
            name: digest for name, path in self._paths.items() if self._marks[name] and (digest := _digest(path))
        }

    def changed_since(self, earlier: Fingerprint) -> list[str]:
        """A file that has come or gone may be an output, so it is left to measuring."""
        return [name for name, digest in self.fingerprint.items() if earlier.get(name) not in (None, digest)]

    def carry_over(self, earlier: Fingerprint) -> None:
        self.fingerprint = earlier | self.fingerprint | {name: None for name in earlier if earlier[name] is None}

    def note_writes(self) -> bool:
        """Take a file that was touched while the system ran for an output of it. Returns whether there is a new one."""
        written = [
            name
            for name, mark in self._marks.items()
            if name not in self._handwritten and _mark(self._paths[name]) != mark
        ]
        for name in written:
            del self._marks[name]
            self.fingerprint[name] = None
        return bool(written)


def _named(query: Query) -> Iterator[tuple[str, Path]]:
    """Most of these lead nowhere."""
    match system := query.system:
        case CommandSystem() if system.commit_option:  # a relative name leads into a checkout, which its commit fixes
            named = _of_command(system, query)
            yield from ((name, path) for name, path in named if name.startswith("/") or path != system.folder / name)
            for copied in (system.folder / name for name in system.copy):
                yield from ((os.path.relpath(path, system.folder), path) for path in (copied, *copied.rglob("*")))
        case CommandSystem():
            yield from _of_command(system, query)
        case PythonSystem():
            yield _source_of(system), _module_file(system)
            values = (text for name in query.space.options for text in _spellings(f"{{{name}}}", query))
            yield from ((value, system.folder / value) for value in values)
        case ModelSystem():
            yield system.path.name, system.path
        case PluginSystem():
            yield from ((word, system.folder / word) for word in _words(_texts_in(system.settings), query))


def _of_command(system: CommandSystem, query: Query) -> Iterator[tuple[str, Path]]:
    commands: list[Arguments] = [getattr(system, key) for key in system.COMMANDS]
    commands += system.workload_commands.values()
    commands += [command for setting in system.settings.values() for command in (setting.get, setting.set)]
    texts = [*system.env.values(), *([system.archive.model] if system.archive else [])]
    if service := system.service:
        commands += [service.start, service.ready, service.setup, service.reload, service.stop, service.stats]
        texts += service.env.values()
    for word in _words([*texts, *(argument for command in commands for argument in command)], query):
        yield word, system.folder / word
    if system.config:
        yield from ((path.name, path) for path in (system.config.good, system.config.bad))
    programs = [spelling for command in commands if command for spelling in _spellings(command[0], query)]
    folders = system.env.get("PATH", os.pathsep.join(os.get_exec_path())).split(os.pathsep)
    if query.ready_system and (ready := query.ready_folder):
        needs = Needs.read(query.ready_system, ready)
        programs, folders = [*programs, *needs.programs], [*needs.first_folders(), *folders]
        # A folder that holds the query too is a whole project, with its outputs.
        for path in () if query.path.resolve().is_relative_to(ready.resolve()) else ready.rglob("*"):
            if "__pycache__" not in path.parts and path.suffix not in (".yaml", ".md"):
                yield str(Path(query.ready_system * bool(query.own_command), path.relative_to(ready))), path
    if not (system.prefix or (service and service.prefix)):  # which may lead to another machine's programs
        search_path = os.pathsep.join(str(system.folder / folder) for folder in folders)
        for program in programs:
            if "/" not in program and "\0" not in program and (found := shutil.which(program, path=search_path)):
                yield program, Path(found)


def _handwritten(query: Query) -> list[str]:
    """What nothing in the query builds. If it changes during a run, someone has edited it."""
    match system := query.system:
        case PythonSystem():
            return [_source_of(system)]
        case ModelSystem():
            return [system.path.name]
        case CommandSystem() if not (system.setup or system.prepare or system.service):
            return [*system.command[:1], *(word for word in system.command[1:2] if word.endswith(_SCRIPTS))]
    return []


def _source_of(system: PythonSystem) -> str:
    return system.target.rpartition(":")[0]


def _module_file(system: PythonSystem) -> Path:
    """Found without importing it, which would run its package's code here."""
    source = _source_of(system)
    if source.endswith(".py"):
        return system.folder / source
    stem = source.replace(".", "/")
    paths = [Path(root, stem + end) for root in (str(system.folder), *sys.path) for end in ("/__init__.py", ".py")]
    return next(filter(_mark, paths), paths[0])


def _texts_in(tree: object) -> Iterator[str]:
    if isinstance(tree, str):
        yield tree
    elif isinstance(tree, Mapping | list | tuple):
        for branch in tree.values() if isinstance(tree, Mapping) else tree:
            yield from _texts_in(branch)


def _words(texts: Iterable[str], query: Query) -> Iterator[str]:
    """Each text whole and in pieces."""
    for text in texts:
        for piece in dict.fromkeys([text, *_WORD.findall(text)]):
            yield from _spellings(piece, query)
    for option in query.space.options.values():
        yield from (word for flags in arguments_of(option).values() for word in _WORD.findall(" ".join(flags)))


def _spellings(text: str, query: Query) -> Iterator[str]:
    """With the listed values of its placeholders."""
    options = {**query.space.options, **({WORKLOAD: query.workloads.option} if query.workloads else {})}
    listed = {
        f"{{{name}}}": [text_of(option, value) for value in option.values]
        for name, option in options.items()
        if isinstance(option, Choice) and f"{{{name}}}" in text
    }
    for values in islice(product(*listed.values()), MOST_SPELLINGS):
        filled = text
        for placeholder, value in zip(listed, values, strict=True):
            filled = filled.replace(placeholder, value)
        yield filled


def _mark(path: Path) -> tuple[int, int, int] | None:
    """What any write changes. None for all but a regular file."""
    with suppress(OSError, ValueError):
        if stat.S_ISREG((status := path.stat()).st_mode):
            return status.st_ino, status.st_size, status.st_ctime_ns
    return None


def _digest(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:
        if (size := os.fstat(file.fileno()).st_size) <= WHOLE_BYTES:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
        digest = hashlib.sha256(str(size).encode())
        for block in range(BLOCKS):
            digest.update(os.pread(file.fileno(), BLOCK_BYTES, (size - BLOCK_BYTES) * block // (BLOCKS - 1)))
        return digest.hexdigest()[:16]
    return None
