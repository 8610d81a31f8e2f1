"""The list of commands, and the exit status of each kind of error."""

from __future__ import annotations

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from unicorn.cli import streams
from unicorn.cli.commands import (
    archive,
    bisect,
    compare,
    export,
    init,
    lqn,
    manual,
    queries,
    results,
    scale,
    tune,
    variance,
    when,
    why,
)
from unicorn.cli.status import Status
from unicorn.errors import InputError, UnicornError

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(why.why)
app.command()(tune.tune)
app.command()(bisect.bisect)
app.command()(init.init)
app.command()(queries.run)
app.command()(manual.suggest)
app.command()(manual.tell)
app.command()(results.ask)
app.command()(results.report)
app.command()(results.apply)
app.command()(compare.compare)
app.command()(when.when)
app.command()(queries.check)
app.command()(queries.schema)
app.command()(export.export)
app.command()(results.graph)
app.command()(results.audit)
app.command()(queries.systems)
app.command()(scale.scale)
app.add_typer(lqn.app, name="lqn")
app.add_typer(archive.app, name="archive")
app.command(context_settings=variance.WRAPPING)(variance.watch)
app.command()(variance.sensors)
app.command(context_settings=variance.WRAPPING)(variance.locks)
app.command()(variance.place)
app.command()(queries.demo)


def _print_version(wanted: bool) -> None:
    if wanted:
        streams.say(f"unicorn {version('unicorn-perf')}")
        raise typer.Exit


@app.callback()
def _unicorn(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Find out why a configurable system is slow, and the smallest change that fixes it."""


def main() -> None:
    streams.escape_what_cannot_be_encoded()
    try:
        app(prog_name="unicorn")
    except UnicornError as error:
        streams.complain(str(error))
        sys.exit(Status.BAD_INPUT if isinstance(error, InputError) else Status.FAILED)
    except KeyboardInterrupt:
        sys.exit(Status.INTERRUPTED)
