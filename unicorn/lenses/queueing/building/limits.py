"""The limits that the times of jobs show.

At a pool, waiting lies outside the spans: only so many ever run, and the next starts just as one ends.

Behind a lock or on a shared processor, it lies inside them. Such a limit turns arrivals and departures into service
times. The true one makes those most regular, which is to say most likely: each hypothesis is scored by the entropy of
its service times, plus the cost of what else it must assume.
"""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc, xlogy
from scipy.stats import differential_entropy, spearmanr

from unicorn.data.arrays import Floats
from unicorn.lenses.queueing.building.visits import SLACK, Item

MOST_JOBS = 3000  # in the window that is searched
LEAST_JOBS = 8  # of a kind, and of those that waited
LEAST_GAIN = 12.0  # nats in all
LEAST_GAIN_EACH = 0.1  # nats for each job that waited; less can come from drift alone
IMPOSSIBLE = 8.0  # nats, for a job that left before any server was free for it
PROMPT = 0.1  # of the time in which it could have come: a start so soon after an end was waiting for it
SIGNIFICANCE = 1e-4


@dataclass(frozen=True)
class Jobs:
    starts: Floats
    ends: Floats
    kinds: NDArray[np.intp]  # jobs of a kind have one distribution

    @classmethod
    def of(cls, *kinds: Floats) -> Jobs:
        """Each kind has a row of starts and a row of ends."""
        starts, ends = np.hstack(kinds)
        return cls(starts, ends, np.repeat(np.arange(len(kinds)), [kind.shape[1] for kind in kinds]))

    def most_at_once(self) -> int:
        return int(self.present().max()) + 1

    def present(self) -> NDArray[np.intp]:
        """How many others each job found when it arrived."""
        arrived = np.argsort(np.argsort(self.starts, kind="stable"))
        found: NDArray[np.intp] = arrived - np.searchsorted(np.sort(self.ends), self.starts, side="right")
        return found.clip(0)

    def busiest(self) -> Jobs:
        order = np.argsort(self.starts, kind="stable")
        if len(order) > MOST_JOBS:
            found = np.cumsum(np.log1p(self.present()[order]))
            order = order[int(np.argmax(found[MOST_JOBS:] - found[:-MOST_JOBS])) :][:MOST_JOBS]
        return Jobs(self.starts[order], self.ends[order], self.kinds[order])


@dataclass(frozen=True)
class Limit:
    size: int
    gain: float  # nats, over no limit
    waited: int
    jobs: int


def best_limit(jobs: Jobs, hypothesis: Callable[[Jobs, int], tuple[Floats, float]]) -> Limit | None:
    """For a size, the hypothesis gives the service times and its cost in nats."""
    jobs = jobs.busiest()
    present = jobs.present()
    if (present > 0).sum() < LEAST_JOBS:
        return None
    durations_ns = np.rint((jobs.ends - jobs.starts) * 1e9).astype(np.int64)
    tick_s = max(int(np.gcd.reduce(durations_ns)), 1) / 1e9
    dither = np.random.default_rng(0).random(len(present)) * tick_s  # a coarse clock's ties have no density
    plain = _entropy(jobs.ends - jobs.starts + dither, jobs.kinds)

    @cache
    def gain(size: int) -> float:
        services, cost = hypothesis(jobs, size)
        return plain - _entropy(np.maximum(services, 0) + dither, jobs.kinds) - cost

    most = int(np.sort(present)[-LEAST_JOBS])
    size = max({*range(1, min(most, 8) + 1), *np.geomspace(1, most, 16).astype(int).tolist()}, key=gain)
    while gain(better := max(max(size - 1, 1), min(size + 1, most), key=gain)) > gain(size):
        size = better
    waited = int((present >= size).sum())
    is_clear = gain(size) > max(LEAST_GAIN + 2 * math.sqrt(waited), LEAST_GAIN_EACH * waited)
    return Limit(size, gain(size), waited, len(present)) if is_clear else None


def in_turn(jobs: Jobs, servers: int) -> tuple[Floats, float]:
    """Each job waits for one of the servers, as a rule in the order of arrival."""
    arrivals, count = jobs.starts.tolist(), len(jobs.starts)
    begun, cost = list(arrivals), 0.0
    serving: OrderedDict[int, None] = OrderedDict()
    waiting: OrderedDict[int, None] = OrderedDict()
    handovers = overtakings = 0
    moments = np.concatenate([np.maximum(jobs.ends, np.nextafter(jobs.starts, np.inf)), jobs.starts])
    order = np.argsort(moments, kind="stable")
    for event, now in zip(order.tolist(), moments[order].tolist(), strict=True):
        if event >= count:
            (serving if len(serving) < servers else waiting)[event - count] = None
            continue
        if event in waiting:
            del waiting[event]
            latest = next(reversed(serving))
            if begun[latest] < arrivals[event]:
                cost += IMPOSSIBLE
                continue
            # It was this job that took the last free server.
            overtakings, cost = overtakings + 1, cost + math.log(len(waiting) + 1)
            begun[event] = begun[latest]
            del serving[latest]
            waiting[latest] = None
            waiting.move_to_end(latest, last=False)
        else:
            del serving[event]
        if waiting:
            successor, _ = waiting.popitem(last=False)
            serving[successor], begun[successor] = None, now
            handovers += 1
    share = overtakings / max(handovers, overtakings, 1)
    cost -= xlogy(overtakings, share) + xlogy(max(handovers - overtakings, 0), 1 - share)
    return jobs.ends - np.array(begun), cost


