"""The time after which a trial's measured run is cut.

Unlike a timeout it holds for that run alone: hooks, warm-ups and a server's start say nothing of the objective. It is
a context variable, so that it passes through the adapters that wrap others.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unicorn.measure.adapter import Outcome

_cut_s: ContextVar[float] = ContextVar("cut_s", default=math.inf)


@contextmanager
def cutting_after(seconds: float) -> Iterator[None]:
    token = _cut_s.set(seconds)
    try:
        yield
    finally:
        _cut_s.reset(token)


def deadline_s(timeout_s: float | None) -> float | None:
    """The system's timeout or the cut, whichever comes first."""
    return _cut_s.get() if _cut_s.get() < (timeout_s or math.inf) else timeout_s


def with_cut_named(outcome: Outcome, timeout_s: float | None) -> Outcome:
    """Of a run that was given `deadline_s(timeout_s)`."""
    if outcome.status != "timeout" or deadline_s(timeout_s) == timeout_s:
        return outcome
    detail = f"The run was cut after {_cut_s.get():.3g} s, since it was too slow to matter."
    return replace(outcome, detail=detail, was_cut=True)
