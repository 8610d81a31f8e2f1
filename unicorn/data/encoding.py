"""Configurations as rows of codes, one column an option, so that thousands are handled at once."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.data.axes import ChoiceAxis, axis_of
from unicorn.query.expressions import Rule
from unicorn.query.space import Choice, Config, Space, Value


class Encoding:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.names = tuple(space.options)
        self.column = {name: column for column, name in enumerate(self.names)}
        self.axes = tuple(axis_of(option) for option in space.options.values())
        self.size = math.prod(float(axis.size) for axis in self.axes)  # before constraints
        self.defaults = self.row(space.complete({}))
        ends = np.cumsum([0, *(axis.features(self.defaults[[j]]).shape[1] for j, axis in enumerate(self.axes))])
        self.blocks = {name: slice(int(ends[j]), int(ends[j + 1])) for j, name in enumerate(self.names)}
        self.width = int(ends[-1])

    def row(self, config: Config) -> Floats:
        """An option that `config` lacks takes its default. A value that is not on offer gives NaN."""
        options = zip(self.space.options.values(), self.axes, strict=True)
        return np.array([axis.encode(config.get(option.name, option.default)) for option, axis in options])

    def rows(self, configs: Iterable[Config]) -> Floats:
        return np.array([self.row(config) for config in configs]).reshape(-1, len(self.names))

    def config(self, row: Floats) -> dict[str, Value]:
        return {name: axis.decode(code) for name, axis, code in zip(self.names, self.axes, row.tolist(), strict=True)}

    def features(self, rows: Floats) -> Floats:
        return np.hstack([axis.features(rows[:, j]) for j, axis in enumerate(self.axes)])

    def words(self, name: str) -> tuple[Value, ...]:
        """The values of an option that has no order."""
        option = self.space.options[name]
        return option.values if isinstance(option, Choice) and not option.ordered else ()

    def numbers(self, name: str, rows: Floats) -> Floats:
        """An option's value in each row, or the place of its word."""
        codes = rows[..., self.column[name]]
        return codes if self.words(name) else self.axes[self.column[name]].numbers(codes)

    def set(self, rows: Floats, numbers: Mapping[str, float]) -> Floats:
        """The rows with the options among these `numbers` set. A list of values gives its nearest."""
        rows = rows.copy()
        for name in self.column.keys() & numbers:
            axis, number = self.axes[self.column[name]], np.array([numbers[name]], float)
            is_listed = isinstance(axis, ChoiceAxis) and not self.words(name)
            rows[:, self.column[name]] = axis.nearest(number) if is_listed else number
        return self.completed(rows)

    def varied(self, rows: Floats) -> list[str]:
        return [name for name, varies in zip(self.names, np.ptp(rows, axis=0) > 0, strict=True) if varies]

    def at(self, positions: Floats) -> Floats:
        """The rows at points of the unit cube."""
        return np.column_stack([axis.at(positions[:, j]) for j, axis in enumerate(self.axes)])

    def completed(self, rows: Floats) -> Floats:
        """The rows, with each inactive option at its default."""
        rows = rows.copy()
        for name in self.space.conditional:
            if (when := self.space.options[name].when) is not None:
                rows[~self.holds(when, rows), self.column[name]] = self.defaults[self.column[name]]
        return rows

    def allows(self, rows: Floats) -> Mask:
        allowed = np.ones(len(rows), bool)
        for constraint in self.space.constraints:
            allowed[allowed] = self.holds(constraint, rows[allowed])
        return allowed

    def holds(self, condition: Rule, rows: Floats) -> Mask:
        columns = [self.column[name] for name in sorted(condition.names)]
        cases = [tuple(codes) for codes in rows[:, columns].tolist()]
        verdicts = {
            case: condition.holds({self.names[j]: self.axes[j].decode(c) for j, c in zip(columns, case, strict=True)})
            for case in set(cases)
        }
        return np.array([verdicts[case] for case in cases], bool)


def keys(rows: Floats) -> list[bytes]:
    """A hashable stand-in for each row."""
    return [row.tobytes() for row in rows + 0.0]  # adding zero turns -0.0 into 0.0
