"""Bayesian optimisation through the causal graph.

The paths of highest average causal effect (ACE) choose the options that candidates change. The acquisition is
the expected improvement or, for several objectives, the expected gain in hypervolume.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from unicorn.data.arrays import Floats, Indices
from unicorn.model.causal import CausalModel, Prediction
from unicorn.search.candidates import neighbours, random_rows, valid, whole_space
from unicorn.search.costs import costs_of
from unicorn.search.exploration import (
    OFF_PATH_SHARE,
    SMALL_SPACE,
    first_safe,
    option_weights,
    path_effects,
    randomised,
    spread_out,
    trials_without_gain,
)
from unicorn.search.failure_avoidance import (
    admissible,
    discounted,
    near_failures,
    towards_the_edge,
    with_cliffs_as_failures,
)
from unicorn.search.goals import Goal, chance_of_all, expected_improvement, measured_within
from unicorn.search.hypervolume import OpenRegion, undominated
from unicorn.search.incumbent import contenders
from unicorn.search.novelty import novelty_given
from unicorn.search.screening import Screening, do_few_act, is_wide, screened_from
from unicorn.search.state import Proposal, SearchState
from unicorn.search.strategies.base import STRATEGIES, Strategy

Gain: TypeAlias = Callable[[Sequence[Prediction]], Floats]  # expected of each candidate, from its losses


class _Acquisition(NamedTuple):
    state: SearchState  # as this turn sees the runs
    model: CausalModel
    parents: Floats
    score: Callable[[Floats], Floats]


@dataclass(frozen=True)
class CausalSearch(Strategy):
    """`experiments/product.py` ablates these settings."""

    direct_every: int = 3  # trials; then the direct model chooses, so that a wrong graph cannot trap the search
    parents: int = 8  # the best configurations, which candidates are changes of
    near_candidates: int = 300
    off_path_share: float = OFF_PATH_SHARE
    random_candidates: int = 150
    climbs: int = 2  # rounds in which the best candidates are changed in their turn
    climb_candidates: int = 150
    widening: float = 1.3  # of the model's errors; fitted to few, chosen runs, it is surer than it should be
    # The reference point lies past the front's worst values, so that extending the front pays too: by this share of
    # the front's range, and by as many standard deviations of the objective.
    front_margin: float = 0.25

    screening: Screening = field(default_factory=Screening)  # where the options are very many
    # The acquisition sets the options on the strong paths. Each other one is drawn afresh with this chance, which costs
    # little, finds the paths that are missing, and parts a cause from the options that happened to change with it.
    off_path_chance: float = 0.5
    least_off_path: int = 8  # options; the acquisition explores fewer well enough by itself
    least_effect: float = 0.01  # of the strongest path's
    exploiting_share: float = 0.25  # of the trials, the last, which only follow the model
    # Among very many options, those trials also take back each change off the paths with this chance. Undoing them all
    # at the end would fail wherever the model has missed one that pays.
    undoing_chance: float = 0.3
    # While trials gain nothing, they take turns: the first describes cliffs by rules, which may shut out too much, and
    # the last favours the pairs of values that few runs have had.
    turns: int = 3
    novelty_variance: float = 4.0  # of a wholly new configuration
    least_fall: float = 1.0  # of a run below expectation, as a logarithm, that makes it a cliff

    def explore(self, state: SearchState, goal: Goal) -> Proposal | None:
        return super().explore(state, goal) if _screened_from(state, goal) is None else None

    def suggest(self, state: SearchState, goal: Goal) -> Floats | None:
        start = _screened_from(state, goal)
        if start is None or (row := self.screening.suggest(state, goal, start)) is None:
            return self._along_paths(state, goal)
        return self._with_sure_paths(state, goal, row) if self.screening.heeds_the_graph(state.dataset) else row

    def _along_paths(self, state: SearchState, goal: Goal) -> Floats | None:
        state, model, parents, score = self._acquisition(state, goal)
        if (row := towards_the_edge(state, parents)) is not None:
            return row
        effects = path_effects(state.dataset.query, model, goal.readings, state.rng)
        row = self._maximize(state, score, parents, option_weights(state.encoding, effects, self.off_path_share))
        is_off_path = effects < self.least_effect * effects.max()
        if row is None or goal.start is None or is_off_path.sum() < self.least_off_path:
            return row
        if not self._is_late(state):
            return randomised(state, row, self.off_path_chance * is_off_path)
        return randomised(state, row, self.undoing_chance * is_off_path, goal.start) if is_wide(state.dataset) else row

    def _with_sure_paths(self, state: SearchState, goal: Goal, screened: Floats) -> Floats:
        """The screening's trial, but for the options on sure, strong paths."""
        state, model, parents, score = self._acquisition(state, goal)
        effects = path_effects(state.dataset.query, model, goal.readings, state.rng)
        is_on_path = self.screening.left_to_the_graph(model, goal.readings, effects)
        parents, weights = np.where(is_on_path, parents, screened), np.sqrt(effects) * is_on_path
        row = self._maximize(state, score, parents, weights, is_near=True) if weights.any() else None
        return first_safe(state, parents[:0] if row is None else row[None], screened)

    def _is_late(self, state: SearchState) -> bool:
        return state.left < self.exploiting_share * (state.left + len(state.dataset))

    def _acquisition(self, state: SearchState, goal: Goal) -> _Acquisition:
        turn = None if goal.start is None else trials_without_gain(state.dataset, goal.aims[0]) % self.turns
        is_novel = turn == self.turns - 1 and not self._is_late(state)
        novelty = novelty_given(state.encoding, state.dataset.rows) if is_novel else None
        if turn == 0:
            state = with_cliffs_as_failures(state, goal.aims[0], self.least_fall)
        dataset, model = state.dataset, state.surrogate(direct=(len(state.dataset) + 1) % self.direct_every == 0)
        measured = contenders(dataset, model, goal)
        views, within = model.predict(measured, goal.readings), measured_within(dataset, goal.bounds, measured)
        gain: Gain | None = None
        costs = costs_of(state)
        if within.any():
            means = np.array([loss.means[:, within] for loss in goal.losses(views)])
            leaders, gain = self._over_the_best(means[0]) if len(means) == 1 else self._over_the_front(state, means)
            parents = measured[within][leaders]
        else:
            parents = measured[np.argsort(-chance_of_all(goal.bounds, views, model))[: self.parents]]

        def score(rows: Floats) -> Floats:
            predictions = model.predict(rows, goal.readings)
            chance = chance_of_all(goal.bounds, predictions, model, self.widening)
            unknown = self.novelty_variance * novelty(rows) if novelty else 0.0
            losses = [Prediction(means, self.widening**2 * own + unknown) for means, own in goal.losses(predictions)]
            return discounted(state, rows, chance * gain(losses) if gain else chance) / costs(rows)

        return _Acquisition(state, model, parents, score)

    def _over_the_best(self, means: Floats) -> tuple[Indices, Gain]:
        """`means` are draws × configurations. The best by its own runs, which comes first there, is a parent too."""
        ranked, best = np.argsort(means.mean(axis=0))[: self.parents], means.min(axis=1, keepdims=True)
        return np.insert(ranked, 1, 0), lambda losses: expected_improvement(losses[0], best)

    def _over_the_front(self, state: SearchState, means: Floats) -> tuple[Indices, Gain]:
        """`means` are objectives × draws × configurations. No member of a front is its best, so any may lead."""
        places = undominated(points := means.mean(axis=1).T)
        front = points[places]
        region = OpenRegion.of(front, front.max(axis=0) + self.front_margin * (np.ptp(front, axis=0) + 1))
        return state.rng.permutation(places), region.expected_gain

    def _maximize(
        self,
        state: SearchState,
        acquisition: Callable[[Floats], Floats],
        parents: Floats,
        weights: Floats,
        *,
        is_near: bool = False,
    ) -> Floats | None:
        """The candidate of highest acquisition. The first of the `parents` is changed most often."""
        encoding, rng = state.encoding, state.rng
        if is_small := encoding.size <= SMALL_SPACE:
            rows = whole_space(encoding)
        else:
            near = neighbours(encoding, parents, self.near_candidates, weights, rng)
            far = parents if is_near else random_rows(encoding, self.random_candidates, rng, rounds=3)
            rows = valid(encoding, np.vstack([near, far]))
        if not len(rows := admissible(state, np.vstack([state.untried(rows), near_failures(state, parents)]))):
            return None if is_near else spread_out(state)
        scores = acquisition(rows)
        for _ in range(0 if is_small else self.climbs):
            higher = neighbours(
                encoding, rows[np.argsort(-scores)[: self.parents]], self.climb_candidates, weights, rng
            )
            if len(higher := state.untried(valid(encoding, higher))):
                rows, scores = np.vstack([rows, higher]), np.append(scores, acquisition(higher))
        best: Floats = rows[scores.argmax()]
        return best


def _screened_from(state: SearchState, goal: Goal) -> Floats | None:
    """None once the screening is over. A source under `reuse` has done it."""
    start = screened_from(state.dataset, goal)
    return None if start is None or state.sources() or do_few_act(state.observed or state, goal, start) else start


STRATEGIES["causal"] = CausalSearch()
