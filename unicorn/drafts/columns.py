"""A table's columns, with what a guess of their roles needs to know of each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.data.tables.dates import are_compact_dates, read_dates, unix_time_ticks
from unicorn.data.tables.options import count_values
from unicorn.data.tables.sieve import Sieve, status_named
from unicorn.data.tables.spellings import folded, split_unit
from unicorn.data.tables.table import Numbers, Table, Words
from unicorn.drafts.headers import Header
from unicorn.errors import InputError

_FEW_WORDS = 20
_FIRST_ROWS = 500  # which refute most dependences
_LEAST_BLOCK = 3  # runs, on average


class Kind(Enum):
    NUMBERS = auto()
    WORDS = auto()
    TIMES = auto()
    UNCLEAR_TIMES = auto()  # which `run` would refuse, such as dates whose day and month may be either way round


@dataclass(frozen=True, eq=False)
class Column:
    place: int
    name: str  # as the query is to spell it
    header: Header
    kind: Kind
    values: Floats  # of each run that ended well: its number, its time, or its word's code. NaN for none.
    count: int  # of different values, also in failed runs
    is_numeric: bool  # as `run` sees it, which then takes it for an event unless told otherwise
    has_strays: bool  # words among its numbers
    has_digits: bool  # in every cell, as the names of machines and runs have

    @cached_property
    def levels(self) -> Indices:
        """The rank of each run's value among the different ones, and -1 for none."""
        levels: Indices = pd.factorize(self.values, sort=True)[0]
        return levels

    @cached_property
    def uses(self) -> Indices:
        return np.bincount(self.levels[self.levels >= 0])

    @property
    def repeats(self) -> bool:
        """Whether its values group the runs, rather than name them."""
        return 2 * len(self.uses) <= int(self.uses.sum())

    @property
    def counts_up(self) -> bool:
        return self.kind is Kind.NUMBERS and len(self.values) > 2 and bool((np.diff(self.values) == 1).all())

    @property
    def is_whole(self) -> bool:
        """True of words too."""
        return not (np.nan_to_num(self.values) % 1).any()

    @property
    def is_place(self) -> bool:
        """Such as a host or a commit."""
        is_named = self.header.is_place or (self.header.may_be_place and self.has_digits)
        return is_named and self.is_whole and not self.header.unit

    @property
    def numbers_runs(self) -> bool:
        header = self.header
        if not self.is_whole or not (header.is_id or header.may_number_runs):
            return False
        if header.is_id or not self.repeats or self.kind is Kind.WORDS:
            return header.is_id or self.has_digits
        is_switch = header.words == ("index",) and self.count == 2  # a database's, on or off
        return not is_switch and bool(np.nanmax(self.values) - np.nanmin(self.values) < 2 * self.count)

    def follows(self, others: Sequence[Column]) -> bool:
        """Whether runs that agree on the others always agree on this one."""
        return all(combinations([*others, self], rows) == combinations(others, rows) for rows in (_FIRST_ROWS, None))


def combinations(columns: Sequence[Column], rows: int | None = None) -> int:
    return int(_joint_levels(columns, rows).max(initial=-1)) + 1


def _joint_levels(columns: Sequence[Column], rows: int | None = None) -> Indices:
    joint = np.zeros(len(columns[0].values[:rows]), np.intp)
    for column in columns:
        joint = pd.factorize(joint * (len(column.uses) + 1) + column.levels[:rows] + 1)[0]
    return joint


def run_in_blocks(time: Column, options: Sequence[Column]) -> Column | None:
    """The first option that was run one value after another. No answer could tell its effect from that of time."""
    order = np.argsort(time.values, kind="stable")
    for option in options:
        if len(option.uses) < 2 or not option.follows([time]):
            continue
        steps = np.diff(option.levels[order])
        changes, by_chance = np.count_nonzero(steps), 1 - float(((option.uses / option.uses.sum()) ** 2).sum())
        is_swept = changes < len(option.uses) and (option.repeats or (steps >= 0).all() or (steps <= 0).all())
        if is_swept or changes < len(steps) * min(by_chance / 2, 1 / _LEAST_BLOCK):
            return option
    return None


def has_trend(time: Column, options: Sequence[Column], reading: Column) -> bool:
    """Whether the reading moves with time among the runs of one configuration."""
    frame = pd.DataFrame({"time": time.values, "reading": reading.values, "group": _joint_levels(options)}).dropna()
    ranks = frame.groupby("group").rank()
    centred = ranks - ranks.groupby(frame["group"]).transform("mean")
    return bool(len(frame) > 2 and centred.any().all() and stats.pearsonr(*centred.to_numpy().T).pvalue < 0.01)


def read_columns(sieve: Sieve, typed: Mapping[int, str]) -> dict[int, Column]:
    """By place, those that hold numbers or words and do not say how a run ended. `typed` are the user's names."""
    table, rows = sieve.table, sieve.ok if sieve.ok.any() else sieve.kept
    stems = Counter(folded(split_unit(name)[0]) for name in table.names)
    columns = {}
    for place, name in enumerate(table.names):
        if place in typed or (table.is_plain(place) and place not in sieve.status_columns):
            stem = split_unit(name)[0] if place in table.units else name
            columns[place] = _column(table, place, typed.get(place, stem if stems[folded(stem)] == 1 else name), rows)
    return columns


def _column(table: Table, place: int, name: str, rows: Mask) -> Column:
    words, numbers = table.words(place), table.numbers(place)
    header = Header(table.names[place], numbers.unit if numbers.is_numeric else "")  # a hash may end in d or b
    kind, values = _contents(table, place, header, words, numbers)
    count = count_values(table, place) if kind is Kind.WORDS else len(pd.unique(values[np.isfinite(values)]))
    has_strays = kind is Kind.NUMBERS and bool(numbers.is_word[rows].any())
    has_digits = kind is not Kind.WORDS or bool(words.matching(r"\d").all())
    return Column(place, name, header, kind, values[rows], count, numbers.is_numeric, has_strays, has_digits)


def _contents(table: Table, place: int, header: Header, words: Words, numbers: Numbers) -> tuple[Kind, Floats]:
    codes = words.spread(np.arange(len(words.texts), dtype=float))
    is_clock = numbers.unit == "s" and header.may_be_moment and words.matching(r"^(?:0[6-9]|[12]\d):\d\d:").any()
    if numbers.is_numeric and not is_clock and not are_compact_dates(table, place, numbers.values):
        is_unix_time = header.may_be_moment and bool(unix_time_ticks(numbers.values))
        is_time = is_unix_time or (header.is_date and len(words.texts) > 2)
        return Kind.TIMES if is_time and not numbers.is_word.any() else Kind.NUMBERS, numbers.values
    try:
        if (seconds := read_dates(table, place, words)) is not None:
            return Kind.TIMES, words.spread(seconds)
    except InputError:
        return Kind.UNCLEAR_TIMES, codes
    strays = words.tally(numbers.is_word)
    are_failures = len(strays) <= _FEW_WORDS and all(status_named(text) not in (None, "ok") for text in strays)
    if are_failures and np.isfinite(numbers.values).any():  # as where most runs ran out of memory
        return Kind.NUMBERS, numbers.values
    return Kind.WORDS, codes
