"""Drift in a table whose runs were made in order, often one configuration after another.

Time and configuration then change together, so only what happens within a configuration's own runs shows a drift.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from unicorn.data.arrays import Floats, Indices
from unicorn.data.dataset import Dataset
from unicorn.data.drift import Drift, Shift
from unicorn.data.repeats import robust_deviation

LEAST_FREEDOM = 8
LEAST_RUNS_A_SIDE = 3
MOST_STEPS = 200
OUTLIER = 4.0  # deviations from the configuration's median, and from that of the runs beside it
SURE_SLOPE, SURE_STEP = 3.0, 4.5  # z-scores; the best of many steps often reaches 3 by chance
LIKELY_SLOPE = 2.0  # enough for one that also explains every difference between configurations
DIFFERENT = 3.0  # the z-score of a gap between two configurations


class _Fit(NamedTuple):
    drift: Drift
    shape: Floats
    size: float
    error: float

    @property
    def z_score(self) -> float:
        return abs(self.size) / self.error


@dataclass(frozen=True)
class _Runs:
    """One reading's repeated runs, without outliers."""

    order: Indices
    groups: Indices  # each run's configuration and context, numbered by their first run
    scores: Floats

    @classmethod
    def of(cls, dataset: Dataset, reading: str) -> _Runs | None:
        order = np.flatnonzero(dataset.ok & np.isfinite(dataset.readings[reading]))
        settings = np.column_stack([dataset.rows, *(np.nan_to_num(dataset.readings[n]) for n in dataset.context)])
        _, firsts, groups = np.unique(settings[order], axis=0, return_index=True, return_inverse=True)
        if len(order) - len(firsts) < LEAST_FREEDOM + 1:
            return None
        groups = np.argsort(np.argsort(firsts))[groups.ravel()]
        scores = dataset.scale(reading).scores(dataset.readings[reading][order])
        ranked, counts = scores[np.lexsort((scores, groups))], np.bincount(groups)
        deviations = scores - ranked[np.cumsum(counts) - counts + counts // 2][groups]
        if not (spread := robust_deviation(deviations[counts[groups] > 1])):
            return None
        lapses, by_group = np.empty(len(order)), np.argsort(groups, kind="stable")  # runs after a step are no outliers
        lapses[by_group] = deviations[by_group] - median_filter(deviations[by_group], size=5, mode="mirror")
        usual = np.minimum(np.abs(deviations), np.abs(lapses)) <= OUTLIER * spread
        return cls(order[usual], groups[usual], scores[usual])

    @cached_property
    def counts(self) -> Indices:
        return np.bincount(self.groups)

    def means(self, values: Floats) -> Floats:
        return np.bincount(self.groups, values) / self.counts

    def within(self, values: Floats) -> Floats:
        return values - self.means(values)[self.groups]

    def deviation(self, scores: Floats) -> float:
        """Of the noise, widened where neighbouring runs are alike, since they then tell less."""
        residuals = self.within(scores)
        squares = float(residuals @ residuals) + 1e-12
        likeness = min(max(float(residuals[1:] @ residuals[:-1]) / squares, 0), 0.9)
        return math.sqrt(squares / max(len(scores) - len(self.counts) - 1, 1) * (1 + likeness) / (1 - likeness))

    def fit(self, drift: Drift) -> _Fit:
        shape = drift.shape(drift.runs)[self.order]
        centred = self.within(shape)
        if (spread := float(centred @ centred)) < 1e-9:
            return _Fit(drift, shape, 0.0, math.inf)
        size = float(centred @ self.scores) / spread
        return _Fit(drift, shape, size, self.deviation(self.scores - size * shape) / math.sqrt(spread))

    def gaps(self, fit: _Fit, *, allowing: bool) -> int:
        """How many configurations differ from the one before, with or without allowing for the drift."""
        steady = self.scores - fit.size * fit.shape
        variances = self.deviation(steady) ** 2 * (1 / self.counts[1:] + 1 / self.counts[:-1])
        variances += allowing * (fit.error * np.diff(self.means(fit.shape))) ** 2
        differences = np.diff(self.means(steady if allowing else self.scores))
        return int((differences**2 > DIFFERENT**2 * variances).sum())

    def is_shared(self, fit: _Fit) -> bool:
        """Whether the slope shows without any one configuration. One that alone grows slower owns that."""
        centred = self.within(fit.shape)
        moments, spreads = (np.bincount(self.groups, centred * values) for values in (self.scores, centred))
        others = spreads.sum() - spreads
        slopes = (moments.sum() - moments)[others > 1e-9] / others[others > 1e-9]
        return bool((slopes / fit.size > 1 / 3).all())

    def is_warm_up(self, fit: _Fit) -> bool:
        """Whether the slope has died away in the later half of each configuration's runs."""
        is_late = self.within(self.order.astype(float)) >= 0
        late = _Runs(self.order[is_late], self.groups[is_late], self.scores[is_late]).fit(fit.drift)
        return late.size / fit.size < 1 / 2 and abs(late.size - fit.size) > late.error

    def is_all_there_is(self, fit: _Fit) -> bool:
        """Whether the configurations' means lie on the slope's one line."""
        slope = np.polyfit(fit.shape, self.scores, 1)[0]
        agrees = abs(slope - fit.size) < 2 * fit.error and self.gaps(fit, allowing=False) > 0
        return agrees and not self.gaps(fit._replace(size=slope, error=0.0), allowing=True)


def drift_within_repeats(dataset: Dataset, least_shift: float) -> Drift | None:
    """The slope or step that the objectives show most surely. `least_shift` is relative."""
    repeats = {name: runs for name in dataset.query.objectives if (runs := _Runs.of(dataset, name))}
    found = [(fit, name) for name, runs in repeats.items() if (fit := _likeliest(runs, len(dataset)))]
    if not found:
        return None
    best, reading = max(found, key=lambda pair: pair[0].z_score)
    repeats |= {name: runs for name in dataset.events if dataset.has(name) and (runs := _Runs.of(dataset, name))}
    shifts = {}
    for name, runs in repeats.items():
        fit, scale = best if name == reading else runs.fit(best.drift), dataset.scale(name)
        least = least_shift * (1 if scale.offset is not None else abs(scale.centre))
        if (name == reading or fit.z_score > SURE_SLOPE) and abs(fit.size) * scale.spread > least:
            shifts[name] = Shift(fit.size * scale.spread, fit.error * scale.spread)
    return replace(best.drift, shifts=shifts) if reading in shifts else None


def _likeliest(runs: _Runs, count: int) -> _Fit | None:
    """A slope must not set apart configurations that are all equal, and a step must bring two together."""
    places = runs.order[LEAST_RUNS_A_SIDE : 1 - LEAST_RUNS_A_SIDE]
    steps = [runs.fit(Drift(first_after, count)) for first_after in places[:: len(places) // MOST_STEPS + 1].tolist()]
    slope, step = runs.fit(Drift(None, count)), max(steps, key=lambda fit: fit.z_score, default=None)
    if slope.z_score > LIKELY_SLOPE and runs.is_all_there_is(slope) and not (step and step.z_score > 2 * slope.z_score):
        return slope
    fits = []
    is_sure = slope.z_score > SURE_SLOPE and runs.is_shared(slope) and not runs.is_warm_up(slope)
    if is_sure and (runs.gaps(slope, allowing=False) or not runs.gaps(slope, allowing=True)):
        fits.append(slope)
    if step and step.z_score > SURE_STEP:
        is_shared = np.count_nonzero(runs.means(step.shape) % 1) > 1 and runs.is_shared(step)
        if is_shared or runs.gaps(step, allowing=True) < runs.gaps(step, allowing=False):
            fits.append(step)
    return max(fits, key=lambda fit: fit.z_score, default=None)
