"""Look for failures, tell their rival explanations apart, and close in on thresholds."""

from __future__ import annotations

import numpy as np
from scipy.special import entr

from unicorn.data.arrays import Floats, Mask
from unicorn.data.axes import RangeAxis
from unicorn.data.dataset import Dataset
from unicorn.model.failures.classifier import CLAIMED_ODDS, FailureModel
from unicorn.questions.failures import WhyFailures
from unicorn.search.candidates import far_from, neighbours, random_rows, valid
from unicorn.search.exploration import RECENT_RUNS, spread_out
from unicorn.search.failure_avoidance import (
    LIKELY_ODDS,
    SAFE_TO_EXPLORE,
    admissible,
    halfway,
    second_chances,
    thresholds,
)
from unicorn.search.state import Plan, Proposal, SearchState, proposed

SETTLED_ODDS = 1000.0
CLEAR_RUNS = 60  # outside every rule; a cause that covers 5% of the rest would most likely have shown
LEAST_INFORMATION = 0.12  # in nats
CANDIDATES = 200
DRAWS = 32
LOOK_AROUND_EVERY = 4
MOST_REPEATS = 5
ENDS_SHARE = 0.4
RANGE_BINS = 16
STREAK = 2
MIDDLE_REACH = 0.7  # of the way; it halves with each further failure


def plan(state: SearchState, question: WhyFailures) -> Plan:
    while proposal := _next(state):
        state = yield proposal
    return state


def _next(state: SearchState) -> Proposal | None:
    dataset = state.dataset
    failures = FailureModel.of(dataset, DRAWS)
    is_clear = _is_clear(failures, dataset.rows)
    wants_a_look = len(dataset.working) < 2 or len(np.unique(dataset.rows[is_clear], axis=0)) < CLEAR_RUNS
    if (row := _middle_ground(state, failures)) is not None:
        return Proposal(row, "search")
    if wants_a_look and len(dataset) % LOOK_AROUND_EVERY == 0 and (row := _elsewhere(state)) is not None:
        return Proposal(row, "search")
    if dataset.ended_well.any() and dataset.failed.any():
        steps = (_most_telling, _bisection) if len(dataset) % 2 else (_bisection, _most_telling)
        for step in (*steps, _corroboration, _retry):
            if (row := step(state, failures)) is not None:
                return Proposal(row, "repeat" if len(dataset.runs_of(row)) else "search")
    return proposed(_elsewhere(state), "search") if wants_a_look else None


def _middle_ground(state: SearchState, failures: FailureModel) -> Floats | None:
    """After a streak of failures, a run partway from a good one to anywhere: rules need good runs to stand out from."""
    dataset, encoding = state.dataset, state.encoding
    streak = int((~dataset.failed)[::-1].argmax())
    if not len(dataset.working) or streak < STREAK or dataset.failed.mean() <= 0.5:
        return None
    good = state.rng.choice(dataset.working, CANDIDATES)
    start = np.column_stack([axis.position(good[:, column]) for column, axis in enumerate(encoding.axes)])
    positions = start + (state.rng.random(start.shape) - start) * MIDDLE_REACH / 2 ** (streak - STREAK)
    rows = state.untried(valid(encoding, encoding.at(positions)))
    for rule in failures.believed(CLAIMED_ODDS):
        rows = rows[~rule.covers(rows)]
    return far_from(encoding, rows, dataset.working) if len(rows) else None


def _elsewhere(state: SearchState) -> Floats | None:
    """A run that no known rule dooms: at the ends of ranges, where failures gather, or with values seldom tried."""
    encoding, rng = state.encoding, state.rng
    positions, goes_to_ends = rng.random((CANDIDATES, len(encoding.names))), rng.random() < ENDS_SHARE
    if goes_to_ends:
        at_an_end = np.array([axis.ordered for axis in encoding.axes]) & (rng.random(positions.shape) < 0.6)
        rows = valid(encoding, encoding.at(np.where(at_an_end, positions.round(), positions)))
    else:
        rows = random_rows(encoding, CANDIDATES, rng)
    if not len(rows := admissible(state, state.untried(rows), SAFE_TO_EXPLORE)):
        return spread_out(state)
    return (
        far_from(encoding, rows, state.dataset.rows[-RECENT_RUNS:])
        if goes_to_ends
        else _least_tried(state.dataset, rows)
    )


