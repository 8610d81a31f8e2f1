"""A causal order over the readings, and a first guess at each one's parents.

Best-order score search (Andrews et al., NeurIPS 2023) with an extended BIC. It reads the data only through one
covariance matrix, so its cost hardly depends on the number of runs.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.design import Design
from unicorn.graph.admg import causes_first
from unicorn.graph.rules import Rules

MOST_TERMS = 14
MOST_PASSES = 4
MANY_READINGS = 100  # a pass costs their square
SMOOTH_FEATURES = 4  # of an ordered option; the rest are wiggles that a screen does not need
EXACT_FIT = 1e-7


@dataclass
class _Branch:
    """One regression in a tree of forward selections, with the terms that would improve it, best first."""

    terms: tuple[int, ...]
    gains: list[int]
    children: dict[int, _Branch] = field(default_factory=dict)
    pruned: tuple[float, tuple[int, ...]] | None = None


class _Choice(NamedTuple):
    score: float  # lower is better
    terms: tuple[int, ...]
    taken: set[str]  # the choice stands as long as these are on offer,
    refused: set[str]  # and these are not


class _Selector:
    """Forward selection, then backward pruning, of one reading's terms. Every regression is remembered."""

    def __init__(self, correlation: Floats, runs: int, target: int, barred: list[int], owners: Sequence[str]) -> None:
        self._correlation, self._runs, self._target, self._barred = correlation, runs, target, barred
        self._owners = owners
        self._penalty = math.log(runs) + math.log(len(correlation))
        self._most = min(MOST_TERMS, runs // 4)
        self._root = self._branch(())
        self._last: _Choice | None = None

    def select(self, later: Set[str]) -> _Choice:
        """The best terms where the variables in `later` are not on offer."""
        if (last := self._last) and last.refused <= later and last.taken.isdisjoint(later):
            return last
        branch, owners, refused = self._root, self._owners, set()
        while True:
            for term in branch.gains:
                if owners[term] not in later:
                    break
                refused.add(owners[term])
            else:
                break
            if term not in branch.children:
                branch.children[term] = self._branch((*branch.terms, term))
            branch = branch.children[term]
        if branch.pruned is None:
            branch.pruned = self._prune(list(branch.terms))
        self._last = _Choice(*branch.pruned, {owners[term] for term in branch.terms}, refused)
        return self._last

    def _branch(self, terms: tuple[int, ...]) -> _Branch:
        if len(terms) >= self._most:
            return _Branch(terms, [])
        shared, variances = self._correlation[self._target], np.ones(len(self._correlation))
        if terms:
            known = self._correlation[list(terms)]
            weights = np.linalg.inv(known[:, terms]) @ known
            shared, variances = shared - weights[:, self._target] @ known, 1 - (weights * known).sum(axis=0)
        left = variances[self._target]
        if left < EXACT_FIT:
            return _Branch(terms, [])
        explained = shared**2 / (np.maximum(variances, EXACT_FIT) * left) * (variances > 10 * EXACT_FIT)
        explained[self._barred] = 0
        # Half the penalty lets in a term that pays only together with the next; pruning applies all of it.
        useful = np.flatnonzero(explained > -math.expm1(-self._penalty / 2 / (self._runs - len(terms) - 2)))
        return _Branch(terms, useful[np.argsort(-explained[useful])].tolist())

    def _prune(self, terms: list[int]) -> tuple[float, tuple[int, ...]]:
        while terms:
            inverse = np.linalg.inv(self._correlation[np.ix_(terms, terms)])
            shared = self._correlation[self._target, terms]
            weights = inverse @ shared
            left = max(1 - float(weights @ shared), EXACT_FIT)
            losses = weights**2 / inverse.diagonal()
            weakest = int(losses.argmin())
            if (self._runs - len(terms) - 1) * math.log1p(max(losses[weakest], 0) / left) > self._penalty:
                freedom = (self._runs - 1) / (self._runs - len(terms) - 1)
                return self._runs * math.log(left * freedom) + self._penalty * len(terms), tuple(terms)
            del terms[weakest]
        return 0.0, ()


def find_order(design: Design, readings: Sequence[str], rules: Rules) -> dict[str, tuple[str, ...]]:
    """Each reading's parents, causes first. The search within each tier starts from the order given."""
    order = list(causes_first(sorted(readings, key=rules.tier.__getitem__), rules.required))
    owners, columns = _terms(design, [*design.options, *order])
    centred = design.features[:, columns] - design.features[:, columns].mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
    correlation = centred.T @ centred
    np.fill_diagonal(correlation, 1.0)
    selectors = {}
    for name in order:
        barred = [term for term, owner in enumerate(owners) if not rules.allows(owner, name)]
        selectors[name] = _Selector(correlation, len(centred), owners.index(name), barred, owners)
    for _ in range(MOST_PASSES if len(order) < MANY_READINGS else 2):
        before = list(order)
        for name in before:
            _move_to_best_place(name, order, selectors, rules)
        if order == before:
            break
    return {
        name: tuple(dict.fromkeys(owners[term] for term in selectors[name].select(set(order[place:])).terms))
        for place, name in enumerate(order)
    }


def _terms(design: Design, names: Sequence[str]) -> tuple[list[str], list[int]]:
    owners: list[str] = []
    columns: list[int] = []
    for name in names:
        block = design.blocks[name]
        spreads = design.features[:, block].std(axis=0)
        is_category = np.ptp(spreads) < 0.8 * spreads.max()
        count = len(spreads) if is_category else min(len(spreads), SMOOTH_FEATURES)
        owners += [name] * count
        columns += range(block.start, block.start + count)
    return owners, columns


def _move_to_best_place(name: str, order: list[str], selectors: Mapping[str, _Selector], rules: Rules) -> None:
    tier_of, required = rules.tier, rules.required
    now = order.index(name)
    others = order[:now] + order[now + 1 :]
    first, last = now, now
    while first > 0 and tier_of[others[first - 1]] == tier_of[name] and (others[first - 1], name) not in required:
        first -= 1
    while last < len(others) and tier_of[others[last]] == tier_of[name] and (name, others[last]) not in required:
        last += 1

    later = {name, *others[first:]}
    passed, scores = 0.0, [selectors[name].select(later).score]
    for other in others[first:last]:
        if name in (without := selectors[other].select(later)).refused:
            later.remove(name)
            passed += without.score - selectors[other].select(later).score
            later.add(name)
        later.remove(other)
        scores.append(passed + selectors[name].select(later).score)
    best = first + int(np.argmin(scores))
    if scores[best - first] < scores[now - first] - 1e-6:
        order[:] = [*others[:best], name, *others[best:]]
