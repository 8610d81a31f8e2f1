"""Both sides' runs in one model, in which the side is one more option.

It estimates the change where the sides share few configurations. A mechanism has changed if the side is one of its
parents in the graph.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from unicorn.comparison.differences import Difference
from unicorn.comparison.findings import Change, Verdict
from unicorn.comparison.judging import Gate, change_of
from unicorn.comparison.pairing import Pairing
from unicorn.comparison.sides import SIDE, Side, query_of
from unicorn.data.arrays import Indices
from unicorn.data.tables.runs import runs_in
from unicorn.data.tables.table import Table
from unicorn.model.causal import CausalModel
from unicorn.model.noise import Level
from unicorn.questions.evidence import NORMAL_95, Evidence

LEAST_RUNS = 8  # good ones, on each side
MOST_BENCHMARKS = 64  # a longer list has no mechanisms in common, and would take long to model
SURE = 0.95
DRAWS = 128
REFERENCE_RUNS = 64


def shared_events(sides: Sequence[Side], objectives: Mapping[str, str]) -> list[str]:
    others = {*objectives, *(name for side in sides for name in side.context)}
    return [name for name in sides[0].readings if name not in others and all(side.has(name) for side in sides)]


def pool(sides: Sequence[Side], pairing: Pairing, objectives: Mapping[str, str]) -> Evidence | None:
    """None where the runs are too few. Of lists of benchmarks, only the shared ones count."""
    objectives = {name: way for name, way in objectives.items() if all(side.has(name) for side in sides)}
    if not objectives or (not pairing.is_sampled and len(pairing.pairs) > MOST_BENCHMARKS):
        return None
    settings: list[Mapping[str, str]] = []
    chosen: list[Indices] = []
    for number, (side, own) in enumerate(zip(sides, (pairing.only_first, pairing.only_second), strict=True)):
        groups = [(pair.settings, pair.second if number else pair.first) for pair in pairing.pairs]
        groups += [(dict(key), runs) for key, runs in own.items() if pairing.is_sampled]
        is_good = np.all([np.isfinite(side.readings[name]) for name in objectives], axis=0)
        by_run = {run: key for key, runs in groups for run in runs[is_good[runs]].tolist()}
        if len(by_run) < LEAST_RUNS:
            return None
        chosen.append(np.array(sorted(by_run)))
        settings += (by_run[run] for run in sorted(by_run))
    options = list(dict.fromkeys(name for key in settings for name in key))
    context = [name for name in sides[0].context if all(name in side.context and side.has(name) for side in sides)]
    events = shared_events(sides, objectives)
    cells = {name: pa.chunked_array([[key.get(name, "none") for key in settings]]) for name in options}
    cells[SIDE] = pa.chunked_array([np.full(len(runs), number) for number, runs in enumerate(chosen)])
    for name in (*objectives, *context, *events):
        cells[name] = pa.chunked_array([_cells(side, name, runs) for side, runs in zip(sides, chosen, strict=True)])
    table = Table(sides[1].path, tuple(cells), tuple(cells.values()), lambda row: f"run {row + 1} of both")
    return Evidence(runs_in(table, query_of(options, objectives, context, events))[0], list(objectives))


def estimate(evidence: Evidence, name: str, gate: Gate) -> tuple[Verdict, Change]:
    """A model may drop a faint effect altogether, so what its predictions of left-out runs miss is added."""
    model, dataset = evidence.direct, evidence.dataset
    level, size = _effect_of_side(evidence, model, name)
    misses = (model.design.scores(name) - model.cross_validated(name)) * model.design.scales[name].spread / (size or 1)
    is_second = dataset.rows[model.design.runs, dataset.encoding.column[SIDE]] == 1
    first, second = misses[~is_second], misses[is_second]
    error = math.sqrt(first.var(ddof=1) / len(first) + second.var(ddof=1) / len(second))
    level = Level(
        level.centre + second.mean() - first.mean(), max(level.error, error), min(len(first), len(second)) - 1
    )
    found, test = Difference(level, level, is_repeated=True), replace(gate, share=gate.share / 2, is_ratio=size is None)
    return test.overall_verdict(found, found), change_of(name, level, size, "estimated")


def changed_mechanisms(evidence: Evidence) -> Iterator[Change]:
    model = evidence.mediated
    for name in model.mechanisms:
        if model.confidence.get((SIDE, name), 0) >= SURE:
            yield change_of(name, *_effect_of_side(evidence, model, name), "estimated")


def _cells(side: Side, name: str, runs: Indices) -> pa.Array:
    values = pa.array(side.readings[name][runs], from_pandas=True)
    return pa.array(words).take(values.cast(pa.int64())) if (words := side.context.get(name)) else values


def _effect_of_side(evidence: Evidence, model: CausalModel, name: str) -> tuple[Level, float | None]:
    """The mean difference with the other parents as they were in the runs, and what it is relative to."""
    rng, block, scale = evidence.rng(f"side {name}"), model.design.blocks[SIDE], model.design.scales[name]
    first = rng.permutation(model.design.features)[:REFERENCE_RUNS]
    second = first.copy()
    first[:, block], second[:, block] = model.encoding.axes[model.encoding.column[SIDE]].features(np.arange(2.0))
    functions = (model.mechanisms[name][draw % model.draws].sample(rng) for draw in range(DRAWS))
    effects = np.array([(function(second) - function(first)).mean() for function in functions]) * scale.spread
    size = None if scale.offset is not None else max(abs(scale.centre), scale.spread)
    centre, low, high = np.quantile(effects / (size or 1), [0.5, 0.025, 0.975]).tolist()
    return Level(centre, (high - low) / (2 * NORMAL_95), DRAWS), size
