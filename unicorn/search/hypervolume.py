"""The geometry of a Pareto front, and how much a trial is expected to add to it. Lower is better throughout.

n  points      k  objectives      b  boxes      m  candidates
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unicorn.data.arrays import Floats, Indices
from unicorn.model.causal import Prediction
from unicorn.search.goals import expected_improvement

MOST_BOXES = 1024  # their number grows as a power of k; past this, the smallest are dropped


def undominated(points: Floats) -> Indices:
    """The points (n × k) that no other beats, in the order of the first objective. Of equal points, the first."""
    waiting, kept = np.lexsort(points.T[::-1]), []
    while len(waiting):
        kept.append(waiting[0])
        waiting = waiting[(points[waiting] < points[waiting[0]]).any(axis=1)]
    return np.array(kept, np.intp)


def nearly_undominated(points: Floats, count: int) -> Indices:
    """The front, then the front of the rest, and so on, until there are at least `count` points."""
    taken = np.zeros(len(points), bool)
    while taken.sum() < min(count, len(points)):
        rest = np.flatnonzero(~taken)
        taken[rest[undominated(points[rest])]] = True
    return np.flatnonzero(taken)


def leads(front: Floats) -> Floats:
    """How much each point could worsen, on all objectives at once, before another beats it."""
    gaps = (front[None] - front[:, None]).max(axis=2)
    np.fill_diagonal(gaps, np.inf)
    least: Floats = gaps.min(axis=1)
    return least


class OpenRegion(NamedTuple):
    """What lies below a reference point and is beaten by no point of a front, as disjoint boxes."""

    lows: Floats  # b × k, and -inf where a box is open below
    highs: Floats

    @classmethod
    def of(cls, front: Floats, reference: Floats) -> OpenRegion:
        lows, highs = np.full((1, len(reference)), -np.inf), reference[None]
        floor = np.vstack([front, reference]).min(axis=0) - 1  # gives the open boxes a size to be ranked by
        before, at = np.tri(len(reference), k=-1, dtype=bool)[:, None], np.eye(len(reference), dtype=bool)[:, None]
        for point in front[np.argsort(front[:, 0])]:
            # What the point leaves of a box has k parts. In the jth, objective j is the first to beat the point.
            cut = (highs > point).all(axis=1)
            part_lows = np.where(before, np.maximum(lows[cut], point), lows[cut])
            part_highs = np.where(at, point, highs[cut])
            solid = (part_lows < part_highs).all(axis=2)
            lows, highs = np.vstack([lows[~cut], part_lows[solid]]), np.vstack([highs[~cut], part_highs[solid]])
            if len(lows) > MOST_BOXES:
                largest = np.argsort(-(highs - np.maximum(lows, floor)).prod(axis=1))[:MOST_BOXES]
                lows, highs = lows[largest], highs[largest]
        return cls(lows, highs)

    def expected_gain(self, losses: Sequence[Prediction]) -> Floats:
        """The hypervolume that each candidate is expected to add, if its k losses are independent.

        A candidate y covers (high − max(low, y))⁺ of a box's side, whose mean is a difference of two expected
        improvements. The boxes share few distinct edges, so each of those is worked out once.
        """
        covered = np.ones((len(self.lows), losses[0].means.shape[1]))
        for loss, lows, highs in zip(losses, self.lows.T, self.highs.T, strict=True):
            edges = np.unique(np.append(lows, highs))
            below = np.zeros((len(edges), covered.shape[1]))
            for index in np.flatnonzero(np.isfinite(edges)):
                below[index] = expected_improvement(loss, float(edges[index]))
            covered *= np.maximum(below[edges.searchsorted(highs)] - below[edges.searchsorted(lows)], 0)
        gain: Floats = covered.sum(axis=0)
        return gain
