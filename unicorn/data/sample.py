"""Options and readings alike as columns of numbers. A word is stood for by its place among the variable's words."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.data.dataset import Dataset

FEW_LEVELS = 12

Columns: TypeAlias = Mapping[str, Floats]


class NoData(Exception):
    """The runs say nothing on the question. The message is a caveat."""


@dataclass(frozen=True)
class Sample:
    """Rows with no gaps."""

    columns: Columns
    unordered: frozenset[str] = frozenset()  # columns whose numbers only stand for words

    @classmethod
    def of(cls, dataset: Dataset, names: Iterable[str]) -> Sample:
        """The good runs that have all of these."""
        columns = {name: dataset.column(name) for name in names}
        whole = dataset.ok & np.isfinite(list(columns.values())).all(axis=0)
        if not whole.any():
            raise NoData(f"No run has all of {', '.join(columns)}.")
        return cls(columns, frozenset(filter(dataset.words, columns))).taken(whole)

    @classmethod
    def filled(cls, dataset: Dataset, names: Iterable[str], runs: Mask) -> Sample:
        """These runs, with a variable's median in each of its gaps."""
        columns = {name: own for name in names if np.isfinite(own := dataset.column(name)[runs]).any()}
        medians = {name: np.nanquantile(own, 0.5, method="lower") for name, own in columns.items()}
        columns = {name: np.where(np.isfinite(own), own, medians[name]) for name, own in columns.items()}
        return cls(columns, frozenset(filter(dataset.words, columns)))

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def taken(self, rows: Mask | Indices) -> Sample:
        return replace(self, columns={name: column[rows] for name, column in self.columns.items()})

    def is_discrete(self, name: str) -> bool:
        return name in self.unordered or len(np.unique(self.columns[name])) <= FEW_LEVELS
