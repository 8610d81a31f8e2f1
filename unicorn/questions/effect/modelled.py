"""An effect in a measured campaign. The search chose its trials, so only the model can average them fairly."""

from __future__ import annotations

import math

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.data.sample import NoData, Sample
from unicorn.estimation.graphs import unconnected
from unicorn.estimation.rows import Figure
from unicorn.estimation.terms import Contrast, Finding
from unicorn.graph.admg import Admg
from unicorn.graph.rules import Tier, tier_of
from unicorn.model.causal import CausalModel
from unicorn.model.interventions import simulate
from unicorn.questions.evidence import NORMAL_95, POSTERIOR_SAMPLES, Evidence
from unicorn.search.candidates import random_rows

ROWS = 1024
DRAWN_ROWS = 16_384  # constraints and conditions discard some
LEAST_SELECTED = 5


def model_for(evidence: Evidence, graph: Admg, contrast: Contrast) -> CausalModel | None:
    """One whose mechanisms no hidden cause biases for this question, if there is one."""
    dataset = evidence.dataset
    if unconnected(graph, contrast) or tier_of(dataset, contrast.outcome) < Tier.EVENT:
        return None
    relevant = graph.subgraph(graph.ancestors([contrast.outcome, *contrast.observed]))
    held, seen = (
        any(tier_of(dataset, name) >= Tier.EVENT for name in names)
        for names in (contrast.treatments, contrast.observed)
    )
    is_tangled = any(relevant.district(name) & relevant.ancestors([name]) != {name} for name in relevant.nodes)
    # Mechanisms draw their noise apart, which loses the dependence that a hidden cause leaves between them.
    if is_tangled or (relevant.bidirected and (seen or contrast.event)):
        return None if held or seen else evidence.direct
    return evidence.mediated


def estimate(dataset: Dataset, model: CausalModel, contrast: Contrast, rng: np.random.Generator) -> Figure | None:
    """None where the model mostly sees no effect at all, and so cannot say how large one might be."""
    encoding, seed = dataset.encoding, int(rng.integers(2**31))
    readings = [name for name in dict.fromkeys([contrast.outcome, *contrast.observed]) if name not in encoding.column]
    contrast, arms = _reference_rows(dataset, contrast, rng)
    samples = model.samples(readings, POSTERIOR_SAMPLES, rng)
    values, sways, notes = np.zeros(POSTERIOR_SAMPLES), np.zeros(len(arms[0])), list[str]()
    for arm, rows in zip(contrast.arms, arms, strict=True):
        held = {name: value for name, value in arm.settings.items() if name not in encoding.column}
        runs = {name: drawn.ravel() for name, drawn in simulate(samples, rows, held, seed).items()}
        widened, notes = contrast.windowed(Sample(runs))
        selected = widened.selects(runs).reshape(POSTERIOR_SAMPLES, -1)
        counts, response = selected.sum(axis=1), contrast.response(runs).reshape(POSTERIOR_SAMPLES, -1)
        if counts.min() < 1 or np.median(counts) < LEAST_SELECTED:
            raise NoData("The conditions are met too rarely under this intervention to estimate anything.")
        means = (response * selected).sum(axis=1) / counts
        values += arm.sign * means
        sways += arm.sign * ((response - means[:, None]) * selected / counts[:, None]).mean(axis=0)
    if len(arms) > 1 and np.mean(values == 0) > 0.5:
        return None
    # Every posterior sample sees the same rows, so their spread lacks the luck of that draw.
    luck = NORMAL_95 * math.sqrt(sways @ sways)
    low, value, high = np.quantile(values, [0.025, 0.5, 0.975]).tolist()
    low, high = Figure(value, (low, high)).widened(luck, luck).interval
    if contrast.event is not None:
        least, most = Finding(value, 0.0, math.inf, float(dataset.ok.sum())).as_probability()[1]
        low, high = max(min(low, least), 0.0), min(max(high, most), 1.0)
    if set(model.design.options).difference(contrast.treatments):
        notes.append("This is an average with the other options spread evenly over their valid configurations.")
    return Figure(value, (low, high), tuple(notes))


def _reference_rows(dataset: Dataset, contrast: Contrast, rng: np.random.Generator) -> tuple[Contrast, list[Floats]]:
    """The same configurations for each arm, valid in all; and the contrast without the conditions that they meet."""
    encoding = dataset.encoding
    drawn = random_rows(encoding, DRAWN_ROWS, rng)
    on_options = [condition for condition in contrast.given if condition.name in encoding.column]
    arms, usable = [], np.ones(len(drawn), bool)
    for arm in contrast.arms:
        arms.append(
            encoding.set(drawn, {**arm.settings, **{c.name: c.value for c in on_options if c.operator == "=="}})
        )
        for name in encoding.column.keys() & arm.settings:
            if (when := encoding.space.options[name].when) is not None:
                usable &= encoding.holds(when, arms[-1])
        usable &= encoding.allows(arms[-1])
        for condition in on_options:
            usable &= condition.holds({condition.name: encoding.numbers(condition.name, arms[-1])})
    if not usable.any():
        raise NoData("No valid configuration has these settings.")
    chosen = np.resize(np.flatnonzero(usable), ROWS)
    rest = tuple(condition for condition in contrast.given if condition not in on_options)
    return Contrast(contrast.outcome, contrast.arms, rest, contrast.event), [rows[chosen] for rows in arms]
