"""`rank causes of latency`.

An option's average causal effect is the mean absolute change in the objective between two of its values, with the
other options spread evenly over the valid configurations, or as a table has them. It is never taken from raw
means, which the search biases.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.data.dataset import Dataset
from unicorn.estimation.rows import Figure
from unicorn.model.causal import PosteriorSample
from unicorn.questions import caveats, identifiability
from unicorn.questions.choices import failing_settings
from unicorn.questions.evidence import NORMAL_95, Evidence
from unicorn.questions.rank import RankCauses
from unicorn.results import Cause, RankAnswer
from unicorn.search.candidates import random_rows
from unicorn.search.goals import sign_of
from unicorn.search.state import Plan, SearchState
from unicorn.search.survey import survey

REFERENCE_ROWS = 48
MOST_SETTINGS = 128  # of a table, that are averaged over exactly
MOST_LEVELS = 8
SUPPORTED = 0.975  # the share of posterior samples in which an option must matter
DOUBTFUL = 0.35
LEAST_EFFECT = 0.002  # of the largest effect


class _Reference(NamedTuple):
    """The configurations over which an effect is averaged."""

    rows: Floats
    weights: Floats
    is_sample: bool


def plan(state: SearchState, question: RankCauses) -> Plan:
    return survey(state, question.objective)


def answer(evidence: Evidence, question: RankCauses) -> RankAnswer:
    encoding, objective, rng = evidence.encoding, question.objective, evidence.rng(f"rank {question.objective}")
    dataset = evidence.dataset
    samples, support = evidence.samples(objective, rng), evidence.ensemble.support(objective)
    reference = _reference(
        dataset, [name for name in encoding.names if support[name] > 0], evidence.coverage(objective).options, rng
    )
    causes, tied, hidden, gaps = [], [], list[str](), list[str]()
    for column, name in enumerate(encoding.names):
        # Also where the model sees no effect, which is then no more certain than any other figure.
        if dataset.is_table and (found := next(identifiability.of_option(evidence, name, objective), None)):
            hidden.append(found.caveat)
            support[name] = 0
        if support[name] < DOUBTFUL:
            continue
        levels, rows, usable = _interventions(dataset, column, reference.rows)
        if len(levels) > 1 and (usable.sum(axis=0) < 2).all():
            tied.append(name)
        elif support[name] < SUPPORTED or len(levels) < 2:
            continue
        elif cause := _cause(evidence, samples, objective, name, levels, rows, usable, reference):
            causes.append(cause)
            gaps += caveats.about_gaps(evidence, objective, rows[usable.ravel()], over_context=True)
    causes.sort(key=lambda cause: -cause.effect)
    causes = [cause for cause in causes if cause.effect >= LEAST_EFFECT * causes[0].effect]
    warnings = [
        *dict.fromkeys([*hidden, *gaps]),
        *caveats.about_waiting(evidence, objective, [cause.option for cause in causes]),
        *caveats.about_the_runs(evidence, objective),
    ]
    best = encoding.space.complete({cause.option: cause.best for cause in causes})
    warnings += [
        f"The best values are no recommendation, since {finding}."
        for avoiding, finding in failing_settings(dataset)
        if not (avoiding.holds(best) or avoiding.names.isdisjoint(cause.option for cause in causes))
    ]
    if tied:
        warnings.append(
            "These options may matter, but the constraints let none of them change alone, so they have no effect of "
            f"their own to rank: {', '.join(tied)}. `minimize` and `maximize` move them together."
        )
    doubtful = [n for n in evidence.direct.design.options if DOUBTFUL <= support[n] < SUPPORTED and n not in tied]
    # Every event that is modelled is one more chance for an idle option to be drawn.
    doubtful = [name for name in doubtful if evidence.direct.confidence.get((name, objective), 0) >= DOUBTFUL]
    if doubtful:
        warnings.append(f"These options may matter too, but the runs do not settle it: {', '.join(doubtful)}.")
    if unvaried := [
        n
        for n, axis in zip(encoding.names, encoding.axes, strict=True)
        if axis.size > 1 and n not in evidence.direct.design.options
    ]:
        warnings.append(f"These options never varied, so nothing is known about them: {', '.join(unvaried)}.")
    if not (causes or hidden or tied):
        warnings.append(
            f"No option surely explains {objective} better than chance in {caveats.runs(len(evidence.dataset))}."
        )
    return RankAnswer(
        question=question.text,
        basis="unidentified" if (hidden or tied) and not causes else "estimated",
        objective=objective,
        causes=tuple(causes),
        caveats=tuple(warnings),
    )


def _reference(dataset: Dataset, causes: Sequence[str], gappy: Collection[str], rng: np.random.Generator) -> _Reference:
    encoding = dataset.encoding
    if len(rows := random_rows(encoding, REFERENCE_ROWS, rng)) and not dataset.is_table:
        return _Reference(rows, np.ones(len(rows)), True)
    rows = dataset.rows[dataset.ok]
    columns = [encoding.column[name] for name in dict.fromkeys([*causes, *sorted(gappy)])] or [0]
    _, firsts, counts = np.unique(rows[:, columns], axis=0, return_index=True, return_counts=True)
    if len(firsts) <= MOST_SETTINGS:
        return _Reference(rows[firsts], counts.astype(float), False)
    return _Reference(rng.choice(rows, MOST_SETTINGS, replace=False), np.ones(MOST_SETTINGS), True)


def _cause(
    evidence: Evidence,
    samples: Sequence[PosteriorSample],
    objective: str,
    option: str,
    levels: Floats,
    rows: Floats,
    usable: Mask,
    reference: _Reference,
) -> Cause | None:
    """The figure is the model's. Its interval also allows for the gaps of a table, and for the luck of a sample."""
    features = evidence.encoding.features(rows)
    outcomes = np.array([sample(features) for sample in samples])
    surprises = evidence.coverage(objective).shifted(rows, outcomes, evidence.rng(f"gaps {option}"), over_context=True)
    first, second = np.triu_indices(len(levels), 1)
    pairs = usable[first] & usable[second]
    weights = reference.weights / (pairs.sum(axis=0) @ reference.weights)

    def changes(values: Floats) -> Floats:
        """Samples × reference rows, summed over the pairs of levels."""
        grids = values.reshape(-1, *usable.shape)
        return np.array([(np.abs(grid[first] - grid[second]) * pairs).sum(axis=0) for grid in grids])

    expected = changes(outcomes)
    effects = expected @ weights
    low, high = np.quantile(effects, [0.025, 0.975]).tolist()
    if low <= 0:
        return None
    effect = float(np.clip(effects.mean(), low, high))
    if surprises is not outcomes:
        least, most = np.quantile(changes(surprises) @ weights, [0.025, 0.975]).tolist()
        low, high = min(low, least), max(high, most)
    sways = (expected.mean(axis=0) - effect * pairs.sum(axis=0)) * weights
    luck = NORMAL_95 * math.sqrt(sways @ sways) * reference.is_sample
    low, high = Figure(effect, (low, high)).widened(luck, luck).interval
    losses = sign_of(evidence.query.objectives[objective]) * outcomes.mean(axis=0).reshape(usable.shape)
    best = np.where(usable.any(axis=1), (losses - losses.mean(axis=0)) @ weights, np.inf).argmin()
    return Cause(
        option=option,
        effect=effect,
        interval=(max(low, 0.0), high),
        paths=evidence.posterior.paths(option, objective),
        best=evidence.encoding.axes[evidence.encoding.column[option]].decode(levels[best]),
    )


def _interventions(dataset: Dataset, column: int, reference: Floats) -> tuple[Floats, Floats, Mask]:
    """The option's levels, each set in every reference row, and which of those are valid (levels × rows)."""
    encoding, axis = dataset.encoding, dataset.encoding.axes[column]
    count = int(min(axis.size, MOST_LEVELS if axis.ordered else 4 * MOST_LEVELS))
    levels = np.unique(axis.at(np.linspace(0, 1, count)))
    if dataset.is_table:  # only values that it holds
        seen = np.unique(dataset.rows[dataset.ok, column])
        levels = seen[np.linspace(0, len(seen) - 1, min(count, len(seen))).round().astype(int)]
    rows = np.tile(reference, (len(levels), 1))
    rows[:, column] = np.repeat(levels, len(reference))
    rows = encoding.completed(rows)
    return levels, rows, encoding.allows(rows).reshape(len(levels), -1)
