"""Candidate repairs, ranked by the counterfactual probability that they meet the goal."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.encoding import keys
from unicorn.query.questions import Comparison
from unicorn.query.space import Value
from unicorn.questions.choices import Choices
from unicorn.questions.evidence import Evidence
from unicorn.questions.fix import Fix
from unicorn.questions.fix.repairs import FIXED, PARENTS, Attempts, changes_in, small_repairs
from unicorn.questions.identifiability import contrast_between, obstacle
from unicorn.results import Repair
from unicorn.search.candidates import distinct
from unicorn.search.exploration import option_weights, path_effects
from unicorn.search.goals import Bound, chance_of_all

OF_EACH_SIZE = 6
MOST_CHANGES = 12
SHOWN = 5
WORTH_SHOWING = 0.2
START_RUNS = 16


def changes_to(evidence: Evidence, start: Floats, row: Floats) -> dict[str, Value]:
    before, after = evidence.encoding.config(start), evidence.encoding.config(row)
    return {n: value for n, value in after.items() if value != before[n] and evidence.query.space.is_active(n, after)}


def rank_repairs(
    evidence: Evidence, question: Fix, bounds: Sequence[Bound], start: Floats, attempts: Attempts, choices: Choices
) -> tuple[Floats, tuple[Repair, ...]]:
    """Rows and their descriptions. Likely repairs come first, the smallest ahead; then the rest by probability."""
    dataset, readings = evidence.dataset, list(dict.fromkeys(bound.reading for bound in bounds))
    rows = _candidates(evidence, bounds, start, attempts, choices)
    if dataset.is_table:  # a part of a change that was run may split options that always changed together
        is_known = [
            not any(obstacle(evidence, contrast_between(dataset, n, start, row)) for n in readings) for row in rows
        ]
        rows = rows[is_known] if any(is_known) else start[None]
    slack = _slack(evidence, question, bounds, start, rows)
    chance = ((slack >= 0).sum(axis=0) + 1) / (len(slack) + 2)  # the samples cannot show certainty
    sizes = changes_in(evidence.encoding, rows, start)
    order = np.lexsort((-slack.mean(axis=0), -chance, np.where(chance >= FIXED, sizes, np.inf)))
    shown: list[int] = []
    for index in order.tolist():
        padded = any(_pads(rows[index], rows[i], start, is_enough=chance[i] >= FIXED) for i in shown)
        if not shown or (not padded and chance[index] >= WORTH_SHOWING and len(shown) < SHOWN):
            shown.append(index)
    return rows[shown], tuple(
        Repair(changes=changes_to(evidence, start, rows[i]), probability=chance[i], runs=len(dataset.runs_of(rows[i])))
        for i in shown
    )


def _slack(evidence: Evidence, question: Fix, bounds: Sequence[Bound], start: Floats, rows: Floats) -> Floats:
    """Samples × rows: by how many standard scores the tightest goal is met.

    A goal is judged on the start's own runs. Where the model speaks for the start, it is judged at the usual context,
    as its figures are. A limit must then hold in those runs too, since they are what the user saw miss it.
    """
    readings = list(dict.fromkeys(bound.reading for bound in bounds))
    outcomes = cache(lambda as_run: evidence.counterfactuals(start if as_run else None, rows, {}, readings, START_RUNS))
    slack = []
    for goal, bound in zip(question.goals, bounds, strict=True):
        views = [not evidence.is_modelled(bound.reading, start)]
        views += [True] * (isinstance(goal, Comparison) and evidence.is_confounded(bound.reading))
        slope = evidence.direct.design.scales[bound.reading].slope(np.zeros(1))
        slack += [bound.sign * (bound.limit - outcomes(as_run)[bound.reading]) / slope for as_run in views]
    least: Floats = np.min(slack, axis=0)
    return least


def _pads(row: Floats, listed: Floats, start: Floats, *, is_enough: bool) -> bool:
    """Whether a repair is no news beside one already listed: it sets the same options, or adds to what is enough."""
    changed, already = row != start, listed != start
    adds_to_it = np.array_equal(row[already], listed[already])
    return np.array_equal(changed, already) or (is_enough and adds_to_it)


def _candidates(
    evidence: Evidence, bounds: Sequence[Bound], start: Floats, attempts: Attempts, choices: Choices
) -> Floats:
    """For each size, the few that the model thinks likeliest, up to the first size at which it is sure."""
    model, rng, readings = evidence.ensemble, evidence.rng("repairs"), [bound.reading for bound in bounds]
    dataset, weights = (
        evidence.dataset,
        option_weights(evidence.encoding, path_effects(evidence.query, evidence.direct, readings, rng)),
    )
    good, steady = attempts.rows[:PARENTS], set(keys(choices.rows))

    def acquisition(rows: Floats) -> Floats:
        predictions = model.predict(rows, readings, draws=4)
        shortfall = np.max([b.sign * predictions[b.reading].mean - b.loss_limit(model) for b in bounds], axis=0)
        is_open = (dataset.counts(rows) == 0) | np.array([key in steady for key in keys(rows)], bool)
        return np.where(is_open, chance_of_all(bounds, predictions, model) - 1e-3 * shortfall, -np.inf)

    found, sure = [good[:OF_EACH_SIZE]], 0
    for size in range(1, min(len(start), MOST_CHANGES) + 1):
        rows, scores = small_repairs(choices.runs.encoding, acquisition, start, good, size, weights, rng)
        found.append(distinct(rows[np.argsort(-scores)[: np.isfinite(scores).sum()]])[:OF_EACH_SIZE])
        if (sure := sure + int(scores.max(initial=0) > 0.97)) == 2:
            break
    return distinct(np.vstack(found))
