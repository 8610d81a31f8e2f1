"""Publishes a result, and reports on a folder whether its campaign has ended, was killed or is running."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from unicorn.campaign.sources import readable_sources
from unicorn.data.dataset import Dataset
from unicorn.data.loading import load_dataset
from unicorn.errors import InputError
from unicorn.query.loader import with_templates
from unicorn.questions.evidence import Evidence
from unicorn.questions.exhibits.focus import sides_of
from unicorn.questions.exhibits.gathering import Exhibits, exhibits_of
from unicorn.questions.result import conclude_from, conclude_table, evidence_of
from unicorn.report import provenance
from unicorn.report.html import render_html
from unicorn.report.markdown import render_markdown
from unicorn.report.remedy import patch_for
from unicorn.report.sharing import restored, shared
from unicorn.results import REPORT_FILE, RESULT_FILE, Graph, Result
from unicorn.store.folder import output_path, write_output, write_patch
from unicorn.store.store import Store
from unicorn.store.trial import Trial

UNFINISHED = "The campaign has not ended: these are the answers so far, and they may change."
FROM_A_TABLE = "They are rows of a table; nothing was measured."
NO_GOOD_RUN = "No trial has ended well so far."


def publish(store: Store, result: Result, evidence: Evidence | Dataset, trials: Sequence[Trial] = ()) -> Result:
    """Writes `result.json` and `report.html`. Returns the result as written, without secrets."""
    published = shared(result, evidence.query)
    write_output(store.folder, RESULT_FILE, published.to_json() + "\n")
    write_patch(store.folder, patch_for(result, evidence.query))
    exhibits = Exhibits(evidence) if isinstance(evidence, Dataset) else exhibits_of(evidence, result)
    page = render_html(result, exhibits, trials, store.environment())
    write_output(store.folder, REPORT_FILE, page)
    return published


def rebuild_html(store: Store) -> Path:
    """Writes the report and nothing else."""
    while True:
        written, trials, dataset = _snapshot(store)
        with threadpool_limits(1):
            evidence = _evidence(dataset)
            result = _current(written, dataset, trials) or _so_far(store, dataset, evidence, trials)
            exhibits = exhibits_of(evidence, result) if evidence else Exhibits(dataset)
        page = render_html(result, exhibits, trials, store.environment())
        if written_result(store) == written:  # else the campaign has just ended, and this page is older than its own
            return write_output(store.folder, REPORT_FILE, page)


def markdown_of(store: Store) -> str:
    written, trials, dataset = _snapshot(store)
    if (result := _current(written, dataset, trials)) is None:
        with threadpool_limits(1):
            result = _so_far(store, dataset, _evidence(dataset), trials)
    return render_markdown(result, dataset.query, provenance.facts(dataset, trials, store.environment()))


def with_history(result: Result, store: Store, trials: Sequence[Trial]) -> Result:
    """With the runs counted that no answer learns from, and a note if the system has changed."""
    notes = tuple(filter(None, (store.about_revision(), *result.notes)))
    return result.model_copy(update={"trials": len(trials), "notes": notes})


def _snapshot(store: Store) -> tuple[Result | None, list[Trial], Dataset]:
    """The trials are read once, since a running campaign adds to them."""
    written, trials = written_result(store), store.current_trials()
    dataset = load_dataset(store, trials)
    return written, trials, dataset if dataset.is_table else replace(dataset, query=with_templates(dataset.query))


def written_result(store: Store) -> Result | None:
    try:
        return Result.read(output_path(store.folder, RESULT_FILE))
    except InputError:
        return None


def _current(written: Result | None, dataset: Dataset, trials: Sequence[Trial]) -> Result | None:
    """The written result, if it answers the stored query from all the stored runs."""
    if written is None or written.trials != (len(dataset) if dataset.is_table else len(trials)):
        return None
    query = dataset.query
    written = restored(written, query)
    options = {node.name for node in written.graph.nodes if node.role == "option"}
    is_same = [answer.question for answer in written.answers] == [question.text for question in query.questions]
    if dataset.is_table and not query.needs_model:
        return written if is_same else None
    compared = [side.configuration for answer in written.answers for side in sides_of(answer).values()]
    is_offered = options == set(query.space.options) and np.isfinite(dataset.encoding.rows(compared)).all()
    return written if is_same and is_offered else None


def _evidence(dataset: Dataset) -> Evidence | None:
    return evidence_of(dataset) if dataset.ok.any() and (dataset.query.needs_model or not dataset.is_table) else None


def _so_far(store: Store, dataset: Dataset, evidence: Evidence | None, trials: Sequence[Trial]) -> Result:
    if dataset.is_table and not dataset.query.needs_model:
        return conclude_table(dataset, FROM_A_TABLE)[0]
    if evidence is None:
        return Result(trials=len(trials), stopped=NO_GOOD_RUN, graph=Graph(), answers=())
    runs = len(evidence.dataset)
    if evidence.dataset.is_table:
        return conclude_from(evidence, runs, FROM_A_TABLE)
    result = conclude_from(evidence, runs, UNFINISHED, readable_sources(evidence.query))
    return with_history(result, store, trials)
