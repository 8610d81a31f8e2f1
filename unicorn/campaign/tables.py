"""Answers a query from a table of past runs: read, keep the rows, and write the answers."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
from threadpoolctl import threadpool_limits

from unicorn.campaign.reporting import publish
from unicorn.data.tables.runs import read_runs
from unicorn.data.tables.stored import to_parquet
from unicorn.drafts.writing import string
from unicorn.errors import InputError
from unicorn.io.files import replacing
from unicorn.lenses.archives.readings import table as read_archives
from unicorn.query.loader import parse_query, parse_question
from unicorn.query.questions import KINDS
from unicorn.query.spec import Query
from unicorn.query.syntax import branches, parse
from unicorn.questions.result import answer_one, conclude_table
from unicorn.report.sharing import shared
from unicorn.results import RESULT_FILE, Answer, Result
from unicorn.store.folder import OWNER_ONLY, foreign, remove_outputs
from unicorn.store.schema import ROWS_FILE
from unicorn.store.store import Store


def run_table(query: Query, table: Path, folder: Path) -> Result:
    if table.resolve() in [(folder / name).resolve() for name in (ROWS_FILE, RESULT_FILE)]:
        raise InputError(f"Writing to {folder} would replace the table itself. Choose another folder with --out.")
    if os.path.lexists(folder / ROWS_FILE) and not _holds_rows(folder / ROWS_FILE):
        raise foreign(folder / ROWS_FILE)
    # First, so that a bad table leaves the folder as it was.
    dataset, notes = read_runs(table, query, read_archives)
    with threadpool_limits(1), Store.open(folder, query) as store:
        # Answers from other rows must not outlive those rows, even if this run is cut short.
        remove_outputs(folder)
        with replacing(folder / ROWS_FILE) as file:
            os.fchmod(file.fileno(), OWNER_ONLY)
            file.write(to_parquet(dataset))
        result, evidence = conclude_table(dataset, f"They are rows of {table.name}; nothing was measured.")
        result = result.model_copy(update={"notes": (*notes, *result.notes)})
        return publish(store, result, evidence or dataset)


def ask_table(table: Path, question: str) -> Answer:
    """With no query, and with nothing written."""
    query = parse_query(f"system: {{table: {string(str(table.absolute()))}}}", Path("query.yaml"))
    if KINDS[branches(parse(question, "question"))[0].data].needs_model:
        raise InputError(f"{table} is no campaign's folder. For this question, a table needs a query: `unicorn init`.")
    query = replace(query, questions=(parse_question(question, query),))
    dataset, notes = read_runs(table, query, read_archives)
    answer = answer_one(dataset, query.questions[0])
    return shared(answer.model_copy(update={"caveats": (*answer.caveats, *notes)}), query)


def _holds_rows(path: Path) -> bool:
    """Whether Unicorn wrote it."""
    try:
        return b"unicorn" in (pq.read_schema(path).metadata or {})
    except (OSError, ValueError):
        return False
