"""Fits every series of a history. A step that they all share is found from them together, and counts once."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from unicorn.data.arrays import Floats, Indices
from unicorn.data.repeats import robust_deviation
from unicorn.questions.when.fitting import FEW_POINTS, Change, Fit, Points, fit_steps
from unicorn.questions.when.noise import deviation, running_median, spikes
from unicorn.questions.when.rhythms import Cycle, Rhythm, calendar_cycles, rhythm_of
from unicorn.questions.when.series import means_by
from unicorn.questions.when.timeline import Timeline

AMPLE_REPEATS = 3
FEW_RELEASES = 30  # more are builds by another name
ALIKE = 0.005  # the chance of taking one step of all series for several


@dataclass(frozen=True)
class Series:
    """A point is the runs of one tick."""

    timeline: Timeline
    rows: Indices  # places in the timeline
    ticks: Indices  # of the points
    values: Floats
    repeats_variance: float = 0.0
    fitted: int = 0

    @classmethod
    def of(cls, timeline: Timeline, rows: Indices, values: Floats) -> Series:
        """`values` are those of the rows. One that is far from its repeats is drawn in."""
        ticks, points, counts = np.unique(timeline.ticks[rows], return_inverse=True, return_counts=True)
        if len(ticks) == len(rows):
            return cls(timeline, rows, ticks, values)
        medians = pd.Series(values).groupby(points).transform("median").to_numpy()
        apart = (values - medians)[counts[points] > 1]
        reach = 5 * (robust_deviation(apart) or float(apart.std()))
        means = means_by(points, values := np.clip(values, medians - reach, medians + reach))
        variance = ((values - means[points]) ** 2).sum() / (len(rows) - len(ticks))
        return cls(timeline, rows, ticks, means, float(variance * np.mean(1 / counts)))

    @cached_property
    def starts(self) -> Indices:
        """Where each point begins among the rows."""
        return np.searchsorted(self.timeline.ticks[self.rows], self.ticks)

    def run(self, point: int) -> int:
        """The point's first."""
        return int(self.timeline.runs[self.rows[self.starts[point]]])

    @cached_property
    def shortest_level(self) -> int:
        """One bad night is a spike, but one bad release is a step."""
        count, repeats = len(self.ticks), np.median(np.diff(self.starts, append=len(self.rows)))
        if self.timeline.is_releases and count <= FEW_RELEASES and repeats >= AMPLE_REPEATS:
            return 1
        return 3 if count >= FEW_POINTS else 2

    @property
    def is_long_enough(self) -> bool:
        return len(self.ticks) >= 2 * self.shortest_level

    @cached_property
    def rhythm(self) -> Rhythm:
        timeline = self.timeline
        if timeline.seconds is not None:
            return rhythm_of(self.values, list(calendar_cycles(timeline.seconds[self.ticks])))
        # Without dates, builds or commits may still be nightly, on all days or on working days.
        positions = timeline.positions[self.ticks]
        slots = self.ticks if (positions % 1).any() or np.ptp(positions) > 2 * np.ptp(self.ticks) else positions
        return rhythm_of(self.values, [Cycle(f"{days}-run", slots.astype(np.intp), days) for days in (7, 5)])

    def fit(self, searches: int = 1, odds: Floats | None = None) -> Fit:
        times, values = self.timeline.positions[self.ticks], self.values - self.rhythm.offsets
        fitted = self.fitted + self.rhythm.parameters
        return fit_steps(Points(times, values, self.shortest_level, self.repeats_variance, fitted), searches, odds)


class Shared(NamedTuple):
    step: Change  # among the points of the series together
    members: list[int]  # the series with runs on both sides


def together(all_series: Sequence[Series]) -> Series:
    """As one series, without the offset of each, so that their mix does not matter."""
    timeline, owners = all_series[0].timeline, np.repeat(np.arange(len(all_series)), [len(s.ticks) for s in all_series])
    ticks, values = (np.concatenate([getattr(one, name) for one in all_series]) for name in ("ticks", "values"))
    level: Floats = np.zeros(len(timeline.positions))
    for _ in range(8):
        offsets = pd.Series(values - level[ticks]).groupby(owners).median().to_numpy()
        level = running_median(means_by(ticks, values - offsets[owners]), 7)
    variance = float(np.mean([one.repeats_variance for one in all_series])) * len(level) / len(ticks)
    fitted = (len(all_series) - 1) * len(level) // len(ticks)
    means = means_by(ticks, values - offsets[owners])
    return Series(timeline, np.arange(len(timeline.runs)), np.arange(len(level)), means, variance, fitted)


def shared_steps(all_series: Sequence[Series], whole: Series, fit: Fit) -> Iterator[Shared]:
    """Those of the whole's steps that the series show alike, each within its own runs."""
    expected, edges = fit.level + whole.rhythm.offsets, [0, *(step.start for step in fit.steps), len(whole.ticks)]
    counts, means = np.zeros((2, len(all_series), len(edges) - 1))
    for j, one in enumerate(all_series if fit.steps else ()):
        kept = ~spikes(rest := one.values - expected[one.ticks], one.shortest_level)
        stretches = np.searchsorted(edges, one.ticks[kept], "right") - 1
        counts[j] = np.bincount(stretches, minlength=len(edges) - 1)
        means[j] = np.bincount(stretches, rest[kept], len(edges) - 1) / np.maximum(counts[j], 1)
    lengths, variances = np.array([(len(one.ticks) - 1, deviation(one.values) ** 2) for one in all_series]).T
    variances = (lengths * variances + 5 * np.average(variances, weights=lengths + 1e-9)) / (lengths + 5) + 1e-18
    for k, step in enumerate(fit.steps):
        if len(members := np.flatnonzero(counts[:, k] * counts[:, k + 1])) < 2:
            continue
        sizes = step.size + means[members, k + 1] - means[members, k]
        weights = 1 / (variances[members] * (1 / counts[members, k] + 1 / counts[members, k + 1]))
        size, pulls = float(weights @ sizes / weights.sum()), weights * sizes * np.sign(step.size)
        others = np.arange(len(members)) != pulls.argmax()
        is_sure = pulls.sum() > 3 * math.sqrt(weights.sum()) and pulls[others].sum() > math.sqrt(weights[others].sum())
        if is_sure and chdtrc(len(members) - 1, weights @ (sizes - size) ** 2) > ALIKE:
            yield Shared(step._replace(size=size, error=max(step.error, weights.sum() ** -0.5)), members.tolist())
