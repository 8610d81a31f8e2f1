"""A setting owns its stalls and crashes: repeats that bring them out, and the configurations that are free of them."""

from __future__ import annotations

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.data.stalls import RECHECK
from unicorn.search.cut_runs import stalled_cuts
from unicorn.search.goals import Aim, mean_reading
from unicorn.search.state import Plan, Proposal, SearchState

STEADY_RUNS = 14  # miss a lapse that comes one run in four less than twice in a hundred
STEADY_EXACT_RUNS = 5  # where repeats agree to the last digit, nothing suggests that chance has any part
CONVINCING_LAPSES = 3
MOST_RETRIES = 4


def eligible(dataset: Dataset) -> Floats:
    """The valid configurations that may be recommended: those with no crashes of their own, if there are any."""
    rows = dataset.working
    if not len(rows):
        rows = dataset.rows[dataset.ok & dataset.encoding.allows(dataset.rows)]
    if not dataset.flaky.any():
        return rows
    is_steady = np.array([not dataset.crashing[dataset.runs_of(row)].any() for row in rows], bool)
    return rows[is_steady] if is_steady.any() else rows


def is_eligible(dataset: Dataset, row: Floats) -> bool:
    return bool((eligible(dataset) == row).all(axis=1).any())


def lapses_of(dataset: Dataset, row: Floats) -> int:
    """Its runs that crashed or stalled, whoever was at fault."""
    return int((~dataset.ok | dataset.stalled)[dataset.runs_of(row)].sum())


def failure_to_retry(dataset: Dataset) -> Floats | None:
    """Where some runs of a setting fail and others work, a second try tells chance from a cause among the options."""
    failed = dataset.failed & (dataset.status != "timeout")  # a second timeout would cost too much
    for owned in dataset.crash_owners if failed.sum() >= CONVINCING_LAPSES else ():
        retried = owned & failed & (dataset.purpose == RECHECK)
        is_mixed = min((owned & failed).sum(), (owned & dataset.ended_well).sum()) >= CONVINCING_LAPSES
        if is_mixed and not (owned & dataset.flaky).any() and retried.sum() < MOST_RETRIES:
            rows = dataset.rows[owned & failed]
            row: Floats = rows[dataset.counts(rows).argmin()]
            return row
    return None


def unlucky_rival(dataset: Dataset, aim: Aim, favourite: Floats) -> Floats | None:
    """A configuration that would lead but for a few lapses, and has too few runs to tell how often they come."""
    best = aim.sign * mean_reading(dataset, aim.reading, favourite[None])[0]
    for run in np.flatnonzero(dataset.stalled | (dataset.flaky & ~dataset.ended_well)).tolist():
        runs = dataset.runs_of(row := dataset.rows[run])
        is_open = len(runs) < STEADY_RUNS and lapses_of(dataset, row) < CONVINCING_LAPSES
        good = dataset.as_run(aim.reading)[runs[dataset.ok[runs]]]
        if is_open and len(good) and aim.sign * good.mean() < best:
            rival: Floats = row
            return rival
    return None


def until_steady(state: SearchState, row: Floats, other: Floats, keep: int = 0) -> Plan:
    """Repeat a configuration until a lapse of any setting that sets it apart from the `other` would have shown."""
    while state.left > keep and _fewest_runs(runs := state.dataset, row, other) < _runs_needed(runs):
        if lapses_of(runs, row) >= CONVINCING_LAPSES or not runs.ended_well[runs.runs_of(row)].any():
            break
        state = yield Proposal(row, "repeat")
    return state


def _runs_needed(dataset: Dataset) -> int:
    has_lapsed = dataset.stalls or dataset.flaky.any()
    return STEADY_RUNS if has_lapsed or any(map(dataset.is_noisy, dataset.query.objectives)) else STEADY_EXACT_RUNS


def _fewest_runs(dataset: Dataset, row: Floats, other: Floats) -> int:
    """Of any one of those settings. A run that goes further the same way counts, and after a lapse only its own do."""
    changed = np.flatnonzero(row != other)
    if not len(changed) or lapses_of(dataset, row) or stalled_cuts(dataset):
        return len(dataset.runs_of(row))
    onward = np.sign(row - other) * (dataset.rows - row) > 0
    is_ordered = np.array([axis.ordered for axis in dataset.encoding.axes])
    return int(((dataset.rows == row) | (onward & is_ordered))[~dataset.cut][:, changed].sum(axis=0).min())
