"""Other work on the machine: the share of each run that it cost, and the readings with that share taken out.

A run that lost a share s of its time took 1 / (1 − s) times as long. So a time is multiplied by 1 − s, a rate is
divided by it, and a count stays. The runs show which of the three a program's own reading is.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.data.regression import forward_selection
from unicorn.io.units import dimension_of
from unicorn.query.builtin_readings import BUILT_IN_UNITS, CORE_WAIT_TIME, FUNCTION_PREFIX, LOST_SHARE

if TYPE_CHECKING:
    from unicorn.data.dataset import Dataset

DELAY = "scheduler_delay"
NOTABLE_SHARE = 0.05  # of some run; below it, readings stay as they were measured
MOST_SHARE = 0.95
LEAST_RUNS = 6
MOST_RUNS = 300  # the newest, that decide
CLEAR_GAIN = 8.0  # in the cost of a fit, to overrule what a reading's unit suggests
FOLLOWS_LOAD = 0.5  # a correlation
SHARES_TRIED = np.linspace(0, 0.9, 19)


def without_load(dataset: Dataset) -> tuple[Floats, dict[str, Floats]]:
    """Each run's lost share, and the readings that it changed, as a quiet machine would have given them."""
    readings, runs = dataset.readings, dataset.ended_well & (np.cumsum(dataset.ended_well[::-1])[::-1] <= MOST_RUNS)
    if not runs.any() or (lost := _lost_shares(dataset, runs)).max() < NOTABLE_SHARE:
        return np.empty(0), {}
    controls, quiet = _controls(dataset, runs, lost), dict[str, Floats]()
    workloads = dataset.query.workloads
    is_our_clock = "wall_time" in readings and not dataset.has_own_clock
    for name in readings:
        is_built_in = name in BUILT_IN_UNITS and (name != "wall_time" or is_our_clock)
        if is_built_in or name in dataset.context or name.startswith(FUNCTION_PREFIX):
            continue
        if workloads and (whole := workloads.whole_of(name)) and {name, whole}.isdisjoint(dataset.query.objectives):
            continue
        others = np.hstack([columns for other, columns in controls.items() if other != name])
        expected = 1 if name == _delayed(dataset) else _unit_power(dataset, name)
        if power := _power(readings[name][runs], expected, np.log1p(-lost[runs]), others):
            quiet[name] = readings[name] * (1 - lost) ** power
    if is_our_clock:
        quiet["wall_time"] = readings["wall_time"] * (1 - lost)
        if CORE_WAIT_TIME in readings:
            quiet[CORE_WAIT_TIME] = np.maximum(readings[CORE_WAIT_TIME] - readings["wall_time"] * lost, 0)
    if quiet.keys().isdisjoint(dataset.query.objectives):
        return np.empty(0), {}
    for name in readings.keys() & {LOST_SHARE, DELAY} - {*dataset.query.objectives, *dataset.context}:
        quiet[name] = np.where(lost > 0, np.nanmin(readings[name]), readings[name])
    return lost, quiet


def _delayed(dataset: Dataset) -> str | None:
    """The objective of a system that reports its own delay, in a unit of its choice, since we cannot see its work."""
    name, direction = next(iter(dataset.query.objectives.items()))
    is_reported = DELAY in dataset.readings and CORE_WAIT_TIME not in dataset.readings and DELAY not in dataset.context
    return name if is_reported and direction == "minimize" and name != DELAY else None


def _lost_shares(dataset: Dataset, runs: Mask) -> Floats:
    """As measured; or the multiple of a reported delay that leaves the objective easiest to explain."""
    readings = dataset.readings
    if (objective := _delayed(dataset)) is None:
        return np.nan_to_num(readings.get(LOST_SHARE, np.zeros(len(dataset)))).clip(0, MOST_SHARE)
    if runs.sum() < LEAST_RUNS or not (readings[objective][runs] > 0).all():
        return np.zeros(len(dataset))
    ratio = np.nan_to_num(readings[DELAY] / np.where(readings[objective] > 0, readings[objective], np.nan))
    # Too many threads wait for each other. That part is a setting's cost, and stays.
    own, rest, _ = forward_selection(dataset.encoding.features(dataset.rows[runs]), ratio[runs], price=2.5)
    if own:
        ratio[runs], ratio[~runs] = rest - np.median(rest), 0
    ratio = np.maximum(ratio - max(ratio[runs].min(), 0), 0)
    if not (relative := ratio / max(ratio.max(), 1e-300)).any():
        return relative
    controls, losses = np.hstack(list(_controls(dataset, runs, relative).values())), np.log(readings[objective][runs])
    costs = [forward_selection(controls, losses + np.log1p(-most * relative[runs]))[2] for most in SHARES_TRIED]
    lost: Floats = relative * SHARES_TRIED[np.argmin(costs)] * (costs[0] - min(costs) > CLEAR_GAIN / 2)
    return lost


def _controls(dataset: Dataset, runs: Mask, lost: Floats) -> dict[str, Floats]:
    """What tells how much work a run had: its options, and the counts that do not follow the load themselves."""
    columns = {"": dataset.encoding.features(dataset.rows[runs])}
    for name in dataset.events if np.ptp(lost[runs]) else ():
        values = dataset.readings[name][runs]
        if name not in BUILT_IN_UNITS and not _unit_power(dataset, name) and values.min() >= 0 and np.ptp(values):
            logs = np.log(values + 0.01 * values.mean())
            if abs(np.corrcoef(logs, lost[runs])[0, 1]) < FOLLOWS_LOAD:
                columns[name] = logs[:, None]
    return columns


def _unit_power(dataset: Dataset, name: str) -> int:
    dimension = dimension_of(dataset.query.units.get(name) or "") or ""
    return 1 if dimension == "time" else -1 if dimension.endswith("/time") else 0


def _power(values: Floats, expected: int, logs_kept: Floats, controls: Floats) -> int:
    """1 for a reading that grows with the run's length, -1 for one that falls, and 0 for one that does neither."""
    if (seen := values > 0).sum() < LEAST_RUNS:
        return 0  # a time may be simulated, or of another machine
    logs, controls = np.log(values[seen]), controls[seen]
    costs = {
        power: forward_selection(controls, logs + power * logs_kept[seen])[2] + CLEAR_GAIN * (power != expected)
        for power in (0, 1, -1)
    }
    return min(costs, key=costs.__getitem__)
