"""The combinations of values that a table lacks, and how far off a model may be there.

A model fills such a gap as if the options acted as they do elsewhere. Nothing in the rows tests that, and its own
variance does not allow for a surprise. So each gap adds an unknown shift, as large as the effects that were seen.
So does a setting that stalls, since the model takes the rate in its rows for the true one.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.data.dataset import Dataset
from unicorn.data.sample import Sample
from unicorn.model.recorded_stalls import RecordedStalls

MOST_LEVELS, MOST_WORDS, BINS = 8, 48, 4  # a number with more levels is cut into so many quantiles
MOST_CELLS = 4096
MISSED = 5.0  # runs that chance would have put in a cell, for its lack to be no accident
RARE = 0.02  # of those, for a cell to count as empty
SURPRISE = 1.5  # the 95% bound of a shift, in ranges of the reading
LEAST_FACTOR, MOST_FACTOR = 2.0, 10.0  # and its limits, for a positive reading
SPARSE = 0.15  # the size of a shift where the rows are merely too few to fill every cell


class _Variable(NamedTuple):
    name: str
    edges: Floats  # the least value of each level
    levels: Indices  # of each good run
    is_binned: bool

    def level_of(self, values: Floats) -> Indices:
        return np.maximum(np.searchsorted(self.edges, values, side="right") - 1, 0)


class _Gaps(NamedTuple):
    """In the grid of some options."""

    options: tuple[_Variable, ...]
    sizes: Floats  # of each cell's shift at the usual context, from 0 to 1
    mean_sizes: Floats  # and averaged over the contexts
    context: str = ""  # that the options lack some values of


@dataclass(frozen=True)
class Coverage:
    dataset: Dataset
    reading: str
    gaps: tuple[_Gaps, ...] = ()

    @classmethod
    def of(cls, dataset: Dataset, reading: str, possible: Collection[str], causes: Collection[str]) -> Coverage:
        """`possible` are the options and context that could move the reading, and `causes` those that seem to."""
        good = dataset.ok & np.isfinite(dataset.readings[reading])
        sample = Sample.filled(dataset, possible, good)
        variables = [variable for name in sample.columns if (variable := _variable(sample, name))]
        options = [variable for variable in variables if variable.name in dataset.encoding.column]
        if not options:
            return cls(dataset, reading)
        settings = np.unique([option.levels for option in options], axis=1).shape[1]
        # Repeats are no further chances to meet a combination, unless the table was meant to hold them all.
        is_grid = 2 * settings > math.prod(len(option.edges) for option in options)
        context = [v for v in variables if v.name in causes and v.name not in dataset.encoding.column]
        found = [
            *_in_pairs(options, dataset, causes, 1.0 if is_grid else settings / good.sum()),
            *(_in_context(option, variable, dataset) for option in options for variable in context),
            *_in_all([option for option in options if option.name in causes]),
        ]
        return cls(dataset, reading, tuple(gaps for gaps in found if gaps.mean_sizes.any()))

    @property
    def options(self) -> set[str]:
        return {option.name for gaps in self.gaps for option in gaps.options}

    @property
    def _deviation(self) -> float:
        """Of a whole shift, in standard scores."""
        scale = self.dataset.scale(self.reading)
        bound = SURPRISE * float(np.ptp(np.nanquantile(scale.scores(self.dataset.steady(self.reading)), [0.02, 0.98])))
        if scale.offset is not None:
            bound = min(max(bound * scale.spread, math.log(LEAST_FACTOR)), math.log(MOST_FACTOR)) / scale.spread
        return bound / 1.96

    def _cells(self, gaps: _Gaps, rows: Floats) -> Indices:
        levels = [option.level_of(self.dataset.encoding.numbers(option.name, rows)) for option in gaps.options]
        return np.asarray(np.ravel_multi_index(levels, gaps.sizes.shape))

    def _largest(self, rows: Floats, over_context: bool) -> tuple[Floats, Indices]:
        """The size of each row's largest gap, and a number that rows in the same gap share."""
        sizes, labels = np.zeros(len(rows)), np.zeros(len(rows), np.intp)
        for place, gaps in enumerate(self.gaps):
            cells = self._cells(gaps, rows)
            own = (gaps.mean_sizes if over_context else gaps.sizes).ravel()[cells]
            labels, sizes = np.where(own > sizes, place * MOST_CELLS + cells, labels), np.maximum(own, sizes)
        return sizes, labels

    def lacks(self, rows: Floats) -> Mask:
        """The rows of which the table says nothing."""
        lacking: Mask = self._largest(rows, False)[0] == 1
        return lacking

    def _stalling(self, rows: Floats) -> Iterator[tuple[Mask, float]]:
        """The rows of each setting that stalls, and the error of what that costs, in standard scores."""
        for stalls in self.dataset.stalls:
            if isinstance(stalls, RecordedStalls) and self.reading in stalls.excess:
                scale, own = self.dataset.scale(self.reading), self.dataset.readings[self.reading][stalls.runs]
                slope = float(scale.slope(scale.scores(np.array(np.nanmean(own)))))
                yield stalls.covers(self.dataset, rows), stalls.error(self.reading) / slope

    def variance(self, rows: Floats) -> Floats:
        """Of each row's shift, in standard scores."""
        sizes = self._largest(rows, False)[0]
        variance = (sizes * self._deviation) ** 2 if sizes.any() else sizes
        for owned, error in self._stalling(rows):
            variance += owned * error**2
        return variance

    def shifted(self, rows: Floats, values: Floats, rng: np.random.Generator, *, over_context: bool = False) -> Floats:
        """Raw `values` (samples × rows), each sample with its own shift for each gap and each setting that stalls."""
        sizes, labels = self._largest(rows, over_context)
        shifts = [rng.normal(0, error, (len(values), 1)) * owned for owned, error in self._stalling(rows)]
        if sizes.any():
            distinct, places = np.unique(labels, return_inverse=True)
            shifts.append(rng.normal(0, self._deviation, (len(values), len(distinct)))[:, places] * sizes)
        if not shifts:
            return values
        scale, shift = self.dataset.scale(self.reading), np.sum(shifts, axis=0)
        return np.where(shift != 0, scale.raw(scale.scores(values) + shift), values)

    def missing(self, rows: Floats, *, over_context: bool = False) -> list[str]:
        """The gaps that these rows fall in, in words; the commonest first."""
        sizes, labels = self._largest(rows, over_context)
        distinct, firsts, counts = np.unique(
            np.where(sizes > SPARSE, labels, -1), return_index=True, return_counts=True
        )
        encoding, phrases = self.dataset.encoding, []
        for place in (place for place in np.argsort(-counts) if distinct[place] >= 0):
            gaps, config = self.gaps[distinct[place] // MOST_CELLS], encoding.config(rows[firsts[place]])
            settings = [f"{o.name} {'near' if o.is_binned else '='} {config[o.name]}" for o in gaps.options]
            phrases.append(" with ".join([*settings, *[f"some values of {gaps.context}"] * bool(gaps.context)]))
        return phrases


def _variable(sample: Sample, name: str) -> _Variable | None:
    values, is_word = sample.columns[name], name in sample.unordered
    if len(edges := np.unique(values)) < 2 or (is_word and len(edges) > MOST_WORDS):
        return None
    if is_binned := len(edges) > MOST_LEVELS and not is_word:
        edges = np.unique(np.quantile(values, np.arange(BINS) / BINS, method="higher"))
    return _Variable(name, edges, np.searchsorted(edges, values, side="right") - 1, is_binned)


def _counts(variables: Sequence[_Variable]) -> Floats:
    shape = [len(variable.edges) for variable in variables]
    cells = np.ravel_multi_index([variable.levels for variable in variables], shape)
    return np.bincount(cells, minlength=math.prod(shape)).reshape(shape).astype(float)


def _by_chance(counts: Floats) -> Floats:
    """The counts of two variables that have nothing to do with each other."""
    return np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())


