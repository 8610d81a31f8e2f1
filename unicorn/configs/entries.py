"""Mixes two flat lists of settings, such as `key = value` lines or flags, by editing the bad text in place."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import zip_longest
from typing import NamedTuple

from unicorn.configs.differences import Difference, Edit, KeyPath, dotted, edited, line_end, line_start

_GONE = "\0"  # marks a flag that was taken out of a line, until the spaces beside it are settled


class Entry(NamedTuple):
    section: str
    key: str  # as it is matched
    name: str  # as it is written
    value: str  # without quotes and comments
    start: int
    value_start: int
    end: int
    separator: str  # "=" or ":"; a space for a directive and its arguments; empty if key and value are one word
    is_alone: bool = True  # on its lines


class Listing(NamedTuple):
    text: str
    entries: Sequence[Entry]
    headers: Mapping[str, tuple[int, int]] = {}  # each section's first line


class EntryDiff:
    """All occurrences of a key are one difference, which is right whether the last one wins or they add up."""

    def __init__(self, bad: Listing, good: Listing) -> None:
        self._bad, self._good, self._split = bad, good, _keys_with_classes(bad, good)
        self._own, self._other = self._grouped(bad), self._grouped(good)
        self.settings = [(entry.name, entry.value) for entry in (*bad.entries, *good.entries)]
        paths = [p for p in {**self._own, **self._other} if _meaning(self._own.get(p)) != _meaning(self._other.get(p))]
        classes = Counter(path[:2] for path in paths)
        self.differences = [self._difference(path, has_siblings=classes[path[:2]] > 1) for path in paths]

    def mixed(self, taken: Set[KeyPath]) -> str:
        text = edited(self._bad.text, [*self._changes(taken), *self._additions(taken)])
        return re.sub(rf"(?m)^([ \t]*+)(?:{_GONE}[ \t]*+)++|(?<![ \t])[ \t]*+{_GONE}", r"\1", text)

    def _path(self, entry: Entry) -> KeyPath:
        path = (entry.section, entry.key)
        return (*path, entry.value.split()[0]) if path in self._split else path

    def _grouped(self, listing: Listing) -> dict[KeyPath, list[Entry]]:
        groups = defaultdict(list)
        for entry in listing.entries:
            groups[self._path(entry)].append(entry)
        return dict(groups)

    def _difference(self, path: KeyPath, *, has_siblings: bool) -> Difference:
        sides = self._own.get(path, []), self._other.get(path, [])
        first = (sides[0] or sides[1])[0]
        name = dotted((*filter(None, [first.section]), first.name, *(path[2:] if has_siblings else ())))
        return Difference(path, name, *("; ".join(entry.value for entry in side) if side else None for side in sides))

    def _changes(self, taken: Set[KeyPath]) -> Iterator[Edit]:
        bad, good = self._bad.text, self._good.text
        for path in (path for path in self._own if path in taken):
            for old, new in zip_longest(self._own[path], self._other.get(path, ())):
                if old is None:
                    yield self._after(self._own[path][-1], good[new.start : new.end])
                elif new is None and old.is_alone:
                    yield Edit(line_start(bad, old.start), line_end(bad, old.end) + 1, "")
                elif new is None:
                    yield Edit(old.start, old.end, _GONE)
                elif old.value != new.value and old.separator == new.separator != "" and old.value and new.value:
                    yield Edit(old.value_start, old.end, good[new.value_start : new.end])
                elif old.value != new.value:
                    yield Edit(old.start, old.end, good[new.start : new.end])
        left = {path[0] for path in self._own if path not in taken} | {path[0] for path in self._other}
        for section in {str(path[0]) for path in taken} - left - self._good.headers.keys() - {""}:
            yield Edit(*self._bad.headers[section], "")

    def _additions(self, taken: Set[KeyPath]) -> Iterator[Edit]:
        """A new key follows the one that it follows in the good text, so that an `include` stays on the same side."""
        bad, good, anchors, new_sections = self._bad, self._good, {}, defaultdict(list)
        for entry in good.entries:
            path, text = self._path(entry), good.text[entry.start : entry.end]
            if path in self._own:
                anchors[entry.section] = self._own[path][-1]
            elif path not in taken:
                continue
            elif entry.section in anchors:
                yield self._after(anchors[entry.section], text)
            elif first := next((each for each in bad.entries if each.section == entry.section), None):
                indent = bad.text[line_start(bad.text, first.start) : first.start]
                yield Edit(first.start - len(indent), first.start - len(indent), indent + text + " \n"[first.is_alone])
            elif entry.section in bad.headers or not entry.section:
                start = bad.headers[entry.section][1] if entry.section else 0 if bad.headers else len(bad.text)
                yield Edit(start, start, f"{text}\n")
            else:
                new_sections[entry.section].append(f"{text}\n")
        for section, lines in new_sections.items():
            yield Edit(len(bad.text), len(bad.text), "".join([good.text[slice(*good.headers[section])], *lines]))

    def _after(self, anchor: Entry, text: str) -> Edit:
        if not anchor.is_alone:
            return Edit(anchor.end, anchor.end, f" {text}")
        bad = self._bad.text
        start = line_end(bad, anchor.end) + 1
        return Edit(start, start, f"{bad[line_start(bad, anchor.start) : anchor.start]}{text}\n")


def _meaning(entries: Sequence[Entry] | None) -> list[str] | None:
    """Directives of several words, such as Redis's `save 60 1000`, add up in any order."""
    if entries is None:
        return None
    values = [entry.value for entry in entries]
    return sorted(values) if all(entry.separator == " " and " " in entry.value for entry in entries) else values


def _keys_with_classes(*listings: Listing) -> set[KeyPath]:
    """Repeated directives whose first word says what each is about, as in `client-output-buffer-limit pubsub 0 0 0`."""
    repeated: set[KeyPath] = set()
    refuted: set[KeyPath] = set()
    for listing in listings:
        classes: dict[KeyPath, set[str]] = defaultdict(set)
        for entry in listing.entries:
            path, (word, _, rest) = (entry.section, entry.key), entry.value.partition(" ")
            if not (entry.separator == " " and rest and word[:1].isalpha()) or word in classes[path]:
                refuted.add(path)
            classes[path].add(word)
        repeated.update(path for path, words in classes.items() if len(words) > 1)
    return repeated - refuted
