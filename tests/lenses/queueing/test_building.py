"""The builder finds what was planted in traces, and nothing where nothing was."""

import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from lenses.queueing.models import Recorder, built, in_turn, shared

import unicorn
from unicorn.lenses.queueing.model import Branch, Call, Fan, Fork, Loop, Reply, Work, calls_in, walk


def outline(steps, least_s=0.008):
    """The structure, without the work that is only overhead."""
    words = []
    for step in steps:
        match step:
            case Work() if step.demand.mean_s >= least_s:
                words.append(step.name or "work")
            case Call():
                words.append(f"{step.mode} {step.target.split('/')[0]}")
            case Reply():
                words.append("reply")
            case Loop() | Fan():
                words.append(f"{type(step).__name__.lower()} {'/'.join(map(str, step.counts))} [{outline(step.body)}]")
            case Branch():
                words.append(f"({' or '.join(f'{chance:.0%} {outline(way)}'.strip() for chance, way in step.ways)})")
            case Fork():
                ways = [outline(way) for way in step.ways]
                words.append(f"async({' & '.join(ways)})" if step.is_async else f"fork({' & '.join(sorted(ways))})")
    return ", ".join(words)


@pytest.mark.slow
def test_a_real_applications_structure_and_lock_are_recovered(tmp_path):
    shop = Path(__file__).parents[2] / "shop.py"
    held_s = float(subprocess.check_output([sys.executable, shop, tmp_path / "t.json", "5", "48"]))
    model = built(tmp_path, tmp_path / "t.json")
    assert outline(model.entries["web/checkout"]) == (
        "fork(call prices & call stock), async(call fraud & render), loop 2 [call db], (25% call coupons or 75%), "
        "call ledger, call router, send mailer"
    )
    assert outline(model.entries["ledger/save"]) == "work, reply, work"
    assert outline(model.entries["router/dispatch"]) == "work, forward courier"
    assert {name: task.servers for name, task in model.tasks.items() if task.servers} == {"db": 1}
    assert model.demands_s["db"] == pytest.approx(held_s, rel=0.2)


def test_hotrod_has_a_mutex_and_a_shared_pool_and_its_latency_is_predicted(public_data, tmp_path):
    model = built(tmp_path, public_data / "traces/jaeger-hotrod-u4.json.gz")
    assert {name: task.servers for name, task in model.tasks.items() if task.servers} == {"mysql": 1, "route": 3}
    assert not model.processors
    assert model.demands_s["mysql"] == pytest.approx(0.302, rel=0.02)
    assert outline(model.entries["frontend/HTTP GET /dispatch"]) == "call customer, call driver, fan 10 [call route]"
    for users, measured_s in {1: 0.712, 2: 0.706, 4: 1.226}.items():
        capacity = unicorn.solve_model(tmp_path / "built.yaml", users=users)
        assert capacity.latency.value == pytest.approx(measured_s, rel=0.04)
    assert (capacity.bottleneck, capacity.is_saturated) == ("mysql", True)
    assert capacity.latency.interval[0] < 1.226 < capacity.latency.interval[1]
    freed = unicorn.solve_model(tmp_path / "built.yaml", users=8, settings={"mysql.servers": 100})
    assert (freed.bottleneck, freed.throughput.value) == ("route", pytest.approx(3 / 0.511, rel=0.03))


def test_one_user_cannot_reveal_the_mutex_and_the_model_says_so(public_data, tmp_path):
    model = built(tmp_path, public_data / "traces/jaeger-hotrod-u1.json")
    assert model.tasks["mysql"].servers is None
    assert any("cannot show a lock" in note for note in model.notes)
    assert "each may have its own" in model.tasks["route"].evidence


@pytest.mark.parametrize("name", ["hotrod-one", "pushbytes", "authenticate-error"])
def test_one_trace_in_two_formats_gives_one_model(public_data, tmp_path, name):
    jaeger, otlp = (built(tmp_path, public_data / f"traces/{kind}-{name}.json") for kind in ("jaeger", "otlp"))
    assert {t: outline(steps, 1e-5) for t, steps in jaeger.entries.items()} == {
        t: outline(steps, 1e-5) for t, steps in otlp.entries.items()
    }
    assert jaeger.demands_s == pytest.approx(otlp.demands_s, abs=3e-6, rel=1e-3)  # Jaeger rounds to microseconds


@pytest.mark.slow
def test_every_public_trace_gives_a_model_as_slow_as_itself(public_data, tmp_path):
    paths = sorted((public_data / "traces").glob("*.json*"))
    assert paths
    for path in paths:
        kinds = unicorn.read_traces([path]).requests
        seen_s = sum(kind.count * kind.mean_s for kind in kinds) / sum(kind.count for kind in kinds)
        built(tmp_path, path)
        capacity = unicorn.solve_model(tmp_path / "built.yaml", users=4 if "u4" in path.name else 1, analytic=True)
        assert capacity.latency.value == pytest.approx(seen_s, rel=0.1), path.name


