"""What each program suffers beside calibrated pressure, and what it does to that pressure, in interleaved rounds."""

from __future__ import annotations

import math
import os
import random
import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from scipy.special import stdtrit

from unicorn.errors import MeasurementError
from unicorn.lenses.variance.findings import Profile, Ratio
from unicorn.measure.processes.compiling import compiled
from unicorn.measure.processes.launch import PIPE, Launch, start
from unicorn.measure.processes.site import Site
from unicorn.measure.processes.streams import Tail

RESOURCES = ("cache", "bandwidth")
SOURCE = Path(__file__).parents[1] / "native" / "pressure.c"
MOST_NEIGHBOURS = 8
CALIBRATION_S = 0.4
LEAST_CONTRAST = 0.05  # by which the pressure slows itself; less, and it is too weak to scale by


def pinned(command: Sequence[str], cores: Sequence[int], folder: Path) -> Launch:
    if not shutil.which("taskset"):
        raise MeasurementError("`place` needs taskset, from util-linux.")
    return Launch(["taskset", "--cpu-list", ",".join(map(str, cores)), *command], folder)


def ratio(logs: Sequence[float], tail: float = 0.025) -> Ratio:
    margin = float(stdtrit(len(logs) - 1, 1 - tail) * np.std(logs, ddof=1)) / math.sqrt(len(logs))
    centre = float(np.mean(logs))
    return Ratio(value=math.exp(centre), interval=(math.exp(centre - margin), math.exp(centre + margin)))


class Profiler:
    """The program runs on the first core, and its neighbours on the `others`."""

    def __init__(self, folder: Path, rounds: int) -> None:
        self._folder, self._rounds, self._cores = folder, rounds, sorted(os.sched_getaffinity(0))
        self._first, self.others = self._cores[:1], self._cores[1 : 1 + MOST_NEIGHBOURS]
        if not self.others:
            raise MeasurementError("`place` needs two cores, to run one program beside another.")
        self._site = Site()

    def close(self) -> None:
        self._site.close()

    def profiles(self, commands: Mapping[str, Sequence[str]]) -> list[Profile]:
        contrast = {}
        for kind in RESOURCES:
            alone = self._pressure_rate(kind)
            with self._pressure(kind, self._first):
                contrast[kind] = max(alone / self._pressure_rate(kind) - 1, LEAST_CONTRAST)
        tail = 0.05 / len(commands) / len(RESOURCES)
        return [self._profile(name, command, contrast, tail) for name, command in commands.items()]

    def slowdown_beside(self, command: Sequence[str], other: Sequence[str]) -> Ratio:
        def repeat(core: int) -> None:
            while not stop.is_set():
                self._run(other, [core])

        logs, stop = [], threading.Event()
        for _ in range(self._rounds):
            alone_s = self._run(command, self._first)["wall_time"]
            stop.clear()
            with ThreadPoolExecutor(len(self.others)) as threads, ExitStack() as on_leaving:
                on_leaving.callback(stop.set)
                neighbours = threads.map(repeat, self.others)
                logs.append(math.log(self._run(command, self._first)["wall_time"] / alone_s))
            list(neighbours)  # which raises if one failed
        return ratio(logs)

    def _run(self, command: Sequence[str], cores: Sequence[int]) -> Mapping[str, float]:
        group, stderr = self._site.group(f"core{cores[0]}"), Tail()
        ended = group.run(pinned(command, cores, self._folder), Tail().feed, stderr.feed)
        if not ended.succeeded:
            raise MeasurementError(ended.describe(command[0], stderr.text()))
        return ended.readings

    def _profile(self, name: str, command: Sequence[str], contrast: Mapping[str, float], tail: float) -> Profile:
        unpinned = self._run(command, self._cores)  # which also warms it up
        times_s: dict[str, list[float]] = defaultdict(list)
        exerted: dict[str, list[float]] = defaultdict(list)  # logs of how much it slowed the pressure
        order = random.Random(0)
        for _ in range(self._rounds):
            for kind in order.sample(["", *RESOURCES], 1 + len(RESOURCES)):
                with self._pressure(kind, self.others if kind else ()) as rates:
                    times_s[kind].append(self._run(command, self._first)["wall_time"])
                if kind:
                    exerted[kind].append(math.log(self._pressure_rate(kind) / rates[0]))

        def scaled(slowdown: Ratio, kind: str) -> Ratio:
            value, low, high = (max(each - 1, 0) / contrast[kind] for each in (slowdown.value, *slowdown.interval))
            return Ratio(value=value, interval=(low, high))

        logs = {kind: np.log(np.divide(times_s[kind], times_s[""])).tolist() for kind in RESOURCES}
        return Profile(
            name=name,
            alone_s=float(np.median(times_s[""])),
            cores=unpinned["cpu_time"] / unpinned["wall_time"],
            slowdowns={kind: ratio(logs[kind]) for kind in RESOURCES},
            sensitive_to=tuple(kind for kind in RESOURCES if ratio(logs[kind], tail).interval[0] > 1),
            pressures={kind: scaled(ratio(exerted[kind]), kind) for kind in RESOURCES},
        )

    def _pressure_rate(self, kind: str) -> float:
        with self._pressure(kind, self.others) as rates:
            time.sleep(CALIBRATION_S)
        return rates[0]

    @contextmanager
    def _pressure(self, kind: str, cores: Sequence[int]) -> Iterator[list[float]]:
        """On leaving, the list has each core's steps a second."""
        size = _cache_bytes() * (4 if kind == "bandwidth" else 1) // len(self.others)
        command, rates = [str(compiled(SOURCE, "`place`", is_library=False)), kind, str(size)], list[float]()
        with ExitStack() as held:
            running = [held.enter_context(start(pinned(command, [core], self._folder), PIPE, PIPE)) for core in cores]
            if not all(process.stdout and process.stdout.readline() for process in running):
                raise MeasurementError("The pressure cannot start. Memory may be short.")
            yield rates
            rates += [float(process.communicate()[0]) for process in running]


def _cache_bytes() -> int:
    caches = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    sizes = [path.read_text(encoding="ascii").strip() for path in caches]
    return max((int(size[:-1]) * 1024 for size in sizes if size.endswith("K")), default=32 << 20)
