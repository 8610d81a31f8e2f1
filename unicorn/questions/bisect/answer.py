"""The commits at which a reading steps, each with its share of the gap between the two ends."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from unicorn.data.arrays import Floats, Indices
from unicorn.data.dataset import Dataset
from unicorn.query.commits import Commits
from unicorn.query.space import Value
from unicorn.questions import caveats
from unicorn.questions.bisect import Bisect
from unicorn.questions.bisect.history import Runs
from unicorn.questions.bisect.mediation import with_events
from unicorn.questions.bisect.plan import EXISTS, GAP_IS_ABSENT, GAP_IS_SURE, NO_MORE_STEPS, borders
from unicorn.questions.bisect.posterior import FIRST_STRETCH, Step, Steps
from unicorn.questions.bisect.settings import Contrast, chosen_setting, variations
from unicorn.questions.evidence import NORMAL_95, Evidence, summary
from unicorn.results import BisectAnswer, Culprit, Estimate, Level, Side

DRAWS = 4000
LEAST_RUNS = 2  # of each end
COVERED = 0.95
MOST_LISTED = 5
MORE_RUNS = "More trials would tell: run it again with a larger --trials."


def answer(evidence: Evidence, question: Bisect) -> BisectAnswer:
    found, reading = from_runs(evidence.dataset, question), question.reading
    sides, warnings = {}, list(found.caveats)
    for field, side in (("at", found.at), ("versus", found.versus)):
        row = evidence.encoding.row(side.configuration)
        sides[field] = evidence.side(side.name, row, [reading])
        warnings += caveats.about_one_side(evidence.dataset, side.name or "", row)
    return found.model_copy(update={**sides, "caveats": (*warnings, *caveats.about_the_runs(evidence, reading))})


def from_runs(dataset: Dataset, question: Bisect) -> BisectAnswer:
    """All but the readings of the two ends, which every question takes from the same model."""
    runs, reading = Runs.of(dataset, question), question.reading
    history, setting = runs.history, chosen_setting(runs, question)[0]
    counts, failures = runs.tallies(setting)
    at, versus = (
        Side(name=name, configuration=dataset.encoding.config(history.row(setting, place)), readings={})
        for name, place in (("bad", history.bad), ("good", history.good))
    )
    undecided = BisectAnswer(
        question=question.text,
        basis="unidentified",
        objective=reading,
        option=question.option,
        at=at,
        versus=versus,
        levels=tuple(_levels(runs, setting)),
        skipped=tuple(history.values[place] for place in np.flatnonzero((failures > 0) & (counts == 0))),
    )
    if min(counts[history.good], counts[history.bad]) < LEAST_RUNS:
        return undecided
    steps = Steps(runs, setting)
    draws = steps.draws(DRAWS, np.random.default_rng(dataset.query.entropy))
    gaps = np.diff(runs.scale.raw(draws @ steps.features[[history.good, history.bad]].T))[:, 0]
    differs = steps.chance_of_gap(runs.least_step) >= GAP_IS_SURE
    found = {}
    for step in steps.found if differs else ():
        amounts = _amounts(steps, step.stretch, draws)
        if step.chances.sum() >= EXISTS and not _only_adds_up(steps, step.stretch, draws, amounts):
            culprit = _culprit(steps, step, setting, question, amounts, gaps)
            found[step.stretch] = with_events(culprit, steps, step, reading)
    culprits = sorted(found.values(), key=lambda culprit: -culprit.share)
    notes = [*_about_the_culprits(undecided, culprits, runs), *_about_the_rest(steps, culprits, differs=differs)]
    is_open = not differs and steps.chance_of_gap(runs.sought_step) >= GAP_IS_ABSENT
    return undecided.model_copy(
        update={
            "basis": "unidentified" if is_open else "estimated",
            "differs": differs,
            "difference": summary(gaps),
            "root_causes": tuple(culprits),
            "caveats": tuple(notes),
        }
    )


def _amounts(steps: Steps, stretch: int, draws: Floats) -> Floats:
    """What the step adds to the gap, in the reading's units. A merge adds what its parents' changes do not sum to."""
    history, own = steps.runs.history, FIRST_STRETCH + stretch
    place = int(steps.members(stretch)[-1])

    def reading(features: Floats, *, has_it: bool = False) -> Floats:
        return steps.runs.scale.raw(draws @ features + draws[:, own] * (has_it - features[own]))

    before = reading(steps.features[place])
    if len(history.parents[place]) > 1 and steps.sizes[stretch] == 1:
        merged, *others = steps.features[list(history.parents[place])]
        before = reading(merged)
        for other in others:
            before, merged = before + reading(other) - reading(np.minimum(merged, other)), np.maximum(merged, other)
    amounts: Floats = (reading(steps.features[place], has_it=True) - before) * steps.signs[stretch]
    return amounts


def _only_adds_up(steps: Steps, stretch: int, draws: Floats, amounts: Floats) -> bool:
    """Levels are logarithms, so where two branches' costs simply add up, their merge has a step."""
    if len(steps.runs.history.parents[place := steps.members(stretch)[-1]]) < 2:
        return False
    low, high = np.quantile(amounts / steps.runs.scale.slope(draws @ steps.features[place]), [0.025, 0.975]).tolist()
    return bool(max(low, -high) < steps.runs.least_step)


