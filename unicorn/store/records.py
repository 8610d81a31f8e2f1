"""The rows of an open store, as plain values."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, TypeAlias

from unicorn.measure.adapter import Call, Outcome
from unicorn.store.schema import ADDED_COLUMNS, JSON_COLUMNS, SUGGESTIONS_SINCE
from unicorn.store.trial import State, Suggested, Trial

Row: TypeAlias = dict[str, Any]

_AS_IN_TRIAL = ("number", "purpose", "question", "started_at", "duration_s", "host", "revision")


class Stop(StrEnum):
    """Why measuring ended."""

    UNKNOWN = ""  # it has not, or it was killed
    SETTLED = "settled"
    SHARES = "shares"
    TRIALS = "trials"
    TIME = "time"
    INTERRUPTED = "interrupted"


class Database(sqlite3.Connection):
    def value(self, statement: str, *parameters: object) -> Any:
        return self.execute(statement, parameters).fetchone()[0]

    def rows(self, table: str, clause: str = "ORDER BY 1") -> list[Row]:
        """A reader cannot upgrade an older format, so it fills in the later columns."""
        cursor = self.execute(f"SELECT * FROM {table} {clause}")
        names = [column[0] for column in cursor.description]
        added: Row = {name: default for name, (_, default) in ADDED_COLUMNS[table].items()}
        rows = (added | dict(zip(names, row, strict=True)) for row in cursor)
        return [row | {name: json.loads(row[name]) for name in JSON_COLUMNS[table]} for row in rows]

    def opening(self) -> Row:
        """The latest."""
        return self.rows("openings", "ORDER BY id DESC LIMIT 1")[0]

    def current_rows(self) -> list[Row]:
        revision = self.opening()["revision"]
        return [row for row in self.rows("trials") if row["revision"] == revision]

    def as_trials(self, rows: Iterable[Row]) -> list[Trial]:
        defaults = self.opening()["defaults"]
        return [
            Trial(
                config={name: row["config"].get(name, default) for name, default in defaults.items()},
                outcome=Outcome(
                    row["status"], row["readings"], row["detail"], row["units"], tuple(map(Call._make, row["calls"]))
                ),
                **{name: row[name] for name in _AS_IN_TRIAL},
            )
            for row in rows
        ]

    def suggestions(self) -> list[Suggested]:
        """Told or not."""
        has_table = self.value("PRAGMA user_version") >= SUGGESTIONS_SINCE
        return [Suggested(**row) for row in self.rows("suggestions")] if has_table else []

    def mark_suggestion(self, number: int, state: State) -> None:
        """One that is lost stays so."""
        self.execute("UPDATE suggestions SET state = ? WHERE number = ? AND state != ?", [state, number, State.LOST])

    def add_trial(self, trial: Trial) -> None:
        self.insert(
            "trials",
            opening=self.value("SELECT max(id) FROM openings"),
            config=dict(trial.config),
            status=trial.outcome.status,
            readings=dict(trial.outcome.readings),
            detail=trial.outcome.detail.encode(errors="replace").decode(),  # a message may hold lone surrogates
            units=dict(trial.outcome.units),
            calls=trial.outcome.calls,
            **{name: getattr(trial, name) for name in _AS_IN_TRIAL},
        )

    def insert(self, table: str, **columns: Any) -> None:
        places = ", ".join("?" * len(columns))
        self.execute(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({places})", _encoded(table, columns))

    def update_opening(self, **columns: Any) -> None:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        latest = "id = (SELECT max(id) FROM openings)"
        self.execute(f"UPDATE openings SET {assignments} WHERE {latest}", _encoded("openings", columns))


def next_revision(opening: Row, changes: Sequence[str]) -> Row:
    """The columns that set the trials so far aside."""
    return {"revision": opening["revision"] + 1, "changes": changes, "stopped": Stop.UNKNOWN}


def _encoded(table: str, columns: Row) -> list[Any]:
    return [json.dumps(value) if name in JSON_COLUMNS[table] else value for name, value in columns.items()]
