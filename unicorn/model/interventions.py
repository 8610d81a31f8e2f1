"""Whole runs under an intervention on any variable: those that were made, and new ones.

Each function gives raw readings, as samples × rows. The readings in `held` are set by force.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from unicorn.data.arrays import Floats, Indices
from unicorn.data.dataset import Dataset
from unicorn.data.design import Design
from unicorn.model.causal import PosteriorSample


def counterfactuals(
    samples: Sequence[PosteriorSample], dataset: Dataset, runs: Indices, rows: Floats, held: Mapping[str, float]
) -> dict[str, Floats]:
    """What `runs` would have shown on average with each row's options, and with their own noise and context.

    With no runs there is no noise to keep, and the run is a typical one.
    """
    options, outcomes, model = dataset.encoding.features(rows), [], None
    for sample in samples:
        if sample.model is not model:
            model = sample.model
            actual = Design.of(dataset, list(model.design.scales), runs).features if len(runs) else None
            changed = model.features(rows) if actual is None else np.tile(actual, (len(rows), 1))
            changed[:, : options.shape[1]] = np.repeat(options, max(len(runs), 1), axis=0)
        noise = {} if actual is None else {n: np.tile(own, len(rows)) for n, own in sample.noise_in(actual).items()}
        outcomes.append({n: v.reshape(len(rows), -1).mean(axis=1) for n, v in sample.run(changed, held, noise).items()})
    return _stacked(outcomes)


def simulate(
    samples: Sequence[PosteriorSample], rows: Floats, held: Mapping[str, float], seed: int
) -> dict[str, Floats]:
    """One noisy run at each row, in a context drawn from the runs. One seed gives the same noise and contexts."""
    rng, options, outcomes = np.random.default_rng(seed), samples[0].model.encoding.features(rows), []
    for sample in samples:
        features = rng.choice(sample.model.design.features, len(rows))
        features[:, : options.shape[1]] = options
        noise = {n: rng.normal(0, math.sqrt(own.noise_variance), len(rows)) for n, own in sample.mechanisms.items()}
        outcomes.append(sample.run(features, held, noise))
    return _stacked(outcomes)


def _stacked(outcomes: Sequence[Mapping[str, Floats]]) -> dict[str, Floats]:
    return {name: np.array([outcome[name] for outcome in outcomes]) for name in outcomes[0]}
