"""How a benchmark tool's results become a table."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
from pydantic import BaseModel, create_model

from unicorn.data.tables.files import TableFile
from unicorn.data.tables.records import Records, table_of
from unicorn.data.tables.spellings import folded, tidied
from unicorn.data.tables.table import Roles, Spread, Table
from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.io.units import Quantity, scaled

MEANS_ONLY = "A row is the mean of its runs, since the file does not hold them."
_Entry = TypeVar("_Entry", bound=BaseModel)


class Reading(NamedTuple):
    number: float
    unit: str = ""
    spread: Spread | None = None

    @classmethod
    def mean(cls, mean: float, unit: str, deviation: float, runs: int) -> Reading:
        """It has no spread where these figures show nothing of the noise."""
        is_known = runs > 1 and math.isfinite(mean) and 0 <= deviation < math.inf
        return cls(mean, unit, Spread(deviation / abs(mean) if mean else 0.0, runs) if is_known else None)


@dataclass
class Result:
    """One row: a run, or the mean of several."""

    place: str
    settings: Mapping[str, str]  # the options that the tool names, such as `benchmark`
    parameters: Mapping[str, str]  # those that the user named
    readings: dict[str, Reading]
    has_failed: bool = False
    labels: Mapping[str, Any] = field(default_factory=dict)  # columns that count only if a query names them
    name: Mapping[str, str] | None = None  # in place of `settings`, where those depend on the file's other rows


def table_of_results(path: Path, results: Sequence[Result], roles: Roles, notes: Iterable[str] = ()) -> Table:
    """Completes `roles` from the results."""
    if not results:
        raise InputError(" ".join([f"{path} is empty: it holds no benchmark's result.", *notes]))
    readings, units, spreads = _in_columns(results)
    own = dict.fromkeys(name for result in results for name in result.settings)
    taken = {"status", *map(folded, [*own, *units])}
    columns = {
        name: f"param_{name}" if folded(name) in taken else name for result in results for name in result.parameters
    }
    # An empty cell would mean that the value is missing.
    parameters = [{columns[name]: text.strip() or '""' for name, text in one.parameters.items()} for one in results]
    options = (*own, *columns.values())
    taken |= set(map(folded, options))
    labels = {name for result in results for name in result.labels if folded(name) not in taken}

    def records() -> Records:
        for result, values, numbers in zip(results, parameters, readings, strict=True):
            cells = {**dict.fromkeys(options), **result.settings, **values, **numbers}
            cells |= {name: label for name, label in result.labels.items() if name in labels}
            yield result.place, cells | {"status": "failed" if result.has_failed else "ok"}

    table = table_of(path, records())
    fixed = {name for column, name in enumerate(options) if len(table.words(column).texts) == 1}
    asides = {*roles.asides, *labels, *fixed}
    names = [{**(result.name or result.settings), **own} for result, own in zip(results, parameters, strict=True)]
    roles = replace(
        roles,
        options=options,
        units={name: unit for name, unit in units.items() if unit and (name in roles.objectives or name not in asides)},
        benchmarks=_tidied(names),
        gated={name: way for name, way in roles.gated.items() if name in units},
        asides=asides,
        spreads=spreads,
    )
    stated = {table.names.index(name): units[name] for name in units.keys() & asides if units[name]}
    return replace(table, roles=roles, units={**table.units, **stated}, notes=tuple(notes))


class Entry(BaseModel):
    _facts: Mapping[str, str] = {}

    @property
    def facts(self) -> Mapping[str, str]:
        """What its document says of when and where it was run."""
        return self._facts


def facts_in(document: Any, paths: Mapping[str, str]) -> dict[str, str]:
    """`paths` gives each fact's keys, joined with dots. Of several paths, parted by spaces, the first counts."""
    facts = {}
    for name, path in ((name, path) for name, own in paths.items() for path in reversed(own.split())):
        found = reduce(lambda tree, key: tree.get(key) if isinstance(tree, dict) else None, path.split("."), document)
        if isinstance(found, str) and found not in ("", "unversioned", "unknown"):
            facts[name] = found
    return facts


def entries(
    file: TableFile, key: str, model: type[_Entry], known_by: Collection[str], facts: Mapping[str, str] | None = None
) -> list[_Entry] | None:
    """What the file's documents list under `key`. None unless an entry of the first has a field of `known_by`."""
    first = file.document.get(key) if isinstance(file.document, dict) else None
    if not isinstance(first, list) or (first and not any(isinstance(e, dict) and e.keys() & known_by for e in first)):
        return None
    fields: dict[str, Any] = {key: (list[model], ...)}  # type: ignore[valid-type]
    report = create_model("Report", **fields)
    listed = []
    for document in file.documents():
        own = facts_in(document, facts or {})
        for entry in getattr(report.model_validate(document), key):
            if isinstance(entry, Entry):
                entry._facts = own
            listed.append(entry)
    return listed


def text_rows(table: Table, columns: Mapping[str, int]) -> list[dict[str, str]]:
    """Each row's cells in these columns, without the empty ones."""
    cells = {name: table.words(column).cells().to_pylist() for name, column in columns.items()}
    return [{name: own[row] for name, own in cells.items() if own[row]} for row in range(len(table))]


def exported_parameters(table: Table, prefix: str, own: Iterable[int]) -> tuple[list[dict[str, str]], list[str]]:
    """Each row's parameters, from the columns whose names start so; and the notes. `own` are the tool's others."""
    named = {name[len(prefix) :].strip(): j for j, name in enumerate(table.names) if name.lower().startswith(prefix)}
    read, notes = {*own, *named.values()}, list(table.notes)
    if added := [quoted(name) for column, name in enumerate(table.names) if name and column not in read]:
        notes.append(f"Not read, since the tool does not write them: {', '.join(added)}.")
    return text_rows(table, named), notes


def _tidied(names: Sequence[Mapping[str, str]]) -> list[dict[str, str]]:
    """As the cells of a table are."""
    texts = list({text for name in names for text in name.values()})
    tidy = dict(zip(texts, tidied(pa.array(texts, pa.string())).to_pylist(), strict=True))
    return [{key: tidy[text].replace("\xa0", " ") for key, text in name.items()} for name in names]


def _in_columns(
    results: Sequence[Result],
) -> tuple[list[dict[str, float]], dict[str, str], dict[str, dict[int, Spread]]]:
    """The rows' numbers, and the columns' units and spreads.

    A column has the unit of its first reading, and one that does not convert to that gets another column.
    """
    rows, units, spreads = [dict[str, float]() for _ in results], dict[str, str](), dict[str, dict[int, Spread]]()
    for row, result in enumerate(results):
        for name, (number, unit, spread) in result.readings.items():
            if (factor := _factor(unit, units.setdefault(name, unit))) is None:
                name, factor = f"{name} ({unit})", 1.0
                units[name] = unit
            rows[row][name] = number * factor
            if spread:
                spreads.setdefault(name, {})[row] = spread
    return rows, units, spreads


@cache
def _factor(unit: str, wanted: str) -> float | None:
    return scaled(Quantity(1, unit), wanted)
