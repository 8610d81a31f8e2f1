"""Where the time goes in the two configurations that the leading answer compares: a differential flame graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TypeAlias

from unicorn.query.spec import Query
from unicorn.questions.exhibits.focus import leading_answer, sides_of
from unicorn.report.notation import count, quantity
from unicorn.results import Result
from unicorn.store.trial import Trial

NARROWEST = 0.005  # of the graph's width
FULL_COLOUR = 0.25  # the share of the longer run, by which a call's two times differ

Times: TypeAlias = Mapping[tuple[str, ...], float]  # the path of each call, to its seconds with those of its callees


@dataclass(frozen=True)
class Box:
    function: str
    times: str  # on both sides
    width: float  # as a share of its caller's
    change: float  # from -1 to 1; above 0 where the slow side spends more
    callees: Sequence[Box]


@dataclass(frozen=True)
class Flame:
    title: str
    root: Box


def flame_graph(result: Result, trials: Sequence[Trial], query: Query) -> list[Flame]:
    """The slow side and then the fast one, on one scale. Empty unless both have runs with stacks."""
    answer = leading_answer(result.answers)
    profiled = [trial for trial in trials if trial.outcome.calls and trial.outcome.status == "ok"]
    runs = {name: [t for t in profiled if t.config == side.configuration] for name, side in sides_of(answer).items()}
    if len(runs) < 2 or not all(runs.values()):
        return []
    objective = getattr(answer, "objective", "")
    sign = 1 if query.objectives.get(objective) == "maximize" else -1
    names = sorted(runs, key=lambda name: sign * fmean(t.outcome.readings.get(objective, 0) for t in runs[name]))
    slow, fast = (_mean_times(runs[name]) for name in names)
    longest_s = max(seconds for times in (slow, fast) for seconds in times.values()) or 1.0

    def box(path: tuple[str, ...], times: Times, callees: Mapping[tuple[str, ...], list[str]]) -> Box:
        slow_s, fast_s = slow.get(path, 0.0), fast.get(path, 0.0)
        return Box(
            path[-1],
            f"{quantity(slow_s, 's')} in {names[0]}, {quantity(fast_s, 's')} in {names[1]}",
            times[path] / times.get(path[:-1], longest_s),
            max(-1.0, min((slow_s - fast_s) / longest_s / FULL_COLOUR, 1.0)),
            [box((*path, callee), times, callees) for callee in callees[path]],
        )

    flames = []
    for label, name, times in zip(("Slow", "Fast"), names, (slow, fast), strict=True):
        root, *calls = sorted(times)
        callees = defaultdict(list)
        for path in calls:
            if times[path] >= NARROWEST * longest_s:
                callees[path[:-1]].append(path[-1])
        title = f"{label}: {name}, {quantity(times[root], 's')} in all, on average over {count(len(runs[name]), 'run')}"
        flames.append(Flame(title, box(root, times, callees)))
    return flames


def _mean_times(trials: Sequence[Trial]) -> Times:
    times = defaultdict[tuple[str, ...], float](float)
    for trial in trials:
        path: tuple[str, ...] = ()
        for depth, function, seconds in trial.outcome.calls:
            times[path := (*path[:depth], function)] += seconds / len(trials)
    return dict(times)
