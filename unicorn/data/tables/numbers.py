"""A column's texts as numbers: their quantities, the decimal mark that they show, and one unit for all."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unicorn.data.arrays import Floats, Indices
from unicorn.data.tables.spellings import matches
from unicorn.io.quantities import NUMBER, Mark, grouping_pattern, number_pattern, read_quantity
from unicorn.io.units import Quantity, dimension_of, scaled, units_like

OTHER_MARK: dict[Mark, Mark] = {".": ",", ",": "."}
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_UNIT = r"[A-Za-zµμ%/]"  # a class of all letters would take longer to compile than to match
_DURATION = rf"^(?:[0-9.,]+ ?(?:{'|'.join(units_like('s'))}) ?){{2,4}}$|^[0-9]+:[0-9:.,]+$"  # 1m30s, 0:01:30
_CURRENCIES = ("$", "€", "£")
_NEAR = 10  # a bare number within this factor of the others shares their unit


class Quantities(NamedTuple):
    """One entry a text."""

    numbers: Floats  # NaN for a text that is no quantity
    codes: Indices  # places in `units`
    units: list[str]  # the first is empty, for a bare number


def read_quantities(texts: pa.Array, mark: Mark) -> Quantities:
    """As `read_quantity` reads each. A spreadsheet also writes (17) for -17, and $5."""
    texts = _plain(texts)
    parts = pc.extract_regex(texts, rf"^(?P<digits>{number_pattern(mark)})\s*(?P<rest>[^0-9]{{0,24}})$")
    digits = pc.replace_substring_regex(pc.struct_field(parts, "digits"), grouping_pattern(mark), "")
    digits = pc.replace_substring(pc.replace_substring(digits, ",", "."), "−", "-")
    digits = pc.if_else(matches(digits, f"^{NUMBER}$"), digits, None)
    rests = pc.struct_field(parts, "rest").dictionary_encode()
    ones = [*map(_one_of, rests.dictionary.to_pylist()), Quantity(math.nan)]
    places = rests.indices.fill_null(-1).to_numpy()
    units = list(dict.fromkeys(["", "s", *(one.unit for one in ones)]))
    code_of = {unit: code for code, unit in enumerate(units)}
    numbers = digits.cast(pa.float64()).to_numpy(zero_copy_only=False) * np.array([one.number for one in ones])[places]
    codes = np.array([code_of[one.unit] for one in ones])[places]
    for place in np.flatnonzero(np.isnan(numbers) & matches(texts, _DURATION)).tolist():
        if duration := read_quantity(texts[place].as_py(), mark):
            numbers[place], codes[place] = duration.number, code_of["s"]
    return Quantities(np.where(np.isfinite(numbers), numbers, math.nan), codes, units)


def _plain(texts: pa.Array) -> pa.Array:
    if not pc.all(pc.string_is_ascii(texts)).as_py() and matches(texts, "[！-～]").any():
        texts = pa.array([text and text.translate(_FULL_WIDTH) for text in texts.to_pylist()], pa.string())
    texts = pc.replace_substring_regex(texts, r"^\(\s*([0-9.,$€£].*?)\s*\)$", r"-\1")
    return pc.replace_substring_regex(texts, r"^(-?)([$€£]) ?([0-9.,]+)$", r"\1\3\2")


def _one_of(rest: str) -> Quantity:
    """What follows a number, as a factor and a unit."""
    if (rest := rest.strip()) in _CURRENCIES:
        return Quantity(1, rest)
    return read_quantity(f"1 {rest}") or Quantity(math.nan)


def decimal_marks(columns: Iterable[pa.ChunkedArray], delimiter: str) -> tuple[tuple[Mark, ...], bool]:
    """The marks that a file may use, the likelier first, and whether its columns show one.

    A number such as 0,5 proves a mark, and 1,234 does not. Without a proof, and unless commas part the cells, a column
    in which one mark evidently parts thousands speaks for the other.
    """
    likelier: Mark = "," if delimiter == ";" else "."
    texts, marks = (
        [pc.utf8_trim_whitespace(cells.combine_chunks()) for cells in columns],
        (likelier, OTHER_MARK[likelier]),
    )
    votes = {mark: sum(proves(own, mark) for own in texts) for mark in marks}
    if not any(votes.values()) and delimiter != ",":
        votes = {mark: sum(thousands_signs(own, OTHER_MARK[mark]) > 1 for own in texts) for mark in marks}
    mark, is_known = max(votes, key=votes.__getitem__), any(votes.values())
    return (".",) if is_known and mark == "." else (mark, OTHER_MARK[mark]), is_known


def proves(texts: pa.Array, mark: Mark) -> bool:
    """Whether some text is a number with this decimal mark, and with no other."""
    own, other = (rf"^\(?(?:{number_pattern(tried)})\)?\s*{_UNIT}*$" for tried in (mark, OTHER_MARK[mark]))
    marked = texts.filter(pc.match_substring(texts, mark))
    return bool((matches(marked, own) & ~matches(marked, other)).any())


def thousands_signs(texts: pa.Array, mark: Mark) -> int:
    """How strongly the sizes say that `mark` parts thousands: 0 for not at all, 1 for perhaps, and more for surely.

    1.431 among 415 and 972 is 1431, since decimals would have left some with one or two digits, and few whole.
    """
    is_grouped = matches(texts, rf"^-?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}\s*{_UNIT}*$")
    if not is_grouped.any() or (matches(texts, rf"[0-9][{mark}][0-9]") & ~is_grouped).any():
        return 0
    bare = pc.struct_field(pc.extract_regex(texts, rf"^(?P<whole>[1-9][0-9]*)(?:\s*{_UNIT}+)?$"), "whole")
    wholes = set(bare.cast(pa.float64()).drop_null().to_pylist())
    if not wholes or max(wholes) >= 1000 or len(set(read_quantities(texts, mark).codes[is_grouped])) > 1:
        return 0
    if matches(texts.filter(is_grouped), rf"[{mark}][0-9]00").all():  # nobody writes 1.000 beside 10
        return 2
    hundreds = {whole for whole in wholes if whole >= 100}
    are_limits = len(hundreds) < 3 and all(whole % 10 == 0 or whole == 999 for whole in hundreds)  # such as timeouts
    return 0 if are_limits else len(hundreds)


class ColumnUnits(NamedTuple):
    stated: str = ""  # by the header or the format, for bare numbers
    hinted: str = ""  # by a name such as latency_ms; it counts only where the cells bear it out
    wanted: str = ""  # by the query


def in_one_unit(quantities: Quantities, uses: Indices, known: ColumnUnits) -> tuple[Floats, str]:
    """The numbers and their unit: the wanted one, else the header's, else the commonest. `uses` counts rows.

    NaN for what does not convert, and where it is open which unit a bare number has.
    """
    numbers, codes, units = quantities
    rows = np.bincount(codes, uses * np.isfinite(numbers), len(units))
    written = [unit for fewer, unit in sorted(zip((-rows).tolist(), units, strict=True)) if unit and fewer]
    proper = [unit for unit in written if dimension_of(unit) != "count"]  # the k of 12k is only a factor
    commonest = proper[0] if proper else ""
    if not dimension_of(commonest) and rows[units.index(commonest)] < rows[0]:  # 12 and 13 with a mistyped 1O
        commonest = ""
    is_hinted = commonest and dimension_of(known.hinted) and scaled(Quantity(1, commonest), known.hinted) is not None
    bare = known.stated or known.wanted or (known.hinted if is_hinted else "")
    unit = known.wanted or bare or commonest
    factors = np.array([_factor(own or bare, unit) if rows[code] else 1 for code, own in enumerate(units)], float)
    values = converted(numbers, factors[codes])
    if unit and not bare:
        is_bare, is_marked = (codes == 0) & (values > 0), (codes > 0) & np.isfinite(values)
        if is_bare.any() and is_marked.any() and not _share_unit(values[is_bare], values[is_marked], unit, written):
            values[is_bare if uses[is_bare].sum() <= uses[is_marked].sum() else is_marked] = math.nan
    return values, unit


def converted(numbers: Floats, factors: Floats | float) -> Floats:
    """Rounded, so that 1.1 s is the very same number as 1100 ms."""
    with np.errstate(over="ignore"):
        values: Floats = numbers * factors
    values[~np.isfinite(values)] = math.nan
    changed = np.flatnonzero(np.isfinite(values) & (values != numbers))
    values[changed] = [float(f"{value:.15g}") for value in values[changed].tolist()]
    return values


def _factor(own: str, unit: str) -> float:
    factor = scaled(Quantity(1, own), unit)
    return math.nan if factor is None else factor


def _share_unit(bare: Floats, marked: Floats, unit: str, written: list[str]) -> bool:
    """Not 415 and 972 beside 1.4 s, nor 0.35 beside 40%."""
    if any(scaled(Quantity(1, own), unit) not in (None, 1) for own in written):
        return False
    is_fraction = dimension_of(unit) == "share" and bare.max() <= 1
    return not is_fraction and bool(marked.min() / _NEAR <= np.median(bare) <= marked.max() * _NEAR)
