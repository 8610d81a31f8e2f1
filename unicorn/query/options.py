"""One option from its block, and a written value as one of an option's values."""

from __future__ import annotations

import math
from dataclasses import replace
from fractions import Fraction

from unicorn.errors import InputError
from unicorn.io.hints import quoted, suggestion
from unicorn.query.document import Place
from unicorn.query.scalars import Scalar
from unicorn.query.schema import OptionBlock
from unicorn.query.space import Choice, Option, Range, Value

NO_DEFAULT = ""  # of an option whose values come from a table's data
_RANGE_KEYS = ("min", "max", "step", "log", "whole")


def has_domain(block: OptionBlock) -> bool:
    return block.values is not None or not block.model_fields_set.isdisjoint(_RANGE_KEYS)


def is_inferred(option: Option) -> bool:
    """Whether its values are left to a table's data."""
    return isinstance(option, Choice) and not option.values


def build_option(name: str, block: OptionBlock, place: Place) -> Option:
    """The option without its `when`, which needs all the others."""
    option: Option
    if block.values is not None:
        for key in _RANGE_KEYS:
            if key in block.model_fields_set:
                raise place.at(key).error(f"`{key}` belongs to a range, and cannot stand beside `values`.")
        option = _choice(name, block.values, place.at("values"))
    elif has_domain(block):
        option = _range(name, block, place)
    else:
        option = Choice(name, (), NO_DEFAULT)
    return with_default(option, block.default, place.at("default"))


def with_default(option: Option, default: Scalar | None, place: Place) -> Option:
    with place.blamed():
        return option if default is None else replace(option, default=value_of(option, default))


def find_value(option: Choice, written: Scalar) -> Value | None:
    """Spelling comes first, so that an unquoted 3.10 finds the word "3.10"."""
    by_spelling = (value for value in option.values if option.spell(value) == written.text)
    meaning = Scalar.bare(written.text).value
    return next(by_spelling, next((value for value in option.values if value == meaning), None))


def value_of(option: Option, written: Scalar) -> Value:
    """The option's own value that `written` stands for."""
    if isinstance(option, Range):
        return _in_range(option, written)
    if is_inferred(option):
        return written.value
    if (value := find_value(option, written)) is None:
        raise InputError(not_a_value(option, written))
    return value


def not_a_value(option: Choice, written: Scalar) -> str:
    spellings = [option.spell(value) for value in option.values]
    # Between numbers, likeness of spelling means nothing: list them all.
    hint = suggestion(written.text if written.number is None else "", spellings)
    return f"{quoted(written.text)} is not a value of {quoted(option.name)}.{hint}"


def _choice(name: str, written: list[Scalar], place: Place) -> Choice:
    if not written:
        raise place.error("the list of values is empty.")
    seen: dict[Value, Scalar] = {}
    for index, scalar in enumerate(written):
        if (twin := seen.get(scalar.text) or seen.get(scalar.value)) is not None:
            if twin.text == scalar.text:
                raise place.at(index).error(f"{quoted(scalar.text)} is listed twice.")
            raise place.at(index).error(
                f"{twin.text} and {scalar.text} are equal as values. "
                f'To keep them apart, make them words: "{twin.text}", "{scalar.text}".'
            )
        seen[scalar.value] = seen[scalar.text] = scalar
    spellings = {scalar.value: scalar.text for scalar in written if scalar.text != str(scalar.value)}
    return Choice(name, tuple(scalar.value for scalar in written), written[0].value, spellings=spellings)


def _range(name: str, block: OptionBlock, place: Place) -> Range:
    if block.min is None or block.max is None:
        raise place.error("a range needs both `min` and `max`.")
    written = [scalar for scalar in (block.min, block.max, block.step) if scalar is not None]
    numbers = [scalar.number for scalar in written if scalar.number is not None]
    integral = all(number == int(number) for number in numbers)
    if block.whole and not integral:
        raise place.at("whole").error("a range of whole numbers needs a whole `min`, `max` and `step`.")
    # 1e6 is whole; 1.0 asks for fractions.
    whole = integral and all("." not in scalar.text for scalar in written) if block.whole is None else block.whole
    low, high, *steps = (int(number) if whole else float(number) for number in numbers)
    step = steps[0] if steps else None
    if low >= high:
        raise place.at("min").error(
            f"`min` ({block.min.text}) must be below `max` ({block.max.text}). For one value, write [{block.min.text}]."
        )
    if not math.isfinite(float(high) - float(low)):
        raise place.error("the range is too wide to compute with.")
    if block.log and low <= 0:
        raise place.at("log").error("a logarithmic range needs a `min` above zero.")
    if step is not None and not 0 < Fraction(str(step)) <= Fraction(str(high)) - Fraction(str(low)):
        raise place.at("step").error("`step` must be above zero, and no larger than `max` minus `min`.")
    return Range(name, low, high, default=low, whole=whole, log=block.log, step=step)


def _in_range(option: Range, written: Scalar) -> Value:
    number = Scalar.bare(written.text).number
    problem = f"{quoted(written.text)} is not a value of {quoted(option.name)}, which takes"
    if number is None or not option.low <= number <= option.high:
        raise InputError(f"{problem} numbers from {option.low} to {option.high}.")
    if option.whole and number != int(number):
        raise InputError(f"{problem} whole numbers. For fractions, write its `min` as {option.low}.0.")
    if option.step is not None:
        steps = (Fraction(str(number)) - Fraction(str(option.low))) / Fraction(str(option.step))
        if abs(steps - round(steps)) > 1e-9:
            raise InputError(f"{problem} {option.low} plus multiples of {option.step}.")
    return int(number) if option.whole else float(number)
