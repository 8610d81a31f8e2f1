"""How far B's mean lies from A's at each configuration, and how much of that may be noise.

A difference is relative: the logarithm of the ratio of the means or, where a mean is zero or less, their difference
over A's size. A variance is relative too, so configurations of any size can share what they know about noise.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, digamma, fdtr, polygamma

from unicorn.data.arrays import Floats
from unicorn.data.tables.table import Spread
from unicorn.model.noise import Level

BATCHES = 8  # of consecutive runs, whose means show whether the machine's speed wandered
LEAST_FREEDOM = 4  # for repeats to say something of other configurations' noise
MOST_BORROWED_FREEDOM = 10
UNLIKE = 0.005  # a configuration's variance lies in so small a tail of the others' that it borrows nothing
EXACT_SHARE = 0.75  # of repeated configurations never vary, so the reading is a count
LEAST_SPREAD_PAIRS = 5  # for the spread between differences to show the noise
NEAR_MEDIAN_DEVIATIONS = 6  # a difference further from the others is taken for a real change
SESSION_NOISE = 0.02  # the most that is put down to the session, unless runs vary by more
SESSION_CHANCE, LEAST_ERROR = 0.05, 0.001  # of Cochran's Q; and so that no difference outweighs all the others
SESSION_RUNS = 20  # more runs in one session do not average away what sets that session apart
LEAST_RANKED_RUNS, BEST_RUNS = 5, 0.1  # a side's best runs are this quantile
MOST_INTERFERENCE = 0.1  # of a difference that the best runs do not share may be a busy machine's
# One run's noise where no repeat shows it: supposed, and the limits for what the spread between differences suggests.
SUPPOSED_NOISE, SUPPOSED_FREEDOM = 0.12, 6
LEAST_UNSEEN_NOISE, MOST_UNSEEN_NOISE, UNSEEN_FREEDOM = 0.05, 0.15, 10


class Variance(NamedTuple):
    size: float
    freedom: float


@dataclass(frozen=True)
class Samples:
    """One reading of one configuration's good runs, in the order run. Neither side is empty."""

    first: Floats
    second: Floats
    spreads: tuple[Spread | None, Spread | None] = (None, None)  # of a side whose values are means of runs

    @cached_property
    def means(self) -> tuple[float, float]:
        return float(self.first.mean()), float(self.second.mean())

    @cached_property
    def is_ratio(self) -> bool:
        return min(self.means) > 0 and min(self.first.min(), self.second.min()) >= 0

    @cached_property
    def size(self) -> float:
        """What a difference that is no ratio is relative to."""
        return float(np.abs(self.first).mean() or np.abs(self.second).mean()) or 1.0

    @cached_property
    def centre(self) -> float:
        return self._between(*self.means)

    @cached_property
    def gap(self) -> float:
        """The difference between the nearest runs of the two sides, or zero where their ranges may overlap."""
        first, second = self.first, self.second
        has_unseen_runs = any(own and len(runs) == 1 for own, runs in zip(self.spreads, (first, second), strict=True))
        if has_unseen_runs or (first.min() <= second.max() and second.min() <= first.max()):
            return 0.0
        if not first.any() or not second.any():  # no multiple of zero reaches the other side
            return math.copysign(math.inf, self.centre)
        nearest = (first.max(), second.min()) if self.centre > 0 else (first.min(), second.max())
        return self._between(*nearest) if all(nearest) else self.centre

    def _between(self, first: float, second: float) -> float:
        return math.log(second) - math.log(first) if self.is_ratio else (second - first) / self.size

    @cached_property
    def scales(self) -> tuple[float, float]:
        return self.means if self.is_ratio else (self.size, self.size)

    @cached_property
    def _sides(self) -> list[tuple[Variance, float]]:
        sides = zip((self.first, self.second), self.scales, self.spreads, strict=True)
        return [_noise_of(runs / scale, spread) for runs, scale, spread in sides]

    @cached_property
    def variance(self) -> Variance:
        """Of one run."""
        return _pooled([variance for variance, _ in self._sides])

    @cached_property
    def weight(self) -> float:
        """The variance of `centre`, over that of one run."""
        alike = sum(1 / runs for _, runs in self._sides)
        apart = sum(variance.size / runs for variance, runs in self._sides)  # more, if the side of few runs is noisy
        return max(alike, apart / self.variance.size) if self.variance.size else alike

    def interference(self, sign: int) -> float:
        """The part of `centre` that a busy machine would explain: it scatters a side's runs, and spares the best."""
        sides = (self.first, self.second)
        if min(map(len, sides)) < LEAST_RANKED_RUNS or min(runs.min() for runs in sides) <= 0:
            return 0.0
        better, worse = (variance.size for variance, _ in self._sides[:: 1 if sign * self.centre > 0 else -1])
        if worse <= 2 * better:
            return 0.0
        best = self._between(*(float(np.quantile(runs, BEST_RUNS if sign > 0 else 1 - BEST_RUNS)) for runs in sides))
        shared = max(math.copysign(1, self.centre) * best, 0.0)
        unshared = abs(self.centre) - shared
        return math.copysign(min(unshared, MOST_INTERFERENCE), self.centre) if unshared > shared else 0.0


