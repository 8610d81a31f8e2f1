"""`minimize latency and maximize throughput`: the Pareto front, and its best compromise."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.model.noise import CONFIRM, LEAST_FREEDOM, Level
from unicorn.query.questions import Optimize
from unicorn.questions import caveats
from unicorn.questions.choices import Choices
from unicorn.questions.evidence import Evidence
from unicorn.questions.gain import gain, is_steadier, is_surely_worse
from unicorn.questions.why.attribution import attribute
from unicorn.results import Estimate, OptimumAnswer, Side
from unicorn.search.confirmation import confirmed_choice
from unicorn.search.front import FrontCandidates, readings_of
from unicorn.search.goals import Aim, Bound
from unicorn.search.state import named_row


def answer(evidence: Evidence, question: Optimize, aims: Sequence[Aim], bounds: Sequence[Bound]) -> OptimumAnswer:
    dataset, readings = evidence.dataset, readings_of(aims, bounds)
    start, start_name = named_row(dataset, question.start), question.start or "the defaults"
    confirmed = _confirmed(dataset, question.text, start)
    choices = Choices.of(evidence, start, readings)
    if not len(choices.rows):
        side = evidence.side(question.start, start, readings)
        return OptimumAnswer(
            question=question.text,
            basis="unidentified",
            objective=aims[0].reading,
            configuration=side.configuration,
            improved=False,
            root_causes=(),
            before=side,
            after=side,
            caveats=choices.caveats,
        )
    candidates = FrontCandidates.of(choices.runs, evidence.ensemble, evidence.noise, aims, bounds, [start, *confirmed])
    place = candidates.place_of(confirmed[0]) if confirmed else None
    if place is None or place not in (front := candidates.front(place)):
        place, front = candidates.compromise(start), candidates.front()
    chosen = candidates.rows[place]
    before, after = evidence.side(question.start, start, readings), evidence.side(None, chosen, readings)

    compared = [aim for aim in aims if aim.reading in before.readings]
    better = [aim for aim in compared if gain(evidence, question.text, aim, chosen, start, len(aims)).is_sure]
    worse = [aim.reading for aim in compared if is_surely_worse(evidence, question.text, aim, chosen, start)]
    is_start = np.array_equal(chosen, start)
    improved = bool(front) and not is_start and not worse and bool(better)
    steadier = bool(front) and is_steadier(choices.runs, chosen, start)
    was_run_again = bool((dataset.purpose[dataset.runs_of(chosen)] == CONFIRM).any())
    objective = (better or aims)[0].reading

    warnings = [*choices.caveats, *caveats.about_one_side(dataset, start_name, start)]
    warnings += caveats.about_one_side(dataset, "the best compromise", chosen)
    if not front:
        warnings.append("No configuration that was run meets the limits. This one comes nearest.")
    elif worse:
        warnings.append(f"The compromise has a price: it is surely worse than {start_name} on {', '.join(worse)}.")
    elif not (improved or steadier) and not is_start:
        warnings.append("The compromise looked best, but its lead over the start is within the noise.")
    if improved and not was_run_again:
        warnings.append("The compromise was not run again after it was chosen, so its readings may flatter it.")
    warnings += caveats.about_bounds(after, bounds) if front else ()
    warnings += _about_the_front(evidence, candidates, front, aims)
    warnings += (sentence for aim in aims for sentence in caveats.about_the_runs(evidence, aim.reading))
    attribution = attribute(evidence, objective, start, chosen) if improved and better else None
    warnings += attribution.caveats if attribution else ()
    return OptimumAnswer(
        question=question.text,
        basis="unidentified"
        if choices.is_unidentified and not improved and len(front) < 2
        else "measured"
        if was_run_again or is_start
        else "estimated",
        objective=objective,
        configuration=after.configuration,
        improved=improved,
        steadier=steadier,
        root_causes=attribution.causes if attribution else (),
        before=before,
        after=after,
        front=tuple(
            _member(evidence, candidates, member, is_compared=member in (place, candidates.place_of(start)))
            for member in front
        ),
        caveats=tuple(dict.fromkeys(warnings)),
    )


def _confirmed(dataset: Dataset, question: str, start: Floats) -> list[Floats]:
    """The configuration that the question's last runs confirmed, if any. It may be the start itself."""
    if (chosen := confirmed_choice(dataset, question, start)) is not None:
        return [chosen]
    runs = np.flatnonzero((dataset.question == question) & (dataset.purpose == CONFIRM))
    return [start] if len(runs) and (dataset.rows[runs] == start).all() else []


def _member(evidence: Evidence, candidates: FrontCandidates, place: int, *, is_compared: bool) -> Side:
    """With the readings that it was judged by, which luck flatters less, unless the result gives it others too."""
    row, readings = candidates.rows[place], {}
    is_shown_elsewhere = np.isin(evidence.dataset.purpose[evidence.dataset.runs_of(row)], ("start", CONFIRM)).any()
    for name, estimates in candidates.readings.items():
        if (is_shown_elsewhere or is_compared or evidence.dataset.is_table) and (
            estimate := evidence.estimate(name, row)
        ):
            readings[name] = estimate
            continue
        noise = evidence.noise(name)
        is_own = estimates.trust[place] == 1
        freedom = max(noise.freedom, LEAST_FREEDOM) if is_own or noise.is_measured else np.inf
        level = Level(float(estimates.scores[place]), float(estimates.errors[place]), freedom)
        value, low, high = noise.scale.raw(np.array([level.centre, *level.bounds()])).tolist()
        runs = len(noise.usable(evidence.dataset.runs_of(row)))
        readings[name] = Estimate(
            value=value, interval=(low, high), basis="measured" if is_own else "estimated", runs=runs
        )
    # The options that are known to matter come first, since a long list of settings is cut short when shown.
    structure = evidence.structure
    causes = structure.admg().ancestors([name for name in readings if name in structure.order])
    settings = sorted(evidence.encoding.config(row).items(), key=lambda setting: setting[0] not in causes)
    return Side(configuration=dict(settings), readings=readings)


def _about_the_front(
    evidence: Evidence, candidates: FrontCandidates, front: list[int], aims: Sequence[Aim]
) -> Iterator[str]:
    is_single = evidence.dataset.counts(candidates.rows[front]) == 1
    is_noisy = any(evidence.noise(aim.reading).variance > 0 for aim in aims)
    if len(front) > 1 and is_single.any() and is_noisy:
        yield (
            f"{is_single.sum()} of the front's {len(front)} configurations had a single run, so their readings lean on "
            "the model. Measure one again before you rely on it."
        )
