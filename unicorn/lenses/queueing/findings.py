"""What `unicorn lqn` prints as JSON. Times are in seconds, and rates are for a second."""

from __future__ import annotations

from typing import Literal, TypeAlias

from unicorn.lenses.queueing.model import Limit, Spending
from unicorn.results import Interval, Record

LimitKind: TypeAlias = Literal["software", "hardware", "delay"]  # a task's servers, its processor, or no limit at all
Method: TypeAlias = Literal["simulation", "analytic"]


class RequestKind(Record):
    service: str
    operation: str
    count: int
    mean_s: float


class TraceSummary(Record):
    traces: int
    spans: int
    services: tuple[str, ...]
    requests: tuple[RequestKind, ...]  # the commonest first
    repairs: dict[str, int]


class Prediction(Record):
    value: float
    interval: Interval


class LatencyPart(Prediction):
    name: str  # a task, or for `core` a processor
    kind: Spending


class Doubling(Prediction):
    """The users, or the rate, at which mean latency is twice `unloaded_s`. Users are interpolated."""

    unloaded_s: float  # with one user, or for a request that meets no other
    method: Method


class TaskLoad(Record):
    """Times are for one request, summed over its calls, even those that run in parallel."""

    name: str
    servers: int | None
    limit: Limit | None = None
    utilization: float | None  # of its servers, where they are limited
    busy: float  # the mean number of servers
    demand_s: float  # its own work
    wait_s: float  # for a server
    time_s: float  # from arrival to reply


class ProcessorLoad(Record):
    name: str
    cores: int
    utilization: float


class Capacity(Record):
    """How a queueing model behaves under one workload."""

    basis: Literal["estimated"] = "estimated"
    method: Method
    users: int | None
    rate: float | None
    think_s: float
    throughput: Prediction
    latency: Prediction | None  # None where arrivals outrun the system, so that it grows without bound
    latency_p50: Prediction | None = None
    latency_p95: Prediction | None = None
    latency_p99: Prediction | None = None
    parts: tuple[LatencyPart, ...] = ()  # which add up to `latency`, the largest first
    doubling: Doubling | None = None  # None where no load doubles the latency
    bottleneck: str  # a task
    bottleneck_kind: LimitKind
    is_saturated: bool
    tasks: tuple[TaskLoad, ...]
    processors: tuple[ProcessorLoad, ...]
    caveats: tuple[str, ...]
