"""Each kind of answer in plain words. A new question needs nothing here if it returns a `GeneralAnswer`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import singledispatch

from unicorn import results
from unicorn.query.space import Config
from unicorn.questions.exhibits.focus import sides_of
from unicorn.report import blocks
from unicorn.report.bisection import bisect_conclusion
from unicorn.report.blocks import Block, Causes, Change, Conclusion, Contribution, Reading, Readings, Statements
from unicorn.report.causes import Gap
from unicorn.report.history import when_conclusion
from unicorn.report.notation import BASIS_WORDS, Notation, basis, chance, chances, count, joined, share
from unicorn.report.scalability import scale_conclusion
from unicorn.report.workloads import workload_blocks
from unicorn.results import Estimate, FixAnswer, OptimumAnswer, RootCause, Side, WhyAnswer

Comparison = FixAnswer | OptimumAnswer | WhyAnswer

_MOST_NAMES_IN_A_HEADLINE = 4
_LIKELY = 0.5
_NOT_IDENTIFIED = "Options whose effect cannot be identified are left as they are."
_ONLY_ESTIMATED = "This is the model's estimate: it has not been confirmed by measuring."
_INTERACTION_WORDS = {"both": "only when both are set", "either": "either is enough"}


@singledispatch
def conclusion(answer: results.BaseAnswer, notation: Notation) -> Conclusion:
    raise NotImplementedError(f"{type(answer).__name__} has no conclusion")


conclusion.register(bisect_conclusion)
conclusion.register(scale_conclusion)
conclusion.register(when_conclusion)


def conclusions_of(answers: Sequence[results.Answer], notation: Notation) -> list[Conclusion]:
    """As one story: a `why` says how it stands to a fix of the same configuration."""
    fixes = [answer for answer in answers if isinstance(answer, FixAnswer)]
    told = []
    for answer in answers:
        said = conclusion(answer, notation)
        contrasts = (contrast(answer, fix) for fix in fixes if isinstance(answer, WhyAnswer))
        told.append(replace(said, detail=f"{said.detail} {next(filter(None, contrasts), '')}".strip()))
    return told


def is_about_the_same(why: WhyAnswer, other: FixAnswer | OptimumAnswer) -> bool:
    is_same = (why.objective, why.at.configuration) == (other.objective, other.before.configuration)
    return is_same and bool(why.root_causes)


def contrast(why: WhyAnswer, fix: FixAnswer) -> str:
    """Why the two name other options or shares. Empty where they make the same comparison, or unrelated ones."""
    if not (fix.fixed and fix.changes and is_about_the_same(why, fix)):
        return ""
    if why.versus.configuration == fix.after.configuration:
        return ""
    culprits = [cause.option for cause in why.root_causes if cause.share > 0]
    left, added = [n for n in culprits if n not in fix.changes], [n for n in fix.changes if n not in culprits]
    clauses = [f"leaves {_some(left)} alone"] if left else []
    clauses += [f"changes {_some(added)}, which this comparison does not blame"] if added else []
    shares = {cause.option: cause.share for cause in fix.root_causes}
    if not clauses and all(c.interval[0] <= shares.get(c.option, 0) <= c.interval[1] for c in why.root_causes):
        return ""
    said = "The fix is another configuration, which only has to meet its goal, so its shares differ."
    return f"{said} It {', and '.join(clauses)}." if clauses else said


def about_the_best(why: WhyAnswer) -> str:
    """What a `why` compares with, where the question names nothing."""
    differing = sum(value != why.at.configuration.get(name) for name, value in why.versus.configuration.items())
    if why.versus.name or not differing:
        return ""
    return f"The best found is the best configuration that was run; it differs in {count(differing, 'option')}."


def gap_of(answer: Comparison, notation: Notation) -> Gap:
    sides = (answer.at, answer.versus) if isinstance(answer, WhyAnswer) else (answer.before, answer.after)
    at, versus = (side.readings.get(answer.objective) for side in sides)
    difference = at.value - versus.value if at and versus else 0.0
    if isinstance(answer, WhyAnswer) and answer.difference:
        difference = answer.difference.value
    return Gap(answer.objective, notation, notation.is_worse(answer.objective, difference))


def between(answer: Comparison) -> str:
    return f"gap in {answer.objective} between {' and '.join(sides_of(answer))}"


@conclusion.register
def _general(answer: results.GeneralAnswer, notation: Notation) -> Conclusion:
    if unit := notation.units.get(answer.reading or ""):
        notation = Notation({**dict.fromkeys(answer.estimates, unit), **notation.units})
    rows = [_reading(name, "", estimate, notation) for name, estimate in answer.estimates.items()]
    settings = [(name, notation.setting(name, value)) for name, value in answer.configuration.items()]
    shown = Readings("Estimates, with 95% intervals", rows), blocks.Settings("The configuration", settings)
    return Conclusion.of(answer, answer.found, answer.headline, "", *shown)


@conclusion.register
def _why(answer: results.WhyAnswer, notation: Notation) -> Conclusion:
    objective, difference, is_unidentified = answer.objective, answer.difference, answer.basis == "unidentified"
    at, versus = answer.at.name or "this configuration", answer.versus.name or "the best found"
    if difference:
        written = notation.estimate(objective, difference)
        detail = f"The difference is {written.value} (95% interval {written.interval}, {basis(difference)})."
        low, high = difference.interval
        if low <= 0 <= high and is_unidentified:
            headline = f"These data cannot tell whether {objective} differs between {at} and {versus}."
        elif low <= 0 <= high and not answer.root_causes:
            headline = f"Nothing stands out from the noise: {objective} at {at} cannot be told from {versus}."
        else:
            blame = ", but the cause cannot be identified" if is_unidentified else _blame(answer.root_causes)
            headline = (
                f"{objective} is {'higher' if difference.value > 0 else 'lower'} at {at} than at {versus}{blame}."
            )
    elif is_unidentified and objective in answer.at.readings and objective in answer.versus.readings:
        headline = f"Why {objective} differs between {at} and {versus} cannot be identified from these data."
        detail = "The readings say how their runs went, not what changing the options would do."
    else:
        headline, detail = f"{objective} cannot be compared between {at} and {versus}.", ""
    detail, shares = f"{detail} {about_the_best(answer)}".strip(), _shares(answer, notation)
    pairs = Statements(f"Causes that act together at {at} (estimated)", list(map(_interaction, answer.interactions)))
    readings = _compared(notation, (at, answer.at), (versus, answer.versus))
    return Conclusion.of(answer, bool(answer.root_causes), headline, detail, shares, pairs, readings)


def _blame(causes: Sequence[RootCause]) -> str:
    """The end of a sentence. An option with a negative share works against the difference, so it is not blamed."""
    culprits = [cause for cause in causes if cause.share > 0]
    if not culprits:
        return ", but no single option stands out from the noise as the cause"
    largest = max(culprits, key=lambda cause: cause.share)
    if len(culprits) == 1:
        return f"; the one cause that stands out is {largest.option}"
    return f"; the largest of {len(culprits)} causes is {largest.option}"


def _interaction(pair: results.Interaction) -> tuple[str, str]:
    part = share(pair.share, pair.interval)
    said = f"{_INTERACTION_WORDS[pair.kind]}; undoing both removes {part.value} of the gap ({part.interval})"
    return " and ".join(pair.options), said


@conclusion.register
def _fix(answer: FixAnswer, notation: Notation) -> Conclusion:
    start = answer.before.name or "the starting configuration"
    changes = changes_between(answer.before.configuration, answer.changes, notation)
    measured, probability = answer.basis == "measured", answer.probability or 0.0
    detail = "" if measured or not answer.fixed else _ONLY_ESTIMATED
    is_untried = answer.basis == "estimated" and not any(reading.runs for reading in answer.after.readings.values())
    is_promising = not answer.fixed and is_untried and bool(changes) and probability >= _LIKELY
    if is_promising:
        promise = f"should meet the goal (probability {chance_of_fix(answer)})"
        headline = f"Changing {listed(changes)} {promise}, but it was not measured."
    elif not answer.fixed:
        headline = f"No fix was found for {start}."
        detail = "The best attempt is not shown to meet the goal." if changes else "No change is shown to help."
        if answer.basis == "unidentified" and answer.before.readings:
            detail += f" {_NOT_IDENTIFIED}"
        elif changes and answer.probability is not None:
            detail += f" The probability that it does is {chance_of_fix(answer)}."
    elif not changes:
        headline = f"Nothing to fix: {start} already {'meets' if measured else 'seems to meet'} the goal."
    elif measured:
        headline = f"Fixed: changing {listed(changes)} meets the goal."
    else:
        headline = f"Changing {listed(changes)} should meet the goal."
    title = "The fix" if answer.fixed else "The likely fix" if is_promising else "Best attempt"
    others = [_repair(one, notation) for one in answer.candidates if one.changes and one.changes != answer.changes]
    shown = _before_and_after(answer, start, title, changes, notation)
    shown.append(Statements("Other repairs, with the probability that they meet the goal", others))
    return Conclusion.of(answer, answer.fixed or is_promising, headline, detail, *shown)


def chance_of_fix(answer: FixAnswer) -> str:
    runs = max((reading.runs for reading in answer.after.readings.values()), default=0)
    return chance(answer.probability or 0.0, runs)


def _repair(repair: results.Repair, notation: Notation) -> tuple[str, str]:
    settings = ", ".join(f"{name} = {notation.setting(name, value)}" for name, value in repair.changes.items())
    runs = count(repair.runs, "run") if repair.runs else "never run"
    return settings, f"{chance(repair.probability, repair.runs)}, {runs}"


@conclusion.register
def _optimum(answer: OptimumAnswer, notation: Notation) -> Conclusion:
    start = answer.before.name or "the defaults"
    shares = {cause.option: cause.share for cause in answer.root_causes}
    changes = changes_between(answer.before.configuration, answer.configuration, notation)
    changes = tuple(sorted(changes, key=lambda change: -shares.get(change.option, 0)))
    headline, *details = _about_an_optimum(answer, start, changes)
    if left := answer.gain_left:
        likely, most = (notation.quantity(answer.objective, gain) for gain in (left.value, left.interval[1]))
        if left.value:
            details.append(f"More trials may gain about {likely}, and probably at most {most} (estimated).")
        else:
            limit = f", and hardly more than {most}" if left.interval[1] else ""
            details.append(f"More trials will probably gain nothing{limit} (estimated).")
    title = "The compromise" if answer.front else "Changes" if answer.is_advised else "Best attempt"
    shown = _before_and_after(answer, start, title, changes, notation)
    if len(answer.front) > 1:
        shown.append(_front(answer, notation))
    settings = [(name, notation.setting(name, value)) for name, value in answer.configuration.items()]
    shown.append(blocks.Settings("The whole configuration", settings))
    return Conclusion.of(answer, answer.is_advised, headline, " ".join(details), *shown)


def _about_an_optimum(answer: OptimumAnswer, start: str, changes: Sequence[Change]) -> Iterator[str]:
    """The headline, then the sentences of its detail."""
    measured = answer.basis == "measured"
    gain = f"{'improves' if measured else 'should improve'} {answer.objective} over {start}"
    if answer.steadier and not answer.improved:
        yield f"Changing {listed(changes)} avoids the failures of {start}."
        if answer.objective in answer.before.readings:
            yield "Its runs that work may do better, but not all do."
        else:
            yield "No run of it gave a value to compare with."
    elif answer.front:
        if answer.improved:
            yield f"Changing {listed(changes)} {gain}, and no objective is surely worse."
        else:
            yield f"No configuration was found that surely improves on {start} at no cost to another objective."
        if len(answer.front) > 1:
            yield f"The front has {len(answer.front)} configurations, none of which beats another on every objective."
        else:
            yield "No trade-off was found: one configuration looks best on every objective."
        if answer.improved and not measured:
            yield _ONLY_ESTIMATED
    elif answer.basis == "unidentified":
        yield f"No change can be shown to improve {answer.objective} over {start} from these data."
        yield _NOT_IDENTIFIED if answer.before.readings else ""
    elif answer.improved and changes:
        yield f"Changing {listed(changes)} {gain}."
        if not measured:
            yield _ONLY_ESTIMATED
        causes = {cause.option for cause in answer.root_causes}
        if causes and (idle := [change for change in changes if change.option not in causes]):
            yield f"No part of the gain is shown to come from {listed(idle)}."
    else:
        yield f"No configuration was found with surely better {answer.objective} than {start}."
        yield "No gain stands out from the noise."


def _front(answer: OptimumAnswer, notation: Notation) -> blocks.Front:
    names = list(answer.front[0].readings)

    def member(side: Side) -> blocks.Member:
        estimates = [side.readings[name] for name in names]
        figures, runs = list(map(notation.estimate, names, estimates)), max(one.runs for one in estimates)
        changes = changes_between(answer.configuration, side.configuration, notation)
        return blocks.Member(estimates, figures, runs, [(change.option, change.new) for change in changes])

    start = member(answer.before) if answer.before.readings.keys() >= set(names) else None
    return blocks.Front("The front, with 95% intervals", list(map(member, answer.front)), names, start)


@conclusion.register
def _rank(answer: results.RankAnswer, notation: Notation) -> Conclusion:
    objective, rows = answer.objective, []
    for cause in answer.causes:
        best = f"best at {notation.setting(cause.option, cause.best)}"
        written = notation.figure(objective, cause.effect, cause.interval)
        routes = [blocks.Route([path]) for path in cause.paths]
        rows.append(Contribution(cause.option, best, written, cause.effect, cause.interval, routes))
    if len(rows) > 1:
        headline = f"{rows[0].option} has the largest effect on {objective}, of {len(rows)} options that matter."
    elif rows:
        headline = f"Only {rows[0].option} has an effect on {objective} that stands out from the noise."
    elif answer.basis == "unidentified":
        headline = f"The causes of {objective} cannot be identified from these data."
    else:
        headline = f"No option's effect on {objective} stands out from the noise."
    causes = Causes(f"Average causal effect on {objective} ({BASIS_WORDS[answer.basis]})", rows)
    return Conclusion.of(answer, bool(rows), headline, "", causes)


@conclusion.register
def _effect(answer: results.EffectAnswer, notation: Notation) -> Conclusion:
    outcome, value, interval = answer.outcome, answer.value, answer.interval
    if value is None or interval is None:
        subject = f"The effect of {answer.cause} on {outcome}" if answer.cause else f"This {answer.kind}"
        verb = "identified" if answer.hedge else "estimated"
        return Conclusion.of(answer, False, f"{subject} cannot be {verb} from these data.", answer.experiment or "")
    written, (low, high), found = notation.figure(outcome, value, interval), interval, True
    if answer.kind == "probability":
        headline = f"The probability is {chance(value)}."
        detail = f"95% interval {chances(interval)}, estimated."
    elif answer.cause is None or answer.levels is None:
        headline, detail = f"The expected {outcome} is {written.value}.", f"95% interval {written.interval}, estimated."
    else:
        start, end = (notation.level(answer.cause, level) for level in answer.levels)
        change, found = f"Changing {answer.cause} from {start} to {end}", not low <= 0 <= high
        detail = f"The effect is {written.value} (95% interval {written.interval}, estimated)."
        if found:
            size = notation.quantity(outcome, abs(value))
            headline = f"{change} {'raises' if value > 0 else 'lowers'} {outcome} by {size}."
        elif low == high:
            headline, detail = f"{change} has no effect on {outcome}.", ""
        else:
            headline = f"{change} has no effect on {outcome} that the data can show."
    estimand = blocks.Formulas("Estimand", [answer.estimand] if answer.estimand else [])
    return Conclusion.of(answer, found, headline, detail, estimand)


@conclusion.register
def _what_if(answer: results.WhatIfAnswer, notation: Notation) -> Conclusion:
    objective, start = answer.objective, answer.before.name or "this configuration"
    settings = ", ".join(
        f"{name} = {(notation.setting if name in answer.before.configuration else notation.level)(name, value)}"
        for name, value in answer.changes.items()
    )
    if answer.value is None or answer.interval is None:
        headline = f"What {objective} would have been at {start} with {settings} cannot be identified from these data."
        return Conclusion.of(answer, False, headline, "", _compared(notation, (start, answer.before)))
    written, before = notation.figure(objective, answer.value, answer.interval), answer.before.readings.get(objective)
    instead = f", instead of {notation.quantity(objective, before.value)}" if before else ""
    headline = f"With {settings}, {objective} at {start} would have been {written.value}{instead}."
    readings = _compared(notation, ("as it was", answer.before), ("what if", answer.after))
    return Conclusion.of(answer, True, headline, f"95% interval {written.interval}, {answer.basis}.", readings)


@conclusion.register
def _failures(answer: results.FailuresAnswer, notation: Notation) -> Conclusion:
    tally = f"{answer.failures:,} of {count(answer.runs, 'run')} did not end well"
    if not answer.rules:
        headline = f"{tally}, but no condition on the options stands out." if answer.failures else "No run failed."
        return Conclusion.of(answer, False, headline, f"{_rate(answer.elsewhere)}." if answer.elsewhere else "")
    rows = [(rule.condition, _rate(rule)) for rule in answer.rules]
    if answer.elsewhere:
        rows.append(("otherwise", _rate(answer.elsewhere)))
    first, *others = answer.conditions
    more = f", and under {count(len(others), 'other condition')}" if others else ""
    block = Statements("Conditions (estimated), with the runs that met them", rows)
    return Conclusion.of(answer, True, f"Runs fail when {first}{more}.", f"{tally}.", block)


def _rate(rate: results.FailureRate) -> str:
    statuses = f"; status: {', '.join(rate.statuses)}" if rate.statuses else ""
    part = f"95% interval of the rate {chances(rate.interval)}"
    return f"{rate.failures:,} of {count(rate.runs, 'run')} failed ({part}){statuses}"


def reuse_blocks(result: results.Result) -> Iterator[Statements]:
    """What became of each source under `reuse`. One that was never read has no block; the result's notes say why."""
    for reused in (reused for reused in result.reuse if reused.runs):
        fate = (
            "They only guided the choice of trials. No answer rests on them."
            if reused.used
            else "Dropped as misleading: they do not predict this campaign's runs."
        )
        mechanisms = (
            (reused.changed, "Changed: the source's mechanism no longer gives these readings."),
            (reused.held, "Unchanged, as far as the runs show, up to a common factor."),
            (reused.undecided, "The runs cannot tell whether the mechanism changed."),
        )
        rows = [(count(reused.runs, "run"), fate), *((", ".join(names), said) for names, said in mechanisms if names)]
        yield Statements(f"Reuse of {reused.source}", rows)


