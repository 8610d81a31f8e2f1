"""A query for a good and a bad configuration file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from unicorn.drafts import writing
from unicorn.drafts.command import Flags, command_line, run_lines
from unicorn.errors import InputError


def draft_config_files(
    good: Path, bad: Path, file_format: str, command: Sequence[str], flags: Flags, folder: Path
) -> str:
    """For a query in `folder`. It names no difference, so it stays true when the files are edited."""
    if len(objectives := flags.command_objectives) > 1:
        raise InputError("Name one objective. Ask about another afterwards, with `unicorn ask`.")
    [(objective, direction)] = objectives.items()
    lines = [
        "system:",
        "  config:  # each difference is an option, and the two files are the configurations `good` and `bad`",
        f"    good: {writing.string(writing.path_from(folder, good))}",
        f"    bad: {writing.string(writing.path_from(folder, bad))}",
        *([f"    format: {writing.string(file_format)}"] if file_format else []),
        "  # No shell runs this. {config} is the trial's file, and {trial_dir} a fresh folder.",
        command_line(command, ["config"]),
        *run_lines(flags, writing.path_from(folder, Path.cwd())),
        "",
        f"objectives: {writing.mapping({objective: direction})}",
        "",
        "ask:",
        writing.question(f"why {writing.named(objective)} at bad versus good"),
        writing.question(f"fix bad so that {writing.named(objective)} matches good"),
    ]
    return "\n".join(lines) + "\n"
