"""What every adapter must do. Each kind is reached as a user reaches it, through a query file."""

import math
import os
import sys
from pathlib import Path

import pytest

from unicorn.campaign.adapters import open_adapter
from unicorn.errors import InputError, MeasurementError
from unicorn.query.loader import load_query
from unicorn.query.space import Space
from unicorn.query.spec import Query
from unicorn.query.systems import PluginSystem, TableSystem

TARGET = """
import json, sys, time

def measure(config):
    if config["mode"] == "crash":
        raise RuntimeError("the disk is on fire")
    if config["mode"] == "hang":
        time.sleep(600)
    readings = {"latency": 10 * config["size"], "misses": 3, "ratio": float("inf"), "size": config["size"]}
    if config["mode"] == "nan":
        readings["latency"] = float("nan")
    if config["mode"] == "typo":
        readings["latency_ms"] = readings.pop("latency")
    return readings

if __name__ == "__main__":
    print(json.dumps(measure({"mode": sys.argv[1], "size": int(sys.argv[2])})))
"""
PLUGIN = """
import dataclasses
from unicorn.measure.command import CommandAdapter
from unicorn.query.systems import CommandSystem

def build(query):
    script = query.system.settings["contract_script"]
    command = ("{python}", "-S", script, "{mode}", "{size}")
    return CommandAdapter(CommandSystem(query.system.folder, command, timeout_s=1), query.space)
"""
VARIABLES = """
options:
  mode: [plain, crash, hang, nan, typo]
  size: {min: 1, max: 9}
objectives: {latency: minimize}
"""
COMMAND = 'system: {command: "{python} -S target.py {mode} {size}", timeout: 1s}'
SERVICE = """service: {
  start: "sh -c 'touch $0/up; exec sleep 600' {service_dir} {mode}",
  ready: "test -e {service_dir}/up",
  stop: "rm {service_dir}/up"}, """
QUERIES = {
    "command": COMMAND + VARIABLES,
    "python": 'system: {python: "target.py:measure", timeout: 1s}' + VARIABLES,
    "prefix": COMMAND.replace("system: {", "system: {prefix: env, ") + VARIABLES,
    "service": COMMAND.replace("system: {", "system: {" + SERVICE) + VARIABLES,
    "service behind a prefix": COMMAND.replace("system: {", "system: {prefix: env, " + SERVICE) + VARIABLES,
    "settings": COMMAND.replace("system: {", "system: {settings: {size: {file: knob}}, ") + VARIABLES,
    "locks": COMMAND.replace("system: {", "system: {locks: true, ") + VARIABLES,
    "watch": COMMAND.replace("system: {", "system: {watch: true, ") + VARIABLES,
    "sweep": 'system: {python: "target.py:measure", timeout: 1s}\nsweep: {load: users, throughput: latency}'
    + VARIABLES.replace("options:", "options:\n  users: [1, 2, 4, 8]"),
    "use": "system: {use: contract}\n",
    "plugin": "system: {contract_script: target.py}" + VARIABLES,
}
# A simulation cannot be told to crash or hang, so only the rest of the contract applies to it.
SIMULATED = {"lqn": "system: {lqn: model.yaml, users: 2}\noptions: {db.servers: [1, 2]}\n"}
MODEL = "{format: 1, requests: {db/read: 1}, tasks: {db: {servers: 1, entries: {read: [work: 10ms]}}}}"
ENTRY_POINTS = """
[unicorn.adapters]
contract_script = contract_plugin:build
contract_broken = contract_absent:build
[unicorn.systems]
contract = contract_system
"""


@pytest.fixture
def installed(tmp_path, tmp_path_factory, monkeypatch):
    """A package on sys.path that brings an adapter and a ready system."""
    files = {
        "target.py": TARGET,
        "knob": "0\n",
        "model.yaml": MODEL,
        "contract_plugin.py": PLUGIN,
        "contract_system/__init__.py": "",
        "contract_system/target.py": TARGET,
        "contract_system/system.yaml": f"description: For tests.\n{QUERIES['command']}",
        "contract-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: contract\nVersion: 1.0\n",
        "contract-1.0.dist-info/entry_points.txt": ENTRY_POINTS,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setattr("unicorn.lenses.variance.watching.adapter.PAUSES_S", ())  # other tests are load too
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for module in ("contract_plugin", "contract_system"):
        sys.modules.pop(module, None)


@pytest.fixture(params=QUERIES)
def query(request, installed):
    path = installed / "query.yaml"
    path.write_text((QUERIES | SIMULATED)[request.param] + "ask: [minimize latency]\n")
    return load_query(path)


def test_readings_follow_the_configuration(opened, query):
    adapter = opened(query)
    for size in (2, 7):
        outcome = adapter.measure({"mode": "plain", "size": size})
        assert (outcome.status, outcome.detail) == ("ok", "")
        assert (outcome.readings["latency"], outcome.readings["misses"]) == (10 * size, 3)
        assert all(type(value) is float and math.isfinite(value) for value in outcome.readings.values())
        assert not {"ratio", "size"} & outcome.readings.keys()


@pytest.mark.parametrize(
    ("mode", "status", "words"),
    [
        ("crash", "failed", ["the disk is on fire"]),
        ("nan", "invalid", ["`latency`", "nan"]),
        ("typo", "invalid", ["`latency`", "`latency_ms`"]),
    ],
)
def test_a_bad_run_is_an_outcome_and_the_next_run_works(opened, query, mode, status, words):
    adapter = opened(query)
    outcome = adapter.measure({"mode": mode, "size": 1})
    assert outcome.status == status
    assert [word for word in words if word not in outcome.detail] == []
    assert "latency" not in outcome.readings
    assert adapter.measure({"mode": "plain", "size": 1}).status == "ok"


def test_a_hang_is_a_timeout_with_a_lower_bound(opened, query):
    adapter = opened(query)
    outcome = adapter.measure({"mode": "hang", "size": 1})
    assert outcome.status == "timeout"
    if query.sweep:  # one load's time bounds nothing that a sweep reports
        assert outcome.readings == {}
    else:
        assert outcome.readings["wall_time"] >= 1
    assert adapter.measure({"mode": "plain", "size": 1}).status == "ok"


@pytest.mark.parametrize("query", QUERIES | SIMULATED, indirect=True)
def test_it_measures_its_defaults_and_close_releases_everything_and_may_be_repeated(query):
    def held():
        children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
        return set(children), len(list(Path("/proc/self/fd").iterdir()))

    before = held()
    adapter = open_adapter(query)
    outcome = adapter.measure(query.space.complete({}))
    assert (outcome.status, outcome.readings["latency"] > 0) == ("ok", True)
    adapter.close()
    adapter.close()
    assert held() == before


@pytest.mark.parametrize(
    ("kind", "error", "message"),
    [("absent", InputError, "`absent`.*contract_script"), ("contract_broken", MeasurementError, "contract_absent")],
)
def test_a_plugin_that_cannot_be_had_is_named(installed, kind, error, message):
    with pytest.raises(error, match=message):
        open_adapter(Query(PluginSystem(installed, kind, {}), Space({}), {}))


def test_a_table_cannot_be_measured(tmp_path):
    with pytest.raises(InputError, match="table"):
        open_adapter(Query(TableSystem(tmp_path / "runs.csv"), Space({}), {}))
