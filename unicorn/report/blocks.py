"""The one description of an answer: a headline and titled blocks of rows. The words are final here.

`text.py`, `markdown.py` and `templates/blocks/<class>.html.jinja` only arrange each kind of block.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from unicorn.report.charts import Chart
from unicorn.report.notation import Figure
from unicorn.results import BaseAnswer, Estimate, Interval

Row = TypeVar("Row")


@dataclass(frozen=True)
class Change:
    option: str
    old: str
    new: str


@dataclass(frozen=True)
class Reading:
    """One reading at one configuration."""

    name: str
    where: str
    figure: Figure
    basis: str  # such as "measured, 3 runs"
    value: float
    interval: Interval
    reference: bool  # the side that the other is compared with


@dataclass(frozen=True)
class Route:
    """The paths that end alike, and the share of the gap that they carry, where that is known."""

    paths: Sequence[tuple[str, ...]]
    figure: Figure | None = None
    remark: str = ""

    def lines(self, arrow: str) -> list[str]:
        lines = [f" {arrow} ".join(path) for path in self.paths]
        return [f"{line}: {self.remark}" if self.remark else line for line in lines] or [self.remark]


@dataclass(frozen=True)
class Contribution:
    """One option's share or effect."""

    option: str
    setting: str  # the values concerned
    figure: Figure
    value: float
    interval: Interval
    routes: Sequence[Route]
    sentence: str = ""
    moves: Sequence[tuple[str, Figure]] = ()  # readings, and by how much it moves each
    carried: Sequence[tuple[str, str, float]] = ()  # edges, and the share of the gap that passes along each

    @property
    def amounts(self) -> str:
        moves = ", ".join(f"{name} {move}" for name, move in self.moves)
        return f"{self.option} = {self.setting}{': ' * bool(moves)}{moves}"


@dataclass(frozen=True)
class Member:
    """One configuration on a front."""

    estimates: Sequence[Estimate]  # one for each of the front's readings
    figures: Sequence[Figure]  # the same, as written
    runs: int
    differences: Sequence[tuple[str, str]]  # its settings that are not the compromise's; none for the compromise


@dataclass(frozen=True)
class _Block(Generic[Row]):
    title: str
    rows: Sequence[Row]


class Diff(_Block[Change]): ...


class Readings(_Block[Reading]): ...


class Settings(_Block[tuple[str, str]]): ...


class Formulas(_Block[str]): ...


class Plots(_Block[Chart]):
    """Shown only on a page."""


@dataclass(frozen=True)
class Statements(_Block[tuple[str, str]]):
    """Subjects, and what is said of each."""

    is_essential: bool = False  # it stays on a short screen

    @classmethod
    def first(cls, title: str, rows: Sequence[tuple[str, str]], most: int) -> Statements:
        return cls(title, (*rows[:most], *[("…", f"and {len(rows) - most:,} more")] * (len(rows) > most)))


@dataclass(frozen=True)
class Causes(_Block[Contribution]):
    whole: float = 0.0  # a value that the bars' axis must reach


@dataclass(frozen=True)
class Front(_Block[Member]):
    readings: Sequence[str]
    start: Member | None  # for comparison; None where it has no readings


TextBlock: TypeAlias = Diff | Readings | Causes | Settings | Formulas | Front | Statements
Block: TypeAlias = TextBlock | Plots


@dataclass(frozen=True)
class Conclusion:
    question: str
    found: bool  # false where the answer is "nothing", "not fixed" or "cannot tell"
    headline: str
    detail: str = ""
    blocks: tuple[Block, ...] = ()
    caveats: tuple[str, ...] = ()

    @classmethod
    def of(cls, answer: BaseAnswer, found: bool, headline: str, detail: str = "", *blocks: Block) -> Conclusion:
        """A block with no rows is left out."""
        return cls(answer.question, found, headline, detail, tuple(b for b in blocks if b.rows), answer.caveats)

    @property
    def text_blocks(self) -> Iterable[TextBlock]:
        return (block for block in self.blocks if not isinstance(block, Plots))
