"""Trials, or a table's rows, as CSV."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import TextIO

from unicorn.query.masking import Mask, mask_for, with_aliases
from unicorn.query.spec import Query
from unicorn.store.trial import Trial

BOOKKEEPING = ("trial", "purpose", "question", "started_at", "duration_s", "detail")
_REMEMBERED_CELLS = 10_000
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(query: Query, trials: Sequence[Trial], stream: TextIO) -> None:
    """Write `status`, the options, the readings (objectives first) and then each trial's bookkeeping."""
    options, mask = with_aliases(query).space.options, cache(mask_for(query))
    reported = (name for trial in trials for name in trial.outcome.readings)
    readings = list(dict.fromkeys([*query.objectives, *reported]))
    mask_question = cache(mask_for(query, has_settings=True))
    has_hosts = any(trial.host for trial in trials)
    has_revisions = any(trial.revision > 1 for trial in trials)
    _write_row(stream, header_of([*options, *readings, *["host"] * has_hosts, *["revision"] * has_revisions]))
    for trial in trials:
        values = trial.outcome.readings
        cells = [
            trial.outcome.status,
            *(option.spell(trial.config[name]) for name, option in options.items()),
            *(_cell(values.get(name)) for name in readings),
            *[trial.host] * has_hosts,
            *[str(trial.revision)] * has_revisions,
            str(trial.number),
            trial.purpose,
            mask_question(trial.question),
            datetime.fromtimestamp(trial.started_at, UTC).isoformat(timespec="milliseconds"),
            f"{trial.duration_s:.6f}",
            mask(trial.outcome.detail).partition("\n")[0],
        ]
        _write_row(stream, cells)


def write_rows(header: Sequence[str], rows: Iterable[Iterable[str | float | None]], stream: TextIO) -> None:
    _write_row(stream, list(header))
    mask = lru_cache(_REMEMBERED_CELLS)(Mask(has_settings=True).value)
    for row in rows:
        cells = zip(header, row, strict=True)
        _write_row(stream, [mask(name, cell) if isinstance(cell, str) else _cell(cell) for name, cell in cells])


def _cell(value: float | None) -> str:
    return "" if value is None else repr(value).removesuffix(".0")


def header_of(user_names: list[str]) -> list[str]:
    """Where two columns would share a name, the later one gains an underscore."""
    header = ["status"]
    for name in (*user_names, *BOOKKEEPING):
        column = name
        while column in header or (column != name and column in user_names):
            column += "_"
        header.append(column)
    return header


def _write_row(stream: TextIO, cells: list[str]) -> None:
    # Older versions of csv quote a carriage return only if the line terminator holds one.
    has_return = any("\r" in cell for cell in cells)
    writer = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL if has_return else csv.QUOTE_MINIMAL)
    writer.writerow(map(_as_text, cells))


def _as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
