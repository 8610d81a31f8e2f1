"""Whether a configuration that a search chose is surely better, or surely worse, than the start."""

from __future__ import annotations

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.model.noise import Noise
from unicorn.questions.evidence import Evidence
from unicorn.search.confirmation import ERROR_RATE, fresh_difference, sure_of_one
from unicorn.search.goals import Aim
from unicorn.search.reliability import is_eligible

MODEL_MARGIN = 3.0  # standard errors


def is_surely_better(
    evidence: Evidence, question: str, aim: Aim, chosen: Floats, start: Floats, objectives: int
) -> bool:
    """`objectives` is how many had the chance to show a gain."""
    dataset, noise = evidence.dataset, evidence.noise(aim.reading)
    fresh = fresh_difference(dataset, noise, question, chosen, start)
    if fresh is not None and fresh.signed(aim.sign).chance_below(0) >= sure_of_one(objectives):
        return True
    after, before = noise.level(dataset.runs_of(chosen)), noise.level(dataset.runs_of(start))
    if before is None or _needs_the_model(dataset, noise):
        return _modelled_lead(evidence, aim, chosen, start) > MODEL_MARGIN
    # The search's own runs chose the winner, so they count only after allowing for every rival that it had.
    sure = 1 - ERROR_RATE / (objectives * max(len(dataset.working), 1))
    agrees = fresh is None or fresh.signed(aim.sign).chance_below(0) >= 0.9
    return after is not None and agrees and after.minus(before).signed(aim.sign).chance_below(0) >= sure


def is_surely_worse(evidence: Evidence, question: str, aim: Aim, chosen: Floats, start: Floats) -> bool:
    """The search's luck can only hide a loss, so no allowance is made for it."""
    dataset, noise = evidence.dataset, evidence.noise(aim.reading)
    after, before = noise.level(dataset.runs_of(chosen)), noise.level(dataset.runs_of(start))
    if after is None or before is None or _needs_the_model(dataset, noise):
        return _modelled_lead(evidence, aim, chosen, start) < -2
    changes = (after.minus(before), fresh_difference(dataset, noise, question, chosen, start))
    return any(change is not None and change.signed(aim.sign).chance_below(0) <= ERROR_RATE for change in changes)


def outruns_timeout(evidence: Evidence, aim: Aim, chosen: Floats, start: Floats) -> bool:
    """Whether the start never ended in time, and the chosen configuration surely does. A crash bounds nothing."""
    dataset, runs = evidence.dataset, evidence.dataset.runs_of(start)
    waited_s = dataset.readings[aim.reading][runs[dataset.capped([aim.reading])[runs]]]
    is_bounded = aim.sign > 0 and len(waited_s) > 0 and not dataset.ok[runs].any()
    return is_bounded and (after := evidence.estimate(aim.reading, chosen)) is not None and after.value < waited_s.min()


def is_steadier(dataset: Dataset, chosen: Floats, start: Floats) -> bool:
    """Whether the start has crashes of its own, and the chosen configuration has not."""
    has_failed = not dataset.ended_well[dataset.runs_of(start)].all()
    return has_failed and is_eligible(dataset, chosen) and not is_eligible(dataset, start)


def _needs_the_model(dataset: Dataset, noise: Noise) -> bool:
    """Two rows cannot be compared by themselves where nobody randomized them, or no repeat can show their noise."""
    return dataset.is_observational or (dataset.is_table and not noise.is_measured)


def _modelled_lead(evidence: Evidence, aim: Aim, chosen: Floats, start: Floats) -> float:
    """In standard errors."""
    view = evidence.ensemble.predict(np.array([chosen, start]), [aim.reading])[aim.reading]
    means = view.mean + [evidence.noise(aim.reading).unevenness(evidence.dataset.runs_of(r)) for r in (chosen, start)]
    return float(aim.sign * np.diff(means)[0] / np.sqrt(view.variance.sum() + 1e-18))
