"""An archive's values with their units, and any one of them traced down to log lines."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from unicorn.errors import InputError
from unicorn.io.hints import quoted, suggestion
from unicorn.lenses.archives.job import ROOT, TEXT, Job

MOST_MEMBERS = 3  # of an aggregate, that are followed
MOST_STEPS = 60


@dataclass
class Step:
    said: str
    source: tuple[int, int] | None = None  # a log and a line
    inputs: list[Step] = field(default_factory=list)

    def sources(self) -> set[tuple[int, int]]:
        return {self.source} if self.source else {source for step in self.inputs for source in step.sources()}


def whole_tree(job: Job, depth: int | None) -> dict[str, Any]:
    return _tree(job, ROOT, depth) | {"partial": job.is_partial, "notes": job.notes, "settings": job.settings}


def _tree(job: Job, number: int, depth: int | None) -> dict[str, Any]:
    start, origin = job.value(number, "start"), job.value(ROOT, "start")
    below = None if depth is None else depth - 1
    return {
        "type": job.locate(number)[0],
        **{key: job.value(number, key) for key in ("id", "name", "worker", "status")},
        "start_s": None if start is None or origin is None else (start - origin) / job.units_per_second,
        "duration_s": job.value(number, "duration"),
        "metrics": {name: {"value": value, "unit": unit} for name, (value, unit) in job.metrics(number).items()},
        "children": [] if depth == 0 else [_tree(job, child, below) for child in job.children[number]],
    }


def explain(job: Job, name: str, operation: str | None) -> Step:
    """`operation` is a kind and an id, as in `stage 3`. By default it is the root."""
    number = ROOT if operation is None else _find(job, operation)
    if name not in (meanings := job.operations[job.locate(number)[0]].meanings):
        raise InputError(f"{job.title(number)} has no value {quoted(name)}.{suggestion(name, meanings)}")
    return _step(job, number, name, set())


def _find(job: Job, operation: str) -> int:
    kinds, (kind, _, wanted) = {name.strip("()"): name for name in job.operations}, operation.partition(" ")
    if kind not in kinds:
        raise InputError(f"There is no kind of operation {quoted(kind)}.{suggestion(kind, kinds)}")
    if wanted not in (ids := job.operations[kinds[kind]].values["id"]):
        raise InputError(f"There is no {kind} {quoted(wanted)}. The first are: {', '.join(map(str, ids[:8]))}.")
    return job.offsets[kinds[kind]] + ids.index(wanted)


def _step(job: Job, number: int, name: str, seen: set[tuple[int, str]]) -> Step:
    kind, row = job.locate(number)
    table = job.operations[kind]
    meaning, value = table.meanings[name], job.value(number, name)
    step = Step(f"{name} of {job.title(number)} = {value}{'' if meaning.unit == TEXT else f' {meaning.unit}'}")
    if (number, name) in seen or len(seen) >= MOST_STEPS:
        return step
    seen.add((number, name))
    step.said += f"\n{meaning.description} From: {(derivation := table.derivation(name, row)).text}"
    for scope, key in derivation.inputs:
        if scope in table.records or (not scope and key not in table.meanings):
            for of in [scope] if scope else table.records:
                step.inputs += [_field(job, of, record, key) for record in table.records[of][row][:MOST_MEMBERS]]
            continue
        members = [n for n in job.related(number, scope) if (key or "id") in job.operations[job.locate(n)[0]].meanings]
        step.inputs += [_step(job, member, key or "id", seen) for member in members[:MOST_MEMBERS]]
        if len(members) > MOST_MEMBERS:
            step.inputs.append(Step(f"and {len(members) - MOST_MEMBERS:,} more of {scope}"))
    return step


def _field(job: Job, kind: str, record: int, name: str) -> Step:
    records = job.records[kind]
    said = (
        f"{kind}.{name} = {records.fields[name][record]!s:.200}\nFrom: {records.formulas.get(name)}"
        if name in records.fields
        else kind
    )
    return Step(said, (records.logs[record], records.lines[record]))
