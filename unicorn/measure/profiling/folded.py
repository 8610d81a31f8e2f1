"""Folded stacks, as most profilers can write them: `main;parse;read_token 17` on each line."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.io.unpacking import Limit, open_unpacked
from unicorn.measure.adapter import Outcome
from unicorn.measure.processes.site import Site
from unicorn.measure.profiling.functions import duration_s, running_s
from unicorn.measure.profiling.stacks import Frame, Stacks, frame_of, python_frame, scaled_to, summed
from unicorn.measure.readers import files_left
from unicorn.measure.templates import Commands
from unicorn.query.systems import StackFiles

LIMIT = Limit("folded stacks", 64 << 20, 1000, "Sum the lines that have the same stack.")

_COUNT = re.compile(r"\d{1,30}(\.\d*)?([eE][-+]?\d{1,2})?", re.ASCII)
_PYTHON = re.compile(r"(\S+) \((.+\.py|<.+>)(?::\d+)?\)")
# What differs between runs of one function: how the JVM ran it, and an offset in it.
_DETAIL = re.compile(r"(_\[[ij01]\]|\+0x[0-9a-f]+)$")
_PROCESS = re.compile(r"(process|thread) \(?\d|\[.*tid=\d+\]$")


class WrittenStacks:
    """Made just before a run, so that the files of earlier runs are known."""

    def __init__(self, files: StackFiles, commands: Commands[Site]) -> None:
        self._folder, self._pattern, self._each_s = commands.folder, commands.fill(files.files), files.each_s
        self._earlier: list[tuple[Path, int]] = []
        with suppress(InputError):
            self._earlier = self._versions()

    def of(self, outcome: Outcome) -> Stacks:
        """In seconds of that run."""
        if not (written := sorted(set(self._versions()) - set(self._earlier))):
            raise InputError(f"The run wrote no file {self._pattern}.")
        counts = read_stacks([path for path, _ in written])
        if self._each_s is None:
            return scaled_to(counts, running_s(outcome))
        return scaled_to(counts, min(self._each_s * sum(counts.values()), duration_s(outcome)))

    def _versions(self) -> list[tuple[Path, int]]:
        return [(path, path.stat().st_ctime_ns) for path in files_left(self._folder, self._pattern) if path.is_file()]


def read_stacks(paths: Sequence[Path]) -> Stacks:
    """Each with the sum of its counts."""
    return summed(sample for path in paths for sample in _samples(path))


def _samples(path: Path) -> Iterator[tuple[Iterator[Frame], float]]:
    from unicorn.io.text import decoded  # slow to import, and most commands write no stacks

    try:
        with open_unpacked(path, LIMIT) as file:
            text = decoded(file.read())
    except (OSError, EOFError) as error:
        raise InputError(f"Cannot read the stacks in {path}: {getattr(error, 'strerror', None) or error}.") from None
    if text is None:
        raise InputError(f"{path} is not text, so it holds no folded stacks.")
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if (words := line.rsplit(maxsplit=1)) and not line.startswith("#"):
            if not _COUNT.fullmatch(words[-1]):
                raise InputError(f"{path}, line {number}: expected `main;work 17`, but found {quoted(line)}.")
            names = words[0].split(";") if words[1:] else ()  # a sample may have no frames
            yield filter(None, map(_frame, names)), float(words[-1])


@lru_cache(10_000)
def _frame(name: str) -> Frame | None:
    if not (name := name.strip()[:1000]) or _PROCESS.match(name):
        return None
    return python_frame(*found.groups()) if (found := _PYTHON.fullmatch(name)) else frame_of(_DETAIL.sub("", name))
