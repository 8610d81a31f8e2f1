"""`unicorn tune`."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from unicorn import api
from unicorn.cli import arguments
from unicorn.cli.measuring import measure_and_answer, unused_folder
from unicorn.drafts.command import Flags, draft_command, undescribed
from unicorn.errors import InputError
from unicorn.io.files import check_target, save_text
from unicorn.query.loader import parse_query
from unicorn.results import REPORT_FILE, RESULT_FILE

QUERY_FILE = "tune.yaml"
HEADER = "# Written by `unicorn tune`.\n"


def tune(
    command: Annotated[str, typer.Argument(metavar="COMMAND", help="Such as 'zstd -{level} -c big'.")],
    option: arguments.Options = None,
    flag: arguments.FlagOptions = None,
    start: arguments.Start = None,
    minimize: arguments.Minimize = None,
    maximize: arguments.Maximize = None,
    metric: arguments.Metrics = None,
    ask: Annotated[
        list[str] | None,
        typer.Option(metavar="QUESTION", help="In place of the search for the best. The start is called 'current'."),
    ] = None,
    timeout: Annotated[str | None, typer.Option(metavar="TIME", help="The longest a run may take: 30s.")] = None,
    warmup: Annotated[int, typer.Option(min=0, metavar="N", help="Discarded runs before each trial.")] = 0,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write. The same DIR again resumes. Default: a new folder."),
    ] = None,
    trials: arguments.Trials = None,
    seed: arguments.Seed = None,
    quiet: arguments.Quiet = False,
) -> None:
    """Find a command's best settings, and why, with no query file."""
    flags = Flags(
        option or (), start or (), minimize or (), maximize or (), metric or (), ask or (), timeout, warmup, flag or ()
    )
    for name in undescribed(command, flags):
        raise InputError(f"Give {{{name}}} its values, as in --option {name}=1,2,4 or --option {name}=1..19.")
    folder = out or unused_folder(api.default_folder(QUERY_FILE))
    text = HEADER + draft_command(command, flags, os.path.relpath(Path.cwd(), folder.resolve()))
    try:
        parse_query(text, folder / QUERY_FILE)
    except InputError as error:  # its file and line would mean nothing yet
        raise InputError(re.sub(rf"^.*{QUERY_FILE}(:\d+)?: ", "", str(error))) from None
    _keep(text, folder / QUERY_FILE)
    resume = ("run", str(folder / QUERY_FILE))
    measure_and_answer(folder / QUERY_FILE, folder, trials=trials, seed=seed, quiet=quiet, command=resume)


def _keep(text: str, path: Path) -> None:
    try:
        if not path.exists():
            check_target(path.with_name(RESULT_FILE), kind="result")  # so that a refusal leaves no query behind
            check_target(path.with_name(REPORT_FILE), kind="page")
            save_text(path, text, is_private=True)  # it holds the command as it was typed
        elif path.read_bytes() != text.encode():
            raise InputError(f"{path} holds another query. Resume it with `unicorn run`, or choose another --out.")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
