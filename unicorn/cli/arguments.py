"""Arguments that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.io.quantities import read_amount

QueryFile = Annotated[Path, typer.Argument(metavar="QUERY", help="The query's YAML file.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder that 'unicorn run' wrote.")]
Trials = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="The most runs to measure in all, in place of the query's budget."),
]
Seed = Annotated[int | None, typer.Option(min=0, metavar="N", help="The random seed, in place of the query's.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress. The summary is still printed.")]
Options = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=VALUES",
        help="An option: level=1..19, heap=32m..1g, size=1..4096:log, n=0..100:5, mode=a,b. Repeats.",
    ),
]
FlagOptions = Annotated[
    list[str] | None,
    typer.Option(
        "--flag",
        metavar="NAME=ARGUMENTS",
        help="An option that passes these arguments, or none. With the same NAME again, they are alternatives.",
    ),
]
Start = Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="An option's value today. Repeats.")]
Minimize = Annotated[list[str] | None, typer.Option(metavar="NAME", help="An objective for which less is better.")]
Maximize = Annotated[list[str] | None, typer.Option(metavar="NAME", help="An objective for which more is better.")]
Metrics = Annotated[
    list[str] | None, typer.Option(metavar="NAME=REGEX", help="A reading to find in the command's output. Repeats.")
]
Timeout = Annotated[str | None, typer.Option(metavar="TIME", help="The longest a run may take: 30s.")]
Warmup = Annotated[int, typer.Option(min=0, metavar="N", help="Discarded runs before each trial.")]
NewFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where to write. The same DIR again resumes. Default: a new folder.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def amount(flag: str, unit: str | None) -> Callable[[object], float]:
    """Reads a flag's value in `unit`, however it is typed: 1,500, 1.5k, 50ms or 5%."""
    return lambda text: float(read_amount(str(text), flag, unit))


def assignments(settings: list[str] | None) -> dict[str, str]:
    for setting in (setting for setting in settings or () if "=" not in setting):
        raise InputError(f"--set takes NAME=VALUE, not {quoted(setting)}.")
    return {name.strip(): value.strip() for name, _, value in (setting.partition("=") for setting in settings or ())}
