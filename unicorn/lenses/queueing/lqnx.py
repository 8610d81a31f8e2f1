"""A model in the XML of Carleton University's LQN solvers, recast to keep the rules that only LQNS's source states.

- An entry takes calls, or messages, or open arrivals, and never two of these. It gets a copy for each.
- A called entry replies exactly once, and not within a branch. It gets a copy for each place where it may reply, and
  its callers choose among those.
- No branch follows a reply, or LQNS loses count of the reply. Each way becomes a loop, with its chance as the mean.
"""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import Literal, NamedTuple, TypeAlias
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import networkx as nx

from unicorn.errors import InputError
from unicorn.lenses.queueing import model as lqn
from unicorn.lenses.queueing.model import Branch, Call, Fan, Fork, Loop, Model, Step, Steps, Work, Workload

Kind: TypeAlias = Literal["call", "send", "open"]

MOST_ACTIVITIES = 100_000
CHANCE_UNIT = 2.0**-40  # sums of its multiples are exact


def lqnx_text(model: Model, workload: Workload) -> str:
    root, entries, numbers = Element("lqn-model", name="unicorn"), _Entries(model), count(1)
    solver = SubElement(root, "solver-params", conv_val="1e-05", it_limit="200", underrelax_coeff="0.9")
    if not nx.is_directed_acyclic_graph(nx.DiGraph([(caller, callee) for caller, callee, _ in model.calls])):
        # LQNS takes a call back into a task for a deadlock, however many servers that has.
        _add(solver, "pragma", param="cycles", value="yes")
    name = entries.identifier
    names = {key: name(key) for key, visits in model.task_visits.items() if visits}
    requests = {
        copy: share * chance
        for target, share in model.requests.items()
        if share
        for copy, chance in entries.copies_of(target, "call" if workload.users else "open").items()
    }
    if workload.users:
        host = _add(root, "processor", name=name("users_host"), scheduling="inf")
        load = {"scheduling": "ref", "multiplicity": workload.users, "think_time": workload.think_s}
        users = _Task(_add(host, "task", name=name("users"), **load), numbers, 1.0)
        users.add_entry(name("request"), _one_of([(share, [Call(copy)]) for copy, share in requests.items()]))
    hosts: dict[str | None, Element] = {}
    tasks = {}
    for key, identifier in names.items():
        task = model.tasks[key]
        limit = {"scheduling": "fcfs" if task.servers else "inf", "multiplicity": task.servers}
        if not task.processor:
            hosts[None] = _add(root, "processor", name=name(f"{key}_host"), scheduling="inf")
        elif task.processor not in hosts:
            sharing = {"scheduling": "ps", "multiplicity": model.processors[task.processor], "quantum": 0.001}
            hosts[task.processor] = _add(root, "processor", name=name(task.processor), **sharing)
        tasks[key] = _Task(_add(hosts[task.processor], "task", name=identifier, **limit), numbers, task.speed)
    for target in model.entries:  # callers first, since they say which copies are wanted
        for copy, kind, (_, before, end, after) in entries.wanted[target]:
            forwards = entries.copies_of(end.target, "call") if isinstance(end, Call) else {}
            phases = entries.recast(before), entries.recast(after, has_replied=True) if kind == "call" else None
            rate = requests[copy] * (workload.rate or 0) if kind == "open" else None
            entry = tasks[lqn.task_of(target)].add_entry(copy, *phases, rate)
            for callee, chance in zip(forwards, _chances(forwards.values()), strict=True):
                _add(entry, "forwarding", dest=callee, prob=chance)
    # The schema's order is that of the tags: a task's entries, then its activities, their precedences and the replies.
    for element in (*root.iter("task"), *root.iter("task-activities")):
        element[:] = sorted(element, key=lambda child: child.tag)
    indent(root)
    return tostring(root, "unicode", xml_declaration=True) + "\n"


