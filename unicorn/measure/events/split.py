"""Where a run's wall time went: running, waiting for a core, waiting for I/O or sleeping.

The kernel counts, for each thread, how long it ran and how long it waited for a core. Their sum is the time that it
was ready. Between two samples, the ready time of all threads tells how long any was ready, and how many cores they
could have used: the width. With the machine to itself, the program would have needed its CPU time over that width.
That is its running time, and for the rest of the ready time it waited for a core. While no thread was ready, it
waited for I/O or slept, in the proportion in which samples found a thread in uninterruptible sleep, or none.
"""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from unicorn.measure.events import machine, tree
from unicorn.query.builtin_readings import (
    CORE_WAIT_TIME,
    IO_WAIT_TIME,
    LOST_SHARE,
    RUNNING_TIME,
    SLEEP_TIME,
    THROTTLED_TIME,
)

OPEN_INTERVALS = 32  # a wait is counted only when it ends, and then belongs to the intervals before
LEAST_LOAD = 0.1  # of the busy time: in a run of a few ticks, less cannot be told from none
READY, IN_IO, ASLEEP, ENDED, GONE = "RDSZX"


class Thread(NamedTuple):
    ran_s: float = 0.0
    ready_s: float = 0.0
    state: str = ""


@dataclass
class Interval:
    length_s: float
    cores: set[int] = field(default_factory=set)  # that its ready threads may use
    ready_s: dict[int, float] = field(default_factory=dict)  # by thread
    ran_s: float = 0.0
    # A thread that ends takes its counters along. Then states at both ends tell how long any was ready, and how many.
    sampled_s: float = 0.0
    least_width: int = 1

    @property
    def width(self) -> float:
        return max(min(max(sum(self.ready_s.values()) / self.length_s, self.least_width), len(self.cores)), 1.0)


