"""Back-door adjustment: a cross-fitted regression, corrected by its weighted residuals.

The weights start as inverse propensities, where the treatments are discrete, and are then moved as little as will
balance the regression's features. The estimate is consistent if either the regression or the weights are right. The
balancing makes the interval grow wherever the regression has to reach past the rows.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.sample import Sample
from unicorn.estimation.basis import Basis
from unicorn.estimation.crossfit import cross_fitted
from unicorn.estimation.regression import Reach, Regression
from unicorn.estimation.terms import Arm, Contrast, Finding

LEAST_MATCHES = 20  # rows at an arm's very settings, for a propensity to be worth fitting
RARE = 0.05  # a propensity, as a part of its mean


def estimate_adjusted(
    sample: Sample, contrast: Contrast, covariates: Sequence[str], screen: Sequence[str], rng: np.random.Generator
) -> Finding:
    """`screen`, unless empty, holds mediators and others given which the outcome depends on nothing else here."""
    sample = sample.taken(contrast.selects(sample.columns))
    names, rows = [*contrast.treatments, *covariates], len(sample)
    response, passed_on = contrast.response(sample.columns), None
    if screen:
        passed_on = _Screen(sample, screen, response, rng)
        response = passed_on.explained
    basis = Basis(sample, names, contrast.treatments)
    views = [sample.columns, *(arm.applied(sample.columns) for arm in contrast.arms)]
    features = [basis(view) for view in views]
    regression = Regression.tuned(basis, features[0], response)
    loose = regression.loosened(rows)
    covariance, reach = loose.covariance(features[0]), Reach(loose, features[0])

    starts, rare = zip(*(_inverse_propensities(sample, arm, covariates) for arm in contrast.arms), strict=True)
    wanted = np.array([view.sum(axis=0) for view in features[1:]])
    arm_weights = starts + (wanted - starts @ features[0]) @ covariance @ features[0].T
    signs = np.array([arm.sign for arm in contrast.arms])
    weights = signs @ arm_weights

    # A tree is rough between the treatment's values, and only the propensities would correct that.
    suits_trees = len(covariates) > 1 and all(start.any() for start in starts)
    inputs = [np.column_stack([view[name] for name in names]) for view in views] if suits_trees else []
    predictions = cross_fitted(basis, regression, features, response, rng, inputs)
    residuals = response - predictions[0]
    influence = signs @ predictions[1:] + weights * residuals
    if passed_on:
        influence += passed_on.correction(weights)

    imbalance = (signs @ wanted - weights @ features[0]) / rows
    variance = influence.var(ddof=1) / rows + np.mean(residuals**2) * max(imbalance @ covariance @ imbalance, 0)
    return Finding(
        value=float(influence.mean()),
        error=math.sqrt(variance),
        freedom=min(rows - 1, _evenness(weights**2), 3 * _evenness((influence - influence.mean()) ** 2)),
        rows=min(map(_evenness, arm_weights)),
        unsupported=max(*rare, *map(reach.share_beyond, features[1:])),
    )


class _Screen:
    """The outcome's own noise is no news about the treatments, so all rows can share in averaging it away."""

    def __init__(self, sample: Sample, names: Sequence[str], response: Floats, rng: np.random.Generator) -> None:
        basis = Basis(sample, names)
        self._features = basis(sample.columns)
        regression = Regression.tuned(basis, self._features, response)
        self._loose = regression.loosened(len(sample))
        self.explained: Floats = cross_fitted(basis, regression, [self._features], response, rng)[0]
        self._noise = response - self.explained

    def correction(self, weights: Floats) -> Floats:
        pooled: Floats = self._loose.refitted(self._features, weights)(self._features) * self._noise
        return pooled


def _inverse_propensities(sample: Sample, arm: Arm, covariates: Sequence[str]) -> tuple[Floats, float]:
    """Weights with mean 1, or all zero; and the share of rows that had hardly a chance of the arm's settings."""
    matches = np.ones(len(sample))
    for name, value in arm.settings.items():
        matches *= (sample.columns[name] == value) * sample.is_discrete(name)
    if matches.sum() < LEAST_MATCHES:
        return np.zeros(len(sample)), 0.0
    basis = Basis(sample, covariates)
    features = basis(sample.columns)
    chances = Regression.tuned(basis, features, matches, is_logistic=True)(features)
    floor = matches.mean() * min(10 / (math.sqrt(matches.sum()) * math.log(matches.sum())), 0.5)
    weights = matches / np.maximum(chances, floor)
    return weights / weights.mean(), float(np.mean(chances < RARE * matches.mean()))


def _evenness(weights: Floats) -> float:
    """Kish's effective number of rows."""
    squares = float(weights @ weights)
    return float(weights.sum()) ** 2 / squares if squares else float(len(weights))