class _Path(NamedTuple):
    """One way through an entry. `end` is its reply or forward, if it has one before its last step is done."""

    chance: float
    before: Steps
    end: Step | None = None
    after: Steps = ()


class _Entries:
    """The copies of a model's entries, each made when it is first called."""

    def __init__(self, model: Model) -> None:
        self._model, self._uses = model, Counter[str]()
        self._copies: dict[tuple[str, Kind], dict[str, float]] = {}
        self.wanted: dict[str, list[tuple[str, Kind, _Path]]] = defaultdict(list)  # by target

    def identifier(self, name: str) -> str:
        """One that nothing else has."""
        stem = re.sub("[^A-Za-z0-9]+", "_", name).strip("_")
        stem = stem if stem[:1].isalpha() else f"x{stem}"
        self._uses[stem] += 1
        return stem if self._uses[stem] == 1 else f"{stem}__{self._uses[stem]}"

    def copies_of(self, target: str, kind: Kind) -> dict[str, float]:
        """Their identifiers and chances."""
        if (target, kind) not in self._copies:
            steps, self._copies[target, kind] = self._model.entries[target], {}
            for path in _paths(steps) if kind == "call" else [_Path(1.0, steps)]:
                self._copies[target, kind][copy := self.identifier(target)] = path.chance
                self.wanted[target].append((copy, kind, path))
        return self._copies[target, kind]

    def recast(self, steps: Steps, has_replied: bool = False) -> list[Step]:
        """With calls to copies, and without what never runs. Nobody waits for a forward here, so it is a message."""
        recast: list[Step] = []
        for step in steps:
            match step:
                case Work():
                    recast.append(step)
                case Call():
                    mode: Literal["call", "send"] = "call" if step.mode == "call" else "send"
                    copies = self.copies_of(step.target, mode).items()
                    recast += _one_of([(p, [Call(copy, mode, step.delay_s)]) for copy, p in copies], has_replied)
                case Branch():
                    recast += _one_of([(p, self.recast(way, has_replied)) for p, way in step.ways if p], has_replied)
                case Fork():
                    ways = [found for way in step.ways if (found := self.recast(way, has_replied))]
                    recast += [Fork(ways)] if len(ways) > 1 else [inner for way in ways for inner in way]
                case Loop() if step.mean_count and (body := self.recast(step.body, has_replied)):
                    recast.append(replace(step, body=body))
        return recast


def _one_of(ways: list[tuple[float, Steps]], has_replied: bool = False) -> Steps:
    """The chances may add up to less than 1."""
    if len(ways) == 1:
        return ways[0][1]
    total = sum(chance for chance, _ in ways)
    ways = [(chance / total, way) for chance, way in ways]
    return [Loop({1: chance}, way) for chance, way in ways if way] if has_replied else [Branch(ways)]


def _paths(steps: Steps) -> Iterator[_Path]:
    """One for each place where the steps may reply. At most one, the last, has no `end`."""
    chance, before = 1.0, list[Step]()
    for place, step in enumerate(steps):
        if not lqn.replies_early([step]):
            before.append(step)
            continue
        if not isinstance(step, Branch):
            yield _Path(chance, before, step, steps[place + 1 :])
            return
        going_on: list[tuple[float, Steps]] = []
        for share, path in ((share, path) for share, way in step.ways if share for path in _paths(way)):
            if path.end is None:
                going_on.append((share * path.chance, path.before))
            else:
                after = [*path.after, *steps[place + 1 :]]
                yield _Path(chance * share * path.chance, [*before, *path.before], path.end, after)
        if not going_on:
            return
        chance *= sum(share for share, _ in going_on)
        before += _one_of(going_on)
    yield _Path(chance, before)


