"""What a formula can compute. Every function is total: where there is no answer, the answer is null."""

from __future__ import annotations

import math
import operator
import statistics
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from unicorn.io.quantities import read_number
from unicorn.lenses.traces.spans import covered

LONGEST_TEXT = 10_000
_LARGEST_WHOLE = 2**64


def number(value: Any) -> int | float | None:
    """Text that spells a number counts as one, since a text log has nothing else."""
    if type(value) is int:
        return value if abs(value) <= _LARGEST_WHOLE else float(value) if value.bit_length() < 1000 else None
    if type(value) is float:
        return value if math.isfinite(value) else None
    if type(value) is str:
        return number(read_number(value.strip()))
    return int(value) if type(value) is bool else None


def text(value: Any) -> str | None:
    if type(value) is bool:
        return "true" if value else "false"
    if type(value) is float and value.is_integer():
        value = int(value)
    return str(value)[:LONGEST_TEXT] if type(value) in (str, int, float) else None


def item(holder: Any, key: Any) -> Any:
    """`*` is the only value of a mapping, whatever its key: Avro wraps a value in the name of its type."""
    if type(holder) is dict and type(key) is str:
        return next(iter(holder.values())) if key == "*" and len(holder) == 1 else holder.get(key)
    if type(holder) is list and type(key) is int and -len(holder) <= key < len(holder):
        return holder[key]
    return None


def _numeric(function: Callable[..., Any]) -> Callable[..., Any]:
    def on_numbers(*values: Any) -> Any:
        numbers = [number(value) for value in values]
        try:
            return None if None in numbers else number(function(*numbers))
        except (ArithmeticError, ValueError):
            return None

    return on_numbers


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool | None]:
    return lambda a, b: None if (x := number(a)) is None or (y := number(b)) is None else compare(x, y)


def _equal(a: Any, b: Any) -> bool:
    if type(a) is type(b):
        return bool(a == b)
    return (x := number(a)) is not None and x == number(b)


def _within(part: Any, whole: Any) -> bool:
    if type(whole) is list:
        return any(_equal(part, member) for member in whole)
    return type(part) is str and type(whole) in (str, dict) and part in whole


def _time(written: Any, layout: Any = None) -> float | None:
    """Seconds since 1970. A time without a zone is in UTC, so that every machine derives the same value."""
    try:
        moment = datetime.fromisoformat(written) if layout is None else datetime.strptime(written, layout)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except Exception:  # strptime lets out several kinds, re.error among them
        return None


def _find(items: Any, key: Any, wanted: Any) -> Any:
    return next((one for one in items if _equal(item(one, key), wanted)), None) if type(items) is list else None


def _split(whole: Any, separator: Any) -> list[str] | None:
    return whole.split(separator) if type(whole) is str and type(separator) is str and separator else None


def _concat(*values: Any) -> str | None:
    parts = [part for part in map(text, values) if part is not None]
    return "".join(parts)[:LONGEST_TEXT] if len(parts) == len(values) else None


def _percentile(rows: Sequence[tuple[float, float]]) -> float | None:
    """By nearest rank."""
    if not rows or not 0 <= rows[0][1] <= 100:
        return None
    return sorted(rows)[max(math.ceil(len(rows) * rows[0][1] / 100) - 1, 0)][0]


def _sum(numbers: Sequence[float]) -> float:
    return sum(numbers) if all(type(one) is int for one in numbers) else math.fsum(numbers)


def _of_numbers(function: Callable[[Any], Any]) -> Callable[..., Any]:
    """An aggregate that leaves out nulls. With several arguments, the function gets a tuple for each member."""

    def aggregate(*columns: Sequence[Any]) -> Any:
        rows: list[Any]
        if len(columns) == 1:
            rows = [one for one in map(number, columns[0]) if one is not None]
        else:
            rows = [row for row in zip(*(map(number, column) for column in columns), strict=True) if None not in row]
        try:
            return number(function(rows))
        except (ArithmeticError, ValueError):  # such as the largest of nothing
            return None

    return aggregate


class Function(NamedTuple):
    compute: Callable[..., Any]
    fewest: int = 1  # arguments
    most: int = 1


# By their sign, or by their rule in formula.lark.
OPERATORS: dict[str, Callable[..., Any]] = {
    "+": _numeric(operator.add),
    "-": _numeric(operator.sub),
    "*": _numeric(operator.mul),
    "/": _numeric(operator.truediv),
    "%": _numeric(operator.mod),
    "<": _ordering(operator.lt),
    "<=": _ordering(operator.le),
    ">": _ordering(operator.gt),
    ">=": _ordering(operator.ge),
    "==": _equal,
    "!=": lambda a, b: not _equal(a, b),
    "in": _within,
    "and": lambda a, b: bool(a and b),
    "or": lambda a, b: bool(a or b),
    "invert": operator.not_,
    "items": lambda *values: [value for value in values if type(value) is not list],  # flat, so none can balloon
    "index": item,
}
FUNCTIONS = {
    "if": Function(lambda test, then, otherwise: then if test else otherwise, 3, 3),
    "first": Function(lambda *values: next((value for value in values if value is not None), None), 2, 20),
    "least": Function(_numeric(min), 2, 20),
    "greatest": Function(_numeric(max), 2, 20),
    "abs": Function(_numeric(abs)),
    "floor": Function(_numeric(math.floor)),
    "round": Function(_numeric(lambda value, digits=0: round(value, max(-20, min(int(digits), 20)))), 1, 2),
    "number": Function(number),
    "time": Function(_time, 1, 2),
    "concat": Function(_concat, 1, 20),
    "lower": Function(lambda value: value.lower() if type(value) is str else None),
    "split": Function(_split, 2, 2),
    "length": Function(lambda value: len(value) if type(value) in (str, list, dict) else None),
    "largest": Function(lambda items: _of_numbers(max)(items) if type(items) is list else None),
    "find": Function(_find, 3, 3),
}
AGGREGATES = {
    "count": Function(lambda values: sum(value is not None for value in values)),
    "last": Function(lambda values: next((value for value in reversed(values) if value is not None), None)),
    "distinct": Function(lambda values: len(set(map(text, values)) - {None})),
    "sum": Function(_of_numbers(_sum)),
    "mean": Function(_of_numbers(statistics.fmean)),
    "median": Function(_of_numbers(statistics.median)),
    "min": Function(_of_numbers(min)),
    "max": Function(_of_numbers(max)),
    "percentile": Function(_of_numbers(_percentile), 2, 2),
    "covered": Function(_of_numbers(covered), 2, 2),
}
