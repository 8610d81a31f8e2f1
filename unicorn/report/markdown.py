"""A campaign's report as GitHub-flavoured Markdown, for a pull request: the overview, with the rest folded under it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from textwrap import indent

from unicorn.query.spec import Query
from unicorn.report import blocks, provenance
from unicorn.report.conclusions import conclusions_of, reuse_blocks
from unicorn.report.drawing import cited_paths, excerpt
from unicorn.report.graph_files import as_mermaid
from unicorn.report.notation import Notation, count
from unicorn.report.overview import overview
from unicorn.report.printable import printable
from unicorn.report.sharing import shared
from unicorn.results import Graph, Result

# Punctuation that is markup anywhere, an underscore that is not inside a word, and what opens a list.
_MARKUP = re.compile(r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?=[ -]|$)|^=")
_NUMBERED = re.compile(r"^\d+(?=[.)](?: |$))")
# GitHub finds mentions, references, addresses and emoji after it has read the escapes; a word joiner hides them.
_AUTOMATIC = re.compile(r"(?<=@)|(?<=#)(?=\d)|(?<=:)(?=//|[\w+-]+:)|(?<=www)(?=\.)|(?<=GH-)", re.IGNORECASE)


def render_markdown(result: Result, query: Query, origin: Sequence[tuple[str, str]]) -> str:
    """`origin` are the facts of `provenance`."""
    result = shared(result, query)
    notation = Notation.of(result.graph, query)
    opening, conclusions = overview(result, query), conclusions_of(result.answers, notation)
    parts = [f"## {text(opening.headline)}", text(opening.detail)]
    for point in opening.points:
        parts += [f"**{point.title}**", _changes(point.changes), _list((*point.sentences, *point.caveats))]
        parts += [part for place, lines in point.lines for part in (text(place), fenced(lines))]
    for said in conclusions:
        parts += _folded(f"{said.question}: {said.headline}", _answer(said))
    parts += _graph(excerpt(result.graph, cited_paths(conclusions)), result.graph)
    remarks = [*result.notes, *(f"{found.finding} {found.remedy}" for found in result.disturbances)]
    facts = _list(f"{name}: {value}" for name, value in origin)
    again = [fenced(provenance.command(query), "sh"), fenced(provenance.outline(query))]
    parts += _folded("How it was measured", [_list(remarks), *map(_block, reuse_blocks(result)), facts, *again])
    parts.append(text(f"Unicorn, {count(result.trials, 'trial')}. {result.stopped} All intervals are 95% intervals."))
    return "\n\n".join(filter(None, parts)) + "\n"


def text(words: str) -> str:
    """Users' words on one line, in which nothing acts as markup, links to anything or notifies anyone."""
    escaped = _MARKUP.sub(r"\\\g<0>", _AUTOMATIC.sub("\u2060", _one_line(words).strip()))
    return _NUMBERED.sub(r"\g<0>\\", escaped)


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", code)))
    return f"{fence}{language}\n{printable(code)}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [map(text, header), ["---"] * len(header), *(map(text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _one_line(words: str) -> str:
    return printable(words).replace("\n", "\\n")


def _list(sentences: Iterable[str]) -> str:
    return "\n".join(f"- {text(sentence)}" for sentence in sentences)


def _folded(summary: str, parts: Iterable[str]) -> list[str]:
    """The summary stands in a paragraph of its own, so that it is read as Markdown like the rest."""
    return ["<details><summary>", text(summary), "</summary>", *parts, "</details>"]


def _changes(changes: Sequence[blocks.Change]) -> str:
    lines = [line for one in changes for line in (f"- {one.option}: {one.old}", f"+ {one.option}: {one.new}")]
    return fenced("\n".join(map(_one_line, lines)), "diff") if lines else ""


def _graph(part: Graph, whole: Graph) -> list[str]:
    linked = part.linked
    drawn = Graph(nodes=tuple(node for node in part.nodes if node.name in linked), edges=part.edges)
    title = "What causes what" + ("" if part is whole else f" ({len(part.edges)} of {len(whole.edges):,} edges)")
    return _folded(title, [fenced(as_mermaid(drawn).rstrip("\n"), "mermaid")]) if linked else []


def _answer(said: blocks.Conclusion) -> Iterator[str]:
    yield text(said.detail)
    yield from map(_block, said.text_blocks)
    if said.caveats:
        yield from ("**Before you act on this**", _list(said.caveats))


def _block(block: blocks.TextBlock) -> str:
    match block:
        case blocks.Diff():
            body = _changes(block.rows)
        case blocks.Readings():
            rows = [(row.name, row.where, row.figure.value, row.figure.interval, row.basis) for row in block.rows]
            body = table(("Reading", "Where", "Value", "95% interval", "Basis"), rows)
        case blocks.Causes() if block.rows[0].sentence:
            body = "\n".join(map(_explained, block.rows))
        case blocks.Causes():
            body = table(("Option", "Setting", "Size", "95% interval", "Strongest path"), map(_cause, block.rows))
        case blocks.Settings():
            body = fenced("\n".join(_one_line(f"{name}: {value}") for name, value in block.rows))
        case blocks.Formulas():
            body = fenced("\n".join(block.rows))
        case blocks.Statements():
            body = "\n".join(_list([f"{own}: {said}"]) if own else f"  {_list([said])}" for own, said in block.rows)
        case blocks.Front():
            body = table((*block.readings, "Runs", "Differs in"), map(_member, block.rows))
    return f"**{text(block.title)}**\n\n{body}"


def _explained(cause: blocks.Contribution) -> str:
    routes = [f"{route.figure or 'Path'}: {'; '.join(route.lines('→'))}" for route in cause.routes]
    return f"- {text(cause.sentence)}\n{indent(_list([*routes, cause.amounts]), '  ')}"


def _cause(cause: blocks.Contribution) -> Sequence[str]:
    strongest = cause.routes[0].lines("→")[0] if cause.routes else ""
    return cause.option, cause.setting, cause.figure.value, cause.figure.interval, strongest


def _member(member: blocks.Member) -> Sequence[str]:
    settings = ", ".join(f"{name}: {value}" for name, value in member.differences)
    return *map(str, member.figures), str(member.runs), settings or "the compromise"
