"""Keeps the last minute in bins. A bin is judged at once for a warning, and for good when it falls out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from unicorn.lenses.variance.findings import Episode
from unicorn.lenses.variance.watching.episodes import Episodes, Heat
from unicorn.lenses.variance.watching.judging import BIN_S, Cell, Diagnosis, Process, Reservoir, SliceClass, judge
from unicorn.lenses.variance.watching.sampler import FIXED, Kind, Sample, Tally

KEPT_BINS = 600
LAG_BINS = 4  # by when a bin's slices have usually come in
NOTABLE_LOAD = 0.4  # cores that other processes use
MOST_CLASSES = 500  # of a process
SAME_WORK = 0.03  # how far the instructions of a slice may be from their usual number


@dataclass
class _Bin:
    cells: dict[int, Cell] = field(default_factory=lambda: defaultdict(Cell))
    others_s: float = 0.0
    instructions: float = 0.0

    @property
    def instructions_a_slice(self) -> float:
        slices = sum(count for cell in self.cells.values() for count, _ in cell.slices.values())
        return self.instructions / slices if slices else 0.0


class Detector:
    """Times are in seconds from the command's start."""

    def __init__(self) -> None:
        self._bins: dict[int, _Bin] = defaultdict(_Bin)
        self._processes: dict[int, Process] = {}
        self._others, self._instructions = Reservoir(), Reservoir()
        self._settled = self._previewed = 0  # bins
        self._sampled_s = self._covered_s = self._active_s = 0.0
        self.unexplained_s = 0.0  # in which slices took much longer, with no sign of a cause
        self._preview = Episodes()
        self.episodes, self.heat = Episodes(), Heat()

    @property
    def coverage(self) -> float:
        return min(self._covered_s / self._active_s, 1) if self._active_s else 0.0

    @property
    def usual_others(self) -> float:
        """In cores."""
        return self._others.at(0.2) / BIN_S

    def add_tally(self, tally: Tally, began_s: float, ended_s: float) -> None:
        classes = self._process(tally.pid).classes
        if tally.key not in classes:
            if len(classes) >= MOST_CLASSES:
                self._forget_rare(tally.pid)
            classes[tally.key] = SliceClass(Kind(tally.kind % FIXED), tally.kind >= FIXED)
        classes[tally.key].each_s.add(tally.total_ns / tally.slices / 1e9)
        for number, share in self._spread(began_s, ended_s):
            sums = self._bins[number].cells[tally.pid].slices[tally.key]
            sums[0] += share * tally.slices
            sums[1] += share * tally.total_ns / 1e9

    def add_sample(self, sample: Sample, now_s: float, names: Mapping[int, str]) -> None:
        for pid, running_s in sample.running_s.items():
            process = self._process(pid)
            process.name = names.get(pid, process.name)
            if (ready_s := running_s + sample.delayed_s[pid]) > BIN_S / 10:
                process.delay_shares.add(sample.delayed_s[pid] / ready_s)
        for number, share in self._spread(self._sampled_s, now_s):
            found = self._bins[number]
            found.others_s += share * sample.others_s
            found.instructions += share * (sample.instructions or 0)
            for pid, running_s in sample.running_s.items():
                found.cells[pid].running_s += share * running_s
                found.cells[pid].delayed_s += share * sample.delayed_s[pid]
        self._sampled_s = now_s

    def advance(self) -> Episode | None:
        """Returns the episode that is going on, if any."""
        latest = int(self._sampled_s / BIN_S)
        for number in range(self._previewed, latest - LAG_BINS):
            self._learn(number)
            self._preview.add(number, self._diagnoses(number))
        self._preview.found.clear()
        self._settle(latest - KEPT_BINS)
        return self._preview.current()

    def finish(self) -> None:
        end = int(self._sampled_s / BIN_S)
        for number in range(self._previewed, end):
            self._learn(number)
        self._settle(end)
        self.episodes.close()

    def _learn(self, number: int) -> None:
        self._previewed = number + 1
        self._others.add(self._others_s(number))
        if each := self._bins[number].instructions_a_slice:
            self._instructions.add(each)

    def _settle(self, until: int) -> None:
        for number in range(self._settled, until):
            diagnoses = self._diagnoses(number)
            self.episodes.add(number, diagnoses)
            self.heat.add(number, diagnoses)
            self._covered_s += sum(diagnosis.covered_s for diagnosis in diagnoses.values())
            self._active_s += sum(diagnosis.active_s for diagnosis in diagnoses.values())
            self.unexplained_s += BIN_S * any(not one.cause and one.slowdown > 1.6 for one in diagnoses.values())
            self._bins.pop(number - 2, None)
            self._settled = number + 1
            if number % KEPT_BINS == KEPT_BINS - 1:
                alive = {pid for found in self._bins.values() for pid in found.cells}
                self._processes = {pid: process for pid, process in self._processes.items() if pid in alive}

    def _diagnoses(self, number: int) -> dict[str, Diagnosis]:
        found, usual = self._bins[number], self._instructions.at(0.5)
        has_other_load = self._others_s(number) - max(self._others.at(0.2), 0) > NOTABLE_LOAD * BIN_S
        is_same_work = abs(found.instructions_a_slice - usual) < SAME_WORK * usual
        return {
            self._process(pid).name: diagnosis
            for pid, cell in found.cells.items()
            if (diagnosis := judge(self._process(pid), cell, has_other_load, is_same_work))
        }

    def _others_s(self, number: int) -> float:
        """The kernel counts in ticks, and a child's time only once it has ended, so one bin alone says little."""
        near = sorted(self._bins[n].others_s for n in (number - 1, number, number + 1) if n in self._bins)
        return near[(len(near) - 1) // 2] if near else 0.0

    def _spread(self, began_s: float, ended_s: float) -> Iterator[tuple[int, float]]:
        for number in range(max(int(began_s / BIN_S), self._settled), int(ended_s / BIN_S) + 1):
            inside_s = min(ended_s, (number + 1) * BIN_S) - max(began_s, number * BIN_S)
            yield number, inside_s / (ended_s - began_s) if ended_s > began_s else 1.0

    def _process(self, pid: int) -> Process:
        return self._processes.get(pid) or self._processes.setdefault(pid, Process(f"process {pid}"))

    def _forget_rare(self, pid: int) -> None:
        classes = self._processes[pid].classes
        rare = set(sorted(classes, key=lambda key: classes[key].each_s.seen)[: MOST_CLASSES // 2])
        for key in rare:
            del classes[key]
        for cell in (found.cells[pid] for found in self._bins.values() if pid in found.cells):
            for key in rare & cell.slices.keys():
                del cell.slices[key]
