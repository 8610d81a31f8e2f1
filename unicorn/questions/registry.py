"""Each kind of question: what to measure for it, and how to answer it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from unicorn.query.questions import (
    Effect,
    Expectation,
    Fix,
    Optimize,
    Probability,
    Question,
    RankCauses,
    Scale,
    WhatIf,
    Why,
    WhyFailures,
)
from unicorn.questions import rank, scale, what_if
from unicorn.questions.effect import answer as effect
from unicorn.questions.evidence import Evidence
from unicorn.questions.failures import answer as failures_answer
from unicorn.questions.failures import plan as failures_plan
from unicorn.questions.fix import answer as fix_answer
from unicorn.questions.fix import plan as fix_plan
from unicorn.questions.optimize import answer as optimize_answer
from unicorn.questions.optimize import plan as optimize_plan
from unicorn.questions.why import answer as why
from unicorn.questions.why import plan as why_plan
from unicorn.results import Answer
from unicorn.search.state import Plan, SearchState


class Kind(NamedTuple):
    plan: Callable[[SearchState, Any], Plan]
    answer: Callable[[Evidence, Any], Answer]
    budget_weight: float  # its weight when questions share a budget
    declined: Callable[[Evidence, Any, str], Answer] | None = None  # for a reason that only the runs reveal


# Plans run in this order, so that each builds on the runs of those before it.
KINDS: Mapping[type[Question], Kind] = {
    RankCauses: Kind(rank.plan, rank.answer, 1.0),
    Effect: Kind(effect.plan, effect.answer, 1.0, effect.declined),
    Expectation: Kind(effect.plan, effect.answer, 1.0, effect.declined),
    Probability: Kind(effect.plan, effect.answer, 1.0, effect.declined),
    Fix: Kind(fix_plan.plan, fix_answer.answer, 1.5),
    Optimize: Kind(optimize_plan.plan, optimize_answer.answer, 2.0),
    Why: Kind(why_plan.plan, why.answer, 1.0),
    Scale: Kind(scale.plan, scale.answer, 1.0),
    WhatIf: Kind(what_if.plan, what_if.answer, 0.5, what_if.declined),
    WhyFailures: Kind(failures_plan.plan, failures_answer.answer, 1.0),
}
