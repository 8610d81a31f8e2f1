"""An adapter around a command's: a run that was disturbed is made again."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace

from unicorn.lenses.variance.watching.sampler import Spool
from unicorn.lenses.variance.watching.watcher import SOURCE, Watcher
from unicorn.measure.adapter import Adapter, Outcome
from unicorn.measure.processes.compiling import preloading
from unicorn.measure.processes.site import Site
from unicorn.query.builtin_readings import OTHER_LOAD, RERUNS, SLOWDOWN, STEAL
from unicorn.query.space import Config
from unicorn.query.spec import Query
from unicorn.query.systems import CommandSystem

DISTURBED = 1.1
BUSY_CORES = 0.3  # of other load
PAUSES_S = (0.5, 2.0, 8.0)  # before each further try
_CLOCKS = ("wall_time", "cpu_time")


class WatchingAdapter:
    def __init__(self, query: Query, open_adapter: Callable[[Query], Adapter]) -> None:
        system = query.system
        assert isinstance(system, CommandSystem)
        self._is_patient = True
        with ExitStack() as held:
            self._folder = held.enter_context(closing(Site())).scratch
            watched = system.with_variables(preloading(SOURCE, "`watch`") | Spool(self._folder).env)
            self._inner = open_adapter(replace(query, system=replace(watched, watch=False)))
            held.callback(self._inner.close)
            self._held = held.pop_all()

    def measure(self, config: Config) -> Outcome:
        """Once a disturbance has outlasted all tries, runs are kept as they come, until one is quiet again."""
        tries = [self._run(config)]
        for pause_s in PAUSES_S if self._is_patient else ():
            if tries[-1][0] < DISTURBED or tries[-1][1].status in ("failed", "invalid"):  # load explains no crash
                break
            time.sleep(pause_s)
            tries.append(self._run(config))
        slowdown, outcome = tries[-1]
        self._is_patient = slowdown < DISTURBED
        return replace(outcome, readings={**outcome.readings, SLOWDOWN: slowdown, RERUNS: len(tries) - 1})

    def close(self) -> None:
        self._held.close()

    def _run(self, config: Config) -> tuple[float, Outcome]:
        with Watcher(Spool(self._folder)) as watcher:
            outcome = self._inner.measure(config)
        # A program that slows itself, as with too many threads, is the configuration's doing and no disturbance.
        readings = outcome.readings
        others = (readings.get(OTHER_LOAD, 0) + readings.get(STEAL, 0)) * len(os.sched_getaffinity(0))
        if others < BUSY_CORES / 3:
            return 1.0, outcome
        lost_s = sum(episode.lost_s for episode in watcher.detector.episodes.found)
        slowdown = 1 / max(1 - lost_s / watcher.duration_s, 0.01)
        # A run that is short, or disturbed from end to end, has no quiet part to compare with.
        # The program's own clocks may be in any unit, and of any part of its work.
        if others >= BUSY_CORES and all(readings.get(name) and name not in outcome.units for name in _CLOCKS):
            ready_s = readings["cpu_time"] + (delay_s := readings.get("scheduler_delay", 0))
            slowdown = max(slowdown, 1 / max(1 - delay_s / max(ready_s, readings["wall_time"]), 0.01))
        return slowdown, outcome
