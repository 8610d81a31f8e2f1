"""`effect of cache on latency`, `E(latency | do(…), …)` and `P(latency < 40 | do(…), …)`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from unicorn.data.dataset import Dataset
from unicorn.data.sample import NoData, Sample
from unicorn.estimation import graphs, rows
from unicorn.estimation.method import Method
from unicorn.estimation.rows import Figure
from unicorn.estimation.terms import Contrast
from unicorn.graph.admg import Admg
from unicorn.graph.identification import Hedge
from unicorn.graph.rules import Tier, tier_of
from unicorn.model.recorded_stalls import as_recorded
from unicorn.questions import caveats, identifiability
from unicorn.questions.effect import Effect, Estimation, Expectation, contrasts, gaps, modelled
from unicorn.questions.evidence import Evidence
from unicorn.results import EffectAnswer
from unicorn.search.state import Plan, SearchState
from unicorn.search.survey import survey

MOST_RIVALS = 3  # that are estimated, or named


def plan(state: SearchState, question: Estimation) -> Plan:
    return survey(state, _surveyed(state.dataset, question.readings[0]))


def _surveyed(dataset: Dataset, outcome: str) -> str:
    """The outcome, unless it has no mechanism."""
    return outcome if tier_of(dataset, outcome) >= Tier.EVENT else next(iter(dataset.query.objectives))


def answer(evidence: Evidence, question: Estimation) -> EffectAnswer:
    dataset = evidence.dataset
    contrast = contrasts.contrast_of(dataset, question)
    asked = _asked(question)
    if isinstance(question, Effect):
        asked["levels"] = contrasts.levels_of(dataset, question)
    try:
        warnings = list(rows.about_support(dataset, contrast))
        contrast = contrast.setting(n for n in contrast.treatments if np.ptp(Sample.of(dataset, [n]).columns[n]))
        if isinstance(question, Effect) and not contrast.treatments:
            raise NoData(f"{question.cause} never changed, so the data say nothing about its effect.")
        graph = identifiability.graph_for(evidence, contrast)
        method = rows.method_for(dataset, graph, contrast)
        if isinstance(method, Hedge):
            return _refusal(dataset, method, contrast, asked)
        if found := (
            identifiability.undecided_cause(evidence, contrast) or identifiability.lack_of_overlap(evidence, contrast)
        ):
            raise NoData(found.caveat)
        figure = _figure(evidence, graph, contrast, method, evidence.rng(question.text))
    except NoData as lack:
        return EffectAnswer(**asked, basis="unidentified", identifiable=False, caveats=(str(lack),))
    figure = _in_rival_graphs(evidence, graph, contrast, method, figure, evidence.rng(f"rivals {question.text}"))
    return EffectAnswer(
        **asked,
        basis="estimated",
        identifiable=True,
        value=figure.value,
        interval=figure.interval,
        estimand=str(method.estimand),
        caveats=(
            *warnings,
            *_about_paths(dataset, graph, contrast, method),
            *figure.caveats,
            *_assumed(evidence, contrast),
        ),
    )


def declined(evidence: Evidence, question: Estimation, reason: str) -> EffectAnswer:
    return EffectAnswer(**_asked(question), basis="unidentified", identifiable=False, caveats=(reason,))


def _asked(question: Estimation) -> dict[str, Any]:
    asked = {"question": question.text, "outcome": question.readings[0]}
    if isinstance(question, Effect):
        return asked | {"kind": "effect", "cause": question.cause}
    is_mean = isinstance(question, Expectation) and isinstance(question.outcome, str)
    return asked | {"kind": "expectation" if is_mean else "probability"}


def _figure(evidence: Evidence, graph: Admg, contrast: Contrast, method: Method, rng: np.random.Generator) -> Figure:
    dataset = evidence.dataset
    if dataset.is_table or method.is_null:
        return gaps.widened(evidence, method.contrast, rows.estimate(as_recorded(dataset), method, rng), rng)
    model = modelled.model_for(evidence, graph, contrast)
    if model is not None and (figure := modelled.estimate(dataset, model, contrast, rng)):
        return figure
    guarded = rows.method_for(dataset, graph, contrast, on_trials=True)
    figure = rows.estimate(dataset, guarded if isinstance(guarded, Method) else method, rng)
    where = "This is an average over the configurations that were tried, which are not spread evenly."
    return figure._replace(caveats=(*figure.caveats, where))


def _refusal(dataset: Dataset, hedge: Hedge, contrast: Contrast, asked: dict[str, Any]) -> EffectAnswer:
    if hedge.experiment:
        experiment = f"Run trials that set {', '.join(hedge.experiment)} at random."
    else:
        forced = [name for name in (*contrast.treatments, *contrast.observed) if name in hedge.variables]
        experiment = (
            f"No experiment on the options would do. Find a way to set {', '.join(forced)} directly, "
            "or record the hidden cause as context."
        )
    warnings = [
        f"Hidden causes tie together {', '.join(hedge.variables)}. Systems with different effects would give the very "
        "same runs, so more runs of this kind would not help."
    ]
    if not dataset.query.knowledge.complete:
        warnings.append(
            "This verdict rests on a graph that was learned from the runs. State what you know under `knowledge`."
        )
    return EffectAnswer(
        **asked,
        basis="unidentified",
        identifiable=False,
        hedge=hedge.variables,
        experiment=experiment,
        caveats=tuple(warnings),
    )


def _in_rival_graphs(
    evidence: Evidence, graph: Admg, contrast: Contrast, method: Method, figure: Figure, rng: np.random.Generator
) -> Figure:
    """With a caveat for each undecided edge that matters, and an interval that covers what its readings give."""
    dataset, (low, high) = evidence.dataset, figure.interval
    notes: list[str] = []
    known, unnamed = {str(method.estimand)}, []
    for edge, claim, rival_graph in graphs.rivals(dataset, evidence.structure, graph, contrast):
        rival = rows.method_for(dataset, rival_graph, contrast)
        if isinstance(rival, Hedge) or str(rival.estimand) in known or method.adjusts_like(rival):
            continue
        doubt = f"The data do not settle how {edge[0]} and {edge[1]} are linked. If {claim},"
        if len(notes) == MOST_RIVALS:
            unnamed.append(" and ".join(edge))
        else:
            known.add(str(rival.estimand))
            try:
                other = rows.estimate(as_recorded(dataset), rival, rng)
            except NoData:
                notes.append(f"{doubt} the runs do not suffice for an answer.")
                continue
            low, high = min(low, other.interval[0]), max(high, other.interval[1])
            notes.append(f"{doubt} the answer is {other.value:.4g}. The interval covers that case too.")
    if unnamed:
        notes.append(f"The interval ignores these other undecided links: {'; '.join(dict.fromkeys(unnamed))}.")
    return Figure(figure.value, (low, high), (*figure.caveats, *notes))


def _about_paths(dataset: Dataset, graph: Admg, contrast: Contrast, method: Method) -> Iterator[str]:
    for name in graphs.unconnected(graph, contrast):
        path = f"causal path from {name} to {contrast.outcome}"
        if name in method.contrast.treatments:
            yield f"No {path} was found. The interval says how large an effect could have gone unseen."
        elif dataset.query.knowledge.complete:
            yield f"The given graph has no {path}, so setting it changes nothing."
        else:
            yield f"The graph's order of causes allows no {path}. That setting it changes nothing rests on that order."


def _assumed(evidence: Evidence, contrast: Contrast) -> Iterator[str]:
    dataset = evidence.dataset
    is_learned = bool(contrast.treatments) and not dataset.query.knowledge.complete
    if not dataset.is_table:
        yield from caveats.about_the_runs(evidence, _surveyed(dataset, contrast.outcome))
    elif lost := int(dataset.failed.sum()):
        yield f"{lost} of {caveats.runs(len(dataset))} did not end well. This holds for those that did."
    if is_learned and dataset.is_observational:
        yield "The options were not set at random, so this assumes no hidden cause beyond those found."
    elif is_learned and (readings := [name for name in contrast.treatments if name not in dataset.encoding.column]):
        yield f"No run set {', '.join(readings)} by force, so this assumes no hidden cause beyond those found."
