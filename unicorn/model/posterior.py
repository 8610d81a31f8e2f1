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

UNPROPOSED_ODDS, TEMPERING = 0.1, 0.8  # a factor and a power; `experiments.calibration` checks them
OWN_VARIATION = 0.01  # the least, in standard deviations of a reading, that can show what it does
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
        for edge in model.confidence.keys() - directed.keys() - proposal.undecided.keys():
            if (confidence := self._confidence(edge, model)) >= BELIEVED:
                directed[edge] = confidence
        found = replace(proposal, directed=dict(sorted(directed.items())), undecided=dict(proposal.undecided))
        # The draws may agree that an option acts, and not on the way that it takes. Of a logged option, an undecided
        # edge would also say that a hidden cause may be at work.
        unsure = found.directed if self.dataset.is_observational else found.undecided
        for name in model.mechanisms:
            support = {cause: count / model.draws for cause, count in model.support(name).items()}
            leading = found.admg().ancestors([name])
            for cause, chance in sorted((self.ensemble.support(name) if name in self.targets else support).items()):
                if chance >= SURE and cause in self.dataset.encoding.column and cause not in leading:
                    unsure[cause, name] = min(chance, model.draws / (model.draws + 1))
        return found.ordered()

    def _confidence(self, edge: Pair, model: CausalModel) -> float:
        """The share of the draws that hold it. They are too ready to take a parent that the proposal found needless."""
        arrows, share = self.proposal.arrows, min(model.confidence[edge], model.draws / (model.draws + 1))
        if edge[1] not in self.targets and _mirrors_an_option(model, edge[0]):
            return 0.0
        if edge in arrows and model.confidence[edge] == 1 and arrows[edge] > share:
            return arrows[edge]
        # Between an option and an event that mirrors it, the proposal chose by chance.
        is_twin = edge[1] in self.targets and any((cause, edge[0]) in arrows for cause, end in arrows if end == edge[1])
        odds = (share / (1 - share) * (1 if edge in arrows or is_twin else UNPROPOSED_ODDS)) ** TEMPERING
        return float(odds / (1 + odds))

    @cached_property
    def _edge_effects(self) -> Mapping[Pair, float]:
        effects = edge_effects(self.ensemble.members[-1], self.rng("paths"), draws=16, points=64)
        return {edge: effects.get(edge, 0.0) + 1e-3 for edge in self.structure.arrows}

    def changes(self, option: str, reading: str) -> Changes:
        others = [n for n in self.dataset.encoding.names if self.direct.confidence.get((n, reading), 0) >= BELIEVED]
        return Changes(self.dataset, option, others)

    def paths(self, option: str, reading: str, most: int | None = PATHS_SHOWN) -> tuple[tuple[str, ...], ...]:
        """The option's strongest paths. Where no event is known to carry its effect, the path is direct."""
        ranked, changes = ranked_paths(self._edge_effects, {option}, reading), self.changes(option, reading)
        ranked = [path for path in ranked if all(changes.can_carry(name, reading) for name in path.names[1:-1])]
        least = NOTABLE_PATH * ranked[0].effect if ranked and most else 0
        return tuple(path.names for path in ranked if path.effect >= least)[:most] or ((option, reading),)


def _mirrors_an_option(model: CausalModel, event: str) -> bool:
    """Whether one option fixes the event. No run can then show that the event, and not the option, moves another."""
    causes = [name for name, draws in model.support(event).items() if 2 * draws > model.draws]
    return len(model.encoding.column.keys() & causes) == 1 and model.noise_variance(event) < OWN_VARIATION**2
