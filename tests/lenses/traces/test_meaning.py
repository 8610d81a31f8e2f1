"""What the formats mean by their ids, clocks, links, peers and threads.

In `samples`, `otel-*` are two requests with planted times, as OpenTelemetry's Python SDK 1.46 exports them.
`chromium.json.gz` is 25 ms of one thread pool of Chromium, without the events' arguments.
"""

import json
import random
from pathlib import Path

import pytest
from lenses.archives.logs import archived, metric, of_type
from lenses.queueing.models import built

import unicorn
from unicorn.lenses.archives.container import stored_job
from unicorn.lenses.archives.readings import readings_of as archive_readings
from unicorn.lenses.queueing.service_times import readings_of
from unicorn.lenses.traces.reading import read_traces

SAMPLES = Path(__file__).with_name("samples")
EPOCH_MS = 1_700_000_000_000
FORMATS = ["zipkin", "jaeger", "otlp"]


def span(number, parent, service, start, end, kind="", trace="a", **more):
    """Times are in ms. `more` may have `tags`, `host`, `follows`, `failed` and `links`, each a trace and a number."""
    times = {"start": EPOCH_MS + start, "ms": None if end is None else end - start}
    named = {"name": f"op{number}", "service": service, "kind": kind, "tags": {}, "links": [], "host": ""}
    return {"trace": trace, "id": f"{number:016x}", "parent": parent and f"{parent:016x}"} | times | named | more


def zipkin(s):
    return {
        "traceId": s["trace"],
        "id": s["id"],
        "parentId": s["parent"],
        "name": s["name"],
        "kind": s["kind"].upper(),
        "timestamp": 1000 * s["start"],
        "duration": s["ms"] and 1000 * s["ms"],
        "localEndpoint": {"serviceName": s["service"], "ipv4": s["host"]},
        "tags": s["tags"] | ({"error": ""} if s.get("failed") else {}),
    }


def jaeger(s):
    def tags(pairs):
        return [{"key": key, "value": value} for key, value in pairs.items()]

    references = [("FOLLOWS_FROM" if s.get("follows") else "CHILD_OF", s["trace"], s["parent"])] * bool(s["parent"])
    references += [("FOLLOWS_FROM", trace, f"{number:x}") for trace, number in s["links"]]
    return {
        "traceID": s["trace"].lstrip("0"),
        "spanID": s["id"],
        "operationName": s["name"],
        "startTime": 1000 * s["start"],
        "duration": 1000 * s["ms"],
        "references": [dict(zip(("refType", "traceID", "spanID"), one, strict=True)) for one in references],
        "tags": tags(s["tags"] | {"span.kind": s["kind"], "error": s.get("failed", False)}),
        "process": {"serviceName": s["service"], "tags": tags({"ip": s["host"]})},
    }


def otlp(s):
    def attributes(pairs):
        return {"attributes": [{"key": key, "value": {"stringValue": value}} for key, value in pairs.items()]}

    trace, links = s["trace"].zfill(32), [{"traceId": t.zfill(32), "spanId": f"{n:016x}"} for t, n in s["links"]]
    if s.get("follows"):
        links += [{"traceId": trace, "spanId": s["parent"]} | attributes({"opentracing.ref_type": "follows_from"})]
    written = {
        "traceId": trace,
        "spanId": s["id"],
        "parentSpanId": s["parent"],
        "name": s["name"],
        "links": links,
        "startTimeUnixNano": str(10**6 * s["start"]),
        "endTimeUnixNano": str(10**6 * (s["start"] + s["ms"])),
        "kind": f"SPAN_KIND_{s['kind'].upper()}",
        "status": {"code": 2 * s.get("failed", 0)},
        **attributes(s["tags"]),
    }
    resource = attributes({"service.name": s["service"], "host.name": s["host"]})
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [written]}]}]}


def written(folder, spans, format="zipkin"):
    convert = {"zipkin": zipkin, "jaeger": jaeger, "otlp": otlp, "chrome": dict}[format]
    (folder / "trace.json").write_text(json.dumps(list(map(convert, spans))))
    return folder / "trace.json"


def trees(folder, spans, format="zipkin"):
    return [[int(s.id, 16) for s in root.descend()] for root in read_traces([written(folder, spans, format)]).roots]


