"""Units, and exact conversion between them."""

from __future__ import annotations

import math
import re
import sys
import unicodedata
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

from unicorn.errors import InputError
from unicorn.io.hints import nearest, quoted, slip_of


@dataclass(frozen=True)
class Quantity:
    number: int | float
    unit: str = ""


@dataclass(frozen=True)
class _Unit:
    dimension: str
    size: Fraction


def _table() -> dict[str, _Unit]:
    rows: list[tuple[str, str, Fraction | int]] = [
        ("time", "ns nsec nsecs nanos nanosecond nanoseconds", Fraction(1, 10**9)),
        ("time", "ps picosecond picoseconds", Fraction(1, 10**12)),
        ("time", "us µs μs usec usecs micros microsecond microseconds", Fraction(1, 10**6)),
        ("time", "ms msec msecs millis millisecond milliseconds", Fraction(1, 10**3)),
        ("time", "s sec secs second seconds", 1),
        ("time", "m min mins minute minutes", 60),
        ("time", "h hr hrs hour hours", 3600),
        ("time", "d day days", 86400),
        ("size", "B byte bytes", 1),
        ("size", "bit bits", Fraction(1, 8)),
        ("size/time", "bps", Fraction(1, 8)),
        ("share", "% percent", Fraction(1, 100)),
        ("share", "fraction ratio", 1),
        ("count/time", "Hz rps qps tps iops fps", 1),
        ("count/time", "rpm", Fraction(1, 60)),
    ]
    for power, (prefix, word) in enumerate(zip("kMGT", ("kilo", "mega", "giga", "tera"), strict=True), start=1):
        rows += [
            ("size", f"{prefix}B {word}byte {word}bytes", 1000**power),
            ("size", f"{prefix.upper()}iB", 1024**power),
            ("size", f"{prefix}Byte {prefix}Bytes", 1024**power),  # as iperf, ab and GNU time mean them
            ("size", f"{prefix}bit {prefix}bits", Fraction(1000**power, 8)),
            ("size/time", f"{prefix}bps", Fraction(1000**power, 8)),
            ("count/time", f"{prefix}Hz", 1000**power),
        ]
    return {name: _Unit(dimension, Fraction(size)) for dimension, names, size in rows for name in names.split()}


_UNITS = _table()
_FOLDED = {name.casefold(): unit for name, unit in _UNITS.items()}
# As in 12k requests. Before a size they are powers of 1024, as du, ls and java mean them.
_POWERS = {"k": 1, "K": 1, "M": 2, "G": 3, "T": 4}
_MULTIPLES = {name: 1000**power for name, power in _POWERS.items()} | {f"{n}i": 1024**p for n, p in _POWERS.items()}
# Letter case is free, except where it could change the meaning: Mb may be bits, and MBps bytes.
_AMBIGUOUS = re.compile(r"[KMGT]b|[kKMGT]?Bps|mHz")
_PREFIXES = {"n": -3, "u": -2, "µ": -2, "μ": -2, "m": -1, "": 0} | _POWERS
# Labels that programs print after a space, with whichever prefix suits the number.
_SCALED_LABEL = re.compile(r"[uµμmkKMGT]?(?:J|Wh?|Bps)|[kKMGT](?:b|(?i:(?:fl|i)?ops?|[pqrt]ps))|(?i:flops|pps)")
_COUNTED = re.compile(
    r"([kKMG]?)(?i:(?:req|request|op|operation|tx|txn|transaction|msg|message|row|item|frame|it|iter|iteration|call)s?"
    r"|quer(?:y|ies))|1?"
)


def same_unit(unit: str, known: str) -> bool:
    return _find(unit) == _find(known)


def dimension_of(unit: str) -> str | None:
    """Such as `time`, `size`, `share` or `count/time`. None for a label that we do not know."""
    return found.dimension if (found := _find(unit)) else None


def is_unit(word: str) -> bool:
    """Whether the word after a number belongs to it."""
    return bool(_find(word) or _SCALED_LABEL.fullmatch(word))


def prefix_factor(given: str, wanted: str) -> Fraction | None:
    """Between two labels that differ only in their prefix, such as kJ and J, or Gb/s and Mb/s."""
    for (one, power), (other, other_power) in product(_PREFIXES.items(), repeat=2):
        label = given.removeprefix(one)
        if label and given == one + label and wanted == other + label:
            return Fraction(1000) ** (power - other_power)
    return None


def units_like(unit: str) -> list[str]:
    """The names of the units that this one converts to, without those made with a slash."""
    return [name for name, known in _UNITS.items() if known.dimension == dimension_of(unit)]


