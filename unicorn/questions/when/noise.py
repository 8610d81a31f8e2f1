"""The noise of a series: its size, its spikes, and how long it remembers."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import lfilter

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.questions.when.candidates import step_places

SPIKE_DEVIATIONS = 3.2
SHORTEST_STRETCH = 12  # of points that have a noise of their own


class Noise(NamedTuple):
    """An ARMA(1, 1) process. A step is the series that is 0 before its place, and 1 from there on."""

    ar: float
    ma: float
    penalty: float  # in twice the log likelihood, for assuming this and not independent runs

    def whitened(self, columns: Floats) -> Floats:
        white = np.copy(columns)
        white[1:] -= self.ar * columns[:-1]
        white += 1e-100  # else the filter's tail fades into subnormal numbers, which are many times slower
        return lfilter([1], [1, -self.ma], white, axis=0) if self.ma else white

    def with_steps(self, white: Floats) -> Floats:
        """The products of whitened columns with the whitened step at each place."""
        return np.cumsum(self.whitened(white[::-1]), axis=0)[::-1]

    def between_steps(self, first: Indices, second: Indices, points: int) -> Floats:
        """The products of whitened steps. One is `lasting + fading * ma ** t`, at t points after its place."""
        lasting = (1 - self.ar) / (1 - self.ma)
        fading, shared, apart = 1 - lasting, points - np.maximum(first, second), self.ma ** np.abs(first - second)
        once, twice = ((1 - ratio**shared) / (1 - ratio) for ratio in (self.ma, self.ma**2))
        products: Floats = shared * lasting**2 + lasting * fading * (1 + apart) * once + fading**2 * apart * twice
        return products


NOISES = (
    Noise(0.0, 0.0, 0.0),
    *(Noise(ar, 0.0, 4.0) for ar in (0.2, 0.4, 0.6, 0.8, 1.0)),
    # A level that wanders, under independent noise. It imitates a few steps well, so it needs more evidence.
    *(Noise(ar, ma, 14.0) for ar, ma in ((0.8, 0.5), (0.9, 0.75), (0.95, 0.6), (0.98, 0.9), (1.0, 0.5), (1.0, 0.8))),
    *(Noise(ar, ma, 14.0) for ar, ma in ((1.0, 0.93), (1.0, 0.98))),
)


def deviation(values: Floats) -> float:
    """The noise's standard deviation, from neighbours' differences, which steps and spikes barely move."""
    gaps = np.abs(np.diff(values))
    if not gaps.any():
        return 0.0
    usual = gaps[gaps <= 5 * np.median(gaps)]  # all of a normal distribution, nearly
    return math.sqrt(np.mean((usual if usual.any() else gaps) ** 2) / 2)  # rounded values mostly do not differ at all


def running_median(values: Floats, width: int) -> Floats:
    """Each end has the median of the first or the last whole window."""
    if len(values) <= (width := width | 1):
        return np.full(len(values), np.median(values))
    return np.pad(median_filter(values, width)[width // 2 : len(values) - width // 2], width // 2, "edge")


def local_deviations(values: Floats) -> Floats:
    """At each point. It is one number throughout, unless the noise itself has steps."""
    gaps, places = np.abs(np.diff(values, prepend=values[min(1, len(values) - 1)])), list[int]()
    if usual := np.median(gaps):
        roots = np.sqrt(np.minimum(gaps, 6 * usual))  # nearly normal
        places = step_places(roots, SHORTEST_STRETCH, (2 * math.log(len(values)) + 4) * roots.var()).tolist()
    return np.concatenate([np.full(len(own), deviation(own)) for own in np.split(values, places)])


def spikes(values: Floats, shortest_level: int) -> Mask:
    """The points that lie far from their neighbours, and are too few in a row to be a level."""
    found = np.zeros(len(values), bool)
    for _ in range(2):  # spikes that stand close together shield each other
        rest = values[~found]
        far = SPIKE_DEVIATIONS * local_deviations(rest)
        found[~found] = np.abs(rest - running_median(rest, 2 * shortest_level - 1)) > far
    return found
