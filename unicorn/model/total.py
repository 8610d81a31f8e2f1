"""The mechanism of a reading that is the sum of others, and perhaps of a rest that no reading covers."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.design import Design
from unicorn.data.scales import Scale
from unicorn.model.process import Process


class Total:
    """Offers what a `Process` does. Only the rest is learned, as scores on a scale of its own."""

    def __init__(
        self, name: str, factors: Mapping[str, float], design: Design, rest: tuple[Process, Scale] | None = None
    ) -> None:
        self.parents = (*factors, *(rest[0].parents if rest else ()))
        self._scale, self._rest = design.scales[name], rest
        self._parts = [(design.blocks[part].start, design.scales[part], factor) for part, factor in factors.items()]
        # A part may be zero, but the total's logarithm has to stay within reach.
        self._floor = float(self._scale.raw(design.scores(name).min() - 3))
        self.noise_variance = 0.0
        if rest:
            slopes = rest[1].slope(np.zeros(1)) / self._scale.slope(np.zeros(1))
            self.noise_variance = rest[0].noise_variance * float(slopes[0]) ** 2

    def _summed(self, features: Floats, rest: Callable[[Floats], Floats] | None) -> Floats:
        parts = [factor * np.maximum(scale.raw(features[:, column]), 0) for column, scale, factor in self._parts]
        left = self._rest[1].raw(rest(features)) if rest and self._rest else 0.0
        return self._scale.scores(np.maximum(np.sum(parts, axis=0) + left, self._floor))

    def mean(self, features: Floats) -> Floats:
        return self._summed(features, self._rest[0].mean if self._rest else None)

    def mean_left_out(self, features: Floats) -> Floats:
        return self._summed(features, self._rest[0].mean_left_out if self._rest else None)

    def moments(self, features: Floats, feature_variances: Floats | None = None) -> tuple[Floats, Floats]:
        mean, variance = self.mean(features), np.zeros(len(features))
        for column, scale, factor in self._parts:
            if feature_variances is not None:
                variance += (factor * scale.slope(features[:, column])) ** 2 * feature_variances[:, column]
        if self._rest:
            rest, rest_variance = self._rest[0].moments(features, feature_variances)
            variance += self._rest[1].slope(rest) ** 2 * rest_variance
        return mean, variance / self._scale.slope(mean) ** 2 + 1e-12

    def sample(self, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        rest = self._rest[0].sample(rng) if self._rest else None
        return lambda features: self._summed(features, rest)
