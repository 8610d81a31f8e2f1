"""The one reader of quantities, for a program's output, tables, flags and questions."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Iterator
from typing import Literal, TypeAlias

from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.io.units import Quantity, convert, dimension_of, is_unit, scaled

Mark: TypeAlias = Literal[".", ","]  # the decimal mark

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_LONGEST_NUMBER = 300  # characters; every whole number this long still fits a float
_OTHER_MARK = {".": ",", ",": "."}
_JOINERS = "'’_\u00a0\u2009\u202f"  # between thousands, whatever the decimal mark
_LONGEST = 400  # characters
_WORD = r"[^\W\d_]+"
_UNIT = rf"%|[^\W\d_]*\s*/\s*{_WORD}|{_WORD}"
NOT_FINITE = r"(?i:nan|inf(?:inity)?)|∞"
_CLOCK = r"(?:[0-9]+:)?[0-9]+:[0-5][0-9](?:[.,][0-9]+)?(?: ?(?:min|h)\b(?! *[:=]| +[0-9]))?"


def read_number(text: str) -> int | float | None:
    """A finite decimal number, or None."""
    if len(text) > _LONGEST_NUMBER or not re.fullmatch(NUMBER, text):
        return None
    if text.lstrip("+-").isdigit():
        return int(text)
    return float(text) if math.isfinite(float(text)) else None


def grouping_pattern(mark: Mark) -> str:
    """What may stand between thousands."""
    return f"[{_OTHER_MARK[mark]} {_JOINERS}]"


def number_pattern(mark: Mark) -> str:
    """A finite number, with no capturing group. Python and Arrow both read this expression."""
    between = grouping_pattern(mark)
    whole = rf"(?:[1-9][0-9]{{0,2}}(?:{between}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}|[0-9]+)"
    return rf"[-+−]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+−]?[0-9]+)?"


_MARKS: tuple[Mark, ...] = (".", ",")
_QUANTITY = {
    mark: re.compile(rf"({number_pattern(mark)})\s*(?:([kKMG])\s+(?=\S*/))?({_UNIT})?") for mark in _MARKS
}  # the middle group is the k of `12k req/s`


def read_quantity(text: str, mark: Mark | None = None) -> Quantity | None:
    """The whole text as a number with or without a unit, or None. The number may be NaN or infinite.

    Without a `mark`, it is the point unless only a comma makes sense: 1,234 is above a thousand, and 1,5 is not.
    A duration in parts, such as 1m30s or 0:01:30, is in seconds.
    """
    text = text.strip()
    if len(text) > _LONGEST:
        return None
    for tried in [mark] if mark else _MARKS:
        if quantity := _finite(text, tried):
            return quantity
    return _in_parts(text) or _not_finite(text) or _clock(text)


def _finite(text: str, mark: Mark) -> Quantity | None:
    if not (match := _QUANTITY[mark].fullmatch(text)):
        return None
    digits = re.sub(grouping_pattern(mark), "", match[1]).replace(",", ".").replace("−", "-")
    if (number := read_number(digits)) is None:
        return None
    if match[2]:
        number = convert(Quantity(number, match[2]), text, None)
    return Quantity(number, re.sub(r"\s", "", match[3] or ""))


def _in_parts(text: str) -> Quantity | None:
    """No part has thousands, so a comma is the decimal mark."""
    parts = [_finite(part, ".") for part in re.split(r"(?<=[^\W\d_])\s*(?=[0-9])", text.replace(",", "."))]
    times = [part for part in parts if part and dimension_of(part.unit) == "time"]
    sizes = [scaled(Quantity(1, part.unit), "s") or 0 for part in times]
    if not 1 < len(times) == len(parts) or sizes != sorted(set(sizes), reverse=True):
        return None
    seconds = sum(abs(scaled(part, "s") or 0) for part in times)
    return Quantity(-seconds if text[0] in "-−" else seconds, "s")


def _not_finite(text: str) -> Quantity | None:
    match = re.fullmatch(rf"([-+−]?)({NOT_FINITE})\s*({_UNIT})?", text)
    if not match or (match[3] and not dimension_of(match[3])):  # `info` is a word
        return None
    number = math.nan if match[2].lower() == "nan" else math.inf
    return Quantity(-number if match[1] in ("-", "−") else number, match[3] or "")


def _clock(text: str) -> Quantity | None:
    """Not 1:30, which may count hours or minutes, unless `h` or `min` follows."""
    if not re.fullmatch(_CLOCK, text) or re.fullmatch(r"[0-9]+:[0-9]+", text):
        return None
    parts = text.rstrip("minh ").replace(",", ".").split(":")
    last = 3 - len(parts) if text.endswith("h") else 0
    return Quantity(sum(float(part) * 60**place for place, part in enumerate(reversed(parts), last)), "s")


# A plain space joins no thousands here, since it parts the columns of a program's output.
_DIGITS = rf"(?:[0-9]+(?:[.,{_JOINERS}][0-9]+)*|(?<![\w.])\.[0-9]+)(?:[eE][-+−]?[0-9]+)?"
_SIGN = r"(?:(?<![\w.%)\]+−-])[-+−])?"  # not the dash of run-5 or 10-20
_NUMERAL = re.compile(rf"(?<![0-9:]){_CLOCK}(?![0-9:])|{_SIGN}(?:{_DIGITS}|(?<![^\W\d_])(?:{NOT_FINITE}))")
_PLAIN = re.compile(rf"{_SIGN}(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_NEXT_WORD = re.compile(rf"([ \t\u00a0\u202f]{{0,2}})(%|[^\W\d_]*/{_WORD}|{_WORD})")
_NEXT_FIELD = re.compile(r"\s+(?:\w+=|[^\W\d_]+_|(?i:min):? *[0-9.]+(?![0-9.]| ?s))")  # `12 s=3`, `avg 12 min 3`
_NEXT_PART = re.compile(r" ?[0-9]+(?:[.,][0-9]+)?")


def quantity_at(text: str, start: int, end: int, *, commas_part: bool = False) -> str | None:
    """The whole quantity of which `text[start:end]` holds a part: with its sign, all its digits and its unit.

    With `commas_part`, a comma stands between two numbers, and never inside one.
    """
    touched = [(left, right) for left, right in _spans(text, start, end, commas_part) if left < end and start < right]
    return text[slice(*touched[0])] if len(touched) == 1 else None


def _spans(text: str, start: int, end: int, commas_part: bool) -> Iterator[tuple[int, int]]:
    """Where the quantities around `text[start:end]` start and end."""
    reached = 0
    for run in _NUMERAL.finditer(text, max(start - _LONGEST, 0), end + _LONGEST):
        is_one = not (commas_part and "," in run[0]) and read_quantity(run[0])
        for numeral in [run] if is_one else _PLAIN.finditer(text, *run.span()):  # 1.5,2.5 is a list
            if numeral.start() >= reached and (with_unit := _end_of_unit(text, *numeral.span())):
                reached = with_unit
                yield numeral.start(), reached


def _end_of_unit(text: str, start: int, end: int) -> int | None:
    longest, is_word = end, not text[end - 1].isdigit()
    while (word := _NEXT_WORD.match(text, end)) and not _NEXT_FIELD.match(text, end):
        if not is_unit(word[2]) and (word[1] or is_word or end > longest):  # only 5x takes a unit unknown to us
            break
        end = word.end()
        if read_quantity(text[start:end]):
            longest = end
        if part := _NEXT_PART.match(text, end):  # as in 1m30s
            end = part.end()
    if (is_word and text[longest : longest + 1].isalpha()) or not read_quantity(text[start:longest]):  # `info`
        return None
    return longest


def read_amount(text: str, name: str, unit: str | None) -> int | float:
    """A finite number that a user typed for `name`, in `unit`."""
    if (quantity := read_quantity(text)) is None:
        raise InputError(f"{quoted(name)} needs a number here, and {quoted(text)} is not one.")
    return convert(quantity, name, unit)


def read_duration_s(text: str) -> float:
    """30, 30s, 1.5 min or 1h30m."""
    if (quantity := read_quantity(text)) is None:
        raise InputError(f"{quoted(text)} is not a duration, such as 30s, 10m or 1h30m.")
    if not 0 < (seconds := convert(quantity, "a duration", "s")) <= sys.float_info.max:
        raise InputError("a duration must be above zero, and finite.")
    return float(seconds)
