"""Options, and the configurations that they allow."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from unicorn.io.amounts import Amounts
    from unicorn.query.expressions import Rule

Value: TypeAlias = bool | int | float | str
Config: TypeAlias = Mapping[str, Value]


@dataclass(frozen=True)
class Choice:
    """An option with listed values, in the order written."""

    name: str
    values: tuple[Value, ...]
    default: Value
    when: Rule | None = None
    spellings: Mapping[Value, str] = field(default_factory=dict)  # as written, such as 010 or 3.10
    amounts: Amounts | None = None  # if its words are sizes or durations
    arguments: Mapping[Value, tuple[str, ...]] = field(default_factory=dict)  # of each value, if they are flags

    @cached_property
    def ordered(self) -> bool:
        numbers = [number_of(self, value) for value in self.values]
        return not any(map(math.isnan, numbers)) and len(set(numbers)) == len(numbers)

    def spell(self, value: Value) -> str:
        """The value as it is shown, and as a command line or a file gets it unless it has `arguments`."""
        return self.spellings.get(value, str(value))


@dataclass(frozen=True)
class Range:
    """An option that takes any number from `low` to `high`, or `low` plus a multiple of `step`."""

    name: str
    low: float
    high: float
    default: Value
    whole: bool = False
    log: bool = False
    step: float | None = None
    when: Rule | None = None
    amounts: Amounts | None = None  # if it takes sizes or durations. Its values are then words, such as 512m

    def value(self, number: float) -> Value:
        if self.amounts:
            return self.amounts.spell(round(number) if self.whole else number)
        return round(number) if self.whole else float(number)

    def spell(self, value: Value) -> str:
        """The value as a command line or a file gets it."""
        return str(value)


Option: TypeAlias = Choice | Range


def number_of(option: Option, value: Value) -> float:
    """NaN for a word. A size or a duration counts the option's smallest unit."""
    number = option.amounts.number(value) if option.amounts else value
    return math.nan if number is None or isinstance(number, str) else number


def arguments_of(option: Option) -> Mapping[Value, tuple[str, ...]]:
    """Empty unless its values are flags, each of which is any number of arguments."""
    return option.arguments if isinstance(option, Choice) else {}


def listed_or_ends(option: Option) -> tuple[Value, ...]:
    return option.values if isinstance(option, Choice) else (option.value(option.low), option.value(option.high))


@dataclass(frozen=True)
class Space:
    """Every option, in the order written, and the rules between them."""

    options: Mapping[str, Option]
    constraints: tuple[Rule, ...] = ()
    conditional: tuple[str, ...] = ()  # options with a `when`, each after those that its `when` reads

    def complete(self, partial: Config) -> dict[str, Value]:
        """Give the default to each option that is left out or whose `when` is false."""
        config = {name: partial.get(name, option.default) for name, option in self.options.items()}
        for name in self.conditional:
            if not self.is_active(name, config):
                config[name] = self.options[name].default
        return config

    def is_active(self, name: str, config: Config) -> bool:
        when = self.options[name].when
        return when is None or when.holds(config)

    def allows(self, config: Config) -> bool:
        return all(constraint.holds(config) for constraint in self.constraints)
