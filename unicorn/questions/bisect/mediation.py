"""How a culprit acts: what else differs between the runs just before its step and just after it."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import stdtrit

from unicorn.data.arrays import Floats, Indices
from unicorn.data.dataset import Dataset
from unicorn.query.builtin_readings import (
    BUILT_IN_UNITS,
    FUNCTION_PREFIX,
    IO_WAIT_TIME,
    RUNNING_TIME,
    SLEEP_TIME,
    is_of_wall_time,
)
from unicorn.questions.bisect.plan import borders
from unicorn.questions.bisect.posterior import Step, Steps
from unicorn.questions.why.mediation import LARGE, MOST_LEADS, NOTABLE
from unicorn.results import Culprit, Estimate, Part

MOST_PARTS = 3
LEAD_ERRORS = 2.0  # half widths of its interval, since a run has many readings


def with_events(culprit: Culprit, steps: Steps, step: Step, reading: str) -> Culprit:
    """Functions and waits are parts of the wall time, so their changes are its own. Other events only move along."""
    dataset, places = steps.runs.dataset, steps.runs.places[steps.used]
    holds, sign = steps.holds[:, [found.stretch for found in steps.found]], float(steps.signs[step.stretch])
    sides = [steps.used[(holds[places] == holds[place]).all(axis=1)] for place in borders(steps, step.stretch)]
    sides = [side[dataset.ok[side]] for side in sides]
    functions = [name for name in dataset.readings if name.startswith(FUNCTION_PREFIX)]
    is_profiled = np.nansum([np.zeros(len(dataset)), *(dataset.readings[name] for name in functions)], axis=0) > 0
    if min(is_profiled[side].sum() for side in sides) >= 2:
        sides = [side[is_profiled[side]] for side in sides]
    else:
        functions = []
    clock = "cpu_time" if reading == "cpu_time" else "wall_time"
    times = [*(functions or [RUNNING_TIME]), *[IO_WAIT_TIME, SLEEP_TIME] * (clock == "wall_time")]
    others = [name for name in dataset.events if not is_of_wall_time(name) and BUILT_IN_UNITS.get(name) != "s"]
    moves = {name: move for name in (clock, *times, *others) if (move := _move(dataset, name, sides, sign))}
    whole = moves[clock].value if clock in moves and _least(moves[clock]) else math.inf
    named = [
        name for name in times if name in moves and _least(moves[name]) and abs(moves[name].value / whole) >= NOTABLE
    ]
    named = sorted(named, key=lambda name: -abs(moves[name].value))[:MOST_PARTS]
    sizes = {
        name: _least(moves[name], LEAD_ERRORS) / (float(np.nanmax(np.abs(dataset.readings[name]))) or 1.0)
        for name in others
        if name in moves and name != reading
    }
    leads = sorted((name for name in sizes if sizes[name] > LARGE), key=lambda name: -sizes[name])[:MOST_LEADS]
    update: dict[str, object] = {"moves": {name: moves[name] for name in (*named, *leads)} | culprit.moves}
    if named and reading == clock:
        parts = [_part(name, moves[name], culprit.share / whole) for name in named]
        rest = dataset.readings[clock] - sum(dataset.readings[name] for name in named)
        parts += [_part(None, move, culprit.share / whole) for move in [_change(rest, sides, sign)] if move]
        update["through"] = tuple(sorted(parts, key=lambda part: -abs(part.share)))
        update["paths"] = tuple((culprit.option, name, reading) for name in named)
    return culprit.model_copy(update=update)


def _move(dataset: Dataset, name: str, sides: list[Indices], sign: float) -> Estimate | None:
    return _change(dataset.readings[name], sides, sign) if name in dataset.readings else None


def _change(values: Floats, sides: list[Indices], sign: float) -> Estimate | None:
    """With Welch's interval."""
    before, after = (values[side] for side in sides)
    if min(len(before), len(after)) < 2 or not np.isfinite([*before, *after]).all():
        return None
    variances = np.array([side.var(ddof=1) / len(side) for side in (before, after)])
    spread = (variances**2 / [len(before) - 1, len(after) - 1]).sum()
    reach = float(stdtrit(variances.sum() ** 2 / spread, 0.975)) * math.sqrt(variances.sum()) if spread else 0.0
    value = sign * float(after.mean() - before.mean())
    return Estimate(value=value, interval=(value - reach, value + reach), basis="measured", runs=sum(map(len, sides)))


def _least(move: Estimate, widths: float = 1.0) -> float:
    """The smallest size that its interval allows."""
    return max(abs(move.value) - widths * (move.interval[1] - move.value), 0.0)


def _part(event: str | None, move: Estimate, share_a_unit: float) -> Part:
    low, high = sorted(end * share_a_unit for end in move.interval)
    return Part(event=event, share=move.value * share_a_unit, interval=(low, high))