def station(tmp_path, kind, size, cv, seed=0, jobs=600):
    """A web server that calls a database of mean demand 20 ms, at 75% of the planted limit."""
    rng, spans = np.random.default_rng(seed), Recorder()
    arrivals = 1 + np.cumsum(rng.exponential(0.02 / (0.75 * size), jobs))
    services = rng.gamma(cv**-2, 0.02 * cv**2, jobs)
    starts = in_turn(arrivals, services, size) if kind in ("lock", "threads", "pool") else arrivals
    ends = shared(arrivals, services, size) if kind == "cpu" else starts + services
    for arrival, start, end in zip(arrivals, starts, ends, strict=True):
        web = spans.add(None, "web", "get", arrival - 0.002, end + 0.0001)
        client = spans.add(web, "web", "query", start if kind == "pool" else arrival, end, "CLIENT")
        spans.add(client, "db", "query", arrival if kind in ("lock", "cpu") else start, end)
    return built(tmp_path, spans.write(tmp_path))


@pytest.mark.parametrize("cv", [0.2, 1.0])
@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize("kind", ["lock", "threads", "pool", "cpu"])
def test_a_limit_is_found_wherever_its_waiting_lies(tmp_path, kind, size, cv):
    model = station(tmp_path, kind, size, cv, jobs=2000 if kind == "cpu" else 600)  # sharing leaves a fainter mark
    limits = {name: task.servers for name, task in model.tasks.items() if task.servers} | dict(model.processors)
    assert limits == {"db-cpu" if kind == "cpu" else "db": size}
    assert model.demands_s == pytest.approx({"db": 0.02, "web": 0.0021}, rel=0.1)
    assert all(call.delay_s < 0.0005 for call, _ in calls_in(model.entries["web/get"]))


@pytest.mark.parametrize("seed", range(12))
def test_no_limit_is_found_where_there_is_none(tmp_path, seed):
    model = station(tmp_path, "free", [1, 3, 8][seed % 3], [0.05, 0.3, 1.0, 2.0][seed % 4], seed, jobs=300)
    assert not model.processors
    assert not any(task.servers for task in model.tasks.values())


def test_a_requests_own_limit_on_parallel_calls_is_no_shared_pool(tmp_path):
    rng, spans = np.random.default_rng(0), Recorder()
    for began in 1 + np.cumsum(rng.exponential(0.1, 40)):
        starts = in_turn([began] * 8, services := rng.uniform(0.03, 0.07, 8), 2)
        web = spans.add(None, "web", "get", began, (starts + services).max())
        for start, service in zip(starts, services, strict=True):
            spans.add(web, "tiles", "draw", start, start + service)
    model = built(tmp_path, spans.write(tmp_path))
    (fan,) = model.entries["web/get"]
    assert (fan.counts, fan.width, model.tasks["tiles"].servers) == ({8: 1}, 2, None)


def test_times_with_two_modes_keep_both(tmp_path):
    spans = Recorder()
    for number in range(200):
        spans.add(None, "web", f"GET /users/{number}", number, number + (0.1 if number % 10 == 0 else 0.001))
    (work,) = built(tmp_path, spans.write(tmp_path)).entries["web/GET /users/{id}"]
    assert work.demand.values == pytest.approx({0.001: 0.9, 0.1: 0.1})


@pytest.mark.parametrize("seed", range(12))
def test_any_trees_give_a_valid_model_with_their_number_of_calls(tmp_path, seed):
    """Calls overlap, recur, outlive their callers and change order at random."""
    rng, spans, names = random.Random(seed), Recorder(), ["a", "b/c", "d: <e>", "null"]

    def grow(parent, start, length, depth):
        span = spans.add(parent, rng.choice(names), rng.choice(["x", "1", ""]), start, start + length)
        for _ in range(rng.randrange(5) if depth < 1 + seed % 3 else 0):
            grow(span, start + rng.random() * length, rng.random() * length / (1 + seed % 4), depth + 1)

    for number in range(requests := rng.choice([1, 5, 40])):
        grow(None, 1 + 10 * number, 1, 0)
    model = built(tmp_path, spans.write(tmp_path))
    assert sum(model.visits.values()) == pytest.approx(len(spans.spans) / requests, rel=0.005)
    assert all(
        step.demand.mean_s >= 0 for steps in model.entries.values() for step, _ in walk(steps) if isinstance(step, Work)
    )
