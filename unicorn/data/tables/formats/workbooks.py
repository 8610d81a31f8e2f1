"""An Excel workbook: the one visible sheet that holds the table."""

from __future__ import annotations

import datetime
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, TypeAlias
from xml.etree import ElementTree
from xml.parsers import expat

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, PasswordError

from unicorn.data.tables import limits
from unicorn.data.tables.files import Format, TableFile
from unicorn.data.tables.grid import SAMPLED_RECORDS, TextRows, find_header, table_below
from unicorn.data.tables.table import Table
from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.io.unpacking import SMALL_BYTES

MOST_BYTES = 500_000_000  # unpacked
MOST_CELLS = 10_000_000  # of a sheet, from A1 to the last row and column in use
_PERCENT_FORMATS = ("9", "10")  # built in, by ECMA-376
_LITERAL = re.compile(r'"[^"]*"|\\.')
_DAMAGE = (CalamineError, expat.ExpatError, ElementTree.ParseError, zlib.error, LookupError, ValueError, RuntimeError)
_Place: TypeAlias = tuple[int, int]  # a row and a column, from 0


class _Candidate(NamedTuple):
    named: int  # of the expected columns
    figures: int  # about how many cells hold numbers
    name: str
    header_row: int


def _read(file: TableFile) -> Table | None:
    path = file.path
    if file.suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{path} is a spreadsheet in a format that is not read. Save it as .xlsx or as CSV.")
    if file.suffix not in (".xlsx", ".xlsm"):
        return None
    try:
        percents = dict(_scanned_sheets(path))
        with CalamineWorkbook.from_path(path) as book:
            sheet_named = partial(book.get_sheet_by_name, load_merged_cells=True)
            found = (_candidate(sheet_named(name), file.expected) for name in percents)
            chosen = _chosen(path, [candidate for candidate in found if candidate])
            return _table(path, sheet_named(chosen.name), chosen.header_row, percents[chosen.name])
    except (PasswordError, zipfile.BadZipFile):
        raise InputError(
            f"{path} is not an Excel workbook, or it has a password. Save it as .xlsx without one, or as CSV."
        ) from None
    except _DAMAGE as error:
        raise InputError(f"{path} is a damaged workbook ({error}). Save it again, or as CSV.") from None


def _rows(sheet: CalamineSheet) -> Iterator[list[object]]:
    """From the sheet's first row, and its first column in use. Cells merged downwards all get their value."""
    if sheet.start is None:
        return
    left, merged = sheet.start[1], dict[int, list[tuple[int, int]]]()
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        merged.setdefault(top, []).append((column - left, bottom))
    spans: dict[int, tuple[int, object]] = {}
    for number, cells in enumerate(sheet.iter_rows()):
        row: list[object] = [*cells[-sheet.width :]]
        spans = {column: span for column, span in spans.items() if span[0] >= number}
        spans |= {column: (end, row[column]) for column, end in merged.get(number, ()) if 0 <= column < len(row)}
        for column, (_, value) in spans.items():
            row[column] = value
        yield row


