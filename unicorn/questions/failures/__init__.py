"""`why failures`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from unicorn.errors import InputError
from unicorn.io.hints import nearest, quoted
from unicorn.query.asking import Scope
from unicorn.query.questions import Question
from unicorn.query.syntax import Node, name_of
from unicorn.results import Answer

if TYPE_CHECKING:
    from unicorn.questions.evidence import Evidence
    from unicorn.search.state import Plan, SearchState


@dataclass(frozen=True)
class WhyFailures(Question):
    example = "why failures"
    syntax, stage, needs_good_run = "_WHY name", 8, False

    @classmethod
    def read(cls, text: str, scope: Scope, subject: Node) -> Question:
        if (name := name_of(subject)).lower() in ("failures", "failure"):
            return cls(text)
        if name not in scope.readings.known and nearest(name, ["failures"]):
            raise InputError(f"cannot read {quoted(text)}. Did you mean 'why failures'?")
        raise InputError(f"{quoted(text)} needs a configuration, as in `why {name} at default`.")

    def plan(self, state: SearchState) -> Plan:
        from unicorn.questions.failures.plan import plan

        return plan(state, self)

    def answer(self, evidence: Evidence) -> Answer:
        from unicorn.questions.failures.answer import answer

        return answer(evidence, self)
