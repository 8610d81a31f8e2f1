"""How much slower than usual each process was in each tenth of a second, and why."""

from __future__ import annotations

import random
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from unicorn.lenses.variance.findings import Cause
from unicorn.lenses.variance.watching.sampler import Kind

BIN_S = 0.1
KEPT = 200  # values from which a usual one is taken
LEAST_WINDOWS = 8
STEADY = {Kind.COMPUTE: 1.3, Kind.IO: 2.0, Kind.PEER: 3.0}  # the most that the 30th percentile may be of the 10th
ACTIVE = 0.2  # of a bin; a process that does less is not judged
FIRST_HAND = 0.25
# A cause is named from this slowdown on. The less that backs it up, the more it takes.
THRESHOLDS: dict[Cause, float] = {"cpu": 1.2, "memory": 1.25, "io": 1.6, "peer": 1.6, "unknown": 1.6}
LEAST_SLOWDOWN = 1.1  # of the whole, where only its computing passes the threshold


class Reservoir:
    """A bounded, even sample of a value over the whole run."""

    def __init__(self) -> None:
        self._values: list[float] = []
        self._sorted: list[float] = []
        self.seen = 0

    def add(self, value: float) -> None:
        self.seen += 1
        if len(self._values) < KEPT:
            self._values.append(value)
        elif (place := random.randrange(self.seen)) < KEPT:
            self._values[place] = value
        else:
            return
        self._sorted = []

    def at(self, share: float) -> float:
        self._sorted = self._sorted or sorted(self._values)
        return self._sorted[int(share * len(self._sorted))] if self._sorted else 0.0


@dataclass
class SliceClass:
    """Slices that should take equally long."""

    kind: Kind
    is_fixed: bool
    each_s: Reservoir = field(default_factory=Reservoir)

    def usual_s(self) -> float | None:
        """None unless the slices are alike. It is a low quantile, since a disturbance may last most of the run."""
        if self.kind == Kind.IDLE or self.each_s.seen < LEAST_WINDOWS:
            return None
        is_steady = self.is_fixed or self.each_s.at(0.3) <= STEADY[self.kind] * self.each_s.at(0.1)
        return self.each_s.at(0.3) if is_steady else None


@dataclass
class Cell:
    """One process in one bin."""

    running_s: float = 0.0
    delayed_s: float = 0.0
    slices: dict[int, list[float]] = field(default_factory=lambda: defaultdict(lambda: [0.0, 0.0]))  # count, seconds


@dataclass
class Process:
    name: str
    classes: dict[int, SliceClass] = field(default_factory=dict)
    delay_shares: Reservoir = field(default_factory=Reservoir)  # a program with more threads than cores always waits


class Diagnosis(NamedTuple):
    slowdown: float
    cause: Cause | None  # None where it ran as usual
    covered_s: float
    active_s: float


def judge(process: Process, cell: Cell, has_other_load: bool, is_same_work: bool) -> Diagnosis | None:
    """`has_other_load`: other load is above its usual level. `is_same_work`: by the count of instructions."""
    ready_s = cell.running_s + cell.delayed_s
    delay = max(cell.delayed_s / ready_s - process.delay_shares.at(0.2), 0) if ready_s else 0.0
    usual_s, excess_s, sliced_s, is_fixed = _against_usual(process, cell)
    expected_s = sum(usual_s.values())
    covered_s, active_s = expected_s + sum(excess_s.values()), max(ready_s, sliced_s)
    if active_s < ACTIVE * BIN_S:
        return None
    # Waiting for a core needs no slices to show, if others have taken the core and not the program's own threads.
    by_delay = 1 / max(1 - delay * ready_s / active_s, 0.01) if has_other_load else 1.0
    slowdown = max(covered_s / expected_s, 0.01) if expected_s and covered_s >= ACTIVE * active_s else by_delay
    cause: Cause | None = "cpu"
    if slowdown != by_delay:
        delayed_s = delay * ready_s * covered_s / active_s
        # Whatever holds up one thread makes the others wait, so a first-hand cause needs only a part of the loss.
        worst = max((Kind.COMPUTE, Kind.IO), key=excess_s.__getitem__)
        if max(delayed_s, excess_s[worst]) < FIRST_HAND * excess_s[Kind.PEER]:
            cause = "peer"
        elif delayed_s < excess_s[worst] / 2:
            computing: Cause | None = "memory" if has_other_load or is_same_work else "unknown" if is_fixed else None
            cause = "io" if worst == Kind.IO else computing
    # Memory slows only the computing, which the time in I/O and in waiting would water down.
    telling = slowdown
    if cause == "memory" and slowdown >= LEAST_SLOWDOWN and usual_s[Kind.COMPUTE]:
        telling = max(slowdown, 1 + excess_s[Kind.COMPUTE] / usual_s[Kind.COMPUTE])
    if cause and telling >= THRESHOLDS[cause]:
        return Diagnosis(slowdown, cause, covered_s, active_s)
    if by_delay >= THRESHOLDS["cpu"]:
        return Diagnosis(by_delay, "cpu", covered_s, active_s)
    return Diagnosis(slowdown, None, covered_s, active_s)


def _against_usual(process: Process, cell: Cell) -> tuple[dict[Kind, float], dict[Kind, float], float, bool]:
    """By kind, the usual time of its steady slices and what they took beyond it; then the time of all its slices."""
    found = [(process.classes[key], count, seconds) for key, (count, seconds) in cell.slices.items()]
    # Sensors overlap the slices between calls, and are surer.
    is_fixed = any(of.is_fixed for of, _, _ in found)
    found = [row for row in found if row[0].is_fixed == is_fixed and row[0].kind != Kind.IDLE]
    expected_s, excess_s = dict.fromkeys(STEADY, 0.0), dict.fromkeys(STEADY, 0.0)
    for of, count, seconds in found:
        if (usual_s := of.usual_s()) is not None:
            expected_s[of.kind] += count * usual_s
            excess_s[of.kind] += seconds - count * usual_s
    return expected_s, excess_s, sum(seconds for _, _, seconds in found), is_fixed
