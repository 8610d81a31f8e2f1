"""What a failure rule is made of.

factor  what a clause reads: one option, or the product or ratio of two
clause  one comparison of a factor
rule    clauses that must all hold
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.data.axes import Axis
from unicorn.data.encoding import Encoding
from unicorn.io.amounts import Amounts

MOST_PAIRED = 12  # with more numeric options than this, products and ratios are not tried

Relation: TypeAlias = Literal[">", "<", "==", "!="]


@dataclass(frozen=True)
class Factor:
    encoding: Encoding
    columns: tuple[int, ...]
    operator: Literal["", "*", "/"] = ""

    @property
    def axis(self) -> Axis:
        return self.encoding.axes[self.columns[0]]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.encoding.names[column] for column in self.columns)

    def values(self, rows: Floats) -> Floats:
        """An option's codes, or a pair's numbers. NaN where the option is inactive, so that no clause holds."""
        if self.operator:
            left, right = (self._numbers(rows, column) for column in self.columns)
            return left * right if self.operator == "*" else left / right
        codes, when = rows[:, self.columns[0]], self.encoding.space.options[self.names[0]].when
        return codes if when is None else np.where(self.encoding.holds(when, rows), codes, np.nan)

    def _numbers(self, rows: Floats, column: int) -> Floats:
        """In bytes or seconds, so that one option passes another at a ratio of 1."""
        amounts = self.encoding.space.options[self.encoding.names[column]].amounts
        return self.encoding.axes[column].numbers(rows[:, column]) * (float(amounts.size()) if amounts else 1)

    def position(self, values: Floats) -> Floats:
        """A scale on which an unknown threshold is as likely anywhere."""
        return np.log(values) if self.operator else self.axis.position(values)


def factors_of(encoding: Encoding) -> list[Factor]:
    """Products stand for a resource that runs out, and ratios for a pair such as a minimum above its maximum."""
    varied = [column for column, axis in enumerate(encoding.axes) if axis.size > 1]
    positive = [
        column
        for column in varied
        if (axis := encoding.axes[column]).ordered
        and encoding.names[column] not in encoding.space.conditional
        and axis.bounds[0] > 0
    ]
    pairs = list(combinations(positive, 2)) if len(positive) <= MOST_PAIRED else []
    amounts = [option.amounts for option in encoding.space.options.values()]
    # A condition can say that `stack * threads` is a size, and that `young / heap` is a bare number, but no more.
    products = [(a, b) for a, b in pairs if not (amounts[a] and amounts[b])]
    ratios = [(b, a) if amounts[b] and not amounts[a] else (a, b) for a, b in pairs if _divide(amounts[a], amounts[b])]
    return [
        *(Factor(encoding, (column,)) for column in varied),
        *(Factor(encoding, pair, "*") for pair in products),
        *(Factor(encoding, pair, "/") for pair in ratios),
    ]


def _divide(one: Amounts | None, other: Amounts | None) -> bool:
    return not (one and other) or one.dimensions[0] == other.dimensions[0]


class Clause(NamedTuple):
    """A threshold is only known to lie between two values: `inside` meets the clause, and `outside` does not."""

    factor: Factor
    relation: Relation
    inside: float
    outside: float  # for == and !=, both are the value compared with

    @property
    def is_threshold(self) -> bool:
        return self.relation in "><"

    def depth(self, rows: Floats) -> Floats:
        """The chance that the clause holds: 0 up to `outside`, 1 from `inside` on, and rising evenly between."""
        values = self.factor.values(rows)
        if not self.is_threshold:
            holds: Mask = ((values == self.inside) == (self.relation == "==")) & ~np.isnan(values)
            return holds.astype(float)
        start, end = self.factor.position(np.array([self.outside, self.inside]))
        depth: Floats = np.nan_to_num(((self.factor.position(values) - start) / ((end - start) or 1e-300)).clip(0, 1))
        return depth


class Rule(NamedTuple):
    clauses: tuple[Clause, ...]
    rate: float  # of failure, where it holds

    def depth(self, rows: Floats) -> Floats:
        depth: Floats = np.prod([clause.depth(rows) for clause in self.clauses], axis=0)
        return depth

    def covers(self, rows: Floats) -> Mask:
        return self.depth(rows) >= 1

    def rest(self, clause: Clause, rows: Floats) -> Mask:
        """Where `clause` alone decides."""
        others = [other.depth(rows) >= 1 for other in self.clauses if other != clause]
        decides: Mask = np.all([np.ones(len(rows), bool), *others], axis=0)
        return decides
