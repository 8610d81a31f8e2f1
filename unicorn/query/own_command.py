"""A ready system under the user's own `command`: the server, variables and events stay, and the load is replaced."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from unicorn.query.document import Document, Place, Tree, plain
from unicorn.query.placeholders import mentions
from unicorn.query.scalars import Scalar
from unicorn.query.schema import USERS, QueryFile, Source
from unicorn.query.systems import Arguments, CommandSystem, UseBlock

OWN_COMMAND = "own_command"  # in a system.yaml: the keys that change under the user's command
_MERGED = ("system", "service", "units")


def takes_command(file: dict[str, Tree]) -> bool:
    """Elsewhere the command is the system itself."""
    return OWN_COMMAND in file or "service" in _mapping(file.get("system"))


def needs_command(file: dict[str, Tree]) -> bool:
    return OWN_COMMAND in file and "command" not in _mapping(file.get("system"))


def for_own_command(whole: dict[str, Tree], place: Place) -> tuple[Document, str]:
    """The file without its own load, and the text of that load."""
    file, system = dict(whole), dict(_mapping(whole.get("system")))
    load = str([plain(system.pop(key)) for key in CommandSystem.COMMANDS if key in system])
    file["system"] = {**system, "command": Scalar.word(USERS)}
    file.pop("reports", None)  # nobody knows what the user's command prints
    changes = _mapping(file.pop(OWN_COMMAND, None))
    return _overlaid((file, place), (changes, place.at(OWN_COMMAND))), load


def with_load(system: CommandSystem, use: UseBlock) -> CommandSystem:
    commands: dict[str, Any] = {key: around(getattr(system, key), getattr(use, key, ())) for key in system.COMMANDS}
    files, metrics = system.files | use.files, system.metrics | use.metrics
    return replace(system, folder=use.folder, files=files, metrics=metrics, **commands)


def around(ready: Arguments, own: Arguments) -> Arguments:
    if USERS not in ready:
        return own or ready
    return (*ready[: ready.index(USERS)], *own, *ready[ready.index(USERS) + 1 :])


def without_load(ready: Source, load: str, system: CommandSystem, query: Source) -> QueryFile:
    """Without the options that only the ready load had, and with the user's readings among the events."""
    options = {
        name: block
        for name, block in (ready.file.options or {}).items()
        if f"{{{name}}}" not in load or mentions(system, name)
    }
    events = ready.file.events
    if events is not None:
        events = [*events, *_mapping(query.file.system.get("metrics")), *(query.file.reports or ())]
    return ready.file.model_copy(update={"options": options, "events": events})


def _overlaid(base: Document, changes: Document) -> Document:
    entries, places = dict(_mapping(base[0])), dict(base[1].children)
    for key, value in _mapping(changes[0]).items():
        changed = value, changes[1].at(key)
        is_merged = key in _MERGED and key in places and key in entries and isinstance(value, dict)
        entries[key], places[key] = _overlaid((entries[key], places[key]), changed) if is_merged else changed
    return entries, replace(base[1], children=places)


def _mapping(tree: Tree | None) -> dict[str, Tree]:
    """What is no mapping is refused when the file is validated."""
    return tree if isinstance(tree, dict) else {}
