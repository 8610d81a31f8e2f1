"""`what if threads = 4 at slow`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.data.sample import NoData
from unicorn.errors import InputError
from unicorn.estimation.rows import about_support
from unicorn.estimation.terms import Arm, Contrast
from unicorn.questions import caveats, identifiability
from unicorn.questions.evidence import Evidence, summary
from unicorn.questions.what_if import WhatIf
from unicorn.results import Side, WhatIfAnswer
from unicorn.search.state import Plan, Proposal, SearchState, named_row
from unicorn.search.survey import survey

MOST_RUNS = 32
PAIRS = 3
OWN_VARIATION = 0.03  # in standard deviations of the reading
KEEPS_THE_CONTEXT = (
    "This keeps the runs' context and noise as they were, and assumes that settings do not change the noise."
)


def _changed(dataset: Dataset, question: WhatIf) -> tuple[Floats, dict[str, float]]:
    """The configuration with its options set, and the readings to hold."""
    encoding = dataset.encoding
    options = {name: value for name, value in question.interventions.items() if name in encoding.column}
    config = encoding.space.complete(encoding.config(named_row(dataset, question.at)) | options)
    if np.isnan(row := encoding.row(config)).any():
        raise InputError(f"A value is not among those that the query offers: {question.text}")
    if any(isinstance(value, str) for name, value in question.interventions.items() if name not in options):
        raise InputError(f"Only an option can be set to a word: {question.text}")
    return row, {name: float(value) for name, value in question.interventions.items() if name not in options}


def plan(state: SearchState, question: WhatIf) -> Plan:
    """A change of options can simply be tried. A reading cannot be set, so its mechanisms have to be learned."""
    try:
        row, held = _changed(state.dataset, question)
    except InputError:
        if len(state.dataset.query.questions) == 1:
            raise
        return state  # its answer will say why, and the other questions still get their trials
    if held or not state.encoding.allows(row[None])[0]:
        return (yield from survey(state, next(iter(state.dataset.query.objectives))))
    for wanted in range(1, PAIRS + 1):
        for side in (row, state.row_of(question.at)):
            if len(state.dataset.runs_of(side)) < wanted:
                state = yield Proposal(side, "repeat" if wanted > 1 else "search")
    return state


def answer(evidence: Evidence, question: WhatIf) -> WhatIfAnswer:
    dataset, objectives = evidence.dataset, list(evidence.query.objectives)
    at, (row, held) = named_row(dataset, question.at), _changed(dataset, question)
    try:
        warnings = [*caveats.about_one_side(dataset, question.at, at), *_about_the_change(evidence, at, row, held)]
    except NoData as lack:
        return declined(evidence, question, str(lack))
    # Other answers give these configurations a value too. Only a context or a held reading makes this another matter.
    as_run = bool(held) or any(map(evidence.is_confounded, objectives))
    is_known = not as_run and (dataset.is_observational or len(dataset.runs_of(row)) > 0)
    after = dict(evidence.side(None, row, objectives).readings) if is_known else {}
    if objectives[0] not in after:
        outcomes = evidence.counterfactuals(at, row[None], held, objectives, MOST_RUNS)
        after = {name: summary(values[:, 0]) for name, values in outcomes.items()}
        warnings.insert(0, KEEPS_THE_CONTEXT)
    if any(map(evidence.is_confounded, objectives)) and len(dataset.runs_of(at)):
        warnings.append(f"Other questions give {question.at} its value in the usual context, which may differ.")
    return WhatIfAnswer(
        question=question.text,
        basis="estimated" if dataset.is_observational else after[objectives[0]].basis,
        identifiable=True,
        changes=dict(question.interventions),
        before=evidence.side(question.at, at, objectives, as_run=as_run),
        after=Side(configuration=evidence.encoding.config(row), readings=after),
        objective=objectives[0],
        value=after[objectives[0]].value,
        interval=after[objectives[0]].interval,
        caveats=tuple(dict.fromkeys([*warnings, *caveats.about_the_runs(evidence, objectives[0])])),
    )


def declined(evidence: Evidence, question: WhatIf, reason: str) -> WhatIfAnswer:
    at, objectives = named_row(evidence.dataset, question.at), list(evidence.query.objectives)
    before = evidence.side(question.at, at, objectives)
    options = {name: value for name, value in question.interventions.items() if name in evidence.encoding.column}
    is_offered = np.isfinite(evidence.encoding.row(options)).all()
    return WhatIfAnswer(
        question=question.text,
        basis="unidentified",
        identifiable=False,
        changes=dict(question.interventions),
        before=before,
        after=Side(configuration=before.configuration | (options if is_offered else {}), readings={}),
        objective=objectives[0],
        caveats=(reason, *caveats.about_one_side(evidence.dataset, question.at, at)),
    )


def _about_the_change(evidence: Evidence, at: Floats, row: Floats, held: Mapping[str, float]) -> Iterator[str]:
    """Raises where the runs do not determine its outcome."""
    dataset = evidence.dataset
    tried = dataset.runs_of(row)
    if len(tried) and not held and not dataset.ok[tried].any():
        raise NoData(next(caveats.about_one_side(dataset, "the changed configuration", row)))
    for objective in evidence.query.objectives:
        old, new = identifiability.contrast_between(dataset, objective, at, row).arms
        forced = new._replace(settings={**new.settings, **held})
        yield from about_support(dataset, Contrast(objective, (forced,)))
        if found := identifiability.obstacle(
            evidence, Contrast(objective, (Arm(-1, {**old.settings, **held}), forced))
        ):
            raise NoData(found.caveat)
        if (coverage := evidence.coverage(objective)).lacks(row[None])[0]:
            lack = caveats.no_run_has(coverage.missing(row[None]))
            raise NoData(f"{lack} Options can act very differently together, so only a run of it would tell.")
        yield from caveats.about_gaps(evidence, objective, row[None])
    for name in held:
        mechanisms = evidence.mediated.mechanisms.get(name, ())
        if mechanisms and np.median([mechanism.noise_variance for mechanism in mechanisms]) < OWN_VARIATION**2:
            raise NoData(f"{name} hardly varies apart from its causes, so its own effect cannot be told from theirs.")
    if not evidence.encoding.allows(row[None])[0]:
        yield "The changed configuration breaks a constraint."
    elif len(tried) and not held and not dataset.ended_well[tried].all():
        yield from caveats.about_one_side(dataset, "the changed configuration", row)
