"""What every benchmark system offers.

A *row* is a configuration, as the index of each option's value. A *loss* is the log of the objective, negated where
it is maximized, so that lower is better and a difference is a ratio.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Row: TypeAlias = tuple[int, ...]
Value: TypeAlias = str | int | float
Origin: TypeAlias = Literal["recorded", "fitted", "generated"]


@dataclass(frozen=True, eq=False)
class System(ABC):
    name: str
    origin: Origin
    options: Mapping[str, tuple[Value, ...]]  # numbers in rising order
    events: tuple[str, ...]
    objective: str
    direction: str
    relevant: tuple[int, ...]  # the options that may move the objective
    truth: Floats  # the objective without noise, with one axis for each relevant option

    @abstractmethod
    def observe(self, row: Row, rng: np.random.Generator) -> dict[str, float]:
        """The events and the objective of one run, with its noise. Nothing, if it crashes."""

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.options.values()))

    @property
    def ordered(self) -> tuple[bool, ...]:
        return tuple(not isinstance(values[0], str) for values in self.options.values())

    @property
    def sign(self) -> int:
        return 1 if self.direction == "minimize" else -1

    @property
    def losses(self) -> Floats:
        return self.sign * np.log(self.truth)

    def loss_of(self, reading: float) -> float:
        return self.sign * math.log(reading)

    def cell(self, row: Row) -> Row:
        """Where a row lies in `truth`."""
        return tuple(row[column] for column in self.relevant)

    def true_loss(self, row: Row) -> float:
        return self.loss_of(self.truth[self.cell(row)])

    def random_row(self, rng: np.random.Generator) -> Row:
        return tuple(rng.integers(self.sizes).tolist())

    def configuration(self, row: Row) -> dict[str, Value]:
        return {name: values[level] for (name, values), level in zip(self.options.items(), row, strict=True)}

    def row(self, configuration: Mapping[str, Value]) -> Row:
        return tuple(values.index(configuration[name]) for name, values in self.options.items())


def changed(row: Row, changes: Mapping[int, int]) -> Row:
    return tuple(changes.get(column, level) for column, level in enumerate(row))


def differing(one: Row, other: Row) -> list[int]:
    return [column for column, level in enumerate(one) if level != other[column]]
