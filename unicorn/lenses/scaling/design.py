"""Which load to measure next."""

from __future__ import annotations

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.lenses.scaling.fitting import fit_runs
from unicorn.lenses.scaling.sample import Runs
from unicorn.query.sweeps import LEAST_LOADS

FIRST_LOADS = 6  # more than the law needs, so that a misfit can show
LEAST_RUNS = 12
SETTLED = 0.005  # the widest relative standard error of the curve


def next_load(runs: Runs, offered: Floats) -> float | None:
    """None once the curve is settled. `offered` is sorted."""
    distances = np.abs(np.log(offered[:, None] / np.geomspace(offered[0], offered[-1], FIRST_LOADS)))
    spread, fresh = offered[distances.argmin(axis=0)], ~np.isin(offered, runs.loads)
    wanted = offered if len(offered) <= FIRST_LOADS else spread[[0, -1, 3, 4, 2, 1]]
    if len(untried := wanted[~np.isin(wanted, runs.loads)]):
        return float(untried[0])
    if len(np.unique(runs.loads)) < LEAST_LOADS:
        return float(offered[fresh][fresh.sum() // 2]) if fresh.any() else None
    fit = fit_runs(runs, "proportional")
    errors = fit.errors_at(offered) / fit.law.throughput(offered)
    if len(runs.loads) >= LEAST_RUNS and errors.max() < SETTLED:
        return None
    # A run where the curve is least sure shrinks the coefficients' covariance most: a D-optimal design.
    # Where the law misfits, its standard errors are wrong, and new loads say more.
    return float(offered[np.argmax(errors * fresh if fit.is_misfit and fresh.any() else errors)])
