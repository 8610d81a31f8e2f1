"""A campaign in the foreground: progress while it runs, then its answers, whole or so far."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import typer

from unicorn import api
from unicorn.cli import streams
from unicorn.cli.progress import showing_progress
from unicorn.cli.status import Status
from unicorn.errors import InputError, Interrupted
from unicorn.io.files import save_text
from unicorn.measure.git.pinning import load_pinned
from unicorn.measure.signals import Terminated
from unicorn.query.loader import load_query, parse_query, without_place
from unicorn.query.spec import Query
from unicorn.query.systems import TableSystem, config_files_of
from unicorn.report.notation import Notation
from unicorn.report.remedy import patch_for, shown_lines
from unicorn.report.text import summary
from unicorn.results import PATCH_FILE, REPORT_FILE, Result
from unicorn.store.folder import check_outputs, output_path


def measure_and_answer(
    query_file: Path,
    out: Path,
    *,
    trials: int | None,
    seed: int | None,
    quiet: bool,
    command: Sequence[str],
    workers: int | None = None,
    scheduler: str | None = None,
) -> None:
    """`command` is what follows `unicorn` on a line that resumes this campaign, up to its flags."""
    query = load_pinned(query_file)  # `api.check` would refuse to resume once a source under `reuse` is gone
    if isinstance(query.system, TableSystem):  # no trials to show, and nothing to resume
        show_result(api.run(query_file, out, seed=seed), query, out)
        return
    if scheduler is None and (workers or 1) > 1 and not quiet:
        streams.tell(f"{workers} workers share this machine, and will disturb each other's timings.", "yellow")
    try:
        with nullcontext() if quiet else showing_progress(Notation.of(query=query)) as on_progress:
            result = api.run(
                query_file, out, trials=trials, seed=seed, workers=workers, scheduler=scheduler, on_progress=on_progress
            )
    except (KeyboardInterrupt, Terminated) as interrupt:
        streams.leave_closed_terminal()
        if isinstance(interrupt, Interrupted | Terminated) and interrupt.result is not None:
            show_result(interrupt.result, query, out)
        flags = {"--out": out, "--trials": trials, "--seed": seed, "--workers": workers, "--scheduler": scheduler}
        given = (word for flag, value in flags.items() if value is not None for word in (flag, str(value)))
        streams.tell("Interrupted. Every finished trial is kept. To resume:", "yellow")
        streams.tell(f"  {shlex.join(['unicorn', *command, *given])}")
        if isinstance(interrupt, Terminated):
            raise
        raise typer.Exit(Status.INTERRUPTED) from None
    streams.leave_closed_terminal()
    show_result(result, query, out)


def checked_draft(text: str, path: Path, *, open_files: bool = False) -> Query:
    """A query that a command wrote from its flags."""
    try:
        return load_query(path, text) if open_files else parse_query(text, path)
    except InputError as error:  # the user wrote none of its keys
        message = without_place(error, path).removeprefix("system.config: ")
        raise InputError(re.sub(r"^system\.command: ", "COMMAND: ", message)) from None


def measure_draft(text: str, path: Path, *, trials: int | None, seed: int | None, quiet: bool) -> None:
    """Keeps the query at `path`, and runs it in that folder."""
    _keep(text, path)
    measure_and_answer(path, path.parent, trials=trials, seed=seed, quiet=quiet, command=("run", str(path)))


def unused_folder(first: Path) -> Path:
    """`demo`, `demo-2`, `demo-3`: the same command again measures afresh, and deletes nothing."""
    folder, number = first, 1
    while folder.is_symlink() or folder.exists():
        number += 1
        folder = first.with_name(f"{first.name}-{number}")
    return folder


def _keep(text: str, path: Path) -> None:
    try:
        if not path.exists():
            check_outputs(path.parent)  # so that a refusal leaves no query behind
            save_text(path, text, is_private=True)  # it holds the command as it was typed
        elif path.read_bytes() != text.encode():
            raise InputError(f"{path} holds another query. Resume it with `unicorn run`, or choose another --out.")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def show_result(result: Result, query: Query, out: Path) -> None:
    streams.show(summary(result, query, streams.screen_lines() - 2))  # the last two: the report, and the prompt
    streams.say(f"Report: {output_path(out, REPORT_FILE)}")
    for line in _patch_lines(result, query, out):
        streams.say(line)


def _patch_lines(result: Result, query: Query, out: Path) -> list[str]:
    if not ((files := config_files_of(query.system)) and (patch := patch_for(result, query))):
        return []
    command = ["patch", os.path.relpath(files.bad.resolve()), str(output_path(out, PATCH_FILE))]
    return [
        "",
        *(line.removesuffix("\r") for line in shown_lines(patch, query)),
        "",
        f"To apply it: {shlex.join(command)}",
    ]
