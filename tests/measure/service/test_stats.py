import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from unicorn.measure.service.stats import read_stats, readings_between
from unicorn.query.systems import Service

PROMETHEUS = Service(("serve",), ("ping",), stats=("stats",))


def between(before, after, named=(), service=PROMETHEUS):
    return readings_between(read_stats(before, service), read_stats(after, service), named)


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")], ids=["plain", "crlf"])
def test_what_the_official_client_exposes(saved):
    registry = CollectorRegistry()
    requests = Counter("requests", "", ["code", "path"], registry=registry)
    queue, wait = Gauge("queue", "", registry=registry), Histogram("wait_seconds", "", registry=registry)
    requests.labels("200", 'a "b" {c}, \\').inc(10)
    queue.set(9)
    wait.observe(50)
    before = generate_latest(registry).decode()
    requests.labels("200", 'a "b" {c}, \\').inc(5)
    requests.labels("500", "/").inc(2)
    queue.set(4)
    wait.observe(1)
    wait.observe(2)
    named = {"requests_total.code:500.path:/", "wait_seconds_bucket.le:1.0"}
    assert between(saved(before), saved(generate_latest(registry).decode()), named) == {
        "requests_total": 7,
        "requests_total.code:500.path:/": 2,
        "queue": 4,
        "wait_seconds_sum": 3,
        "wait_seconds_count": 2,
        "wait_seconds_mean": 1.5,
        "wait_seconds_bucket.le:1.0": 1,
    }


def test_quantiles_resets_timestamps_and_untyped_totals():
    text = '# TYPE gc summary\ngc{{quantile="0.5"}} {0}\n# TYPE hits counter\nhits {1} 1700000000000\nold_total {2}\n'
    assert between(text.format(1, 90, 5), text.format(3, 4, 8), {"gc.quantile:0.5"}) == {
        "gc.quantile:0.5": 3,
        "hits": 4,
        "old_total": 3,
    }


def test_any_other_text_is_read_by_regular_expressions():
    service = Service((), (), counters={"hits": r"^hits:(\d+)$", "late": r"late:(\d+)"}, gauges={"used": r"used:(\d+)"})
    found = between("hits:5\r\nused:9\r\n", "hits:8\r\nused:7\r\nlate:2\r\n", service=service)
    assert found == {"hits": 3, "used": 7, "late": 2}


PIECES = ["a", "_total", "{", "}", '"', "=", ",", " ", "\n", "\\", "1", "# TYPE a ", "# HELP ", "counter", "NaN"]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=15).map("".join))
def test_any_text_gives_readings_or_is_refused(text):
    try:
        readings = between("", text)
    except ValueError:
        return
    assert all(isinstance(value, float) for value in readings.values())


def test_a_counter_with_a_group_named_per_is_given_for_each_operation():
    service = Service((), (), counters={"get_time": r"^get:calls=(?P<per>\d+),usec=(\d+)"})
    assert between("get:calls=10,usec=500", "get:calls=14,usec=600", service=service) == {"get_time": 25}
    assert between("", "get:calls=4,usec=600", service=service) == {"get_time": 150}
    assert between("get:calls=10,usec=500", "get:calls=10,usec=500", service=service) == {}
