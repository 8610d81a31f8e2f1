"""Traces, a queueing model and its capacity, in words."""

from __future__ import annotations

import math

from unicorn.lenses.queueing.findings import Capacity, Doubling, LatencyPart, TaskLoad, TraceSummary
from unicorn.lenses.queueing.model import Model
from unicorn.lenses.queueing.settings import MOST_USERS
from unicorn.report.blocks import Block, Conclusion, Reading, Readings, Statements
from unicorn.report.notation import Figure, chance, count, figure, percent, quantity, significant

MOST_LISTED = 12
LEAST_SHARE = 0.01  # of the latency; smaller parts are shown as one
_BASES = {"simulation": "simulated", "analytic": "analytic"}


def traces_conclusion(summary: TraceSummary) -> Conclusion:
    kinds = [
        (f"{kind.service}: {kind.operation}", f"{kind.count:,} × {quantity(kind.mean_s, 's')}")
        for kind in summary.requests
    ]
    blocks = [_listed("Requests, and their mean time", kinds)]
    if summary.repairs:
        blocks.append(Statements("Repaired or dropped", tuple((f"{n:,}", what) for what, n in summary.repairs.items())))
    headline = f"{count(summary.traces, 'trace')}, with {count(summary.spans, 'span')}."
    return Conclusion("lqn traces", True, headline, f"Services: {', '.join(summary.services)}.", tuple(blocks))


def model_conclusion(model: Model) -> Conclusion:
    limited = [name for name, task in model.tasks.items() if task.servers or task.processor]
    headline = f"{count(len(model.tasks), 'task')}, of which {len(limited) or 'none'} showed a limit."
    blocks = (_listed("Limits", [(name, model.tasks[name].evidence) for name in limited]),) if limited else ()
    return Conclusion("lqn build", bool(limited), headline, "", blocks, model.notes)


def capacity_conclusion(capacity: Capacity, *more: Block) -> Conclusion:
    basis = _BASES[capacity.method]
    figures = [
        ("throughput", "", capacity.throughput, "/s"),
        ("latency", "mean", capacity.latency, "s"),
        ("latency", "median", capacity.latency_p50, "s"),
        ("latency", "95th percentile", capacity.latency_p95, "s"),
        ("latency", "99th percentile", capacity.latency_p99, "s"),
    ]
    rows = tuple(
        Reading(name, where, figure(found.value, found.interval, unit), basis, found.value, found.interval, False)
        for name, where, found, unit in figures
        if found
    )
    tasks = sorted(capacity.tasks, key=lambda task: (-(task.utilization or 0), -task.demand_s))
    loads = [(cpu.name, f"{count(cpu.cores, 'core')}, {percent(cpu.utilization)} busy") for cpu in capacity.processors]
    loads += [(task.name, _load(task)) for task in tasks if task.limit or capacity.latency]  # else calls pile up
    workload = count(capacity.users, "user") if capacity.users else f"{capacity.rate:g} requests a second"
    doubles, how = _doubling(capacity.doubling, bool(capacity.users))
    blocks = Readings("Prediction", rows), _parts(capacity), _listed("How busy each is", loads), *more
    return Conclusion(
        f"{workload}, who think for {quantity(capacity.think_s, 's')}" if capacity.think_s else workload,
        capacity.latency is not None,
        f"{_headline(capacity)} {doubles}",
        f"{how}These figures are the model's estimates, and not measurements.",
        tuple(block for block in blocks if block.rows),
        capacity.caveats,
    )


def limit_of(task: TaskLoad) -> str:
    """Such as "lock", "pool of 3" or "2 threads"."""
    if task.limit == "pool":
        return f"pool of {task.servers:,}"
    return f"{task.servers:,} threads" if task.servers and task.servers > 1 else task.limit or "no limit"


def _headline(capacity: Capacity) -> str:
    name = capacity.bottleneck
    if capacity.bottleneck_kind == "delay":
        return f"Nothing in the model limits throughput. {name} does the most work."
    limit = _named_limit(capacity, name) if capacity.bottleneck_kind == "software" else f"the processor under {name}"
    if capacity.latency is None:
        return f"This is more than {limit} can take."
    return f"The bottleneck is {limit}." if capacity.is_saturated else f"Nothing is full. The busiest limit is {limit}."


def _named_limit(capacity: Capacity, name: str) -> str:
    task = next(task for task in capacity.tasks if task.name == name)
    return f"the {limit_of(task)} {'of' if task.limit == 'thread' else 'in'} {name}"


def _doubling(found: Doubling | None, is_closed: bool) -> tuple[str, str]:
    """For the headline, and then in full."""
    if found is None:
        return f"No load{f' up to {MOST_USERS:,} users' * is_closed} doubles the latency.", ""
    if is_closed:
        low, high = (round(end, 3) for end in found.interval)
        load = Figure(count(round(found.value), "user"), f"{math.floor(low):,} to {math.ceil(high):,}")
    else:
        load = Figure(f"{significant(found.value)} requests a second", " to ".join(map(significant, found.interval)))
    return f"Latency doubles at about {load.value}.", (
        f"Mean latency is {quantity(found.unloaded_s, 's')} {'with one user' if is_closed else 'without load'}, and "
        f"twice that at about {load.value} ({load.interval}, {_BASES[found.method]}). "
    )


def _parts(capacity: Capacity) -> Readings:
    def row(where: str, *parts: LatencyPart, is_total: bool = False) -> Reading:
        value = sum(part.value for part in parts)
        low, high = whole.interval if is_total else map(sum, zip(*(part.interval for part in parts), strict=True))
        return Reading(
            "",
            where,
            figure(value, (low, high), "s"),
            "100%" if is_total or not capacity.parts[1:] else chance(value / whole.value),
            value,
            (low, high),
            is_total,
        )

    def words(part: LatencyPart) -> str:
        if part.kind == "queue":
            return f"waiting for {_named_limit(capacity, part.name)}"
        return {"work": "work in", "network": "network to", "core": "waiting for a core of"}[
            part.kind
        ] + f" {part.name}"

    title = "Where the mean latency goes"
    if capacity.latency is None or not capacity.parts:
        return Readings(title, ())
    whole = capacity.latency
    rows = [row(words(part), part) for part in capacity.parts[:MOST_LISTED] if part.value >= LEAST_SHARE * whole.value]
    if rest := capacity.parts[len(rows) :]:
        rows.append(row(f"{len(rest):,} smaller parts" if rest[1:] else words(rest[0]), *rest))
    return Readings(title, (*rows, row("in all", *capacity.parts, is_total=True)))


def _load(task: TaskLoad) -> str:
    if task.utilization is None:
        return f"no limit, {significant(task.busy)} calls at a time"
    return f"{limit_of(task)}, {percent(task.utilization)} busy"


def _listed(title: str, rows: list[tuple[str, str]]) -> Statements:
    return Statements.first(title, rows, MOST_LISTED)
