"""An objective over several workloads, in which each counts alike whatever its scale.

By mean, it is their geometric mean. By worst case, it is the start's geometric mean times the worst ratio of a
workload to its own start. An objective that is not always positive has no ratios, and goes by differences.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from unicorn.data.arrays import Floats, Indices
from unicorn.data.encoding import Encoding
from unicorn.query.builtin_readings import is_of_wall_time
from unicorn.query.spec import Query, Workloads
from unicorn.query.workloads import start_name


def combined(query: Query, readings: Mapping[str, Floats], rows: Floats | None = None) -> dict[str, Floats]:
    """The objectives of the runs, and the parts of `wall_time` if that is one. Without `rows`, by mean."""
    derived: dict[str, Floats] = {}
    if (workloads := query.workloads) is None:
        return derived
    for name, direction in query.objectives.items():
        if (values := _of_each(workloads, readings, name)) is None or not (whole := np.isfinite(values).all(1)).any():
            continue
        values = values[whole]
        is_log = bool((values > 0).all())
        levels = np.log(values) if is_log else values
        weights, start = np.full_like(levels, 1 / levels.shape[1]), np.zeros(levels.shape[1])
        if workloads.by_worst and rows is not None:
            start = np.median(levels[_start_runs(query, rows[whole])], axis=0)
            weights = _on_the_worst((levels - start) * (1 if direction == "minimize" else -1), rows[whole])
        level = start.mean() + (weights * (levels - start)).sum(axis=1)
        found = {name: np.exp(level) if is_log else level}
        for part in filter(is_of_wall_time, readings if name == "wall_time" and is_log else ()):
            if part not in query.objectives and (times := _of_each(workloads, readings, part)) is not None:
                found[part] = found[name] * (weights * times[whole] / values).sum(axis=1)  # so that they add up
        for each, new in found.items():
            derived[each] = readings[each].copy()
            derived[each][whole] = new
    return derived


def _of_each(workloads: Workloads, readings: Mapping[str, Floats], name: str) -> Floats | None:
    """Runs × workloads."""
    parts = workloads.parts(name)
    return np.column_stack([readings[part] for part in parts]) if readings.keys() >= {name, *parts} else None


def _start_runs(query: Query, rows: Floats) -> Indices:
    """If the start never worked, the first configuration that did stands in."""
    start = Encoding(query.space).row(query.configuration(start_name(query)))
    runs = np.flatnonzero((rows == start).all(axis=1))
    return runs if len(runs) else np.flatnonzero((rows == rows[0]).all(axis=1))


def _on_the_worst(losses: Floats, rows: Floats) -> Floats:
    """The worst workload is a configuration's, and not a run's: the largest of several noises is above zero."""
    groups, weights = np.unique(rows, axis=0, return_inverse=True)[1].ravel(), np.zeros_like(losses)
    for group in range(groups.max() + 1):
        weights[groups == group, np.median(losses[groups == group], axis=0).argmax()] = 1
    return weights
