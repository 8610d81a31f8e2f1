"""One option from its block, and a written value as one of an option's values."""

from __future__ import annotations

import math
from dataclasses import replace
from fractions import Fraction
from itertools import chain

from unicorn.errors import InputError
from unicorn.io.amounts import Amounts, suffix_of
from unicorn.io.hints import quoted, suggestion
from unicorn.io.quantities import read_amount, read_number
from unicorn.query.commits import Commits, read_commits
from unicorn.query.document import Place
from unicorn.query.scalars import Scalar, joined
from unicorn.query.schema import OptionBlock
from unicorn.query.space import Choice, Option, Range, Value, arguments_of, number_of

NO_DEFAULT = ""  # of an option whose values come from a table's data
_RANGE_KEYS = ("min", "max", "step", "log", "whole")
_LIST_KEYS = ("values", "flag", "flags")
LOG_SPAN = 10  # a range of sizes or durations whose ends are this many times apart is logarithmic


def has_domain(block: OptionBlock) -> bool:
    return not block.model_fields_set.isdisjoint((*_LIST_KEYS, *_RANGE_KEYS, "commits"))


def is_inferred(option: Option) -> bool:
    """Whether its values are left to a table's data."""
    return isinstance(option, Choice) and not option.values


def build_option(name: str, block: OptionBlock, place: Place, unit: str | None = None) -> Option:
    """The option without its `when`, which needs all the others. The system takes bare numbers in `unit`."""
    option: Option
    given = [key for key in (*_LIST_KEYS, *_RANGE_KEYS) if key in block.model_fields_set]
    if block.commits:
        for key in sorted(block.model_fields_set - {"commits"}):
            raise place.at(key).error(f"`{key}` cannot stand beside `commits`.")
        option = read_commits(name, block.commits, place.at("commits"))
    elif given and given[0] in _LIST_KEYS:
        for key in given[1:]:
            role = "belongs to a range" if key in _RANGE_KEYS else "gives the values too"
            raise place.at(key).error(f"`{key}` {role}, and cannot stand beside `{given[0]}`.")
        written = _switch(block.flag, place.at("flag")) if block.flag else block.values or block.flags or []
        option = _choice(name, written, place.at(given[0]))
        option = replace(option, amounts=Amounts.of([scalar.text for scalar in written], block.base))
    elif has_domain(block):
        option = _range(name, block, place, unit)
    else:
        option = Choice(name, (), NO_DEFAULT)
    return with_default(option, block.default, place.at("default"), unit)


def redefined(ready: Option, block: OptionBlock, place: Place, unit: str | None) -> Option:
    """A ready system's option, with the query's values. Where the ready ones are names of flags, these select some."""
    is_named = any(value and joined(flags) != ready.spell(value) for value, flags in arguments_of(ready).items())
    if not (is_named and block.values and isinstance(ready, Choice)) or any(each.arguments for each in block.values):
        return build_option(ready.name, block, place, unit)
    try:
        values = tuple(dict.fromkeys(value_of(ready, scalar) for scalar in block.values))
    except InputError as error:
        raise place.at("values").error(f"{error} Give flags of your own under `flags`.") from None
    return with_default(replace(ready, values=values, default=values[0]), block.default, place.at("default"))


def with_default(option: Option, default: Scalar | None, place: Place, unit: str | None = None) -> Option:
    with place.blamed():
        return option if default is None else replace(option, default=value_of(option, default, unit))


def find_value(option: Choice, written: Scalar) -> Value | None:
    """Spelling comes first, so that an unquoted 3.10 finds the word "3.10"."""
    if isinstance(option, Commits):
        return option.find(written.text)
    by_spelling = (value for value in option.values if option.spell(value) == written.text)
    meaning = Scalar.bare(written.text).value
    by_meaning = (value for value in option.values if value == meaning)
    by_amount = (value for value in option.values if number_of(option, value) == number_of(option, meaning))
    text = written.text if written.arguments is None else written.value
    by_flags = (value for value, flags in option.arguments.items() if joined(flags) == text and value in option.values)
    return next(chain(by_spelling, by_meaning, by_amount, by_flags), None)


def value_of(option: Option, written: Scalar, unit: str | None = None) -> Value:
    """The option's own value that `written` stands for."""
    if not option.amounts and (isinstance(option, Range) or (option.values and option.ordered)):
        written = _in_unit(written, option.name, unit)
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
    hint = suggestion(written.text if written.number is None and not suffix_of(written.text) else "", spellings)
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
    option = Choice(name, tuple(scalar.value for scalar in written), written[0].value, spellings=spellings)
    if all(scalar.arguments is None for scalar in written):
        return option
    arguments = {scalar.value: (scalar.text,) if scalar.arguments is None else scalar.arguments for scalar in written}
    return replace(option, arguments=arguments)


def _switch(flag: Scalar, place: Place) -> list[Scalar]:
    if not flag.arguments:
        raise place.error("give the arguments to pass when it is on, such as --fast.")
    return [Scalar(False, "off", arguments=()), Scalar(True, "on", arguments=flag.arguments)]


def _in_unit(written: Scalar, name: str, unit: str | None) -> Scalar:
    return Scalar.bare(str(read_amount(written.text, name, unit))) if unit and suffix_of(written.text) else written


def _amounts(written: list[Scalar], base: int) -> Amounts | None:
    """Of a range, from its ends and its step."""
    if all(scalar.number is not None for scalar in written):
        return None
    texts = [scalar.text for scalar in written]
    if (amounts := Amounts.of(texts, base)) is None or None in map(amounts.number, texts):
        raise InputError(f"{' and '.join(texts)} must all be sizes, all durations or all bare numbers.")
    return amounts.between(*texts[:2])


def _range(name: str, block: OptionBlock, place: Place, unit: str | None) -> Range:
    if block.min is None or block.max is None:
        raise place.error("a range needs both `min` and `max`.")
    with place.blamed():
        written = [_in_unit(scalar, name, unit) for scalar in (block.min, block.max, block.step) if scalar is not None]
        amounts = _amounts(written, block.base)
    if amounts:
        counts = (s.text.removesuffix(amounts.suffixes[0]) for s in written)  # 1.0s asks for fractions too
        written = [Scalar.bare(text if read_number(text) is not None else str(amounts.number(text))) for text in counts]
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
    is_wide = amounts is not None and step is None and 0 < LOG_SPAN * low <= high
    option = Range(name, low, high, low, whole, block.log if "log" in block.model_fields_set else is_wide, step)
    return replace(option, amounts=amounts, default=amounts.spell(low)) if amounts else option


def _in_range(option: Range, written: Scalar) -> Value:
    amounts = option.amounts
    number = amounts.number(written.text) if amounts else Scalar.bare(written.text).number
    low, high = map(option.value, (option.low, option.high))
    problem = f"{quoted(written.text)} is not a value of {quoted(option.name)}, which takes"
    if number is None or not option.low <= number <= option.high:
        raise InputError(f"{problem} {'values' if amounts else 'numbers'} from {low} to {high}.")
    if option.whole and number != int(number):
        if amounts:
            raise InputError(f"{problem} multiples of 1{amounts.unit}. For others, write its `min` in a smaller unit.")
        raise InputError(f"{problem} whole numbers. For fractions, write its `min` as {option.low}.0.")
    if option.step is not None:
        steps = (Fraction(str(number)) - Fraction(str(option.low))) / Fraction(str(option.step))
        if abs(steps - round(steps)) > 1e-9:
            raise InputError(f"{problem} {low} plus multiples of {option.value(option.step)}.")
    return option.value(number)
