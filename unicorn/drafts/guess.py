"""The role of each column of a plain table, as a person would guess it from the names and the values."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from unicorn.data.tables.options import FEW_NUMBERS, MOST_WORDS
from unicorn.data.tables.readings import MOST_CATEGORIES
from unicorn.drafts.columns import Column, Kind, combinations
from unicorn.drafts.settings import chances_of_being_set
from unicorn.query.questions import Direction
from unicorn.store.export import BOOKKEEPING

DOUBTFUL = (0.2, 0.8)  # chances of being an option
SIGNED_LEANING = 5.0  # log odds; where signs mark the objectives, the other columns are meant as options
MOST_COMPARED = 30  # options, for the checks that take them in pairs
_RESTATES = "only a name for other options' values"


@dataclass
class Guess:
    options: list[Column] = field(default_factory=list)
    objectives: dict[Column, Direction] = field(default_factory=dict)
    context: list[Column] = field(default_factory=list)
    events: list[Column] = field(default_factory=list)
    left_out: dict[Column, str] = field(default_factory=dict)  # with the reason
    blocked: dict[Column, Column] = field(default_factory=dict)  # times, each with the option that it gives away
    doubtful: list[Column] = field(default_factory=list)  # between option and event
    rivals: list[Column] = field(default_factory=list)  # of the objective


def guess_roles(columns: Sequence[Column], options: Sequence[Column], objectives: Mapping[Column, Direction]) -> Guess:
    """`options` and `objectives` are those that the user named, if any."""
    guess = Guess(list(options), dict(objectives))
    signed = {c: c.header.sign for c in columns if c.header.sign and c.kind is Kind.NUMBERS and c not in options}
    free = _set_aside(guess, columns, is_signed=bool(signed))
    guess.objectives = guess.objectives or signed
    guess.left_out |= {column: _RESTATES for column in free if _names_a_grid(column, free)}
    free = [column for column in free if column not in guess.objectives and column not in guess.left_out]
    chain = sorted([*free, *guess.options, *guess.objectives], key=lambda column: column.place)
    chances = dict(zip(chain, chances_of_being_set(chain, SIGNED_LEANING * bool(signed)), strict=True)) if chain else {}
    chances |= dict.fromkeys(signed, 0.0)
    if not guess.objectives:
        _choose_objective(guess, free, chances)
    free = [column for column in free if column not in guess.objectives]
    settings = _without_restated(guess, [column for column in free if chances[column] > 0.5])
    if options:
        guess.context += settings  # they still differ between runs
    else:
        guess.options = settings or _last_resort(guess, free, chances)
        guess.doubtful = [column for column in free if DOUBTFUL[0] < chances[column] < DOUBTFUL[1]]
        guess.doubtful += [column for column in guess.options if not settings and column not in guess.doubtful]
    for column in free:
        if column not in (*guess.options, *guess.context, *guess.left_out):
            _place_reading(guess, column)
    guess.doubtful = [column for column in guess.doubtful if column in guess.options or column in guess.events]
    guess.context.sort(key=lambda column: column.place)
    return guess


def _set_aside(guess: Guess, columns: Sequence[Column], *, is_signed: bool) -> list[Column]:
    """Gives their roles to the columns that are neither set nor measured, and returns the others."""
    names = Counter(column.header.text for column in columns)
    is_export = names.keys() >= set(BOOKKEEPING)
    subjects = {c.header.subject for c in columns if c.kind is Kind.NUMBERS and not c.header.is_side_statistic}
    has_readings = any(c.header.prominence and not c.header.is_side_statistic for c in columns)
    free = []
    for column in columns:
        header, is_words = column.header, column.kind is Kind.WORDS
        if column in guess.options or column in guess.objectives or column.count < 2:
            continue
        is_beside = header.subject in subjects if header.subject else has_readings
        if names[header.text] > 1 and header.text:
            guess.left_out[column] = "named twice"
        elif is_signed and header.text.endswith(("X", "!")):
            guess.left_out[column] = "marked X or !"
        elif is_signed and header.sign:
            free.append(column)
        elif column.kind is Kind.UNCLEAR_TIMES:
            guess.left_out[column] = "dates that are not clear; write them as 2024-01-31"
        elif column.kind is Kind.TIMES:
            _place_time(guess, column)
        elif is_export and header.text in BOOKKEEPING:
            guess.left_out[column] = "bookkeeping"
        elif column.is_place and column.repeats and column.count <= MOST_CATEGORIES:
            guess.context.append(column)
        elif _labels_runs(column):
            guess.left_out[column] = "names or numbers of runs"
        elif is_words and (header.is_remark or column.count > MOST_WORDS):
            guess.left_out[column] = "free text"
        elif (
            not is_words and not _is_designed(column) and (header.is_spread or (header.is_side_statistic and is_beside))
        ):
            guess.left_out[column] = "the spread of a reading"
        else:
            free.append(column)
    return free


def _labels_runs(column: Column) -> bool:
    header = column.header
    if column.kind is Kind.WORDS:
        is_unique = len(column.uses) > 0.8 * column.uses.sum() and (column.count > FEW_NUMBERS or header.is_label)
    else:
        is_unique = column.counts_up and header.setting_odds <= 0 and not header.prominence
    return is_unique or column.numbers_runs or column.is_place


def _is_designed(column: Column) -> bool:
    """Few values, each about as often: `sigma` or `max_size` as a setting."""
    return bool(len(column.uses) > 1 and column.uses.min() >= max(3, column.uses.mean() / 2))


def _place_time(guess: Guess, column: Column) -> None:
    if any(other.kind is Kind.TIMES for other in guess.context):
        guess.left_out[column] = "a second time"
    else:
        guess.context.append(column)


def _choose_objective(guess: Guess, free: Sequence[Column], chances: Mapping[Column, float]) -> None:
    """The reading that is most named like one. Among equals it is the last, as people write tables."""
    numeric = [column for column in free if column.kind is Kind.NUMBERS]
    readings = [column for column in numeric if chances[column] <= 0.5]
    readings = readings or sorted(numeric, key=lambda column: (chances[column], -column.place))[:1]
    if not readings:
        return
    fullest = max(column.uses.sum() for column in readings)

    def merit(column: Column) -> tuple[int, ...]:
        header = column.header
        is_aside = header.is_fault_count or header.is_surrounding
        brevity = -header.qualifiers if header.prominence == 3 else 0
        return 2 * column.uses.sum() >= fullest, header.prominence, not is_aside, brevity

    best = max(readings, key=lambda column: (merit(column), column.header.centrality, column.place))
    guess.objectives = {best: best.header.direction or "minimize"}
    least = min(best.header.prominence, 3)
    guess.rivals = [c for c in reversed(readings) if c is not best and c.header.prominence >= least]


def _without_restated(guess: Guess, settings: list[Column]) -> list[Column]:
    """A column that only restates others, such as a configuration's name, would make their effects inseparable."""
    if len(settings) > MOST_COMPARED:
        return settings
    for column in reversed(settings.copy()):
        others = [other for other in (*guess.options, *settings) if other is not column]
        parts = [other for other in others if other.follows([column])] if column.header.is_label else []
        if parts and column.follows(parts):
            guess.left_out[column] = _RESTATES
            settings.remove(column)
        elif column.kind is Kind.NUMBERS and _is_derived(column, [o for o in others if o.place < column.place]):
            settings.remove(column)
    return settings


