"""The prior over each mechanism's parents, from the user's knowledge and the graph that discovery proposes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from unicorn.data.dataset import Dataset
from unicorn.graph.structure import SURE, Structure

PARENTS_MISSED = 0.3  # by discovery, where it had many more runs to go by
# Log odds that a parent is some reading, against some option. An objective mostly feels the options through events.
READING_INTO_OBJECTIVE, READING_INTO_EVENT = 2.0, -1.0


class AllowedParents(NamedTuple):
    candidates: Sequence[str]
    required: Sequence[str] = ()
    proxies: Sequence[str] = ()  # required, but no causes: see `Process.holding`
    log_odds: Mapping[str, float] = {}  # of being a parent, against a candidate that is not listed


def variable_options(dataset: Dataset) -> list[str]:
    """The options that could matter. One that a campaign has not varied yet still could, and that is worth a trial."""
    encoding = dataset.encoding
    if dataset.is_table:
        return encoding.varied(dataset.rows[dataset.ok])
    return [name for name, axis in zip(encoding.names, encoding.axes, strict=True) if axis.size > 1]


def allowed_for_node(
    name: str, earlier: Sequence[str], dataset: Dataset, structure: Structure | None, ample: bool
) -> AllowedParents:
    """`earlier` may be causes. With `ample` runs, discovery has seen more of them than the mechanism's chain will."""
    knowledge, options, barred = dataset.query.knowledge, dataset.encoding.column, _never(dataset, name)
    required = [cause for cause in earlier if (cause, name) in knowledge.causes]
    found = (
        {cause: chance for (cause, effect), chance in structure.arrows.items() if effect == name} if structure else {}
    )
    if structure and name in structure.order and (structure.bidirected or knowledge.causes):
        graph = structure.admg()
        barred |= graph.descendants([name])  # the user may say that a reading drives an option
        graph = graph.subgraph(graph.ancestors([name]).union(options.keys() & earlier))
        if not (district := graph.district(name)).isdisjoint(options):
            pillow = [cause for cause in earlier if cause in district | graph.parents(district)]
            return AllowedParents(pillow, pillow, [cause for cause in pillow if cause not in found])
        # Adjusting for a variable that only shares hidden causes with this one would open a path, not close one.
        barred |= {end for edge in structure.bidirected for end in edge} - set(graph.nodes)
    allowed = required if knowledge.complete else [cause for cause in earlier if cause not in barred]
    if not ample:
        return AllowedParents(allowed, required, log_odds=_odds_by_tier(name, allowed, dataset))
    allowed = [cause for cause in allowed if cause in found or cause in required or cause not in dataset.events]
    required = [cause for cause in allowed if cause in required or found.get(cause, 0) >= SURE]
    odds = {c: math.log(p / (1 - p) * (len(allowed) + 1) / PARENTS_MISSED) for c, p in found.items() if p < SURE}
    return AllowedParents(allowed, required, log_odds=odds)


def allowed_for_total_effect(
    name: str, earlier: Sequence[str], dataset: Dataset, structure: Structure | None, ample: bool
) -> AllowedParents:
    """For a reading modelled on options and context alone."""
    if structure is None or name not in structure.order:
        return AllowedParents(earlier)
    ancestors = structure.admg().ancestors([name])
    if dataset.query.knowledge.complete:
        return AllowedParents([cause for cause in earlier if cause in ancestors])
    colliders = {end for edge in structure.bidirected for end in edge} - set(dataset.encoding.column)
    barred = (colliders | _never(dataset, name)) - ancestors
    required = [cause for cause in earlier if ample and structure.directed.get((cause, name), 0) >= SURE]
    return AllowedParents([cause for cause in earlier if cause not in barred], required)


def _never(dataset: Dataset, name: str) -> set[str]:
    return {cause for cause, effect in dataset.query.knowledge.never if effect == name}


def _odds_by_tier(node: str, candidates: Sequence[str], dataset: Dataset) -> dict[str, float]:
    """Without these, a few events would drown among many options."""
    if not (events := set(candidates) & set(dataset.events)):
        return {}
    crowding = math.log(max(len(candidates) / len(events) - 1, 1))
    if node not in dataset.query.objectives:
        return dict.fromkeys(events, crowding + READING_INTO_EVENT)
    lead = crowding + READING_INTO_OBJECTIVE
    return {name: lead / 2 if name in events else -lead / 2 for name in candidates}
