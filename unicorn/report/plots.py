"""A campaign's charts: the model's effect curves, then the raw runs before and after, the front, progress and noise."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from unicorn.data.arrays import Indices, Mask
from unicorn.data.axes import RangeAxis
from unicorn.data.dataset import Dataset
from unicorn.query.space import Range, number_of
from unicorn.questions.exhibits.focus import leading_answer, sides_of
from unicorn.questions.exhibits.gathering import Scatter
from unicorn.questions.exhibits.pairs import Pair
from unicorn.questions.exhibits.surface import Effect
from unicorn.report.blocks import Front, Member
from unicorn.report.charts import Axis, Chart, Line, Mark, Points, Rule, Tone, spans_decades
from unicorn.report.notation import Notation, count, significant
from unicorn.results import Result, Side

_MOST_POINTS = 600  # of a kind in a chart; a browser draws some 20,000 a second
_MOST_RUNS_A_SIDE = 60
_MOST_COMPARED = 6  # readings
_MOST_TRADED = 3
_TICKS = 4
_SWARM_WIDTH = 0.3
_DODGE = 0.16  # between two curves' whiskers, in levels
_START_AND_OTHER: tuple[Tone, ...] = ("caution", "accent")


def spaced(runs: Indices, most: int = _MOST_POINTS) -> Indices:
    """All the runs or, of too many, an evenly spaced part."""
    return runs if len(runs) <= most else runs[np.linspace(0, len(runs) - 1, most).astype(np.intp)]


def effect_chart(effect: Effect, notation: Notation, tones: Sequence[Tone] = _START_AND_OTHER) -> Chart:
    option = notation.options[effect.option]
    if isinstance(option, Range) and effect.is_ordered:
        places = [float(number_of(option, level)) for level in effect.levels]
        x = Axis(effect.option, log=option.log, ticks=_ticks(option, places))
    else:
        labels = [notation.setting(effect.option, level) for level in effect.levels]
        places, x = [float(place) for place in range(len(labels))], Axis(effect.option, labels=labels)
    marks: list[Mark] = []
    for index, (curve, tone) in enumerate(zip(effect.curves, tones[-len(effect.curves) :], strict=True)):
        at = places
        if effect.is_ordered:
            marks.append(Line(curve.name, at, *curve.band, tone=tone, style="solid" if tone == tones[-1] else "dashed"))
        else:
            at = [place + _DODGE * (index - (len(effect.curves) - 1) / 2) for place in places]
            marks.append(Points(curve.name, at, *curve.band, tone=tone, symbol="diamond"))
        if curve.runs:
            levels, values = zip(*curve.runs, strict=True)
            marks.append(Points("", [at[level] for level in levels], values, tone=tone, symbol="circle-open"))
    ends = [end for curve in effect.curves for end in (*curve.band.low, *curve.band.high)]
    is_wide = spans_decades(ends)
    y = Axis(effect.objective, notation.units.get(effect.objective), log=is_wide, from_zero=not is_wide)
    return Chart(f"{effect.objective} by {effect.option}", x, y, marks, height_px=250)


def _ticks(option: Range, places: Sequence[float]) -> list[tuple[float, str]]:
    """Sizes and durations are marked as the system spells them."""
    if option.amounts is None:
        return []
    axis = RangeAxis(option)
    first, last = axis.position(np.array([min(places), max(places)]))
    codes = np.unique(axis.at(np.linspace(first, last, _TICKS))).tolist()
    return [(code, str(option.value(code))) for code in codes]


def pair_chart(pair: Pair, notation: Notation) -> Chart:
    effect = pair.effect
    held = [f"{pair.other} = {notation.setting(pair.other, value)}" for value in pair.values]
    curves = tuple(replace(curve, name=name) for curve, name in zip(effect.curves, held, strict=True))
    old, new = (notation.setting(effect.option, value) for value in pair.change)
    sizes = [notation.figure(effect.objective, *size) for size in pair.sizes]
    moves = ", but ".join(f"by {size} with {name}" for size, name in zip(sizes, held, strict=True))
    chart = effect_chart(replace(effect, curves=curves), notation, ("third", "second"))
    return replace(
        chart,
        title=f"The effect of {effect.option} depends on {pair.other}",
        y=replace(chart.y, log=False, from_zero=True),  # on this scale, effects that add up are parallel
        note=f"Changing {effect.option} from {old} to {new} moves {effect.objective} {moves}.",
    )


def comparison_charts(result: Result, dataset: Dataset, notation: Notation) -> Iterator[Chart]:
    """The leading answer's two sides: its readings, then the events on its causes' paths."""
    lead = leading_answer(result.answers)
    sides = sides_of(lead)
    runs = {name: dataset.runs_of(dataset.encoding.row(side.configuration)) for name, side in sides.items()}
    runs = {name: own[dataset.ended_well[own]] for name, own in runs.items()}
    if len(sides) < 2 or not any(map(len, runs.values())):
        return
    events = (name for cause in getattr(lead, "root_causes", ()) for path in cause.paths for name in path[1:])
    readings = dict.fromkeys([*(name for side in sides.values() for name in side.readings), *events])
    for reading in [name for name in readings if name in dataset.readings][:_MOST_COMPARED]:
        y = Axis(reading, notation.units.get(reading), from_zero=True)
        marks = list(_compared(sides, runs, dataset, reading))
        is_cut = any(len(own) > _MOST_RUNS_A_SIDE for own in runs.values())
        note = f"At most {_MOST_RUNS_A_SIDE} runs a side are drawn." * is_cut
        yield Chart(reading, Axis(labels=list(sides)), y, marks, note, height_px=220)


def _compared(sides: Mapping[str, Side], runs: Mapping[str, Indices], dataset: Dataset, reading: str) -> Iterator[Mark]:
    for place, ((name, side), tone) in enumerate(zip(sides.items(), _START_AND_OTHER, strict=True)):
        own = spaced(runs[name], _MOST_RUNS_A_SIDE)
        swarm = place + _SWARM_WIDTH * ((np.arange(len(own)) + 0.5) / max(len(own), 1) - 0.5)
        values, notes = dataset.as_run(reading)[own], _notes(dataset, own)
        yield Points("", swarm, values, tone=tone, symbol="circle-open", notes=notes)
        if estimate := side.readings.get(reading):
            low, high = estimate.interval
            at, notes = [place + 0.8 * _SWARM_WIDTH], [estimate.basis]
            yield Points("", at, [estimate.value], [low], [high], tone="ink", symbol="diamond", notes=notes)


def front_charts(front: Front, dataset: Dataset, notation: Notation) -> Iterator[Chart]:
    """One for each pair of its first readings, over every good run."""
    runs = spaced(np.flatnonzero(dataset.ok))
    kinds: list[tuple[str, list[Member], Tone]] = [
        ("on the front", [member for member in front.rows if member.differences], "accent"),
        ("the compromise", [member for member in front.rows if not member.differences], "good"),
        ("the start", [front.start] if front.start else [], "caution"),
    ]
    for pair in combinations(range(min(len(front.readings), _MOST_TRADED)), 2):
        names = [front.readings[index] for index in pair]
        x, y = (dataset.readings[name][runs] for name in names)
        marks = [
            Points("runs", x, y, tone="reference", notes=_notes(dataset, runs)),
            *(_members(name, members, pair, tone) for name, members, tone in kinds if members),
        ]
        axes = (Axis(n, notation.units.get(n), log=spans_decades(v)) for n, v in zip(names, (x, y), strict=True))
        yield Chart(f"{names[1]} against {names[0]}", next(axes), next(axes), marks, height_px=340, zoom=True)


def _members(name: str, members: list[Member], pair: tuple[int, int], tone: Tone) -> Points:
    (x, left, right), (y, low, high) = (
        np.array([(member.estimates[index].value, *member.estimates[index].interval) for member in members]).T
        for index in pair
    )
    notes = [", ".join(f"{option} = {value}" for option, value in member.differences[:4]) for member in members]
    return Points(name, x, y, low, high, left, right, tone, "circle" if tone == "accent" else "diamond", notes)


def progress_chart(dataset: Dataset, objective: str, records: Indices, notation: Notation) -> Chart:
    values, numbers, budget = dataset.as_run(objective), dataset.numbers, dataset.query.budget.trials
    good, lost = np.flatnonzero(dataset.ended_well), spaced(np.flatnonzero(dataset.failed))
    shown = np.union1d(spaced(good), records)
    purposes, steps = dataset.purpose[shown].tolist(), [*values[records], values[records[-1]]]
    marks: list[Mark] = [
        Points("run", numbers[shown], values[shown], tone="muted", symbol="circle-open", notes=purposes),
        Line("best run so far", [*numbers[records], numbers[-1]], steps, style="steps"),
    ]
    worst = (max if dataset.query.objectives[objective] == "minimize" else min)(values[good])
    if len(lost):
        notes = dataset.status[lost].tolist()
        marks.append(Points("no reading", numbers[lost], [worst] * len(lost), tone="bad", symbol="x", notes=notes))
    if len(cut := spaced(np.flatnonzero(dataset.cut))):
        bounds = np.where(dataset.capped([objective]), dataset.readings[objective], worst)[cut]
        marks.append(Points("cut here", numbers[cut], bounds, tone="caution", symbol="x"))
    # A budget far ahead would squeeze the runs into a corner.
    end = max(int(numbers[-1]), budget if budget <= 5 * numbers[-1] else 0)
    if end >= budget:
        marks.append(Rule("budget", x=budget))
    y = Axis(objective, notation.units.get(objective), log=spans_decades(values[good]))
    x = Axis("trial", span=(0, 1.02 * end + 0.5), whole=True)
    return Chart(f"{objective} by trial", x, y, marks, _thinning(len(shown), len(good)))


def noise_chart(dataset: Dataset, scatter: Scatter, notation: Notation) -> Chart:
    numbers, reading = _run_numbers(dataset)[scatter.runs], scatter.reading
    deviations = scatter.deviations * (100 if scatter.is_relative else 1)

    def points(name: str, among: Mask, tone: Tone) -> list[Mark]:
        own = spaced(np.flatnonzero(among))
        return [Points(name, numbers[own], deviations[own], tone=tone)] if len(own) else []

    outliers = dataset.outliers[scatter.runs]
    marks = [*points("repeat", ~outliers, "accent"), *points("set aside", outliers, "bad"), Rule("", y=0)]
    if dataset.drift and reading in dataset.drift.shifts and dataset.drift.first_after is not None:
        marks.append(Rule("the machine changed", x=dataset.numbers[dataset.drift.first_after], tone="caution"))
    y = Axis("from the configuration's mean", "%" if scatter.is_relative else notation.units.get(reading))
    chart = Chart(f"Repeats of {reading}", Axis("row" if dataset.is_table else "trial", whole=True), y, marks)
    return replace(chart, note=_thinning(min(len(numbers), _MOST_POINTS), len(numbers)))


def noise_sentence(scatter: Scatter, notation: Notation) -> str:
    among = f"{count(len(scatter.runs), 'run')} of {count(scatter.configurations, 'configuration')}"
    if scatter.interval[1] < 1e-12:
        return f"Repeats gave exactly the same {scatter.reading} (measured, {among})."
    if scatter.is_relative:
        value, low, high = (f"{significant(100 * size)}%" for size in (scatter.spread, *scatter.interval))
        interval = f"{low} to {high}"
    else:
        written = notation.figure(scatter.reading, scatter.spread, scatter.interval)
        value, interval = written.value, written.interval
    return f"Between repeats, {scatter.reading} has a standard deviation of {value} ({interval}; measured, {among})."


def _run_numbers(dataset: Dataset) -> Indices:
    return np.arange(1, len(dataset) + 1) if dataset.is_table else dataset.numbers


def _notes(dataset: Dataset, runs: Indices) -> list[str]:
    noun, numbers = "row" if dataset.is_table else "trial", _run_numbers(dataset)
    return [f"{noun} {numbers[run]}{', set aside' * bool(dataset.outliers[run])}" for run in runs.tolist()]


def _thinning(shown: int, total: int) -> str:
    return f"{shown:,} of the {total:,} runs are drawn, evenly spaced." if shown < total else ""
