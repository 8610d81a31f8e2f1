"""`scale throughput over threads`: the scalability law of one configuration."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.data.dataset import Dataset
from unicorn.data.design import Design
from unicorn.graph.adjustment import is_adjustment
from unicorn.lenses.scaling.fitting import Runs
from unicorn.questions import caveats, identifiability
from unicorn.questions.evidence import Evidence
from unicorn.questions.scale import Scale
from unicorn.results import ScaleAnswer
from unicorn.search.state import Plan, Proposal, SearchState, named_row, repeatedly

MOST_LOADS = 200
BACK_OFF = 0.75  # from a load that is too much for the system
PURPOSE = "load"


def plan(state: SearchState, question: Scale) -> Plan:
    from unicorn.lenses.scaling.fitting import next_load

    start = state.row_of(question.at)
    if question.load not in state.encoding.column:  # the load is not ours to set, so all there is to do is to look
        return repeatedly(state, lambda _: Proposal(start, PURPOSE))
    column = state.encoding.column[question.load]
    axis = state.encoding.axes[column]
    codes = np.unique(axis.at(np.linspace(0, 1, MOST_LOADS)))
    rows = np.tile(start, (len(codes), 1))
    rows[:, column] = codes
    rows = rows[state.encoding.allows(rows) & (state.encoding.completed(rows) == rows).all(axis=1)]
    loads = _loads(state.dataset, question, rows)

    def next_trial(state: SearchState) -> Proposal | None:
        dataset = state.dataset
        runs, of_question = _runs(dataset, question), _matching(dataset, question)
        useless = np.setdiff1d(_loads(dataset, question, dataset.rows[of_question]), runs.loads)
        highest = runs.loads.max(initial=0)
        ceiling = max(BACK_OFF * useless[useless > highest].min(initial=np.inf), highest) if highest else np.inf
        offered = np.sort(loads[(loads > 0) & (loads <= ceiling) & ~np.isin(loads, useless)])
        if not len(offered) or (load := next_load(runs, offered)) is None:
            return None
        return Proposal(rows[loads == load][0], PURPOSE)

    return repeatedly(state, next_trial)


def answer(evidence: Evidence, question: Scale) -> ScaleAnswer:
    from unicorn.lenses.scaling.analysis import Request, analyse

    dataset = evidence.dataset
    if found := _obstacle(evidence, question):
        about = {"question": question.text, "throughput": question.throughput, "load": question.load}
        return ScaleAnswer.model_validate(about | {"basis": "unidentified", "caveats": (found,)})
    request = Request(question.text, question.throughput, question.load)
    return analyse(
        _runs(_at_usual_context(evidence, question), question), request, notes=list(_notes(dataset, question))
    )


def _obstacle(evidence: Evidence, question: Scale) -> str:
    """The law is a plain curve through the runs, so unlike the mechanisms it cannot see past any hidden cause."""
    load, throughput, graph = question.load, question.throughput, evidence.structure.admg()
    if not evidence.dataset.is_table or not {load, throughput} <= set(graph.nodes):
        return ""
    if load in evidence.encoding.column and (
        found := next(identifiability.of_option(evidence, load, throughput), None)
    ):
        return found.caveat
    settled = {*evidence.encoding.names, *evidence.dataset.context}.intersection(graph.nodes) - {load}
    if graph.bidirected and not is_adjustment(graph, throughput, [load], settled - graph.descendants([load])):
        return f"Hidden causes would bias the law. Ask `effect of {load} on {throughput}`, or set {load} at random."
    return ""


def _at_usual_context(evidence: Evidence, question: Scale) -> Dataset:
    """Where context drove both the load and the throughput, with its part taken out of each run's throughput."""
    dataset, name, graph = evidence.dataset, question.throughput, evidence.structure.admg()
    if not dataset.is_observational or question.load not in dataset.encoding.column or name not in graph.nodes:
        return dataset
    if not (graph.ancestors([question.load]) & graph.intervened([question.load]).ancestors([name])) - {question.load}:
        return dataset
    model, scale = evidence.direct, dataset.scale(name)
    views = (
        Design.of(dataset, list(model.design.scales), np.arange(len(dataset))).features,
        model.features(dataset.rows),
    )
    actual, usual = (np.mean([draw.mean(view) for draw in model.mechanisms[name]], axis=0) for view in views)
    return replace(
        dataset, readings={**dataset.readings, name: scale.raw(scale.scores(dataset.readings[name]) - actual + usual)}
    )


def _matching(dataset: Dataset, question: Scale) -> Mask:
    """The runs that differ from the configuration in the load alone."""
    others = [column for name, column in dataset.encoding.column.items() if name != question.load]
    matching: Mask = (dataset.rows[:, others] == named_row(dataset, question.at)[others]).all(axis=1)
    return matching


def _loads(dataset: Dataset, question: Scale, rows: Floats) -> Floats:
    column = dataset.encoding.column[question.load]
    return np.array([float(dataset.encoding.axes[column].decode(code)) for code in rows[:, column].tolist()])


def _runs(dataset: Dataset, question: Scale) -> Runs:
    missing = np.full(len(dataset), np.nan)
    is_option = question.load in dataset.encoding.column
    loads = _loads(dataset, question, dataset.rows) if is_option else dataset.readings.get(question.load, missing)
    throughputs = dataset.steady(question.throughput) if dataset.has(question.throughput) else missing
    return Runs(loads, throughputs).only(_matching(dataset, question) & (loads > 0) & (throughputs > 0))


def _notes(dataset: Dataset, question: Scale) -> Iterator[str]:
    matching = _matching(dataset, question)
    if failures := int((matching & dataset.failed).sum()):
        yield f"The law says nothing of the loads at which {caveats.runs(failures)} did not end well."
    if dataset.is_table and not matching.all():
        yield f"Only the {matching.sum():,} rows with the settings of {question.at or 'the defaults'} are used."
    if dataset.is_observational:
        yield f"Nobody set {question.load} at random, so this assumes that only the named context changed with it."
