"""What a stored campaign allows of the query that resumes it, and what it hands on."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from unicorn.errors import InputError
from unicorn.query.commits import PINNED
from unicorn.query.spec import Budget, Query
from unicorn.query.systems import ManualSystem, TableSystem
from unicorn.store.definition import KEPT, changed_flags, define, differences, is_edited
from unicorn.store.fingerprint import NamedFiles
from unicorn.store.records import Database, Stop, next_revision
from unicorn.store.schema import ROWS_FILE


class Resumption(NamedTuple):
    """By default, of no campaign."""

    columns: Mapping[str, Any] = {}  # of the new opening
    has_changed: bool = False  # something outside the query
    repaired_revision: int | None = None  # it never worked and was edited, so its failures say nothing any more
    held_table: bool = False
    keeps_opening: bool = False  # a manual campaign resumes for every batch


def resume(folder: Path, database: Database, query: Query, files: NamedFiles) -> Resumption:
    """Refuses a query that the stored measurements do not describe. Writes nothing."""
    earlier, rows, remedy = database.opening(), database.current_rows(), "Choose another folder with --out."
    # Trials and a table's rows never share a folder: either may be the only copy.
    held_table, is_table = "table" in earlier["definition"], isinstance(query.system, TableSystem)
    has_suggested = bool(database.suggestions())  # such a trial may be running, or have taken days to fail
    if is_table and (has_suggested or database.value("SELECT count(*) FROM trials")):
        raise InputError(f"{folder} holds a measured campaign, which a table may not replace. {remedy}")
    if held_table and not is_table and (folder / ROWS_FILE).exists():
        raise InputError(f"{folder} holds the rows of a table, which a campaign may not replace. {remedy}")

    remedy += " To learn from the old trials there, list this one under `reuse`."
    measured = [row["readings"] for row in rows if row["status"] == "ok"]
    flags = changed_flags(earlier["definition"], query, [row["config"] for row in rows])
    diff = "".join(f"  {line}\n" for line in (*differences(earlier["definition"], define(query)), *flags))
    if (measured or has_suggested) and diff and is_edited(earlier["query_text"], query):
        raise InputError(f"The system has changed since the trials in {folder} were measured:\n{diff}{remedy}")
    changes = [f"`{name}` has other content" for name in files.changed_since(earlier["fingerprint"])]
    if measured and diff and not changes:
        changes = ["a template, a model or the ready system has other content"]
    if not changes:
        for objective in query.objectives:
            if any(objective not in readings for readings in measured):
                raise InputError(f"The trials in {folder} did not record the objective `{objective}`. {remedy}")
        files.carry_over(earlier["fingerprint"])

    is_same_range = earlier["definition"].get(KEPT, {}).get(PINNED) == query.kept.get(PINNED)  # a branch moves
    is_same_text = query.text == earlier["query_text"] and is_same_range
    is_same_plan = is_same_text and (earlier["seed"], Budget(**earlier["budget"])) == (query.seed, query.budget)
    if is_same_plan and isinstance(query.system, ManualSystem):
        return Resumption(keeps_opening=True)
    is_repair = not (measured or has_suggested) and (bool(diff) or not is_same_text)
    stop = Stop.SETTLED if is_same_text and earlier["stopped"] == Stop.SETTLED else Stop.UNKNOWN
    columns = {"revision": earlier["revision"], "changes": earlier["changes"], "stopped": stop}
    if changes and rows and not is_repair:
        columns = next_revision(earlier, changes)
    return Resumption(columns, bool(changes), earlier["revision"] if is_repair else None, held_table)
