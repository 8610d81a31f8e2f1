"""Whether a reading could carry an effect: it has to change by enough, and not merely along with the objective.

A sleep starts one more process, so CPU time follows it exactly, by a millisecond. To a regression on standard scores
that is a perfect path. In seconds it is none. Likewise a longer number takes one more byte to print.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from unicorn.data.arrays import Mask
from unicorn.data.dataset import Dataset
from unicorn.data.repeats import pooled_variance
from unicorn.query.builtin_readings import BUILT_IN_UNITS, COMPILE_TIME, RUNNING_TIME, WALL_TIME_PARTS, is_of_wall_time
from unicorn.query.spec import Pair

# The most that one unit of a built-in reading plausibly adds to the wall time.
DEAREST_S: Mapping[str, float] = {
    **dict.fromkeys(("cpu_time", "user_time", "system_time", "scheduler_delay", COMPILE_TIME, *WALL_TIME_PARTS), 1.0),
    **dict.fromkeys(("major_faults", "voluntary_switches", "involuntary_switches"), 5e-3),
    **dict.fromkeys(("read_calls", "write_calls"), 1e-3),
    **dict.fromkeys(("read_bytes", "written_bytes", "disk_read_bytes", "disk_written_bytes"), 1e-7),
    **dict.fromkeys(("hw.cycles", "hw.instructions", "hw.branch_misses"), 1e-8),
    "hw.cache_misses": 3e-7,
    "minor_faults": 2e-5,
    "peak_memory": 5e-9,
}
# These cost time only on a core.
ON_CPU = ("user_time", "system_time", "minor_faults", "peak_memory", "involuntary_switches", "cpu_time")
# Each only says again how long the run ran or waited, which the parts of the wall time say better.
RESTATING = (
    *("wall_time", "cpu_time", "user_time", "system_time", "scheduler_delay", "hw.cycles", "hw.instructions"),
    *("voluntary_switches", "involuntary_switches"),
)
IN_STEP = 0.25  # the spread of a reading's ratio to an objective, over that of the objective
AS_NOISY = 0.85  # of an objective's noise; a cause has less than its effect
LEAST_PART = 0.2  # of the change in wall time
LEAST_COST_S = 5e-3  # of a built-in reading's change, to explain one that the program reports
LEAST_RELATIVE = 0.01  # a reading's relative change, over that of what it is to explain
FOLLOWS = 0.9  # the correlation at which a reported objective stands for the wall time


class Changes:
    """How far each reading moves with one option, by a regression on it and on the `others` that matter."""

    def __init__(self, dataset: Dataset, option: str, others: Collection[str]) -> None:
        self._dataset, encoding = dataset, dataset.encoding
        features = encoding.features(dataset.rows)
        self._own = features[:, encoding.blocks[option]][
            :, : 3 if encoding.axes[encoding.column[option]].ordered else None
        ]
        self._others = [features[:, encoding.blocks[name]][:, :3] for name in others if name != option]
        self._runs: Mask = dataset.ok | dataset.capped(["wall_time"])

    def of(self, reading: str) -> float:
        """In its own units. NaN where the runs that gave it all have one value of the option."""
        values = self._dataset.readings.get(reading, np.full(len(self._dataset), np.nan))
        runs = self._runs & np.isfinite(values)
        if not runs.any() or not np.ptp(self._own[runs], axis=0).any():
            return math.nan
        design = np.hstack([self._own, *self._others])[runs]
        slopes = np.linalg.lstsq(design - design.mean(axis=0), values[runs] - values[runs].mean(), rcond=1e-3)[0]
        return float(np.ptp(self._own[runs] @ slopes[: self._own.shape[1]]))

    def is_waiting(self, objective: str) -> bool:
        """Whether the time that the option costs is spent off the CPU."""
        return is_timed(self._dataset, objective) and self.of("cpu_time") < LEAST_PART * self.of("wall_time")

    def can_carry(self, reading: str, objective: str) -> bool:
        if math.isnan(change := self.of(reading)):
            return False
        if is_of_wall_time(reading) and is_timed(self._dataset, objective):
            return True
        if reading in DEAREST_S and is_timed(self._dataset, objective):
            if self.is_waiting(objective) and (reading in ON_CPU or reading.startswith("hw.")):
                return False
            return change * DEAREST_S[reading] >= LEAST_PART * self.of("wall_time")
        if reading in DEAREST_S and objective not in BUILT_IN_UNITS and change * DEAREST_S[reading] < LEAST_COST_S:
            return False
        own, whole = (self._dataset.readings[name][self._runs] for name in (reading, objective))
        if np.nanmin(own) <= 0 or np.nanmin(whole) <= 0:
            return True
        return bool(change / np.nanmean(own) >= LEAST_RELATIVE * self.of(objective) / np.nanmean(whole))


def impossible_edges(dataset: Dataset, readings: Collection[str]) -> Iterator[Pair]:
    """Among the readings, the arrows that no fit should be offered."""
    followers = [name for name in readings if only_follows(dataset, name)]
    is_split = RUNNING_TIME in dataset.events
    restating = [name for name in RESTATING if is_split and name in readings and name in dataset.events]
    times = list(filter(is_of_wall_time, readings))
    for effect in readings:
        causes = _too_faint_for(dataset, effect).intersection(readings).union(followers)
        if effect == "wall_time" or effect not in RESTATING:
            causes.update(restating)
        if effect != "wall_time" and effect not in dataset.query.objectives:  # a function may be why the run ran longer
            causes.update(name for name in times if name in WALL_TIME_PARTS or effect not in WALL_TIME_PARTS)
        yield from ((cause, effect) for cause in causes)


def only_follows(dataset: Dataset, event: str) -> bool:
    """Whether the event keeps in step with an objective and has all its noise, as a count of clock ticks does."""
    for objective in dataset.query.objectives if event in dataset.events else ():
        both = np.array([dataset.readings[name] for name in (event, objective)])
        if (is_of_wall_time(event) and is_timed(dataset, objective)) or not (both[:, dataset.ok] > 0).all():
            continue
        own, theirs = np.log(np.where(dataset.ok, both, np.nan))
        if min(np.nanstd(own - theirs), np.nanstd(own + theirs)) < IN_STEP * np.nanstd(theirs):
            repeats = dataset.repeats(objective)
            (own_noise, freedom), (noise, _) = (pooled_variance(logs, repeats) for logs in (own, theirs))
            if freedom and own_noise > AS_NOISY**2 * noise:
                return True
    return False


def _too_faint_for(dataset: Dataset, reading: str) -> set[str]:
    """The built-in readings whose standard deviation could not cost enough time to move this one."""
    built_in = [name for name in DEAREST_S if not dataset.is_table and dataset.has(name)]
    is_time = reading == "wall_time" or is_of_wall_time(reading)
    if not built_in or (reading in BUILT_IN_UNITS and not is_time):
        return set()
    least_s = math.inf if is_time else LEAST_COST_S / 2
    if is_time or is_timed(dataset, reading):
        timed, runs = reading if is_time else "wall_time", dataset.ok | dataset.capped([reading])
        least_s = min(least_s, LEAST_PART * float(np.nanstd(dataset.readings[timed][runs])))
        built_in = [name for name in built_in if name not in WALL_TIME_PARTS]
    return {name for name in built_in if np.nanstd(dataset.readings[name][dataset.ok]) * DEAREST_S[name] < least_s}


def is_timed(dataset: Dataset, objective: str) -> bool:
    """Whether the objective is the wall time of a measured run, or a reported reading that follows it."""
    if dataset.is_table or not dataset.has("wall_time") or objective in BUILT_IN_UNITS:
        return objective == "wall_time" and not dataset.is_table
    pairs = np.array([dataset.readings[name][dataset.ok] for name in (objective, "wall_time")])
    pairs = pairs[:, (pairs > 0).all(axis=0)]
    return bool(pairs.shape[1] > 2 and np.ptp(pairs, axis=1).all() and abs(np.corrcoef(np.log(pairs))[0, 1]) >= FOLLOWS)
