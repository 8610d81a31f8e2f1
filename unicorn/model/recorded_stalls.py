"""The stalls that settings own in a table.

A model of logarithms takes a setting that stalls one run in four for a noisy one, and loses every other effect in that
noise. So its stalls are spread over its rows, as in a campaign. Nothing can be run again here, and rows differ in their
context, so the rows themselves must show that the stalls come by chance.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.data.dataset import Dataset
from unicorn.data.design import Design
from unicorn.data.encoding import keys
from unicorn.data.lapses import owners
from unicorn.data.repeats import FAR, robust_deviation
from unicorn.data.stalls import LEAST_RUNS, MOST_SLOWDOWN, RIDGE, SURPRISING, Stalls
from unicorn.model.failures.classifier import FailureModel
from unicorn.model.failures.rules import Rule

USUAL_QUANTILE, REWEIGHTINGS, MOST_FITTED = 0.25, 15, 2000
GAP = 0.35, 0.6  # of the usual stall's size
OWNING_ODDS = 20.0
LEAST_REPEATED, LEAST_SINGLE = 2, 10  # stalls that show chance at work: beside good repeats, or without any
ROWS_A_FEATURE = 3  # with fewer, a forest that finds no pattern shows nothing
MOST_RATE = 0.75  # beyond it, the setting is simply slow
PREDICTABLE = 0.75  # the area under the ROC curve at which the options, and not chance, pick the slow rows
RELATED = 0.01  # the chance below which stalls go with a context, or with time
MOVED = 4.0  # standard errors, for another reading to share in the stalls


@dataclass(frozen=True)
class RecordedStalls(Stalls):
    owner: Rule | None  # None where the rows are too few to name a condition

    def covers(self, dataset: Dataset, rows: Floats) -> Mask:
        if self.owner is not None:
            return self.owner.covers(rows)
        own = set(keys(dataset.rows[self.runs]))
        return np.array([key in own for key in keys(rows)], bool)


def with_stalls_spread(dataset: Dataset) -> Dataset:
    """A table with each setting's stalls spread over its rows. Any other dataset as it is."""
    for objective in dataset.query.objectives if dataset.is_table else ():
        for stalls in list(_find(dataset, objective)):
            dataset = dataset.with_stalls(stalls)
    return dataset


def as_recorded(dataset: Dataset) -> Dataset:
    """A table with each stall in the row that had it."""
    if not (dataset.is_table and dataset.stalls):
        return dataset
    return replace(dataset, readings={**dataset.readings, **dataset.measured}, stalls=(), measured={})


def _find(dataset: Dataset, objective: str) -> Iterator[RecordedStalls]:
    losses = dataset.losses(objective)
    if len(runs := np.flatnonzero(np.isfinite(losses))) < LEAST_RUNS:
        return
    rng = np.random.default_rng(dataset.query.entropy)
    features = Design.of(dataset, list(filter(dataset.has, dataset.context)), runs).features
    excess = _above_the_usual(features, losses[runs], rng)
    deviation = robust_deviation(excess)
    if (is_slow := excess > max(FAR, SURPRISING * deviation)).sum() < LEAST_REPEATED:
        return
    # A misfit leaves rows at every distance, and stalls leave a gap.
    sizes = excess / np.median(excess[is_slow])
    is_slow &= sizes > GAP[0]
    if is_slow.sum() < 3 * ((sizes > GAP[0]) & (sizes < GAP[1])).sum():
        return
    for owned, rule in _owners(dataset, dataset.rows[runs], is_slow, excess > math.log(MOST_SLOWDOWN)):
        is_mixed = 0 < is_slow[owned].sum() <= MOST_RATE * owned.sum()
        if is_mixed and _is_by_chance(dataset, runs[owned], is_slow[owned], features[owned], rng):
            shared = _excesses(dataset, objective, runs, features, ~is_slow, owned & is_slow)
            yield RecordedStalls(runs[owned], runs[owned & is_slow], shared, rule)


def _owners(dataset: Dataset, rows: Floats, is_slow: Mask, is_severe: Mask) -> Iterator[tuple[Mask, Rule | None]]:
    """Disjoint sets of rows. Rules can join options, and a campaign's test of ownership needs fewer rows."""
    ones = {name: np.ones(len(rows)) for name in dataset.query.objectives}
    marked = Dataset.of_table(dataset.query, rows, ones, np.where(is_slow, "failed", "ok"), {})
    is_free = np.ones(len(rows), bool)
    for rule in FailureModel.of(marked).believed(OWNING_ODDS):
        yield is_free & rule.covers(rows), rule
        is_free &= ~rule.covers(rows)
    free = np.flatnonzero(is_free)
    for owned in owners(dataset.encoding, rows[free], is_slow[free], is_severe[free]):
        if owned.all() or (is_slow[free] & ~owned).sum() > (is_slow[free] & owned).sum() / 2:
            return  # most settings have them
        yield np.isin(np.arange(len(rows)), free[owned]), None


