"""A model's capacity under a workload, with intervals, its bottleneck and the caveats."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from statistics import fmean
from typing import Any

import networkx as nx
import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

from unicorn.errors import InputError
from unicorn.lenses.queueing.analytic import USUAL_ERROR, at_most, mean_values, surely_overloaded
from unicorn.lenses.queueing.findings import (
    Capacity,
    Doubling,
    LatencyPart,
    LimitKind,
    Method,
    Prediction,
    ProcessorLoad,
    TaskLoad,
)
from unicorn.lenses.queueing.model import Means, Model, Part, Work, Workload
from unicorn.lenses.queueing.moments import Timing
from unicorn.lenses.queueing.settings import MOST_USERS
from unicorn.lenses.queueing.simulation import Run, Simulation, steps_per_request

REPLICATIONS = 10
FIRST_STEPS = 80_000  # over all replications
MOST_STEPS = 400_000  # to which they grow, unless the mean latency is known to within PRECISE
MOST_SETTLING_STEPS = 2_000_000  # to which they grow where a queue is nearly full
CURVE_STEPS = 30_000  # for each point
DOUBLING_STEPS = 40_000  # for each load that is tried
BATCHES = 5  # of each such run; more would be too short to be independent
REFUSED_STEPS = 100_000_000
PRECISE = 0.02
LEAST_REQUESTS = 20
REQUESTS_A_USER = 5
SETTLING = 20  # a run at a utilization ρ needs this many requests over (1 − ρ)² to forget that it started empty
OPEN_ERROR = 1.5  # the worst that the approximation has shown on the generated open models
SATURATED = 0.9

OVERLOADED = "Arrivals outrun the system, so its queues grow without bound."
_AT_MOST = f"{OVERLOADED} The throughput is the most that it can take."
_APPROXIMATE = "The analytic solution is approximate, and its interval is its usual error."
_SIMULATED = "This was simulated: under open arrivals, the analytic solution cannot be trusted for this model."


class TooLargeError(InputError):
    """To simulate."""


def simulate(model: Model, workload: Workload, seed: int = 0) -> Capacity:
    return _simulated(model, workload, seed).model_copy(update={"doubling": doubling(model, workload, seed)})


def approximate(model: Model, workload: Workload, seed: int = 0) -> Capacity:
    capacity = _approximated(model, workload, seed)
    return capacity.model_copy(update={"doubling": doubling(model, workload, seed, analytic=bool(workload.users))})


def _simulated(model: Model, workload: Workload, seed: int) -> Capacity:
    if workload.rate and surely_overloaded(model, workload.rate):
        return _overloaded(model, workload)
    requests = requests_for(model, workload, FIRST_STEPS / REPLICATIONS)
    runs = first_runs = [Simulation(model, each).run(workload, requests) for each in _seeds(seed)]
    if (more := _requests_wanted(model, workload, runs)) > 2 * requests:
        runs = [Simulation(model, each).run(workload, more) for each in _seeds(seed)]
    moved_runs = [Simulation(moved, each).run(workload, requests) for each, moved in _resamples(model, seed)]

    def predict(read: Callable[[Run], float], value: float | None = None) -> Prediction:
        """The interval holds the simulation's own error, and that of demands estimated from few spans."""
        squares = [(read(moved) - read(plain)) ** 2 for moved, plain in zip(moved_runs, first_runs, strict=False)]
        margin, centre = _margin([read(run) for run in runs], fmean(squares or [0])), value or fmean(map(read, runs))
        return Prediction(value=centre, interval=(max(centre - margin, 0), centre + margin))

    capacity = partial(_capacity, model, workload, _averaged(runs), method="simulation")
    if _utilization(workload, runs) >= 1:
        return capacity([_AT_MOST], throughput=predict(lambda run: run.capacity), latency=None)
    pooled = np.concatenate([run.latencies_s for run in runs])
    latencies = {"latency": predict(lambda run: run.latency_s)} | {
        f"latency_p{p}": predict(partial(Run.percentile, percent=p), float(np.percentile(pooled, p)))
        for p in (50, 95, 99)
    }
    parts = {
        part: predict(partial(_part_s, part)) for part in dict.fromkeys(part for run in runs for part in run.parts_s)
    }
    caveats = list(_about_runs(runs, workload))
    if (shortfall := _settling_requests(workload, runs) / len(runs[0].latencies_s)) > 2:
        # Until it settles, a nearly full queue grows with the square root of time.
        latencies = {
            name: Prediction(value=found.value, interval=(found.interval[0], found.interval[1] * math.sqrt(shortfall)))
            for name, found in latencies.items()
        }
        further_s = latencies["latency"].interval[1] * (1 - 1 / math.sqrt(shortfall))
        parts = {part: _widened(found, 0, further_s * _is_wait(part)) for part, found in parts.items()}
        caveats.append("A limit is so nearly full that its queue was still growing. The intervals allow for that.")
    return capacity(
        caveats, throughput=predict(lambda run: run.throughput), parts=_listed(parts, latencies["latency"]), **latencies
    )