def moves(folder, spans, format="zipkin"):
    """By how many ms each span was moved, of those that were."""
    given = {int(s["id"], 16): s["start"] for s in spans}
    read = (s for root in read_traces([written(folder, spans, format)]).roots for s in root.descend())
    return {n: move for s in read if (move := s.start_ns // 10**6 - given[n := int(s.id, 16)])}


@pytest.mark.parametrize("format", FORMATS)
def test_a_64_bit_id_is_the_low_half_of_a_128_bit_one(tmp_path, format):
    rng, spans = random.Random(0), []
    for n in range(12):
        low = f"{rng.getrandbits(64 - 4 * (n % 3)):016x}"  # either half may begin with zeros
        whole, at, first = f"{rng.getrandbits(64 - 4 * (n % 4)):016x}{low}", 1000 * n, 10 * n
        spans += [
            span(first + 1, None, "web", at, at + 50, "server", whole if n % 2 else low),
            span(first + 2, first + 1, "web", at + 5, at + 37, "client", whole),
            span(first + 3, first + 2, "legacy", at + 6, at + 36, "server", low),
        ]
    rng.shuffle(spans)
    assert trees(tmp_path, spans, format) == [[10 * n + 1, 10 * n + 2, 10 * n + 3] for n in range(12)]
    assert unicorn.read_traces([tmp_path / "trace.json"]).traces == 12


@pytest.mark.parametrize(("other", "later"), [(10, 1), (0, 1000)], ids=["told by span ids", "told by time"])
def test_two_128_bit_ids_with_one_low_half_stay_apart(tmp_path, other, later):
    low, spans = "f" * 16, []
    for high, first, at in (("1", 0, 0), ("2", other, later)):
        spans += [
            span(first + 1, None, "web", at, at + 50, trace=high + low),
            span(first + 2, first + 1, "legacy", at + 5, at + 20, trace=low),
        ]
    assert trees(tmp_path, spans) == [[1, 2], [other + 1, other + 2]]


def call(n, server_start, server_end, hosts=("", ""), **more):
    """The client waits from 10 to 30 ms into the nth second."""
    at, first, trace = 1000 * n, 10 * n, f"{n + 1:x}"
    return [
        span(first + 1, None, "web", at, at + 40, "server", trace, host=hosts[0]),
        span(first + 2, first + 1, "web", at + 10, at + 30, "client", trace, host=hosts[0], **more),
        span(first + 3, first + 2, "db", at + server_start, at + server_end, "server", trace, host=hosts[1]),
    ]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("skew", [-500, 500])
def test_a_skewed_host_is_corrected_and_no_other(tmp_path, format, skew):
    spans = [
        s for n in range(6) for s in call(n, 15 + skew * (n % 2), 25 + skew * (n % 2), ("10.0.0.9", f"10.0.0.{n % 2}"))
    ]
    spans += [
        span(101, 13, "db", 1016 + skew, 1017 + skew, "producer", "2", host="10.0.0.1"),
        span(102, 101, "mailer", 1020, 1090, "consumer", "2"),
    ]
    assert moves(tmp_path, spans, format) == {13: -skew, 33: -skew, 53: -skew, 101: -skew}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "spans",
    [
        [span(1, None, "web", 100, 101, "producer"), span(2, 1, "mailer", 20, 110, "consumer")],
        call(0, 200, 205, failed=True),
        call(0, 200, 205, ("10.0.0.1", "10.0.0.1")),
        [s for n in range(5) for s in call(n, 15 + 200 * (n == 2), 25 + 200 * (n == 2))],
        [s for n, wait in enumerate([90, 300, 40, 500, 170]) for s in call(n, wait, wait + 5)],
    ],
    ids=["a poll before the message", "a timeout", "one host", "one late among punctual", "waits in a queue"],
)
def test_a_span_that_nobody_waited_for_is_not_moved(tmp_path, spans, format):
    assert moves(tmp_path, spans, format) == {}


@pytest.mark.parametrize("format", ["jaeger", "otlp"])
def test_a_server_that_only_follows_from_its_client_is_a_message(tmp_path, format):
    *callers, server = call(0, 200, 205)
    assert moves(tmp_path, [*callers, server | {"follows": True}], format) == {}
    assert built(tmp_path, tmp_path / "trace.json").calls == {("web", "db", "send"): 1}


def test_zipkins_one_way_call_keeps_its_times(tmp_path):
    assert moves(tmp_path, [span(1, None, "web", 0, None, "client"), span(2, 1, "db", 70, None, "server")]) == {}


@pytest.mark.parametrize("format", ["jaeger", "otlp"])
def test_links_join_a_message_to_its_sender_and_no_mere_relatives(tmp_path, format):
    spans = [
        span(1, None, "web", 0, 9, "producer", "a"),
        span(2, None, "web", 10, 19, "producer", "b"),
        span(3, None, "mailer", 20, 29, "consumer", "c", links=[("b", 2), ("a", 1), ("f", 99)]),  # a batch
        span(4, None, "mailer", 30, 39, "consumer", "d"),  # a poll
        span(5, 4, "mailer", 31, 38, "consumer", "d", links=[("a", 1)]),
        span(6, None, "web", 40, 49, "server", "e"),
        span(7, None, "web", 50, 59, "server", "f", links=[("e", 6)]),  # the session's next request
        span(8, None, "x", 60, 69, "", "1", links=[("2", 9)]),
        span(9, None, "y", 70, 79, "", "2", links=[("1", 8)]),
    ]
    assert sorted(map(sorted, trees(tmp_path, spans, format))) == [[1, 4, 5], [2, 3], [6], [7], [8, 9]]


@pytest.mark.parametrize("format", ["otlp", "zipkin"])
def test_opentelemetrys_own_output(tmp_path, format):
    model = built(tmp_path, SAMPLES / f"otel-{format}.json")
    share = model.requests["web/POST /orders"]
    assert share == {"otlp": 1, "zipkin": 0.5}[format]  # Zipkin has no place for the mailer's link
    assert {task: demand_s / share for task, demand_s in model.demands_s.items()} == pytest.approx(
        {"web": 0.04, "payments": 0.03, "tax.example.com": 0.02, "postgresql": 0.01, "mailer": 0.3}
    )


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("tags", "peer"),
    [
        ({"server.service.name": "tax", "server.address": "a.example"}, "tax"),
        ({"peer.service": "tax", "db.system": "mysql"}, "tax"),
        ({"service.peer.name": "", "net.peer.name": "a.example"}, "a.example"),
        ({"server.address": "localhost", "server.port": "81"}, "localhost:81"),
    ],
)
def test_an_untraced_peer_is_named_by_its_client(tmp_path, format, tags, peer):
    assert readings_of([written(tmp_path, call(0, 0, 0, tags=tags)[:2], format)])[f"{peer}.time"] == pytest.approx(0.02)


