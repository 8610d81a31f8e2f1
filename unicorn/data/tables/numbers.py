"""Many cells as quantities at once, and the decimal mark that they show."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.query.quantities import NUMBER, Mark, grouping_pattern, number_pattern, read_quantity
from unicorn.query.units import Quantity, units_like

OTHER_MARK: dict[Mark, Mark] = {".": ",", ",": "."}
_SAMPLED_CELLS = 1000
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_UNIT = r"[A-Za-zµμ%/]"  # a class of all letters would take longer to compile than to match
_DURATION = rf"^(?:[0-9.,]+ ?(?:{'|'.join(units_like('s'))}) ?){{2,4}}$|^[0-9]+:[0-9:.,]+$"  # 1m30s, 0:01:30
_CURRENCIES = ("$", "€", "£")


class Quantities(NamedTuple):
    """One entry a text."""

    numbers: Floats  # NaN for a text that is no quantity
    codes: Indices  # places in `units`
    units: list[str]  # the first is empty, for a bare number


def matches(texts: pa.Array | pa.ChunkedArray, pattern: str) -> Mask:
    found: Mask = pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(zero_copy_only=False)
    return found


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


def decimal_mark(columns: Iterable[pa.ChunkedArray], likelier: Mark, *, by_size: bool) -> Mark | None:
    """The mark that most columns prove by a number such as 0,5. None where none does: 1,234 proves nothing.

    With `by_size`, a column in which one mark evidently parts thousands also speaks for the other.
    """
    proofs: dict[Mark, int] = {likelier: 0, ".": 0, ",": 0}
    signs = dict(proofs)
    for column in (column for column in columns if pa.types.is_string(column.type)):
        texts = pc.utf8_trim_whitespace(column.slice(0, _SAMPLED_CELLS).combine_chunks())
        for mark in proofs:
            proofs[mark] += proves(texts, mark)
            signs[mark] += by_size and thousands_signs(texts, OTHER_MARK[mark]) > 1
    votes = proofs if any(proofs.values()) else signs
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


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
