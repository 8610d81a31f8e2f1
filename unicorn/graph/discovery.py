"""From runs and knowledge to a proposal for the causal graph: screen, search, orient, weigh."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import starmap

import numpy as np

from unicorn.data.arrays import Indices
from unicorn.data.dataset import Dataset
from unicorn.data.design import Design
from unicorn.graph import contradictions
from unicorn.graph.confidence import weigh
from unicorn.graph.ordering import find_order
from unicorn.graph.orientation import Orientation, orient, sure_links
from unicorn.graph.redundancy import Redundancy
from unicorn.graph.rules import Rules, Tier, rules_of
from unicorn.graph.scoring import FEWEST_RUNS, Scorer
from unicorn.graph.search import Link, Search
from unicorn.graph.structure import BELIEVED, SUREST, Structure
from unicorn.graph.variables import choose_runs, variables_of

SCREENING_RUNS = 300  # with more, a linear score mistakes curvature for edges, and slows down
SEARCH_RUNS = 500
MOST_RUNS = 8000  # enough to see an option that explains half a percent of a reading's noise
MOST_STARTS = 5
WORK_FOR_RESTARTS = 8000  # so only small graphs are searched more than once


def discover(dataset: Dataset, redundancy: Redundancy, rng: np.random.Generator) -> Structure:
    """The graph over every option and every kept reading."""
    rules, knowledge = rules_of(dataset, redundancy), dataset.query.knowledge
    is_exact = {edge: edge in knowledge.causes or edge[1] not in rules.inexact for edge in sorted(rules.required)}
    arrows = {edge: 1.0 if exact else SUREST for edge, exact in is_exact.items()}
    stated = Structure(tuple(rules.tier), arrows, dict.fromkeys(rules.confounded, 1.0))
    runs = choose_runs(dataset, redundancy.kept, MOST_RUNS, rng)
    variables = variables_of(dataset, list(rules.tier), runs, rng) if len(runs) >= FEWEST_RUNS else {}
    if len(variables) < 2:
        return stated.ordered()
    effects = sum(name not in rules.assigned for name in variables)
    scorer = Scorer(variables, effects * (len(variables) - effects) + effects * (effects - 1) // 2)
    if knowledge.complete:
        found, notes = stated, contradictions.missing_from_complete(scorer, rules, stated.admg())
    else:
        search, orientations = _search(dataset, runs, scorer, rules, rng)
        notes = contradictions.wanted_but_forbidden(search, knowledge.never)
        found = weigh(search, orientations, stated)
        if search.is_spent:
            notes.append("The readings are so entangled that the search for the graph stopped early; doubt its arrows.")
    notes += contradictions.stated_without_trace(scorer, knowledge.causes, list(found.directed))
    if dataset.is_table and not dataset.is_observational:
        notes += contradictions.predicted_though_randomized(scorer, rules)
    return replace(found, notes=tuple(notes)).ordered()


def screen(dataset: Dataset, runs: Indices, names: Sequence[str], rules: Rules) -> Structure:
    """A first graph, by a linear score. The search over orders starts from that of `names`."""
    readings = [name for name in names if rules.tier[name] != Tier.OPTION]
    parents = find_order(Design.of(dataset, readings, runs), readings, rules)
    arrows = {(cause, effect): BELIEVED for effect, causes in parents.items() for cause in causes}
    return Structure((*rules.names(Tier.OPTION), *parents), arrows)


def _search(
    dataset: Dataset, runs: Indices, scorer: Scorer, rules: Rules, rng: np.random.Generator
) -> tuple[Search, dict[Link, Orientation]]:
    """Searches on some of the runs. Where there are more, those then add weak edges and decide the doubtful ones."""
    quick = scorer if scorer.runs < 2 * SEARCH_RUNS else scorer.at(np.arange(SEARCH_RUNS))
    names, count, searches = list(scorer.variables), min(SCREENING_RUNS, len(runs)), list[Search]()
    while len(searches) < MOST_STARTS and quick.work < WORK_FOR_RESTARTS:
        searches.append(Search(quick, rules, starmap(Link, screen(dataset, runs[:count], names, rules).directed)))
        searches[-1].run()
        # Fewer runs give a sparser screen, which other misfits lead astray.
        runs, count = rng.permutation(runs), max(min(count, 60), 2 * count // 3)
        names = [names[place] for place in rng.permutation(len(names))]
    search, sure = min(searches, key=lambda search: search.cost(*search.open)), set[Link]()
    if quick is not scorer:
        rough, search = search, Search(scorer, rules, search.links(), search.is_spent)
        search.refit(search.open, swapping=False)
        changed = {name for name in search.open if search.causes(name) != rough.causes(name)}
        sure = {link for link in sure_links(rough) if changed.isdisjoint((link.source, link.holder))}
    return search, orient(search, quick.at(np.arange(min(quick.runs, SEARCH_RUNS))), sure, rng)
