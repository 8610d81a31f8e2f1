"""Every prediction that the report's what-if controls can ask for. The page only looks them up."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.questions import caveats
from unicorn.questions.exhibits.surface import Anchor, Band, Surface, Sweep

MOST_CONTROLS = 6
MOST_LEVELS = 16
MOST_SETTINGS = 600


@dataclass(frozen=True)
class Controls:
    controls: tuple[Sweep, ...]
    predictions: Mapping[str, Band]  # for every combination of levels; the last control changes fastest
    remarks: tuple[str, ...]  # on each of those
    presets: Mapping[str, tuple[int, ...]]  # named configurations as levels; the first gives the other options
    caveats: tuple[str, ...]


def controls_for(
    surface: Surface, options: Sequence[str], anchors: Sequence[Anchor], objectives: Sequence[str]
) -> Controls | None:
    options = options[:MOST_CONTROLS]
    objectives = [name for name in objectives if all(surface.is_identifiable(option, name) for option in options)]
    if not options or not objectives:
        return None
    levels = _levels(surface, options, anchors)
    rows = surface.varied(anchors[0].row, levels)
    # Without controls for all that differs, the second anchor is out of reach.
    reached = [(anchor.name, np.flatnonzero((rows == anchor.row).all(axis=1))) for anchor in anchors]
    shape = [len(codes) for codes in levels.values()]
    return Controls(
        controls=tuple(map(surface.sweep, levels, levels.values())),
        remarks=tuple(_remarks(surface, rows, options)),
        predictions=surface.predict(rows, objectives),
        presets={name: tuple(map(int, np.unravel_index(found[0], shape))) for name, found in reached if len(found)},
        caveats=tuple(
            dict.fromkeys(c for anchor in anchors for c in caveats.about_support(surface.dataset, anchor.row))
        ),
    )


def _levels(surface: Surface, options: Sequence[str], anchors: Sequence[Anchor]) -> dict[str, Floats]:
    """Options gain a level in turn, for as long as the combinations stay few."""
    offered = {name: len(surface.levels(name, anchors, MOST_LEVELS)) for name in options}
    counts = dict.fromkeys(options, 2)
    for _ in range(MOST_LEVELS):
        for name, count in counts.items():
            if count < offered[name] and math.prod(counts.values()) // count * (count + 1) <= MOST_SETTINGS:
                counts[name] += 1
    return {name: surface.levels(name, anchors, count) for name, count in counts.items()}


def _remarks(surface: Surface, rows: Floats, options: Sequence[str]) -> Iterator[str]:
    dataset, encoding = surface.dataset, surface.encoding
    active = {name: encoding.holds(when, rows) for name in options if (when := encoding.space.options[name].when)}
    allowed, failing = encoding.allows(rows), surface.failures(rows)
    for index, runs in enumerate(map(dataset.runs_of, rows)):
        if not allowed[index]:
            yield "This breaks a constraint, so there is no prediction."
        elif failing[index]:
            yield f"Runs fail when {failing[index]}, so there is no prediction."
        else:
            said = f"has {len(runs):,} run{'s' * (len(runs) > 1)}" if len(runs) else "was never run"
            if failures := int((~dataset.ended_well[runs]).sum()):
                said += f", of which {failures:,} did not end well"
            if inactive := [name for name, holds in active.items() if not holds[index]]:
                said += f". Inactive here, and so at the default: {', '.join(inactive)}"
            yield f"This configuration {said}."
