"""Where a series may have steps or ramps. These are generous guesses, among which `fitting` chooses."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from unicorn.data.arrays import Floats, Indices

MOST_STEPS = 200
SHORTEST_RAMP = 4  # points
_GRID = 24
_WINDOWS_A_WIDTH = 50


class Ramp(NamedTuple):
    start: int  # the last point at the old level
    end: int  # the first at the new one

    def shape(self, points: int) -> Floats:
        return np.clip((np.arange(points) - self.start) / (self.end - self.start), 0, 1)


def step_places(values: Floats, shortest_level: int, least_gain: float) -> Indices:
    """Binary segmentation, with windows of every width so that a level that comes back is seen too.

    A gain is a fall in the sum of squares.
    """
    sums, places = np.append(0, np.cumsum(values)), list[int]()
    splits: list[tuple[float, int, int, int]] = []

    def gains_of(left: Indices, at: Indices, right: Indices) -> Floats:
        sizes = (sums[right] - sums[at]) / (right - at) - (sums[at] - sums[left]) / (at - left)
        gains: Floats = sizes**2 * (at - left) * (right - at) / (right - left)
        return gains

    def look(low: int, high: int) -> None:
        if not len(at := np.arange(low + shortest_level, high - shortest_level + 1)):
            return
        widths = [shortest_level << power for power in range(((high - low) // shortest_level).bit_length() + 1)]
        centres = [at[:: width // _WINDOWS_A_WIDTH + 1] for width in widths]
        middle, reach = np.concatenate(centres), np.repeat(widths, list(map(len, centres)))
        left, right = np.maximum(middle - reach, low), np.minimum(middle + reach, high)
        if (gains := gains_of(left, middle, right)).max() > least_gain:
            # Each place had a window of its own. Only within one window can places be compared.
            start, end = left[gains.argmax()], right[gains.argmax()]
            at = at[(at > start) & (at < end)]
            place = at[gains_of(start, at, end).argmax()]
            heapq.heappush(splits, (-gains.max(), int(place), low, high))

    look(0, len(values))
    while splits and len(places) < MOST_STEPS:
        _, place, low, high = heapq.heappop(splits)
        places.append(place)
        look(low, place)
        look(place, high)
    return np.array(sorted(places), np.intp)


def ramps(values: Floats, places: Sequence[int], step_cost: float, ramp_cost: float) -> Iterator[Ramp]:
    """Those that fit better than the steps which they would replace. Costs are in sums of squares."""
    sums, moments = (np.append(0, np.cumsum(own)) for own in (values, values * np.arange(len(values))))
    edges, first, low = [0, *places, len(values)], 1, 0
    while first <= len(places):
        best: tuple[float, int, Ramp] | None = None
        for last in range(first, len(places) + 1):
            own = [low, *edges[first : last + 2]]
            stairs = sum((sums[b] - sums[a]) ** 2 / (b - a) for a, b in pairwise(own))
            gain, ramp = _best_ramp(sums, moments, own)
            margin = gain + (sums[own[-1]] - sums[low]) ** 2 / (own[-1] - low) - stairs
            margin += (last - first + 1) * step_cost - ramp_cost
            if best is None or margin > best[0]:
                best = margin, last, ramp
            elif margin < best[0] - step_cost:
                break
        if best and best[0] > 0:
            yield best[2]
            first, low = best[1] + 1, best[2].end
        else:
            first, low = first + 1, edges[first]


def _best_ramp(sums: Floats, moments: Floats, edges: Sequence[int]) -> tuple[float, Ramp]:
    """Between the outer edges, around the inner ones. Its gain is against one level."""
    low, high = edges[0], edges[-1]
    spans = np.array([[low, edges[1] - 1], [edges[-2], high - 1]])
    while True:  # on ever finer grids
        grid = np.linspace(spans[:, 0], spans[:, 1], _GRID).round().astype(np.intp)
        start, end = grid[:, :1], grid[:, 1]
        length, rest = end - start, high - end
        total, squares = (length - 1) / 2 + rest, (length - 1) * (2 * length - 1) / (6 * length) + rest
        product = (moments[end] - moments[start] - start * (sums[end] - sums[start])) / length + sums[high] - sums[end]
        gains = (product - total * (sums[high] - sums[low]) / (high - low)) ** 2 / (squares - total**2 / (high - low))
        gains = np.where(length >= SHORTEST_RAMP, gains, -np.inf)
        i, j = divmod(int(gains.argmax()), _GRID)
        if np.ptp(spans, axis=1).max() < _GRID:
            return float(gains[i, j]), Ramp(int(grid[i, 0]), int(grid[j, 1]))
        spans = np.array([grid[[max(k - 1, 0), min(k + 1, _GRID - 1)], side] for side, k in enumerate((i, j))])