def _least_tried(dataset: Dataset, rows: Floats) -> Floats:
    """The row whose values fewest good runs have had. Distance alone would never pick the middle of a list."""
    good, rarity = dataset.rows[dataset.ended_well], np.zeros(len(rows))
    for column, axis in enumerate(dataset.encoding.axes):
        bins = int(min(axis.size, RANGE_BINS if isinstance(axis, RangeAxis) else np.inf))
        seen, offered = (
            np.minimum(axis.position(some[:, column]) * bins, bins - 1).astype(np.intp) for some in (good, rows)
        )
        rarity += 1 / (1 + np.bincount(seen, minlength=bins)[offered]) ** 2
    row: Floats = rows[rarity.argmax()]
    return row


def _bisection(state: SearchState, failures: FailureModel) -> Floats | None:
    """The middle of the widest gap. Starting from a good run as often as not tests the other clauses too."""
    dataset, widest, chosen = state.dataset, 0.0, None
    for rule, clause in thresholds(failures, LIKELY_ODDS):
        runs = state.rng.permutation(dataset.rows[rule.rest(clause, dataset.rows)])[:20]
        rows = halfway(dataset, clause, runs)
        for other in failures.rules:
            rows = rows[rule.rest(clause, rows) if other is rule else other.depth(rows) == 0]
        width = float(np.ptp(clause.factor.position(np.array([clause.outside, clause.inside]))))
        if len(rows) and width > widest:
            widest, chosen = width, rows[0]
    return chosen


def _candidates(state: SearchState) -> Floats:
    """Random rows, changes of failed runs, and mixtures of a failed run with a good one."""
    dataset, encoding, rng = state.dataset, state.encoding, state.rng
    bad, good = (rng.choice(dataset.rows[kind], CANDIDATES) for kind in (dataset.failed, dataset.ended_well))
    mixed = np.where(rng.random(bad.shape) < rng.uniform(0.3, 0.9, (CANDIDATES, 1)), bad, good)
    near = neighbours(encoding, bad, CANDIDATES, np.ones(len(encoding.names)), rng)
    return state.untried(valid(encoding, np.vstack([random_rows(encoding, CANDIDATES, rng, rounds=3), mixed, near])))


def _most_telling(state: SearchState, failures: FailureModel) -> Floats | None:
    """The run on which the plausible rules disagree most."""
    rows = np.vstack([_candidates(state), second_chances(state.dataset)])
    if not len(rows):
        return None
    risks = failures.risks(rows)
    luck = np.clip(
        state.dataset.failed.mean() - failures.risks(state.dataset.rows).mean(axis=1, keepdims=True), 0.01, 1
    )
    risks += (1 - risks) * luck
    information = _entropy(risks.mean(axis=0)) - _entropy(risks).mean(axis=0)
    row: Floats = rows[information.argmax()]
    return row if information.max() >= LEAST_INFORMATION else None


def _entropy(chance: Floats) -> Floats:
    entropy: Floats = entr(chance) + entr(1 - chance)
    return entropy


def _corroboration(state: SearchState, failures: FailureModel) -> Floats | None:
    """A new run, or else a repeat, for a rule that is still in doubt.

    Only good runs outside it show that failures are not simply common, so the side with fewer runs goes first.
    """
    dataset, settled = state.dataset, failures.believed(SETTLED_ODDS)
    for rule in failures.rules:
        if rule in settled:
            continue
        rows = _candidates(state)
        inside = rows[rule.covers(rows)], dataset.rows[rule.covers(dataset.rows)]
        outside = rows[_is_clear(failures, rows)], dataset.rows[_is_clear(failures, dataset.rows)]
        for new, tried in sorted((inside, outside), key=lambda side: len(side[1])):
            if len(new):
                return far_from(state.encoding, new, tried)
            if len(tried) and (counts := dataset.counts(tried)).min() < MOST_REPEATS:
                row: Floats = tried[counts.argmin()]
                return row
    return None


def _retry(state: SearchState, failures: FailureModel) -> Floats | None:
    """A failure that no rule explains, again: it was either bad luck or the first sign of a rule."""
    dataset = state.dataset
    is_clear = _is_clear(failures, dataset.rows)
    for runs in dataset.groups.values():
        if len(runs) < MOST_REPEATS and is_clear[runs[0]] and not dataset.ended_well[runs].any():
            row: Floats = dataset.rows[runs[0]]
            return row
    return None


def _is_clear(failures: FailureModel, rows: Floats) -> Mask:
    is_clear = np.ones(len(rows), bool)
    for rule in failures.rules:
        is_clear &= rule.depth(rows) == 0
    return is_clear
