"""From diagnoses of bins, in the order of time, to episodes and a heat map. Both stay bounded on a long run."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from unicorn.lenses.variance.findings import Cause, Episode, HeatMap, Slowed
from unicorn.lenses.variance.watching.judging import BIN_S, Diagnosis

LEAST_BINS: dict[Cause, int] = {"cpu": 3, "memory": 5, "io": 5, "peer": 6, "unknown": 8}
BRIDGED_BINS = 3
MOST_EPISODES = 1000
MOST_COLUMNS = 400
MOST_ROWS = 64


@dataclass
class _Slowdowns:
    causes: Counter[Cause] = field(default_factory=Counter)
    logs: float = 0.0
    squares: float = 0.0

    @property
    def slowed(self) -> tuple[float, Cause]:
        return math.exp(self.logs / self.causes.total()), self.causes.most_common(1)[0][0]


class Episodes:
    def __init__(self) -> None:
        self.found: list[Episode] = []
        self._first = self._last = 0
        self._open: dict[str, _Slowdowns] = defaultdict(_Slowdowns)

    def add(self, number: int, diagnoses: Mapping[str, Diagnosis]) -> None:
        if number - self._last > BRIDGED_BINS + 1:
            self.close()
        for name, diagnosis in diagnoses.items():
            if diagnosis.cause and (name in self._open or len(self._open) < MOST_ROWS):
                self._first, self._last = self._first if self._open else number, number
                own = self._open[name]
                own.causes[diagnosis.cause] += 1
                own.logs += math.log(diagnosis.slowdown)
                own.squares += math.log(diagnosis.slowdown) ** 2

    def close(self) -> None:
        if episode := self.current():
            self.found.append(episode)
        if len(self.found) > MOST_EPISODES:
            self.found.remove(min(self.found, key=lambda episode: episode.lost_s))
        self._open.clear()

    def current(self) -> Episode | None:
        """A slow peer is the cause only where no process was hit first-hand."""
        sure = {name: own for name, own in self._open.items() if own.causes.total() >= LEAST_BINS[own.slowed[1]]}
        if not sure:
            return None
        names = sorted(sure, key=lambda name: (sure[name].slowed[1] == "peer", -sure[name].logs))
        worst = sure[names[0]]
        (slowdown, cause), bins = worst.slowed, worst.causes.total()
        # Neighbouring bins share slices, so only every other one counts.
        margin = 2.5 * math.sqrt(max(worst.squares / bins - math.log(slowdown) ** 2, 0) / (bins / 2))
        return Episode(
            start_s=round(self._first * BIN_S, 3),
            end_s=round((self._last + 1) * BIN_S, 3),
            slowdown=slowdown,
            interval=(slowdown * math.exp(-margin), slowdown * math.exp(margin)),
            cause=cause,
            processes=tuple(Slowed(process=n, slowdown=sure[n].slowed[0], cause=sure[n].slowed[1]) for n in names),
        )


class Heat:
    """When the columns run out, each takes in its neighbour."""

    def __init__(self) -> None:
        self._bins = 1  # in a column
        self._rows: dict[str, dict[int, list[float]]] = {}  # a column, to its sum and count

    def add(self, number: int, diagnoses: Mapping[str, Diagnosis]) -> None:
        while number >= MOST_COLUMNS * self._bins:
            self._bins *= 2
            for name, row in self._rows.items():
                self._rows[name] = {}
                for column, (total, count) in row.items():
                    self._put(name, column // 2, total, count)
        for name, diagnosis in diagnoses.items():
            row_name = name if name in self._rows or len(self._rows) < MOST_ROWS else "others"
            self._put(row_name, number // self._bins, diagnosis.slowdown, 1)

    def map(self) -> HeatMap:
        columns = range(max((max(row) + 1 for row in self._rows.values()), default=0))
        rows = [[round(row[c][0] / row[c][1], 3) if c in row else None for c in columns] for row in self._rows.values()]
        return HeatMap(step_s=self._bins * BIN_S, processes=tuple(self._rows), slowdowns=tuple(map(tuple, rows)))

    def _put(self, name: str, column: int, total: float, count: float) -> None:
        cell = self._rows.setdefault(name, {}).setdefault(column, [0.0, 0.0])
        cell[0] += total
        cell[1] += count
