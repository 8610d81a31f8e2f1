"""A query that bisects a range of commits, from flags."""

from __future__ import annotations

import math
from collections.abc import Sequence

from unicorn.drafts import writing
from unicorn.drafts.command import Flags, command_line, options_and_start, run_lines
from unicorn.errors import InputError

OPTION = "commit"


def budget_for(commits: int, options: int = 0) -> int:
    """A ceiling that leaves room for a few steps near the noise. A clear step takes a fraction of it."""
    return 60 + 25 * math.ceil(math.log2(commits)) + 40 * options


def draft_bisection(
    span: str,
    commits: int,
    command: Sequence[str],
    flags: Flags,
    cwd: str,
    *,
    build: str,
    copy: Sequence[str],
    profile: bool | None,
) -> str:
    """`span` is the range, which holds so many `commits`."""
    options, start = options_and_start(" ".join([*command, build]), flags)
    if OPTION in options:
        raise InputError(f"`{OPTION}` is the option that holds the commits. Give yours another name.")
    objectives = flags.command_objectives
    lines = [
        "system:  # its commands run in a checkout of each commit, in the folder that matches `cwd`",
        command_line(command, [OPTION, *options]),
        f"  build: {writing.words(['sh', '-c', build])}" if build else "  # build: make  # once for each commit",
        f"  copy: {writing.words(copy)}" if copy else "  # copy: [bench.py]  # into each checkout",
        *([] if profile is None else [f"  profile: {str(profile).lower()}"]),
        *run_lines(flags, cwd),
        "",
        "options:",
        f"  {OPTION}: {{commits: {writing.string(span)}}}",
        *(f"  {writing.scalar(name)}: {domain}" for name, domain in options.items()),
        "",
        "objectives:",
        *(f"  {writing.scalar(name)}: {direction}" for name, direction in objectives.items()),
        *(["", "configurations:", f"  current: {writing.mapping(start)}"] if start else []),
        "",
        f"budget: {{trials: {len(objectives) * budget_for(commits, len(options))}}}",
        "",
        "ask:",
        *(
            writing.question(f"bisect {writing.named(n)} over {OPTION}{' at current' * bool(start)}")
            for n in objectives
        ),
    ]
    return "\n".join(lines) + "\n"
