"""Proofs that no configuration meets the constraints, by splitting the space and bounding each part.

A box gives each option a run of its values. Interval arithmetic discards a box in which some constraint is surely
false; any other is halved, down to single configurations. Only a search that discards everything is a proof.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from unicorn.io.amounts import Amounts
from unicorn.query.expressions import ARITHMETIC, COMPARISONS, AllOf, Compare, Constant, Not, Rule, Term, Test, Variable
from unicorn.query.options import is_inferred
from unicorn.query.space import Choice, Option, Space, Value, number_of

EXACT_CONFIGURATIONS = 10_000  # a group of options with no more than this is always decided
_CELLS = 2**30  # that a continuous range is cut into
_SLACK = 1e-9  # relative; covers rounding, and the tolerance of comparisons

Bounds: TypeAlias = tuple[float, float] | str | None  # an interval of finite numbers, one word, or anything
Ends: TypeAlias = Mapping[str, tuple[Value, Value]]  # each option's first and last value in a box
Box: TypeAlias = Mapping[str, tuple[int, int]]  # the first and last position on each axis


def find_conflict(space: Space, rules: Sequence[Rule]) -> list[Rule]:
    """Rules that provably cannot hold together; empty if there is no proof."""
    defaults = space.complete({})
    for group in _groups(space, rules):
        names = _reach(space, group)
        if any(is_inferred(space.options[name]) for name in names) or all(rule.holds(defaults) for rule in group):
            continue
        alone = next(([rule] for rule in group if not rule.holds(defaults) and _is_impossible(space, [rule])), None)
        if alone or (len(group) > 1 and _is_impossible(space, group)):
            return alone or group
    return []


def _reach(space: Space, rules: Sequence[Rule]) -> set[str]:
    """The options that the rules read, and those that switch these on."""
    names = {name for rule in rules for name in rule.names}
    for name in reversed(space.conditional):
        if name in names and (when := space.options[name].when):
            names |= when.names
    return names


def _groups(space: Space, rules: Sequence[Rule]) -> list[list[Rule]]:
    groups: list[tuple[set[str], list[Rule]]] = []
    for rule in rules:
        names = _reach(space, [rule])
        linked = [group for group in groups if group[0] & names]
        groups = [group for group in groups if not group[0] & names]
        members = [member for _, others in linked for member in others]
        groups.append((names.union(*(other for other, _ in linked)), [*members, rule]))
    return [members for _, members in groups]


@dataclass(frozen=True)
class _Axis:
    """An option's values by position: numbers in rising order, then words."""

    size: int
    listed: tuple[Value, ...] = ()
    low: float = 0
    step: float = 1
    continuous: bool = False
    amounts: Amounts | None = None

    @classmethod
    def of(cls, option: Option) -> _Axis:
        if isinstance(option, Choice):
            words = [value for value in option.values if math.isnan(number_of(option, value))]
            numbers = sorted(set(option.values) - set(words), key=lambda value: number_of(option, value))
            return cls(len(option.values), (*numbers, *words))
        if option.step is None and not option.whole:
            return cls(
                _CELLS, (), option.low, (option.high - option.low) / _CELLS, continuous=True, amounts=option.amounts
            )
        step = option.step or 1
        steps = (Fraction(str(option.high)) - Fraction(str(option.low))) // Fraction(str(step))
        return cls(steps + 1, low=option.low, step=step, amounts=option.amounts)

    def value(self, position: int) -> Value:
        if self.listed:
            return self.listed[position]
        if isinstance(self.step, int) or self.continuous:
            number = self.low + position * self.step
        else:
            number = float(Fraction(str(self.low)) + position * Fraction(str(self.step)))
        return self.amounts.spell(number) if self.amounts else number

    def ends(self, first: int, last: int) -> tuple[Value, Value]:
        return self.value(first), self.value(last + self.continuous)


def _is_impossible(space: Space, rules: Sequence[Rule]) -> bool:
    names = _reach(space, rules)
    options = {name: option for name, option in space.options.items() if name in names}
    part = Space(options, tuple(rules), tuple(name for name in space.conditional if name in names))
    axes = {name: _Axis.of(option) for name, option in options.items()}
    boxes: list[Box] = [{name: (0, axis.size - 1) for name, axis in axes.items()}]
    for _ in range(2 * EXACT_CONFIGURATIONS):
        if not boxes:
            return True
        box = boxes.pop()
        # Ignoring `when` here is safe: a completed configuration is itself a point of some box.
        ends = {name: axes[name].ends(*run) for name, run in box.items()}
        if not all(_can_give(True, rule.test, ends) for rule in rules):
            continue
        if part.allows(part.complete({name: axes[name].value(first) for name, (first, _) in box.items()})):
            return False
        if any(first < last for first, last in box.values()):
            boxes.extend(_halves(box, axes))
        elif any(axis.continuous for axis in axes.values()):
            return False  # the answer may lie inside the cell
    return False


def _halves(box: Box, axes: Mapping[str, _Axis]) -> Iterator[Box]:
    """Split short lists first, since they switch whole rules on and off; then the least split axis."""
    open_names = [name for name, (first, last) in box.items() if first < last]
    name = max(open_names, key=lambda n: (bool(axes[n].listed), (box[n][1] - box[n][0]) / axes[n].size))
    first, last = box[name]
    middle = (first + last) // 2
    yield {**box, name: (middle + 1, last)}
    yield {**box, name: (first, middle)}


def _can_give(outcome: bool, test: Test, known: Ends) -> bool:
    """False only if the test surely has that outcome nowhere in the box."""
    if isinstance(test, Not):
        return _can_give(not outcome, test.test, known)
    if not isinstance(test, Compare):
        needed = all if isinstance(test, AllOf) == outcome else any
        return needed(_can_give(outcome, part, known) for part in test.tests)
    match _bounds(test.left, known), _bounds(test.right, known):
        case str(left), str(right) if test.operator in ("==", "!="):
            return bool(COMPARISONS[test.operator](left, right) == outcome)
        case (low, high), (other_low, other_high) if high < other_low or low > other_high:
            return bool(COMPARISONS[test.operator](low, other_low) == outcome)
    return True


def _bounds(term: Term, known: Ends) -> Bounds:
    if isinstance(term, Constant):
        return _between(term.value, term.value)
    if isinstance(term, Variable):
        first, last = (term.evaluate({term.name: value}) for value in known[term.name])
        return _between(first, last)
    result = _bounds(term.first, known)
    for symbol, operand in term.rest:
        other = _bounds(operand, known)
        if not isinstance(result, tuple) or not isinstance(other, tuple):
            return None
        if symbol in "/%" and other[0] <= 0 <= other[1]:
            return None
        corners = [0.0, *other] if symbol == "%" else [ARITHMETIC[symbol](a, b) for a in result for b in other]
        result = _between(min(corners), max(corners))
    return result


def _between(low: Value, high: Value) -> Bounds:
    if isinstance(low, str) or isinstance(high, str):
        return str(low) if low == high else None
    low, high = low - abs(low) * _SLACK, high + abs(high) * _SLACK
    return (low, high) if math.isfinite(low) and math.isfinite(high) else None
