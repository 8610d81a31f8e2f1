"""The table of trials, or of a table's rows, as the columns that `page.js` sorts, filters and pages through.

The page holds them as data, at some 7 bytes a cell. They are cut where they would make it too large.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from unicorn.data.arrays import Indices
from unicorn.data.dataset import Dataset
from unicorn.io.dates import DATE_UNIT, written_date
from unicorn.io.quantities import read_quantity
from unicorn.io.units import Quantity, scaled, units_like
from unicorn.query.space import Choice, Value
from unicorn.report.charts import Json
from unicorn.report.notation import Notation, best_unit, count
from unicorn.report.plots import spaced
from unicorn.report.printable import printable
from unicorn.store.trial import CUT, Trial

MOST_ROWS = 20_000
MOST_BYTES = 5_000_000
_SAMPLED_ROWS = 50
_LEADING_OPTIONS = 4
_LEADING_EVENTS = 2
_LEAST_COLUMNS = 6
_FEW_COLUMNS = 10  # are all shown at once
_MULTIPLES = ("k", "M", "G", "T")
_LOST = ("failed", "timeout", "invalid")


def trial_table(
    dataset: Dataset, trials: Sequence[Trial], causes: Sequence[str], events: Sequence[str], notation: Notation
) -> tuple[list[Json], int, str]:
    """The columns, how many are shown at first, and a sentence on what is left out, if anything is.

    The first `causes` and `events` come right after the objectives.
    """
    objectives = list(dataset.query.objectives)
    leading = [
        *objectives,
        *[name for name in dict.fromkeys(causes) if name in notation.options][:_LEADING_OPTIONS],
        *[name for name in dict.fromkeys(events) if name in dataset.readings and name not in objectives][
            :_LEADING_EVENTS
        ],
    ]
    names = list(dict.fromkeys([*leading, *notation.options]))
    total = len(dataset) if dataset.is_table else len(trials)
    runs = spaced(np.arange(total), MOST_ROWS)

    def columns(runs: Indices) -> Iterator[Json]:
        if dataset.is_table:
            return _of_rows(dataset, runs, names, notation)
        return _of_trials(dataset, [trials[run] for run in runs.tolist()], names, notation)

    kept: list[Json] = []
    room = MOST_BYTES
    cuts = [f"{len(runs):,} evenly spaced rows of {total:,}"] * (len(runs) < total)
    for column in columns(runs):
        if (room := room - len(json.dumps(column, separators=(",", ":")))) < 0:
            cuts.append(f"the first {count(len(kept), 'column')} of {len(list(columns(spaced(runs, _SAMPLED_ROWS))))}")
            break
        kept.append(column)
    remark = f"To keep this page small, it holds {' and '.join(cuts)}. unicorn export prints everything."
    shown = len(kept) if len(kept) <= _FEW_COLUMNS else max(2 + len(leading), _LEAST_COLUMNS)
    return kept, shown, remark if cuts else ""


def numbers(name: str, values: Sequence[float], unit: str | None = None, *, exact: bool = False) -> Json:
    """In the multiple of the unit that suits the median, and to four digits unless `exact`. NaN is an empty cell."""
    sizes = sorted(abs(value) for value in values if value and math.isfinite(value))
    factor, suffix = best_unit(sizes[len(sizes) // 2] if sizes else 0, unit)
    cells = [_compact(float(f"{value * factor:.{15 if exact else 4}g}")) for value in values]
    shown = suffix.strip()
    return {"name": printable(name), "unit": printable(shown), "cells": cells, "exact": exact, "units": _factors(shown)}


def words(name: str, values: Sequence[str], order: Iterable[str] = (), alarming: Iterable[str] = ()) -> Json:
    """Each cell is its word's rank: by `order`, then by the alphabet. The `alarming` words are shown in red."""
    ranks = {word: rank for rank, word in enumerate(dict.fromkeys([*order, *sorted(set(values))]))}
    return {
        "name": printable(name),
        "words": list(map(printable, ranks)),
        "alarming": [ranks[word] for word in alarming if word in ranks],
        "cells": [ranks[word] for word in values],
    }


