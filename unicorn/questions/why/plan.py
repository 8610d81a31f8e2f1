"""Measure mixtures of the two configurations where the shares are least certain."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from unicorn.data.arrays import Floats, Indices
from unicorn.data.dataset import Dataset
from unicorn.model.shapley import coalitions
from unicorn.query.guarantees import kept_by
from unicorn.questions.optimize import Optimize
from unicorn.questions.why import Why
from unicorn.search.candidates import far_from, valid
from unicorn.search.confirmation import REFERENCE, SURE, confirm, fresh_difference, trials_to_confirm
from unicorn.search.exploration import FIRST_RUNS
from unicorn.search.goals import Aim, Goal, sign_of
from unicorn.search.incumbent import incumbent
from unicorn.search.reliability import until_steady
from unicorn.search.state import Plan, Proposal, SearchState, named_row, proposed, repeatedly

SEARCH_SHARE = 0.5  # of the trials go to finding the good configuration, where the question names none
FIRST_MIXTURES = 4
FEW_MIXTURES = 2  # are worth finishing, since that makes the shares exact
MIXTURES = 256
FEW_CHANGES = 3
# Among many changes, a mixture near either configuration tests almost none. So a few suspects are placed by design,
# and all the others at random, which tests each of them in every run.
MANY_CHANGES, MOST_SUSPECTS = 32, 7
BALANCING = 0.8  # how strongly the share of `at`'s values rises where most mixtures behave like `versus`
SETTLED = 0.01  # the largest standard error of a mixture, as a fraction of the whole difference


def reference_of(question: Why, dataset: Dataset) -> Floats | None:
    """The configuration to compare with, if it is named or has been chosen."""
    if question.versus is not None:
        return named_row(dataset, question.versus)
    marked = np.flatnonzero((dataset.purpose == REFERENCE) & (dataset.question == question.text))
    return dataset.rows[marked[-1]] if len(marked) else None


def aim_of(question: Why, dataset: Dataset) -> Aim:
    """What makes a configuration the one to compare with. An event has no better side, so an objective decides."""
    objectives = dataset.query.objectives
    name = question.objective if question.objective in objectives else next(iter(objectives))
    return Aim(name, sign_of(objectives[name]))


def plan(state: SearchState, question: Why) -> Plan:
    objective, at, allowance = question.objective, state.row_of(question.at), state.allowance(question.text)
    if (versus := reference_of(question, state.dataset)) is None:
        aim = aim_of(question, state.dataset)
        if not _was_searched(state.dataset, aim):
            search = partial(state.strategy.next_trial, goal=Goal([aim]))
            state = yield from repeatedly(state, search, keep=int(allowance * (1 - SEARCH_SHARE)))
        if not state.has_data:
            return state
        versus = incumbent(state.dataset, state.ensemble(), state.noise(aim.reading), aim)
        state = yield Proposal(versus, REFERENCE)
    telling = state.dataset.ok | state.dataset.capped([objective])
    if np.array_equal(at, versus) or not all(telling[state.dataset.runs_of(row)].any() for row in (at, versus)):
        return state
    if not state.has_data:  # both timed out
        return state

    def mixture(state: SearchState) -> Proposal | None:
        return proposed(_next_mixture(state, objective, at, versus), "mixture")

    def is_decided(state: SearchState) -> bool:
        difference = fresh_difference(state.dataset, state.noise(objective), question.text, at, versus)
        return difference is None or difference.error == 0 or abs(difference.chance_below(0) - 0.5) >= SURE - 0.5

    keep = trials_to_confirm(allowance)
    if keep and not state.noise(objective).is_measured:
        for _ in range(allowance // 3):
            if state.left <= keep + 1 or (proposal := mixture(state)) is None:
                break
            state = yield proposal
        if state.left > keep:
            state = yield Proposal(at, "repeat")  # shows whether there is noise at all
    if (at != versus).sum() <= FEW_CHANGES:  # then each run is one of few mixtures, and some are spare
        state = yield from repeatedly(state, mixture, keep)
        state = yield from until_steady(state, at, versus, keep + max(state.left - keep, 0) // 3)
        state = yield from until_steady(state, versus, at, keep)
    if state.noise(objective).is_exact:
        return (yield from repeatedly(state, mixture))
    state = yield from repeatedly(state, mixture, keep)
    gap = float(np.ptp(state.model(direct=True).predict(np.array([at, versus]), [objective])[objective].mean))
    state = yield from repeatedly(state, mixture, trials_to_confirm(allowance, gap, state.noise(objective).variance))
    return (yield from confirm(state, question.text, versus, at, is_decided))


def _was_searched(dataset: Dataset, aim: Aim) -> bool:
    """Whether an earlier question has already looked for the best configuration, with no value held back."""
    query = dataset.query
    questions = [q for q in query.questions if isinstance(q, Optimize) and not q.limits and not kept_by(query, q)]
    texts = [q.text for q in questions if [(name, sign_of(direction)) for name, direction in q.targets] == [aim]]
    return sum(int((dataset.question == text).sum()) for text in texts) > 2 * FIRST_RUNS


def _next_mixture(state: SearchState, objective: str, at: Floats, versus: Floats) -> Floats | None:
    dataset, changed = state.dataset, np.flatnonzero(at != versus)
    runs = np.flatnonzero(((dataset.rows == at) | (dataset.rows == versus)).all(axis=1))
    measured, is_screening = dataset.rows[runs], len(changed) > MANY_CHANGES
    players = _suspects(state, objective, changed) if is_screening else changed
    members, weights = coalitions(len(players), MIXTURES, state.rng)
    mixtures = np.tile(versus, (len(members), 1))
    if is_screening:
        mixtures = np.where(state.rng.random(mixtures.shape) < _density(state, objective, runs, at, versus), at, versus)
    mixtures[:, players] = np.where(members, at[players], versus[players])
    mixtures = state.encoding.completed(mixtures)
    fresh = state.untried(valid(state.encoding, mixtures))
    if len(fresh) and len(measured) < 2 + FIRST_MIXTURES:
        return far_from(state.encoding, state.rng.permutation(fresh), measured)
    enough = MOST_SUSPECTS * math.log2(len(changed)) / 2 if is_screening else 2 * len(changed)

    model = state.surrogate()
    scale, view = model.design.scales[objective], model.predict(mixtures, [objective], 4)[objective]
    noise, counts = state.noise(objective), dataset.counts(mixtures)
    failed = np.array(
        [count > 0 and not dataset.ok[dataset.runs_of(r)].any() for r, count in zip(mixtures, counts, strict=True)]
    )
    variance = np.where(counts > 0, np.minimum(view.variance, noise.variance / np.maximum(counts, 1)), view.variance)
    errors = np.sqrt(variance) * scale.slope(view.mean) * (state.encoding.allows(mixtures) & ~failed)
    whole = abs(float(np.diff(scale.raw(view.mean[[0, -1]]))[0]))
    if errors.max() <= SETTLED * whole and len(fresh) > FEW_MIXTURES and len(measured) > enough:
        return None
    if errors.max() <= SETTLED * whole and len(fresh) <= FEW_MIXTURES:
        return fresh[0] if len(fresh) else None
    # The run that is expected to take most off the summed variance of the Shapley values.
    covariance = state.model(direct=True).covariance(mixtures, objective)
    with_shares = (weights * scale.slope(view.mean)) @ covariance
    worth = (with_shares**2).sum(axis=0) / (np.maximum(covariance.diagonal(), 0) + noise.variance + 1e-9)
    if failures := state.failures():  # a mixture that does not start says nothing of the shares
        worth *= failures.safety(mixtures) ** 4
    chosen: Floats = mixtures[np.argmax(np.where(errors > 0, worth, -1))]
    return chosen


def _suspects(state: SearchState, objective: str, changed: Indices) -> Indices:
    """The changed options that most draws take for causes."""
    support = state.model(direct=True).support(objective)
    draws = np.array([support[state.encoding.names[column]] for column in changed])
    return changed[np.argsort(-draws - state.rng.random(len(changed)))[:MOST_SUSPECTS]]


def _density(state: SearchState, objective: str, runs: Indices, at: Floats, versus: Floats) -> float:
    """The share of options to take from `at`. A cause that needs several at once shows only where it is high."""
    noise = state.noise(objective)
    first, second = (noise.level(state.dataset.runs_of(row)) for row in (at, versus))
    if first is None or second is None or first.centre == second.centre:
        return 0.5
    positions = ((noise.scores[noise.usable(runs)] - second.centre) / (first.centre - second.centre)).clip(0, 1)
    return 0.5 + BALANCING * (0.5 - float(positions.mean()))
