"""An entry's steps, from its visits. The demands and delays are filled in later, once waiting is told from work.

The labels in the visits are cut into parts that are exclusive, in sequence, in rounds or in parallel. These are the
cuts of inductive process mining (Leemans, Fahland and van der Aalst, 2013), on intervals of time.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, groupby, pairwise, permutations
from statistics import fmean
from typing import NamedTuple, TypeAlias, cast

import networkx as nx
import numpy as np

from unicorn.data.arrays import Floats
from unicorn.lenses.queueing.building.limits import own_width
from unicorn.lenses.queueing.building.visits import Item, Label, Visit
from unicorn.lenses.queueing.model import Branch, Call, Counts, Demand, Fan, Fork, Loop, Mode, Reply, Step, Work

Items: TypeAlias = Sequence[Item]  # of one visit, in the order in which they start
Parts: TypeAlias = list[set[Label]]

MOST_SAMPLED = 400  # visits
NOISE = 0.03  # a relation that so few visits show is an accident
NEGLIGIBLE = 0.001  # of a phase's time
FANNED = 0.2  # the share of repeats that overlap, from which they are no loop
LAGGING = 0.1  # of a call's duration; work that starts later than this was not forked along with it
MOST_NESTING = 7
MOST_COUNTS = 16  # different numbers of repeats that are listed


class Case(NamedTuple):
    """Some of one visit's items, and the time from which they could begin."""

    since: float
    items: Items

    @property
    def until(self) -> float:
        return max([self.since, *(item.end for item in self.items)])

    @property
    def labels(self) -> frozenset[Label]:
        return frozenset(item.label for item in self.items)

    def only(self, labels: set[Label]) -> Case:
        return Case(self.since, [item for item in self.items if item.label in labels])


class WorkTimes(NamedTuple):
    """The times that one step of work took."""

    step: Work
    starts: Floats
    ends: Floats
    before: str  # the target that is called next; a wait for its pool hides here


