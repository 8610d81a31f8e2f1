"""The records of a JSON trace file, one at a time, and the format that they are in."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import Any

import ijson
import numpy as np

from unicorn.errors import InputError
from unicorn.io.unpacking import Limit, open_unpacked

LIMIT = Limit("a trace file", 20_000_000_000, most_expansion=200, remedy="Take a shorter period.")
MOST_DEPTH = 200

# The first of these keys tells the format. It either holds the list of records, or stands inside a record.
_LISTS = dict.fromkeys(("resourceSpans", "resource_spans", "batches"), "otlp") | {"traceEvents": "chrome"}
_FIELDS = dict.fromkeys(("traceID", "spans", "processes"), "jaeger") | {"traceId": "zipkin", "ph": "chrome"}
_DEPTH_STEPS = bytes.maketrans(b'"[{]}', b"\0\1\1\xff\xff")  # as signed bytes
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


class CutShortError(Exception):
    """The file ends inside its JSON. Every whole record before that has been given."""


def detect(path: Path) -> tuple[str, str]:
    """The format, and the path of its records as ijson spells it."""
    with suppress(CutShortError), _opened(path) as stream:
        for prefix, event, key in ijson.parse(stream, multiple_values=True, buf_size=4096):
            if event == "map_key" and key in _LISTS and not prefix.endswith(("args", "tags")):
                return _LISTS[key], f"{prefix}.{key}.item".lstrip(".")
            if event == "map_key" and key in _FIELDS and set(prefix.split(".")) <= {"", "item", "data"}:
                return _FIELDS[key], prefix
    raise InputError(f"{path} holds no spans. Unicorn reads OTLP, Jaeger, Zipkin v2 and Chrome traces, as JSON.")


def records(path: Path, prefix: str) -> Iterator[Any]:
    with _opened(path) as stream:
        yield from ijson.items(stream, prefix, multiple_values=True)


@contextmanager
def _opened(path: Path) -> Iterator[_Guarded]:
    try:
        with open_unpacked(path, LIMIT) as file:
            yield (stream := _Guarded(file, path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        if isinstance(error, ijson.JSONError) and stream.has_ended:
            raise CutShortError from None
        problem = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise InputError(f"{path} is not JSON in UTF-8: {' '.join(problem.split())[:160].rstrip('.')}.") from None


class _Guarded:
    """A file's bytes. It stops at the limit of nesting before the parser spends memory on that."""

    def __init__(self, file: BufferedReader, path: Path) -> None:
        self._file, self._path = file, path
        self._depth = self._quotes = 0
        self._mark, self._escape = codecs.BOM_UTF8, b""
        self.has_ended = False

    def read(self, size: int) -> bytes:
        try:
            chunk = self._file.read1(size)
        except EOFError:  # a gzip file that is cut short
            chunk = b""
        self.has_ended = size > 0 and not chunk
        if chunk:
            chunk, self._mark = chunk.removeprefix(self._mark), b""
        text = (self._escape + chunk).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._escape = b"\\" if text.endswith(b"\\") else b""
        if len(steps := np.frombuffer(text.translate(_DEPTH_STEPS, _NOT_STRUCTURE), np.int8)):
            quotes = self._quotes + np.cumsum(steps == 0)
            depths = self._depth + np.cumsum(steps * (quotes % 2 == 0))
            self._depth, self._quotes = int(depths[-1]), int(quotes[-1])
            if depths.max() > MOST_DEPTH:
                raise InputError(f"{self._path} is nested more than {MOST_DEPTH} deep, the limit for a trace file.")
        return chunk
