"""A campaign's report as one HTML page. Each section is a template, and is left out where it has nothing to show."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from unicorn.questions.exhibits.controls import Controls
from unicorn.questions.exhibits.focus import leading_answer, named_causes
from unicorn.questions.exhibits.gathering import Exhibits
from unicorn.report import plots, provenance
from unicorn.report.conclusions import conclusion, conclusions_of, reuse_blocks
from unicorn.report.drawing import cited_paths, draw, draw_narrow, excerpt
from unicorn.report.flame_graph import flame_graph
from unicorn.report.notation import Notation
from unicorn.report.overview import overview
from unicorn.report.page import render_conclusions, render_page
from unicorn.report.printable import printable
from unicorn.report.sharing import shared, shared_trials
from unicorn.report.trial_table import trial_table
from unicorn.results import Answer, Graph, Result
from unicorn.store.trial import Trial


def render_answers(answers: Sequence[Answer], graph: Graph | None = None) -> str:
    """A page of answers alone, which needs no runs. The graph's nodes give the units."""
    return render_conclusions(conclusions_of(answers, Notation.of(graph)))


def render_html(
    result: Result, exhibits: Exhibits, trials: Sequence[Trial] = (), environment: Mapping[str, str] | None = None
) -> str:
    """A table of past runs has no `trials` and no `environment`."""
    dataset, query = exhibits.dataset, exhibits.dataset.query
    unmasked, result, trials = result, shared(result, query), shared_trials(trials, query)
    notation = Notation.of(result.graph, query)
    opening, conclusions = overview(result, query), conclusions_of(result.answers, notation)
    paths = cited_paths(conclusions)
    part = excerpt(result.graph, paths)
    lead = leading_answer(result.answers)
    causes = [
        *(c for name in query.objectives for c in named_causes(result, name)),
        *(e.option for e in exhibits.effects),
    ]
    records = {} if dataset.is_table else exhibits.records
    return render_page(
        "report.html.jinja",
        f"{query.path.name}: {opening.headline}",
        styles=["report.css"],
        scripts=["report.js"],
        result=result,
        query=query,
        notation=notation,
        is_table=dataset.is_table,
        has_model=query.needs_model or not dataset.is_table,
        has_drift=dataset.drift is not None,
        overview=opening,
        conclusions=conclusions,
        front_charts=partial(plots.front_charts, dataset=dataset, notation=notation),
        reuse=reuse_blocks(result),
        drawing=draw(result.graph),
        excerpt=None if part is result.graph else draw(part),
        narrow=draw_narrow(part),
        lead=result.answers.index(lead) + 1 if lead else 0,
        cited={edge for path in paths for edge in pairwise(path)},
        effects=[plots.effect_chart(effect, notation) for effect in exhibits.effects],
        pairs=[plots.pair_chart(pair, notation) for pair in exhibits.pairs],
        comparisons=list(plots.comparison_charts(unmasked, dataset, notation)),  # which finds runs by their values
        flame_graph=flame_graph(unmasked, trials, query),  # and so does this
        controls=exhibits.controls,
        predictions=exhibits.controls and _what_if_data(exhibits.controls, notation),
        progress=[plots.progress_chart(dataset, name, runs, notation) for name, runs in records.items()],
        failures=exhibits.failures and conclusion(shared(exhibits.failures, query), notation),
        mishaps=provenance.mishaps(trials),
        noise=[plots.noise_sentence(scatter, notation) for scatter in exhibits.scatters],
        repeats=[plots.noise_chart(dataset, one, notation) for one in exhibits.scatters if one.is_noisy],
        trials=trial_table(dataset, trials, causes, [path[-2] for path in paths], notation),
        origin=provenance.facts(dataset, trials, environment or {}),
        command=provenance.command(query),
        outline=provenance.outline(query),
    )


def _what_if_data(controls: Controls, notation: Notation) -> dict[str, Any]:
    """Words and figures that `report.js` only has to look up."""

    def prediction(name: str, value: float, low: float, high: float) -> list[str | float] | None:
        if not math.isfinite(value):
            return None
        written = notation.figure(name, value, (low, high))
        return [printable(written.value), printable(written.interval), *(float(f"{n:.4g}") for n in (value, low, high))]

    numbers = {remark: number for number, remark in enumerate(dict.fromkeys(controls.remarks))}
    return {
        "levels": [[printable(notation.setting(c.option, level)) for level in c.levels] for c in controls.controls],
        "presets": list(controls.presets.values()),
        "predictions": [
            [prediction(name, *ends) for ends in zip(*band, strict=True)] for name, band in controls.predictions.items()
        ],
        "remarks": list(map(printable, numbers)),
        "remarkOf": [numbers[remark] for remark in controls.remarks],
    }
