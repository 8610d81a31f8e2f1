"""A job, the fit of its model, and the difference between two runs, in words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from unicorn.lenses.archives.findings import ArchiveDiff, Parting, Verification
from unicorn.lenses.archives.highlights import STRAGGLING, Highlights
from unicorn.lenses.archives.job import PHASE, ROOT, Job
from unicorn.report.blocks import Block, Change, Conclusion, Diff, Statements
from unicorn.report.notation import count, percent, quantity, significant
from unicorn.report.printable import shortened

MOST_LISTED = 5
MOST_CHECKED = 20
MOST_SETTINGS = 15
NOTABLY_IDLE = 0.1  # of the job

Words: TypeAlias = list[str | int]  # a number stands for that operation's title


def glance(job: Job, found: Highlights) -> list[Words]:
    """The headline with the slowest stage, then the slowest task, then the time in which nothing ran."""
    status, whole_s = job.value(ROOT, "status"), job.value(ROOT, "duration") or 0
    took = {
        "ok": "It took",
        "unfinished": "The log covers",
        "failed": "It failed after",
        "killed": "It was killed after",
    }
    headline: Words = [f"{took.get(status, f'It ended as {status} after')} {_time(whole_s)}."]
    lines = [headline]
    if _has_holes(job):
        headline.append(" Part of its log is missing, so the figures below cover only what is left.")
    elif found.stages:
        stage, kind = found.stages[0][0], stage_kind(job, found)
        named = job.value(stage, "id") if kind == "phase" else stage
        headline += [f" The slowest {kind} is ", named, f", at {_share(job, stage, 'duration')}."]
    if found.tasks:
        lines.append(_slowest_task(job, found))
    if job.children[ROOT] and not _has_holes(job) and (job.value(ROOT, "unaccounted") or 0) > NOTABLY_IDLE * whole_s:
        kind, *others = {job.locate(child)[0] for child in job.children[ROOT]}
        lines.append([f"For {_share(job, ROOT, 'unaccounted')}, {'nothing' if others else f'no {kind}'} was running."])
    return lines


def stage_kind(job: Job, found: Highlights) -> str:
    return job.locate(found.stages[0][0])[0].strip("()") if found.stages else "stage"


def job_conclusion(job: Job, found: Highlights) -> Conclusion:
    def named(number: int) -> str:
        return job.value(number, "id") if number in job.numbers(PHASE) else job.title(number)

    lists = {
        f"Each {stage_kind(job, found)}, the slowest first": [
            (named(n), _stage(job, n, task)) for n, task in found.stages
        ],
        "Phases": [(named(n), _share(job, n, "duration")) for n in found.phases if stage_kind(job, found) != "phase"],
        "On the critical path": [(job.title(n), _share(job, n, "critical")) for n in found.critical],
        "Stragglers": [
            (job.title(n), f"{_time(job.value(n, 'duration'))}, {significant(job.value(n, 'lag'))} times the median")
            for n in found.stragglers
        ],
        "Time outside its inner operations": [(job.title(n), _share(job, n, "unaccounted")) for n in found.gaps],
        "Idle workers": [(job.title(n), _share(job, n, "idle")) for n in found.workers],
    }
    if _has_holes(job):
        del lists["Time outside its inner operations"], lists["Idle workers"]
    sizes = [count(len(table.parents), kind) for kind, table in list(job.operations.items())[1:-2] if table.parents]
    headline, *more = (
        "".join(word if isinstance(word, str) else job.title(word) for word in line) for line in glance(job, found)
    )
    return Conclusion(
        job.title(ROOT),
        not job.is_partial,
        headline,
        "\n".join([*more, *[f"It has {', '.join(sizes)}."] * bool(sizes)]),
        tuple(Statements.first(title, rows, MOST_LISTED) for title, rows in lists.items() if rows),
        tuple(job.notes),
    )


def check_conclusion(job: Job, logs: Sequence[str]) -> Conclusion:
    lines = [(f"{kind.count:,}", f"{kind.shape}  (first at {logs[kind.log]}:{kind.line})") for kind in job.unexplained]
    gaps = [(job.title(n), _share(job, n, "unaccounted")) for n in Highlights.of(job).gaps]
    unused = [(name, "matched no line") for name, records in job.records.items() if not records.lines]
    lists = {"Unexplained lines": lines, "Time outside its inner operations": gaps, "Records": unused}
    total = sum(kind.count for kind in job.unexplained)
    return Conclusion(
        job.title(ROOT),
        not total,
        f"The model leaves {count(total, 'line')} unexplained." if total else "The model explains every line.",
        f"It finds {count(sum(len(t.parents) for t in list(job.operations.values())[:-2]), 'operation')}.",
        tuple(Statements.first(title, rows, MOST_CHECKED) for title, rows in lists.items() if rows),
        tuple(job.notes),
    )


def verification_conclusion(name: str, found: Verification) -> Conclusion:
    if not found.passed:
        problems = Statements("Problems", tuple((f"{n}.", problem) for n, problem in enumerate(found.problems, 1)))
        return Conclusion(name, False, "The archive fails verification.", "", (problems,))
    caveats = ("The archive is partial: its log was cut short.",) * found.is_partial
    return Conclusion(name, True, f"All {found.values:,} values derive again.", f"Seal: {found.seal}", (), caveats)


def diff_conclusion(names: str, found: ArchiveDiff) -> Conclusion:
    parts = [(_place(part), f"{_time(part.before_s)} -> {_time(part.after_s)}") for part in found.parts]
    metrics = [(m.name, f"{_amount(m.before, m.unit)} -> {_amount(m.after, m.unit)}") for m in found.metrics]
    settings = tuple(
        Change(name, *(shortened(value, 60) if value is not None else "unset" for value in values))
        for name, values in sorted(found.settings.items(), key=lambda pair: max(len(value or "") for value in pair[1]))
    )
    blocks: tuple[Block, ...] = (
        *[Statements.first("Parts that differ", parts, 2 * MOST_LISTED)] * bool(parts),
        *[Statements.first("In the first of them" if parts else "Metrics", metrics, 2 * MOST_LISTED)] * bool(metrics),
        *[Diff(f"Settings that differ ({len(settings)})", settings[:MOST_SETTINGS])] * bool(settings),
    )
    headline = f"The runs part most in {_place(found.parts[0])}." if parts else "No part differs by 1% of the job."
    return Conclusion(
        names,
        bool(parts),
        headline,
        f"{_time(found.before_s)} -> {_time(found.after_s)} in all.",
        blocks,
        found.caveats,
    )


def _has_holes(job: Job) -> bool:
    """Its log reaches the end but lacks a part, which would pass for time in which nothing ran."""
    return job.is_partial and job.value(ROOT, "status") != "unfinished"


def _slowest_task(job: Job, found: Highlights) -> Words:
    task, stages = found.tasks[0], [stage for stage, _ in found.stages]
    kind, lag, worker, parent = (
        job.locate(task)[0],
        job.value(task, "lag"),
        job.value(task, "worker"),
        job.parents[task],
    )
    words: Words = [f"The slowest {'task' if job.operations[kind].is_parallel else f'innermost {kind}'} is ", task]
    if parent in stages:
        is_named = parent == stages[0] and not _has_holes(job)
        words += [f" in that {stage_kind(job, found)}"] if is_named else [" in ", parent]
    where = f", on worker {worker}" * (worker is not None)
    behind = f", {significant(lag)} times the median" if lag and lag >= STRAGGLING else ""
    return [*words, f"{where}: {_time(job.value(task, 'duration'))}{behind}."]


def _stage(job: Job, stage: int, task: int | None) -> str:
    slowest = "" if task is None else f"; slowest: {job.title(task)}, {_time(job.value(task, 'duration'))}"
    return _share(job, stage, "duration") + slowest


def _share(job: Job, number: int, name: str) -> str:
    part_s, whole_s = job.value(number, name) or 0, job.value(ROOT, "duration")
    return f"{_time(part_s)} ({percent(part_s / whole_s)})" if whole_s else _time(part_s)


def _place(part: Parting) -> str:
    return " > ".join(part.path) or "the whole job"


def _time(seconds: float | None) -> str:
    return "absent" if seconds is None else quantity(seconds, "s")


def _amount(value: float, unit: str) -> str:
    return f"{value:,.0f}" if unit == "count" else quantity(value, unit)
