"""`unicorn init`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from unicorn.cli import arguments, streams
from unicorn.drafts.command import Flags, draft_command, undescribed
from unicorn.drafts.ready import draft_ready
from unicorn.errors import InputError
from unicorn.io.files import save_text
from unicorn.io.hints import quoted, suggestion
from unicorn.query.loader import parse_query
from unicorn.query.masking import Mask, secrets_among
from unicorn.query.ready import ready_systems


def init(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE", help="A ready system's name, a table of past runs, or a command with {placeholders}."
        ),
    ],
    option: arguments.Options = None,
    flag: arguments.FlagOptions = None,
    start: arguments.Start = None,
    minimize: arguments.Minimize = None,
    maximize: arguments.Maximize = None,
    metric: arguments.Metrics = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to create.")] = Path("query.yaml"),
) -> None:
    """Write a commented query to start from."""
    flags = Flags(option or (), start or (), minimize or (), maximize or (), metric or (), flags=flag or ())
    text, blanks = _draft(source, flags, out.resolve().parent)
    if not blanks:
        parse_query(text, out)
    has_secret = Mask(secrets_among(os.environ))(text) != text
    save_text(out, text, is_private=has_secret)
    task = f"List the values of {', '.join(blanks)}" if blanks else "Look it over"
    streams.say(f"Wrote {out}. {task}, then:")
    streams.say(f"  {shlex.join(['unicorn', 'run', str(out)])}")
    if has_secret:
        streams.say("It holds a credential, so only you can read it. Write ${NAME} to take that from the environment.")


def _draft(source: str, flags: Flags, folder: Path) -> tuple[str, list[str]]:
    """The query, and the options whose values it leaves blank."""
    if os.path.isfile(source):  # noqa: PTH113  # unlike Path.is_file, it takes a command too long to be a name
        from unicorn.drafts.table import draft_table

        if flags.start or flags.metrics:
            raise InputError("--start and --metric are for a command, and this is a table.")
        return draft_table(Path(source), os.path.relpath(Path(source).resolve(), folder), flags), []
    if os.path.isdir(source) and source not in ready_systems():  # noqa: PTH112
        from unicorn.drafts.history import draft_history

        reading = next(iter(flags.objectives), None)
        return draft_history(Path(source), os.path.relpath(Path(source).resolve(), folder), reading, None), []
    if "{" in source or " " in source:
        cwd = os.path.relpath(Path.cwd(), folder)
        return draft_command(source, flags, "" if cwd == "." else cwd), undescribed(source, flags)
    if source not in (known := ready_systems()):
        raise InputError(
            f"{quoted(source)} is no file, no ready system, and no command with {{placeholders}}."
            f"{suggestion(source, known)}"
        )
    if flags != Flags():
        raise InputError("A ready system brings its own options and objectives. Narrow them in the file.")
    return draft_ready(source), []
