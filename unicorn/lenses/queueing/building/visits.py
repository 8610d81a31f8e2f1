"""Spans as visits: one run of an entry, with the calls and the named work inside it. Times are in seconds."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal, TypeAlias

import networkx as nx

from unicorn.lenses.queueing.model import MOST_LAYERS
from unicorn.lenses.traces.spans import Span, covered

Label: TypeAlias = tuple[str, str]  # a mode, and a target or the work's name

MOST_ENTRIES = 39  # of a task, beside OTHER
MOST_WORK_NAMES = 12  # in an entry
OTHER = "other"
LONGEST_NAME = 100
SLACK = 0.02  # of a duration: spans are opened and closed a little after the fact
UNAWAITED = 0.2  # a call that outlives the reply this often is never waited for, even where it ends in time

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
        return sys.intern(f"{self.task}/{self.entry}")  # one copy serves every call to it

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

    @property
    def sure_end(self) -> float:
        return self.end - SLACK * (self.end - self.start)


def visits_of(roots: Sequence[Span]) -> list[Visit]:
    """Callers before their callees. The requests are those of depth 0."""
    visits = [visit for root in roots for visit in _Unfolding(root, roots[0].start_ns).visits()]
    kept = _commonest(((visit.task, visit.entry) for visit in visits), MOST_ENTRIES)
    for visit in visits:
        if (visit.task, visit.entry) not in kept:
            visit.entry = OTHER
    _break_recursion(visits)
    kept = _commonest(((v.target, item.name) for v in visits for item in v.items if not item.callee), MOST_WORK_NAMES)
    for visit in visits:
        for item in visit.items:
            if item.callee:
                item.name = item.callee.target
            elif (visit.target, item.name) not in kept:
                item.name = OTHER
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
            if _is_remote(span) or self._calls_below(span):
                self._calling.add(span)

    def visits(self) -> Iterator[Visit]:
        pending = [self._visit(self._root, 0)]
        while pending:
            yield (visit := pending.pop())
            for item in self._items(visit, visit.span) if visit.span else ():
                if visit.depth < MOST_LAYERS - 1:
                    visit.items.append(item)
                    if item.callee:
                        pending.append(item.callee)
                elif item.callee and item.mode == "send":  # a chain of messages too long for a model begins anew
                    item.callee.depth = 0
                    pending.append(item.callee)

    def _items(self, visit: Visit, top: Span) -> Iterator[Item]:
        stack = [(span, top, span.follows) for span in top.children]
        while stack:
            span, parent, follows = stack.pop()
            if _is_entry(span, parent):
                yield self._call(visit, parent, span, follows)
            elif _is_remote(span) and not self._calls_below(span):
                callee = replace(self._visit(span, visit.depth + 1), task=task_name(span.remote), span=None)
                yield Item("send" if follows else "call", *self._times(span), callee=callee, has_client=True)
            elif span in self._calling:
                stack += [(child, span, follows or child.follows) for child in span.children]
            elif span.duration_ns and (parent is top or parent.kind != "client"):  # else part of making a call
                yield Item("work", *self._times(span), tidy(span.name))

    def _calls_below(self, span: Span) -> bool:
        return any(_is_entry(child, span) or child in self._calling for child in span.children)

    def _call(self, caller: Visit, parent: Span, span: Span, follows: bool) -> Item:
        callee = self._visit(span, caller.depth + 1)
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

    def _visit(self, span: Span, depth: int) -> Visit:
        start, end = self._times(span)
        return Visit(task_name(span.service), tidy(span.name), depth, start, end, end, span=span)

    def _times(self, span: Span) -> tuple[float, float]:
        return (span.start_ns - self._origin_ns) / 1e9, (span.end_ns - self._origin_ns) / 1e9


def _is_entry(span: Span, parent: Span) -> bool:
    is_handed_off = span.follows and not span.kind  # to another thread of the same service
    return span.service != parent.service or span.kind in ("server", "consumer") or is_handed_off


def _is_remote(span: Span) -> bool:
    """A call to a service that may write no spans itself, such as a database."""
    return span.kind == "client" and span.remote not in ("", span.service)


def _commonest(names: Iterable[tuple[str, str]], most: int) -> set[tuple[str, str]]:
    """Each name comes after its owner's, and each owner keeps so many."""
    ranks, kept = Counter[str](), set()
    for (owner, name), _ in Counter(names).most_common():
        ranks[owner] += 1
        if ranks[owner] <= most:
            kept.add((owner, name))
    return kept


