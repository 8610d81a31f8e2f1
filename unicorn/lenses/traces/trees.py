"""From spans to trees, within a trace and across trace ids. What is broken is repaired or dropped."""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from networkx.utils import UnionFind

from unicorn.lenses.traces.spans import UNKNOWN_SERVICE, Repairs, Span, is_same_trace, low_half

_MOST_SEARCHED = 200  # steps towards a foster parent, so that many orphans cost no more than a few


def join_short_ids(by_trace: dict[str, list[Span]], repairs: Repairs) -> None:
    """Move the spans of each 64-bit trace id to the 128-bit id whose low half it is."""
    long_ids: dict[str, list[str]] = defaultdict(list)
    for trace in by_trace:
        if (short := low_half(trace)) != trace and short in by_trace:
            long_ids[short].append(trace)
    for short, traces in long_ids.items():
        spans = by_trace.pop(short)
        repairs["spans with a 64-bit trace id joined the 128-bit trace that it is half of"] += len(spans)
        owners = _owners(spans, [span for trace in traces for span in by_trace[trace]]) if traces[1:] else {}
        for span in spans:
            span.trace = owners.get(span, traces[0])
            by_trace[span.trace].append(span)


def _owners(spans: Sequence[Span], known: Sequence[Span]) -> dict[Span, str]:
    """Where several traces have one low half, span ids tell whose a span is, and failing that, time."""
    families = UnionFind()
    for span in (*spans, *known):
        families.union(span.id, span.parent or span.id)
    traces: dict[str, set[str]] = defaultdict(set)
    for span in known:
        traces[families[span.id]].add(span.trace)
    starts = sorted((span.start_ns, span.trace) for span in known)
    owners = {}
    for span in spans:
        place = bisect(starts, (span.start_ns, ""))
        _, nearest = min(starts[max(place - 1, 0) : place + 1], key=lambda start: abs(start[0] - span.start_ns))
        owners[span] = min(related) if len(related := traces[families[span.id]]) == 1 else nearest
    return owners


def assemble(spans: Sequence[Span], repairs: Repairs) -> list[Span]:
    """The roots of one trace. A whole trace has one."""
    by_id: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        by_id[span.id].append(span)
    for span_id, parts in by_id.items():
        if len(parts) > 1:
            by_id[span_id] = _merged(parts, repairs)
    tops: list[Span] = []
    for parts in by_id.values():
        for span in parts:
            parent = parts[0] if span.is_shared and not parts[0].is_shared else _half(by_id.get(span.parent), span)
            (parent.children if parent and parent is not span else tops).append(span)
    lost = sum(map(len, by_id.values())) - _size(*tops)
    repairs["spans that are their own ancestors were dropped"] += lost
    return _fostered(_with_times(tops, repairs), repairs)


def _size(*tops: Span) -> int:
    return sum(1 for top in tops for _ in top.descend())


def _merged(parts: list[Span], repairs: Repairs) -> list[Span]:
    """Spans with one id: a client's half first, then its servers' halves. Each may have come in fragments."""
    has_client = any(part.kind in ("client", "producer") for part in parts)
    halves: dict[tuple[bool, str], Span] = {}
    for part in sorted(parts, key=lambda part: (not part.kind, not part.has_start, not part.has_duration)):
        part.is_shared |= has_client and part.kind in ("server", "consumer")
        keys = [(part.is_shared, part.service)]
        if not part.kind:  # a fragment need not say which half it belongs to, nor even its service
            keys += islice(halves, 1) if part.service == UNKNOWN_SERVICE else [(not part.is_shared, part.service)]
        key = next((key for key in keys if key in halves), keys[0])
        if (whole := halves.setdefault(key, part)) is not part:
            repairs["fragments or copies were merged into their span"] += 1
            _absorb(whole, part)
    ordered = sorted(halves.values(), key=lambda half: half.is_shared)
    if not ordered[0].is_shared:
        repairs["server halves were told from the client whose id they share"] += sum(h.is_shared for h in ordered)
    return ordered


def _absorb(whole: Span, part: Span) -> None:
    whole.name, whole.parent = whole.name or part.name, whole.parent or part.parent
    whole.remote, whole.address = whole.remote or part.remote, whole.address or part.address
    whole.has_failed |= part.has_failed
    start_ns = whole.start_ns if whole.has_start else part.start_ns
    duration_ns = whole.duration_ns if whole.has_duration else part.duration_ns
    whole.start_ns, whole.end_ns = start_ns, start_ns + duration_ns
    whole.has_start |= part.has_start
    whole.has_duration |= part.has_duration


def _half(halves: list[Span] | None, child: Span) -> Span | None:
    """Of a parent with two halves, the one in the child's service, and the server's where that leaves a doubt."""
    if not halves:
        return None
    return next((half for half in halves[:-9:-1] if half.service == child.service), halves[-1])


