"""How a cause acts, in one sentence and in amounts. The terminal, the Markdown and the page all show these words."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from unicorn.io.units import Quantity, dimension_of, scaled
from unicorn.query.builtin_readings import COMPILE_TIME, FUNCTION_PREFIX, GC_TIME
from unicorn.report.blocks import Contribution, Route
from unicorn.report.notation import Notation, joined, share
from unicorn.results import Interval, Part, Paths, RootCause

_MOST_PARTS = 3  # in a sentence
_MOST_LEADS = 2
_NOTABLE = 0.1  # of a cause's own share
_LEFT_OVER = 0.25  # of it too; a sentence that leaves out more says so
_PLAIN_NAMES = {
    "running_time": "running on a core",
    "core_wait_time": "waiting for a core",
    "io_wait_time": "waiting for I/O",
    "sleep_time": "sleeping",
    GC_TIME: "garbage collection",
    COMPILE_TIME: "JIT compilation",
}


@dataclass(frozen=True)
class Gap:
    """The difference in one reading between the configuration asked about and another."""

    reading: str
    notation: Notation
    is_loss: bool = False  # the configuration asked about is known to be the worse one

    def contribution(self, cause: RootCause) -> Contribution:
        notation = self.notation
        values = " versus ".join(notation.setting(cause.option, value) for value in (cause.at, cause.versus))
        return Contribution(
            cause.option,
            values,
            share(cause.share, cause.interval),
            cause.share,
            cause.interval,
            routes=tuple(_routes(cause)),
            sentence=self.sentence(cause),
            moves=[(name, notation.change(name, move)) for name, move in cause.moves.items()],
            carried=list(_carried(cause)),
        )

    def sentence(self, cause: RootCause) -> str:
        setting = f"{cause.option} = {self.notation.setting(cause.option, cause.at)}"
        how = self._how(cause) + self._alongside(cause)
        if cause.share < 0:
            size = share(-cause.share, (-cause.interval[1], -cause.interval[0]))
            return f"{setting} works the other way, by {size.value} of the gap ({size.interval}){how}."
        size, verb = share(cause.share, cause.interval), "costs" if self.is_loss else "accounts for"
        return f"{setting} {verb} {size.value} of the gap ({size.interval}){how}."

    def _how(self, cause: RootCause) -> str:
        """Names only the parts that stand out from the noise."""
        if not (cause.through and cause.share and self.reading in cause.moves):
            return through(cause.paths)
        sure = [part for part in cause.through if _is_sure(part.interval)]
        notable = [part for part in sure if abs(part.share / cause.share) >= _NOTABLE] or sure[:1]
        named = [part for part in notable if part.event][:_MOST_PARTS]
        along = [self._chain(cause, part) for part in named if part.share / cause.share > 0]
        against = [self._chain(cause, part) for part in named if part.share / cause.share < 0]
        rest = next((part for part in notable if part.event is None), None)
        unexplained = rest.share / cause.share if rest else 0.0
        if unexplained > max([0.5, *(part.share / cause.share for part in named)]):
            said = f"no reading explains {'most of that' if unexplained < 1 - _NOTABLE else 'how'}"
            return f": {said}{', but it ' * bool(named)}{'; it also '.join([*along, *against])}"
        said = f"it {'; it also '.join(along)}" if along else "the runs do not settle how"
        said += f"{', but it ' * bool(against)}{'; it also '.join(against)}"
        if rest:
            amount = self.notation.quantity(self.reading, abs(self._amount(cause, rest)))
            said += f"; no reading explains {amount} {'more' if unexplained > 0 else 'in the other direction'}"
        if along and abs(1 - unexplained - sum(part.share for part in named) / cause.share) > _LEFT_OVER:
            said += "; its other parts are smaller or less certain"
        return f": {said}"

    def _alongside(self, cause: RootCause) -> str:
        """A count that it moves is a lead, also where that is on no path. A time would seem to add to the parts."""
        placed = {self.reading, *(part.event for part in cause.through), *(n for path in cause.paths for n in path)}
        leads = [
            self._step(name, move.value)
            for name, move in cause.moves.items()
            if name not in placed and _is_sure(move.interval) and not self._is_time(name)
        ]
        return f"; alongside, it {joined(leads[:_MOST_LEADS])}" if leads else ""

    def _is_time(self, name: str) -> bool:
        return dimension_of(self.notation.units.get(name, "")) == "time"

    def _amount(self, cause: RootCause, part: Part) -> float:
        return cause.moves[self.reading].value * part.share / cause.share

    def _chain(self, cause: RootCause, part: Part) -> str:
        """From the option to the reading. An earlier event is a link only if it lies on every path to this part."""
        event, amount, paths = part.event or "", self._amount(cause, part), _paths_of(cause, part)
        moved = {name: move.value for name, move in cause.moves.items() if _is_sure(move.interval)}
        if event not in moved:
            return f"{self._step(self.reading, amount)} through {plain_name(event)}"
        earlier = [name for name in dict.fromkeys(name for path in paths for name in path[1:-2]) if name in moved]
        links = [name for name in earlier if all(name in path for path in paths)]
        steps = [self._step(name, moved[name]) for name in (*links, event)]
        if others := [plain_name(name) for name in earlier if name not in links]:
            steps[-1] += f", in part through {joined(others)}"
        if not self._is_the_same_time(event, moved[event], amount):
            steps.append(self._step(self.reading, amount))
        return ", which ".join(steps)

    def _step(self, name: str, amount: float) -> str:
        size = self.notation.quantity(name, abs(amount))
        if not self._is_time(name):
            return f"{'raises' if amount > 0 else 'lowers'} {name} by {size}"
        place = "in" if name.startswith(FUNCTION_PREFIX) else "of"
        return f"{'adds' if amount > 0 else 'saves'} {size} {place} {plain_name(name)}"

    def _is_the_same_time(self, event: str, move: float, amount: float) -> bool:
        """Whether the event's move already says what the reading gains or loses by it."""
        own, whole = (self.notation.units.get(name, "") for name in (event, self.reading))
        are_times = self._is_time(event) and self._is_time(self.reading)
        return are_times and math.isclose(scaled(Quantity(move, own), whole) or 0, amount, rel_tol=_NOTABLE)


