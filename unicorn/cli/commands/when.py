"""`unicorn when`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from unicorn import api
from unicorn.cli.measuring import measure_draft, unused_folder
from unicorn.drafts import writing
from unicorn.errors import InputError
from unicorn.io.patterns import matching, pattern_of

QUERY_FILE = "when.yaml"
HEADER = "# Written by `unicorn when`.\n"


def when(
    history: Annotated[
        list[Path], typer.Argument(metavar="HISTORY...", help="A table, or a folder or pattern of benchmark files.")
    ],
    reading: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="What was measured. Default: those named like a result.")
    ] = None,
    over: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A date, build, version or commit. Default: a guess.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write. Default: a new folder.")] = None,
) -> None:
    """Find when a reading changed in past runs, and what changed with it."""
    if (path := history[0] if len(history) == 1 else pattern_of(history)) is None:
        raise InputError("No simple pattern matches just these files. Give their folder, or put the pattern in quotes.")
    if not (os.path.exists(path) or matching(path)):  # noqa: PTH110  # unlike Path.exists, it never raises
        raise InputError(f"There is no file {path}.")
    from unicorn.drafts.history import draft_history

    folder = out or unused_folder(api.default_folder(QUERY_FILE))
    text = HEADER + draft_history(path, writing.path_from(folder, path), reading, over)
    measure_draft(text, folder / QUERY_FILE, trials=None, seed=None, quiet=False)
