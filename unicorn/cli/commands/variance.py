"""`unicorn watch`, `sensors`, `locks` and `place`."""

import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from unicorn.cli import arguments, streams
from unicorn.cli.status import Status
from unicorn.errors import InputError
from unicorn.io.files import make_folder, save_text
from unicorn.lenses.variance.findings import Episode, Locks, Variance
from unicorn.query.masking import Mask, secrets_among, secrets_in
from unicorn.report.blocks import Conclusion
from unicorn.report.text import conclusion_summary
from unicorn.report.variance import (
    episode_words,
    locks_conclusion,
    placement_conclusion,
    sensors_conclusion,
    variance_conclusion,
)
from unicorn.results import REPORT_FILE, RESULT_FILE
from unicorn.store.folder import check_outputs
from unicorn.store.schema import FILE_NAME as STORE_FILE

# What follows the command's name is its own.
WRAPPING = {"allow_interspersed_args": False}

Command = Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="It keeps its output and exit status.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where result.json and report.html go.")]
Found = TypeVar("Found", Variance, Locks)


def watch(
    command: Command,
    out: Out = Path("unicorn-out/watch"),
    sensors_only: Annotated[
        bool, typer.Option("--sensors-only", help="Preload nothing, and need no compiler.")
    ] = False,
) -> None:
    """Run a command, and find when equal work ran slower, and why."""
    from unicorn.lenses.variance.watching import watcher

    def warn(episode: Episode) -> None:
        streams.tell(f"unicorn: since {episode.start_s:.1f} s, {episode_words(episode)}", "yellow")

    _prepare(out)
    _conclude(out, watcher.watch(command, warn, preload=not sensors_only), variance_conclusion)


def locks(command: Command, out: Out = Path("unicorn-out/locks")) -> None:
    """Run a command, and find the locks that its threads wait for."""
    from unicorn.lenses.variance.locks.profile import profile

    _prepare(out)
    _conclude(out, profile(command), locks_conclusion)


def sensors(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A C or Python file, or a folder of them.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the copy.")] = Path("unicorn-out/sensors"),
    as_json: arguments.Json = False,
) -> None:
    """Find work that is fixed from pass to pass, and copy the source with a timer around it."""
    from unicorn.lenses.variance.sensors.instrumenting import instrument

    found, notes = instrument(source, out)
    if as_json:
        streams.dump({"sensors": [sensor.model_dump() for sensor in found], "caveats": notes})
    else:
        streams.show(conclusion_summary(sensors_conclusion(str(source), str(out), found, notes)))


def place(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The programs and the cluster, as YAML.")],
    pairs: Annotated[bool, typer.Option("--pairs", help="Also run every real pair, to check the prediction.")] = False,
    run: Annotated[bool, typer.Option("--run", help="Then launch the plan here, with CPU affinity.")] = False,
    as_json: arguments.Json = False,
) -> None:
    """Profile programs beside pressure, and plan which should share a node."""
    from unicorn.lenses.variance.placing import placement

    request = placement.load_request(file)
    if run and request.cluster:
        raise InputError("--run launches on this machine, so the file must have no `cluster`.")
    found = placement.place(request, file.parent, with_pairs=pairs)
    streams.answer(found, placement_conclusion(file.name, found), as_json)
    if run and any(placement.launch(request, found, file.parent)):
        raise typer.Exit(Status.FAILED)


def _prepare(out: Path) -> None:
    """Before the command runs, which may take hours."""
    make_folder(out)
    if (out / STORE_FILE).exists():
        raise InputError(f"{out} holds a campaign, whose result this would replace. Choose another folder with --out.")
    check_outputs(out)


def _conclude(out: Path, found: Found, conclusion_of: Callable[[Found], Conclusion]) -> None:
    from unicorn.report.page import render_conclusions

    # The shell has already put the values of variables into the command.
    mask = Mask([*secrets_among(os.environ), *secrets_in(shlex.join(found.command))])
    found = found.model_copy(update={"command": tuple(mask.arguments(found.command))})
    said = conclusion_of(found)
    save_text(out / RESULT_FILE, found.model_dump_json(indent=2) + "\n")
    save_text(out / REPORT_FILE, render_conclusions([said]))
    streams.stderr.print(conclusion_summary(said))
    streams.tell(f"Report: {out / REPORT_FILE}")
    raise typer.Exit(found.exit_status)
