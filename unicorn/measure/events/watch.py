"""Follow a process tree from one moment to another."""

from __future__ import annotations

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Self

from unicorn.measure.events import machine, tree
from unicorn.measure.events.counters import Counters
from unicorn.measure.events.split import TimeSplit
from unicorn.measure.events.tree import read
from unicorn.query.builtin_readings import LOST_SHARE, OTHER_LOAD, STEAL, THROTTLED_TIME

STATES_PAUSE_S, MEMORY_PAUSE_S, THREADS_PAUSE_S = 0.01, 0.01, 0.05  # at least
PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
GROWTH = 1.25
PAUSE_PER_WORK = 100  # each kind of sampling takes at most a hundredth of one core
YOUNG_S, YOUNG_PAUSE_PER_WORK = 1.0, 40  # but a short run needs enough samples of its threads' states too


class Watch:
    """Starts when it is made. It samples in the background, since a thread's waits are forgotten when it ends."""

    def __init__(self, pid: int, *, is_supervisor: bool = False) -> None:
        """A supervisor's own threads are no part of what it runs."""
        self._pid, self._skipped = pid, int(is_supervisor)
        self._family, self._memory = tree.Family(), PeakMemory()
        self._family.refresh()
        self._threads: dict[int, dict[str, float]] = {}
        self._tree_before, self._threads_before = tree.totals(self._family, pid), tree.threads(self._members())
        self._machine_before, self._began_s = self._machine_seconds(), time.perf_counter()
        self._memory.sample(self._members())
        self._counters = Counters([thread for pid in self._members() for thread in tree.thread_ids(pid)])
        self._lock, self._closed = threading.RLock(), threading.Event()
        threading.Thread(target=self._sample_until_closed, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def sample(self) -> None:
        """Look at the threads now, because they are about to end."""
        with self._lock:
            self._sample_memory()
            self._sample_threads()

    def readings(self) -> dict[str, float]:
        """From the start until now, named as a command's. What the kernel withholds is left out."""
        with self._lock:
            self.sample()
            memory = {"peak_memory": float(self._memory.bytes)} if self._memory.bytes else {}
            return self._of_tree() | self._of_machine() | memory | self._counters.readings()

    def close(self) -> None:
        self._closed.set()
        self._counters.close()

    def _of_tree(self) -> dict[str, float]:
        if not (readings := tree.growth(self._tree_before, tree.totals(self._family, self._pid))):  # the tree is gone
            return {}
        for thread, figures in self._threads.items():
            earlier = self._threads_before.get(thread, {})
            for name, value in figures.items():
                readings[name] = readings.get(name, 0) + max(value - earlier.get(name, 0), 0)
        return readings

    def _of_machine(self) -> dict[str, float]:
        grown = tree.growth(self._machine_before, self._machine_seconds())
        elapsed_s = time.perf_counter() - self._began_s
        readings = {
            name: seconds if name == THROTTLED_TIME else round(min(seconds / elapsed_s, 1.0), 4)  # ticks are coarse
            for name, seconds in grown.items()
        }
        if (group_bytes := machine.group_memory_bytes(self._pid)) is not None:
            readings["cgroup.memory"] = group_bytes
        return readings

    def _machine_seconds(self) -> dict[str, float]:
        """Our own load is that of the tree, Unicorn and all else that Unicorn started, such as a load generator."""
        own_s = tree.totals(self._family, os.getpid(), self._pid, with_io=False).get("cpu_time", 0)
        spent = machine.core_seconds(cores := os.sched_getaffinity(0))
        seconds = machine.stalled_seconds(self._pid)
        if spent:
            seconds |= {OTHER_LOAD: (spent["busy"] - own_s) / len(cores), STEAL: spent["stolen"] / len(cores)}
        if (throttled_s := machine.throttled_seconds(self._pid)) is not None:
            seconds[THROTTLED_TIME] = throttled_s
        return seconds

    def _members(self) -> list[int]:
        return self._family.tree(self._pid)[self._skipped :]

    def _sample_memory(self) -> float:
        """Returns the pause that its work calls for."""
        started_s = time.thread_time()
        self._family.refresh()
        paced_s = self._memory.sample(self._members())
        return max(MEMORY_PAUSE_S, PAUSE_PER_WORK * (time.thread_time() - started_s - paced_s))

    def _sample_threads(self) -> float:
        started_s = time.thread_time()
        for thread, figures in tree.threads(self._members()).items():
            self._threads[thread] = {**self._threads.get(thread, {}), **figures}  # it may have ended mid-read
        return max(THREADS_PAUSE_S, PAUSE_PER_WORK * (time.thread_time() - started_s))

    def _sample_until_closed(self) -> None:
        due_s = {sample: time.monotonic() + pause_s for sample, pause_s in self._samplers().items()}
        while not self._closed.wait(min(due_s.values()) - time.monotonic()):
            with self._lock:
                for sample in due_s:
                    if time.monotonic() >= due_s[sample]:
                        due_s[sample] = sample() + time.monotonic()

    def _samplers(self) -> dict[Callable[[], float], float]:
        """Each returns the pause until its next turn, and is given the pause until its first."""
        return {self._sample_memory: MEMORY_PAUSE_S, self._sample_threads: THREADS_PAUSE_S}


class RunWatch(Watch):
    """Of one run under a supervisor. It also splits the wall time, over that and what the supervisors `beside` run."""

    def __init__(self, supervisor: int, beside: Collection[int] = ()) -> None:
        self._beside = beside
        self._split: TimeSplit | None = None
        super().__init__(supervisor, is_supervisor=True)
        with self._lock:
            self._beside_before = tree.totals(self._family, *beside)
            self._split = TimeSplit(self._everyone())

    def end(self) -> None:
        """The run is over, and its processes are about to be reaped."""
        with self._lock:
            assert self._split
            self._family.refresh()
            self._split.end(self._everyone())
            self.sample()

    def split(self, run: Mapping[str, float], late_s: float = 0.0) -> dict[str, float]:
        """The parts of the `wall_time` among the run's readings, and the share that was lost to other work."""
        assert self._split
        with self._lock:
            used = Counter(run)
            used.update(tree.growth(self._beside_before, tree.totals(self._family, *self._beside)))
            delay = {"scheduler_delay": self._split.delay_s} if "scheduler_delay" in run else {}
            return delay | self._split.readings(run["wall_time"], late_s, used)

    def lost_share(self, wall_s: float) -> dict[str, float]:
        """Of a run that was stopped. It tells one that other work held up from a slow one."""
        return {LOST_SHARE: self.split({"wall_time": wall_s})[LOST_SHARE]}

    def _everyone(self) -> list[int]:
        return [pid for root in (self._pid, *self._beside) for pid in self._family.tree(root)[1:]]

    def _samplers(self) -> dict[Callable[[], float], float]:
        """The supervisor counts the threads' switches, and the split has their delay."""
        return {self._sample_states: STATES_PAUSE_S, self._sample_memory: MEMORY_PAUSE_S}

    def _sample_states(self) -> float:
        if not (split := self._split):
            return STATES_PAUSE_S
        started_s = time.thread_time()
        split.sample(self._everyone())
        is_young = time.perf_counter() - self._began_s < YOUNG_S
        pause_per_work = YOUNG_PAUSE_PER_WORK if is_young and not split.is_steady else PAUSE_PER_WORK
        return max(STATES_PAUSE_S, pause_per_work * (time.thread_time() - started_s))


class PeakMemory:
    """Resident sizes are cheap to read, but count a shared page once for each process, so a fork would double them.

    Proportional sizes count it once, and cost a walk of the page tables. They are read only where a new peak is
    possible and the last ratio of the two may no longer hold.
    """

    def __init__(self) -> None:
        self.bytes = 0
        self._ratio = 1.0
        self._ratio_of: tuple[Collection[int], int] = (), 0  # which processes, and their resident bytes
        self._ratio_until_s = 0.0

    def sample(self, pids: Collection[int]) -> float:
        """Returns the seconds spent on proportional sizes, which pace themselves."""
        resident = {pid: size for pid in pids if (size := _resident_bytes(pid)) is not None}
        self.bytes, total, spent_s = max([self.bytes, *resident.values()]), sum(resident.values()), 0.0
        if total > max(self.bytes, 1.05 * max(resident.values(), default=0)):
            known, size = self._ratio_of
            is_alike = resident.keys() == known and size / GROWTH < total < size * GROWTH
            if not is_alike or time.monotonic() > self._ratio_until_s:
                started_s = time.thread_time()
                self._ratio = sum(_proportional_bytes(pid, most) for pid, most in resident.items()) / total
                spent_s = time.thread_time() - started_s
                self._ratio_of = resident.keys(), total
                self._ratio_until_s = time.monotonic() + PAUSE_PER_WORK * spent_s
            self.bytes = max(self.bytes, round(self._ratio * total))
        return spent_s


def _proportional_bytes(pid: int, resident_bytes: int) -> int:
    for line in read(f"/proc/{pid}/smaps_rollup").splitlines():
        if line.startswith("Pss:"):
            return min(int(line.split()[1]) * 1024, resident_bytes)  # it may have grown since
    return min(_resident_bytes(pid) or 0, resident_bytes)  # it has ended, or the kernel withholds the figure


def _resident_bytes(pid: int) -> int | None:
    fields = read(f"/proc/{pid}/statm").split()
    return int(fields[1]) * PAGE_BYTES if fields else None
