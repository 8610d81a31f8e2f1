"""YAML text to dicts, lists and scalars, with the place of each.

What web pages, chats and word processors do to YAML is undone on the way, and every line keeps its number.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import yaml

from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.io.text import decoded
from unicorn.query.scalars import Scalar

Tree: TypeAlias = "Scalar | list[Tree] | dict[str, Tree]"
Document: TypeAlias = "tuple[Tree, Place]"

_BARE = "bare"  # our tag for a scalar with neither quotes nor a tag
_TAGS = {_BARE, *(f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map"))}
_TAB_WIDTHS = (2, 4, 8)
_SPACES = "\u00a0\u2007\u2009\u202f\u3000"
_FENCED = re.compile(r"(\s*)```[\w ]*(\r?\n.*\n)```\s*", re.DOTALL)
_INDENT = re.compile(rf"^[ {_SPACES}]+", re.MULTILINE)
_INNER_SPACE = re.compile(rf"^([ \t]*)(?=\S)|[\t{_SPACES}]", re.MULTILINE)
# Only a pair around whole words, so that an apostrophe stays.
_CURLY = re.compile(r"""(?<![^\s\[{,=])(?:[“„]([^“”„"\n]*)[”“]|‘([^‘’'\n]*)’)(?![^\s\]},:])""")


class PlacedError(InputError):
    """An input error that already names its file and line."""


@dataclass(frozen=True)
class Place:
    """Where in a file a value was written, so that an error can point there."""

    file: Path
    line: int = 1
    trail: str = ""  # the keys that lead here, such as options.level.min
    children: Mapping[str | int, Place] = field(default_factory=dict, repr=False)

    def at(self, *keys: str | int) -> Place:
        """The place under these keys. One that was not written, as in a short form, is skipped."""
        place = self
        for key in keys:
            place = place.children.get(key, place)
        return place

    def locate(self, written: str) -> Path:
        """A path in this file, which is relative to its folder."""
        try:
            return self.file.parent / Path(written).expanduser()
        except RuntimeError:  # ~name is nobody's home, so it is a file's name
            return self.file.parent / written

    def error(self, message: str) -> PlacedError:
        subject = f"{self.trail}: " if self.trail else ""
        return PlacedError(f"{self.file}:{self.line}: {subject}{message}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this place to any input error that has none."""
        try:
            yield
        except PlacedError:
            raise
        except InputError as error:
            raise self.error(str(error)) from None


class Limits(NamedTuple):
    bytes: int = 1_000_000
    values: int = 50_000
    depth: int = 20


QUERY_LIMITS = Limits()


def read_text(path: Path, limits: Limits = QUERY_LIMITS) -> str:
    """A text file of bounded size."""
    try:
        with path.open("rb") as file:
            data = file.read(limits.bytes + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', error)}.") from None
    if len(data) > limits.bytes:
        raise InputError(f"{path}: the file is larger than the limit of {limits.bytes:,} bytes.")
    if (text := decoded(data)) is None:
        raise InputError(f"{path}: this is not text in UTF-8, UTF-16 or Windows-1252. Save the file as UTF-8.")
    return text


def read_document(text: str, path: Path, limits: Limits = QUERY_LIMITS, if_empty: str = "") -> Document:
    if len(text) > limits.bytes:
        raise Place(path).error(f"the file is larger than the limit of {limits.bytes:,} bytes.")
    try:
        return _Loader(text, path, limits).read(if_empty)
    except yaml.MarkedYAMLError as error:
        if agreed := _read_with_tabs(text, path, limits):
            return agreed
        raise _syntax_error(error, text, path) from None
    except yaml.reader.ReaderError as error:
        problem = f"YAML does not allow the character U+{error.character:04X}. Is the file UTF-8 text?"
        raise Place(path, text.count("\n", 0, error.position) + 1).error(problem) from None


def _read_with_tabs(text: str, path: Path, limits: Limits) -> Document | None:
    """YAML forbids indenting with tabs, as their width is unknown. We allow it where the usual widths agree."""
    documents = []
    pieces = re.split(r"^(\t+)", text, flags=re.MULTILINE)  # every second one is an indent
    for width in _TAB_WIDTHS if len(pieces) > 1 else ():
        expanded = "".join(piece.expandtabs(width) if index % 2 else piece for index, piece in enumerate(pieces))
        with suppress(yaml.MarkedYAMLError):
            documents.append(_Loader(expanded, path, limits).read())
    return documents[0] if documents and all(tree == documents[0][0] for tree, _ in documents) else None


def plain(tree: Tree) -> Any:
    """The tree as ordinary Python values."""
    if isinstance(tree, Scalar):
        return None if tree.null else tree.value
    if isinstance(tree, list):
        return [plain(item) for item in tree]
    return {key: plain(item) for key, item in tree.items()}


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _syntax_error(error: yaml.MarkedYAMLError, text: str, path: Path) -> InputError:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    message = f"this is not valid YAML: {error.problem}"
    if error.context:
        message += f" ({error.context}{f', from line {error.context_mark.line + 1}' if error.context_mark else ''})"
    lines = text.splitlines()
    written = "".join(lines[line - 1 : line])
    if "\t" in written:
        remedy = " Use spaces, not tabs."
    elif written.startswith("```"):
        remedy = " Remove the Markdown fence."
    elif re.search(r"\{[\w.-]+\}|[`*%@]|: .*: ", written):
        remedy = " Text that holds a brace, a backquote or a colon may need quotes around the whole of it."
    else:
        remedy = ""
    return Place(path, line).error(f"{message}.{remedy}")


def _without_wrapping(text: str) -> str:
    """Without a Markdown fence around the whole, and indented with plain spaces."""
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1] + fenced[2]
    return _INDENT.sub(lambda indent: " " * len(indent[0]), text)


def _with_plain_punctuation(text: str) -> str:
    """Of the same length, with plain spaces and straight quotes. A tab that indents stays."""
    text = _INNER_SPACE.sub(lambda found: " " if found[1] is None else found[1], text)
    return _CURLY.sub(lambda found: f"'{found[2]}'" if found[1] is None else f'"{found[1]}"', text)


class _Loader(yaml.BaseLoader):
    """Leaves the meaning of bare scalars to us. It stops at the limits as it reads, and as it expands aliases."""

    def __init__(self, text: str, path: Path, limits: Limits) -> None:
        text = _without_wrapping(text)
        super().__init__(_with_plain_punctuation(text))
        self._verbatim = text + "\0"  # as long as the buffer, so that the scanner can read from either
        self._path, self._limits = path, limits
        self._depth = self._values = self._characters = 0

    def read(self, if_empty: str = "") -> Document:
        if (root := self.get_single_node()) is None:
            raise Place(self._path).error(f"the file is empty. {if_empty}".rstrip())
        self._values = 0
        return self._build(root, _line(root), trail="", depth=0)

    def _count(self, line: int, depth: int, content: object = None) -> None:
        limits = self._limits
        self._values += 1
        self._characters += len(content) if isinstance(content, str) else 0
        if depth > limits.depth:
            problem = f"values are nested more than {limits.depth} deep, or an alias contains itself."
            raise Place(self._path, line).error(problem)
        if self._values > limits.values or self._characters > limits.bytes:
            most = f"{limits.values:,} values or {limits.bytes:,} bytes"
            raise Place(self._path, line).error(f"with its aliases expanded, the file passes the limit of {most}.")

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        self._count(self.line + 1, self._depth)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def fetch_more_tokens(self) -> None:
        try:
            super().fetch_more_tokens()
        except (OverflowError, ValueError):  # PyYAML lets these out, for an escape such as \UFFFFFFFF
            raise Place(self._path, self.line + 1).error("this is not valid YAML: a number is out of range.") from None

    def scan_block_scalar(self, style: str) -> Any:
        return self._scan_verbatim(super().scan_block_scalar, style)

    def scan_flow_scalar(self, style: str) -> Any:
        is_curly = self._verbatim[self.pointer] != style
        return super().scan_flow_scalar(style) if is_curly else self._scan_verbatim(super().scan_flow_scalar, style)

    def _scan_verbatim(self, scan: Callable[[str], Any], style: str) -> Any:
        plain, self.buffer = self.buffer, self._verbatim
        try:
            return scan(style)
        finally:
            self.buffer = plain

    def resolve(self, kind: type[Any], value: Any, implicit: Any) -> str:
        if kind is yaml.ScalarNode and implicit[0]:
            return _BARE
        return super().resolve(kind, value, implicit)

    def _build(self, node: yaml.Node, line: int, trail: str, depth: int) -> Document:
        self._count(line, depth, node.value)
        places: dict[str | int, Place] = {}
        here = Place(self._path, line, trail, places)
        if node.tag not in _TAGS:
            raise here.error(f"the YAML tag {quoted(node.tag)} is not supported. Put quotes around text.")
        if isinstance(node, yaml.ScalarNode):
            return (Scalar.bare if node.tag == _BARE else Scalar.word)(node.value), here
        if isinstance(node, yaml.SequenceNode):
            items = [self._build(item, _line(item), trail, depth + 1) for item in node.value]
            places.update(enumerate(place for _, place in items))
            return [tree for tree, _ in items], here
        entries = self._entries(node, trail, depth)
        places.update((key, place) for key, (_, place) in entries.items())
        return {key: tree for key, (tree, _) in entries.items()}, here

    def _entries(self, node: yaml.Node, trail: str, depth: int) -> dict[str, Document]:
        entries: dict[str, Document] = {}
        lines: dict[str, int] = {}
        for key_node, value_node in node.value:
            key, line = key_node.value, _line(key_node)
            here = Place(self._path, line, trail)
            if not isinstance(key, str):
                raise here.error("a key must be a name. Put quotes around text that holds braces.")
            self._count(line, depth, key)
            if key in lines:
                raise here.error(f"{quoted(key)} is given twice, on line {lines[key]} and on line {line}.")
            lines[key] = line
            if key == "<<" and key_node.tag == _BARE:
                entries = self._merged(value_node, here, depth) | entries
            else:
                entries[key] = self._build(value_node, line, f"{trail}.{key}" if trail else key, depth + 1)
        return entries

    def _merged(self, node: yaml.Node, here: Place, depth: int) -> dict[str, Document]:
        entries: dict[str, Document] = {}
        for source in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            tree, place = self._build(source, here.line, here.trail, depth + 1)
            if not isinstance(tree, dict):
                raise here.error("`<<` merges only mappings.")
            for key, value in tree.items():
                entries.setdefault(key, (value, place.at(key)))
        return entries
