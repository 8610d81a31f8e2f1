"""What an archive holds about a job: its records, its operations, and what each value means.

Values are kept a column at a time. Operations are numbered through all kinds, in their order, so the root is 0.
"""

from __future__ import annotations

from functools import cached_property
from itertools import accumulate
from typing import Any, Self

from pydantic import BaseModel, model_validator

FORMAT = 3  # of an archive
ROOT = 0
NO_PARENT = -1
DEEPEST = 200  # operations within operations
# Beside the tree of operations stand two kinds of group, under names that no model can take.
WORKER, PHASE = "(worker)", "(phase)"
TEXT = "text"  # the unit of a value that is no number


class ModelText(BaseModel):
    name: str
    text: str


class Derivation(BaseModel):
    text: str
    inputs: list[tuple[str, str]]  # a scope and a name, as in `formulas.Input`


class Meaning(BaseModel):
    unit: str
    description: str
    formula: Derivation
    rule: Derivation | None = None  # what stands in where the formula gives nothing


class Records(BaseModel):
    """Of one kind."""

    formulas: dict[str, str]  # of each field, from its line
    logs: list[int] = []
    lines: list[int] = []
    fields: dict[str, list[Any]] = {}


class Operations(BaseModel):
    """Of one kind. A worker or a phase is a group, which has `members` and stands outside the tree."""

    description: str
    is_parallel: bool
    meanings: dict[str, Meaning]
    parents: list[int] = []
    records: dict[str, list[list[int]]] = {}  # a kind of record, to each operation's
    members: list[list[int]] = []
    values: dict[str, list[Any]] = {}
    by_rule: dict[str, list[int]] = {}  # a value's name, to the rows for which the rule stood in

    def derivation(self, name: str, row: int) -> Derivation:
        meaning = self.meanings[name]
        return meaning.rule if meaning.rule and row in self.by_rule.get(name, ()) else meaning.formula


class Unexplained(BaseModel):
    """Lines that look alike, and that no operation rests on."""

    shape: str
    count: int
    log: int
    line: int  # the first


class Job(BaseModel):
    units_per_second: int  # of `start` and `end`
    is_partial: bool = False
    notes: list[str] = []
    settings: dict[str, str] = {}
    unexplained: list[Unexplained] = []
    records: dict[str, Records]
    operations: dict[str, Operations]

    def add(self, kind: str, table: Operations) -> None:
        """While the job is derived."""
        self.operations[kind] = table
        vars(self).pop("offsets", None)

    @cached_property
    def offsets(self) -> dict[str, int]:
        sizes = (len(table.parents) for table in self.operations.values())
        return dict(zip(self.operations, accumulate(sizes, initial=0), strict=False))

    @cached_property
    def parents(self) -> list[int]:
        return [parent for table in self.operations.values() for parent in table.parents]

    @cached_property
    def children(self) -> list[list[int]]:
        """In the order in which they start."""
        children: list[list[int]] = [[] for _ in self.parents]
        starts = self.column("start")
        for number in sorted(range(1, self.offsets[WORKER]), key=lambda n: (starts[n] is None, starts[n] or 0)):
            children[self.parents[number]].append(number)
        return children

    def numbers(self, kind: str) -> range:
        return range(self.offsets[kind], self.offsets[kind] + len(self.operations[kind].parents))

    def locate(self, number: int) -> tuple[str, int]:
        """The operation's kind, and its row there."""
        return next((kind, number - first) for kind, first in reversed(self.offsets.items()) if first <= number)

    def value(self, number: int, name: str) -> Any:
        kind, row = self.locate(number)
        return column[row] if (column := self.operations[kind].values.get(name)) else None

    def column(self, name: str) -> list[Any]:
        """For every operation."""
        tables = self.operations.values()
        return [value for table in tables for value in table.values.get(name) or [None] * len(table.parents)]

    def title(self, number: int) -> str:
        """Such as `stage 3 (count)`. An id such as `job_17` names its kind itself."""
        kind, own, name = self.locate(number)[0].strip("()"), self.value(number, "id"), self.value(number, "name")
        return (own if str(own).startswith(f"{kind}_") else f"{kind} {own}") + (f" ({name})" if name else "")

    def related(self, number: int, scope: str) -> list[int]:
        """The operations that a scope stands for, in a formula of this one."""
        if scope in ("", "parent"):
            return [self.parents[number] if scope and number != ROOT else number]
        if scope == "children":
            kind, row = self.locate(number)
            return members[row] if (members := self.operations[kind].members) else self.children[number]
        below, stack = [], self.children[number][::-1]
        while stack:
            below.append(child := stack.pop())
            stack += reversed(self.children[child])
        return list(filter(self.numbers(scope).__contains__, below)) if scope in self.operations else []

    def metrics(self, number: int) -> dict[str, tuple[float, str]]:
        """Its numbers, each with its unit, but for its place in time."""
        kind, row = self.locate(number)
        table = self.operations[kind]
        return {
            name: (table.values[name][row], meaning.unit)
            for name, meaning in table.meanings.items()
            if meaning.unit != TEXT and name not in ("start", "end") and table.values[name][row] is not None
        }

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        """So that no file, whoever wrote it, can lead a reader out of range."""
        kinds, parents = list(self.operations), [table.parents for table in self.operations.values()]
        if kinds[-2:] != [WORKER, PHASE] or parents[0] != [NO_PARENT] or self.units_per_second < 1:
            raise ValueError("it has no root")
        in_tree = range(sum(map(len, parents[:-2])))
        for records in self.records.values():
            if {len(column) for column in (records.logs, *records.fields.values())} != {len(records.lines)}:
                raise ValueError("its records' columns differ in length")
        for kind, table in self.operations.items():
            needed = ("id", "work", "duration" if kind == PHASE else "idle") if kind in kinds[-2:] else _OF_ALL
            columns = [*table.values.values(), *table.records.values(), *[table.members] * (kind in kinds[-2:])]
            if not set(needed) <= table.values.keys() == table.meanings.keys() or {*map(len, columns)} != {
                len(table.parents)
            }:
                raise ValueError(f"the columns of {kind} are incomplete")
            linked = [*(table.parents if kind != kinds[0] else ()), *(n for group in table.members for n in group)]
            cited = [(name, n) for name, groups in table.records.items() for group in groups for n in group]
            if any(n not in in_tree for n in linked) or any(
                name not in self.records or not 0 <= n < len(self.records[name].lines) for name, n in cited
            ):
                raise ValueError(f"a {kind} refers to something that is missing")
            for name, column in table.values.items():
                is_time = name in ("start", "end", "duration", "critical", "unaccounted", "work", "idle", "lag")
                is_text = table.meanings[name].unit == TEXT and not is_time
                if not set(map(type, column)) <= ({str, type(None)} if is_text else {int, float, type(None)}):
                    raise ValueError(f"a {kind}'s {name} has the wrong type")
        below_root = set(in_tree) - {ROOT}
        for _ in range(DEEPEST):
            below_root = {self.parents[number] for number in below_root} - {ROOT}
        if below_root:
            raise ValueError("its operations go in a cycle, or are nested too deep")
        return self


_OF_ALL = ("id", "name", "status", "worker", "start", "end", "duration", "critical")
