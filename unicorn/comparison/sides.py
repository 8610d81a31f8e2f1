"""A campaign or a table as one side of a comparison."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import yaml
from numpy.typing import NDArray

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.data.axes import axis_of
from unicorn.data.dataset import Dataset
from unicorn.data.loading import load_dataset
from unicorn.data.tables.options import infer_option, option_codes
from unicorn.data.tables.reading import read_table
from unicorn.data.tables.readings import gather_readings
from unicorn.data.tables.sieve import Sieve
from unicorn.data.tables.table import Numbers, Spread, Table
from unicorn.errors import InputError
from unicorn.io.hints import quoted, suggestion
from unicorn.io.units import Quantity, scaled
from unicorn.query.loader import parse_query
from unicorn.query.space import Option
from unicorn.query.spec import Query
from unicorn.store.store import Store

SIDE = "(side)"  # an option that is 0 for A, and 1 for B
LARGEST = 1e50  # and its inverse the smallest, so that the square of any ratio is finite
UNIT_APART = 100  # where one side names no unit, so large a factor is more likely another unit than a change

Settings: TypeAlias = tuple[tuple[str, str], ...]  # each option that is set, with its value as spelled
Texts: TypeAlias = NDArray[np.object_]


@dataclass(frozen=True)
class Side:
    path: Path
    configurations: Mapping[Settings, Indices]  # the runs of each, in the order run
    failed: Mask
    readings: Mapping[str, Floats]  # NaN where a run failed or lacks the reading
    units: Mapping[str, str]
    context: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # each with the words that it indexes, if any
    offered: Mapping[str, Option] | None = None  # by a campaign, which runs only a sample of its configurations
    notes: Sequence[str] = ()
    is_suite: bool = False  # a benchmark tool's own list, which is never a sample
    spreads: Mapping[str, Mapping[int, Spread]] = field(default_factory=dict)  # by reading and run

    def spread(self, reading: str, runs: Indices) -> Spread | None:
        """Of the first of these runs, if its value is a mean."""
        return self.spreads.get(reading, {}).get(int(runs[0]))

    def has(self, reading: str) -> bool:
        return reading in self.readings and bool(np.isfinite(self.readings[reading]).any())

    def values(self, reading: str, runs: Indices) -> Floats:
        """Of those of the runs that gave the reading."""
        values = self.readings[reading][runs] if reading in self.readings else np.empty(0)
        return values[np.isfinite(values)]


def read_sides(
    paths: Sequence[Path], options: Sequence[str], objectives: Mapping[str, str]
) -> tuple[Side, Side, dict[str, str]]:
    """A, B in A's units, and the objectives. What is not given is taken from a campaign, or a tool's own format."""
    expected = [*options, *objectives]
    sources = [load_dataset(Store.read(path)) if path.is_dir() else read_table(path, expected) for path in paths]
    objectives = dict(objectives) or _known_objectives(paths, sources)
    known = list(dict.fromkeys(name for source in sources for name in _known_options(source) or ()))
    context = [name for source in sources if isinstance(source, Dataset) for name in source.query.context]
    are_suites = not options and all(isinstance(one, Table) and one.roles and one.roles.benchmarks for one in sources)
    first, second = (
        _of_campaign(path, source, options, objectives)
        if isinstance(source, Dataset)
        else _of_table(source, options or _known_options(source) or known, objectives, context, is_suite=are_suites)
        for path, source in zip(paths, sources, strict=True)
    )
    for name in objectives:
        if not first.has(name) and not second.has(name) and not (first.failed.all() and second.failed.all()):
            raise InputError(f"No good run of either side has {quoted(name)}.{suggestion(name, first.readings)}")
        for side in (first, second):
            _check_range(side, name)
    return first, _in_units_of(first, second, objectives), objectives


def query_of(
    options: Iterable[str], objectives: Mapping[str, str], context: Iterable[str], events: Sequence[str] | None
) -> Query:
    """Under which to read a table's columns."""
    tree = {
        "system": {"table": "compared", "randomized": True},
        "options": {**dict.fromkeys(options), SIDE: [0, 1]},
        "objectives": dict(objectives),
        "context": list(context),
        "events": events,
    }
    return parse_query(yaml.safe_dump(tree, sort_keys=False), Path("compare"))


