"""What the campaign needs from a system."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol, TypeAlias

from unicorn.measure.cutting import cutting_after
from unicorn.query.space import Config

Status: TypeAlias = Literal["ok", "failed", "timeout", "invalid"]


class Call(NamedTuple):
    """A node of a call tree, which is listed depth first."""

    depth: int
    function: str
    seconds: float  # with those of the functions that it calls


@dataclass(frozen=True)
class Outcome:
    """One measured run. Readings are finite; after a timeout they are lower bounds."""

    status: Status
    readings: Mapping[str, float] = field(default_factory=dict)
    detail: str = ""  # why the run is not ok, with the end of its standard error
    units: Mapping[str, str] = field(default_factory=dict)  # of each reading that the program printed with one
    calls: tuple[Call, ...] = ()  # if the run was profiled
    was_cut: bool = False  # this timeout came at the campaign's limit; once stored, the trial's purpose says so

    def with_times(self, seconds: Mapping[str, float]) -> Outcome:
        """The system's own readings win where a name is the same."""
        new = {name: value for name, value in seconds.items() if name not in self.readings}
        return replace(self, readings={**self.readings, **new}, units={**self.units, **dict.fromkeys(new, "s")})


class Adapter(Protocol):
    """Measures one system. A run that goes wrong is an outcome; only a system that cannot start raises."""

    def measure(self, config: Config) -> Outcome: ...

    def close(self) -> None:
        """Release everything that the adapter started or created."""


Run: TypeAlias = Callable[[Config], Outcome]


def after_warm_up(run: Run, config: Config, discarded: int, run_last: Run | None = None) -> Outcome:
    for _ in range(discarded):
        with cutting_after(math.inf):
            outcome = run(config)
        if outcome.status != "ok":
            return replace(outcome, detail=f"In a warm-up run: {outcome.detail}")
    return (run_last or run)(config)
