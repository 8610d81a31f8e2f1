"""A layered queueing network. A task serves its entries, and each entry is a list of steps.

A *target* names an entry, as `task/entry`. Times are in seconds.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Literal, TypeAlias

Counts: TypeAlias = Mapping[int, float]  # a number of times, to its chance
Steps: TypeAlias = "Sequence[Step]"
Mode: TypeAlias = Literal["call", "send", "forward"]
Limit: TypeAlias = Literal["lock", "pool", "thread"]  # what a task's servers are
# A way to spend time: a task's work, waiting for its server, the network to it, or waiting for a processor's core.
Spending: TypeAlias = Literal["work", "queue", "network", "core"]
Part: TypeAlias = tuple[str, Spending]

UNLIMITED = "unlimited"  # servers
LARGEST = 1e9  # of any number
MOST_LAYERS = 100
NO_TIME = "In this model a request takes no time, so its throughput has no limit."


@dataclass(frozen=True)
class Demand:
    """A gamma distribution, unless `values` lists the times and their chances."""

    mean_s: float = 0.0
    cv: float = 0.0  # the standard deviation over the mean
    values: Mapping[float, float] = field(default_factory=dict)
    runs: int = 0  # that it was estimated from; 0 where it is taken as exact

    @classmethod
    def of_values(cls, values: Mapping[float, float], runs: int = 0) -> Demand:
        mean_s = sum(value * chance for value, chance in values.items())
        variance = sum((value - mean_s) ** 2 * chance for value, chance in values.items())
        return cls(mean_s, math.sqrt(variance) / mean_s if mean_s else 0.0, values, runs)


@dataclass(eq=False)
class Work:
    demand: Demand
    name: str = ""


@dataclass(eq=False)
class Call:
    """A `call` waits for the reply, a `send` does not, and a `forward` leaves its own caller's reply to the target."""

    target: str
    mode: Mode = "call"
    delay_s: float = 0.0  # in the network


@dataclass(eq=False)
class Reply:
    """The caller goes on. What follows is the second phase, which still holds the server."""


@dataclass(eq=False)
class Loop:
    counts: Counts
    body: Steps

    @property
    def mean_count(self) -> float:
        return sum(count * chance for count, chance in self.counts.items())


@dataclass(eq=False)
class Fan(Loop):
    """A loop whose turns run in parallel, and are all joined."""

    width: int | None = None  # the most that one request runs at a time
    every_s: float = 0.0  # between their starts


@dataclass(eq=False)
class Branch:
    ways: Sequence[tuple[float, Steps]]  # each with its chance


@dataclass(eq=False)
class Fork:
    ways: Sequence[Steps]  # all at once, and joined
    is_async: bool = False  # the first way is one call, and the second is what its caller does meanwhile


Step: TypeAlias = Work | Call | Reply | Loop | Branch | Fork


@dataclass(frozen=True)
class Task:
    entries: Mapping[str, Steps]
    servers: int | None = None  # None: unlimited
    speed: float = 1.0
    processor: str | None = None  # None: its work competes with nothing
    evidence: str = ""  # what the traces showed of its limits

    @property
    def limit(self) -> Limit | None:
        """One server is a lock and several are a pool, unless the traces showed otherwise."""
        if self.servers is None:
            return None
        if re.match(r"It is (one|\d+) thread", self.evidence):
            return "thread"
        return "pool" if self.servers > 1 or self.evidence.startswith("A pool") else "lock"


@dataclass(frozen=True)
class Workload:
    """Closed, with `users` who each wait for a reply and then think; or open, with arrivals at a `rate` a second."""

    users: int | None = None
    rate: float | None = None
    think_s: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Means:
    """A model's solution under one workload. Times of tasks are for one request."""

    throughput: float
    latency_s: float
    busy: dict[str, float]  # the mean number of each task's servers
    busy_cores: dict[str, float]
    waits_s: dict[str, float]  # for a server
    times_s: dict[str, float]  # from arrival to reply
    parts_s: dict[Part, float]  # of the latency: of parallel steps, only the one that ends last counts
    is_exact: bool = False