def sharing(jobs: Jobs, cores: int) -> tuple[Floats, float]:
    """All jobs run at once, and share the cores evenly."""
    moments = np.concatenate([jobs.starts, jobs.ends])
    order = np.argsort(moments, kind="stable")
    levels = np.cumsum(np.where(order < len(jobs.starts), 1, -1))
    rates = np.minimum(1, cores / np.maximum(levels, 1))
    served, rate_before = np.empty(len(order)), np.ones(len(order))
    served[order] = np.concatenate([[0], np.cumsum(np.diff(moments[order]) * rates[:-1])])
    rate_before[order[1:]] = rates[:-1]
    at_start, at_end = np.split(served, 2)
    return at_end - at_start, -float(np.log(rate_before[len(jobs.starts) :]).sum())


def slows_under_load(jobs: Jobs) -> bool:
    jobs = jobs.busiest()
    present, durations = jobs.present(), jobs.ends - jobs.starts
    typical = np.bincount(jobs.kinds, durations)[jobs.kinds] / np.bincount(jobs.kinds)[jobs.kinds]
    relative = durations / np.maximum(typical, 1e-12)
    if (present > 0).sum() < LEAST_JOBS or not np.ptp(present) or not np.ptp(relative):
        return False
    test = spearmanr(present, relative)
    return bool(test.statistic > 0.3 and test.pvalue < SIGNIFICANCE)


def _entropy(times: Floats, kinds: NDArray[np.intp]) -> float:
    """Summed over the jobs. It is estimated on the log scale, where skewed times are evenly spaced."""
    total = 0.0
    for kind in np.flatnonzero(np.bincount(kinds) >= LEAST_JOBS):
        logs = np.log(times[kinds == kind])
        total += len(logs) * float(differential_entropy(logs, method="ebrahimi")) + float(logs.sum())
    return total


@dataclass(frozen=True)
class Pool:
    size: int
    handovers: int
    between_requests: int  # those from one request to another
    times: Floats
    full_s: Floats  # how long it had been full by each of the times

    def full_between(self, starts: Floats, ends: Floats) -> Floats:
        return np.maximum(np.interp(ends, self.times, self.full_s) - np.interp(starts, self.times, self.full_s), 0)


def find_pool(ready: Floats, starts: Floats, ends: Floats) -> Pool | None:
    """Each job could have started from `ready` on. Jobs with the same `ready` are taken to be of one request."""
    if not (typical_s := float(np.median(ends - starts))):
        return None
    slack_s = np.minimum(SLACK * typical_s, (ends - starts) / 2)
    moments, jobs = np.concatenate([ends - slack_s, starts]), np.tile(np.arange(len(starts)), 2)
    order = np.argsort(moments, kind="stable")
    steps, jobs = np.where(order < len(starts), -1, 1), jobs[order]
    levels = np.cumsum(steps)
    size = int(levels.max())

    # For each start, the departure that made its room: the latest that left the level which it now brings.
    leavers: dict[int, int] = {}
    pairs = []
    for job, step, level in zip(jobs.tolist(), steps.tolist(), levels.tolist(), strict=True):
        if step < 0:
            leavers[level + 1] = job
        elif level == size and level in leavers:
            pairs.append((leavers[level], job))
    if not pairs:
        return None
    left, came = np.array(pairs).T
    was_held = ready[came] < ends[left] - slack_s[left]
    room_s = np.minimum(starts[came] - ready[came], typical_s / size)
    is_prompt = was_held & (starts[came] - ends[left] < PROMPT * room_s)
    handovers, chances = int(is_prompt.sum()), int(was_held.sum())
    by_accident = PROMPT + SLACK * size / 2 if size < 20 else 0.3
    if handovers * 2 <= chances or bdtrc(handovers - 1, chances, by_accident) > SIGNIFICANCE:
        return None
    # The moment of a handover counts as full too.
    times = np.sort(moments)
    is_full = levels[:-1] == size
    is_full[1:] |= (levels[:-2] == size) & (levels[2:] == size) & (np.diff(times)[1:] < (SLACK + PROMPT) * typical_s)
    full_s = np.concatenate([[0], np.cumsum(np.diff(times) * is_full)])
    return Pool(size, handovers, int((is_prompt & (ready[came] != ready[left])).sum()), times, full_s)


def own_width(cases: Sequence[Sequence[Item]]) -> int | None:
    """How many of its parallel calls one request runs at a time, if that is limited."""
    rows, offset = [], 0.0
    for items in cases[:200]:  # laid end to end, so that no request meets another
        shift = offset - items[0].start
        rows += [(offset, item.start + shift, item.end + shift) for item in items]
        offset = 2 * max(item.end + shift for item in items) - offset
    pool = find_pool(*np.array(rows).T)
    return pool.size if pool else None
