"""One option as numbers.

code      a value as one float: its index in a list, or itself in a range
position  a code mapped onto [0, 1]
features  a point whose squared distance to another says how unlike their values are
"""

from __future__ import annotations

import math
from functools import cache, partial
from typing import TypeAlias

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.query.commits import Commits
from unicorn.query.space import Choice, Option, Range, Value, number_of

ROUGHNESS = 1.5  # distance between ordered values is |Δposition| to this power: rougher than smooth, for cliffs
CATEGORY_DISTANCE = 0.7
MOST_FEATURES = 12
KNOTS = 49
REAL_DIGITS = 4  # a proposed real value is rounded, so that people can read and retype it
LEAST_MULTIPLE = 16  # likewise, a size or a duration is rounded to the largest unit of which it has this many


@cache
def _line_features(points: int, roughness: float) -> Floats:
    """Classical scaling of evenly spaced points. The smoothest feature comes first."""
    positions = np.linspace(0, 1, points)
    centring = np.eye(points) - 1 / points
    gram = -0.5 * centring @ np.abs(positions[:, None] - positions) ** roughness @ centring
    variances, vectors = np.linalg.eigh(gram)
    kept = np.argsort(-variances)[: min(max(points - 1, 1), MOST_FEATURES)]
    features: Floats = vectors[:, kept] * np.sqrt(np.maximum(variances[kept], 0))
    return features


def line_features(positions: Floats, roughness: float = ROUGHNESS) -> Floats:
    """Features of any positions in [0, 1]."""
    table = _line_features(KNOTS, roughness)
    scaled = np.clip(positions, 0, 1) * (KNOTS - 1)
    below = np.minimum(scaled.astype(int), KNOTS - 2)
    features: Floats = table[below] + (scaled - below)[:, None] * (table[below + 1] - table[below])
    return features


class ChoiceAxis:
    def __init__(self, option: Choice) -> None:
        self.values = option.values
        self.ordered = option.ordered and len(self.values) > 2
        if self.ordered:
            self.values = tuple(sorted(self.values, key=partial(number_of, option)))
        self.size: float = len(self.values)
        self._codes = {value: float(code) for code, value in enumerate(self.values)}
        self._numbers = np.array([number_of(option, value) for value in self.values], float)
        self.bounds = float(np.fmin.reduce(self._numbers)), float(np.fmax.reduce(self._numbers))
        count = len(self.values)
        if not (option.ordered or isinstance(option, Commits)) and count > 2:  # neighbours in a history are alike
            self._table: Floats = (np.eye(count) - 1 / count) * math.sqrt(CATEGORY_DISTANCE / 2)
        elif count <= KNOTS:
            self._table = _line_features(count, ROUGHNESS)
        else:
            self._table = line_features(np.linspace(0, 1, count))

    def encode(self, value: Value) -> float:
        """NaN for a value that the option does not offer."""
        return self._codes.get(value, math.nan)

    def decode(self, code: float) -> Value:
        return self.values[int(code)]

    def numbers(self, codes: Floats) -> Floats:
        """The values, with NaN for a word."""
        return self._numbers[codes.astype(np.intp)]

    def nearest(self, numbers: Floats) -> Floats:
        """The codes of the closest values. The option must offer a number."""
        codes: Floats = np.nanargmin(np.abs(numbers[:, None] - self._numbers), axis=1).astype(float)
        return codes

    def at(self, positions: Floats) -> Floats:
        """Codes, each with an equal part of [0, 1]."""
        codes: Floats = np.floor(positions * self.size).clip(0, self.size - 1)
        return codes

    def position(self, codes: Floats) -> Floats:
        return (codes + 0.5) / self.size

    def features(self, codes: Floats) -> Floats:
        return self._table[codes.astype(np.intp)]


class RangeAxis:
    ordered = True

    def __init__(self, option: Range) -> None:
        self._option = option
        self._step = option.step or (1.0 if option.whole else 0.0)
        self.bounds = float(option.low), float(option.high)
        span = option.high - option.low
        self.size: float = math.floor(span / self._step + 1e-9) + 1 if self._step else (math.inf if span else 1)
        self._ends = np.log([option.low, option.high]) if option.log else np.array([option.low, option.high], float)

    def encode(self, value: Value) -> float:
        """NaN for a value outside the range."""
        number = number_of(self._option, value)
        return float(number) if self._option.low <= number <= self._option.high else math.nan

    def decode(self, code: float) -> Value:
        return self._option.value(code)

    def numbers(self, codes: Floats) -> Floats:
        return codes

    def nearest(self, numbers: Floats) -> Floats:
        """The codes of the closest values that the range offers."""
        numbers = numbers.clip(*self.bounds)
        if self._step and not self._option.log:
            return self._at(((numbers - self._option.low) / self._step + 0.5) / self.size)
        return self._at(self.position(numbers))

    def at(self, positions: Floats) -> Floats:
        """Codes. Positions just outside [0, 1] give the ends, where optima often lie."""
        option, codes = self._option, self._at(positions)
        if option.amounts and option.whole and not option.step:
            magnitude = np.minimum(codes, option.high - option.low)
            for multiple in filter(None, option.amounts.multiples()):
                is_coarse = (magnitude >= LEAST_MULTIPLE * multiple) & (option.low < codes) & (codes < option.high)
                codes = np.where(is_coarse, np.round(codes / multiple) * multiple, codes).clip(*self.bounds)
        return codes

    def _at(self, positions: Floats) -> Floats:
        low, high = self._option.low, self._option.high
        codes = self._ends[0] + positions * (self._ends[1] - self._ends[0])
        codes = np.exp(codes) if self._option.log else codes
        if self._step:
            steps = np.round((codes - low) / self._step) if self._option.log else np.floor(positions * self.size)
            return self._tidy(low + np.clip(steps, 0, self.size - 1) * self._step, 12)
        return np.clip(self._tidy(codes, REAL_DIGITS), low, high)

    def _tidy(self, codes: Floats, digits: int) -> Floats:
        if self._option.whole:
            return codes
        magnitude = codes if self._option.log else (self._option.high - self._option.low) or 1.0
        places = digits - 1 - np.floor(np.log10(magnitude))
        # Only whole powers of ten are exact, and only they give the float that a person would type.
        up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
        tidy: Floats = np.round(codes * up / down) * down / up
        return tidy

    def position(self, codes: Floats) -> Floats:
        along = np.log(codes) if self._option.log else codes
        positions: Floats = (along - self._ends[0]) / ((self._ends[1] - self._ends[0]) or 1.0)
        return positions

    def features(self, codes: Floats) -> Floats:
        return line_features(self.position(codes))


Axis: TypeAlias = ChoiceAxis | RangeAxis


def axis_of(option: Option) -> Axis:
    return ChoiceAxis(option) if isinstance(option, Choice) else RangeAxis(option)
