"""YAML, and JSON as a part of it. PyYAML says where each node is written, and all other text stays as it is."""

from __future__ import annotations

import math
import re
from collections.abc import Set
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import yaml

from unicorn.configs.differences import Edit, FormatError, KeyPath, edited, line_end, line_start
from unicorn.configs.trees import Leaf, Tree, differences_in, settings_in

MOST_DEPTH = 50
_NOT_YAML = re.compile(r'("(?:\\.|[^"\\\n])*+"?)|//.*+|/\*(?:[^*]|\*(?!/))*+(?:\*/)?|\t')  # in JSON: comments and tabs


@dataclass(frozen=True)
class _Node:
    tree: Tree
    start: int
    end: int
    is_flow: bool = False
    entries: dict[str, _Entry] = field(default_factory=dict)
    items: list[_Node] = field(default_factory=list)


class _Entry(NamedTuple):
    start: int  # of its key
    end: int  # in a block, of its last line
    value: _Node


class YamlDiff:
    def __init__(self, bad: str, good: str, *, is_json: bool = False) -> None:
        self._texts, self._roots = (bad, good), (_read(bad, is_json=is_json), _read(good, is_json=is_json))
        trees = [root.tree for root in self._roots]
        self.differences = list(differences_in(trees[0], trees[1]))
        self.settings = list(settings_in(trees))
        if any(not difference.path for difference in self.differences):
            raise FormatError("the two files are not both mappings, or lists of equally many")

    def mixed(self, taken: Set[KeyPath]) -> str:
        (bad, good), root = self._texts, self._roots[0]
        others = _Mixer(good, "", {difference.path for difference in self.differences} - set(taken))
        return bad[: root.start] + _Mixer(bad, good, taken, others).node(root, self._roots[1], ()) + bad[root.end :]


class _Mixer:
    """Writes its own text, with the other's side of the `taken` differences."""

    def __init__(self, own: str, other: str, taken: Set[KeyPath], reverse: _Mixer | None = None) -> None:
        """`reverse` writes what only the other text has, without the keys that were not taken."""
        self._own, self._other, self._taken, self._reverse = own, other, taken, reverse
        self._touched = {path[:length] for path in taken for length in range(len(path) + 1)}

    def node(self, own: _Node, other: _Node | None, path: KeyPath) -> str:
        """Empty for a mapping that has lost all keys, and that the other text lacks."""
        if path not in self._touched:
            return self._own[own.start : own.end]
        if other and own.items:
            pairs = enumerate(zip(own.items, other.items, strict=True))
            edits = (Edit(a.start, a.end, self.node(a, b, (*path, index))) for index, (a, b) in pairs)
            return edited(self._own[: own.end], edits)[own.start :]
        theirs = other.entries if other else {}
        texts = {key: [self._entry(own, other, (*path, key))] for key in own.entries}
        first: list[str] = []
        following = first
        for key in theirs:  # a new key follows the one that it follows in the other text
            if key in texts:
                following = texts[key]
            elif other and self._reverse and (*path, key) in self._touched:
                following.append(self._moved(self._reverse._entry(other, None, (*path, key)), other, own))
        return self._joined(own, [first, *texts.values()]) or ("{}" if other else "")

    def _entry(self, mapping: _Node, other: _Node | None, path: KeyPath) -> str:
        """Empty for one that goes."""
        own, theirs = mapping.entries[str(path[-1])], other.entries.get(str(path[-1])) if other else None
        if path not in self._taken:
            if not (text := self.node(own.value, theirs.value if theirs else None, path)) and path in self._touched:
                return ""
        elif other is None or theirs is None:
            return ""
        elif _is_inline(self._own, own) and _is_inline(self._other, theirs) and mapping.is_flow <= other.is_flow:
            text = self._other[theirs.value.start : theirs.value.end]
        else:
            return self._moved(self._other[theirs.start : theirs.end], other, mapping)
        return self._own[own.start : own.value.start] + text + self._own[own.value.end : own.end]

    def _moved(self, text: str, source: _Node, target: _Node) -> str:
        """An entry of the other text's mapping, in the style and at the indent of ours."""
        old, new = _column(self._other, source), _column(self._own, target)
        if target.is_flow and not source.is_flow:
            return _as_flow(" " * old + text)
        return text if old == new else re.sub(rf"\n[ \t]{{0,{old}}}(?=.)", "\n" + " " * new, text)

    def _joined(self, node: _Node, groups: list[list[str]]) -> str:
        """`groups` are the new first entries, then each old one with those that follow it. Empty if none is left."""
        text, entries = self._own, list(node.entries.values())
        if not entries:
            return f"{text[node.start : node.end - 1]}{', '.join(groups[0])}}}" if groups[0] else ""
        indent = text[line_start(text, entries[0].start) : entries[0].start]
        usual = "\n" + " " * _column(text, node) if not node.is_flow else f",\n{indent}" if not indent.strip() else ", "
        gaps = ["", usual, *(text[a.end : b.start] for a, b in pairwise(entries))]
        body = ""
        for gap, group in zip(gaps, groups, strict=True):
            if kept := usual.join(filter(None, group)):
                body += (gap if body else "" if node.is_flow else gap.lstrip()) + kept
            elif body and not node.is_flow:
                body += gap.rpartition("\n")[0]  # the comments above an entry outlast it
        return body and text[node.start : entries[0].start] + body + text[entries[-1].end : node.end]