def test_an_address_makes_no_second_service_of_one_that_has_a_name(tmp_path):
    at_db, at_search = {"server.address": "db.example"}, {"server.address": "search.example"}
    spans = [*call(0, 15, 25, tags=at_db), *call(1, 15, 25, tags=at_db)[:2]]
    spans += [
        *call(2, 0, 0, tags={"db.system": "solr"})[:2],
        span(23, 22, "web", 2011, 2029, "client", "3", tags=at_search),
    ]
    assert set(built(tmp_path, written(tmp_path, spans)).tasks) == {"web", "db", "solr"}


@pytest.mark.parametrize(
    ("service", "more"),
    [("api", {"kind": "consumer"}), ("worker", {"kind": "consumer"}), ("api", {"follows": True}), ("api", {})],
)
def test_work_that_outlives_its_request_counts_in_its_service(tmp_path, service, more):
    spans = [span(1, None, "api", 0, 10, "server"), span(2, 1, "api", 2, 3), span(3, 2, service, 20, 1000, **more)]
    expected_s = {"api": 0.99} if service == "api" else {"api": 0.01, "worker": 0.98}
    readings = readings_of([written(tmp_path, spans, "jaeger")])
    assert {name: readings[f"{name}.time"] for name in expected_s} == pytest.approx(expected_s)
    assert readings["request_time"] == pytest.approx(0.01)
    path = archived(tmp_path, tmp_path / "trace.json", "trace")
    readings, tree = archive_readings(stored_job(path)), unicorn.read_archive(path)
    assert {name: readings[f"phase.{name}"] for name in expected_s} == pytest.approx(expected_s)
    assert [metric(tree, name) for name in ("requests", "request_time", "unaccounted")] == [1, 0.01, 0.01]
    assert metric(of_type(tree, "span")[-1], "critical") == 0.98
    assert unicorn.verify_archive(path).passed


def chrome(tid, start, duration, name="task", **more):
    return {"ph": "X", "pid": 1, "tid": tid, "name": name, "ts": start, "dur": duration} | more


def flow(phase, tid, time, **more):
    return {"ph": phase, "pid": 1, "tid": tid, "name": "post", "ts": time, "id": 1} | more


