"""Columns of numbers as a dataset, for tests of discovery."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

from unicorn.data.dataset import Dataset
from unicorn.graph.discovery import discover
from unicorn.graph.redundancy import find_redundancy
from unicorn.graph.scoring import Scorer
from unicorn.graph.variables import variables_of
from unicorn.query.loader import parse_query
from unicorn.query.spec import Knowledge
from unicorn.query.systems import TableSystem


def dataset_of(options, readings, *, randomized=True, context=(), **knowledge):
    """The last reading is the objective. Knowledge is given as lists of pairs."""
    query = {
        "system": {"python": "planted.py:measure"},
        "options": {name: np.unique(column).tolist() for name, column in options.items()},
        "objectives": {list(readings)[-1]: "minimize"},
    }
    query = replace(
        parse_query(yaml.safe_dump(query), Path("/query.yaml")),
        system=TableSystem(Path("/runs.csv"), randomized),
        context=tuple(context),
        knowledge=Knowledge(**knowledge),
    )
    empty = Dataset.empty(query)
    axes = zip(empty.encoding.names, empty.encoding.axes, strict=True)
    rows = np.array([[axis.encode(value) for value in options[name].tolist()] for name, axis in axes]).T
    filler = np.full(len(rows), "")
    readings = {name: np.asarray(column, float) for name, column in readings.items()}
    return replace(
        empty, rows=rows, readings=readings, status=np.full(len(rows), "ok"), purpose=filler, question=filler
    )


def graph_of(options, readings, **settings):
    dataset = dataset_of(options, readings, **settings)
    knowledge = dataset.query.knowledge
    stated = {name for edge in (*knowledge.causes, *knowledge.confounded) for name in edge}
    return discover(dataset, find_redundancy(dataset, stated), np.random.default_rng(0))


def scorer_of(options, readings):
    """Of every column, whether or not it is redundant."""
    dataset = dataset_of(options, readings)
    variables = variables_of(dataset, [*options, *readings], np.arange(len(dataset)), np.random.default_rng(0))
    return Scorer(variables, len(variables) ** 2)


def draws(runs, seed=0):
    """Makers of a random option of four levels, and of Gaussian noise."""
    rng = np.random.default_rng(seed)
    return lambda: rng.integers(4, size=runs), lambda size=0.3: rng.normal(0, size, runs)
