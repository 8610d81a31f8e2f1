"""A query for a table of past runs. Where its format does not say what each column is, the draft guesses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from unicorn.data.axes import ChoiceAxis
from unicorn.data.tables.dates import is_in_time_order
from unicorn.data.tables.options import infer_option, option_codes
from unicorn.data.tables.reading import read_table
from unicorn.data.tables.sieve import Sieve
from unicorn.data.tables.table import Roles, Table
from unicorn.drafts import writing
from unicorn.drafts.columns import Column, Kind, has_trend, read_columns, run_in_blocks
from unicorn.drafts.command import Flags
from unicorn.drafts.guess import Guess, guess_roles
from unicorn.drafts.history import draft_history
from unicorn.errors import InputError
from unicorn.query.questions import Direction
from unicorn.query.space import Choice

MOST_SHOWN = 8  # names in a comment
MOST_MISSING = 0.5  # the share of runs that an option may cost, since a row without it is left out


def draft_table(path: Path, written_path: str, flags: Flags) -> str:
    table = read_table(path, [*flags.options, *flags.objectives])
    roles = table.roles
    aims = flags.objectives or (roles.objectives if roles else {})
    typed = {table.require(name): name for name in (*aims, *flags.options)}
    sieve = Sieve.of(table, typed)
    columns = read_columns(sieve, typed)
    options = [columns[table.require(name)] for name in flags.options]
    objectives = {columns[table.require(name)]: direction for name, direction in aims.items()}
    if roles:
        if not flags.objectives:
            objectives |= {c: c.header.direction for c in objectives if c.name in roles.guessed and c.header.direction}
        guess = Guess(options or _varied(table, roles, columns, objectives), objectives)
    else:
        guess = guess_roles(list(columns.values()), options, objectives)
    if not guess.objectives:
        raise InputError(f"No column of {path} looks like a reading that varies. Name one with --minimize NAME.")
    if roles and not guess.options:
        raise InputError(
            f"{path} holds one configuration, so no option varies. Give two such files to `unicorn compare`."
        )
    if not guess.options and any(column.kind is Kind.TIMES for column in columns.values()):
        return draft_history(path, written_path, next(iter(guess.objectives)).name, None)
    if not guess.options:
        raise InputError(f"No column of {path} looks like an option that varies. Name them with --option NAME.")
    has_gaps = roles is None or roles.unset is None  # else the reader fills them
    conditions = _conditions(sieve, guess, is_free=not (options or roles)) if has_gaps else {}
    _free_from_time(table, guess)
    events = None if roles else _listed_events(guess)
    units = {column.name: column.header.unit for column in (*guess.objectives, *(events or ())) if column.header.unit}
    units = {**(roles.units if roles else {}), **units}
    lines = [
        *([] if roles else ["# The columns' roles are guesses. Correct any that is wrong."]),
        "system:",
        f"  table: {writing.string(written_path)}",
        "  randomized: true  # the tool set the options"
        if roles
        else "  randomized: false  # true if the options were assigned at random, and not by load or by people",
        "",
        *_options(guess, conditions),
        *_objectives(guess, () if flags.objectives else _unsure_directions(guess, roles)),
        *([] if roles else [*_context(table, guess), _events(events), *_unused(guess)]),
        *([f"units: {writing.mapping(units)}"] if units else []),
        "",
        "ask:",
        *map(writing.question, flags.ask or [f"rank causes of {writing.named(c.name)}" for c in guess.objectives]),
    ]
    return "\n".join(lines) + "\n"


def _varied(
    table: Table, roles: Roles, columns: Mapping[int, Column], objectives: Mapping[Column, Direction]
) -> list[Column]:
    named = (columns.get(place) for place in sorted(map(table.require, roles.options)))
    return [column for column in named if column and column not in objectives and column.count > 1]


def _conditions(sieve: Sieve, guess: Guess, *, is_free: bool) -> dict[Column, str]:
    """The `when` of each option whose cells are empty exactly where another option has certain values."""
    gapped = [option for option in guess.options if option.uses.sum() < len(option.values)]
    whole = [option for option in guess.options if option not in gapped]
    conditions: dict[Column, str] = {}
    for option in sorted(gapped, key=lambda option: -option.uses.sum()):
        tried = ((parent, _condition(sieve, option, parent)) for parent in (*whole, *conditions) if parent.repeats)
        parent, found = next((pair for pair in tried if pair[1]), (option, None))
        if found:  # a parent that is itself inactive takes its default, which might meet the condition
            conditions[option] = f"{conditions[parent]} and {found}" if parent in conditions else found
        elif is_free and len(guess.options) > 1 and option.uses.sum() < (1 - MOST_MISSING) * len(option.values):
            guess.options.remove(option)
            guess.left_out[option] = "mostly empty"
    return conditions


def _condition(sieve: Sieve, option: Column, other: Column) -> str | None:
    is_set = option.levels >= 0
    if np.isin(other.levels[is_set], other.levels[~is_set]).any():
        return None
    table = sieve.table
    choice, _ = infer_option(other.name, table, other.place, sieve.kept)
    if not isinstance(choice, Choice):
        return None
    codes = option_codes(choice, table, other.place)[sieve.ok & (table.words(option.place).codes >= 0)]
    values = [ChoiceAxis(choice).decode(code) for code in np.unique(codes)]
    return writing.among(choice, values)


def _options(guess: Guess, conditions: Mapping[Column, str]) -> Iterator[str]:
    if doubtful := [column for column in guess.doubtful if column in guess.options]:
        yield f"# Did you set {_names(doubtful)}? What was measured is no option, but an event."
    if doubtful := [column for column in guess.doubtful if column in guess.events]:
        yield f"# Did you set {_names(doubtful)}? Then it is an option, and no event."
    if not conditions:
        yield f"options: {writing.listed(column.name for column in guess.options)}"
        return
    yield "options:"
    for column in guess.options:
        when = {"when": conditions[column]} if column in conditions else {}
        yield f"  {writing.scalar(column.name)}: {writing.mapping(when)}"


def _unsure_directions(guess: Guess, roles: Roles | None) -> list[Column]:
    return [c for c in guess.objectives if c.header.direction is None and (not roles or c.name in roles.guessed)]


def _objectives(guess: Guess, unsure: Iterable[Column]) -> Iterator[str]:
    if guess.rivals:
        yield f"# Is this what matters? It could also be {_names(guess.rivals, 'or')}."
    for column in unsure:
        is_less, other = guess.objectives[column] == "minimize", ("minimize", "maximize")
        yield f"# Is {'less' if is_less else 'more'} of {_names([column])} better? If not, write {other[is_less]}."
    yield f"objectives: {writing.mapping({column.name: way for column, way in guess.objectives.items()})}"


def _context(table: Table, guess: Guess) -> Iterator[str]:
    for time, option in guess.blocked.items():
        use = "only serves to check for drift" if is_in_time_order(table) else "is left out"
        yield f"# {_names([option])} was run one value after another, so {_names([time])} {use}."
        yield "# Did anything else change between those blocks? Then make it context."
    if guess.context:
        yield f"context: {writing.listed(column.name for column in guess.context)}  # what nobody sets"
    else:
        yield "# context: [load, host]  # columns that nobody sets"


def _free_from_time(table: Table, guess: Guess) -> None:
    """Where options were run in blocks, time stays context only for a trend that the check for drift would miss."""
    for time in [column for column in guess.context if column.kind is Kind.TIMES]:
        if (option := run_in_blocks(time, guess.options)) and (
            is_in_time_order(table) or not any(has_trend(time, guess.options, c) for c in guess.objectives)
        ):
            guess.context.remove(time)
            guess.blocked[time] = option


def _listed_events(guess: Guess) -> list[Column] | None:
    """None where the default serves: every other column of numbers. Unlike a listed one, that may hold a stray word."""
    strays = [column for column in guess.events if column.has_strays]
    must_exclude = any(column.is_numeric for column in (*guess.left_out, *guess.blocked))
    if not must_exclude and (strays or not any(column.header.unit for column in guess.events)):
        return None
    guess.left_out |= dict.fromkeys(strays, "words among its numbers")
    return [column for column in guess.events if column.kind is Kind.NUMBERS and column not in strays]


def _events(events: Sequence[Column] | None) -> str:
    if events is None:
        return "# Every other column of numbers is an event, which may explain how an option acts."
    return f"events: {writing.listed(column.name for column in events)}  # readings that may explain how an option acts"


def _unused(guess: Guess) -> Iterator[str]:
    for reason in dict.fromkeys(guess.left_out.values()):
        if named := [column for column, why in guess.left_out.items() if why == reason and column.name]:
            yield f"# Not used: {_names(named)} ({reason})."


def _names(columns: Sequence[Column], conjunction: str = "and") -> str:
    names = [writing.scalar(column.name) for column in columns[:MOST_SHOWN]]
    *first, last = [*names, f"{len(columns) - MOST_SHOWN} more"] if len(columns) > MOST_SHOWN else names
    return f"{', '.join(first)} {conjunction} {last}" if first else last
