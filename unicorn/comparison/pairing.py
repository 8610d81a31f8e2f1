"""Which configuration of B is which of A, whatever the order of rows, columns and parameters."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unicorn.comparison.sides import Settings, Side
from unicorn.data.arrays import Indices
from unicorn.data.tables.spellings import truth_of, usual_spellings
from unicorn.io.quantities import read_quantity
from unicorn.io.units import dimension_of, scaled, units_like
from unicorn.query.space import Choice

COMMANDS = ("command", "cmd")  # options whose values are command lines
LEAST_SAMPLED = 8  # configurations a side, for a table to count as a sample
_PROGRAM_FOLDER = re.compile(r"^\S*[/\\]")
_PARTS = re.compile(r"[^\W_]+(?:\.\d+)*|\S")  # a version, such as 3.12, is one part


class Pair(NamedTuple):
    """The runs of one configuration."""

    settings: dict[str, str]
    first: Indices
    second: Indices


@dataclass(frozen=True)
class Pairing:
    pairs: Sequence[Pair]
    only_first: Mapping[Settings, Indices]
    only_second: Mapping[Settings, Indices]  # spelled as A spells them
    renamed: Mapping[str, str]
    is_sampled: bool  # the sides are samples of one system's configurations, and no lists of benchmarks
    missing: Sequence[Settings]  # A's configurations or, of a sample, values that B lacks

    def covers_alike(self) -> bool:
        shared = [tuple(pair.settings.items()) for pair in self.pairs]
        return _cover_alike(_values([*shared, *self.only_first]), _values([*shared, *self.only_second]))


def pair_up(first: Side, second: Side) -> Pairing:
    first_values, second_values = _values(first.configurations), _values(second.configurations)
    renamed: dict[str, str] = {}
    spellings = {}
    for name in first_values.keys() & second_values.keys():
        if name.casefold() in COMMANDS or all(_are_programs(name, values) for values in (first_values, second_values)):
            renamed |= (found := renamed_commands(first_values[name], second_values[name]))
            spellings[name] = {new: old for old, new in found.items()}
        elif name == "procs" and first.is_suite and len(first_values[name]) == len(second_values[name]) == 1:
            # Go puts the number of processors in every name.
            (old,), (new,) = first_values[name], second_values[name]
            renamed |= {f"procs={old}": f"procs={new}"} if old != new else {}
            spellings[name] = {new: old}
        else:
            spellings[name] = _same_values(second_values[name], first_values[name])
    # An option that only one campaign has was at its default in the other.
    defaults = {
        (name, option.spell(option.default))
        for side, other in ((first, second_values), (second, first_values))
        for name, option in (side.offered or {}).items()
        if name not in other
    }
    respelled = {
        tuple((name, spellings.get(name, {}).get(text, text)) for name, text in settings): runs
        for settings, runs in second.configurations.items()
    }
    unpaired = {frozenset(settings) - defaults: settings for settings in respelled}
    pairs, only_first = [], {}
    for settings, runs in first.configurations.items():
        if (partner := unpaired.pop(frozenset(settings) - defaults, None)) is None:
            only_first[settings] = runs
        else:
            pairs.append(Pair(dict(settings), runs, respelled[partner]))
    only_second = {settings: respelled[settings] for settings in unpaired.values()}
    second_values = _values(respelled)
    is_sampled = first.offered is not None or second.offered is not None
    if not first.is_suite and min(len(only_first), len(only_second)) > max(len(pairs), LEAST_SAMPLED - 1):
        is_sampled |= not _lacking(first_values, second_values) and _cover_alike(first_values, second_values)
    missing = _lacking(first_values, second_values, second, defaults) if is_sampled else list(only_first)
    return Pairing(pairs, only_first, only_second, dict(sorted(renamed.items())), is_sampled, missing)


def _cover_alike(first: Mapping[str, Sequence[str]], second: Mapping[str, Sequence[str]]) -> bool:
    """Whether the sides' values overlap for every option, so that a model can tell the side's effect from theirs."""

    def overlap(one: Sequence[str], other: Sequence[str]) -> bool:
        numbers = [[_number(text) for text in texts] for texts in (one, other)]
        if not set(one).isdisjoint(other) or any(map(math.isnan, (*numbers[0], *numbers[1]))):
            return not set(one).isdisjoint(other)
        return any(min(own) <= np.median(others) <= max(own) for own, others in (numbers, numbers[::-1]))

    return first.keys() == second.keys() and all(overlap(first[name], second[name]) for name in first)


def _are_programs(name: str, values: Mapping[str, Sequence[str]]) -> bool:
    """Whether the option holds the paths that the commands start with, as in `-L bin ./old/app '{bin} -j 2'`."""
    programs = {command.partition(" ")[0] for command in values.get("command", ())}
    return all("/" in text and text in programs for text in values[name])


def _values(configurations: Iterable[Settings]) -> dict[str, list[str]]:
    values = defaultdict(list)
    for name, text in dict.fromkeys(setting for settings in configurations for setting in settings):
        values[name].append(text)
    return dict(values)


def _lacking(
    first: Mapping[str, Sequence[str]],
    second: Mapping[str, Sequence[str]],
    side: Side | None = None,
    defaults: Iterable[tuple[str, str]] = (),
) -> list[Settings]:
    """A's values that B's campaign does not offer or, of a table, its words that B does not have."""
    lacking: list[Settings] = []
    for name, texts in first.items():
        had = {*second.get(name, ()), *(text for own, text in defaults if own == name)}
        option = side.offered.get(name) if side and side.offered else None
        if isinstance(option, Choice):
            offered = [option.spell(value) for value in option.values]
            had |= {*offered, *_same_values(offered, texts).values()}
        elif option and option.amounts:
            had |= {text for text in texts if option.amounts.number(text) is not None}
        elif name in second:
            had |= {text for text in texts if not math.isnan(_number(text))}
        lacking += (((name, text),) for text in texts if text not in had)
    return lacking


def renamed_commands(first: Collection[str], second: Collection[str]) -> dict[str, str]:
    """From A's spelling to B's, where the partner is beyond doubt, as `./new/app -j 2` is that of `./old/app -j 2`.

    What tells one side's commands apart is never taken for a new name, so `app decode` is not paired with `app verify`
    while `app encode` stands beside them.
    """
    if len(first) == len(second) == 1:
        (old,), (new,) = first, second
        return {old: new} if old != new and _are_alike(old.split(), new.split()) else {}
    readings = [_matches(*({text: _PROGRAM_FOLDER.sub("", text) for text in side} for side in (first, second)))]
    if set(first).isdisjoint(second):
        for split in (str.split, _PARTS.findall):
            readings.append(_matches(_masked(first, second, split), _masked(second, first, split)))
    return max(readings, key=len)


def _are_alike(old: list[str], new: list[str]) -> bool:
    """The same arguments, or half of the words in common."""
    return old[1:] == new[1:] or 2 * (Counter(old) & Counter(new)).total() >= max(len(old), len(new))


def _masked(
    commands: Collection[str], others: Collection[str], split: Callable[[str], list[str]]
) -> dict[str, Hashable]:
    """Each command with a blank for the words that name its side: all its commands have them, and no other does."""
    words = {command: split(command) for command in commands}
    own = set.intersection(*map(set, words.values())) if words else set()
    own -= {word for other in others for word in split(other)}
    return {
        command: tuple(None if word in own else word for word in parts)
        for command, parts in words.items()
        if not own.issuperset(parts)
    }


def _matches(first: Mapping[str, Hashable], second: Mapping[str, Hashable]) -> dict[str, str]:
    """Each text, to another that has its key, where one text of each side has that key."""
    first_uses, second_uses = Counter(first.values()), Counter(second.values())
    partners = {key: text for text, key in second.items() if first_uses[key] == second_uses[key] == 1}
    return {text: partners[key] for text, key in first.items() if partners.get(key, text) != text}


def _same_values(texts: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """From a text to the known one that it means, as 1.0 means 1, yes true, and 1024 KiB 1 MiB."""
    unknown, unused = set(texts) - set(known), set(known) - set(texts)
    if not unknown or not unused:
        return {}
    usual = usual_spellings(dict.fromkeys([*known, *texts], 1))
    matches = _matches(*({text: _meaning(text, usual[text]) for text in side} for side in (texts, known)))
    return {text: partner for text, partner in matches.items() if text in unknown and partner in unused}


def _meaning(text: str, usual: str) -> Hashable:
    if (truth := truth_of(text)) is not None:
        return float(truth)
    if "_" in text or not (quantity := read_quantity(text)) or not math.isfinite(quantity.number):
        return usual
    if not quantity.unit:
        return float(quantity.number)
    units = units_like(quantity.unit) if dimension_of(quantity.unit) else []
    return (scaled(quantity, units[0]), units[0]) if units else usual


def _number(text: str) -> float:
    """NaN for a word."""
    meaning = _meaning(text, text) if text[-1:].isdigit() else None
    return meaning if isinstance(meaning, float) else math.nan
