"""HEBO, with a first design as short as Optuna's and a quicker genetic search. It sees ranks and a log objective."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from hebo.acq_optimizers import evolution_optimizer
from hebo.design_space.design_space import DesignSpace
from hebo.optimizers.hebo import HEBO
from pymoo.core.mixed import MixedVariableDuplicateElimination, MixedVariableMating

from experiments.meter import Meter

FIRST_TRIALS = 10
MATINGS = 2  # a generation; pymoo tries 100 to replace duplicate offspring, which on a grid is most of HEBO's time


def _duplicates(_: object, population: Any, others: Any, is_duplicate: Any) -> Any:
    """What pymoo finds by comparing every pair. Of equal ones, the last stays."""
    seen = set() if others is None else {frozenset(other.X.items()) for other in others}
    for place in reversed(range(len(population))):
        is_duplicate[place] = (key := frozenset(population[place].X.items())) in seen
        if others is None:
            seen.add(key)
    return is_duplicate


MixedVariableDuplicateElimination._do = _duplicates
evolution_optimizer.MixedVariableMating = partial(MixedVariableMating, n_max_iterations=MATINGS)


def tune(meter: Meter) -> None:
    np.random.seed(meter.seed)  # noqa: NPY002  # HEBO draws from the global generators
    torch.manual_seed(meter.seed)
    names, parameters = [f"x{column}" for column in range(len(meter.sizes))], []
    for name, size, ordered in zip(names, meter.sizes, meter.ordered, strict=True):
        ranks, words = {"type": "int", "lb": 0, "ub": size - 1}, {"type": "cat", "categories": list(range(size))}
        # As a number, a switch starts with a length scale near zero, from which HEBO's fit does not recover.
        parameters.append({"name": name, **(ranks if ordered and size > 2 else words)})
    with warnings.catch_warnings(action="ignore"):
        optimizer = HEBO(DesignSpace().parse(parameters), rand_sample=FIRST_TRIALS, scramble_seed=meter.seed)
        while meter.left:
            optimizer.observe(pd.DataFrame(meter.rows[-1:], columns=names), np.array([meter.losses[-1:]]))
            meter.measure(tuple(int(level) for level in optimizer.suggest()[names].iloc[0]))
