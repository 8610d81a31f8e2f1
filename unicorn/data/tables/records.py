"""Runs as mappings, one a row. A nested mapping's keys are joined with dots."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from unicorn.data.tables import limits
from unicorn.data.tables.spellings import stated_units
from unicorn.data.tables.table import Table
from unicorn.errors import InputError

Records: TypeAlias = Iterator[tuple[str, dict[str, Any]]]  # each with its place, such as "line 12"

_DEEPEST = 20


def table_of(path: Path, records: Records) -> Table:
    places: list[str] = []
    names: dict[str, None] = {}
    frames = []
    while batch := list(islice(records, limits.BATCH_ROWS)):
        places += (place for place, _ in batch)
        rows = [_flattened(record, "", _DEEPEST, f"{path.name}, {place}") for place, record in batch]
        for row in rows:
            names |= dict.fromkeys(row)
        limits.check_shape(path, len(places), len(names))
        frames.append(pd.DataFrame(rows, dtype=object).infer_objects())
    if not names:
        raise InputError(f"{path} is empty.")
    frame = pd.concat(frames, ignore_index=True)
    columns = tuple(_column(frame[name]) for name in names)
    header = tuple(name.strip() for name in names)
    return Table(path, header, columns, places.__getitem__, units=stated_units(header))


def too_deep(where: str) -> InputError:
    return InputError(f"{where}: objects nest more than {_DEEPEST} deep, the limit for a table.")


def _flattened(record: dict[str, Any], prefix: str, depth: int, where: str) -> dict[str, Any]:
    if not depth:
        raise too_deep(where)
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{key}.", depth - 1, where)
        else:
            flat[prefix + key] = value
    return flat


def _column(cells: pd.Series) -> pa.ChunkedArray:
    """A column of mixed types becomes text, as it would stand in a CSV file."""
    if cells.dtype.kind in "biuf":
        return pa.chunked_array([pa.array(cells)])
    texts = cells.map(lambda cell: cell if isinstance(cell, str) else json.dumps(cell), na_action="ignore")
    return pa.chunked_array([pa.array(texts.astype(object), pa.string(), from_pandas=True)])
