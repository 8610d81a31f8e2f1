"""An archive's page. It carries the job's values, packed, and `job.js` draws from them."""

from __future__ import annotations

import base64
import json
import zlib
from itertools import chain
from typing import Any

from unicorn.lenses.archives.container import Archive
from unicorn.lenses.archives.highlights import Highlights
from unicorn.lenses.archives.job import ROOT, Job
from unicorn.lenses.archives.masking import LogMask
from unicorn.report.jobs import glance, stage_kind
from unicorn.report.page import render_page

MOST_QUOTED = 3000  # lines of the log
QUOTED_BYTES = 4000  # of each
MOST_LISTED = 5


def render_job(archive: Archive, job: Job) -> str:
    found, manifest = Highlights.of(job), archive.manifest
    mask = LogMask()  # not every version masked what it archived
    settings = mask.tree(job.settings)
    records = {kind: dict(own) | {"fields": mask.tree(own.fields)} for kind, own in job.records.items()}
    tables = {kind: dict(own) | {"values": mask.tree(own.values)} for kind, own in job.operations.items()}
    lines = archive.lines(_sources(job, found), QUOTED_BYTES)
    data: dict[str, Any] = {
        "unitsPerSecond": job.units_per_second,
        "operations": list(tables.items()),
        "records": list(records.items()),
        "logs": [log.name for log in manifest.logs],
        "lines": {f"{log}:{line}": text for (log, line), text in lines.items()},
        "highlights": {name: listed[:MOST_LISTED] for name, listed in vars(found).items()} | {"stages": found.stages},
    }
    # A number too large for a float may stand in a record's field, and JavaScript reads no `Infinity`.
    text = json.dumps(data, default=dict, separators=(",", ":"))
    if "Infinity" in text:
        text = json.dumps(json.loads(text, parse_constant=lambda _: None), separators=(",", ":"))
    return render_page(
        "job.html.jinja",
        job.title(ROOT),
        styles=["job.css"],
        scripts=["job.js", "timeline.js"],
        title_of=job.title,
        glance=glance(job, found),
        stage_kind=stage_kind(job, found) if found.stages else None,
        notes=job.notes,
        manifest=manifest,
        settings=settings,
        packed=base64.b64encode(zlib.compress(text.encode(), 3)).decode(),
    )


def _sources(job: Job, found: Highlights) -> set[tuple[int, int]]:
    """The lines behind what stands out, then behind the outer operations, as far as there is room."""
    lines: set[tuple[int, int]] = set()
    for number in chain([ROOT], found.tasks[:1], found.stragglers[:200], found.critical[:200], range(len(job.parents))):
        kind, row = job.locate(number)
        for name, groups in job.operations[kind].records.items():
            lines.update(
                (job.records[name].logs[record], job.records[name].lines[record]) for record in groups[row][:5]
            )
        if len(lines) >= MOST_QUOTED:
            break
    return lines
