"""The verdict on one objective, from the runs that both sides made."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from unicorn.comparison.differences import Difference, Samples, differences, gap_of, mean_difference
from unicorn.comparison.findings import Change, Shift, Verdict
from unicorn.comparison.incidents import find_stalls
from unicorn.data.arrays import Floats
from unicorn.model.noise import Level
from unicorn.results import Basis

FALSE_ALARMS = 0.01  # the chance of `worse` where nothing has changed, over all tests together
SUSPICION = 0.04  # a loss so unlikely by chance does not pass, if it is also notable
NOTABLE = 0.03  # beyond the tolerance
# For a pass, the runs must rule out a loss this far beyond the tolerance. The largest of many errors is larger, so
# the bar is lower for one configuration among many.
LARGE, LARGER_EACH_TENFOLD = 0.25, 0.1
MISSES = 0.05  # the chance that they do so wrongly
_LARGEST_EXPONENT = 50


@dataclass(frozen=True)
class Gate:
    """The test that a difference has to pass: one of `count` that together have `share` of the error rates."""

    sign: int  # 1 where more is worse
    tolerance: float
    share: float
    count: int = 1
    is_ratio: bool = True

    @property
    def margin(self) -> float:
        """The tolerance, as a difference."""
        if not self.is_ratio:
            return self.tolerance
        return math.log1p(self.tolerance) if self.sign > 0 else -math.log(max(1 - self.tolerance, math.ulp(0)))

    def exceeds(self, centre: float) -> bool:
        return self.sign * centre > self.margin + 1e-12

    def is_worse(self, level: Level, chance: float = FALSE_ALARMS) -> bool:
        """Surely worse, and by more than the largest of `count` losses right at the tolerance tends to be."""
        loss = level.signed(self.sign)
        return (
            self.exceeds(level.centre)
            and loss.chance_below(0) < chance * self.share / self.count
            and loss.chance_below(self.margin) < 0.5 / self.count
        )

    def passes(self, found: Difference) -> bool:
        loss = found.level.signed(self.sign)
        if found.is_blind and not self.exceeds(found.level.centre):
            return True
        is_notable = loss.centre > self.margin + NOTABLE or not found.is_repeated
        if is_notable and self.is_worse(found.level, SUSPICION):
            return False
        large = math.log1p(LARGE + LARGER_EACH_TENFOLD * math.log10(self.count))
        return loss.chance_below(self.margin + large) > 1 - MISSES

    def verdict(self, mean: Difference, steady: Difference, *, are_stalls_ordinary: bool) -> Verdict:
        """Stalls blur the mean, so the other runs have a say where the mean agrees with them."""
        if self.is_worse(mean.own) or (self.exceeds(mean.level.centre) and self.is_worse(steady.own)):
            return "worse"
        if self.is_worse(steady.own):  # a stall in A hides the loss, unless A has them all the time
            is_repaid = mean.level.signed(self.sign).chance_below(self.margin) > 1 - MISSES
            return "same" if is_repaid else "unknown"
        return "same" if self.passes(mean) or (are_stalls_ordinary and self.passes(steady)) else "unknown"

    def overall_verdict(self, mean: Difference, steady: Difference, *, are_stalls_ordinary: bool = True) -> Verdict:
        verdict = self.verdict(mean, steady, are_stalls_ordinary=are_stalls_ordinary)
        return "better" if verdict == "same" and self.is_worse(mean.own.signed(-1)) else verdict


def judge(
    name: str, gate: Gate, pairs: Sequence[tuple[Mapping[str, str], Samples]], others: Sequence[Floats] | None = None
) -> Shift:
    """`pairs` are the shared configurations, each with its settings.

    Where the sides are samples of one system's configurations, `others` are the runs of the unshared ones. The mean
    then has to rule out a large loss, and not every single configuration.
    """
    if not pairs:
        return Shift(objective=name, verdict="unknown")
    samples = [pair for _, pair in pairs]
    stalls = find_stalls(samples, gate.sign)
    means = differences(samples, gate.sign, others or ())
    has_stalls = any(own.steady is not pair for own, pair in zip(stalls, samples, strict=True))
    steady = differences([own.steady for own in stalls], gate.sign, others or ()) if has_stalls else means
    share = gate.share / (2 if len(pairs) > 1 else 1)  # the other half goes to the mean of them all

    listed: dict[Verdict, list[Change]] = {"worse": [], "unknown": []}
    stalling = []
    for (settings, pair), own, mean, calm in zip(pairs, stalls, means, steady, strict=True):
        test = replace(gate, share=share, count=len(pairs), is_ratio=pair.is_ratio)
        verdict = test.verdict(mean, calm, are_stalls_ordinary=own.are_ordinary)
        stalls_more = test.exceeds(pair.centre) and own.chance < FALSE_ALARMS * gate.share
        if stalls_more or test.is_worse(gap_of(pair)):
            verdict = "worse"
        elif verdict == "unknown" and others is not None and not test.is_worse(mean.level, SUSPICION):
            continue
        if verdict in listed:
            change = change_of(name, mean.cautious, None if pair.is_ratio else pair.size)
            listed[verdict].append(change.model_copy(update={"settings": dict(settings)}))
            if own.tally.has_risen:
                stalling.append(own.tally.finding(settings, is_sure=stalls_more))

    # The mean of the ratios or, if no configuration has one, of the differences.
    test = replace(gate, share=share, is_ratio=any(pair.is_ratio for pair in samples))
    counted = [place for place, pair in enumerate(samples) if pair.is_ratio == test.is_ratio]
    sizes = np.array([1.0 if test.is_ratio else samples[place].size for place in counted])
    freedom = sum(samples[place].variance.freedom for place in counted)
    mean, calm = (
        mean_difference([found[place] for place in counted], sizes / sizes.sum(), freedom) for found in (means, steady)
    )
    verdict = test.overall_verdict(mean, calm, are_stalls_ordinary=all(own.are_ordinary for own in stalls))
    overall = change_of(name, mean.cautious, None if test.is_ratio else float(sizes.mean()))
    if listed["worse"] or (listed["unknown"] and verdict != "worse"):
        verdict = "worse" if listed["worse"] else "unknown"
    worse, unknown = (
        tuple(sorted(changes, key=lambda change: (change.relative, -abs(change.value)))) if len(pairs) > 1 else ()
        for changes in listed.values()
    )
    return Shift(objective=name, verdict=verdict, overall=overall, worse=worse, unknown=unknown, stalls=tuple(stalling))


def change_of(name: str, level: Level, size: float | None, basis: Basis = "measured") -> Change:
    """`size` is what the difference is relative to; None for the logarithm of a ratio."""
    numbers = np.array([level.centre, *level.bounds()])
    value, low, high = (np.expm1(np.minimum(numbers, _LARGEST_EXPONENT)) if size is None else numbers * size).tolist()
    return Change(reading=name, value=value, interval=(low, high), relative=size is None, basis=basis)
