"""`unicorn why`."""

import filecmp
import os
from pathlib import Path
from typing import Annotated

import typer

from unicorn import api
from unicorn.cli import arguments, streams
from unicorn.cli.measuring import checked_draft, measure_draft, unused_folder
from unicorn.configs.formats import FORMATS
from unicorn.drafts.command import Flags
from unicorn.drafts.config_files import draft_config_files
from unicorn.query.systems import ConfigFiles, config_files_of
from unicorn.report.notation import count

QUERY_FILE = "why.yaml"
HEADER = "# Written by `unicorn why`.\n"


def why(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="One run. {config} is the path of the trial's file.")
    ],
    good: Annotated[Path, typer.Option(metavar="FILE", help="The configuration file that is fast.")],
    bad: Annotated[Path, typer.Option(metavar="FILE", help="The one that is slow. Neither is ever changed.")],
    file_format: Annotated[
        str, typer.Option("--format", metavar="NAME", help=f"{', '.join(FORMATS)}. Default: by name and content.")
    ] = "",
    minimize: arguments.Minimize = None,
    maximize: arguments.Maximize = None,
    metric: arguments.Metrics = None,
    timeout: arguments.Timeout = None,
    warmup: arguments.Warmup = 0,
    out: arguments.NewFolder = None,
    trials: arguments.Trials = None,
    seed: arguments.Seed = None,
    quiet: arguments.Quiet = False,
) -> None:
    """Find which differences between two configuration files make one slow, and patch it."""
    flags = Flags(
        minimize=minimize or (), maximize=maximize or (), metrics=metric or (), timeout=timeout, warmup=warmup
    )
    path = (out or unused_folder(api.default_folder(QUERY_FILE))) / QUERY_FILE
    # Checked from here, since the folder does not exist yet.
    query = checked_draft(
        draft_config_files(good, bad, file_format, command, flags, Path()), Path(QUERY_FILE), open_files=True
    )
    files = config_files_of(query.system)
    assert files
    assert files.versions
    if not quiet:
        found = count(len(query.space.options), "difference")
        streams.tell(f"{found} between {good} and {bad} (format: {files.versions.format}).", "dim")
    for name in _differing_neighbours(files):
        streams.tell(f"The {name} beside each file differs too. Every trial gets the bad file's.", "yellow")
    text = HEADER + draft_config_files(good, bad, file_format, command, flags, path.parent)
    measure_draft(text, path, trials=trials, seed=seed, quiet=quiet)


def _differing_neighbours(files: ConfigFiles) -> list[str]:
    """The files that a setting names, such as an `include`. They are not mixed."""
    assert files.versions
    folders = files.bad.parent, files.good.parent
    names = {value for _, value in files.versions.diff.settings} - {files.bad.name}
    pairs = {name: [folder / name for folder in folders] for name in sorted(names)}
    return [name for name, pair in pairs.items() if all(map(os.path.isfile, pair)) and _differ(*pair)]


def _differ(first: Path, second: Path) -> bool:
    try:
        return not first.samefile(second) and not filecmp.cmp(first, second, shallow=False)
    except OSError:
        return False
