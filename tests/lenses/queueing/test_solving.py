"""Both solvers against queueing theory."""

import math

import pytest
from lenses.queueing.models import model_file

import unicorn
from unicorn import InputError
from unicorn.lenses.queueing.adapter import ModelAdapter
from unicorn.lenses.queueing.model import Workload
from unicorn.lenses.queueing.model_file import load_model
from unicorn.lenses.queueing.solving import curve, doubling
from unicorn.query.loader import load_query

BOTH = pytest.mark.parametrize("analytic", [False, True], ids=["simulation", "analytic"])


def assert_near(prediction, truth, analytic, rel=0.04):
    assert prediction.value == pytest.approx(truth, rel=1e-6 if analytic else rel)
    assert analytic or abs(prediction.value - truth) <= prediction.interval[1] - prediction.interval[0] + 1e-9


def parts_of(capacity):
    assert sum(part.value for part in capacity.parts) == pytest.approx(capacity.latency.value)
    return {f"{part.name} {part.kind}": part.value for part in capacity.parts}


@BOTH
@pytest.mark.parametrize("servers", [pytest.param(1, marks=pytest.mark.slow), 3])
def test_m_m_c(tmp_path, analytic, servers):
    path = model_file(tmp_path, f"web: {{servers: {servers}, entries: {{get: {{work: {{mean: 100ms}}}}}}}}")
    offered = 0.6 * servers
    full = offered**servers / math.factorial(servers) / 0.4
    erlang_c = full / (sum(offered**n / math.factorial(n) for n in range(servers)) + full)
    capacity = unicorn.solve_model(path, rate=offered / 0.1, analytic=analytic)
    assert_near(capacity.latency, 0.1 + erlang_c * 0.1 / (servers - offered), analytic)
    assert capacity.tasks[0].utilization == pytest.approx(0.6, abs=0.01)
    if servers == 1 and not analytic:
        assert_near(capacity.latency_p95, 0.25 * math.log(20), analytic, rel=0.05)


@BOTH
def test_m_d_1_waits_half_as_long(tmp_path, analytic):
    path = model_file(tmp_path, "web: {servers: 1, entries: {get: {work: 100ms}}}")
    assert_near(unicorn.solve_model(path, rate=5, analytic=analytic).latency, 0.15, analytic)


@BOTH
def test_exact_mean_value_analysis(tmp_path, analytic):
    tasks = """
        web: {processor: host, entries: {get: [{work: 30ms}, {loop: 2, do: {call: disk/read}}, {call: db/query}]}}
        disk: {servers: 1, entries: {read: {work: {mean: 20ms}}}}
        db: {servers: 1, entries: {query: {work: {mean: 50ms}}}}
    """
    demands, lengths = [0.03, 0.04, 0.05], [0, 0, 0]
    for users in range(1, 9):
        stays = [demand * (1 + length) for demand, length in zip(demands, lengths, strict=True)]
        throughput = users / (0.25 + sum(stays))
        lengths = [throughput * stay for stay in stays]
    path = model_file(tmp_path, tasks, more="processors: {host: {cores: 1}}")
    capacity = unicorn.solve_model(path, users=8, think_s=0.25, analytic=analytic)
    assert_near(capacity.throughput, throughput, analytic)
    assert_near(capacity.latency, sum(stays), analytic)
    assert capacity.bottleneck == "db"
    assert parts_of(capacity) == pytest.approx(
        {"web work": 0.03, "disk work": 0.04, "db work": 0.05}
        | {part: stays[n] - demands[n] for n, part in enumerate(["host core", "disk queue", "db queue"])},
        rel=1e-6 if analytic else 0.1,
    )


