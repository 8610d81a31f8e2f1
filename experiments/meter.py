"""A baseline's only way to a system: it counts the trials, keeps them, and times the thought between them."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean
from typing import TypeAlias

import numpy as np

from experiments.systems.system import Row, System, differing

MIN_GAIN = 0.05  # of the fault's gap to the goal


class BudgetSpentError(Exception):
    pass


@dataclass(frozen=True)
class Attempt:
    """What one contender did in one run."""

    rows: list[Row]  # every trial
    answer: Row
    clock_s: list[float]  # the contender's CPU time at each trial
    blamed: list[int]  # the options that it names as root causes
    most_left: float | None = None  # the gain that it says may be left at most, in the objective's unit


class Meter:
    """The first trial is always `start`. `goal` is the loss that a repair must reach; tuning has none."""

    def __init__(self, system: System, start: Row, budget: int, seed: int, goal: float = -np.inf) -> None:
        self.start, self.budget, self.seed, self.goal = start, budget, seed, goal
        self.sizes, self.ordered = system.sizes, system.ordered
        self.rng = np.random.default_rng([seed, 1])
        self.repair = start  # what a debugger has made of the fault so far
        self.rows: list[Row] = []
        self.losses: list[float] = []
        self.events: list[list[float]] = []
        self.clock_s: list[float] = []
        self._system, self._noise = system, noise_for(seed)
        self.measure(start)

    @property
    def left(self) -> int:
        return self.budget - len(self.rows)

    def measure(self, row: Row) -> float:
        if not self.left:
            raise BudgetSpentError
        readings = self._system.observe(row, self._noise)
        self.rows.append(row)
        system = self._system
        # A peer has no other way to hear of a crash.
        self.losses.append(system.loss_of(readings[system.objective]) if readings else float(system.losses.max()))
        self.events.append([readings[name] for name in system.events] if readings else [0.0] * len(system.events))
        self.clock_s.append(time.process_time())
        return self.losses[-1]

    def sample(self, until: int) -> None:
        """Measure random configurations until so many trials are spent."""
        while len(self.rows) < until:
            self.measure(self._system.random_row(self.rng))

    def mean_loss(self, row: Row) -> float:
        """Of a row's runs, after measuring it if it has none."""
        if row not in self.rows:
            self.measure(row)
        return fmean(loss for tried, loss in zip(self.rows, self.losses, strict=True) if tried == row)

    @property
    def is_repaired(self) -> bool:
        return self.mean_loss(self.repair) <= self.goal

    def try_repair(self, row: Row) -> None:
        """Keep `row` as the repair if it meets the goal or gains enough. Keeping every gain would collect the noise."""
        margin = MIN_GAIN * (self.losses[0] - self.goal) if self.goal > -np.inf else 0
        if self.mean_loss(row) <= self.goal or self.mean_loss(row) < self.mean_loss(self.repair) - margin:
            self.repair = row

    def best(self) -> Row:
        return min(self.rows, key=self.mean_loss)

    def answer(self) -> Row:
        """The fewest changes that were seen to meet the goal, or else the best row seen."""
        meeting = [row for row in self.rows if self.mean_loss(row) <= self.goal]
        if not meeting:
            return self.best()
        return min(meeting, key=lambda row: (len(differing(row, self.start)), self.mean_loss(row)))


Baseline: TypeAlias = Callable[[Meter], None]


def noise_for(seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, 2])


def attempt(baseline: Baseline, meter: Meter) -> Attempt:
    with suppress(BudgetSpentError):
        baseline(meter)
    answer = meter.answer()
    # The answer may be a lucky random run, whose many changes are no part of the method's diagnosis.
    blamed = differing(meter.repair, meter.start) or differing(answer, meter.start)
    return Attempt(meter.rows, answer, meter.clock_s, blamed)
