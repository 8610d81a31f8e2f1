"""`fix slow so that latency improves by 50%`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.query.asking import Scope
from unicorn.query.questions import Comparison, Improvement, Match, Question
from unicorn.query.syntax import Node
from unicorn.results import Answer

if TYPE_CHECKING:
    from unicorn.questions.evidence import Evidence
    from unicorn.search.state import Plan, SearchState


@dataclass(frozen=True)
class Fix(Question):
    start: str
    goals: tuple[Comparison | Improvement | Match, ...]

    example = "fix slow so that latency improves by 50%"
    syntax = "_FIX name _SO _THAT (comparison | improvement) (_also (comparison | improvement))*"
    stage, budget_weight, recommends = 3, 1.5, True

    @classmethod
    def read(cls, text: str, scope: Scope, start: Node, *goals: Node) -> Question:
        wanted = (scope.bound(goal) if goal.data == "comparison" else scope.improvement(goal) for goal in goals)
        return cls(text, scope.configuration(start), tuple(wanted))

    @property
    def readings(self) -> tuple[str, ...]:
        return tuple(goal.name for goal in self.goals)

    @property
    def configurations(self) -> tuple[str | None, ...]:
        return (self.start, *(goal.reference for goal in self.goals if isinstance(goal, Match)))

    def plan(self, state: SearchState) -> Plan:
        from unicorn.questions.fix.plan import plan

        return plan(state, self)

    def answer(self, evidence: Evidence) -> Answer:
        from unicorn.questions.fix.answer import answer

        return answer(evidence, self)


@dataclass(frozen=True)
class FixToMatch(Fix):
    """The good configuration is known, so this needs little search. It builds on the mixtures that a `why` ran."""

    example = "fix slow so that latency matches fast"
    syntax = "_FIX name _SO _THAT name _MATCHES name"
    stage, budget_weight = 6, 0.25

    @classmethod
    def read(cls, text: str, scope: Scope, start: Node, *goals: Node) -> Question:
        match = Match(scope.objective(goals[0]), scope.configuration(goals[1]))
        if match.reference == scope.configuration(start):
            raise InputError(f"{quoted(match.reference)} is compared with itself. Name another after `matches`.")
        return cls(text, scope.configuration(start), (match,))
