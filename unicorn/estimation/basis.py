"""Features for a flexible regression: lines, natural cubic splines, and their products in pairs."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.sample import FEW_LEVELS, Columns, Sample

MOST_FEATURES = 300  # beyond the lines
MOST_NUMBERS = 2e7  # in one matrix of features
ROWS_A_FEATURE = 5
BENDS_IN_PAIRS = 3
MOST_CELLS = 64


def is_logarithmic(values: Floats) -> bool:
    """Whether the logarithm makes the values clearly more symmetric."""

    def skew(values: Floats) -> float:
        return abs(float(np.mean((values - values.mean()) ** 3) / values.std() ** 3))

    return bool(values.min() > 0 and values.max() > 2 * values.min() and skew(np.log(values)) < skew(values) - 0.1)


class _Words:
    bends = 0

    def __init__(self, values: Floats) -> None:
        self._levels, counts = np.unique(values, return_counts=True)
        self._shares = counts / len(values)
        self.lines = len(self._levels)

    def __call__(self, values: Floats) -> Floats:
        features: Floats = (values[:, None] == self._levels) - self._shares
        return features


class _Curve:
    """A straight line, then bends that are unrelated to it, the broadest first. Straight beyond the data."""

    lines = 1

    def __init__(self, values: Floats, knots: int) -> None:
        self._floor = values.min() if is_logarithmic(values) else None
        self._centre, self._spread = self._warped(values).mean(), self._warped(values).std()
        line = self._line(values)
        self._knots = np.unique(line)
        if len(self._knots) > FEW_LEVELS:
            self._knots = np.unique(np.quantile(line, np.linspace(0, 1, min(knots, len(self._knots)))))
        self.bends = len(self._knots) - 2
        if self.bends:
            self._mixing = self._smooth_bends(line)

    def _warped(self, values: Floats) -> Floats:
        if self._floor is None:
            return values
        warped: Floats = np.log(np.maximum(values, self._floor)) + np.minimum(values / self._floor - 1, 0)
        return warped

    def _line(self, values: Floats) -> Floats:
        line: Floats = (self._warped(values) - self._centre) / self._spread
        return line

    def _pieces(self, line: Floats) -> Floats:
        distances = np.abs(line[:, None] - self._knots)
        return np.column_stack([np.ones(len(line)), line, distances * distances * distances])

    def _smooth_bends(self, line: Floats) -> Floats:
        """Mixes the pieces so that a ridge penalty on the result is the spline's penalty on curvature."""
        at_knots, pieces = self._pieces(self._knots), self._pieces(line)
        natural = np.linalg.svd(at_knots[:, :2])[0][:, 2:]
        roughness, shapes = np.linalg.eigh(natural.T @ at_knots[:, 2:] @ natural)
        mixing = natural @ shapes / np.sqrt(np.maximum(roughness, 1e-10 * roughness.max()))
        mixing = np.vstack([-pieces[:, :2].T @ (pieces[:, 2:] @ mixing) / len(line), mixing])
        bends = pieces @ mixing
        variances, directions = np.linalg.eigh(bends.T @ bends / len(line))
        smooth: Floats = mixing @ directions[:, ::-1] / math.sqrt(variances.sum())
        return smooth

    def __call__(self, values: Floats) -> Floats:
        line = self._line(values)
        return np.column_stack([line, self._pieces(line) @ self._mixing]) if self.bends else line[:, None]


class _Term(NamedTuple):
    """Features that share a penalty: every product of one feature from each part."""

    parts: tuple[tuple[str, slice], ...]

    @property
    def width(self) -> int:
        return math.prod(part.stop - part.start for _, part in self.parts)


class Basis:
    def __init__(self, sample: Sample, inputs: Sequence[str], focus: Collection[str] = ()) -> None:
        """Where there are too few rows for every term, those of the inputs in `focus` come first."""
        varied = sorted((name for name in inputs if np.ptp(sample.columns[name]) > 0), key=lambda n: n not in focus)
        knots = round(1.7 * len(sample) ** 0.22)
        # A treatment is read off at one point, where a curve's small errors do not average out.
        fine = min(2 * knots, max(knots, len(sample) // 12))
        self._codings: dict[str, _Words | _Curve] = {
            name: _Words(sample.columns[name])
            if name in sample.unordered
            else _Curve(sample.columns[name], fine if name in focus else knots)
            for name in varied
        }
        self._terms = [_Term(()), *(_Term((self._lines(name),)) for name in varied)]
        is_roomy = ROWS_A_FEATURE * sum(term.width for term in self._terms) <= len(sample)
        free = [True, *(is_roomy or name in focus for name in varied)]
        room = min(MOST_FEATURES, max(len(sample) / ROWS_A_FEATURE, 4), max(MOST_NUMBERS / len(sample), 40))
        for term in self._refinements(varied, focus, [name for name in varied if sample.is_discrete(name)]):
            if 0 < term.width <= room:
                self._terms.append(term)
                room -= term.width
        self.term_of = np.repeat(np.arange(len(self._terms)), [term.width for term in self._terms])
        self.is_free = np.isin(self.term_of, np.flatnonzero(free))  # of any penalty

    def _lines(self, name: str) -> tuple[str, slice]:
        return name, slice(0, self._codings[name].lines)

    def _bends(self, name: str, most: int = MOST_FEATURES) -> tuple[str, slice]:
        return name, slice(1, 1 + min(self._codings[name].bends, most))

    def _refinements(self, names: Sequence[str], focus: Collection[str], discrete: Sequence[str]) -> list[_Term]:
        pairs = list(combinations(names[:MOST_FEATURES], 2))
        terms = [_Term((self._bends(name),)) for name in names]
        for group in ([pair for pair in pairs if pair[0] in focus], [pair for pair in pairs if pair[0] not in focus]):
            terms += [_Term((self._lines(a), self._lines(b))) for a, b in group]
            for a, b in group:
                most = BENDS_IN_PAIRS if self._codings[a].bends and self._codings[b].bends else 2 * BENDS_IN_PAIRS
                terms += [_Term((self._lines(a), self._bends(b, most))), _Term((self._bends(a, most), self._lines(b)))]
            terms += [_Term((self._bends(a, BENDS_IN_PAIRS), self._bends(b, BENDS_IN_PAIRS))) for a, b in group]
        whole = {name: slice(0, self._codings[name].lines + self._codings[name].bends) for name in discrete}
        if math.prod(part.stop + 1 for part in whole.values()) <= MOST_CELLS:  # then every cell can have its own mean
            terms += [_Term(parts) for size in range(3, len(whole) + 1) for parts in combinations(whole.items(), size)]
        return terms

    def __call__(self, columns: Columns) -> Floats:
        size = len(next(iter(columns.values())))
        coded = {name: np.ascontiguousarray(coding(columns[name]).T) for name, coding in self._codings.items()}
        features, start = np.empty((len(self.term_of), size)), 0
        for term in self._terms:
            block: Floats = np.ones((1, size))
            for name, part in term.parts:
                block = (block[:, None] * coded[name][part]).reshape(-1, size)
            features[start : start + term.width] = block
            start += term.width
        return features.T
