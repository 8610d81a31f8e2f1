"""Chrome's trace events name no parents: slices nest by time within a thread, and flows lead between threads."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from unicorn.lenses.traces.spans import ROUNDING_NS, Json, Repairs, Span, nanoseconds, word

Thread: TypeAlias = tuple[str, str]  # pid and tid

_FLOW_PHASES = ("s", "t", "f")  # start, step and finish


class _Mark(NamedTuple):
    time_ns: int
    order: int  # of marks at one time
    thread: Thread
    arrives: bool
    leaves: bool
    binds_next: bool = False  # to the next slice that begins, and not to the one around it


class Profile:
    """Takes a file's events in any order. Threads of one name are a service, and each outermost slice a trace."""

    def __init__(self, label: str, repairs: Repairs) -> None:
        self._label, self._repairs = label, repairs
        self._slices: dict[Thread, list[Span]] = defaultdict(list)
        self._edges: dict[Thread, list[tuple[int, str | None]]] = defaultdict(list)  # a `B` has a name, an `E` none
        self._flows: dict[str, list[_Mark]] = defaultdict(list)
        self._outer: dict[Span, Span] = {}
        self._names: dict[Thread | str, str] = {}

    def add(self, event: Json) -> None:
        phase, name, arguments = event.get("ph"), word(event.get("name")), event.get("args") or {}
        thread = word(event.get("pid")), word(event.get("tid"))
        if phase in ("X", "B") and "bind_id" in event:  # a flow that is written into its slices
            arrives, leaves = bool(event.get("flow_in")), bool(event.get("flow_out"))
            mark = _Mark(nanoseconds(event["ts"], 1000), arrives, thread, arrives, leaves)
            self._flows[f"bound {event['bind_id']}"].append(mark)
        if phase == "M" and name in ("process_name", "thread_name"):
            self._names[thread[0] if name == "process_name" else thread] = str(arguments.get("name", "")).strip()
        elif phase == "X" and name.startswith("Total ") and "count" in arguments:
            self._repairs["rows of totals, which repeat other slices, were dropped"] += 1
        elif phase == "X":
            start_ns, duration_ns = nanoseconds(event["ts"], 1000), nanoseconds(event.get("dur", -1), 1000)
            end_ns = start_ns + max(duration_ns, 0)
            self._slices[thread].append(Span("", "", "", "", name, start_ns, end_ns, has_duration=duration_ns >= 0))
        elif phase in ("B", "E"):
            self._edges[thread].append((nanoseconds(event["ts"], 1000), name if phase == "B" else None))
        elif phase in _FLOW_PHASES:
            ids = event.get("id2") or {}
            flow = (thread[0], ids["local"]) if "local" in ids else ids.get("global", event.get("id"))
            time_ns, binds_next = nanoseconds(event["ts"], 1000), phase == "f" and event.get("bp") != "e"
            mark = _Mark(time_ns, _FLOW_PHASES.index(phase), thread, phase != "s", phase != "f", binds_next)
            self._flows[f"{event.get('cat')} {name} {flow}"].append(mark)
        elif phase in ("b", "e", "S", "F"):
            self._repairs["asynchronous events, which belong to no thread, were dropped"] += 1

    def spans(self) -> Iterator[Span]:
        for thread, edges in self._edges.items():
            self._slices[thread] += list(self._paired(edges, self._slices[thread]))
        tops = {thread: self._nested(thread, slices) for thread, slices in self._slices.items()}
        for marks in self._flows.values():
            sent = None
            for mark in sorted(marks):
                if sent and mark.arrives and sent.thread != mark.thread:
                    self._follow(sent, mark, tops.get(mark.thread, []))
                sent = mark if mark.leaves else sent
        for root in (top for slices in tops.values() for top in slices if not top.parent):
            for span in root.descend():
                span.trace = f"{self._label} {root.id}"
        threads = Counter(slices[0].service for slices in self._slices.values() if slices)
        for slices in self._slices.values():
            for span in slices:
                span.children, span.threads = [], threads[span.service]
            yield from slices

    def _paired(self, edges: list[tuple[int, str | None]], whole: list[Span]) -> Iterator[Span]:
        begun: list[tuple[int, str]] = []
        edges.sort(key=lambda edge: edge[0])
        for time_ns, name in edges:
            if name is not None:
                begun.append((time_ns, name))
            elif begun:
                yield Span("", "", "", "", begun[-1][1], begun.pop()[0], time_ns)
            else:
                self._repairs["ends without a beginning were dropped"] += 1
        last_ns = max([edges[-1][0], *(span.end_ns for span in whole)])
        for start_ns, name in begun:
            self._repairs["slices that never end were closed at their thread's last event"] += 1
            yield Span("", "", "", "", name, start_ns, last_ns)

    def _nested(self, thread: Thread, slices: list[Span]) -> list[Span]:
        """Returns the outermost slices."""
        service = self._names.get(thread[0]) or f"process {thread[0]}"
        service = word(f"{service}: {self._names.get(thread) or f'thread {thread[1]}'}")
        # Slices are written as they end, so of two with the same times the later is the outer.
        slices.reverse()
        slices.sort(key=lambda span: (span.start_ns, -span.end_ns))
        tops: list[Span] = []
        stack: list[Span] = []
        for number, span in enumerate(slices):
            span.id, span.service = f"{thread[0]} {thread[1]} {number}", service
            while stack and (stack[-1].end_ns <= span.start_ns or stack[-1].end_ns + ROUNDING_NS < span.end_ns):
                stack.pop()
            if stack:
                span.parent, self._outer[span] = stack[-1].id, stack[-1]
            (stack[-1].children if stack else tops).append(span)
            stack.append(span)
        return tops

    def _follow(self, sent: _Mark, arrived: _Mark, targets: list[Span]) -> None:
        """An outermost slice at which a flow arrives is work that the slice around the flow's start asked for."""
        sender = _last_begun(self._slices.get(sent.thread, []), sent.time_ns)
        while sender and sender.end_ns < sent.time_ns:
            sender = self._outer.get(sender)
        target = _last_begun(targets, arrived.time_ns)
        if arrived.binds_next:
            after = bisect_left(targets, arrived.time_ns, key=lambda span: span.start_ns)
            target = targets[after] if after < len(targets) else None
        if not sender or not target or target.parent:
            return
        if sender.start_ns < target.start_ns and arrived.time_ns <= target.end_ns:
            target.parent, target.follows = sender.id, True
            sender.children.append(target)


def _last_begun(slices: list[Span], time_ns: int) -> Span | None:
    return slices[place - 1] if (place := bisect_right(slices, time_ns, key=lambda span: span.start_ns)) else None
