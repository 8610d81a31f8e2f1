"""Objectives and bounds in one form: a reading with a sign that makes lower better, which is then called a loss."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from unicorn.data.arrays import Floats, Mask
from unicorn.data.dataset import Dataset
from unicorn.data.encoding import keys
from unicorn.model.causal import Prediction, Predictor
from unicorn.query.questions import Comparison, Direction


def sign_of(direction: Direction) -> float:
    return 1.0 if direction == "minimize" else -1.0


class Aim(NamedTuple):
    reading: str
    sign: float


class Bound(NamedTuple):
    """sign · reading ≤ sign · limit."""

    reading: str
    sign: float
    limit: float
    start_weight: float = 0.0  # where the limit is set from the start's reading: how it moves with that
    error: float = 0.0  # which it then has, in standard scores

    @classmethod
    def of(cls, comparison: Comparison) -> Bound:
        sign, limit = (1.0 if comparison.operator[0] == "<" else -1.0), float(comparison.value)
        strictness = 0.0 if comparison.operator.endswith("=") else 1e-9 * max(abs(limit), 1e-9)
        return cls(comparison.name, sign, limit - sign * strictness)

    def loss_limit(self, model: Predictor) -> float:
        return self.sign * model.design.scales[self.reading].score(self.limit)


class Goal(NamedTuple):
    """What a search is for: to improve the `aims`, within the `bounds`."""

    aims: Sequence[Aim]
    bounds: Sequence[Bound] = ()
    start: Floats | None = None  # where the fewer changes from it, the better

    @property
    def readings(self) -> list[str]:
        return list(dict.fromkeys([*(aim.reading for aim in self.aims), *(bound.reading for bound in self.bounds)]))

    def losses(self, predictions: Mapping[str, Prediction]) -> list[Prediction]:
        """One for each aim."""
        return [Prediction(sign * predictions[name].means, predictions[name].variances) for name, sign in self.aims]


def expected_improvement(loss: Prediction, best: Floats | float) -> Floats:
    """`best` is one number, or a column with one for each draw."""
    deviations = np.sqrt(loss.variances)
    z = np.maximum((best - loss.means) / deviations, -30)
    improvement: Floats = (deviations * (z * ndtr(z) + np.exp(-0.5 * z**2) / np.sqrt(2 * np.pi))).mean(axis=0)
    return improvement


def chance_of_all(
    bounds: Sequence[Bound], predictions: Mapping[str, Prediction], model: Predictor, widening: float = 1.0
) -> Floats:
    """That each configuration's expected readings meet every bound. `widening` is a factor on the model's errors."""
    chance = np.ones(next(iter(predictions.values())).means.shape[1])
    for bound in bounds:
        means, variances = predictions[bound.reading]
        chance *= ndtr((bound.loss_limit(model) - bound.sign * means) / (widening * np.sqrt(variances))).mean(axis=0)
    return chance


def mean_reading(dataset: Dataset, reading: str, rows: Floats) -> Floats:
    """The measured mean at each configuration; NaN where no good run gave the reading."""
    values, means = dataset.steady(reading).tolist(), []
    for key in keys(rows):
        measured = [values[run] for run in dataset.groups.get(key, ()) if not math.isnan(values[run])]
        means.append(sum(measured) / len(measured) if measured else math.nan)
    return np.array(means)


def measured_within(dataset: Dataset, bounds: Sequence[Bound], rows: Floats) -> Mask:
    within = np.ones(len(rows), bool)
    for bound in bounds:
        within &= bound.sign * mean_reading(dataset, bound.reading, rows) <= bound.sign * bound.limit
    return within
