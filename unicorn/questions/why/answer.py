"""`why latency at slow versus fast`."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.questions import caveats, identifiability
from unicorn.questions.evidence import Evidence
from unicorn.questions.why import Why
from unicorn.questions.why.attribution import Attribution, attribute
from unicorn.questions.why.plan import aim_of, reference_of
from unicorn.results import Estimate, WhyAnswer
from unicorn.search.incumbent import incumbent
from unicorn.search.reliability import eligible
from unicorn.search.state import named_row

NOTABLE_SHARE = 0.1
SAMPLES = 4000


def answer(evidence: Evidence, question: Why) -> WhyAnswer:
    dataset, objective = evidence.dataset, question.objective
    at, versus = named_row(dataset, question.at), reference_of(question, dataset)
    if versus is None:
        aim = aim_of(question, dataset)
        runs = evidence.comparable([aim.reading])
        versus = incumbent(runs, evidence.ensemble, evidence.noise(aim.reading), aim) if len(eligible(runs)) else at
    sides = evidence.side(question.at, at, [objective]), evidence.side(question.versus, versus, [objective])
    warnings = [
        *caveats.about_one_side(dataset, question.at, at),
        *caveats.about_one_side(dataset, question.versus or "the best configuration found", versus),
    ]
    attribution, difference, is_in_a_gap = None, None, False
    obstacles = identifiability.between(evidence, objective, at, versus)
    warnings = [*identifiability.caveats_of(obstacles), *warnings]
    is_hopeless = len(obstacles) == (at != versus).sum() > 0
    if np.array_equal(at, versus):
        warnings.append(
            "The two configurations are the same." if question.versus else "No better configuration was found."
        )
        difference = Estimate(value=0, interval=(0, 0), basis="measured")
    elif is_hopeless and not all(each.is_among_options for each in obstacles.values()):
        pass  # the difference is no more than an association
    elif all(
        objective in side.readings or dataset.capped([objective])[dataset.runs_of(row)].any()
        for side, row in zip(sides, (at, versus), strict=True)
    ):
        attribution = attribute(evidence, objective, at, versus)
        difference = _difference(evidence, objective, at, versus, attribution)
        warnings += attribution.caveats
        if difference.interval[0] <= 0 <= difference.interval[1]:
            attribution, is_in_a_gap = None, bool(evidence.coverage(objective).lacks(np.array([at, versus])).any())
        else:
            warnings += _about_the_shares(evidence, attribution, at, versus)
    causes = attribution.causes if attribution else ()
    return WhyAnswer(
        question=question.text,
        basis="unidentified" if difference is None or is_in_a_gap or (obstacles and not causes) else "estimated",
        objective=objective,
        root_causes=causes,
        interactions=attribution.interactions if attribution else (),
        at=sides[0],
        versus=sides[1],
        difference=difference,
        caveats=tuple(dict.fromkeys([*warnings, *caveats.about_the_runs(evidence, objective)])),
    )


def _difference(evidence: Evidence, objective: str, at: Floats, versus: Floats, attribution: Attribution) -> Estimate:
    """From the two configurations' own runs, unless those are inconclusive and all runs together leave no doubt."""
    noise, modelled = evidence.noise(objective), attribution.differences * evidence.mean_over_median(objective)
    low, high = np.quantile(modelled, [0.025, 0.975]).tolist()
    estimated = Estimate(value=float(modelled.mean()), interval=(low, high), basis="estimated")
    own = [noise.usable(evidence.dataset.runs_of(row)) for row in (at, versus)]
    first, second = (noise.level(runs) for runs in own)
    if first is None or second is None or any(evidence.is_modelled(objective, row) for row in (at, versus)):
        return estimated
    # Each side's error counts in its own units: on a scale of logarithms, the larger reading has the larger one.
    (a, a_low, a_high), (b, b_low, b_high) = (
        noise.scale.raw(np.array([level.centre, *level.bounds()])).tolist() for level in (first, second)
    )
    value = a - b
    low, high = value - math.hypot(a - a_low, b_high - b), value + math.hypot(a_high - a, b - b_low)
    if low <= 0 <= high and ((modelled * value) > 0).all():
        return estimated
    return Estimate(value=value, interval=(low, high), basis="measured", runs=sum(map(len, own)))


def _about_the_shares(evidence: Evidence, attribution: Attribution, at: Floats, versus: Floats) -> Iterator[str]:
    encoding = evidence.encoding
    if not attribution.causes and not attribution.caveats:
        yield "The difference is real, but the runs are too few to say which option causes it."
    elif attribution.causes and abs(attribution.unnamed_share) > NOTABLE_SHARE:
        yield f"{attribution.unnamed_share:.0%} of the difference lies with options whose part is within the noise."
    if attribution.suspects and abs(attribution.unnamed_share) > NOTABLE_SHARE:
        yield f"The runs cannot tell how much of that is due to {' or '.join(attribution.suspects)}."
    mixtures = np.where(evidence.rng("mixtures").random((256, len(at))) < 0.5, at, versus)
    if not encoding.allows(encoding.completed(mixtures)).all():
        yield "Some mixtures of the two configurations break a constraint. They were not run; the model fills them in."
