"""Which of a table's columns are readings, and their numbers."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.data.tables.dates import are_compact_dates, read_dates
from unicorn.data.tables.sieve import Sieve, unmeasured
from unicorn.data.tables.spellings import about_spellings, usual_spellings
from unicorn.data.tables.table import Numbers, Table
from unicorn.errors import InputError
from unicorn.io.dates import DATE_UNIT
from unicorn.io.hints import quoted
from unicorn.io.units import dimension_of
from unicorn.query.spec import Query
from unicorn.store.export import BOOKKEEPING

MOST_CATEGORIES = 1000
_UNNAMED = re.compile(r"|Unnamed: [\d.]+|__index_level_\d+__")  # nothing, or what pandas writes for it
_TIME_OF_DAY = r"^(?:0[1-9]|[12]\d):\d\d:\d\d"
_SHOWN_NAMES = 10


@dataclass
class Readings:
    """Of the chosen rows."""

    values: dict[str, Floats] = field(default_factory=dict)
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, numbers: Numbers, rows: Mask) -> None:
        self.values[name] = numbers.values[rows]
        self.units |= {name: numbers.unit} if numbers.unit else {}


def gather_readings(
    sieve: Sieve, query: Query, named: Mapping[str, int], objectives: Mapping[str, Numbers], taken: Collection[int] = ()
) -> Readings:
    """The `named` columns but for options and, unless the query lists its events, every other numeric column.

    The `taken` columns are dealt with elsewhere.
    """
    table, readings = sieve.table, Readings()
    for name, column in named.items():
        if column in taken:
            continue
        if name in objectives:
            readings.add(name, objectives[name], sieve.kept)
        elif name in query.context:
            _add_context(readings, name, sieve, column)
        elif name not in query.space.options:
            _add_event(readings, name, sieve, column, table.checked(table.numbers(column), column, sieve.ok))
    if query.events is None:
        free = set(range(len(table.names))) - {*named.values(), *taken, *sieve.status_columns, *_bookkeeping(table)}
        free -= {column for column in free if table.roles and table.names[column] in table.roles.asides}
        _add_events(readings, sieve, sorted(free), {table.find(name): name for name in query.units})
    return readings


def _add_context(readings: Readings, name: str, sieve: Sieve, column: int) -> None:
    table, rows = sieve.table, sieve.kept
    numbers = table.numbers(column)
    # 4x and 8x may be names of machines, and a word beside 8GB may be one too.
    is_unstated = column not in {*table.units, *table.wanted_units}
    is_name = numbers.unit and is_unstated and (not dimension_of(numbers.unit) or numbers.is_word[rows].any())
    if numbers.is_numeric and not is_name and not are_compact_dates(table, column, numbers.values):
        readings.add(name, table.checked(numbers, column, sieve.ok), rows)
        return
    words = table.words(column)
    if (seconds := read_dates(table, column, words)) is not None:
        readings.values[name], readings.units[name] = words.spread(seconds)[rows], DATE_UNIT
        return
    usual = usual_spellings(words.tally(rows))
    if len(used := sorted(set(usual.values()))) > MOST_CATEGORIES:
        raise InputError(
            f"{table.path}: the context {quoted(name)} has {len(used):,} different words, and the limit is "
            f"{MOST_CATEGORIES:,}. Group them."
        )
    places = {word: place for place, word in enumerate(used)}
    codes = [places[usual[text]] if text in usual else math.nan for text in words]
    readings.values[name], readings.categories[name] = words.spread(codes)[rows], tuple(used)
    readings.notes += about_spellings(name, usual)


def _add_event(readings: Readings, name: str, sieve: Sieve, column: int, numbers: Numbers) -> None:
    if (codes := unmeasured(sieve.table.names[column], numbers, sieve.kept) & sieve.kept).any():
        numbers = replace(numbers, values=np.where(codes, math.nan, numbers.values))
        readings.notes.append(
            f"{sieve.table.describe(column, int(codes.argmax()))}, which is no measurement. "
            f"Such cells count as missing; this column has {codes.sum():,}."
        )
    readings.add(name, numbers, sieve.kept)


def _add_events(readings: Readings, sieve: Sieve, columns: Sequence[int], aliases: Mapping[int | None, str]) -> None:
    """`aliases` are the query's names for columns."""
    table, indices, others = sieve.table, [], []
    for column in columns:
        name = table.names[column]
        label = name or f"column {column + 1}"
        if not table.is_plain(column):
            others.append(label)
            continue
        numbers = table.numbers(column)
        if not numbers.is_numeric or (numbers.unit == "s" and table.words(column).matching(_TIME_OF_DAY).any()):
            others += [label] if name or numbers.is_word.any() else []
        elif _UNNAMED.fullmatch(name) or counts_rows(numbers.values):
            indices.append(label)
        else:
            table.require(name)  # refuses a name that stands twice
            _add_event(readings, aliases.get(column, name), sieve, column, numbers)
            if (strays := numbers.is_word & sieve.ok).any():
                readings.notes.append(
                    f"{table.about_stray(numbers, column, int(strays.argmax()))} "
                    f"Such cells count as missing; this column has {strays.sum():,}."
                )
    if indices:
        readings.notes.append(f"Not events, because they are unnamed or only number the rows: {_listed(indices)}.")
    if others:
        readings.notes.append(
            f"Not events, because they do not hold numbers: {_listed(others)}. A column of words can be `context`."
        )


def counts_rows(values: Floats) -> bool:
    return len(values) > 2 and values[0] % 1 == 0 and bool((np.diff(values) == 1).all())


def _bookkeeping(table: Table) -> Iterator[int]:
    """The columns that `unicorn export` adds. Where a reading has the same name, the export's comes later."""
    last = {name.rstrip("_").casefold(): column for column, name in enumerate(table.names)}
    if last.keys() >= {"status", *BOOKKEEPING}:
        yield from (last[name] for name in BOOKKEEPING)


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _SHOWN_NAMES} more" if len(names) > _SHOWN_NAMES else ""
    return ", ".join(names[:_SHOWN_NAMES]) + more
