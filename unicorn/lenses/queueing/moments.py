"""The mean and variance of how long steps take, given the waits at each task."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import product
from statistics import NormalDist
from typing import NamedTuple, get_args

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.lenses.queueing import model as lqn
from unicorn.lenses.queueing.model import Branch, Call, Fan, Fork, Loop, Model, Reply, Step, Steps, Work, task_of

_NORMAL = NormalDist()


class Time(NamedTuple):
    mean: float = 0.0
    variance: float = 0.0
    parts: Floats | float = 0.0  # of the mean, where they are wanted

    def then(self, other: Time) -> Time:
        return Time(self.mean + other.mean, self.variance + other.variance, self.parts + other.parts)


class Timing:
    """`held` is how long each entry keeps its server, and `answer` how long from then on its caller waits."""

    def __init__(
        self, model: Model, waits_s: Mapping[str, float], slowdowns: Mapping[str, float], with_parts: bool = False
    ) -> None:
        """`slowdowns` says by what factor each processor slows its work."""
        self._model, self.waits_s = model, waits_s
        parts = product({**model.tasks, **model.processors}, get_args(lqn.Spending)) if with_parts else ()
        self._places: dict[lqn.Part, int] = {part: place for place, part in enumerate(parts)}
        self.held: dict[str, Time] = {}
        self.answer: dict[str, Time] = {}
        self._loads: dict[str, dict[str, float]] = {}
        for target, steps in reversed(model.entries.items()):
            task = model.tasks[task_of(target)]
            self._name, self._task, self._slowdown = task_of(target), task, slowdowns.get(task.processor or "", 1.0)
            self.held[target], self.answer[target] = self._whole(steps), self._until_reply(steps)[0]
            self._loads[target] = self._load(steps)
            if task.servers:
                self._loads[target][task_of(target)] += self.held[target].mean / task.servers
        self.latency = mixture((share, self.response(target)) for target, share in model.requests.items())

    def response(self, target: str) -> Time:
        wait_s = self.waits_s.get(task_of(target), 0.0)
        return self.answer[target].then(self._spent(task_of(target), "queue", wait_s, wait_s**2))

    def parts_s(self) -> dict[lqn.Part, float]:
        """Of the latency."""
        parts = np.broadcast_to(self.latency.parts, len(self._places))
        return {part: float(parts[place]) for part, place in self._places.items() if parts[place]}

    def _spent(self, name: str, kind: lqn.Spending, mean_s: float, variance: float = 0.0) -> Time:
        if not (self._places and mean_s):
            return Time(mean_s, variance)
        parts = np.zeros(len(self._places))
        parts[self._places[name, kind]] = mean_s
        return Time(mean_s, variance, parts)

    def _call(self, call: Call) -> Time:
        return self.response(call.target).then(self._spent(task_of(call.target), "network", call.delay_s))

    def _load(self, steps: Steps) -> dict[str, float]:
        """How long the steps would fill each limit at or below them."""
        load: dict[str, float] = defaultdict(float)
        if processor := self._task.processor:
            load[f"/{processor}"] = lqn.mean_work_s(steps) / self._task.speed / self._model.processors[processor]
        for call, times in lqn.calls_in(steps):
            for limit, each_s in self._loads[call.target].items() if call.mode == "call" else ():
                load[limit] += times * each_s
        return load

    def _whole(self, steps: Steps) -> Time:
        return reduce(Time.then, map(self._step, steps), Time())

    def _until_reply(self, steps: Steps) -> tuple[Time, float]:
        """Also the chance that no reply was given."""
        total, unanswered = Time(), 1.0
        for step in steps:
            if isinstance(step, Branch):
                ways = [(chance, *self._until_reply(way)) for chance, way in step.ways]
                time, goes_on = mixture((c, time) for c, time, _ in ways), sum(c * rest for c, _, rest in ways)
            elif isinstance(step, Call) and step.mode == "forward":
                time, goes_on = self._call(step), 0
            else:
                time, goes_on = self._step(step), not isinstance(step, Reply)
            total = total.then(mixture([(unanswered, time), (1 - unanswered, Time())]))
            unanswered *= goes_on
        return total, unanswered

    def _step(self, step: Step) -> Time:
        match step:
            case Work():
                own_s = step.demand.mean_s / self._task.speed
                work = self._spent(self._name, "work", own_s, (own_s * self._slowdown * step.demand.cv) ** 2)
                processor = self._task.processor
                return work.then(self._spent(processor, "core", own_s * (self._slowdown - 1))) if processor else work
            case Call(mode="call"):
                return self._call(step)
            case Fan():
                return mixture((chance, self._fan(step, count)) for count, chance in step.counts.items() if count)
            case Loop():
                body = self._whole(step.body)
                return mixture(
                    (chance, Time(n * body.mean, n * body.variance, n * body.parts))
                    for n, chance in step.counts.items()
                )
            case Branch():
                return mixture((chance, self._whole(way)) for chance, way in step.ways)
            case Fork():
                return reduce(_later, map(self._whole, step.ways), Time())
        return Time()

    def _fan(self, fan: Fan, count: int) -> Time:
        """Its copies queue behind other requests once, as a batch, and behind each other for the pool's servers."""
        called = {task_of(call.target): times for call, times in lqn.calls_in(fan.body) if call.mode == "call"}
        width = min(count, fan.width or count, *(self._model.tasks[task].servers or count for task in called))
        wait_s = sum(self.waits_s.get(task, 0.0) * times for task, times in called.items())
        body = self._whole(fan.body)
        mean_s, variance = max(body.mean - wait_s, 0), max(body.variance - wait_s**2, 0)
        # Steady copies end in waves, and irregular ones keep every lane busy.
        steadiness = max(0.0, 1 - 3 * math.sqrt(variance) / mean_s) if mean_s else 0.0
        turns = steadiness * (math.ceil(count / width) - 1) + (1 - steadiness) * (count - width) / width
        last_s = mean_s + math.sqrt(variance) * _expected_maximum(width, variance / (mean_s**2 or 1))
        spread_s, paced_s = turns * mean_s + last_s, (count - 1) * fan.every_s + mean_s
        # The copies may also meet at a limit further down.
        limit, load_s = max(self._load(fan.body).items(), key=lambda pair: pair[1], default=("", 0))
        crowded_s = (count - 1) * load_s + mean_s
        total_s = wait_s + (longest_s := max(spread_s, paced_s, crowded_s))
        # What it takes beyond one copy goes to whatever holds the copies back.
        if longest_s == paced_s:
            parts = body.then(self._spent(self._name, "work", total_s - body.mean)).parts
        elif longest_s == crowded_s or width < min(count, fan.width or count):
            kind: lqn.Spending = "core" if limit.startswith("/") else "queue"
            parts = body.then(self._spent(limit.removeprefix("/"), kind, total_s - body.mean)).parts
        else:
            parts = body.parts * total_s / body.mean
        return Time(total_s, variance * (1 + turns / width) + wait_s**2, parts)


