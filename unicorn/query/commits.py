"""An option whose values are the commits of a git range.

A range names moving things, and a stored campaign must open without its repository. So before a campaign starts, the
range is pinned: git's answer is kept with the query.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.query.document import Place
from unicorn.query.space import Choice, Option, Value
from unicorn.query.systems import CommandSystem, PythonSystem, System, TableSystem

MOST_COMMITS = 5000
SHORT_HASH, SHORTEST_HASH = 10, 4
PINNED = "commits"  # the key in `Query.kept`
_RANGE = re.compile(r"(\S.*?)\s*\.\.\.?\s*([^\s.].*)")


class Commit(NamedTuple):
    hash: str
    parents: tuple[int, ...]  # by their places
    subject: str


@dataclass(frozen=True)
class Commits(Choice):
    """Until it is pinned, its only values are the names of its ends."""

    names: tuple[str, str] = ("", "")  # of the good and the bad end, as written
    ends: tuple[int, int] = (0, 1)  # their places
    log: tuple[Commit, ...] = ()

    def find(self, text: str) -> Value | None:
        """By the name of an end, or by the start of a hash."""
        if text in self.names:
            return self.values[self.ends[self.names.index(text)]]
        found = [commit.hash for commit in self.log if commit.hash.startswith(text.lower())]
        return found[0] if len(found) == 1 and len(text) >= SHORTEST_HASH else None

    def short(self, value: Value) -> str:
        return str(value)[: SHORT_HASH if self.log else None]


def read_commits(name: str, text: str, place: Place) -> Commits:
    if not (found := _RANGE.fullmatch(text.strip())) or found[1] == found[2]:
        raise place.error(f"expected a range of commits, such as v1.0..main, but found {quoted(text)}.")
    return Commits(name, (found[1], found[2]), found[2], names=(found[1], found[2]))


def pinned(option: Commits, ends: tuple[int, int], log: Sequence[Commit]) -> dict[str, Any]:
    """What the query keeps, as JSON values."""
    lines = [[commit.hash, list(commit.parents), commit.subject] for commit in log]
    return {PINNED: {"option": option.name, "names": list(option.names), "ends": list(ends), "log": lines}}


def pinned_options(kept: Mapping[str, Any]) -> dict[str, Commits]:
    if not (pin := kept.get(PINNED)):
        return {}
    log = tuple(Commit(hash, tuple(parents), subject) for hash, parents, subject in pin["log"])
    name, names, ends = pin["option"], tuple(pin["names"]), tuple(pin["ends"])
    return {name: Commits(name, tuple(one.hash for one in log), log[ends[1]].hash, names=names, ends=ends, log=log)}


def with_commit_option(system: System, options: Mapping[str, Option], place: Place, *, is_ready: bool) -> System:
    """A command learns which option chooses its checkout. Other adapters are only handed the hash."""
    names = [name for name, option in options.items() if isinstance(option, Commits)]
    with place.at("options", *names[-1:]).blamed():
        if len(names) > 1:
            raise InputError(f"only one option can be commits, and {quoted(names[0])} already is.")
        if names and (is_ready or isinstance(system, PythonSystem | TableSystem)):
            raise InputError("only a `command` of the query's own runs in a checkout of each commit.")
    if not isinstance(system, CommandSystem):
        return system
    if names and any(part.prefix for part in system.parts().values()):
        raise place.at("system", "prefix").error("checkouts are on this machine, so commits cannot go with `prefix`.")
    for key in ("build", "copy"):
        if getattr(system, key) and not names:
            raise place.at("system", key).error(f"`{key}` is for an option such as `commit: {{commits: v1.0..main}}`.")
    for name in (name for name in system.copy if name.startswith("/")):
        raise place.at("system", "copy").error(f"write {quoted(name)} relative to the folder that commands run in.")
    return replace(system, commit_option=names[0]) if names else system
