"""How the measured configurations stand, allowing for luck: their estimates, the Pareto front, and the incumbent.

With one objective, the front is the incumbent alone.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, stdtr

from unicorn.data.arrays import Floats, Mask
from unicorn.data.dataset import Dataset
from unicorn.model.causal import Ensemble, Predictor
from unicorn.model.noise import CONFIRM, LEAST_FREEDOM, Noise
from unicorn.search.goals import Aim, Goal, mean_reading, measured_within
from unicorn.search.hypervolume import nearly_undominated, undominated
from unicorn.search.reliability import eligible

CONTENDERS = 200
JUDGING_DRAWS = 16
NOISE_CONFIDENCE = 0.9
DECIMALS = 9  # of a score; equal readings must tie, however their mean was rounded
TIE = 10**-DECIMALS
LEAST_PRICE, MOST_PRICE = 0.0001, 0.01  # of the objective
NOISE_PRICE = 0.2  # of its noise
MOST_PRICED = 5  # changes; undoing more is no excuse for a larger loss
CLEAR = 2.0  # standard errors
LOPSIDED = 10.0  # a loss over a lead, each as a fraction of the front's range
LEAST_SPAN = 4.0  # standard errors; an objective that differs by noise alone must not steer the compromise


def price_of_a_change(noise: Noise, score: float) -> float:
    """The least gain, in scores, for which an option leaves the start's value. Noise hides a small one."""
    size = abs(float(noise.scale.raw(np.array(score)) / noise.scale.slope(np.array(score))))
    return float(np.clip(NOISE_PRICE * noise.variance**0.5, LEAST_PRICE * size, MOST_PRICE * size))


class Estimates(NamedTuple):
    """One reading's expected score at each of some measured configurations, as t distributions."""

    scores: Floats
    errors: Floats
    freedom: Floats
    trust: Floats  # the weight of a configuration's own runs; the rest is the model's

    @classmethod
    def of(cls, dataset: Dataset, rows: Floats, ensemble: Ensemble, noise: Noise, reading: str) -> Estimates:
        """What the model takes for noise is partly real detail. Repeats tell how much, and that part is given back.

        A configuration that was confirmed stands on its own runs alone.
        """
        runs = [noise.usable(dataset.runs_of(row)) for row in rows]
        counts, single = (
            np.array([len(some) for some in runs]),
            (noise.variance**0.5, max(noise.freedom, LEAST_FREEDOM)),
        )
        levels = [noise.level(some) if len(some) > 1 else (noise.scores[some].sum(), *single) for some in runs]
        own, own_errors, freedom = np.array(levels).T
        is_repeatable = noise.is_measured and not dataset.is_table
        if is_repeatable and noise.is_exact and counts.all():
            return cls(own, own_errors, freedom, np.ones(len(rows)))
        view = ensemble.predict(rows, [reading], JUDGING_DRAWS)[reading]
        trust, variance = np.zeros(len(rows)), view.variance
        if is_repeatable:
            # A few repeats may agree by chance, so the upper bound of their variance counts.
            most = noise.variance * noise.freedom / float(chdtri(noise.freedom, NOISE_CONFIDENCE))
            assumed = max(ensemble.members[0].noise_variance(reading), TIE)
            detail = counts * max(assumed - most, 0.0)
            trust = np.divide(detail, detail + most, out=trust, where=detail > 0)
            variance = np.maximum(variance, np.minimum(own_errors**2, variance * noise.variance / assumed))
        trust[[CONFIRM in dataset.purpose[some].tolist() for some in runs]] = 1
        modelled = view.mean + [noise.unevenness(some) if len(some) > 1 else 0 for some in runs]
        errors = np.sqrt(trust * own_errors**2 + (1 - trust) ** 2 * variance)
        return cls(trust * own + (1 - trust) * modelled, errors, np.where(trust == 1, freedom, np.inf), trust)


