"""The rules that the runs support, each with its rate of failure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import betaincinv

from unicorn.data.arrays import Mask
from unicorn.data.dataset import Dataset
from unicorn.model.failures.classifier import CLAIMED_ODDS, FailureModel
from unicorn.model.failures.rules import Rule
from unicorn.questions.caveats import FEW_RUNS, runs
from unicorn.questions.conditions import condition_of, subject_of, value_of
from unicorn.questions.evidence import Evidence
from unicorn.questions.failures import WhyFailures
from unicorn.results import FailureRate, FailureRule, FailuresAnswer
from unicorn.search.failure_avoidance import moved_to

DRAWS = 100
AGREED = 0.7  # the share of plausible explanations that must name the same options


def answer(evidence: Evidence, question: WhyFailures) -> FailuresAnswer:
    return from_runs(evidence.dataset, question)


def from_runs(dataset: Dataset, question: WhyFailures) -> FailuresAnswer:
    """Needs no reading, and no good run."""
    model = FailureModel.of(dataset, DRAWS)
    covers = {rule: rule.covers(dataset.rows) & ~dataset.cut for rule in model.believed(CLAIMED_ODDS)}
    claimed = sorted(covers, key=lambda rule: -int((covers[rule] & dataset.failed).sum()))
    rules = tuple(FailureRule(condition=condition_of(r), **_rate(dataset, covers[r]).model_dump()) for r in claimed)
    elsewhere = ~np.any([dataset.cut, *covers.values()], axis=0)
    return FailuresAnswer(
        question=question.text,
        basis="estimated" if rules else "measured",
        conditions=tuple(rule.condition for rule in rules),
        rules=rules,
        elsewhere=_rate(dataset, elsewhere) if elsewhere.any() else None,
        runs=int((~dataset.cut).sum()),
        failures=int(dataset.failed.sum()),
        caveats=(*_about_the_rules(dataset, model, claimed), *_about_the_runs(dataset, elsewhere, bool(rules))),
    )


def _rate(dataset: Dataset, among: Mask) -> FailureRate:
    """With Clopper and Pearson's exact interval."""
    failed = among & dataset.failed
    count, bad = int(among.sum()), int(failed.sum())
    low = float(betaincinv(bad, count - bad + 1, 0.025)) if bad else 0.0
    high = float(betaincinv(bad + 1, count - bad, 0.975)) if bad < count else 1.0
    statuses = {"invalid" if status == "ok" else status for status in np.unique(dataset.status[failed]).tolist()}
    return FailureRate(
        runs=count, failures=bad, rate=bad / count, interval=(low, high), statuses=tuple(sorted(statuses))
    )


def _about_the_rules(dataset: Dataset, model: FailureModel, rules: Sequence[Rule]) -> Iterator[str]:
    for rule in rules:
        condition, covered = condition_of(rule), rule.covers(dataset.rows)
        if model.agreement(rule) < AGREED:
            yield f"Conditions on other options fit the runs about as well as {condition}. More runs would tell."
        if dataset.ended_well[covered].any():
            yield f"Some runs with {condition} ended well, so chance or a further condition plays a part."
        for clause in (clause for clause in rule.clauses if clause.is_threshold):
            depths = clause.depth(moved_to(clause, dataset.rows[covered][:20], 0.5))
            if ((depths > 0) & (depths < 1)).any():
                low, high = (value_of(clause.factor, end) for end in sorted((clause.outside, clause.inside)))
                yield f"The threshold of {subject_of(clause.factor)} may lie anywhere from {low} to {high}."


def _about_the_runs(dataset: Dataset, elsewhere: Mask, has_rules: bool) -> Iterator[str]:
    if len(dataset) < FEW_RUNS:
        yield f"This rests on {runs(len(dataset))}. More would give a firmer answer."
    if not dataset.ended_well.any():
        yield "No run ended well, so there is nothing to compare the failures with."
    elif (unexplained := elsewhere & dataset.failed).any():
        mixed = sum(
            0 < dataset.ended_well[group].sum() < len(group) for group in dataset.groups.values() if len(group) > 1
        )
        yield (
            f"No condition accounts for {runs(int(unexplained.sum()))} that did not end well. "
            + (
                "The same configuration has both failed and worked, so the system is flaky."
                if mixed
                else "That may be chance, or a cause that is too rare or too intricate for these runs to show."
            )
        )
    if dataset.is_observational and has_rules:
        yield "The options were not set at random, so something that went with them may be the true cause."
    if not dataset.is_table and not np.isin(dataset.question, _asked(dataset)).any():
        yield "These runs were chosen for other questions, which avoid failures. Add this one to `ask` to test more."


def _asked(dataset: Dataset) -> list[str]:
    return [question.text for question in dataset.query.questions if isinstance(question, WhyFailures)]