def _column(text: str, mapping: _Node) -> int:
    start = next((entry.start for entry in mapping.entries.values()), mapping.start)
    return start - line_start(text, start)


def _is_inline(text: str, entry: _Entry) -> bool:
    return entry.value.start < entry.value.end and "\n" not in text[entry.start : entry.value.end]


def _as_flow(entry: str) -> str:
    try:
        mapping = yaml.safe_load(f"{entry}\n")
    except (yaml.YAMLError, ValueError):
        raise FormatError("a block in one file stands for a mapping in braces in the other") from None
    return yaml.safe_dump(mapping, default_flow_style=True, width=math.inf, sort_keys=False).strip()[1:-1]


class _Loader(yaml.SafeLoader):
    """An alias stays a word, so that nothing expands and each value is written in one place."""

    _depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            event = self.get_event()  # type: ignore[no-untyped-call]
            return yaml.ScalarNode("alias", f"*{event.anchor}", event.start_mark, event.end_mark)
        self._depth += 1
        if self._depth > MOST_DEPTH:
            raise FormatError(f"it is nested more than {MOST_DEPTH} deep")
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


def _read(text: str, *, is_json: bool) -> _Node:
    """Several documents are a list."""
    if is_json:
        text = _NOT_YAML.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)
    try:
        documents = [_node(node, text) for node in yaml.compose_all(text, _Loader)]
    except (yaml.YAMLError, OverflowError, ValueError) as error:
        line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else 1
        raise FormatError(f"line {line} is not valid {'JSON' if is_json else 'YAML'}") from None
    documents = [document for document in documents if document.start < document.end]
    if not documents or not all(isinstance(document.tree, dict | list) for document in documents):
        raise FormatError("it holds no mapping")
    return documents[0] if len(documents) == 1 else _Node([d.tree for d in documents], 0, len(text), items=documents)


def _node(node: yaml.Node, text: str) -> _Node:
    start, end = node.start_mark.index, node.end_mark.index
    if isinstance(node, yaml.ScalarNode):
        kind = node.tag.rpartition(":")[2]
        value = "null" if kind == "null" else node.value.lower() if kind == "bool" else node.value
        leaf = Leaf(f"{node.tag} {value}" if node.tag.startswith("!") else value, kind == "str")
        return _Node(leaf, start, start + len(text[start:end].rstrip()))
    is_flow = isinstance(node, yaml.CollectionNode) and bool(node.flow_style)
    if isinstance(node, yaml.SequenceNode):
        items = [_node(item, text) for item in node.value]
        return _Node([item.tree for item in items], start, end if is_flow else items[-1].end, is_flow, items=items)
    entries: dict[str, _Entry] = {}
    for key, value in node.value:
        if not isinstance(key.value, str) or key.value in entries:
            raise FormatError(f"the key on line {key.start_mark.line + 1} is repeated, or is no name")
        child = _node(value, text)
        entries[key.value] = _Entry(key.start_mark.index, child.end if is_flow else line_end(text, child.end), child)
        end = end if is_flow else entries[key.value].end
    return _Node({key: entry.value.tree for key, entry in entries.items()}, start, end, is_flow, entries)
