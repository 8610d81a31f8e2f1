"""One Gaussian process with fixed settings: a single posterior draw of a node's mechanism.

n  runs      m  points asked about      f  features of the parents
k(x, x') = amplitude · (exp(−Σ joint·(x − x')²) + Σ additive·x·x' + LEVEL_VARIANCE)

The first term lets parents interact. The second carries each parent's own effect, and extrapolates.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.data.design import Design

LEVEL_VARIANCE = 2.0
UNSEEN_NOISE = 1e8  # of a run that lacks the reading, and so tells nothing
WAVES = 96  # random Fourier features in a sampled function


@dataclass(frozen=True)
class Process:
    parents: tuple[str, ...]
    columns: Indices  # f, into a design's features
    joint: Floats  # f
    additive: Floats  # f
    inputs: Floats  # n × f
    outputs: Floats  # n
    noise: Floats  # n; each run's variance, as a fraction of the amplitude
    amplitude: float
    cholesky: Floats  # n × n, lower; of the runs' covariance over the amplitude
    held: Floats | None = field(default=None, kw_only=True)  # f; NaN where an input is free to change

    @property
    def noise_variance(self) -> float:
        """Of an ordinary run."""
        return self.amplitude * float(np.median(self.noise[self.noise < UNSEEN_NOISE]))

    def among(self, features: Floats, seen: Mask) -> Process:
        """The same process, with an entry for each of more runs. It was fitted to those `seen`."""
        outputs, noise = self.mean(features), np.full(len(features), UNSEEN_NOISE)
        outputs[seen], noise[seen] = self.outputs, self.noise
        wider = replace(self, inputs=features[:, self.columns], outputs=outputs, noise=noise)
        return replace(wider, cholesky=np.linalg.cholesky(wider.covariance(wider.inputs) + np.diag(noise)))

    def holding(self, proxies: Collection[str], design: Design) -> Process:
        """With inputs that are no causes held at their average.

        Where a hidden cause drives both an option and a reading, the option says something about the reading without
        moving it. The fit needs the option, to keep the real parents' effects unbiased. An intervention must not.
        """
        averages = design.features[:, self.columns].mean(axis=0)
        held = np.where(np.isin(self.columns, design.columns(proxies)), averages, np.nan)
        return replace(self, parents=tuple(name for name in self.parents if name not in proxies), held=held)

    def _points(self, features: Floats) -> Floats:
        points = features[:, self.columns]
        return points if self.held is None else np.where(np.isnan(self.held), points, self.held)

    @cached_property
    def _whitener(self) -> Floats:
        whitener: Floats = np.tril(lapack.dtrtri(self.cholesky, lower=1)[0])
        return whitener

    @cached_property
    def _weights(self) -> Floats:
        return self._solve(self.outputs)

    def _solve(self, values: Floats) -> Floats:
        return self._whitener.T @ (self._whitener @ values)

    def _closeness(self, points: Floats) -> Floats:
        weighted = self.inputs * self.joint
        exponent = points @ (2 * weighted.T)
        exponent -= (points**2 @ self.joint)[:, None]
        exponent -= (weighted * self.inputs).sum(axis=1)
        closeness: Floats = np.exp(exponent, out=exponent)
        return closeness

    def covariance(self, points: Floats) -> Floats:
        """Between points, given by the parents' features alone, and the runs; over the amplitude."""
        return self._closeness(points) + points @ (self.inputs * self.additive).T + LEVEL_VARIANCE

    def _combine(self, points: Floats, closeness: Floats, weights: Floats) -> Floats:
        slopes = self.additive * (weights @ self.inputs)
        return closeness @ weights + points @ slopes + LEVEL_VARIANCE * float(weights.sum())

    def mean(self, features: Floats) -> Floats:
        points = self._points(features)
        return self._combine(points, self._closeness(points), self._weights)

    def moments(self, features: Floats, feature_variances: Floats | None = None) -> tuple[Floats, Floats]:
        """The mean and its variance. `feature_variances` are propagated to first order."""
        points = self._points(features)
        covariance = self._closeness(points)
        mean = self._combine(points, covariance, self._weights)
        propagated: Floats | float = 0.0
        if feature_variances is not None:
            pulled = (
                covariance @ (self.inputs * self._weights[:, None]) - points * (covariance @ self._weights)[:, None]
            )
            gradient = 2 * self.joint * pulled + self.additive * (self._weights @ self.inputs)
            propagated = (gradient**2 * feature_variances[:, self.columns]).sum(axis=1)
        covariance += points @ (self.inputs * self.additive).T
        covariance += LEVEL_VARIANCE
        whitened = covariance @ self._whitener.T
        unexplained = 1 + LEVEL_VARIANCE + points**2 @ self.additive - np.einsum("mn,mn->m", whitened, whitened)
        return mean, self.amplitude * np.maximum(unexplained, 1e-12) + propagated

    def posterior_covariance(self, features: Floats) -> Floats:
        """m × m."""
        points = self._points(features)
        products, whitened = (points * self.joint) @ points.T, self.covariance(points) @ self._whitener.T
        prior = np.exp(2 * products - products.diagonal() - products.diagonal()[:, None])
        prior += (points * self.additive) @ points.T + LEVEL_VARIANCE
        covariance: Floats = self.amplitude * (prior - whitened @ whitened.T)
        return covariance

    def left_out(self) -> tuple[Floats, Floats]:
        """Each run's error when it is predicted from the others, and that error's variance."""
        precision = (self._whitener**2).sum(axis=0)
        return self._weights / precision, self.amplitude / precision

    def mean_left_out(self, features: Floats) -> Floats:
        """The mean at one point for each run, as if that run had not been made."""
        covariance = self.covariance(features[:, self.columns])
        influence: Floats = (covariance * (self._whitener.T @ self._whitener)).sum(axis=1)
        return covariance @ self._weights - influence * self.left_out()[0]

    def unexplained(self, features: Floats) -> tuple[Floats, Floats]:
        """For each column of the runs' features, the slope that it could still explain, and its squared z-score."""
        spread, moment = ((self._whitener @ features) ** 2).sum(axis=0) + 1e-12, self._weights @ features
        return moment / spread, moment**2 / (self.amplitude * spread)

    def _correction(self, prior: Floats, rng: np.random.Generator) -> Floats:
        """The weights that bend a function with these values at the runs towards the data."""
        errors = np.sqrt(self.amplitude * self.noise) * rng.standard_normal(len(prior))
        return self._solve(self.outputs - prior - errors)

    def sample(self, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        """One whole function from the posterior, by Matheron's rule on a sample of the prior."""
        deviation, count = math.sqrt(self.amplitude), len(self.columns)
        frequencies = rng.normal(size=(count, WAVES)) * np.sqrt(2 * self.joint)[:, None]
        phases = 2 * math.pi * rng.random(WAVES, np.float32)
        heights = rng.normal(0, deviation * math.sqrt(2 / WAVES), WAVES)
        slopes = rng.normal(0, deviation, count) * np.sqrt(self.additive)
        level = rng.normal(0, deviation * math.sqrt(LEVEL_VARIANCE))

        def prior(points: Floats) -> Floats:
            # Single precision makes the cosine several times faster.
            waves = (points @ frequencies).astype(np.float32)
            waves += phases
            values: Floats = np.cos(waves, out=waves) @ heights + points @ slopes + level
            return values

        weights = self._correction(prior(self.inputs), rng)

        def function(features: Floats) -> Floats:
            points = self._points(features)
            return prior(points) + self._combine(points, self._closeness(points), weights)

        return function
