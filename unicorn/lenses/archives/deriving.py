"""From records to a job: operations, their tree, and every value. Verifying an archive is doing this again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.lenses.archives.formulas import Column, Formula, Frame, Input
from unicorn.lenses.archives.functions import number, text
from unicorn.lenses.archives.job import NO_PARENT, ROOT, TEXT, Job, Operations
from unicorn.lenses.archives.linking import Timeline
from unicorn.lenses.archives.model import FROM_RECORDS, GROUPS, PER_SECOND, Model
from unicorn.lenses.archives.picking import NO_OBJECT, UNREADABLE, Picker

MOST_SETTINGS = 2000


def derive(model: Model, picked: Picker, settings: Mapping[str, str]) -> Job:
    """`settings` are added to those that the log gives."""
    job = Job.model_construct(
        units_per_second=PER_SECOND[model.log.time_unit],
        unexplained=picked.unexplained,
        records=picked.records,
        operations={},
    )
    frames = {name: _add_operations(job, model, name) for name in model.definitions if name not in GROUPS}
    timeline = Timeline(job.column("start"), job.column("end"))
    if cyclic := timeline.arrange(_parents(job, model, frames, timeline)):
        job.notes.append(f"Operations whose parents go in a cycle, and that stand under the root: {cyclic:,}.")
    if all(time is None for time in (*timeline.starts, *timeline.ends)):
        raise InputError(_about_no_operation(job, model))
    _complete(job, timeline, picked.cut_short)
    for name in GROUPS:
        job.add(name, _group(job, model, name, timeline))

    found = model.settings.values(frames[model.root])[0] if model.settings else None
    pairs = sorted(found.items())[:MOST_SETTINGS] if type(found) is dict else []
    job.settings = {key: written for key, value in pairs if (written := text(value)) is not None} | dict(settings)

    frames = {name: _frame(job, name, table.values) for name, table in job.operations.items()}
    for name, key, formula in model.order:
        convert = text if model.definitions[name][key].unit == TEXT else number
        job.operations[name].values[key] = list(map(convert, formula.values(frames[name])))
    return job


def _table(model: Model, name: str, description: str, *, is_parallel: bool = False) -> Operations:
    meanings = {key: definition.meaning() for key, definition in model.definitions[name].items()}
    return Operations(description=description, is_parallel=is_parallel, meanings=meanings)


def _add_operations(job: Job, model: Model, name: str) -> Frame:
    """Those of one kind, with the values that their records give. Returns the frame in which bare names are the key."""
    kind = model.operations[name]
    table = _table(model, name, kind.description, is_parallel=kind.parallel)
    keys: dict[tuple[str | None, ...], tuple[Any, ...]] = {} if kind.parent else {(): ()}  # as text, and as first read
    groups: dict[str, dict[tuple[str | None, ...], list[int]]] = {}
    for source in kind.records:
        records, groups[source] = job.records[source], defaultdict(list)
        for record in range(len(records.lines)):
            # Without a key, each record is an operation, and all are the root's.
            read = tuple(records.fields[field][record] for field in kind.key) or (record + 1,) * bool(kind.parent)
            if None not in (key := tuple(map(text, read))):
                keys.setdefault(key, read)
                groups[source][key].append(record)
        if keyless := len(records.lines) - sum(map(len, groups[source].values())):
            job.notes.append(f"Records of `{source}` that lack the key of a {name}, and are left out: {keyless:,}.")
    table.records = {source: [own[key] for key in keys] for source, own in groups.items()}
    table.parents = [NO_PARENT] * len(keys)
    job.add(name, table)
    frame = _frame(job, name, {field: [read[n] for read in keys.values()] for n, field in enumerate(kind.key)})
    for field in FROM_RECORDS:
        formula = model.definitions[name][field].formula
        found = formula.values(frame) if formula else [None] * len(keys)
        table.values[field] = list(map(number if field in ("start", "end") else text, found))
    table.values["id"] = [
        given or ".".join(map(str, key)) or "1" for given, key in zip(table.values["id"], keys, strict=True)
    ]
    return frame


def _frame(job: Job, kind: str, own: Mapping[str, Column]) -> Frame:
    table = job.operations[kind]

    def read(wanted: Input) -> Column:
        if wanted.scope in table.records:  # the first record's, where there are several
            column = job.records[wanted.scope].fields[wanted.name]
            return [column[group[0]] if group else None for group in table.records[wanted.scope]]
        return list(map(job.column(wanted.name).__getitem__, table.parents)) if wanted.scope else own[wanted.name]

    @cache
    def members(scope: str) -> tuple[Sequence[Sequence[int]], Callable[[str], Column]]:
        if scope in table.records:
            return table.records[scope], job.records[scope].fields.__getitem__
        groups = [job.related(operation, scope) for operation in job.numbers(kind)]
        return groups if scope == "children" else list(map(sorted, groups)), job.column  # `last` goes by the log

    return Frame(len(table.parents), read, members)


def _parents(job: Job, model: Model, frames: Mapping[str, Frame], timeline: Timeline) -> list[int]:
    def values(formula: Formula | None, kind: str) -> dict[int, Any]:
        found = formula.values(frames[kind]) if formula else [""] * frames[kind].size
        return dict(zip(job.numbers(kind), found, strict=True))

    parents = {ROOT: NO_PARENT}
    for name in frames:
        for link in model.operations[name].parent:
            own = {child: value for child, value in values(link.own, name).items() if child not in parents}
            unlike = values(link.unlike, name) if link.unlike else {}
            parents |= timeline.link(own, values(link.its, link.kind), link.within, unlike)
        if orphans := sum(child not in parents for child in job.numbers(name)):
            job.notes.append(
                f"Operations of the kind {name} whose parent is missing, and that stand under the root: {orphans:,}."
            )
    return [parents.get(child, ROOT) for child in range(len(timeline.starts))]


def _complete(job: Job, timeline: Timeline, cut_short: Sequence[str]) -> None:
    """Apply the rules for what the log leaves out, and note it."""
    # A time has a rule beside its formula exactly where the model reads it from the log.
    is_started, is_ended = (
        [table.meanings[key].rule is not None for table in job.operations.values() for _ in table.parents]
        for key in ("start", "end")
    )
    times = zip(is_started, timeline.starts, timeline.ends, strict=True)
    if unstarted := sum(is_due and start is None and end is not None for is_due, start, end in times):
        job.notes.append(f"Operations that end but have no readable start, so may have taken longer: {unstarted:,}.")
    if unfinished := timeline.complete(is_ended):
        job.notes.insert(
            0, f"Operations that never end, and count until their parent's end or the log's: {len(unfinished):,}."
        )
    job.is_partial = bool(cut_short) or (ROOT in unfinished if is_ended[ROOT] else bool(unfinished))
    if job.is_partial:
        job.notes.insert(
            0, f"The log is cut short{f', in {cut_short[0]}' if cut_short else ''}, so this archive is partial."
        )
    columns = {
        "start": timeline.starts,
        "end": timeline.ends,
        "status": timeline.statuses(job.column("status"), unfinished),
        "critical": [round(length / job.units_per_second, 9) for length in timeline.critical()],
    }
    for name, table in job.operations.items():
        rows = slice(job.numbers(name).start, job.numbers(name).stop)
        table.parents = timeline.parents[rows]
        for key, column in columns.items():
            if table.meanings[key].rule:
                pairs = enumerate(zip(table.values[key], column[rows], strict=True))
                table.by_rule[key] = [row for row, (given, final) in pairs if given != final]
            table.values[key] = column[rows]


def _group(job: Job, model: Model, name: str, timeline: Timeline) -> Operations:
    """A group's members are the operations that name it, but for those that run inside an ancestor that does."""
    names = job.column(name.strip("()"))
    groups: dict[str, list[int]] = defaultdict(list)
    for child in (child for child in timeline.order if names[child] is not None):
        alike = (ancestor for ancestor in timeline.ancestors(child) if names[ancestor] == names[child])
        # In format 1, an operation counted as inside its ancestors, whenever it ran.
        if not any(model.archive_format == 1 or timeline.is_inside(child, ancestor) for ancestor in alike):
            groups[names[child]].append(child)
    table = _table(model, name, GROUPS[name])
    table.parents, table.members, table.values["id"] = [ROOT] * len(groups), list(groups.values()), list(groups)
    return table


def _about_no_operation(job: Job, model: Model) -> str:
    message = f"The model {quoted(model.texts[0].name)} finds no operation with a time in the log."
    if not job.unexplained:
        return message
    shape = job.unexplained[0].shape
    message += f" A line that it leaves unexplained: {quoted(shape)}."
    if shape in (UNREADABLE, NO_OBJECT):
        message += " It reads one JSON object a line: not a list, not indented, and with LF or CRLF line ends."
    return message