class _Task:
    """Its entries and their graph of activities. Each step is chained to the `last` activity, and gives the next."""

    def __init__(self, element: Element, numbers: Iterator[int], speed: float) -> None:
        self._element, self._graph = element, _add(element, "task-activities")
        self._numbers, self._speed = numbers, speed

    def add_entry(self, name: str, steps: Steps, after: Steps | None = None, rate: float | None = None) -> Element:
        """With None `after` the reply, there is no reply."""
        last = self._chain(steps, self._activity(bound_to_entry=name))
        if after is not None:
            _add(_add(self._graph, "reply-entry", name=name), "reply-activity", name=last)
            self._chain(after, last)
        return _add(self._element, "entry", name=name, type="NONE", open_arrival_rate=rate)

    def _chain(self, steps: Steps, last: str) -> str:
        for step in steps:
            last = self._step(step, last)
        return last

    def _step(self, step: Step, last: str) -> str:
        match step:
            case Work():
                mean_s, cv = step.demand.mean_s / self._speed, step.demand.cv
                name = self._activity(host_demand_mean=mean_s, host_demand_cvsq=float(cv**2))
            case Call():
                is_awaited = step.mode == "call"
                name = self._activity(think_time=is_awaited * step.delay_s or None, call_order="DETERMINISTIC")
                _add(self._graph[-1], "synch-call" if is_awaited else "asynch-call", dest=step.target, calls_mean=1)
            case Fan():
                lanes = max(1, min(round(step.mean_count), step.width or MOST_ACTIVITIES, MOST_ACTIVITIES))
                way = step.body if step.mean_count == lanes else [Loop({1: step.mean_count / lanes}, step.body)]
                return (
                    self._split(last, "AND", [way] * lanes, (), step.every_s) if lanes > 1 else self._chain(way, last)
                )
            case Loop():
                first, end = self._activity(), self._activity()
                self._chain(step.body, first)
                post = self._precedence("pre", [last], "post-LOOP", end=end)
                _add(post, "activity", name=first, count=float(step.mean_count))
                return end
            case Branch():
                return self._split(last, "OR", [way for _, way in step.ways], _chances(p for p, _ in step.ways))
            case Fork():
                return self._split(last, "AND", step.ways, ())
        _add(self._precedence("pre", [last], "post"), "activity", name=name)
        return name

    def _split(self, last: str, kind: str, ways: Sequence[Steps], chances: Sequence[str], every_s: float = 0) -> str:
        post, ends = self._precedence("pre", [last], f"post-{kind}"), []
        for place, way in enumerate(ways):
            first = self._activity(think_time=place * every_s or None)
            _add(post, "activity", name=first, prob=chances[place] if chances else None)
            ends.append(self._chain(way, first))
        _add(self._precedence(f"pre-{kind}", ends, "post"), "activity", name=(joined := self._activity()))
        return joined

    def _precedence(self, pre: str, names: list[str], post: str, end: str | None = None) -> Element:
        before = _add(precedence := _add(self._graph, "precedence"), pre)
        before.extend([Element("activity", name=name) for name in names])
        return _add(precedence, post, end=end)

    def _activity(self, **attributes: object) -> str:
        if (number := next(self._numbers)) > MOST_ACTIVITIES:
            raise InputError(
                f"The export would have over {MOST_ACTIVITIES:,} activities, the limit. Give large fans a `width`."
            )
        _add(self._graph, "activity", name=f"a{number}", **{"host_demand_mean": 0, **attributes})
        return f"a{number}"


def _chances(chances: Iterable[float]) -> list[str]:
    """Written so that they add up to exactly 1, in any order. LQNS allows forwarding nothing above that."""
    rounded = [math.ceil(chance / CHANCE_UNIT) * CHANCE_UNIT for chance in chances]
    if rounded:
        rounded[rounded.index(max(rounded))] += 1 - sum(rounded)
    return [repr(chance) for chance in rounded]


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    element = SubElement(parent, tag)
    for key, value in attributes.items():
        if value is not None:
            element.set(key.replace("_", "-"), f"{value:.9g}" if isinstance(value, float) else str(value))
    return element
