"""The one posterior over the graph and its mechanisms. Pictures, paths, identification and figures all read it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.graph.carriers import Changes
from unicorn.graph.discovery import discover
from unicorn.graph.redundancy import Redundancy
from unicorn.graph.rules import rules_of
from unicorn.graph.structure import BELIEVED, SURE, Structure
from unicorn.model.causal import CausalModel, Ensemble
from unicorn.model.learner import AMPLE, THOROUGH, Learner
from unicorn.model.paths import edge_effects, ranked_paths
from unicorn.query.spec import Pair

PATHS_SHOWN = 3
NOTABLE_PATH = 0.03  # of what the strongest carries; a fainter one is often a chance edge


@dataclass
class Posterior:
    """Each part is fitted when it is first needed."""

    dataset: Dataset
    targets: Sequence[str]
    redundancy: Redundancy
    rng: Callable[[str], np.random.Generator]  # for each use its own, so that the order of the uses does not matter
    unseen_variance: Callable[[Floats, str], Floats]

    @cached_property
    def proposal(self) -> Structure:
        """Discovery settles the order and the hidden causes. Its arrows are where the chains start."""
        return discover(self.dataset, self.redundancy, self.rng("discovery"))

    def _fitted(self, *, is_direct: bool) -> CausalModel:
        learner = Learner(self.targets, self.rng("fit"))
        learner.adopt(self.dataset, rules_of(self.dataset, self.redundancy), self.proposal)
        effort = THOROUGH if self.dataset.ok.sum() <= THOROUGH.tuning_runs else AMPLE
        return (learner.direct if is_direct else learner.mediated)(self.dataset, effort)

    @cached_property
    def direct(self) -> CausalModel:
        return self._fitted(is_direct=True)

    @cached_property
    def mediated(self) -> CausalModel:
        return self._fitted(is_direct=False)

    @cached_property
    def ensemble(self) -> Ensemble:
        """The direct model cannot see past a hidden cause of an option, so it has no say where there is one."""
        options = self.dataset.encoding.column
        if any(end in options for edge in self.proposal.bidirected for end in edge):
            return Ensemble([self.mediated], self.unseen_variance)
        has_readings = len(self.proposal.order) > len(options) + 1
        return Ensemble([self.direct, self.mediated] if has_readings else [self.direct], self.unseen_variance)

    @cached_property
    def structure(self) -> Structure:
        """The edges that most draws hold. A reading on which no target depends has no draws, and keeps its proposal."""
        proposal = self.proposal
        if self.dataset.query.knowledge.complete:
            return proposal
        model = self.ensemble.members[-1]
        directed = {e: p for e, p in proposal.directed.items() if p == 1 or e[1] not in model.mechanisms}
        for edge, share in model.confidence.items():
            if share >= BELIEVED and edge not in directed and edge not in proposal.undecided:
                # The draws cannot show a doubt that is smaller than one of them.
                surest = proposal.directed.get(edge, 0)
                directed[edge] = share if share < 1 else max(surest, model.draws / (model.draws + 1))
        graph = replace(proposal, directed=directed).admg()
        for target in self.targets:
            # The draws may agree that an option acts, and not on the way that it takes.
            for name, chance in self.ensemble.support(target).items() if target in model.mechanisms else ():
                if chance >= SURE and name in self.dataset.encoding.column and name not in graph.ancestors([target]):
                    directed[name, target] = BELIEVED
        return replace(proposal, directed=dict(sorted(directed.items()))).ordered()

    @cached_property
    def _edge_effects(self) -> Mapping[Pair, float]:
        effects = edge_effects(self.ensemble.members[-1], self.rng("paths"), draws=16, points=64)
        return {edge: effects.get(edge, 0.0) for edge in self.structure.arrows}

    def changes(self, option: str, reading: str) -> Changes:
        others = [n for n in self.dataset.encoding.names if self.direct.confidence.get((n, reading), 0) >= BELIEVED]
        return Changes(self.dataset, option, others)

    def paths(self, option: str, reading: str) -> tuple[tuple[str, ...], ...]:
        """The option's strongest paths. Where no event is known to carry its effect, the path is direct."""
        ranked, changes = ranked_paths(self._edge_effects, {option}, reading), self.changes(option, reading)
        ranked = [path for path in ranked if all(changes.can_carry(name, reading) for name in path.names[1:-1])]
        least = NOTABLE_PATH * max((path.edge_product for path in ranked), default=0)
        return tuple(path.names for path in ranked if path.edge_product >= least)[:PATHS_SHOWN] or ((option, reading),)
