"""TOML, through tomlkit, which keeps comments and layout."""

from __future__ import annotations

from collections.abc import Set
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from unicorn.configs.differences import FormatError, KeyPath
from unicorn.configs.trees import Leaf, Tree, differences_in, settings_in


class TomlDiff:
    def __init__(self, bad: str, good: str) -> None:
        self._texts = bad, good
        trees = [_tree(_parsed(text).unwrap()) for text in self._texts]
        self.differences = list(differences_in(trees[0], trees[1]))
        self.settings = list(settings_in(trees))

    def mixed(self, taken: Set[KeyPath]) -> str:
        bad, good = map(_parsed, self._texts)
        try:
            for path in (each.path for each in self.differences if each.path in taken):
                _take(bad, good, path)
        except (TOMLKitError, ValueError):
            raise FormatError("the two files nest a table in ways that cannot be mixed") from None
        return tomlkit.dumps(bad)


def _take(bad: Any, good: Any, path: KeyPath) -> None:
    key, rest = path[0], path[1:]
    is_in_good = isinstance(key, int) or (good is not None and key in good)
    if not rest and is_in_good:
        bad[key] = good[key]
    elif not rest:
        del bad[key]
    elif isinstance(key, str) and key not in bad:
        new: dict[str, Any] = {}
        _take(new, good[key], rest)
        bad[key] = new
    else:
        _take(bad[key], good[key] if is_in_good else None, rest)
        if not is_in_good and key in bad and not bad[key]:
            del bad[key]


def _parsed(text: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text)
    except TOMLKitError as error:
        raise FormatError(f"line {getattr(error, 'line', 1)} is not valid TOML") from None


def _tree(value: object) -> Tree:
    if isinstance(value, dict):
        return {key: _tree(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_tree(item) for item in value]
    return Leaf(str(value).lower() if isinstance(value, bool) else str(value), isinstance(value, str))
