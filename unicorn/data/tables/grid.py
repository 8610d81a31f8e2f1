"""Rows of text as a table: below its header, and without the units, remarks and totals that people put among them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unicorn.data.arrays import Indices, Mask
from unicorn.data.tables import limits
from unicorn.data.tables.numbers import decimal_marks
from unicorn.data.tables.spellings import folded, matches, split_unit, stated_units, tidied
from unicorn.data.tables.table import Table
from unicorn.errors import InputError
from unicorn.io.units import dimension_of

SAMPLED_RECORDS = 100  # among which a header is looked for
_SAMPLED_ROWS = 1000  # which show the decimal mark
_RULE = r"^\s*(?:[:+]?[-=─]{3,}[-=─+:┼]*|`{3}\w*)?\s*$"  # or a code fence, or nothing
_ROWS_BELOW_UNITS = 10
_FIGURE = r"^\s*[-+−(]?\.?\d"  # the start of a number or a date
_COMMENT = r"^(?:#|//)(?:\s|[^A-Z]|$)"  # not #N/A
_TOTAL = r"(?:.+ )?(?:sub-?)?totals?|totals? .+|gesamt(?:ergebnis)?|summe|overall"
_STATISTIC = (
    r"sum|average|avg|(?:geo(?:metric )?)?mean|median|min(?:imum)?|max(?:imum)?|count"
    r"|st(?:d|andard)?\.? ?dev(?:iation)?|std|mittelwert|durchschnitt|moyenne"
)
_LABELLED_COLUMNS = 3  # a label stands in one of the first
_MOST_LABELS = 1000
_ROUNDING = 0.005


class TextRows:
    """Gathers rows into Arrow's batches. A row may be short, and an empty cell becomes null."""

    def __init__(self, width: int) -> None:
        self.schema = pa.schema((str(position), pa.string()) for position in range(width))
        self._rows, self._batches = list[Sequence[str]](), list[pa.RecordBatch]()

    def append(self, cells: Sequence[str]) -> None:
        self._rows.append(cells)
        if len(self._rows) == limits.BATCH_ROWS:
            self.batches()

    def batches(self) -> list[pa.RecordBatch]:
        if rows := self._rows:
            columns = [[row[j] or None if j < len(row) else None for row in rows] for j in range(len(self.schema))]
            self._batches.append(pa.record_batch(columns, schema=self.schema))
            self._rows = []
        return self._batches


def find_header(records: Sequence[Sequence[str]], expected: Collection[str]) -> tuple[int, int]:
    """The record with most of the expected names, and their count. Else the first full one that heads figures."""
    wanted = set(map(folded, expected))
    named = [len(wanted & _names(record)) if wanted else 0 for record in records]
    if any(named):
        return named.index(max(named)), max(named)
    width = Counter(map(len, records)).most_common(1)[0][0]
    filled = [[cell for cell in record if cell.strip()] for record in records]
    fullest = max(len(cells) for cells, record in zip(filled, records, strict=True) if len(record) == width)
    full = [place for place, cells in enumerate(filled) if 2 * len(cells) > fullest and len(cells) <= width]
    has_figures = [any(re.match(_FIGURE, cell) for cell in cells) for cells in filled]
    figures = [place for place in full if has_figures[place] and any(not has_figures[p] for p in full if p < place)]
    above = [place for place in full if figures and place < figures[0] and not has_figures[place]]
    # Titles, group names and units are all less various than the names are.
    return max(above, key=lambda place: (len(set(filled[place])), _is_label(filled[place])), default=full[0]), 0


def _is_label(cells: Sequence[str]) -> bool:
    return not any(cell.strip().endswith(":") or cell.startswith("#") for cell in cells)


def _names(record: Sequence[str]) -> set[str]:
    cells = [cell.strip().lstrip("# ") for cell in record if not re.match(_FIGURE, cell)]
    return {folded(name) for cell in cells for name in (cell, split_unit(cell)[0])} | set(map(folded, record))


