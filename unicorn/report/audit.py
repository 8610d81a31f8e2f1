"""An audit as lines for a terminal."""

from __future__ import annotations

from collections.abc import Iterator

from rich.text import Text

from unicorn.interop.findings import Audit, EffectCheck, GraphCheck, Opinion
from unicorn.report.notation import Notation, count
from unicorn.report.text import plain
from unicorn.results import Graph, Interval

_STYLES = {"agrees": "bold green", "disagrees": "bold red"}


def audit_summary(audit: Audit, graph: Graph) -> Text:
    notation = Notation.of(graph)
    lines = [line for check in audit.effects for line in (*_effect(check, notation), Text())]
    if not audit.effects:
        lines += [plain("The result holds no effect for dowhy to estimate."), Text()]
    lines += [*_graph(audit.graph), Text(), _conclusion(audit)]
    return Text("\n").join(lines)


def _effect(check: EffectCheck, notation: Notation) -> Iterator[Text]:
    def figure(value: float, interval: Interval | None) -> str:
        return str(notation.figure(check.outcome, value, interval or (value, value)))

    ours = {None: "cannot be identified", 1: "raises it", -1: "lowers it"}[check.sign]
    yield plain(check.question, "bold cyan")
    yield plain(f"  {check.cause} on {check.outcome} {check.contrast}".rstrip(), "bold")
    yield plain(f"    Unicorn  {ours if check.value is None else figure(check.value, check.interval)}")
    if opinion := check.dowhy:
        yield plain(f"    dowhy    {figure(opinion.value, opinion.interval)}, {_method(opinion)}")
        for test in opinion.refutations:
            outcome = f"{notation.quantity(check.outcome, test.value)}, p = {test.p_value:.2g}"
            verdict, style = ("REFUTED", "bold red") if test.refuted else ("passed", "dim")
            yield plain(f"             {test.refuter}: {verdict} ({outcome})", style)
    word = plain(f"  {check.verdict.capitalize()}. ", _STYLES.get(check.verdict, "bold yellow"))
    yield Text.assemble(word, plain(check.reason))


def _method(opinion: Opinion) -> str:
    names = ", ".join(opinion.through)
    how = f"through {names}" if opinion.method == "front-door" else f"adjusting for {names or 'nothing'}"
    return f"{opinion.method}, {how}, on {count(opinion.rows, 'row')}"


def _graph(check: GraphCheck) -> Iterator[Text]:
    yield plain("the graph", "bold cyan")
    tally = f"Tested {check.tested:,} of {count(check.implied, 'implied independence')}"
    if check.violations:
        yield plain(f"  Refuted. {tally}; {len(check.violations)} failed:", "bold red")
    elif check.tested:
        yield plain(f"  Not refuted. {tally}; none failed.", "bold green")
    else:
        yield plain(f"  Unchecked. {tally}.", "bold yellow")
    for violation in check.violations:
        given = f" given {', '.join(violation.given)}" if violation.given else ""
        yield plain(f"    {violation.first} and {violation.second} are dependent{given} (p = {violation.p_value:.2g})")
    if check.violations:
        yield plain("  An edge or a hidden cause is probably missing, or an arrow points the wrong way.")
    yield from (plain(f"  {limit}") for limit in check.limits)


def _conclusion(audit: Audit) -> Text:
    if not audit.passed:
        return plain("The audit failed.", "bold red")
    unconfirmed = sum(check.verdict != "agrees" for check in audit.effects)
    remark = f" dowhy does not confirm {unconfirmed} of {count(len(audit.effects), 'effect')}." if unconfirmed else ""
    return plain(f"The audit found no disagreement or refutation.{remark}", "bold")
