"""The smallest repair that was found, whether it is a fix, and what each change contributes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.model.noise import fresh_runs
from unicorn.query.questions import Comparison, Match
from unicorn.questions import caveats
from unicorn.questions.choices import Choices
from unicorn.questions.evidence import Evidence
from unicorn.questions.fix import Fix
from unicorn.questions.fix.candidates import changes_to, rank_repairs
from unicorn.questions.fix.repairs import FIXED, Attempts, bounds_of, is_fixed, starting_value
from unicorn.questions.why.attribution import attribute
from unicorn.results import FixAnswer, Repair
from unicorn.search.confirmation import confirmed_choice
from unicorn.search.goals import Bound, measured_within
from unicorn.search.state import named_row


def answer(evidence: Evidence, question: Fix) -> FixAnswer:
    dataset, readings = evidence.dataset, [goal.name for goal in question.goals]
    start = named_row(dataset, question.start)
    choices = Choices.of(evidence, start, readings)
    warnings = [*choices.caveats, *caveats.about_one_side(dataset, question.start, start)]
    before = evidence.side(question.start, start, readings)
    guesses = {name: shown.value for name, shown in before.readings.items() if shown.basis == "estimated"}
    bounds = bounds_of(question, dataset, start, guesses, evidence.direct)
    chosen, fixed, probability, candidates = start, False, None, tuple[Repair, ...]()
    if bounds is not None and len(choices.rows):
        attempts = Attempts.of(choices.runs, evidence.ensemble, evidence.noise, bounds, start)
        rows, candidates = rank_repairs(evidence, question, bounds, start, attempts, choices)
        chosen, fixed, probability = _choose(evidence, question, bounds, start, attempts)
        searched = (dataset.question == question.text).any()
        smaller = len(candidates[0].changes) < len(changes_to(evidence, start, chosen))
        if dataset.is_table or (not searched and candidates[0].probability >= FIXED and (smaller or not fixed)):
            chosen, probability = rows[0], candidates[0].probability
            fixed = bool(is_fixed(measured_within(choices.runs, bounds, rows[:1]), np.array([probability]))[0])

    after = evidence.side(None, chosen, readings)
    warnings += _about_the_context(evidence, question, start)
    changes = changes_to(evidence, start, chosen)
    is_measured = not dataset.is_table and len(dataset.runs_of(chosen)) > 0
    if bounds is None:
        goal = question.goals[0]
        lacking = f"value of {goal.reference} to match" if isinstance(goal, Match) else "starting value to improve on"
        warnings.append(f"There is no {lacking}. State the goal as a bound, such as `<= 40ms`.")
    elif fixed:
        warnings += caveats.about_bounds(dataset, after, bounds)
        if changes and not len(fresh_runs(dataset, chosen, question.text)):
            warnings.append("The repair was not confirmed by fresh runs beside the start.")
    elif is_measured or (probability or 0) < FIXED:
        warnings.append("No configuration surely meets the goal. It may need more runs, or other options.")
    if changes:
        warnings += [*caveats.about_one_side(dataset, "the repair", chosen), *caveats.about_support(dataset, chosen)]
    timed_out = readings[0] not in before.readings and dataset.capped(readings[:1])[dataset.runs_of(start)].any()
    if timed_out:
        least_s = starting_value(dataset, readings[0], start)
        warnings.append(
            f"{question.start} timed out, so its {readings[0]} counts as {least_s:.3g} s. The true gain is larger."
        )
    explained = bool(changes) and (readings[0] in before.readings or timed_out)
    attribution = attribute(evidence, readings[0], start, chosen) if explained else None
    warnings += attribution.caveats if attribution else ()
    is_unidentified = choices.is_unidentified and not (fixed or changes)
    return FixAnswer(
        question=question.text,
        basis="unidentified" if is_unidentified else "measured" if is_measured else "estimated",
        objective=readings[0],
        fixed=fixed,
        probability=probability,
        changes=changes,
        root_causes=attribution.causes if attribution else (),
        before=before,
        after=after,
        candidates=candidates,
        caveats=(*warnings, *caveats.about_the_runs(evidence, readings[0])),
    )


def _about_the_context(evidence: Evidence, question: Fix, start: Floats) -> Iterator[str]:
    for name in dict.fromkeys(goal.name for goal in question.goals if isinstance(goal, Comparison)):
        if evidence.is_confounded(name) and evidence.dataset.ok[evidence.dataset.runs_of(start)].any():
            yield (
                f"Figures for {name} are for the usual context. A repair must meet its limit there, and also in the "
                f"context that the runs of {question.start} had."
            )


def _choose(
    evidence: Evidence, question: Fix, bounds: Sequence[Bound], start: Floats, attempts: Attempts
) -> tuple[Floats, bool, float | None]:
    """Of the configurations that were run: the repair, whether it is a fix, and its chance."""
    confirmed = confirmed_choice(evidence.dataset, question.text, start)
    best = 0 if confirmed is None else int((attempts.matching(confirmed) & attempts.fixed).argmax())
    if attempts.within[best]:
        return attempts.rows[best], bool(attempts.fixed[best]), float(attempts.chance[best])
    # An attempt that is no surely nearer to the goal than the start is not worth a change.
    readings = [bound.reading for bound in bounds]
    views = evidence.ensemble.predict(np.array([attempts.rows[best], start]), readings)
    gains = [b.sign * np.diff(views[b.reading].mean)[0] / np.sqrt(views[b.reading].variance.sum()) for b in bounds]
    start_works = evidence.dataset.ok[evidence.dataset.runs_of(start)].any()
    return (start if start_works and max(gains) < 2 else attempts.rows[best]), False, None
