"""Whether a table lets the effect of an option be told from those of the variables that changed with it.

Give every variable a free effect of its own. A contrast is estimable if all such sums that fit the rows agree on it,
which is when it is orthogonal to the null space of their design matrix.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from unicorn.data.arrays import Floats, Indices
from unicorn.data.sample import FEW_LEVELS, Sample
from unicorn.estimation.terms import Arm

MOST_WORDS = 200  # of one variable; with more, it names the rows rather than groups them
LEAST_STRETCH = 4  # rows
FEW_SETTINGS = 8
CHUNK_ROWS = 4096
TOLERANCE = 1e-9


class _Coding(NamedTuple):
    levels: Floats
    places: Indices  # of each row's level
    features: Floats  # levels × features, standardised over the rows

    def at(self, value: float) -> Floats:
        return np.array([np.interp(value, self.levels, feature) for feature in self.features.T])


class Overlap:
    def __init__(self, sample: Sample, options: Collection[str]) -> None:
        """`sample` holds the options and the context."""
        stepped = [sample.columns[name] for name in options if sample.is_discrete(name)]
        codings = {name: _coding(sample, name, stepped) for name in sample.columns}
        self._codings = {name: coding for name, coding in codings.items() if coding is not None}
        widths = [coding.features.shape[1] for coding in self._codings.values()]
        self._owners = np.repeat(list(self._codings), widths)
        self._rows = len(sample)
        self._settings = len(np.unique([coding.places for coding in self._codings.values()], axis=1).T) if widths else 0

    @cached_property
    def _gram(self) -> Floats:
        gram = np.zeros((len(self._owners),) * 2)
        for first in range(0, self._rows, CHUNK_ROWS):
            block = np.hstack([c.features[c.places[first : first + CHUNK_ROWS]] for c in self._codings.values()])
            gram += block.T @ block / self._rows
        return gram

    @cached_property
    def _dependent(self) -> frozenset[str]:
        """The variables that others give exactly. In most tables there is none."""
        return frozenset(self._owners[np.abs(_null_space(self._gram)).sum(axis=1) > 1e-6].tolist())

    def tied_to(self, arms: Sequence[Arm], rivals: Collection[str]) -> tuple[str, ...]:
        """Those of the `rivals` whose effects the contrast cannot be told from. Empty if it is estimable."""
        changed = [name for name in arms[0].settings if name in self._codings]
        if not changed or self._dependent.isdisjoint(changed):
            return ()
        contrast = {n: np.sum([a.sign * self._codings[n].at(a.settings[n]) for a in arms], axis=0) for n in changed}
        rivals = [name for name in rivals if name in self._dependent and name not in changed]
        if alone := tuple(name for name in rivals if not self._is_estimable(contrast, [name])):
            return alone
        # Among more features than settings everything depends on the rest, and the prior of few causes has to decide.
        is_wide = self._settings > FEW_SETTINGS and self._settings <= len(self._owners)
        if is_wide or self._is_estimable(contrast, rivals):
            return ()
        for name in list(rivals):
            if not self._is_estimable(contrast, fewer := [other for other in rivals if other != name]):
                rivals = fewer
        return tuple(rivals)

    def _is_estimable(self, contrast: Mapping[str, Floats], rivals: Sequence[str]) -> bool:
        columns = np.concatenate([np.flatnonzero(self._owners == name) for name in (*contrast, *rivals)])
        wanted = np.concatenate(list(contrast.values()))
        unseen = wanted @ _null_space(self._gram[np.ix_(columns, columns)])[: len(wanted)]
        return bool(unseen @ unseen <= 1e-6 * (wanted @ wanted))


def _null_space(gram: Floats) -> Floats:
    variances, directions = np.linalg.eigh(gram)
    return directions[:, variances < TOLERANCE]


def _coding(sample: Sample, name: str, stepped: Sequence[Floats]) -> _Coding | None:
    """Each of few values has its own effect. Many have a line, and a step wherever an option follows them."""
    values = sample.columns[name]
    levels, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(levels) < 2 or (name in sample.unordered and len(levels) > min(MOST_WORDS, max(len(values) / 2, 2))):
        return None
    if name in sample.unordered or len(levels) <= min(FEW_LEVELS, max(len(values) / 2, 2)):
        features = np.eye(len(levels))[:, 1:]
    else:
        order = np.argsort(values, kind="stable")
        steps = {step for other in stepped for step in _steps(values[order], other[order])}
        features = np.column_stack([levels, np.cumsum(counts) - counts / 2, *(levels >= step for step in steps)])
    features = features - counts @ features / len(values)
    features /= np.sqrt(counts @ features**2 / len(values))
    # Without the features that repeat others, such as the ranks of evenly spread values.
    variances, directions = np.linalg.eigh((features.T * counts) @ features / len(values))
    kept = variances > 1e3 * TOLERANCE
    return _Coding(levels, places, features @ directions[:, kept] / np.sqrt(variances[kept]))


def _steps(rising: Floats, option: Floats) -> list[float]:
    """The values at which the option changes, if a few thresholds on them give it in every row."""
    starts = np.flatnonzero(np.diff(option)) + 1
    stretches = np.diff([0, *starts, len(option)]) if len(starts) <= 2 * FEW_LEVELS else np.zeros(1)
    is_rule = stretches.min() >= LEAST_STRETCH and (rising[starts] > rising[starts - 1]).all()
    return rising[starts].tolist() if is_rule else []
