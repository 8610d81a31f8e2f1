"""The counters of the machine, and of the control group that a process runs in."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from unicorn.measure.events.tree import TICK_S, counts, read


def core_seconds(cores: Collection[int], proc: str = "/proc") -> dict[str, float]:
    """How long these cores have been `busy`, and how long the hypervisor kept them waiting, as `stolen`."""
    spent = core_seconds_in(read(f"{proc}/stat"), cores)
    return {name: seconds for name, seconds in spent.items() if name != "idle"}


def core_seconds_in(stat: str, cores: Collection[int]) -> dict[str, float]:
    """By a text of /proc/stat, and with the time that they were `idle`, which is timed where `busy` is sampled."""
    table = {words[0]: words for line in stat.splitlines() if line.startswith("cpu") and (words := line.split())}
    if not (rows := [table[name] for core in cores if (name := f"cpu{core}") in table]):
        return {}
    if len(rows) == len(table) - 1:  # the total is rounded only once
        rows = [table["cpu"]]
    user, nice, system, idle, in_io, irq, soft_irq, steal = (sum(int(row[at]) for row in rows) for at in range(1, 9))
    ticks = {"busy": user + nice + system + irq + soft_irq, "idle": idle + in_io, "stolen": steal}
    return {name: count * TICK_S for name, count in ticks.items()}


def stalled_seconds(pid: int, proc: str = "/proc") -> dict[str, float]:
    """For each pressure reading, how long some task has had to wait for the resource."""
    paths = {f"machine.{resource}_pressure": f"{proc}/pressure/{resource}" for resource in ("cpu", "io", "memory")}
    if own := next(_groups(pid, "", proc), None):
        paths["cgroup.memory_pressure"] = f"{own}/memory.pressure"
    found = {name: re.match(r"some .*total=(\d+)", read(path)) for name, path in paths.items()}
    return {name: int(match[1]) / 1e6 for name, match in found.items() if match}


def throttled_seconds(pid: int, proc: str = "/proc") -> float | None:
    """How long CPU quotas have held the process's group back. A quota may be set on any group above it."""
    found = [
        figures[key] / per_second
        for controller, key, per_second in (("", "throttled_usec", 1e6), ("cpu", "throttled_time", 1e9))
        for group in _groups(pid, controller, proc)
        if key in (figures := counts(read(f"{group}/cpu.stat")))
    ]
    return sum(found) if found else None


def group_memory_bytes(pid: int, proc: str = "/proc") -> int | None:
    for controller, file in (("", "memory.current"), ("memory", "memory.usage_in_bytes")):
        if (own := next(_groups(pid, controller, proc), None)) and (size := read(f"{own}/{file}")):
            return int(size)
    return None


def _groups(pid: int, controller: str, proc: str) -> Iterator[PurePosixPath]:
    """The folders of the process's group and of those above it. Version 2 has the controller with no name."""
    memberships = (line.split(":", 2) for line in read(f"{proc}/{pid}/cgroup").splitlines())
    own = next((PurePosixPath(path) for _, names, path in memberships if controller in names.split(",")), None)
    kind = rf"cgroup \S+ \S*,{controller}(?:,|$)" if controller else "cgroup2 "
    # A container's mount starts at its own group, while the membership may still be spelled from the host's root.
    for root, mount in re.findall(
        rf"^\S+ \S+ \S+ (\S+) (\S+) .* - {kind}", read(f"{proc}/self/mountinfo"), re.MULTILINE
    ):
        if own and own.is_relative_to(root):
            inner = own.relative_to(root)
            yield from (mount / part for part in (inner, *inner.parents))
            return