def _culprit(steps: Steps, step: Step, setting: Floats, question: Bisect, amounts: Floats, gaps: Floats) -> Culprit:
    runs, values = steps.runs, steps.runs.history.values
    option, (before, after) = runs.history.option, borders(steps, step.stretch)
    place, chances = int(steps.members(step.stretch)[-1]), (step.chances / steps.sizes)[steps.stretch_of]
    ranked = np.argsort(-np.where(np.arange(len(values)) == place, 2, chances), kind="stable")
    needed = np.searchsorted(np.cumsum(chances[ranked]), COVERED * chances.sum()) + 1
    others = np.union1d(ranked[:needed], steps.members(step.stretch))
    absent_with = defaultdict[str, tuple[Value, ...]](tuple)
    for name, other in variations(runs, setting):
        if Contrast.of(runs, other, before, after).lacks(step.size):
            absent_with[name] += (runs.dataset.encoding.config(other)[name],)
    share, name = summary(amounts / gaps), option.spell(values[place])
    at, versus = (place, before) if steps.signs[step.stretch] > 0 else (before, place)
    return Culprit(
        option=name,
        share=share.value,
        interval=share.interval,
        paths=((name, question.reading),),
        at=values[at],
        versus=values[versus],
        moves={question.reading: summary(amounts)},
        subject=option.log[place].subject if isinstance(option, Commits) and option.log else "",
        probability=min(float(chances[place]), 1.0),
        alternatives=tuple(values[other] for other in others if other != place),
        absent_with=dict(absent_with),
    )


def _levels(runs: Runs, setting: Floats) -> Iterator[Level]:
    used: Indices = runs.at(setting)
    for place in np.unique(runs.places[used]).tolist():
        own = runs.levels[used[runs.places[used] == place]]
        reach = NORMAL_95 * runs.noise / np.sqrt(len(own))
        value, low, high = runs.scale.raw(own.mean() + np.array([0, -reach, reach])).tolist()
        reading = Estimate(value=value, interval=(low, high), basis="measured", runs=len(own))
        yield Level(value=runs.history.values[place], place=place, reading=reading)


def _about_the_culprits(known: BisectAnswer, culprits: Sequence[Culprit], runs: Runs) -> Iterator[str]:
    option = runs.history.option

    def listed(values: Sequence[Value]) -> str:
        names = [option.short(value) if isinstance(option, Commits) else option.spell(value) for value in values]
        return ", ".join(names[:MOST_LISTED]) + f" and {len(names) - MOST_LISTED} more" * (len(names) > MOST_LISTED)

    for culprit in culprits:
        is_lacking = option.spell(culprit.versus) == culprit.option
        name = listed([culprit.versus if is_lacking else culprit.at])
        if hidden := [value for value in culprit.alternatives if value in known.skipped]:
            yield f"{name} cannot be told from {listed(hidden)}, which did not build or run. Any may be the cause."
        if rivals := [value for value in culprit.alternatives if value not in hidden]:
            yield f"In place of {name}, the cause may be {listed(rivals)}. {MORE_RUNS}"
        if is_lacking:
            yield f"Only good has {name}. Its share comes from bad lacking it."
    if known.skipped:
        yield f"Skipped, for not building or running: {listed(known.skipped)}."


def _about_the_rest(steps: Steps, culprits: Sequence[Culprit], *, differs: bool) -> Iterator[str]:
    runs = steps.runs
    if not differs and steps.chance_of_gap(runs.sought_step) >= GAP_IS_ABSENT:
        yield f"A difference of {runs.sought_step:.0%} or more is not ruled out. {MORE_RUNS}"
    elif not differs and isinstance(runs.history.option, Commits):
        yield (
            "If you have seen a difference, make sure that the command uses the checkout that it runs in: "
            "an absolute path or an installed package is the same for every commit."
        )
    elif differs and steps.chance_of_slope >= EXISTS:
        yield f"{'Much' if culprits else 'All'} of the gap builds up over many commits, none of which stands out."
    elif differs and (not culprits or steps.chance_of_more > 10 * NO_MORE_STEPS):
        yield f"There may be {'further' if culprits else 'one or more'} steps that the runs do not place. {MORE_RUNS}"