def _known_options(source: Dataset | Table) -> Sequence[str] | None:
    if isinstance(source, Dataset):
        return source.encoding.names
    return source.roles.options if source.roles else None


def _known_objectives(paths: Sequence[Path], sources: Sequence[Dataset | Table]) -> dict[str, str]:
    """A's, if it knows its own: one that only B has is an addition."""
    first, second = map(_stated_objectives, sources)
    remedy = "Name the column to compare, with --minimize NAME or --maximize NAME."
    if not first and not second:
        for source in sources:
            if isinstance(source, Table) and source.roles and source.roles.guessed:
                name = quoted(next(iter(source.roles.guessed)))
                raise InputError(f"{source.path} does not say whether more or less of {name} is better. {remedy}")
        raise InputError(remedy)
    for name, direction in first.items():
        if second.get(name, direction) != direction:
            raise InputError(
                f"{paths[0]} is to {direction} {quoted(name)}, and {paths[1]} to {second[name]} it. {remedy}"
            )
    return dict(first or second)


def _stated_objectives(source: Dataset | Table) -> Mapping[str, str]:
    if isinstance(source, Dataset):
        return source.query.objectives
    if (roles := source.roles) is None:
        return {}
    return roles.gated or {name: way for name, way in roles.objectives.items() if name not in roles.guessed}


def _of_campaign(path: Path, dataset: Dataset, names: Sequence[str], objectives: Iterable[str]) -> Side:
    options = dataset.query.space.options
    for name in names:
        if name not in options:
            raise InputError(f"{path} has no option {quoted(name)}.{suggestion(name, options)}")
    options, whole = {name: options[name] for name in names or options}, ~dataset.cut
    columns = {name: _spelled(own, dataset.rows[whole, dataset.encoding.column[name]]) for name, own in options.items()}
    kept = (*objectives, *dataset.query.objectives, *dataset.events, *dataset.query.context)
    return Side(
        path,
        _grouped(columns, int(whole.sum())),
        dataset.failed[whole],
        {
            name: np.where(dataset.ok | dataset.stalled, dataset.as_run(name), math.nan)[whole]
            for name in kept
            if name in dataset.readings
        },
        dataset.query.units,
        {name: dataset.categories.get(name, ()) for name in dataset.query.context},
        None if dataset.is_table else options,
    )


def _of_table(
    table: Table, names: Sequence[str], objectives: Mapping[str, str], context: Sequence[str], *, is_suite: bool
) -> Side:
    """As `run` reads it, except that a benchmark may lack some of the options, and some of the objectives."""
    options = {name: table.require(name) for name in names}
    if both := options.keys() & objectives.keys():
        raise InputError(f"{quoted(min(both))} cannot be both an option and an objective.")
    if not is_suite and all(table.find(name) is None for name in objectives):
        table.require(next(iter(objectives)))
    named = {name: column for name in (*objectives, *context) if (column := table.find(name)) is not None}
    sieve = Sieve.of(table, [*options.values(), *named.values()])
    if options and not table.roles:  # a row that has none is a footnote
        sieve.drop(np.all([table.words(j).codes < 0 for j in options.values()], axis=0), next(iter(options.values())))
    measured = _objectives(sieve, {name: named[name] for name in objectives if name in named})
    if is_suite and table.roles:
        benchmarks = table.roles.benchmarks
        parts = dict.fromkeys(name for benchmark in benchmarks for name in benchmark)
        columns = {name: np.array([benchmark.get(name) for benchmark in benchmarks], object) for name in parts}
    else:
        columns = {name: _option(name, sieve, column) for name, column in options.items()}
    context = [name for name in named if name not in objectives]
    readings = gather_readings(sieve, query_of(options, objectives, context, None), options | named, measured)
    failed, runs = ~sieve.ok[sieve.kept], np.cumsum(sieve.kept) - 1
    spreads = {
        name: {int(runs[row]): spread for row, spread in own.items() if sieve.kept[row]}
        for name, column in named.items()
        if table.roles and (own := table.roles.spreads.get(table.names[column]))
    }
    return Side(
        table.path,
        _grouped({name: texts[sieve.kept] for name, texts in columns.items()}, len(failed)),
        failed,
        {name: np.where(failed, math.nan, values) for name, values in readings.values.items()},
        readings.units,
        {name: readings.categories.get(name, ()) for name in context},
        notes=[f"{table.path.name}: {note}" for note in dict.fromkeys(sieve.notes)],
        is_suite=is_suite,
        spreads=spreads,
    )


