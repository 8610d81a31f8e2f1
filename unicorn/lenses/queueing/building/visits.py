"""Spans as visits: one run of an entry, with the calls and the named work inside it. Times are in seconds."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, TypeAlias

import networkx as nx

from unicorn.lenses.queueing.model import MOST_LAYERS
from unicorn.lenses.traces.spans import Span, covered

Label: TypeAlias = tuple[str, str]  # a mode, and a target or the work's name

MOST_ENTRIES = 40  # of a task
MOST_WORK_NAMES = 12  # in an entry
OTHER = "other"
LONGEST_NAME = 100

_ID = re.compile(r"(?<=/)(\d+|[0-9a-fA-F]{16,}|[0-9a-fA-F]{8}-[-0-9a-fA-F]{27})(?=/|\?|$)")


@dataclass(slots=True, eq=False)
class Visit:
    task: str
    entry: str
    depth: int
    start: float
    reply: float
    end: float
    awaited: float | None = None  # until when its caller waited, where a client span shows it
    queued_s: float = 0.0  # before `start`
    items: list[Item] = field(default_factory=list)  # before the reply
    late: Sequence[Item] = ()  # after it
    forward: Item | None = None
    span: Span | None = None  # none where its service wrote no spans

    @property
    def target(self) -> str:
        return f"{self.task}/{self.entry}"

    def busy_s(self) -> float:
        """The time in which its span runs, or any below it in its service, whether or not the reply waits for that."""
        if self.span is None:
            return self.end - self.start
        own = [self.span]
        for span in own:
            own += [child for child in span.children if not _is_entry(child, span)]
        return covered((span.start_ns, span.end_ns) for span in own) / 1e9


@dataclass(slots=True, eq=False)
class Item:
    """A call as its caller saw it, or a span of the caller's own work."""

    mode: Literal["work", "call", "send", "forward"]
    start: float
    end: float
    name: str = ""  # of the work, or the callee's target
    callee: Visit | None = None
    has_client: bool = False  # the times are from the caller's own span
    ready: float = 0.0  # from when nothing in the caller held it back

    @property
    def label(self) -> Label:
        return self.mode, self.name


def visits_of(roots: Sequence[Span]) -> list[Visit]:
    """Callers before their callees. The requests are those of depth 0."""
    visits = [visit for root in roots for visit in _Unfolding(root, roots[0].start_ns).visits()]
    _limit_entries(visits)
    _break_recursion(visits)
    _name_items(visits)
    return visits


@lru_cache(maxsize=4096)
def tidy(name: str) -> str:
    """`GET /users/17` and `GET /users/18` are one entry."""
    shown = "".join(letter if letter.isprintable() else " " for letter in name[: 10 * LONGEST_NAME])
    return _ID.sub("{id}", shown)[:LONGEST_NAME].strip() or "unnamed"


def task_name(service: str) -> str:
    return tidy(service.replace("/", "_").replace("`", "_"))


