"""Keeps the search away from failures, without giving up what lies next to them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.data.dataset import Dataset
from unicorn.data.stalls import far_worse
from unicorn.model.failures.classifier import FailureModel
from unicorn.model.failures.rules import Clause, Rule
from unicorn.search.candidates import valid
from unicorn.search.goals import Aim
from unicorn.search.state import SearchState

# The mechanisms know nothing of a region that fails, so its acquisition is unbounded: weights alone would not do.
WORTH_THE_RISK = 0.45  # the least chance of working
LAST_RESORT = 1e-30
DOOMED = 0.06
SAFE_TO_EXPLORE = 0.7
LIKELY_ODDS = 2.0  # for a rule whose edge is worth a trial
LINE_POINTS = 257


def with_cliffs_as_failures(state: SearchState, aim: Aim, least_fall: float) -> SearchState:
    """A few runs far below all expectation would bend a smooth model, and hide an optimum that lies next to them.

    Rules describe such a place better. `least_fall` is a logarithm.
    """
    dataset = state.dataset
    values = dataset.steady(aim.reading)
    losses = aim.sign * np.log(np.where(values > 0, values, np.nan))
    if state.observed or not (has_fallen := far_worse(dataset, losses) > least_fall).any():
        return state
    dataset = replace(dataset, status=np.where(has_fallen, "failed", dataset.status))
    return replace(state, dataset=dataset, models=state.models.smooth)


def admissible(state: SearchState, rows: Floats, least: float = WORTH_THE_RISK) -> Floats:
    """The rows whose chance of working is at `least` this share of the safest one's."""
    if not len(rows) or (failures := state.failures()) is None:
        return rows
    safety = failures.safety(rows)
    return rows[np.flatnonzero(safety >= max(least * safety.max(), DOOMED))]


def discounted(state: SearchState, rows: Floats, scores: Floats) -> Floats:
    """Each score times the chance of getting it, and next to nothing where the risk is too high."""
    if not len(rows) or (failures := state.failures()) is None:
        return scores
    safety = failures.safety(rows)
    chance = np.where(state.dataset.counts(rows) > 0, _flakiness(state.dataset), 1.0) * safety**2
    return scores * chance * np.where(safety >= WORTH_THE_RISK, 1.0, LAST_RESORT)


def _flakiness(dataset: Dataset) -> float:
    """The chance that a configuration which failed works another time, by those that were run again."""
    repeated = [
        dataset.ended_well[runs] for runs in dataset.groups.values() if len(runs) > 1 and dataset.failed[runs].any()
    ]
    return (sum(bool(ok.any()) for ok in repeated) + 0.5) / (len(repeated) + 1) / (1 if repeated else 2)


def second_chances(dataset: Dataset) -> Floats:
    """Configurations that one failure, perhaps mere bad luck, keeps out of the running."""
    failed = dataset.failed.tolist()
    return dataset.rows[[r[0] for r in dataset.groups.values() if len(r) <= 2 and sum(failed[run] for run in r) == 1]]


def near_failures(state: SearchState, parents: Floats) -> Floats:
    """More candidates: second chances, and the `parents` moved up to each threshold."""
    if (failures := state.failures()) is None:
        return parents[:0]
    rows = [second_chances(state.dataset)]
    for _, clause in thresholds(failures, LIKELY_ODDS):
        moved = np.vstack([moved_to(clause, parents[:3], depth) for depth in (0.0, 0.25, 0.5)])
        rows.append(state.untried(valid(state.encoding, moved)))
    return np.vstack(rows)


def towards_the_edge(state: SearchState, parents: Floats) -> Floats | None:
    """Where the best run is also the nearest to a threshold, halve the gap. The mechanisms are too smooth to."""
    if (failures := state.failures()) is None or len(state.dataset) % 3 == 0:
        return None
    best = parents[state.dataset.counts(parents) > 0][:1]
    for rule, clause in thresholds(failures, LIKELY_ODDS):
        is_nearest = (rule.rest(clause, best) & (clause.factor.values(best) == clause.outside)).any()
        if is_nearest and len(rows := halfway(state.dataset, clause, best)):
            row: Floats = rows[state.rng.integers(len(rows))]
            return row
    return None


def thresholds(failures: FailureModel, odds: float) -> Iterator[tuple[Rule, Clause]]:
    return ((rule, clause) for rule in failures.believed(odds) for clause in rule.clauses if clause.is_threshold)


def halfway(dataset: Dataset, clause: Clause, rows: Floats) -> Floats:
    """Untried, valid changes of the rows that fall well within the threshold's gap. None once that is closed."""
    moved = valid(dataset.encoding, moved_to(clause, rows, 0.5))
    depth = clause.depth(moved)
    is_new: Mask = (depth > 0.02) & (depth < 0.98) & (dataset.counts(moved) == 0)
    return moved[is_new]


def moved_to(clause: Clause, rows: Floats, depth: float) -> Floats:
    """The rows with one option changed, to get as near as it can to that depth of the threshold's gap."""
    factor, moved = clause.factor, []
    start, end = factor.position(np.array([clause.outside, clause.inside]))
    target = start + depth * (end - start)
    for column in factor.columns:
        axis, changed = factor.encoding.axes[column], rows.copy()
        if not factor.operator:
            changed[:, column] = axis.at(np.array([target])) if depth else clause.outside
        else:
            codes = np.unique(axis.at(np.linspace(0, 1, LINE_POINTS)))
            lines = np.repeat(rows, len(codes), axis=0)
            lines[:, column] = np.tile(codes, len(rows))
            misses = np.abs(factor.position(factor.values(lines)) - target)
            changed[:, column] = codes[misses.reshape(len(rows), len(codes)).argmin(axis=1)]
        moved.append(changed)
    return np.vstack(moved)
