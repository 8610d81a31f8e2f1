"""Choose the adapter of a command, and give a ready system its programs."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from unicorn.errors import MeasurementError
from unicorn.measure.adapter import Adapter
from unicorn.measure.command import CommandAdapter
from unicorn.measure.readers import Reader
from unicorn.query.ready import Needs
from unicorn.query.spec import Query
from unicorn.query.systems import CommandSystem


def open_command(system: CommandSystem, query: Query, named: Collection[str], readers: Sequence[Reader]) -> Adapter:
    folders: list[str] = []
    if query.ready_system:
        needs = Needs.read(query.ready_system, system.folder)
        folders = needs.first_folders()
        if not system.prefix and "PATH" not in system.env and (lacking := needs.lacking()):
            raise MeasurementError(f"The ready system `{needs.system}` lacks {', '.join(lacking)}. {needs.remedy()}")
    if system.service or system.settings or system.prefix:
        from unicorn.measure.service.adapter import ServiceAdapter

        files_to_copy = _texts_in(system.folder) if query.ready_system and system.prefix else None
        return ServiceAdapter(system, query.space, named, folders, files_to_copy, readers)
    if folders:
        system = replace(system, env={"PATH": os.pathsep.join([*folders, *os.get_exec_path()]), **system.env})
    return CommandAdapter(system, query.space, readers)


def _texts_in(folder: Path) -> dict[str, str]:
    """A ready system's scripts, which the far side of a prefix does not have."""
    texts = {}
    for path in folder.rglob("*"):
        with suppress(OSError, UnicodeDecodeError):  # a folder, or a binary file such as compiled Python
            if "\0" not in (text := path.read_text(encoding="utf-8")):
                texts[str(path.relative_to(folder))] = text
    return texts
