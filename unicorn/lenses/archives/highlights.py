"""What stands out in a job."""

from __future__ import annotations

from dataclasses import dataclass

from unicorn.lenses.archives.job import NO_PARENT, PHASE, ROOT, WORKER, Job

STRAGGLING = 2.0  # times the median of its like
NOTABLE = 0.01  # of the whole job


@dataclass(frozen=True)
class Highlights:
    """Each is a list of operations, the most notable first."""

    stages: list[tuple[int, int | None]]  # each with its slowest task; the phases, where no operation holds tasks
    tasks: list[int]  # parallel operations, or else the innermost ones
    phases: list[int]
    critical: list[int]  # the innermost operations on the critical path
    stragglers: list[int]
    skewed: list[tuple[int, str]]  # with the name of the skew
    workers: list[int]  # the idlest first
    gaps: list[int]  # with time that no child accounts for

    @classmethod
    def of(cls, job: Job) -> Highlights:
        duration, critical, lag, gap = (
            [value or 0 for value in job.column(name)] for name in ("duration", "critical", "lag", "unaccounted")
        )
        in_tree, least_s = range(job.offsets[WORKER]), NOTABLE * duration[ROOT]
        # Only what a straggler takes beyond its like could be saved.
        excess = {n: duration[n] * (1 - 1 / lag[n]) for n in in_tree if lag[n] >= STRAGGLING}
        skews = [
            (skew, number, name)
            for kind, table in job.operations.items()
            for name, column in table.values.items()
            if name.endswith("_skew") and table.meanings[name].unit == "x"
            for number, skew in zip(job.numbers(kind), column, strict=True)
            if skew and skew >= STRAGGLING and duration[number] > least_s
        ]
        phases = sorted(job.numbers(PHASE), key=lambda n: -duration[n])
        parallel = {n for kind, table in job.operations.items() if table.is_parallel for n in job.numbers(kind)}
        tasks = parallel or {n for n in in_tree[1:] if not job.children[n]}
        holding = {job.locate(parent)[0] for parent in {job.parents[n] for n in parallel} - {ROOT, NO_PARENT}}
        stages = sorted((n for kind in holding for n in job.numbers(kind)), key=lambda n: (-duration[n], n)) or phases

        def slowest_in(stage: int) -> int | None:
            inside = [n for n in job.related(stage, "children") if duration[n] and (n in parallel or not holding)]
            # The only member of a phase is that phase again.
            return max(inside, key=duration.__getitem__) if inside[1:] or parallel & {*inside} else None

        return cls(
            stages=[(n, slowest_in(n)) for n in stages if duration[n]],
            tasks=sorted((n for n in tasks if duration[n]), key=lambda n: (-duration[n], n)),
            phases=phases,
            critical=sorted(
                (n for n in in_tree if critical[n] and not any(critical[child] for child in job.children[n])),
                key=lambda n: -critical[n],
            ),
            stragglers=sorted((n for n in excess if excess[n] > least_s / 10), key=lambda n: -excess[n]),
            skewed=[(number, name) for _, number, name in sorted(skews, reverse=True)],
            workers=sorted(job.numbers(WORKER), key=lambda n: -(job.value(n, "idle") or 0)),
            gaps=sorted((n for n in in_tree if gap[n] > least_s and job.children[n]), key=lambda n: -gap[n]),
        )
