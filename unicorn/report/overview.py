"""The opening of a report: what is wrong, why, the fix, and how sure that is. HTML and Markdown share the words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from unicorn.query.masking import MASK
from unicorn.query.spec import Query
from unicorn.questions.exhibits.focus import leading_answer, sides_of
from unicorn.report.bisection import contributions
from unicorn.report.blocks import Change
from unicorn.report.causes import through
from unicorn.report.conclusions import (
    Comparison,
    about_the_best,
    between,
    chance_of_fix,
    changes_between,
    conclusion,
    contrast,
    gap_of,
    is_about_the_same,
    listed,
)
from unicorn.report.notation import BASIS_WORDS, Notation, basis, count
from unicorn.report.remedy import native_lines
from unicorn.results import Answer, BisectAnswer, FixAnswer, OptimumAnswer, RankAnswer, Result, Side, WhyAnswer

_CAUSES_SHOWN = 3
_CHANGES_SHOWN = 6
_CAVEATS_SHOWN = 2


@dataclass(frozen=True)
class Point:
    title: str
    sentences: tuple[str, ...]
    changes: tuple[Change, ...] = ()
    caveats: tuple[str, ...] = ()
    lines: tuple[tuple[str, str], ...] = ()  # where the changes go, and the text to put there


@dataclass(frozen=True)
class Overview:
    headline: str
    detail: str = ""
    points: tuple[Point, ...] = ()


def overview(result: Result, query: Query) -> Overview:
    lead, notation = leading_answer(result.answers), Notation.of(result.graph, query)
    if lead is None:
        return Overview("There is no answer yet.")
    said = conclusion(lead, notation)
    if not isinstance(lead, Comparison):
        return Overview(said.headline, said.detail, (*_ranking(lead, notation), _sureness(lead)))
    (name, start), *others = sides_of(lead).items()
    title = "The start" if isinstance(lead, OptimumAnswer) else "The problem"
    why, *further = _reasons(lead, result.answers, notation)
    points = [
        Point(title, _readings(f"At {name}", start, notation)),
        why,
        *(_remedy(lead, said.found, query, notation) for _ in others),
        *further,
        _sureness(lead),
    ]
    headline = _gain(lead, notation) or said.headline
    return Overview(headline, said.detail, tuple(point for point in points if point.sentences or point.changes))


def _gain(lead: Comparison, notation: Notation) -> str:
    """The headline with its figures, where a change is shown to work."""
    if isinstance(lead, WhyAnswer) or not (lead.fixed if isinstance(lead, FixAnswer) else lead.is_advised):
        return ""
    changes = changes_between(lead.before.configuration, lead.after.configuration, notation)
    before, after = (side.readings.get(lead.objective) for side in (lead.before, lead.after))
    if not (changes and before and after):
        return ""
    verb = "lower" if after.value < before.value else "raise"
    verb = f"{verb}s" if lead.basis == "measured" else f"should {verb}"
    old, new = (notation.quantity(lead.objective, estimate.value) for estimate in (before, after))
    return f"Changing {listed(changes)} {verb} {lead.objective} from {old} to {new}."


def _readings(opening: str, side: Side, notation: Notation) -> tuple[str, ...]:
    parts = []
    for name, estimate in side.readings.items():
        written = notation.estimate(name, estimate)
        parts.append(f"{name} is {written.value} ({written.interval}; {basis(estimate)})")
    return (f"{opening}, {', and '.join(parts) or 'no run ended well'}.",)


def _reasons(lead: Comparison, answers: Sequence[Answer], notation: Notation) -> list[Point]:
    """The causes of the gap that the lead closes. A `why` about the same configuration adds those that it lacks."""
    named, points = {cause.option for cause in lead.root_causes if cause.share > 0}, []
    if named:
        points.append(Point("Why", _sentences(lead, set(), notation), caveats=(f"That is the {between(lead)}.",)))
    if isinstance(lead, WhyAnswer):
        return points or [Point("Why", ("No option stands out from the noise as the cause.",))]
    whys = (answer for answer in answers if isinstance(answer, WhyAnswer) and is_about_the_same(answer, lead))
    if (why := next(whys, None)) and (more := _sentences(why, named, notation)):
        remarks = [
            f"That is the {between(why)}.",
            about_the_best(why),
            isinstance(lead, FixAnswer) and contrast(why, lead),
        ]
        points.append(Point("Other causes" if named else "Why", more, caveats=(" ".join(r for r in remarks if r),)))
    return points or [Point("Why", ())]


def _sentences(answer: Comparison, known: set[str], notation: Notation) -> tuple[str, ...]:
    causes = [cause for cause in answer.root_causes if cause.share > 0 and cause.option not in known]
    sentences = list(map(gap_of(answer, notation).sentence, causes[:_CAUSES_SHOWN]))
    if rest := causes[_CAUSES_SHOWN:]:
        sentences.append(f"The answers below name {count(len(rest), 'smaller cause')}.")
    return tuple(sentences)


def _remedy(lead: Comparison, works: bool, query: Query, notation: Notation) -> Point:
    (_, start), (name, side) = sides_of(lead).items()
    if isinstance(lead, WhyAnswer):
        culprits = {cause.option: cause.versus for cause in lead.root_causes if cause.share > 0}
        changes = changes_between(start.configuration, culprits, notation)
        untested = ("These changes alone were not tested as a fix. A fix question would test them.",) * bool(changes)
        point = Point(
            "What to try" if changes else "The comparison",
            (*_readings(f"At {name}", side, notation), *untested),
            changes,
        )
        return _with_lines(point, query, start, Side(configuration=start.configuration | culprits, readings={}))
    if isinstance(lead, FixAnswer):
        title = "The fix" if lead.fixed else "The likely fix" if works else "Best attempt"
    else:
        title = "The compromise" if len(lead.front) > 1 else "The change" if works else "Best attempt"
    blamed = {cause.option: cause.versus for cause in lead.root_causes}  # first, should the diff be cut
    changes = changes_between(start.configuration, {**blamed, **side.configuration}, notation)
    rest = changes[_CHANGES_SHOWN:]
    opening = f"With these and {count(len(rest), 'more change')}, listed below" if rest else "With it"
    point = Point(title, _readings(opening, side, notation), changes[:_CHANGES_SHOWN])
    return _with_lines(point, query, start, side) if works else point


def _with_lines(point: Point, query: Query, before: Side, after: Side) -> Point:
    lines = tuple((place, "\n".join(own)) for place, own in native_lines(query, before, after, is_shared=True))
    masked = [f"Put your own values where {MASK} stands."] * any(MASK in text for _, text in lines)
    return replace(point, lines=lines, caveats=tuple(masked))


def _ranking(lead: Answer, notation: Notation) -> Iterator[Point]:
    if isinstance(lead, BisectAnswer) and lead.root_causes:
        yield Point("Why", tuple(row.sentence for row in contributions(lead, notation)[:_CAUSES_SHOWN]))
    if isinstance(lead, RankAnswer) and lead.causes:
        sentences = []
        for cause in lead.causes[:_CAUSES_SHOWN]:
            effect = notation.figure(lead.objective, cause.effect, cause.interval)
            sentences.append(
                f"Changing {cause.option} moves {lead.objective} by {effect.value} on average ({effect.interval})"
                f"{through(cause.paths)}. It is best at {notation.setting(cause.option, cause.best)}."
            )
        yield Point("What matters", tuple(sentences))


def _sureness(lead: Answer) -> Point:
    grounds = {"measured": "it rests on runs of the configurations concerned", "estimated": "it rests on the model"}
    opening = f"{BASIS_WORDS[lead.basis].capitalize()}: {grounds.get(lead.basis, 'the data cannot settle it')}."
    if isinstance(lead, Comparison) and lead.root_causes and lead.basis == "measured":
        opening += " The shares are the model's estimates."
    if isinstance(lead, FixAnswer) and lead.changes and lead.probability is not None:
        opening += f" The probability that the change meets the goal is {chance_of_fix(lead)}."
    rest = lead.caveats[_CAVEATS_SHOWN:]
    more = [f"The answer below has {count(len(rest), 'more caveat')}."] if rest else []
    return Point("How sure", (opening,), caveats=(*lead.caveats[:_CAVEATS_SHOWN], *more))
