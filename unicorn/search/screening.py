"""Among very many options, find the few changes that pay, by trying groups of them from the start.

A run that changes every option mostly crashes, and says little of any. So each trial takes each change with odds that
follow its causal effect: what it may gain, against what it may lose. Sure gains are in nearly every trial.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.data.dataset import Dataset
from unicorn.data.encoding import Encoding
from unicorn.model.causal import CausalModel
from unicorn.search.candidates import valid
from unicorn.search.changes import SingleChanges, price_for
from unicorn.search.exploration import NOTABLE_GAIN
from unicorn.search.goals import Goal
from unicorn.search.hints import FEW_VALUES
from unicorn.search.state import SearchState

LEAST_OPTIONS = 80  # with fewer, the Gaussian process finds the causes sooner, above all from a poor start
LISTED_SHARE = 0.25
FIRST_RUNS = 8
DRAWS = 64
ATTEMPTS = 20  # at a valid trial
MOST_RANGES = 0.25  # of the options; among more, the Gaussian process crashes more runs and keeps needless changes
FEW_ACTING = 20  # changes; a few of them are only what the prior expects
FIRST_LOOK, LOOK_EVERY, LOOK_DRAWS = 20, 10, 500
LAST_LOOK = 0.6  # of the trials; after that, too few are left for another search


@dataclass(frozen=True)
class Screening:
    """Its fields are its settings."""

    group_share: float = 0.2  # of the options, in a trial that no effect guides
    powers: tuple[float, float] = (0.9, 2.1)  # on a change's odds, at the first trial and the last: groups narrow
    untried_chance: float = 0.6  # the least for a change that no run has had, since any may be the largest gain
    retuning: float = 0.03  # the chance that a change which is kept tries another value
    # The graph sets the options on sure, strong paths. That blurs the groups, so it needs events and some runs.
    runs_before_graph: int = 10
    least_effect: float = 0.1  # of the strongest path's
    least_support: float = 0.8

    def heeds_the_graph(self, dataset: Dataset) -> bool:
        return bool(dataset.events) and len(dataset) >= self.runs_before_graph

    def left_to_the_graph(self, model: CausalModel, readings: Sequence[str], path_effects: Floats) -> Mask:
        draws = sum((model.support(name) for name in readings), Counter[str]())
        is_sure = np.array([draws[name] for name in model.encoding.names]) >= self.least_support * model.draws
        is_left: Mask = is_sure & (path_effects > self.least_effect * path_effects.max())
        return is_left

    def suggest(self, state: SearchState, goal: Goal, start: Floats) -> Floats | None:
        changes, rng = SingleChanges(state.dataset, state.failures(), goal, start), state.rng
        draws, error = changes.effects(DRAWS, rng)
        price, typical = price_for(error), np.median(draws, axis=0)
        net = draws - price
        gain, loss = net.clip(0).mean(axis=0) + 1e-5, (-net).clip(0).mean(axis=0) + 1e-5
        odds = (gain / loss) ** np.interp(len(state.dataset), (0, len(state.dataset) + state.left), self.powers)
        is_kept = changes.best(net.mean(axis=0) - net.std(axis=0))
        # One value of a range tells whether the option does anything. Nearer ones wait until it has.
        furthest = changes.furthest()
        is_due = (furthest == np.arange(len(odds))) | (abs(typical)[furthest] > 2 * price)
        is_due |= _has_few_values(state.encoding)[changes.columns]
        runs = changes.steps(state.dataset.rows).sum(axis=0)
        is_untried = (runs == 0) & (typical > -2 * price)
        chances = is_due * np.maximum(odds / (1 + odds), self.untried_chance * is_untried)
        for attempt in range(ATTEMPTS):
            if state.dataset.ok.sum() >= FIRST_RUNS and state.dataset.query.rank_paths:
                is_in = rng.random(len(odds)) < chances * np.where(odds < 1, 0.8**attempt, 1)
                chosen = changes.best(is_in * (net.mean(axis=0).clip(0) + rng.uniform(1e-3, 0.05, len(odds))))
            else:
                novelty = rng.lognormal(0, 0.35, len(odds)) / (1 + runs)
                count = is_kept.sum() + max(round(self.group_share * len(start) * 0.8**attempt), 1)
                chosen = changes.best(np.where(is_kept, np.inf, is_due * novelty), int(count))
            row = changes.applied(chosen)
            for column in changes.columns[is_kept & (rng.random(len(odds)) < self.retuning * (1 + attempt))]:
                row[column] = state.encoding.axes[column].at(rng.random(1))[0]
            if len(rows := state.untried(valid(state.encoding, row[None]))):
                suggested: Floats = rows[0]
                return suggested
        return None


def _has_few_values(encoding: Encoding) -> Mask:
    """More than two, but so few that someone chose each."""
    return np.array([2 < axis.size <= FEW_VALUES for axis in encoding.axes])


def is_wide(dataset: Dataset) -> bool:
    return sum(axis.size > 1 for axis in dataset.encoding.axes) >= LEAST_OPTIONS


def screened_from(dataset: Dataset, goal: Goal) -> Floats | None:
    """The start, if it works, the options are very many, and the goal is one positive objective."""
    if goal.start is None or not is_wide(dataset):
        return None
    # Where many options have a few chosen values, the Gaussian process does better, as long as nothing fails.
    if _has_few_values(dataset.encoding).mean() > LISTED_SHARE and not dataset.failed.any():
        return None
    is_positive = not (dataset.readings[goal.aims[0].reading] <= 0).any()
    return goal.start if is_positive and dataset.ok[dataset.runs_of(goal.start)].any() else None


def do_few_act(state: SearchState, goal: Goal, start: Floats) -> bool:
    """If so, the Gaussian process takes over: it can hold them all, and finds the changes that pay only together.

    Each look is at a fixed number of first runs, so the verdict lasts, and a resumed campaign comes to the same.
    """
    dataset, counts = state.dataset, state.models.acting_changes
    if np.mean([axis.size > FEW_VALUES for axis in dataset.encoding.axes]) > MOST_RANGES:
        return False
    for runs in range(FIRST_LOOK, int(min(len(dataset), LAST_LOOK * (len(dataset) + state.left))) + 1, LOOK_EVERY):
        if dataset.ok[:runs].sum() < FIRST_RUNS:
            continue
        if (key := (*goal.aims, *goal.bounds, start.tobytes(), runs)) not in counts:
            changes = SingleChanges(dataset, None, goal, start, runs)
            draws = changes.effects(LOOK_DRAWS, np.random.default_rng(runs)).draws
            counts[key] = float((abs(draws) > NOTABLE_GAIN).sum(axis=1).mean())
        if counts[key] <= FEW_ACTING:
            return True
    return False
