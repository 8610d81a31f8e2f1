"""One record of OTLP, Jaeger or Zipkin, as spans."""

from __future__ import annotations

import base64
from collections.abc import Iterator
from typing import Any

from unicorn.lenses.traces.spans import UNKNOWN_SERVICE, Json, Span, is_same_trace, nanoseconds, word

# Attributes by OpenTelemetry's present names, then by its earlier ones and OpenTracing's.
_PEER_KEYS = ("server.service.name", "service.peer.name", "peer.service", "db.system.name", "db.system", "db.type")
_ADDRESS_KEYS = ("server.address", "net.peer.name", "peer.hostname")
_PORT_KEYS = ("server.port", "net.peer.port", "peer.port")
_HOST_KEYS = ("host.id", "host.name", "k8s.node.name", "hostname", "ip", "service.instance.id")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_OTLP_ERROR = (2, "STATUS_CODE_ERROR")
_KINDS = {2: "server", 3: "client", 4: "producer", 5: "consumer"}  # by OTLP's numbers


def from_otlp(batch: Json) -> Iterator[Span]:
    resource = _attributes(batch.get("resource") or {})
    service, host = word(resource.get("service.name"), UNKNOWN_SERVICE), word(_field(resource, *_HOST_KEYS))
    scopes = _field(batch, "scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans")
    for span in (span for scope in scopes or () for span in scope.get("spans") or ()):
        number = span.get("kind")
        kind = _KINDS.get(number, "") if isinstance(number, int) else _kind(number)
        start_ns = nanoseconds(_field(span, "startTimeUnixNano", "start_time_unix_nano") or 0, 1)
        end_ns = nanoseconds(_field(span, "endTimeUnixNano", "end_time_unix_nano") or 0, 1)
        parent = _otlp_id(_field(span, "parentSpanId", "parent_span_id"))
        links = {_otlp_ids(link): link for link in span.get("links") or ()}
        trace = _otlp_ids(span)[0]
        read = Span(
            trace,
            _otlp_id(span.get("span_id") or span["spanId"]),
            parent,
            service,
            word(span.get("name")),
            start_ns,
            max(start_ns, end_ns),
            kind,
            has_start=start_ns > 0 or (end_ns > 0 == start_ns and end_ns < 10**15),  # a clock may begin at zero
            has_duration=end_ns >= start_ns,
            follows=_attributes(links.get((trace, parent), {})).get("opentracing.ref_type") == "follows_from",
            has_failed=(span.get("status") or {}).get("code") in _OTLP_ERROR,
            host=host,
            links=tuple(links),
        )
        yield _with_peer(read, _attributes(span)) if kind == "client" else read


def from_jaeger(trace: Json) -> Iterator[Span]:
    processes = trace.get("processes") or {}
    for span in [trace] if "spanID" in trace else trace["spans"] or ():
        tags, trace_id = _tags(span), _hex_id(span.get("traceID") or trace["traceID"])
        references = [(_hex_id(one.get("traceID")) or trace_id, one) for one in span.get("references") or ()]
        within = (one for its_trace, one in references if is_same_trace(its_trace, trace_id))
        parent: Json = min(within, key=lambda one: one.get("refType") != "CHILD_OF", default={})
        process = span.get("process") or processes.get(span.get("processID")) or {}
        read = Span(
            word(trace_id),
            _hex_id(span["spanID"]),
            _hex_id(parent.get("spanID") or span.get("parentSpanID")),
            word(process.get("serviceName"), UNKNOWN_SERVICE),
            word(span.get("operationName")),
            0,
            0,
            _kind(tags.get("span.kind")),
            follows=parent.get("refType") == "FOLLOWS_FROM",
            has_failed=tags.get("error") in (True, "true"),
            host=word(_field(_tags(process), *_HOST_KEYS)),
            links=tuple((its_trace, _hex_id(one.get("spanID"))) for its_trace, one in references if one is not parent),
        )
        yield _timed(_with_peer(read, tags), span.get("startTime"), span.get("duration"))


def from_zipkin(span: Json) -> Iterator[Span]:
    if "binaryAnnotations" in span or any("endpoint" in note for note in span.get("annotations") or ()):
        raise ValueError("it is in Zipkin's version 1. Fetch it from /api/v2")
    tags, local = span.get("tags") or {}, span.get("localEndpoint") or {}
    read = Span(
        word(_hex_id(span["traceId"])),
        _hex_id(span["id"]),
        _hex_id(span.get("parentId")),
        word(local.get("serviceName"), UNKNOWN_SERVICE),
        word(span.get("name")),
        0,
        0,
        _kind(span.get("kind")),
        is_shared=bool(span.get("shared")),
        remote=word((span.get("remoteEndpoint") or {}).get("serviceName")),
        has_failed="error" in tags,
        host=word(_field(local, "ipv4", "ipv6")),
    )
    yield _timed(_with_peer(read, tags), span.get("timestamp"), span.get("duration"))


def _timed(span: Span, start_us: Any, duration_us: Any) -> Span:
    duration_ns = -1 if duration_us is None else nanoseconds(duration_us, 1000)
    span.has_start, span.has_duration = start_us is not None, duration_ns >= 0
    span.start_ns = nanoseconds(start_us or 0, 1000)
    span.end_ns = span.start_ns + max(duration_ns, 0)
    return span


def _field(record: Json, *spellings: str) -> Any:
    for key in spellings:
        if record.get(key) not in (None, ""):
            return record[key]
    return None


def _attributes(record: Json) -> Json:
    return {item["key"]: next(iter((item.get("value") or {}).values()), "") for item in record.get("attributes") or ()}


def _tags(record: Json) -> Json:
    return {tag["key"]: tag.get("value") for tag in record.get("tags") or ()}


def _with_peer(span: Span, tags: Json) -> Span:
    address, port = _field(tags, *_ADDRESS_KEYS), _field(tags, *_PORT_KEYS)
    span.remote = span.remote or word(_field(tags, *_PEER_KEYS))
    span.address = word(f"{address}:{port}" if port and address in _LOOPBACK else address)
    return span


def _kind(value: object) -> str:
    kind = str(value).lower().removeprefix("span_kind_")
    return word(kind) if kind in _KINDS.values() else ""


def _hex_id(text: str | None) -> str:
    """Without leading zeros, so that short and long forms agree, and an id of zeros is none."""
    return (text or "").lower().lstrip("0")


def _otlp_ids(record: Json) -> tuple[str, str]:
    return word(_otlp_id(_field(record, "traceId", "trace_id"))), _otlp_id(_field(record, "spanId", "span_id"))


def _otlp_id(text: str | None) -> str:
    """The specification says hex, but protobuf's own JSON is base64."""
    if text and text.endswith("="):
        return _hex_id(base64.b64decode(text, altchars=b"-_").hex())
    return _hex_id(text)
