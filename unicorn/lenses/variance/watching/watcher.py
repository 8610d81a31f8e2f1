"""Watches whatever is started with its environment, from a thread of its own."""

from __future__ import annotations

import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

from unicorn.lenses.variance.findings import Episode, Variance
from unicorn.lenses.variance.watching.detector import NOTABLE_LOAD, Detector
from unicorn.lenses.variance.watching.judging import BIN_S
from unicorn.lenses.variance.watching.sampler import Sampler, Spool
from unicorn.measure.processes.compiling import preloading
from unicorn.measure.processes.launch import Launch, run_attached

SOURCE = Path(__file__).parents[1] / "native" / "watch.c"
LOOK_EVERY_S = 2 * BIN_S  # each look takes CPU time from the program
SHORT_S = 2.0


class Watcher:
    def __init__(self, spool: Spool, on_episode: Callable[[Episode], None] = lambda _: None) -> None:
        self._spool, self._on_episode = spool, on_episode
        self.detector, self.sampler = Detector(), Sampler()
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._keep_looking, daemon=True)
        self.roots: list[int] = []
        self.duration_s, self._began_ns, self.has_slices = 0.0, 0, False

    def __enter__(self) -> Self:
        self._began_ns = time.monotonic_ns()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.duration_s = self._since_start_s(time.monotonic_ns())
        self._stop.set()
        self._thread.join()
        self._look()
        self.detector.finish()
        self.sampler.close()

    def _keep_looking(self) -> None:
        told_s, pause_s = -1.0, BIN_S / 2
        while not self._stop.wait(pause_s):
            self._look()
            if (episode := self.detector.advance()) and episode.start_s != told_s:
                told_s = episode.start_s
                self._on_episode(episode)
            pause_s = LOOK_EVERY_S

    def _look(self) -> None:
        now_s = self._since_start_s(time.monotonic_ns())
        while self.roots:
            self.sampler.adopt(self.roots.pop())
        for tally in self._spool.drain():
            self.sampler.adopt(tally.pid)
            began_s, ended_s = self._since_start_s(tally.began_ns), self._since_start_s(tally.ended_ns)
            if tally.slices and 0 <= began_s <= ended_s <= now_s + 1:
                self.detector.add_tally(tally, began_s, ended_s)
                self.has_slices = True
        self.detector.add_sample(self.sampler.take(), now_s, self.sampler.names)

    def _since_start_s(self, time_ns: int) -> float:
        return (time_ns - self._began_ns) / 1e9


def watch(command: Sequence[str], on_episode: Callable[[Episode], None], *, preload: bool) -> Variance:
    env = preloading(SOURCE, "`watch`") if preload else {}
    with (
        tempfile.TemporaryDirectory(prefix="unicorn-", ignore_cleanup_errors=True) as folder,
        Watcher(spool := Spool(Path(folder)), on_episode) as watcher,
    ):
        status = run_attached(Launch(command, env=env | spool.env), watcher.roots.append)
    return Variance(
        command=tuple(command),
        exit_status=status,
        duration_s=watcher.duration_s,
        coverage=watcher.detector.coverage,
        episodes=tuple(watcher.detector.episodes.found),
        heat_map=watcher.detector.heat.map(),
        caveats=tuple(_caveats(watcher)),
    )


def _caveats(watcher: Watcher) -> Iterator[str]:
    detector = watcher.detector
    if watcher.duration_s < SHORT_S:
        yield "The run was too short to learn how long its work usually takes."
    elif detector.coverage < 0.5:
        why = "its slices differ too much" if watcher.has_slices else "it made no call that could be intercepted"
        yield f"For most of the run only a wait for a core could show, since {why}. `unicorn sensors` may cover more."
    if detector.unexplained_s >= 1:
        yield (
            f"For {detector.unexplained_s:.1f} s, slices took much longer with no sign of a cause. "
            "The work itself may have changed, so that is no episode."
        )
    if detector.usual_others > NOTABLE_LOAD:
        yield f"Other processes used {detector.usual_others:.1f} cores all along. What never lets up cannot stand out."
    if any(episode.cause == "memory" for episode in detector.episodes.found):
        yield "`memory` is by exclusion: the program had its cores, and computed slower. Caches and clocks count too."
