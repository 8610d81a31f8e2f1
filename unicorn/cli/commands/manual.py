"""`unicorn suggest` and `unicorn tell`, for a system that the user measures."""

import json
import shlex
from collections.abc import Sequence
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated, cast

import typer

from unicorn import api
from unicorn.campaign.manual import suggesting, telling
from unicorn.cli import streams
from unicorn.cli.arguments import Json, QueryFile
from unicorn.cli.measuring import show_result
from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.measure.git.pinning import load_pinned
from unicorn.query.spec import Query
from unicorn.results import REPORT_FILE, Suggestion
from unicorn.store.folder import output_path
from unicorn.store.store import Store


def suggest(
    query: QueryFile,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The campaign's folder. Default: unicorn-out/<query>.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, metavar="N", help="The most trials to hand out.")] = 1,
    pending: Annotated[bool, typer.Option("--pending", help="List the trials that are out, and no new ones.")] = False,
    as_json: Json = False,
) -> None:
    """Print the next trials of a manual system, for you to run and tell."""
    checked, folder = load_pinned(query), out or api.default_folder(query)
    if pending:
        _print(api.pending(folder), checked, as_json)
        return
    trials, awaited, result = suggesting.next_batch(checked, folder, count)
    _print(trials, checked, as_json)
    if result:  # standard output holds only trials, so that a script can read it
        streams.tell(f"The campaign has ended after {result.trials} trials. {result.stopped}")
        if streams.is_terminal() and not as_json:
            show_result(result, checked, folder)
        else:
            streams.tell(f"Report: {output_path(folder, REPORT_FILE)}")
    elif len(trials) < count:
        streams.tell(f"The campaign needs {telling.listed([each.number for each in awaited])} before it gives more.")
        if not trials:
            streams.tell(f"Give up on one with: unicorn tell {shlex.quote(str(folder))} TRIAL --status lost")


def _print(trials: Sequence[Suggestion], query: Query, as_json: bool) -> None:
    """Nothing is masked, since these are the values to run with."""
    if as_json:
        streams.write(json.dumps([trial.model_dump() for trial in trials], indent=2) + "\n")
        return
    for trial in trials:
        settings = (f"{name}={option.spell(trial.configuration[name])}" for name, option in query.space.options.items())
        streams.write(f"{trial.trial} {shlex.join(settings)}\n")


class Ending(StrEnum):
    OK = auto()
    FAILED = auto()
    TIMEOUT = auto()
    LOST = auto()


def tell(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that 'unicorn suggest' wrote.")],
    trial: Annotated[int, typer.Argument(metavar="TRIAL", help="The trial's number.")],
    readings: Annotated[
        list[str] | None, typer.Argument(metavar="NAME=VALUE...", help="Such as latency=12ms misses=340.")
    ] = None,
    status: Annotated[
        Ending, typer.Option(help="failed and timeout count against the configuration. A lost trial never ran.")
    ] = Ending.OK,
    detail: Annotated[str, typer.Option(metavar="TEXT", help="What went wrong, for the report.")] = "",
    replace: Annotated[bool, typer.Option("--replace", help="Correct a trial that was told.")] = False,
) -> None:
    """Store the readings of a suggested trial."""
    given: dict[str, str] = {}
    for reading in readings or ():
        name, _, value = (part.strip() for part in reading.rpartition("="))
        if not name or name in given:
            problem = f"{quoted(name)} is given twice" if name else f"{quoted(reading)} is not NAME=VALUE"
            raise InputError(f"Nothing was stored for trial {trial}: {problem}.")
        given[name] = value
    store = Store.read(folder)
    stored = telling.tell(store, trial, given, cast(telling.Ending, status.value), detail, replace=replace)
    streams.say(f"Trial {trial}: {telling.described(stored.outcome) if stored else 'lost'}")
    if stored and stored.outcome.status == "invalid":
        streams.tell(stored.outcome.detail, "yellow")
    if not suggesting.pending_in(store):
        streams.tell("No trial is out. `unicorn suggest` gives the next, or writes the result.", "dim")