def plain_name(event: str) -> str:
    if event.startswith(FUNCTION_PREFIX):
        return f"the function {event.removeprefix(FUNCTION_PREFIX)}"
    return _PLAIN_NAMES.get(event, event)


def through(paths: Paths) -> str:
    """The end of a sentence, where no amounts are known: the strongest path."""
    events = paths[0][1:-1] if paths else ()
    return f", {'chiefly ' * (len(paths) > 1)}through {' and then '.join(map(plain_name, events))}" if events else ""


def _is_sure(interval: Interval) -> bool:
    return interval[0] > 0 or interval[1] < 0


def _paths_of(cause: RootCause, part: Part) -> Sequence[tuple[str, ...]]:
    return [path for path in cause.paths if path[1:-1][-1:] == ((part.event,) if part.event else ())]


def _routes(cause: RootCause) -> Iterator[Route]:
    """Each part with its paths, then the paths of no part. A part with no path is left out if it rounds to nothing."""
    waiting = list(cause.paths)
    for part in cause.through:
        paths = _paths_of(cause, part)
        waiting = [path for path in waiting if path not in paths]
        if paths or abs(part.share) >= 0.005:
            remark = "no reading explains it" if part.event is None else "" if paths else f"through {part.event}"
            yield Route(paths, share(part.share, part.interval), remark)
    yield from (Route([path]) for path in waiting)


def _carried(cause: RootCause) -> Iterator[tuple[str, str, float]]:
    """Each edge of its paths, with the shares that are known to pass along it: how a part divides is not known."""
    shares: dict[tuple[str, str], float] = defaultdict(float)
    for part in cause.through:
        routes = [set(pairwise(path)) for path in _paths_of(cause, part)]
        for edge in sorted(set().union(*routes)):
            shares[edge] += part.share * all(edge in route for route in routes)
    yield from ((*edge, round(size, 3)) for edge, size in shares.items())
