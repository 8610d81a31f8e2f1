"""Checks a source against our own runs: which of its mechanisms still hold, and whether it helps or misleads."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from unicorn.data.arrays import Floats, Indices
from unicorn.data.dataset import Dataset
from unicorn.data.design import Design
from unicorn.data.repeats import pooled_variance
from unicorn.model.causal import CausalModel
from unicorn.model.transfer import Transfer
from unicorn.model.transferred_mechanism import Forecast

LEAST_CONFIGURATIONS = 5  # of ours, before anything is judged
TOLERANCE = 0.15  # a change smaller than this, in the source's standard deviations, is none
MISFIT = 2.5  # times the variance that the source expects; its model is surer than it should be
SIGNIFICANCE = 0.01
EXPLAINED = 0.6  # of our variance, for a mechanism to count as confirmed
AGREEMENT = 0.55  # the correlation between the source's predictions and our runs
CLEARLY_BETTER = 0.4  # ratios of squared errors on left-out runs, with the source to without
CLEARLY_WORSE = 3.0


class SourceCheck(NamedTuple):
    is_judged: bool = False
    helps: bool = True
    error_ratio: float = 1.0
    held: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    undecided: tuple[str, ...] = ()  # the runs cannot tell


def check_source(transfer: Transfer, dataset: Dataset, cold: CausalModel) -> SourceCheck:
    """`cold` is the direct model of our runs alone."""
    readings = [name for name in transfer.shared if name in cold.mechanisms]
    runs = _first_runs(dataset)
    if len(runs) < LEAST_CONFIGURATIONS or not readings:
        return SourceCheck()
    graph = transfer.graph(dataset)
    nodes = [name for name in graph.mechanisms if dataset.has(name)]
    design = Design.of(dataset, list(dict.fromkeys([*nodes, *readings])), runs)
    holds = {name: _holds(dataset, graph, design, name) for name in nodes}
    held, changed, undecided = (tuple(n for n in holds if holds[n] is state) for state in (True, False, None))

    warm = transfer.model(dataset, direct=True)
    ratios = [(warm.left_out_error(name) + 1e-4) / (cold.left_out_error(name) + 1e-4) for name in readings]
    views = transfer.total_effects.predict(dataset.rows[runs], readings)
    agreement = max(_correlation(views[name].mean, design.scores(name)) for name in readings)
    # A correction can mend any source, so a tie with the cold model is no evidence: the source itself must predict.
    is_related = agreement >= AGREEMENT or len(held) > len(changed)
    ratio = min(ratios)
    helps = (is_related and ratio < CLEARLY_WORSE) or (agreement > AGREEMENT / 2 and ratio < CLEARLY_BETTER)
    return SourceCheck(True, helps or (len(held) > 1 and is_related), ratio, held, changed, undecided)


def _first_runs(dataset: Dataset) -> Indices:
    """One good run of each configuration: repeats are no further test of a mechanism."""
    good = ([run for run in runs if dataset.ok[run]] for runs in dataset.groups.values())
    return np.array([runs[0] for runs in good if runs], np.intp)


def _correlation(first: Floats, second: Floats) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if min(first.std(), second.std()) > 1e-9 else 0.0


def _holds(dataset: Dataset, graph: CausalModel, design: Design, name: str) -> bool | None:
    """Whether the source's mechanism, fed our measured parents, gives our readings up to a common factor."""
    forecast, scale = Forecast(graph, name, design), graph.design.scales[name]
    needed = [name, *(parent for parent in forecast.parents if parent in design.scales)]
    whole = np.isfinite([dataset.readings[reading][design.runs] for reading in needed]).all(axis=0)
    if whole.sum() < LEAST_CONFIGURATIONS:
        return None
    features, ours = design.features[whole], scale.scores(dataset.readings[name][design.runs][whole])
    errors = ours - forecast.mean(features)
    # Our machine may be noisier than the source's, which is no change of mechanism.
    noise = pooled_variance(scale.scores(dataset.readings[name]), dataset.repeats(name))[0]
    weights = 1 / (forecast.run_variance(features) + noise + TOLERANCE**2)
    errors -= np.average(errors, weights=weights)
    misfit, freedom = float(weights @ errors**2), len(errors) - 1
    if misfit > MISFIT * freedom and chdtrc(freedom, misfit) < SIGNIFICANCE:
        return False
    return True if errors.var() < (1 - EXPLAINED) * ours.var() else None
