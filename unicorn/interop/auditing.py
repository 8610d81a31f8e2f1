"""What each answer claims about one variable's effect on another, set beside dowhy's estimate, with each gap judged."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import networkx as nx
import pandas as pd

from unicorn.data.dataset import Dataset
from unicorn.interop.falsification import falsify
from unicorn.interop.findings import Agreement, Audit, EffectCheck, Opinion
from unicorn.interop.frames import has_words, to_frame
from unicorn.interop.graphs import to_dag
from unicorn.interop.second_opinion import Route, contrast_of, estimate, identify
from unicorn.query.space import Range, Value, number_of
from unicorn.query.spec import Query
from unicorn.query.systems import TableSystem
from unicorn.results import Answer, EffectAnswer, FixAnswer, Interval, OptimumAnswer, RankAnswer, Result, WhyAnswer

TOP_CAUSES = 3
NEGLIGIBLE = 0.05  # a gap, as a share of the larger estimate
EXPLICABLE = 0.5  # the largest such gap that is put down to a named assumption of dowhy's model
SLIGHT = 0.15  # and to the interactions that even its flexible model lacks

Judgement = tuple[Agreement, str]


@dataclass(frozen=True)
class Claim:
    question: str
    cause: str
    outcome: str
    start: Value | None  # None: all the other values
    end: Value | None  # None where the answer names no values, since it found no effect to give
    value: float | None = None
    interval: Interval | None = None
    sign: Literal[-1, 1] | None = None
    is_local: bool = False  # about two configurations, and not about the average run


def audit_result(result: Result, dataset: Dataset) -> Audit:
    query, frame, dag = dataset.query, to_frame(dataset), to_dag(result.graph)
    claims = (claim for answer in result.answers for claim in _claims(answer, query))
    return Audit(
        effects=tuple(_check(claim, query, frame, dag) for claim in claims),
        graph=falsify(result.graph, dataset, frame, query.entropy % 2**32),
    )


def _claims(answer: Answer, query: Query) -> Iterator[Claim]:
    match answer:
        case EffectAnswer(kind="effect", cause=str(cause)):
            start, end = answer.levels or (None, None)
            yield Claim(answer.question, cause, answer.outcome, start, end, answer.value, answer.interval)
        case RankAnswer():
            # An average causal effect is a mean of absolute changes. What has a sign is that `best` is better.
            better = _better(answer.objective, query)
            for ranked in answer.causes[:TOP_CAUSES]:
                yield Claim(answer.question, ranked.option, answer.objective, None, ranked.best, sign=better)
        case WhyAnswer() | FixAnswer() | OptimumAnswer():
            yield from _root_causes(answer, query)


def _root_causes(answer: WhyAnswer | FixAnswer | OptimumAnswer, query: Query) -> Iterator[Claim]:
    first, second = (answer.at, answer.versus) if isinstance(answer, WhyAnswer) else (answer.before, answer.after)
    objective, readings = answer.objective, (first.readings, second.readings)
    # The sides' own readings come last: in a table they are raw means, which confounding can reverse.
    if isinstance(answer, WhyAnswer) and answer.difference:
        change = -answer.difference.value
    elif not isinstance(answer, WhyAnswer) and isinstance(query.system, TableSystem) and objective in query.objectives:
        change = _better(objective, query)
    elif all(objective in side for side in readings):
        change = readings[1][objective].value - readings[0][objective].value
    else:
        return
    for cause in answer.root_causes[:TOP_CAUSES]:
        start, end = first.configuration[cause.option], second.configuration[cause.option]
        sign: Literal[-1, 1] = 1 if cause.share * change > 0 else -1
        yield Claim(answer.question, cause.option, objective, start, end, sign=sign, is_local=True)


def _better(objective: str, query: Query) -> Literal[-1, 1]:
    return -1 if query.objectives[objective] == "minimize" else 1


def _check(claim: Claim, query: Query, frame: pd.DataFrame, dag: nx.DiGraph) -> EffectCheck:
    opinion, (verdict, reason) = _second_opinion(claim, query, frame, dag)
    start = "its other values" if claim.start is None else _spelled(claim.start, claim.cause, query)
    return EffectCheck(
        question=claim.question,
        cause=claim.cause,
        outcome=claim.outcome,
        contrast="" if claim.end is None else f"from {start} to {_spelled(claim.end, claim.cause, query)}",
        value=claim.value,
        interval=claim.interval,
        sign=claim.sign,
        dowhy=opinion,
        verdict=verdict,
        reason=reason,
    )


def _second_opinion(
    claim: Claim, query: Query, frame: pd.DataFrame, dag: nx.DiGraph
) -> tuple[Opinion | None, Judgement]:
    cause, outcome = claim.cause, claim.outcome
    if absent := [name for name in (cause, outcome) if name not in dag or name not in frame]:
        return None, ("unchecked", f"{absent[0]} is not in the graph.")
    if nx.has_path(dag, outcome, cause):
        return None, ("unchecked", f"In the graph, {outcome} causes {cause}, so there is no effect to estimate.")
    if not nx.has_path(dag, cause, outcome):  # dowhy would answer zero without a look at the data
        dag = nx.compose(dag, nx.DiGraph([(cause, outcome)]))
    route = identify(dag, cause, outcome)
    if claim.value is None and claim.sign is None:
        return None, _judge_refusal(route, dag)
    if route is None:
        why = "no adjustment and no single front-door mediator identifies it"
        return None, ("unchecked", f"dowhy has no estimator for this effect: {why}.")

    def level(value: Value) -> str | float:
        if isinstance(option := query.space.options.get(cause), Range):
            return float(number_of(option, value))
        return _spelled(value, cause, query) if has_words(frame[cause]) or isinstance(value, str) else float(value)

    seed, contrast = query.entropy % 2**32, None
    if claim.end is not None and not has_words(frame[outcome]):
        start = None if claim.start is None else level(claim.start)
        contrast = contrast_of(frame, cause, outcome, start, level(claim.end), route, seed)
    if contrast is None:
        return None, ("unchecked", f"Too few rows have these values of {cause} for dowhy's regression.")
    opinion = estimate(route, contrast, seed)
    if claim.value is None:
        return opinion, _judge_sign(claim, opinion, contrast.assumptions)
    return opinion, _judge_value(claim.value, claim.interval or (claim.value,) * 2, opinion, contrast.assumptions)


def _judge_refusal(route: Route | None, dag: nx.DiGraph) -> Judgement:
    if route is None:
        return "agrees", "dowhy finds no adjustment and no front door either."
    found = f"dowhy identifies it by the {route.method} criterion"
    if any(kind == "undecided" for *_, kind in dag.edges(data="kind")):
        return "differs", f"{found}, but only because it takes each undecided edge as an arrow."
    return "disagrees", f"{found}, on the same graph."


def _judge_value(value: float, interval: Interval, opinion: Opinion, assumptions: Sequence[str]) -> Judgement:
    low, high = opinion.interval
    if max(low, interval[0]) <= min(high, interval[1]):
        if low <= 0 <= high and not interval[0] <= 0 <= interval[1]:
            return "inconclusive", "The intervals overlap, but dowhy's is too wide to rule out no effect."
        return "agrees", "The intervals overlap."
    gap = abs(value - opinion.value) / (max(abs(value), abs(opinion.value)) or 1.0)
    if gap <= NEGLIGIBLE:
        return "agrees", f"The estimates are within {NEGLIGIBLE:.0%} of each other."
    if assumptions and gap <= EXPLICABLE:
        return "differs", f"The estimates are {gap:.0%} apart, probably because dowhy {' and '.join(assumptions)}."
    if opinion.through and gap <= SLIGHT:
        return "differs", f"The estimates are {gap:.0%} apart, probably because dowhy's model has few interactions."
    return "disagrees", f"The intervals do not overlap. {_doubt(assumptions)}"


def _judge_sign(claim: Claim, opinion: Opinion, assumptions: Sequence[str]) -> Judgement:
    low, high = opinion.interval
    if low <= 0 <= high:
        return "inconclusive", "Only the sign can be compared, and dowhy's interval holds zero."
    if (low > 0) == (claim.sign == 1):
        return "agrees", "The signs are the same. Only they can be compared."
    if claim.is_local and opinion.through:
        return "differs", (
            "The signs are opposite. The answer is about two configurations and dowhy averages over all runs, "
            f"so {claim.cause} may interact with {', '.join(opinion.through)}."
        )
    return "disagrees", f"The signs are opposite. {_doubt(assumptions)}"


def _doubt(assumptions: Sequence[str]) -> str:
    if not assumptions:
        return "dowhy's model is flexible here, so doubt the answer."
    return f"dowhy {' and '.join(assumptions)}, but only a strong departure from that would explain this."


def _spelled(value: Value, name: str, query: Query) -> str:
    option = query.space.options.get(name)
    return str(value) if option is None else option.spell(value)
