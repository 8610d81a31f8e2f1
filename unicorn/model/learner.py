"""Fits the causal model to a growing dataset, reusing what it learned from the smaller one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.data.dataset import Dataset
from unicorn.data.design import Design
from unicorn.data.drift import DRIFT
from unicorn.data.scales import Scale
from unicorn.graph.discovery import discover, screen
from unicorn.graph.redundancy import Redundancy, find_redundancy
from unicorn.graph.rules import Rules, rules_of
from unicorn.graph.structure import Structure
from unicorn.model.allowed_parents import (
    PARENTS_MISSED,
    AllowedParents,
    allowed_for_node,
    allowed_for_total_effect,
    variable_options,
)
from unicorn.model.causal import CausalModel, Mechanism
from unicorn.model.censoring import draws_beyond_bounds
from unicorn.model.chain import Chain, Task
from unicorn.model.process import Process
from unicorn.model.sparse import SparseProcess
from unicorn.model.total import Total

PARENTS_OF_OBJECTIVE = 6.0  # expected, where it is modelled on the options alone
PARENTS_OF_EVENT, PARENTS_OF_REST = 3.0, 1.0
SLIGHT_REST = 0.1  # of its total; a smaller one is mostly the error of the parts
REORDER_GROWTH = 1.5  # the order is searched again once the data has grown by this factor
WARM_UP_STEPS = 150
CHECKPOINT_RUNS = 30
CHECKPOINT_TRIAL_S = 5.0  # discovery takes seconds, which is little only beside trials this long


class Effort(NamedTuple):
    draws: int
    direct_steps: int  # between draws, for a reading modelled on the options alone
    mediated_steps: int  # and for each node of the graph
    tuning_runs: int  # that a chain sees; the cost of a step is cubic in this
    fitted_runs: int = 0  # that each draw is then fitted to, at linear cost
    warm_ups: int = 0

    def steps(self, is_direct: bool) -> int:
        return self.direct_steps if is_direct else self.mediated_steps


QUICK = Effort(draws=8, direct_steps=30, mediated_steps=16, tuning_runs=150)
QUICK_THROUGH_EVENTS = QUICK._replace(draws=4, direct_steps=60, mediated_steps=20)  # each draw is several mechanisms
SCREENING = Effort(draws=24, direct_steps=30, mediated_steps=0, tuning_runs=150, warm_ups=3)
THOROUGH = Effort(draws=64, direct_steps=60, mediated_steps=30, tuning_runs=200, warm_ups=5)
AMPLE = Effort(draws=16, direct_steps=200, mediated_steps=40, tuning_runs=200, fitted_runs=20_000, warm_ups=4)


def redundancy_of(dataset: Dataset, targets: Sequence[str]) -> Redundancy:
    """What a question or the user's knowledge names is kept."""
    knowledge = dataset.query.knowledge
    known = (name for edge in (*knowledge.causes, *knowledge.confounded) for name in edge)
    return find_redundancy(dataset, {*targets, *known, *[DRIFT] * bool(dataset.drift)})


