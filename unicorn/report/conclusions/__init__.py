"""Each kind of answer in plain words. A new kind is one module, and one line below."""

from __future__ import annotations

from functools import singledispatch

from unicorn.report.blocks import Conclusion, Reading, Readings
from unicorn.report.conclusions import effect, failures, fix, optimum, rank, scale, what_if, why
from unicorn.report.conclusions.parts import verdict_on, written_basis
from unicorn.report.notation import Notation
from unicorn.results import BaseAnswer, GeneralAnswer


@singledispatch
def conclusion(answer: BaseAnswer, notation: Notation) -> Conclusion:
    raise NotImplementedError(f"{type(answer).__name__} has no conclusion")


@conclusion.register
def _general(answer: GeneralAnswer, notation: Notation) -> Conclusion:
    rows = []
    for name, one in answer.estimates.items():
        written = notation.figure(name if name in notation.units else answer.reading or name, one.value, one.interval)
        rows.append(Reading(name, "", written, written_basis(one), one.value, one.interval, reference=False))
    blocks = [Readings("Estimates, with 95% intervals", tuple(rows))] if rows else []
    return verdict_on(answer, answer.found, answer.headline, blocks=blocks)


conclusion.register(effect.describe)
conclusion.register(failures.describe)
conclusion.register(fix.describe)
conclusion.register(optimum.describe)
conclusion.register(rank.describe)
conclusion.register(scale.describe)
conclusion.register(what_if.describe)
conclusion.register(why.describe)
