"""Options and readings in one form, whatever their type: what discovery regresses on each other.

n  runs; every array has them last
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.data.dataset import Dataset
from unicorn.data.regression import forward_selection

FARTHEST_SCORE = 6.0
DEGREE = 3
MOST_LEVELS = 48  # of a category; the rarest beyond these count as one
MOST_TARGETS = 4
FEW_LEVELS = 9


@dataclass(frozen=True)
class Variable:
    values: Floats  # standard scores, or a category's codes
    observed: Mask  # elsewhere the value is imputed
    is_category: bool = False
    log_spread: float = 0.0  # where the scores are logarithms: the size of one

    @cached_property
    def amounts(self) -> Floats | None:
        """The raw values over their geometric mean, where the scores are their logarithms."""
        return np.exp(self.values * self.log_spread) if self.log_spread else None

    @cached_property
    def levels(self) -> int:
        return len(np.unique(self.values))

    @cached_property
    def ranking(self) -> Indices:
        return np.argsort(self.values)

    @cached_property
    def shapes(self) -> Floats:
        """Orthonormal contrasts of the levels, or polynomials with the line first. None for a constant."""
        if self.is_category:
            return orthonormal(self._indicators())
        tame = self.values.clip(-3, 3)
        return orthonormal(np.array([self.values, *(tame**power for power in range(2, DEGREE + 1))]))

    @property
    def targets(self) -> Floats:
        """What is predicted where this variable is the effect."""
        return self.shapes[: MOST_TARGETS if self.is_category else 1]

    def terms(self) -> Floats:
        """Unit vectors, of which a few add up to this variable's effect on another; the likelier first."""
        if self.levels <= 2:
            return self.shapes
        if self.is_category:
            return unit(self._indicators())
        if self.levels <= FEW_LEVELS:
            bends = (self.values > np.unique(self.values)[:-1, None]).astype(float)
        else:
            count = 3 if len(self.values) < 300 else 7
            knots = self.values[self.ranking[(np.linspace(0.06, 0.94, count + 2) * len(self.values)).astype(int)]]
            bends = np.abs(self.values - knots[:, None])
        return np.vstack([self.shapes, unit(bends)])

    def at(self, runs: Indices | Mask) -> Variable:
        return replace(self, values=self.values[runs], observed=self.observed[runs])

    def _indicators(self) -> Floats:
        codes, counts = np.unique(self.values, return_counts=True)
        indicators: Floats = (self.values == codes[np.argsort(-counts)[:MOST_LEVELS], None]).astype(float)
        return indicators


def unit(rows: Floats) -> Floats:
    """Centred and of length one. A constant row becomes zero."""
    centred = rows - rows.sum(axis=-1, keepdims=True) / rows.shape[-1]
    lengths = np.sqrt(np.einsum("...i,...i", centred, centred))[..., None]
    scaled: Floats = centred / np.where(lengths > 1e-10, lengths, np.inf)
    return scaled


def orthonormal(rows: Floats) -> Floats:
    """Centred, by Gram-Schmidt, without the rows that earlier ones span."""
    basis, count = np.empty_like(rows), 0
    for row in unit(rows):
        rest = row - (basis[:count] @ row) @ basis[:count]
        if (length := np.sqrt(rest @ rest)) > 1e-4:
            basis[count], count = rest / length, count + 1
    return basis[:count]


def choose_runs(dataset: Dataset, readings: Sequence[str], most: int, rng: np.random.Generator) -> Indices:
    """Good runs in random order. Those with a gap are left out, unless that would cost too many."""
    complete = dataset.ok.copy()
    for name in readings:
        complete &= np.isfinite(dataset.readings[name])
    is_enough = complete.sum() >= min(0.75 * dataset.ok.sum(), most / 5)
    return rng.permutation(np.flatnonzero(complete if is_enough else dataset.ok))[:most]


def variables_of(
    dataset: Dataset, names: Sequence[str], runs: Indices, rng: np.random.Generator
) -> dict[str, Variable]:
    """Those of the names that vary over the runs."""
    encoding, variables = dataset.encoding, {}
    for name in names:
        column = dataset.column(name)[runs]
        observed = np.isfinite(column)
        if not observed.any() or np.ptp(column[observed]) == 0:
            continue
        if len(dataset.words(name)) > 2:
            variables[name] = Variable(np.where(observed, column, -1), np.ones(len(runs), bool), is_category=True)
        elif (place := encoding.column.get(name)) is not None:
            positions = encoding.axes[place].position(dataset.rows[runs, place])
            variables[name] = Variable(unit(positions) * np.sqrt(len(runs)), observed)
        else:
            scale = dataset.scale(name)
            scores = scale.scores(np.where(observed, column, column[observed][0])).clip(-FARTHEST_SCORE, FARTHEST_SCORE)
            variables[name] = Variable(
                scores * observed, observed, log_spread=scale.spread * (scale.offset is not None)
            )
    gappy = [name for name, variable in variables.items() if not variable.observed.all()]
    for name in 3 * gappy:
        others = [variable.shapes for other, variable in variables.items() if other != name]
        variables[name] = _imputed(variables[name], np.vstack([np.empty((0, len(runs))), *others]), rng)
    return variables


def _imputed(variable: Variable, others: Floats, rng: np.random.Generator) -> Variable:
    """Each gap takes a regression on the other variables plus a drawn residual. A mean would act as an outlier."""
    seen = variable.observed
    chosen, rest, _ = forward_selection(others[:, seen].T, variable.values[seen])
    design = np.vstack([np.ones(len(seen)), others[chosen]]).T
    guesses = design @ np.linalg.lstsq(design[seen], variable.values[seen])[0] + rng.choice(rest, len(seen))
    return replace(variable, values=np.where(seen, variable.values, guesses.clip(-FARTHEST_SCORE, FARTHEST_SCORE)))
