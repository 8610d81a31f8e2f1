"""A file as a format's reader sees it: as bytes, as text or as JSON."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from unicorn.data.tables import limits
from unicorn.data.tables.records import Records, too_deep
from unicorn.data.tables.table import Table
from unicorn.errors import InputError
from unicorn.io.text import encoding_of
from unicorn.io.unpacking import open_unpacked

_JSON_START = re.compile(r'\s*+(?:\[\s*+)?\{\s*+"')
_LINES_SUFFIXES = (".jsonl", ".ndjson")
# A string, which stays; or what a person or a chat adds: a comment, a code fence, a comma after the last item.
_EXTRAS = re.compile(r"""("(?:[^"\\\n]|\\.)*+"?)|(?://|#|```)[^\r\n]*|,(?=\s*+(?:[\]}]|\Z))""")
_VISIBLE = re.compile(r"\S")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class Format:
    """Each function gives None for what is not in this format."""

    name: str
    read: Callable[[TableFile], Table | None]
    from_cells: Callable[[Table], Table | None] = lambda _: None  # for a tool whose export is also a plain table


@dataclass
class TableFile:
    """Every format is shown the same object, so what one has looked at is not read again."""

    path: Path
    expected: Collection[str] = ()  # names of columns, which help to find a header
    study: str | None = None

    @property
    def suffix(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    def open_bytes(self) -> io.BufferedReader:
        return open_unpacked(self.path, limits.BYTES)

    def open_text(self) -> io.TextIOWrapper:
        """Lines keep their ends. The first may start with a byte-order mark."""
        return io.TextIOWrapper(self.open_bytes(), self.encoding, newline="")

    @cached_property
    def encoding(self) -> str:
        """From whole lines around the first byte that is not ASCII, since a large file is never in memory at once."""
        sample = b""
        with self.open_bytes() as stream:
            while sample.isascii() and (
                block := stream.read(limits.LONGEST_LINE) + stream.readline(limits.LONGEST_LINE)
            ):
                if len(block) % 2 and stream.peek(1).startswith(b"\0"):  # the other half of UTF-16's line end
                    block += stream.read(1)
                if not block[-1:].isascii():  # a long line was cut, maybe within a character
                    block += stream.read(next((n for n, byte in enumerate(stream.peek(4)[:4]) if byte >> 6 != 2), 0))
                sample = sample if sample and block.isascii() else block
        if (encoding := encoding_of(sample)) is None:
            raise UnicodeError
        return encoding

    @cached_property
    def head(self) -> str:
        """The start of the text."""
        with self.open_text() as stream:
            return stream.read(limits.LONGEST_LINE).removeprefix("\ufeff")

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each with its number. One that is too long comes in pieces."""
        with self.open_text() as stream:
            yield from enumerate(iter(lambda: stream.readline(limits.LONGEST_LINE + 1), ""), 1)

    @property
    def is_json(self) -> bool:
        return self.suffix in (".json", *_LINES_SUFFIXES) or bool(_JSON_START.match(self.head))

    @property
    def is_json_lines(self) -> bool:
        return self.suffix in _LINES_SUFFIXES and not self.head.lstrip().startswith("[")

    @cached_property
    def document(self) -> Any:
        """The first JSON value, by which a format knows its files. None if there is none."""
        return next(self._documents, None) if self.is_json else None

    def documents(self) -> Iterator[Any]:
        """Several, where files were joined or each line holds one. They can be gone through once."""
        return chain([self.document], self._documents)

    @cached_property
    def _documents(self) -> Iterator[Any]:
        if not self.is_json_lines:
            with self.open_text() as stream:
                if len(text := stream.read(limits.LARGEST_DOCUMENT + 1)) <= limits.LARGEST_DOCUMENT:
                    return self._parsed(text)
        return (record for _, record in self.json_lines())

    def _parsed(self, text: str) -> Iterator[Any]:
        try:
            yield from _json_values(text)
        except RecursionError:
            raise too_deep(self.path.name) from None
        except json.JSONDecodeError as error:
            raise InputError(f"{self.path.name}, line {error.lineno}: this is not valid JSON ({error.msg}).") from None
        except ValueError as error:
            raise InputError(f"{self.path.name} is not valid JSON ({error}).") from None

    def json_lines(self) -> Records:
        for number, line in self.lines():
            where = f"{self.path.name}, line {number}"
            if len(line) > limits.LONGEST_LINE:
                raise InputError(f"{where}: it is longer than {limits.LONGEST_LINE:,} bytes, the limit for a table.")
            try:
                for record in _json_values(line):
                    if isinstance(record, dict):
                        yield f"line {number}", record
                    elif record is not None:
                        raise ValueError("it is not an object")
            except RecursionError:
                raise too_deep(where) from None
            except ValueError as error:
                cause = getattr(error, "msg", error)
                raise InputError(f"{where}: each line must be one whole JSON object ({cause}).") from None


def _json_values(text: str) -> Iterator[Any]:
    text, place, is_tidied = text.replace("\ufeff", ""), 0, False
    while start := _VISIBLE.search(text, place):
        try:
            value, place = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError:
            if is_tidied:
                raise
            text, is_tidied = text[:place] + _EXTRAS.sub(r"\1", text[place:]), True
        else:
            yield value
