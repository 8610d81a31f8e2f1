"""The steps of one series, by penalized likelihood. They compete with a trend, with ramps and with correlated noise.

A cost is minus twice a log likelihood, plus penalties. experiments/histories.py measures their error rates.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.questions.when.candidates import Ramp, ramps, step_places
from unicorn.questions.when.noise import NOISES, Noise, deviation, local_deviations, spikes

LEAST_STEP_PENALTY = 10.0
TREND_PENALTY = 10.5
BEND_PENALTY = 7.0
PIECES = (2, 4, 8, 16)  # of a trend that bends
SHORTEST_PIECE = 30
FEW_POINTS = 12  # below which neither ramps nor correlated noise can be told from steps
RAMP_SURCHARGE = 10.0  # over a step's penalty
CLOSE_CALL = 4.0  # a difference in cost that leaves doubt
PLACE_MASS = 0.98  # gives 95%, since the levels are taken as known
RESOLUTION = 1e-5  # of the values' range; it keeps the cost of a series without noise finite
REPEATS_FREEDOM = 2  # what the scatter of repeats counts for, in points


@dataclass(frozen=True)
class Points:
    """One value for each time, in order."""

    times: Floats
    values: Floats
    shortest_level: int = 3  # in points; anything shorter is a spike
    repeats_variance: float = 0.0  # of a value, as far as the runs behind it show
    fitted: int = 0  # parameters that were taken out of the values already


class Change(NamedTuple):
    """A step has the first point after it as both `start` and `end`."""

    start: int
    end: int
    before: float
    size: float
    error: float
    before_share: float  # of the error's square, that comes from the level before
    plausible: tuple[int, int]  # a step's first point lies in this range


@dataclass(frozen=True)
class Fit:
    steps: tuple[Change, ...]
    trends: tuple[Change, ...]
    level: Floats  # at each point
    is_spike: Mask
    noise: Noise
    deviation: float
    quantile: float  # errors, from an estimate to the end of its interval
    least_size: float  # of a step in the middle that would be found 19 times in 20
    is_close_call: bool  # a trend or a wandering level, with another number of steps, fits nearly as well


class _Model(NamedTuple):
    cost: float
    noise: Noise
    slopes: tuple[Ramp | None, ...]  # None is the trend over all times
    places: Indices


def fit_steps(points: Points, searches: int = 1, odds: Floats | None = None) -> Fit:
    """`searches` is the number of series that share the risk of a false step.

    `odds` says for each point how much likelier than elsewhere a step is there. That sways its place, and no more.
    """
    is_spike = spikes(points.values, points.shortest_level)
    kept = np.flatnonzero(~is_spike)
    odds = np.ones(len(is_spike)) if odds is None else odds
    search = _Search(replace(points, times=points.times[kept], values=points.values[kept]), searches)
    # A step may lie on either side of a spike.
    fit = search.fit(np.append(1, np.maximum.reduceat(odds[: kept[-1] + 1], kept[:-1] + 1)))

    def placed(step: Change) -> Change:
        place = int(kept[step.start] - odds[kept[step.start] : kept[step.start - 1] : -1].argmax())
        first, last = step.plausible
        return step._replace(start=place, end=place, plausible=(int(kept[first - 1]) + 1, int(kept[last])))

    steps = tuple(map(placed, fit.steps))
    trends = tuple(one._replace(start=int(kept[one.start]), end=int(kept[one.end])) for one in fit.trends)
    nearest = np.maximum(np.cumsum(~is_spike) - 1, 0)
    for step, own in zip(steps, fit.steps, strict=True):
        nearest[step.start : kept[own.start]] = own.start
    return replace(fit, steps=steps, trends=trends, level=fit.level[nearest], is_spike=is_spike)


class _Search:
    def __init__(self, points: Points, searches: int) -> None:
        self.points, self.count, self.centre = points, len(points.values), float(points.values.mean())
        self.values = points.values - self.centre
        self.variances = local_deviations(self.values) ** 2 + 1e-300
        self.penalty = max(LEAST_STEP_PENALTY, 2 * math.log(self.count) + 2) + 2 * math.log(searches)
        self.trend_penalty = TREND_PENALTY + 2 * math.log(searches)
        # Where each point may be a level, only the repeats can show the noise.
        lent = max(REPEATS_FREEDOM, (FEW_POINTS - self.count) * (points.shortest_level == 1))
        lent *= bool(points.repeats_variance)
        self.freedom = self.count - points.fitted + lent
        self.extra_squares = lent * points.repeats_variance + (RESOLUTION * (np.ptp(self.values) or 1)) ** 2 + 1e-300
        self.least_squares = points.repeats_variance * self.freedom / 2
        # Correlated noise imitates steps only where they are few points apart.
        doubt = min(max(8 / math.sqrt(self.count), 0.3), 1)
        noises = [noise._replace(penalty=noise.penalty * doubt) for noise in NOISES]
        self.noises = noises if self.count >= FEW_POINTS else noises[:1]

    def fit(self, odds: Floats) -> Fit:
        variance = deviation(self.values) ** 2 + self.extra_squares / self.count
        least_gain = max(self.penalty / 3, self.penalty - 7) * variance if self.count >= FEW_POINTS else 0
        places = step_places(self.values, self.points.shortest_level, least_gain)
        models = self._selected((), places, self.noises)
        for slopes, penalty in self._trends(models[0].places, variance):
            models += (one._replace(cost=one.cost + penalty) for one in self._selected(slopes, places, self.noises))
        best = min(models, key=lambda model: model.cost)
        rivals = [model for model in models if model.cost < best.cost + CLOSE_CALL]
        is_close_call = any(len(model.places) != len(best.places) for model in rivals)
        if len(best.places):
            [best] = self._selected(best.slopes, self._placed(best, odds)[0], [best.noise])
            best = best._replace(places=best.places[self._hold_locally(best)])
        return self._estimated(best, odds, is_close_call)

    def _trends(self, stairs: Indices, variance: float) -> Iterator[tuple[tuple[Ramp | None, ...], float]]:
        """Gradual changes that might explain what looks like these steps, each with its penalty."""
        if self.count > 3:
            yield (None,), self.trend_penalty
        if self.count < FEW_POINTS or not len(stairs):
            return
        for pieces in (pieces for pieces in PIECES if pieces * SHORTEST_PIECE <= self.count):
            bends = np.linspace(0, self.count - 1, pieces + 1).astype(np.intp).tolist()
            yield tuple(starmap(Ramp, pairwise(bends))), self.trend_penalty + (pieces - 1) * BEND_PENALTY
        penalty = self.penalty + RAMP_SURCHARGE
        if found := tuple(ramps(self.values, stairs.tolist(), self.penalty * variance, penalty * variance)):
            yield found, len(found) * penalty

    def _columns(self, slopes: Sequence[Ramp | None]) -> Floats:
        times = self.points.times - self.points.times[0]
        shapes = (times / times[-1] if ramp is None else ramp.shape(self.count) for ramp in slopes)
        return np.column_stack([np.ones(self.count), *shapes])

    def _solved(
        self, slopes: Sequence[Ramp | None], places: Indices, noises: Sequence[Noise]
    ) -> tuple[Floats, Floats, Floats]:
        """For each noise: the inverse Gram matrix, the coefficients (level, slopes, steps), and the squares left."""
        columns, grams = np.asfortranarray(np.column_stack([self.values, self._columns(slopes)])), []
        for noise in noises:
            white = noise.whitened(columns)
            mixed, steps = noise.with_steps(white)[places], noise.between_steps(places[:, None], places, self.count)
            grams.append(np.vstack([np.hstack([white.T @ white, mixed.T]), np.hstack([mixed, steps])]))
        gram = np.array(grams)
        inverse = np.linalg.inv(gram[:, 1:, 1:] + 1e-10 * np.eye(gram.shape[1] - 1))  # a ramp may be all steps
        sizes = np.einsum("nij,nj->ni", inverse, gram[:, 0, 1:])
        return inverse, sizes, np.maximum(gram[:, 0, 0] - (sizes * gram[:, 0, 1:]).sum(axis=1), 0) + self.extra_squares

    def _selected(self, slopes: tuple[Ramp | None, ...], places: Indices, noises: Sequence[Noise]) -> list[_Model]:
        """For each noise, the best model on the way of taking out the weakest step again and again."""
        inverse, sizes, squares = self._solved(slopes, places, noises)
        each, fixed = np.arange(len(noises)), 1 + len(slopes)
        is_in = np.tile(np.arange(sizes.shape[1]) >= fixed, (len(noises), 1))
        least, chosen = np.full(len(noises), math.inf), is_in.copy()
        for count in range(len(places), -1, -1):
            costs = max(self.freedom - 2.5, 1.5) * np.log(np.maximum(squares, self.least_squares))
            costs += count * self.penalty if self.freedom > fixed + count or not count else math.inf
            chosen[costs < least], least = is_in[costs < least], np.minimum(costs, least)
            if count:
                pivots = np.where(is_in, np.einsum("nii->ni", inverse), 1)
                losses = np.where(is_in, sizes**2 / pivots, math.inf)
                out = losses.argmin(axis=1)
                squares, row = squares + losses[each, out], inverse[each, out]
                shares = row / pivots[each, out, None]
                sizes, inverse = sizes - shares * sizes[each, out, None], inverse - shares[:, :, None] * row[:, None]
                is_in[each, out] = False
        return [
            _Model(cost + noise.penalty, noise, slopes, places[own[fixed:]])
            for cost, noise, own in zip(least.tolist(), noises, chosen, strict=True)
        ]

    def _level(self, model: _Model, sizes: Floats) -> Floats:
        fixed, jumps = 1 + len(model.slopes), np.zeros(self.count)
        jumps[model.places] = sizes[fixed:]
        return self._columns(model.slopes) @ sizes[:fixed] + np.cumsum(jumps)

    def _placed(self, model: _Model, odds: Floats) -> tuple[Indices, list[tuple[int, int]]]:
        """Each step's likeliest place between its neighbours, and the range that holds it."""
        noise, places, shortest = model.noise, model.places.copy(), self.points.shortest_level
        _, [sizes], [squares] = self._solved(model.slopes, places, [noise])
        pulls = noise.with_steps(noise.whitened(self.values - self._level(model, sizes)))
        variance, ranges = max(squares, self.least_squares) / max(self.freedom - len(sizes), 1), []
        for j, size in enumerate(sizes[1 + len(model.slopes) :]):
            edges, now = [0, *places, self.count], places[j : j + 1]
            at = np.arange(edges[j] + shortest, edges[j + 2] - shortest + 1)
            own, old, both = (noise.between_steps(a, b, self.count) for a, b in ((at, at), (now, now), (at, now)))
            gains = (2 * size * (pulls[at] - pulls[now]) - size**2 * (own + old - 2 * both)) / variance
            chances = np.exp((gains - gains.max()) / 2) * odds[at]
            likeliest = np.argsort(-chances)
            held = at[likeliest[: 1 + np.searchsorted(np.cumsum(chances[likeliest]), PLACE_MASS * chances.sum())]]
            places[j] = held[0]
            ranges.append((int(held.min()), int(held.max())))
        return places, ranges

    def _unevenness(self, model: _Model, residuals: Floats) -> Iterator[tuple[float, float]]:
        """For each step, its variance over that under even noise, and the share that the level before has in it."""
        squares = model.noise.whitened(residuals) ** 2 + self.extra_squares / self.count
        nearby = self.variances / squares.mean() if np.ptp(self.variances) else np.ones(self.count)
        edges = np.array([0, *model.places, self.count])
        lengths = np.diff(edges)
        ratios = np.add.reduceat(nearby, edges[:-1]) / lengths
        for j in range(len(model.places)):
            before, after = ratios[j : j + 2] / lengths[j : j + 2]
            ratio = (before + after) / (1 / lengths[j : j + 2]).sum()
            yield max(ratio, 1.0), before / (before + after)

    def _hold_locally(self, model: _Model) -> Mask:
        """Whether each step stands out from the noise around it, where that is more than elsewhere."""
        [inverse], [sizes], [squares] = self._solved(model.slopes, model.places, [model.noise])
        ratios = np.array([ratio for ratio, _ in self._unevenness(model, self.values - self._level(model, sizes))])
        scores = (sizes**2 / np.diag(inverse) / squares * (self.freedom - len(sizes)))[1 + len(model.slopes) :]
        holds: Mask = (ratios < 1.01) | (scores > ratios * self.penalty)
        return holds

    def _estimated(self, model: _Model, odds: Floats, is_close_call: bool) -> Fit:
        """The errors allow for every noise that the residuals leave possible, by its restricted likelihood."""
        inverses, all_sizes, squares = self._solved(model.slopes, model.places, self.noises)
        freedom, squares = max(self.freedom - all_sizes.shape[1], 1), np.maximum(squares, self.least_squares)
        costs = freedom * np.log(squares) - np.linalg.slogdet(inverses)[1] + [noise.penalty for noise in self.noises]
        weights = np.exp((costs.min() - costs) / 2)
        sizes = all_sizes[own := self.noises.index(model.noise)]
        variances = np.einsum("nii->ni", inverses) * squares[:, None] / freedom + (all_sizes - sizes) ** 2
        errors, level = np.sqrt(weights @ variances / weights.sum()), self._level(model, sizes)
        residuals, fixed, edges = self.values - level, 1 + len(model.slopes), [0, *model.places.tolist()]
        level += self.centre + residuals.mean()
        residuals -= residuals.mean()
        steps, ranges = [], self._placed(model, odds)[1]
        for j, (ratio, share) in enumerate(self._unevenness(model, residuals)):
            place, size, error = edges[j + 1], sizes[fixed + j], errors[fixed + j] * math.sqrt(ratio)
            before = level[place] - size + residuals[edges[j] : place].mean()
            plausible = min(ranges[j][0], place), max(ranges[j][1], place)
            steps.append(Change(place, place, before, size, error, share, plausible))
        spans = [ramp or Ramp(0, self.count - 1) for ramp in model.slopes]
        trends = [Change(*span, level[span.start], sizes[j], errors[j], 0.5, span) for j, span in enumerate(spans, 1)]
        [middle], _, _ = self._solved(model.slopes, np.array([self.count // 2]), [model.noise])
        least_size = (math.sqrt(self.penalty) + 1.645) * math.sqrt(middle[-1, -1] * squares[own] / freedom)
        return Fit(
            tuple(steps),
            tuple(trends),
            level,
            np.zeros(self.count, bool),
            model.noise,
            math.sqrt(residuals @ residuals / freedom),
            float(stdtrit(freedom, 0.975)),
            least_size,
            is_close_call,
        )
