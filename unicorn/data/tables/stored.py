"""The rows that a table's answers rest on, as one Parquet file in the campaign's folder.

A change to the file needs a new FORMAT, and a new sample folder in the tests.
"""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from unicorn.data.arrays import Floats
from unicorn.data.axes import ChoiceAxis
from unicorn.data.dataset import Dataset
from unicorn.errors import InputError
from unicorn.io.dates import DATE_UNIT, written_date
from unicorn.query.loader import with_inferred_options
from unicorn.query.space import Choice, Option, Range, number_of
from unicorn.query.spec import Query
from unicorn.store.export import header_of, write_rows

FORMAT = 2
_DECLARED = ("amounts", "arguments")  # of an option
_KEY = b"unicorn"
_EXPORTED_ROWS = 1000  # at a time


def numbered(dataset: Dataset) -> Dataset:
    """Rows have numbers, as trials do, only if they stand in the order in which they were run."""
    return replace(dataset, numbers=np.arange(1, len(dataset) + 1))


def export_rows(dataset: Dataset, stream: TextIO) -> None:
    cells, first = _as_cells(dataset), 1 + len(dataset.encoding.names)
    for place, (name, values) in enumerate(dataset.readings.items(), first):
        if dataset.query.units.get(name) == DATE_UNIT:
            dates = [written_date(seconds) if math.isfinite(seconds) else None for seconds in values.tolist()]
            cells = cells.set_column(place, cells.column_names[place], pa.array(dates, pa.string()))
    batches = ([column.to_pylist() for column in batch.columns] for batch in cells.to_batches(_EXPORTED_ROWS))
    write_rows(cells.column_names, (row for batch in batches for row in zip(*batch, strict=True)), stream)


def _as_cells(dataset: Dataset) -> pa.Table:
    """`status`, the options as the query spells them, and the readings."""
    options, columns = dataset.query.space.options, [pa.array(dataset.status)]
    for option, codes in zip(options.values(), dataset.rows.T, strict=True):
        columns.append(_settings(option, codes))
    for name, values in dataset.readings.items():
        words = dataset.categories.get(name)
        columns.append(pa.array(values, from_pandas=True) if words is None else _worded(values, words))
    names = [*options, *dataset.readings]
    return pa.table(columns, names=header_of(names)[: len(columns)])


def _settings(option: Option, codes: Floats) -> pa.Array:
    if isinstance(option, Choice):
        return _worded(codes, _spellings(option))
    if option.amounts is None:
        return pa.array(codes)
    distinct, places = np.unique(codes, return_inverse=True)
    return _worded(places.astype(float), [option.amounts.spell(code) for code in distinct.tolist()])


def to_parquet(dataset: Dataset) -> memoryview:
    about = {
        "format": FORMAT,
        "query": dataset.query.text,
        "options": [_described(option) for option in dataset.query.space.options.values()],
        "readings": list(dataset.readings),
        "categories": dict(dataset.categories),
        "units": dict(dataset.query.units),
        "in_order": bool(len(dataset.numbers)),
    }
    sink = pa.BufferOutputStream()
    cells = _as_cells(dataset).replace_schema_metadata({_KEY: json.dumps(about)})
    pq.write_table(cells, sink, use_dictionary=[field.name for field in cells.schema if field.type != pa.float64()])
    return memoryview(sink.getvalue())


def from_parquet(path: Path, query: Query) -> Dataset:
    """`query` is the stored one, as written."""
    try:
        with pq.ParquetFile(path) as file:
            about = json.loads(file.schema_arrow.metadata[_KEY])
            if about["format"] > FORMAT:
                raise InputError(
                    f"{path} has format {about['format']}, and this Unicorn reads up to {FORMAT}. Upgrade Unicorn."
                )
            if about["query"] != query.text:
                raise ValueError("it holds the rows of an earlier query")
            return _dataset(file.read(use_threads=False), about, query)
    except (OSError, ValueError, LookupError, TypeError, pa.ArrowException) as error:
        raise InputError(f"{path} is damaged or cannot be opened ({error}). Run the query again.") from error


def _dataset(cells: pa.Table, about: dict[str, Any], query: Query) -> Dataset:
    query = replace(query, units=about.get("units", query.units))  # format 1 has neither this nor `in_order`
    query = with_inferred_options(query, {fields["name"]: _option(fields) for fields in about["options"]})
    options, (status, *columns) = query.space.options, cells.columns
    categories = {name: tuple(words) for name, words in about["categories"].items()}
    words = categories | {name: _spellings(option) for name, option in options.items() if isinstance(option, Choice)}
    spelled = [name for name, option in options.items() if isinstance(option, Range) and option.amounts]
    values = {
        name: _counted(column, options[name]) if name in spelled else _numbered(column, words.get(name))
        for name, column in zip([*options, *about["readings"]], columns, strict=True)
    }
    rows = np.array([values.pop(name) for name in options]).reshape(len(options), len(cells)).T.copy()
    dataset = Dataset.of_table(query, rows, values, status.to_numpy().astype(str), categories)
    return numbered(dataset) if about.get("in_order") else dataset


def _spellings(option: Choice) -> tuple[str, ...]:
    """In the order of the option's codes."""
    return tuple(map(option.spell, ChoiceAxis(option).values))


def _worded(codes: Floats, words: Sequence[str]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(
        pa.array(codes, from_pandas=True).cast(pa.int32()), pa.array(words, pa.string())
    )


def _numbered(column: pa.ChunkedArray, words: Sequence[str] | None) -> Floats:
    if words is not None:
        column = pc.index_in(column.cast(pa.string()), pa.array(words, pa.string()))
    numbers: Floats = np.array(column.cast(pa.float64()).to_numpy())
    return numbers


def _counted(column: pa.ChunkedArray, option: Option) -> Floats:
    words = pc.unique(column.cast(pa.string())).to_pylist()
    return np.take([float(number_of(option, word)) for word in words], _numbered(column, words).astype(int))


def _described(option: Option) -> dict[str, Any]:
    """Enough for one that was inferred. The query itself gives the others."""
    fields = {key: value for key, value in asdict(replace(option, when=None)).items() if key not in _DECLARED}
    return fields | {"spellings": list(option.spellings.items())} if isinstance(option, Choice) else fields


def _option(fields: dict[str, Any]) -> Option:
    if "values" not in fields:
        return Range(**fields)
    return Choice(fields["name"], tuple(fields["values"]), fields["default"], spellings=dict(fields["spellings"]))
