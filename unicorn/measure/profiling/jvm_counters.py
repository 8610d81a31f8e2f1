"""A JVM's own counters, from the file that it shares with `jstat`. The JVM is given no flag, and notices nothing."""

from __future__ import annotations

import os
import pwd
import re
import struct
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Self

from unicorn.query.builtin_readings import COMPILE_TIME, GC_TIME

PAUSE_S = 0.01  # no JVM starts and ends within this
MOST_BYTES = 2 << 20  # the JVM's own limit

_SHARED = Path("/tmp")  # whatever TMPDIR and java.io.tmpdir say
_MAGIC = b"\xca\xfe\xc0\xc0"
_HEADER = struct.Struct("=4s20xii")  # the magic number, where the entries start, and how many there are
_ENTRY = struct.Struct("=iiic3xi")  # its length, its name's place, a vector's length, its type, its value's place
_COLLECTOR_TIME = re.compile(r"sun\.gc\.collector\.\d+\.time")


class JvmCounters:
    """Of the JVMs below a process, from now on. A JVM deletes its file as it ends, so each is held open."""

    def __init__(self, root: int) -> None:
        self._root, self._folders = root, set(_SHARED.glob("hsperfdata_*") if os.geteuid() == 0 else ())
        with suppress(KeyError):  # a user without a name has no such folder
            self._folders.add(_SHARED / f"hsperfdata_{pwd.getpwuid(os.geteuid()).pw_name}")
        self._seen: set[tuple[str, int]] = set()
        self._files: dict[int, int] = {}  # to the JVM's process
        self._seconds = Counter[str]()
        self._look()
        for file in self._files:
            self._seconds.subtract(_seconds_in(file))
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._look_until_ended, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()
        for file in list(self._files):
            self._count(file)

    def readings(self, wall_s: float) -> dict[str, float]:
        """After the block. Empty if no JVM ran. Several may pause at once, but for no longer than the run took."""
        readings = {name: max(seconds, 0.0) for name, seconds in self._seconds.items()}
        return readings and readings | {GC_TIME: min(readings[GC_TIME], wall_s)}

    def _look_until_ended(self) -> None:
        while not self._ended.wait(PAUSE_S):
            self._look()

    def _look(self) -> None:
        for folder in self._folders:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    if (key := (entry.path, entry.inode())) not in self._seen:
                        self._seen.add(key)
                        if entry.name.isdecimal() and _descends(int(entry.name), self._root):
                            self._count_those_ended()
                            self._files[os.open(entry, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)] = int(entry.name)

    def _count_those_ended(self) -> None:
        """A script may start more JVMs than a process may have open files."""
        for file in [file for file, pid in self._files.items() if not Path(f"/proc/{pid}").exists()]:
            self._count(file)

    def _count(self, file: int) -> None:
        self._seconds.update(_seconds_in(file))
        del self._files[file]
        os.close(file)


def _descends(pid: int, root: int) -> bool:
    with suppress(OSError, IndexError):
        while pid not in (root, 0):
            pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    return pid == root


def _seconds_in(file: int) -> dict[str, float]:
    try:
        counters = _counters(os.pread(file, MOST_BYTES, 0))
    except (OSError, ValueError, struct.error):
        return {}
    if not (ticks_a_second := counters.get("sun.os.hrt.frequency")):
        return {}
    collecting = sum(ticks for name, ticks in counters.items() if _COLLECTOR_TIME.fullmatch(name))
    # Shenandoah also counts the time for which it runs beside the program. Every pause lies in a safepoint.
    paused = min(collecting, counters.get("sun.rt.safepointTime", collecting))
    return {GC_TIME: paused / ticks_a_second, COMPILE_TIME: counters.get("java.ci.totalTime", 0) / ticks_a_second}


def _counters(data: bytes) -> dict[str, int]:
    magic, start, entries = _HEADER.unpack_from(data)
    counters = {}
    for _ in range(min(entries, len(data) // _ENTRY.size) if magic == _MAGIC else 0):
        length, name_at, vector_length, kind, value_at = _ENTRY.unpack_from(data, start)
        if kind == b"J" and not vector_length:
            name = data[start + name_at : data.index(0, start + name_at)].decode()
            (counters[name],) = struct.unpack_from("=q", data, start + value_at)
        start += length
    return counters