def check_unit(unit: str) -> None:
    """Any name may be a unit, such as J or USD, except a slip for one that we know."""
    _refuse_ambiguous(unit)
    if _find(unit) is None and (meant := slip_of(unit, _UNITS)):
        raise InputError(f"unknown unit {quoted(unit)}. Did you mean {quoted(meant)}?")


def scaled(quantity: Quantity, unit: str | None) -> int | float | None:
    """The quantity in `unit`, or None where it does not convert. A bare number stays as it is."""
    if (factor := _factor(quantity.unit, unit or "")) is None:
        return None
    if factor == 1 or not math.isfinite(quantity.number):
        return quantity.number
    exact = Fraction(str(quantity.number)) * factor
    if abs(exact) > sys.float_info.max:
        return math.copysign(math.inf, quantity.number)
    return int(exact) if exact.denominator == 1 else float(exact)


def convert(quantity: Quantity, name: str, unit: str | None) -> int | float:
    """What a user typed for `name`, in that one's `unit`. Refuses what gives no finite number."""
    is_size = quantity.unit in ("m", "g", "t") and dimension_of(unit or "") == "size"  # as java takes them
    number = scaled(Quantity(quantity.number, quantity.unit.upper()) if is_size else quantity, unit)
    written = f"{quantity.number}{quantity.unit}"
    if number is not None and math.isfinite(number):
        return number
    if number is not None:
        raise InputError(f"{quoted(name)} needs a finite number, and {written} is not one.")
    _refuse_ambiguous(quantity.unit.partition("/")[0])
    if unit is None:
        raise InputError(
            f"{quoted(name)} has no unit, so {written} cannot be converted. Say which unit it "
            f"is reported in under the `units` key, as in `units: {{{name}: {quantity.unit}}}`, or give a bare number."
        )
    if _find(quantity.unit) is None:
        meant = nearest(quantity.unit, [unit, *units_like(unit)], cutoff=0.5) or unit
        raise InputError(f"unknown unit {quoted(quantity.unit)}. Did you mean {quoted(meant)}?")
    raise InputError(f"{quoted(name)} is in {unit}, and {quantity.unit} cannot be converted to that.")


def _refuse_ambiguous(unit: str) -> None:
    """The nearest spelling would be wrong by a factor."""
    if unit == "mHz":
        raise InputError("'mHz' may mean millihertz or megahertz. Give the number in Hz, or in MHz if it is mega.")
    if _AMBIGUOUS.fullmatch(unit):
        prefix, period = unit[0] * (unit[0] != "B"), "/s" * unit.endswith("ps")
        raise InputError(f"{quoted(unit)} may mean bytes or bits. Write {prefix}B{period} or {prefix}bit{period}.")


def _factor(given: str, wanted: str) -> Fraction | None:
    if not given or given == wanted:
        return Fraction(1)
    source, target = _find(given), _find(wanted)
    amount, slash, period = given.partition("/")
    if not amount or amount in _MULTIPLES:  # it counts whatever the wanted unit does: 5/min of tokens/s, 512M of bytes
        counted = wanted.partition("/")[0]
        if target and target.dimension.startswith("size") and amount:
            source = _find(f"{amount[0]}iB{slash}{period}")
        elif not slash and (target is None or "/" in target.dimension):
            return Fraction(_MULTIPLES[amount])
        elif "/" in wanted and _find(counted) is None and (each := _find(counted + slash + period)):
            source = _Unit(each.dimension, each.size * _MULTIPLES.get(amount, 1))
    return source.size / target.size if source and target and source.dimension == target.dimension else None


def _find(name: str) -> _Unit | None:
    amount, slash, period = (part.strip() for part in unicodedata.normalize("NFKC", name).partition("/"))
    if not slash:
        if amount in _MULTIPLES:
            return _Unit("count", Fraction(_MULTIPLES[amount]))
        return None if _AMBIGUOUS.fullmatch(amount) else _FOLDED.get(amount.casefold())
    if period and (each := _COUNTED.fullmatch(period)) and not each[1]:  # ns/op is a time
        return _find(amount)
    bottom = None if "/" in period else _find(period)
    if bottom is None:
        return None
    # An unknown word converts only to itself, since it may hide a factor.
    counted = _COUNTED.fullmatch(amount)
    other = _Unit("count", Fraction(_MULTIPLES.get(counted[1], 1))) if counted else _Unit(amount, Fraction(1))
    top = _find(amount) or other
    return _Unit(f"{top.dimension}/{bottom.dimension}", top.size / bottom.size)
