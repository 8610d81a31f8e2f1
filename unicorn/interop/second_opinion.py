"""An effect as a regression, and every call into dowhy: silent, seeded, on one core, and around its known traps."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import networkx as nx
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from unicorn.data.arrays import Floats
from unicorn.interop.findings import Opinion, Refutation, Refuter
from unicorn.interop.frames import has_words, indicators
from unicorn.interop.graphs import hidden_causes
from unicorn.io.silence import silenced

MOST_ROWS = 10_000
FEWEST_AT_A_LEVEL = 5
ROWS_A_TERM = 10  # at the rarer level, for a curved model with interactions
MOST_FLEXIBLE_TERMS = 40
KNOTS = (0.1, 0.35, 0.65, 0.9)
BOOTSTRAPS = 50  # enough for a standard error, though not for percentiles
MARGIN_95 = 2.01  # in standard errors: Student's t for so many
REFUTER_RUNS = 10
REFUTED_BELOW = 0.001  # a p-value; an audit runs many refuters, and each has a normal fit to few runs

_REFUTERS: dict[Refuter, dict[str, Any]] = {
    # The default placebo for a treatment of floats is all zeros, which can refute nothing.
    "placebo": {"method_name": "placebo_treatment_refuter", "placebo_type": "permute"},
    "random common cause": {"method_name": "random_common_cause"},
    "data subset": {"method_name": "data_subset_refuter", "subset_fraction": 0.8},
}


@dataclass(frozen=True)
class Route:
    method: Literal["back-door", "front-door"]
    through: tuple[str, ...]


@dataclass(frozen=True)
class Contrast:
    treatment: Floats  # 0 at the value that the cause starts from, and 1 at its end
    outcome: Floats
    terms: Floats  # the mediator, or columns that describe the covariates
    modifiers: int = 0  # how many of the first terms may change the effect
    assumptions: tuple[str, ...] = ()  # each completes "dowhy …"


@contextmanager
def _contained(seed: int = 0) -> Iterator[None]:
    """dowhy draws from the global generators, so they are seeded here and put back afterwards."""
    numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
    try:
        with silenced():
            import dowhy  # noqa: F401  # first, so that the limit reaches the thread pools that it loads

            np.random.seed(seed)  # noqa: NPY002
            with threadpool_limits(1):
                yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)


def causal_model(frame: pd.DataFrame, dag: nx.DiGraph, treatment: str, outcome: str) -> Any:
    with _contained():
        from dowhy import CausalModel

        return CausalModel(frame, treatment, outcome, graph=dag)


def identify(dag: nx.DiGraph, cause: str, outcome: str) -> Route | None:
    """By the criteria that dowhy can also estimate, in polynomial time.

    Its ID algorithm takes hidden causes as observed, and its `identify_effect` tries every subset of the variables.
    """
    hidden = hidden_causes(dag)
    with _contained():
        from dowhy.causal_identifier.auto_identifier import identify_frontdoor, identify_generalized_adjustment_set
        from dowhy.graph import check_valid_backdoor_set

        observed, effects = [name for name in dag if name not in hidden], nx.descendants(dag, cause)
        for found in identify_generalized_adjustment_set(dag, [cause], [outcome], observed):
            # The outcome's other causes narrow the interval, and undo the correlation that a search gives options.
            needed = set(found.get_adjustment_variables())
            carriers = effects & nx.ancestors(dag, outcome) | {outcome}
            wider = needed | {p for name in carriers for p in dag.predecessors(name)} - effects - hidden - {cause}
            is_valid = check_valid_backdoor_set(dag, [cause], [outcome], wider)["is_dseparated"]
            return Route("back-door", tuple(name for name in observed if name in (wider if is_valid else needed)))
        for mediator in (name for name in observed if name in effects):  # it estimates through only one
            if identify_frontdoor(dag, [cause], [outcome], [mediator]):
                return Route("front-door", (mediator,))
    return None


def contrast_of(
    frame: pd.DataFrame, cause: str, outcome: str, start: str | float | None, end: str | float, route: Route, seed: int
) -> Contrast | None:
    """As flexible as the rows allow; None where they are too few. A `start` of None is all the other values."""
    rows = frame[[cause, outcome, *route.through]].dropna()
    at_end = rows[cause] == end
    at_start = ~at_end if start is None else rows[cause] == start
    assumptions = []
    fewest_rows = 2 * (FEWEST_AT_A_LEVEL + sum(_plain(rows[name]).shape[1] for name in route.through))
    has_levels = min(at_start.sum(), at_end.sum()) >= FEWEST_AT_A_LEVEL and (at_start | at_end).sum() >= fewest_rows
    if has_levels:
        treatment = at_end[at_start | at_end].astype(float)
        if len(treatment) < len(rows) and route.through:
            assumptions.append("sees only the rows at these two values")
    elif len(rows) >= fewest_rows and (line := _straight_line(rows[cause], start, end)) is not None:
        treatment = line
        assumptions.append(f"fits a straight line through all values of {cause}")
    else:
        return None
    treatment = treatment.sample(min(len(treatment), MOST_ROWS), random_state=seed)
    rows = rows.loc[treatment.index]
    covariates = [rows[name] for name in route.through]
    terms, modifiers = _stacked([_plain(column) for column in covariates], len(rows)), 0
    if route.method == "front-door":
        assumptions.append("takes both steps of the front door as linear")
        if terms.shape[1] != 1:
            return None
    elif covariates:
        bends = _stacked([_bends(column) for column in covariates], len(rows))
        rarer = min(treatment.sum(), len(rows) - treatment.sum()) if has_levels else len(rows) / 2
        if 2 * terms.shape[1] + bends.shape[1] <= min(MOST_FLEXIBLE_TERMS, rarer / ROWS_A_TERM):
            # Bends do not modify the effect: in the tails, where one level is rare, they would fit noise.
            terms, modifiers = np.hstack([terms, bends]), terms.shape[1]
        else:
            assumptions.append("takes the covariates' effects as linear and additive")
    return Contrast(treatment.to_numpy(), rows[outcome].to_numpy(), terms, modifiers, tuple(assumptions))


def _straight_line(cause: pd.Series, start: str | float | None, end: str | float) -> pd.Series | None:
    if has_words(cause) or cause.nunique() < 3:
        return None
    start = cause.mean() if start is None else start
    return None if start == end else (cause - start) / (float(end) - float(start))


def _plain(column: pd.Series) -> Floats:
    return indicators(column) if has_words(column) else column.to_numpy(float)[:, None]


def _bends(column: pd.Series) -> Floats:
    """Beside the column itself, these make a broken line that bends at its quantiles."""
    if has_words(column):
        return np.empty((len(column), 0))
    values = column.to_numpy(float)[:, None]
    knots = np.unique(np.quantile(values, KNOTS, method="nearest"))
    bends: Floats = np.maximum(values - knots[(values.min() < knots) & (knots < values.max())], 0)
    return bends


def _stacked(blocks: list[Floats], rows: int) -> Floats:
    """Standardised, since bytes beside seconds would defeat least squares."""
    terms = np.hstack([np.empty((rows, 0)), *blocks])
    terms = terms[:, np.ptp(terms, axis=0) > 0]
    standard: Floats = (terms - terms.mean(axis=0)) / terms.std(axis=0)
    return standard


def estimate(route: Route, contrast: Contrast, seed: int) -> Opinion:
    # Names of our own: dowhy reads some, such as `placebo`, as its own columns, and hands all to sympy.
    names = [f"z{column}" for column in range(contrast.terms.shape[1])]
    frame = pd.DataFrame(contrast.terms, columns=names).assign(x=contrast.treatment, y=contrast.outcome)
    if route.method == "back-door":
        method, arrows = "backdoor.linear_regression", [("x", "y"), *((z, end) for z in names for end in "xy")]
    else:
        method, arrows = "frontdoor.two_stage_regression", [("x", "z0"), ("z0", "y"), ("u", "x"), ("u", "y")]
    with _contained(seed):
        from dowhy import CausalModel

        model = CausalModel(frame, "x", "y", graph=nx.DiGraph(arrows))
        estimand = model.identify_effect(method_name="maximal-adjustment", proceed_when_unidentifiable=True)
        if route.method == "back-door":
            estimand.set_backdoor_variables(names, "backdoor")  # the same, in an order that no hash seed changes
        modifiers, settings = names[: contrast.modifiers], {"need_conditional_estimates": False}
        found = model.estimate_effect(estimand, method, effect_modifiers=modifiers, method_params=settings)
        value, error = float(found.value), float(found.get_standard_error("bootstrap", num_simulations=BOOTSTRAPS))
        # The other refuters never reach the two stages of a front-door estimate, so a placebo would always refute it.
        refuters = [name for name in _REFUTERS if route.method == "back-door" or name == "data subset"]
        refutations = tuple(_refutation(refuter, model, estimand, found, error) for refuter in refuters)
    return Opinion(
        method=route.method,
        through=route.through,
        value=value,
        interval=(value - MARGIN_95 * error, value + MARGIN_95 * error),
        rows=len(frame),
        refutations=refutations,
    )


def _refutation(refuter: Refuter, model: Any, estimand: Any, found: Any, error: float) -> Refutation:
    outcome = model.refute_estimate(estimand, found, num_simulations=REFUTER_RUNS, n_jobs=1, **_REFUTERS[refuter])
    value, p_value = float(outcome.new_effect), float(outcome.refutation_result["p_value"])
    p_value = 1.0 if math.isnan(p_value) else p_value  # every run gave the same estimate
    # Without noise, rounding alone is significant.
    moved = abs(value - (0.0 if refuter == "placebo" else found.value)) > max(error, 1e-6 * abs(found.value))
    return Refutation(refuter=refuter, value=value, p_value=p_value, refuted=bool(moved) and p_value < REFUTED_BELOW)


def independence_p_values(cases: Sequence[tuple[Floats, Floats, Floats]], seed: int) -> list[float]:
    """dowhy's kernel test of the first against the second, given the third, which may have no columns."""
    with _contained(seed):
        from dowhy.gcm.independence_test import kernel_based

        return [
            float(kernel_based(first, second, given if given.size else None, bootstrap_n_jobs=1))
            for first, second, given in cases
        ]
