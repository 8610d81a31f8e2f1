"""Results for a terminal. Every string goes in as `Text`, so rich never reads a user's words as markup."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from unicorn.query.spec import Query
from unicorn.report import blocks
from unicorn.report.blocks import Causes, Conclusion, Diff, Front, Readings
from unicorn.report.conclusions import conclusion, conclusions_of, reuse_blocks
from unicorn.report.notation import Figure, Notation, count
from unicorn.report.printable import printable
from unicorn.results import Answer, Graph, Result

_ROUTES_A_CAUSE = 4  # the rest are in the report
_MEMBERS_SHOWN = 9  # of a front, evenly spaced, and the compromise
_DIFFERENCES_SHOWN = 6


def summary(result: Result, query: Query | None = None, most_lines: int | None = None) -> RenderableType:
    """Every answer, then how the campaign ended. With the query, values are spelled as it spells them."""
    return _Fitted(list(_versions(result, Notation.of(result.graph, query))), most_lines)


def answer_summary(answer: Answer, graph: Graph | None = None, query: Query | None = None) -> RenderableType:
    """One answer. The graph's nodes give the units."""
    return conclusion_summary(conclusion(answer, Notation.of(graph, query)))


def conclusion_summary(said: Conclusion) -> RenderableType:
    return _Fitted([_conclusion(said, [Text()])])


def plain(text: str, style: str = "") -> Text:
    """Words that are shown as they are, whoever wrote them."""
    return Text(printable(text), style=style, overflow="fold")


def _versions(result: Result, notation: Notation) -> Iterator[Group]:
    """The whole first, then ever shorter. Caveats go last, and never unmentioned."""
    conclusions = conclusions_of(result.answers, notation)
    uses = Counter(caveat for said in conclusions for caveat in dict.fromkeys(said.caveats))
    common = [caveat for caveat, times in uses.items() if times > 1]
    own = [replace(said, caveats=tuple(c for c in said.caveats if c not in common)) for said in conclusions]
    yield _version(result, own, common)
    omission = "Shortened to fit the screen."
    yield _version(result, _cut(own, causes=5, explained=5), common, omission)
    own = [replace(said, caveats=_first_sentences(said.caveats)) for said in own]
    for causes, explained in ((3, 3), (3, 1), (2, 1), (1, 1), (1, 0)):
        yield _version(result, _cut(own, causes, explained), _first_sentences(common), omission)
    omission += f" Read the {count(len(uses), 'caveat')} in the report before acting." * bool(uses)
    own = [replace(said, caveats=()) for said in own]
    for causes, explained in ((3, 1), (1, 1), (1, 0)):
        yield _version(result, _cut(own, causes, explained), (), omission)
    yield _version(result, _bare(own, sentences=1), (), omission)
    yield _version(result, _bare(own, sentences=0), (), omission)


def _version(result: Result, conclusions: Iterable[Conclusion], caveats: Sequence[str], omission: str = "") -> Group:
    """`omission` says what was left out, if anything was."""
    parts: list[RenderableType] = []
    for said in conclusions:
        parts += [_conclusion(said, [] if omission else [Text()]), Text()]
    for block in () if omission else reuse_blocks(result):
        parts += [_titled(block), Text()]
    ending = plain(f"{count(result.trials, 'trial')}. {result.stopped} {omission}".strip())
    return Group(*parts, _remarks("Caveat:", caveats), ending, _remarks("Note:", () if omission else result.notes))


def _cut(conclusions: Sequence[Conclusion], causes: int, explained: int) -> list[Conclusion]:
    """Only the first `explained` causes of all keep their paths and amounts. Figures that repeat are shown once.

    Where room is so short that at most one does, only the first list of causes keeps more than its leader.
    """
    shown: list[list[Figure]] = []
    turns, lists = itertools.count(), itertools.count()

    def brief(row: blocks.Contribution) -> blocks.Contribution:
        is_explained = next(turns) < explained if row.sentence else explained > 1
        return (
            replace(row, routes=row.routes[: 2 if row.sentence else 1])
            if is_explained
            else replace(row, routes=(), moves=())
        )

    def essentials(said: Conclusion) -> Iterator[blocks.Block]:
        for block in said.blocks:
            if isinstance(block, Diff | Front) or (isinstance(block, blocks.Statements) and block.is_essential):
                yield block
            elif isinstance(block, Causes | Readings) and (figures := [row.figure for row in block.rows]) not in shown:
                shown.append(figures)
                if isinstance(block, Causes):
                    most = causes if explained > 1 or not next(lists) else 1
                    cut = f", {most} of {len(block.rows)}" * (len(block.rows) > most)
                    block = replace(block, title=block.title + cut, rows=list(map(brief, block.rows[:most])))
                yield block

    return [replace(said, blocks=tuple(essentials(said))) for said in conclusions]


