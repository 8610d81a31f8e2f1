"""A probability under an intervention where every variable has a few values: exact inference, by pgmpy.

No shape is assumed. Each variable gets a table of its frequencies given its parents. The tables are drawn many times
from their Dirichlet posterior, and the draw is one more variable, so that a single elimination gives the spread.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.sample import Sample
from unicorn.estimation.terms import Contrast, Finding
from unicorn.io.silence import silenced

DRAWS = 400
LEAST_ROWS = 5  # for each setting of a variable's parents; with fewer, a regression has to fill in
MOST_CELLS = 2000  # of one table
_DRAW = "\0draw"  # no user's name


def estimate_discrete(
    sample: Sample, contrast: Contrast, parents: Mapping[str, Sequence[str]], rng: np.random.Generator
) -> Finding | None:
    """`parents` is a graph with no hidden cause, over all but the treatments. None where rows are lacking."""
    settings = contrast.arms[0].settings
    if contrast.event is None or not all(map(sample.is_discrete, [*parents, *settings])):
        return None
    if not set(settings).issubset(cause for causes in parents.values() for cause in causes):
        return None
    levels = {name: np.unique(sample.columns[name]) for name in parents}
    tables, thinnest = {}, math.inf
    for name, causes in parents.items():
        # Setting a variable leaves only that slice of its children's tables.
        within = np.all([sample.columns[c] == settings[c] for c in causes if c in settings], axis=0)
        axes = [*(cause for cause in causes if cause not in settings), name]
        shape = [len(levels[axis]) for axis in axes]
        if math.prod(shape) > MOST_CELLS:
            return None
        cells = np.ravel_multi_index([np.searchsorted(levels[axis], sample.columns[axis]) for axis in axes], shape)
        counts = np.bincount(cells, np.broadcast_to(within, cells.shape), math.prod(shape)).reshape(-1, shape[-1])
        if counts.sum(axis=1).min() < LEAST_ROWS:
            return None
        drawn = np.concatenate([counts[None], rng.gamma(counts + 1 / shape[-1], size=(DRAWS, *counts.shape))])
        tables[name], thinnest = (axes[:-1], drawn / drawn.sum(axis=2, keepdims=True)), min(thinnest, counts.sum())
    asked = list(dict.fromkeys([contrast.outcome, *contrast.observed]))
    joint = _eliminated(tables, asked).reshape(DRAWS + 1, -1)
    grid = {n: g.ravel() for n, g in zip(asked, np.meshgrid(*(levels[n] for n in asked), indexing="ij"), strict=True)}
    joint = joint * contrast.selects(grid)
    if not (selected := joint.sum(axis=1)).all():
        return None
    chances = joint @ contrast.response(grid) / selected
    rows = thinnest * selected[0] * (DRAWS + 1)
    return Finding(float(chances[0]), float(chances[1:].std()), max(rows - 1, 1), rows)


def _eliminated(tables: Mapping[str, tuple[list[str], Floats]], asked: Sequence[str]) -> Floats:
    """The joint distribution of the draw and the variables asked. A table is draws × parents' settings × values."""
    with silenced():
        from pgmpy.factors.discrete import TabularCPD
        from pgmpy.inference import VariableElimination
        from pgmpy.models import DiscreteBayesianNetwork

    network = DiscreteBayesianNetwork([(c, name) for name, (causes, _) in tables.items() for c in (_DRAW, *causes)])
    network.add_cpds(TabularCPD(_DRAW, DRAWS + 1, np.full((DRAWS + 1, 1), 1 / (DRAWS + 1))))
    for name, (causes, table) in tables.items():
        sizes = [DRAWS + 1, *(tables[cause][1].shape[2] for cause in causes)]
        network.add_cpds(TabularCPD(name, table.shape[2], table.reshape(-1, table.shape[2]).T, [_DRAW, *causes], sizes))
    factor = VariableElimination(network).query([_DRAW, *asked], show_progress=False)
    joint: Floats = factor.values.transpose([factor.variables.index(name) for name in (_DRAW, *asked)])
    return joint
