import sys

import pytest
from query.writing import PATH, query, refusal, written

from unicorn.errors import InputError
from unicorn.query.loader import load_query, parse_query
from unicorn.query.ready import ready_systems
from unicorn.query.systems import CommandSystem, PluginSystem, PythonSystem, TableSystem

READY = """
description: A web server.
system:
  command: "{python} serve.py {workers} {mode} {buffer} {version}"
  env: {A: one, B: two}
  timeout: 30s
  warmup: 2
options:
  workers: {min: 1, max: 8, default: 2}
  mode: [sync, async]
  buffer: {values: [1, 2], when: mode == async}
  version: [3.10, 3.11]
events: [queue_time, load_time]
objectives: {latency: minimize, rate: maximize}
units: {latency: ms}
constraints: mode != async or workers <= 4
knowledge: {causes: [workers -> queue_time -> latency, mode -> load_time]}
configurations: {busy: {workers: 8, version: 3.11}}
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """A package that registers a ready system and an adapter, and that fails if it is imported."""
    folder = tmp_path / "vendor_package" / "web"
    folder.mkdir(parents=True)
    (folder.parent / "__init__.py").write_text("raise RuntimeError")
    (folder / "system.yaml").write_text(READY)
    record = tmp_path / "vendor_package-1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: vendor-package\nVersion: 1\n")
    (record / "entry_points.txt").write_text(
        "[unicorn.systems]\nweb = vendor_package.web\n[unicorn.adapters]\ncontainer = vendor_package:Adapter\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    return folder


def using(system="{use: web}", **blocks):
    return {"system": system, "options": None, "objectives": None} | blocks


def test_a_command_with_everything():
    system = query(
        system=r"""
  command: |
    run --name 'a b' \
      -j{threads} '{print $1}' ${MODE}
  env: {DEBUG: off, VERSION: 3.10, JOBS: {threads}, EMPTY: }
  files: {conf/a.ini: "level={level}"}
  setup: [make, 010, true, {level}]
  check: test -s out
  timeout: 2m
  warmup: 1
  metrics: {rate: '(\d+) rps'}"""
    ).system
    assert system == CommandSystem(
        folder=PATH.parent,
        command=("run", "--name", "a b", "-j{threads}", "{print $1}", "${MODE}"),
        env={"DEBUG": "off", "VERSION": "3.10", "JOBS": "{threads}", "EMPTY": ""},
        files={"conf/a.ini": "level={level}"},
        setup=("make", "010", "true", "{level}"),
        check=("test", "-s", "out"),
        timeout_s=120,
        warmup=1,
        metrics={"rate": r"(\d+) rps"},
    )


def test_python_and_table():
    assert query(system="{python: pkg.mod:run, timeout: 5, warmup: 1}").system == PythonSystem(
        PATH.parent, "pkg.mod:run", 5, 1
    )
    assert query(system="{table: runs.csv, randomized: true}").system == TableSystem(PATH.parent / "runs.csv", True)


@pytest.mark.parametrize(
    ("system", "message"),
    [
        ("{comand: run}", "Did you mean 'command'?"),
        ("{timeout: 3}", "one of these keys: command, python, table, use"),
        ("{command: run, python: a:b}", "both `command` and `python`"),
        ("{command: run, timout: 3}", "Did you mean 'timeout'?"),
        ("{command: }", "`command` is missing or empty"),
        ("{command: []}", "the command is empty"),
        ("{command: run 'a}", "no closing quotation"),
        ('{command: "run \\0"}', "null character"),
        ("{command: 'run {levle}'}", "Did you mean '{level}'?"),
        ("{command: 'run {trialdir}'}", "Did you mean '{trial_dir}'?"),
        ("{command: run, metrics: {x: '('}}", "not a regular expression"),
        ("{command: run, env: {A=1: }}", "`NAME: value`"),
        ("{command: run, files: {../a: x}}", "inside the trial's folder"),
        ("{command: run, files: {/a: x}}", "inside the trial's folder"),
        ("{command: run, files: {a: {form: x}}}", "Did you mean 'from'?"),
        ("{command: run, files: {a: {}}}", "either"),
        ("{command: {a: b}}", "command: expected text, but found a mapping"),
        ("{command: run, timeout_s: 3}", "Did you mean 'timeout'?"),
        ("{python: a:b, folder: c}", "unknown key 'folder'"),
        ("{python: target.py}", "file.py:function"),
        ("{table: runs.csv, randomised: true}", "Did you mean 'randomized'?"),
        ("{table: runs.csv, randomized: maybe}", "true or false"),
        ("{use: sqllite}", "Did you mean 'sqlite'?"),
    ],
)
def test_a_bad_system_is_refused(system, message):
    found = refusal(system=system)
    assert found.startswith("1: system")
    assert message in found


def test_braces_like_an_option_that_is_used_stay():
    assert query(system="{command: 'run {level} {levels}'}").system.command[-1] == "{levels}"


@pytest.mark.parametrize(
    "system", ["{python: targte.py:run}", "{table: targte.py}", "{command: run, files: {a: {from: targte.py}}}"]
)
def test_only_loading_needs_the_systems_files(tmp_path, system):
    (tmp_path / "target.py").touch()
    path = tmp_path / "q.yaml"
    path.write_text(written(system=system))
    assert parse_query(path.read_text(), path).path == path
    with pytest.raises(InputError, match=r"q.yaml:1: .* there is no file .* Did you mean 'target.py'"):
        load_query(path)


def test_a_template_is_read_from_its_file(tmp_path):
    (tmp_path / "a.in").write_bytes(b"n={threads}\r\n")
    (tmp_path / "q.yaml").write_text(written(system="{command: run, files: {a.conf: {from: a.in}}}"))
    assert load_query(tmp_path / "q.yaml").system.files == {"a.conf": "n={threads}\r\n"}


def test_a_registered_adapter_gets_its_whole_block(installed):
    system = query(system="{container: redis, command: [serve], ports: {http: 80}}").system
    assert system == PluginSystem(
        PATH.parent, "container", {"container": "redis", "command": ["serve"], "ports": {"http": 80}}
    )
    assert "Did you mean 'container'?" in refusal(system="{contianer: redis}")


def test_ready_systems_are_found_without_importing_them(installed):
    assert ready_systems()["web"] == installed
    assert (ready_systems()["sqlite"] / "system.yaml").is_file()
    assert "vendor_package" not in sys.modules


def test_use_brings_everything(installed):
    loaded = query(**using(ask="fix busy so that latency < 1s"))
    assert (loaded.ready_system, loaded.system.folder) == ("web", installed)
    assert loaded.objectives == {"latency": "minimize", "rate": "maximize"}
    assert loaded.events == ("queue_time", "load_time")
    assert loaded.space.conditional == ("buffer",)
    assert not loaded.space.allows({"mode": "async", "workers": 8})
    assert len(loaded.knowledge.causes) == 3
    assert loaded.questions[0].goals[0].value == 1000


def test_options_that_are_not_listed_stay_at_their_default(installed):
    loaded = query(**using(options="[workers]"))
    options = loaded.space.options
    assert options["workers"].high == 8
    assert (options["mode"].values, options["version"].spell(3.1), loaded.space.conditional) == (("sync",), "3.10", ())
    assert loaded.configurations["busy"] == {"workers": 8, "mode": "sync", "buffer": 1, "version": 3.1}


def test_the_query_overrides(installed):
    loaded = query(
        **using(
            "{use: web, timeout: 1m, warmup: 0, env: {B: '{extra}'}}",
            options="{workers: [1, 2], mode: {default: async}, buffer: [4, 8], extra: [x, y]}",
            objectives="{queue_time: minimize}",
            knowledge="{never: mode -> load_time}",
        )
    )
    assert (loaded.system.timeout_s, loaded.system.warmup, loaded.system.env) == (60, 0, {"A": "one", "B": "{extra}"})
    assert loaded.space.complete({}) == {"workers": 1, "mode": "async", "buffer": 4, "version": 3.1, "extra": "x"}
    assert loaded.space.conditional == ()
    assert loaded.events == ("load_time", "latency", "rate")
    assert loaded.knowledge.causes == (("workers", "queue_time"), ("queue_time", "latency"))


def test_arrows_go_with_the_events_that_are_dropped(installed):
    assert query(**using(events="load_time")).knowledge.causes == (("mode", "load_time"),)


@pytest.mark.parametrize(
    ("blocks", "line", "message"),
    [
        ({"options": "\n  - mode\n  - wrokers"}, 4, "Did you mean 'workers'?"),
        ({"objectives": "{latancy: minimize}"}, 2, "Did you mean 'latency'?"),
        ({"options": "[mode]", "configurations": "{a: {workers: 3}}"}, 3, "unless it is listed under `options`"),
        ({"options": "{workers: [1, 2]}", "ask": "why latency at busy"}, 3, "'8' is not a value of 'workers'"),
    ],
)
def test_a_bad_narrowing_is_refused(installed, blocks, line, message):
    found = refusal(**using(**blocks))
    assert found.startswith(f"{line}: ")
    assert message in found


def test_a_mistake_in_a_ready_system_names_its_own_file(installed):
    (installed / "system.yaml").write_text(READY.replace("warmup", "warmpu"))
    with pytest.raises(InputError, match=r"web/system.yaml:7: .* Did you mean 'warmup'"):
        query(**using())


@pytest.mark.parametrize(
    ("system", "key", "is_taken"),
    [
        ("python: a:b", "timeout: 2s", True),
        ("python: a:b", "env: {A: b}", False),
        ("table: runs.csv", "warmup: 1", False),
        ("lqn: model.yaml", "timeout: 2s", False),
        ("container: redis", "timeout: 2s", True),
    ],
)
def test_a_ready_system_takes_only_the_keys_of_its_kind(installed, system, key, is_taken):
    (installed / "system.yaml").write_text(written(system=f"{{{system}}}"))
    blocks = using(f"{{use: web, {key}}}")
    if is_taken:
        assert query(**blocks).system != query(**using()).system
    else:
        assert f"takes no `{key.partition(':')[0]}`" in refusal(**blocks)