def _in_pairs(
    options: Sequence[_Variable], dataset: Dataset, causes: Collection[str], distinct_share: float
) -> Iterator[_Gaps]:
    """Two values that the table avoids together, or two options whose interaction it has no means to show."""
    space = dataset.encoding.space
    nested = {
        frozenset((n, other)) for n, option in space.options.items() if option.when for other in option.when.names
    }
    for pair in combinations(options, 2):
        names = frozenset(option.name for option in pair)
        if names.isdisjoint(causes) or names in nested:
            continue
        counts = _counts(pair)
        expected = _by_chance(counts)
        is_avoided = (counts <= RARE * expected) & (expected * distinct_share >= MISSED + math.log(len(options)))
        is_untested = np.count_nonzero(counts) < sum(counts.shape)
        sizes = (is_avoided | (is_untested & (counts == 0) & ((expected >= MISSED) | names.issubset(causes)))) * 1.0
        yield _Gaps(pair, sizes, sizes)


def _in_context(option: _Variable, context: _Variable, dataset: Dataset) -> _Gaps:
    counts = _counts([option, context])
    expected = _by_chance(counts)
    is_avoided = (counts <= RARE * expected) & (expected >= MISSED + math.log(counts.size))
    mean_sizes = is_avoided @ counts.sum(axis=0) / counts.sum()
    if context.name in dataset.categories:  # the usual context is then a mix of its words
        return _Gaps((option,), mean_sizes, mean_sizes, context.name)
    usual = context.level_of(dataset.scale(context.name).raw(np.zeros(1)))[0]
    return _Gaps((option,), is_avoided[:, usual] * 1.0, mean_sizes, context.name)


def _in_all(causes: Sequence[_Variable]) -> Iterator[_Gaps]:
    """Where most of the causes' grid was run, and again and again, no accident left the other cells empty."""
    causes = [cause for cause in causes if not cause.is_binned]
    if len(causes) > 1 and math.prod(len(cause.edges) for cause in causes) <= MOST_CELLS:
        counts = _counts(causes)
        is_planned = np.mean(counts > 0) > 0.5 and np.mean(counts[counts > 0] < 3) < 0.05
        sizes = (counts == 0) * (1.0 if is_planned else SPARSE)
        yield _Gaps(tuple(causes), sizes, sizes)
