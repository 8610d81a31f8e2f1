"""The other options of a bisection: the setting under which the ends differ, and those under which a step is absent."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.questions.bisect import Bisect
from unicorn.questions.bisect.history import Runs
from unicorn.search.goals import sign_of
from unicorn.search.state import named_row

BISECT, SCREEN = "bisect", "screen"  # purposes: at the chosen setting, and at another
MOST_NUMBERS, MOST_WORDS = 4, 12  # of an option's values that are tried, evenly spread
LEAST_PAIRS, MOST_PAIRS, MOST_FAILURES = 2, 6, 2
CLEAR = 2.5  # standard errors


class Contrast(NamedTuple):
    """The level of one commit minus that of another, at one setting, from their own runs."""

    size: float
    error: float
    pairs: int
    next_row: Floats | None  # of the one with fewer runs. None once there are enough, or it does not work

    @classmethod
    def of(cls, runs: Runs, setting: Floats, before: int, after: int) -> Contrast:
        used, failures = runs.at(setting), runs.tallies(setting)[1]
        first, second = (runs.levels[used[runs.places[used] == place]] for place in (before, after))
        pairs, lesser = min(len(first), len(second)), before if len(first) <= len(second) else after
        is_over = pairs >= MOST_PAIRS or failures[lesser] >= MOST_FAILURES + pairs
        row = None if is_over else runs.history.row(setting, lesser)
        if not pairs:
            return cls(0.0, math.inf, 0, row)
        error = runs.noise * math.sqrt(1 / len(first) + 1 / len(second))
        return cls(float(np.median(second) - np.median(first)), error, pairs, row)

    def lacks(self, step: float) -> bool:
        return self.pairs >= LEAST_PAIRS and abs(self.size) + CLEAR * self.error < abs(step) / 2

    def shows(self, step: float) -> bool:
        return self.pairs >= LEAST_PAIRS and abs(self.size) - CLEAR * self.error > abs(step) / 4


def variations(runs: Runs, setting: Floats) -> Iterator[tuple[str, Floats]]:
    """The setting with one other option changed."""
    encoding, history = runs.dataset.encoding, runs.history
    setting = history.row(setting, history.bad)
    for name, column in encoding.column.items():
        if column != history.column:
            axis = encoding.axes[column]
            positions = np.linspace(0, 1, MOST_NUMBERS if axis.ordered else MOST_WORDS)
            codes = np.unique([*axis.at(positions), encoding.defaults[column]])
            rows = np.tile(setting, (len(codes), 1))
            rows[:, column] = codes
            rows = encoding.completed(rows)
            yield from ((name, row) for row in rows[encoding.allows(rows) & (rows[:, column] != setting[column])])


def chosen_setting(runs: Runs, question: Bisect) -> tuple[Floats, Floats | None]:
    """The setting to bisect at, which is the start unless that loses, and any row that this choice waits for."""
    dataset, history = runs.dataset, runs.history
    if len(begun := np.flatnonzero((dataset.purpose == BISECT) & (dataset.question == question.text))):
        return dataset.rows[begun[0]], None
    start = named_row(dataset, question.at)
    if question.at or not (others := [row for _, row in variations(runs, start)]):
        return start, None
    settings, direction = [start, *others], dataset.query.objectives.get(question.reading)
    gaps = [Contrast.of(runs, setting, history.good, history.bad) for setting in settings]
    losses = [
        (gap.size * sign_of(direction) if direction else abs(gap.size)) if gap.pairs else -math.inf for gap in gaps
    ]
    margins = [max(CLEAR * gap.error, runs.sought_step) if gap.pairs else 0 for gap in gaps]
    leader = int(np.argmax([losses[0], *(np.array(losses) - margins)[1:]]))
    is_clear = losses[leader] > 2 * margins[leader]
    rivals = [
        gap
        for gap, loss in zip(gaps, losses, strict=True)
        if gap.next_row is not None
        and (gap.pairs < LEAST_PAIRS or (not is_clear and loss + CLEAR * gap.error > runs.sought_step))
    ]
    return settings[leader], min(rivals, key=lambda gap: gap.pairs).next_row if rivals else None
