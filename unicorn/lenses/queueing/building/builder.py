"""Traces to a model, with a sentence for each task on what they showed of its limits."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np
from scipy.special import gammainc

from unicorn.data.arrays import Floats
from unicorn.errors import InputError
from unicorn.lenses.queueing.building import limits
from unicorn.lenses.queueing.building.limits import Jobs, best_limit, find_pool, in_turn, sharing
from unicorn.lenses.queueing.building.mining import Miner, WorkTimes
from unicorn.lenses.queueing.building.visits import Item, Visit, settle_phases, task_name, visits_of
from unicorn.lenses.queueing.model import Demand, Model, Task, calls_in, task_of
from unicorn.lenses.queueing.simulation import Simulation, steps_per_request
from unicorn.lenses.traces.reading import Traces
from unicorn.lenses.traces.spans import ROUNDING_NS, covered

FEW_REQUESTS = 10
MATTERS = 0.02  # of a request's time
SURELY_SHARED = 2  # handovers between requests
OVERFULL = 1.1  # slices at a time on a busy thread; less comes from markers that are drawn across them
LEAST_FOR_A_SHAPE = 50
MISFIT = 0.08  # the largest gap between the times' distribution and the gamma's that is let pass
STEADY = 0.1  # a coefficient of variation below which the shape hardly matters
_EDGES = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999])  # finer in the tail
REPLAYED_STEPS = 50_000
MOST_REPLAYS = 10
CLOSE = 0.15  # to the latency of its own traces, a model needs no warning


@dataclass
class _Draft:
    entries: dict[str, list[Visit]] = field(default_factory=lambda: defaultdict(list))
    arrivals: list[Item] = field(default_factory=list)  # the calls to it
    miner: Miner = field(default_factory=Miner)
    servers: int | None = None
    cores: int | None = None
    callers_pool: limits.Pool | None = None  # for which its callers wait before they open a span
    evidence: str = ""

    @property
    def visits(self) -> list[Visit]:
        return [visit for visits in self.entries.values() for visit in visits]


def build_model(traces: Traces) -> Model:
    visits = visits_of(traces.roots)
    settle_phases(visits)
    requests = sorted((visit for visit in visits if visit.depth == 0), key=lambda visit: visit.start)
    observed = [(visit.target, visit.start, visit.reply) for visit in requests]
    drafts: dict[str, _Draft] = defaultdict(_Draft)
    for visit in sorted(visits, key=lambda visit: (visit.depth, visit.task, visit.entry)):
        drafts[visit.task].entries[visit.entry].append(visit)

    steps, threads = {}, {task_name(service): count for service, count in traces.threads.items()}
    for name, draft in drafts.items():
        if name in threads:
            _count_threads(draft, threads[name])
        else:
            _find_lock(draft)
        steps[name] = {entry: draft.miner.steps(seen) for entry, seen in draft.entries.items()}
        for call, items in draft.miner.calls.items():
            drafts[task_of(call.target)].arrivals += items
    for draft in drafts.values():
        if draft.servers is None and draft.arrivals:
            _find_pool(draft)
    least_s = MATTERS * sum(end - start for _, start, end in observed)
    for draft in drafts.values():
        _fill_demands(draft, drafts, least_s)
        _fill_calls(draft, drafts)

    shares = {target: count / len(observed) for target, count in Counter(visit.target for visit in requests).items()}
    tasks = {
        name: Task(steps[name], draft.servers, 1.0, f"{name}-cpu" if draft.cores else None, draft.evidence)
        for name, draft in drafts.items()
    }
    model = Model(tasks, shares, {f"{name}-cpu": draft.cores for name, draft in drafts.items() if draft.cores})
    return replace(model, notes=(*_replay_note(model, observed), *_notes(model, traces, observed)))


def _times(spans: Sequence[Visit] | Sequence[Item]) -> Floats:
    return np.array([[span.start for span in spans], [span.end for span in spans]])


def _count_threads(draft: _Draft, threads: int) -> None:
    """A thread runs one slice at a time. Some tools draw concurrent work on one, and then it stands for several."""
    starts, ends = _times(draft.visits)
    ends = np.maximum(starts, ends - ROUNDING_NS / 1e9)
    draft.servers = threads
    draft.evidence = f"It is {'one thread' if threads == 1 else f'{threads} threads of one name'}."
    if (ends - starts).sum() > OVERFULL * threads * covered(zip(starts.tolist(), ends.tolist(), strict=True)):
        draft.servers = Jobs.of(np.array([starts, ends])).most_at_once()
        draft.evidence += f" Yet its slices overlap, up to {draft.servers} at a time."


def _find_lock(draft: _Draft) -> None:
    """Only in a task that calls nobody: one that does would show its callees' queues as its own."""
    visits, jobs = draft.visits, Jobs.of(*map(_times, draft.entries.values()))
    most = jobs.most_at_once()
    draft.evidence = f"No limit showed, with at most {most:,} at a time. There may be one at or above that."
    if any(visit.forward or any(item.callee for item in (*visit.items, *visit.late)) for visit in visits):
        return
    if (lock := best_limit(jobs, in_turn)) is None or ((cpu := best_limit(jobs, sharing)) and cpu.gain > lock.gain):
        return
    for visit, service_s in zip(visits, in_turn(jobs, lock.size)[0].tolist(), strict=True):
        begun = min(visit.end - service_s, visit.reply)
        visit.queued_s, visit.start, visit.items = begun - visit.start, begun, []
    draft.servers = lock.size
    draft.evidence = (
        f"Its spans hold a wait for {'a lock' if lock.size == 1 else f'a pool of {lock.size}'}: "
        f"{lock.waited:,} of {lock.jobs:,} queued. The demands are without that wait."
    )