def _objectives(sieve: Sieve, columns: Mapping[str, int]) -> dict[str, Numbers]:
    """A row that lacks one stays in use for the others. One that fails by any of them has failed."""
    found = {}
    for name, column in columns.items():
        found[name] = sieve.table.numbers(column)
        if (is_filled := (np.isfinite(found[name].values) | found[name].is_word) & sieve.kept).any():
            own = replace(sieve, kept=is_filled)
            found[name] = own.objective(column)
            sieve.status, sieve.kept = own.status, sieve.kept & (own.kept | ~is_filled)
    return found


def _option(name: str, sieve: Sieve, column: int) -> Texts:
    """Each row's value as spelled, or None."""
    table = sieve.table
    if not (is_set := (table.words(column).codes >= 0) & sieve.kept).any():
        return np.full(len(table), None)
    option, _ = infer_option(name, table, column, is_set, most_words=len(table))  # no model is fitted to them
    return _spelled(option, option_codes(option, table, column))


def _spelled(option: Option, codes: Floats) -> Texts:
    distinct, places = np.unique(codes, return_inverse=True)
    axis = axis_of(option)
    texts = [None if math.isnan(code) else option.spell(axis.decode(code)) for code in distinct.tolist()]
    return np.array(texts, object)[places]


def _grouped(columns: Mapping[str, Texts], count: int) -> dict[Settings, Indices]:
    groups: dict[tuple[str | None, ...], list[int]] = {}
    for run, texts in enumerate(zip(*columns.values(), strict=True) if columns else [()] * count):
        groups.setdefault(texts, []).append(run)
    return {
        tuple((name, text) for name, text in zip(columns, texts, strict=True) if text is not None): np.array(runs)
        for texts, runs in groups.items()
    }


def _check_range(side: Side, name: str) -> None:
    sizes = np.abs(side.readings.get(name, np.empty(0)))
    if len(extreme := sizes[(sizes > LARGEST) | ((sizes > 0) & (sizes < 1 / LARGEST))]):
        raise InputError(
            f"{side.path}: {quoted(name)} has a value of size {extreme[0]:g}, and only {1 / LARGEST:g} to {LARGEST:g} "
            "can be compared. Correct it, or use another unit."
        )


def _in_units_of(first: Side, second: Side, objectives: Mapping[str, str]) -> Side:
    readings = dict(second.readings)
    for name in (name for name in second.readings if first.has(name) and second.has(name)):
        wanted, own = first.units.get(name), second.units.get(name)
        if wanted and own and (factor := scaled(Quantity(1, own), wanted)) is not None:
            readings[name] = readings[name] * factor
        elif wanted and own and name in objectives:
            raise InputError(
                f"{quoted(name)} is in {wanted} in {first.path}, and in {own} in {second.path}. "
                "One cannot be converted to the other, so measure both alike."
            )
        elif wanted and own:
            del readings[name]
        elif (wanted or own) and name in objectives:
            low, high = sorted(float(np.nanmedian(np.abs(side.readings[name]))) for side in (first, second))
            if high > UNIT_APART * low > 0:
                raise InputError(
                    f"{quoted(name)} is in {wanted or own} on one side, and {(second if wanted else first).path} names "
                    f"no unit for numbers of quite another size. Name it, as in `{name} ({wanted or own})`."
                )
    return replace(second, readings=readings, units={**second.units, **first.units})