def listed(changes: Sequence[Change]) -> str:
    return _some([change.option for change in changes])


def _some(options: Sequence[str]) -> str:
    return count(len(options), "option") if len(options) > _MOST_NAMES_IN_A_HEADLINE else joined(options)


def changes_between(old: Config, new: Config, notation: Notation) -> tuple[Change, ...]:
    return tuple(
        Change(name, notation.setting(name, old[name]), notation.setting(name, value))
        for name, value in new.items()
        if value != old[name]
    )


def _before_and_after(
    answer: FixAnswer | OptimumAnswer, start: str, title: str, changes: Sequence[Change], notation: Notation
) -> list[Block]:
    if not changes:
        return [_compared(notation, (start, answer.before)), *workload_blocks(answer, notation)]
    return [
        blocks.Diff(title, changes),
        _compared(notation, ("before", answer.before), ("after", answer.after)),
        *workload_blocks(answer, notation),
        _shares(answer, notation),
    ]


def _compared(notation: Notation, *sides: tuple[str, Side]) -> Readings:
    """The first side is the reference."""
    rows = [
        _reading(name, label, side.readings[name], notation, reference=side is sides[0][1])
        for name in dict.fromkeys(name for _, side in sides for name in side.readings)
        for label, side in sides
        if name in side.readings
    ]
    return Readings("Readings, with 95% intervals", rows)


def _reading(name: str, where: str, estimate: Estimate, notation: Notation, reference: bool = False) -> Reading:
    written = notation.estimate(name, estimate)
    return Reading(name, where, written, basis(estimate), estimate.value, estimate.interval, reference)


def _shares(answer: Comparison, notation: Notation) -> Causes:
    rows = list(map(gap_of(answer, notation).contribution, answer.root_causes))
    return Causes(f"The {between(answer)} (estimated)", rows, whole=1.0)
