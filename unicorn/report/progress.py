"""A campaign's progress as one line, for a terminal or a notebook."""

from __future__ import annotations

import time

from unicorn.report.notation import Notation
from unicorn.results import Progress
from unicorn.store.trial import CUT


class ProgressLine:
    def __init__(self, notation: Notation) -> None:
        self._notation = notation
        self._first: tuple[int, float] | None = None  # the first trial seen, and when it ended

    def __call__(self, progress: Progress) -> str:
        outcome = "too slow to matter" if progress.purpose == CUT else progress.status
        if progress.status == "ok":
            outcome = ", ".join(self._reading(name, progress) for name in progress.readings)
        line = f"trial {progress.trial:>{len(str(progress.budget))}}/{progress.budget}  {progress.purpose:<8} {outcome}"
        cause = f"leading cause: {progress.leading_cause}" if progress.leading_cause else ""
        return "  ".join(filter(None, (line, self._time_left(progress), cause)))

    def _time_left(self, progress: Progress) -> str:
        """At the pace so far, if the whole budget is used."""
        first_trial, first_s = self._first = self._first or (progress.trial, time.monotonic())
        if not first_trial < progress.trial < progress.budget:
            return ""
        pace_s = (time.monotonic() - first_s) / (progress.trial - first_trial)
        minutes, seconds = divmod(round(pace_s * (progress.budget - progress.trial)), 60)
        return f"{minutes // 60}h{minutes % 60:02}m left" if minutes >= 60 else f"{minutes}:{seconds:02} left"

    def _reading(self, name: str, progress: Progress) -> str:
        now = f"{name} {self._notation.quantity(name, progress.readings[name])}"
        if name not in progress.best:
            return now
        return f"{now} (best run {self._notation.quantity(name, progress.best[name])})"
