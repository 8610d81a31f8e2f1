"""Fits our runs on top of a source's graph and mechanisms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from unicorn.data.dataset import Dataset
from unicorn.data.design import Design
from unicorn.data.scales import Scale
from unicorn.data.sources import Source
from unicorn.model.allowed_parents import AllowedParents, allowed_for_node, allowed_for_total_effect, variable_options
from unicorn.model.causal import CausalModel, Mechanism
from unicorn.model.chain import Chain, Task
from unicorn.model.learner import PARENTS_OF_OBJECTIVE, QUICK, QUICK_THROUGH_EVENTS, WARM_UP_STEPS, Learner
from unicorn.model.transferred_mechanism import EMPHASIS, Forecast, TransferredMechanism

SOURCE_EFFORT = QUICK._replace(draws=3, direct_steps=150, mediated_steps=60, fitted_runs=2000, warm_ups=3)
CORRECTIONS_OF_OBJECTIVE = 3.0  # expected further inputs of the correction, where it is modelled on the options alone
CORRECTIONS_OF_NODE = 1.0
_FORECAST = "\0forecast"  # no user's name


class Transfer:
    def __init__(self, source: Source, targets: Sequence[str], rng: np.random.Generator) -> None:
        self.source, self._targets, self._rng = source, tuple(targets), rng
        self.shared = tuple(name for name in targets if source.runs.has(name))
        self._chains: dict[tuple[bool, str], Chain] = {}
        self._graphs: dict[tuple[str, ...], CausalModel] = {}

    @cached_property
    def total_effects(self) -> CausalModel:
        """The source's own model of each shared target on the options."""
        return Learner(self.shared, self._rng).direct(self.source.runs, SOURCE_EFFORT)

    def graph(self, dataset: Dataset) -> CausalModel:
        """The source's own model through the events that both systems report."""
        runs = self.source.runs
        events = tuple(
            name
            for name in dataset.events
            if name not in runs.query.objectives and dataset.has(name) and runs.has(name)
        )
        if not events:
            return self.total_effects
        if events not in self._graphs:
            objectives = {name: way for name, way in dataset.query.objectives.items() if name in self.shared}
            query = replace(runs.query, events=events, objectives=objectives or runs.query.objectives)
            self._graphs[events] = Learner(self.shared, self._rng).mediated(replace(runs, query=query), SOURCE_EFFORT)
        return self._graphs[events]

    def model(self, dataset: Dataset, *, direct: bool) -> CausalModel:
        """Of our runs. A target that the source lacks is learned from them alone."""
        at_bounds = np.all([dataset.cut, *(dataset.capped([name]) for name in self._targets)], axis=0)
        theirs = self.total_effects if direct or at_bounds.any() else self.graph(dataset)
        direct = theirs is self.total_effects
        context = [name for name in dataset.context if dataset.has(name)]
        nodes = [n for n in dict.fromkeys([*theirs.mechanisms, *self._targets]) if dataset.has(n) and n not in context]
        design = Design.of(dataset, [*context, *nodes], np.flatnonzero(dataset.ok | at_bounds))
        earlier, mechanisms = [*variable_options(dataset), *context], {}
        for place, name in enumerate(nodes):
            if direct:
                allowed = allowed_for_total_effect(name, earlier, dataset, None, False)
            else:
                allowed = allowed_for_node(name, [*earlier, *nodes[:place]], dataset, None, False)
            forecast = Forecast(theirs, name, design) if name in theirs.mechanisms else None
            mechanisms[name] = self._sample(name, design, allowed, forecast, direct)
        return CausalModel(dataset.encoding, design, mechanisms)

    def _sample(
        self, name: str, design: Design, allowed: AllowedParents, forecast: Forecast | None, direct: bool
    ) -> Sequence[Mechanism]:
        effort = QUICK if direct else QUICK_THROUGH_EVENTS
        if forecast is None:
            task = Task(design, design.scores(name), allowed.candidates, PARENTS_OF_OBJECTIVE, allowed.required)
            return self._chain(direct, name, task, None).run(task, effort.draws, effort.direct_steps, self._rng)
        values, width = forecast.mean(design.features), design.features.shape[1]
        centre, factor = float(values.mean()), EMPHASIS / max(float(values.std()), 0.3)
        widened = replace(
            design,
            features=np.column_stack([design.features, (values - centre) * factor]),
            blocks={**design.blocks, _FORECAST: slice(width, width + 1)},
            scales={**design.scales, _FORECAST: Scale(None, 0.0, 1.0)},
        )
        expected = CORRECTIONS_OF_OBJECTIVE if direct else CORRECTIONS_OF_NODE
        # A mechanism that changed most likely kept its parents, and a few runs could not find them again.
        required = [_FORECAST, *(parent for parent in forecast.believed_parents if parent in allowed.candidates)]
        task = Task(widened, design.scores(name), [*allowed.candidates, _FORECAST], expected, required)
        steps = effort.steps(direct)
        return [
            TransferredMechanism.of(process, [p for p in process.parents if p != _FORECAST], forecast, centre, factor)
            for process in self._chain(direct, name, task, forecast.parents).run(task, effort.draws, steps, self._rng)
        ]

    def _chain(self, direct: bool, name: str, task: Task, start: Sequence[str] | None) -> Chain:
        """A new chain is offered the parents in `start`."""
        if (direct, name) not in self._chains:
            self._chains[direct, name] = Chain()
            self._chains[direct, name].run(task, 1, WARM_UP_STEPS, self._rng, start)
        return self._chains[direct, name]
