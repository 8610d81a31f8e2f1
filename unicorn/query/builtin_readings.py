"""The readings that every run of a command has, and their units."""

from collections.abc import Mapping

# These add up to `wall_time`.
RUNNING_TIME, CORE_WAIT_TIME, IO_WAIT_TIME, SLEEP_TIME = "running_time", "core_wait_time", "io_wait_time", "sleep_time"
WALL_TIME_PARTS = (RUNNING_TIME, CORE_WAIT_TIME, IO_WAIT_TIME, SLEEP_TIME)

OS_EVENT_UNITS: Mapping[str, str | None] = {
    "wall_time": "s",
    **dict.fromkeys(WALL_TIME_PARTS, "s"),
    "cpu_time": "s",
    "peak_memory": "B",
    "user_time": "s",
    "system_time": "s",
    "minor_faults": None,
    "major_faults": None,
    "voluntary_switches": None,
    "involuntary_switches": None,
    "scheduler_delay": "s",
    "read_calls": None,
    "write_calls": None,
    "read_bytes": "B",
    "written_bytes": "B",
    "disk_read_bytes": "B",
    "disk_written_bytes": "B",
}

# Only where the kernel offers them.
HARDWARE_EVENTS = ("hw.cycles", "hw.instructions", "hw.cache_misses", "hw.branch_misses")

# Other processes move these too, so they are stored with each run but enter the graph only where a query names them.
OTHER_LOAD, STEAL, THROTTLED_TIME = "machine.other_load", "machine.steal", "cgroup.throttled_time"
LOST_SHARE = "machine.lost_share"  # of `wall_time`, to other work on the machine; it is a part of `core_wait_time`
SURROUNDINGS_UNITS: Mapping[str, str | None] = {
    LOST_SHARE: None,
    OTHER_LOAD: None,
    STEAL: None,
    "machine.cpu_pressure": None,
    "machine.io_pressure": None,
    "machine.memory_pressure": None,
    THROTTLED_TIME: "s",
    "cgroup.memory": "B",
    "cgroup.memory_pressure": None,
}

BUILT_IN_UNITS: Mapping[str, str | None] = {**OS_EVENT_UNITS, **dict.fromkeys(HARDWARE_EVENTS), **SURROUNDINGS_UNITS}

# What a Python function gets, where the query names the reading and the function does not report it.
FUNCTION_READINGS = ("wall_time", "cpu_time", "peak_memory", *WALL_TIME_PARTS)

MODEL_UNITS = {"throughput": "/s", "latency": "s", "latency_p95": "s", "latency_p99": "s"}  # of a queueing model
SLOWDOWN, RERUNS = "watch.slowdown", "watch.reruns"  # context, with `watch` on

FUNCTION_PREFIX = "profile."  # of the readings that are a function's own running time
GC_TIME, COMPILE_TIME = "jvm.gc_time", "jvm.compile_time"  # the compilers run beside the program


def is_of_wall_time(name: str) -> bool:
    """Whether the reading is some of a run's wall time: a general part, a profiled function, or a JVM's pauses."""
    return name in WALL_TIME_PARTS or name == GC_TIME or name.startswith(FUNCTION_PREFIX)