def _approximated(model: Model, workload: Workload, seed: int) -> Capacity:
    """An open workload is simulated unless it is exact: a small error in a queue's load is a large one in its wait."""
    means = mean_values(model, workload)
    if means is None or (workload.rate and (not means.is_exact or _has_estimates(model))):
        try:
            simulated = _simulated(model, workload, seed)
        except TooLargeError:
            if means is None:
                return _overloaded(model, workload)
            means = replace(means, is_exact=False)
        else:
            notes = (_SIMULATED,) if simulated.method == "simulation" else ()
            return simulated.model_copy(update={"caveats": (*notes, *simulated.caveats)})
    error = _error(means, workload)
    others = [found for _, moved in _resamples(model, seed) if (found := mean_values(moved, workload))]
    throughput = _around(means.throughput, 0.0 if workload.rate else error, (other.throughput for other in others))
    latency = _around(means.latency_s, error, (other.latency_s for other in others))
    caveats = ["The analytic solution is exact for this model." if means.is_exact else _APPROXIMATE]
    parts = {}
    for part, part_s in means.parts_s.items():
        # The approximation's error lies in the waits, however short they are.
        slack_s = error * means.latency_s * _is_wait(part)
        moved_s = [other.parts_s.get(part, 0.0) for other in others]
        margin_s = _margin(moved_s, fmean((each - part_s) ** 2 for each in moved_s)) if moved_s[1:] else 0.0
        margin_s = math.hypot(margin_s, slack_s or error * part_s)
        parts[part] = _widened(Prediction(value=part_s, interval=(part_s, part_s)), margin_s, margin_s)
    figures = {"throughput": throughput, "latency": latency, "parts": _listed(parts, latency)}
    return _capacity(model, workload, means, caveats, method="analytic", **figures)