def _candidate(sheet: CalamineSheet, expected: Collection[str]) -> _Candidate | None:
    filled = ((number, row) for number, row in enumerate(_rows(sheet)) if any(cell != "" for cell in row))
    if not (rows := list(islice(filled, SAMPLED_RECORDS))):
        return None
    texts = [[_text(cell) for cell in row] for _, row in rows]
    place, named = find_header(texts, expected)
    figures = sum(cell[:1].isdigit() for row in texts[place + 1 :] for cell in row)
    return _Candidate(named, figures * max(sheet.height // SAMPLED_RECORDS, 1), sheet.name, rows[place][0])


def _chosen(path: Path, candidates: list[_Candidate]) -> _Candidate:
    """The sheet with most of the expected columns, or with none expected, the one with most numbers."""
    if not candidates:
        raise InputError(f"{path} is empty.")
    best = max(candidates, key=lambda candidate: (candidate.named, candidate.figures))
    rivals = [candidate.name for candidate in candidates if candidate.named == best.named and candidate.figures]
    if best.named and len(rivals) > 1:
        raise InputError(
            f"{path} has the wanted columns in several sheets: {', '.join(map(quoted, rivals))}. "
            "Hide or delete all but one, or copy their rows into one."
        )
    return best


def _table(path: Path, sheet: CalamineSheet, header_row: int, percents: Collection[_Place]) -> Table:
    limits.check_shape(path, sheet.height, sheet.width)
    rows, left = islice(enumerate(_rows(sheet)), header_row, None), (sheet.start or (0, 0))[1]
    header = [" ".join(_text(cell).split()) for cell in next(rows)[1]]
    texts, typed = TextRows(len(header)), set[int]()  # the columns in which a number was typed as text
    for number, row in rows:
        texts.append([_text(cell, (number, j) in percents) for j, cell in enumerate(row, left)])
        typed |= {j for j, cell in enumerate(row) if isinstance(cell, str) and cell[:1].isdigit()}
    cells = pa.Table.from_batches(texts.batches(), texts.schema)
    table = table_below(path, header, cells, lambda row: f"row {header_row + row + 2} of {quoted(sheet.name)}")
    # The sheet's own numbers need no decimal mark, whatever its texts use.
    return replace(table, columns=tuple(c if j in typed else _numbers_if_so(c) for j, c in enumerate(table.columns)))


def _numbers_if_so(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64())
    return cells


def _text(cell: object, is_percent: bool = False) -> str:
    """As a CSV file would hold it."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, int | float):
        return f"{100 * cell:.15g}%" if is_percent else repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):
        return f"{cell.total_seconds():.15g} s"
    return str(cell)


def _scanned_sheets(path: Path) -> Iterator[tuple[str, set[_Place]]]:
    """Each visible worksheet, with its cells that show a percent, which python-calamine does not tell.

    That library also fills the whole rectangle around a sheet's cells, so the limits are checked here, before it loads.
    """
    with zipfile.ZipFile(path) as book:

        def parsed(part: str) -> ElementTree.Element:
            if book.getinfo(part).file_size > SMALL_BYTES:
                raise _too_large(path, f"has more than {SMALL_BYTES:,} bytes of styles or names")
            return ElementTree.fromstring(book.read(part))

        if sum(part.file_size for part in book.infolist()) > MOST_BYTES:
            raise _too_large(path, f"unpacks to more than {MOST_BYTES:,} bytes")
        links = [link for link in parsed("xl/_rels/workbook.xml.rels") if link.get("Type", "").endswith("/worksheet")]
        parts = {link.get("Id"): link.get("Target", "") for link in links}
        styles = _percent_styles(parsed("xl/styles.xml")) if "xl/styles.xml" in book.namelist() else set()
        for sheet in parsed("xl/workbook.xml").iterfind("{*}sheets/{*}sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            if link in parts and sheet.get("state", "visible") == "visible":
                with book.open(str(PurePosixPath("/xl", parts[link]))[1:]) as stream:
                    yield sheet.attrib["name"], _percent_cells(path, sheet.attrib["name"], stream, styles)


def _percent_styles(styles: ElementTree.Element) -> set[str]:
    own = styles.iterfind("{*}numFmts/{*}numFmt")
    formats = {*_PERCENT_FORMATS, *(f.get("numFmtId") for f in own if "%" in _LITERAL.sub("", f.get("formatCode", "")))}
    return {str(n) for n, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")) if style.get("numFmtId") in formats}


def _percent_cells(path: Path, name: str, stream: IO[bytes], styles: set[str]) -> set[_Place]:
    row, column, height, width = -1, -1, 0, 0
    is_percent, percents = False, set[_Place]()

    def on_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, height, width, is_percent
        match tag.rpartition(":")[2]:
            case "row":
                row, column = int(attributes.get("r", row + 2)) - 1, -1
            case "c":
                is_percent, column = attributes.get("s") in styles, column + 1
                if address := attributes.get("r"):
                    letters = address.rstrip("0123456789")
                    row, column = int(address[len(letters) :]) - 1, -1
                    for letter in letters[:7].upper():
                        column = 26 * (column + 1) + ord(letter) - ord("A")
            case "v" | "is":  # a cell that is only formatted takes no room
                height, width = max(height, row + 1), max(width, column + 1)
                if height * width > MOST_CELLS:
                    raise _too_large(path, f"has a sheet, {quoted(name)}, that spans more than {MOST_CELLS:,} cells")
                if is_percent:
                    percents.add((row, column))

    parser = expat.ParserCreate()
    parser.StartElementHandler = on_element
    parser.ParseFile(stream)
    return percents


def _too_large(path: Path, excess: str) -> InputError:
    return InputError(f"{path} {excess}, the limit for a workbook. Save the table as CSV.")


FORMAT = Format("Excel", _read)
