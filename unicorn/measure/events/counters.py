"""The processor's own counters, through perf_event_open(2)."""

from __future__ import annotations

import ctypes
import errno
import os
import platform
import struct
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress

from unicorn.measure.events.tree import read

# Each reading's `type` and `config` in linux/perf_event.h.
HARDWARE = {"hw.cycles": (0, 0), "hw.instructions": (0, 1), "hw.cache_misses": (0, 3), "hw.branch_misses": (0, 5)}
MOST_THREADS = 128  # each takes a file descriptor a counter

SYSTEM_CALL = {"x86_64": 298, "aarch64": 241, "riscv64": 241, "ppc64le": 319}
ATTRIBUTES = struct.Struct("=IIQ16xQQ16x")  # perf_event_attr as first published: type, size, config, format, flags
WITH_TIMES_ENABLED_AND_RUNNING = 0b11
INHERIT, EXCLUDE_KERNEL, EXCLUDE_HYPERVISOR = 1 << 1, 1 << 5, 1 << 6  # only user space is open to every user
ANY_CORE, NO_GROUP, CLOSE_ON_EXEC = -1, -1, 8
COUNT = struct.Struct("=QQQ")

_libc = ctypes.CDLL(None, use_errno=True)


class Counters:
    """Counts in these threads, and in all that they start from now on. A counter that is refused is left out."""

    def __init__(self, threads: Collection[int], events: Mapping[str, tuple[int, int]] = HARDWARE) -> None:
        self._files: dict[str, list[int]] = {}
        for name, event in events.items() if len(threads) <= MOST_THREADS else ():
            files = self._files[name] = []
            try:
                for thread in threads:
                    with suppress(ProcessLookupError):
                        files.append(_open(thread, *event))
            except OSError:  # a count of some threads would mislead
                self._drop(name)

    def readings(self) -> dict[str, float]:
        readings = {}
        for name, files in self._files.items():
            counts = [COUNT.unpack(os.read(file, COUNT.size)) for file in files]
            # Where counters take turns on the processor, each stands for the whole time.
            if scaled := [count * enabled / running for count, enabled, running in counts if running]:
                readings[name] = float(round(sum(scaled)))
        return readings

    def close(self) -> None:
        for name in list(self._files):
            self._drop(name)

    def _drop(self, name: str) -> None:
        for file in self._files.pop(name):
            os.close(file)


def availability() -> str:
    """Whether this process may use hardware counters and, if not, why."""
    try:
        os.close(_open(os.getpid(), *HARDWARE["hw.instructions"]))
    except PermissionError:
        level = read("/proc/sys/kernel/perf_event_paranoid").strip()
        is_strict = level.isdigit() and int(level) > 2
        return f"forbidden by kernel.perf_event_paranoid = {level}" if is_strict else "forbidden by a security policy"
    except OSError:
        return "none offered by the kernel"
    return "available"


def _open(thread: int, kind: int, config: int) -> int:
    if sys.platform != "linux" or sys.maxsize < 2**32 or (number := SYSTEM_CALL.get(platform.machine())) is None:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    flags = INHERIT | EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR
    attributes = ctypes.create_string_buffer(
        ATTRIBUTES.pack(kind, ATTRIBUTES.size, config, WITH_TIMES_ENABLED_AND_RUNNING, flags)
    )
    where = map(ctypes.c_long, (thread, ANY_CORE, NO_GROUP, CLOSE_ON_EXEC))
    if (file := int(_libc.syscall(ctypes.c_long(number), attributes, *where))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return file
