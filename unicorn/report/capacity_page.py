"""A queueing model's page: the prediction, the capacity curve, the layers and each entry's activities."""

from __future__ import annotations

import math

import numpy as np

from unicorn.lenses.queueing.analytic import at_most, mean_values
from unicorn.lenses.queueing.findings import Capacity
from unicorn.lenses.queueing.model import Model, Workload
from unicorn.lenses.queueing.settings import MOST_USERS
from unicorn.lenses.queueing.solving import curve
from unicorn.report.blocks import Plots
from unicorn.report.capacity import capacity_conclusion, limit_of
from unicorn.report.charts import Axis, Chart, Line, Mark, Points, Rule
from unicorn.report.drawing import draw
from unicorn.report.page import render_page
from unicorn.results import Edge, Graph, Node

CURVE_POINTS = 24
SHARES_OF_CAPACITY = (0.02, 0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9)  # few, since open arrivals may be simulated


def render_capacity(model: Model, capacity: Capacity) -> str:
    conclusion = capacity_conclusion(capacity, Plots("Under other loads", _curves(model, capacity)))
    pairs = dict.fromkeys((caller, callee) for caller, callee, _ in model.calls if caller != callee)
    layers = Graph(
        nodes=tuple(Node(name=name, role="event") for name in model.tasks),
        edges=tuple(Edge(source=caller, target=callee, kind="directed", confidence=1) for caller, callee in pairs),
    )
    return render_page(
        "capacity.html.jinja",
        conclusion.headline,
        styles=["report.css", "capacity.css"],
        conclusions=[conclusion],
        model=model,
        capacity=capacity,
        loads={task.name: task for task in capacity.tasks},
        limit_of=limit_of,
        drawing=draw(layers),
        anchors={target: f"entry-{number}" for number, target in enumerate(model.entries)},
        kind_of=lambda step: type(step).__name__,
    )


def _curves(model: Model, capacity: Capacity) -> tuple[Chart, ...]:
    most, doubles_at = at_most(model), capacity.doubling.value if capacity.doubling else 0
    if capacity.users:
        alone = mean_values(model, Workload(users=1))
        knee = most.throughput * (alone.latency_s + capacity.think_s) if most and alone else 0
        highest = min(max(2.5 * knee, 1.5 * capacity.users, 1.25 * doubles_at, 4), MOST_USERS)
        loads = np.unique(np.linspace(1, highest, CURVE_POINTS).round()).tolist()
        workloads = [Workload(users=int(users), think_s=capacity.think_s) for users in loads]
    else:
        loads = (np.array(SHARES_OF_CAPACITY) * (most.throughput if most else 2 * (capacity.rate or 1))).tolist()
        loads += [doubles_at] * (doubles_at > loads[-1])
        workloads = [Workload(rate=rate) for rate in loads]
    method, points = curve(model, workloads)
    axis = Axis("users", whole=True, from_zero=True) if capacity.users else Axis("arrivals", "/s", from_zero=True)
    charts = []
    for name, key, unit, asked in (
        ("Throughput", "throughput", "/s", capacity.throughput),
        ("Mean latency", "latency_s", "s", capacity.latency),
    ):
        marks: list[Mark] = [Line(method, loads, [getattr(means, key, math.nan) for means in points])]
        if asked:
            at, (low, high) = capacity.users or capacity.rate or 0, asked.interval
            marks.append(Points(f"as asked ({capacity.method})", [at], [asked.value], [low], [high], tone="ink"))
        if doubles_at and key == "latency_s":
            marks.append(Rule("latency doubles", x=doubles_at, tone="caution"))
        charts.append(Chart(name, axis, Axis(name.lower(), unit, from_zero=True), marks))
    return tuple(charts)