class TimeSplit:
    """Follows the threads of some processes from the moment that it is made."""

    def __init__(self, pids: Iterable[int]) -> None:
        self._threads: dict[int, Thread] = {}
        self._thread_ids: dict[int, list[int]] = {}  # by process
        self._first = self._threads = self._read(pids)
        self._open: deque[Interval] = deque()
        self._cores: set[int] = set()
        # At the last sample: the ready threads, how many of them were not new, and whether any work went on.
        self._ready, self._lasting, self._was_active = set[int](), 0, True
        self._active_s = self._running_s = self._ran_s = self._longest_s = self._in_io_s = self._asleep_s = 0.0
        self._sampled_s = self._sampled_core_s = self.delay_s = 0.0  # the last is of all threads together
        self.is_steady = False  # the same threads were ready at the last two samples, so counters tell all
        self._stat_before = self._stat = tree.read("/proc/stat")
        self._own_before_s, self._own_s = time.process_time(), 0.0
        self._began_s = self._sampled_at_s = time.perf_counter()
        self._has_ended = False

    def sample(self, pids: Iterable[int], *, is_last: bool = False) -> None:
        """`pids` may be out of date. Processes that have ended or started since are found."""
        if self._has_ended:
            return
        now_s, before, threads = time.perf_counter(), self._threads, self._read(pids)
        self._open.append(interval := Interval(now_s - self._sampled_at_s))
        ready = {number for number, thread in threads.items() if thread.state == READY}
        changed = {number: thread for number, thread in threads.items() if thread != before.get(number)}
        for number, thread in changed.items():
            earlier = before.get(number, Thread())
            self._credit(number, thread.ran_s - earlier.ran_s, thread.ready_s - earlier.ready_s)
            self._longest_s = max(self._longest_s, thread.ran_s - self._first.get(number, Thread()).ran_s)
        for number in changed.keys() | ready:
            with suppress(OSError):
                interval.cores |= os.sched_getaffinity(number)
        self._cores |= interval.cores

        is_active = bool(ready) or any(thread.state == ENDED for thread in changed.values())
        if is_last:  # the end itself calls for this sample, so it finds work however long the sleep before it was
            is_active = is_active and self._was_active
        if before.keys() - threads.keys() or not any(thread.ready_s for thread in threads.values()):
            interval.sampled_s = interval.length_s * (self._was_active + is_active) / 2
            # A parent is ready for a moment beside each child, so threads count only if two samples have them.
            interval.least_width = max(min(len(self._ready), len(ready)), self._lasting)
            interval.cores |= self._cores
        if not is_active and any(thread.state == IN_IO for thread in threads.values()):
            self._in_io_s += interval.length_s
        elif not is_active:
            self._asleep_s += interval.length_s
        self.is_steady = bool(ready) and ready == self._ready
        self._lasting = len(ready & before.keys())
        self._threads, self._ready, self._was_active, self._sampled_at_s = threads, ready, is_active, now_s
        if len(self._open) > OPEN_INTERVALS:
            self._close(self._open.popleft())

    def end(self, pids: Iterable[int]) -> None:
        """Take the last sample. That the work is over by now says nothing of how it slept."""
        if self._has_ended:
            return
        blocked = self._in_io_s, self._asleep_s
        self._stat, self._own_s = tree.read("/proc/stat"), time.process_time() - self._own_before_s
        self.sample(pids, is_last=True)
        (self._in_io_s, self._asleep_s), self._has_ended = blocked, True
        while self._open:
            self._close(self._open.popleft())

    def readings(self, wall_s: float, late_s: float, used: Mapping[str, float]) -> dict[str, float]:
        """`late_s` is how long the clock's keeper waited for a core.

        `used` are the other readings of these processes. Their `cpu_time` also holds what no sample saw.
        """
        cpu_s, cores = max(used["cpu_time"], self._ran_s), self._cores or os.sched_getaffinity(0)
        unseen_width = self._sampled_core_s / self._sampled_s if self._sampled_s else 1.0
        needed_s = max(self._running_s + (cpu_s - self._ran_s) / unseen_width, self._longest_s)
        width = max(cpu_s / needed_s, 1.0) if needed_s else 1.0

        spent = tree.growth(*(machine.core_seconds_in(stat, cores) for stat in (self._stat_before, self._stat)))
        stolen_s = spent.get("stolen", 0.0)
        busy_s = max((self._sampled_at_s - self._began_s) * len(cores) - spent.get("idle", 0.0) - stolen_s, cpu_s)
        stolen_share = stolen_s / (busy_s + stolen_s) if stolen_s and busy_s else 0.0
        active_s = min((max(self._active_s, needed_s) + late_s) / (1 - stolen_share), wall_s)  # no clock counts steal

        # Threads also wait for each other, on one core while another is idle. So a wait counts only as far as a
        # quota explains it, or the time that others had on these cores.
        waited_s = max(active_s * (1 - stolen_share) - needed_s, 0.0)
        for_quota_s = min(waited_s, used.get(THROTTLED_TIME, 0.0) / width)
        others_s = busy_s - cpu_s - self._own_s
        is_rounding = others_s <= min(2 * tree.TICK_S, LEAST_LOAD * busy_s)  # of the two idle times in /proc/stat
        for_others_s = 0.0 if is_rounding else min(waited_s - for_quota_s, others_s / width)
        lost_s = for_others_s + active_s * stolen_share

        if blocked_s := self._in_io_s + self._asleep_s:
            io_share = self._in_io_s / blocked_s
        else:  # too brief for any sample
            io_share = float(bool(used.get("disk_read_bytes") or used.get("disk_written_bytes")))
        return {
            RUNNING_TIME: max(active_s - lost_s - for_quota_s, 0.0),
            CORE_WAIT_TIME: lost_s + for_quota_s,
            IO_WAIT_TIME: (wall_s - active_s) * io_share,
            SLEEP_TIME: (wall_s - active_s) * (1 - io_share),
            LOST_SHARE: lost_s / wall_s if wall_s else 0.0,
        }

    def _read(self, pids: Iterable[int]) -> dict[int, Thread]:
        """Only a thread that has run can have started another, so one that still sleeps costs a single read."""
        pending = list(dict.fromkeys([*pids, *self._thread_ids]))
        known, self._thread_ids, threads = self._thread_ids, {}, {}
        for pid in pending:
            numbers, is_listed = known.get(pid) or [pid], False
            for number in numbers:
                earlier = self._threads.get(number, Thread())
                times_s = tree.running_and_delayed_s(pid, number)
                thread = Thread(times_s[0], sum(times_s), earlier.state) if times_s else earlier
                if not (times_s and thread == earlier and thread.state == ASLEEP and thread.ran_s):
                    thread = thread._replace(state=tree.state(pid, number) or GONE)
                    pending += [child for child in tree.children_of(pid, number) if child not in pending]
                    if not is_listed:
                        numbers += set(tree.thread_ids(pid)) - set(numbers)
                        is_listed = True
                if thread.state != GONE:
                    threads[number] = thread
                    self._thread_ids.setdefault(pid, []).append(number)
        return threads

    def _credit(self, thread: int, ran_s: float, ready_s: float) -> None:
        """To the latest intervals in which the thread has room for it."""
        if ready_s <= 0 or ran_s < 0:
            return
        left_s, self.delay_s = ready_s, self.delay_s + max(ready_s - ran_s, 0.0)
        for interval in reversed(self._open):
            had_s = interval.ready_s.get(thread, 0.0)
            part_s = left_s if interval is self._open[0] else min(left_s, interval.length_s - had_s)
            interval.ready_s[thread] = had_s + part_s
            interval.ran_s += ran_s * part_s / ready_s
            if (left_s := left_s - part_s) <= 0:
                return

    def _close(self, interval: Interval) -> None:
        active_s = min(max(sum(interval.ready_s.values()), interval.sampled_s), interval.length_s)
        self._active_s += active_s
        self._ran_s += interval.ran_s
        self._running_s += interval.ran_s / interval.width
        if interval.sampled_s:
            self._sampled_s += active_s
            self._sampled_core_s += active_s * interval.width
