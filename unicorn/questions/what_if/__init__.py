"""`what if threads = 4 at slow`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from unicorn.query.asking import Scope
from unicorn.query.questions import Question
from unicorn.query.space import Config
from unicorn.query.syntax import Node, branches
from unicorn.results import Answer

if TYPE_CHECKING:
    from unicorn.questions.evidence import Evidence
    from unicorn.search.state import Plan, SearchState


@dataclass(frozen=True)
class WhatIf(Question):
    interventions: Config
    at: str

    example = "what if threads = 4 at slow"
    syntax, stage, budget_weight = "_WHAT _IF settings _AT name", 7, 0.5

    @classmethod
    def read(cls, text: str, scope: Scope, settings: Node, at: Node) -> Question:
        return cls(text, scope.interventions(branches(settings)), scope.configuration(at))

    @property
    def readings(self) -> tuple[str, ...]:
        return tuple(self.interventions)

    @property
    def configurations(self) -> tuple[str | None, ...]:
        return (self.at,)

    def plan(self, state: SearchState) -> Plan:
        from unicorn.questions.what_if.answer import plan

        return plan(state, self)

    def answer(self, evidence: Evidence) -> Answer:
        from unicorn.questions.what_if.answer import answer

        return answer(evidence, self)

    def declined(self, evidence: Evidence, reason: str) -> Answer:
        from unicorn.questions.what_if.answer import declined

        return declined(evidence, self, reason)