@dataclass(frozen=True)
class Model:
    tasks: Mapping[str, Task]
    requests: Mapping[str, float]  # a target, to its share of the requests
    processors: Mapping[str, int] = field(default_factory=dict)  # to the cores that its tasks share
    notes: tuple[str, ...] = ()

    @cached_property
    def entries(self) -> dict[str, Steps]:
        """By target, callers first. Raises `graphlib.CycleError` where an entry calls itself."""
        steps = {f"{name}/{entry}": body for name, task in self.tasks.items() for entry, body in task.entries.items()}
        callees = {target: [call.target for call, _ in calls_in(body)] for target, body in steps.items()}
        return {target: steps[target] for target in reversed(list(TopologicalSorter(callees).static_order()))}

    @cached_property
    def visits(self) -> dict[str, float]:
        """How often one request reaches each entry."""
        visits = defaultdict(float, self.requests)
        for target, steps in self.entries.items():
            for call, times in calls_in(steps):
                visits[call.target] += visits[target] * times
        return {target: visits[target] for target in self.entries}

    @cached_property
    def calls(self) -> dict[tuple[str, str, Mode], float]:
        """From task to task, for one request."""
        calls: dict[tuple[str, str, Mode], float] = defaultdict(float)
        for target, steps in self.entries.items():
            for call, times in calls_in(steps):
                calls[task_of(target), task_of(call.target), call.mode] += self.visits[target] * times
        return dict(calls)

    @cached_property
    def task_visits(self) -> dict[str, float]:
        return self.per_request(lambda _: 1.0)

    @cached_property
    def demands_s(self) -> dict[str, float]:
        """Each task's own work for one request."""
        work_s = self.per_request(lambda target: mean_work_s(self.entries[target]))
        return {name: work_s[name] / task.speed for name, task in self.tasks.items()}

    @cached_property
    def processor_demands_s(self) -> dict[str, float]:
        """Of the processors that have any work."""
        demands_s: dict[str, float] = defaultdict(float)
        for name, task in self.tasks.items():
            if task.processor and self.demands_s[name]:
                demands_s[task.processor] += self.demands_s[name]
        return dict(demands_s)

    @property
    def steps(self) -> Iterator[Step]:
        """Of all entries, at any depth."""
        return (step for body in self.entries.values() for step, _ in walk(body))

    def per_request(self, per_visit: Callable[[str], float]) -> dict[str, float]:
        """An amount for one visit to each target, as each task's total for one request."""
        totals = dict.fromkeys(self.tasks, 0.0)
        for target, visits in self.visits.items():
            totals[task_of(target)] += visits * per_visit(target)
        return totals


def task_of(target: str) -> str:
    return target.partition("/")[0]


def walk(steps: Steps, times: float = 1.0) -> Iterator[tuple[Step, float]]:
    """Every step at any depth, with how often it runs on average."""
    for step in steps:
        yield step, times
        if isinstance(step, Loop):
            yield from walk(step.body, times * step.mean_count)
        elif isinstance(step, Branch):
            for chance, way in step.ways:
                yield from walk(way, times * chance)
        elif isinstance(step, Fork):
            for way in step.ways:
                yield from walk(way, times)


def calls_in(steps: Steps) -> Iterator[tuple[Call, float]]:
    return ((step, times) for step, times in walk(steps) if isinstance(step, Call))


def mean_work_s(steps: Steps) -> float:
    return sum(times * step.demand.mean_s for step, times in walk(steps) if isinstance(step, Work))


def replies_early(steps: Steps) -> bool:
    """Whether a reply or a forward may end the first phase among them."""
    return any(isinstance(s, Reply) or (isinstance(s, Call) and s.mode == "forward") for s, _ in walk(steps))
