"""The posterior over where a history has steps.

A run's level is the sum of a few effects, and noise. Each possible effect is a column: a step in the history, a slope
along all of it, a jump of the machine's speed at one moment, or one disturbed run. A hypothesis is a set of columns,
together with how fast the machine wanders. Sizes and noise integrate out, and a beam search finds the likely sets.

Commits that no run so far tells apart share one column, and are called a stretch.

n  runs      p  columns      s  stretches      h  hypotheses      c  commits
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, stdtr

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.questions.bisect.history import CLEAR_FACTOR, Runs

# The prior.
STEP_ODDS = 0.4  # for one more step, however many there are
UNCHANGED_ODDS = 0.2  # a factor for no step at all, since somebody has seen a change
SLOPE_ODDS, JUMP_ODDS, OUTLIER_ODDS = 0.02, 0.003, 0.02  # the last two for each run
USUAL_STEP = 0.15
WANDERING, WANDERING_CHANCES = np.array([0, 0.03, 0.4]), np.array([0.8, 0.15, 0.05])  # variance a run, in the noise's
LAYOUT_SHARE = 0.2  # of the least step, by which any two builds differ

BEAM, MOST_EFFECTS, HOPELESS_NATS, NEGLIGIBLE = 96, 20, 7.0, 1e-4
NOTABLE_SHARE, NOTABLE_STEP = 0.1, 0.04  # of the gap, or of the reading: either is enough
SLIGHT_SHARE = 0.025  # of the gap: beside a manyfold change, the fast side's noise is not worth any runs
NOW, SLOPE, FIRST_STRETCH = 0, 1, 2  # columns


class Step(NamedTuple):
    stretch: int
    size: float
    chances: Floats  # s: that it lies in each stretch. They add up to the chance that it exists.


class Steps:
    def __init__(self, runs: Runs, setting: Floats) -> None:
        """Both ends need a level at this setting."""
        self.runs, self.used, history = runs, runs.at(setting), runs.history
        places, count = runs.places[self.used], len(self.used)
        seen = history.contains[np.unique(places)]
        patterns = np.ascontiguousarray(np.packbits(seen, axis=0).T)
        self.stretch_of = np.unique(patterns.view(f"V{patterns.shape[1]}").ravel(), return_inverse=True)[1]  # c
        self.sizes = np.bincount(self.stretch_of)
        order, starts = np.argsort(self.stretch_of, kind="stable"), np.cumsum(self.sizes) - self.sizes
        # c × s: the chance that a commit holds a step, if the stretch has one.
        self.holds: Floats = np.column_stack(
            [history.contains[:, own].mean(axis=1) for own in np.split(order, starts[1:])]
        )
        self.features = np.column_stack([np.ones(len(history)), history.progress, self.holds])
        self._gap = self.features[history.bad] - self.features[history.good]
        self.signs = self._gap[FIRST_STRETCH:]  # 1 where only the bad end has it, and -1 where only the good one has
        self._width, earlier = self.features.shape[1], np.triu(np.ones((count, count)), 1)[:, 1:]
        self._design = np.hstack([self.features[places], earlier, np.eye(count)])  # n × p

        levels = runs.levels[self.used]
        medians = [np.median(levels[places == place]) for place in np.unique(places)]
        self._precision = (runs.noise / max(USUAL_STEP, 0.7 * float(np.ptp(medians)))) ** 2  # of a size, in the noise's
        ago = np.arange(count)[::-1]
        layout = (LAYOUT_SHARE * runs.least_step / runs.noise) ** 2 * (places[:, None] == places)
        covariances = np.eye(count) + layout + WANDERING[:, None, None] * np.minimum.outer(ago, ago)
        self._centre = float(levels.mean())
        table = np.column_stack([self._design, (levels - self._centre) / runs.noise])
        self._grams = table.T @ np.linalg.solve(covariances, np.broadcast_to(table, (len(WANDERING), *table.shape)))
        self._log_chances = np.log(WANDERING_CHANCES) - np.linalg.slogdet(covariances)[1] / 2
        self._weigh(list(self._search()))

    def _search(self) -> Iterator[tuple[Indices, Indices, Floats]]:
        """For each number of effects, the likeliest hypotheses: their wandering, columns and log chances."""
        count, grams = len(self.used), self._grams
        stretches = np.where(np.ptp(self._design[:, FIRST_STRETCH : self._width], axis=0) > 0, self.sizes, 0)
        odds = [
            [0, SLOPE_ODDS],
            STEP_ODDS * stretches / stretches.sum(),
            [JUMP_ODDS] * (count - 1),
            [OUTLIER_ODDS] * count,
        ]
        with np.errstate(divide="ignore"):
            log_odds = np.log(np.concatenate(odds))
        labels = np.random.default_rng(0).integers(1, 2**56, len(log_odds))  # their sums tell sets apart
        wandering = np.arange(len(WANDERING))
        sets, keys = np.zeros((len(wandering), 0), np.intp), wandering.astype(np.int64)
        factors = (grams[:, NOW] / np.sqrt(grams[:, NOW, NOW, None]))[:, None]  # h × effects × p: rows of a Cholesky
        left = grams.diagonal(axis1=1, axis2=2) - factors[:, 0] ** 2  # what the effects leave of each column
        with_levels = grams[:, -1] - factors[:, 0] * factors[:, 0, -1:]
        priors = self._log_chances - np.log(grams[:, NOW, NOW]) / 2
        scores = priors - count / 2 * np.log1p(left[:, -1].clip(0))
        best = -math.inf
        while scores.max() > best - HOPELESS_NATS:
            steps = (sets < self._width).sum(axis=1)  # which could have been drawn in any order
            yield wandering, sets, scores + np.where(steps, gammaln(steps + 1), math.log(UNCHANGED_ODDS))
            if sets.shape[1] >= min(MOST_EFFECTS, count - 2):
                return
            best, pivots = max(best, float(scores.max())), left[:, :-1].clip(0) + self._precision
            grown = priors[:, None] + log_odds - np.log(pivots / self._precision) / 2
            np.put_along_axis(grown, sets, -np.inf, axis=1)
            scores = (grown - count / 2 * np.log1p((left[:, -1:] - with_levels[:, :-1] ** 2 / pivots).clip(0))).ravel()
            top = np.argpartition(-scores, min(3 * BEAM, len(scores) - 1))[: 3 * BEAM]
            top = top[np.isfinite(scores[top])]
            top = top[np.unique(keys[top // len(labels)] + labels[top % len(labels)], return_index=True)[1]]
            top = top[np.argsort(-scores[top])[:BEAM]]
            parent, column = np.divmod(top, len(labels))
            wandering, scores, priors = wandering[parent], scores[top], grown[parent, column]
            sets, keys = np.column_stack([sets[parent], column]), keys[parent] + labels[column]
            row = grams[wandering, column] - np.einsum("he,hep->hp", factors[parent, :, column], factors[parent])
            row /= np.sqrt(pivots[parent, column])[:, None]
            factors = np.concatenate([factors[parent], row[:, None]], axis=1)
            left, with_levels = left[parent] - row**2, with_levels[parent] - row * row[:, -1:]

    def _weigh(self, found: list[tuple[Indices, Indices, Floats]]) -> None:
        """Each hypothesis that counts: its weight, and the size and error of each effect and of the whole gap."""
        best, parts, columns = max(scores.max() for *_, scores in found), [], self._design.shape[1]
        for wandering, sets, scores in found:
            kept = np.flatnonzero(scores - best > math.log(NEGLIGIBLE))
            wandering, own = wandering[kept, None], np.column_stack([np.full(len(kept), NOW), sets[kept]])
            grams = self._grams[wandering[:, None], own[:, :, None], own[:, None]]
            inverse = np.linalg.inv(grams + self._precision * np.diag(np.arange(own.shape[1]) > 0))
            sizes = np.einsum("hef,hf->he", inverse, moments := self._grams[wandering, own, -1])
            variance = self._variance(self._grams[wandering[:, 0], -1, -1] - (sizes * moments).sum(axis=1))
            means, errors = np.zeros((2, len(kept), columns))
            np.put_along_axis(means, own, sizes * self.runs.noise, axis=1)
            np.put_along_axis(errors, own, np.sqrt(inverse.diagonal(axis1=1, axis2=2).clip(0) * variance[:, None]), 1)
            gap = np.append(self._gap, np.zeros(columns - self._width))[own]
            gap_errors = np.sqrt(np.einsum("he,hef,hf->h", gap, inverse, gap).clip(0) * variance)
            parts.append((np.exp(scores[kept] - best), wandering[:, 0], means, errors, gap_errors))
        weights, self._wandering, self._means, self._errors, self._gap_errors = map(
            np.concatenate, zip(*parts, strict=True)
        )
        self._weights, self._likeliest = weights / weights.sum(), int(weights.argmax())
        self._gaps = self._means[:, : self._width] @ self._gap
        self._steps = self._means[:, FIRST_STRETCH : self._width]  # h × s

    def _variance(self, unexplained: Floats) -> Floats:
        """Of the noise. The first estimate counts as one run."""
        variance: Floats = (1 + unexplained.clip(0)) * self.runs.noise**2 / len(self.used)
        return variance

    def _exceeds(self, means: Floats, errors: Floats, size: float) -> Floats:
        chances, is_there = np.zeros(means.shape), errors > 0
        for side in (-1, 1):
            chances[is_there] += stdtr(len(self.used), (side * means[is_there] - size) / errors[is_there])
        return chances

    def chance_of_gap(self, size: float) -> float:
        """That the two ends differ by more."""
        return float(self._weights @ self._exceeds(self._gaps, self._gap_errors, size))

    @property
    def chance_of_slope(self) -> float:
        """That much of the gap builds up over many commits."""
        return float(self._weights @ (np.abs(self._means[:, SLOPE]) > 2 * NOTABLE_SHARE * np.abs(self._gaps)))

    @property
    def notable_step(self) -> float:
        """A smaller one is not named."""
        gap = abs(float(self._gaps[self._likeliest]))
        return max(self.runs.least_step, min(NOTABLE_SHARE * gap, NOTABLE_STEP), SLIGHT_SHARE * gap)

    @cached_property
    def found(self) -> list[Step]:
        """The likeliest hypothesis's steps that matter. In another, the nearest step of like size stands for each."""
        sizes, steps = self._steps[self._likeliest], []
        own = np.flatnonzero((np.abs(sizes) >= self.notable_step) & (self.signs != 0))
        for stretch in own.tolist():
            is_alike = (self._steps / sizes[stretch] > 0.4) & (self.signs != 0)
            is_alike[:, own[own != stretch]] = False
            distances = np.abs(self.holds - self.holds[:, [stretch]]).sum(axis=0)
            nearest = np.where(is_alike, distances, np.inf).argmin(axis=1)
            chances = np.bincount(nearest, self._weights * is_alike.any(axis=1), len(sizes)).astype(float)
            steps.append(Step(stretch, float(sizes[stretch]), chances))
        return steps

    @property
    def chance_of_more(self) -> float:
        """That a step which matters lies in none of the stretches that were found."""
        others = self.signs != 0
        others[[step.stretch for step in self.found]] = False
        size = CLEAR_FACTOR * max(self.notable_step, min(self.runs.noise, NOTABLE_STEP))
        errors = self._errors[:, FIRST_STRETCH : self._width]
        return float(self._weights @ self._exceeds(self._steps * others, errors * others, size).max(axis=1))

    def disagreement(self) -> Floats:
        """For each commit, the variance between the hypotheses' levels for it now: what one run of it can tell."""
        means = self._means[:, : self._width]
        centred = means - self._weights @ means
        between = ((self.features @ (centred.T * self._weights) @ centred) * self.features).sum(axis=1)
        within = (self.holds * (1 - self.holds)) @ (self._weights @ self._steps**2 * (self.signs != 0))
        variances: Floats = within + between
        return variances

    def members(self, stretch: int) -> Indices:
        return np.flatnonzero(self.stretch_of == stretch)

    def divides(self, stretch: int) -> Mask:
        """The commits whose runs would tell some of the stretch's from others."""
        return (self.holds[:, stretch] > 0) & (self.holds[:, stretch] < 1)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """Of the coefficients of `features`, by the likeliest hypothesis. Small steps may hide in any other stretch."""
        gram, precisions = self._grams[self._wandering[self._likeliest]], np.full(self._design.shape[1], np.inf)
        hidden = self.runs.sought_step**2 * self.sizes / self.sizes.sum()
        precisions[FIRST_STRETCH : self._width] = self.runs.noise**2 / hidden
        precisions[self._errors[self._likeliest] > 0], precisions[NOW] = self._precision, 0
        own = np.flatnonzero(np.isfinite(precisions))
        lower = np.linalg.cholesky(gram[np.ix_(own, own)] + np.diag(precisions[own]))
        whitened, freedom = np.linalg.solve(lower, gram[own, -1]), len(self.used)
        variance = self._variance(gram[-1, -1] - whitened @ whitened) * freedom / rng.chisquare(freedom, count)
        scores = whitened[:, None] * self.runs.noise + rng.normal(size=(len(own), count)) * np.sqrt(variance)
        draws = np.zeros((count, len(precisions)))
        draws[:, own] = np.linalg.solve(lower.T, scores).T
        draws[:, NOW] += self._centre
        return draws[:, : self._width]