@dataclass(frozen=True)
class Standings:
    """Measured configurations, judged by a goal. A place is an index into `rows`."""

    rows: Floats
    readings: Mapping[str, Estimates]
    losses: Floats  # rows × aims
    errors: Floats
    within: Mask  # its runs meet the bounds
    chance: Floats  # that it truly does
    shortfall: Floats  # in standard scores, summed over the bounds
    price: float = 0.0  # of a change, on the first aim

    @classmethod
    def of(
        cls, dataset: Dataset, ensemble: Ensemble, noise: Callable[[str], Noise], goal: Goal, rows: Floats
    ) -> Standings:
        """Of `rows` that tie exactly, the first wins."""
        readings = {name: Estimates.of(dataset, rows, ensemble, noise(name), name) for name in goal.readings}
        within, chance, shortfall = measured_within(dataset, goal.bounds, rows), np.ones(len(rows)), np.zeros(len(rows))
        for bound in goal.bounds:
            scores, errors, freedom, _ = readings[bound.reading]
            excess = bound.sign * scores - bound.loss_limit(ensemble) - TIE
            chance *= stdtr(freedom, -excess / (np.hypot(errors, bound.error) + TIE**2))
            shortfall += np.maximum(excess, 0)
        if len(goal.aims) > 1 and (shown_within := within & (shortfall == 0)).any():  # a front shows its estimates
            within = shown_within
        losses = np.column_stack([aim.sign * readings[aim.reading].scores for aim in goal.aims]).round(DECIMALS)
        errors = np.column_stack([readings[aim.reading].errors for aim in goal.aims])
        price = price_of_a_change(noise(goal.aims[0].reading), goal.aims[0].sign * float(losses[:, 0].min()))
        return cls(rows, readings, losses, errors, within, chance, shortfall, price)

    def place_of(self, row: Floats | None) -> int | None:
        places = np.flatnonzero((self.rows == row).all(axis=1))
        return int(places[0]) if len(places) else None

    def front(self, confirmed: int | None = None, start: Floats | None = None) -> list[int]:
        """Places, in the order of the first objective. The `confirmed` one yields only to a clearly better one."""
        eligible = self.within.copy()
        if confirmed is not None and eligible[confirmed]:
            rivals = eligible & (self.losses <= self.losses[confirmed]).all(axis=1)
            prices = np.zeros(len(self.rows))
            if start is not None and self.losses.shape[1] == 1:
                changes = (self.rows != start).sum(axis=1)
                # The best of many runs leads by luck, so more changes must gain twice their price.
                prices = 2 * self.price * (changes - changes[confirmed]).clip(0)
            if not (rivals & self._clearly_ahead_of(confirmed, prices)).any():
                eligible &= ~rivals
                eligible[confirmed] = True
        places = np.flatnonzero(eligible)
        front = [int(place) for place in places[undominated(self.losses[places])]]
        return [place for place in front if place == confirmed or not self._is_a_fluke(place, front)]

    def spans(self, front: Sequence[int]) -> Floats:
        """Each objective's range over the front."""
        noise = LEAST_SPAN * np.median(self.errors[front], axis=0)
        spans: Floats = np.maximum(np.ptp(self.losses[front], axis=0), noise + TIE)
        return spans

    def incumbent(self, start: Floats | None = None) -> int:
        """The place on the front whose worst objective is nearest its best value, preferably at no cost to `start`.

        Where nothing meets the bounds, the place that comes nearest.
        """
        if not (front := self.front()):
            return int(np.lexsort((-self.chance, self.shortfall))[0])
        if start is not None and self.losses.shape[1] == 1:
            return self._leanest(front[0], start)
        regrets = (self.losses[front] - self.losses[front].min(axis=0)) / self.spans(front)
        distances = regrets.max(axis=1) + 0.05 * regrets.sum(axis=1)
        if (origin := self.place_of(start)) is None:
            return front[int(distances.argmin())]
        is_free = (self.losses - self.losses[origin] <= np.hypot(self.errors, self.errors[origin])).all(axis=1)
        is_gain = is_free & self._clearly_ahead_of(origin)
        return front[int(np.lexsort((distances, ~is_free[front], ~is_gain[front]))[0])]

    def _leanest(self, best: int, start: Floats) -> int:
        """The fewest changes that lose no more than their price. Some of the best one's get the benefit of doubt."""
        changed, losses, errors = self.rows != start, self.losses[:, 0], self.errors[:, 0]
        saved = changed[best].sum() - changed.sum(axis=1)
        is_part = ((self.rows == self.rows[best]) | ~changed).all(axis=1)
        allowed = self.price * saved.clip(0, MOST_PRICED) + is_part * np.hypot(errors, errors[best]) / 2
        is_level = self.within & (losses - losses[best] <= allowed + TIE)
        return int(np.lexsort((losses, -saved, ~is_level))[0])

    def _is_a_fluke(self, place: int, front: list[int]) -> bool:
        """Where two configurations tie on one objective, luck would keep the one that is far worse on another."""
        lags, spans = self.losses[front] - self.losses[place], self.spans(front)
        is_tied = (lags <= np.hypot(self.errors[front], self.errors[place])).all(axis=1)
        is_lopsided = (-lags / spans).max(axis=1) > LOPSIDED * np.maximum(lags / spans, 0).sum(axis=1)
        return bool((is_tied & is_lopsided & self._clearly_ahead_of(place)[front]).any())

    def _clearly_ahead_of(self, place: int, prices: Floats | float = 0.0) -> Mask:
        """On at least one objective."""
        margins = CLEAR * np.hypot(self.errors, self.errors[place]) + np.reshape(prices, (-1, 1))
        ahead: Mask = (self.losses[place] - self.losses > margins).any(axis=1)
        return ahead


def contenders(dataset: Dataset, model: Predictor, goal: Goal, first: Sequence[Floats] = ()) -> Floats:
    """What may be recommended: those of `first`, then the best by their own runs. Of very many, the leaders."""
    rows = eligible(dataset)
    own = np.array([aim.sign * mean_reading(dataset, aim.reading, rows) for aim in goal.aims])
    within, is_complete = measured_within(dataset, goal.bounds, rows), np.isfinite(own.sum(axis=0))
    places = np.lexsort((own[0], ~within))
    places = places[is_complete[places]] if is_complete.any() else places
    named = [place for row in first for place in places[(rows[places] == row).all(axis=1)]]
    if len(goal.aims) > 1 and len(places) > CONTENDERS and len(feasible := places[within[places]]):
        glance = goal.losses(model.predict(rows[feasible], goal.readings, draws=2))
        leaders = feasible[nearly_undominated(np.column_stack([loss.mean for loss in glance]), CONTENDERS)]
    else:
        leaders = places[:CONTENDERS]
    return rows[list(dict.fromkeys([*named, *leaders]))]


def incumbent(dataset: Dataset, ensemble: Ensemble, noise: Noise, aim: Aim) -> Floats:
    """The best configuration by one reading, with no bounds."""
    rows = contenders(dataset, ensemble, Goal([aim]))
    best: Floats = rows[Standings.of(dataset, ensemble, lambda _: noise, Goal([aim]), rows).incumbent()]
    return best
