"""Mean values without simulation. They are exact for product-form networks, such as M/M/c, and for M/G/1.

Otherwise, at a given throughput, each limited task is a queue with as many sources as can reach it. Its service time
includes its waits for the layers below, and its wait is scaled by how much times vary. For a closed workload, the
throughput is then the one at which Little's law holds.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln, logsumexp, pdtr, xlogy

from unicorn.data.arrays import Floats
from unicorn.errors import InputError
from unicorn.lenses.queueing import model as lqn
from unicorn.lenses.queueing.model import Call, Fan, Fork, Means, Model, Work, Workload, task_of
from unicorn.lenses.queueing.moments import Time, Timing, mixture

MOST_EXACT_USERS = 500
USUAL_ERROR = 0.15  # for closed workloads and at saturation; 95% of those in `experiments/queueing.py` are smaller
FULL = 1 - 1e-7
MANY_SOURCES = 5000  # more count as infinitely many
_HALVINGS = 34


def mean_values(model: Model, workload: Workload) -> Means | None:
    """None where an open workload is more than the model can serve."""
    layers = _Layers(model, workload)
    if workload.users is None:
        return layers.at(workload.rate or 0.0, with_parts=True)
    if workload.users <= MOST_EXACT_USERS and layers.is_product_form and (layers.limited or model.processor_demands_s):
        return layers.exactly(workload.users)
    return layers.closed(workload.users)


def at_most(model: Model) -> Means | None:
    """At the highest rate that the model can serve. None without a limit."""
    if not model.processors and not any(task.servers for task in model.tasks.values()):
        return None
    layers, best = _Layers(model, Workload(rate=1.0)), None
    low, high = -40.0, 40.0
    for _ in range(_HALVINGS):
        if (means := layers.at(math.exp(middle := (low + high) / 2))) is None:
            high = middle
        else:
            low, best = middle, means
    return best if high < 40 else None


def surely_overloaded(model: Model, rate: float) -> bool:
    """Even if nothing ever waited. The time of parallel steps is approximate, and gets the benefit of the doubt."""
    if any(isinstance(step, Fork | Fan) for step in model.steps):
        rate /= 1 + USUAL_ERROR
    return _Layers(model, Workload(rate=rate)).at(rate, with_waits=False) is None


class _Layers:
    def __init__(self, model: Model, workload: Workload) -> None:
        self._model, self._workload, self._idle = model, workload, Timing(model, {}, {})
        self._reached = list(dict.fromkeys(task_of(target) for target, visits in model.visits.items() if visits))
        self.limited = {name: servers for name in self._reached if (servers := model.tasks[name].servers)}
        is_sequential = not any(
            isinstance(step, Fork | Fan | lqn.Reply) or (isinstance(step, Call) and step.mode != "call")
            for step in model.steps
        )
        self.is_product_form = is_sequential and all(_is_exponential(model.tasks[name]) for name in self.limited)
        self._is_exact = workload.users is None and (self.is_product_form or (is_sequential and self._is_m_g_1()))
        self._batches = self._batch_sizes()
        self._count_sources()

    def closed(self, users: int) -> Means:
        think_s = self._workload.think_s
        if not (shortest_s := think_s + self._idle.latency.mean):
            raise InputError(lqn.NO_TIME)
        low, high = 0.0, users / shortest_s * (1 + 1e-9)
        for _ in range(4 * _HALVINGS):
            means = self.at(middle := (low + high) / 2)
            if means is None or middle * (means.latency_s + think_s) > users:
                high = middle
            else:
                low = middle
            if high - low < 2**-_HALVINGS * high:
                break
        best = self.at(low, with_parts=True)
        assert best is not None
        # Where times hardly vary, nothing waits until a task is full, and then every further user waits there.
        further_s = users / best.throughput - think_s - best.latency_s
        if full := [name for name, servers in self.limited.items() if best.busy[name] > 0.999 * servers]:
            best.waits_s[full[0]] += further_s
            best.times_s[full[0]] += further_s
        parts_s = best.parts_s
        longest = max(parts_s, key=lambda part: (part[1] in ("queue", "core"), parts_s[part]), default=None)
        part: lqn.Part | None = (full[0], "queue") if full else longest
        if part:
            parts_s[part] = parts_s.get(part, 0.0) + further_s
        return replace(best, latency_s=best.latency_s + further_s)

    def at(self, throughput: float, with_waits: bool = True, with_parts: bool = False) -> Means | None:
        model, slowdowns = self._model, {}
        for name, demand_s in model.processor_demands_s.items():
            if throughput * demand_s > FULL * (cores := model.processors[name]):
                return None
            if with_waits:
                tasks = (task for task in self._reached if model.tasks[task].processor == name)
                sources = sum(self._running(task) * self._batches[task] for task in tasks)
                slowdowns[name] = 1 + _mean_wait_s(throughput, demand_s, cores, self._capped(sources)) / demand_s
        timing = Timing(model, {}, slowdowns)
        for _ in self.limited:  # each pass settles one more layer
            waits_s = {name: self._wait_s(name, throughput, timing) for name in self.limited}
            if math.inf in waits_s.values():
                return None
            if not with_waits or waits_s == timing.waits_s:
                break
            timing = Timing(model, waits_s, slowdowns)
        if with_parts:
            timing = Timing(model, timing.waits_s, slowdowns, with_parts)
        return self._means(throughput, timing, self._is_exact)

    def exactly(self, users: int) -> Means:
        """For a product-form network, in which a limited task holds its server for its own work alone."""
        model, shared_s = self._model, self._model.processor_demands_s
        stations = [(model.demands_s[name], servers) for name, servers in self.limited.items()]
        stations += [(demand_s, model.processors[name]) for name, demand_s in shared_s.items()]
        rest_s = self._workload.think_s + self._idle.latency.mean - sum(demand_s for demand_s, _ in stations)
        throughput, lengths = _product_form(users, max(rest_s, 0), stations)
        stays_s = (length / throughput for length in lengths)  # in the order of the stations
        waits_s = {name: (next(stays_s) - model.demands_s[name]) / model.task_visits[name] for name in self.limited}
        slowdowns = {name: next(stays_s) / demand_s for name, demand_s in shared_s.items()}
        return self._means(throughput, Timing(model, waits_s, slowdowns, with_parts=True), is_exact=True)

    def _is_m_g_1(self) -> bool:
        """The only limit is one server, at which every request starts and to which none returns."""
        front, *others = {task_of(target) for target in self._model.requests}
        is_called = any(callee == front for _, callee, _ in self._model.calls)
        return self.limited == {front: 1} and not (others or is_called or self._model.processor_demands_s)

    def _wait_s(self, name: str, throughput: float, timing: Timing) -> float:
        model, servers, batch = self._model, self.limited[name], self._batches[name]
        count, targets = model.task_visits[name], (f"{name}/{entry}" for entry in model.tasks[name].entries)
        held = mixture((model.visits[target] / count, timing.held[target]) for target in targets)
        if throughput * count * held.mean > FULL * servers:
            return math.inf
        if not held.mean:
            return 0.0
        # A batch is one job that takes several servers.
        lanes = max(1.0, servers / batch)
        service_s, sources = held.mean * batch * lanes / servers, self._sources[name]
        arrivals = 1.0  # the squared coefficient of variation of the time between them
        if self._workload.users and sources < math.inf:
            cycle = self._idle.latency.then(Time(self._workload.think_s, self._workload.think_s**2))
            share = min(held.mean * count / cycle.mean, 1)
            elsewhere = max(cycle.variance - held.variance * count, 0) / max(cycle.mean * (1 - share), 1e-12) ** 2
            arrivals = 1 - (1 - min(elsewhere, 1)) / math.sqrt(max(sources / lanes / 4, 1))
        variability = (arrivals + held.variance / held.mean**2 / batch) / 2
        if sources <= MANY_SOURCES:  # with few sources, a queue cannot grow in proportion to the variance
            variability = variability if variability < 1 else variability ** (1 - lanes / max(sources, lanes))
        return variability * _mean_wait_s(throughput * count / batch, service_s, lanes, sources)

    def _means(self, throughput: float, timing: Timing, is_exact: bool) -> Means:
        model = self._model
        return Means(
            throughput=throughput,
            latency_s=timing.latency.mean,
            busy=model.per_request(lambda target: throughput * timing.held[target].mean),
            busy_cores={name: throughput * model.processor_demands_s.get(name, 0) for name in model.processors},
            waits_s={name: timing.waits_s.get(name, 0.0) * visits for name, visits in model.task_visits.items()},
            times_s=model.per_request(lambda target: timing.response(target).mean),
            parts_s=timing.parts_s(),
            is_exact=is_exact,
        )

    def _batch_sizes(self) -> dict[str, float]:
        """How many calls to each task arrive together, on average."""
        totals, batches = self._model.task_visits, dict(self._model.task_visits)
        for target, steps in self._model.entries.items():
            for fan, times in lqn.walk(steps, self._model.visits[target]):
                if isinstance(fan, Fan):
                    for call, each in lqn.calls_in(fan.body):
                        batches[task_of(call.target)] -= times * each * max(fan.mean_count - 1, 0)
        return {name: totals[name] / max(batches[name], totals[name] / 1e6) for name in self._reached}

    def _count_sources(self) -> None:
        """How many requests can be at each task at once. A message comes whether or not the last one is done."""
        model, users = self._model, self._workload.users or math.inf
        self._sources = dict.fromkeys(self._reached, users)
        lingers = {task_of(target) for target, steps in model.entries.items() if lqn.replies_early(steps)}
        for _ in self._reached:
            earlier, sums = self._sources, defaultdict(float, {task_of(target): users for target in model.requests})
            for (caller, callee, mode), times in model.calls.items():
                if times:
                    sums[callee] += {"call": self._running(caller), "forward": users, "send": math.inf}[mode]
            self._sources = {
                name: self._capped(sums[name]) + self.limited.get(name, 0) * (name in lingers) for name in self._reached
            }
            if self._sources == earlier:
                break

    def _running(self, name: str) -> float:
        return min(self._sources[name], self.limited.get(name, math.inf))

    def _capped(self, sources: float) -> float:
        return sources if sources == math.inf else min(sources, self._workload.users or math.inf)


def _is_exponential(task: lqn.Task) -> bool:
    """Each entry is one exponential step, of one mean, that waits for nothing else."""
    works = [body[0].demand for body in task.entries.values() if len(body) == 1 and isinstance(body[0], Work)]
    are_alike = all(work.cv == 1 and not work.values and work.mean_s == works[0].mean_s > 0 for work in works)
    return are_alike and len(works) == len(task.entries) and not task.processor


def _mean_wait_s(rate: float, service_s: float, servers: float, sources: float) -> float:
    """In M/M/c, or in M/M/c//N at that throughput. `servers` may have a fraction, and must be more than are busy."""
    if (part := servers % 1) > 1e-9:
        load = rate * service_s / servers
        low, high = (
            _mean_wait_s(load * c / service_s, service_s, c, sources) for c in (servers - part, servers - part + 1)
        )
        return (1 - part) * low + part * high
    offered, servers = rate * service_s, round(servers)
    if sources <= servers or offered < 1e-12:
        return 0.0
    if sources > MANY_SOURCES:
        blocking = math.exp(xlogy(servers, offered) - offered - gammaln(servers + 1)) / pdtr(servers, offered)
        return float(blocking / (1 - offered / servers * (1 - blocking))) * service_s / (servers - offered)
    present = np.arange(round(sources) + 1)
    busy = np.minimum(present, servers)
    weights = np.concatenate([[0], np.cumsum(np.log((present[-1] - present[:-1]) / busy[1:]))])

    def chances(log_pace: float) -> Floats:
        logs = weights + present * log_pace
        scaled: Floats = np.exp(logs - logs.max())
        scaled /= scaled.sum()
        return scaled

    log_pace = brentq(lambda pace: chances(pace) @ busy - offered, -60, 60, xtol=1e-11)
    return float(chances(log_pace) @ (present - busy)) / rate


def _product_form(users: int, delay_s: float, stations: Sequence[tuple[float, int]]) -> tuple[float, list[float]]:
    """Exact throughput, and the mean number at each station, by Buzen's convolution. Stations: demand, servers."""
    present = np.arange(users + 1)

    def convolved(one: Floats, other: Floats) -> Floats:
        terms = np.where(present[:, None] >= present, one + other[present[:, None] - present], -np.inf)
        logs: Floats = logsumexp(terms, axis=1)
        return logs

    factors = [
        xlogy(present, demand_s) - np.cumsum(np.log(np.clip(present, 1, servers))) for demand_s, servers in stations
    ]
    before, after = [xlogy(present, delay_s) - gammaln(present + 1)], [np.where(present, -np.inf, 0)]
    for forward, backward in zip(factors, reversed(factors), strict=True):
        before.append(convolved(before[-1], forward))
        after.insert(0, convolved(after[0], backward))
    total = before[-1]
    lengths = [
        float(present @ np.exp(factor + convolved(before[place], after[place + 1])[::-1] - total[-1]))
        for place, factor in enumerate(factors)
    ]
    return math.exp(total[-2] - total[-1]), lengths
