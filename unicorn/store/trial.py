"""One measured run, as it is stored."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from unicorn.measure.adapter import Outcome
from unicorn.query.space import Config

# Purposes of runs that are stored, and that no answer learns from.
VERIFY = "verify"  # on resuming, to see whether the system has changed
UNFINISHED = "unfinished"  # started so late that the time budget ended it, which says nothing of its settings

CUT = "cut"  # the purpose of a run that was too slow to matter; its status is `timeout`, but it is no failure


@dataclass(frozen=True)
class Trial:
    number: int  # from 1, in the order finished or, for a manual system, suggested
    config: Config
    outcome: Outcome
    purpose: str = "search"  # why it was run, such as start, search or confirm
    question: str = ""  # the question that asked for it
    started_at: float = 0.0  # seconds since the epoch
    duration_s: float = 0.0  # with warm-ups and hooks
    host: str = ""  # of the worker that ran it; empty without workers
    revision: int = 1  # of the system; each change to it begins the next


class State(StrEnum):
    """Of a suggested trial, until it is told. It can be told in any state."""

    AWAITED = "awaited"
    PASSED_OVER = "passed over"  # no plan waits for it, but it keeps its place in the budget
    LOST = "lost"


@dataclass(frozen=True)
class Suggested:
    """A trial that was handed to the user to measure."""

    number: int
    config: Config
    purpose: str
    question: str
    suggested_at: float  # seconds since the epoch
    state: str = State.AWAITED
