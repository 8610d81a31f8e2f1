"""CSV and TSV. Cells are read as text, so that 3.10, off and NA stay as written until their role is known."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from unicorn.data.tables import limits
from unicorn.data.tables.files import Format, TableFile
from unicorn.data.tables.grid import SAMPLED_RECORDS, TextRows, find_header, table_below
from unicorn.data.tables.table import Table
from unicorn.errors import InputError
from unicorn.io.hints import quoted

_BLOCK_BYTES = 8 * limits.LONGEST_LINE
_DELIMITERS = "\t;|, "  # a tie goes to the earlier: commas also stand inside numbers
_SEPARATOR_LINE = re.compile(r'"?sep=([ -~\t])"?\W*', re.IGNORECASE)  # Excel's


class _Layout(NamedTuple):
    delimiter: str
    header: tuple[str, ...]
    lines: int  # up to the header's end


def _read(file: TableFile) -> Table:
    with file.open_text() as text:
        head = text.read(2 * limits.LONGEST_LINE).removeprefix("\ufeff")
        lines = [line.decode() for line in head.encode().splitlines(keepends=True)][: -1 if text.read(1) else None]
    if head and not lines:
        raise InputError(f"{file.path} has a line of more than {limits.LONGEST_LINE:,} bytes, the limit for a table.")
    if (layout := _find_layout(lines, file.expected)) is None:
        raise InputError(f"{file.path} is empty.")
    limits.check_shape(file.path, 0, len(layout.header))
    cells = _Reader(file, layout).read()
    return table_below(file.path, layout.header, cells, partial(_place, file, layout), layout.delimiter)


def _find_layout(lines: Sequence[str], expected: Collection[str]) -> _Layout | None:
    """The delimiter is the one that shows most of the expected names, and then the one that gives even rows."""
    declared = _SEPARATOR_LINE.fullmatch(lines[0]) if lines else None
    best, best_merit = None, (-1, 0.0)
    for delimiter in declared[1] if declared else _DELIMITERS:
        if not (records := _records(["\n", *lines[1:]] if declared else lines, delimiter)):
            continue
        width, regular = Counter(len(record.header) for record in records).most_common(1)[0]
        place, named = find_header([record.header for record in records], expected)
        header = records[place].header
        if delimiter == " " and (best is not None and (len(header) != width or best_merit[1] > 0.5)):
            continue
        if (merit := (named, regular / len(records) if width > 1 else 0.0)) > best_merit:
            # Separators may trail the header alone, or the rows alone.
            if width == _used(header) or all(_used(record.header) <= len(header) for record in records[place:]):
                header = (*header, *[""] * width)[: max(width, _used(header))]
            best, best_merit = records[place]._replace(header=header), merit
    return best


def _records(lines: Sequence[str], delimiter: str) -> list[_Layout]:
    """The first records that hold anything, each as if it were the header."""
    reader, records = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), []
    with suppress(csv.Error):  # a cell too long to be a name
        for cells in islice((cells for cells in reader if "".join(cells).strip()), SAMPLED_RECORDS):
            header = cells[: _used(cells)] if delimiter == " " else cells
            records.append(_Layout(delimiter, tuple(header), reader.line_num))
    return records


def _used(cells: Sequence[str]) -> int:
    """How many there are, up to the last that holds anything."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1].strip()), 0)


