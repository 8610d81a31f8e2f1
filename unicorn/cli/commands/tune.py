"""`unicorn tune`."""

from pathlib import Path
from typing import Annotated

import typer

from unicorn import api
from unicorn.cli import arguments
from unicorn.cli.measuring import checked_draft, measure_draft, unused_folder
from unicorn.drafts import writing
from unicorn.drafts.command import Flags, draft_command, undescribed
from unicorn.errors import InputError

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
    timeout: arguments.Timeout = None,
    warmup: arguments.Warmup = 0,
    out: arguments.NewFolder = None,
    trials: arguments.Trials = None,
    seed: arguments.Seed = None,
    quiet: arguments.Quiet = False,
) -> None:
    """Find a command's best settings, and why, with no query file."""
    flags = Flags(
        option or (), start or (), minimize or (), maximize or (), metric or (), ask or (), timeout, warmup, flag or ()
    )
    folder = out or unused_folder(api.default_folder(QUERY_FILE))
    text = HEADER + draft_command(command, flags, writing.path_from(folder, Path.cwd()))
    for name in undescribed(command, flags):
        raise InputError(f"Give {{{name}}} its values, as in --option {name}=1,2,4 or --option {name}=1..19.")
    checked_draft(text, folder / QUERY_FILE)
    measure_draft(text, folder / QUERY_FILE, trials=trials, seed=seed, quiet=quiet)
