"""From runs to a whole result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from unicorn.data.dataset import Dataset
from unicorn.data.moments import with_moments
from unicorn.data.sources import Source
from unicorn.errors import InputError
from unicorn.graph.rules import tier_of
from unicorn.io.hints import suggestion
from unicorn.model.recorded_stalls import as_recorded, with_stalls_spread
from unicorn.query.guarantees import space_for
from unicorn.query.questions import Question
from unicorn.query.systems import ModelSystem
from unicorn.questions.disturbances import disturbances
from unicorn.questions.evidence import Evidence
from unicorn.questions.failures import WhyFailures
from unicorn.questions.failures import answer as failures
from unicorn.questions.guarantees import with_guarantees
from unicorn.questions.reuse import review
from unicorn.questions.simulated import as_simulated
from unicorn.questions.surroundings import about_counters
from unicorn.questions.workloads import about_runs, about_workloads, with_parts_as_events, with_workloads
from unicorn.results import Answer, Edge, Graph, Node, Result, Role


def targets_of(dataset: Dataset, questions: Sequence[Question]) -> list[str]:
    """The readings that a model has to predict."""
    named = [name for question in questions for name in question.readings if name not in dataset.encoding.column]
    return list(dict.fromkeys([*dataset.query.objectives, *named]))


def require_readings(dataset: Dataset, questions: Sequence[Question]) -> None:
    for name in targets_of(dataset, questions):
        if not dataset.ok.any() and np.isfinite(dataset.readings.get(name, np.nan)).any():
            raise InputError(
                f"No run gave all of {', '.join(dataset.query.objectives)}. Ask about each in its own query."
            )
        if not dataset.has(name):
            raise InputError(f"A question names `{name}`, which no run reported.{suggestion(name, dataset.readings)}")


def answer_one(dataset: Dataset, question: Question) -> Answer:
    if isinstance(question, WhyFailures):
        return failures.from_runs(dataset, question)
    if not question.needs_model:
        require_readings(dataset, [question])
        return cast("Answer", question.answer(dataset))
    return _answer(_evidence_for(dataset.for_question(dataset.query, question), [question]), question)


def evidence_of(dataset: Dataset) -> Evidence:
    """For the query's own questions."""
    return _evidence_for(dataset, dataset.query.questions)


def _evidence_for(dataset: Dataset, questions: Sequence[Question]) -> Evidence:
    require_readings(dataset, questions)
    dataset = with_moments(dataset, questions)
    targets = targets_of(dataset, questions)
    return Evidence(with_stalls_spread(with_parts_as_events(dataset, targets)), targets)


def conclude(dataset: Dataset, trials: int, stopped: str, sources: Sequence[Source] = ()) -> Result:
    return conclude_from(evidence_of(dataset), trials, stopped, sources)


def conclude_table(dataset: Dataset, stopped: str) -> tuple[Result, Evidence | None]:
    """No model is fitted unless a question needs one."""
    if dataset.query.needs_model:
        return conclude_from(evidence := evidence_of(dataset), len(dataset), stopped), evidence
    answers = tuple(answer_one(dataset, question) for question in dataset.query.questions)
    names = targets_of(dataset, dataset.query.questions)
    graph = Graph(nodes=tuple(Node(name=name, role="objective", unit=dataset.query.units.get(name)) for name in names))
    return Result(trials=len(dataset), stopped=stopped, graph=graph, answers=answers), None


def conclude_from(evidence: Evidence, trials: int, stopped: str, sources: Sequence[Source] = ()) -> Result:
    questions = evidence.query.questions
    reused, about_sources = review(evidence, targets_of(evidence.dataset, questions), sources)
    return Result(
        trials=trials,
        stopped=stopped + about_runs(evidence.query),
        graph=_graph(evidence),
        answers=_answers(evidence, questions),
        notes=(*_notes(evidence, trials), *about_sources),
        reuse=tuple(reused),
        disturbances=tuple(disturbances(evidence.dataset)),
    )


def _answers(evidence: Evidence, questions: Sequence[Question]) -> tuple[Answer, ...]:
    """A question that turns out to make no sense says so in its own answer, unless no other has one."""
    answers, errors, runs = [], [], as_recorded(evidence.dataset).with_drift(None)
    for question in questions:
        if not question.needs_model:
            answers.append(question.answer(runs))
            continue
        if (own_runs := runs.for_question(evidence.query, question)) is runs:
            own = evidence.about(targets_of(runs, [question]))
        else:
            own = _evidence_for(own_runs, [question])
        try:
            answers.append(_answer(own, question))
        except InputError as error:
            if (declined := question.declined(own, str(error))) is None:
                raise
            errors.append(error)
            answers.append(declined)
    if errors and len(errors) == len(questions):
        raise errors[0]
    return tuple(answers)


def _answer(evidence: Evidence, question: Question) -> Answer:
    answer: Answer = question.answer(evidence.within(space_for(evidence.query, question)))
    answer = with_guarantees(with_workloads(answer, evidence), evidence.query, question)
    return as_simulated(answer) if isinstance(evidence.query.system, ModelSystem) else answer


def _graph(evidence: Evidence) -> Graph:
    dataset, structure = evidence.dataset, evidence.structure
    names = dict.fromkeys([*structure.order, *dataset.query.objectives])
    roles = {name: cast("Role", tier_of(dataset, name).name.lower()) for name in names}
    return Graph(
        nodes=tuple(Node(name=name, role=role, unit=dataset.query.units.get(name)) for name, role in roles.items()),
        edges=tuple(
            Edge(source=source, target=target, kind=kind, confidence=confidence)
            for kind in ("directed", "bidirected", "undecided")
            for (source, target), confidence in getattr(structure, kind).items()
        ),
    )


def _notes(evidence: Evidence, trials: int) -> Iterator[str]:
    redundancy, dataset = evidence.redundancy, evidence.dataset
    yield from about_workloads(evidence.query)
    yield from evidence.structure.notes
    if trials > len(dataset):
        yield f"{trials - len(dataset)} stored trials used values that the query no longer offers, and are left out."
    if unseen := [
        name for name in (*(dataset.query.events or ()), *dataset.query.context) if name not in dataset.readings
    ]:
        yield f"Never reported: {', '.join(unseen)}."
    yield from about_counters(dataset)
    if redundancy.constant:
        yield f"Left out of the graph because they never changed: {', '.join(redundancy.constant)}."
    if redundancy.scarce:
        yield f"Left out of the graph because too many runs lack them: {', '.join(redundancy.scarce)}."
    if redundancy.merged:
        pairs = ", ".join(f"{name} into {twin}" for name, twin in redundancy.merged.items())
        yield f"Merged because they move together: {pairs}."
    for total, parts in redundancy.sums.items():
        terms = " + ".join(name if abs(f - 1) < 0.02 else f"{f:.3g} × {name}" for name, f in parts.items())
        yield f"An exact mechanism: {total} = {terms}."