def table_below(
    path: Path, header: Sequence[str], cells: pa.Table, place: Callable[[int], str], delimiter: str = ""
) -> Table:
    """`cells` are all text, and `place` says where one of their rows stands."""
    names = tidied(pa.array(header, pa.string())).to_pylist()
    names[0] = names[0].removeprefix("# ")
    table = Table(path, tuple(names), tuple(cells.columns), place, units=stated_units(names))
    if not len(table):
        return table
    filled = _filled(table)
    headers = _rows_like(table, table.names, filled > 0)
    kept = (filled > 0) & ~headers
    first = int(kept.argmax())
    if (units := _units_in(table, np.flatnonzero(kept)[:_ROWS_BELOW_UNITS])) is not None:
        kept &= ~_rows_like(table, _row(table, first), kept)
        table = replace(table, units={**table.units, **units})
    comments = matches(table.columns[0], _COMMENT)
    if 2 * matches(table.columns[0], _FIGURE).sum() < kept.sum():  # among words, #12 is a name
        comments &= ~matches(table.columns[0], r"^#[0-9]+$")
    remarks = kept & (comments if 2 * comments.sum() < kept.sum() else False)
    if sum(map(bool, names)) > 2:
        remarks |= kept & (filled == 1)
    elif len(names) == 2:  # a line of words, where the rows start with numbers or with a few names
        remarks |= kept & (filled == 1) & matches(table.columns[0], r"[A-Za-z]\S* \S")
    kept &= ~remarks
    marks, is_mark_known = decimal_marks(_only(table, np.flatnonzero(kept)[:_SAMPLED_ROWS]).columns, delimiter)
    table = replace(table, marks=marks, is_mark_known=is_mark_known)
    totals = _total_rows(table, kept, headers)
    notes = (
        *_left_out(table, remarks, "a remark", "remarks"),
        *_left_out(table, totals, "a total or another summary", "totals or other summaries"),
    )
    return replace(_only(table, np.flatnonzero(kept & ~totals)), notes=notes)


def _only(table: Table, rows: Indices) -> Table:
    if len(rows) == len(table):
        return table
    is_one_stretch = len(rows) and rows[-1] - rows[0] == len(rows) - 1  # and so needs no copy
    columns = tuple(cells.slice(rows[0], len(rows)) if is_one_stretch else cells.take(rows) for cells in table.columns)
    place = table.place
    return replace(table, columns=columns, place=lambda row: place(int(rows[row])))


def _left_out(table: Table, rows: Mask, one: str, several: str) -> Iterator[str]:
    if rows.any():
        first, count = table.place(int(rows.argmax())), rows.sum()
        which = f"{first}, which is {one}" if count == 1 else f"{count:,} rows that are {several}, the first at {first}"
        yield f"Left out {which}."


def _filled(table: Table) -> Indices:
    """How many of each row's cells hold anything: 0, 1, or 2 for more."""
    counts = np.zeros(len(table), np.intp)
    for cells in table.columns:
        if len(rows := np.flatnonzero(counts < 2)):
            counts[rows] += ~matches((cells if len(rows) == len(table) else _taken(cells, rows)).fill_null(""), _RULE)
    return counts


def _taken(cells: pa.ChunkedArray, rows: Indices) -> pa.ChunkedArray:
    chosen = np.zeros(len(cells), bool)
    chosen[rows] = True
    return cells.filter(chosen)  # unlike `take`, it does not join the chunks first


def _row(table: Table, row: int) -> list[str]:
    return [(cells[row].as_py() or "").strip() for cells in table.columns]


def _rows_like(table: Table, texts: Sequence[str], among: Mask) -> Mask:
    """The rows that repeat these texts, as where files were joined."""
    wanted, like = [folded(text) for text in texts], np.zeros(len(table), bool)
    known, rows = pa.array([*{*wanted, *map(str.lower, texts)}]), np.flatnonzero(among)
    for cells in table.columns:
        if len(rows):
            own = pc.utf8_lower(pc.utf8_trim(_taken(cells, rows).fill_null(""), "\ufeff \t#"))
            rows = rows[pc.is_in(own, known).to_numpy()]
    for row in rows.tolist():
        own = [folded(text.strip("\ufeff# ")) for text in _row(table, row)]
        like[row] = own == wanted
        if not like[row] and sorted(own) == sorted(wanted) and texts is table.names:
            raise InputError(
                f"{table.path.name}, {table.place(row)}: the header stands here again, with its columns in another "
                "order. Give all parts of the file one order."
            )
    return like


