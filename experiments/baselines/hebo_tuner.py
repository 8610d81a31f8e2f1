"""HEBO at its defaults, but for a first design as short as Optuna's. It sees ranks and a log objective."""

from __future__ import annotations

import warnings

import numpy as np
import pandas as pd
import torch
from hebo.design_space.design_space import DesignSpace
from hebo.optimizers.hebo import HEBO

from experiments.meter import Meter

FIRST_TRIALS = 10


def tune(meter: Meter) -> None:
    np.random.seed(meter.seed)  # noqa: NPY002  # HEBO draws from the global generators
    torch.manual_seed(meter.seed)
    names, parameters = [f"x{column}" for column in range(len(meter.sizes))], []
    for name, size, ordered in zip(names, meter.sizes, meter.ordered, strict=True):
        ranks, words = {"type": "int", "lb": 0, "ub": size - 1}, {"type": "cat", "categories": list(range(size))}
        parameters.append({"name": name, **(ranks if ordered or size == 2 else words)})
    with warnings.catch_warnings(action="ignore"):
        optimizer = HEBO(DesignSpace().parse(parameters), rand_sample=FIRST_TRIALS, scramble_seed=meter.seed)
        while meter.left:
            optimizer.observe(pd.DataFrame(meter.rows[-1:], columns=names), np.array([meter.losses[-1:]]))
            meter.measure(tuple(int(level) for level in optimizer.suggest()[names].iloc[0]))
