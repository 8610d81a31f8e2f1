"""Whether runs fail, or stall, more often in B than in A."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import betabinom, hypergeom

from unicorn.comparison.differences import Samples
from unicorn.comparison.findings import Incidents
from unicorn.data.arrays import Floats, Mask

# Where A shows no incident, they are taken to be rare: as if 0.1 of 10 earlier runs had had one.
PRIOR_INCIDENTS, PRIOR_RUNS = 0.1, 10
SURE, SUSPECT = 0.01, 0.08  # chances, if nothing had changed
BROKEN_RUNS = 3  # failures in a row are no chance, although other runs fail now and then

FAR = math.log(1.5)
FAR_MEDIAN_DEVIATIONS = 8  # about five standard deviations
LEAST_RUNS = 4  # for a side to show what is usual
LONE_RUNS, LONE_COST = 8, math.log(1.25)  # one stall in so many runs, adding less to the mean, happens on any machine
OWN_SHARE, OWN_COST = 0.2, math.log(1.5)  # several stalls may be B's own if they are so frequent, or add so much
USUAL_CHANCE, USUAL_EXCESS = 0.1, math.log(2)  # B's stalls are like A's in number, and in length


class Tally(NamedTuple):
    """Of one configuration."""

    first: int
    first_runs: int
    second: int
    second_runs: int

    @classmethod
    def of(cls, first: Mask, second: Mask) -> Tally:
        return cls(int(first.sum()), len(first), int(second.sum()), len(second))

    @property
    def has_risen(self) -> bool:
        return self.second * self.first_runs > self.first * self.second_runs

    @property
    def is_hopeless(self) -> bool:
        """Whether every run of both sides had one."""
        return self.first + self.second == self.first_runs + self.second_runs

    def finding(self, settings: Mapping[str, str], *, is_sure: bool) -> Incidents:
        return Incidents(
            settings=dict(settings),
            counts=(self.first, self.second),
            runs=(self.first_runs, self.second_runs),
            verdict="worse" if is_sure else "unknown",
        )


class Stalls(NamedTuple):
    """Of one configuration."""

    steady: Samples  # the other runs
    tally: Tally
    chance: float  # of so many in B, if nothing had changed; 1 if they are no more than a busy machine's
    are_ordinary: bool  # whether B's are such as the machine causes


def judge_failures(
    pairs: Sequence[tuple[Mapping[str, str], Tally]], everything: Tally, *, has_strayed: bool
) -> list[Incidents]:
    """The shared configurations that fail more often in B or, where only their sum shows it, that sum.

    If B `has_strayed` into configurations of its own, they might fail in A too.
    """
    pairs = [(settings, tally) for settings, tally in pairs if not tally.is_hopeless]
    tallies = [tally for _, tally in pairs]
    is_flaky = any(0 < tally.first < tally.first_runs or tally.first == tally.first_runs == 1 for tally in tallies)
    found = []
    for (settings, tally), chance in zip(pairs, _chances(tallies), strict=True):
        is_broken = not tally.first and tally.second == tally.second_runs
        if is_broken or chance < SUSPECT or (tally.has_risen and not is_flaky):
            is_sure = chance < SURE or (is_broken and (not is_flaky or tally.second >= BROKEN_RUNS))
            found.append(tally.finding(settings, is_sure=is_sure))
    if any(one.verdict == "worse" for one in found):
        return found
    chance = _overall_chance(tallies) if len(pairs) > 1 else 1.0
    if chance < SURE:
        return [_total(tallies).finding({}, is_sure=True), *found]
    if everything.second == everything.second_runs and everything.has_risen:
        return [everything.finding({}, is_sure=not everything.first or _overall_chance([everything]) < SURE)]
    if not found and chance < SUSPECT / 2:
        return [_total(tallies).finding({}, is_sure=False)]
    if not found and has_strayed and _overall_chance([everything]) < SURE:
        return [everything.finding({}, is_sure=False)]
    return found


def find_stalls(pairs: Sequence[Samples], sign: int) -> list[Stalls]:
    """Runs far worse than their own repeats. They count in every mean; what is asked here is whose they are."""
    excesses = [_excesses(pair, sign) for pair in pairs]
    tallies = [Tally.of(first > 0, second > 0) for first, second in excesses]
    longest = max(first.max() for first, _ in excesses)
    found = []
    for pair, (first, second), tally, chance in zip(pairs, excesses, tallies, _chances(tallies), strict=True):
        steady = Samples(pair.first[first == 0], pair.second[second == 0]) if tally.first or tally.second else pair
        is_usual = longest > 0 and chance >= USUAL_CHANCE and second.max() <= longest + USUAL_EXCESS
        cost = sign * (pair.centre - steady.centre)
        is_lone = tally.second == 1 and len(second) >= LONE_RUNS and cost < LONE_COST
        may_be_own = tally.second > 1 and (tally.second >= OWN_SHARE * len(second) or cost > OWN_COST)
        found.append(
            Stalls(steady, tally, chance if may_be_own else 1.0, bool(is_usual or is_lone or not tally.second))
        )
    return found


def _excesses(pair: Samples, sign: int) -> list[Floats]:
    """For each side, the logarithm of how much worse each stall is than that side's median run; 0 for other runs."""
    sides = (pair.first, pair.second)
    # A mean of many runs holds a stall more often than a mean of few, so stalls among means cannot be counted.
    if any(pair.spreads) or max(map(len, sides)) < LEAST_RUNS or min(runs.min() for runs in sides) <= 0:
        return [np.zeros(len(runs)) for runs in sides]
    losses = [sign * np.log(runs) for runs in sides]
    excesses = [loss - np.sort(loss)[(len(loss) - 1) // 2] for loss in losses]
    limit = max(FAR, FAR_MEDIAN_DEVIATIONS * float(np.median(np.abs(np.concatenate(excesses)))))
    return [np.where((excess > limit) & (len(excess) >= LEAST_RUNS), excess, 0.0) for excess in excesses]


def _total(tallies: Sequence[Tally]) -> Tally:
    return Tally(*(sum(tally[field] for tally in tallies) for field in range(len(Tally._fields))))


def _chances(tallies: Sequence[Tally]) -> list[float]:
    """For each, how often B would have so many if nothing had changed, times the number of configurations tested."""
    everything = _total(tallies)
    affected = sum(bool(tally.first or tally.second) for tally in tallies)  # Fisher's test cannot fire for the others

    def chance(tally: Tally) -> float:
        if not tally.has_risen:
            return 1.0
        rate = (everything.first + PRIOR_INCIDENTS) / (everything.first_runs - tally.first_runs + PRIOR_RUNS)
        exact = affected * _exact_chance([tally])
        return min(1.0, exact, 1.0 if tally.first else len(tallies) * _first_chance(tally, rate))

    return list(map(chance, tallies))


def _overall_chance(tallies: Sequence[Tally]) -> float:
    """The same for all together, where each configuration may have a rate of its own."""
    everything = _total(tallies)
    if not everything.has_risen:
        return 1.0
    return _exact_chance(tallies) if everything.first else _first_chance(everything, PRIOR_INCIDENTS / PRIOR_RUNS)


def _first_chance(tally: Tally, rate: float) -> float:
    """A had none here, and has them at `rate` elsewhere."""
    clean_runs = PRIOR_RUNS * (1 - rate) + tally.first_runs
    return float(betabinom.sf(tally.second - 1, tally.second_runs, PRIOR_RUNS * rate, clean_runs))


def _exact_chance(tallies: Sequence[Tally]) -> float:
    """Fisher's one-sided test, with the configurations as strata."""
    shares = np.ones(1)
    for tally in tallies:
        if count := tally.first + tally.second:
            runs = tally.first_runs + tally.second_runs
            shares = np.convolve(shares, np.exp(hypergeom.logpmf(np.arange(count + 1), runs, count, tally.second_runs)))
    return float(shares[_total(tallies).second :].sum())
