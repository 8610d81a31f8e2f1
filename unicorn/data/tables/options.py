"""An option's column: the values that it shows, and its cells as the option's codes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.data.axes import ChoiceAxis
from unicorn.data.tables.spellings import about_spellings, mixes_truths, plain, truth_of, usual_spellings
from unicorn.data.tables.table import Table, Words
from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.io.quantities import read_number, read_quantity
from unicorn.io.units import dimension_of, scaled
from unicorn.query.space import Choice, Option, Range, Value, number_of

FEW_NUMBERS = 12  # always a list
MOST_LISTED_NUMBERS = 64  # a list too, if the rows repeat them
REPEATS = 4
MOST_WORDS = 200
LOG_SPAN = 100  # largest over smallest

_TRUTH = {"true": True, "false": False}
_HAS_UNIT = r"[A-Za-zµμ%$€£][^0-9]*$|[:$€£]"


def infer_option(
    name: str, table: Table, column: int, rows: Mask, most_words: int = MOST_WORDS
) -> tuple[Option, list[str]]:
    """The option that these rows show, and where it may not be what their author meant. One must have a value."""
    numbers = table.numbers(column)
    present = numbers.values[rows & np.isfinite(numbers.values)]
    distinct, counts = np.unique(present, return_counts=True)
    is_listed = len(distinct) <= max(FEW_NUMBERS, min(MOST_LISTED_NUMBERS, len(present) // REPEATS))
    if not is_listed and not numbers.is_word[rows].any():
        return _range(name, distinct, distinct[counts == counts.max()]), []
    words = table.words(column)
    uses, meanings = words.tally(rows), _meanings(table, column, words)[0]
    usual = {} if table.roles else _usual(uses, meanings)  # a tool spells a value in one way
    with_units = set(compress(words, words.matching(_HAS_UNIT)))
    tally, spellings = Counter[Value](), dict[Value, str]()
    are_truths = mixes_truths(usual)
    for text, used in uses.most_common():
        value = bool(truth_of(text)) if are_truths else meanings[usual.get(text, text)]
        tally[value] += used
        if isinstance(value, bool):
            spellings[value] = str(value).lower()
        elif not isinstance(value, str) and text in with_units:
            spellings.setdefault(value, text)
    if len(tally) > most_words:
        raise InputError(
            f"{table.describe(column, int((rows & numbers.is_word).argmax()))}, so the option's values are words. "
            f"It has {len(tally):,}, and the limit is {most_words}. Give {quoted(name)} its values or a range."
        )
    if are_truths and not {"true", "false"} & set(map(plain, usual)):
        spellings = {bool(truth_of(text)): text for text in usual.values()}
    values = tuple(sorted(tally, key=lambda value: (isinstance(value, str), value)))
    option = Choice(name, values, max(values, key=tally.__getitem__), spellings=spellings)
    return option, [*_notes(option, meanings, with_units), *about_spellings(name, usual)]


def _usual(uses: Mapping[str, int], meanings: Mapping[str, Value]) -> dict[str, str]:
    are_truths = mixes_truths(uses)
    return usual_spellings({t: used for t, used in uses.items() if are_truths or isinstance(meanings[t], str | bool)})


def _notes(option: Choice, meanings: Mapping[str, Value], with_units: set[str]) -> Iterator[str]:
    name, words = quoted(option.name), [value for value in option.values if isinstance(value, str)]
    if words and len(option.values) > 2 * len(words):
        yield (
            f"{name} has words among its numbers, such as {quoted(words[0])}, so its values count as unordered. "
            "To leave such rows out, list its values."
        )
    spellings: dict[Value, str] = {}
    for text, meaning in meanings.items():
        is_bare = isinstance(meaning, float) and text not in with_units
        if is_bare and (other := spellings.setdefault(meaning, text)) != text:
            yield f"{other} and {text} count as one value of {name}. To keep them apart, list them in quotes."
            return


def count_values(table: Table, column: int) -> int:
    """How many different values a column has, however they are spelled. Many are only counted as texts."""
    if len(texts := table.words(column).texts) > MOST_WORDS or not len(texts):
        return len(texts)
    option, _ = infer_option("", table, column, np.ones(len(table), bool))
    return len(option.values) if isinstance(option, Choice) else len(texts)


def unit_of(option: Option, table: Table, column: int) -> str:
    """Of its values. Empty if they are words, or bare numbers."""
    if option.amounts:
        return ""
    if isinstance(option, Range):
        return table.numbers(column).unit
    return _meanings(table, column, table.words(column))[1] if option.ordered else ""


def option_numbers(option: Option, table: Table, column: int) -> Floats:
    """The cells as the option counts. Among sizes or durations, a bare number is in its column's unit."""
    if option.amounts is None:
        return table.numbers(column).values
    words, unit = table.words(column), table.numbers(column).unit
    texts = (text if read_number(text) is None else text + unit for text in words)
    return words.spread([number_of(option, text) for text in texts])


