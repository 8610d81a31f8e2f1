"""Reach the goals, undo the changes that were not needed, and confirm what is left."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.model.causal import Ensemble
from unicorn.query.questions import Improvement, Match
from unicorn.questions.fix import Fix
from unicorn.questions.fix.matching import is_surely_worse, needed_changes
from unicorn.questions.fix.repairs import PARENTS, Attempts, aims_of, bounds_of, changes_in, small_repairs
from unicorn.search.confirmation import confirm
from unicorn.search.exploration import option_weights, path_effects
from unicorn.search.failure_avoidance import discounted
from unicorn.search.goals import Aim, Bound, Goal, chance_of_all
from unicorn.search.reliability import lapses_of, until_steady
from unicorn.search.state import Plan, Proposal, SearchState, repeatedly

CLOSING_TRIALS = 2
MOST_REPEATS = 5
MOST_UNDOINGS = 4
# Chances of meeting the goals, at which a repair is worth another run: always, as a rule, and if nothing else is.
LIKELY, POSSIBLE, REMOTE = 0.6, 0.2, 0.05
HOPELESS = 0.003  # a chance of a smaller repair that is not worth a trial
PATIENCE = 4  # hopeless trials in a row that settle the question
MATCH_PATIENCE = 1  # its few trials are better spent on confirming, as the model has seen these very values
OPTIMISM = 1.5  # widens the model's uncertainty about repairs that were never run
MARGIN = 0.6  # in standard deviations of one run


def plan(state: SearchState, question: Fix) -> Plan:
    start, allowance = state.row_of(question.start), state.allowance(question.text)
    keep = min(CLOSING_TRIALS, allowance // 5)
    if allowance >= 12 and len(state.dataset.runs_of(start)) < 2:
        state = yield Proposal(start, "repeat")  # the first sight of the noise
    if isinstance(match := question.goals[0], Match):
        state = yield from _undo_causes(state, question, match, keep)
    elif not _verdict(state, question, start):
        goal = Goal(aims_of(question, state.dataset))
        state = yield from repeatedly(state, partial(state.strategy.explore, goal=goal), keep)
    while state.left:
        state = yield from _shrink(state, question, keep)
        if (bounds := _bounds(state, question)) is None:
            break
        if not (attempts := Attempts.of(state.dataset, state.ensemble(), state.noise, bounds, start)).within[0]:
            break
        chosen, before = attempts.rows[0], state.dataset
        state = yield from until_steady(state, chosen, start, keep)
        if lapses_of(state.dataset, chosen) > lapses_of(before, chosen):
            continue
        # A goal relative to the start needs the start measured beside the repair.
        reference = start if any(isinstance(goal, Improvement | Match) for goal in question.goals) else chosen
        is_decided = partial(_is_decided, question=question, row=chosen)
        state = yield from confirm(state, question.text, chosen, reference, is_decided)
        if len(state.dataset) == len(before) or _verdict(state, question, chosen):
            break
    return state


def _undo_causes(state: SearchState, question: Fix, match: Match, keep: int) -> Plan:
    """Make sure that there is a gap, and then take from the reference only what the model needs to close it."""
    start, reference = state.row_of(question.start), state.row_of(match.reference)
    for _ in range(MOST_UNDOINGS):
        if state.left <= keep or (bounds := _bounds(state, question)) is None:
            break
        if is_surely_worse(state.dataset, state.noise(match.name), bounds[0].sign, start, reference):
            if not len(rows := state.untried(needed_changes(state, bounds[0], start, reference))):
                break
            state = yield Proposal(rows[0], "search")
        elif state.dataset.counts(np.array([start, reference])).min() < MOST_REPEATS:
            state = yield Proposal(reference, "repeat")
            state = yield Proposal(start, "repeat")
    return state


def _bounds(state: SearchState, question: Fix) -> list[Bound] | None:
    """None until there are runs to judge."""
    if not (state.has_data and all(state.dataset.has(goal.name) for goal in question.goals)):
        return None
    return bounds_of(question, state.dataset, state.row_of(question.start), model=state.model(direct=True))


def _verdict(state: SearchState, question: Fix, row: Floats) -> bool | None:
    """Whether a configuration that was just repeated is a fix. None where more runs could tell.

    Its own runs decide, so the model through the events is not fitted for it.
    """
    if (bounds := _bounds(state, question)) is None:
        return False
    direct = Ensemble([state.model(direct=True)])
    attempts = Attempts.of(state.dataset, direct, state.noise, bounds, state.row_of(question.start))
    if attempts.fixed[own := attempts.matching(row)].any():
        return True
    return None if (attempts.chance[own] >= POSSIBLE).any() else False


def _is_decided(state: SearchState, question: Fix, row: Floats) -> bool:
    return _verdict(state, question, row) is not None


def _shrink(state: SearchState, question: Fix, keep: int) -> Plan:
    """Look for a fix, and then for one with fewer changes."""
    start, hopeless = state.row_of(question.start), 0
    patience = MATCH_PATIENCE if isinstance(question.goals[0], Match) else PATIENCE
    while hopeless < patience and (bounds := _bounds(state, question)):
        if state.left <= keep:
            return (yield None)
        attempts = Attempts.of(state.dataset, state.ensemble(), state.noise, bounds, start)
        # Each attempt's chance, where another run of it could tell more.
        undecided = np.where(~attempts.fixed & (state.dataset.counts(attempts.rows) < MOST_REPEATS), attempts.chance, 0)
        if not attempts.fixed[0]:
            row = _nearer(state, bounds, attempts.rows[0])
            if undecided.max() > (REMOTE if row is None else LIKELY):
                row = attempts.rows[undecided.argmax()]
        elif attempts.changes[0] > 1 or (undecided[attempts.changes == 0] > POSSIBLE).any():
            row, chance = _smaller(state, bounds, attempts, undecided > POSSIBLE, start)
            hopeless = hopeless + 1 if chance < HOPELESS else 0
        else:
            break
        if row is None:
            break
        state = yield Proposal(row, "repeat" if len(state.dataset.runs_of(row)) else "search")
    return state


def _nearer(state: SearchState, bounds: Sequence[Bound], nearest: Floats) -> Floats | None:
    """Improve the goal that is furthest off, while keeping to the others."""
    model = state.model(direct=True)
    views = model.predict(nearest[None], [bound.reading for bound in bounds])
    worst = max(bounds, key=lambda bound: bound.sign * views[bound.reading].mean[0] - bound.loss_limit(model))
    others = [bound for bound in bounds if bound is not worst]
    return state.strategy.suggest(state, Goal([Aim(worst.reading, worst.sign)], others))


def _with_margin(state: SearchState, bound: Bound) -> Bound:
    """A repair right at its limit may hold, but no affordable number of runs would show it."""
    noise = state.noise(bound.reading)
    stricter = noise.scale.score(bound.limit) - bound.sign * MARGIN * np.sqrt(noise.variance)
    return bound._replace(limit=float(noise.scale.raw(np.array(stricter))))


def _smaller(
    state: SearchState, bounds: Sequence[Bound], attempts: Attempts, is_open: Mask, start: Floats
) -> tuple[Floats | None, float]:
    """The repair that is expected to save the most changes, and its chance of meeting the goals."""
    model, readings, fewest = state.surrogate(), [bound.reading for bound in bounds], int(attempts.changes[0])
    bounds = [_with_margin(state, bound) for bound in bounds]

    def acquisition(rows: Floats) -> Floats:
        chance = chance_of_all(bounds, model.predict(rows, readings), model, OPTIMISM)
        saved = fewest - changes_in(state.encoding, rows, start)
        return np.where(state.dataset.counts(rows) == 0, (discounted(state, rows, chance) + 1e-300) * saved, 0.0)

    rows, scores, ensemble = attempts.rows, np.zeros(len(attempts.rows)), state.ensemble()
    if (is_open := is_open & (attempts.changes < fewest)).any():
        chance = chance_of_all(bounds, ensemble.predict(rows[is_open], readings), ensemble)
        scores[is_open] = chance * (fewest - attempts.changes[is_open])
    if fewest > 1:
        effects = path_effects(state.dataset.query, model, readings, state.rng)
        weights, good = option_weights(state.encoding, effects), rows[:PARENTS]
        new_rows, new_scores = small_repairs(state.encoding, acquisition, start, good, fewest - 1, weights, state.rng)
        rows, scores = np.vstack([rows, new_rows]), np.append(scores, new_scores)
    if scores[best := int(scores.argmax())] <= 0:
        return None, 0.0
    return rows[best], float(scores[best] / (fewest - changes_in(state.encoding, rows[[best]], start)[0]))
