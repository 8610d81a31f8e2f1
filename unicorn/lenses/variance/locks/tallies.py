"""The sums that profiled processes leave, with their addresses named. See `native/locks.c` and `startup/`."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from unicorn.lenses.variance.findings import LockKind
from unicorn.measure.profiling.symbols import functions_at, symbols

Place: TypeAlias = tuple[str, int]  # a module's path, and an offset in it

_COUNTS = ("key", "lock", "code", "kind", "taken", "contended", "wait_ns", "hold_ns", "longest_wait_ns")
_MODULE = np.dtype([("base", "=u8"), ("end", "=u8"), ("path", "S496")])
_SITE = np.dtype([*((name, "=u8") for name in _COUNTS), ("frames", "=u8", 6)])
_TABLE = np.dtype([("used", "=u8", 2), ("modules", _MODULE, 128), ("sites", _SITE, 1 << 15)])
_MUTEX, _WRITER = 1, 3
_WRAPPER = re.compile(r"(\S+ )?(std::|__gthread|boost::|absl::)")
_INTERPRETER = re.compile(r"(lib)?python\d")


class Tally(NamedTuple):
    """One lock at one site, in one process."""

    lock: str  # tells locks apart
    name: str | None
    kind: LockKind
    site: str
    is_writer: bool
    acquisitions: int
    contended: int
    wait_s: float
    hold_s: float
    longest_wait_s: float


def read_tallies(folder: Path) -> list[Tally]:
    return [*_native(sorted(folder.glob("*.sites"))), *_python(folder.glob("*.pylocks"))]


def _python(paths: Iterable[Path]) -> Iterator[Tally]:
    for path in paths:
        with suppress(ValueError):  # it was killed as it wrote
            for origin, function, line, *sums in json.loads(path.read_bytes()):
                name = f"made at {origin.partition(' ')[2]}"
                yield Tally(origin, name, "python", f"{function} ({line})", False, *sums)


def _native(paths: list[Path]) -> Iterator[Tally]:
    rows = []
    for path in paths:
        if path.stat().st_size != _TABLE.itemsize:
            continue
        table = np.memmap(path, _TABLE, "r")[0]
        modules = sorted(table["modules"][: table["used"][1]].tolist(), key=lambda module: module[1])
        for site in table["sites"][table["sites"]["taken"] > 0] if table["used"][0] else ():
            # A return address may already belong to the next line.
            stack = [_place(int(address) - 1, modules) for address in (site["code"], *site["frames"]) if address]
            if not _INTERPRETER.match(Path(stack[0][0]).name):  # its own locks are no program's to change
                rows.append((f"{path.stem} {site['lock']}", _place(int(site["lock"]), modules), stack, site.copy()))
    functions = _functions(place for _, _, stack, _ in rows for place in stack)
    variables = {module: symbols(module, "bBdD") for module in {place[0] for _, place, _, _ in rows}}
    for lock, (module, offset), stack, site in rows:
        frames = [frame for place in stack for frame in functions[place]]
        holders = ((name, offset - start) for start, size, name in variables[module] if 0 <= offset - start < size)
        name = next((f"{name}+{within}" if within else name for name, within in holders), None)
        yield Tally(
            f"{module} {offset}" if name else lock,
            name,
            "mutex" if site["kind"] == _MUTEX else "rwlock",
            next((frame for frame in frames if not _WRAPPER.match(frame)), frames[0]),
            bool(site["kind"] == _WRITER),
            int(site["taken"]),
            int(site["contended"]),
            *(int(site[key]) / 1e9 for key in ("wait_ns", "hold_ns", "longest_wait_ns")),
        )


def _place(address: int, modules: list[tuple[int, int, bytes]]) -> Place:
    found = next(((path, base) for base, end, path in modules if base <= address < end), (b"", 0))
    return found[0].decode(errors="replace"), address - found[1]


def _functions(places: Iterable[Place]) -> dict[Place, list[str]]:
    """Each place's function, and then those that it was inlined into. Without symbols, the module and offset."""
    offsets: dict[str, set[int]] = defaultdict(set)
    for module, offset in places:
        offsets[module].add(offset)
    found = {(module, offset): [f"{Path(module).name}+{offset:#x}"] for module in offsets for offset in offsets[module]}
    for module in offsets:
        for offset, frames in functions_at(module, offsets[module]).items():
            found[module, offset] = [
                f"{function} ({line[0]})" if (line := re.match(r".*:[1-9]\d*", Path(source).name)) else function
                for function, source in frames
            ]
    return found