def option_codes(option: Option, table: Table, column: int) -> Floats:
    """NaN for a cell that is empty, or holds a value that the option does not offer."""
    if isinstance(option, Range):
        return _within(option, option_numbers(option, table, column))
    words, axis = table.words(column), ChoiceAxis(option)
    meanings, unit = _meanings(table, column, words)
    spelled = {option.spell(value): value for value in option.values}
    # A cell finds a value however either is typed, unless two values would then be one.
    alike = _by_key(option, [_likeness(value, unit) for value in option.values])
    truths = [truth_of(str(value)) for value in option.values]
    if None in truths:  # 1 is no `on` beside 2 and 4
        truths = [truth if isinstance(v, str | bool) else None for v, truth in zip(option.values, truths, strict=True)]
    as_true = _by_key(option, truths)
    values = [
        spelled.get(text, alike.get(_likeness(meaning, unit), as_true.get(truth_of(text))))
        for text, meaning in meanings.items()
    ]
    if option.amounts:  # 1024m finds 1g
        counted = _by_key(option, [number_of(option, value) for value in option.values])
        values = [
            counted.get(number_of(option, text)) if v is None else v for v, text in zip(values, meanings, strict=True)
        ]
    return words.spread([math.nan if value is None else axis.encode(value) for value in values])


def _by_key(option: Choice, keys: Sequence[Value | None]) -> dict[Value | None, Value]:
    counts = Counter(keys)
    return {key: value for key, value in zip(keys, option.values, strict=True) if key is not None and counts[key] == 1}


def _meanings(table: Table, column: int, words: Words) -> tuple[dict[str, Value], str]:
    """What each text stands for, and the unit of those that are numbers."""
    numbers, unit = table.numbers_among(words, column)
    has_unit = words.matching(_HAS_UNIT) & np.isfinite(numbers)
    # 720p beside 4K is a name, 7B beside 350M is no size, and 4_128 is two numbers.
    if has_unit.any() and (np.isnan(numbers).any() or (unit and not dimension_of(unit)) or _are_billions(words)):
        numbers, unit = np.where(has_unit, math.nan, numbers), ""
    numbers = np.where(words.matching("_"), math.nan, numbers)
    return {text: _value(text, number) for text, number in zip(words, numbers.tolist(), strict=True)}, unit


def _are_billions(words: Words) -> bool:
    return bool(words.matching(r"[0-9][bB]$").any() and not words.matching(r"(?i)[kmg]i?b$").any())


def _value(text: str, number: float) -> Value:
    if math.isnan(number):
        return _TRUTH.get(text.lower(), text)
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def _likeness(value: Value, unit: str) -> Value:
    if not isinstance(value, str):
        return float(value)
    quantity = None if "_" in value or "," in value else read_quantity(value)
    if quantity and math.isfinite(quantity.number) and (number := scaled(quantity, unit)) is not None:
        return float(number)
    return _TRUTH.get(plain(value), plain(value))


def _range(name: str, distinct: Floats, commonest: Floats) -> Range:
    whole = bool((distinct == np.round(distinct)).all())
    ends_and_default = (distinct[0], distinct[-1], commonest[len(commonest) // 2])
    low, high, default = (int(number) if whole else float(number) for number in ends_and_default)
    # Values spread evenly from 1 to 1000 span decades too, but few of them lie in the lower ones.
    log = low > 0 and high >= LOG_SPAN * low and float(np.median(distinct)) < (low + high) / 4
    return Range(name, low, high, default, whole=whole, log=log)


def _within(option: Range, numbers: Floats) -> Floats:
    offered = (option.low <= numbers) & (numbers <= option.high)
    if step := option.step or float(option.whole):
        steps = (numbers - option.low) / step
        offered &= np.abs(steps - np.round(steps)) < 1e-6
    return np.where(offered, numbers, math.nan)
