"""Call stacks with their seconds, from any profiler: whose function each frame is, and what a trial keeps of them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import IntEnum
from functools import lru_cache
from itertools import groupby
from pathlib import PurePosixPath
from typing import NamedTuple, TypeAlias

from unicorn.measure.adapter import Call

MOST_CALLS, MOST_DEPTH, LONGEST_NAME = 300, 128, 200

_RUNTIME = re.compile(
    r"(javax?|jdk|sun|com\.sun|scala|kotlin|runtime)[./]|[<&]*(std|core|alloc|__gnu_cxx)::|operator (new|delete)"
    r"|(__|_int_|_IO_|_dl_|_mm\d*_|_?Py[A-Z_])\w+(?<!__)$|(mem(cpy|move|set|cmp|chr)|str(len|n?cmp)|(m|c|re)alloc|c?free)$"
    r"|\[.*\]$|.*_\[k\]$"
)
_PYTHON_RUNTIME = re.compile(r"<frozen |<shim>|.*/lib(64)?/python3[\d.t]*/")
_ANONYMOUS = re.compile(r"(\.<locals>\.<\w+>)+$")


class Owner(IntEnum):
    RUNTIME = 0  # the language's own library
    UNKNOWN = 1  # the code has no symbol
    LIBRARY = 2
    PROGRAM = 3


class Frame(NamedTuple):
    function: str
    owner: Owner


Stacks: TypeAlias = Mapping[tuple[Frame, ...], float]  # each from the outermost frame, to its seconds


def frame_of(function: str, at_most: Owner = Owner.PROGRAM) -> Frame:
    """Its name alone may show that it is the runtime's."""
    return Frame(function[:LONGEST_NAME], Owner.RUNTIME if _RUNTIME.match(function) else at_most)


@lru_cache(10_000)
def python_frame(function: str, file: str) -> Frame:
    """A comprehension or a lambda counts as the function that holds it."""
    path, function = PurePosixPath(re.sub(r"<frozen (.*)>", r"\1.py", file)), _ANONYMOUS.sub("", function)
    module = (
        "" if path.name.startswith("<") else path.parent.name if path.stem in ("__init__", "__main__") else path.stem
    )
    if "-packages/" not in file and _PYTHON_RUNTIME.match(file):
        owner = Owner.RUNTIME
    else:  # the top level of a script may only launch a program that was installed
        owner = Owner.LIBRARY if "-packages/" in file or function.startswith("<") else Owner.PROGRAM
    return Frame((f"{module}.{function}" if module else function)[:LONGEST_NAME], owner)


def summed(samples: Iterable[tuple[Iterable[Frame], float]]) -> Stacks:
    """A function that calls itself stands once."""
    stacks = defaultdict[tuple[Frame, ...], float](float)
    for frames, seconds in samples:
        if seconds and (stack := tuple(frame for frame, _ in groupby(frames))[-MOST_DEPTH:]):
            stacks[stack] += seconds
    return stacks


def scaled_to(stacks: Stacks, total_s: float) -> Stacks:
    whole = sum(stacks.values())
    return {stack: total_s * (seconds / whole) for stack, seconds in stacks.items()}


def self_times(stacks: Stacks) -> dict[str, float]:
    """A sample is of the program's innermost function, so `memcpy` counts for its caller. The largest stand first."""
    times = defaultdict[str, float](float)
    for stack, seconds in stacks.items():
        times[max(reversed(stack), key=lambda frame: frame.owner).function] += seconds
    return dict(sorted(times.items(), key=lambda item: -item[1]))


def call_tree(stacks: Stacks, total_s: float) -> tuple[Call, ...]:
    """The heaviest calls, below one root. The time of the others stays in their callers'."""
    level: dict[tuple[str, ...], list[tuple[Frame, ...]]] = {(): list(stacks)}
    kept: list[tuple[float, tuple[str, ...]]] = []
    while level:
        callees = defaultdict(list)
        for path, below in level.items():
            for stack in below:
                if len(stack) > len(path):
                    callees[*path, stack[len(path)].function].append(stack)
        kept += [(sum(stacks[stack] for stack in below), path) for path, below in callees.items()]
        kept = sorted(kept, key=lambda call: -call[0])[:MOST_CALLS]  # among equals, a caller stays first
        level = {path: callees[path] for _, path in kept if path in callees}
    calls = (Call(len(path), path[-1], round(seconds, 6)) for seconds, path in sorted(kept, key=lambda call: call[1]))
    return Call(0, "all", total_s), *calls
