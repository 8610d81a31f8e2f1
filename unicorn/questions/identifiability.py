"""Whether the runs determine the effect of a change. Every question passes here before it gives a figure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.data.sample import FEW_LEVELS, NoData, Sample
from unicorn.estimation import graphs, rows
from unicorn.estimation.terms import Arm, Contrast
from unicorn.graph.admg import Admg
from unicorn.graph.identification import Hedge
from unicorn.questions.evidence import Evidence


class Obstacle(NamedTuple):
    """Why a change gets no figure."""

    caveat: str
    is_among_options: bool = False  # they only change together, so their joint effect may still be known


def graph_for(evidence: Evidence, contrast: Contrast) -> Admg:
    """With every variable of the question in it. Raises `NoData` where that cannot be."""
    graph, merged = evidence.structure.admg(), evidence.redundancy.merged
    absent = [name for name in contrast.variables if name not in graph.nodes]
    for name in absent:
        if name in merged:
            raise NoData(f"{name} moves with {merged[name]}, so their effects cannot be told apart. Ask about that.")
        if np.ptp(Sample.of(evidence.dataset, [name]).columns[name]):
            raise NoData(f"{name} is not in the causal graph, so nothing is known about its causes and effects.")
    return replace(graph, nodes=(*absent, *graph.nodes))


def lack_of_overlap(evidence: Evidence, contrast: Contrast) -> Obstacle | None:
    """Where a table never changes the options apart from other variables that could move the outcome."""
    dataset, options = evidence.dataset, evidence.query.space.options
    contrast = contrast.setting(options)
    if not dataset.is_table or not (changed := contrast.treatments):
        return None
    # An option that is active only under a changed one is a part of that change.
    nested = {name for name, option in options.items() if option.when and not option.when.names.isdisjoint(changed)}
    rivals = [name for name in evidence.possible_causes(contrast.outcome, changed) if name not in nested]
    if set(changed).isdisjoint(evidence.possible_causes(contrast.outcome)):
        return None
    tied = evidence.overlap.tied_to(contrast.arms, [name for name in rivals if name not in options])
    if not (tied := tied or evidence.overlap.tied_to(contrast.arms, rivals)):
        return None
    names = ", ".join(changed)
    return Obstacle(
        f"In these runs {names} changes only along with {', '.join(tied)}, so their effects on {contrast.outcome} "
        f"cannot be told apart. Runs that change {names} alone would settle this.",
        set(tied) <= set(options),
    )


def obstacle(evidence: Evidence, contrast: Contrast) -> Obstacle | None:
    """For a figure from the mechanisms: whatever stops `effect`, or a hidden cause that only `effect` corrects for."""
    dataset = evidence.dataset
    return (
        _hidden_cause(evidence, contrast)
        or undecided_cause(evidence, contrast)
        or _never_run(dataset, contrast, -1)
        or lack_of_overlap(evidence, contrast)
    )


def undecided_cause(evidence: Evidence, contrast: Contrast) -> Obstacle | None:
    """Where one way to read an undecided edge leaves the effect unidentified."""
    dataset, structure = evidence.dataset, evidence.structure
    contrast = contrast.setting(set(structure.order) - {contrast.outcome})
    # Every hedge joins a treatment, or what is observed, to another variable by a hidden cause.
    ends = {end for edge in (*structure.undecided, *structure.bidirected) for end in edge}
    is_exposed = not ends.isdisjoint([*contrast.treatments, *contrast.observed])
    if not is_exposed or not {contrast.outcome, *contrast.observed} <= set(structure.order):
        return None
    for (first, second), claim, graph in graphs.rivals(dataset, structure, structure.admg(), contrast):
        if isinstance(rows.method_for(dataset, graph, contrast), Hedge):
            return Obstacle(
                f"The data do not settle how {first} and {second} are linked. If {claim}, the effect on "
                f"{contrast.outcome} cannot be identified. Where you know that one causes the other, say so under "
                f"`knowledge`, as in `causes: [{first} -> {second}]`."
            )
    return None


def _never_run(dataset: Dataset, contrast: Contrast, arm: int) -> Obstacle | None:
    try:
        if dataset.is_table:
            list(rows.about_support(dataset, replace(contrast, arms=(contrast.arms[arm],))))
    except NoData as lack:
        return Obstacle(str(lack))
    return None


def _hidden_cause(evidence: Evidence, contrast: Contrast) -> Obstacle | None:
    structure, reading = evidence.structure, contrast.outcome
    contrast = contrast.setting(set(structure.order) - {reading})
    # Every hedge holds a treatment, and joins it to others by a hidden cause.
    confounded = [name for name in contrast.treatments if any(name in edge for edge in structure.bidirected)]
    if not confounded or reading not in structure.order:
        return None
    graph = structure.admg()
    if isinstance(hedge := rows.method_for(evidence.dataset, graph, contrast), Hedge):
        names = ", ".join(name for name in confounded if name in hedge.variables)
        return Obstacle(
            f"A hidden cause drives both {names} and what follows from it, so its effect on {reading} cannot be "
            "identified. Runs that set it at random would settle this."
        )
    # Where a variable shares hidden causes with its own child, no regression of that child is its mechanism.
    relevant = graph.subgraph(graph.ancestors([reading]))
    for name in confounded:
        if name in relevant.nodes and any((name, other) in relevant.directed for other in relevant.district(name)):
            return Obstacle(
                f"Hidden causes would bias a figure for {name}. `effect of {name} on {reading}` corrects for them."
            )
    return None


def contrast_between(
    dataset: Dataset, reading: str, start: Floats, end: Floats, names: Sequence[str] | None = None
) -> Contrast:
    """The change of the options `names` from one configuration to another; by default, of all that differ."""
    if names is None:
        names = dataset.encoding.varied(np.array([start, end]))
    values = {name: dataset.encoding.numbers(name, np.array([start, end])).tolist() for name in names}
    return Contrast(reading, tuple(Arm(2 * side - 1, {n: values[n][side] for n in names}) for side in (0, 1)))


def between(evidence: Evidence, reading: str, start: Floats, end: Floats) -> dict[str, Obstacle]:
    """The options in which two configurations differ, and whose own part of the difference cannot be known."""
    changed = contrast_between(evidence.dataset, reading, start, end).treatments
    alone = {name: contrast_between(evidence.dataset, reading, start, end, [name]) for name in changed}
    found = {name: obstacle(evidence, own) or _never_run(evidence.dataset, own, 0) for name, own in alone.items()}
    return {name: each for name, each in found.items() if each}


def of_option(evidence: Evidence, name: str, reading: str, start: Floats | None = None) -> Iterator[Obstacle]:
    """Those of its changes from `start`, or from its first value, to the values that were run."""
    dataset, column = evidence.dataset, evidence.encoding.column[name]
    codes = np.unique(dataset.rows[dataset.ok, column])
    if start is None:
        start = np.where(np.arange(len(evidence.encoding.names)) == column, codes[0], evidence.encoding.defaults)
    for code in codes[[0, -1]] if len(codes) > FEW_LEVELS else codes:
        end = np.where(np.arange(len(start)) == column, code, start)
        if code != start[column] and (
            each := obstacle(evidence, contrast_between(dataset, reading, start, end, [name]))
        ):
            yield each


def unknown_options(evidence: Evidence, start: Floats, readings: Sequence[str]) -> dict[str, str]:
    """The options of which nobody can say what changing them would do, even together with others, and why."""
    found = {}
    for name in evidence.encoding.names if evidence.dataset.is_table or evidence.structure.bidirected else ():
        obstacles = (each for reading in readings for each in of_option(evidence, name, reading, start))
        if first := next((each for each in obstacles if not each.is_among_options), None):
            found[name] = first.caveat
    return found


def caveats_of(obstacles: Mapping[str, Obstacle]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.caveat for each in obstacles.values()))
