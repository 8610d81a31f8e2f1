"""The opening of a report: what is wrong, why, the fix, and how sure that is. HTML and Markdown share the words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from unicorn.questions.exhibits.focus import leading_answer, sides_of
from unicorn.report.blocks import Change
from unicorn.report.conclusions import changes_between, conclusion, listed
from unicorn.report.notation import BASIS_WORDS, Notation, basis, chance, count, share
from unicorn.results import Answer, FixAnswer, OptimumAnswer, Paths, RankAnswer, Result, RootCause, Side, WhyAnswer

_CAUSES_SHOWN = 3
_CHANGES_SHOWN = 6
_CAVEATS_SHOWN = 2

Comparison = FixAnswer | OptimumAnswer | WhyAnswer


@dataclass(frozen=True)
class Point:
    title: str
    sentences: tuple[str, ...]
    changes: tuple[Change, ...] = ()
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True)
class Overview:
    headline: str
    detail: str = ""
    points: tuple[Point, ...] = ()


def overview(result: Result, notation: Notation) -> Overview:
    lead = leading_answer(result.answers)
    if lead is None:
        return Overview("There is no answer yet.")
    said = conclusion(lead, notation)
    if not isinstance(lead, Comparison):
        return Overview(said.headline, said.detail, (*_ranking(lead, notation), _sureness(lead)))
    (name, start), *others = sides_of(lead).items()
    title = "The start" if isinstance(lead, OptimumAnswer) else "The problem"
    points = [
        Point(title, _readings(f"At {name}", start, notation)),
        Point("Why", _reasons(lead, result.answers, notation)),
        *(_remedy(lead, said.found, start, other, side, notation) for other, side in others),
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


def _reasons(lead: Comparison, answers: Sequence[Answer], notation: Notation) -> tuple[str, ...]:
    """A `why` about the same configuration knows all its causes; a fix, only those that it changes."""
    start = next(iter(sides_of(lead).values())).configuration
    whys = (a for a in answers if isinstance(a, WhyAnswer) and a.objective == lead.objective and a.root_causes)
    source = next((why for why in whys if why.at.configuration == start), lead)
    causes = [cause for cause in source.root_causes if cause.share > 0]
    if not causes:
        return ("No option stands out from the noise as the cause.",) if isinstance(lead, WhyAnswer) else ()
    other = list(sides_of(source))[-1]
    sentences = [
        _reason(cause, "" if place else f" of the difference from {other}", notation)
        for place, cause in enumerate(causes[:_CAUSES_SHOWN])
    ]
    if rest := causes[_CAUSES_SHOWN:]:
        sentences.append(f"The answers below name {count(len(rest), 'smaller cause')}.")
    return tuple(sentences)


def _reason(cause: RootCause, whole: str, notation: Notation) -> str:
    setting = f"{cause.option} = {notation.setting(cause.option, cause.at)}"
    return f"{setting} accounts for {share(cause.share, cause.interval)}{whole}{_through(cause.paths)}."


def _through(paths: Paths) -> str:
    events = paths[0][1:-1] if paths else ()
    return f", through {' and then '.join(events)}" if events else ""


def _remedy(lead: Comparison, works: bool, start: Side, name: str, side: Side, notation: Notation) -> Point:
    if isinstance(lead, WhyAnswer):
        culprits = {cause.option: cause.versus for cause in lead.root_causes if cause.share > 0}
        changes = changes_between(start.configuration, culprits, notation)
        untested = ("These changes alone were not tested as a fix. A fix question would test them.",) * bool(changes)
        title = "What to try" if changes else "The comparison"
        return Point(title, (*_readings(f"At {name}", side, notation), *untested), changes)
    if isinstance(lead, FixAnswer):
        title = "The fix" if lead.fixed else "The likely fix" if works else "Best attempt"
    else:
        title = "The compromise" if len(lead.front) > 1 else "The change" if works else "Best attempt"
    blamed = {cause.option: cause.versus for cause in lead.root_causes}  # first, should the diff be cut
    changes = changes_between(start.configuration, {**blamed, **side.configuration}, notation)
    rest = changes[_CHANGES_SHOWN:]
    opening = f"With these and {count(len(rest), 'more change')}, listed below" if rest else "With it"
    return Point(title, _readings(opening, side, notation), changes[:_CHANGES_SHOWN])


def _ranking(lead: Answer, notation: Notation) -> Iterator[Point]:
    if isinstance(lead, RankAnswer) and lead.causes:
        sentences = []
        for cause in lead.causes[:_CAUSES_SHOWN]:
            effect = notation.figure(lead.objective, cause.effect, cause.interval)
            sentences.append(
                f"Changing {cause.option} moves {lead.objective} by {effect.value} on average ({effect.interval})"
                f"{_through(cause.paths)}. It is best at {notation.setting(cause.option, cause.best)}."
            )
        yield Point("What matters", tuple(sentences))


def _sureness(lead: Answer) -> Point:
    grounds = {"measured": "it rests on runs of the configurations concerned", "estimated": "it rests on the model"}
    opening = f"{BASIS_WORDS[lead.basis].capitalize()}: {grounds.get(lead.basis, 'the data cannot settle it')}."
    if isinstance(lead, Comparison) and lead.root_causes and lead.basis == "measured":
        opening += " The shares are the model's estimates."
    if isinstance(lead, FixAnswer) and lead.changes and lead.probability is not None:
        opening += f" The probability that the change meets the goal is {chance(lead.probability)}."
    rest = lead.caveats[_CAVEATS_SHOWN:]
    more = [f"The answer below has {count(len(rest), 'more caveat')}."] if rest else []
    return Point("How sure", (opening,), caveats=(*lead.caveats[:_CAVEATS_SHOWN], *more))
