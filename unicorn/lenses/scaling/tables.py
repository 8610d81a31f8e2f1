"""Runs from a table's columns."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from unicorn.data.tables.reading import FolderReader, read_table
from unicorn.data.tables.sieve import Sieve
from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.io.units import dimension_of
from unicorn.lenses.scaling.fitting import Runs
from unicorn.query.sweeps import LEAST_LOADS

LARGEST = 1e30  # and one over it the smallest, so that no square overflows


def read_loads(
    path: Path, load: str, throughput: str, stddev: str | None, read_folder: FolderReader | None = None
) -> tuple[Runs, list[str]]:
    """The runs, and notes on the rows left out."""
    names = [load, throughput, *([stddev] if stddev else [])]
    table = read_table(path, names, read_folder=read_folder)
    columns = [table.require(name) for name in names]
    if len(set(columns)) < len(columns):
        raise InputError("The load, the throughput and its deviation must be different columns.")
    # A rate is read by the second, so that a baseline in another unit compares and latencies are in seconds.
    if dimension_of(table.numbers(columns[1]).unit) == "count/time":
        table = table.in_units(
            {throughput: "req/s", **({stddev: "req/s"} if stddev and table.numbers(columns[2]).unit else {})}
        )
    sieve = Sieve.of(table, columns)
    sieve.drop(table.words(columns[0]).codes < 0, columns[0])
    measured = sieve.objective(columns[1]).values
    rows = sieve.ok
    values = np.array([measured if column == columns[1] else table.measurements(column, rows) for column in columns])
    for column, numbers in zip(columns, values, strict=True):
        if (wrong := rows & ((numbers < 0) | (numbers > LARGEST) | ((numbers > 0) & (numbers < 1 / LARGEST)))).any():
            raise InputError(f"{table.describe(column, int(wrong.argmax()))}, which is negative or out of range.")
    kept = rows & (values[:2] > 0).all(axis=0)
    if stddev and (wrong := kept & ~(values[2] > 0)).any():
        raise InputError(f"{table.describe(columns[2], int(wrong.argmax()))}, but a deviation must be above zero.")
    if (distinct := len(np.unique(values[0, kept]))) < LEAST_LOADS:
        raise InputError(f"The law needs {LEAST_LOADS} different values of {quoted(load)}, and {path} has {distinct}.")
    notes = [f"{path.name}: {note}" for note in sieve.notes]
    if (unusable := rows & ~kept).any():
        notes.append(
            f"Left out {unusable.sum():,} of {len(table):,} rows of {path.name} with a load or "
            f"throughput of zero or none, the first at {table.place(int(unusable.argmax()))}."
        )
    return Runs(*values[:, kept]), notes
