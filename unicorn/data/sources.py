"""The runs of an earlier campaign or table, in the terms of the query that reuses them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.data.axes import ChoiceAxis, axis_of
from unicorn.data.dataset import Dataset
from unicorn.data.encoding import Encoding
from unicorn.data.loading import load_dataset
from unicorn.errors import InputError
from unicorn.query.space import Choice, Option, Range, number_of
from unicorn.query.spec import Knowledge, Query
from unicorn.query.systems import TableSystem
from unicorn.store.reusable import no_shared_option, source_name
from unicorn.store.store import Store

LEAST_RUNS = 3


@dataclass(frozen=True)
class Source:
    """Never part of a campaign's own dataset."""

    name: str
    runs: Dataset  # the good ones; options that only the source has are its context
    options: tuple[str, ...]  # ours, that it varied
    left_out: int  # good runs with a value that has no counterpart here


@dataclass
class _Columns:
    ok: Mask
    codes: dict[str, Floats] = field(default_factory=dict)  # of our options; NaN for a value with no counterpart
    readings: dict[str, Floats] = field(default_factory=dict)
    foreign: dict[str, Floats] = field(default_factory=dict)
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)


def read_source(path: Path, query: Query, targets: Sequence[str]) -> Source:
    """`targets` are the readings that questions name. The source needs one of them, and one of the options."""
    name, encoding = source_name(path, query), Encoding(query.space)
    columns = _of_campaign(path, query) if path.is_dir() else _of_table(path, query, targets)
    if not columns.codes:
        raise no_shared_option(path, query)
    shared = [t for t in targets if t in columns.readings and np.isfinite(columns.readings[t][columns.ok]).any()]
    if not shared:
        raise InputError(f"`reuse`: no good run of {name} reports {' or '.join(targets)}.")
    good = columns.ok & np.isfinite(columns.readings[shared[0]])
    rows, kept = _rows(encoding, columns)
    kept &= good
    if kept.sum() < LEAST_RUNS:
        raise InputError(
            f"`reuse`: only {kept.sum()} of the {good.sum()} good runs of {name} use values that this query offers, "
            f"and at least {LEAST_RUNS} must."
        )
    varied = tuple(option for option, codes in zip(encoding.names, rows[kept].T, strict=True) if np.ptp(codes) > 0)
    if not varied:
        raise InputError(f"`reuse`: {name} varies none of this query's options.")
    readings = {n: v[kept] for n, v in (columns.readings | columns.foreign).items() if n not in encoding.column}
    as_table = replace(
        query,
        system=TableSystem(path, randomized=True),
        objectives={shared[0]: query.objectives.get(shared[0], "minimize")},
        context=tuple(columns.foreign),
        knowledge=Knowledge(),
    )
    runs = Dataset.of_table(as_table, rows[kept], readings, np.full(kept.sum(), "ok"), columns.categories)
    return Source(name, runs, varied, int(good.sum() - kept.sum()))


def _rows(encoding: Encoding, columns: _Columns) -> tuple[Floats, Mask]:
    """An option that the source lacks takes its default. The mask holds the runs whose values all carry over."""
    codes = np.tile(encoding.defaults, (len(columns.ok), 1))
    for name, column in columns.codes.items():
        codes[:, encoding.column[name]] = column
    rows = encoding.completed(np.where(np.isnan(codes), encoding.defaults, codes))
    kept = np.ones(len(rows), bool)
    for column, option in zip(codes.T, encoding.space.options.values(), strict=True):
        kept &= ~(np.isnan(column) & (True if option.when is None else encoding.holds(option.when, rows)))
    return rows, kept


def _of_campaign(folder: Path, query: Query) -> _Columns:
    dataset = load_dataset(Store.read(folder))
    numeric = {name: values for name, values in dataset.readings.items() if name not in dataset.categories}
    columns, options = _Columns(dataset.status == "ok", readings=numeric), query.space.options
    for name, axis, codes in zip(dataset.encoding.names, dataset.encoding.axes, dataset.rows.T, strict=True):
        distinct, places = np.unique(codes, return_inverse=True)
        values = [axis.decode(code) for code in distinct.tolist()]
        if name in options:
            exact = np.array([axis_of(options[name]).encode(value) for value in values])
            numbers = np.array([number_of(options[name], value) for value in values], float)
            columns.codes[name] = _or_nearest(options[name], exact, numbers)[places]
        elif len(distinct) > 1:
            label = f"{name} (an option of the source)"  # one of our readings may have the bare name
            columns.foreign[label] = axis.position(codes) if axis.ordered else places.astype(float)
            if not axis.ordered:
                columns.categories[label] = tuple(map(str, values))
    return columns


def _of_table(path: Path, query: Query, targets: Sequence[str]) -> _Columns:
    # A campaign that reuses no table has no need of Arrow.
    from unicorn.data.tables.options import option_codes, option_numbers
    from unicorn.data.tables.reading import read_table
    from unicorn.data.tables.sieve import Sieve, unmeasured

    options: Mapping[str, Option] = query.space.options
    table = read_table(path, [*options, *targets]).in_units(query.units)
    named = [column for name in (*options, *targets) if (column := table.find(name)) is not None]
    columns = _Columns(Sieve.of(table, named).ok)
    for name, option in options.items():
        if (column := table.find(name)) is not None:
            codes = option_codes(option, table, column)
            columns.codes[name] = _or_nearest(option, codes, option_numbers(option, table, column))
    for name in dict.fromkeys([*targets, *(filter(None, table.names) if query.events is None else query.events)]):
        if name not in options and (column := table.find(name)) is not None:
            numbers = table.numbers(column)
            columns.readings[name] = np.where(unmeasured(name, numbers, columns.ok), math.nan, numbers.values)
    return columns


def _or_nearest(option: Option, codes: Floats, numbers: Floats) -> Floats:
    """A number between two that the option offers counts as the nearer. One beyond them all has no counterpart."""
    if isinstance(option, Range):
        step = option.step or float(option.whole)
        nearest = option.low + np.round((numbers - option.low) / step) * step if step else numbers
        nearest = np.where((option.low <= numbers) & (np.maximum(numbers, nearest) <= option.high), nearest, math.nan)
        return np.where(np.isnan(codes), nearest, codes) if not step else nearest
    return np.where(np.isnan(codes), _nearest_listed(option, numbers), codes)


def _nearest_listed(option: Choice, numbers: Floats) -> Floats:
    if not option.ordered:
        return np.full(len(numbers), math.nan)
    listed = np.array([number_of(option, value) for value in ChoiceAxis(option).values], float)
    nearest = np.abs(numbers[:, None] - listed).argmin(axis=1)
    return np.where((listed.min() <= numbers) & (numbers <= listed.max()), nearest, math.nan)
