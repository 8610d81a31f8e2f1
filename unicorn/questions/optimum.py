"""`minimize latency subject to peak_memory < 1GB from production`."""

from __future__ import annotations

import numpy as np

from unicorn.query.questions import Optimize
from unicorn.questions import caveats, front
from unicorn.questions.choices import Choices
from unicorn.questions.evidence import Evidence
from unicorn.questions.gain import gain, is_steadier, outruns_timeout
from unicorn.questions.why.attribution import attribute
from unicorn.results import OptimumAnswer
from unicorn.search.confirmation import confirmed_choice
from unicorn.search.goals import Aim, Bound, measured_within, sign_of
from unicorn.search.incumbent import incumbent
from unicorn.search.multi_objective import optimize_front
from unicorn.search.single_objective import optimize
from unicorn.search.state import Plan, SearchState, named_row


def _aims(question: Optimize) -> list[Aim]:
    return [Aim(reading, sign_of(direction)) for reading, direction in question.targets]


def plan(state: SearchState, question: Optimize) -> Plan:
    aims, bounds, start = _aims(question), [Bound.of(limit) for limit in question.limits], state.row_of(question.start)
    if len(aims) > 1:
        return optimize_front(state, question.text, aims, bounds, start)
    return optimize(state, question.text, aims[0], bounds, start)


def answer(evidence: Evidence, question: Optimize) -> OptimumAnswer:
    aims, bounds = _aims(question), [Bound.of(limit) for limit in question.limits]
    if len(aims) > 1:
        return front.answer(evidence, question, aims, bounds)
    dataset, aim = evidence.dataset, aims[0]
    start, readings = named_row(dataset, question.start), [aim.reading, *(bound.reading for bound in bounds)]
    choices, noise = Choices.of(evidence, start, readings), evidence.noise(aim.reading)
    chosen = confirmed_choice(choices.runs, question.text, start)
    if chosen is None or not measured_within(dataset, bounds, chosen[None])[0]:
        chosen = incumbent(choices.runs, evidence.ensemble, noise, aim, bounds) if len(choices.rows) else start
    before = evidence.side(question.start, start, readings)
    after = evidence.side(None, chosen, readings)
    warnings = [*choices.caveats, *caveats.about_one_side(dataset, question.start or "the defaults", start)]
    if not np.array_equal(chosen, start):
        warnings += caveats.about_one_side(dataset, "the best configuration", chosen)

    feasible = bool(measured_within(choices.runs, bounds, chosen[None])[0])
    has_start = aim.reading in before.readings
    is_gain, is_confirmed = gain(evidence, question.text, aim, chosen, start) if has_start else (False, True)
    improved = feasible and (is_gain or outruns_timeout(evidence, aim, chosen, start))
    steadier = feasible and is_steadier(choices.runs, chosen, start)
    if not feasible:
        warnings.append("No configuration that was run meets the limits. This one comes nearest.")
    elif not (improved or steadier) and not np.array_equal(chosen, start):
        warnings.append("The configuration shown looked best, but its lead over the start is within the noise.")
    if improved and not is_confirmed:
        warnings.append("The best configuration was not run again after it was chosen, so its readings may flatter it.")
    warnings += caveats.about_bounds(after, bounds) if feasible else ()
    is_explained = improved and (has_start or dataset.capped([aim.reading])[dataset.runs_of(start)].any())
    attribution = attribute(evidence, aim.reading, start, chosen) if is_explained else None
    warnings += (
        attribution.caveats if attribution else caveats.about_gaps(evidence, aim.reading, np.array([start, chosen]))
    )
    return OptimumAnswer(
        question=question.text,
        basis="unidentified"
        if choices.is_unidentified and not improved
        else "measured"
        if is_confirmed or np.array_equal(chosen, start)
        else "estimated",
        objective=aim.reading,
        configuration=after.configuration,
        improved=improved,
        steadier=steadier,
        root_causes=attribution.causes if attribution else (),
        before=before,
        after=after,
        caveats=(*warnings, *caveats.about_the_runs(evidence, aim.reading)),
    )
