"""A run's stacks as its readings."""

from __future__ import annotations

from dataclasses import replace

from unicorn.measure.adapter import Outcome
from unicorn.measure.profiling.stacks import Frame, Owner, Stacks, call_tree, self_times
from unicorn.query.builtin_readings import CORE_WAIT_TIME, FUNCTION_PREFIX, GC_TIME, RUNNING_TIME, WALL_TIME_PARTS

# The share of a run that makes a function an event. Each one raises the bar, so that they stay few.
FIRST_SHARE, SHARE_STEP = 0.02, 0.01


class FunctionEvents:
    """A function that has become an event is one in every later run."""

    def __init__(self) -> None:
        self._functions: list[str] = []

    def added(self, outcome: Outcome, stacks: Stacks) -> Outcome:
        times, whole_s = self_times(stacks), undisturbed_s(outcome)
        for function, seconds in times.items():
            least_s = whole_s * (FIRST_SHARE + SHARE_STEP * len(self._functions))
            if seconds > least_s and function not in self._functions:
                self._functions.append(function)
        readings = {FUNCTION_PREFIX + function: times.get(function, 0.0) for function in self._functions}
        if outcome.readings.get(GC_TIME):
            paused_s = built_in_s(outcome, RUNNING_TIME) - running_s(outcome)
            stacks = {**stacks, (Frame("GC pauses", Owner.RUNTIME),): paused_s}
        calls = call_tree(stacks, max(built_in_s(outcome, RUNNING_TIME), sum(stacks.values())))
        return replace(outcome.with_times(readings), calls=calls)


def duration_s(outcome: Outcome) -> float:
    """By Unicorn's clock, since the program may print a `wall_time` of its own."""
    return built_in_s(outcome, *WALL_TIME_PARTS) or built_in_s(outcome, "wall_time")  # a timeout has no parts


def undisturbed_s(outcome: Outcome) -> float:
    return duration_s(outcome) - built_in_s(outcome, CORE_WAIT_TIME)


def running_s(outcome: Outcome) -> float:
    """The wall time that samples of the CPU divide among themselves. A JVM's pauses hold some waiting for a core."""
    ready_s = built_in_s(outcome, RUNNING_TIME, CORE_WAIT_TIME)
    return ready_s and built_in_s(outcome, RUNNING_TIME) * max(1 - outcome.readings.get(GC_TIME, 0.0) / ready_s, 0.0)


def built_in_s(outcome: Outcome, *names: str) -> float:
    return sum(outcome.readings.get(name, 0.0) for name in names if name not in outcome.units)
