"""What the watched threads, and the kernel, say has happened since the last look."""

from __future__ import annotations

import os
import struct
import time
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from unicorn.measure.events import tree
from unicorn.measure.events.counters import HARDWARE, Counters
from unicorn.measure.events.machine import core_seconds

FIXED = 4  # added to a kind, where the source shows that the work is fixed
MOST_THREADS = 256  # of one process, that are read
_REFRESH_EVERY = 5  # looks; a new process that was preloaded announces itself sooner
_RECORD = struct.Struct("=QQQQIII4x")


class Kind(IntEnum):
    COMPUTE = 0
    IO = 1
    PEER = 2
    IDLE = 3


class Tally(NamedTuple):
    """Slices of one class in one window. With a count of zero, it only announces the process."""

    key: int
    total_ns: int
    began_ns: int
    ended_ns: int
    slices: int
    pid: int
    kind: int


class Spool:
    """The file to which threads append their sums. See `native/tally.h`."""

    def __init__(self, folder: Path) -> None:
        self.path, self._aside = folder / "tallies", folder / "aside"
        self.env = {"UNICORN_WATCH": str(self.path)}
        self._read_bytes = 0

    def drain(self) -> Iterator[Tally]:
        """The file is moved aside, so it never grows. A writer that had it open is caught up with the next time."""
        yield from self._unread()
        if self.path.exists():
            self.path.replace(self._aside)
            self._read_bytes = 0
            yield from self._unread()

    def _unread(self) -> Iterator[Tally]:
        content = self._aside.read_bytes()[self._read_bytes :] if self._aside.exists() else b""
        whole = len(content) - len(content) % _RECORD.size
        self._read_bytes += whole
        return map(Tally._make, _RECORD.iter_unpack(content[:whole]))


class Sample(NamedTuple):
    running_s: dict[int, float]  # by process
    delayed_s: dict[int, float]  # ready to run, with no core free
    others_s: float  # CPU time of all other processes, and of other virtual machines
    instructions: float | None


class Sampler:
    def __init__(self) -> None:
        self._family, self._roots, self._looks = tree.Family(), set[int](), 0
        self._threads: dict[int, list[float]] = {}
        self._others_s = self._instructions = 0.0
        self._counters: Counters | None = None
        self._cores, self._members = range(os.cpu_count() or 1), list[int]()
        self.names: dict[int, str] = {}
        self.take()

    def adopt(self, pid: int) -> None:
        if pid not in self._members:
            self._roots.add(pid)
            self._looks = 0
            self._counters = self._counters or Counters([pid], {"": HARDWARE["hw.instructions"]})

    def take(self) -> Sample:
        if self._looks % _REFRESH_EVERY == 0 and self._roots:
            self._family.refresh()
            self._members = list(dict.fromkeys(pid for root in self._roots for pid in self._family.tree(root)))
            self._roots &= set(self._members)
            self.names = {pid: f"{tree.read(f'/proc/{pid}/comm').strip()} {pid}" for pid in self._members}
        self._looks += 1
        running_s, delayed_s = defaultdict[int, float](float), defaultdict[int, float](float)
        earlier, self._threads = self._threads, {}
        for pid in self._members:
            for thread in tree.thread_ids(pid)[:MOST_THREADS]:
                if times_s := tree.running_and_delayed_s(pid, thread):
                    self._threads[thread], before_s = times_s, earlier.get(thread, times_s)
                    running_s[pid] += times_s[0] - before_s[0]
                    delayed_s[pid] += times_s[1] - before_s[1]
        own_s = tree.totals(self._family, *self._roots, with_io=False).get("cpu_time", 0) + time.process_time()
        others_s, self._others_s = self._others_s, sum(core_seconds(self._cores).values()) - own_s
        instructions = None
        if self._counters and (total := self._counters.readings().get("")) is not None:
            instructions, self._instructions = total - self._instructions, total
        return Sample(running_s, delayed_s, self._others_s - others_s, instructions)

    def close(self) -> None:
        if self._counters:
            self._counters.close()
