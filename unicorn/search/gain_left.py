"""How much better than a chosen configuration the best one probably is."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.model.causal import Ensemble
from unicorn.model.failures.classifier import FailureModel
from unicorn.search.candidates import neighbours, random_rows, valid
from unicorn.search.exploration import option_weights
from unicorn.search.goals import Goal, chance_of_all
from unicorn.search.lean import LIKELY

SAMPLES = 40
NEAR_ROWS, RANDOM_ROWS = 250, 100
# The posterior's 95% bound held 85% of the true gains of recorded and generated systems. It holds 95% with this
# factor, and so many standard deviations of the runs for detail that no model sees.
WIDENING, DETAIL = 1.6, 0.03


class GainLeft(NamedTuple):
    """The best configuration's lead on the first aim, in the reading's unit."""

    median: float
    mean: float
    most: float


def gain_left(
    dataset: Dataset,
    ensemble: Ensemble,
    failures: FailureModel | None,
    goal: Goal,
    chosen: Floats,
    rng: np.random.Generator,
) -> GainLeft:
    aim, scale = goal.aims[0], ensemble.design.scales[goal.aims[0].reading]
    level = ensemble.predict(chosen[None], [aim.reading], draws=8)[aim.reading].mean
    features = dataset.encoding.features(np.vstack([chosen, _rivals(ensemble, failures, goal, chosen, dataset, rng)]))
    scores = scale.scores(np.array([sample(features) for sample in ensemble.samples([aim.reading], SAMPLES, rng)]))
    leads = (aim.sign * (scores[:, :1] - scores)).max(axis=1)
    most = WIDENING * np.quantile(leads, 0.95) + DETAIL * (len(dataset.groups) < dataset.encoding.size)
    gains = np.abs(scale.raw(level - aim.sign * np.append(leads, most)) - scale.raw(level))
    return GainLeft(float(np.median(gains[:-1])), float(gains[:-1].mean()), float(gains[-1]))


def _rivals(
    ensemble: Ensemble,
    failures: FailureModel | None,
    goal: Goal,
    chosen: Floats,
    dataset: Dataset,
    rng: np.random.Generator,
) -> Floats:
    """Configurations, near and far, that probably work and meet the bounds."""
    encoding, support = dataset.encoding, ensemble.support(goal.aims[0].reading)
    weights = option_weights(encoding, np.array([support[name] for name in encoding.names], float))
    near = neighbours(encoding, chosen[None], NEAR_ROWS, weights, rng) if weights.any() else chosen[None]
    rows = valid(encoding, np.vstack([near, random_rows(encoding, RANDOM_ROWS, rng, rounds=3)]))
    chances = failures.safety(rows) if failures else np.ones(len(rows))
    if goal.bounds:
        chances *= chance_of_all(goal.bounds, ensemble.predict(rows, goal.readings, draws=8), ensemble)
    return rows[np.flatnonzero(chances >= LIKELY)]
