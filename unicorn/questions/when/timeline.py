"""Puts runs in the order of one column. The runs that share a place in it make one tick."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from unicorn.data.arrays import Floats, Indices
from unicorn.data.dataset import Dataset
from unicorn.data.drift import DRIFT
from unicorn.data.tables.dates import RELEASE_NAME, times_in
from unicorn.data.tables.spellings import natural_key
from unicorn.data.tables.table import Table
from unicorn.io.dates import DATE_UNIT, DAY_S, written_date
from unicorn.query.space import Value
from unicorn.questions.when import TRIAL

LEAST_BURSTS = 8
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_VERSION = re.compile(r"[^\d.]*(\d+(?:\.\d+)*)(.*)")
_DOTTED = re.compile(r"[^\d.]*\d+\.\d")
_HASH = re.compile(r"[0-9a-f]{7,}")
_PRERELEASE = re.compile(r"(?i)[-._~]?(?:(?:a|b|m|ea)(?![a-z])|rc|alpha|beta|dev|pre|snapshot|nightly)")


@dataclass(frozen=True)
class Column:
    name: str
    numbers: Floats  # for each run; NaN for none
    words: Sequence[Value] = ()  # which the numbers index, if there are any
    is_date: bool = False
    is_option: bool = False

    def value(self, run: int) -> Value:
        if np.isnan(number := float(self.numbers[run])):
            return ""
        if self.words:
            return self.words[int(number)]
        if self.is_date:  # a time of day without a date was read as one of 1970-01-01
            return time.strftime("%H:%M:%S", time.gmtime(number)) if 0 <= number < DAY_S else written_date(number)
        return int(number) if number.is_integer() else number


def columns_of(dataset: Dataset) -> dict[str, Column]:
    columns = {n: Column(n, dataset.column(n), dataset.words(n), is_option=True) for n in dataset.encoding.names}
    for name in dict.fromkeys([*dataset.context, *dataset.readings]):
        is_date = dataset.query.units.get(name) == DATE_UNIT
        columns |= {} if name == DRIFT else {name: Column(name, dataset.as_run(name), dataset.words(name), is_date)}
    return columns if dataset.is_table else columns | {TRIAL: Column(TRIAL, dataset.numbers.astype(float))}


@dataclass(frozen=True)
class Timeline:
    column: Column
    kind: Literal["time", "number", "words"]
    runs: Indices  # in order
    ticks: Indices  # of each of those
    positions: Floats  # of each tick
    seconds: Floats | None  # of each tick, if some column has dates that rise with it
    is_releases: bool
    remark: str = ""  # on where the order comes from, if not from the column

    @classmethod
    def of(cls, over: str, columns: Mapping[str, Column], runs: Indices) -> Timeline:
        column, remark = _as_numbers(columns[over]), ""
        dates = next((one for one in columns.values() if one.is_date and np.isfinite(one.numbers[runs]).all()), None)
        is_releases = bool(RELEASE_NAME.search(over)) or _are_versions(column)
        keys = column.numbers[runs]
        if column.words:
            keys, remark = _ranks(column, runs, dates)
        order = np.lexsort((dates.numbers[runs], keys)) if dates else np.argsort(keys, kind="stable")
        runs, keys = runs[order], keys[order]
        is_first = np.append(True, np.diff(keys) > (_longest_pause(keys) if column.is_date else 0))
        seconds = keys[is_first] if column.is_date else dates.numbers[runs[is_first]] if dates else None
        return cls(
            column,
            "time" if column.is_date else "words" if column.words else "number",
            runs,
            np.cumsum(is_first) - 1,
            keys[is_first],
            seconds if seconds is not None and (np.diff(seconds) >= 0).all() else None,
            is_releases,
            remark,
        )


def _as_numbers(column: Column) -> Column:
    """Words that all are numbers or dates, as those."""
    texts = list(map(str, column.words))
    if not texts or _are_versions(column):
        return column
    if all(map(_NUMBER.fullmatch, texts)):
        numbers, is_date = np.array(texts, float), False
    else:
        table = Table(Path("the table"), (column.name,), (pa.chunked_array([texts]),), lambda _: "in some row")
        if (seconds := times_in(table, 0)) is None or np.isnan(seconds).any():
            return column
        numbers, is_date = seconds, True
    places = np.nan_to_num(column.numbers, nan=-1).astype(np.intp)
    return replace(column, numbers=np.append(numbers, np.nan)[places], words=(), is_date=is_date)


def _are_versions(column: Column) -> bool:
    texts = list(map(str, column.words))
    if RELEASE_NAME.search(column.name):
        is_whole = all(text.isdigit() for text in texts)
        return not is_whole and all(_VERSION.fullmatch(text) and not _HASH.fullmatch(text) for text in texts)
    return not all(map(_NUMBER.fullmatch, texts)) and all(map(_DOTTED.match, texts)) and column.name != "file"


def _version_key(text: str) -> tuple[object, ...]:
    """1.9 comes before 1.10-rc1, and that before 1.10."""
    numbers, rest = found.groups() if (found := _VERSION.fullmatch(text)) else ("0", text)
    return [*map(int, re.sub(r"(?:\.0+)+$", "", numbers).split("."))], not _PRERELEASE.match(rest), natural_key(rest)


def _ranks(column: Column, runs: Indices, dates: Column | None) -> tuple[Floats, str]:
    codes, used = pd.factorize(column.numbers[runs])  # in the order of the rows
    texts, remark = [str(column.words[int(code)]) for code in used], ""
    if _are_versions(column):
        order = sorted(range(len(texts)), key=lambda code: _version_key(texts[code]))
    elif dates is not None:
        order = pd.Series(dates.numbers[runs]).groupby(codes).min().argsort(kind="stable").tolist()
        if order != sorted(order):
            remark = f"The values of {column.name} are taken in the order of {dates.name}, and not in that of the rows."
    elif len({re.sub(r"\d+", "0", text) for text in texts}) == 1:  # such as build-9 and build-10
        order = sorted(range(len(texts)), key=lambda code: natural_key(texts[code]))
    else:
        order = list(range(len(texts)))
        remark = f"The values of {column.name} are taken in the order of the rows, the oldest first."
    return np.argsort(order)[codes].astype(float), remark


def _longest_pause(seconds: Floats) -> float:
    """Between the repeats of one session. They share its luck, so they must not count as so many nights."""
    gaps = np.diff(seconds)
    if len(gaps) < LEAST_BURSTS:
        return 0.0
    usual = float(np.sort(gaps)[1 - LEAST_BURSTS])
    bursts = np.cumsum(gaps > (pause := usual / 20))
    lengths = np.bincount(bursts, np.where(gaps > pause, 0, gaps))
    return pause if lengths.max() < usual / 8 else 0.0
