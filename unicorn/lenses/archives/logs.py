"""A log's lines, whatever its files and their packing."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from unicorn.errors import InputError
from unicorn.io.unpacking import unpacked
from unicorn.lenses.archives import limits
from unicorn.lenses.archives.avro import BINARY_START, as_json
from unicorn.lenses.archives.model import MOST_OVERHANG
from unicorn.lenses.archives.sources import Source, files_in, sources_of
from unicorn.lenses.traces.spans import ROUNDING_NS, Span


@dataclass
class Log:
    """Its lines can be read once. `is_cut_short` is known after that."""

    name: str
    lines: Iterable[bytes] = field(default=(), repr=False)
    is_cut_short: bool = False


def open_logs(paths: Sequence[Path], format: str) -> list[Log]:
    """A part that is known to be lost is a log with no lines, which is cut short."""
    files = files_in(paths)
    if format == "trace":
        return [Log(f"spans of {', '.join(file.name for file in files[:5])}", _spans(files))]
    return [Log(source, is_cut_short=True) if isinstance(source, str) else _log(source) for source in sources_of(files)]


def split_lines(chunks: Iterable[bytes], name: str) -> Iterator[bytes]:
    pieces: list[bytes] = []
    length = 0
    for chunk in chunks:
        *whole, rest = chunk.split(b"\n")
        if whole:
            yield b"".join([*pieces, whole[0]])
            yield from whole[1:]
            pieces, length = [], 0
        pieces.append(rest)
        if (length := length + len(rest)) > limits.LONGEST_LINE:
            raise InputError(f"{name} has a line of more than {limits.LONGEST_LINE:,} bytes, the limit.")
    if length:
        yield b"".join(pieces)


def _log(source: Source) -> Log:
    log = Log(source.path.name)
    log.lines = split_lines(_chunks(source, log), log.name)
    return log


def _chunks(source: Source, log: Log) -> Iterator[bytes]:
    try:
        with source.open() as file:
            chunks = unpacked(file)
            chunks = chain([first := next(chunks, b"")], chunks)
            chunks = as_json(chunks) if first.startswith(BINARY_START) else chunks
            yield from limits.LOG.counted(chunks, source.path, source.size)
    except (OSError, EOFError, ValueError, zipfile.BadZipFile) as error:
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"Cannot read {source.path}: {error.strerror}.") from None
        log.is_cut_short = True


def _spans(files: Sequence[Path]) -> Iterator[bytes]:
    """Once repaired, each span is a line of JSON. So an archive holds one format, whichever the traces had."""
    from unicorn.lenses.traces.reading import read_traces

    traces = read_traces(files)
    numbers = {span: number for number, span in enumerate((s for root in traces.roots for s in root.descend()), 1)}
    parents = {child: span for span in numbers for child in span.children}
    around: dict[Span, Span | None] = {}
    for span, number in numbers.items():
        outer = parent = parents.get(span)
        # An operation runs inside its parent. Work that goes on by itself stands under what is still running.
        while outer and max(outer.start_ns - span.start_ns, span.end_ns - outer.end_ns) > _overhang_ns(span):
            outer = around[outer]
        around[span] = outer
        place = {"number": number, "parent": outer and numbers[outer], "cause": parent and parent.id}
        named = {"trace": span.trace, "id": span.id, "service": span.service, "name": span.name, "kind": span.kind}
        yield json.dumps({**place, **named, "start": span.start_ns, "end": span.end_ns}).encode()


def _overhang_ns(span: Span) -> float:
    """By how much it may lie outside its parent, as spans are opened and closed a little after the fact."""
    return max(ROUNDING_NS, MOST_OVERHANG * span.duration_ns)
