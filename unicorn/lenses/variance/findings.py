"""What `watch`, `sensors`, `locks` and `place` write or print as JSON."""

from __future__ import annotations

from typing import Literal, TypeAlias

from unicorn.results import Interval, Record

Cause: TypeAlias = Literal["cpu", "memory", "io", "peer", "unknown"]
Activity: TypeAlias = Literal["computation", "io", "communication"]
Policy: TypeAlias = Literal["spread", "compact", "exclusive"]
LockKind: TypeAlias = Literal["mutex", "rwlock", "python"]


class Slowed(Record):
    process: str
    slowdown: float
    cause: Cause


class Episode(Record):
    start_s: float  # from the command's start
    end_s: float
    slowdown: float  # of the process that was hit first-hand, and hardest
    interval: Interval
    cause: Cause
    processes: tuple[Slowed, ...]

    @property
    def lost_s(self) -> float:
        return (self.end_s - self.start_s) * (1 - 1 / self.slowdown)


class HeatMap(Record):
    step_s: float
    processes: tuple[str, ...]
    slowdowns: tuple[tuple[float | None, ...], ...]  # a row a process; null where it could not be judged


class CommandRun(Record):
    format: Literal[1] = 1
    basis: Literal["measured"] = "measured"
    command: tuple[str, ...]
    exit_status: int
    duration_s: float


class Variance(CommandRun):
    coverage: float  # the share of active time that was spent in slices of equal work
    episodes: tuple[Episode, ...]
    heat_map: HeatMap
    caveats: tuple[str, ...]


class Sensor(Record):
    file: str
    line: int
    function: str
    snippet: Literal["loop", "call"]
    activity: Activity


class LockSite(Record):
    site: str
    wait_s: float
    hold_s: float
    acquisitions: int
    contended: int


class Lock(LockSite):
    """Its `site` is the one with the most waiting and holding."""

    name: str | None  # of its variable, or where it was made
    kind: LockKind
    instances: int  # locks without a name count as one where their site is the same
    longest_wait_s: float
    sites: tuple[LockSite, ...]
    advice: str


class Locks(CommandRun):
    locks: tuple[Lock, ...]  # the most waited for first
    caveats: tuple[str, ...]


class Ratio(Record):
    value: float
    interval: Interval


class Profile(Record):
    name: str
    alone_s: float
    cores: float  # that it keeps busy
    slowdowns: dict[str, Ratio]  # beside each kind of pressure
    sensitive_to: tuple[str, ...]  # those that surely slow it, at 5% over all programs and pressures
    pressures: dict[str, Ratio]  # that it exerts, where the calibrated pressure's own is 1


class Pair(Record):
    program: str
    beside: str
    predicted: float
    measured: Ratio


class Assignment(Record):
    program: str
    nodes: dict[int, int]  # a node, to its processes there
    cores: int  # of each process
    slowdown: float  # predicted
    slurm: str


class Simulated(Record):
    policy: Policy
    mean_slowdown: float
    makespan_s: float


class Placement(Record):
    format: Literal[1] = 1
    profiles: tuple[Profile, ...]  # measured
    plan: tuple[Assignment, ...]
    simulated: tuple[Simulated, ...]
    pairs: tuple[Pair, ...]
    order_agreement: float | None  # of the pairs that surely differ, the share that was predicted in the right order
    caveats: tuple[str, ...]
