"""Any table file as a `Table`."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias
from zipfile import is_zipfile

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError

from unicorn.data.tables import limits
from unicorn.data.tables.files import TableFile
from unicorn.data.tables.formats import (
    delimited,
    go_test,
    google_benchmark,
    hyperfine,
    jmh,
    json_runs,
    k6,
    optuna_trials,
    parquet,
    pytest_benchmark,
    workbooks,
)
from unicorn.data.tables.histories import files_under, read_history
from unicorn.data.tables.spellings import folded, matches
from unicorn.data.tables.table import Table
from unicorn.errors import InputError
from unicorn.io.patterns import matching
from unicorn.io.units import dimension_of
from unicorn.io.unpacking import check_size

FolderReader: TypeAlias = Callable[[Path, Collection[str]], Table]  # is given the expected names

# The first that takes a file reads it.
FORMATS = (
    # Binary formats go by the suffix. They come first, since the others ask for text.
    parquet.FORMAT,
    workbooks.FORMAT,
    optuna_trials.FORMAT,
    # A tool's text goes by its content.
    go_test.FORMAT,
    pytest_benchmark.FORMAT,
    hyperfine.FORMAT,
    google_benchmark.FORMAT,
    jmh.FORMAT,
    k6.FORMAT,
    # These take any JSON, and any text.
    json_runs.FORMAT,
    delimited.FORMAT,
)
_UNIT_NAME = re.compile(r"(?:(.+)[_.])?units?")
_MEASURED = re.compile(r"(?:value|score|result|mean|median|avg|time|duration|latency)(?:_.*)?")
_MOST_UNITS = 50


def read_table(
    path: Path, expected: Collection[str] = (), study: str | None = None, read_folder: FolderReader | None = None
) -> Table:
    """`expected` names help to find a header. `study` chooses among those of an Optuna storage.

    A folder or a pattern is a history of files. A layer above knows archives of jobs, and passes `read_folder`.
    """
    try:
        if not (found := [path] if path.is_dir() else [] if path.exists() else matching(path)):
            return _read_file(TableFile(path, expected, study))
        files = files_under(found)
        archives = [file for file in files if file.parent == path and file.suffix != ".xlsx" and is_zipfile(file)]
        if read_folder and path.is_dir() and (archives or not files):
            return read_folder(path, expected)
        return read_history(path, files, lambda file: _read_file(TableFile(file, expected, study)))
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror or error}") from error


def _read_file(file: TableFile) -> Table:
    path, expected = file.path, file.expected
    try:
        check_size(path, limits.BYTES)
        for own in FORMATS:
            if (table := own.read(file)) is not None:
                break
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the document"
        raise InputError(f"{path} is not JSON as {own.name} writes it ({where}: {problem['msg']}).") from None
    except UnicodeError:
        raise InputError(f"{path} is not text in one of UTF-8, UTF-16 and Windows-1252. Save it as UTF-8.") from None
    except (OSError, EOFError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    if table is None or not table.columns or not len(table):
        raise InputError(f"{path} has no rows.")
    if not table.roles and (exported := next(filter(None, (own.from_cells(table) for own in FORMATS)), None)):
        # It stays a plain table for a query that names its columns as the header does, and not as we would.
        table = max((exported, table), key=lambda one: sum(one.find(name) is not None for name in expected))
    return table if table.roles else _with_unit_columns(table, expected)


def _with_unit_columns(table: Table, expected: Collection[str]) -> Table:
    """A column may give the unit of another's numbers, row by row: `value,unit` or `real_time,time_unit`.

    Only where the units are all of one kind, as ms and s are. Their column is then emptied, unless `expected`.
    """
    names, columns = [folded(name) for name in table.names], list(table.columns)
    header = list(table.names)
    for place, name in enumerate(names):
        if not (found := _UNIT_NAME.fullmatch(name)) or pa.types.is_nested(columns[place].type):
            continue
        words = table.words(place)
        kinds = set(map(dimension_of, words.texts[:_MOST_UNITS].to_pylist()))
        if len(kinds) != 1 or None in kinds:
            continue
        measured = re.compile(rf"(?:.+[_.])?{re.escape(found[1])}(?:[_.]value)?") if found[1] else _MEASURED
        for column in [j for j, own in enumerate(names) if measured.fullmatch(own)] or [place - 1][:place]:
            if not pa.types.is_nested(columns[column].type):
                cells = columns[column].cast(pa.string())
                is_bare = matches(cells, r"[0-9]\s*$") & (words.codes >= 0)
                columns[column] = pc.if_else(is_bare, pc.binary_join_element_wise(cells, words.cells(), " "), cells)
        if name not in map(folded, expected):
            header[place], columns[place] = "", pa.chunked_array([pa.nulls(len(table), pa.string())])
    return replace(table, names=tuple(header), columns=tuple(columns))
