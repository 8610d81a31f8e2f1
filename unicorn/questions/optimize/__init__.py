"""`minimize latency and maximize throughput subject to memory < 1GB from slow`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.query.asking import Scope
from unicorn.query.questions import Comparison, Direction, Question
from unicorn.query.syntax import Node, branches, tokens
from unicorn.results import Answer

if TYPE_CHECKING:
    from unicorn.questions.evidence import Evidence
    from unicorn.search.state import Plan, SearchState


@dataclass(frozen=True)
class Optimize(Question):
    targets: tuple[tuple[str, Direction], ...]
    limits: tuple[Comparison, ...] = ()
    start: str | None = None

    example = "minimize latency from slow"
    syntax = """targets [limits] [_FROM name] | targets _FROM name limits
        targets: target ((_AND | "," _AND?) target)*  // `_also` here would make minimize a keyword after every `and`
        target: (MINIMIZE | MAXIMIZE) name
        limits: _SUBJECT _TO comparison (_also comparison)*"""
    stage, budget_weight, recommends = 4, 2.0, True

    @classmethod
    def read(cls, text: str, scope: Scope, targets: Node, *rest: Node | None) -> Question:
        parts = {node.data: node for node in rest if node}
        limits = tuple(map(scope.bound, branches(parts["limits"]))) if "limits" in parts else ()
        start = scope.configuration(parts["name"]) if "name" in parts else None
        return cls(text, cls.declared_objectives(scope, targets), limits, start)

    @classmethod
    def declared_objectives(cls, scope: Scope, /, *nodes: Node) -> tuple[tuple[str, Direction], ...]:
        targets: dict[str, Direction] = {}
        for target in branches(nodes[0]):
            name = scope.reading(branches(target)[0])
            if name in targets:
                raise InputError(f"{quoted(name)} is optimized twice.")
            if name in scope.readings.context:
                raise InputError(f"{quoted(name)} is context, which no option changes.")
            targets[name] = "minimize" if tokens(target)[0].type == "MINIMIZE" else "maximize"
        return tuple(targets.items())

    @property
    def readings(self) -> tuple[str, ...]:
        return (*(name for name, _ in self.targets), *(limit.name for limit in self.limits))

    @property
    def configurations(self) -> tuple[str | None, ...]:
        return (self.start,)

    def plan(self, state: SearchState) -> Plan:
        from unicorn.questions.optimize.plan import plan

        return plan(state, self)

    def answer(self, evidence: Evidence) -> Answer:
        from unicorn.questions.optimize.answer import answer

        return answer(evidence, self)
