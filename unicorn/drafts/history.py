"""A query that asks when a reading changed. What is not named is guessed from the columns."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from unicorn.data.tables.dates import times_in
from unicorn.data.tables.reading import read_table
from unicorn.data.tables.table import Table
from unicorn.drafts import writing
from unicorn.drafts.headers import Header
from unicorn.errors import InputError
from unicorn.io.hints import quoted

# The first that a table has counts, unless it has dates.
_ORDERS = ("build|nightly|night|day|week", "commit|sha|revision|rev|hash", "version|release|tag", "file", "run|trial")
MOST_READINGS = 5


def draft_history(path: Path, written_path: str, reading: str | None, over: str | None) -> str:
    table = read_table(path, [name for name in (reading, over) if name])
    for name in filter(None, (reading, over)):
        table.require(name)
    over = over or _order(table, reading)
    readings = [reading] if reading else _readings(table, over)
    units = {
        name: unit for name in readings if not table.numbers(table.require(name)).unit and (unit := Header(name).unit)
    }
    lines = [
        f"system: {{table: {writing.string(written_path)}}}",
        *([f"units: {writing.mapping(units)}"] if units else []),
        "ask:",
        *(writing.question(f"when did {writing.named(name)} change over {writing.named(over)}") for name in readings),
    ]
    return "\n".join(lines) + "\n"


def _order(table: Table, reading: str | None) -> str:
    named = {name: j for j, name in enumerate(table.names) if name and name != reading and table.is_plain(j)}
    varied = [name for name, column in named.items() if len(table.words(column).texts) > 1]
    unclear = None
    for name in varied:
        try:
            if times_in(table, named[name]) is not None:
                return name
        except InputError as error:
            unclear = unclear or error
    if unclear:
        raise unclear
    for pattern, name in ((pattern, name) for pattern in _ORDERS for name in varied):
        if re.fullmatch(rf"(?:git )?(?:{pattern})(?: (?:id|no|nr|number|hash|sha))?", " ".join(Header(name).words)):
            return name
    raise InputError(f"No column of {table.path} looks like a date, a build or a commit. Name one with --over.")


def _readings(table: Table, over: str) -> list[str]:
    """The likeliest first, then the others that are named like a result: any of them may be the one that changed."""
    if table.roles:
        return list(table.roles.objectives)[:1]
    ranks = {}
    for column, name in enumerate(table.names):
        with suppress(InputError):
            if name and column != table.find(over) and table.is_plain(column) and times_in(table, column) is None:
                header = Header(name, (numbers := table.numbers(column)).unit)
                if numbers.is_numeric and not (header.is_id or header.may_number_runs or header.may_be_place):
                    ranks[name] = header.prominence, header.centrality
    if not ranks or (len(ranks) > 1 and not max(ranks.values())[0]):
        among = f" It could be {', '.join(map(quoted, list(ranks)[:5]))}." * bool(ranks)
        raise InputError(f"Name the column of {table.path} that was measured, with --reading.{among}")
    likeliest = sorted(ranks, key=ranks.__getitem__, reverse=True)
    least = min(ranks[likeliest[0]][0], 3)
    return [name for name in likeliest if ranks[name][0] >= least][:MOST_READINGS]