def _break_recursion(visits: Sequence[Visit]) -> None:
    """An entry that leads back to itself becomes one entry for each depth."""
    graph = nx.DiGraph({(v.target, item.callee.target) for v in visits for item in v.items if item.callee})
    cyclic = {target for group in nx.strongly_connected_components(graph) if len(group) > 1 for target in group}
    cyclic |= set(nx.nodes_with_selfloops(graph))
    for visit in visits if cyclic else ():
        if visit.target in cyclic:
            visit.entry = f"{visit.entry} (layer {visit.depth + 1})"


def settle_phases(visits: Sequence[Visit]) -> None:
    """What each reply waits for, and what it does not: messages, forwarding and second phases."""
    finishes: dict[Visit, float] = {}
    for visit in reversed(visits):
        finishes[visit] = max([visit.reply, *(finishes[item.callee] for item in visit.items if item.callee)])
    calls, outliving, forwarding = (Counter[tuple[str, str]]() for _ in range(3))
    for visit in visits:
        for item in visit.items:
            if item.callee:
                edge = visit.target, item.name
                calls[edge] += 1
                outliving[edge] += item.start < visit.reply < item.sure_end
                if _answers_the_caller(item, visit, finishes[item.callee]):
                    forwarding[edge] += 1
                    visit.forward, item.callee.awaited = item, visit.awaited
    for visit in visits:
        if visit.forward and forwarding[visit.target, visit.forward.name] * 2 < calls[visit.target, visit.forward.name]:
            visit.forward = None
        for item in visit.items:
            if item.callee and outliving[visit.target, item.name] >= UNAWAITED * calls[visit.target, item.name]:
                item.mode = "send"
        _split(visit)


def _answers_the_caller(item: Item, visit: Visit, finish: float) -> bool:
    """The caller waited on after this visit had replied, and until about when the item's work was done."""
    if visit.awaited is None or not item.callee or item.callee.reply <= visit.reply:
        return False
    further_s = visit.awaited - visit.reply
    return any(-SLACK * further_s <= visit.awaited - end < further_s / 2 for end in (item.callee.reply, finish))


def _split(visit: Visit) -> None:
    if visit.end - visit.reply < SLACK * (visit.end - visit.start):
        visit.end = visit.reply
    if visit.forward:
        visit.forward.mode, visit.forward.start, visit.forward.ready = "forward", visit.reply, visit.reply
    early, late = [], []
    for item in visit.items:
        if item is visit.forward:
            continue
        item.start = max(item.start, visit.start)
        item.end = max(item.end, item.start)
        if item.callee and not item.has_client and item.start >= visit.end:
            item.mode = "send"  # no span shows that this task was still there to wait for it
        if item.mode == "send":
            item.start = item.end = item.ready = min(item.start, visit.end) if not item.has_client else item.start
        if item.start > visit.reply or (item.start == visit.reply and item.mode != "send"):
            late.append(item)
            continue
        if item.mode == "work" and item.end - visit.reply > SLACK * (item.end - item.start):
            late.append(replace(item, start=visit.reply))
        item.end = min(item.end, visit.reply)
        early.append(item)
    visit.items, visit.late = (sorted(items, key=lambda item: (item.start, item.end)) for items in (early, late))
    visit.end = max([visit.end, *(item.end for item in late)])
