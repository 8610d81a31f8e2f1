"""Waiting for what other processes do, and finding those that are left."""

import time
from contextlib import suppress
from pathlib import Path


def eventually(condition, within_s=60):
    deadline_s = time.monotonic() + within_s
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


def processes_in(folder):
    """The command line of each process that works in the folder, by its id. It is empty once the process is exiting."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):  # a glob that looks inside raises if a process ends meanwhile
        with suppress(OSError):
            if (process / "cwd").readlink() == folder:
                found[int(process.name)] = (process / "cmdline").read_bytes()
    return found
