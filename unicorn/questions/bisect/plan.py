"""Run the two ends in turn until they surely differ, and then the commit on which the hypotheses disagree most.

Each choice rests on the stored runs alone, so a resume goes on where the campaign stopped.
"""

from __future__ import annotations

import numpy as np

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.questions.bisect import Bisect
from unicorn.questions.bisect.history import Runs
from unicorn.questions.bisect.posterior import Step, Steps
from unicorn.questions.bisect.settings import BISECT, MOST_FAILURES, SCREEN, Contrast, chosen_setting, variations
from unicorn.search.state import Plan, Proposal, SearchState

FIRST_RUNS = 3  # of each end, to show the noise
BORDER_RUNS = 2  # of a culprit and of its parent, so that no single run decides
GAP_IS_SURE, GAP_IS_ABSENT = 0.98, 0.01
EXISTS, PLACE_IS_SURE = 0.9, 0.99
NO_MORE_STEPS, DEAR_RUNS = 0.02, 60  # before so many runs, more certainty is cheap
NEW_COMMIT_COST = 1.3  # for its build and its warm-up
BROKEN_WORKS = 0.1  # the chance that a commit works, between two that do not
MOST_RETRIED = 2  # commits that failed beside a culprit. More are broken for good.


def plan(state: SearchState, question: Bisect) -> Plan:
    while proposal := _next_trial(state, question):
        state = yield proposal
    return state


def _next_trial(state: SearchState, question: Bisect) -> Proposal | None:
    runs = Runs.of((state.observed or state).dataset, question)
    history, rows = runs.history, state.dataset.rows
    setting, screened = chosen_setting(runs, question)
    if screened is not None:
        return Proposal(screened, SCREEN)
    # Two runs of one commit in a row would share what the machine does meanwhile.
    recent = rows[min(len(runs.places), len(rows) - 1) :]
    busy = np.bincount(history.places(recent[history.share(recent, setting)]), minlength=len(history))
    counts, failures = runs.tallies(setting)
    ends = np.array([history.good, history.bad])
    if (failures[ends] >= MOST_FAILURES + 3 * counts[ends]).any():
        return None
    if counts[ends].min() < FIRST_RUNS:
        return Proposal(history.row(setting, _least_run(ends, counts, busy)), BISECT)
    steps = Steps(runs, setting)
    if steps.chance_of_gap(runs.least_step) < GAP_IS_SURE:
        is_settled = steps.chance_of_gap(runs.sought_step) < GAP_IS_ABSENT
        return None if is_settled else Proposal(history.row(setting, _least_run(ends, 0 * counts, busy)), BISECT)
    if (place := _next_place(steps, counts, failures, busy)) is not None:
        return Proposal(history.row(setting, place), BISECT)
    for step in steps.found:
        for _, other in variations(runs, setting):
            there = Contrast.of(runs, other, *borders(steps, step.stretch))
            if there.next_row is not None and not (there.lacks(step.size) or there.shows(step.size)):
                return Proposal(there.next_row, SCREEN)
    return None


def _least_run(places: Indices, counts: Indices, busy: Indices) -> int:
    return int(places[np.lexsort((counts[places], busy[places]))[0]])


def _next_place(steps: Steps, counts: Indices, failures: Indices, busy: Indices) -> int | None:
    works = failures < 1 + 3 * counts
    # A doubtful step below the noise would take more runs than all the others.
    worthy = [step for step in steps.found if abs(step.size) > steps.runs.sought_step or step.chances.sum() >= EXISTS]
    may_have_more = steps.chance_of_more > NO_MORE_STEPS * min(counts.sum() / DEAR_RUNS, 1)
    if may_have_more or not all(_is_placed(steps, step, works) for step in worthy):
        worth = steps.disagreement() * _chance_to_work(counts, failures) / np.where(counts, 1, NEW_COMMIT_COST)
        return int(np.argmax(np.where(works, worth / 1000.0 ** busy.clip(0, 2), -1)))
    for step in worthy:
        skipped = np.flatnonzero(steps.divides(step.stretch))
        if len(skipped) <= MOST_RETRIED and len(again := skipped[failures[skipped] < MOST_FAILURES]):
            return int(again[0])
        sides = np.array(borders(steps, step.stretch))
        if len(lacking := sides[(counts[sides] < BORDER_RUNS) & works[sides]]):
            return _least_run(lacking, counts, busy)
    return None


def _is_placed(steps: Steps, step: Step, works: Mask) -> bool:
    return step.chances[step.stretch] >= PLACE_IS_SURE and not (steps.divides(step.stretch) & works).any()


def _chance_to_work(counts: Indices, failures: Indices) -> Floats:
    """Broken commits come in rows."""
    tried = np.flatnonzero(counts + failures)
    chances: Floats = np.interp(np.arange(len(counts)), tried, np.where(counts[tried], 1, BROKEN_WORKS))
    return chances


def borders(steps: Steps, stretch: int) -> tuple[int, int]:
    """Of the commits that were measured: the first that has the stretch, after its nearest ancestor that has not."""
    history, measured = steps.runs.history, np.unique(steps.runs.places[steps.used])
    has_it = steps.holds[measured, stretch] == 1
    after = measured[has_it][history.progress[measured[has_it]].argmin()]
    others = measured[~has_it]
    return int(others[(history.progress[others] + history.contains[after, others]).argmax()]), int(after)
