"""How unfamiliar a configuration is, whatever the model thinks.

Most surprises in configurable systems need two or three options set together. A model that never saw the combination
is sure that it is dull, so novelty counts the pairs of values that few runs have had.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.encoding import Encoding

ORDERED_BINS = 3
WORD_BINS = 16


def novelty_given(encoding: Encoding, seen: Floats) -> Callable[[Floats], Floats]:
    """1 for a configuration whose every pair of values is new, falling towards 0."""
    bins = np.array([int(min(axis.size, ORDERED_BINS if axis.ordered else WORD_BINS)) for axis in encoding.axes])

    def indicators(rows: Floats) -> Floats:
        positions = np.column_stack([axis.position(rows[:, j]) for j, axis in enumerate(encoding.axes)])
        marks = np.zeros((len(rows), bins.sum()), np.float32)
        np.put_along_axis(marks, np.minimum((positions * bins).astype(int), bins - 1) + bins.cumsum() - bins, 1, axis=1)
        return marks

    rarity = 1 / (1 + indicators(seen).T @ indicators(seen)) ** 2

    def novelty(rows: Floats) -> Floats:
        marks = indicators(rows)
        mean_rarity: Floats = ((marks @ rarity) * marks).sum(axis=1) / len(bins) ** 2
        return mean_rarity

    return novelty