def _bare(conclusions: Sequence[Conclusion], sentences: int) -> Iterator[Conclusion]:
    """The headlines and the changes, with the leading cause of the first few answers that have one."""
    for said in conclusions:
        leading = [b.rows[0].sentence for b in said.blocks if isinstance(b, Causes) and b.rows[0].sentence][:sentences]
        sentences -= len(leading)
        detail = " ".join([*_first_sentences([said.detail]), *leading]).strip()
        yield replace(said, detail=detail, blocks=tuple(block for block in said.blocks if isinstance(block, Diff)))


def _first_sentences(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(re.split(r"(?<=\.) (?=[A-Z])", text, maxsplit=1)[0] for text in texts)


def _conclusion(said: Conclusion, gap: Sequence[Text]) -> Group:
    body: list[RenderableType] = [plain(said.headline, "bold green" if said.found else "bold yellow")]
    if said.detail:
        body.append(plain(said.detail))
    for block in said.text_blocks:
        body += [*gap, _titled(block)]
    if said.caveats:
        body += [*gap, _remarks("Caveat:", said.caveats)]
    return _under(plain(said.question, "bold cyan"), Group(*body))


def _titled(block: blocks.TextBlock) -> Group:
    return _under(plain(block.title, "bold"), _rows(block))


def _rows(block: blocks.TextBlock) -> RenderableType:
    match block:
        case Diff():
            return _grid(
                (plain(change.option), Text.assemble(plain(change.old, "red"), " -> ", plain(change.new, "green")))
                for change in block.rows
            )
        case Readings():
            return _grid((plain(r.name), plain(r.where), _figure(r.figure), plain(r.basis, "dim")) for r in block.rows)
        case Causes() if block.rows[0].sentence:
            return Group(*(_under(plain(cause.sentence), Group(*_how(cause))) for cause in block.rows))
        case Causes():
            return _grid((plain(cause.option), Group(_size(cause), *_how(cause))) for cause in block.rows)
        case blocks.Settings():
            return plain("  ".join(f"{name}={value}" for name, value in block.rows))
        case blocks.Formulas():
            return plain("\n".join(block.rows))
        case blocks.Statements():
            return _grid(map(plain, row) for row in block.rows)
        case Front():
            return _front(block)


def _size(cause: blocks.Contribution) -> Text:
    return Text.assemble(_figure(cause.figure), "  ", plain(cause.setting))


def _how(cause: blocks.Contribution) -> Iterator[RenderableType]:
    if routes := cause.routes[:_ROUTES_A_CAUSE]:
        has_figures = any(route.figure for route in routes)
        yield _grid(
            [*[plain(str(route.figure or ""), "dim")] * has_figures, plain("\n".join(route.lines("->")), "dim")]
            for route in routes
        )
    if rest := cause.routes[_ROUTES_A_CAUSE:]:
        yield plain(f"and {len(rest)} more", "dim")
    if cause.sentence and (cause.routes or cause.moves):
        yield plain(cause.amounts, "dim")


def _front(block: Front) -> RenderableType:
    spaced = {round(step * (len(block.rows) - 1) / (_MEMBERS_SHOWN - 1)) for step in range(_MEMBERS_SHOWN)}
    shown = [member for place, member in enumerate(block.rows) if place in spaced or not member.differences]
    rows = [[plain(name, "dim") for name in (*block.readings, "differs in")]]
    for member in shown:
        settings = [f"{name}={value}" for name, value in member.differences[:_DIFFERENCES_SHOWN]]
        if rest := member.differences[_DIFFERENCES_SHOWN:]:
            settings.append(f"and {len(rest)} more")
        label = plain(" ".join(settings)) if settings else plain("the compromise", "green")
        rows.append([*map(_figure, member.figures), label])
    unshown = len(block.rows) - len(shown)
    return Group(_grid(rows), plain(f"and {unshown} more between these", "dim")) if unshown else _grid(rows)


def _figure(figure: Figure) -> Text:
    return Text.assemble(plain(figure.value, "bold"), plain(f" ({figure.interval})"))


def _remarks(label: str, sentences: Sequence[str]) -> RenderableType:
    return _grid(((plain(label, "yellow"), plain(one)) for one in sentences), gap=1) if sentences else Group()


def _grid(rows: Iterable[Iterable[RenderableType]], gap: int = 2) -> Table:
    grid = Table.grid(padding=(0, gap))
    for row in rows:
        grid.add_row(*row)
    for column in grid.columns:
        column.overflow = "fold"  # an ellipsis would hide part of a value
    return grid


def _under(heading: Text, content: RenderableType) -> Group:
    return Group(heading, Padding(content, (0, 0, 0, 2)))


@dataclass(frozen=True)
class _Fitted:
    """The first version that fits, else the last; without rich's padding, which would go along when it is pasted."""

    versions: Sequence[RenderableType]
    most_lines: int | None = None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for version in self.versions:
            lines = console.render_lines(version, options, pad=False)
            if self.most_lines is None or len(lines) <= self.most_lines:
                break
        for segments in lines:
            line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            line.rstrip()
            yield line
