"""All the exhibits of one result, and those that need no model: how the search advanced, and how repeats differed."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest

import numpy as np
from scipy.special import chdtri

from unicorn.data.arrays import Floats, Indices
from unicorn.data.dataset import Dataset
from unicorn.data.repeats import pooled_variance, repeated
from unicorn.questions.evidence import Evidence
from unicorn.questions.exhibits.controls import Controls, controls_for
from unicorn.questions.exhibits.focus import leading_answer, named_causes, sides_of
from unicorn.questions.exhibits.pairs import Pair, interactions
from unicorn.questions.exhibits.surface import Anchor, Effect, Surface
from unicorn.questions.failures import WhyFailures
from unicorn.questions.failures import answer as failures
from unicorn.results import FailuresAnswer, Interval, Result
from unicorn.search.goals import sign_of

MOST_OBJECTIVES = 4
MOST_CURVES = 6


@dataclass(frozen=True)
class Scatter:
    """How repeats of one configuration differ in a reading."""

    reading: str
    is_relative: bool  # whether the figures are fractions of the reading, or in its units
    runs: Indices  # those with repeats, outliers included
    deviations: Floats  # of each, from the centre of its configuration's good runs
    configurations: int
    spread: float  # a standard deviation, without outliers and drift
    interval: Interval

    @property
    def is_noisy(self) -> bool:
        return bool(np.abs(self.deviations).max() > 1e-12)


@dataclass(frozen=True)
class Exhibits:
    dataset: Dataset
    records: Mapping[str, Indices] = field(default_factory=dict)  # for each objective shown
    scatters: Sequence[Scatter] = ()
    failures: FailuresAnswer | None = None  # where runs failed, and no question asked why
    effects: Sequence[Effect] = ()
    pairs: Sequence[Pair] = ()
    controls: Controls | None = None


def exhibits_of(evidence: Evidence, result: Result) -> Exhibits:
    dataset = evidence.dataset
    objectives = list(dataset.query.objectives)[:MOST_OBJECTIVES]
    asked = next((answer for answer in result.answers if isinstance(answer, FailuresAnswer)), None)
    unasked = None if asked or not dataset.failed.any() else failures.from_runs(dataset, WhyFailures("why failures"))
    surface = Surface(evidence, has_failure_rules=any(answer and answer.rules for answer in (asked, unasked)))
    anchors = _anchors(dataset, result)
    causes = {name: surface.causes(name, named_causes(result, name)) for name in objectives}
    effects = [
        surface.effects([(option, anchors) for option in causes[name][: max(MOST_CURVES // len(objectives), 3)]], name)
        for name in objectives
    ]
    in_turn = dict.fromkeys(option for option in chain(*zip_longest(*causes.values())) if option is not None)
    return Exhibits(
        dataset,
        records={name: records(dataset, name) for name in objectives},
        scatters=[scatter for name in objectives if (scatter := _scatter(dataset, name))],
        failures=unasked,
        effects=list(chain(*effects)),
        pairs=[pair for own in effects for pair in interactions(surface, own, anchors)],
        controls=controls_for(surface, list(in_turn), anchors, objectives),
    )


def _anchors(dataset: Dataset, result: Result) -> list[Anchor]:
    """One or two. The model knows nothing of a configuration that never worked."""
    sides = sides_of(leading_answer(result.answers))
    anchors = [Anchor(name, dataset.encoding.row(side.configuration)) for name, side in sides.items() if side.readings]
    if anchors:
        return anchors
    objective, direction = next(iter(dataset.query.objectives.items()))
    losses = np.where(dataset.ok, sign_of(direction) * dataset.readings[objective], np.inf)
    best, defaults = Anchor("the best run", dataset.rows[losses.argmin()]), dataset.encoding.defaults
    if not dataset.ok[dataset.runs_of(defaults)].any():
        return [best]
    return [Anchor("the defaults", defaults), *([] if (best.row == defaults).all() else [best])]


def records(dataset: Dataset, objective: str) -> Indices:
    """The good runs that beat all before them."""
    losses = np.where(dataset.ok, sign_of(dataset.query.objectives[objective]) * dataset.as_run(objective), np.inf)
    return np.flatnonzero(losses < np.append(np.inf, np.minimum.accumulate(losses)[:-1]))


def _scatter(dataset: Dataset, reading: str) -> Scatter | None:
    """None where no configuration has two good runs."""
    raw = np.where(dataset.ended_well, dataset.as_run(reading), math.nan)
    is_relative = bool((raw[dataset.ended_well] > 0).all())
    values, steady = (np.log(one) if is_relative else one for one in (raw, dataset.steady(reading)))
    groups = [runs for runs in repeated(values, dataset.groups.values()) if dataset.ok[runs].any()]
    variance, freedom = pooled_variance(steady, [runs[dataset.ok[runs]] for runs in groups])
    if not freedom:
        return None
    deviations = np.concatenate([values[runs] - values[runs[dataset.ok[runs]]].mean() for runs in groups])
    runs = np.concatenate(groups)
    order = np.argsort(runs)
    low, high = (math.sqrt(variance * freedom / chdtri(freedom, tail)) for tail in (0.025, 0.975))
    shown = np.expm1(deviations) if is_relative else deviations
    return Scatter(reading, is_relative, runs[order], shown[order], len(groups), math.sqrt(variance), (low, high))
