"""Placements of jobs on nodes, and a simulation that judges them. A layout is jobs × nodes, in processes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.lenses.variance.findings import Policy, Profile, Simulated
from unicorn.lenses.variance.placing.profiling import RESOURCES

POLICIES: tuple[Policy, ...] = ("spread", "compact", "exclusive")
_TIE = 1e-6  # where nothing slows anything, a job keeps together


@dataclass(frozen=True)
class Cluster:
    nodes: int
    cores: int
    processes: Floats  # of each job
    widths: Floats  # cores of each process
    alone_s: Floats
    harm: Floats  # jobs × jobs: the slowdown that one process of the second adds to the first

    @classmethod
    def of(
        cls, nodes: int, cores: int, profiles: Sequence[Profile], processes: Sequence[int], neighbours: int
    ) -> Cluster:
        """`neighbours` is how many cores exerted the pressure in the profiles. The worse resource counts."""
        sensitivity = np.array(
            [[(p.slowdowns[kind].value - 1) * (kind in p.sensitive_to) for kind in RESOURCES] for p in profiles]
        )
        pressure = np.array([[min(p.pressures[kind].value, 2) for kind in RESOURCES] for p in profiles])
        return cls(
            nodes,
            cores,
            np.array(processes, float),
            np.clip(np.round([profile.cores for profile in profiles]), 1, cores),
            np.array([profile.alone_s for profile in profiles]),
            (sensitivity[:, None] * pressure).max(axis=2) / neighbours,
        )

    def slowdowns(self, layout: Floats) -> Floats:
        """A job is as slow as its slowest process."""
        suffered = self.harm @ layout - self.harm.diagonal()[:, None]
        worst: Floats = np.where(layout > 0, suffered, 0).max(axis=1)
        return 1 + worst

    def placed(self, layout: Floats, job: int, policy: Policy) -> Floats | None:
        """The job's processes on each node, or None if it has to wait."""
        used = self.widths @ layout
        room = np.where((used > 0) & (policy == "exclusive"), 0, (self.cores - used) // self.widths[job])
        if room.sum() < self.processes[job]:
            return None
        if policy != "spread":
            in_order: Floats = np.diff(np.minimum(np.cumsum(room), self.processes[job]), prepend=0)
            return in_order
        own, cost = np.zeros(self.nodes), (self.harm[job] + self.harm[:, job]) @ layout
        for _ in range(int(self.processes[job])):
            added = cost + own * 2 * self.harm[job, job] - _TIE * (own > 0)
            own[np.where(own < room, added, np.inf).argmin()] += 1
        return own

    def simulate(self, policy: Policy) -> tuple[Simulated, Floats]:
        """All jobs are queued at once, and each starts when it fits. Also gives where each ran."""
        jobs = len(self.processes)
        # The hungriest choose first, and the modest fill in beside them.
        waiting = np.argsort(-self.harm.diagonal(), kind="stable").tolist() if policy == "spread" else list(range(jobs))
        layout, where = np.zeros((2, jobs, self.nodes))
        left_s, ran_s, now_s = self.alone_s.copy(), np.zeros(jobs), 0.0
        while waiting or layout.any():
            for job in list(waiting):
                if (own := self.placed(layout, job, policy)) is not None:
                    layout[job] = where[job] = own
                    waiting.remove(job)
            running, slowdowns = layout.any(axis=1), self.slowdowns(layout)
            step_s = float((left_s * slowdowns)[running].min())
            now_s += step_s
            ran_s += running * step_s
            left_s -= running * step_s / slowdowns
            layout[left_s <= 1e-9 * self.alone_s] = 0
        return Simulated(policy=policy, mean_slowdown=float((ran_s / self.alone_s).mean()), makespan_s=now_s), where
