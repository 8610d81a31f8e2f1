"""The scale on which a reading is modelled. Effects on times and counts multiply, so those go on a log scale."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from unicorn.data.arrays import Floats

LARGEST_EXPONENT = 300.0  # keeps a wild extrapolation finite


@dataclass(frozen=True)
class Scale:
    """Maps raw values to standard scores, and back."""

    offset: float | None  # added before the logarithm; None for a linear scale
    centre: float
    spread: float

    @classmethod
    def of(cls, values: Floats, slight: float = 0.0) -> Scale:
        """`values` are finite, and there is at least one. Below `slight` times the large ones, all are much alike."""
        lowest, highest = float(values.min()), float(values.max())
        offset = None
        if lowest > 0:
            offset = 0.0
        elif lowest == 0 and highest > 0:
            positive = values[values > 0]
            offset = max(float(positive.min()), 0.05 * float(np.median(positive)))
        if offset is not None and lowest + offset < slight * highest:
            offset = max(offset, slight * float(np.quantile(values, 0.9)) - lowest)
        return cls.offset_by(offset, values)

    @classmethod
    def offset_by(cls, offset: float | None, values: Floats) -> Scale:
        warped = values if offset is None else np.log(values + offset)
        centre = float(warped.mean())
        unknown_spread = 1.0 if offset is not None else abs(centre) or 1.0
        return cls(offset, centre, float(warped.std()) if np.ptp(warped) > 0 else unknown_spread)

    def scores(self, values: Floats) -> Floats:
        warped = values if self.offset is None else np.log(np.maximum(values + self.offset, math.ulp(0)))
        return (warped - self.centre) / self.spread

    def score(self, value: float) -> float:
        return float(self.scores(np.array(value)))

    def raw(self, scores: Floats) -> Floats:
        warped = scores * self.spread + self.centre
        return warped if self.offset is None else np.exp(np.minimum(warped, LARGEST_EXPONENT)) - self.offset

    def slope(self, scores: Floats) -> Floats:
        """The raw change for one unit of score."""
        if self.offset is None:
            return np.full_like(scores, self.spread)
        return self.spread * (self.raw(scores) + self.offset)
