"""The names of addresses in a program or a library, from binutils."""

from __future__ import annotations

import re
import shutil
from bisect import bisect_right
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from unicorn.measure.processes.launch import run_tool


def functions_at(module: str, offsets: Collection[int], *, inlined: bool = True) -> dict[int, list[tuple[str, str]]]:
    """For each offset that has a name: its function, then those that it was inlined into, each with any `file:line`."""
    extents, found = symbols(module, "tTwWi"), {}
    for offset in offsets:
        if before := bisect_right(extents, offset, key=lambda extent: extent[0]):
            start, size, name = extents[before - 1]
            if offset - start < size:
                found[offset] = [(name, "")]
    printed = _binutils("addr2line", "-afiC", "-e", module, given="\n".join(map(hex, offsets))) if inlined else ""
    for address, rest in re.findall(r"^(0x[0-9a-f]+)\n((?:(?!0x).*\n)+)", printed, re.MULTILINE):
        # Without a source, addr2line gives whichever name comes before a function that was stripped.
        lines = rest.splitlines()
        pairs = zip(lines[::2], lines[1::2], strict=False)
        if named := [(function, source) for function, source in pairs if function != "??" and source[0] not in "?:"]:
            found[int(address, 16)] = named
    return found


def symbols(module: str, types: str) -> list[tuple[int, int, str]]:
    """Each one's start, size and name, in order. A stripped module still has those that it exports."""
    try:
        return _symbols(module, types, Path(module).stat().st_ctime_ns)
    except (OSError, ValueError):
        return []


@lru_cache(32)
def _symbols(module: str, types: str, _version: int) -> list[tuple[int, int, str]]:
    listed = _binutils("nm", "-SC", "--", module) or _binutils("nm", "-SCD", "--", module)
    found = re.findall(rf"^([0-9a-f]+) ([0-9a-f]+) [{types}] ([^@\n]*)", listed, re.MULTILINE)
    return sorted((int(start, 16), int(size, 16), name) for start, size, name in found)


def _binutils(*arguments: str, given: str = "") -> str:
    return run_tool(arguments, given)[1] if shutil.which(arguments[0]) and Path(arguments[-1]).is_file() else ""
