"""The columns that say when, where and of what a run was. They are no events, but questions about time need them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.tables.dates import RELEASE_NAME, times_in
from unicorn.data.tables.readings import MOST_CATEGORIES, Readings, counts_rows
from unicorn.data.tables.sieve import Sieve
from unicorn.data.tables.spellings import usual_spellings
from unicorn.errors import InputError
from unicorn.io.dates import DATE_UNIT, ISO_DATE
from unicorn.query.credentials import Secrecy, may_hold_credentials, secrecy_of
from unicorn.query.masking import distinct, mask_for
from unicorn.query.spec import Query

_IDENTIFIER = re.compile(r"\S{1,80}")


def gather_labels(sieve: Sieve, query: Query, named: Mapping[str, int]) -> tuple[Readings, set[int]]:
    """Dates as seconds, and words as categories; and the columns that are dealt with. None, unless a question asks."""
    table, labels, taken = sieve.table, Readings(), set[int]()
    axes = {name for question in query.questions for name in question.axes}
    if not axes and not any(ISO_DATE.search(question.text) for question in query.questions):
        return labels, taken
    names = {column: name for name, column in named.items()}
    measured = {*(query.events or ()), *(name for question in query.questions for name in question.readings)}
    for column, header in enumerate(table.names):
        name = names.get(column, header)
        is_other = name in query.space.options or name in query.objectives or column in sieve.status_columns
        is_doubled = column not in names and (name in named or table.names.count(header) > 1)
        if is_other or is_doubled or not name or not table.is_plain(column):
            continue
        seconds = None
        with suppress(*() if column in names else (InputError,)):  # dates that nobody asked about can stay words
            seconds = times_in(table, column)
        is_set = bool(RELEASE_NAME.search(name) or (table.roles and header in table.roles.options))
        if seconds is not None:
            labels.values[name], labels.units[name] = seconds[sieve.kept], DATE_UNIT
        elif name in measured or (name in query.context and name not in axes):
            continue
        elif is_set or not (numbers := table.numbers(column)).is_numeric:
            _add_words(labels, name, sieve, column, query, is_needed=name in axes)
        elif name not in query.context and (name in axes or counts_rows(numbers.values)):
            _add_numbers(labels, name, table.checked(numbers, column, sieve.ok).values[sieve.kept])
        else:
            continue
        taken.add(column)
    return labels, taken


def _add_numbers(labels: Readings, name: str, values: Floats) -> None:
    numbers = np.unique(values[np.isfinite(values)])
    labels.values[name] = np.where(np.isfinite(values), np.searchsorted(numbers, values), math.nan)
    labels.categories[name] = tuple(np.format_float_positional(number, trim="-") for number in numbers)


def _add_words(labels: Readings, name: str, sieve: Sieve, column: int, query: Query, *, is_needed: bool) -> None:
    words = sieve.table.words(column)
    uses = words.tally(sieve.kept)
    is_remark = 2 * len(uses) > uses.total() and not all(map(_IDENTIFIER.fullmatch, uses))
    if not is_needed and (len(uses) < 2 or is_remark):
        return
    is_typed = not sieve.table.roles and len(uses) <= MOST_CATEGORIES
    usual = usual_spellings(uses) if is_typed else {word: word for word in uses}
    # The query did not name this column, so nobody expects a password in it to be copied.
    mask, is_secret = mask_for(query, has_settings=True), secrecy_of(name) > Secrecy.RANDOM
    used = list(dict.fromkeys(usual.values()))
    shown = distinct(used, (mask.value(name, w) if is_secret or may_hold_credentials(w) else w for w in used))
    places = {word: place for place, word in enumerate(used)}
    codes = [places[usual[text]] if text in usual else math.nan for text in words]
    labels.values[name], labels.categories[name] = words.spread(codes)[sieve.kept], tuple(shown.values())