def doubling(model: Model, workload: Workload, seed: int = 0, analytic: bool = False) -> Doubling | None:
    """The load, of the workload's kind, at which mean latency doubles. Simulated, unless that is needless or slow."""
    if not (bound := _bound(model, workload)):
        return None
    lightest, heaviest = (1, MOST_USERS) if workload.users else (bound / 1e6, bound * 4)

    def under(load: float) -> Workload:
        return replace(workload, users=round(load)) if workload.users else Workload(rate=load)

    high = min(max(bound, 2 * lightest), heaviest)
    means = mean_values(model, under(high if workload.users else lightest))
    is_exact = bool(means and means.is_exact)
    method: Method = "analytic" if analytic or is_exact else "simulation"
    latency = cache(partial(_rough_latency, model, method, seed))
    tried: dict[float, tuple[float, float]] = {}

    def speed(load: float) -> tuple[float, float]:
        """The unloaded latency over that under load, and its error. It is bounded, and nearly linear in the load."""
        loaded_s, error, served = latency(each := under(load))
        error = error if method == "analytic" else math.hypot(error, unloaded_error)
        # Random arrivals stray from their rate, and it is the rate which came about that made the latency.
        return tried.setdefault(each.users or served or load, (unloaded_s / loaded_s, error * (load > lightest)))

    try:
        unloaded_s, unloaded_error, _ = latency(under(lightest))
        if not 0 < unloaded_s < math.inf:
            return None
        while (found := speed(high))[0] * (1 + found[1]) > 0.5 and high < heaviest:
            high = min(1.25 * high, heaviest)
        if found[0] > 0.5:
            return None
        near = 0.5 if workload.users else lightest
        brentq(lambda load: speed(load)[0] - 0.5, lightest, high, xtol=near, rtol=1e-9 if is_exact else 0.02)
    except TooLargeError:
        return doubling(model, workload, seed, analytic=True)
    loads = sorted(tried, reverse=True)
    speeds, errors = np.array([tried[load] for load in loads]).T
    low, value, high = (
        float(np.interp(0.5, np.maximum.accumulate(speeds * (1 + errors) ** sign), loads)) for sign in (-1, 0, 1)
    )
    # Demands from few spans move the load as they move its bound.
    moved = _around(bound, 0.0, (_bound(each, workload) for _, each in _resamples(model, seed))).interval[1] / bound
    below, above = (math.exp(math.hypot(math.log(end / value), math.log(moved))) for end in (low, high))
    interval = max(value / below, lightest), value * above
    return Doubling(value=value, interval=interval, unloaded_s=unloaded_s, method=method)


def _rough_latency(model: Model, method: Method, seed: int, workload: Workload) -> tuple[float, float, float]:
    """The mean, its relative error, and the throughput. The mean is infinite under overload and in a deadlock."""
    if method == "analytic":
        if (means := mean_values(model, workload)) is None:
            return math.inf, 0.0, 0.0
        return means.latency_s, _error(means, workload), means.throughput
    requests = requests_for(model, workload, DOUBLING_STEPS)
    if requests * steps_per_request(model) > 4 * DOUBLING_STEPS:
        raise TooLargeError("Simulating each load would take too long.")
    try:
        run = Simulation(model, seed).run(workload, requests)
    except InputError:
        return math.inf, 0.0, 0.0
    if _utilization(workload, [run]) >= 1:
        return math.inf, 0.0, 0.0
    batches = [float(batch.mean()) for batch in np.array_split(run.latencies_s, BATCHES)]
    return run.latency_s, _margin(batches) / (run.latency_s or 1), run.throughput


def _bound(model: Model, workload: Workload) -> float:
    """By Little's law, latency has doubled at this load. It is 0 where no request waits for any limit."""
    servers = {name: task.servers for name, task in model.tasks.items() if task.servers}
    idle = Timing(model, {}, {})
    held_s = model.per_request(lambda target: idle.held[target].mean)
    fills_s = {name: held_s[name] / count for name, count in servers.items() if held_s[name]}
    loaded = Timing(model, dict.fromkeys(fills_s, idle.latency.mean), dict.fromkeys(model.processors, 2.0))
    if loaded.latency.mean <= idle.latency.mean:
        return 0.0
    cores_s = (demand_s / model.processors[name] for name, demand_s in model.processor_demands_s.items())
    return (2 * idle.latency.mean + workload.think_s if workload.users else 1) / max([*fills_s.values(), *cores_s])


def curve(model: Model, workloads: Sequence[Workload]) -> tuple[str, list[Means | None]]:
    """Rough means under each workload, and their method. The simulations share one seed, for a smooth curve."""
    found = [mean_values(model, workload) for workload in workloads]
    if all(workload.users or (means and means.is_exact) for workload, means in zip(workloads, found, strict=True)):
        return "analytic", found
    try:
        runs = [Simulation(model, 0).run(each, requests_for(model, each, CURVE_STEPS)) for each in workloads]
    except TooLargeError:
        return "analytic", found
    return "simulation", [r if _utilization(w, [r]) < 1 else None for w, r in zip(workloads, runs, strict=True)]


