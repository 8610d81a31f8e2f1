"""A job's logs as lines, and in order: from files, folders and ZIP files, packed or not, and from traces."""

from __future__ import annotations

import io
import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

from unicorn.errors import InputError
from unicorn.io.unpacking import Limit, as_stream, unpacked
from unicorn.lenses.archives.linking import MOST_OVERHANG
from unicorn.lenses.traces.spans import ROUNDING_NS, Span

LIMIT = Limit("a log or an archive", most_bytes=20_000_000_000, most_expansion=300)
LONGEST_LINE = 50_000_000  # bytes; Spark writes a whole query plan on one line
MOST_LOGS = 10_000
BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # with any other, one read may unpack without bound

# Spark names the parts of a rolled log events_INDEX_APPLICATION[.CODEC][.compact].
_ROLLED_FOLDER = "eventlog_v2_"
_ROLLED_PART = re.compile(r"events_(?P<index>\d{1,18})_(?P<application>[^.]+)(\.\w+)??(?P<compact>\.compact)?")
_APPLICATION_STARTS = ("local-", "app-", "application_", "spark-")
_AVRO_BATCH = 200  # events


@dataclass
class Log:
    """Its lines can be read once. `is_cut_short` is known after that. A part that is known to be lost has no lines."""

    name: str
    lines: Iterable[bytes] = field(default=(), repr=False)
    is_cut_short: bool = False


def open_logs(paths: Sequence[Path], format: str) -> list[Log]:
    logs: dict[Path, Log] = {}
    try:
        files = list(dict.fromkeys(file for path in paths for file in (_in_folder(path) if path.is_dir() else [path])))
        if not files:
            raise InputError(f"There is no log file in {', '.join(map(str, paths))}.")
        _check_count(len(files))
        if format == "trace":
            return [Log(f"spans of {', '.join(file.name for file in files[:5])}", _spans(files))]
        for file in files:
            logs |= (
                _in_zip(file) if _is_zip(file) else {file: _log(file, file.stat().st_size, partial(file.open, "rb"))}
            )
            _check_count(len(logs))
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return _in_order(logs)


def split_lines(chunks: Iterable[bytes], name: str) -> Iterator[bytes]:
    for line in iter(partial(as_stream(chunks).readline, LONGEST_LINE + 1), b""):
        if len(line := line.removesuffix(b"\n")) > LONGEST_LINE:
            raise InputError(f"{name} has a line of more than {LONGEST_LINE:,} bytes, the limit.")
        yield line


def _check_count(count: int) -> None:
    if count > MOST_LOGS:
        raise InputError(f"A job has up to {MOST_LOGS:,} log files, and these are {count:,}.")


def _in_folder(folder: Path) -> list[Path]:
    inner = [path for path in folder.glob(f"{_ROLLED_FOLDER}*") if path.is_dir()]
    return _logs_among(
        file for one in (folder, *inner) for file in one.iterdir() if file.is_file() and file.stat().st_size
    )


def _is_zip(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PK\3\4"


def _in_zip(path: Path) -> dict[Path, Log]:
    """As Spark's history server offers a log for download."""
    try:
        archive = zipfile.ZipFile(path)  # it closes when its logs are dropped
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    members = {path / member.filename.lstrip("/"): member for member in archive.infolist() if member.file_size}
    if any(member.flag_bits & 1 or member.compress_type not in BOUNDED_METHODS for member in members.values()):
        raise InputError(f"{path} is encrypted, or packed in a rare way. Unpack it first.")
    return {
        log: _log(log, members[log].compress_size, partial(archive.open, members[log])) for log in _logs_among(members)
    }


def _logs_among(files: Iterable[Path]) -> list[Path]:
    """Hidden checksums are no logs, nor is the XML beside a job history. log.2 comes before log.10."""
    shown = [file for file in files if file.name[0] != "."]
    logs = [file for file in shown if ".jhist" in file.suffixes] or [file for file in shown if file.suffix != ".crc"]
    return sorted(logs, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name))


def _in_order(logs: Mapping[Path, Log]) -> list[Log]:
    """The parts of Spark's rolled logs come first."""
    others: list[Log] = []
    rolled: dict[str, tuple[dict[int, Log], dict[int, Log]]] = defaultdict(lambda: ({}, {}))
    for path, log in logs.items():
        part, folder = _ROLLED_PART.fullmatch(path.name), path.absolute().parent.name
        if part and (folder.startswith(_ROLLED_FOLDER) or part["application"].startswith(_APPLICATION_STARTS)):
            whole, compact = rolled[part["application"]]
            (compact if part["compact"] else whole)[int(part["index"])] = log
        elif not path.name.endswith(".compact.inprogress"):
            others.append(log)
    return [log for parts in rolled.values() for log in _rolled(*parts)] + others


def _rolled(whole: Mapping[int, Log], compact: Mapping[int, Log]) -> Iterator[Log]:
    """A compact file stands for all parts up to its own, less their finished jobs. So it is the second choice."""
    reached = max(compact, default=0)
    if sum(0 < index <= reached for index in whole) == reached:
        reached = min([1, *whole]) - 1
    else:
        yield Log(f"the finished jobs that Spark dropped when it compacted {compact[reached].name}", is_cut_short=True)
        yield compact[reached]
    for index in sorted(index for index in whole if index > reached):
        if index > reached + 1:
            yield Log(f"its missing file events_{reached + 1}", is_cut_short=True)
        yield whole[reached := index]


def _log(path: Path, packed_bytes: int, open_file: Callable[[], IO[Any]]) -> Log:
    def read() -> Iterator[bytes]:
        try:
            with open_file() as file:
                rest = unpacked(file)
                chunks = chain([first := next(rest, b"")], rest)
                is_avro = first.startswith(b"Avro-Binary\n")
                yield from LIMIT.counted(_avro_as_json(chunks) if is_avro else chunks, path, packed_bytes)
        except (OSError, EOFError, zipfile.BadZipFile) as error:
            if isinstance(error, OSError) and error.errno:
                raise InputError(f"Cannot read {path}: {error.strerror}.") from None
            log.is_cut_short = True

    log = Log(path.name, split_lines(read(), path.name))
    return log


def _avro_as_json(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Hadoop's binary job history, as the lines that it would have had as JSON. So one model reads both."""
    from fastavro import json_writer, parse_schema, schemaless_reader

    def written() -> Iterator[bytes]:
        if events:
            json_writer(text := io.StringIO(), schema, events)
            events.clear()
            yield f"{text.getvalue()}\n".encode()

    # A marker and the schema stand on a line each, and the events follow with nothing between them.
    file = _BoundedReader(as_stream(chunks).detach())
    file.readline()
    header = file.readline(LONGEST_LINE)
    events: list[Any] = []
    try:
        schema = parse_schema(json.loads(header))
        yield b"Avro-Json\n" + header
        while file.peek(1):
            events.append(schemaless_reader(file, schema, None, return_record_name=True))
            if len(events) == _AVRO_BATCH:
                yield from written()
    except Exception as error:  # fastavro lets out many kinds
        yield from written()
        raise error if isinstance(error, InputError | OSError) else OSError(error) from None
    yield from written()


class _BoundedReader(io.BufferedReader):
    """A damaged length must not become an allocation."""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= LONGEST_LINE:
            raise ValueError
        return super().read(size)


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
