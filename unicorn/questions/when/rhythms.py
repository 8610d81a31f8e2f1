"""What comes back every day or every week, and is therefore no step."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from unicorn.data.arrays import Floats, Indices
from unicorn.data.repeats import robust_deviation
from unicorn.io.dates import DAY_S
from unicorn.questions.when.noise import running_median
from unicorn.questions.when.series import means_by

LEAST_CYCLES = 2.5
CHANCE = 0.005  # of taking noise for a rhythm
MOST_DEVIATIONS = 2.5  # beyond which a value counts no more than there


class Cycle(NamedTuple):
    name: str
    slots: Indices  # of each point, rising
    period: int  # in slots


class Rhythm(NamedTuple):
    names: tuple[str, ...]
    offsets: Floats  # of each point
    parameters: int


def calendar_cycles(seconds: Floats) -> Iterator[Cycle]:
    # Nightly runs may straddle midnight, so a day begins as far from the usual hour as can be.
    usual = np.exp(2j * math.pi * seconds / DAY_S).mean()
    days = seconds / DAY_S - (np.angle(usual) / (2 * math.pi) - 0.5 if abs(usual) > 0.5 else 0)
    is_dense = len(seconds) >= 2 * len(np.unique(np.floor(days)))
    if is_dense:
        slots = 96 if np.median(np.diff(seconds)) < DAY_S / 90 else 24
        yield Cycle("daily", np.floor(days * slots).astype(np.intp), slots)
    yield Cycle("weekly", np.floor(days).astype(np.intp), 7)
    if is_dense:
        yield Cycle("weekly", np.floor(days * 24).astype(np.intp), 7 * 24)


def rhythm_of(values: Floats, cycles: list[Cycle]) -> Rhythm:
    names, offsets, parameters = list[str](), np.zeros(len(values)), 0
    for cycle in cycles:
        if (found := _offsets(values - offsets, cycle)) is not None:
            names, offsets, parameters = [*names, cycle.name], offsets + found, parameters + len(np.unique(found)) - 1
    return Rhythm(tuple(dict.fromkeys(names)), offsets, parameters)


def _offsets(values: Floats, cycle: Cycle) -> Floats | None:
    """None unless the phases differ by more than the cycles do among themselves."""
    slots, slot_of = np.unique(cycle.slots, return_inverse=True)
    phases, phase_of = np.unique(slots % cycle.period, return_inverse=True)
    if len(phases) < 2 or len(slots) < LEAST_CYCLES * len(phases):
        return None
    means, uses = means_by(slot_of, values), np.bincount(phase_of)
    middles = np.cumsum(uses) - (uses + 1) / 2
    offsets = np.zeros(len(phases))
    for _ in range(3):
        rest = means - running_median(means - offsets[phase_of], 2 * len(phases))
        ranked = rest[np.lexsort((rest, phase_of))]
        medians = (ranked[np.floor(middles).astype(np.intp)] + ranked[np.ceil(middles).astype(np.intp)]) / 2
        reach = MOST_DEVIATIONS * robust_deviation(rest - medians[phase_of])
        rest = medians[phase_of] + np.clip(rest - medians[phase_of], -reach, reach)
        offsets = np.bincount(phase_of, rest) / uses - rest.mean()
    between, within = uses @ offsets**2, ((rest - rest.mean() - offsets[phase_of]) ** 2).sum()
    freedoms = len(phases) - 1, len(slots) - len(phases)
    if not between or (within and fdtrc(*freedoms, between / freedoms[0] / (within / freedoms[1])) > CHANCE):
        return None
    found: Floats = offsets[phase_of[slot_of]]
    return found