def requests_for(model: Model, workload: Workload, steps: float) -> int:
    """As many as that many steps allow, and enough for every user to have had several turns."""
    each = steps_per_request(model)
    requests = max(int(steps / each), LEAST_REQUESTS, REQUESTS_A_USER * (workload.users or 0))
    if workload.rate and (means := mean_values(model, workload)):
        present = min(workload.rate * means.latency_s, sum(means.busy.values()) * 10)
        requests = max(requests, int(REQUESTS_A_USER * present))
    if requests * each * REPLICATIONS > REFUSED_STEPS:
        raise TooLargeError(f"Simulating this would take over {REFUSED_STEPS:,} steps, the limit. Use `--analytic`.")
    return requests


def _overloaded(model: Model, workload: Workload) -> Capacity:
    if (most := at_most(model)) is None:
        raise InputError("The model's demands are too large to solve.")
    others = (found.throughput for _, moved in _resamples(model, 0) if (found := at_most(moved)))
    throughput = _around(most.throughput, 0.0 if most.is_exact else USUAL_ERROR, others)
    caveats = [_AT_MOST] if most.is_exact else [_AT_MOST, _APPROXIMATE]
    return _capacity(model, workload, most, caveats, method="analytic", throughput=throughput, latency=None)


def _requests_wanted(model: Model, workload: Workload, runs: Sequence[Run]) -> int:
    """In each run, for a precise mean and for the queues to settle."""
    latencies_s = [run.latency_s for run in runs]
    precise = len(runs[0].latencies_s) * (_margin(latencies_s) / (PRECISE * fmean(latencies_s) or 1)) ** 2
    wanted = ((precise, MOST_STEPS), (_settling_requests(workload, runs), MOST_SETTLING_STEPS))
    return int(max(min(requests, requests_for(model, workload, steps / REPLICATIONS)) for requests, steps in wanted))


def _utilization(workload: Workload, runs: Sequence[Run]) -> float:
    """What open arrivals ask of the busiest limit. It may be above 1."""
    return (workload.rate or 0.0) * fmean(1 / run.capacity for run in runs)


def _settling_requests(workload: Workload, runs: Sequence[Run]) -> float:
    """An overloaded queue takes as long to tell from a nearly full one."""
    return SETTLING / max((1 - _utilization(workload, runs)) ** 2, 1e-12)


def _error(means: Means, workload: Workload) -> float:
    return 0.0 if means.is_exact else OPEN_ERROR if workload.rate else USUAL_ERROR


def _has_estimates(model: Model) -> bool:
    return any(isinstance(step, Work) and step.demand.runs and step.demand.cv for step in model.steps)


def _seeds(seed: int) -> range:
    return range(seed * REPLICATIONS, (seed + 1) * REPLICATIONS)


def _resamples(model: Model, seed: int) -> Iterator[tuple[int, Model]]:
    """Each replication's seed, and the model with each estimated demand moved within its standard error."""
    for each in _seeds(seed) if _has_estimates(model) else ():
        moved, rng = replace(model, tasks=deepcopy(model.tasks)), random.Random(f"doubt {each}")
        for step in moved.steps:
            if isinstance(step, Work) and (demand := step.demand).runs:
                factor = rng.lognormvariate(0, min(demand.cv / math.sqrt(demand.runs), 1))
                values = {value * factor: chance for value, chance in demand.values.items()}
                step.demand = replace(demand, mean_s=demand.mean_s * factor, values=values)
        yield each, moved


def _margin(values: Sequence[float], further_variance: float = 0.0) -> float:
    """Of their mean's 95% interval."""
    return float(stdtrit(len(values) - 1, 0.975)) * math.sqrt(np.var(values, ddof=1) / len(values) + further_variance)


def _around(value: float, error: float, resampled: Iterable[float]) -> Prediction:
    """The interval holds the approximation's relative `error`, and that of demands estimated from few spans."""
    squares = [math.log(other / value) ** 2 for other in resampled if value]
    demand_error = float(stdtrit(len(squares), 0.975)) * math.sqrt(fmean(squares)) if squares else 0.0
    factor = math.exp(math.hypot(math.log1p(error), demand_error))
    return Prediction(value=value, interval=(value / factor, value * factor))


