"""`rank causes of latency`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from unicorn.query.asking import Scope
from unicorn.query.questions import Question
from unicorn.query.syntax import Node
from unicorn.results import Answer

if TYPE_CHECKING:
    from unicorn.questions.evidence import Evidence
    from unicorn.search.state import Plan, SearchState


@dataclass(frozen=True)
class RankCauses(Question):
    objective: str

    example = "rank causes of latency"
    syntax, stage = "_RANK _CAUSES _OF name", 1

    @classmethod
    def read(cls, text: str, scope: Scope, objective: Node) -> Question:
        return cls(text, scope.objective(objective))

    @property
    def readings(self) -> tuple[str, ...]:
        return (self.objective,)

    def plan(self, state: SearchState) -> Plan:
        from unicorn.questions.rank.answer import plan

        return plan(state, self)

    def answer(self, evidence: Evidence) -> Answer:
        from unicorn.questions.rank.answer import answer

        return answer(evidence, self)
