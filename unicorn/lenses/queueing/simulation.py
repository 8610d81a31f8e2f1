"""One run of a model on SimPy."""

from __future__ import annotations

import heapq
import math
import random
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, count
from typing import Any, TypeAlias, TypeVar

import numpy as np
import simpy

from unicorn.data.arrays import Floats
from unicorn.errors import InputError
from unicorn.lenses.queueing import model as lqn
from unicorn.lenses.queueing.model import Branch, Call, Fan, Fork, Loop, Means, Model, Reply, Steps, Work, Workload

Process: TypeAlias = Generator[simpy.Event, Any, None]
Spent: TypeAlias = defaultdict[lqn.Part, float]  # the time along one chain of steps
_Value = TypeVar("_Value")

WARM_UP = 0.2  # of the requests that count


@dataclass(frozen=True, kw_only=True)
class Run(Means):
    """What happened after the warm-up."""

    latencies_s: Floats
    backlogs: dict[str, int]  # at the end
    capacity: float  # the requests a second that would fill the first limit, if servers were held as long as here

    def percentile(self, percent: int) -> float:
        return float(np.percentile(self.latencies_s, percent))


def steps_per_request(model: Model) -> float:
    return sum(model.per_request(lambda target: 1 + sum(n for _, n in lqn.walk(model.entries[target]))).values())


