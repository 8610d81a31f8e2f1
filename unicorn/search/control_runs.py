"""Control runs, between those of a plan: a reference for drift, and second tries of suspect runs."""

from __future__ import annotations

import math

import numpy as np

from unicorn.data.repeats import FAR, disputed
from unicorn.data.stalls import MOST_SLOWDOWN, RECHECK, false_alarms, surprises
from unicorn.model.process import Process
from unicorn.search.cut_runs import cut_to_recheck
from unicorn.search.reliability import failure_to_retry
from unicorn.search.screening import is_wide
from unicorn.search.state import Proposal, SearchState
from unicorn.store.trial import CUT

BASELINE = "baseline"
INTERRUPTIBLE = ("explore", "search", "mixture", BASELINE, RECHECK, CUT)
CLOSING_TRIALS = 7  # a question's last trials are its own
BASELINE_GAP = 16  # runs; in a long campaign, a tenth of them
MOST_RECHECKS = 4  # of one configuration
FALSE_ALARMS = 2  # after so many, surprises are taken to be the system's nature
SUSPECT = 3.0  # standard deviations
LOOK_EVERY = 4


def next_check(state: SearchState) -> Proposal | None:
    dataset = state.dataset
    if not state.has_data or state.left <= CLOSING_TRIALS or dataset.purpose[-1] not in INTERRUPTIBLE:
        return None
    # A search among very many options is all surprises, and its model shrugs off a stray run.
    is_screening = is_wide(dataset) and "search" in dataset.purpose[-2:]
    if len(dataset) % 2 and not is_screening and (row := failure_to_retry(dataset)) is not None:
        return Proposal(row, RECHECK)
    if (row := cut_to_recheck(dataset)) is not None:
        return Proposal(row, RECHECK)
    if all(dataset.is_exact(name) for name in dataset.query.objectives):
        return None
    if not is_screening and (run := _suspect(state)) is not None:
        return Proposal(dataset.rows[run], RECHECK)
    baseline = dataset.rows[dataset.ended_well.argmax()]
    is_due = len(dataset) - dataset.runs_of(baseline)[-1] > max(BASELINE_GAP, len(dataset) // 10)
    return Proposal(baseline, BASELINE) if is_due else None


def _suspect(state: SearchState) -> int | None:
    dataset = state.dataset
    # Slow first runs come together, so the one after the last that was refuted is suspect too.
    first_ordinary = int(dataset.ok.argmax())
    if dataset.outliers[:first_ordinary].any() and len(dataset.runs_of(dataset.rows[first_ordinary])) == 1:
        return first_ordinary
    lapsed = dataset.outliers | dataset.stalled
    if false_alarms(dataset, lapsed) >= FALSE_ALARMS + 2 * lapsed.sum():
        return None
    for name in dataset.query.objectives if len(dataset) % 2 and len(dataset.groups) < len(dataset) else ():
        excess = surprises(dataset, dataset.losses(name))
        if excess.max() > (0 if dataset.is_noisy(name) else math.log(MOST_SLOWDOWN)):
            return int(excess.argmax())
    for name in filter(dataset.is_noisy, dataset.query.objectives):
        for runs in disputed(dataset.losses(name), dataset.groups.values()):
            if (dataset.purpose[runs] == RECHECK).sum() < MOST_RECHECKS:
                return int(runs[0])
        if len(dataset) % LOOK_EVERY == LOOK_EVERY - 1 and (run := _least_expected(state, name)) is not None:
            return run
    return None


def _least_expected(state: SearchState, reading: str) -> int | None:
    """A single run that is far worse than the other runs let one expect."""
    model, dataset = state.model(direct=True), state.dataset
    scale, runs = model.design.scales[reading], model.design.runs
    if scale.offset != 0:
        return None
    errors, variances = np.median([d.left_out() for d in model.mechanisms[reading] if isinstance(d, Process)], axis=0)
    errors *= 1 if dataset.query.objectives[reading] == "minimize" else -1
    is_candidate = (errors * scale.spread > FAR) & (dataset.counts(dataset.rows[runs]) == 1) & dataset.ok[runs]
    deviations = np.where(is_candidate, errors / np.sqrt(variances), 0)
    return int(runs[deviations.argmax()]) if deviations.max() > SUSPECT else None