def _units_in(table: Table, rows: Indices) -> dict[int, str] | None:
    """By column, if the first of these rows holds nothing but units above numbers, and signs that there is none."""
    if len(rows) < 2:
        return None
    first, *below = (_row(table, row) for row in rows.tolist())
    labels = [re.sub(r"^[(\[]\s*(?:in )?(.*?)\s*[)\]]$", r"\1", cell) for cell in first]
    if any(re.match(_FIGURE, label) and not dimension_of(label) for label in labels):
        return None
    units = {column: label for column, label in enumerate(labels) if dimension_of(label)}
    words = [j for j, label in enumerate(labels) if label == first[j] and label not in ("", "-", "–")]
    are_above_numbers = all(any(re.match(_FIGURE, row[j]) for row in below) for j in words)
    return units if are_above_numbers and (units or not words) else None


def _total_rows(table: Table, rows: Mask, headers: Mask) -> Mask:
    """Among `rows`. A benchmark may be called `sum` too, so a label alone is not enough."""
    totals = np.zeros(len(table), bool)
    for column, cells in enumerate(table.columns[:_LABELLED_COLUMNS]):
        labelled = rows & ~totals & matches(cells, rf"(?i)^\s*(?:{_TOTAL}|{_STATISTIC})\.?:?\s*$")
        if not 0 < labelled.sum() <= _MOST_LABELS or not (runs := rows & ~totals & ~labelled).any():
            continue
        is_total = matches(cells, rf"(?i)^\s*(?:{_TOTAL}):?\s*$")
        words, gaps = table.words(column), _has_gaps(table, labelled, runs)
        totals |= labelled & is_total & gaps
        # Each part of the file ends before a header. What follows its last run closes it.
        parts, closing = np.cumsum(headers), labelled.copy()
        last_runs = np.full(parts[-1] + 1, -1)
        last_runs[parts[runs]] = np.flatnonzero(runs)
        closing &= np.arange(len(table)) > last_runs[parts]
        closing &= ~np.isin(words.codes, words.codes[labelled & ~closing & ~totals])
        for part in np.unique(parts[closing]).tolist():
            own, above = closing & (parts == part), runs & (parts == part)
            uses = words.uses(above)
            if words.uses(own).max() > 1 or not above.any():
                continue
            others_repeat = uses.any() and uses[uses > 0].min() > 1
            stands_out = others_repeat and not column and not matches(cells.filter(own), r"(?i)m(in|ax)|count").all()
            if (own & (is_total | gaps)).any() or stands_out or _adds_up(table, own, above):
                totals |= own
    return totals


def _has_gaps(table: Table, labelled: Mask, runs: Mask) -> Mask:
    """The labelled rows that leave empty a column in which every run has something."""
    gaps = np.zeros(len(table), bool)
    for cells in (cells for cells in table.columns if cells.null_count):
        is_empty = pc.is_null(cells).to_numpy()
        gaps |= is_empty & labelled & (not is_empty[runs].any())
    return gaps


def _adds_up(table: Table, own: Mask, above: Mask) -> bool:
    """Whether one of the rows holds the sum, the mean or an extreme of a column that varies."""
    for column in range(len(table.columns)):
        with suppress(InputError):  # it is raised again if the column is used
            values = table.numbers(column).values
            if len(known := values[above & np.isfinite(values)]) and np.ptp(known):
                figures = np.array([known.sum(), known.mean()])
                is_extreme = np.ptp(known % 1) and np.isin(values[own], (known.min(), known.max())).any()
                if np.isclose(values[own][:, None], figures, rtol=_ROUNDING, atol=0).any() or is_extreme:
                    return True
    return False
