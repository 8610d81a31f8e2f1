"""A comparison of sizes or durations, brought to bytes and seconds. What it adds or compares must be of one kind."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from unicorn.errors import InputError
from unicorn.io.amounts import DIMENSIONS, Amounts, Dimension
from unicorn.io.quantities import read_amount
from unicorn.io.units import dimension_of
from unicorn.query.expressions import Arithmetic, Compare, Constant, Term, Variable
from unicorn.query.space import Option

Powers: TypeAlias = tuple[int, ...] | None  # of size and of time. None for zero, which is of any kind

_BASE_UNITS = {"size": "B", "time": "s"}
_BARE = (0, 0)
_KINDS: dict[Powers, str] = {_BARE: "a bare number", (1, 0): "a size", (0, 1): "a duration"}


def in_base_units(test: Compare, options: Mapping[str, Option], units: Mapping[str, str]) -> Compare:
    """A constant with a unit comes as its text. Bare numbers alone are compared as they are."""
    converter = _Converter([*_leaves(test.left), *_leaves(test.right)], options, units)
    if not converter.amounts:
        return test
    (left, one), (right, other) = converter.term(test.left), converter.term(test.right)
    _alike(one, other)
    return Compare(left, test.operator, right)


def _leaves(term: Term) -> Iterator[Constant | Variable]:
    if isinstance(term, Arithmetic):
        for part in (term.first, *(operand for _, operand in term.rest)):
            yield from _leaves(part)
    else:
        yield term


def _alike(one: Powers, other: Powers) -> Powers:
    if one and other and one != other:
        first, second = (_KINDS.get(powers, "a product or a ratio of units") for powers in (one, other))
        remedy = " Give each number its unit, and an option of bare numbers its own under `units`."
        raise InputError(f"{first} cannot be compared with {second}, or added to it.{remedy * (_BARE in (one, other))}")
    return one or other


class _Converter:
    def __init__(
        self, leaves: list[Constant | Variable], options: Mapping[str, Option], units: Mapping[str, str]
    ) -> None:
        named = [options[leaf.name] for leaf in leaves if isinstance(leaf, Variable)]
        own: dict[Term, Amounts] = {Variable(option.name): option.amounts for option in named if option.amounts}
        # Beside options that spell no units, 1MB is what it is for a reading.
        self._base = next((amounts.base for amounts in own.values()), None)
        texts = [leaf for leaf in leaves if isinstance(leaf, Constant) and isinstance(leaf.value, str)]
        constants = {leaf: Amounts.of([str(leaf.value)], self._base or 1024) for leaf in texts}
        self.amounts = own | {leaf: amounts for leaf, amounts in constants.items() if amounts}
        self._units = {o.name: units[o.name] for o in named if dimension_of(units.get(o.name, "")) in DIMENSIONS}
        certain = {amounts.dimensions[0] for amounts in self.amounts.values() if len(amounts.dimensions) == 1}
        self._certain = certain | {dimension_of(unit) for unit in self._units.values()}

    def term(self, term: Term) -> tuple[Term, Powers]:
        if isinstance(term, Arithmetic):
            return self._arithmetic(term)
        if amounts := self.amounts.get(term):
            dimension = self._dimension(amounts)
            size, powers = float(amounts.size(dimension)), _powers(dimension)
            if isinstance(term, Variable):
                return Arithmetic(Variable(term.name, amounts), (("*", Constant(size)),)), powers
            if self._base is None:
                return Constant(read_amount(str(term.value), str(term.value), _BASE_UNITS[dimension])), powers
            return Constant((amounts.number(term.value) or 0) * size), powers
        if isinstance(term, Variable) and (unit := self._units.get(term.name)):
            kind = dimension_of(unit) or ""
            size = read_amount(f"1 {unit}", term.name, _BASE_UNITS[kind])
            return Arithmetic(term, (("*", Constant(size)),)), _powers(kind)
        return term, None if term == Constant(0) else _BARE

    def _arithmetic(self, term: Arithmetic) -> tuple[Term, Powers]:
        (first, powers), rest = self.term(term.first), []
        for symbol, operand in term.rest:
            converted, own = self.term(operand)
            rest.append((symbol, converted))
            if symbol in "*/":
                sign = 1 if symbol == "*" else -1
                powers = powers and own and tuple(a + sign * b for a, b in zip(powers, own, strict=True))
            else:
                powers = _alike(powers, own)
        return Arithmetic(first, tuple(rest)), powers

    def _dimension(self, amounts: Amounts) -> Dimension:
        """`m` is what the other units make it."""
        if len(amounts.dimensions) == 1:
            return amounts.dimensions[0]
        if len(self._certain) > 1:
            raise InputError("beside both sizes and durations, `m` may mean megabytes or minutes. Use another unit.")
        return "time" if "time" in self._certain else "size"


def _powers(dimension: str) -> Powers:
    return tuple(int(dimension == each) for each in DIMENSIONS)