class _Reader:
    """Arrow skips the uneven lines, with more or fewer cells than the header. Those that can be rows are put back."""

    def __init__(self, file: TableFile, layout: _Layout) -> None:
        self.file, self.layout, self.width = file, layout, len(layout.header)
        self.even_count = 0
        self.uneven, self.places = TextRows(self.width), list[int]()  # and their places among all rows
        self.short: pyarrow.csv.InvalidRow | None = None  # the first of the latest short lines: only a footer may be
        self.refusal: InputError | None = None

    def read(self) -> pa.Table:
        schema, batches = self.uneven.schema, []
        try:
            with self.file.open_bytes() as stream:
                for batch in pyarrow.csv.open_csv(
                    stream,
                    pyarrow.csv.ReadOptions(
                        column_names=schema.names,
                        skip_rows=self.layout.lines,
                        encoding=self.file.encoding,
                        block_size=_BLOCK_BYTES,
                        use_threads=False,
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=self.layout.delimiter, newlines_in_values=True, invalid_row_handler=self._on_uneven
                    ),
                    pyarrow.csv.ConvertOptions(column_types=schema, null_values=[""], strings_can_be_null=True),
                ):
                    batches.append(batch)
                    self.even_count += len(batch)
                    limits.check_shape(self.file.path, self.even_count, self.width)
        except pa.ArrowInvalid as error:
            if "UTF8" in str(error):
                raise UnicodeError from error
            if "straddl" in str(error):
                raise InputError(
                    f"{self.file.path} has a quote that never closes, or a line that is too long."
                ) from None
            if self.refusal or not ("Empty CSV" in str(error) or "Could not skip" in str(error)):
                raise self.refusal or error from None
        count = self.even_count + len(self.places)
        if self.short and self.places[-1] < count - 1:
            raise self._ragged(self.short)
        cells = pa.Table.from_batches([*batches, *self.uneven.batches()], schema)
        if not self.places or self.places[0] == self.even_count:  # they all come last
            return cells
        return cells.take(np.argsort(np.append(np.delete(np.arange(count), self.places), self.places)))

    def _on_uneven(self, row: pyarrow.csv.InvalidRow) -> str:
        try:
            limits.check_shape(self.file.path, self.even_count + len(self.places), self.width)
            self.uneven.append(self._mended(row))
        except InputError as error:  # Arrow would only print it
            self.refusal = error
            return "error"
        self.places.append(self._place_of(row))
        return "skip"

    def _mended(self, row: pyarrow.csv.InvalidRow) -> list[str]:
        """A remark becomes one cell."""
        width, (delimiter, header, _) = self.width, self.layout
        try:
            cells = next(csv.reader([row.text], delimiter=delimiter, skipinitialspace=True), [])
        except csv.Error:
            cells = [row.text] * (width + 1)
        cells = [] if row.text.startswith("#") else cells[: _used(cells)]
        named = sum(bool(name.strip()) for name in header[: len(cells)])
        is_short = len(cells) > 1 and row.actual_columns < width and named < sum(map(bool, header))
        is_prose = not any(cell.strip()[:1].isdigit() for cell in cells)
        if delimiter == " " and len(cells) != width and is_prose:
            cells, is_short = [row.text], False
        if len(cells) > width or (is_short and 2 * len(cells) > width and not is_prose):
            raise self._ragged(row)
        if self.short and self._place_of(row) > self.places[-1] + 1:
            raise self._ragged(self.short)
        if is_short:
            self.short, cells = self.short or row, [row.text]
        return cells

    def _place_of(self, row: pyarrow.csv.InvalidRow) -> int:
        return int(row.number) - self.layout.lines - 1

    def _ragged(self, row: pyarrow.csv.InvalidRow) -> InputError:
        where = f"{self.file.path.name}, {_place(self.file, self.layout, self._place_of(row))}"
        remedy = "Complete the line, or remove it."
        if row.actual_columns > self.width:
            remedy = f"A cell that holds {self.layout.delimiter!r} needs quotes."
        return InputError(
            f"{where}: the header has {self.width} cells, and this line has {row.actual_columns}: "
            f"{quoted(row.text)}. {remedy}"
        )


def _place(file: TableFile, layout: _Layout, record: int) -> str:
    """The line on which a record starts. Looked up only for a message."""
    with file.open_text() as text, suppress(csv.Error, UnicodeError):
        reader, start, passed = csv.reader(islice(text, layout.lines, None), delimiter=layout.delimiter), 1, 0
        for cells in reader:
            if cells and passed == record:
                return f"line {layout.lines + start}"
            start, passed = reader.line_num + 1, passed + bool(cells)
    return f"row {record + 1}"


FORMAT = Format("CSV", _read)
