"""A failure rule, written so that it parses as a constraint."""

from __future__ import annotations

import math
import re

import numpy as np

from unicorn.io.amounts import Amounts, suffix_of
from unicorn.io.quantities import read_number
from unicorn.model.failures.rules import Clause, Factor, Rule
from unicorn.query.scalars import Scalar
from unicorn.query.space import Choice, arguments_of

_BARE = re.compile(r"[A-Za-z_][\w:-]*(?:\.[\w:-]+)*")
_KEYWORDS = ("and", "or", "not", "in")


def condition_of(rule: Rule) -> str:
    parts = [part for clause in rule.clauses for part in (*_activation(clause), _comparison(clause))]
    return " and ".join(dict.fromkeys(parts))


def subject_of(factor: Factor) -> str:
    return f" {factor.operator} ".join(name if _is_bare(name) else f"`{name}`" for name in factor.names)


def value_of(factor: Factor, code: float) -> str:
    if factor.operator:
        amounts = _amounts(factor)
        return amounts.spell(float(f"{code / amounts.size():.12g}")) if amounts else f"{code:.12g}"
    option, value = factor.encoding.space.options[factor.names[0]], factor.axis.decode(code)
    if arguments_of(option) and _is_bare(option.spell(value)):
        return option.spell(value)
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str) or (option.amounts and re.fullmatch(r"[\w.]+", value) and suffix_of(value)):
        return option.spell(value)
    if _is_bare(value) and Scalar.bare(value).value == value:
        return value
    quote = next((mark for mark in "\"'`" if mark not in value), '"')
    return f"{quote}{value}{quote}"


def _amounts(factor: Factor) -> Amounts | None:
    """Of a product or a ratio that is itself a size or a duration."""
    one, other = (factor.encoding.space.options[name].amounts for name in factor.names)
    return None if one and other else one or other


def _is_bare(text: str) -> bool:
    return bool(_BARE.fullmatch(text)) and text.lower() not in _KEYWORDS and read_number(text) is None


def _activation(clause: Clause) -> tuple[str, ...]:
    """An inactive option takes its default. Where that would meet the clause, the option's `when` is part of it."""
    factor = clause.factor
    when, default = factor.encoding.space.options[factor.names[0]].when, factor.encoding.defaults[factor.columns[0]]
    holds = {
        ">": default > clause.outside,
        "<": default < clause.outside,
        "==": default == clause.inside,
        "!=": default != clause.inside,
    }[clause.relation]
    if when is None or not holds:
        return ()
    return (f"({when.text})" if re.search(r"\bor\b", when.text, re.IGNORECASE) else when.text,)


def _comparison(clause: Clause) -> str:
    """A list's threshold is its first value that failed; a range's is its last that did not."""
    factor, relation = clause.factor, clause.relation
    subject = subject_of(factor)
    if not clause.is_threshold:
        return f"{subject} {relation} {value_of(factor, clause.inside)}"
    if not factor.operator:
        if isinstance(factor.encoding.space.options[factor.names[0]], Choice):
            return f"{subject} {relation}= {value_of(factor, clause.inside)}"
        return f"{subject} {relation} {value_of(factor, clause.outside)}"
    if amounts := _amounts(factor):
        size = float(amounts.size())
        number = _roundest(clause.outside / size, clause.inside / size)
        return f"{subject} {relation} {value_of(factor, number * size).replace(' ', '')}"
    if factor.operator == "/" and min(clause.inside, clause.outside) <= 1 <= max(clause.inside, clause.outside):
        first, second = (subject_of(Factor(factor.encoding, (column,))) for column in factor.columns)
        return f"{first} {relation}{'=' * bool(clause.inside == 1)} {second}"
    return f"{subject} {relation} {_roundest(clause.outside, clause.inside):.12g}"


def _roundest(outside: float, inside: float) -> float:
    """The number with the fewest digits from `outside` up to, but without, `inside`."""
    if outside.is_integer() and inside.is_integer():
        return outside
    towards = np.ceil if inside > outside else np.floor
    for digits in range(12):
        unit = 10.0 ** (math.floor(math.log10(outside)) - digits)
        if abs((number := float(towards(outside / unit) * unit)) - outside) < abs(inside - outside) * (1 - 1e-9):
            return number
    return outside
