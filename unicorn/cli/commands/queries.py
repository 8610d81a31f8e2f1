"""The commands that take a query, or help to write one: `run`, `demo`, `check`, `schema` and `systems`."""

from importlib import resources
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from unicorn import api
from unicorn.cli import streams
from unicorn.cli.arguments import QueryFile, Quiet, Seed, Trials
from unicorn.cli.measuring import measure_and_answer, unused_folder
from unicorn.errors import InputError
from unicorn.query import schema as query_schema
from unicorn.query.loader import unused_options
from unicorn.query.own_command import OWN_COMMAND
from unicorn.query.ready import Needs, read_ready_system, ready_systems
from unicorn.query.server_settings import SERVER_SETTINGS
from unicorn.query.systems import ENTRY_POINT_GROUP, TableSystem
from unicorn.report.notation import count
from unicorn.report.text import plain


def run(
    query: QueryFile,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write. The same DIR again resumes. Default: unicorn-out/<query>."),
    ] = None,
    trials: Trials = None,
    seed: Seed = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Trials to run at once. Default: 1, or one on each worker of a cluster."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the trials on the Dask cluster of this scheduler.")
    ] = None,
    quiet: Quiet = False,
) -> None:
    """Measure a system and answer a query's questions."""
    folder, command = out or api.default_folder(query), ("run", str(query))
    measure_and_answer(
        query, folder, trials=trials, seed=seed, quiet=quiet, command=command, workers=workers, scheduler=scheduler
    )


def demo(
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where to write. The same DIR again resumes. Default: a new folder, unicorn-out/demo."
        ),
    ] = None,
    trials: Trials = None,
    seed: Seed = None,
    quiet: Quiet = False,
) -> None:
    """Find and fix a misconfiguration of SQLite, by measuring it."""
    with resources.as_file(resources.files("unicorn_systems.sqlite") / "demo.yaml") as query:
        folder = out or unused_folder(api.default_folder(query))
        if not quiet:
            streams.tell(f"Measuring a misconfigured SQLite on this machine. The query is {query}", "dim")
        measure_and_answer(query, folder, trials=trials, seed=seed, quiet=quiet, command=("demo",))


def check(query: QueryFile) -> None:
    """Validate a query without measuring."""
    checked = api.check(query)
    within = "" if checked.budget.time_s is None else f" within {checked.budget.time_s:g} s"
    each = f" of {checked.runs_a_trial} runs" * bool(checked.workloads)
    contents = (
        count(len(checked.space.options), "option"),
        count(len(checked.objectives), "objective"),
        count(len(checked.questions), "question"),
        "a table that has their columns"
        if isinstance(checked.system, TableSystem)
        else f"at most {count(checked.budget.trials, 'trial')}{each}{within}",
    )
    streams.say(f"{query} is valid: {', '.join(contents)}.")
    if unused := unused_options(checked):
        names = ", ".join(f"{{{name}}}" for name in unused)
        streams.tell(f"No command, variable or file holds {names}, so those options will change nothing.")


def schema() -> None:
    """Print a JSON Schema of query files, for editors."""
    tree = query_schema.QueryFile.model_json_schema()
    system = tree["properties"]["system"]
    # An adapter's block may hold anything, but only an installed adapter's: else no slip in `system` would show.
    adapters = [{"type": "object", "required": [name]} for name in sorted(entry_points(group=ENTRY_POINT_GROUP).names)]
    kinds = {"anyOf": [*(block for block in system.pop("anyOf") if "$ref" in block), *adapters]}
    tree["properties"] |= {key: {"description": "Only in a ready system."} for key in (OWN_COMMAND, SERVER_SETTINGS)}
    # The command may come from the workloads, or from the query that uses a ready system.
    elsewhere = [{"required": [key], "properties": {key: {"type": "object"}}} for key in ("workloads", OWN_COMMAND)]
    tree["anyOf"] = [{"required": tree.pop("required"), "properties": {"system": kinds}}, *elsewhere]
    streams.dump(tree | {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Unicorn query"})


def systems() -> None:
    """List the ready systems, and what each lacks on this machine."""
    table = Table("use", "On this machine", "Options", "What it measures", box=None, pad_edge=False)
    remedies = []
    for name, folder in ready_systems().items():
        try:
            file, needs = read_ready_system(name).file, Needs.read(name, folder)
        except InputError as error:  # another package's mistake must not hide the rest
            table.add_row(plain(name), plain("broken", "red"), "", plain(str(error)))
            continue
        lacking = needs.lacking()
        state = plain(f"lacks {', '.join(lacking)}", "yellow") if lacking else plain("ready", "green")
        table.add_row(plain(name), state, str(len(file.options or ())), plain(file.description))
        remedies += [f"{name}: {needs.remedy()}"] * bool(lacking)
    streams.show(table)
    for remedy in remedies:
        streams.say(remedy)
