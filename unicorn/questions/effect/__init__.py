"""`effect of cache on latency`, `E(latency | do(…), …)` and `P(latency < 40 | do(…), …)`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.query.asking import Scope
from unicorn.query.questions import Comparison, Question
from unicorn.query.space import Config, Value
from unicorn.query.syntax import Node, branches
from unicorn.results import Answer

if TYPE_CHECKING:
    from unicorn.questions.evidence import Evidence
    from unicorn.search.state import Plan, SearchState


@dataclass(frozen=True)
class Estimation(Question):
    """What the three have in common. The outcome is the first of the `readings`."""

    stage = 2

    def plan(self, state: SearchState) -> Plan:
        from unicorn.questions.effect.answer import plan

        return plan(state, self)

    def answer(self, evidence: Evidence) -> Answer:
        from unicorn.questions.effect.answer import answer

        return answer(evidence, self)

    def declined(self, evidence: Evidence, reason: str) -> Answer:
        from unicorn.questions.effect.answer import declined

        return declined(evidence, self, reason)


@dataclass(frozen=True)
class Effect(Estimation):
    cause: str
    outcome: str
    levels: tuple[Value, Value] | None = None  # from, to

    example = "effect of cache on latency"
    syntax = "_EFFECT _OF name _ON name [_FROM value _TO value]"

    @classmethod
    def read(cls, text: str, scope: Scope, cause: Node, outcome: Node, start: Node | None, end: Node) -> Question:
        name, reading = scope.variable(cause), scope.reading(outcome)
        if name == reading:
            raise InputError(f"{quoted(name)} is both the cause and the outcome.")
        return cls(text, name, reading, (scope.level(name, start), scope.level(name, end)) if start else None)

    @property
    def readings(self) -> tuple[str, ...]:
        return self.outcome, self.cause


@dataclass(frozen=True)
class Expectation(Estimation):
    outcome: str | Comparison  # `P` asks for the expectation of whether a comparison holds
    interventions: Config
    given: tuple[Comparison, ...] = ()

    example = "P(latency < 40 | do(cache = 128))"
    syntax = """_E "(" name [given] ")" | _P "(" comparison [given] ")"
        given: "|" _evidence (_also _evidence)*
        _evidence: _DO "(" settings ")" | comparison"""

    @classmethod
    def read(cls, text: str, scope: Scope, subject: Node, given: Node | None) -> Question:
        outcome = scope.reading(subject) if subject.data == "name" else scope.observation(subject)
        parts = branches(given) if given else []
        settings = [setting for part in parts if part.data == "settings" for setting in branches(part)]
        observations = tuple(scope.observation(part) for part in parts if part.data == "comparison")
        return cls(text, outcome, scope.interventions(settings), observations)

    @property
    def readings(self) -> tuple[str, ...]:
        outcome = self.outcome if isinstance(self.outcome, str) else self.outcome.name
        return outcome, *self.interventions, *(condition.name for condition in self.given)
