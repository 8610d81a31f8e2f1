"""How numbers and settings are written: three significant digits, in the unit that reads best."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from unicorn.io.dates import DATE_UNIT, written_date
from unicorn.query.commits import Commits
from unicorn.query.masking import with_aliases
from unicorn.query.space import Choice, Option, Range, Value
from unicorn.query.spec import Query
from unicorn.results import Estimate, Graph, Interval

BASIS_WORDS = {"measured": "measured", "estimated": "estimated", "unidentified": "not identifiable"}
# Units that are shown, smallest first, each with its size in seconds or bytes.
_TIME = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_DECIMAL_BYTES = {"B": 1.0, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12}
_BINARY_BYTES = {"B": 1.0, "KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30, "TiB": 2.0**40}
_LONGEST = 8  # characters
_SYNONYMS = {"µs": "us", "μs": "us", "seconds": "s", "bytes": "B", "KB": "kB"}


def significant(number: float) -> str:
    """`0.0123`, `1.20`, `12,300`; an exponent only where the zeros would be hard to count."""
    if number == 0:
        return "0"
    rounded = f"{number:.2e}"
    return f"{Decimal(rounded):,f}" if 1e-4 <= abs(float(rounded)) < 1e12 else rounded


def percent(fraction: float) -> str:
    return f"{round(fraction * 100):,}%"


def chance(probability: float, runs: int | None = None) -> str:
    """An estimate, so never a certainty. Fewer than two `runs` of what it is about cannot vouch for the last 5%."""
    if probability > 0.95 and runs is not None and runs < 2:
        return "over 95%"
    return "under 1%" if probability <= 0.005 else "over 99%" if probability >= 0.995 else percent(probability)


def chances(interval: Interval) -> str:
    low, high = interval
    return f"{chance(low) if low > 0.005 else '0%'} to {chance(high)}"


def basis(estimate: Estimate) -> str:
    word = BASIS_WORDS[estimate.basis]
    return f"{word}, {count(estimate.runs, 'run')}" if estimate.runs else word


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def joined(names: Sequence[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


@dataclass(frozen=True)
class Figure:
    """A value and its 95% interval, written in one unit."""

    value: str
    interval: str

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})"


def share(fraction: float, interval: Interval) -> Figure:
    """An estimated share is never a flat 100%, and one that passes it by chance is not more than the whole."""
    value, low, high = map(percent, (fraction, *interval))
    if value == "100%" or interval[0] <= 1 < fraction < 1.1:
        value = "about all"
    elif 0 < fraction <= 0.005:
        value = "under 1%"
    return Figure(value, "to within 1%" if low == high else f"{low} to {high}")


def quantity(value: float, unit: str | None) -> str:
    factor, suffix = best_unit(abs(value), unit)
    return significant(value * factor) + suffix


def figure(value: float, interval: Interval, unit: str | None) -> Figure:
    low, high = interval
    # A value that is lost in its interval must not choose the unit: "3 ns, -2,000,000 to 2,000,000 ns".
    factor, suffix = best_unit(max(abs(value), (high - low) / 2), unit)
    return Figure(
        significant(value * factor) + suffix,
        f"{significant(low * factor)} to {significant(high * factor)}{suffix}",
    )


def best_unit(magnitude: float, unit: str | None) -> tuple[float, str]:
    """The factor that converts to the largest unit in which the magnitude is 1 or more, and that unit's suffix."""
    if not unit:
        return 1.0, ""
    known = _SYNONYMS.get(unit, unit)
    sizes = next((sizes for sizes in (_TIME, _DECIMAL_BYTES, _BINARY_BYTES) if known in sizes), None)
    if sizes is None or magnitude == 0:
        return 1.0, f" {unit}"
    # 0.9995 is where three digits round up to 1.00.
    fitting = [name for name, size in sizes.items() if magnitude * sizes[known] >= 0.9995 * size]
    best = fitting[-1] if fitting else next(iter(sizes))
    return sizes[known] / sizes[best], f" {best}"


@dataclass(frozen=True)
class Notation:
    """The units of one campaign's readings, the spellings of its options' values, and which way is better."""

    units: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Option] = field(default_factory=dict)
    directions: Mapping[str, str] = field(default_factory=dict)  # of the objectives

    @classmethod
    def of(cls, graph: Graph | None = None, query: Query | None = None) -> Notation:
        units = {node.name: node.unit for node in graph.nodes if node.unit} if graph else {}
        return (
            cls({**query.units, **units}, with_aliases(query).space.options, query.objectives) if query else cls(units)
        )

    def quantity(self, reading: str, value: float) -> str:
        return quantity(value, self.units.get(reading))

    def figure(self, reading: str, value: float, interval: Interval) -> Figure:
        return figure(value, interval, self.units.get(reading))

    def estimate(self, reading: str, estimate: Estimate) -> Figure:
        return self.figure(reading, estimate.value, estimate.interval)

    def change(self, reading: str, estimate: Estimate) -> Figure:
        written = self.estimate(reading, estimate)
        return Figure("+" * (estimate.value > 0) + written.value, written.interval)

    def is_worse(self, reading: str, difference: float) -> bool:
        """False also where no direction is known."""
        return difference != 0 and self.directions.get(reading) == ("minimize" if difference > 0 else "maximize")

    def level(self, name: str, value: Value) -> str:
        """A value of an option, or of a reading, which is rounded."""
        if self.units.get(name) == DATE_UNIT and isinstance(value, float):
            return written_date(value)
        is_reading = isinstance(value, float) and name not in self.options
        return self.quantity(name, float(value)) if is_reading else self.setting(name, value)

    def setting(self, name: str, value: Value) -> str:
        """An option's value, as people copy it. Only a long fraction that was drawn from a range is rounded."""
        option = self.options.get(name)
        if isinstance(option, Range) and not option.step and isinstance(value, float) and len(str(value)) > _LONGEST:
            size = min(abs(value), option.high - option.low) or abs(value)
            return str(round(value, max(3 - math.floor(math.log10(size)), 0))).removesuffix(".0")
        if isinstance(option, Commits):
            return option.short(value)
        if isinstance(option, Choice) and value in option.spellings:
            return option.spell(value)
        if isinstance(value, bool):
            return str(value).lower()
        return str(value) or '""'
