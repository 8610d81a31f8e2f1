"""Which objectives are a run's duration, so that a run which was cut bounds them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.io.units import Quantity, scaled
from unicorn.query.builtin_readings import BUILT_IN_UNITS

if TYPE_CHECKING:
    from unicorn.data.dataset import Dataset

LEAST_RUNS = 4
LEAST_RATIO, LEAST_SPAN_S = 2.0, 0.2  # between the longest run and the shortest; a load test has one length
MOST_ERROR, JITTER_S = 0.2, 0.05  # of each run's duration, and of starting a program


class Timing(NamedTuple):
    """A run takes at most overhead_s + factor · reading^power seconds. The power of a throughput is −1."""

    power: int
    factor: float
    overhead_s: float = 0.0
    is_inferred: bool = False  # from the runs so far, so it holds only for settings like theirs

    def work_s(self, readings: Floats) -> Floats:
        work_s: Floats = self.factor * np.where(readings > 0, readings, math.nan) ** self.power
        return work_s

    def bounds(self, seconds: Floats) -> Floats:
        """The best that a run can read, once it has taken so long."""
        return (np.where(seconds > self.overhead_s, seconds - self.overhead_s, math.nan) / self.factor) ** self.power


def timing_of(dataset: Dataset, reading: str) -> Timing | None:
    """None unless the reading gets worse as a run gets longer: the wall time, or a time or rate that every run shows
    to follow it.
    """
    direction = dataset.query.objectives.get(reading)
    if reading == "wall_time" and not dataset.has_own_clock:
        return None if direction == "maximize" else Timing(1, _clock_unit_s(dataset))
    if direction is None or (reading in BUILT_IN_UNITS and reading != "wall_time"):
        return None
    values, seconds = dataset.as_run(reading)[dataset.ok], run_seconds(dataset)[dataset.ok]
    if len(values) < LEAST_RUNS or not (values > 0).all() or not np.isfinite(seconds).all():
        return None
    if np.ptp(seconds) < max((LEAST_RATIO - 1) * seconds.min(), LEAST_SPAN_S):
        return None
    power = 1 if direction == "minimize" else -1
    work, allowed_s = values**power, MOST_ERROR * seconds + JITTER_S
    columns = np.column_stack([np.ones(len(work)), work / work.max()])
    line = np.linalg.lstsq(columns / allowed_s[:, None], seconds / allowed_s)[0]
    # A small change of the reading must not be taken for the cause of a large one in the duration.
    if line[1] <= 0 or line[0] < -allowed_s.min() or (np.abs(seconds - columns @ line) > allowed_s).any():
        return None
    factor = float(line[1] / work.max())
    overheads_s = (seconds - factor * work)[seconds <= np.median(seconds)]
    return Timing(power, factor, max(float(overheads_s.max()), 0.0), is_inferred=True)


def run_seconds(dataset: Dataset) -> Floats:
    """As run. Where Unicorn's clock gave no `wall_time`, the whole trial's."""
    if dataset.has_own_clock or not dataset.has("wall_time"):
        return dataset.durations_s
    return dataset.as_run("wall_time") * _clock_unit_s(dataset)


def quiet_seconds(dataset: Dataset) -> Floats:
    """Without the time that was lost to other work."""
    return run_seconds(dataset) * (1 - dataset.lost if len(dataset.lost) else 1)


def with_bounds(dataset: Dataset) -> dict[str, Floats]:
    """The readings that the cut runs bound, each with those bounds in it."""
    readings = {}
    for name in dict.fromkeys([*dataset.query.objectives, *filter(dataset.has, ["wall_time"])]):
        if (timing := timing_of(dataset, name)) and timing.is_inferred:
            kept = (1 - dataset.lost) ** timing.power if len(dataset.lost) else 1.0
            readings[name] = np.where(dataset.cut, timing.bounds(run_seconds(dataset)) * kept, dataset.readings[name])
        elif timing:
            readings[name] = dataset.readings[name]
    return readings


def spanned(dataset: Dataset, runs: Mask, rows: Floats) -> Mask:
    """Whether each of a row's settings is one of those runs', or lies between two of theirs."""
    within = np.full(len(rows), runs.any())
    for axis, seen, codes in zip(dataset.encoding.axes, dataset.rows[runs].T, rows.T, strict=True):
        if within.any():
            within &= (seen.min() <= codes) & (codes <= seen.max()) if axis.ordered else np.isin(codes, seen)
    return within


def _clock_unit_s(dataset: Dataset) -> float:
    return float(scaled(Quantity(1, dataset.query.units.get("wall_time") or "s"), "s") or 1)
