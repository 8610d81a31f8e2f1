"""A job for the causal engine: its phases and metrics as readings, after each trial or from a folder of archives."""

from __future__ import annotations

import re
import zipfile
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from unicorn.data.tables.records import table_of
from unicorn.data.tables.table import Table
from unicorn.errors import InputError
from unicorn.lenses.archives.container import read_job, stored_job
from unicorn.lenses.archives.job import PHASE, ROOT, Job
from unicorn.lenses.archives.loader import load_model
from unicorn.lenses.archives.logs import open_logs
from unicorn.measure.readers import Fill, Reader, files_left
from unicorn.query.systems import CommandSystem

MOST_PHASES = 40  # the longest
UNSET = "default"


def readings_of(job: Job) -> dict[str, float]:
    root = job.locate(ROOT)[0]
    readings = {f"{root}.{name}": value for name, (value, _) in job.metrics(ROOT).items() if name != "critical"}
    phases: dict[str, float] = defaultdict(float)
    for name, duration_s in zip(*(job.operations[PHASE].values[key] for key in ("id", "duration")), strict=True):
        phases["phase." + re.sub(r"[^\w.:-]+", "_", str(name)).strip("_")[:60]] += duration_s or 0
    return readings | {name: phases[name] for name in sorted(phases, key=lambda name: -phases[name])[:MOST_PHASES]}


def reader(system: CommandSystem) -> Reader:
    assert system.archive is not None
    model, pattern = load_model(system.archive.model, system.folder), system.archive.log

    def read(fill: Fill) -> dict[str, float]:
        job = read_job(model, open_logs(files_left(system.folder, fill(pattern)), model.format), {})
        if job.is_partial:
            raise InputError(job.notes[0])
        return readings_of(job)

    return read


def table(folder: Path, named: Collection[str]) -> Table:
    """One row an archive. Of the many settings, it has those that are `named` or, with no names, those that differ."""
    rows, whole = {}, set()  # those with all their phases, in which any other took no time
    for path in (path for path in sorted(folder.iterdir()) if path.is_file() and zipfile.is_zipfile(path)):
        job = stored_job(path)
        status = "ok" if job.value(ROOT, "status") == "ok" and not job.is_partial else "failed"
        rows[path.name] = job.settings, readings_of(job) | {"status": status}
        if not job.is_partial and len(job.numbers(PHASE)) <= MOST_PHASES:
            whole.add(path.name)
    if not rows:
        raise InputError(f"{folder} holds no archive. `unicorn archive build` makes one from a log.")
    values = {
        name: {own.get(name) for own, _ in rows.values()} for name in {n for own, _ in rows.values() for n in own}
    }
    kept = sorted(name for name in values if (name in named if named else 1 < len(values[name]) < len(rows)))
    phases = sorted({name for _, readings in rows.values() for name in readings if name.startswith("phase.")})
    records = (
        (file, {name: own.get(name, UNSET) for name in kept} | dict.fromkeys(phases * (file in whole), 0) | readings)
        for file, (own, readings) in rows.items()
    )
    return table_of(folder, records)
