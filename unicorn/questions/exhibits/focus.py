"""Which answer leads a result, and which configurations and options its answers name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from unicorn.results import (
    Answer,
    BisectAnswer,
    FixAnswer,
    OptimumAnswer,
    RankAnswer,
    Result,
    Side,
    WhatIfAnswer,
    WhyAnswer,
)


def leading_answer(answers: Sequence[Answer]) -> Answer | None:
    """What a reader wants first: a fix, else a better configuration, else a cause, else whatever was asked first."""

    def urgency(answer: Answer) -> int:
        match answer:
            case FixAnswer():
                return 0 if answer.fixed and answer.changes else 1
            case OptimumAnswer(improved=True):
                return 2
            case WhyAnswer() | BisectAnswer() if answer.root_causes:
                return 3
        return 4

    return min(answers, key=urgency, default=None)


def sides_of(answer: Answer | None) -> dict[str, Side]:
    """The configurations that an answer compares, by what the report calls them. The one it starts from is first."""
    match answer:
        case FixAnswer():
            start, other, name = answer.before, answer.after, "the fix" if answer.fixed else "the best attempt"
        case OptimumAnswer():
            start, other, name = answer.before, answer.after, "the compromise" if answer.front else "the best found"
        case WhyAnswer() | BisectAnswer():
            start, other, name = answer.at, answer.versus, answer.versus.name or "the best found"
        case WhatIfAnswer():
            start, other, name = answer.before, answer.after, "what if"
        case _:
            return {}
    sides = {start.name or "the defaults": start}
    return sides if other.configuration == start.configuration else {**sides, name: other}


def named_causes(result: Result, objective: str) -> Iterator[str]:
    for answer in (leading_answer(result.answers), *result.answers):
        if isinstance(answer, WhyAnswer | FixAnswer | OptimumAnswer) and answer.objective == objective:
            yield from (cause.option for cause in answer.root_causes)
            yield from answer.changes if isinstance(answer, FixAnswer) and answer.fixed else ()
        elif isinstance(answer, RankAnswer) and answer.objective == objective:
            yield from (cause.option for cause in answer.causes)
