"""What is left of a time budget, and how long the next trial may take."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence

from unicorn.query.spec import Budget
from unicorn.store.trial import CUT, UNFINISHED, VERIFY, Trial

CLOSING_ROUNDS = 4  # hold one trial each, since confirmations run one at a time
HUNG_FACTOR = 4.0  # times the longest trial that ended by itself
LEAST_HUNG_S = 1.0  # a shorter delay may be the machine's
SLACK_SHARE, LEAST_SLACK_S = 0.1, 2.0  # of the budget, by which a trial may overrun it


class Clock:
    def __init__(self, budget: Budget, trials: Sequence[Trial]) -> None:
        """`trials` is the campaign's own list, which grows."""
        self._budget_s, self._trials = budget.time_s or math.inf, trials
        self.slack_s = max(SLACK_SHARE * self._budget_s, LEAST_SLACK_S)
        self._spent_s = busy_s([trial for trial in trials if trial.purpose != VERIFY])
        self._began_s: float | None = None
        self._end_s = self._budget_s
        self._hung_s = sum(trial.duration_s for trial in trials if _has_hung(trial))

    @property
    def is_limited(self) -> bool:
        return self._budget_s < math.inf

    @property
    def elapsed_s(self) -> float:
        return self._spent_s + (0 if self._began_s is None else time.monotonic() - self._began_s)

    @property
    def left_s(self) -> float:
        return max(self._end_s - self.elapsed_s, 0)

    @property
    def usual_durations_s(self) -> list[float]:
        """Of the trials that did not hang."""
        return [trial.duration_s for trial in self._trials if not _has_hung(trial)]

    @property
    def hung_after_s(self) -> float:
        whole_s = (trial.duration_s for trial in self._trials if trial.outcome.status != "timeout")
        return max(HUNG_FACTOR * max(whole_s, default=0), LEAST_HUNG_S)

    def start(self) -> None:
        """As a trial starts. Set-up is not the trials' time."""
        self._began_s = self._began_s or time.monotonic()

    def room(self, workers: int) -> float:
        """How many more trials of average length can start, each with the time that its choice takes."""
        if not (usual := self.usual_durations_s):
            return math.inf if self.left_s else 0
        rounds = self.left_s * len(usual) / max(self.elapsed_s - self._hung_s, sum(usual), 1e-9)
        return rounds + max(rounds - CLOSING_ROUNDS, 0) * max(workers - 1, 0)

    def limit_s(self) -> float | None:
        """A hang may take half of what is left. With no trial to compare it to, a run may just be long."""
        if not self.is_limited:
            return None
        most_s = max(min(self._end_s + self.slack_s, self._budget_s + 2 * self.slack_s) - self.elapsed_s, 0)
        has_comparison = any(trial.outcome.status in ("ok", "timeout") for trial in self._trials)
        return min(max(self.hung_after_s, self.left_s / 2), most_s) if has_comparison else most_s

    def note(self, trial: Trial, *, was_overdue: bool) -> None:
        """After a hang that used up the budget, the other settings still get a little time."""
        if _has_hung(trial):
            self._hung_s += trial.duration_s
        if was_overdue and trial.purpose != UNFINISHED and self._end_s == self._budget_s:
            self._end_s = min(max(self._end_s, self.elapsed_s + self.slack_s), self._budget_s + 2 * self.slack_s)


def _has_hung(trial: Trial) -> bool:
    return trial.outcome.status == "timeout" and trial.purpose != CUT


def busy_s(trials: Sequence[Trial]) -> float:
    """The time that the trials took. Those that workers ran at the same time count once."""
    total_s, until = sum(trial.duration_s for trial in trials if not trial.host), -math.inf
    for start, end in sorted((t.started_at, t.started_at + t.duration_s) for t in trials if t.host):
        total_s, until = total_s + max(end - max(start, until), 0), max(until, end)
    return total_s