class Simulation:
    """Each step has a random stream of its own, so two runs with one seed differ only by what was changed."""

    def __init__(self, model: Model, seed: int) -> None:
        self._model, self._clock = model, simpy.Environment()
        self._cores = {name: _Cores(self._clock, cores) for name, cores in model.processors.items()}
        self._stations = {
            name: _Station(self._clock, name, task, self._cores.get(task.processor or ""))
            for name, task in model.tasks.items()
        }
        seeds = random.Random(seed)
        self._arrivals = random.Random(seeds.random())
        self._draws: dict[lqn.Step, Callable[[], Any]] = {}
        for step in model.steps:
            if isinstance(step, Work):
                self._draws[step] = _times(step.demand, seeds)
            elif isinstance(step, Loop):
                self._draws[step] = _choices(list(step.counts.items()), seeds)
            elif isinstance(step, Branch):
                self._draws[step] = _choices([(way, chance) for chance, way in step.ways], seeds)
        self._replying_early = {target for target, steps in model.entries.items() if lqn.replies_early(steps)}
        self._next_target = _choices(list(model.requests.items()), seeds)
        self._latencies: list[float] = []
        self._skipped = 0
        self._spent: Spent = defaultdict(float)  # by the requests after those
        self._milestones: dict[int, simpy.Event] = {}

    def run(self, workload: Workload, requests: int) -> Run:
        for _ in range(workload.users or 0):
            self._clock.process(self._user(workload.think_s))
        if workload.rate:
            self._clock.process(self._source(workload.rate))
        skipped = self._skipped = max(round(WARM_UP * requests), 2 * (workload.users or 0))
        self._run_until(skipped)
        began, stations = self._clock.now, self._stations.items()
        for cores in self._cores.values():
            cores.busy.take_area()
        for _, station in stations:
            station.forget()
        self._run_until(skipped + requests)
        if not (elapsed_s := self._clock.now - began):
            raise InputError(lqn.NO_TIME)
        latencies_s = np.array(self._latencies[skipped:])
        busy = {name: station.busy.take_area() / elapsed_s for name, station in stations}
        return Run(
            throughput=requests / elapsed_s,
            latency_s=float(latencies_s.mean()),
            busy=busy,
            busy_cores={name: cores.busy.take_area() / elapsed_s for name, cores in self._cores.items()},
            waits_s={name: station.queued.take_area() / requests for name, station in stations},
            times_s={name: station.unanswered.take_area() / requests for name, station in stations},
            parts_s={part: total_s / len(latencies_s) for part, total_s in self._spent.items()},
            latencies_s=latencies_s,
            backlogs={name: station.queued.now for name, station in stations},
            capacity=self._capacity(busy, elapsed_s),
        )

    def replay(self, requests: Sequence[tuple[str, float, float]]) -> list[float]:
        """Each request, a target with a start and an end, starts once as many have ended as had before it."""
        self._clock.process(self._replayer(requests))
        self._run_until(len(requests))
        return self._latencies

    def _capacity(self, busy: dict[str, float], elapsed_s: float) -> float:
        """By the utilization law."""
        model = self._model
        rates = [model.processors[name] / demand_s for name, demand_s in model.processor_demands_s.items()]
        for name, task in model.tasks.items():
            if task.servers and busy[name] and (served := self._stations[name].served):
                rates.append(served / model.task_visits[name] / elapsed_s * task.servers / busy[name])
        return min(rates, default=math.inf)

    def _run_until(self, completed: int) -> None:
        try:
            self._clock.run(self._completion(completed))
        except RecursionError:
            raise InputError("The model's steps and calls are nested too deep to simulate.") from None
        except RuntimeError:  # no event is left
            stuck = ", ".join(name for name, station in self._stations.items() if station.queued.now)
            raise InputError(f"The model deadlocks: all servers of {stuck} wait for calls that need one.") from None

    def _completion(self, number: int) -> simpy.Event:
        if len(self._latencies) >= number:
            return self._clock.timeout(0)
        return self._milestones.setdefault(number, self._clock.event())

    def _user(self, think_s: float) -> Process:
        while True:
            yield self._clock.timeout(think_s and self._arrivals.expovariate(1 / think_s))
            yield from self._request(self._next_target())

    def _source(self, rate: float) -> Process:
        while True:
            yield self._clock.timeout(self._arrivals.expovariate(rate))
            if self._clock.peek() == simpy.core.Infinity and any(s.queued.now for s in self._stations.values()):
                return  # arrivals would go on, but nothing else would ever happen
            self._clock.process(self._request(self._next_target()))

    def _replayer(self, requests: Sequence[tuple[str, float, float]]) -> Process:
        ends, latest = sorted(end for _, _, end in requests), requests[0][1]
        for number, (target, start, _) in enumerate(requests):
            if ended := min(bisect_right(ends, start), number):
                yield self._completion(ended)
                latest = max(latest, ends[ended - 1])
            yield self._clock.timeout(max(start - latest, 0))
            latest = start
            self._clock.process(self._request(target))

    def _request(self, target: str) -> Process:
        began = self._clock.now
        spent: Spent = defaultdict(float)
        yield from self._call(target, spent)
        self._latencies.append(self._clock.now - began)
        if len(self._latencies) > self._skipped:
            _add(self._spent, spent)
        if milestone := self._milestones.pop(len(self._latencies), None):
            milestone.succeed()

    def _call(self, target: str, spent: Spent) -> Process:
        if target in self._replying_early:
            self._clock.process(self._visit(target, reply := self._clock.event(), defaultdict(float)))
            _add(spent, (yield reply))
        else:
            yield from self._visit(target, None, spent)

    def _visit(self, target: str, reply: simpy.Event | None, spent: Spent, delay_s: float = 0.0) -> Process:
        station = self._stations[lqn.task_of(target)]
        if delay_s:
            yield self._clock.timeout(delay_s)
            spent[station.name, "network"] += delay_s
        station.unanswered.add(1)
        if station.servers:
            station.queued.add(1)
            arrived = self._clock.now
            yield (server := station.servers.request())
            spent[station.name, "queue"] += self._clock.now - arrived
            station.queued.add(-1)
        station.busy.add(1)
        yield from self._steps(self._model.entries[target], request := _Request(station, reply), spent)
        request.answer(spent)
        station.busy.add(-1)
        station.served += 1
        if station.servers:
            station.servers.release(server)

    def _steps(self, steps: Steps, request: _Request, spent: Spent) -> Process:
        clock, station = self._clock, request.station
        for step in steps:
            match step:
                case Work():
                    began, demand_s = clock.now, self._draws[step]() / station.speed
                    yield station.cores.work(demand_s) if station.cores else clock.timeout(demand_s)
                    spent[station.name, "work"] += demand_s
                    if station.processor:
                        spent[station.processor, "core"] += clock.now - began - demand_s
                case Call(mode="call"):
                    if step.delay_s:
                        yield clock.timeout(step.delay_s)
                        spent[lqn.task_of(step.target), "network"] += step.delay_s
                    yield from self._call(step.target, spent)
                case Call():
                    reply = request.hand_over() if step.mode == "forward" else None
                    clock.process(
                        self._visit(step.target, reply, spent.copy() if reply else defaultdict(float), step.delay_s)
                    )
                case Fan():
                    copies = iter(range(turns := self._draws[step]()))
                    lanes = range(min(turns, step.width or turns))
                    yield from self._joined(
                        [partial(self._lane, step, copies, clock.now, request) for _ in lanes], spent
                    )
                case Loop():
                    for _ in range(self._draws[step]()):
                        yield from self._steps(step.body, request, spent)
                case Branch():
                    yield from self._steps(self._draws[step](), request, spent)
                case Fork():
                    yield from self._joined([partial(self._steps, way, request) for way in step.ways], spent)
                case Reply():
                    request.answer(spent)

    def _joined(self, ways: Sequence[Callable[[Spent], Process]], spent: Spent) -> Process:
        """All run at once. The time is spent as by the one that ends last, or evenly by those that do."""

        def timed(way: Callable[[Spent], Process]) -> Process:
            own: Spent = defaultdict(float)
            yield from way(own)
            ended[self._clock.now].append(own)

        ended: dict[float, list[Spent]] = defaultdict(list)
        yield self._clock.all_of([self._clock.process(timed(way)) for way in ways])
        for own in (last := ended[self._clock.now]):
            _add(spent, own, 1 / len(last))

    def _lane(self, fan: Fan, copies: Iterator[int], began: float, request: _Request, spent: Spent) -> Process:
        for copy in copies:
            if (early_s := began + copy * fan.every_s - self._clock.now) > 0:
                yield self._clock.timeout(early_s)
                spent[request.station.name, "work"] += early_s
            yield from self._steps(fan.body, request, spent)