@BOTH
@pytest.mark.parametrize(
    ("steps", "latency_s", "parts_s"),
    [
        ("[{fork: [[call: a/x], [work: 3s]]}]", 3, {"web work": 3}),
        ("[{async: a/x, meanwhile: [work: 1s]}]", 2, {"a work": 2}),
        ("[{fan: 5, width: 2, do: [call: a/x]}]", 6, {"a work": 6}),
        ("[{fan: 3, every: 1s, do: [call: a/x]}]", 4, {"a work": 2, "web work": 2}),
        ("[{send: a/x}, {work: 1s}]", 1, {"web work": 1}),
        ("[{work: 1s}, {forward: a/x, delay: 1s}, {work: 9s}]", 4, {"web work": 1, "a network": 1, "a work": 2}),
        ("[{call: a/early}, {work: 1s}]", 2, {"a work": 1, "web work": 1}),
    ],
)
def test_each_kind_of_step(tmp_path, analytic, steps, latency_s, parts_s):
    tasks = (
        f"web: {{entries: {{get: {steps}}}}}\na: {{entries: {{x: {{work: 2s}}, early: [work: 1s, reply, work: 5s]}}}}"
    )
    capacity = unicorn.solve_model(model_file(tmp_path, tasks), users=2, analytic=analytic)
    assert_near(capacity.latency, latency_s, analytic)
    assert parts_of(capacity) == pytest.approx(parts_s)


@BOTH
def test_parallel_calls_to_a_pool_count_once(tmp_path, analytic):
    tasks = "web: {entries: {get: {fan: 6, do: {call: a/x}}}}\na: {servers: 2, entries: {x: {work: 1s}}}"
    capacity = unicorn.solve_model(model_file(tmp_path, tasks), users=1, analytic=analytic)
    assert capacity.latency.value == pytest.approx(3, rel=0.2 if analytic else 1e-6)
    assert parts_of(capacity) == pytest.approx({"a queue": capacity.latency.value - 1, "a work": 1})


@pytest.mark.parametrize(
    ("db", "load", "truth", "method"),
    [
        ("{servers: 1, entries: {q: {work: {mean: 100ms}}}}", Workload(rate=1), 5, "analytic"),  # M/M/1, half full
        ("{servers: 1, entries: {q: {work: 100ms}}}", Workload(rate=1), 20 / 3, "simulation"),  # M/D/1, two thirds
        ("{servers: 5, entries: {q: {work: 100ms}}}", Workload(users=1), 10, "simulation"),
    ],
)
def test_the_load_at_which_latency_doubles(tmp_path, db, load, truth, method):
    found = doubling(load_model(model_file(tmp_path, f"web: {{entries: {{get: {{call: db/q}}}}}}\ndb: {db}")), load)
    assert (found.method, found.unloaded_s) == (method, pytest.approx(0.1, rel=1e-3))
    assert found.value == pytest.approx(truth, rel=1e-5 if method == "analytic" else 0.03)
    assert 0.9 * truth < found.interval[0] < 1.00001 * truth
    assert 0.99999 * truth < found.interval[1] < 1.1 * truth


def test_thousands_of_users_double_latency_by_formula(tmp_path):
    model = load_model(model_file(tmp_path, "web: {servers: 2, entries: {get: {work: {mean: 1ms}}}}"))
    found = doubling(model, Workload(users=1, think_s=30))  # M/M/2 doubles at a utilization of √½
    assert (found.method, found.value) == ("analytic", pytest.approx(2000 * 30 * math.sqrt(0.5), rel=0.02))


@pytest.mark.parametrize("load", [Workload(users=1), Workload(rate=0.1)])
def test_a_limit_that_nobody_waits_for_never_doubles_latency(tmp_path, load):
    tasks = "web: {entries: {get: [work: 1s, send: a/x]}}\na: {servers: 1, entries: {x: {work: 1s}}}"
    assert doubling(load_model(model_file(tmp_path, tasks)), load) is None


@BOTH
@pytest.mark.slow
def test_the_bottleneck_is_the_lowest_full_limit(tmp_path, analytic):
    tasks = """
        web: {servers: 4, entries: {get: [work: 10ms, call: db/query]}}
        db: {processor: host, entries: {query: {work: {mean: 40ms, cv: 0.5}}}}
    """
    path = model_file(tmp_path, tasks, more="processors: {host: {cores: 1}}")
    for settings, name, kind, throughput in [
        ({}, "db", "hardware", 25),
        ({"db.speed": 2}, "db", "hardware", 50),
        ({"host.cores": 16}, "web", "software", 80),
    ]:
        capacity = unicorn.solve_model(path, users=20, settings=settings, analytic=analytic)
        assert (capacity.bottleneck, capacity.bottleneck_kind, capacity.is_saturated) == (name, kind, True)
        assert capacity.throughput.value == pytest.approx(throughput, rel=0.05)


