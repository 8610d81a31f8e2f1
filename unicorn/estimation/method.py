"""Chooses how to estimate a contrast on a graph."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from unicorn.data.sample import Sample
from unicorn.estimation.adjusted import estimate_adjusted
from unicorn.estimation.discrete import estimate_discrete
from unicorn.estimation.general import estimate_general
from unicorn.estimation.terms import Arm, Contrast, Finding
from unicorn.graph.adjustment import adjustment_formula, efficient_adjustment, is_adjustment
from unicorn.graph.admg import Admg
from unicorn.graph.identification import Estimand, Hedge, identify


@dataclass(frozen=True)
class Method:
    contrast: Contrast  # equal in value to the one asked
    estimand: Estimand
    covariates: tuple[str, ...] | None = None  # None where no adjustment will do
    screen: tuple[str, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns that it reads."""
        others = self.estimand.graph.nodes if self.covariates is None else (*self.covariates, *self.screen)
        return tuple(dict.fromkeys([*self.contrast.variables, *others]))

    @property
    def is_null(self) -> bool:
        """Whether the graph alone says that the arms do not differ."""
        arms = self.contrast.arms
        return len(arms) == 2 and arms[0].settings == arms[1].settings

    @property
    def _network(self) -> dict[str, Sequence[str]] | None:
        """The parents in a graph without hidden causes that has the same effect, if there is a plain one."""
        contrast, graph = self.contrast, self.estimand.graph
        if self.covariates is not None:
            chain = [n for n in dict.fromkeys([*self.covariates, *contrast.observed]) if n != contrast.outcome]
            return {n: chain[:place] for place, n in enumerate(chain)} | {
                contrast.outcome: [*chain, *contrast.treatments]
            }
        free = [name for name in graph.nodes if name not in contrast.treatments]
        return None if graph.bidirected else {name: sorted(graph.parents([name])) for name in free}

    def estimate(self, sample: Sample, rng: np.random.Generator) -> Finding:
        if self._network and (exact := estimate_discrete(sample, self.contrast, self._network, rng)):
            return exact
        if self.covariates is None:
            return estimate_general(sample, self.contrast, self.estimand, rng)
        inputs = dict.fromkeys([*self.covariates, *self.contrast.observed] if self.contrast.treatments else [])
        return estimate_adjusted(sample, self.contrast, list(inputs), self.screen, rng)

    def adjusts_like(self, rival: Method) -> bool:
        """Whether its covariates would do in the rival's graph too."""
        contrast = self.contrast
        if self.covariates is None or rival.covariates is None or self.screen or contrast != rival.contrast:
            return False
        return is_adjustment(
            rival.estimand.graph, contrast.outcome, contrast.treatments, self.covariates, contrast.observed
        )


def choose_method(
    graph: Admg,
    contrast: Contrast,
    *,
    is_certain: bool,
    continuous: Collection[str] = (),
    safeguards: Sequence[str] = (),
    settable: Collection[str] | None = None,
) -> Method | Hedge:
    """Only a graph that `is_certain` is trusted for its missing edges, to gain precision.

    `safeguards` are adjusted for wherever that is valid. No row has the very value of a `continuous` variable.
    """
    outcome = contrast.outcome
    points = {c.name: c.value for c in contrast.given if c.operator == "==" and c.name != outcome}
    # A range mixes several values, in proportions that the intervention may change: those must be identified too.
    ranged = [name for name in contrast.observed if name != outcome and name not in points]
    estimand = identify(graph, [outcome, *ranged], contrast.treatments, points, settable)
    if isinstance(estimand, Hedge):
        return estimand
    exchanged = replace(
        contrast,
        arms=tuple(Arm(sign, {**held, **{n: points[n] for n in estimand.exchanged}}) for sign, held in contrast.arms),
        given=tuple(condition for condition in contrast.given if condition.name not in estimand.exchanged),
    )
    for form in [exchanged] if points.keys() & continuous else [contrast, exchanged]:
        treatments, observed = form.treatments, form.observed
        if not treatments:
            covariates: tuple[str, ...] | None = ()
        elif outcome in observed:
            continue
        else:
            # A learned graph may have missed a weak arrow into the outcome from a strong cause of the treatment.
            causes = () if is_certain else sorted(graph.parents(treatments))
            covariates = efficient_adjustment(graph, outcome, treatments, observed, [*causes, *safeguards])
        if covariates is not None:
            formula = adjustment_formula(outcome, treatments, covariates, [n for n in observed if n != outcome])
            given = tuple(name for name in contrast.observed if name != outcome)
            shown = replace(estimand, graph=graph, outcomes=(outcome,), given=given, formula=formula)
            return Method(form, shown, covariates, _screen(graph, form, covariates) if is_certain else ())
    return Method(exchanged, estimand)


def _screen(graph: Admg, contrast: Contrast, covariates: Sequence[str]) -> tuple[str, ...]:
    """The outcome's parents, where the whole effect passes through them."""
    parents = graph.parents([contrast.outcome])
    if not contrast.treatments or not parents.isdisjoint(contrast.treatments):
        return ()
    others = {*contrast.treatments, *covariates, *contrast.observed} - parents
    return tuple(sorted(parents)) if graph.m_separated([contrast.outcome], others, parents) else ()