def _names_a_grid(column: Column, columns: Sequence[Column]) -> bool:
    """Whether each of its words stands for one cell in a full grid of other columns."""
    if column.kind is not Kind.WORDS or len(columns) > MOST_COMPARED:
        return False
    parts = [other for other in columns if other.count < column.count and other.follows([column])]
    return len(parts) > 1 and column.follows(parts) and math.prod(part.count for part in parts) == column.count


def _is_derived(column: Column, earlier: Sequence[Column]) -> bool:
    """Whether two options give it, as with their product, and neither does alone."""
    return any(
        column.follows(pair)
        and 2 * combinations(pair) <= len(column.values)
        and combinations(pair) >= 0.8 * pair[0].count * pair[1].count > 4
        and not any(column.follows([one]) for one in pair)
        for pair in itertools.combinations([other for other in earlier if other.repeats], 2)
    )


def _last_resort(guess: Guess, free: Collection[Column], chances: Mapping[Column, float]) -> list[Column]:
    """A table with no other option compares its hosts, commits or named rows, or else sweeps its first column."""
    named = [c for c in (*guess.context, *guess.left_out) if c.kind is Kind.WORDS and c.count <= MOST_WORDS]
    counting = [c for c in guess.left_out if c.counts_up and not c.numbers_runs]
    tests: list[Callable[[Column], bool]] = [lambda c: c.repeats, lambda c: not c.numbers_runs]
    choices = [*(c for test in tests for c in named if test(c) and not c.header.is_remark), *counting]
    choices += sorted((c for c in free if not c.header.prominence), key=lambda column: -chances[column])
    for column in choices[:1]:
        guess.left_out.pop(column, None)
        guess.context = [other for other in guess.context if other is not column]
    return choices[:1]


def _place_reading(guess: Guess, column: Column) -> None:
    header = column.header
    is_twin = any(
        (header.is_statistic or objective.header.is_statistic) and header.subject in ((), objective.header.subject)
        for objective in guess.objectives
    )
    if is_twin:
        guess.left_out[column] = "another statistic of the objective"
    elif header.is_surrounding and not column.has_strays:
        guess.context.append(column)
    else:
        guess.events.append(column)
