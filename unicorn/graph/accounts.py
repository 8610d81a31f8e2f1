"""Times that are parts of an objective. That they add to it is accounting, and needs no learning.

A part fits inside the whole in every run, beside the other parts, and leaves less of the whole's variation unexplained.
What the parts do not cover is the rest, which has causes of its own.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.graph.carriers import is_timed
from unicorn.io.units import Quantity, scaled
from unicorn.query.builtin_readings import BUILT_IN_UNITS, COMPILE_TIME, WALL_TIME_PARTS, is_of_wall_time

LEAST_RUNS = 6
OVERSHOOT, MISFITS = 0.05, 0.1  # parts may pass the whole by this share of it, and by more in this share of the runs
LEAST_PART = 0.02  # of the whole's standard deviation
MOST_LEFT = 0.95  # of that, where units say that the readings are alike
MOST_LEFT_BY_FIT = 0.15  # and where only their values do


def parts_of(dataset: Dataset, total: str, events: Mapping[str, Floats]) -> dict[str, float]:
    """Each part with the factor that gives it the total's unit. `events` are those of the good runs."""
    whole, units = dataset.readings[total][dataset.ok], dataset.query.units
    if len(whole) < LEAST_RUNS or not (whole > 0).all() or dataset.query.objectives.get(total) == "maximize":
        return {}

    def factors(names: list[str], to: str) -> dict[str, float]:
        found = {name: scaled(Quantity(1, units.get(name) or ""), units.get(to)) for name in names}
        return {name: factor for name, factor in found.items() if factor and np.nanmin(events[name]) >= 0}

    own = [name for name in events if name not in (*BUILT_IN_UNITS, COMPILE_TIME) and not is_of_wall_time(name)]
    alike = factors([name for name in own if units.get(name) and units.get(total)], total)
    inner = [name for name in events if is_of_wall_time(name) and name not in WALL_TIME_PARTS]
    general = [name for name in WALL_TIME_PARTS if name in events]
    unlabelled = factors([name for name in own if not units.get(name)], total)
    if parts := _fitting(whole, events, [alike | unlabelled], MOST_LEFT_BY_FIT):
        return parts
    if total == "wall_time" and not dataset.is_table:
        return _fitting(whole, events, [alike, factors(inner, total), factors(general, total)], MOST_LEFT)
    if (parts := _fitting(whole, events, [alike], MOST_LEFT)) or not is_timed(dataset, total):
        return parts
    # The program's own figure leaves out its start, or is for one operation of many.
    wall = dataset.readings["wall_time"][dataset.ok]
    slope = float(np.polyfit(wall, whole, 1)[0]) if np.isfinite(wall).all() else 0.0
    parts = _fitting(wall, events, [factors(names, "wall_time") for names in (inner, general)], MOST_LEFT)
    return {name: factor * slope for name, factor in parts.items()} if slope > 0 else {}


def _fitting(
    whole: Floats, events: Mapping[str, Floats], groups: list[dict[str, float]], most_left: float
) -> dict[str, float]:
    """Each group has its turn at what the earlier ones left: all its readings if they fit, else one by one."""
    parts, rest = dict[str, float](), whole

    def fits(amounts: Floats) -> bool:
        return bool(np.mean(rest - amounts < -OVERSHOOT * whole) <= MISFITS and (rest - amounts).std() < rest.std())

    for group in groups:
        amounts = {name: np.nan_to_num(events[name]) * factor for name, factor in group.items()}
        amounts = {name: own for name, own in amounts.items() if own.std() > LEAST_PART * whole.std()}
        together = np.sum([0 * whole, *amounts.values()], axis=0)
        if all(map(is_of_wall_time, amounts)) and fits(together):  # these never overlap
            parts, rest, amounts = parts | {name: group[name] for name in amounts}, rest - together, {}
        while fitting := [name for name, own in amounts.items() if fits(own)]:
            best = min(fitting, key=lambda name: float((rest - amounts[name]).std()))
            parts[best], rest = group[best], rest - amounts.pop(best)
    return parts if rest.std() < most_left * whole.std() else {}
