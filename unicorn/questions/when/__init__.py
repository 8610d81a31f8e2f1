"""`when did latency change over date`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.query.asking import Scope
from unicorn.query.questions import Question
from unicorn.query.syntax import Node, name_of
from unicorn.results import Answer

if TYPE_CHECKING:
    from unicorn.data.dataset import Dataset
    from unicorn.search.state import Plan, SearchState

TRIAL = "trial"


@dataclass(frozen=True)
class When(Question):
    reading: str
    over: str

    example = "when did latency change over trial"
    syntax, stage, needs_model = "_WHEN _DID name _CHANGE _OVER name", 7, False

    @classmethod
    def read(cls, text: str, scope: Scope, reading: Node, over: Node) -> Question:
        when = cls(text, scope.reading(reading), name_of(over))
        if when.reading == when.over:
            raise InputError(f"{quoted(when.over)} is both the reading and the column that puts the runs in order.")
        if not scope.is_table and when.over != TRIAL:
            raise InputError(f"measured runs are in order only over `{TRIAL}`. Another column needs a table.")
        return when

    @property
    def readings(self) -> tuple[str, ...]:
        return (self.reading,)

    @property
    def axes(self) -> tuple[str, ...]:
        return (self.over,)

    def plan(self, state: SearchState) -> Plan:
        from unicorn.search.state import Proposal

        for _ in range(state.left):
            state = yield Proposal(state.row_of(None), "repeat")
        return state

    def answer(self, dataset: Dataset) -> Answer:
        from unicorn.questions.when.answer import answer

        return answer(dataset, self)
