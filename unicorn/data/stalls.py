"""Runs that were far worse than their configuration usually is: which count as a setting's cost, and which do not.

A loss is the logarithm of an objective, signed so that lower is better; NaN where a run has none.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.data.lapses import owners
from unicorn.data.repeats import FAR, refuted, robust_deviation
from unicorn.query.builtin_readings import OTHER_LOAD, STEAL, SURROUNDINGS_UNITS

if TYPE_CHECKING:
    from unicorn.data.dataset import Dataset

RECHECK = "recheck"  # the purpose of a second try of a suspect run
MOST_SLOWDOWN = 4.0  # that other work commonly causes
BUSY_SHARE, STOLEN_SHARE = 0.25, 0.1  # of the cores' time
SHORT_RUN_S = 0.1  # the kernel counts load in ticks of 10 ms

LEAST_RUNS = 12  # for a fit that can find a run surprising
SURPRISING = 5.0  # robust standard deviations
KEPT_SHARE = 0.7
TRIMMINGS = 4
RIDGE = 0.3
STAND_INS = 3


@dataclass(frozen=True)
class Stalls:
    """The stalls of one owner."""

    runs: Indices  # all the owner's
    stalled: Indices
    excess: Mapping[str, Floats]  # by reading: how far each stalled run lay from the usual

    def spread(self, name: str, values: Floats) -> Floats:
        """Over all the owner's runs, so that each shows what the setting costs on average.

        A stall adds time, whatever a run would have taken. From a rate it takes a share, so that none falls below zero.
        """
        spread, shift = values.copy(), self.excess[name].sum() / len(self.runs)
        spread[self.stalled] -= self.excess[name]
        usual = spread[self.runs][np.isfinite(spread[self.runs])]
        is_share = usual.size and 0 < -shift < usual.mean()
        spread[self.runs] += spread[self.runs] * shift / usual.mean() if is_share else shift
        return spread

    def error(self, name: str) -> float:
        """The standard error of what they add to a reading. It is mostly that of how often they come."""
        each = np.append(self.excess.get(name, []), np.zeros(len(self.runs) - len(self.stalled)))
        return float(each.std(ddof=1)) / math.sqrt(len(each)) if len(each) > 1 else 0.0


def assign_stalls(dataset: Dataset) -> tuple[list[Stalls], Mask]:
    """The stalls that settings own, and the runs to set aside. `dataset` holds the readings as they were measured."""
    losses = [dataset.losses(name) for name in dataset.query.objectives]
    proven = np.zeros(len(dataset), bool)
    for each in losses:
        proven |= refuted(each, dataset.groups.values())
    if not proven.any():
        return [], proven
    ordinary, slowdowns = dataset.ok & ~proven, np.ones(len(dataset))
    usual: dict[int, Indices] = {}  # for each stalled run, the runs that show what it would have given
    for run in np.flatnonzero(proven).tolist():
        own = dataset.runs_of(dataset.rows[run])
        if len(repeats := own[ordinary[own]]) and run > ordinary.argmax():  # until then, the system was warming up
            slowdowns[run] = np.exp(np.nanmax([each[run] - each[repeats].mean() for each in losses]))
            if not _was_crowded(dataset.readings, run, repeats, slowdowns[run]):
                usual[run] = repeats
    # Once repeats have proved severe stalls, or milder ones more often than not, a surprise of that size is one too.
    is_severe = slowdowns[list(usual)].min(initial=np.inf) > MOST_SLOWDOWN
    if usual and (is_severe or len(usual) >= false_alarms(dataset, proven)):
        for each in losses:
            excess = surprises(dataset, np.where(proven, math.nan, each))
            least, expected = math.log(slowdowns[list(usual)].min()) / 2, each - excess
            for run in np.flatnonzero(excess > least).tolist():
                distances = np.where(ordinary & (excess == 0), np.abs(each - expected[run]), np.inf)
                usual[run], slowdowns[run] = np.argsort(distances)[:STAND_INS], math.exp(excess[run])
    stalled = np.isin(np.arange(len(dataset)), list(usual))
    runs, found = np.flatnonzero(ordinary | stalled), []
    names = [name for name in dataset.readings if name not in (*dataset.context, *SURROUNDINGS_UNITS)]
    for owned in owners(dataset.encoding, dataset.rows[runs], stalled[runs], slowdowns[runs] > MOST_SLOWDOWN):
        its = runs[owned & stalled[runs]]
        found.append(Stalls(runs[owned], its, {name: _excess(dataset.readings[name], its, usual) for name in names}))
        proven[its] = False
    return found, proven


def _excess(values: Floats, stalled: Indices, usual: Mapping[int, Indices]) -> Floats:
    excess: Floats = np.nan_to_num([values[run] - values[usual[run]].mean() for run in stalled.tolist()])
    return excess


def false_alarms(dataset: Dataset, lapsed: Mask) -> int:
    """The configurations whose good runs were tried again, and showed nothing."""
    groups = (dataset.runs_of(row) for row in np.unique(dataset.rows[dataset.purpose == RECHECK], axis=0))
    return sum(len(runs) > 1 and not lapsed[runs].any() and bool(dataset.ended_well[runs].all()) for runs in groups)


def far_worse(dataset: Dataset, losses: Floats) -> Floats:
    """How much worse each run is than the others let one expect; zero unless that is much.

    A flexible model would explain many stalls away, so this one adds up the options' effects, and is fitted to the
    better part of the runs.
    """
    runs, excess = np.flatnonzero(np.isfinite(losses)), np.zeros(len(losses))
    if len(runs) < LEAST_RUNS:
        return excess
    features = dataset.encoding.features(dataset.rows[runs])
    errors: Floats = losses[runs] - np.median(losses[runs])
    for _ in range(TRIMMINGS):
        kept = errors <= max(float(np.quantile(errors, KEPT_SHARE)), FAR)
        errors = _left_out_errors(features, losses[runs], kept)
    deviation = robust_deviation(errors[kept])
    excess[runs] = np.where(errors > max(FAR, SURPRISING * deviation), errors, 0)
    return excess


def surprises(dataset: Dataset, losses: Floats) -> Floats:
    """As `far_worse`, where repeats leave open whether it was chance."""
    excess = far_worse(dataset, losses)
    for run in np.flatnonzero(excess).tolist():
        own = dataset.runs_of(dataset.rows[run])
        # A large stall comes twice in a row too often for one repeat to settle it.
        if len(own) > (2 if excess[run] > 2 * FAR else 1) or not excess[own].all():
            excess[own] = 0
    return excess


def _left_out_errors(features: Floats, losses: Floats, kept: Mask) -> Floats:
    """Of a ridge regression on the `kept` runs."""
    features, losses = features - features[kept].mean(axis=0), losses - losses[kept].mean()
    own = features[kept]
    if len(own) < own.shape[1]:  # the same, by the smaller of the two systems
        weights = np.linalg.solve(own @ own.T + RIDGE * np.eye(len(own)), own @ features.T).T
    else:
        weights = features @ np.linalg.solve(own.T @ own + RIDGE * np.eye(own.shape[1]), own.T)
    errors: Floats = losses - weights @ losses[kept]
    errors[kept] /= 1 - weights[kept, np.arange(len(own))]
    return errors


def _was_crowded(readings: Mapping[str, Floats], run: int, repeats: Indices, slowdown: float) -> bool:
    """Whether the machine's own readings show other work that accounts for a run's `slowdown` against its repeats."""

    def usual(name: str) -> float:
        return float(np.median(readings[name][repeats])) if name in readings else math.nan

    def rise(name: str) -> float:
        return float(readings[name][run]) - usual(name) if name in readings else math.nan

    lost_s = rise("wall_time")
    waited = rise("scheduler_delay") > lost_s / 2 > max(rise("cpu_time"), 0)  # for a core, with no more work to do
    is_busy = usual("wall_time") >= SHORT_RUN_S and (rise(OTHER_LOAD) >= BUSY_SHARE or rise(STEAL) >= STOLEN_SHARE)
    return (waited and 2 * lost_s >= (slowdown - 1) * usual("wall_time")) or (is_busy and slowdown <= MOST_SLOWDOWN)
