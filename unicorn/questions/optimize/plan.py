"""Search, repeat the leaders, and confirm the incumbent beside the start."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.model.causal import Prediction
from unicorn.model.noise import CONFIRM, LEAST_FREEDOM, fresh_runs
from unicorn.questions.optimize import Optimize
from unicorn.search import finalists
from unicorn.search.confirmation import (
    SURE,
    confirm,
    confirmed_choice,
    fresh_difference,
    sure_of_one,
    trials_to_confirm,
)
from unicorn.search.gain_left import gain_left
from unicorn.search.goals import Aim, Bound, Goal, expected_improvement, sign_of
from unicorn.search.hypervolume import leads
from unicorn.search.incumbent import Standings, contenders
from unicorn.search.lean import next_undoing, pruned
from unicorn.search.reliability import unlucky_rival, until_steady
from unicorn.search.screening import screened_from
from unicorn.search.state import Plan, Proposal, SearchState, proposed, repeatedly

RUN_OFF_SHARE = 0.08  # of the trials
UNDO = "undo"
LEAST_SEARCHED, PATIENCE = 16, 10  # configurations, and trials without a gain, before a search may end by itself
LEAST_NOISE = 0.01  # relative; a smaller gain is not worth more trials, however exact the readings
LEAST_FRESH_RUNS = 3  # where trials are left, since the figure of the winner rests on these alone
RIVALS = 8
MOST_REPEATS = 6  # to learn the noise; twice as many to tell two rivals apart
MOST_REPEATS_ON_A_FRONT = 3
LEAST_REGRET = 0.005  # relative; a smaller expected loss from choosing the wrong incumbent is not worth a trial
NEGLIGIBLE = 0.02  # a standard error, as a fraction of the front's range, that is not worth a trial
LEANS_WORSE = 0.2  # the chance of a gain on one objective, below which more runs must show that it costs nothing


def goal_of(question: Optimize) -> Goal:
    aims = [Aim(reading, sign_of(direction)) for reading, direction in question.targets]
    return Goal(aims, [Bound.of(limit) for limit in question.limits])


def plan(state: SearchState, question: Optimize) -> Plan:
    start, allowance = state.row_of(question.start), state.allowance(question.text)
    goal = goal_of(question)._replace(start=start if len(question.targets) == 1 else None)
    search, repeat = _Search(question.text, goal), partial(_repeat, goal=goal, start=start)
    run_off = round(RUN_OFF_SHARE * allowance)
    state = yield from repeatedly(state, search, trials_to_confirm(allowance) + run_off)
    if not state.has_data:
        return state
    # A gain far above the noise is quickly confirmed, which frees trials for the search.
    keep = _trials_to_confirm(state, goal, start, allowance)
    if screened_from(state.dataset, goal) is not None:
        state = yield from repeatedly(state, search, keep + finalists.MOST_RUNS)
        final = finalists.Finalists(state, goal, start, _incumbent(state, goal, start))
        state = yield from repeatedly(state, lambda now: proposed(final.next_run(now), UNDO), keep)
        if (chosen := final.winner(state)) is not None:
            state = yield from _confirm(state, question.text, goal, chosen, start)
        if confirmed_choice(state.dataset, question.text, start) is not None:
            return state
    state = yield from repeatedly(state, search, keep + run_off + 1)
    state = yield from repeatedly(state, lambda now: _undo(now, goal) or repeat(now) or _lean(now, goal, search), keep)
    while True:
        before, chosen = state.dataset, _incumbent(state, goal, start)
        state = yield from until_steady(state, chosen, start, keep)
        if is_steady := len(state.dataset) == len(before):  # else the repeats may have changed the choice
            state = yield from _confirm(state, question.text, goal, chosen, start)
        if (~state.dataset.ok).sum() > (~before.ok).sum():  # a stall or a crash opens the choice again
            state = yield from repeatedly(state, repeat, keep)
        elif is_steady:
            return state


@dataclass
class _Search:
    """The strategy's trials. With no budget given, they end once the gain that is left is within the noise."""

    question: str
    goal: Goal
    is_over: bool = False

    def __call__(self, state: SearchState) -> Proposal | None:
        if (start := self.goal.start) is not None and not (self.is_over or state.dataset.query.budget.is_given):
            purposes = state.dataset.purpose[state.dataset.question == self.question]
            self.is_over = bool(np.isin(purposes, (UNDO, CONFIRM)).any()) or self._is_little_left(state, start)
        return None if self.is_over else state.strategy.next_trial(state, self.goal)

    def _is_little_left(self, state: SearchState, start: Floats) -> bool:
        """The model is surest just before it finds what it missed, so the last trials must have gained nothing too."""
        dataset, aim = state.dataset, self.goal.aims[0]
        if state.observed or len(dataset.working) < LEAST_SEARCHED or len(dataset) % 2:
            return False
        standings, noise = _standings(state, self.goal, start), state.noise(aim.reading)
        place = standings.incumbent()
        best, score = standings.rows[place], aim.sign * standings.losses[place]
        margin = max(noise.variance**0.5 * noise.scale.slope(score), LEAST_NOISE * abs(noise.scale.raw(score)))
        earlier = standings.within & [dataset.runs_of(row)[0] < len(dataset) - PATIENCE for row in standings.rows]
        if not (earlier & (noise.scale.slope(score) * (standings.losses[:, 0] - aim.sign * score) <= margin)).any():
            return False
        return bool(gain_left(dataset, state.ensemble(), state.failures(), self.goal, best, state.rng).mean <= margin)