class Miner:
    """Of one task's entries. It keeps what was seen of each step."""

    def __init__(self) -> None:
        self.works: list[WorkTimes] = []
        self.calls: dict[Call, Items] = {}
        self.fans: list[Fan] = []
        self._negligible_s = 0.0

    def steps(self, visits: Sequence[Visit]) -> list[Step]:
        first = self._phase([(Case(visit.start, visit.items), visit.reply) for visit in visits])
        second = self._phase([(Case(visit.reply, visit.late), visit.end) for visit in visits])
        endings: dict[str, list[Item]] = defaultdict(list)
        for visit in visits:
            if visit.forward:
                endings[visit.forward.name].append(visit.forward)
        ways = [(len(items), self._call(items)) for items in endings.values()]
        if replies := sum(not visit.forward for visit in visits):
            ways.append((replies, [Reply()] if second else []))
        return [*first, *_either(ways), *second]

    def _phase(self, spans: list[tuple[Case, float]]) -> list[Step]:
        self._negligible_s = NEGLIGIBLE * sum(end - case.since for case, end in spans)
        return [*self._mine([case for case, _ in spans], 0), *self._work([(case.until, end) for case, end in spans])]

    def _mine(self, cases: Sequence[Case], depth: int) -> list[Step]:
        if not (present := [case for case in cases if case.items]):
            return []
        if len(present) < len(cases):
            return _either([(len(present), self._mine(present, depth + 1)), (len(cases) - len(present), [])])
        if len(labels := {item.label for case in cases for item in case.items}) == 1:
            return self._repeats(cases)
        if depth >= MOST_NESTING:
            return self._irregular(cases, labels, depth)
        if len(parts := _exclusive(cases, labels)) > 1:
            ways = [[case for case in cases if case.items[0].label in part] for part in parts]
            return _either([(len(way), self._mine(way, depth + 1)) for way in ways])
        if len(parts := _sequential(cases, labels)) > 1:
            return self._sequence(cases, parts, depth)
        if (steps := self._rounds(cases, depth)) is not None:
            return steps
        if len(parts := _parallel(cases, labels)) > 1:
            return self._fork(cases, parts, depth)
        return self._irregular(cases, labels, depth)

    def _sequence(self, cases: Sequence[Case], parts: Parts, depth: int) -> list[Step]:
        def presence(part: set[Label]) -> object:
            found = [any(item.label in part for item in case.items) for case in cases]
            return id(part) if all(found) else found  # steps that are skipped together share one branch

        steps = []
        for _, group in groupby(parts, key=presence):
            labels = set[Label]().union(*group)
            taken = [case.only(labels) for case in cases]
            steps += self._mine(taken, depth)
            cases = [Case(part.until, case.items) for part, case in zip(taken, cases, strict=True)]
        return steps

    def _rounds(self, cases: Sequence[Case], depth: int) -> list[Step] | None:
        split = [_chained(case.since, _turns(case.items)) for case in cases]
        if sum(len(turns) > 1 for turns in split) * 2 < len(cases):
            return None
        patterns = {tuple(turn.labels for turn in turns) for turns in split}
        if len(patterns) == 1 and len(set(pattern := patterns.pop())) > 1 and len(pattern) <= MOST_COUNTS:
            return [step for turns in zip(*split, strict=True) for step in self._mine(turns, depth + 1)]
        body = self._mine([turn for turns in split for turn in turns], depth + 1)
        return [Loop(_counts([len(turns) for turns in split]), body)]

    def _fork(self, cases: Sequence[Case], parts: Parts, depth: int) -> list[Step]:
        lead = self._lead(cases)
        ways = [[Case(max(case.since, case.items[0].start), case.only(part).items) for case in cases] for part in parts]
        ways.sort(key=lambda way: sum(case.items[0].start - case.since for case in way if case.items))
        if len(ways) == 2 and _is_async(*ways[::-1]):
            ways.reverse()
        first, *others = (self._mine(way, depth + 1) for way in ways)
        for way in ways:  # a wait for a pool may have held back the whole fork
            for case, whole in zip(way, cases, strict=True):
                for item in case.items:
                    item.ready = whole.since if item.ready == case.since and item.mode == "call" else item.ready
        if len(others) == 1 and _is_async(*ways) and isinstance(first[-1], Call):
            return [*lead, *first[:-1], Fork([first[-1:], others[0]], is_async=True)]
        return [*lead, Fork([first, *others])]

    def _irregular(self, cases: Sequence[Case], labels: set[Label], depth: int) -> list[Step]:
        """No cut fits. Each label keeps its count and its time, and their order is given up."""
        if _is_fanned(cases):
            return self._fork(cases, [{label} for label in sorted(labels)], depth)
        singles: dict[Label, list[Case]] = defaultdict(list)
        for single in _singles(cases):
            singles[single.items[0].label].append(single)
        tallies = [Counter(item.label for item in case.items) for case in cases]
        return [Loop(_counts([tally[label] for tally in tallies]), self._repeats(singles[label])) for label in singles]

    def _repeats(self, cases: Sequence[Case]) -> list[Step]:
        items = [item for case in cases for item in case.items]
        counts = _counts([len(case.items) for case in cases])
        is_fan = _is_fanned(cases)
        if len(items) > len(cases) and not is_fan:
            return [Loop(counts, self._repeats(_singles(cases)))]
        for case in cases:
            for item in case.items:
                item.ready = item.start if item.mode == "send" else case.since
        lead = self._lead(cases)
        spans = ((item.start, item.end) for item in items)
        body = self._call(items) if items[0].callee else self._work(spans, name=items[0].name)
        if not is_fan:
            return [*lead, *body]
        width = own_width([case.items for case in cases])
        spacing_s = sum(case.items[-1].start - case.items[0].start for case in cases) / (len(items) - len(cases))
        self.fans.append(fan := Fan(counts, body, width, 0.0 if width else spacing_s))
        return [*lead, fan]

    def _call(self, items: Items) -> list[Step]:
        call = Call(items[0].name, cast("Mode", items[0].mode))
        self.calls[call] = items
        return [call]

    def _lead(self, cases: Sequence[Case]) -> list[Step]:
        """The work before each one's first item."""
        first = cases[0].items[0]
        return self._work([(c.since, c.items[0].start) for c in cases], first.name if first.mode == "call" else "")

    def _work(self, spans: Iterable[tuple[float, float]], before: str = "", name: str = "") -> list[Step]:
        starts, ends = np.array(list(spans)).T
        ends = np.maximum(starts, ends)
        if not name and (ends - starts).sum() <= self._negligible_s:
            return []
        self.works.append(work := WorkTimes(Work(Demand(), name), starts, ends, before))
        return [work.step]


def _either(ways: list[tuple[int, list[Step]]]) -> list[Step]:
    total = sum(count for count, _ in ways)
    return ways[0][1] if len(ways) == 1 else [Branch([(count / total, steps) for count, steps in ways])]


def _chained(since: float, groups: Sequence[Items]) -> list[Case]:
    cases = []
    for items in groups:
        cases.append(Case(since, items))
        since = cases[-1].until
    return cases


def _singles(cases: Sequence[Case]) -> list[Case]:
    return [single for case in cases for single in _chained(case.since, [[item] for item in case.items])]


