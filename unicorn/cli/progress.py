"""A campaign's progress on standard error: one live line on a terminal, otherwise a line a trial."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from textwrap import indent

from rich.live import Live
from rich.spinner import Spinner

from unicorn.cli import streams
from unicorn.report.notation import Notation
from unicorn.report.text import plain
from unicorn.results import Progress
from unicorn.store.trial import CUT, UNFINISHED, VERIFY


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        streams.leave_closed_terminal()
        streams.tell(record.getMessage(), "yellow")


_NOTICES = _Notices()
_ABOUT_CUTS = "To wait for every trial, set `search: {cut_trials: false}`."


@contextmanager
def showing_progress(notation: Notation) -> Iterator[Callable[[Progress], None]]:
    logger = logging.getLogger("unicorn")
    logger.addHandler(_NOTICES)
    logger.setLevel(logging.INFO)
    if not streams.stderr.is_interactive:
        yield _Narrator(notation, streams.tell)
        return
    # Redrawing competes with the trials for a core, so it is rare.
    spinner = Spinner("line", plain("measuring the first trial"), speed=0.26)
    with Live(spinner, console=streams.stderr, refresh_per_second=2, transient=True, redirect_stdout=False):
        try:
            yield _Narrator(notation, lambda line: spinner.update(text=plain(line)))
        finally:
            streams.leave_closed_terminal()


class _Narrator:
    """Hands each trial's line to `show_trial`. A new question and the first failure get lines that stay."""

    def __init__(self, notation: Notation, show_trial: Callable[[str], None]) -> None:
        self._notation = notation
        self._show_trial = show_trial
        self._question = ""
        self._has_shown_failure = self._has_shown_cut = False
        self._first: tuple[int, float] | None = None  # the first trial seen, and when it ended

    def __call__(self, progress: Progress) -> None:
        streams.leave_closed_terminal()
        if progress.purpose == VERIFY:
            return
        if progress.question and progress.question != self._question:
            self._question = progress.question
            streams.tell(progress.question, "bold")
        self._show_trial(self._line(progress))
        if progress.purpose == CUT and not self._has_shown_cut:
            self._has_shown_cut = True
            streams.tell(f"Trial {progress.trial}: {progress.detail.splitlines()[0]} {_ABOUT_CUTS}")
        if progress.status != "ok" and progress.purpose not in (CUT, UNFINISHED) and not self._has_shown_failure:
            self._has_shown_failure = True
            streams.tell(f"Trial {progress.trial} is the first that went wrong ({progress.status}):", "yellow")
            streams.tell(indent(progress.detail.rstrip(), "  "))

    def _line(self, progress: Progress) -> str:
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
