"""What the machine's own readings say of a campaign: other work, a CPU quota, and counters that were not there."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.data.dataset import Dataset
from unicorn.data.load import NOTABLE_SHARE
from unicorn.data.stalls import BUSY_SHARE, SHORT_RUN_S, STOLEN_SHARE
from unicorn.query.builtin_readings import HARDWARE_EVENTS, OTHER_LOAD, STEAL, THROTTLED_TIME
from unicorn.results import Disturbance

THROTTLED_SHARE = 0.05  # of a run's wall time
ENOUGH_SHORT_RUNS = 10  # their load is rough, and is believed only in numbers


def crowding(dataset: Dataset) -> Iterator[Disturbance]:
    if dataset.is_table:
        return
    load, steal, throttled_s = (_reading(dataset, name) for name in (OTHER_LOAD, STEAL, THROTTLED_TIME))
    if len(dataset.lost):
        hit = dataset.lost >= NOTABLE_SHARE
        yield _busy(
            dataset,
            hit,
            f"other work on the machine took about {np.median(dataset.lost[hit]):.0%} of the time",
            "That is taken out of each run, so figures are for a quiet machine. The export has them as they were.",
        )
    elif (hit := _affected(dataset, load, BUSY_SHARE)).any():
        allow = "" if OTHER_LOAD in dataset.context else f" To allow for it, list `{OTHER_LOAD}` under `context`."
        yield _busy(
            dataset,
            hit,
            f"processes that Unicorn did not start took about {np.median(load[hit]):.0%} of the cores' time",
            f"Unless they serve the trials, as a container's do, stop them or use another machine.{allow}",
        )
    if (hit := _affected(dataset, steal, STOLEN_SHARE)).any():
        yield _busy(
            dataset,
            hit,
            f"the hypervisor gave about {np.median(steal[hit]):.0%} of the cores' time to other machines",
            "Use an instance with dedicated cores.",
        )
    if (hit := _affected(dataset, throttled_s / _reading(dataset, "wall_time"), THROTTLED_SHARE)).any():
        yield _busy(
            dataset,
            hit,
            f"a CPU quota held the control group back, for about {np.median(throttled_s[hit]):.2g} s a run",
            "Raise the container's CPU limit, unless the system has the same limit where it is deployed.",
        )


def about_counters(dataset: Dataset) -> Iterator[str]:
    was_watched = not dataset.is_table and "involuntary_switches" in dataset.readings and OTHER_LOAD in dataset.readings
    if was_watched and dataset.readings.keys().isdisjoint(HARDWARE_EVENTS):
        yield (
            "No hardware counters (cycles, cache misses) were read. Many virtual machines have none, and a container "
            "or `kernel.perf_event_paranoid` above 2 forbids them."
        )


def _reading(dataset: Dataset, name: str) -> Floats:
    return dataset.readings.get(name, np.full(len(dataset), np.nan))


def _affected(dataset: Dataset, shares: Floats, limit: float) -> Mask:
    """The runs at or above the limit, or none if they are too few to matter."""
    hit = shares >= limit
    short = (_reading(dataset, "wall_time") < SHORT_RUN_S) & np.isfinite(shares)
    if short.sum() < ENOUGH_SHORT_RUNS or hit[short].mean() < 2 / 3:
        hit &= ~short
    affected: Mask = hit & (hit.sum() >= max(min(2, len(dataset)), len(dataset) / 10))
    return affected


def _busy(dataset: Dataset, hit: Mask, what: str, remedy: str) -> Disturbance:
    return Disturbance(
        kind="busy",
        finding=f"During {hit.sum()} of {len(dataset)} runs, {what}.",
        remedy=remedy,
        trials=tuple(dataset.numbers[hit].tolist()),
    )
