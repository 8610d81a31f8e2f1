"""Guarantees, such as durability, that an option's values give, and the rules that keep a recommendation to them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from unicorn.io.hints import quoted, suggestion
from unicorn.query.document import Place
from unicorn.query.expressions import AnyOf, Compare, Constant, Rule, Test, Variable
from unicorn.query.feasibility import find_conflict
from unicorn.query.options import is_inferred
from unicorn.query.questions import Question
from unicorn.query.scalars import Scalar, canonical
from unicorn.query.schema import Levels, Source
from unicorn.query.space import Choice, Config, Option, Space, Value, listed_or_ends, number_of
from unicorn.query.spec import Guarantee, Query


def build_guarantees(query: Source, ready: Source | None, options: Mapping[str, Option]) -> tuple[Guarantee, ...]:
    """A ready system's marks outlive a new definition of their option. Only a mark of the same name replaces one."""
    marks: dict[tuple[str, str], Guarantee] = {}
    for source in filter(None, (ready, query)):
        for option, block in (source.file.options or {}).items():
            for name, levels in block.guarantees.items():
                place = source.option_place(option).at("guarantees", name)
                amounts = options[option].amounts if option in options else None
                marks[option, name] = mark = replace(_guarantee(name, option, levels, place), amounts=amounts)
                if source is query and option in options:
                    _check_covers(mark, options[option], place)
    known = [name for pair in marks for name in reversed(pair)]
    for index, name in enumerate(waived := query.file.may_give_up):
        if name not in known:
            hint = suggestion(name, known) or " No option has `guarantees`."
            raise query.place.at("may_give_up", index).error(f"unknown guarantee {quoted(name)}.{hint}")
    return tuple(
        replace(mark, is_waived=mark.name in waived or mark.option in waived)
        for mark in marks.values()
        if mark.option in options
    )


def start_of(query: Query, question: Question) -> Config | None:
    """The configuration whose guarantees the answer must keep. None for a question that recommends nothing."""
    if not question.recommends:
        return None
    return query.configuration(question.configurations[0])


def space_for(query: Query, question: Question) -> Space:
    """What the question may try and recommend. The query's own space, where no value is held back."""
    space = query.space
    for rule in kept_by(query, question).values():
        space = replace(space, constraints=(*space.constraints, rule))
    return space


def kept_by(query: Query, question: Question) -> dict[Guarantee, Rule]:
    """Each guarantee that holds some value back from the question, with the rule that does it."""
    if (start := start_of(query, question)) is None:
        return {}
    space, kept = query.space, dict[Guarantee, Rule]()
    constraints = [rule for rule in space.constraints if isinstance(rule, Rule)]
    for guarantee in query.guarantees:
        option = space.options[guarantee.option]
        if guarantee.is_waived:
            continue
        # The defaults may break a constraint. Where one demands a weaker level, the strongest that it allows is kept.
        for floor in (start[option.name], *weaker_values(guarantee, option, start[option.name])):
            if (rule := _at_least(guarantee, option, floor)) is None:
                break
            if space.allows(start) or not find_conflict(space, [*constraints, *kept.values(), rule]):
                kept[guarantee] = rule
                break
    return kept


def weaker_values(guarantee: Guarantee, option: Option, floor: Value) -> list[Value]:
    """Those that give up some of what `floor` gives, the strongest first. Of a range, only its ends are looked at."""
    weaker = [value for value in listed_or_ends(option) if not guarantee.keeps(floor, value)]
    return sorted(weaker, key=guarantee.level, reverse=True)


def _at_least(guarantee: Guarantee, option: Option, floor: Value) -> Rule | None:
    """None where every value is as strong."""
    variable = Variable(option.name)
    test: Test
    if guarantee.direction and not isinstance(option, Choice):
        relation = ">=" if guarantee.direction > 0 else "<="
        test = Compare(Variable(option.name, option.amounts), relation, Constant(number_of(option, floor)))
    else:
        values = option.values if isinstance(option, Choice) else (floor, *guarantee.levels)
        test = AnyOf(tuple(Compare(variable, "==", Constant(v)) for v in values if guarantee.keeps(floor, v)))
    is_enumerated = isinstance(option, Choice) or guarantee.direction
    if is_enumerated and not weaker_values(guarantee, option, floor):
        return None
    return Rule(f"the {guarantee.name} of {option.name} = {option.spell(floor)}", frozenset({option.name}), test)


def _guarantee(name: str, option: str, levels: Levels, place: Place) -> Guarantee:
    if isinstance(levels, str):
        return Guarantee(name, option, direction=1 if levels == "higher" else -1)
    ranks: dict[Value, int] = {}
    for rank, scalar in _ranked(levels):
        if ranks.setdefault(canonical(scalar.value), rank) != rank:
            raise place.at(rank).error(f"{quoted(scalar.text)} stands at two levels.")
    return Guarantee(name, option, ranks)


def _ranked(levels: Sequence[Sequence[Scalar]]) -> Iterator[tuple[int, Scalar]]:
    return ((rank, scalar) for rank, level in enumerate(levels) for scalar in level)


def _check_covers(guarantee: Guarantee, option: Option, place: Place) -> None:
    if not isinstance(option, Choice):
        if not guarantee.direction:
            raise place.error("for a range, say which numbers are safer: `higher` or `lower`.")
    elif not is_inferred(option):
        for value in option.values:
            if not guarantee.places(value):
                raise place.error(
                    f"the value {quoted(option.spell(value))} has no level. List every value, the weakest first."
                )
