"""The readings in the JSON objects that a program prints."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from unicorn.io.quantities import read_quantity
from unicorn.io.units import Quantity, dimension_of

MAX_OBJECT_CHARACTERS = 1 << 20
MOST_READINGS = 10_000

_OBJECT = re.compile(r"^(?:[ \t]*\{.*\}|\{[ \t]*\n(?:[ \t].*\n)*+\})[ \t]*$", re.MULTILINE)  # one line, or indented
_NO_NUMBER = re.compile(r'(?i)(?<=":)\s*(?:[-+]?(?:nan|inf))?\s*(?=[,}])')  # as printf leaves it
_NO_ZERO = re.compile(r'(?<=":)\s*(-?)(?=\.[0-9])')  # bc prints .5
_LEVELS = frozenset({"level", "levelname", "lvl", "severity", "log.level", "@level"})
_MESSAGES = frozenset({"msg", "message", "@message"})
_BOOKKEEPING = _LEVELS | {"time", "ts", "timestamp", "pid", "tid", "line", "lineno", "v"}


class JsonSearch:
    """Each name keeps its last value, and a log record never replaces what a result gave."""

    def __init__(self) -> None:
        self._results: dict[str, Quantity] = {}
        self._logged: dict[str, Quantity] = {}
        self._rest = ""

    @property
    def found(self) -> dict[str, Quantity]:
        return self._logged | self._results

    def feed(self, text: str, *, final: bool) -> None:
        window, done = self._rest + text, 0
        until = len(window) if final else max(window.rfind("\n", 0, max(len(window) - MAX_OBJECT_CHARACTERS, 0)), 0)
        for match in _OBJECT.finditer(window) if "{" in window else ():
            if match.start() >= until:
                break
            done = match.end()
            if len(match[0]) <= MAX_OBJECT_CHARACTERS:
                self._take(_members(match[0]))
        self._rest = window[max(until, done) :]
        if len(self._rest) > 2 * MAX_OBJECT_CHARACTERS:  # a line without end
            self._rest = "…" + self._rest[-MAX_OBJECT_CHARACTERS:]

    def _take(self, members: dict[str, Any]) -> None:
        has_level = any(isinstance(members.get(name), str) for name in _LEVELS) or {"level", "msg"} <= members.keys()
        is_log = has_level or any(isinstance(members.get(name), str) for name in _MESSAGES)
        kept = self._logged if is_log else self._results
        for name, value in members.items():
            if has_level and name in _BOOKKEEPING:
                continue
            quantity = _quantity(value)
            if name in kept or (quantity and len(kept) < MOST_READINGS):
                kept[name] = quantity or Quantity(math.nan)  # a null or a word is no reason to keep an earlier number


def _members(text: str) -> dict[str, Any]:
    try:
        try:
            members = json.loads(text, parse_int=float)
        except ValueError:
            members = json.loads(_NO_ZERO.sub(r"\g<1>0", _NO_NUMBER.sub("NaN", text)), parse_int=float)
        return dict(_flattened(members))
    except (ValueError, RecursionError):
        return {}


def _flattened(members: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in members.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _quantity(value: object) -> Quantity | None:
    """A text counts only with a unit, since "7" is as likely a version or a name."""
    if isinstance(value, float):
        return Quantity(value)
    is_candidate = isinstance(value, str) and value.lstrip("-")[:1].isdigit() and ":" not in value
    quantity = read_quantity(str(value)) if is_candidate else None
    return quantity if quantity and dimension_of(quantity.unit) else None
