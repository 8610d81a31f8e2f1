"""Which statements do the same amount of work each time that they run.

A program, in any language, is reduced to the steps that decide how much work it does. A variable `a` stands for its
value, or a container's size. `a[]` stands for what it holds or points to.

Backwards from its conditions, a statement's work is traced to the variables that it starts from. It is fixed if none of
those changes between passes, in its own function or in any that calls it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import networkx as nx

from unicorn.lenses.variance.findings import Activity, Sensor

Names: TypeAlias = frozenset[str]

UNKNOWN: Names = frozenset(["?"])  # a value that may differ every time
NOTHING: Names = frozenset()
MOST_LOOPS = 2  # around a sensor, in its function; one further in would be passed too often


def contents(names: Names) -> Names:
    return frozenset(name if name in UNKNOWN or name.endswith("[]") else f"{name}[]" for name in names)


@dataclass(eq=False)
class Assign:
    targets: Names
    uses: Names
    is_whole: bool = True  # nothing of the earlier value is left


@dataclass(eq=False)
class Work:
    """Work that the program does not spell out, such as a library's. Its amount depends on `uses`."""

    uses: Names
    activity: Activity = "computation"
    is_heavy: bool = False  # worth timing by itself


@dataclass(eq=False)
class Call:
    """Of one of the program's own functions."""

    function: str
    arguments: Sequence[Names]
    texts: Sequence[str]  # of the arguments


@dataclass(eq=False)
class Choice:
    uses: Names
    ways: Sequence[Sequence[Step]]


@dataclass(eq=False)
class Loop:
    uses: Names
    body: Sequence[Step]


@dataclass(eq=False)
class Statement:
    """Steps that a sensor could be put around."""

    steps: Sequence[Step]
    line: int
    handle: Any  # the parser's own
    is_loop: bool = False


Step: TypeAlias = Assign | Work | Call | Choice | Loop | Statement


@dataclass(eq=False)
class Function:
    name: str
    file: str
    parameters: Sequence[str]
    body: Sequence[Step] = ()
    own: set[str] = field(default_factory=set)  # its variables; any other is global


def assignment(variable: str, uses: Names) -> list[Step]:
    name = frozenset([variable])
    return [Assign(contents(name), uses | contents(uses)), Assign(name, uses)]


def inner(step: Step) -> Sequence[Step]:
    if isinstance(step, Choice):
        return [each for way in step.ways for each in way]
    return step.body if isinstance(step, Loop) else step.steps if isinstance(step, Statement) else ()


def walk(steps: Sequence[Step], loops: int = 0) -> Iterator[tuple[Step, int]]:
    """Each with the number of loops around it."""
    for step in steps:
        yield step, loops
        yield from walk(inner(step), loops + isinstance(step, Loop))


class Found(NamedTuple):
    function: Function
    statement: Statement
    activity: Activity

    @property
    def sensor(self) -> Sensor:
        file, name, line = self.function.file, self.function.name, self.statement.line
        snippet: Literal["loop", "call"] = "loop" if self.statement.is_loop else "call"
        return Sensor(file=file, line=line, function=name, snippet=snippet, activity=self.activity)


def find_sensors(functions: Sequence[Function]) -> list[Found]:
    """The outermost fixed statements that run more than once."""
    program = _Program(functions)
    found = [each for function in functions for each in program.sensors(function, function.body, 0)]
    covered = {callee for each in found for callee in program.reached([each.statement])}
    return [each for each in found if each.function not in covered]


