"""Each operation's parent, the times that the log leaves out, and the critical path."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from unicorn.errors import InputError
from unicorn.lenses.archives.functions import text
from unicorn.lenses.archives.job import DEEPEST, NO_PARENT, ROOT

Times: TypeAlias = list[Any]  # for every operation: a number, or None

MOST_OVERHANG = 0.02  # of its duration, by which an operation may lie outside another and still count as inside
_MOST_OPEN = 1000  # operations that are tried as one's parent
_NEIGHBOURS = 8


class Timeline:
    """All operations' times and, once they are arranged, their tree."""

    def __init__(self, starts: Times, ends: Times) -> None:
        self.starts, self.ends = starts, ends

    def link(
        self, own: Mapping[int, Any], its: Mapping[int, Any], within: bool, unlike: Mapping[int, Any]
    ) -> dict[int, int]:
        """Children to parents, among those whose values agree. Where several do, time decides."""
        candidates: dict[str | None, list[int]] = defaultdict(list)
        children: dict[str | None, list[int]] = defaultdict(list)
        for parent, listed in its.items():
            for value in listed if type(listed) is list else [listed]:
                candidates[text(value)].append(parent)
        for child, value in own.items():
            children[text(value)].append(child)
        parents: dict[int, int] = {}
        for key in (key for key in children if key is not None and key in candidates):
            if not within:
                parents |= {child: candidates[key][0] for child in children[key] if child != candidates[key][0]}
            if within or len(candidates[key]) > 1:
                parents |= self._innermost(children[key], candidates[key], unlike)
        return parents

    def _innermost(
        self, children: Sequence[int], candidates: Sequence[int], unlike: Mapping[int, Any]
    ) -> dict[int, int]:
        starts, is_child, is_candidate = self.starts, set(children), set(candidates)
        timed = [number for number in is_child | is_candidate if starts[number] is not None]
        ends = {number: math.inf if self.ends[number] is None else self.ends[number] for number in timed}
        running: list[int] = []
        parents = {}
        for number in sorted(timed, key=lambda n: (starts[n], -ends[n] if n in is_candidate else math.inf, n)):
            while running and ends[running[-1]] < starts[number]:
                running.pop()
            reach = starts[number] if self.ends[number] is None else self.ends[number]
            for parent in running[: -_MOST_OPEN - 1 : -1] if number in is_child else ():
                if ends[parent] >= reach and (not unlike or unlike[parent] != unlike[number]):
                    parents[number] = parent
                    break
            if number in is_candidate:
                running.append(number)
        return parents

    def arrange(self, parents: list[int]) -> int:
        """Returns how many operations stand under the root because their parents go in a cycle."""
        self.parents = parents
        self.children: list[list[int]] = [[] for _ in parents]
        for child, parent in enumerate(parents[1:], 1):
            self.children[parent].append(child)
        self.order: list[int] = []  # parents first
        layer = [ROOT]
        for _ in range(DEEPEST + 1):
            self.order += layer
            layer = [child for parent in layer for child in self.children[parent]]
        if layer:
            raise InputError(f"The operations are nested more than {DEEPEST} deep, the limit.")
        if cyclic := set(range(len(parents))) - set(self.order):
            self.arrange([ROOT if child in cyclic else parent for child, parent in enumerate(parents)])
        return len(cyclic)

    def ancestors(self, number: int) -> Iterator[int]:
        while (number := self.parents[number]) != NO_PARENT:
            yield number

    def is_inside(self, inner: int, outer: int) -> bool:
        starts, ends = self.starts, self.ends
        if starts[inner] is None or starts[outer] is None:
            return True
        overhang = max(starts[outer] - starts[inner], ends[inner] - ends[outer], 0)
        return bool(overhang <= MOST_OVERHANG * max(ends[inner] - starts[inner], 0))

    def complete(self, is_ended: Sequence[bool]) -> set[int]:
        """Fill in the missing times. Returns those whose end was due and never came."""
        starts, ends, parents, order = self.starts, self.ends, self.parents, self.order
        firsts, lasts = list(starts), [start if end is None else end for start, end in zip(starts, ends, strict=True)]
        for number in reversed(order):
            if starts[number] is None:
                starts[number] = firsts[number] if firsts[number] is not None else ends[number]
            if number != ROOT and starts[number] is not None:
                parent = parents[number]
                firsts[parent] = starts[number] if firsts[parent] is None else min(firsts[parent], starts[number])
                lasts[parent] = lasts[number] if lasts[parent] is None else max(lasts[parent], lasts[number])
        unfinished = set()
        for number in (number for number in order if ends[number] is None and starts[number] is not None):
            ends[number] = lasts[number]
            if is_ended[number]:
                unfinished.add(number)
                ends[number] = lasts[number] if number == ROOT else max(ends[parents[number]], starts[number])
        return unfinished

    def statuses(self, given: list[Any], unfinished: set[int]) -> list[Any]:
        for child in self.order:
            if self.starts[child] is None:
                given[child] = "pending" if given[self.parents[child]] in ("unfinished", "pending") else "skipped"
            else:
                given[child] = "unfinished" if child in unfinished else given[child] or "ok"
        return given

    def critical(self) -> list[float]:
        """How long the critical path runs through each operation."""
        starts, ends, children = self.starts, self.ends, self.children
        lengths = [0.0] * len(starts)
        pending = [(ROOT, starts[ROOT], ends[ROOT])]
        while pending:
            number, since, until = pending.pop()
            lengths[number] = until - since
            timed = sorted(
                (n for n in children[number] if starts[n] is not None and ends[n] > starts[n]), key=ends.__getitem__
            )
            while until > since:
                place = bisect_left(timed, until, key=ends.__getitem__)
                near = [
                    n for n in timed[max(place - 1, 0) : place + _NEIGHBOURS] if starts[n] < until and ends[n] > since
                ]
                if not near:
                    break
                child = min(near, key=lambda n: (abs(ends[n] - until), starts[n]))
                pending.append((child, max(starts[child], since), min(ends[child], until)))
                until = starts[child]
        return lengths
