"""Conditions on options, with their names resolved. A term has a value in a configuration, and a test holds or not."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from unicorn.io.amounts import Amounts
from unicorn.query.space import Config, Value

TOLERANCE = 1e-12  # relative; so that 0.1 + 0.2 == 0.3

# Both apply to numbers and to arrays alike, as does every term's `evaluate`.
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod,
}  # fmt: skip
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
}  # fmt: skip


@dataclass(frozen=True)
class Constant:
    value: Value

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        return self.value


@dataclass(frozen=True)
class Variable:
    name: str
    amounts: Amounts | None = None  # by which a word such as 512m is a number

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        if self.amounts is None:
            return values[self.name]
        return str(values[self.name]) if (number := self.amounts.number(values[self.name])) is None else number


@dataclass(frozen=True)
class Arithmetic:
    first: Term
    rest: tuple[tuple[str, Term], ...]  # each operator with its right side, applied left to right

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        result = self.first.evaluate(values)
        for symbol, term in self.rest:
            operand = term.evaluate(values)
            if isinstance(result, str) or isinstance(operand, str):  # such as auto, in [auto, 1, 2]
                raise ArithmeticError
            result = ARITHMETIC[symbol](result, operand)
        return result


@dataclass(frozen=True)
class Compare:
    left: Term
    operator: str
    right: Term

    def holds(self, config: Config) -> bool:
        """False where the arithmetic has no result, as in a division by zero."""
        try:
            left, right = self.left.evaluate(config), self.right.evaluate(config)
            if isinstance(left, str) or isinstance(right, str):
                return self.operator in ("==", "!=") and COMPARISONS[self.operator](left, right)
            if (isinstance(left, float) or isinstance(right, float)) and math.isclose(left, right, rel_tol=TOLERANCE):
                right = left
            return bool(COMPARISONS[self.operator](left, right))
        except ArithmeticError:
            return False


@dataclass(frozen=True)
class Not:
    test: Test

    def holds(self, config: Config) -> bool:
        return not self.test.holds(config)


@dataclass(frozen=True)
class AllOf:
    tests: tuple[Test, ...]

    def holds(self, config: Config) -> bool:
        for test in self.tests:  # noqa: SIM110  # quicker than a generator, and run thousands of times a trial
            if not test.holds(config):
                return False
        return True


@dataclass(frozen=True)
class AnyOf:
    tests: tuple[Test, ...]

    def holds(self, config: Config) -> bool:
        for test in self.tests:  # noqa: SIM110
            if test.holds(config):
                return True
        return False


Term: TypeAlias = Constant | Variable | Arithmetic
Test: TypeAlias = Compare | Not | AllOf | AnyOf


@dataclass(frozen=True)
class Rule:
    """A constraint, or an option's `when`."""

    text: str
    names: frozenset[str]  # the options that it reads, which are all that `holds` needs
    test: Test = field(repr=False)

    def holds(self, config: Config) -> bool:
        return self.test.holds(config)
