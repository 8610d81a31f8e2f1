"""Only the changes that earn their place. Every other option keeps the start's value."""

from __future__ import annotations

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.model.causal import Predictor
from unicorn.search.goals import Goal, chance_of_all
from unicorn.search.incumbent import price_of_a_change
from unicorn.search.state import SearchState

LIKELY = 0.5  # that a configuration works, and meets the bounds


def pruned(state: SearchState, model: Predictor, goal: Goal, row: Floats, start: Floats) -> Floats:
    """With changes undone, the cheapest first, as far as the model holds them worth less than their price."""
    encoding, [aim], changed = state.encoding, goal.aims, np.flatnonzero(row != start)

    def judged(undone: Floats) -> tuple[Floats, Floats]:
        rows = encoding.completed(np.where(undone, start, row))
        views = model.predict(rows, goal.readings, draws=8)
        chance = chance_of_all(goal.bounds, views, model) * encoding.allows(rows)
        failures = state.failures()
        is_safe = chance * (failures.safety(rows) if failures else 1) >= LIKELY
        return rows, np.where(is_safe, aim.sign * views[aim.reading].mean, np.inf)

    if not len(changed):
        return row
    singles = np.eye(len(row))[changed]
    order = np.argsort(judged(singles)[1], kind="stable")
    rows, losses = judged(np.vstack([np.zeros(len(row)), singles[order].cumsum(axis=0)]))
    if not np.isfinite(losses).any():
        return row
    price = price_of_a_change(state.noise(aim.reading), aim.sign * float(losses.min()))
    leanest: Floats = rows[(losses - price * np.arange(len(rows))).argmin()]
    return leanest


def next_undoing(state: SearchState, goal: Goal, chosen: Floats, start: Floats) -> Floats | None:
    """A leaner form of the `chosen` configuration that is worth a trial. Where all at once cost too much, half do."""
    undone = pruned(state, state.ensemble(guided=True), goal, chosen, start) != chosen
    while undone.any():
        row = state.encoding.completed(np.where(undone, start, chosen)[None])
        if len(state.untried(row)) and state.encoding.allows(row)[0]:
            leaner: Floats = row[0]
            return leaner
        places = np.flatnonzero(undone)
        undone[state.rng.permutation(places)[len(places) // 2 :]] = False
    return None