def mixture(parts: Iterable[tuple[float, Time]]) -> Time:
    parts = list(parts)
    mean = sum(chance * time.mean for chance, time in parts)
    variance = sum(chance * (time.variance + (time.mean - mean) ** 2) for chance, time in parts)
    return Time(mean, variance, sum(chance * time.parts for chance, time in parts))


def _expected_maximum(count: int, skew: float) -> float:
    """In standard deviations above the mean: between the normal's and, at a `skew` of 1, the exponential's."""
    if count == 1:
        return 0.0
    normal = _NORMAL.inv_cdf((count - 0.375) / (count + 0.25))
    exponential = math.log(count) + 0.5772 + 0.5 / count - 1 / (12 * count**2) - 1
    return normal + min(math.sqrt(skew), 1) * (exponential - normal)


def _later(one: Time, other: Time) -> Time:
    """Clark's moments of the larger of two normal times."""
    if not (spread := math.sqrt(one.variance + other.variance)) or not one.mean or not other.mean:
        return max(one, other, key=lambda time: time[:2])
    lead = (one.mean - other.mean) / spread
    chance, bump = _NORMAL.cdf(lead), spread * _NORMAL.pdf(lead)
    mean = one.mean * chance + other.mean * (1 - chance) + bump
    square = (one.mean**2 + one.variance) * chance + (other.mean**2 + other.variance) * (1 - chance)
    parts = (one.parts * chance + other.parts * (1 - chance)) * mean / (mean - bump)
    return Time(mean, max(square + (one.mean + other.mean) * bump - mean**2, 0), parts)
