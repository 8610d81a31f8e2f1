"""An effect estimated from the runs as they lie, with no model of the whole system."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unicorn.data.dataset import Dataset
from unicorn.data.sample import NoData, Sample
from unicorn.estimation import graphs
from unicorn.estimation.method import Method, choose_method
from unicorn.estimation.terms import Contrast
from unicorn.graph.admg import Admg
from unicorn.graph.identification import Hedge
from unicorn.results import Interval

LEAST_ROWS = 4
FEW_ROWS = 30
POOR_OVERLAP = 0.1
ROWS_AN_OPTION = 3
REACH = 0.1  # how far past the runs a curve is continued, as a part of their range


class Figure(NamedTuple):
    value: float
    interval: Interval
    caveats: tuple[str, ...] = ()

    def widened(self, below: float, above: float) -> Figure:
        """By a further error, which is independent of those that the interval holds."""
        value, (low, high) = self.value, self.interval
        return self._replace(interval=(value - math.hypot(value - low, below), value + math.hypot(high - value, above)))


def method_for(dataset: Dataset, graph: Admg, contrast: Contrast, *, on_trials: bool = False) -> Method | Hedge:
    """`on_trials` suits it to the rows of a campaign."""
    options = [name for name in graph.nodes if name in dataset.encoding.column]
    continuous = [name for name in contrast.observed if not Sample.of(dataset, [name]).is_discrete(name)]
    # A search correlates the options, so any of them may stand in for another.
    needs_safeguards = on_trials and ROWS_AN_OPTION * len(options) <= dataset.ok.sum()
    for cautious in graphs.with_missed_arrows(dataset, graph, contrast):
        method = choose_method(
            cautious,
            contrast.setting(set(contrast.treatments).difference(graphs.unconnected(cautious, contrast))),
            is_certain=dataset.query.knowledge.complete,
            continuous=continuous,
            safeguards=options if needs_safeguards else (),
            settable=options,
        )
        if isinstance(method, Method):
            return replace(method, estimand=replace(method.estimand, treatments=contrast.treatments))
    return method


def estimate(dataset: Dataset, method: Method, rng: np.random.Generator) -> Figure:
    if method.is_null:
        return Figure(0.0, (0.0, 0.0))
    sample = Sample.of(dataset, method.variables)
    contrast, notes = method.contrast.windowed(sample)
    within = sample if method.covariates is None else sample.taken(contrast.selects(sample.columns))
    if len(within) < LEAST_ROWS:
        raise NoData(f"Too few runs ({len(within)}) bear on this question to estimate it.")
    for name, value in (setting for arm in contrast.arms for setting in arm.settings.items()):
        if value not in within.columns[name] and (name in within.unordered or np.ptp(within.columns[name]) == 0):
            raise NoData(
                f"None of the {len(within)} runs that bear on this question has {_written(dataset, name, value)}."
            )
    finding = replace(method, contrast=contrast).estimate(sample, rng)
    if not math.isfinite(finding.value + finding.error):
        raise NoData("The conditions are met too rarely under this intervention to estimate anything.")
    notes += _about_the_rows(dataset, method, len(sample), finding.rows, finding.unsupported)
    if contrast.event is None:
        return Figure(finding.value, finding.interval(), tuple(notes))
    return Figure(*finding.as_probability(), tuple(notes))


def _about_the_rows(dataset: Dataset, method: Method, whole: int, worth: float, unsupported: float) -> Iterator[str]:
    if lacking := int(dataset.ok.sum()) - whole:
        yield f"{lacking} runs lack a needed reading, and are left out. That is sound if they lack it by chance."
    if worth < FEW_ROWS:
        yield f"In effect this rests on about {max(round(worth), 1)} of the runs, so the interval itself is rough."
    if unsupported > POOR_OVERLAP:
        yield (
            f"Overlap is poor: for about {unsupported:.0%} of the runs, hardly any like them was seen with "
            f"{', '.join(method.contrast.treatments)} set this way. There the estimate leans on the regression's shape."
        )


def about_support(dataset: Dataset, contrast: Contrast) -> Iterator[str]:
    """Raises where a value is so far from the runs that no interval could be trusted."""
    for name, value in dict.fromkeys(setting for arm in contrast.arms for setting in arm.settings.items()):
        seen, setting = Sample.of(dataset, [name]).columns[name], _written(dataset, name, value)
        low, high = float(seen.min()), float(seen.max())
        if value in seen:
            continue
        if low == high or dataset.words(name):
            raise NoData(f"No good run has {setting}, so the data say nothing about it.")
        gap = float(seen[seen > value].min(initial=math.inf) - seen[seen < value].max(initial=-math.inf))
        if not low < value < high:
            outside = (
                f"{setting} lies outside the runs ({_value(dataset, name, low, 4)} to {_value(dataset, name, high, 4)})"
            )
            if max(low - value, value - high) > REACH * (high - low):
                raise NoData(f"{outside}, so the data say nothing about it. Ask about a value within them.")
            yield f"{outside}, so this is an extrapolation."
        elif gap > 0.25 * (high - low):
            yield f"No run is near {setting}, so this is an interpolation, which would miss anything abrupt."


def _written(dataset: Dataset, name: str, number: float) -> str:
    return f"{name} = {words[int(number)] if (words := dataset.words(name)) else _value(dataset, name, number, 6)}"


def _value(dataset: Dataset, name: str, number: float, digits: int) -> str:
    option = dataset.query.space.options.get(name)
    return option.amounts.spell(number) if option and option.amounts else f"{number:.{digits}g}"
