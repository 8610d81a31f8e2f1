"""From the search's links to the edges that are believed, each with its probability."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from unicorn.graph.fci import Mark, find_marks
from unicorn.graph.independence import p_value
from unicorn.graph.orientation import Orientation
from unicorn.graph.rules import Tier
from unicorn.graph.scoring import Input, family_of, probability
from unicorn.graph.search import Link, Search
from unicorn.graph.structure import BELIEVED, SURE, SUREST, Structure
from unicorn.query.spec import Pair

MANY_RUNS = 1000  # from here on, a strong input is neither a fluke nor a stand-in for another
UNRELATED = 0.1  # a p-value


def weigh(search: Search, orientations: Mapping[Link, Orientation], stated: Structure) -> Structure:
    """The `stated` graph, with the edges that the data gives."""
    rules = search.rules
    edges = Structure(stated.order, dict(stated.directed), _confounded_options(search))
    for name in search.open:
        for member, joined in _presences(search, name).items():
            pair = member.name, name
            orientation = orientations[Link(*pair, member.given is not None)]
            confidence = joined * orientation.confidence
            if orientation.is_decided and confidence >= BELIEVED:
                (edges.bidirected if orientation.is_hidden else edges.directed)[pair] = confidence
            elif rules.allows(*pair):
                edges.undecided[pair] = joined
            elif confidence >= BELIEVED:
                edges.bidirected[pair] = confidence
    edges.bidirected.update(stated.bidirected)
    _admit_bows(search, edges)
    _heed_fci(search, edges)
    edges.directed.update(_faint_effects(search, edges))
    return edges


def _presences(search: Search, name: str) -> dict[Input, float]:
    """For each believed member of the family, the probability that it belongs there."""
    scorer, family, believed = search.scorer, search.family(name), dict[Input, float]()
    stated = search.stated(name)
    for member in sorted(sorted(family - stated), key=lambda member: -scorer.cost(name, family - {member})):
        gain, rivals = scorer.support(name, family, family - {member}), []
        if scorer.runs < MANY_RUNS or gain < 4 * scorer.edge_cost:
            rivals = [
                scorer.cost(name, other) - scorer.cost(name, family) for other in search.substitutes(name, member)
            ]
            # Inputs that together fit a few spikes each look needed beside the rest. As a group they do not pay.
            gain = min(gain, scorer.support(name, family, stated.union(believed)))
        # Noise that is held fixed is a collider. What it alone makes look dependent is not.
        plain = frozenset(other for other in family if other.given is None or other == member)
        if plain != family and (member.given is not None or any(member.name in (m.given or ()) for m in family)):
            gain = min(gain, scorer.support(name, plain, plain - {member}) + scorer.edge_cost / 2)
        if (chance := probability(gain, *rivals)) >= BELIEVED:
            believed[member] = min(chance, SUREST)
    return believed


def _confounded_options(search: Search) -> dict[Pair, float]:
    """Logged options that move together, beyond what their causes explain, were set by something unseen."""
    scorer, found = search.scorer, {}
    options = [name for name in search.open if search.rules.tier[name] == Tier.OPTION]
    for one, other in combinations(options, 2):
        given = family_of({*search.causes(one), *search.causes(other)})
        if search.link(one, other) is None and scorer.promising(other, given, [one], 1):
            found[one, other] = min(probability(scorer.support(other, given | {Input(one)}, given)), SUREST)
    return {pair: confidence for pair, confidence in found.items() if confidence >= BELIEVED}


def _admit_bows(search: Search, edges: Structure) -> None:
    """A stated hidden cause could explain a dependence. Without an instrument, so could an effect beside it."""
    rules = search.rules
    for link in filter(None, (search.link(*pair) for pair in rules.confounded)):
        edge, has_instrument = link[:2], not family_of(search.causes(link.source)) <= search.family(link.holder)
        if rules.allows(*edge) and edge not in rules.required and not has_instrument:
            edges.directed.pop(edge, None)
            edges.undecided[edge] = BELIEVED


def _heed_fci(search: Search, edges: Structure) -> None:
    """Where FCI sees a hidden cause in place of a logged option's arrow, neither is ruled out.

    The search fits a hidden cause as a line. It follows a bent one with two arrows that cancel: one from the option,
    and one from what drives the option. FCI needs no shape, only that the driver alone says nothing of the reading.
    """
    scorer, rules = search.scorer, search.rules
    for option, reading in [edge for edge in edges.arrows if rules.tier[edge[0]] == Tier.OPTION]:
        others = [cause for cause in search.causes(reading) if cause != option]
        drivers = [cause for cause in search.causes(option) if cause in others]
        if (option, reading) in rules.required or all(p_value(scorer, d, reading) < UNRELATED for d in drivers):
            continue
        if find_marks(scorer, [option, reading, *drivers]).get((reading, option)) == Mark.ARROW:
            edges.directed.pop((option, reading), None)
            edges.undecided[option, reading] = edges.bidirected[option, reading] = BELIEVED


def _faint_effects(search: Search, edges: Structure) -> dict[Pair, float]:
    """Arrows from options to the readings that nothing joins them to so far.

    With many runs, the search ignores what explains a tiny part of the variance, since a mechanism's misfit would pass
    for such an edge. Misfit cannot imitate an option that is independent of the mechanism's inputs.
    """
    scorer, rules, graph, found = search.scorer, search.rules, edges.admg(), dict[Pair, float]()
    if scorer.edge_cost <= scorer.chance_cost:
        return found
    entangled = {effect for _, effect in graph.directed}.union(*graph.bidirected)
    options = [name for name in rules.names(Tier.OPTION) if name in scorer.variables and name not in entangled]
    reached = {option: graph.descendants([option]) for option in options}
    for name in search.open:
        causes = search.causes(name)
        noise = scorer.residual(name, family_of(causes)) * scorer.variables[name].observed
        for option in (option for option in options if name not in reached[option] and rules.allows(option, name)):
            # A score test of each of its shapes, which allows for uneven noise.
            products = scorer.variables[option].shapes * noise
            statistics = products.sum(axis=1) ** 2 / np.maximum(np.einsum("ij,ij->i", products, products), 1e-300)
            chance = probability(np.maximum(statistics - math.log(scorer.runs), 0).sum() - scorer.chance_cost)
            if chance >= SURE and not scorer.promising(option, frozenset(), causes, 1):
                found[option, name] = min(chance, SUREST)
    return found
