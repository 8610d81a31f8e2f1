"""A table's cells, whatever file they came from, as numbers or as words."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.data.tables.numbers import (
    OTHER_MARK,
    ColumnUnits,
    Quantities,
    converted,
    in_one_unit,
    proves,
    read_quantities,
    thousands_signs,
)
from unicorn.data.tables.spellings import TRUTHS, folded, matches, mixes_truths, split_unit, tidied
from unicorn.errors import InputError
from unicorn.io.hints import quoted, suggestion
from unicorn.io.quantities import Mark
from unicorn.io.units import Quantity, dimension_of, scaled
from unicorn.query.questions import Direction

# What tools write where they have no number. Among words, such as an option's values, these are words too.
_NO_NUMBER = pa.array(
    [
        *("na", "n/a", "nan", "-nan", "null", "none", "nil", "<na>", "\\n", "-", "--", "–", "—", "?"),
        *("inf", "+inf", "-inf", "infinity", "-infinity", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"),
    ]
)


@dataclass(frozen=True)
class Words:
    """A column as its distinct texts."""

    texts: pa.Array
    codes: Indices  # each row's place in `texts`; -1 for an empty cell

    def __iter__(self) -> Iterator[str]:
        yield from self.texts.to_pylist()

    def matching(self, pattern: str) -> Mask:
        return matches(self.texts, pattern)

    @property
    def is_blank(self) -> Mask:
        """The texts, such as NA, that stand where a number or a date is missing."""
        return np.array(pc.is_in(pc.utf8_lower(self.texts), _NO_NUMBER))

    def cells(self) -> pa.Array:
        return self.texts.take(pa.array(self.codes, mask=self.codes < 0))

    def spread(self, values: ArrayLike, empty: float | str = math.nan) -> NDArray[Any]:
        """From a value a text to a value a row."""
        return np.append(values, empty)[self.codes]

    def first_row(self, chosen: Mask) -> int:
        """That holds the first of the chosen texts."""
        return int((self.codes == chosen.argmax()).argmax())

    def uses(self, rows: Mask | bool = True) -> Indices:
        """How many of the rows hold each text."""
        return np.bincount(self.codes[rows & (self.codes >= 0)], minlength=len(self.texts))

    def tally(self, rows: Mask) -> Counter[str]:
        """As `uses`, by text, and without those that none of the rows holds."""
        return +Counter(dict(zip(self, self.uses(rows).tolist(), strict=True)))


@dataclass(frozen=True)
class Numbers:
    values: Floats  # NaN where the cell holds no number
    is_word: Mask  # the cells that hold something else, and not just a sign such as NA
    unit: str = ""

    @property
    def is_numeric(self) -> bool:
        """Whether numbers outweigh words."""
        return bool(np.isfinite(self.values).sum() > self.is_word.sum())


class Spread(NamedTuple):
    """Of the runs that a cell is the mean of."""

    relative_deviation: float  # their standard deviation, over that mean
    runs: int


@dataclass(frozen=True)
class Roles:
    """What a tool's own format says of its columns. The tool set the options."""

    objectives: Mapping[str, Direction]
    options: tuple[str, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    in_order: bool = False  # whether the rows stand in the order in which they were run
    benchmarks: Sequence[Mapping[str, str]] = ()  # for each row, what names its benchmark whatever else the file holds
    guessed: Collection[str] = ()  # the objectives whose direction the file does not state
    gated: Mapping[str, Direction] = field(default_factory=dict)  # what `compare` judges, if not just the objectives
    asides: Collection[str] = ()  # columns that restate others or keep the tool's books, and so are no events
    unset: str | None = "none"  # an option's value in the rows that lack it, unless it has a `when`; None drops them
    spreads: Mapping[str, Mapping[int, Spread]] = field(default_factory=dict)  # by column and row


@dataclass(frozen=True)
class Table:
    """Columns are addressed by position, since a file may repeat a name or leave one out."""

    path: Path
    names: tuple[str, ...]
    columns: tuple[pa.ChunkedArray, ...]
    place: Callable[[int], str]  # of a row, such as "line 12"; may read the file again
    marks: tuple[Mark, ...] = (".",)  # the decimal marks that its text may use, the likelier first
    is_mark_known: bool = True
    roles: Roles | None = None
    units: Mapping[int, str] = field(default_factory=dict)  # by column, as the header states them
    wanted_units: Mapping[int, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # on lines that are no rows

    def __len__(self) -> int:
        return len(self.columns[0])

    def find(self, name: str) -> int | None:
        """The column of this name; else but for letter case and spaces; else but for a unit."""
        wanted = folded(name)
        found = [j for j, own in enumerate(self.names) if own == name]
        found = found or [j for j, own in enumerate(self.names) if folded(own) == wanted]
        found = found or [j for j, own in enumerate(self.names) if folded(split_unit(own)[0]) == wanted]
        if not found and self.roles:  # as Optuna's data frame names a parameter
            found = [j for j, own in enumerate(self.names) if own in self.roles.options and own == f"params_{name}"]
        if len(found) > 1:
            raise InputError(
                f"{self.path}: columns {found[0] + 1} and {found[1] + 1} are both called {quoted(name)}. Rename one."
            )
        return found[0] if found else None

    def in_units(self, units: Mapping[str, str]) -> Table:
        """The table whose numbers come in these units, which are given by name."""
        wanted = {column: unit for name, unit in units.items() if (column := self.find(name)) is not None}
        return replace(self, wanted_units=wanted)

    def require(self, name: str) -> int:
        if (column := self.find(name)) is None:
            raise InputError(f"{self.path} has no column {quoted(name)}.{suggestion(name, filter(None, self.names))}")
        return column

    def is_plain(self, column: int) -> bool:
        """Whether it holds numbers or text, and not lists or bytes."""
        kind = self.columns[column].type
        return not (pa.types.is_nested(kind) or pa.types.is_binary(getattr(kind, "value_type", kind)))

    def words(self, column: int) -> Words:
        cells = self.columns[column]
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_nan(cells), None, cells)
        try:
            raw = cells.dictionary_encode().combine_chunks()
            trimmed = tidied(raw.dictionary.cast(pa.string()))
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise InputError(
                f"{self.path}: column {quoted(self.names[column])} holds {cells.type}, and not numbers or words."
            ) from None
        distinct = pc.if_else(pc.equal(trimmed, ""), None, trimmed).dictionary_encode()
        codes = np.append(distinct.indices.fill_null(-1).to_numpy(), -1)
        return Words(distinct.dictionary, codes[raw.indices.cast(pa.int64()).fill_null(-1).to_numpy()])

    def numbers(self, column: int) -> Numbers:
        """In one unit. True and false count as 1 and 0."""
        if (values := self._plain_numbers(column)) is not None:
            units = self._units(column)
            if units.stated != (unit := units.wanted or units.stated) and units.stated:
                values = converted(values, float(scaled(Quantity(1, units.stated), unit) or 1))
            return Numbers(values, np.zeros(len(self), bool), unit)
        words = self.words(column)
        numbers, unit = self.numbers_among(words, column)
        lowered, is_blank = pc.utf8_lower(words.texts), words.is_blank
        truths = ["false", "true"]
        if len(lowered) <= len(TRUTHS) * 3 and mixes_truths(lowered.filter(~is_blank).to_pylist()):
            truths = list(TRUTHS)
        places = pc.index_in(lowered, pa.array(truths)).fill_null(-1).to_numpy()
        numbers = np.where(places >= 0, np.array([TRUTHS[word] for word in truths])[places], numbers)
        return Numbers(words.spread(numbers), words.spread(np.isnan(numbers) & ~is_blank, False), unit)

    def _plain_numbers(self, column: int) -> Floats | None:
        """The quick way, for a column that holds nothing else."""
        cells = self.columns[column]
        is_text = pa.types.is_string(cells.type)
        if not is_text or self.marks[0] == ".":
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                values = cells.cast(pa.float64(), safe=False).to_numpy()
                values = np.where(np.isfinite(values), values, math.nan)
                if is_text and not (values >= 1000).any() and (is_whole := (values > 0) & (values % 1 == 0)).any():
                    has_point = matches(cells.filter(is_whole), r"\.")
                    if not has_point.all() and (has_point.any() or (values % 1 > 0).any()):
                        return None if thousands_signs(cells.unique(), ".") else values
                return values
        return None

    def _units(self, column: int) -> ColumnUnits:
        name, wanted = self.names[column], self.wanted_units.get(column, "")
        stated = self.units.get(column) or (self.roles.units.get(name, "") if self.roles else "")
        if stated and wanted and scaled(Quantity(1, stated), wanted) is None:
            if dimension_of(wanted):
                raise InputError(
                    f"{self.path}: {quoted(name)} is in {stated}, which cannot be converted to {wanted}. "
                    "Correct its entry under `units`."
                )
            stated = ""  # the query has its own label for it
        return ColumnUnits(stated, split_unit(name)[1], wanted)

    def measurements(self, column: int, rows: Mask | bool = True) -> Floats:
        """A whole column, with NaN where a number is missing. In `rows`, a word is an error."""
        return self.checked(self.numbers(column), column, rows).values

    def checked(self, numbers: Numbers, column: int, rows: Mask | bool) -> Numbers:
        if (strays := numbers.is_word & rows).any():
            raise InputError(self.about_stray(numbers, column, int(strays.argmax())))
        return numbers

    def about_stray(self, numbers: Numbers, column: int, row: int) -> str:
        """Why a cell gives no number."""
        found = read_quantities(tidied(pa.array([str(self.columns[column][row].as_py())])), self.marks[0])
        cell, own = self.describe(column, row), found.units[found.codes[0]]
        if np.isnan(found.numbers[0]) or not (numbers.unit or dimension_of(own)):
            return f"{cell}, which is not a number. Write a number, or leave the cell empty."
        if scaled(Quantity(1, own), numbers.unit) is None:
            return f"{cell}, which cannot be converted to the column's {numbers.unit}. Correct the cell's unit."
        return (
            f"{cell}, and nothing shows which unit the column's bare numbers have. "
            "Give each cell its unit, or name that of the bare numbers in the header, as in `time (ms)`."
        )

    def numbers_among(self, words: Words, column: int) -> tuple[Floats, str]:
        """The number that each text is, or NaN, and their one unit."""
        return in_one_unit(self._quantities(words, column), words.uses(), self._units(column))

    def _quantities(self, words: Words, column: int) -> Quantities:
        """With the decimal mark that makes most of the texts numbers."""
        texts = words.texts
        if not matches(texts, r"[0-9][.,]|[.,][0-9]").any():
            return read_quantities(texts, ".")
        read = {mark: read_quantities(texts, mark) for mark in (self.marks[0], OTHER_MARK[self.marks[0]])}
        unread = {mark: np.isnan(found.numbers) for mark, found in read.items()}
        mark = min(self.marks, key=lambda mark: unread[mark].sum())
        first, other = read[mark], read[OTHER_MARK[mark]]
        differs = ~unread["."] & ~unread[","] & (first.numbers != other.numbers)
        if not differs.any():
            if not (proves(texts, ".") and proves(texts, ",")):
                return first
            # Typed by hand, with either mark.
            return read_quantities(pc.if_else(unread["."], pc.replace_substring(texts, ",", "."), texts), ".")
        if unread["."].sum() != unread[","].sum():
            return first
        signs = {tried: thousands_signs(texts, tried) for tried in read}
        if not self.is_mark_known and max(signs.values()) > 1:
            return read[min(signs, key=signs.__getitem__)]
        if not signs[mark] and mark == self.marks[0] == ".":  # only a semicolon casts doubt on a plain 1.234
            differs &= matches(texts, ",")
        if (self.is_mark_known and not signs[mark]) or not differs.any():
            return first
        text = int(differs.argmax())
        raise InputError(
            f"{self.describe(column, words.first_row(differs))}, which may be {first.numbers[text]:g} or "
            f"{other.numbers[text]:g}: the file does not settle its decimal mark. "
            "Save it with commas between cells, decimal points and no thousands separators."
        )

    def describe(self, column: int, row: int) -> str:
        """A cell, for a message."""
        text = str(self.columns[column][row].as_py()).strip()
        return f"{self.path.name}, {self.place(row)}: {quoted(self.names[column])} is {quoted(text)}"
