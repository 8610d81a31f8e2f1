"""One measured run, as it is stored."""

from __future__ import annotations

from dataclasses import dataclass

from unicorn.measure.adapter import Outcome
from unicorn.query.space import Config

# Purposes of runs that are stored, and that no answer learns from.
VERIFY = "verify"  # on resuming, to see whether the system has changed
UNFINISHED = "unfinished"  # started so late that the time budget ended it, which says nothing of its settings

CUT = "cut"  # the purpose of a run that was too slow to matter; its status is `timeout`, but it is no failure


@dataclass(frozen=True)
class Trial:
    number: int  # from 1, in the order finished
    config: Config
    outcome: Outcome
    purpose: str = "search"  # why it was run, such as start, search or confirm
    question: str = ""  # the question that asked for it
    started_at: float = 0.0  # seconds since the epoch
    duration_s: float = 0.0  # with warm-ups and hooks
    host: str = ""  # of the worker that ran it; empty without workers
    revision: int = 1  # of the system; each change to it begins the next
