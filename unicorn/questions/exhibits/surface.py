"""The model's predictions as options are varied around a configuration. No other exhibit touches the model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.model.failures.classifier import CLAIMED_ODDS, FailureModel
from unicorn.query.space import Value
from unicorn.questions import identifiability
from unicorn.questions.conditions import condition_of
from unicorn.questions.evidence import NORMAL_95, Evidence
from unicorn.questions.failures import answer as failures

DRAWS = 16  # of the posterior; every report pays for each
POSTERIOR_SAMPLES = 64
SUPPORTED = 0.95  # the share of draws that must hold an option which no answer names
CURVE_LEVELS = 12
RUNS_A_LEVEL = 20


class Anchor(NamedTuple):
    """A configuration around which options are varied."""

    name: str
    row: Floats


class Band(NamedTuple):
    """A reading's expected value and 95% interval at each of some configurations. NaN where there is none."""

    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Curve:
    name: str  # of what is held fixed
    band: Band  # at each level
    runs: tuple[tuple[int, float], ...]  # of these very configurations: the level's index, and the reading


@dataclass(frozen=True)
class Sweep:
    """The values through which an option is varied."""

    option: str
    levels: tuple[Value, ...]
    is_ordered: bool


@dataclass(frozen=True)
class Effect(Sweep):
    objective: str
    curves: tuple[Curve, ...]


class Surface:
    def __init__(self, evidence: Evidence, has_failure_rules: bool) -> None:
        self.evidence, self.dataset, self.encoding = evidence, evidence.dataset, evidence.encoding
        self._rules = FailureModel.of(self.dataset, failures.DRAWS).believed(CLAIMED_ODDS) if has_failure_rules else ()

    def causes(self, objective: str, named: Iterable[str]) -> list[str]:
        """The options that move an objective, the `named` ones first. Only those with an identifiable effect."""
        graph, model = self.evidence.structure.admg(), self.evidence.direct
        ancestors, options = graph.ancestors([objective]) if objective in graph.nodes else (), model.design.options
        support = {name: model.confidence.get((name, objective), 0) for name in options if name in ancestors}
        likely = sorted((name for name in support if support[name] >= SUPPORTED), key=lambda name: -support[name])
        return [n for n in dict.fromkeys([*named, *likely]) if n in options and self.is_identifiable(n, objective)]

    def is_identifiable(self, option: str, objective: str) -> bool:
        return not any(identifiability.of_option(self.evidence, option, objective))

    def failures(self, rows: Floats) -> list[str]:
        """For each row, a condition under which its runs fail, or nothing."""
        conditions = np.full(len(rows), "", object)
        for rule in self._rules:
            conditions[rule.covers(rows)] = condition_of(rule)
        return list(conditions)

    def usable(self, rows: Floats) -> Mask:
        """The model learned from good runs alone, so it has no say where runs fail."""
        usable = self.encoding.allows(rows)
        for rule in self._rules:
            usable &= ~rule.covers(rows)
        return usable

    def is_supported(self, rows: Floats, objective: str) -> bool:
        return bool(self.usable(rows).all() and not self.evidence.coverage(objective).lacks(rows).any())

    def samples(self, rows: Floats, objective: str) -> Floats:
        """Of the posterior: samples × rows."""
        samples = self.evidence.ensemble.samples([objective], POSTERIOR_SAMPLES, self.evidence.rng("interactions"))
        features = self.evidence.encoding.features(rows)
        return np.array([sample(features) for sample in samples])

    def predict(self, rows: Floats, readings: Sequence[str]) -> dict[str, Band]:
        ensemble, usable, bands = self.evidence.ensemble, self.usable(rows), {}
        for name, view in ensemble.predict(rows, readings, DRAWS).items():
            scores = view.mean + np.array([[0], [-1], [1]]) * NORMAL_95 * np.sqrt(view.variance)
            bands[name] = Band(*np.where(usable, ensemble.design.scales[name].raw(scores), np.nan))
        return bands

    def effects(self, subjects: Sequence[tuple[str, Sequence[Anchor]]], objective: str) -> list[Effect]:
        """Of each option, around each of its anchors. One prediction serves all, since its cost is mostly fixed."""
        lines = []
        for option, anchors in subjects:
            codes = self.levels(option, anchors, CURVE_LEVELS)
            lines.append((self.sweep(option, codes), [(one, self.varied(one.row, {option: codes})) for one in anchors]))
        if not (parts := [rows for _, own in lines for _, rows in own]):
            return []
        band = np.array(self.predict(np.vstack(parts), [objective])[objective])
        pieces = iter(np.split(band, np.cumsum([len(rows) for rows in parts]), axis=1))
        effects = []
        for sweep, own in lines:
            curves = []
            for anchor, rows in own:
                piece = Band(*next(pieces))
                is_active = self.encoding.space.is_active(sweep.option, self.encoding.config(anchor.row))
                if is_active and np.isfinite(piece.value).sum() > 1:
                    curves.append(Curve(anchor.name, piece, self._runs_at(rows, objective)))
            if curves:
                effects.append(Effect(sweep.option, sweep.levels, sweep.is_ordered, objective, tuple(curves)))
        return effects

    def levels(self, option: str, anchors: Sequence[Anchor], most: int) -> Floats:
        """Codes in order: the anchors' own, then values that were run, each as far as can be from those before."""
        column = self.encoding.column[option]
        chosen = list(dict.fromkeys(float(anchor.row[column]) for anchor in anchors))
        seen, position = np.unique(self.dataset.rows[self.dataset.ok, column]), self.encoding.axes[column].position
        while len(chosen) < most:
            gaps = np.abs(position(seen)[:, None] - position(np.array(chosen))).min(axis=1)
            if not gaps.any():
                break
            chosen.append(float(seen[gaps.argmax()]))
        return np.sort(chosen)

    def sweep(self, option: str, codes: Floats) -> Sweep:
        axis = self.encoding.axes[self.encoding.column[option]]
        return Sweep(option, tuple(map(axis.decode, codes.tolist())), axis.ordered)

    def varied(self, row: Floats, levels: Mapping[str, Floats]) -> Floats:
        """The row with every combination of the levels. The last option changes fastest."""
        grid = np.meshgrid(*levels.values(), indexing="ij")
        rows = np.tile(row, (grid[0].size, 1))
        for option, codes in zip(levels, grid, strict=True):
            rows[:, self.encoding.column[option]] = codes.ravel()
        return self.encoding.completed(rows)

    def _runs_at(self, rows: Floats, reading: str) -> tuple[tuple[int, float], ...]:
        if self.dataset.is_observational:
            return ()  # its rows differ in context too, so they need not lie on a causal curve
        values = self.dataset.steady(reading)
        found = ((level, values[self.dataset.runs_of(row)[:RUNS_A_LEVEL]]) for level, row in enumerate(rows))
        return tuple((level, value) for level, own in found for value in own[np.isfinite(own)].tolist())
