"""What every format gives."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple, Protocol, TypeAlias

KeyPath: TypeAlias = tuple[str | int, ...]


class FormatError(Exception):
    """The text is not of this format. The message never quotes it, since it may hold secrets."""


class Difference(NamedTuple):
    path: KeyPath
    name: str
    bad: str | None  # None: the file lacks the key
    good: str | None


class Diff(Protocol):
    """Made from the bad text and the good one, whose lines all end in a newline."""

    @property
    def differences(self) -> Sequence[Difference]: ...

    @property
    def settings(self) -> Sequence[tuple[str, str]]:
        """Every key and value of both texts, so that secrets are known also where they do not differ."""

    def mixed(self, taken: Set[KeyPath]) -> str:
        """The bad text, with the good one's side of these differences."""


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Insertions at one place keep their order."""
    pieces, position = [], 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[position:start], new]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def line_end(text: str, position: int) -> int:
    """Before the newline."""
    return text.index("\n", position)