def _factors(unit: str) -> dict[str, float]:
    """The units that a filter may name, in lower case, and the size of each in this one."""
    names = [*_MULTIPLES, *units_like(unit), *(f"{prefix}{unit}" for prefix in _MULTIPLES), unit]
    return {printable(name).lower(): size for name in names if (size := scaled(Quantity(1, name), unit or None))}


def _amounts(spellings: Iterable[str]) -> tuple[dict[str, float], str]:
    """Those that are quantities, such as 64kB, in one unit. Where all end as 512m or 2g do, they are sizes."""
    read = {word: found for word in spellings if (found := read_quantity(word)) and math.isfinite(found.number)}
    units = [found.unit for found in read.values() if found.unit]
    unit = units[0] if units else ""
    if units and all(one.upper() in ("K", "M", "G", "T") for one in units):
        read, unit = {word: Quantity(found.number, found.unit.upper()) for word, found in read.items()}, "B"
    return {word: amount for word, found in read.items() if (amount := scaled(found, unit or None)) is not None}, unit


def _compact(number: float) -> float | None:
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _of_trials(dataset: Dataset, trials: Sequence[Trial], names: Sequence[str], notation: Notation) -> Iterator[Json]:
    """As they were measured: nothing is levelled or left out."""
    set_aside = set(dataset.numbers[dataset.outliers].tolist())

    def reading(name: str) -> Json:
        return numbers(name, [t.outcome.readings.get(name, math.nan) for t in trials], notation.units.get(name))

    yield numbers("trial", [trial.number for trial in trials], exact=True)
    statuses = ["set aside" if t.number in set_aside else CUT if t.purpose == CUT else t.outcome.status for t in trials]
    yield words("status", statuses, alarming=_LOST)
    for name in names:
        option = notation.options.get(name)
        yield (
            _settings(name, [t.config.get(name, option.default) for t in trials], notation) if option else reading(name)
        )
    yield words("purpose", [trial.purpose for trial in trials])
    if any(trial.host for trial in trials):
        yield words("host", [trial.host for trial in trials])
    reported = dict.fromkeys(chain.from_iterable(trial.outcome.readings for trial in trials))
    yield from (reading(name) for name in reported if name not in names)


def _of_rows(dataset: Dataset, runs: Indices, names: Sequence[str], notation: Notation) -> Iterator[Json]:
    encoding = dataset.encoding

    def column(name: str) -> Json:
        if name in notation.options:
            index = encoding.column[name]
            return _settings(name, list(map(encoding.axes[index].decode, dataset.rows[runs, index].tolist())), notation)
        values = dataset.readings[name][runs].tolist()
        if notation.units.get(name) == DATE_UNIT:
            return words(name, [written_date(seconds) if math.isfinite(seconds) else "" for seconds in values])
        if categories := dataset.categories.get(name):
            return words(name, [categories[int(code)] if math.isfinite(code) else "" for code in values])
        return numbers(name, values, notation.units.get(name))

    yield numbers("row", (runs + 1).tolist(), exact=True)
    yield words("status", dataset.status[runs].tolist(), alarming=_LOST)
    yield from map(column, dict.fromkeys([*names, *dataset.readings]))


def _settings(option: str, values: Sequence[Value], notation: Notation) -> Json:
    if not isinstance(notation.options[option], Choice) and not any(isinstance(value, str) for value in values):
        return numbers(option, list(map(float, values)), exact=True)
    distinct = sorted(set(values), key=lambda value: (isinstance(value, str), value))
    spellings = {value: notation.setting(option, value) for value in distinct}
    amounts, unit = _amounts(spellings.values())
    own = notation.options[option].amounts  # by which 1010kB is below 1MB
    order = sorted(spellings.values(), key=lambda word: (own and own.number(word)) or amounts.get(word, math.inf))
    column = words(option, [spellings[value] for value in values], order)
    if not amounts:
        return column
    return column | {
        "amounts": [amounts.get(word) for word in dict.fromkeys(order)],
        "units": _factors(unit),
        "needsUnit": bool(unit),
    }
