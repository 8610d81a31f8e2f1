"""Model files, the commands, the export, the page and the engine."""

import json
import sys
from pathlib import Path

import pytest
import yaml
from cli.running import unicorn as command
from lenses.queueing.models import model_file

import unicorn
from unicorn import InputError
from unicorn.lenses.queueing.model_file import load_model, model_text
from unicorn.lenses.queueing.service_times import knowledge_text
from unicorn.report.capacity_page import render_capacity

SAMPLE = Path(__file__).with_name("format-1.yaml")
SHOP = Path(__file__).parents[2] / "shop.py"
VISITS = {
    "web/buy": 0.8,
    "web/ping": 0.2,
    "db/read": 2.8,
    "db/write": 0.2,
    "tiles/draw": 3.2,
    "mail/post": 0.2,
    "router/route": 0.8,
}


def test_format_1_opens_and_is_written_back(tmp_path):
    model = load_model(SAMPLE)
    assert model.visits == pytest.approx(VISITS)
    (tmp_path / "again.yaml").write_text(model_text(model))
    assert model_text(load_model(tmp_path / "again.yaml")) == model_text(model)
    assert unicorn.solve_model(tmp_path / "again.yaml", users=3, analytic=True) == unicorn.solve_model(
        SAMPLE, users=3, analytic=True
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format: 1", "format: 2", "reads format 1"),
        ("forward: db/write", "forward: db/wrote", r"yaml:\d+: .*Did you mean 'db/write'"),
        ("servers: 2", "servers: 0", "expected a number from 1"),
        ("servers: 2", "severs: 2", "Did you mean 'servers'"),
        ("- reply", "- call: web/buy", "cycle"),
        ("do: [call: tiles/draw]", "do: [reply]", "one reply"),
        ("work: 1ms", "work: -1ms", "expected a time"),
        ("work: 1ms", "work: 1MB", "cannot be converted"),
        ("work: 1ms", "wrok: 1ms", "Did you mean 'work'"),
        ("processor: host", "processor: hots", "Did you mean 'host'"),
        ("fan: 4", "fan: 1e9", "Use `--analytic`"),
    ],
)
def test_a_bad_model_names_its_fault(tmp_path, old, new, message):
    assert old in SAMPLE.read_text()
    (tmp_path / "model.yaml").write_text(SAMPLE.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        unicorn.solve_model(tmp_path / "model.yaml", users=1)


def test_the_commands(public_data, tmp_path):
    traces = public_data / "traces/jaeger-hotrod-u4.json.gz"
    read = json.loads(command(tmp_path, "lqn", "traces", traces, "--json").stdout)
    assert (read["traces"], len(read["services"]), read["requests"][0]["count"]) == (32, 6, 32)
    assert "wait for a lock" in command(tmp_path, "lqn", "build", traces, "--out", "m.yaml").stdout
    solve = ["lqn", "solve", "m.yaml", "--users", "4", "--analytic", "--set"]
    faster = json.loads(command(tmp_path, *solve, "mysql.speed=3", "--json").stdout)
    assert (faster["bottleneck"], faster["latency"]["value"]) == ("route", pytest.approx(0.69, rel=0.1))
    refused = command(tmp_path, *solve, "mysq.servers=2")
    assert (refused.returncode, "Did you mean 'mysql.servers'" in refused.stderr) == (2, True)
    with pytest.raises(InputError, match="would replace the input"):
        unicorn.build_model([tmp_path / "m.yaml"], tmp_path / "m.yaml")


@pytest.mark.slow
def test_the_page_draws_layers_activities_and_curves_and_keeps_names_as_text(tmp_path, open_page):
    hostile = "<img src=x onerror=alert(1)>"
    (tmp_path / "m.yaml").write_text(SAMPLE.read_text().replace("tiles", hostile))
    page = open_page(
        render_capacity(
            load_model(tmp_path / "m.yaml"), unicorn.solve_model(tmp_path / "m.yaml", users=9, analytic=True)
        )
    )
    assert page.locator(".plot .scatterlayer .js-line").count() == 2
    assert (page.locator("#layers .task").count(), page.locator("img").count()) == (5, 0)
    page.get_by_role("link", name=f"{hostile}/draw").first.click()
    assert page.inner_text(".entry:target code") == "draw"


@pytest.mark.slow
def test_a_model_is_a_system_whose_capacity_is_planned(tmp_path):
    tasks = """
        web: {servers: 64, entries: {get: [work: 10ms, call: db/query]}}
        db: {servers: 1, entries: {query: {work: {mean: 50ms, cv: 0.3}}}}
    """
    model_file(tmp_path, tasks)
    query = """
        system: {lqn: model.yaml, users: 16}
        options: {db.servers: [1, 2, 8], web.speed: [1, 2]}
        objectives: {latency: minimize}
        budget: 14
        ask: fix defaults so that latency <= 200ms
    """
    (tmp_path / "query.yaml").write_text(query)
    (answer,) = unicorn.run(tmp_path / "query.yaml", tmp_path / "out").answers
    assert (answer.fixed, answer.changes, answer.basis) == (True, {"db.servers": 8}, "estimated")
    assert (answer.before.readings["latency"].value, answer.before.readings["latency"].basis) == (
        pytest.approx(0.8, rel=0.05),
        "estimated",
    )
    assert "simulation" in answer.caveats[0]
    (tmp_path / "query.yaml").write_text(query.replace("web.speed", "web.sped"))
    with pytest.raises(InputError, match=r"Did you mean 'web\.speed'"):
        unicorn.check(tmp_path / "query.yaml")


@pytest.mark.slow
def test_service_times_are_events_and_the_call_graph_is_knowledge(tmp_path):
    tasks = "web: {entries: {get: {call: db/select}}}\ndb: {entries: {select: {work: 1s}}}"
    query = {
        "system": {
            "command": [sys.executable, "-S", str(SHOP), "{trial_dir}/t.json", "12", "12", "{connections}"],
            "traces": "{trial_dir}/*.json",
        },
        "options": {"connections": [1, 12]},
        "events": ["db.time", "web.time", "prices.time"],
        "objectives": {"request_time": "minimize"},
        "configurations": {"pooled": {"connections": 12}},
        "budget": 6,
        "ask": "why request_time at defaults versus pooled",
    }
    known = knowledge_text(load_model(model_file(tmp_path, tasks)), "request_time")
    assert yaml.safe_load(known) == {"knowledge": {"causes": ["db.time -> web.time", "web.time -> request_time"]}}
    (tmp_path / "query.yaml").write_text(yaml.safe_dump(query) + known)
    (cause,) = unicorn.run(tmp_path / "query.yaml", tmp_path / "out").answers[0].root_causes
    assert ("connections", "db.time", "web.time", "request_time") in cause.paths
