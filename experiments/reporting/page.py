"""Writes the benchmarks page. Its fixed text holds the method, and the figures that other scripts give."""

from __future__ import annotations

from pathlib import Path

import jinja2

from experiments import meter
from experiments.cache import Run
from experiments.reporting import plots, tables
from experiments.reporting.scores import Selection
from experiments.tasks import debugging, growth, tuning, wide


def write_page(page: Path, cached: list[Run]) -> None:
    runs = Selection(tuple(cached))
    files = {task: Path(page.stem) / f"{task}.svg" for task in tables.PEERS}
    drawn = {task: file.as_posix() for task, file in files.items() if plots.draw(runs, task, page.parent / file)}
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    text = templates.get_template("benchmarks.md.jinja").render(
        runs=runs,
        tables=tables,
        plots=drawn,
        tuning=tuning,
        debugging=debugging,
        growth=growth,
        wide=wide,
        meter=meter,
        hardware=sorted({run.hardware for run in cached}),
        libraries=sorted({f"{name} {version}" for run in cached for name, version in run.libraries.items()}),
    )
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(text, encoding="utf-8")
