"""Which configurations meet a fix's goals, and with how few changes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.data.dataset import Dataset
from unicorn.data.encoding import Encoding
from unicorn.model.causal import CausalModel, Ensemble
from unicorn.model.noise import Noise
from unicorn.query.questions import Comparison, Match
from unicorn.questions.fix import Fix
from unicorn.questions.fix.matching import bound_to_match
from unicorn.search.candidates import neighbours, valid
from unicorn.search.goals import Aim, Bound, Goal, mean_reading, sign_of
from unicorn.search.incumbent import Standings
from unicorn.search.reliability import eligible

FIXED = 0.9  # the least chance of meeting the goals
MOST_ATTEMPTS = 300  # that are judged; the rest are larger or further off
PARENTS = 8
CANDIDATES = 400
CLIMBS = 2


def is_fixed(within: Mask, chance: Floats) -> Mask:
    """The one rule, for the plan and the answer: a repair's runs meet the goals, and hardly by luck."""
    return within & (chance >= FIXED)


def aims_of(question: Fix, dataset: Dataset) -> list[Aim]:
    directions = dataset.query.objectives
    return [
        Aim(goal.name, Bound.of(goal).sign if isinstance(goal, Comparison) else sign_of(directions[goal.name]))
        for goal in question.goals
    ]


def bounds_of(
    question: Fix,
    dataset: Dataset,
    start: Floats,
    guesses: Mapping[str, float] | None = None,
    model: CausalModel | None = None,
) -> list[Bound] | None:
    """The goals as bounds. None where one is relative to a reading that no run gave, nor `guesses`.

    A match has no bound without the direct `model`.
    """
    bounds = []
    for goal, (name, sign) in zip(question.goals, aims_of(question, dataset), strict=True):
        if isinstance(goal, Comparison):
            bounds.append(Bound.of(goal))
        elif isinstance(goal, Match):
            if model is None or (bound := bound_to_match(goal, sign, dataset, model, start)) is None:
                return None
            bounds.append(bound)
        elif np.isnan(before := (guesses or {}).get(name, starting_value(dataset, name, start))):
            return None
        else:
            limit = before - sign * goal.amount * (abs(before) if goal.relative else 1)
            bounds.append(Bound(name, sign, limit, limit / before if goal.relative and before else 1.0))
    return bounds


def starting_value(dataset: Dataset, reading: str, start: Floats) -> float:
    """Where the start only ever timed out, the lower bound that those runs gave."""
    measured, runs = float(mean_reading(dataset, reading, start[None])[0]), dataset.runs_of(start)
    cut_short = dataset.readings[reading][runs[dataset.status[runs] == "timeout"]]
    return float(cut_short.min()) if np.isnan(measured) and len(cut_short) else measured


def _with_error(bound: Bound, noise: Noise, start_runs: Indices) -> Bound:
    if (level := noise.level(start_runs)) is None or not bound.start_weight:
        return bound
    at_start, at_limit = noise.scale.slope(np.array([level.centre, noise.scale.score(bound.limit)])).tolist()
    return bound._replace(error=abs(bound.start_weight) * level.error * at_start / at_limit)


def changes_in(encoding: Encoding, rows: Floats, start: Floats) -> Indices:
    """How many options a user has to set. One that merely became inactive does not count."""
    changed = rows != start
    for name in encoding.space.conditional:
        if (when := encoding.space.options[name].when) is not None:
            changed[:, encoding.column[name]] &= encoding.holds(when, rows)
    counts: Indices = changed.sum(axis=1)
    return counts


class Attempts(NamedTuple):
    """The working configurations, judged as repairs: fixes by their size, then the others by how near they come."""

    rows: Floats
    changes: Indices
    chance: Floats  # of meeting every goal
    within: Mask  # their own runs meet every goal

    @classmethod
    def of(
        cls, dataset: Dataset, ensemble: Ensemble, noise: Callable[[str], Noise], bounds: Sequence[Bound], start: Floats
    ) -> Attempts:
        rows = eligible(dataset)
        changes = changes_in(dataset.encoding, rows, start)
        if len(rows) > MOST_ATTEMPTS:
            excesses = np.array([b.sign * (mean_reading(dataset, b.reading, rows) - b.limit) for b in bounds])
            missed = (excesses > 0).sum(axis=0)
            kept = np.lexsort((excesses[0], np.where(missed, 0, changes), missed))[:MOST_ATTEMPTS]
            rows, changes = rows[kept], changes[kept]
        bounds = [_with_error(bound, noise(bound.reading), dataset.runs_of(start)) for bound in bounds]
        standings = Standings.of(dataset, ensemble, noise, Goal([Aim(*bounds[0][:2])], bounds), rows)
        within, chance = standings.within, standings.chance
        size = np.where(is_fixed(within, chance), changes, np.inf)
        order = np.lexsort((standings.losses[:, 0], np.where(within, -chance, standings.shortfall), size))
        return cls(rows[order], changes[order], chance[order], within[order])

    @property
    def fixed(self) -> Mask:
        return is_fixed(self.within, self.chance)

    def matching(self, row: Floats) -> Mask:
        matching: Mask = (self.rows == row).all(axis=1)
        return matching


def small_repairs(
    encoding: Encoding,
    acquisition: Callable[[Floats], Floats],
    start: Floats,
    models: Floats,
    most: int,
    weights: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Repairs of at most `most` changes, with their `acquisition`. They begin as parts of the good rows in `models`."""

    def trimmed(rows: Floats, sizes: Indices) -> Floats:
        race = np.where(rows != start, rng.exponential(size=rows.shape) / np.maximum(weights, 1e-100) ** 2, np.inf)
        kept = race <= np.sort(race, axis=1)[np.arange(len(rows)), sizes - 1, None]
        rows = valid(encoding, np.where(kept, rows, start))
        return rows[changes_in(encoding, rows, start) <= most]

    copies = models[np.minimum(rng.geometric(0.4, CANDIDATES) - 1, len(models) - 1)]
    varied = neighbours(encoding, models, CANDIDATES, weights, rng)
    sizes = np.where(rng.random(2 * CANDIDATES) < 0.6, most, rng.integers(1, most + 1, 2 * CANDIDATES))
    rows = trimmed(np.vstack([copies, varied]), sizes)
    scores = acquisition(rows) if len(rows) else np.empty(0)
    for _ in range(CLIMBS if len(rows) else 0):
        higher = neighbours(encoding, rows[np.argsort(-scores)[:PARENTS]], CANDIDATES, weights, rng)
        undone = np.where(rng.random(higher.shape) < 0.5 / most, start, higher)
        if len(higher := trimmed(undone, np.full(CANDIDATES, most))):
            rows, scores = np.vstack([rows, higher]), np.append(scores, acquisition(higher))
    return rows, scores
