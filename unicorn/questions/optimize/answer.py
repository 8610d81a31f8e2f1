"""The incumbent, whether it surely beats the start, and for several objectives the Pareto front that it lies on."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.model.failures.classifier import FailureModel
from unicorn.model.noise import CONFIRM, LEAST_FREEDOM, Level
from unicorn.questions import caveats
from unicorn.questions.choices import Choices
from unicorn.questions.evidence import Evidence
from unicorn.questions.optimize import Optimize
from unicorn.questions.optimize.gain import is_steadier, is_surely_better, is_surely_worse, outruns_timeout
from unicorn.questions.optimize.plan import goal_of
from unicorn.questions.why.attribution import attribute
from unicorn.results import Estimate, OptimumAnswer, Side
from unicorn.search.confirmation import confirmed_choice
from unicorn.search.gain_left import gain_left
from unicorn.search.goals import Goal, measured_within
from unicorn.search.incumbent import Standings, contenders
from unicorn.search.state import named_row


def answer(evidence: Evidence, question: Optimize) -> OptimumAnswer:
    dataset, goal = evidence.dataset, goal_of(question)
    start, start_name = named_row(dataset, question.start), question.start or "the defaults"
    choices, is_front = Choices.of(evidence, start, goal.readings), len(goal.aims) > 1
    chosen, front = _choose(evidence, choices, question.text, goal, start) if len(choices.rows) else (start, ())
    before, after = evidence.side(question.start, start, goal.readings), evidence.side(None, chosen, goal.readings)

    is_start, is_feasible = np.array_equal(chosen, start), measured_within(choices.runs, goal.bounds, chosen[None])[0]
    compared = [aim for aim in goal.aims if aim.reading in before.readings and not is_start]
    better = [aim for aim in compared if is_surely_better(evidence, question.text, aim, chosen, start, len(goal.aims))]
    better += [aim for aim in goal.aims if outruns_timeout(evidence, aim, chosen, start)]
    worse = [a.reading for a in compared if is_front and is_surely_worse(evidence, question.text, a, chosen, start)]
    improved = bool(is_feasible and better and not worse)
    steadier = bool(is_feasible) and is_steadier(choices.runs, chosen, start)
    was_run_again = (dataset.purpose[dataset.runs_of(chosen)] == CONFIRM).any()
    objective = (better or goal.aims)[0].reading
    attribution = attribute(evidence, objective, start, chosen) if improved else None

    kind = "compromise" if is_front else "configuration"
    warnings = [*choices.caveats, *caveats.about_one_side(dataset, start_name, start)]
    warnings += () if is_start else caveats.about_one_side(dataset, f"the best {kind}", chosen)
    if not is_feasible:
        warnings.append("No configuration that was run meets the limits. This one comes nearest.")
    elif worse:
        warnings.append(f"The compromise has a price: it is surely worse than {start_name} on {', '.join(worse)}.")
    elif not (improved or steadier or is_start):
        warnings.append(f"The {kind} shown looked best, but its lead over the start is within the noise.")
    if improved and not was_run_again:
        warnings.append(f"The best {kind} was not run again after it was chosen, so its readings may flatter it.")
    warnings += caveats.about_bounds(dataset, after, goal.bounds) if is_feasible else ()
    warnings += _about_the_front(evidence, goal, front)
    warnings += (
        attribution.caveats if attribution else caveats.about_gaps(evidence, objective, np.array([start, chosen]))
    )
    warnings += (sentence for aim in goal.aims for sentence in caveats.about_the_runs(evidence, aim.reading))
    is_unidentified = choices.is_unidentified and not improved and len(front) < 2
    can_be_bettered = is_feasible and not is_front and after.readings and not choices.is_unidentified
    return OptimumAnswer(
        question=question.text,
        basis="unidentified" if is_unidentified else "measured" if was_run_again or not compared else "estimated",
        objective=objective,
        configuration=after.configuration,
        improved=improved,
        steadier=steadier,
        root_causes=attribution.causes if attribution else (),
        before=before,
        after=after,
        front=front,
        gain_left=_gain_left(evidence, goal, chosen) if can_be_bettered else None,
        caveats=tuple(dict.fromkeys(warnings)),
    )


def _choose(
    evidence: Evidence, choices: Choices, question: str, goal: Goal, start: Floats
) -> tuple[Floats, tuple[Side, ...]]:
    """What the plan confirmed, if it still stands, or else the incumbent; and the front, if there are several aims."""
    confirmed = confirmed_choice(choices.runs, question, start)
    rows = contenders(choices.runs, evidence.ensemble, goal, [start] if confirmed is None else [start, confirmed])
    standings = Standings.of(choices.runs, evidence.ensemble, evidence.noise, goal, rows)
    place = standings.place_of(confirmed)
    if place is None or place not in (front := standings.front(place, start)):
        place, front = standings.incumbent(start), standings.front()
    compared = place, standings.place_of(start)
    members = (_member(evidence, standings, each, is_compared=each in compared) for each in front)
    return rows[place], tuple(members) if len(goal.aims) > 1 else ()


def _gain_left(evidence: Evidence, goal: Goal, chosen: Floats) -> Estimate:
    dataset = evidence.dataset
    failures = FailureModel.of(dataset) if dataset.failed.any() else None
    left = gain_left(dataset, evidence.ensemble, failures, goal, chosen, evidence.rng("gain left"))
    return Estimate(value=left.median, interval=(0.0, left.most), basis="estimated")


def _member(evidence: Evidence, standings: Standings, place: int, *, is_compared: bool) -> Side:
    """With the readings that it was judged by, which luck flatters less, unless the result gives it others too."""
    dataset, row, readings = evidence.dataset, standings.rows[place], {}
    is_shown_elsewhere = is_compared or np.isin(dataset.purpose[dataset.runs_of(row)], ("start", CONFIRM)).any()
    for name, estimates in standings.readings.items():
        if (is_shown_elsewhere or dataset.is_table) and (estimate := evidence.estimate(name, row)):
            readings[name] = estimate
            continue
        noise, is_own = evidence.noise(name), estimates.trust[place] == 1
        freedom = max(noise.freedom, LEAST_FREEDOM) if is_own or noise.is_measured else np.inf
        level = Level(float(estimates.scores[place]), float(estimates.errors[place]), freedom)
        value, low, high = noise.scale.raw(np.array([level.centre, *level.bounds()])).tolist()
        runs = len(noise.usable(dataset.runs_of(row)))
        readings[name] = Estimate(
            value=value, interval=(low, high), basis="measured" if is_own else "estimated", runs=runs
        )
    # The options that are known to matter come first, since a long list of settings is cut short when shown.
    structure = evidence.structure
    causes = structure.admg().ancestors([name for name in readings if name in structure.order])
    settings = sorted(evidence.encoding.config(row).items(), key=lambda setting: setting[0] not in causes)
    return Side(configuration=dict(settings), readings=readings)


def _about_the_front(evidence: Evidence, goal: Goal, front: tuple[Side, ...]) -> Iterator[str]:
    singles = (evidence.dataset.counts(evidence.encoding.rows(side.configuration for side in front)) == 1).sum()
    if len(front) > 1 and singles and any(evidence.noise(aim.reading).variance > 0 for aim in goal.aims):
        yield (
            f"{singles} of the front's {len(front)} configurations had a single run, so their readings lean on "
            "the model. Measure one again before you rely on it."
        )
