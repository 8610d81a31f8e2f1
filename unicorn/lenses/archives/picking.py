"""From a log's lines to records. Lines are taken in batches and forgotten, so only the fields stay in memory."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import compress, islice
from typing import Any, TypeAlias

import regex

from unicorn.errors import InputError
from unicorn.lenses.archives.formulas import Column, Frame
from unicorn.lenses.archives.job import Records, Unexplained
from unicorn.lenses.archives.logs import Log
from unicorn.lenses.archives.model import Model
from unicorn.lenses.archives.schema import RecordKind

MOST_RECORDS = 10_000_000
MOST_SHAPES = 100
PATTERN_TIMEOUT_S = 5.0  # for one line
UNREADABLE = "(not JSON)"
NO_OBJECT = "(JSON, but no object)"
_BATCH = 500
_LONGEST_SHAPE = 90
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)
_compiled = cache(regex.compile)  # its own cache is slow to ask for every line

Lines: TypeAlias = dict[int, Any]  # by their numbers


class Picker:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.records = {
            name: Records(
                formulas={key: formula.text for key, formula in kind.all_fields.items()},
                fields={key: [] for key in kind.all_fields},
            )
            for name, kind in model.records.items()
        }
        self._shapes: dict[str, Unexplained] = {}
        self._seen: set[str] = set()  # records that count once
        self._names: list[str] = []  # of the logs so far
        self.cut_short: list[str] = []

    @property
    def unexplained(self) -> list[Unexplained]:
        return sorted(self._shapes.values(), key=lambda lines: -lines.count)

    def read(self, log: Log) -> Iterator[bytes]:
        """Yields the log as it is to be kept: lines that are of no interest are left empty."""
        self._names.append(log.name)
        only, skip = self._model.log.only, self._model.log.skip
        lines, is_last_unreadable = enumerate(log.lines, 1), False
        while batch := dict(islice(lines, _BATCH)):
            texts = {n: text for n, line in batch.items() if (text := line.decode("utf-8-sig", "replace").strip())}
            try:
                kept = {n: text for n, text in texts.items() if not only or _search(only, text)}
                if parsed := {n: self._parse(text) for n, text in kept.items() if not (skip and _search(skip, text))}:
                    self._pick(parsed)
                    # Only a line that opens an object can be a record cut short. Before format 3, any line could.
                    begun = [n for n in parsed if kept[n][0] == "{" or self._model.archive_format < 3]
                    is_last_unreadable = parsed[begun[-1]] is None if begun else is_last_unreadable
            except TimeoutError:
                raise InputError(
                    f"A pattern of the model takes too long on {log.name}, at or after line {min(batch)}."
                ) from None
            yield b"".join(line * (n in kept) + b"\n" for n, line in batch.items())
        if log.is_cut_short or is_last_unreadable:
            self.cut_short.append(log.name)

    def _parse(self, text: str) -> Any:
        if (log := self._model.log).format == "text":
            pairs = _compiled(log.pairs).findall(text, timeout=PATTERN_TIMEOUT_S) if log.pairs else ()
            return {**dict(pairs), "text": text}
        try:
            return _DECODER.decode(text)
        except (ValueError, RecursionError):
            return None

    def _pick(self, lines: Lines) -> None:
        explained: set[int] = set()
        for name, kind in self._model.records.items():
            explained.update(matching := _matching(kind, lines))
            self._add(name, kind, matching)
            if sum(len(records.lines) for records in self.records.values()) > MOST_RECORDS:
                raise InputError(f"The logs hold more than {MOST_RECORDS:,} records, the limit.")
        for n in sorted(lines.keys() - explained):
            shape = _shape(lines[n], self._model.format)
            shape = shape if shape in self._shapes or len(self._shapes) < MOST_SHAPES else "(others)"
            self._shapes.setdefault(
                shape, Unexplained(shape=shape, count=0, log=len(self._names) - 1, line=n)
            ).count += 1

    def _add(self, name: str, kind: RecordKind, lines: Lines) -> None:
        numbers, items = list(lines), []
        if kind.each:
            lists = [found if type(found) is list else [] for found in kind.each.values(_frame([*lines.values()]))]
            numbers = [n for n, found in zip(lines, lists, strict=True) for _ in found]
            items = [item for found in lists for item in found]
        frame = _frame([lines[n] for n in numbers], items)
        columns = {key: formula.values(frame) for key, formula in kind.all_fields.items()}
        is_new = [True] * len(numbers)
        for place in range(len(numbers)) if kind.once else ():
            mark = repr([name, *(column[place] for column in columns.values())])
            is_new[place] = mark not in self._seen
            self._seen.add(mark)
        records = self.records[name]
        records.lines += compress(numbers, is_new)
        records.logs += [len(self._names) - 1] * sum(is_new)
        for key, column in columns.items():
            records.fields[key] += compress(column, is_new)
        if kind.single and numbers:
            self._check_single(records)

    def _check_single(self, records: Records) -> None:
        rows = list(zip(*records.fields.values(), strict=True))
        if other := next((place for place, row in enumerate(rows) if row != rows[0]), None):
            first, second = (f"{self._names[records.logs[n]]}, line {records.lines[n]:,}" for n in (0, other))
            raise InputError(
                f"These are the logs of several jobs: one begins in {first}, and another in {second}. "
                "Give one job's file or folder."
            )


def _search(pattern: str, text: str) -> regex.Match[str] | None:
    return _compiled(pattern).search(text, timeout=PATTERN_TIMEOUT_S)


def _frame(lines: Column, items: Column | None = None) -> Frame:
    return Frame(len(lines), lambda wanted: lines if wanted.name == "line" else items or [])


def _matching(kind: RecordKind, lines: Lines) -> Lines:
    lines = {n: line for n, line in lines.items() if line is not None}
    if pattern := kind.pattern:
        lines = {n: line | match.groupdict() for n, line in lines.items() if (match := _search(pattern, line["text"]))}
    return dict(compress(lines.items(), kind.when.values(_frame([*lines.values()])))) if kind.when else lines


def _shape(line: Any, format: str) -> str:
    """Of JSON, the first word, which as a rule is the kind of event. Numbers do not count."""
    if line is None:
        return UNREADABLE
    if format == "text":
        return re.sub(r"\d+", "#", line["text"][: 4 * _LONGEST_SHAPE])[:_LONGEST_SHAPE]
    if type(line) is not dict:
        return NO_OBJECT
    words = (f"{key}: {word}" for key, word in line.items() if type(word) is str and word[:1].isalpha())
    return re.sub(r"\d+", "#", next(words, "(other JSON)")[:_LONGEST_SHAPE])
