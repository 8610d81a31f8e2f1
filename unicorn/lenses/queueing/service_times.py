"""What traces hold: a summary, and for the causal engine each service's time and the calls between them."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import networkx as nx
import yaml

from unicorn.lenses.queueing.building.visits import visits_of
from unicorn.lenses.queueing.findings import RequestKind, TraceSummary
from unicorn.lenses.queueing.model import Model, task_of
from unicorn.lenses.traces.reading import Traces, read_traces
from unicorn.measure.readers import Reader, files_left
from unicorn.query.systems import CommandSystem

REQUEST_TIME = "request_time"


def summarise(traces: Traces) -> TraceSummary:
    durations_ns: dict[tuple[str, str], list[int]] = defaultdict(list)
    for root in traces.roots:
        durations_ns[root.service, root.name].append(root.duration_ns)
    requests = [
        RequestKind(service=service, operation=name, count=len(times), mean_s=fmean(times) / 1e9)
        for (service, name), times in durations_ns.items()
    ]
    return TraceSummary(
        traces=traces.traces,
        spans=traces.spans,
        services=tuple(traces.services),
        requests=tuple(sorted(requests, key=lambda kind: (-kind.count, -kind.mean_s))),
        repairs=traces.repairs,
    )


def reader(system: CommandSystem) -> Reader:
    return lambda fill: readings_of(files_left(system.folder, fill(system.traces)))


def readings_of(paths: list[Path]) -> dict[str, float]:
    """For one request: its time, and each service's calls and their time, with what they wait for or leave running."""
    visits = visits_of(read_traces(paths).roots)
    totals: dict[str, float] = defaultdict(float)
    for visit in visits:
        totals[f"{visit.task}.time"] += visit.busy_s()
        totals[f"{visit.task}.calls"] += 1
        totals[REQUEST_TIME] += (visit.reply - visit.start) * (visit.depth == 0)
    requests = sum(visit.depth == 0 for visit in visits)
    return {name: total / requests for name, total in totals.items()}


def knowledge_text(model: Model, objective: str) -> str:
    """A callee's time is part of its caller's. Tasks that call each other have no one direction, and are left out."""
    waits = nx.DiGraph([(callee, caller) for (caller, callee, mode) in model.calls if mode == "call"])
    edges = [(f"{a}.time", f"{b}.time") for a, b in waits.edges if not nx.has_path(waits, b, a)]
    edges += [(f"{task}.time", objective) for task in dict.fromkeys(map(task_of, model.requests))]
    causes = [" -> ".join(n if re.fullmatch(r"[^\W\d][\w.]*", n) else f"`{n}`" for n in edge) for edge in edges]
    return yaml.safe_dump({"knowledge": {"causes": causes}}, allow_unicode=True, width=1000)
