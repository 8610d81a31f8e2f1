"""What the tables call each contender and each score, and how a figure is written."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from experiments.reporting.scores import Estimate, Samples, mean_over_runs, mean_over_systems, proportion

NAMES = {
    "unicorn": "Unicorn",
    "unicorn-no-events": "Without events",
    "unicorn-no-ace": "Without ACE ranking",
    "unicorn-no-model": "With `strategy: random`",
    "unicorn-no-direct": "Without the direct model's turns",
    "unicorn-no-off-path": "Without changes off the top paths",
    "unicorn-no-random-candidates": "Without random candidates",
    "unicorn-no-climbs": "Without climbing from the best candidates",
    "unicorn-no-cliffs": "Without rules for cliffs",
    "unicorn-no-novelty": "Without novelty",
    "unicorn-no-widening": "Without widening the model's errors",
    "random": "Random search",
    "optuna-tpe": "Optuna TPE",
    "optuna-gp": "Optuna GP",
    "smac": "SMAC",
    "hebo": "HEBO",
    "ax": "Ax",
    "published": "Published Unicorn",
    "statistical": "Statistical debugging",
    "delta": "Delta debugging",
    "encore": "EnCore",
    "bugdoc": "BugDoc",
    "tpe-ddmin": "TPE, then ddmin",
}
MISSING = "–"


@dataclass(frozen=True)
class Metric:
    score: str
    title: str
    digits: int
    summary: Callable[[Samples], Estimate] = mean_over_systems
    paired_summary: Callable[[Samples], Estimate] = mean_over_systems
    higher_is_better: bool = False
    ceiling: float = math.inf

    def level(self, samples: Samples) -> str:
        return self._written(self.summary(samples), 0, self.ceiling, "") if samples else MISSING

    def difference(self, differences: Samples) -> str:
        return self._written(self.paired_summary(differences), -math.inf, math.inf, "+") if differences else MISSING

    def verdict(self, differences: Samples) -> str:
        """How the first of a pair stands to the second."""
        mean, interval = self.paired_summary(differences)
        if interval is None:
            return "too few seeds to tell"
        if interval[0] <= 0 <= interval[1]:
            return "within the noise"
        return "worse" if self.is_worse(mean) else "better"

    def is_worse(self, difference: float) -> bool:
        shown = round(difference, self.digits)
        return shown < 0 if self.higher_is_better else shown > 0

    def _written(self, estimate: Estimate, floor: float, ceiling: float, sign: str) -> str:
        mean = f"{estimate.mean:{sign}z.{self.digits}f}"
        if estimate.interval is None:
            return mean
        low, high = max(estimate.interval[0], floor), min(estimate.interval[1], ceiling)
        return f"{mean} [{low:z.{self.digits}f}, {high:z.{self.digits}f}]"


REGRET = Metric("regret", "Regret", 2)
GAIN = Metric("gain", "Gain", 2, higher_is_better=True)
LEFT_COVERED = Metric("left_covered", "Gain left is covered", 2, proportion, higher_is_better=True)
METRICS = {
    "tuning": (REGRET, Metric("off_best", "% off the best", 1), Metric("measuring", "Time measuring", 2)),
    "wide": (GAIN, Metric("crashed", "Crashed", 2, ceiling=1), Metric("changes", "Changes", 1)),
    "debugging": (
        Metric("fixed", "Fixed", 2, proportion, higher_is_better=True),
        Metric("extra_changes", "Extra changes", 2, mean_over_runs, mean_over_runs),
        Metric("accuracy", "Cause accuracy", 2, higher_is_better=True, ceiling=1),
        Metric("trials", "Trials", 1),
    ),
}
PACE = (
    Metric("think_s", "Unicorn, s", 3),
    Metric("peer_think_s", "Optuna GP, s", 3),
    Metric("ratio", "Ratio", 2),
    Metric("closing_s", "Unicorn's closing, s", 1),
)
