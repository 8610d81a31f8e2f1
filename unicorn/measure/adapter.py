"""What the campaign needs from a system."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol, TypeAlias

from unicorn.query.space import Config

Status: TypeAlias = Literal["ok", "failed", "timeout", "invalid"]


@dataclass(frozen=True)
class Outcome:
    """One measured run. Readings are finite; after a timeout they are lower bounds."""

    status: Status
    readings: Mapping[str, float] = field(default_factory=dict)
    detail: str = ""  # why the run is not ok, with the end of its standard error
    units: Mapping[str, str] = field(default_factory=dict)  # of each reading that the program printed with one


class Adapter(Protocol):
    """Measures one system. A run that goes wrong is an outcome; only a system that cannot start raises."""

    def measure(self, config: Config) -> Outcome: ...

    def close(self) -> None:
        """Release everything that the adapter started or created."""


def after_warm_up(run: Callable[[Config], Outcome], config: Config, discarded: int) -> Outcome:
    for _ in range(discarded):
        if (outcome := run(config)).status != "ok":
            return replace(outcome, detail=f"In a warm-up run: {outcome.detail}")
    return run(config)
