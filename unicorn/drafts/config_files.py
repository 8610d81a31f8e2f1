"""A query for a good and a bad configuration file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from unicorn.drafts import writing
from unicorn.drafts.command import Flags, command_line, run_lines
from unicorn.errors import InputError


def draft_config_files(
    good: Path, bad: Path, file_format: str, command: Sequence[str], flags: Flags, folder: Path
) -> str:
    """For a query in `folder`. It names no difference, so it stays true when the files are edited."""

    def relative(path: Path) -> str:
        return writing.string(os.path.relpath(path.parent.resolve() / path.name, folder.resolve()))

    if len(objectives := flags.objectives or {"wall_time": "minimize"}) > 1:
        raise InputError("Name one objective. Ask about another afterwards, with `unicorn ask`.")
    [(objective, direction)] = objectives.items()
    lines = [
        "system:",
        "  config:  # each difference is an option, and the two files are the configurations `good` and `bad`",
        f"    good: {relative(good)}",
        f"    bad: {relative(bad)}",
        *([f"    format: {writing.string(file_format)}"] if file_format else []),
        "  # No shell runs this. {config} is the trial's file, and {trial_dir} a fresh folder.",
        command_line(command, ["config"]),
        *run_lines(flags, os.path.relpath(Path.cwd(), folder.resolve())),
        "",
        f"objectives: {writing.mapping({objective: direction})}",
        "",
        "ask:",
        writing.question(f"why {writing.named(objective)} at bad versus good"),
        writing.question(f"fix bad so that {writing.named(objective)} matches good"),
    ]
    return "\n".join(lines) + "\n"
