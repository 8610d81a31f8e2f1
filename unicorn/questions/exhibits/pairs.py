"""Pairs of options whose effects do not add up, in the objective's own units."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from unicorn.data.arrays import Floats
from unicorn.query.space import Value
from unicorn.questions.evidence import NORMAL_95
from unicorn.questions.exhibits.surface import Anchor, Effect, Surface
from unicorn.results import Interval

MOST_PAIRED = 4
MOST_SHOWN = 3
LEAST_SIZE = 0.2  # of the larger option's own effect
FALSE_ALARMS = 0.05  # over all pairs


@dataclass(frozen=True)
class Pair:
    """How much the change of one option moves the objective at each of two values of the other."""

    effect: Effect  # of the first option, with a curve for each value of the other
    change: tuple[Value, ...]
    other: str
    values: tuple[Value, ...]
    sizes: tuple[tuple[float, Interval], ...]  # for each value


def interactions(surface: Surface, effects: Sequence[Effect], anchors: Sequence[Anchor]) -> Iterator[Pair]:
    """Around the first anchor, and largest first. The `effects` are on one objective."""
    moves = dict(_moves(surface, effects[:MOST_PAIRED], anchors))
    squares = {pair: surface.varied(anchors[0].row, {n: moves[n] for n in pair}) for pair in combinations(moves, 2)}
    squares = {pair: rows for pair, rows in squares.items() if surface.is_supported(rows, effects[0].objective)}
    if not squares:
        return
    objective = effects[0].objective
    outcomes = surface.samples(np.vstack(list(squares.values())), objective).reshape(-1, len(squares), 2, 2)
    steps = outcomes[:, :, 1] - outcomes[:, :, 0]  # samples × pairs × the other option's values
    contrasts = steps[:, :, 1] - steps[:, :, 0]
    sizes = np.abs(contrasts.mean(axis=0))
    larger = np.maximum(*(np.abs(np.diff(outcomes.mean(axis=0), axis=side)).max(axis=(1, 2)) for side in (1, 2)))
    is_sure = sizes > ndtri(1 - FALSE_ALARMS / 2 / len(squares)) * contrasts.std(axis=0)
    found = np.flatnonzero(is_sure & (sizes >= LEAST_SIZE * larger))
    for index in found[np.argsort(-sizes[found])][:MOST_SHOWN]:
        (option, other), rows = list(squares.items())[index]
        change, values = (surface.sweep(name, moves[name]).levels for name in (option, other))
        # The square's last two rows differ in the other option alone, and have the first one's changed value.
        for effect in surface.effects([(option, [Anchor("", row) for row in rows[2:]])], objective):
            if len(effect.curves) == len(values):
                yield Pair(effect, change, other, values, tuple(map(_summary, steps[:, index].T)))


def _moves(surface: Surface, effects: Sequence[Effect], anchors: Sequence[Anchor]) -> Iterator[tuple[str, Floats]]:
    """Each option's code at the first anchor, and at the last; where those agree, the level that differs most."""
    encoding = surface.encoding
    for effect in effects:
        column, curve = encoding.column[effect.option], effect.curves[0]
        start, end = anchors[0].row[column], anchors[-1].row[column]
        if start == end:
            codes = np.array([encoding.axes[column].encode(level) for level in effect.levels])
            end = codes[np.nan_to_num(np.abs(curve.band.value - curve.band.value[codes == start])).argmax()]
        if start != end:
            yield effect.option, np.array([start, end])


def _summary(draws: Floats) -> tuple[float, Interval]:
    centre, margin = float(draws.mean()), NORMAL_95 * float(draws.std())
    return centre, (centre - margin, centre + margin)
