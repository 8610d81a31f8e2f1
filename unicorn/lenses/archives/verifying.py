"""Derive every value of an archive again, from its own model and logs, and name what differs."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from unicorn.errors import InputError
from unicorn.lenses.archives.container import DamagedError, open_archive, read_job
from unicorn.lenses.archives.findings import Verification
from unicorn.lenses.archives.job import Job
from unicorn.lenses.archives.loader import parse_model

MOST_NAMED = 20


def verify(path: Path) -> Verification:
    try:
        with open_archive(path) as archive:
            manifest, stored = archive.manifest, archive.job()
            try:
                model = parse_model(manifest.models, archive_format=manifest.format)
                derived = read_job(model, archive.logs(), manifest.settings)
                problems = list(islice(_differences(stored, derived), MOST_NAMED))
            except (InputError, TypeError) as error:  # a TypeError: it holds no model at all
                problems = [f"Its values cannot be derived again: {error}"]
            problems += [f"{name} was changed after the archive was built." for name in archive.changed]
    except DamagedError as error:
        return Verification(passed=False, values=0, seal="", is_partial=False, problems=(str(error),))
    values = sum(len(table.values) * len(table.parents) for table in stored.operations.values())
    return Verification(
        passed=not problems, values=values, seal=manifest.seal, is_partial=stored.is_partial, problems=tuple(problems)
    )


def _differences(stored: Job, derived: Job) -> Iterator[str]:
    for place, found, right in _unequal(stored, derived, ()):
        match place:
            case ("operations", str(kind), "values", name, int(row)):
                subject = f"`{name}` of {derived.title(derived.offsets[kind] + row)}"
            case ("records", str(kind), "fields", name, int(row), *_):
                subject = f"`{kind}.{name}` of the record on line {derived.records[kind].lines[row]}"
            case _:
                subject = f"`{'.'.join(map(str, place))}`"
        yield f"{subject} is {found!r:.80} in the archive, but derives to {right!r:.80}."


def _unequal(found: Any, right: Any, place: tuple[str | int, ...]) -> Iterator[tuple[tuple[str | int, ...], Any, Any]]:
    if isinstance(right, BaseModel):
        for name in type(right).model_fields:
            yield from _unequal(getattr(found, name), getattr(right, name), (*place, name))
    elif found == right:
        return
    elif isinstance(found, dict) and isinstance(right, dict) and found.keys() == right.keys():
        for key in right:
            yield from _unequal(found[key], right[key], (*place, key))
    elif isinstance(found, list) and isinstance(right, list) and len(found) == len(right):
        for row in (row for row in range(len(right)) if found[row] != right[row]):
            yield from _unequal(found[row], right[row], (*place, row))
    else:
        yield place, found, right
