"""`bisect latency over commit at production`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from unicorn.errors import InputError
from unicorn.io.hints import quoted, unknown
from unicorn.query.asking import Scope
from unicorn.query.questions import Direction, Question
from unicorn.query.space import Choice
from unicorn.query.syntax import Node, name_of
from unicorn.results import Answer

if TYPE_CHECKING:
    from unicorn.questions.evidence import Evidence
    from unicorn.search.state import Plan, SearchState


@dataclass(frozen=True)
class Bisect(Question):
    reading: str
    option: str  # commits, or any values that are listed in order, such as versions
    at: str | None = None  # the other options. None: those under which the two ends differ most

    example = "bisect latency over cache at slow"
    syntax, stage, budget_weight = "_BISECT name _OVER name [_AT name]", 4, 3.0

    @classmethod
    def read(cls, text: str, scope: Scope, reading: Node, over: Node, at: Node | None) -> Question:
        name, options = name_of(over), scope.space.options
        if name not in options:
            raise InputError(unknown("option", name, options))
        if not isinstance(option := options[name], Choice) or len(option.values) < 2 or option.when:
            raise InputError(
                f"{quoted(name)} needs `commits`, such as v1.0..main, or its values listed in order, and no `when`."
            )
        if any(name in rule.names for rule in scope.space.constraints):
            raise InputError(f"a bisection may need any value of {quoted(name)}, so no constraint can name it.")
        return cls(text, scope.reading(reading), name, scope.configuration(at) if at else None)

    @classmethod
    def declared_objectives(cls, scope: Scope, /, reading: Node, *_: Node) -> tuple[tuple[str, Direction], ...]:
        """Of a program's own reading, nobody knows which way is better."""
        name = name_of(reading)
        return ((name, "minimize"),) if name in ("wall_time", "cpu_time", "peak_memory") else ()

    @property
    def readings(self) -> tuple[str, ...]:
        return (self.reading,)

    @property
    def configurations(self) -> tuple[str | None, ...]:
        return (self.at,)

    def plan(self, state: SearchState) -> Plan:
        from unicorn.questions.bisect.plan import plan

        return plan(state, self)

    def answer(self, evidence: Evidence) -> Answer:
        from unicorn.questions.bisect.answer import answer

        return answer(evidence, self)