def _ridge(features: Floats, values: Floats, weights: Floats) -> tuple[Floats, float]:
    """Slopes and intercept."""
    centre, level = np.average(features, axis=0, weights=weights), float(np.average(values, weights=weights))
    weighted = (features - centre).T * weights / weights.mean()
    slopes = np.linalg.solve(weighted @ (features - centre) + RIDGE * np.eye(len(centre)), weighted @ (values - level))
    return slopes, level - float(centre @ slopes)


def _above_the_usual(features: Floats, losses: Floats, rng: np.random.Generator) -> Floats:
    """Against an additive fit of a low quantile, which stalls do not move."""
    some = rng.permutation(len(losses))[:MOST_FITTED]
    weights = np.ones(len(some))
    for _ in range(REWEIGHTINGS):
        slopes, intercept = _ridge(features[some], losses[some], weights)
        errors = losses[some] - features[some] @ slopes - intercept
        weights = np.where(errors > 0, USUAL_QUANTILE, 1 - USUAL_QUANTILE) / np.maximum(np.abs(errors), FAR / 10)
    excess: Floats = losses - features @ slopes - intercept
    return excess


def _is_by_chance(dataset: Dataset, runs: Indices, is_slow: Mask, features: Floats, rng: np.random.Generator) -> bool:
    """Whether neither the context, the time nor further options tell which of a setting's rows are the slow ones."""
    rivals = [(dataset.readings[name][runs], name in dataset.categories) for name in dataset.context]
    if len(dataset.numbers):
        rivals.append((runs * 1.0, False))
    if any(_goes_with(is_slow, values, is_word) for values, is_word in rivals):
        return False
    configurations = np.unique(dataset.rows[runs], axis=0, return_inverse=True)[1].ravel()
    counts, slow_counts = np.bincount(configurations), np.bincount(configurations, is_slow)
    refuted = slow_counts[slow_counts < counts].sum()
    if refuted >= max(LEAST_REPEATED, is_slow.sum() / 2):
        return True
    if is_slow.sum() < LEAST_SINGLE or len(runs) < ROWS_A_FEATURE * features.shape[1]:
        return False
    from sklearn.ensemble import RandomForestClassifier  # slow to import, and seldom needed
    from sklearn.metrics import roc_auc_score

    some = np.concatenate([rng.permutation(np.flatnonzero(kind))[: MOST_FITTED // 2] for kind in (is_slow, ~is_slow)])
    forest = RandomForestClassifier(64, min_samples_leaf=2, max_features=0.5, oob_score=True, random_state=0)
    guesses = forest.fit(features[some], is_slow[some]).oob_decision_function_[:, 1]
    return bool(roc_auc_score(is_slow[some], guesses) < PREDICTABLE)


def _goes_with(is_slow: Mask, values: Floats, is_word: bool) -> bool:
    from scipy.stats import chi2_contingency  # slow to import, and seldom needed

    if not (is_known := np.isfinite(values)).any():
        return False
    values, is_slow = values[is_known], is_slow[is_known]
    levels = values if is_word else np.searchsorted(np.quantile(values, [0.25, 0.5, 0.75]), values)
    levels = np.unique(levels, return_inverse=True)[1]
    counts = np.array([np.bincount(levels, is_slow), np.bincount(levels, ~is_slow)])
    return bool(counts.any(axis=1).all() and chi2_contingency(counts).pvalue < RELATED)


def _excesses(
    dataset: Dataset, objective: str, runs: Indices, features: Floats, is_ordinary: Mask, is_stalled: Mask
) -> dict[str, Floats]:
    """How far each stalled row lay from the usual, in the objective and in every reading that moved with it."""
    found: dict[str, Floats] = {}
    for name in filter(dataset.has, (*dataset.query.objectives, *dataset.events)):
        scale, values = dataset.scale(name), dataset.readings[name][runs]
        if not (is_fitted := is_ordinary & np.isfinite(values)).any():
            continue
        scores = scale.scores(values)
        slopes, intercept = _ridge(features[is_fitted], scores[is_fitted], np.ones(is_fitted.sum()))
        usual = features @ slopes + intercept
        errors = np.nan_to_num(scores - usual)
        shift = abs(errors[is_stalled].mean()) * math.sqrt(is_stalled.sum())
        if name == objective or shift > MOVED * errors[is_fitted].std() + 1e-9:
            found[name] = np.nan_to_num(values - scale.raw(usual))[is_stalled]
    return found
