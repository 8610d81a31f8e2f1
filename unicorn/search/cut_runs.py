"""Tells a run that was cut because of its settings from one that a stall held up."""

from __future__ import annotations

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.data.dataset import Dataset
from unicorn.data.durations import quiet_seconds, spanned

FAST_SHARE = 0.6  # of the time after which a run was cut
FALSE_ALARMS = 2  # after so many, settings are taken to be slow only together


def look_fast(dataset: Dataset, rows: Floats, cut_s: float) -> Mask:
    """Whether each of a row's settings has been in a run that was well short of the cut."""
    return spanned(dataset, dataset.ok & (quiet_seconds(dataset) < FAST_SHARE * cut_s), rows)


def cut_to_recheck(dataset: Dataset) -> Floats | None:
    """The latest configuration that was cut once, for no reason that its settings show."""
    rows = dataset.rows[runs := list(dataset.ruled_out)]
    if not runs or len(rows) - len(np.unique(rows, axis=0)) >= FALSE_ALARMS:
        return None
    is_suspect = look_fast(dataset, rows, quiet_seconds(dataset)[runs].min()) & (dataset.counts(rows) == 1)
    return next(reversed(rows[is_suspect & dataset.encoding.allows(rows)]), None)


def stalled_cuts(dataset: Dataset) -> int:
    """The cut runs whose configuration was fast another time, where no load explains them."""
    if not len(runs := np.flatnonzero(dataset.cut & ~dataset.only_cut)):
        return 0
    seconds = quiet_seconds(dataset)
    return sum(
        bool((dataset.ok & (seconds < FAST_SHARE * seconds[run]))[dataset.runs_of(dataset.rows[run])].any())
        for run in runs.tolist()
    )


def has_stalls(dataset: Dataset) -> bool:
    return bool(dataset.stalls or stalled_cuts(dataset))
