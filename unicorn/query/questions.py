"""What every kind of question has. The kinds themselves are under `unicorn.questions`, and register here."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias

from unicorn.query.space import Value

Direction: TypeAlias = Literal["minimize", "maximize"]

KINDS: dict[str, type[Question]] = {}  # by the name of each one's rule in the grammar


@dataclass(frozen=True)
class Comparison:
    """`latency <= 40ms`. Only a condition in `E(…)` or `P(…)` may use `==`, `!=` or a word."""

    name: str
    operator: Literal["<", "<=", ">", ">=", "==", "!="]
    value: Value


@dataclass(frozen=True)
class Improvement:
    """`latency improves by 50%`, or `by 10ms`, in the objective's own direction."""

    name: str
    amount: float
    relative: bool  # `amount` is a fraction of the starting value


@dataclass(frozen=True)
class Match:
    """`latency matches fast`: as good as another configuration, within the noise."""

    name: str
    reference: str


@dataclass(frozen=True)
class Question:
    """Its names are checked, and its numbers are in the units that the system reports."""

    text: str  # as written

    example: ClassVar[str]  # which the contract suite asks
    syntax: ClassVar[str]  # a rule for Lark, over those of grammar.lark; `_WHY` is the keyword `why`
    stage: ClassVar[int] = 5  # plans run in this order, so that each builds on the runs of those before it
    budget_weight: ClassVar[float] = 1.0  # where questions share a budget
    recommends: ClassVar[bool] = False  # a configuration, which must keep the guarantees of its start
    needs_good_run: ClassVar[bool] = True
    needs_model: ClassVar[bool] = True  # else it needs no options, and `answer` is given the `Dataset`

    def __init_subclass__(cls) -> None:
        if "syntax" in vars(cls):
            KINDS[f"ask_{cls.__name__.lower()}"] = cls

    @classmethod
    def read(cls, *arguments: Any, **_: Any) -> Question:
        """From the text, a `Scope`, and a node for each rule in `syntax`: None for an optional one that is absent."""
        raise NotImplementedError

    @classmethod
    def declared_objectives(cls, scope: Any, /, *nodes: Any) -> tuple[tuple[str, Direction], ...]:
        """For a query that lists none."""
        return ()

    @property
    def readings(self) -> tuple[str, ...]:
        """The variables that it is about. Some may be options."""
        return ()

    @property
    def axes(self) -> tuple[str, ...]:
        """The columns by which it puts the runs in order."""
        return ()

    @property
    def configurations(self) -> tuple[str | None, ...]:
        """Those that are run before its plan, the start first. None stands for the defaults."""
        return ()

    def plan(self, state: Any) -> Any:
        """From a `SearchState`, the `Plan` of its trials."""
        raise NotImplementedError

    def answer(self, evidence: Any) -> Any:
        """From the `Evidence`, an `Answer`."""
        raise NotImplementedError

    def declined(self, evidence: Any, reason: str) -> Any:
        """The answer that says why the runs leave it without sense. None makes that an error of the whole query."""
        return None
