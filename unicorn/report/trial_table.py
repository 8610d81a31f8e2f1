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
from unicorn.query.space import Choice, Value
from unicorn.report.charts import Json
from unicorn.report.notation import Notation, best_unit, count
from unicorn.report.plots import spaced
from unicorn.report.printable import printable
from unicorn.store.trial import Trial

MOST_ROWS = 20_000
MOST_BYTES = 5_000_000
_SAMPLED_ROWS = 50
_LOST = ("failed", "timeout", "invalid")


def trial_table(
    dataset: Dataset, trials: Sequence[Trial], causes: Sequence[str], notation: Notation
) -> tuple[list[Json], str]:
    """With a sentence on what is left out, if anything is. The `causes` come first among the options."""
    options = list(dict.fromkeys([*causes, *notation.options]))
    total = len(dataset) if dataset.is_table else len(trials)
    runs = spaced(np.arange(total), MOST_ROWS)

    def columns(runs: Indices) -> Iterator[Json]:
        if dataset.is_table:
            return _of_rows(dataset, runs, options, notation)
        return _of_trials(dataset, [trials[run] for run in runs.tolist()], options, notation)

    kept: list[Json] = []
    room = MOST_BYTES
    cuts = [f"{len(runs):,} evenly spaced rows of {total:,}"] * (len(runs) < total)
    for column in columns(runs):
        if (room := room - len(json.dumps(column, separators=(",", ":")))) < 0:
            cuts.append(f"the first {count(len(kept), 'column')} of {len(list(columns(spaced(runs, _SAMPLED_ROWS))))}")
            break
        kept.append(column)
    remark = f"To keep this page small, it holds {' and '.join(cuts)}. unicorn export prints everything."
    return kept, remark if cuts else ""


def numbers(name: str, values: Sequence[float], unit: str | None = None, *, exact: bool = False) -> Json:
    """In the multiple of the unit that suits the median, and to four digits unless `exact`. NaN is an empty cell."""
    sizes = sorted(abs(value) for value in values if value and math.isfinite(value))
    factor, suffix = best_unit(sizes[len(sizes) // 2] if sizes else 0, unit)
    cells = [_compact(float(f"{value * factor:.{15 if exact else 4}g}")) for value in values]
    return {"name": printable(name), "unit": printable(suffix.strip()), "cells": cells, "exact": exact}


def words(name: str, values: Sequence[str], order: Iterable[str] = (), alarming: Iterable[str] = ()) -> Json:
    """Each cell is its word's rank: by `order`, then by the alphabet. The `alarming` words are shown in red."""
    ranks = {word: rank for rank, word in enumerate(dict.fromkeys([*order, *sorted(set(values))]))}
    return {
        "name": printable(name),
        "words": list(map(printable, ranks)),
        "alarming": [ranks[word] for word in alarming if word in ranks],
        "cells": [ranks[word] for word in values],
    }


def _compact(number: float) -> float | None:
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _of_trials(dataset: Dataset, trials: Sequence[Trial], options: Sequence[str], notation: Notation) -> Iterator[Json]:
    """As they were measured: nothing is levelled or left out."""
    objectives, set_aside = dataset.query.objectives, set(dataset.numbers[dataset.outliers].tolist())

    def reading(name: str) -> Json:
        return numbers(name, [t.outcome.readings.get(name, math.nan) for t in trials], notation.units.get(name))

    yield numbers("trial", [trial.number for trial in trials], exact=True)
    yield words("status", ["set aside" if t.number in set_aside else t.outcome.status for t in trials], alarming=_LOST)
    yield from map(reading, objectives)
    for name in options:
        yield _settings(name, [trial.config.get(name, notation.options[name].default) for trial in trials], notation)
    yield words("purpose", [trial.purpose for trial in trials])
    if any(trial.host for trial in trials):
        yield words("host", [trial.host for trial in trials])
    reported = dict.fromkeys(chain.from_iterable(trial.outcome.readings for trial in trials))
    yield from (reading(name) for name in reported if name not in objectives)


def _of_rows(dataset: Dataset, runs: Indices, options: Sequence[str], notation: Notation) -> Iterator[Json]:
    objectives, encoding = dataset.query.objectives, dataset.encoding

    def reading(name: str) -> Json:
        values = dataset.readings[name][runs].tolist()
        if categories := dataset.categories.get(name):
            return words(name, [categories[int(code)] if math.isfinite(code) else "" for code in values])
        return numbers(name, values, notation.units.get(name))

    yield numbers("row", (runs + 1).tolist(), exact=True)
    yield words("status", dataset.status[runs].tolist(), alarming=_LOST)
    yield from map(reading, objectives)
    for name in options:
        column = encoding.column[name]
        yield _settings(name, list(map(encoding.axes[column].decode, dataset.rows[runs, column].tolist())), notation)
    yield from (reading(name) for name in dataset.readings if name not in objectives)


def _settings(option: str, values: Sequence[Value], notation: Notation) -> Json:
    if not isinstance(notation.options[option], Choice) and not any(isinstance(value, str) for value in values):
        return numbers(option, list(map(float, values)), exact=True)
    distinct = sorted(set(values), key=lambda value: (isinstance(value, str), value))
    spellings = {value: notation.setting(option, value) for value in distinct}
    return words(option, [spellings[value] for value in values], order=spellings.values())
