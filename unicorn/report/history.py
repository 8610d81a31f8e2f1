"""The conclusion of `when`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from unicorn.query.space import Value
from unicorn.report.blocks import Conclusion, Plots, Statements
from unicorn.report.charts import Axis, Chart, Line, Mark, Points, Rule, spans_decades
from unicorn.report.notation import Notation, count, joined, significant
from unicorn.results import Course, Shift, Step, WhenAnswer

_MOST_LISTED = 20
_MOST_TOLD = 4  # in the opening sentences
_MOST_COMPANIONS = 6
_MOST_RULES = 12
_TICKS = 3
_HASH_LENGTHS, _SHORT_HASH = (40, 64), 10


def when_conclusion(answer: WhenAnswer, notation: Notation) -> Conclusion:
    steps, reading = answer.steps, answer.reading
    notation = Notation({**({reading: answer.unit} if answer.unit else {}), **notation.units})
    if answer.basis == "unidentified":
        return Conclusion.of(answer, False, f"When {reading} changed cannot be told from so few runs.")
    largest = sorted(steps, key=_size, reverse=True)[:_MOST_LISTED]
    title = "Steps" if len(largest) == len(steps) else f"The {len(largest)} largest of {len(steps):,} steps"
    rows = [row for step in steps if step in largest for row in _described(step, answer, notation)]
    trends = [
        (f"{_name(one.since)} to {_name(one.at)}", _levels(one, answer, notation) + _where(one, answer))
        for one in answer.trends
    ]
    blocks = (
        Plots("The runs and their level", [_chart(course, answer, notation) for course in answer.courses]),
        Statements(f"{title}, with 95% intervals (estimated)", rows),
        Statements.first("Gradual changes, with 95% intervals (estimated)", trends, _MOST_LISTED),
    )
    detail = f"The rows are {answer.series:,} series, by {joined(answer.split_by)}." if answer.split_by else ""
    if steps:
        step = largest[0]
        moved = f"{_moved(step, reading, notation)} at {_name(step.at)}{_where(step, answer)}"
        moved += f", along with {joined(step.with_[:3])}" if step.with_ else ""
        subject = f"{reading} has {len(steps):,} steps. At the largest, it" if steps[1:] else reading
        headline = f"{subject} {moved}."
        others = [
            f"{_moved(one, reading, notation)} at {_name(one.at)}{_where(one, answer)}" for one in largest[1:_MOST_TOLD]
        ]
        also = f" It also {joined(others)}." if others else ""
        detail = f"That is {_levels(step, answer, notation)}.{also} {detail}"
    elif answer.trends:
        trend = max(answer.trends, key=_size)
        period = f"from {_name(trend.since)} to {_name(trend.at)}{_where(trend, answer)}"
        headline = f"{reading} has no step, but it gradually {_moved(trend, reading, notation)} {period}."
    else:
        headline = f"No step in {reading} over {answer.over} stands out from the noise."
    return Conclusion.of(answer, bool(steps or answer.trends), headline, detail.strip(), *blocks)


def _size(shift: Shift) -> float:
    """Relative, and alike for a step and its return."""
    return abs(shift.after - shift.before) / (abs(shift.after) + abs(shift.before) or 1)


def _moved(shift: Shift, reading: str, notation: Notation) -> str:
    change = abs(shift.after - shift.before)
    is_relative = min(shift.before, shift.after) > 0
    amount = f"{significant(100 * change / shift.before)}%" if is_relative else notation.quantity(reading, change)
    return f"{'rose' if shift.after > shift.before else 'fell'} by {amount}"


def _levels(shift: Shift, answer: WhenAnswer, notation: Notation) -> str:
    before, after = (notation.quantity(answer.reading, level) for level in (shift.before, shift.after))
    change = notation.figure(answer.reading, shift.after - shift.before, shift.interval)
    return f"from {before} to {after}, a change of {'+' * (shift.after > shift.before)}{change}"


def _where(shift: Shift, answer: WhenAnswer) -> str:
    return f" for {_series(shift.series)}" if shift.series else " across the series" * bool(answer.split_by)


def _series(series: Mapping[str, Value]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in series.items() if value != "")


def _name(value: Value) -> str:
    text = str(value)
    return text[:_SHORT_HASH] if len(text) in _HASH_LENGTHS and text.isalnum() else text or "nothing"


def _described(step: Step, answer: WhenAnswer, notation: Notation) -> Iterator[tuple[str, str]]:
    def listed(pairs: Mapping[str, tuple[Value, Value]]) -> str:
        texts = [
            f"{name} from " + " to ".join(notation.level(name, v) if isinstance(v, float) else _name(v) for v in ends)
            for name, ends in list(pairs.items())[:_MOST_COMPANIONS]
        ]
        return "; ".join(texts) + f"; and {len(pairs) - len(texts)} more" * (len(pairs) > len(texts))

    back = ", back to the earlier level" * step.returns
    yield _name(step.at), f"{_levels(step, answer, notation)}{_where(step, answer)}{back}"
    if step.earliest != step.latest:
        yield "", f"It may lie anywhere from {_name(step.earliest)} to {_name(step.latest)}."
    if step.changes:
        yield "", f"Also changed: {listed(step.changes)}."
    if step.between:
        yield "", f"Between the runs on either side: {listed(step.between)}."


def _chart(course: Course, answer: WhenAnswer, notation: Notation) -> Chart:
    places, names = course.positions, list(map(_name, course.at))

    def points(name: str, chosen: Sequence[int], *, is_spike: bool) -> Points:
        x, y, notes = [places[i] for i in chosen], [course.values[i] for i in chosen], [names[i] for i in chosen]
        return Points(name, x, y, tone="muted", symbol="x" if is_spike else "circle-open", notes=notes)

    marks: list[Mark] = [points("runs", sorted({*range(len(places))} - {*course.spikes}), is_spike=False)]
    marks += [points("spike", course.spikes, is_spike=True)] * bool(course.spikes)
    marks.append(Line("level", places, course.levels, style="steps"))
    own = [step for step in answer.steps if step.series in ({}, course.series) and step.at in course.at]
    labelled = list[float]()
    for step in sorted(own, key=_size, reverse=True)[:_MOST_RULES]:
        place = places[course.at.index(step.at)]
        label = str(step.at).partition("T")[0] if answer.axis == "time" else _name(step.at)
        has_room = all(abs(place - other) > (places[-1] - places[0]) / 5 for other in labelled)
        labelled += [place] * has_room
        marks.append(Rule(label * has_room, x=place, tone="caution"))
    spaced = sorted({round(tick * (len(places) - 1) / (_TICKS - 1)) for tick in range(_TICKS)})
    ticks = [(places[i], names[i]) for i in spaced] if answer.axis == "words" else []
    x = Axis(answer.over, is_time=answer.axis == "time", ticks=ticks)
    y = Axis(answer.reading, notation.units.get(answer.reading), log=spans_decades(course.values))
    note = f"{len(places):,} of the {count(course.points, 'point')} are drawn." * (len(places) < course.points)
    return Chart(_series(course.series) or f"{answer.reading} over {answer.over}", x, y, marks, note, zoom=True)