@BOTH
def test_overload_has_no_latency(tmp_path, analytic):
    path = model_file(tmp_path, "web: {servers: 2, entries: {get: [work: 50ms, reply, work: 50ms]}}")
    capacity = unicorn.solve_model(path, rate=30, analytic=analytic)
    assert (capacity.latency, capacity.throughput.value) == (None, pytest.approx(20, rel=1e-4))


NESTED = """
    web: {servers: 2, entries: {get: [{work: {mean: 10ms}}, call: db/query]}}
    db: {servers: 1, entries: {query: {work: {mean: 10ms}}}}
"""


@pytest.mark.slow
@BOTH
def test_overload_that_comes_only_from_waiting_below_has_no_latency(tmp_path, analytic):
    """Two threads that circle between a delay and one server, each of 10 ms, complete 80 a second."""
    capacity = unicorn.solve_model(model_file(tmp_path, NESTED), rate=90, analytic=analytic)
    assert (capacity.latency, capacity.throughput.value) == (None, pytest.approx(80, rel=0.01))


def test_such_overload_fails_a_trial(tmp_path):
    model_file(tmp_path, NESTED)
    (tmp_path / "q.yaml").write_text(
        "system: {lqn: model.yaml, rate: 1}\noptions: {rate: [60, 95]}\nobjectives: {latency: minimize}\n"
        "ask: minimize latency"
    )
    adapter = ModelAdapter(load_query(tmp_path / "q.yaml"))
    assert [adapter.measure({"rate": rate}).status for rate in (60, 95)] == ["ok", "failed"]


@pytest.mark.slow
def test_an_open_model_without_an_exact_solution_is_simulated_and_says_so(tmp_path):
    """Batches of four that meet at a lock two layers down: M/D/1 with a service of 40 ms."""
    tasks = """
        web: {entries: {get: {fan: 4, do: {call: api/get}}}}
        api: {entries: {get: {call: db/query}}}
        db: {servers: 1, entries: {query: {work: 10ms}}}
    """
    capacity = unicorn.solve_model(model_file(tmp_path, tasks), rate=12.5, analytic=True)
    assert (capacity.method, capacity.latency.value) == ("simulation", pytest.approx(0.06, rel=0.03))
    assert capacity.caveats[0].startswith("This was simulated")
    method, (point,) = curve(load_model(tmp_path / "model.yaml"), [Workload(rate=12.5)])
    assert (method, point.latency_s) == ("simulation", pytest.approx(0.06, rel=0.1))


def test_m_g_1_is_exact(tmp_path):
    steps = "[work: 1s, {branch: [{chance: 1, do: {work: {mean: 2s, cv: 2}}}, {chance: 1}]}]"
    path = model_file(tmp_path, f"web: {{servers: 1, entries: {{get: {steps}}}}}")
    capacity, second_moment = unicorn.solve_model(path, rate=0.4, analytic=True), (1 + 3**2 + 4**2) / 2
    assert capacity.method == "analytic"
    assert capacity.latency.interval == pytest.approx([2 + 0.4 * second_moment / 2 / (1 - 0.8)] * 2)


@pytest.mark.slow
def test_the_interval_holds_a_queue_that_is_too_full_to_settle(tmp_path):
    path = model_file(tmp_path, "web: {servers: 1, entries: {get: {loop: 20, do: {work: {mean: 0.5ms, cv: 4.472}}}}}")
    low, high = unicorn.solve_model(path, rate=98).latency.interval
    assert low < 1 / (100 - 98) < high


@BOTH
def test_demands_from_few_spans_widen_the_interval(tmp_path, analytic):
    path = model_file(tmp_path, "web: {entries: {get: {work: {mean: 1s, cv: 0.5, runs: 25}}}}")
    low, high = unicorn.solve_model(path, users=1, analytic=analytic).latency.interval
    assert high - low == pytest.approx(4 * 0.5 / 5, rel=0.5)


@pytest.mark.parametrize("load", [{"users": 2}, {"rate": 0.1}])
def test_a_deadlock_is_named(tmp_path, load):
    path = model_file(tmp_path, "web: {servers: 1, entries: {get: {call: web/again}, again: {work: 1s}}}")
    with pytest.raises(InputError, match="deadlocks: all servers of web"):
        unicorn.solve_model(path, **load)
