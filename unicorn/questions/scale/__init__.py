"""`scale throughput over threads`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.query.asking import Scope
from unicorn.query.questions import Question
from unicorn.query.syntax import Node
from unicorn.results import Answer

if TYPE_CHECKING:
    from unicorn.questions.evidence import Evidence
    from unicorn.search.state import Plan, SearchState


@dataclass(frozen=True)
class Scale(Question):
    throughput: str
    load: str
    at: str | None = None

    example = "scale latency over threads"
    syntax, stage = "_SCALE name _OVER name [_AT name]", 6

    @classmethod
    def read(cls, text: str, scope: Scope, throughput: Node, load: Node, at: Node | None) -> Question:
        reading, over = scope.reading(throughput), scope.variable(load)
        if reading == over:
            raise InputError(f"{quoted(over)} is both the throughput and the load.")
        if scope.is_unordered(over) or (over in scope.space.options and scope.space.options[over].amounts):
            raise InputError(f"{quoted(over)} takes words, and a load must be a number.")
        return cls(text, reading, over, scope.configuration(at) if at else None)

    @property
    def readings(self) -> tuple[str, ...]:
        return (self.throughput,)

    @property
    def configurations(self) -> tuple[str | None, ...]:
        return (self.at,)

    def plan(self, state: SearchState) -> Plan:
        from unicorn.questions.scale.answer import plan

        return plan(state, self)

    def answer(self, evidence: Evidence) -> Answer:
        from unicorn.questions.scale.answer import answer

        return answer(evidence, self)
