"""The differences between two nested documents, whatever their syntax."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from unicorn.configs.differences import Difference, KeyPath, dotted


class Leaf(NamedTuple):
    text: str
    is_string: bool  # "false" is not false


Tree: TypeAlias = "Leaf | list[Tree] | dict[str, Tree]"


def differences_in(bad: Tree | None, good: Tree | None, path: KeyPath = ()) -> Iterator[Difference]:
    """A list is one value, unless both hold equally many mappings."""
    if bad == good:
        return
    if isinstance(bad, dict | None) and isinstance(good, dict | None) and (bad or good):
        bad, good = bad or {}, good or {}
        for key in {**bad, **good}:
            yield from differences_in(bad.get(key), good.get(key), (*path, key))
    elif (
        isinstance(bad, list)
        and isinstance(good, list)
        and len(bad) == len(good)
        and all(isinstance(item, dict) for item in (*bad, *good))
    ):
        for index, items in enumerate(zip(bad, good, strict=True)):
            yield from differences_in(*items, (*path, index))
    else:
        is_ambiguous = _written(bad, is_quoted=False) == _written(good, is_quoted=False)
        yield Difference(path, dotted(path), *(_written(tree, is_quoted=is_ambiguous) for tree in (bad, good)))


def settings_in(tree: Tree, name: str = "") -> Iterator[tuple[str, str]]:
    """In `{name: DB_PASSWORD, value: x}`, the value goes by that name."""
    if isinstance(tree, Leaf):
        yield name, tree.text
    elif isinstance(tree, list):
        for item in tree:
            yield from settings_in(item, name)
    else:
        label = tree.get("name") or tree.get("key")
        for key, item in tree.items():
            yield from settings_in(item, label.text if key == "value" and isinstance(label, Leaf) else f"{name}.{key}")


def _written(tree: Tree | None, *, is_quoted: bool) -> str | None:
    match tree:
        case Leaf(text, is_string):
            return json.dumps(text, ensure_ascii=False) if is_string and is_quoted else text
        case list():
            return f"[{', '.join(str(_written(item, is_quoted=is_quoted)) for item in tree)}]"
        case dict():
            return f"{{{', '.join(f'{key}: {_written(item, is_quoted=is_quoted)}' for key, item in tree.items())}}}"
    return None