def _averaged(runs: Sequence[Run]) -> Means:
    averages: dict[str, Any] = {
        key: {name: fmean(getattr(run, key)[name] for run in runs) for name in getattr(runs[0], key)}
        for key in ("busy", "busy_cores", "waits_s", "times_s")
    }
    averages |= {key: fmean(getattr(run, key) for run in runs) for key in ("throughput", "latency_s")}
    return Means(**averages, parts_s={})


def _part_s(part: Part, run: Run) -> float:
    return run.parts_s.get(part, 0.0)


def _is_wait(part: Part) -> bool:
    return part[1] in ("queue", "core")


def _widened(found: Prediction, below: float, above: float) -> Prediction:
    return Prediction(value=found.value, interval=(max(found.interval[0] - below, 0), found.interval[1] + above))


def _listed(parts: dict[Part, Prediction], latency: Prediction) -> tuple[LatencyPart, ...]:
    """The largest first, and none that is only a rounding error."""
    kept = (LatencyPart(name=name, kind=kind, **dict(found)) for (name, kind), found in parts.items())
    return tuple(sorted((part for part in kept if part.value > 1e-9 * latency.value), key=lambda part: -part.value))


def _about_runs(runs: Sequence[Run], workload: Workload) -> Iterator[str]:
    requests = len(runs[0].latencies_s)
    for name in runs[0].backlogs:
        if workload.users and min(run.backlogs[name] for run in runs) > max(0.02 * requests, 20 * workload.users):
            yield f"Work piles up at {name} faster than it is served. This holds only for {requests:,} requests."
    if requests * len(runs) < 1000:
        yield f"Only {requests * len(runs):,} requests were simulated, so the 99th percentile is rough."


def _capacity(model: Model, workload: Workload, means: Means, caveats: Sequence[str], **fields: Any) -> Capacity:
    tasks = [
        TaskLoad(
            name=name,
            servers=task.servers,
            limit=task.limit,
            utilization=min(means.busy[name] / task.servers, 1) if task.servers else None,
            busy=means.busy[name],
            demand_s=model.demands_s[name],
            wait_s=max(means.waits_s[name], 0),
            time_s=means.times_s[name],
        )
        for name, task in model.tasks.items()
    ]
    processors = [
        ProcessorLoad(name=name, cores=cores, utilization=min(means.busy_cores[name] / cores, 1))
        for name, cores in model.processors.items()
    ]
    bottleneck, kind, utilization = _bottleneck(model, tasks, processors)
    return Capacity(
        users=workload.users,
        rate=workload.rate,
        think_s=workload.think_s,
        bottleneck=bottleneck,
        bottleneck_kind=kind,
        is_saturated=utilization >= SATURATED,
        tasks=tuple(tasks),
        processors=tuple(processors),
        caveats=(*caveats, *model.notes),
        **fields,
    )


def _bottleneck(model: Model, tasks: list[TaskLoad], processors: list[ProcessorLoad]) -> tuple[str, LimitKind, float]:
    """The busiest limit. A task that is full only because it waits for a full one below is not to blame."""
    limits: list[tuple[str, LimitKind, float]] = [(t.name, "software", t.utilization) for t in tasks if t.utilization]
    limits += [(cpu.name, "hardware", cpu.utilization) for cpu in processors if cpu.utilization]
    if not limits:
        return max(tasks, key=lambda task: task.demand_s).name, "delay", 0.0
    needs = nx.DiGraph(
        [((caller, "software"), (callee, "software")) for caller, callee, mode in model.calls if mode == "call"]
        + [((name, "software"), (task.processor, "hardware")) for name, task in model.tasks.items() if task.processor]
    )
    needs.add_nodes_from(limit[:2] for limit in limits)
    limits.sort(key=lambda limit: -limit[2])
    name, kind, utilization = limits[0]
    for limit in limits:
        if limit[2] >= SATURATED * limits[0][2] and nx.has_path(needs, (name, kind), limit[:2]):
            name, kind, utilization = limit
    if kind == "hardware":
        name = max((t for t in tasks if model.tasks[t.name].processor == name), key=lambda task: task.demand_s).name
    return name, kind, utilization
