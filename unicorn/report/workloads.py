"""The gain on each workload, and where the workloads conflict, in words."""

from __future__ import annotations

from unicorn.report.blocks import Block, Statements
from unicorn.report.notation import Notation, basis, percent
from unicorn.results import Conflict, FixAnswer, OptimumAnswer, WorkloadGain

_NO_CONFLICT = ("no option", "No conflict stands out from the noise.")


def workload_blocks(answer: FixAnswer | OptimumAnswer, notation: Notation) -> list[Block]:
    if not answer.workloads:
        return []
    is_changed = answer.before.configuration != answer.after.configuration
    gains = [(each.workload, _gain(each, notation, is_changed=is_changed)) for each in answer.workloads]
    conflicts = [(each.option, _conflict(each, notation)) for each in answer.conflicts]
    return [
        Statements(f"{'The gain on each' if is_changed else 'Each'} workload, with 95% intervals", gains, True),
        Statements("Where the workloads conflict (estimated)", conflicts or [_NO_CONFLICT], bool(conflicts)),
    ]


def _gain(each: WorkloadGain, notation: Notation, *, is_changed: bool) -> str:
    sides = (each.before, each.after) if is_changed else (each.after,)
    figures = [side and notation.estimate(each.reading, side) for side in sides]
    if each.gain is None:
        said = (f"{figure.value} ({figure.interval})" if figure else "no good run" for figure in figures)
        return f"{each.reading} {' to '.join(said)}"
    gain, low, high = map(percent, (each.gain.value, *each.gain.interval))
    values = " to ".join(figure.value for figure in figures if figure)
    return f"{gain} ({low} to {high}): {each.reading} {values}, {basis(each.gain)}"


def _conflict(conflict: Conflict, notation: Notation) -> str:
    wishes = (f"{notation.setting(conflict.option, value)} for {name}" for name, value in conflict.best.items())
    return f"{conflict.reading} is best at {', and at '.join(wishes)}"
