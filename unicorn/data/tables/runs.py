"""A table's rows as the runs of a query."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.data.encoding import Encoding
from unicorn.data.moments import with_moments
from unicorn.data.tables.dates import is_in_time_order
from unicorn.data.tables.labels import gather_labels
from unicorn.data.tables.options import infer_option, option_codes, unit_of
from unicorn.data.tables.reading import FolderReader, read_table
from unicorn.data.tables.readings import gather_readings
from unicorn.data.tables.sieve import Sieve
from unicorn.data.tables.stored import numbered
from unicorn.data.tables.table import Table
from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.query.loader import with_inferred_options
from unicorn.query.options import is_inferred
from unicorn.query.spec import Query
from unicorn.query.systems import TableSystem


def read_runs(path: Path, query: Query, read_folder: FolderReader | None = None) -> tuple[Dataset, tuple[str, ...]]:
    """The usable rows, under the query with every option resolved, and notes on what was left out."""
    study = query.system.study if isinstance(query.system, TableSystem) else None
    return runs_in(read_table(path, _names_in(query), study, read_folder), query)


def runs_in(table: Table, query: Query) -> tuple[Dataset, tuple[str, ...]]:
    """The dataset's query also has the units that the table showed."""
    table = table.in_units(query.units)
    columns = _columns(table, _names_in(query))
    table = _with_unset(table, [columns[name] for name, own in query.space.options.items() if own.when is None])
    sieve = Sieve.of(table, columns.values())
    _drop_unset(query, columns, sieve)
    is_each_needed = not query.are_objectives_asked or len(query.objectives) == 1
    objectives = {name: sieve.objective(columns[name], is_needed=is_each_needed) for name in query.objectives}
    if objectives and not is_each_needed:
        lacks_all = np.isnan([numbers.values for numbers in objectives.values()]).all(axis=0)
        sieve.drop(sieve.ok & lacks_all, columns[next(iter(objectives))])
    for name in {name for one in query.questions if one.axes for name in one.readings} - {*objectives, *query.context}:
        # A cell may say `timeout`. An empty one costs other questions no row.
        objectives[name] = sieve.objective(columns[name], is_needed=len(query.questions) == 1)
    query = _resolved(query, columns, sieve)
    encoding = Encoding(query.space)
    rows = _option_rows(encoding, columns, sieve)
    if not sieve.ok.any():
        raise InputError(f"{table.path}: no usable row ended well. {' '.join(sieve.notes)}")
    labels, taken = gather_labels(sieve, query, columns)
    readings = gather_readings(sieve, query, columns, objectives, taken)
    query = replace(query, units={**readings.units, **query.units, **labels.units})
    status = sieve.status[sieve.kept].astype("U7")
    values, categories = labels.values | readings.values, labels.categories | readings.categories
    dataset = Dataset.of_table(query, rows[sieve.kept], values, status, categories)
    with_moments(dataset, query.questions)  # refuses a date at which nothing was run
    if table.roles.in_order if table.roles else is_in_time_order(table):
        dataset = numbered(dataset)
    return dataset, (*sieve.notes, *readings.notes)


def _names_in(query: Query) -> list[str]:
    knowledge = query.knowledge
    asked = (name for question in query.questions for name in (*question.readings, *question.axes))
    known = (name for pair in (*knowledge.causes, *knowledge.never, *knowledge.confounded) for name in pair)
    declared = (*query.space.options, *query.objectives, *query.context, *(query.events or ()))
    return list(dict.fromkeys([*declared, *asked, *known]))


def _columns(table: Table, names: list[str]) -> dict[str, int]:
    owners: dict[int, str] = {}
    for name in names:
        if (owner := owners.setdefault(table.require(name), name)) != name:
            raise InputError(f"{table.path} has one column for both {quoted(owner)} and {quoted(name)}.")
    return {name: column for column, name in owners.items()}


def _with_unset(table: Table, options: Collection[int]) -> Table:
    """A benchmark without some parameter is a run like any other."""
    if table.roles is None or (unset := table.roles.unset) is None:
        return table
    gapped = {j for j in options if table.names[j] in table.roles.options and table.columns[j].null_count}
    cells = (own.cast("string").fill_null(unset) if j in gapped else own for j, own in enumerate(table.columns))
    return replace(table, columns=tuple(cells))


def _drop_unset(query: Query, columns: Mapping[str, int], sieve: Sieve) -> None:
    """First of all, since such a row may be a footnote, with words where the readings stand."""
    for name, option in query.space.options.items():
        if option.when is None:
            table, column = sieve.table, columns[name]
            is_open = is_inferred(option)
            sieve.drop(
                table.words(column).codes < 0 if is_open else np.isnan(option_codes(option, table, column)), column
            )


def _resolved(query: Query, columns: Mapping[str, int], sieve: Sieve) -> Query:
    """An inferred option offers only values that some usable row has."""
    table, options, inferred = sieve.table, query.space.options, {}
    for name in (name for name, option in options.items() if is_inferred(option)):
        if not (table.words(columns[name]).codes[sieve.kept] >= 0).any():
            raise InputError(f"{table.path}: no usable row has a value for {quoted(name)}.")
        inferred[name], notes = infer_option(name, table, columns[name], sieve.kept)
        sieve.notes += notes
    units = {
        name: unit for name, own in {**options, **inferred}.items() if (unit := unit_of(own, table, columns[name]))
    }
    return with_inferred_options(replace(query, units={**units, **query.units}), inferred)


def _option_rows(encoding: Encoding, columns: Mapping[str, int], sieve: Sieve) -> Floats:
    """An option whose `when` is false takes its default, whatever its cell holds."""
    options = encoding.space.options
    codes = np.empty((len(sieve.table), len(options)))
    for j, (name, option) in enumerate(options.items()):
        codes[:, j] = option_codes(option, sieve.table, columns[name])
    rows = encoding.completed(np.where(np.isnan(codes), encoding.defaults, codes))
    for j, (name, option) in enumerate(options.items()):
        is_active = True if option.when is None else encoding.holds(option.when, rows)
        sieve.drop(np.isnan(codes[:, j]) & is_active, columns[name])
    return rows
