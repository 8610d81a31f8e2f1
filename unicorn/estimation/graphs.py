"""The graphs that an answer has to hold in, where the data chose the graph and so may have got it wrong."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from unicorn.data.dataset import Dataset
from unicorn.estimation.terms import Contrast
from unicorn.graph.admg import Admg
from unicorn.graph.rules import Tier, tier_of
from unicorn.graph.structure import Structure
from unicorn.query.spec import Pair


class Rival(NamedTuple):
    """Another way to read an undecided edge."""

    edge: Pair
    claim: str
    graph: Admg


def unconnected(graph: Admg, contrast: Contrast) -> list[str]:
    """The treatments that can change neither the outcome nor what is observed."""
    relevant = graph.intervened(contrast.treatments).ancestors([contrast.outcome, *contrast.observed])
    return [name for name in contrast.treatments if name not in relevant]


def with_missed_arrows(dataset: Dataset, graph: Admg, contrast: Contrast) -> list[Admg]:
    """Graphs to try, the most cautious first. An arrow that was not found may only be too weak to see.

    The last lets each treatment reach the outcome, so that its effect is estimated and not taken for zero. The first
    also lets options reach every event on the way, so that no mediator is mistaken for a covariate.
    """
    if dataset.query.knowledge.complete:
        return [graph]

    def extended(graph: Admg, arrows: list[Pair]) -> Admg:
        for cause, effect in arrows:
            first, second = tier_of(dataset, cause), tier_of(dataset, effect)
            is_possible = second >= max(first, Tier.EVENT) or first == Tier.CONTEXT
            is_barred = (cause, effect) in dataset.query.knowledge.never or effect in graph.ancestors([cause])
            if is_possible and not is_barred:
                graph = replace(graph, directed=graph.directed | {(cause, effect)})
        return graph

    least = extended(graph, [(name, contrast.outcome) for name in unconnected(graph, contrast)])
    # No data can tell an arrow from none beside a hidden cause, so a front door needs the user's word for its path.
    unstated = set(contrast.treatments) - {cause for cause, _ in dataset.query.knowledge.causes}
    leading = least.ancestors([contrast.outcome])
    beside = [
        (a, b) for edge in sorted(graph.bidirected) for a, b in (edge, edge[::-1]) if a in unstated and b in leading
    ]
    least = extended(least, beside)
    options = [name for name in contrast.treatments if tier_of(dataset, name) == Tier.OPTION]
    on_the_way = sorted(least.ancestors([contrast.outcome, *contrast.observed]).difference(contrast.treatments))
    return [extended(least, [(option, name) for option in options for name in on_the_way]), least]


def rivals(dataset: Dataset, structure: Structure, graph: Admg, contrast: Contrast) -> Iterator[Rival]:
    """One edge at a time. The hidden cause stands beside the arrow, since what holds then also holds without it."""
    relevant = graph.ancestors(contrast.variables)
    for first, second in structure.undecided:
        if relevant.isdisjoint((first, second)):
            continue
        tiers = tier_of(dataset, first), tier_of(dataset, second)
        if dataset.is_observational or Tier.OPTION not in tiers:
            confounded = replace(graph, bidirected=graph.bidirected | {(first, second)})
            yield Rival((first, second), "a hidden cause drives both", confounded)
        cut = graph.without_arrows([first], [second])
        is_allowed = tiers[0] == tiers[1] and (second, first) not in dataset.query.knowledge.never
        if is_allowed and first not in cut.ancestors([second]):
            yield Rival(
                (first, second), f"{second} causes {first}", replace(cut, directed=cut.directed | {(second, first)})
            )
