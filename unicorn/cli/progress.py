"""A campaign's progress on standard error: one live line on a terminal, otherwise a line a trial."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from textwrap import indent

from rich.live import Live
from rich.spinner import Spinner

from unicorn.cli import streams
from unicorn.report.notation import Notation
from unicorn.report.progress import ProgressLine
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
        self._line = ProgressLine(notation)
        self._show_trial = show_trial
        self._question = ""
        self._has_shown_failure = self._has_shown_cut = False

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
