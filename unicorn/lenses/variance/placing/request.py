"""The file that `unicorn place` reads."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, TypeAlias

from pydantic import Field

from unicorn.query.blocks import Block, Command, Count, Keyed, validate
from unicorn.query.document import read_document, read_text

MOST_PROGRAMS = 50
MOST_PROCESSES = 20_000

Positive: TypeAlias = Annotated[Count, Field(ge=1, le=2000)]


class ClusterBlock(Block):
    nodes: Positive
    cores: Positive


class ProgramBlock(Block):
    command: Command  # one process's work, cut down to a few seconds
    processes: Positive = 1


class Request(Block):
    cluster: ClusterBlock | None = None  # by default, this machine
    programs: Keyed[ProgramBlock]
    rounds: Annotated[Count, Field(ge=2, le=100)] = 5


def load_request(path: Path) -> Request:
    tree, place = read_document(read_text(path), path)
    request = validate(Request, tree, place)
    if (
        not 0 < len(request.programs) <= MOST_PROGRAMS
        or sum(p.processes for p in request.programs.values()) > MOST_PROCESSES
    ):
        raise place.at("programs").error(
            f"there may be 1 to {MOST_PROGRAMS} programs, of {MOST_PROCESSES:,} processes in all."
        )
    return request