class _Program:
    def __init__(self, functions: Sequence[Function]) -> None:
        self._named: dict[str, list[Function]] = defaultdict(list)
        for function in functions:
            self._named[function.name].append(function)
        self._sites = [
            (caller, step, callee, loops)
            for caller in functions
            for step, loops in walk(caller.body)
            if isinstance(step, Call) and (callee := self._callee(caller, step))
        ]
        self._callees = {step: callee for _, step, callee, _ in self._sites}
        self._calls = nx.DiGraph([(caller, callee) for caller, _, callee, _ in self._sites])
        self._calls.add_nodes_from(functions)
        self._repeated = self._with_callees({callee for _, _, callee, loops in self._sites if loops})
        self._needs: dict[Function, Names] = {}
        self._varying: dict[Function | None, set[str]] = defaultdict(set)  # None holds the globals
        self._find_varying(functions)

    def sensors(self, function: Function, steps: Sequence[Step], loops: int) -> Iterator[Found]:
        for step in steps if loops <= MOST_LOOPS else ():
            if isinstance(step, Statement) and (loops or function in self._repeated):
                activity = self._activity(step)
                if activity and not self._varies(function, self._before([step], NOTHING)):
                    yield Found(function, step, activity)
                    continue
            yield from self.sensors(function, inner(step), loops + isinstance(step, Loop))

    def reached(self, steps: Sequence[Step]) -> set[Function]:
        return self._with_callees({self._callees[step] for step, _ in walk(steps) if step in self._callees})

    def _with_callees(self, functions: set[Function]) -> set[Function]:
        return functions.union(*(nx.descendants(self._calls, function) for function in functions))

    def _callee(self, caller: Function, call: Call) -> Function | None:
        named = self._named.get(call.function, [])
        named = [function for function in named if function.file == caller.file] or named
        return named[0] if len(named) == 1 else None

    def _activity(self, statement: Statement) -> Activity | None:
        """None for a statement that is too slight to time."""
        steps = [s for body in ([statement], *(f.body for f in self.reached([statement]))) for s, _ in walk(body)]
        kinds = {step.activity for step in steps if isinstance(step, Work) and step.is_heavy}
        kinds |= {"computation" for step in steps if isinstance(step, Loop)}
        # A mixture would hide which part was slow, so the parts get sensors of their own.
        if (
            len(kinds) > 1
            and any(isinstance(step, Loop) for step in steps)
            and (statement.is_loop or self.reached([statement]))
        ):
            return None
        return max(kinds, key=lambda kind: kind != "computation", default=None)

    def _before(self, steps: Sequence[Step], needed: Names) -> Names:
        """What the work of these steps, and whatever `needed` decides after them, depends on as they begin."""
        for step in reversed(steps):
            if isinstance(step, Assign) and needed & step.targets:
                needed = (needed - step.targets if step.is_whole else needed) | step.uses
            elif isinstance(step, Work):
                needed |= step.uses
            elif isinstance(step, Call):
                needed |= self._of_call(step)
            elif isinstance(step, Choice):
                needed = step.uses.union(*(self._before(way, needed) for way in step.ways))
            elif isinstance(step, Loop):
                needed |= step.uses
                while (more := needed | self._before(step.body, needed)) != needed:
                    needed = more
            elif isinstance(step, Statement):
                needed = self._before(step.steps, needed)
        return needed

    def _of_call(self, call: Call) -> Names:
        if (callee := self._callees.get(call)) is None:
            return UNKNOWN
        if callee not in self._needs:
            self._needs[callee] = UNKNOWN  # which stands if it calls itself
            self._needs[callee] = self._before(callee.body, NOTHING)
        given, needed = dict(zip(callee.parameters, call.arguments, strict=False)), set[str]()
        for name in self._needs[callee]:
            if (base := name.removesuffix("[]")) in given:
                needed |= given[base] if base == name else contents(given[base])
            elif base not in callee.own and self._varies(callee, frozenset([name])):
                needed |= UNKNOWN
        return frozenset(needed)

    def _varies(self, function: Function, names: Names) -> bool:
        return any(name in UNKNOWN or name in self._varying[self._owner(function, name)] for name in names)

    def _owner(self, function: Function, name: str) -> Function | None:
        return function if name.removesuffix("[]") in function.own else None

    def _find_varying(self, functions: Sequence[Function]) -> None:
        """A variable may be set again and again, and be fixed, if it is set in one place and from fixed values."""
        assignments = [(f, step, loops) for f in functions for step, loops in walk(f.body) if isinstance(step, Assign)]
        places = Counter((self._owner(f, name), name) for f, step, _ in assignments for name in step.targets)
        texts: dict[tuple[Function, str], set[str]] = defaultdict(set)
        for _, call, callee, _ in self._sites:
            for parameter, text in zip(callee.parameters, call.texts, strict=False):
                texts[callee, parameter].add(text)
        size = -1
        while size != (size := sum(map(len, self._varying.values()))):
            for function, step, loops in assignments:
                for name in step.targets if loops or function in self._repeated else ():
                    owner = self._owner(function, name)
                    is_kept = not step.is_whole or name in step.uses or name in function.parameters
                    if is_kept or places[owner, name] > 1 or self._varies(function, step.uses):
                        self._varying[owner].add(name)
            for caller, call, callee, loops in self._sites:
                self._pass_on(caller, call, callee, loops, texts)

    def _pass_on(
        self, caller: Function, call: Call, callee: Function, loops: int, texts: dict[tuple[Function, str], set[str]]
    ) -> None:
        for parameter, names in zip(callee.parameters, call.arguments, strict=False):
            differs = len(texts[callee, parameter]) > 1
            if differs or self._varies(caller, names):
                self._varying[callee].add(parameter)
            if differs or self._varies(caller, contents(names)):
                self._varying[callee].add(f"{parameter}[]")
        if loops or caller in self._repeated:  # what the callee changes in place has changed for the caller
            changed = {t for s, _ in walk(callee.body) if isinstance(s, Assign) and not s.is_whole for t in s.targets}
            for parameter, names in zip(callee.parameters, call.arguments, strict=False):
                held = contents(names) if f"{parameter}[]" in changed else NOTHING
                for name in (held | names if parameter in changed else held) - UNKNOWN:
                    self._varying[self._owner(caller, name)].add(name)
