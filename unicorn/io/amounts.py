"""Sizes and durations as a program's settings spell them: 512m, 64kB, 1gb, 250ms.

Unlike readings, settings count in 1024s whatever their spelling, as in the JVM, PostgreSQL, MySQL, nginx and Docker.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Literal, TypeAlias

from unicorn.errors import InputError
from unicorn.io.units import Quantity, dimension_of, scaled

Dimension: TypeAlias = Literal["size", "time"]

DIMENSIONS: tuple[Dimension, ...] = ("size", "time")
AMOUNT = r"([0-9]{1,30}(?:\.[0-9]{1,30})?|\.[0-9]{1,30})( ?[^\W\d_]{1,12})"
_SIZE = re.compile(r"(?:([kmgt])(i?))?(b|bytes?)?", re.IGNORECASE)
_PREFIXES = ("", "k", "m", "g", "t")


def suffix_of(text: str) -> str | None:
    """With the space before it, if it has one. None if the text is no size or duration."""
    found = re.fullmatch(AMOUNT, text)
    return found[2] if found and dimensions_of(found[2]) else None


def dimensions_of(suffix: str) -> set[Dimension]:
    """Both, for `m`."""
    return {dimension for dimension in DIMENSIONS if unit_size(suffix, dimension)}


def unit_size(suffix: str, dimension: Dimension, base: int = 1024) -> Fraction | None:
    """In bytes or seconds."""
    suffix = suffix.strip()
    if dimension == "time":
        return Fraction(str(scaled(Quantity(1, suffix), "s"))) if dimension_of(suffix) == "time" else None
    if not suffix or not (found := _SIZE.fullmatch(suffix)):
        return None
    return Fraction(1024 if found[2] else base) ** _PREFIXES.index((found[1] or "").lower())


@dataclass(frozen=True)
class Amounts:
    """How one option spells its values. Its numbers count the first suffix."""

    suffixes: tuple[str, ...]  # the smallest first
    dimensions: tuple[Dimension, ...]  # both while `m` may be either, which matters only beside another unit
    base: int = 1024
    ends: tuple[str, ...] = ()  # of a range, which keep the spelling that they were given

    @classmethod
    def of(cls, texts: Sequence[str], base: int = 1024) -> Amounts | None:
        """None unless all that start with a digit are sizes, or all durations. Zero needs no unit."""
        suffixes = [suffix_of(text) for text in texts if text != "0" and re.match(r"[0-9.]", text)]
        known = list(dict.fromkeys(filter(None, suffixes)))
        dimensions = tuple(each for each in DIMENSIONS if all(each in dimensions_of(suffix) for suffix in known))
        letters = {suffix.strip().lower() for suffix in known}
        if not known or None in suffixes or not dimensions or {"b", "m"} <= letters:  # 7B beside 350M is billions
            return None
        return cls(tuple(sorted(known, key=lambda s: unit_size(s, dimensions[0], base) or 0)), dimensions, base)

    @property
    def unit(self) -> str:
        return self.suffixes[0].strip()

    def size(self, dimension: Dimension | None = None) -> Fraction:
        """Of `unit`, in bytes or seconds."""
        return unit_size(self.unit, dimension or self.dimensions[0], self.base) or Fraction(1)

    def multiples(self) -> list[int]:
        """How many of `unit` each suffix is, or 0 if that is no whole number."""
        sizes = ((unit_size(suffix, self.dimensions[0], self.base) or 0) / self.size() for suffix in self.suffixes)
        return [int(size) if size.denominator == 1 else 0 for size in sizes]

    def number(self, value: object) -> int | float | None:
        """How many of `unit` it is, in whichever unit it is written. None for a word or a bare number."""
        return _number(self, str(value))

    def absolute(self, value: object) -> float | None:
        """In bytes or seconds."""
        return None if (number := self.number(value)) is None else float(number * self.size())

    def spell(self, number: float) -> str:
        """In the largest unit that needs no fraction, since few programs take 1.5g."""
        if end := next((text for text in self.ends if self.number(text) == number), None):
            return end
        for suffix, multiple in reversed(list(zip(self.suffixes, self.multiples(), strict=True))):
            if multiple and number % multiple == 0:
                return f"{int(number) // multiple}{suffix}"
        return f"{Decimal(str(number)):f}{self.suffixes[0]}"

    def between(self, low: str, high: str) -> Amounts:
        """For a range. It gains the units between its own that a program which takes these must take too."""
        first, last = self.suffixes[0], self.suffixes[-1]
        space, dimension = " " * last.startswith(" "), self.dimensions[0]
        if dimension == "time":
            others = [f"{space}ms", f"{space}s"] if self.unit in ("ns", "us", "ms") else []
        else:
            prefixed = [suffix.strip().lower() for suffix in self.suffixes if unit_size(suffix, "size") != 1]
            if len({suffix[1:] for suffix in prefixed}) > 1:
                raise InputError(
                    f"{' and '.join(prefixed)} may count in 1000s or in 1024s, as they differ in Redis. "
                    "Spell the units of a range alike, such as 64m and 1g, or 64mb and 1gb."
                )
            # Not kilo, which may be kB or KB.
            others = [space + letter + last.strip()[1:] for letter in ("MG" if last.strip()[0].isupper() else "mg")]
        sizes = {unit_size(suffix, dimension, self.base) or 0: suffix for suffix in (*others, *self.suffixes)}
        least, most = (unit_size(suffix, dimension, self.base) or 0 for suffix in (first, last))
        suffixes = tuple(sizes[size] for size in sorted(sizes) if least <= size <= most)
        return replace(self, suffixes=suffixes, ends=(low, high))


@lru_cache(maxsize=2**14)  # constraints ask thousands of times a trial
def _number(amounts: Amounts, text: str) -> int | float | None:
    if not (found := re.fullmatch(AMOUNT, text)):
        return 0 if text in ("0", "0.0") else None
    for dimension in amounts.dimensions:
        if size := unit_size(found[2], dimension, amounts.base):
            exact = Fraction(found[1]) * size / amounts.size(dimension)
            return int(exact) if exact.denominator == 1 else float(exact)
    return None