def _find_pool(draft: _Draft) -> None:
    items = draft.arrivals
    visits = [item.callee for item in items if item.callee]
    (issued, returned), (starts, ends) = _times(items), _times(visits)
    if pool := find_pool(issued, starts, ends):
        for visit, queued_s in zip(visits, pool.full_between(issued, starts).tolist(), strict=True):
            visit.queued_s = queued_s
        place = "after they were sent"
    elif all(item.mode == "call" for item in items) and (
        pool := find_pool(np.array([item.ready for item in items]), issued, returned)
    ):
        draft.callers_pool, place = pool, "in their callers, outside any span"
    else:
        return
    draft.servers = pool.size
    draft.evidence = f"A pool of {pool.size}: {pool.handovers:,} calls waited {place}, and began as another ended."
    if pool.between_requests < SURELY_SHARED:
        draft.evidence += " Requests seldom met there, so the pool is taken as shared, but each may have its own."


def _fill_demands(draft: _Draft, drafts: dict[str, _Draft], least_s: float) -> None:
    works = draft.miner.works
    if not works:
        return
    jobs = Jobs.of(*(np.array([work.starts, _end_of_work(work, drafts)]) for work in works))
    times: Floats = jobs.ends - jobs.starts
    if draft.servers is None and times.sum() > least_s:
        if cpu := best_limit(jobs, sharing):
            times, draft.cores = sharing(jobs, cpu.size)[0], cpu.size
            draft.evidence = (
                f"Its work slows as if it shared {cpu.size} {'core' if cpu.size == 1 else 'cores'}: "
                f"{cpu.waited:,} of {cpu.jobs:,} steps began with none free. The demands are without that slowing."
            )
        elif limits.slows_under_load(jobs):
            draft.evidence = "It slows under load in a way that no limit explains, so its demands include waiting."
    for work, own in zip(works, np.split(times, np.cumsum([len(work.starts) for work in works])), strict=False):
        work.step.demand = _demand_of(np.maximum(own, 0), matters=own.sum() > least_s)


