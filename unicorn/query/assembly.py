"""The option space: a query's options, over those of its ready system, with the rules between them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from unicorn.errors import InputError
from unicorn.io.hints import quoted, suggestion
from unicorn.query.commits import Commits
from unicorn.query.conditions import parse_condition
from unicorn.query.document import Place
from unicorn.query.expressions import Rule
from unicorn.query.feasibility import find_conflict
from unicorn.query.options import build_option, has_domain, is_inferred, redefined, value_of, with_default
from unicorn.query.placeholders import mentions
from unicorn.query.ready import Ready
from unicorn.query.scalars import Scalar
from unicorn.query.schema import Source
from unicorn.query.space import Choice, Option, Space
from unicorn.query.systems import CommandSystem, System, TableSystem

_GROUPED = re.compile(r"(?<![\w.])[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![\w.])")
_RESERVED = {"trial_dir": "the placeholder for the trial's folder", "status": "the column of a trial's outcome"}


def build_space(
    query: Source, ready: Ready | None, system: System, units: Mapping[str, str], inferred: Mapping[str, Option]
) -> Space:
    """`inferred` holds what a table shows for the options that are only named; nothing, before it is read."""
    offered = _defined(ready, units) if ready else {}
    options = _narrowed(query, ready, offered, system, units) if ready else _defined(query, units)
    _check_options(options, query, ready, system)
    for name in options.keys() & inferred.keys():
        if is_inferred(options[name]) or isinstance(options[name], Commits):
            options[name] = _with_written_default(inferred[name], query, ready)
    # A ready system's rules may speak of values that the query has left out.
    vocabulary = {name: _with_values_of(option, offered.get(name)) for name, option in options.items()}

    def rule(text: str, place: Place) -> Rule:
        with place.blamed():
            return parse_condition(text, vocabulary, units)

    whens = _whens(query, ready)
    for name, (text, place) in whens.items():
        options[name] = replace(options[name], when=rule(text, place))
    places = {
        rule(text, place := source.place.at("constraints", index)): place
        for source in filter(None, (ready, query))
        for index, text in enumerate(source.file.constraints)
    }
    space = Space(options, tuple(places), _dependency_order(options, whens))
    if conflict := find_conflict(space, list(places)):
        listed = " together with ".join(quoted(rule.text) for rule in conflict)
        raise places[conflict[-1]].error(f"this is impossible: no configuration satisfies {listed}.")
    return space


def refuse_split_numbers(query: Source, text: str) -> None:
    """YAML reads [500, 1,000] as three values."""
    lines = text.splitlines()
    for name, block in (query.file.options or {}).items():
        place = query.option_place(name).at("values")
        written = ",".join(scalar.text for scalar in block.values or ())
        for listed in re.findall(r"\[([^\[\]]*)\]", lines[place.line - 1]):
            found = _GROUPED.search(listed)
            if found and listed.replace(" ", "") == written and (", " in listed or ",0" in found[0]):
                raise place.error(
                    f"in a list, a comma ends a value. Write {found[0].replace(',', '')} for one number, "
                    f"or {found[0].replace(',', ', ')} for several."
                )


def fixed_options(query: Source, ready: Source | None) -> frozenset[str]:
    """The ready system's options that stay at their default, since the query lists others."""
    if ready is None or query.file.options is None:
        return frozenset()
    return frozenset(ready.file.options or ()) - frozenset(query.file.options)


def _defined(source: Source, units: Mapping[str, str]) -> dict[str, Option]:
    blocks = source.file.options or {}
    return {
        name: build_option(name, block, source.option_place(name), units.get(name)) for name, block in blocks.items()
    }


def _narrowed(
    query: Source, ready: Ready, offered: Mapping[str, Option], system: System, units: Mapping[str, str]
) -> dict[str, Option]:
    if query.file.options is None:
        return dict(offered)
    options = {name: _at_default(option) for name, option in offered.items()}
    marked = {name for name, block in (ready.file.options or {}).items() if block.guarantees}
    for name, block in query.file.options.items():
        place = query.option_place(name)
        if name not in offered and not (isinstance(system, CommandSystem) and mentions(system, name)):
            raise place.error(f"the ready system has no option {quoted(name)}.{suggestion(name, offered)}")
        if name in offered and not has_domain(block):
            options[name] = with_default(offered[name], block.default, place.at("default"), units.get(name))
        else:
            unit, own = units.get(name), offered.get(name)
            options[name] = redefined(own, block, place, unit) if own else build_option(name, block, place, unit)
            if (name in marked or (name in ready.added and block.values is None)) and block.default is None:
                options[name] = _with_default_of(offered[name], options[name])
    return options


def _with_default_of(ready: Option, option: Option) -> Option:
    """Listing `[off, full]` would otherwise make the defaults, and every start that builds on them, give up safety."""
    try:
        return replace(option, default=value_of(option, Scalar.bare(ready.spell(ready.default))))
    except InputError:  # the query does not offer it
        return option


def _with_written_default(option: Option, query: Source, ready: Source | None) -> Option:
    for source in filter(None, (ready, query)):
        if block := (source.file.options or {}).get(option.name):
            option = with_default(option, block.default, source.option_place(option.name).at("default"))
    return option


def _at_default(option: Option) -> Option:
    if is_inferred(option):
        return option
    if isinstance(option, Choice):
        return replace(option, values=(option.default,))
    return Choice(option.name, (option.default,), option.default, amounts=option.amounts)


def _with_values_of(option: Option, other: Option | None) -> Option:
    if not isinstance(option, Choice) or not isinstance(other, Choice):
        return option
    values = tuple(dict.fromkeys((*option.values, *other.values)))
    return replace(
        option,
        values=values,
        spellings={**other.spellings, **option.spellings},
        amounts=option.amounts or other.amounts,
    )


def _check_options(options: Mapping[str, Option], query: Source, ready: Ready | None, system: System) -> None:
    if not options and not isinstance(system, TableSystem):
        raise query.place.at("options").error("there is nothing to vary. Add `options`, such as `threads: [1, 2, 4]`.")
    for name, option in options.items():
        place = (query if ready is None or name in (query.file.options or ()) else ready).option_place(name)
        if name in _RESERVED:
            raise place.error(f"{quoted(name)} is {_RESERVED[name]}. Give the option another name.")
        if is_inferred(option) and not isinstance(system, TableSystem) and not (ready and name in ready.added):
            raise place.error(
                f"{quoted(name)} needs values, such as [1, 2, 4], or a range, such as {{min: 1, max: 9}}."
            )


def _whens(query: Source, ready: Source | None) -> dict[str, tuple[str, Place]]:
    whens = {}
    fixed = fixed_options(query, ready)
    for source in filter(None, (ready, query)):
        for name, block in (source.file.options or {}).items():
            if block.when is not None and name not in fixed:
                whens[name] = (block.when, source.option_place(name).at("when"))
            elif has_domain(block):  # a new definition replaces the ready one whole
                whens.pop(name, None)
    return whens


def _dependency_order(options: Mapping[str, Option], whens: Mapping[str, tuple[str, Place]]) -> tuple[str, ...]:
    reads = {name: sorted(option.when.names) for name, option in options.items() if option.when}
    try:
        return tuple(name for name in TopologicalSorter(reads).static_order() if name in reads)
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise whens[cycle[0]][1].error(f"`when` goes in a cycle: {' depends on '.join(cycle)}.") from None
