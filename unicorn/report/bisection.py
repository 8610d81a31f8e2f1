"""A bisection's answer in words, and its runs along the history."""

from __future__ import annotations

from dataclasses import replace

from unicorn.query.commits import Commits
from unicorn.report.blocks import Causes, Conclusion, Contribution, Formulas, Plots, Reading, Readings
from unicorn.report.causes import Gap
from unicorn.report.charts import Axis, Chart, Points, Rule
from unicorn.report.notation import Notation, basis, chance, count, joined
from unicorn.results import BisectAnswer, Culprit


def bisect_conclusion(answer: BisectAnswer, notation: Notation) -> Conclusion:
    objective, difference, detail = answer.objective, answer.difference, ""
    if difference is None:
        headline = f"{objective} cannot be compared between good and bad."
        ends = [side.name for side in (answer.versus, answer.at) if side.configuration[answer.option] in answer.skipped]
        detail = f"The {ends[0]} end did not build or run. Choose one that does." if ends else ""
    else:
        written = notation.estimate(objective, difference)
        detail = f"The difference is {written.value} (95% interval {written.interval}, {basis(difference)})."
        if answer.differs:
            way = "higher" if difference.value > 0 else "lower"
            headline = f"{objective} is {way} at bad than at good{_blame(answer, notation)}."
        elif answer.basis == "unidentified":
            headline = f"These runs cannot tell whether {objective} differs between good and bad."
        else:
            headline = f"Nothing stands out from the noise: {objective} at bad cannot be told from good."
    if held := [name for name in answer.at.configuration if name != answer.option]:
        settings = [f"{name} = {notation.setting(name, answer.at.configuration[name])}" for name in held]
        detail = f"{detail} That is with {joined(settings)}.".strip()
    readings = [
        Reading(name, where, notation.estimate(name, one), basis(one), one.value, one.interval, side is answer.at)
        for side in (answer.at, answer.versus)
        for where in [f"{side.name}, {notation.setting(answer.option, side.configuration[answer.option])}"]
        for name, one in side.readings.items()
    ]
    return Conclusion.of(
        answer,
        bool(answer.root_causes),
        headline,
        detail,
        Causes(f"The gap in {objective} between bad and good (estimated)", contributions(answer, notation), whole=1.0),
        Formulas("Where the steps are", list(map(_place, answer.root_causes))),
        Readings("Readings, with 95% intervals", readings),
        Plots("Along the history", [_chart(answer, notation)] if answer.levels else []),
    )


def contributions(answer: BisectAnswer, notation: Notation) -> list[Contribution]:
    """In the graph and in a sentence, a culprit is a value of the option."""
    difference = answer.difference.value if answer.difference else 0.0
    gap, rows = Gap(answer.objective, notation, notation.is_worse(answer.objective, difference)), []
    for culprit in answer.root_causes:
        paths = tuple((answer.option, *path[1:]) for path in culprit.paths)
        cause = culprit.model_copy(update={"option": answer.option, "paths": paths})
        sentence = gap.sentence(cause.model_copy(update={"at": _name(answer, culprit, notation)}))
        rows.append(
            replace(gap.contribution(cause), sentence=f"{sentence} {_conditions(answer, culprit, notation)}".strip())
        )
    return rows


def _name(answer: BisectAnswer, culprit: Culprit, notation: Notation) -> str:
    option = notation.options.get(answer.option)
    return option.short(culprit.option) if isinstance(option, Commits) else culprit.option


def _blame(answer: BisectAnswer, notation: Notation) -> str:
    """The end of a sentence."""
    if not (culprits := [culprit for culprit in answer.root_causes if culprit.share > 0]):
        return ", but no single step stands out as the cause"
    largest = culprits[0]
    name = f"{answer.option} {_name(answer, largest, notation)}" + f" ({largest.subject})" * bool(largest.subject)
    name += f", or one of {count(len(largest.alternatives), 'other')}" if len(largest.alternatives) > 1 else ""
    name += f", or {notation.setting(answer.option, largest.alternatives[0])}" if len(largest.alternatives) == 1 else ""
    return f"; {'the cause' if len(culprits) == 1 else f'the largest of {len(culprits)} causes'} is {name}"


def _conditions(answer: BisectAnswer, culprit: Culprit, notation: Notation) -> str:
    return " ".join(
        f"It does so with {name} = {notation.setting(name, answer.at.configuration[name])}, "
        f"and not with {' or '.join(notation.setting(name, value) for value in values)}."
        for name, values in culprit.absent_with.items()
    )


def _place(culprit: Culprit) -> str:
    return f"{culprit.option} (probability {chance(culprit.probability)}) {culprit.subject}".strip()


def _chart(answer: BisectAnswer, notation: Notation) -> Chart:
    levels = answer.levels
    low, high = zip(*(level.reading.interval for level in levels), strict=True)
    notes = [f"{notation.setting(answer.option, one.value)}, {count(one.reading.runs, 'run')}" for one in levels]
    points = Points("", [one.place for one in levels], [one.reading.value for one in levels], low, high, notes=notes)
    places = {level.value: level.place for level in levels}
    rules = [
        Rule(
            _name(answer, culprit, notation),
            x=max(places.get(culprit.at, 0), places.get(culprit.versus, 0)),
            tone="bad",
        )
        for culprit in answer.root_causes
    ]
    x, y = Axis(f"{answer.option}, in order", whole=True), Axis(answer.objective, notation.units.get(answer.objective))
    return Chart(
        f"{answer.objective} by {answer.option}", x, y, [points, *rules], "Means of the runs, with 95% intervals."
    )