def _demand_of(times: Floats, matters: bool) -> Demand:
    """A gamma distribution where one fits, or the step does not matter. Otherwise the means of quantile bins."""
    runs, mean_s = len(times), float(times.mean())
    cv = min(float(times.std(ddof=1)) / mean_s, 100) if runs > 1 and mean_s > 0 else 0.0
    if runs < LEAST_FOR_A_SHAPE or cv < STEADY or not matters:
        return Demand(mean_s, cv, runs=runs)
    times = np.sort(times)
    gap = np.abs(gammainc(cv**-2, times / (mean_s * cv**2)) - (np.arange(runs) + 0.5) / runs).max()
    if gap < max(MISFIT, 1.36 / np.sqrt(runs)):  # Kolmogorov's bound at 5%
        return Demand(mean_s, cv, runs=runs)
    values: dict[float, float] = defaultdict(float)
    for part in np.split(times, np.unique((_EDGES * runs).astype(int))):
        values[float(part.mean())] += len(part) / runs
    return Demand.of_values(values, runs)


def _end_of_work(work: WorkTimes, drafts: dict[str, _Draft]) -> Floats:
    """Before a call to a pool, the time in which the pool was full may be waiting and not work."""
    if not work.before or (pool := drafts[task_of(work.before)].callers_pool) is None:
        return work.ends
    times, full_s = work.ends - work.starts, pool.full_between(work.starts, work.ends)
    was_held = pool.full_between(work.ends - 0.1 * times, work.ends) > 0
    if was_held.all() or not was_held.any():
        return work.ends - full_s * was_held
    usual = np.resize(times[~was_held], len(times))  # the work itself shows where nothing held it back
    return work.starts + np.where(was_held, np.minimum(usual, times), times)


def _fill_calls(draft: _Draft, drafts: dict[str, _Draft]) -> None:
    for call, items in draft.miner.calls.items():
        call.delay_s = max(float(np.mean([_delay_s(item) for item in items])), 0.0)
    for fan in draft.miner.fans:
        for call, _ in calls_in(fan.body):
            if pool := drafts[task_of(call.target)].callers_pool:
                fan.every_s = 0.0
                fan.width = fan.width if fan.width and fan.width < pool.size else None


def _delay_s(item: Item) -> float:
    assert item.callee is not None
    last = item.callee
    while last.forward and last.forward.callee:
        last = last.forward.callee
    back_s = item.end - last.reply if item.mode == "call" and item.has_client else 0.0
    return item.callee.start - item.callee.queued_s - item.start + back_s


def _replay_note(model: Model, observed: Sequence[tuple[str, float, float]]) -> Iterator[str]:
    """Under the load of its own traces, is the model as slow as they were? A request is a target, start and end."""
    affordable = int(REPLAYED_STEPS / steps_per_request(model))
    requests = observed[:affordable]
    if not requests or not (seen_s := fmean(end - start for _, start, end in requests)):
        return
    passes = range(min(affordable // len(requests), MOST_REPLAYS))
    try:
        modelled_s = fmean(fmean(Simulation(model, seed).replay(requests)) for seed in passes)
    except InputError as error:
        yield str(error)
        return
    gap = modelled_s / seen_s - 1
    note = f"At its traces' own load, the model's mean latency is {modelled_s:.3g} s. Theirs was {seen_s:.3g} s."
    yield note if abs(gap) <= CLOSE else f"{note} It misses something, so trust it no further than that."


def _notes(model: Model, traces: Traces, observed: Sequence[tuple[str, float, float]]) -> Iterator[str]:
    most = Jobs.of(np.array([request[1:] for request in observed]).T).most_at_once()
    if most == 1 and not all(task.servers for task in model.tasks.values()):
        yield "No two requests overlapped, so the traces cannot show a lock or a shared pool. Record some under load."
    if unseen := [name for name, task in model.tasks.items() if not task.servers and not task.processor]:
        yield (
            f"No limit showed for {', '.join(unseen[:8])}{' and others' * (len(unseen) > 8)}, with up to {most:,} "
            f"{'request' if most == 1 else 'requests'} at a time. Under more load, one may appear."
        )
    if len(observed) < FEW_REQUESTS:
        yield f"With under {FEW_REQUESTS} requests, the traces hardly show how demands vary. Intervals are too narrow."
    for repair, count in traces.repairs.items():
        yield f"In the traces, {repair}: {count:,}."
