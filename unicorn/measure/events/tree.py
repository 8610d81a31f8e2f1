"""The counters of a process and its descendants. Any file in /proc may be withheld, or vanish as it is read."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress

from unicorn.measure.processes.supervisor_main import IO_READINGS

TICK_S = 0.01  # /proc counts in hundredths of a second on every Linux but Alpha
ATTEMPTS = 3

# Fields of /proc/PID/stat, counted from the one after the name: the process's own, and its reaped children's.
PARENT, MINOR_FAULTS, MAJOR_FAULTS, USER_TICKS, SYSTEM_TICKS = 1, (7, 8), (9, 10), (11, 13), (12, 14)


def read(path: str) -> str:
    """Empty if it cannot be read."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123  # pathlib would double the cost of a scan
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def read_line(path: str) -> bytes:
    """As `read`, for a file of one line that is sampled often, in half the system calls."""
    try:
        file = os.open(path, os.O_RDONLY)
        try:
            return os.read(file, 1 << 13)
        finally:
            os.close(file)
    except OSError:
        return b""


def counts(text: str) -> dict[str, int]:
    """The lines that are a name and a whole number."""
    lines = (line.split() for line in text.splitlines())
    return {words[0].rstrip(":"): int(words[1]) for words in lines if len(words) == 2 and words[1].isdigit()}


class Family:
    """Who descends from whom. It remembers, so a second look costs only the processes that are new."""

    def __init__(self) -> None:
        self._parents: dict[int, int] = {}

    def refresh(self) -> None:
        alive, known = set(_numbered("/proc")), self._parents
        self._parents = {pid: known[pid] for pid in alive if known.get(pid) in alive or known.get(pid) == 0}
        for pid in alive - self._parents.keys():  # new, or orphaned and so adopted by another
            if fields := _fields(read(f"/proc/{pid}/stat")):
                self._parents[pid] = int(fields[PARENT])

    def tree(self, root: int) -> list[int]:
        """Parents stand before their children."""
        children: dict[int, list[int]] = {}
        for pid, parent in self._parents.items():
            children.setdefault(parent, []).append(pid)
        found = [root] if root in self._parents else []
        for pid in found:
            found += children.pop(pid, [])
        return found


def totals(family: Family, *roots: int, with_io: bool = True) -> dict[str, float]:
    """What the trees have used so far. A process that was reaped lives on in its parent's figures."""
    for attempt in range(ATTEMPTS):
        if attempt:  # one was reaped after its parent had been read, and so counted nowhere
            family.refresh()
        each = [_usage(pid, with_io) for pid in dict.fromkeys(pid for root in roots for pid in family.tree(root))]
        if all(each):
            break
    total: Counter[str] = Counter()
    for usage in each:
        total.update(usage)
    return dict(total)


def growth(before: Mapping[str, float], after: Mapping[str, float]) -> dict[str, float]:
    """A process that leaves the tree takes its past along, so a total can fall."""
    return {name: round(max(value - before[name], 0), 9) for name, value in after.items() if name in before}


def threads(pids: Iterable[int]) -> dict[int, dict[str, float]]:
    """What the kernel keeps for each thread alone, and forgets when the thread ends."""
    found = {}
    for pid in pids:
        for thread in thread_ids(pid):
            status, figures = counts(read(f"/proc/{pid}/task/{thread}/status")), dict[str, float]()
            if "voluntary_ctxt_switches" in status:
                figures["voluntary_switches"] = status["voluntary_ctxt_switches"]
                figures["involuntary_switches"] = status["nonvoluntary_ctxt_switches"]
            if times_s := running_and_delayed_s(pid, thread):
                figures["scheduler_delay"] = times_s[1]
            found[thread] = figures
    return found


def thread_ids(pid: int) -> list[int]:
    return _numbered(f"/proc/{pid}/task")


def running_and_delayed_s(pid: int, thread: int) -> list[float]:
    return [int(time_ns) / 1e9 for time_ns in read_line(f"/proc/{pid}/task/{thread}/schedstat").split()[:2]]


def state(pid: int, thread: int) -> str:
    """The letter that `ps` shows. Empty once the thread is gone."""
    return read_line(f"/proc/{pid}/task/{thread}/stat").rpartition(b")")[2][1:2].decode()


def children_of(pid: int, thread: int) -> list[int]:
    """Far cheaper than a `Family`, but some kernels do not tell, and an orphan is missed."""
    return [int(child) for child in read_line(f"/proc/{pid}/task/{thread}/children").split()]


def usage_in(stat: str) -> dict[str, float]:
    if not (fields := _fields(stat)):
        return {}
    user, system, minor, major = (
        int(fields[own]) + int(fields[children])
        for own, children in (USER_TICKS, SYSTEM_TICKS, MINOR_FAULTS, MAJOR_FAULTS)
    )
    return {
        "user_time": user * TICK_S,
        "system_time": system * TICK_S,
        "minor_faults": minor,
        "major_faults": major,
        "cpu_time": (user + system) * TICK_S,
    }


def io_in(text: str) -> dict[str, float]:
    found = counts(text)
    return {name: found[key] for key, name in IO_READINGS.items() if key in found}


def _usage(pid: int, with_io: bool) -> dict[str, float]:
    io = io_in(read(f"/proc/{pid}/io")) if with_io else {}
    if usage := usage_in(stat := read(f"/proc/{pid}/stat")):
        with suppress(OSError):  # the process's own clock, as clock_getcpuclockid(3) names it, is finer than ticks
            reaped_ticks = sum(int(_fields(stat)[children]) for _, children in (USER_TICKS, SYSTEM_TICKS))
            usage["cpu_time"] = time.clock_gettime(~pid << 3 | 2) + reaped_ticks * TICK_S
    return usage and usage | io


def _fields(stat: str) -> list[str]:
    return stat.rpartition(")")[2].split()  # the name may hold spaces and brackets


def _numbered(folder: str) -> list[int]:
    try:
        return [int(name) for name in os.listdir(folder) if name.isdigit()]  # noqa: PTH208
    except OSError:
        return []
