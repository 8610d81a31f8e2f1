"""A query for a command line, from flags."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from unicorn.drafts import writing
from unicorn.errors import InputError
from unicorn.io.hints import quoted, suggestion
from unicorn.query.placeholders import placeholders_in
from unicorn.query.questions import Direction
from unicorn.query.schema import RANGE
from unicorn.query.shell_syntax import refuse_shell_syntax


@dataclass(frozen=True)
class Flags:
    """The flags of a command that writes a query, as typed."""

    options: Sequence[str] = ()  # NAME=1..19, NAME=32m..1g, NAME=1..1024:log, NAME=0..100:5 or NAME=a,b,c
    start: Sequence[str] = ()  # NAME=VALUE
    minimize: Sequence[str] = ()
    maximize: Sequence[str] = ()
    metrics: Sequence[str] = ()  # NAME=REGEX
    ask: Sequence[str] = ()
    timeout: str | None = None
    warmup: int = 0
    flags: Sequence[str] = ()  # NAME=ARGUMENTS: once for on or off, or once for each alternative

    @property
    def objectives(self) -> dict[str, Direction]:
        return {name: "maximize" if name in self.maximize else "minimize" for name in (*self.minimize, *self.maximize)}

    @property
    def command_objectives(self) -> dict[str, Direction]:
        """A command is timed, unless a flag names another reading."""
        return self.objectives or {"wall_time": "minimize"}


def draft_command(command: str, flags: Flags, cwd: str = "") -> str:
    """A placeholder that no flag describes gets an empty list, for the user to fill."""
    options, start = options_and_start(command, flags)
    blanks = undescribed(command, flags)
    try:
        refuse_shell_syntax(command, [*_pairs("--option", flags.options), *blanks], Path())
    except InputError as error:
        raise InputError(f"COMMAND: {error}") from None
    if not options and not blanks:
        raise InputError("The command has no option. Mark each with braces, as in 'zstd -{level} -c big'.")
    objectives = flags.command_objectives
    aims = " and ".join(f"{direction} {writing.named(name)}" for name, direction in objectives.items())
    first = writing.named(next(iter(objectives)))
    lines = [
        "system:",
        "  # No shell runs this. {trial_dir} is a fresh folder for each run.",
        f"  command: {writing.string(command)}",
        *run_lines(flags, cwd),
        "",
        "options:  # a list such as [1, 2, 4], or a range such as {min: 1, max: 19}",
        *(f"  {writing.scalar(name)}: {domain}" for name, domain in options.items()),
        *(f"  {writing.scalar(name)}: []  # list its values" for name in blanks),
        "",
        "objectives:  # wall_time, cpu_time, peak_memory, or a number in any JSON object that it prints",
        *(f"  {writing.scalar(name)}: {direction}" for name, direction in objectives.items()),
        "",
        "configurations:",
        f"  current: {writing.mapping(start)}  # your settings today; an option left out takes its first value",
        "",
        "# budget: {trials: 100}  # without one, a search ends once little gain is left",
        "",
        "ask:",
        *map(writing.question, flags.ask or [f"{aims} from current"]),
        f"  # - why {first} at current",
        f"  # - fix current so that {first} improves by 30%",
        f"  # - rank causes of {first}",
    ]
    return "\n".join(lines) + "\n"


def options_and_start(command: str, flags: Flags) -> tuple[dict[str, str], dict[str, str]]:
    """Each option's values as a query writes them, and those of the start."""
    options, start = _domains(flags), _pairs("--start", flags.start)
    for name in start.keys() - options.keys():
        raise InputError(f"--start sets {quoted(name)}, which no --option names.{suggestion(name, options)}")
    for name in options:
        if f"{{{name}}}" not in command:
            raise InputError(
                f"The command has no {{{name}}}, so the option {quoted(name)} would change nothing."
                + suggestion(name, undescribed(command, flags))
            )
    return options, start


def command_line(command: Sequence[str], placeholders: Sequence[str]) -> str:
    """Of the words after `--`. A whole command in one pair of quotes, as `unicorn tune` takes it, is split."""
    if len(command) == 1 and " " in command[0]:
        try:
            refuse_shell_syntax(command[0], placeholders, Path())
            command = shlex.split(command[0])
        except (InputError, ValueError) as error:
            raise InputError(f"COMMAND: {error}") from None
    return f"  command: {writing.words(command)}"


def run_lines(flags: Flags, cwd: str) -> list[str]:
    """The keys of `system` that follow its command."""
    metrics = _pairs("--metric", flags.metrics)
    return [
        *([f"  cwd: {writing.string(cwd)}"] if cwd else []),
        f"  timeout: {writing.scalar(flags.timeout)}" if flags.timeout else "  # timeout: 30s",
        f"  warmup: {flags.warmup}" if flags.warmup else "  # warmup: 1  # discarded runs before each trial",
        "  # check: cmp expected {trial_dir}/out  # fails a setting that is fast because it is wrong",
        *(["  metrics:"] if metrics else []),
        *(f"    {writing.scalar(name)}: {writing.string(pattern)}" for name, pattern in metrics.items()),
    ]


def undescribed(command: str, flags: Flags) -> list[str]:
    return [name for name in placeholders_in(command) if name not in _domains(flags)]


def _domains(flags: Flags) -> dict[str, str]:
    domains = {name: _domain(name, values) for name, values in _pairs("--option", flags.options).items()}
    alternatives: dict[str, list[str]] = {}
    for name, arguments in (pair for setting in flags.flags for pair in _pairs("--flag", [setting]).items()):
        if name in domains:
            raise InputError(f"Both --option and --flag name {quoted(name)}.")
        alternatives.setdefault(name, []).append(arguments)
    return domains | {
        name: writing.mapping({"flag": texts[0]}) if len(texts) == 1 else f"{{flags: {writing.listed(texts)}}}"
        for name, texts in alternatives.items()
    }


def _pairs(flag: str, settings: Sequence[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not (equals and name.strip()):
            raise InputError(f"{flag} takes NAME=…, but got {quoted(setting)}.")
        if name.strip() in pairs:
            raise InputError(f"{flag} names {quoted(name.strip())} twice.")
        pairs[name.strip()] = value.strip()
    return pairs


def _domain(name: str, values: str) -> str:
    if found := RANGE.fullmatch(values):
        low, high, log, step = found.groups()
        return writing.mapping({"min": low, "max": high} | ({"log": "true"} if log else {"step": step} if step else {}))
    if "," not in values:
        raise InputError(
            f"--option {name}={values} has one value. Write a list such as 1,2,4 or a range such as 1..19."
            + " For a flag that is on or off, use --flag." * values.startswith("-")
        )
    return writing.listed(value.strip() for value in values.split(","))
