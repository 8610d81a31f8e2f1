"""What the variables' roles, their units and the user's knowledge settle before the graph is searched for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from unicorn.data.dataset import Dataset
from unicorn.graph.admg import Admg, causes_first
from unicorn.graph.carriers import impossible_edges
from unicorn.graph.redundancy import Redundancy
from unicorn.query.spec import Pair


class Tier(IntEnum):
    """No variable causes one of an earlier tier, unless the user says so."""

    CONTEXT = 0
    OPTION = 1
    EVENT = 2
    OBJECTIVE = 3


def tier_of(dataset: Dataset, name: str) -> Tier:
    if name in dataset.encoding.column:
        return Tier.OPTION
    if name in dataset.context:
        return Tier.CONTEXT
    return Tier.OBJECTIVE if name in dataset.query.objectives else Tier.EVENT


@dataclass(frozen=True)
class Rules:
    tier: Mapping[str, Tier]  # of every modelled variable; the keys stand in an order that the rules allow
    assigned: frozenset[str]  # options set by chance or by Unicorn: nothing causes them, seen or hidden
    required: frozenset[Pair]  # the stated causes, and the parts of each sum
    forbidden: frozenset[Pair]
    confounded: tuple[Pair, ...]
    sums: Mapping[str, Mapping[str, float]]  # those that the stated knowledge leaves room for
    inexact: frozenset[str]  # the sums that have a rest

    def names(self, *tiers: Tier) -> list[str]:
        return [name for name, tier in self.tier.items() if tier in tiers]

    def allows(self, cause: str, effect: str) -> bool:
        if (cause, effect) in self.required:
            return True
        is_closed = effect in self.assigned or effect in self.sums or (cause, effect) in self.forbidden
        are_options = self.tier[cause] == self.tier[effect] == Tier.OPTION  # setting one leaves the other as it was
        return cause != effect and not is_closed and not are_options and self.tier[cause] <= self.tier[effect]


def rules_of(dataset: Dataset, redundancy: Redundancy) -> Rules:
    """The rules for every option and every kept reading. Knowledge of any other variable is left out."""
    knowledge = dataset.query.knowledge
    tier = {name: tier_of(dataset, name) for name in (*dataset.encoding.names, *redundancy.kept)}
    names = tuple(sorted(tier, key=tier.__getitem__))

    def modelled(pairs: Iterable[Pair]) -> list[Pair]:
        return [pair for pair in pairs if pair[0] in tier and pair[1] in tier]

    required, sums = frozenset(modelled(knowledge.causes)), {}
    forbidden = {*modelled(knowledge.never), *set(impossible_edges(dataset, redundancy.kept)) - required}
    for total, parts in {**redundancy.sums, **redundancy.accounts}.items():
        edges = {(part, total) for part in parts}
        is_barred = not edges.isdisjoint(forbidden if len(parts) == 1 else knowledge.never)
        is_barred |= knowledge.complete and not edges <= required
        if not is_barred and Admg(names, required).descendants([total]).isdisjoint(parts):
            required |= edges
            sums[total] = parts
    for total, parts in sums.items():
        # Phases move together because they share the machine. None causes another, or a count.
        if tier[total] == Tier.OBJECTIVE and (total in redundancy.accounts or np.allclose([*parts.values()], 1, 0.02)):
            forbidden |= {(part, name) for part in parts for name in names if tier[name] == Tier.EVENT} - required
    return Rules(
        tier={name: tier[name] for name in causes_first(names, required)},
        assigned=frozenset(() if dataset.is_observational else dataset.encoding.names),
        required=required,
        forbidden=frozenset(forbidden - required),
        # Whatever drives an option in production does not in a campaign, where Unicorn sets it.
        confounded=tuple(
            p for p in modelled(knowledge.confounded) if dataset.is_table or Tier.OPTION not in map(tier.get, p)
        ),
        sums=sums,
        inexact=frozenset(sums.keys() & redundancy.accounts),
    )