class _Unfolding:
    def __init__(self, root: Span, origin_ns: int) -> None:
        self._root, self._origin_ns = root, origin_ns
        self._calling: set[Span] = set()  # spans with a call at or below them, in their own service
        for span in reversed(list(root.descend())):
            if _is_remote(span) or any(_is_entry(child, span) or child in self._calling for child in span.children):
                self._calling.add(span)

    def visits(self) -> Iterator[Visit]:
        pending: list[tuple[Visit, Span | None]] = [(self._visit(self._root.service, self._root, 0), self._root)]
        while pending:
            visit, span = pending.pop()
            visit.span = span
            yield visit
            for item, inner in self._items(visit, span) if span else ():
                if visit.depth < MOST_LAYERS - 1:
                    visit.items.append(item)
                    if item.callee:
                        pending.append((item.callee, inner))
                elif item.callee and item.mode == "send":  # a chain of messages too long for a model begins anew
                    item.callee.depth = 0
                    pending.append((item.callee, inner))

    def _items(self, visit: Visit, top: Span) -> Iterator[tuple[Item, Span | None]]:
        stack = [(span, top, span.follows) for span in top.children]
        while stack:
            span, parent, follows = stack.pop()
            if _is_entry(span, parent):
                yield self._call(visit, parent, span, follows), span
            elif _is_remote(span) and not any(_is_entry(c, span) or c in self._calling for c in span.children):
                callee = self._visit(span.remote, span, visit.depth + 1)
                yield Item("send" if follows else "call", *self._times(span), callee=callee, has_client=True), None
            elif span in self._calling:
                stack += [(child, span, follows or child.follows) for child in span.children]
            elif span.duration_ns and (parent is top or parent.kind != "client"):  # else part of making a call
                yield Item("work", *self._times(span), tidy(span.name)), None

    def _call(self, caller: Visit, parent: Span, span: Span, follows: bool) -> Item:
        callee = self._visit(span.service, span, caller.depth + 1)
        start, end = self._times(parent)
        is_client = parent.kind == "client" and sum(_is_entry(child, parent) for child in parent.children[:9]) == 1
        if follows or not parent.waits_for(span) or (is_client and end <= callee.start):
            sent = start if parent.kind in ("client", "producer") else end
            return Item("send", min(sent, callee.start), callee.end, callee=callee)
        if not is_client:
            return Item("call", callee.start, callee.end, callee=callee)
        callee.awaited = end
        if not span.has_duration:
            callee.reply = callee.end = end
        callee.reply = min(callee.reply, end)
        return Item("call", start, end, callee=callee, has_client=True)

    def _visit(self, service: str, span: Span, depth: int) -> Visit:
        start, end = self._times(span)
        return Visit(task_name(service), tidy(span.name), depth, start, end, end)

    def _times(self, span: Span) -> tuple[float, float]:
        return (span.start_ns - self._origin_ns) / 1e9, (span.end_ns - self._origin_ns) / 1e9


def _is_entry(span: Span, parent: Span) -> bool:
    is_handed_off = span.follows and not span.kind  # to another thread of the same service
    return span.service != parent.service or span.kind in ("server", "consumer") or is_handed_off


def _is_remote(span: Span) -> bool:
    """A call to a service that may write no spans itself, such as a database."""
    return span.kind == "client" and span.remote not in ("", span.service)


def _limit_entries(visits: Sequence[Visit]) -> None:
    ranks: Counter[str] = Counter()
    kept = set()
    for (task, entry), _ in Counter((visit.task, visit.entry) for visit in visits).most_common():
        ranks[task] += 1
        if ranks[task] < MOST_ENTRIES:
            kept.add((task, entry))
    for visit in visits:
        if (visit.task, visit.entry) not in kept:
            visit.entry = OTHER


def _break_recursion(visits: Sequence[Visit]) -> None:
    """An entry that leads back to itself becomes one entry for each depth."""
    graph = nx.DiGraph({(v.target, item.callee.target) for v in visits for item in v.items if item.callee})
    cyclic = {target for group in nx.strongly_connected_components(graph) if len(group) > 1 for target in group}
    cyclic |= set(nx.nodes_with_selfloops(graph))
    for visit in visits if cyclic else ():
        if visit.target in cyclic:
            visit.entry = f"{visit.entry} (layer {visit.depth + 1})"


def _name_items(visits: Sequence[Visit]) -> None:
    names: dict[str, Counter[str]] = {}
    for visit in visits:
        for item in visit.items:
            if not item.callee:
                names.setdefault(visit.target, Counter())[item.name] += 1
    kept = {target: dict(counts.most_common(MOST_WORK_NAMES)) for target, counts in names.items()}
    targets: dict[str, str] = {}  # one copy of each
    for visit in visits:
        for item in visit.items:
            if item.callee:
                item.name = targets.setdefault(item.callee.target, item.callee.target)
            elif item.name not in kept[visit.target]:
                item.name = OTHER
