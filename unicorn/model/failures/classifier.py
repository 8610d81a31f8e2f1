"""Finds the rules that best explain the failures, and other rules that the runs also allow."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.data.dataset import Dataset
from unicorn.model.failures.rules import Factor, Rule, factors_of
from unicorn.model.failures.scoring import Draft, Scorer

CLAIMED_ODDS = 50.0  # for a rule to be part of an answer
MOST_RULES = 10
MOST_CLAUSES = 4
DRAWS = 12
CLIMBS = 2 * MOST_RULES
PAIR_PRIOR = 0.15  # that a clause reads two options
KEPT_OPTIONS, KEPT_PAIRS = 24, 4  # by screening
MOST_OF_A_KIND = 1500  # good runs, and failures, that are searched


@dataclass(frozen=True)
class FailureModel:
    rules: tuple[Rule, ...]  # the likeliest
    log_odds: tuple[float, ...]  # of each, against the same list without it
    draws: tuple[tuple[Rule, ...], ...]  # plausible lists

    @classmethod
    def of(cls, dataset: Dataset, draws: int = DRAWS) -> FailureModel:
        """A function of the runs and the seed alone."""
        rows, failed = dataset.rows[~dataset.cut], dataset.failed[~dataset.cut]
        if failed.all() or not failed.any() or not (priors := _priors(factors_of(dataset.encoding))):
            return cls((), (), ((),))
        rng = np.random.default_rng([dataset.query.entropy, len(dataset)])
        sample = np.concatenate([rng.permutation(np.flatnonzero(kind))[:MOST_OF_A_KIND] for kind in (failed, ~failed)])
        scorer = Scorer(_screened(priors, rows[sample], failed[sample]), rows[sample], failed[sample])
        lists = [_climbed(scorer, [])]
        for _ in range(draws):
            lists.append(_swept(scorer, lists[-1], rng))
        plausible = tuple(tuple(_rules(scorer, drafts)) for drafts in lists[1:])
        best = _climbed(scorer, max(lists, key=scorer.score))
        if len(sample) < len(rows) and best:
            used = {clause.factor: priors[clause.factor] for rule in _rules(scorer, best) for clause in rule.clauses}
            scorer = Scorer(used, rows, failed)
            best = _climbed(scorer, [])
        odds = (scorer.score(best) - scorer.score([*best[:i], *best[i + 1 :]]) for i in range(len(best)))
        return cls(tuple(_rules(scorer, best)), tuple(odds), plausible)

    def risks(self, rows: Floats) -> Floats:
        """Draws × rows: the chance of failing because of the options. Bad luck, the same everywhere, is left out."""
        depths = {rule: rule.depth(rows) for rule in {rule for rules in self.draws for rule in rules}}
        spared = np.ones((len(self.draws), len(rows)))
        for draw, rules in zip(spared, self.draws, strict=True):
            for rule in rules:
                draw *= 1 - rule.rate * depths[rule]
        return 1 - spared

    def safety(self, rows: Floats) -> Floats:
        safety: Floats = 1 - self.risks(rows).mean(axis=0)
        return safety

    def believed(self, odds: float) -> list[Rule]:
        return [rule for rule, log_odds in zip(self.rules, self.log_odds, strict=True) if log_odds >= np.log(odds)]

    def agreement(self, rule: Rule) -> float:
        """The share of draws with a rule on the same options."""
        return float(np.mean([_columns(rule) in map(_columns, rules) for rules in self.draws]))


def _columns(rule: Rule) -> set[int]:
    return {column for clause in rule.clauses for column in clause.factor.columns}


def _priors(factors: Sequence[Factor]) -> dict[Factor, float]:
    pairs = sum(bool(factor.operator) for factor in factors)
    of_options = 1 - PAIR_PRIOR * bool(pairs)
    return {f: PAIR_PRIOR / pairs if f.operator else of_options / (len(factors) - pairs) for f in factors}


def _screened(priors: Mapping[Factor, float], rows: Floats, failed: Mask) -> Mapping[Factor, float]:
    """The factors that explain most, alone or beside the best clause. They keep their priors."""
    options, pairs = ([f for f in priors if bool(f.operator) == is_pair] for is_pair in (False, True))
    if len(options) <= KEPT_OPTIONS and len(pairs) <= KEPT_PAIRS:
        return priors
    scorer = Scorer(priors, rows, failed)
    alone = scorer.extensions([], (), [])
    if not np.isfinite(alone).any():
        return priors
    first = (int(alone.argmax()),)
    ranks = []
    for scores in (alone, scorer.extensions([], first, []), scorer.extensions([first], (), [])):
        merits = np.full(len(priors), -np.inf)
        np.maximum.at(merits, scorer.owner, scores.reshape(-1, scorer.width).max(axis=0))
        ranks.append(np.argsort(np.argsort(-merits, kind="stable")))
    rank = dict(zip(priors, np.min(ranks, axis=0).tolist(), strict=True))
    kept = [*sorted(options, key=rank.__getitem__)[:KEPT_OPTIONS], *sorted(pairs, key=rank.__getitem__)[:KEPT_PAIRS]]
    return {factor: priors[factor] for factor in kept}


def _climbed(scorer: Scorer, drafts: list[Draft]) -> list[Draft]:
    for _ in range(CLIMBS):
        if scorer.score(higher := _swept(scorer, drafts, None)) <= scorer.score(drafts) + 1e-9:
            break
        drafts = higher
    return drafts


def _swept(scorer: Scorer, drafts: Sequence[Draft], rng: np.random.Generator | None) -> list[Draft]:
    """Choose each clause again, then perhaps add one, and a rule: by posterior odds, or without `rng` the best."""

    def chosen(before: list[Draft], stem: Draft, after: Sequence[Draft]) -> Draft:
        scores = np.append(
            scorer.extensions(before, stem, after), scorer.score([*before, *filter(None, [stem]), *after])
        )
        if rng is None:
            pick = int(scores.argmax())
        else:
            odds = np.exp(scores - scores.max()).cumsum()
            pick = int(np.searchsorted(odds, rng.random() * odds[-1], side="right"))
        return stem if pick >= len(scores) - 1 else (*stem, pick)

    done: list[Draft] = []
    for place, draft in enumerate([*drafts, ()][:MOST_RULES]):
        after = drafts[place + 1 :]
        for _ in range(max(len(draft), 1)):
            draft = chosen(done, draft[1:], after)
        if 0 < len(draft) < MOST_CLAUSES:
            draft = chosen(done, draft, after)
        if draft and scorer.score([*done, draft, *after]) >= scorer.score([*done, *after]) - (np.inf if rng else 0):
            done.append(draft)
    # The surest rules go first, so that a weak one is not credited with their failures.
    return sorted(
        done, key=lambda draft: -scorer.failed[scorer.covers(draft)].mean() if scorer.covers(draft).any() else 0
    )


def _rules(scorer: Scorer, drafts: Sequence[Draft]) -> Iterator[Rule]:
    for place, (draft, (good, bad)) in enumerate(zip(drafts, scorer.tallies(drafts).tolist(), strict=False)):
        others = [*drafts[:place], *drafts[place + 1 :]]
        unexplained = (scorer.groups(others) == len(others)) | ~scorer.failed
        clauses = [
            scorer.clause(pick, unexplained & scorer.covers(tuple(other for other in draft if other != pick)))
            for pick in set(draft)
        ]
        clauses.sort(key=lambda clause: (clause.factor.columns, clause.inside))
        yield Rule(tuple(clauses), (bad + 0.5) / (bad + good + (1 if good else 0.55)))