def _is_async(first: Sequence[Case], other: Sequence[Case]) -> bool:
    """One call, while its caller goes on with work of its own, with several calls, or with a later one."""
    if any(len(case.items) != 1 or case.items[0].mode != "call" for case in first):
        return False
    lag_s = LAGGING * fmean(case.items[0].end - case.items[0].start for case in first)
    goes_on = (
        len(_clumps(items)) > 1 or items[0].mode == "work" or items[0].start - since > lag_s
        for since, items in other
        if items
    )
    return fmean(case.items[0].start - case.since for case in first) <= lag_s and fmean(goes_on) > 0.5


def _counts(numbers: list[int]) -> Counts:
    """Of many different numbers, groups are listed by the two whole numbers around their mean, which keeps the mean."""
    tally: dict[int, float] = defaultdict(float, Counter(numbers))
    if len(tally) > MOST_COUNTS:
        tally.clear()
        for group in np.array_split(np.sort(numbers), MOST_COUNTS // 2):
            whole, part = divmod(float(group.mean()), 1)
            tally[int(whole)] += len(group) * (1 - part)
            tally[int(whole) + 1] += len(group) * part
    return {number: tally[number] / len(numbers) for number in sorted(tally) if tally[number]}


def _exclusive(cases: Sequence[Case], labels: set[Label]) -> Parts:
    return _connected(labels, (pair for seen in {case.labels for case in cases} for pair in pairwise(seen)))


def _sequential(cases: Sequence[Case], labels: set[Label]) -> Parts:
    together, ahead = Counter[tuple[Label, Label]](), Counter[tuple[Label, Label]]()
    for _, items in _sample(cases):
        first: dict[Label, tuple[float, int]] = {}
        last = first.copy()
        for place, item in enumerate(items):
            first.setdefault(item.label, (item.start, place))
            last[item.label] = max(last.get(item.label, (0.0, -1)), (item.sure_end, place))
        for pair in permutations(first, 2):
            together[pair] += 1
            ahead[pair] += first[pair[0]] < last[pair[1]]  # the one began before the other had ended
    graph = nx.empty_graph(sorted(labels), nx.DiGraph)
    graph.add_edges_from(pair for pair in sorted(ahead) if ahead[pair] > NOISE * together[pair])
    groups = nx.condensation(graph)
    order = list(nx.topological_sort(groups))
    parts: Parts = []
    tied_until = 0  # a cut needs everything before it to lead to everything after it
    for place, group in enumerate(order):
        if place >= tied_until:
            parts.append(set())
        parts[-1] |= groups.nodes[group]["members"]
        reached = nx.descendants(groups, group)
        tied_until = max(tied_until, *(at + 1 for at in range(place, len(order)) if order[at] not in reached))
    return parts


def _parallel(cases: Sequence[Case], labels: set[Label]) -> Parts:
    """Labels that meet in a visit and never overlap belong to one way."""
    together, overlapping = Counter[tuple[Label, ...]](), Counter[tuple[Label, ...]]()
    for case in _sample(cases):
        together.update(combinations(sorted(case.labels), 2))
        overlapping.update({tuple(sorted(pair)) for pair in _overlaps(case.items)})
    return _connected(labels, (pair for pair, count in together.items() if overlapping[pair] <= NOISE * count))


def _connected(labels: set[Label], pairs: Iterable[tuple[Label, ...]]) -> Parts:
    graph = nx.empty_graph(labels)
    graph.add_edges_from(pairs)
    return sorted(nx.connected_components(graph), key=min)


def _turns(items: Items) -> list[list[Item]]:
    """Split wherever nothing is running and a label of the opening comes again."""
    groups = _clumps(items)
    opening = {item.label for item in groups[0]}
    found: list[list[Item]] = []
    for group in groups:
        if group[0].label in opening:
            found.append([])
        found[-1] += group
    return found


def _clumps(items: Items) -> list[list[Item]]:
    """Runs of items that overlap."""
    groups: list[list[Item]] = []
    busy_until = -float("inf")
    for item in items:
        if item.start >= busy_until:
            groups.append([])
        groups[-1].append(item)
        busy_until = max(busy_until, item.sure_end)
    return groups


def _is_fanned(cases: Sequence[Case]) -> bool:
    pairs = [later.start < item.sure_end for case in _sample(cases) for item, later in pairwise(case.items)]
    return sum(pairs) / max(len(pairs), 1) >= FANNED


def _overlaps(items: Items) -> Iterator[tuple[Label, Label]]:
    running: dict[Label, float] = {}
    for item in items:
        running = {label: end for label, end in running.items() if end > item.start}
        yield from ((label, item.label) for label in running)
        running[item.label] = max(running.get(item.label, item.start), item.sure_end)


def _sample(cases: Sequence[Case]) -> Sequence[Case]:
    return cases[:: len(cases) // MOST_SAMPLED + 1]