class _Level:
    """A number that changes over time, and the area under it."""

    def __init__(self, clock: simpy.Environment) -> None:
        self._clock = clock
        self._since = self._area = 0.0
        self.now = 0

    def add(self, step: int) -> None:
        time = self._clock.now
        self._area += self.now * (time - self._since)
        self._since = time
        self.now += step

    def take_area(self) -> float:
        """Since it was last taken."""
        self.add(0)
        area, self._area = self._area, 0.0
        return area


class _Station:
    """A task's servers. By Little's law, the area under each level is a total of time."""

    def __init__(self, clock: simpy.Environment, name: str, task: lqn.Task, cores: _Cores | None) -> None:
        self.servers = simpy.Resource(clock, task.servers) if task.servers else None
        self.name, self.speed, self.processor, self.cores = name, task.speed, task.processor, cores
        self.queued, self.busy, self.unanswered = _Level(clock), _Level(clock), _Level(clock)
        self.served = 0  # visits

    def forget(self) -> None:
        self.served = 0
        for level in (self.queued, self.busy, self.unanswered):
            level.take_area()


class _Cores:
    """Shared evenly by all that run. Each job ends when the work done for any one job has grown by its demand."""

    def __init__(self, clock: simpy.Environment, cores: int) -> None:
        self._clock, self._cores = clock, cores
        self._jobs: list[tuple[float, int, simpy.Event]] = []
        self._done_s = self._since = 0.0
        self._numbers, self._alarm = count(), -1
        self.busy = _Level(clock)

    def work(self, demand_s: float) -> simpy.Event:
        self._catch_up()
        heapq.heappush(self._jobs, (self._done_s + demand_s, next(self._numbers), ended := self._clock.event()))
        self._set_alarm()
        return ended

    def _catch_up(self) -> None:
        if self._jobs:
            self._done_s += (self._clock.now - self._since) * self.busy.now / len(self._jobs)
        self._since = self._clock.now

    def _set_alarm(self) -> None:
        self.busy.add(min(self._cores, len(self._jobs)) - self.busy.now)
        self._alarm = next(self._numbers)
        if self._jobs:
            left_s = max(self._jobs[0][0] - self._done_s, 0) * len(self._jobs) / self.busy.now
            self._clock.timeout(left_s).callbacks.append(partial(self._ring, self._alarm))

    def _ring(self, alarm: int, _: simpy.Event) -> None:
        if alarm == self._alarm:
            self._catch_up()
            heapq.heappop(self._jobs)[2].succeed()
            self._set_alarm()


@dataclass(slots=True)
class _Request:
    station: _Station
    reply: simpy.Event | None  # where somebody waits apart from the visit
    is_answered: bool = False

    def hand_over(self) -> simpy.Event | None:
        """The reply is no longer this visit's to give."""
        if self.is_answered:
            return None
        self.is_answered = True
        self.station.unanswered.add(-1)
        return self.reply

    def answer(self, spent: Spent) -> None:
        if reply := self.hand_over():
            reply.succeed(spent.copy())


def _add(total: Spent, more: Spent, weight: float = 1.0) -> None:
    for part, time_s in more.items():
        total[part] += weight * time_s


def _times(demand: lqn.Demand, seeds: random.Random) -> Callable[[], float]:
    if demand.values:
        return _choices(list(demand.values.items()), seeds)
    mean_s, stream = demand.mean_s, random.Random(seeds.random())
    if demand.cv < 1e-3 or not mean_s:
        return lambda: mean_s
    return partial(stream.gammavariate, demand.cv**-2, mean_s * demand.cv**2)


def _choices(chances: Sequence[tuple[_Value, float]], seeds: random.Random) -> Callable[[], _Value]:
    edges, stream = list(accumulate(chance for _, chance in chances))[:-1], random.Random(seeds.random())
    return lambda: chances[bisect_right(edges, stream.random())][0]
