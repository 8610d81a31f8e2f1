"""`rank causes of latency`.

An option's average causal effect is the mean absolute change in the objective between two of its values, with the
other options spread evenly over the valid configurations, or as a table has them. It is never taken from raw
means, which the search biases.
"""

from __future__ import annotations

import numpy as np

from unicorn.answers import caveats, confounding
from unicorn.answers.evidence import Evidence
from unicorn.query.questions import RankCauses
from unicorn.results import Cause, RankAnswer
from unicorn.sampling.candidates import random_rows
from unicorn.sampling.goals import sign_of
from unicorn.sampling.lab import Lab, Plan
from unicorn.sampling.survey import survey
from unicorn.store.arrays import Floats, Mask
from unicorn.store.dataset import Dataset

REFERENCE_ROWS = 48
MOST_LEVELS = 8
SUPPORTED = 0.975  # the share of worlds in which an option must matter
DOUBTFUL = 0.35
LEAST_EFFECT = 0.002  # of the largest effect


def plan(lab: Lab, question: RankCauses) -> Plan:
    return survey(lab, question.objective)


def answer(evidence: Evidence, question: RankCauses) -> RankAnswer:
    encoding, objective, rng = evidence.encoding, question.objective, evidence.rng(f"rank {question.objective}")
    dataset = evidence.dataset
    reference = random_rows(encoding, REFERENCE_ROWS, rng)
    if dataset.is_table or not len(reference):
        reference = rng.choice(dataset.rows[dataset.ok], REFERENCE_ROWS)
    ensembles = evidence.worlds(objective, rng)
    everything = [world for _, worlds in ensembles for world in worlds]
    support = {name: np.mean([name in world.causes for world in everything]) for name in encoding.names}
    causes, tied = [], []
    for column, name in enumerate(encoding.names):
        if support[name] < DOUBTFUL:
            continue
        levels, rows, usable = _interventions(dataset, column, reference)
        pairs = usable[:, None] & usable & ~np.eye(len(levels), dtype=bool)[:, :, None]
        if len(levels) > 1 and not pairs.any():
            tied.append(name)
        if support[name] < SUPPORTED or not pairs.any():
            continue
        outcomes = np.array(
            [world(features) for model, worlds in ensembles for features in [model.features(rows)] for world in worlds]
        ).reshape(-1, *usable.shape)
        effects = np.abs(outcomes[:, :, None] - outcomes[:, None])[:, pairs].mean(axis=1)
        low, high = np.quantile(effects, [0.025, 0.975]).tolist()
        losses = sign_of(evidence.query.objectives[objective]) * outcomes.mean(axis=0)
        best = np.where(usable.any(axis=1), (losses - losses.mean(axis=0)).mean(axis=1), np.inf).argmin()
        if low > 0:
            causes.append(
                Cause(
                    option=name,
                    effect=float(np.clip(effects.mean(), low, high)),
                    interval=(low, high),
                    paths=evidence.paths(name, objective),
                    best=encoding.axes[column].decode(levels[best]),
                )
            )
    causes.sort(key=lambda cause: -cause.effect)
    hidden = [confounding.check(evidence, [cause.option], objective) for cause in causes]
    warnings = [
        *(caveat for finding in hidden for caveat in finding.caveats),
        *caveats.about_the_runs(evidence, objective),
    ]
    causes = [cause for cause, finding in zip(causes, hidden, strict=True) if finding.identifiable]
    if tied:
        warnings.append(
            "These options may matter, but the constraints let none of them change alone, so they have no effect of "
            f"their own to rank: {', '.join(tied)}. `minimize` and `maximize` move them together."
        )
    doubtful = [n for n in evidence.direct.design.options if DOUBTFUL <= support[n] < SUPPORTED and n not in tied]
    if doubtful:
        warnings.append(f"These options may matter too, but the runs do not settle it: {', '.join(doubtful)}.")
    if unvaried := [
        n
        for n, axis in zip(encoding.names, encoding.axes, strict=True)
        if axis.size > 1 and n not in evidence.direct.design.options
    ]:
        warnings.append(f"These options never varied, so nothing is known about them: {', '.join(unvaried)}.")
    if not hidden and not tied:
        warnings.append(
            f"No option surely explains {objective} better than chance in {caveats.runs(len(evidence.dataset))}."
        )
    return RankAnswer(
        question=question.text,
        basis="unidentified" if (hidden or tied) and not causes else "estimated",
        objective=objective,
        causes=tuple(cause for cause in causes if cause.effect >= LEAST_EFFECT * causes[0].effect),
        caveats=tuple(warnings),
    )


def _interventions(dataset: Dataset, column: int, reference: Floats) -> tuple[Floats, Floats, Mask]:
    """The option's levels, each set in every reference row, and which of those are valid (levels × rows)."""
    encoding, axis = dataset.encoding, dataset.encoding.axes[column]
    count = int(min(axis.size, MOST_LEVELS if axis.ordered else 4 * MOST_LEVELS))
    levels = np.unique(axis.at(np.linspace(0, 1, count)))
    if dataset.is_table:  # only values that it holds
        seen = np.unique(dataset.rows[dataset.ok, column])
        levels = seen[np.linspace(0, len(seen) - 1, min(count, len(seen))).round().astype(int)]
    rows = np.tile(reference, (len(levels), 1))
    rows[:, column] = np.repeat(levels, len(reference))
    rows = encoding.completed(rows)
    return levels, rows, encoding.allows(rows).reshape(len(levels), -1)
