"""`why latency at slow versus fast`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.query.asking import Scope
from unicorn.query.questions import Question
from unicorn.query.syntax import Node, branches
from unicorn.results import Answer

if TYPE_CHECKING:
    from unicorn.questions.evidence import Evidence
    from unicorn.search.state import Plan, SearchState


@dataclass(frozen=True)
class Why(Question):
    objective: str
    at: str
    versus: str | None = None

    example = "why latency at slow versus fast"
    syntax = "_WHY name (_AT name [_VERSUS name] | _AFTER date (_VERSUS _BEFORE)?)\ndate: name"

    @classmethod
    def read(cls, text: str, scope: Scope, objective: Node, at: Node, versus: Node | None = None) -> Question:
        if at.data == "date":
            return cls(text, scope.reading(objective), *scope.periods(branches(at)[0]))
        why = cls(
            text, scope.reading(objective), scope.configuration(at), scope.configuration(versus) if versus else None
        )
        if why.objective in scope.readings.context:
            raise InputError(f"{quoted(why.objective)} is context, which no option changes.")
        if why.at == why.versus:
            raise InputError(f"{quoted(why.at)} is compared with itself. Name another configuration after `versus`.")
        return why

    @property
    def readings(self) -> tuple[str, ...]:
        return (self.objective,)

    @property
    def configurations(self) -> tuple[str | None, ...]:
        return (self.at,) if self.versus is None else (self.at, self.versus)

    def plan(self, state: SearchState) -> Plan:
        from unicorn.questions.why.plan import plan

        return plan(state, self)

    def answer(self, evidence: Evidence) -> Answer:
        from unicorn.questions.why.answer import answer

        return answer(evidence, self)