class Learner:
    """A cheap search proposes an order, parents and hidden causes. The chains then sample each reading's parents."""

    def __init__(self, targets: Sequence[str], rng: np.random.Generator) -> None:
        """`targets` are the readings that questions name."""
        self._targets, self._rng = tuple(targets), rng
        self._chains: dict[tuple[bool, str], Chain] = {}
        self._proposal: _Proposal | None = None

    def adopt(self, dataset: Dataset, rules: Rules, structure: Structure) -> None:
        """Build on a graph that discovery found."""
        readings = [name for name in structure.order if name not in dataset.encoding.column]
        order = tuple(dict.fromkeys([*readings, *filter(dataset.has, self._targets)]))
        hints = {name: [cause for cause, effect in structure.arrows if effect == name] for name in order}
        self._proposal = _Proposal(structure, order, hints, rules, int(dataset.ok.sum()), bool(dataset.drift))

    def _current(self, dataset: Dataset) -> _Proposal | None:
        """Drift is a node that comes and goes with the evidence for it, and an order holds only while it does not."""
        return self._proposal if self._proposal and self._proposal.has_drift == bool(dataset.drift) else None

    def _proposed(self, dataset: Dataset) -> _Proposal:
        earlier = self._current(dataset)
        if earlier and dataset.ok.sum() < REORDER_GROWTH * earlier.runs:
            return earlier
        redundancy = redundancy_of(dataset, self._targets)
        rules = rules_of(dataset, redundancy)
        # Readings decide this, not the clock, so that the same readings give the same campaign.
        is_slow = dataset.has("wall_time") and np.nanmedian(dataset.readings["wall_time"]) >= CHECKPOINT_TRIAL_S
        if dataset.query.knowledge.complete or (is_slow and dataset.ok.sum() >= CHECKPOINT_RUNS):
            self.adopt(dataset, rules, discover(dataset, redundancy, self._rng))
        else:
            names = [n for n in dict.fromkeys([*(earlier.order if earlier else ()), *rules.tier]) if n in rules.tier]
            self.adopt(dataset, rules, screen(dataset, np.flatnonzero(dataset.ok), names, rules))
        return self._proposed(dataset)

    def direct(self, dataset: Dataset, effort: Effort = QUICK) -> CausalModel:
        """Each target as a function of options and context alone. No wrong edge between events can mislead it.

        A timeout counts at its lower bound, so this models the wall time as capped by the timeout. A cut run
        counts as a draw beyond its bound.
        """
        proposal, targets = self._current(dataset), list(filter(dataset.has, self._targets))
        context = [name for name in filter(dataset.has, dataset.context) if not proposal or name in proposal.order]
        fit = _Fit(dataset, list(dict.fromkeys([*context, *targets])), effort, self._rng, self._chains, is_direct=True)
        earlier, structure = [*variable_options(dataset), *context], proposal.structure if proposal else None
        mechanisms = {
            name: fit.sample(name, allowed_for_total_effect(name, earlier, dataset, structure, fit.is_ample))
            for name in targets
            if name not in context
        }
        return CausalModel(dataset.encoding, fit.design, mechanisms, [n for n in targets if dataset.capped([n]).any()])

    def mediated(self, dataset: Dataset, effort: Effort = QUICK_THROUGH_EVENTS) -> CausalModel:
        """The graph from options through events. Only the targets and their ancestors get mechanisms."""
        structure, order, hints, rules, *_ = self._proposed(dataset)
        is_plain = not (structure.bidirected or dataset.query.knowledge.causes)
        if is_plain and sum(name not in dataset.context for name in order) == 1:
            return self.direct(dataset, effort)
        fit, options = _Fit(dataset, order, effort, self._rng, self._chains, is_direct=False), variable_options(dataset)
        needed, mechanisms = set(self._targets), dict[str, Sequence[Mechanism]]()
        for place, name in reversed(list(enumerate(order))):
            if name not in needed or name in dataset.context:
                continue
            parts = rules.sums.get(name, {})
            earlier = [n for n in (*options, *order[:place]) if (n, name) not in rules.forbidden and n not in parts]
            allowed = allowed_for_node(name, earlier, dataset, structure, fit.is_ample)
            needed.update(allowed.proxies)
            if not parts:
                mechanisms[name] = fit.sample(name, allowed, hints.pop(name, None))
            elif name in rules.inexact:
                mechanisms[name] = fit.with_rest(name, parts, allowed)
            else:
                mechanisms[name] = [Total(name, parts, fit.design)] * effort.draws
            needed.update(parent for draw in mechanisms[name] for parent in draw.parents)
        return CausalModel(dataset.encoding, fit.design, dict(reversed(mechanisms.items())))


class _Proposal(NamedTuple):
    structure: Structure
    order: tuple[str, ...]  # of the readings
    hints: dict[str, list[str]]  # the parents that a reading's chain has yet to be offered
    rules: Rules
    runs: int
    has_drift: bool