def _with_times(tops: list[Span], repairs: Repairs) -> list[Span]:
    """The children of a span without a start take its place."""

    def timed(spans: Iterable[Span]) -> list[Span]:
        kept, stack = [], list(spans)
        while stack:
            if (span := stack.pop()).has_start:
                kept.append(span)
            else:
                repairs["spans without a start were dropped"] += 1
                stack += span.children
        return sorted(kept, key=lambda span: (span.start_ns, -span.end_ns, span.name))

    tops = timed(tops)
    for span in (span for top in tops for span in top.descend()):
        repairs["spans without a duration count as instants"] += not span.has_duration
        if span.children:
            span.children = timed(span.children)
    return tops


def _fostered(tops: list[Span], repairs: Repairs) -> list[Span]:
    """A span whose parent is missing goes under the innermost span that was running all through it."""
    roots = [top for top in tops if not top.parent]
    has_root = bool(roots)
    for orphan in (top for top in tops if top.parent):
        if (foster := _around(orphan, roots)) is not None:
            repairs["spans with a missing parent were put under the span around them"] += 1
            foster.children.append(orphan)
        elif orphan.links or orphan.follows or orphan.kind == "consumer":
            repairs["messages with a missing sender stand for a request"] += 1
            roots.append(orphan)
        elif has_root:
            repairs["spans with a missing parent, outside their request, were dropped"] += _size(orphan)
        else:
            repairs["spans with a missing parent stand for a request whose root is missing"] += 1
            roots.append(orphan)
    return roots


def _around(orphan: Span, spans: list[Span]) -> Span | None:
    """Of its own service where there is one, since a sibling's call may cover it by chance."""
    chain: list[Span] = []
    while len(chain) < _MOST_SEARCHED:
        covering = (s for s in spans[:_MOST_SEARCHED] if s.start_ns <= orphan.start_ns and orphan.end_ns <= s.end_ns)
        span = next((s for s in covering if not chain or s.parent == chain[-1].id or s.is_shared), None)
        if span is None:
            break
        chain.append(span)
        spans = span.children
    own = [span for span in chain if span.service == orphan.service and span.kind != "client"]
    return (own or chain)[-1] if chain else None


def follow_links(roots: Sequence[Span], repairs: Repairs) -> list[Span]:
    """A root that links to the span that caused it goes under that span. Returns the other roots."""
    linking = {root: links for root in roots if (links := _links(root))}
    wanted = {(low_half(trace), span_id) for links in linking.values() for trace, span_id in links}
    found: dict[tuple[str, str], list[tuple[Span, Span]]] = defaultdict(list)
    for root in roots if wanted else ():
        for span in root.descend():
            if (key := (low_half(span.trace), span.id)) in wanted:
                found[key].append((span, root))
    trees, joined = UnionFind(), set()
    for root, links in linking.items():
        causes = [
            (span, its_root)
            for trace, span_id in links
            for span, its_root in found[low_half(trace), span_id]
            if is_same_trace(trace, span.trace) and trees[its_root] != trees[root] and _may_cause(span, root)
        ]
        if causes:
            # A batch is worked on once, and can begin when its last message has been sent.
            cause, its_root = max(causes, key=lambda pair: pair[0].start_ns)
            root.parent, root.follows = cause.id, (cause.kind, root.kind) != ("client", "server")
            cause.children.append(root)
            trees.union(root, its_root)
            joined.add(root)
    repairs["spans without a parent were put under the span that they link to"] += len(joined)
    return [root for root in roots if root not in joined]


def _links(root: Span) -> list[tuple[str, str]]:
    """A poll may leave the links to its children, which each process one message."""
    polled = [child for child in root.children if child.kind == "consumer" and root.kind != "server"]
    return [link for span in (root, *polled) for link in span.links]


def _may_cause(span: Span, root: Span) -> bool:
    """A link may also lead to a mere relative, such as an earlier try or the session's last request."""
    if span.kind in ("producer", "client") and root.kind in ("consumer", "server"):
        return True
    return root.kind != "server" and (span.service, span.name) != (root.service, root.name)


def name_peers(roots: Sequence[Span]) -> None:
    """A client that knows only an address calls whom the client around it names, or who answers there, or that."""
    clients = [span for root in roots for span in root.descend() if span.kind == "client"]
    answering: dict[str, set[str]] = defaultdict(set)
    for client in clients:
        answering[client.address].update(child.service for child in client.children if child.kind == "server")
    for client in clients:
        if client.address and not client.remote:
            client.remote = min(services) if len(services := answering[client.address]) == 1 else client.address
        for inner in client.children:
            if inner.kind == "client" and inner.service == client.service and inner.address:
                inner.remote = inner.remote or client.remote