def _confirm(state: SearchState, question: str, goal: Goal, chosen: Floats, start: Floats) -> Plan:
    is_decided = partial(_is_decided, question=question, goal=goal, chosen=chosen, start=start)
    return confirm(state, question, chosen, start, is_decided)


def _undo(state: SearchState, goal: Goal) -> Proposal | None:
    if goal.start is None:
        return None
    return proposed(next_undoing(state, goal, _incumbent(state, goal, goal.start), goal.start), UNDO)


def _lean(state: SearchState, goal: Goal, search: Callable[[SearchState], Proposal | None]) -> Proposal | None:
    """One of the search's last trials. There may be no other left to undo its needless changes."""
    if (proposal := search(state)) is None or goal.start is None:
        return proposal
    rows = state.untried(pruned(state, state.ensemble(guided=True), goal, proposal.row, goal.start)[None])
    return proposal._replace(row=rows[0]) if len(rows) else proposal


def _standings(state: SearchState, goal: Goal, start: Floats) -> Standings:
    ensemble = state.ensemble(guided=True)
    return Standings.of(state.dataset, ensemble, state.noise, goal, contenders(state.dataset, ensemble, goal, [start]))


def _incumbent(state: SearchState, goal: Goal, start: Floats) -> Floats:
    standings = _standings(state, goal, start)
    row: Floats = standings.rows[standings.incumbent(start)]
    return row


def _trials_to_confirm(state: SearchState, goal: Goal, start: Floats, allowance: int) -> int:
    standings = _standings(state, goal, start)
    origin, chosen = standings.place_of(start), standings.incumbent(start)
    gains = [np.inf] * len(goal.aims)
    if origin is not None and origin != chosen:
        gains = (standings.losses[origin] - standings.losses[chosen]).tolist()
    noises = [state.noise(aim.reading).variance for aim in goal.aims]
    return min(map(partial(trials_to_confirm, allowance), gains, noises))


def _is_decided(state: SearchState, question: str, goal: Goal, chosen: Floats, start: Floats) -> bool:
    chances = []  # of a gain, on each objective that more runs could say more about
    for aim in goal.aims:
        change = fresh_difference(state.dataset, state.noise(aim.reading), question, chosen, start)
        if change is not None and change.error > 0:
            chances.append(change.signed(aim.sign).chance_below(0))
    if chances and state.left and len(fresh_runs(state.dataset, chosen, question)) < LEAST_FRESH_RUNS:
        return False
    is_gain = len(chances) < len(goal.aims) or max(chances) >= sure_of_one(len(goal.aims))
    return is_gain and not any(1 - SURE < chance < LEANS_WORSE for chance in chances)


def _repeat(state: SearchState, goal: Goal, start: Floats) -> Proposal | None:
    """The next run of the run-off."""
    choose = _leader_to_repeat if len(goal.aims) == 1 else _member_to_repeat
    return proposed(choose(state, goal, start), "repeat")


def _leader_to_repeat(state: SearchState, goal: Goal, start: Floats) -> Floats | None:
    """Until the noise is known, and choosing the wrong incumbent would cost little."""
    dataset, aim = state.dataset, goal.aims[0]
    repeats = sum(len(runs) - 1 for runs in dataset.repeats(aim.reading))
    is_noiseless = repeats >= LEAST_FREEDOM and not dataset.is_noisy(aim.reading)
    if is_noiseless and not (dataset.stalls or dataset.flaky.any()):
        return None
    noise, standings = state.noise(aim.reading), _standings(state, goal, start)
    favourite: Floats = standings.rows[standings.incumbent()]
    if len(dataset.runs_of(favourite)) == 1 and not is_noiseless:
        return favourite
    if (unlucky := unlucky_rival(dataset, aim, favourite)) is not None or is_noiseless:
        return unlucky
    if not noise.is_measured and dataset.counts(dataset.working).max(initial=0) < MOST_REPEATS:
        leaders = contenders(dataset, state.ensemble(guided=True), goal)[:2]
        less_run: Floats = leaders[dataset.counts(leaders).argmin()]
        return less_run
    places = np.flatnonzero(standings.within)
    places = places[np.argsort(standings.losses[places, 0])[:RIVALS]]
    rows, means = standings.rows[places], standings.losses[places, 0]
    if len(rows) < 2 or noise.is_exact or dataset.counts(rows).max() >= 2 * MOST_REPEATS:
        return None
    variances = np.minimum(standings.errors[places, 0] ** 2, noise.variance / dataset.counts(rows)) + 1e-18
    regrets = expected_improvement(Prediction(means[None, 1:], variances[None, 1:] + variances[0]), means[0])
    leader, rival = aim.sign * means[:1], 1 + int(regrets.argmax())
    if regrets.max() * noise.scale.slope(leader) < LEAST_REGRET * abs(noise.scale.raw(leader)):
        return None
    less_known: Floats = rows[rival if variances[rival] >= variances[0] else 0]
    return less_known


def _member_to_repeat(state: SearchState, goal: Goal, start: Floats) -> Floats | None:
    """Of the front's doubtful members, the least run; of those, the one on which most of the front rests."""
    standings = _standings(state, goal, start)
    if not (front := standings.front()):
        return None
    spans, counts = standings.spans(front), state.dataset.counts(standings.rows[front])
    is_doubtful = (standings.errors[front] > NEGLIGIBLE * spans).any(axis=1)
    is_noise_known = all(state.noise(aim.reading).is_measured for aim in goal.aims)
    is_open = (is_doubtful | (not is_noise_known)) & (counts < MOST_REPEATS_ON_A_FRONT)
    best = np.lexsort((-leads(standings.losses[front] / spans), counts, ~is_open))[0]
    row: Floats = standings.rows[front[best]]
    return row if is_open[best] else None