class _Fit:
    """What the mechanisms of one model share."""

    def __init__(
        self,
        dataset: Dataset,
        readings: Sequence[str],
        effort: Effort,
        rng: np.random.Generator,
        chains: dict[tuple[bool, str], Chain],
        is_direct: bool,
    ) -> None:
        self._dataset, self._effort, self._rng, self._chains, self._is_direct = dataset, effort, rng, chains, is_direct
        good = np.flatnonzero(dataset.ok | dataset.capped(readings if is_direct else ()))
        self.design = self._whole = Design.of(dataset, readings, _tuning_runs(dataset, good, effort.tuning_runs, rng))
        self.is_ample = effort.fitted_runs > 0 and len(good) > effort.tuning_runs
        if self.is_ample:
            self._whole = Design.of(dataset, readings, rng.permutation(good)[: effort.fitted_runs])

    def with_rest(self, name: str, parts: Mapping[str, float], allowed: AllowedParents) -> Sequence[Mechanism]:
        readings, ok = self._dataset.readings, self._dataset.ok
        rest = readings[name] - np.nansum([factor * readings[part] for part, factor in parts.items()], axis=0)
        scale = Scale.offset_by(SLIGHT_REST * float(np.median(readings[name][ok])) - min(rest[ok].min(), 0), rest[ok])
        processes = self._processes(name, scale.scores(rest), allowed, PARENTS_OF_REST, None)
        return [Total(name, parts, self.design, (process, scale)) for process in processes]

    def sample(self, name: str, allowed: AllowedParents, hint: Sequence[str] | None = None) -> Sequence[Mechanism]:
        scores = self.design.scales[name].scores(self._dataset.readings[name])
        return self._processes(
            name, scores, allowed, PARENTS_OF_OBJECTIVE if self._is_direct else PARENTS_OF_EVENT, hint
        )

    def _processes(
        self, name: str, scores: Floats, allowed: AllowedParents, expected: float, hint: Sequence[str] | None
    ) -> Sequence[Process]:
        """`scores` are of every run in the dataset, and `expected` is the number of parents."""
        effort, seen, key = self._effort, self._telling(self.design, name), (self._is_direct, name)
        design = replace(self.design, features=self.design.features[seen], runs=self.design.runs[seen])
        scores, expected = np.nan_to_num(scores), PARENTS_MISSED if self.is_ample else expected
        task = Task(design, scores[design.runs], allowed.candidates, expected, allowed.required, allowed.log_odds)
        for _ in range(max(effort.warm_ups, key not in self._chains)):
            self._chains.setdefault(key, Chain()).run(task, 1, WARM_UP_STEPS, self._rng, hint)
        steps = effort.steps(self._is_direct)
        if len(cut := np.flatnonzero(self._dataset.cut[design.runs])):
            sign = -1 if self._dataset.query.objectives.get(name) == "maximize" else 1
            processes = draws_beyond_bounds(self._chains[key], task, cut, sign, effort.draws, steps, self._rng)
        else:
            processes = self._chains[key].run(task, effort.draws, steps, self._rng, hint)
        if self.is_ample:
            whole, seen = self._whole, self._telling(self._whole, name)
            features, outputs = whole.features[seen], scores[whole.runs[seen]]
            processes = [SparseProcess.of(process, features, outputs) for process in processes]
        elif not seen.all():
            processes = [process.among(self.design.features, seen) for process in processes]
        return [p.holding(allowed.proxies, self._whole) for p in processes] if allowed.proxies else processes

    def _telling(self, design: Design, name: str) -> Mask:
        """The runs that say something of the reading. One that lacks it must not count as an average one."""
        dataset = self._dataset
        telling: Mask = ((dataset.ok | dataset.capped([name])) & np.isfinite(dataset.readings[name]))[design.runs]
        return telling if telling.any() else ~telling


def _tuning_runs(dataset: Dataset, runs: Indices, most: int, rng: np.random.Generator) -> Indices:
    """All `runs` or, of too many, a random part. A campaign's newest and best are always among them."""
    if len(runs) <= most:
        return runs
    priority = rng.random(len(runs))
    if not dataset.is_table:
        priority[-most // 4 :] += 1
        for name, direction in dataset.query.objectives.items():
            losses = dataset.readings[name][runs] * (1 if direction == "minimize" else -1)
            priority[np.argsort(losses)[: most // (4 * len(dataset.query.objectives))]] += 1
    return np.sort(runs[np.argsort(-priority)[:most]])
