"""Causal paths, ranked by average causal effect (ACE).

An edge's ACE is the mean absolute change in the child, in the child's standard deviations, between two interventions
on the parent. A path's ACE is the product over its edges.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from unicorn.data.design import Design
from unicorn.model.causal import CausalModel

PATHS_KEPT = 6  # into each node for each option, so that a dense graph stays cheap
FALSE_LEADS = 0.01  # the chance, at each look, that an option without effect is named


class Path(NamedTuple):
    names: tuple[str, ...]  # from an option to a reading
    edge_effects: tuple[float, ...]

    @property
    def effect(self) -> float:
        """What gets through all of its edges."""
        return math.prod(self.edge_effects)


def edge_effects(
    model: CausalModel, rng: np.random.Generator, draws: int, points: int = 32
) -> dict[tuple[str, str], float]:
    """Averaged over draws, so a doubtful edge counts for less. Parents take values that they had in the runs."""
    design = model.design
    base, other = design.features[rng.integers(len(design.runs), size=(2, points))]
    chosen = np.linspace(model.draws - 1, 0, min(draws, model.draws)).astype(int)
    effects: dict[tuple[str, str], float] = defaultdict(float)
    for child, mechanisms in model.mechanisms.items():
        for mechanism in (mechanisms[draw] for draw in chosen):
            cases = np.repeat(base[None], 1 + len(mechanism.parents), axis=0)
            for case, parent in zip(cases[1:], mechanism.parents, strict=True):
                case[:, design.blocks[parent]] = other[:, design.blocks[parent]]
            values = mechanism.mean(cases.reshape(-1, base.shape[1])).reshape(len(cases), points)
            for parent, change in zip(mechanism.parents, np.abs(values[1:] - values[0]).mean(axis=1), strict=True):
                effects[parent, child] += float(change) / len(chosen)
    return dict(effects)


def leading_option(model: CausalModel, reading: str) -> str | None:
    """Of the options that every draw of a direct model holds, the one with the largest effect, if the runs show it."""
    sure = [name for name in model.design.options if model.confidence.get((name, reading)) == 1]
    effects = edge_effects(model, np.random.default_rng(0), draws=2)
    leader = max(sure, key=lambda name: effects[name, reading], default=None)
    return leader if leader and _stands_out(model.design, leader, reading) else None


def _stands_out(design: Design, option: str, reading: str) -> bool:
    """Among many options some fit by chance, and a short chain keeps those in every draw."""
    scores, block = design.scores(reading), design.features[:, design.blocks[option]]
    if len(scores) < 3 or not np.ptp(scores):
        return False
    explained = max((np.corrcoef(column, scores)[0, 1] ** 2 for column in block.T if np.ptp(column)), default=0)
    p_value = betainc(len(scores) / 2 - 1, 0.5, max(1 - explained, 0))  # of a t test of the slope
    return bool(p_value * design.features.shape[1] < FALSE_LEADS)


def ranked_paths(effects: Mapping[tuple[str, str], float], options: Collection[str], reading: str) -> list[Path]:
    """The strongest paths from the options to the reading, strongest first."""
    parents = defaultdict(list)
    for parent, child in effects:
        parents[child].append(parent)
    found: dict[str, list[Path]] = {}

    def into(name: str) -> list[Path]:
        if name in options:
            return [Path((name,), ())]
        if name not in found:
            by_option = defaultdict(list)
            for parent in parents[name]:
                for path in into(parent):
                    by_option[path.names[0]].append(
                        Path((*path.names, name), (*path.edge_effects, effects[parent, name]))
                    )
            found[name] = [
                p for paths in by_option.values() for p in sorted(paths, key=lambda path: path.effect)[-PATHS_KEPT:]
            ]
        return found[name]

    return sorted(into(reading), key=lambda path: -path.effect)
