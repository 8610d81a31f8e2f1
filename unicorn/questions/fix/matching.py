"""`fix slow so that latency matches fast`: what counts as a match, and which of the reference's values it takes."""

from __future__ import annotations

import math

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.model.causal import CausalModel
from unicorn.model.noise import Noise
from unicorn.query.questions import Match
from unicorn.search.candidates import valid
from unicorn.search.confirmation import SURE
from unicorn.search.goals import Bound
from unicorn.search.incumbent import TIE
from unicorn.search.state import SearchState, named_row

# A repair may fall short of the reference by a share of the gap. That is held between so many standard deviations of
# one run, since less could not be confirmed and more would be noticed, and then between the least and the most share.
USUAL_SHARE, LEAST_SHARE, MOST_SHARE = 0.15, 0.05, 0.5
LEAST_DEVIATIONS, MOST_DEVIATIONS = 1.5, 2.5
SAFE = 0.7  # the least chance that a repair starts


def is_surely_worse(dataset: Dataset, noise: Noise, sign: float, start: Floats, reference: Floats) -> bool:
    """So is a start that never worked."""
    own, other = (noise.level(dataset.runs_of(row)) for row in (start, reference))
    return own is None or other is None or other.minus(own).signed(sign).chance_below(0) >= SURE


def bound_to_match(goal: Match, sign: float, dataset: Dataset, model: CausalModel, start: Floats) -> Bound | None:
    """None where the reference never gave the reading. A start that cannot be told from it matches already."""
    reference, noise = named_row(dataset, goal.reference), Noise.of(dataset, goal.name, model)
    own, target = (noise.level(dataset.runs_of(row)) for row in (start, reference))
    if target is None:
        return None
    deviation = 0.0
    if not noise.is_exact:
        # Many mixtures behave like the reference, so the model knows its level and the noise better than its few runs.
        deviation = math.sqrt(max(noise.variance, model.noise_variance(goal.name)))
        view = model.predict(reference[None], [goal.name])[goal.name]
        if (error := math.sqrt(view.variance[0])) < target.error:
            target = target._replace(centre=float(view.mean[0]), error=error)
    gap = sign * (own.centre - target.centre) if own else 0.0
    if own is None:
        margin = max(MOST_DEVIATIONS * deviation, LEAST_SHARE)  # of the spread of all runs
    elif gap > 0 and is_surely_worse(dataset, noise, sign, start, reference):
        margin = min(max(USUAL_SHARE * gap, LEAST_DEVIATIONS * deviation), MOST_DEVIATIONS * deviation)
        margin = min(max(margin, LEAST_SHARE * gap), MOST_SHARE * gap)
    else:
        margin = max(gap, 0) + MOST_DEVIATIONS * (deviation + own.minus(target).error) + TIE
    return Bound(goal.name, sign, float(noise.scale.raw(np.array(target.centre + sign * margin))), error=target.error)


def needed_changes(state: SearchState, bound: Bound, start: Floats, reference: Floats) -> Floats:
    """At most one row: the reference, with the start's values put back for as long as the model sees no harm.

    This way round finds changes that help only together, and those without which another does not start.
    """
    model, failures, encoding = state.model(direct=True), state.failures(), state.encoding
    needed = {*model.support(bound.reading), *(name for rule in encoding.space.constraints for name in rule.names)}
    for rules in failures.draws if failures else ():
        needed.update(name for rule in rules for clause in rule.clauses for name in clause.factor.names)
    row = np.where(np.isin(encoding.names, list(needed)), reference, start)
    while (row != start).sum() > 1:
        fewer = valid(encoding, np.where(np.eye(len(row), dtype=bool)[row != start], start, row))
        fewer = fewer[(fewer != start).sum(axis=1) < (row != start).sum()]
        fewer = fewer[failures.safety(fewer) >= SAFE] if failures and len(fewer) else fewer
        if not len(fewer):
            break
        losses = bound.sign * model.predict(fewer, [bound.reading])[bound.reading].mean
        if losses.min() > bound.loss_limit(model):
            break
        row = fewer[losses.argmin()]
    return valid(encoding, row[None])
