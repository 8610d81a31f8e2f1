"""A span, whatever format it came in."""

from __future__ import annotations

import math
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]
Repairs: TypeAlias = Counter[str]  # what was repaired or dropped, to how often

UNKNOWN_SERVICE = "unknown"
ROUNDING_NS = 1000  # a start and a duration are each rounded, so a child can seem to end after its parent
_LATEST_NS = 2**63
_SHORT_ID_DIGITS = 16


@dataclass(slots=True, eq=False)
class Span:
    trace: str
    id: str
    parent: str  # empty for a root
    service: str
    name: str
    start_ns: int
    end_ns: int
    kind: str = ""  # server, client, producer or consumer; empty inside a service
    has_start: bool = True
    has_duration: bool = True
    is_shared: bool = False  # the server's half of a span whose id the client chose
    follows: bool = False  # its parent does not wait for it
    remote: str = ""  # the service that a client span talks to
    address: str = ""  # where it sends its request
    has_failed: bool = False
    host: str = ""  # whose clock timed it
    links: tuple[tuple[str, str], ...] = ()  # the trace and id of spans that it refers to, beside its parent
    threads: int = 0  # that its service has, where the format says
    children: list[Span] = field(default_factory=list)

    @property
    def duration_ns(self) -> int:
        return self.end_ns - self.start_ns

    def waits_for(self, callee: Span) -> bool:
        """As far as the spans declare it. Zipkin gives the client of a one-way call no duration."""
        is_message = callee.follows or callee.kind == "consumer" or self.kind == "producer"
        return not is_message and (self.kind != "client" or self.has_duration)

    def descend(self) -> Iterator[Span]:
        """Itself and everything below it, parents first."""
        stack = [self]
        while stack:
            yield (span := stack.pop())
            stack += reversed(span.children)


def covered(spans: Iterable[tuple[float, float]]) -> float:
    """The length of the union of the spans."""
    total: float = 0
    reached = -math.inf
    for start, end in sorted(spans):
        if end > (start := max(start, reached)):
            total, reached = total + (end - start), end
    return total


def nanoseconds(value: Any, unit_ns: int) -> int:
    """Exact: a time since 1970 has more digits than a float."""
    number = Decimal(value) if isinstance(value, str) else value
    if isinstance(number, bool) or not -_LATEST_NS // unit_ns < number < _LATEST_NS // unit_ns:
        raise ValueError(f"{str(value)[:40]} is not a time")
    return int(number * unit_ns)


def word(value: object, default: str = "") -> str:
    """One copy of each name serves a million spans."""
    return sys.intern(str(value).strip()) if value or value == 0 else default


def low_half(trace: str) -> str:
    """A service that knows only 64-bit trace ids keeps this much of a 128-bit one."""
    return trace[-_SHORT_ID_DIGITS:].lstrip("0")


def is_same_trace(one: str, other: str) -> bool:
    return one in (other, low_half(other)) or other == low_half(one)