class Difference(NamedTuple):
    level: Level  # what the runs suggest
    cautious: Level  # with room for noise that no repeat has shown
    is_repeated: bool  # whether repeats show the noise
    is_blind: bool = False  # whether nothing can be learnt of it: from one run a side, or from the same runs twice
    interference: float = 0.0

    @property
    def own(self) -> Level:
        """What is B's own doing, beyond doubt."""
        return self.cautious._replace(centre=self.cautious.centre - self.interference)


def differences(pairs: Sequence[Samples], sign: int, others: Sequence[Floats] = ()) -> list[Difference]:
    """`sign` is 1 where more is worse. `others` are the runs of unshared configurations, which show the noise too."""
    repeats = [Samples(runs, runs[:1]) for runs in others if len(runs) > 1]
    repeats = [pair for pair in (*pairs, *repeats) if pair.variance.freedom]
    steady_freedom = sum(pair.variance.freedom for pair in repeats if not pair.variance.size)
    freedom = sum(pair.variance.freedom for pair in repeats)
    is_exact = freedom >= LEAST_FREEDOM and steady_freedom >= EXACT_SHARE * freedom
    usual = _usual_variance([pair.variance for pair in repeats if pair.variance.size])
    step = _least_step(repeats) if steady_freedom and not is_exact else 0.0
    variances = [_moderated(pair, usual, step, is_exact=is_exact) for pair in pairs]
    found = _unrepeated(pairs)
    sessions = _session_variances(pairs, variances)
    for place, (pair, variance, session) in enumerate(zip(pairs, variances, sessions, strict=True)):
        if variance is None:
            continue
        shift = min(session.size, 2 * max(variance.size, SESSION_NOISE**2)) if variance.size else 0.0
        within = max(variance.size * pair.weight, min(2 * variance.size / SESSION_RUNS, SESSION_NOISE**2))
        total = _sum([Variance(within, variance.freedom), session._replace(size=shift)])
        level = Level(pair.centre, math.sqrt(total.size), total.freedom)
        is_copy = np.array_equal(np.sort(pair.first), np.sort(pair.second))
        found[place] = Difference(level, level, True, is_copy, pair.interference(sign))
    return found


def mean_difference(found: Sequence[Difference], weights: Floats, freedom: float) -> Difference:
    """`freedom` is that of all the repeats together, which borrowing does not add to."""

    def mean(levels: Sequence[Level], most_freedom: float) -> Level:
        shares = list(zip(levels, weights.tolist(), strict=True))
        total = _sum([Variance((weight * level.error) ** 2, level.freedom) for level, weight in shares])
        centre = sum(weight * level.centre for level, weight in shares)
        return Level(centre, math.sqrt(total.size), min(total.freedom, most_freedom))

    is_repeated = all(one.is_repeated for one in found)
    levels, cautious = [one.level for one in found], [one.cautious for one in found]
    most = max(freedom, *(level.freedom for level in levels))
    interference = float(weights @ [one.interference for one in found])
    is_blind = all(one.is_blind for one in found) and (is_repeated or len(found) < LEAST_SPREAD_PAIRS)
    return Difference(
        mean(levels, most), mean(cautious, max(most, UNSEEN_FREEDOM)), is_repeated, is_blind, interference
    )


def gap_of(pair: Samples) -> Level:
    """As if only the two nearest runs had been made, so that a second run never makes a gross change less sure."""
    return Level(pair.gap, math.sqrt(2 * max(SUPPOSED_NOISE**2, pair.variance.size)), SUPPOSED_FREEDOM)


def _noise_of(runs: Floats, spread: Spread | None) -> tuple[Variance, float]:
    """A run's variance, and how many independent runs these are worth."""
    if spread and len(runs) == 1:  # several means show the noise better themselves
        variance = float(runs[0] * spread.relative_deviation) ** 2
        return Variance(variance, min(spread.runs, SESSION_RUNS) - 1), spread.runs
    if len(runs) == 1 or not np.ptp(runs):
        return Variance(0.0, len(runs) - 1), len(runs)
    variance = float(runs.var(ddof=1))
    if len(runs) >= 2 * BATCHES:
        between = float(np.var([batch.mean() for batch in np.array_split(runs, BATCHES)], ddof=1))
        if between / BATCHES > variance / len(runs):
            return Variance(variance, BATCHES - 1), BATCHES * variance / between
    return Variance(variance, len(runs) - 1), len(runs)


def _pooled(parts: Sequence[Variance]) -> Variance:
    freedom = sum(part.freedom for part in parts)
    return Variance(sum(part.size * part.freedom for part in parts) / (freedom or 1), freedom)


def _sum(parts: Sequence[Variance]) -> Variance:
    """With Satterthwaite's degrees of freedom."""
    total = sum(part.size for part in parts)
    if not total:
        return Variance(0.0, parts[0].freedom)
    return Variance(total, 1 / sum((part.size / total) ** 2 / part.freedom for part in parts))


