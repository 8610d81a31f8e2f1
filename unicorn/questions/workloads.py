"""What a recommendation gains on each workload, and the options on which the workloads disagree."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.query.space import Config, Value
from unicorn.query.spec import Query, Workloads
from unicorn.questions.evidence import Evidence
from unicorn.results import Answer, Conflict, Estimate, FixAnswer, OptimumAnswer, WorkloadGain
from unicorn.search.goals import sign_of

MOST_LEVELS = 7  # of one option, that are compared
SURE = 0.975  # that a workload loses by the other's choice. Both have to
LEAST_LOSS = 0.01  # relative


def with_workloads(answer: Answer, evidence: Evidence) -> Answer:
    query = evidence.query
    if not (query.workloads and isinstance(answer, FixAnswer | OptimumAnswer)):
        return answer
    gains, conflicts = list[WorkloadGain](), list[Conflict]()
    rows = evidence.encoding.rows([answer.before.configuration, answer.after.configuration])
    for objective in query.objectives:
        if all(map(evidence.dataset.has, parts := query.workloads.parts(objective))):
            own, sign = _about_parts(evidence, parts, objective), sign_of(query.objectives[objective])
            for workload, part in zip(query.workloads.names, parts, strict=True):
                before, after = (own.estimate(part, row) for row in rows)
                gain = _gain(before, after, sign) if before and after and (rows[0] != rows[1]).any() else None
                gains.append(WorkloadGain(workload=workload, reading=objective, before=before, after=after, gain=gain))
            conflicts += _conflicts(own, query.workloads, objective, sign, answer.after.configuration)
    losses = [
        f"This has a price: {each.reading} is surely worse on the workload {each.workload}."
        for each in gains
        if each.gain and each.gain.interval[1] < 0
    ]
    caveats = (*losses, *answer.caveats)
    return answer.model_copy(update={"workloads": tuple(gains), "conflicts": tuple(conflicts), "caveats": caveats})


def with_parts_as_events(dataset: Dataset, targets: Sequence[str]) -> Dataset:
    """A workload's own reading is in the graph only where a question names it."""
    query = dataset.query
    if not (parts := [name for name in targets if query.workloads and query.workloads.whole_of(name)]):
        return dataset
    return replace(
        dataset, query=replace(query, events=tuple(dict.fromkeys([*(query.events or dataset.events), *parts])))
    )


def about_runs(query: Query) -> str:
    """To follow a sentence that counts trials."""
    return f" A trial is {query.runs_a_trial} runs, one for each workload." if query.workloads else ""


def about_workloads(query: Query) -> Iterator[str]:
    if query.workloads:
        how = (
            "the start's geometric mean, times the worst ratio of one to its start"
            if query.workloads.by_worst
            else "the geometric mean"
        )
        yield f"Of the workloads, an objective is {how}, and an event is the plain mean."


def _about_parts(evidence: Evidence, parts: Sequence[str], objective: str) -> Evidence:
    """Each as an objective of its own, straight from the options."""
    query = replace(evidence.query, objectives=dict.fromkeys(parts, evidence.query.objectives[objective]), events=())
    return Evidence(replace(evidence.dataset, query=query), parts)


def _gain(before: Estimate, after: Estimate, sign: float) -> Estimate | None:
    """The two intervals' margins add in quadrature, on a log scale. None where a ratio has no meaning."""
    if min(*before.interval, *after.interval) <= 0:
        return None
    (down, up), (start_down, start_up) = (np.log(np.divide(one.interval, one.value)) for one in (after, before))
    margins = np.array([0, -math.hypot(down, start_up), math.hypot(up, start_down)])
    value, *ends = (sign * (1 - after.value / before.value * np.exp(margins))).tolist()
    basis = "measured" if before.basis == after.basis == "measured" else "estimated"
    return Estimate.model_validate(
        {"value": value, "interval": sorted(ends), "basis": basis, "runs": min(before.runs, after.runs)}
    )


def _conflicts(
    evidence: Evidence, workloads: Workloads, objective: str, sign: float, chosen: Config
) -> Iterator[Conflict]:
    """With the other options as chosen: two workloads each surely lose by the value that is best for the other."""
    encoding, parts = evidence.encoding, workloads.parts(objective)
    varied = [(option, value) for option in encoding.names for value in _levels(evidence, option, chosen)]
    if not varied:
        return
    rows = encoding.rows(encoding.space.complete({**chosen, option: value}) for option, value in varied)
    drawn = evidence.counterfactuals(None, rows, {}, parts, 0)
    losses = {workload: sign * drawn[part] for workload, part in zip(workloads.names, parts, strict=True)}
    for option in dict.fromkeys(option for option, _ in varied):
        places = [place for place, (name, _) in enumerate(varied) if name == option]
        best = {name: places[np.median(loss[:, places], axis=0).argmin()] for name, loss in losses.items()}
        hurt = {(a, b) for a, b in permutations(best, 2) if _surely_loses(losses[a], best[a], best[b])}
        if torn := [a for a in best if any({(a, b), (b, a)} <= hurt for b in best)]:
            yield Conflict(option=option, reading=objective, best={name: varied[best[name]][1] for name in torn})


def _levels(evidence: Evidence, option: str, chosen: Config) -> list[Value]:
    """Values that have worked, and that the constraints allow beside the other options as chosen."""
    dataset, encoding = evidence.dataset, evidence.encoding
    rows = dataset.rows[dataset.ok]
    rows = rows[np.unique(rows[:, encoding.column[option]], return_index=True)[1]]
    values = [encoding.config(row)[option] for row in rows[:: math.ceil(len(rows) / MOST_LEVELS)]]
    values = list(dict.fromkeys([*values, encoding.config(rows[-1])[option]]))
    return [value for value in values if encoding.space.allows(encoding.space.complete({**chosen, option: value}))]


def _surely_loses(losses: Floats, own: int, other: int) -> bool:
    return bool((losses[:, other] - losses[:, own] > LEAST_LOSS * np.abs(losses[:, own])).mean() >= SURE)
