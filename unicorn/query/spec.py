"""A query, checked and resolved: what the rest of the product works from."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from unicorn.io.amounts import Amounts
from unicorn.query.questions import Direction, Question
from unicorn.query.scalars import canonical
from unicorn.query.space import Choice, Config, Space, Value
from unicorn.query.systems import Arguments, System

Pair: TypeAlias = tuple[str, str]

MOST_TIMED_TRIALS = 10_000
WORKLOAD = "workload"  # the placeholder, and the key that a function gets


@dataclass(frozen=True)
class Knowledge:
    causes: tuple[Pair, ...] = ()
    never: tuple[Pair, ...] = ()
    confounded: tuple[Pair, ...] = ()
    complete: bool = False


@dataclass(frozen=True)
class Budget:
    trials: int = 50
    time_s: float | None = None
    is_given: bool = True  # else a search ends once little gain is left

    @classmethod
    def of(cls, trials: int | None, time_s: float | None) -> Budget:
        """A time given alone is there to be used, so the usual number of trials does not cut it short."""
        return cls(trials or (cls.trials if time_s is None else MOST_TIMED_TRIALS), time_s)


@dataclass(frozen=True)
class Sweep:
    load: Choice  # no longer in the query's space
    throughput: str


@dataclass(frozen=True)
class Workloads:
    """A workload's own reading is a part, such as `latency:reads`."""

    option: Choice  # not in the query's space
    by_worst: bool = False
    commands: Mapping[str, Arguments] = field(default_factory=dict)  # as written, if each has one

    @property
    def names(self) -> list[str]:
        return [self.option.spell(value) for value in self.option.values]

    def parts(self, reading: str) -> list[str]:
        return [f"{reading}:{name}" for name in self.names]

    def whole_of(self, reading: str) -> str | None:
        """None for a reading that is no part."""
        return next((reading.removesuffix(end) for end in self.parts("") if reading.endswith(end)), None)


@dataclass(frozen=True)
class Guarantee:
    """How strongly each value of one option gives something that is not measured, such as durability."""

    name: str
    option: str
    levels: Mapping[Value, int] = field(default_factory=dict, hash=False)  # by canonical value; higher is stronger
    direction: int = 0  # in place of levels: 1 where higher numbers are stronger, and -1 where lower ones are
    is_waived: bool = False  # the query lets a recommendation give it up
    amounts: Amounts | None = None  # the option's

    def level(self, value: Value) -> float:
        """Minus infinity for a value that has none."""
        if not self.direction:
            return self.levels.get(canonical(value), -math.inf)
        number = self.amounts.number(value) if self.amounts else canonical(value)
        return -math.inf if number is None or isinstance(number, str) else self.direction * number

    def places(self, value: Value) -> bool:
        return self.level(value) > -math.inf

    def keeps(self, before: Value, after: Value) -> bool:
        """A value without a level may be the weakest or the strongest, so only the strongest can replace it."""
        floor = self.level(before) if self.places(before) else max(self.levels.values(), default=math.inf)
        return before == after or self.level(after) >= floor


@dataclass(frozen=True)
class Query:
    system: System  # for `use`, the ready system's own
    space: Space
    objectives: Mapping[str, Direction]
    questions: tuple[Question, ...] = ()
    are_objectives_asked: bool = False  # the questions declare them, so each needs only its own
    events: tuple[str, ...] | None = None  # None: every other number that the system reports
    context: tuple[str, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)  # built-in readings included
    knowledge: Knowledge = Knowledge()
    configurations: Mapping[str, Config] = field(default_factory=dict)  # each with every option
    guarantees: tuple[Guarantee, ...] = ()
    budget: Budget = Budget()
    seed: int = 0
    strategy: str = "causal"  # a name in `unicorn.search.strategies`
    rank_paths: bool = True  # false: candidates vary all options alike
    cut_trials: bool = True  # false: every trial runs to its end
    reuse: tuple[Path, ...] = ()
    sweep: Sweep | None = None
    workloads: Workloads | None = None
    syntax: str = ""  # a template of the system's own configuration, for `unicorn apply`
    ready_system: str | None = None  # the name after `use`
    ready_folder: Path | None = None  # that holds its system.yaml
    own_command: Arguments = ()  # the user's, in place of the ready system's load
    kept: Mapping[str, Any] = field(default_factory=dict)  # what a store needs beside `text`, to read it again
    path: Path = Path("query.yaml")
    text: str = ""  # the file as written

    def configuration(self, name: str | None) -> Config:
        """A named one, or the defaults."""
        return self.space.complete({} if name is None else self.configurations[name])

    @property
    def runs_a_trial(self) -> int:
        """The budget that the user writes counts runs, and `budget.trials` counts trials."""
        return len(self.workloads.names) if self.workloads else 1

    @property
    def needs_model(self) -> bool:
        """With no question, the graph is the answer."""
        return not self.questions or any(question.needs_model for question in self.questions)

    @property
    def entropy(self) -> int:
        """The seed for generators that take no negative one. No two seeds of 63 bits share it."""
        return self.seed % 2**64