def _usual_variance(variances: Sequence[Variance]) -> Variance | None:
    """A prior for one configuration's variance: the more alike they are, the more degrees of freedom it has.

    The moments of their logarithms give it, as in Smyth's moderated t.
    """
    if (freedom := sum(variance.freedom for variance in variances)) < LEAST_FREEDOM:
        return None
    sizes, halves = np.array(variances).T / [[1], [2]]
    logs = np.log(sizes) - digamma(halves) + np.log(halves)
    excess = logs.var(ddof=1) - polygamma(1, halves).mean() if len(logs) > 1 else 0.0
    offered = np.linspace(0.25, min(freedom, MOST_BORROWED_FREEDOM) / 2, 40)
    half = float(offered[np.abs(polygamma(1, offered) - excess).argmin()])
    typical = math.exp(logs.mean() + (digamma(half) - math.log(half) if excess > 0 else 0.0))
    return Variance(typical, 2 * half)


def _least_step(repeats: Sequence[Samples]) -> float:
    """Between two readings of one configuration: how coarsely they may have been rounded."""
    steps = [np.diff(np.unique(runs)) for pair in repeats for runs in (pair.first, pair.second)]
    return min((float(step.min()) for step in steps if len(step)), default=0.0)


def _moderated(pair: Samples, usual: Variance | None, step: float, *, is_exact: bool) -> Variance | None:
    """A run's variance at this configuration. None where no repeats show it."""
    own = pair.variance
    if not own.size:
        if is_exact:
            return Variance(0.0, LEAST_FREEDOM)
        if not own.freedom or not step:
            return usual
        own = Variance((step / min(pair.scales)) ** 2 / 12, own.freedom)  # rounding hides this much
    if usual is None or not UNLIKE < fdtr(own.freedom, MOST_BORROWED_FREEDOM, own.size / usual.size) < 1 - UNLIKE:
        return own
    # Its own repeats count only once, and the more it has, the less it needs others'.
    borrowed = min(usual.freedom, MOST_BORROWED_FREEDOM * LEAST_FREEDOM / own.freedom)
    return _pooled([own, Variance(usual.size, borrowed)])


def _session_variances(pairs: Sequence[Samples], variances: Sequence[Variance | None]) -> list[Variance]:
    """What differences vary by beyond their repeats, as when memory is laid out anew for each session.

    For each, DerSimonian and Laird's estimate from the others that lie together, if Cochran's Q shows that they do.
    """
    errors = np.array([own.size * pair.weight if own else 0.0 for pair, own in zip(pairs, variances, strict=True)])
    centres, is_near = np.array([pair.centre for pair in pairs]), errors > 0
    if is_near.any():
        centres -= np.median(centres[is_near])
        reach = NEAR_MEDIAN_DEVIATIONS * np.median(np.abs(centres[is_near]))
        is_near &= np.abs(centres) <= np.maximum(reach, 3 * np.sqrt(errors))
    if is_near.sum() < LEAST_SPREAD_PAIRS:
        return [Variance(0.0, 1)] * len(pairs)
    weights = is_near / np.clip(errors, LEAST_ERROR**2, 1)
    terms = np.array([is_near, weights, weights**2, weights * centres, weights * centres**2])
    count, total, squared, first, second = terms.sum(axis=1, keepdims=True) - terms
    cochran, freedom = second - first**2 / total, count - 1
    sizes = np.where(chdtrc(freedom, cochran) < SESSION_CHANCE, (cochran - freedom) / (total - squared / total), 0.0)
    return list(map(Variance, sizes.tolist(), freedom.tolist()))


def _unrepeated(pairs: Sequence[Samples]) -> list[Difference]:
    """Where no repeat shows the noise, the other differences do: most lie together if few have changed."""
    centres, counts = np.array([pair.centre for pair in pairs]), np.array([pair.first.any() for pair in pairs])
    if counts.sum() < LEAST_SPREAD_PAIRS:
        supposed = (Level(pair.centre, SUPPOSED_NOISE * math.sqrt(pair.weight), SUPPOSED_FREEDOM) for pair in pairs)
        return [Difference(level, level, is_repeated=False, is_blind=True) for level in supposed]
    deviations = np.abs(centres - np.median(centres[counts]))
    is_near = deviations <= max(NEAR_MEDIAN_DEVIATIONS * float(np.median(deviations[counts])), LEAST_UNSEEN_NOISE)
    squares = is_near * deviations**2
    freedoms = (is_near & counts).sum() - 1 - is_near
    errors = np.sqrt(np.maximum(squares[counts].sum() - squares, 0) / freedoms)
    # One benchmark may be far noisier than the rest, and the rest may have changed for real.
    noises = np.clip(errors / math.sqrt(2), LEAST_UNSEEN_NOISE, MOST_UNSEEN_NOISE)
    return [
        Difference(
            Level(pair.centre, error, freedom),
            Level(pair.centre, noise * math.sqrt(pair.weight), UNSEEN_FREEDOM),
            is_repeated=False,
            is_blind=True,
        )
        for pair, error, freedom, noise in zip(pairs, errors.tolist(), freedoms.tolist(), noises.tolist(), strict=True)
    ]
