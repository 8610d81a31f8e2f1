"""Trace files, as trees of spans."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from unicorn.errors import InputError
from unicorn.lenses.traces.chrome import Profile
from unicorn.lenses.traces.clocks import correct_skew
from unicorn.lenses.traces.formats import from_jaeger, from_otlp, from_zipkin
from unicorn.lenses.traces.spans import Repairs, Span
from unicorn.lenses.traces.stream import CutShortError, detect, records
from unicorn.lenses.traces.trees import assemble, follow_links, join_short_ids, name_peers
from unicorn.query.masking import Mask

MOST_SPANS = 10_000_000

_READERS = {"otlp": from_otlp, "jaeger": from_jaeger, "zipkin": from_zipkin}


@dataclass(frozen=True)
class Traces:
    roots: list[Span]  # in the order in which they start
    traces: int
    spans: int  # as read
    services: list[str]
    threads: dict[str, int]  # of the services whose format says how many they have
    repairs: dict[str, int]


def read_traces(paths: Sequence[Path]) -> Traces:
    """A trace may be spread over several files, and a file may hold many. Credentials in names are masked."""
    mask = lru_cache(maxsize=1 << 16)(Mask(has_settings=True))
    repairs: Repairs = Counter()
    by_trace: dict[str, list[Span]] = defaultdict(list)
    threads: dict[str, int] = {}
    count = 0
    for path in paths:
        for span in read_spans(path, repairs):
            span.service, span.name = mask(span.service), mask(span.name)
            span.remote, span.address = mask(span.remote), mask(span.address)
            by_trace[span.trace].append(span)
            threads[span.service] = max(span.threads, threads.get(span.service, 0))
            if (count := count + 1) > MOST_SPANS:
                raise InputError(f"The files hold more than {MOST_SPANS:,} spans, the limit. Take a shorter period.")
    join_short_ids(by_trace, repairs)
    roots = [root for spans in by_trace.values() for root in assemble(spans, repairs)]
    if not roots:
        raise InputError(f"There is no span with a start time in {', '.join(map(str, paths))}.")
    roots.sort(key=lambda root: root.start_ns)
    roots = follow_links(roots, repairs)
    name_peers(roots)
    correct_skew(roots, repairs)
    return Traces(roots, len(by_trace), count, sorted(threads), dict(+Counter(threads)), dict(+repairs))


def read_spans(path: Path, repairs: Repairs) -> Iterator[Span]:
    """As they stand in the file, with nothing merged or moved."""
    kind, prefix = detect(path)
    profile, number = Profile(str(path), repairs), 0
    try:
        for number, record in enumerate(records(path, prefix), start=1):  # noqa: B007  # an error names it
            if kind == "chrome":
                profile.add(record)
            else:
                yield from _READERS[kind](record)
    except CutShortError:
        if (kind, prefix) != ("chrome", "item"):  # a bare list of Chrome events may stay open
            if not number:
                raise InputError(f"{path} is cut short, before its first whole record.") from None
            repairs["files that are cut short were read up to their last whole record"] += 1
    except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        problem = problem if isinstance(error, KeyError | ValueError) else "a field has the wrong type"
        raise InputError(f"{path}: record {number:,} is no valid {kind.title()} record: {problem[:120]}.") from None
    yield from profile.spans()
