"""`unicorn bisect`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from unicorn import api
from unicorn.cli import arguments, streams
from unicorn.cli.measuring import checked_draft, measure_draft, unused_folder
from unicorn.cli.status import Status
from unicorn.drafts import writing
from unicorn.drafts.bisection import draft_bisection
from unicorn.drafts.command import Flags
from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.measure.git.pinning import CHECKOUTS_FOLDER
from unicorn.measure.git.repository import Repository
from unicorn.query.commits import SHORT_HASH
from unicorn.report.notation import count
from unicorn.results import BisectAnswer
from unicorn.store.records import Stop
from unicorn.store.store import Store

QUERY_FILE = "bisect.yaml"
HEADER = "# Written by `unicorn bisect`.\n"


def bisect(
    good: Annotated[str, typer.Argument(metavar="GOOD", help="A commit that is fast, or the range GOOD..BAD.")],
    bad: Annotated[str, typer.Argument(metavar="BAD", help="A later one that is slow.")],
    command: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", help="One run, in a commit's checkout.")
    ] = None,
    build: Annotated[
        str, typer.Option(metavar="COMMAND", help="A line for sh that builds a checkout. If it fails, that is skipped.")
    ] = "",
    copy: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="A file or folder to put into each checkout, such as a benchmark. Repeats."),
    ] = None,
    option: arguments.Options = None,
    flag: arguments.FlagOptions = None,
    start: arguments.Start = None,
    minimize: arguments.Minimize = None,
    maximize: arguments.Maximize = None,
    metric: arguments.Metrics = None,
    timeout: arguments.Timeout = None,
    warmup: arguments.Warmup = 0,
    profile: Annotated[
        bool | None, typer.Option(help="Name the functions. Default: where the profiler applies.", show_default=False)
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write. The same command again resumes.")
    ] = None,
    trials: arguments.Trials = None,
    seed: arguments.Seed = None,
    quiet: arguments.Quiet = False,
) -> None:
    """Find the commits that made a command slow. Your tree, index and HEAD stay as they are."""
    if ".." in good:  # no branch or tag has that in its name
        command = [bad, *(command or ())]
        good, bad = (end or "HEAD" for end in good.split("..", 1))
    if not command:
        raise InputError("Give two commits and then a command, as in: unicorn bisect v1.0 main -- ./bench")
    flags = Flags(
        option or (), start or (), minimize or (), maximize or (), metric or (), (), timeout, warmup, flag or ()
    )
    repository = Repository(Path())
    ends, log = repository.history(good, bad)
    first, last = (log[end].hash for end in ends)
    copied = [os.path.relpath(path) for path in copy or ()]
    for path in copied:
        if not (Path(path).exists() and repository.top in Path(os.path.abspath(path)).parents):  # noqa: PTH100
            raise InputError(f"--copy takes a file or a folder inside {repository.top}, and {quoted(path)} is none.")

    def draft(folder: Path) -> str:
        cwd, span = writing.path_from(folder, Path.cwd()), f"{first}..{last}"
        return HEADER + draft_bisection(span, len(log), command, flags, cwd, build=build, copy=copied, profile=profile)

    usual = api.default_folder(f"bisect-{first[:SHORT_HASH]}-{last[:SHORT_HASH]}")
    folder = out or _unfinished(draft(usual), usual) or unused_folder(usual)
    checked_draft(text := draft(folder), folder / QUERY_FILE)
    if not quiet:
        streams.tell(f"Bisecting {count(len(log) - 1, 'commit')}. Checkouts go to {folder / CHECKOUTS_FOLDER}.", "dim")
    with suppress(OSError):  # it exists, or else writing the query says why it cannot
        folder.mkdir(parents=True)
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    measure_draft(text, folder / QUERY_FILE, trials=trials, seed=seed, quiet=quiet)
    for answer in api.load(folder).answers:
        if isinstance(answer, BisectAnswer) and {first, last}.intersection(answer.skipped):
            raise typer.Exit(Status.FAILED)


def _unfinished(text: str, usual: Path) -> Path | None:
    """Builds are dear, so the same command goes on where it stopped."""
    for path in sorted(usual.parent.glob(f"{usual.name}*/{QUERY_FILE}")):
        with suppress(OSError, InputError):
            if path.read_bytes() == text.encode() and Store.read(path.parent).stop() is not Stop.SETTLED:
                return path.parent
    return None
