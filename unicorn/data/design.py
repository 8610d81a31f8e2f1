"""The features of every variable side by side: what discovery and the mechanisms are fitted to."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from unicorn.data.arrays import Floats, Indices
from unicorn.data.dataset import Dataset
from unicorn.data.scales import Scale

MOST_WORDS = 24


@dataclass(frozen=True)
class Design:
    features: Floats  # runs × features: the options' blocks, then each reading's standard score
    blocks: Mapping[str, slice]  # each variable's columns
    scales: Mapping[str, Scale]  # of each reading
    options: tuple[str, ...]  # those that vary
    runs: Indices  # into the dataset

    @classmethod
    def of(cls, dataset: Dataset, readings: Sequence[str], runs: Indices) -> Design:
        """A reading that a run lacks takes its mean. Each must be present in at least one good run."""
        encoding, rows = dataset.encoding, dataset.rows[runs]
        blocks, scales, columns = dict(encoding.blocks), {}, [encoding.features(rows)]
        width = encoding.width
        for name in readings:
            values, scales[name] = dataset.readings[name][runs], dataset.scale(name)
            if len(dataset.categories.get(name, ())) > 2:
                columns.append(_indicators(values, dataset.readings[name]))
            else:
                columns.append(np.where(np.isfinite(values), scales[name].scores(values), 0.0)[:, None])
            blocks[name] = slice(width, width := width + columns[-1].shape[1])
        return cls(np.hstack(columns), blocks, scales, tuple(encoding.varied(rows)), runs)

    def columns(self, names: Iterable[str]) -> Indices:
        return np.array([c for name in names for c in range(self.blocks[name].start, self.blocks[name].stop)], np.intp)

    def scores(self, reading: str) -> Floats:
        return self.features[:, self.blocks[reading].start]


def _indicators(codes: Floats, all_codes: Floats) -> Floats:
    """A word as one centred column for each of the commonest words, so that zeros stand for the usual mix."""
    words, counts = np.unique(all_codes[np.isfinite(all_codes)], return_counts=True)
    common = np.argsort(-counts, kind="stable")[:MOST_WORDS]
    indicators: Floats = (codes[:, None] == words[common]) - counts[common] / len(all_codes)
    return indicators