@pytest.mark.parametrize("threads", [1, 3])
def test_a_chrome_thread_is_one_server(tmp_path, threads):
    events = [chrome(n % threads, 20_000 * n, 10_000) for n in range(30)]
    events += [{"ph": "M", "pid": 1, "tid": n, "name": "thread_name", "args": {"name": "Pool"}} for n in range(threads)]
    built(tmp_path, written(tmp_path, events, "chrome"))
    capacity = unicorn.solve_model(tmp_path / "built.yaml", users=50, analytic=True)
    assert capacity.throughput.value == pytest.approx(100 * threads, rel=0.02)


def test_concurrent_work_that_is_drawn_on_one_thread_is_no_single_server(tmp_path):
    (task,) = built(tmp_path, written(tmp_path, [chrome(1, 100 * n, 400) for n in range(30)], "chrome")).tasks.values()
    assert task.servers == 4


def test_chromiums_own_pool_has_its_threads_and_their_busy_time(tmp_path):
    model = built(tmp_path, SAMPLES / "chromium.json.gz")
    ((name, task),) = model.tasks.items()
    requests = unicorn.read_traces([SAMPLES / "chromium.json.gz"]).traces
    assert (task.servers, model.demands_s[name] * requests) == (3, pytest.approx(0.048093, rel=0.002))


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([flow("s", 1, 50), flow("f", 2, 210, bp="e")], ("outer", "running")),
        ([flow("s", 1, 15), flow("f", 2, 210)], ("inner", "next")),
        ([flow("s", 1, 150), flow("f", 2, 210)], None),
        ([flow("s", 1, 50), flow("f", 2, 350, bp="e")], None),
        (
            [chrome(1, 60, 5, "post", bind_id="0x1", flow_out=True), chrome(2, 410, 5, bind_id="0x1", flow_in=True)],
            ("post", "next"),
        ),
    ],
)
def test_a_flow_binds_to_the_slices_that_the_format_says(tmp_path, events, expected):
    slices = [
        chrome(1, 0, 100, "outer"),
        chrome(1, 10, 10, "inner"),
        chrome(2, 200, 100, "running"),
        chrome(2, 400, 50, "next"),
    ]
    roots = read_traces([written(tmp_path, slices + events, "chrome")]).roots
    found = [(s.name, child.name) for root in roots for s in root.descend() for child in s.children if child.follows]
    assert found == [expected] * bool(expected)


def test_a_slice_that_never_ends_holds_the_later_ones(tmp_path):
    events = [{"args": {"batches": 1}, "ph": "B", "pid": 1, "tid": 1, "name": "main", "ts": "0.5"}, chrome(1, 10, 90)]
    (root,) = read_traces([written(tmp_path, events, "chrome")]).roots
    assert (root.name, root.duration_ns, len(root.children)) == ("main", 99_500, 1)


def test_a_long_chain_of_messages_loses_no_work(tmp_path):
    events = [chrome(n % 2, 100 * n, 80) for n in range(250)]
    for n in range(249):
        events += [flow("s", n % 2, 100 * n + 70, id=n), flow("f", 1 - n % 2, 100 * n + 100, id=n)]
    readings = readings_of([path := written(tmp_path, events, "chrome")])
    assert 3 * readings["process 1: thread 0.time"] == pytest.approx(125 * 80e-6)  # in three requests
    assert sum(built(tmp_path, path).visits.values()) == pytest.approx(250 / 3, rel=0.01)
    assert len(of_type(unicorn.read_archive(archived(tmp_path, path, "trace")), "span")) == 250


def test_a_model_holds_no_credential_of_a_name(tmp_path):
    spans = []
    for n in range(12):
        at, trace, peer = 100 * n, f"{n + 1:x}", {"server.address": "https://app:FAKEword@db.invalid"}
        spans += [
            span(1, None, "api", at, at + 50, "server", trace, name=f"GET /items?token=FAKE{n}&limit=5"),
            span(2, 1, "api", at + 10, at + 30, "client", trace, tags=peer),
        ]
    unicorn.build_model([written(tmp_path, spans)], tmp_path / "model.yaml")
    assert "FAKE" not in (tmp_path / "model.yaml").read_text()
    assert [one.operation for one in unicorn.read_traces([tmp_path / "trace.json"]).requests] == [
        "GET /items?token=***&limit=5"
    ]
    assert unicorn.solve_model(tmp_path / "model.yaml", users=1, analytic=True)


def test_a_credential_in_a_service_name_is_masked(tmp_path):
    path = written(tmp_path, [span(1, None, "postgres://app:FAKEword@db.invalid", 0, 50, "server")])
    assert unicorn.read_traces([path]).services == ("postgres://app:***@db.invalid",)
    unicorn.build_model([path], tmp_path / "model.yaml")
    assert "FAKE" not in (tmp_path / "model.yaml").read_text()
