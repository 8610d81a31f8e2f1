"""What IPython shows beside a result's page: its progress, and its text."""

from __future__ import annotations

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

from unicorn.query.spec import Query
from unicorn.report.notation import Notation
from unicorn.report.progress import ProgressLine
from unicorn.report.text import answer_summary, summary
from unicorn.results import Answer, Progress, Result

_COLUMNS = 110


def as_text(shown: Result | Answer) -> str:
    text = io.StringIO()
    console = Console(file=text, width=_COLUMNS, force_jupyter=False, color_system=None)
    console.print(summary(shown) if isinstance(shown, Result) else answer_summary(shown))
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


@contextmanager
def showing_progress(
    query: Query, on_progress: Callable[[Progress], None] | None
) -> Iterator[Callable[[Progress], None] | None]:
    """The caller's own callback or else, in a notebook, one that keeps a line up to date until the end."""
    ipython = sys.modules.get("IPython")
    if on_progress or ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        yield on_progress
        return
    line = ProgressLine(Notation.of(query=query))
    shown = ipython.display.display({"text/plain": "measuring the first trial"}, raw=True, display_id=True)
    try:
        yield lambda progress: shown.update({"text/plain": line(progress)}, raw=True)
    finally:
        shown.update({"text/plain": ""}, raw=True)
