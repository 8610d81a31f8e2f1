"""A query, checked and resolved: what the rest of the product works from."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from unicorn.query.questions import Direction, Question
from unicorn.query.scalars import canonical
from unicorn.query.space import Choice, Config, Space, Value

Arguments: TypeAlias = tuple[str, ...]
Pair: TypeAlias = tuple[str, str]

MOST_TIMED_TRIALS = 10_000


@dataclass(frozen=True)
class Service:
    """A long-lived server, which the system's command loads."""

    start: Arguments
    ready: Arguments  # a command, or one address
    setup: Arguments = ()  # once, before the first start
    reload: Arguments = ()  # puts the `live` options into effect
    stop: Arguments = ()
    stats: Arguments = ()  # a command, or one address
    live: tuple[str, ...] = ()  # options that need no restart
    counters: Mapping[str, str] = field(default_factory=dict)  # a reading, to a regular expression over the stats
    gauges: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)  # a name inside the service's folder, to its template
    prefix: Arguments = ()  # empty: the system's
    timeout_s: float = 60.0


@dataclass(frozen=True)
class Setting:
    """State outside the process that an option sets: a file, or two commands."""

    file: str = ""
    get: Arguments = ()
    set: Arguments = ()


@dataclass(frozen=True)
class JobLog:
    """The log that each run leaves, and the performance model that reads it."""

    model: str  # a ready one's name, or a file
    log: str  # a pattern


@dataclass(frozen=True)
class CommandSystem:
    folder: Path
    command: Arguments
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)  # a name inside the trial's folder, to its template's text
    setup: Arguments = ()  # once, before the first trial
    prepare: Arguments = ()  # before each run, untimed
    check: Arguments = ()  # after each run; a non-zero status fails the trial
    cleanup: Arguments = ()  # after each run, whatever became of it
    timeout_s: float | None = None
    warmup: int = 0  # discarded runs before each trial
    metrics: Mapping[str, str] = field(default_factory=dict)  # a reading, to a regular expression over the output
    prefix: Arguments = ()  # reaches another host or a container
    service: Service | None = None
    settings: Mapping[str, Setting] = field(default_factory=dict)  # by option
    traces: str = ""  # a pattern for the trace files that each run leaves
    archive: JobLog | None = None
    watch: bool = False  # a disturbed run is made again
    locks: bool = False  # lock waits are readings

    def with_variables(self, variables: Mapping[str, str]) -> CommandSystem:
        """For the command alone, and not its hooks."""
        assignments = (f"{name}={value}" for name, value in variables.items())
        return replace(self, command=("env", *assignments, *self.command))


@dataclass(frozen=True)
class PythonSystem:
    folder: Path
    target: str  # file.py:function or module:function
    timeout_s: float | None = None
    warmup: int = 0


@dataclass(frozen=True)
class TableSystem:
    path: Path
    randomized: bool = False
    study: str | None = None  # in a file of Optuna's


@dataclass(frozen=True)
class ModelSystem:
    """A queueing model. An option called `users` or `rate` takes the place of that field."""

    path: Path
    users: int | None = None
    rate: float | None = None
    think_s: float = 0.0


@dataclass(frozen=True)
class PluginSystem:
    """A system for an adapter that another package registers under `kind`."""

    folder: Path
    kind: str
    settings: Mapping[str, Any]  # the whole `system` block


System: TypeAlias = CommandSystem | PythonSystem | TableSystem | ModelSystem | PluginSystem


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

    @classmethod
    def of(cls, trials: int | None, time_s: float | None) -> Budget:
        """A time given alone is there to be used, so the usual number of trials does not cut it short."""
        return cls(trials or (cls.trials if time_s is None else MOST_TIMED_TRIALS), time_s)


@dataclass(frozen=True)
class Sweep:
    load: Choice  # no longer in the query's space
    throughput: str


@dataclass(frozen=True)
class Guarantee:
    """How strongly each value of one option gives something that is not measured, such as durability."""

    name: str
    option: str
    levels: Mapping[Value, int] = field(default_factory=dict, hash=False)  # by canonical value; higher is stronger
    direction: int = 0  # in place of levels: 1 where higher numbers are stronger, and -1 where lower ones are
    is_waived: bool = False  # the query lets a recommendation give it up

    def level(self, value: Value) -> float:
        """Minus infinity for a value that has none."""
        if not self.direction:
            return self.levels.get(canonical(value), -math.inf)
        return -math.inf if isinstance(number := canonical(value), str) else self.direction * number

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
    reuse: tuple[Path, ...] = ()
    sweep: Sweep | None = None
    syntax: str = ""  # a template of the system's own configuration, for `unicorn apply`
    ready_system: str | None = None  # the name after `use`
    path: Path = Path("query.yaml")
    text: str = ""  # the file as written

    @property
    def entropy(self) -> int:
        """The seed for generators that take no negative one. No two seeds of 63 bits share it."""
        return self.seed % 2**64
