"""An effect in a table that lacks some of the combinations which it averages over."""

from __future__ import annotations

import numpy as np

from unicorn.estimation.rows import Figure
from unicorn.estimation.terms import Contrast
from unicorn.questions import caveats
from unicorn.questions.evidence import Evidence

MOST_ROWS = 1000
DRAWS = 1000


def widened(evidence: Evidence, contrast: Contrast, figure: Figure, rng: np.random.Generator) -> Figure:
    """By what a surprise in each gap would do to the average."""
    dataset, encoding, outcome = evidence.dataset, evidence.encoding, contrast.outcome
    changed = [name for name in contrast.treatments if name in encoding.column]
    if not changed or outcome not in evidence.direct.mechanisms or not (coverage := evidence.coverage(outcome)).gaps:
        return figure
    columns = {name: dataset.column(name) for name in (outcome, *contrast.observed)}
    whole = dataset.ok & np.isfinite(list(columns.values())).all(axis=0)
    selected = whole & contrast.selects(columns)
    population = rng.permutation(dataset.rows[selected if selected.any() else whole])[:MOST_ROWS]
    rows = np.vstack([encoding.set(population, arm.settings) for arm in contrast.arms])
    signs = np.repeat([arm.sign for arm in contrast.arms], len(population))
    scale = dataset.scale(outcome)
    expected = scale.raw(evidence.direct.predict(rows, [outcome], draws=4)[outcome].mean)
    draws = np.tile(expected, (DRAWS, 1))
    surprises = coverage.shifted(rows, draws, rng, over_context=True)
    if contrast.event is not None:
        surprises, draws = (contrast.response({outcome: values}) for values in (surprises, draws))
    low, high = figure.widened(*np.quantile((surprises - draws) @ signs / len(population), [0.025, 0.975])).interval
    notes = list(caveats.about_gaps(evidence, outcome, rows, over_context=True))
    is_seen = ~coverage.lacks(rows).reshape(len(contrast.arms), -1).any(axis=0)
    if notes and contrast.event is None and 0 < is_seen.mean() < 1:
        seen = (signs * expected).reshape(len(contrast.arms), -1).sum(axis=0)[is_seen].mean()
        notes.append(f"Among the {is_seen.mean():.0%} of the runs that no such gap concerns, it is about {seen:.3g}.")
    interval = (low, high) if contrast.event is None else (max(low, 0.0), min(high, 1.0))
    return Figure(figure.value, interval, (*notes, *figure.caveats))
