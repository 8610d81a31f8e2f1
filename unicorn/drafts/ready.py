"""A query for a ready system."""

from __future__ import annotations

from pathlib import Path

from unicorn.drafts import writing
from unicorn.query.loader import parse_query
from unicorn.query.ready import read_ready_system
from unicorn.query.spec import Query


def draft_ready(name: str) -> str:
    system = f"system:\n  use: {writing.scalar(name)}\n"
    if read_ready_system(name).has_own_command:
        system += "  command: ./your-program  # put yours here\n"
    query = parse_query(system, Path("query.yaml"))
    objective = writing.named(next(iter(query.objectives)))
    lines = [
        writing.comment(read_ready_system(name).file.description),
        system,
        "# Every option is varied. To vary fewer, list them: options: [a, b]",
        "configurations:",
        "  current:  # put your settings of today here",
        *(
            f"    {writing.scalar(option.name)}: {writing.written(option, option.default)}"
            f"  {writing.comment(writing.domain(option))}"
            for option in query.space.options.values()
        ),
        "",
        *_about_guarantees(query),
        "budget: {trials: 50}",
        "",
        "ask:",
        writing.question(f"why {objective} at current"),
        writing.question(f"fix current so that {objective} improves by 20%"),
        f"  # - {next(iter(query.objectives.values()))} {objective} from current",
        f"  # - rank causes of {objective}",
    ]
    return "\n".join(lines) + "\n"


def _about_guarantees(query: Query) -> list[str]:
    names = ", ".join(dict.fromkeys(guarantee.name for guarantee in query.guarantees))
    lines = [
        "# A fix keeps what `current` guarantees, except for what is listed here:",
        f"# may_give_up: [{names}]",
        "",
    ]
    return lines if names else []
