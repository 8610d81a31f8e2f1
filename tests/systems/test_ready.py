"""The ready systems, on the real programs."""

import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest
from cli.running import ENVIRONMENT, unicorn
from installed import require

from experiments.ready_systems import PLANTED, QUERIES, campaign
from unicorn.campaign.adapters import open_adapter
from unicorn.errors import MeasurementError
from unicorn.query.loader import load_query
from unicorn.query.readings import reported_by
from unicorn.query.ready import read_ready_system
from unicorn.query.space import Choice


def example(name):
    require(name)
    return load_query(QUERIES / f"{name}.yaml")


def extremes(query):
    """Each option at its first value, then each at its last. The slow values are the experiment's to run."""
    production = query.configurations["production"]
    for end in (0, -1):
        config = {name: o.values[end] for name, o in query.space.options.items() if isinstance(o, Choice)}
        slow = {name for name in PLANTED[query.ready_system] if config.get(name) == production[name]}
        yield query.space.complete({name: value for name, value in config.items() if name not in slow})


def cut_short(arguments, old, new):
    assert old in arguments
    return tuple(new if argument == old else argument for argument in arguments)


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.slow] * (name == "spark")) for name in PLANTED])
def test_the_options_are_accepted_and_every_event_is_read(name):
    query = example(name)
    with closing(open_adapter(query)) as adapter:
        for config in extremes(query):
            outcome = adapter.measure(config)
            assert (outcome.status, outcome.detail) == ("ok", "")
            untimed = {"temp_io_time", "buffer_io_time"} if config.get("track_io_timing") == "off" else set()
            assert set(query.events) - outcome.readings.keys() == untimed
            assert outcome.readings.keys() - set(reported_by(query.system)) == set(read_ready_system(name).file.reports)


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("postgresql", "50", "49", "196 transactions"),
        ("redis", "24000", "8000", "of 24000 writes"),
        ("x264", "--no-progress", "--frames=29", "29 pictures"),
        ("x264", "23", "51", "PSNR"),
        ("zstd", "{trial_dir}/../access.log", "logs.py", "differ"),
        ("gcc", "{trial_dir}/checksums.txt", "{trial_dir}/other.txt", "checksums.txt"),
        ("nginx", "http://127.0.0.1:{port}/orders.json", "http://127.0.0.1:{port}/absent", "error status"),
    ],
)
def test_a_run_that_skips_the_work_fails(name, old, new, words):
    query = example(name)
    query = replace(query, system=replace(query.system, command=cut_short(query.system.command, old, new)))
    with closing(open_adapter(query)) as adapter:
        outcome = adapter.measure(query.configurations["stock"])
    assert outcome.status == "failed"
    assert words in outcome.detail


@pytest.mark.slow
def test_a_reload_reaches_postgresql_wherever_the_environment_points(monkeypatch):
    monkeypatch.setenv("PGHOSTADDR", "not an address")
    query = example("postgresql")
    stock = query.configurations["stock"]
    with closing(open_adapter(query)) as adapter:
        plain, packed = (adapter.measure({**stock, "wal_compression": way}).readings for way in ("off", "pglz"))
    assert packed["wal_bytes"] < 0.5 * plain["wal_bytes"]


def test_postgresql_counts_a_spill_and_a_sync_for_each_transaction():
    query = example("postgresql")
    stock = query.configurations["stock"]
    with closing(open_adapter(query)) as adapter:
        roomy, tight = (adapter.measure({**stock, "work_mem_kb": size}).readings for size in (4096, 64))
    assert (roomy["spills"], roomy["temp_bytes"], roomy["temp_io_time"], tight["spills"]) == (0, 0, 0, 1)
    assert tight["temp_bytes"] == pytest.approx(200 * 6200, rel=0.2)
    assert 0 < tight["temp_io_time"] < tight["sort_time"] < tight["latency"]
    assert 0.25 <= tight["wal_syncs"] < 1.2  # four clients may share one


def test_a_reload_reaches_redis_behind_a_prefix(tmp_path):
    example("redis")
    (tmp_path / "query.yaml").write_text("system: {use: redis, prefix: env}\nask: maximize throughput")
    query = load_query(tmp_path / "query.yaml")
    with closing(open_adapter(query)) as adapter:
        table, scanned = (
            adapter.measure(query.space.complete({"hash_max_listpack_entries": size})).readings for size in (128, 8192)
        )
    assert scanned["cpu_time"] > 3 * table["cpu_time"] > 0
    assert 1e6 * scanned["wall_time"] / 24_000 > scanned["command_time"] > 3 * table["command_time"] > 0
    assert table["socket_reads"] == pytest.approx(1 / 8, rel=0.1)  # the pipeline's depth


@pytest.mark.slow
def test_a_campaign_on_redis_undoes_the_planted_fault(tmp_path):
    example("redis")
    row, is_cured = campaign("redis", tmp_path, seed=0)
    assert is_cured, row
    assert "hash-max-listpack-entries " in unicorn(tmp_path, "apply", "redis").stdout


@pytest.fixture
def vendor(tmp_path):
    """Another package's ready system, which lacks a program and a module."""
    files = {
        "vendor_db/__init__.py": "",
        "vendor_db/system.yaml": "description: '[bold]A database.'\nsystem: {command: 'vendor-db {x}'}\n"
        "options: {x: [1, 2]}\nobjectives: {wall_time: minimize}",
        "vendor_db/needs.yaml": f"programs: [sh, vendor-db]\nmodules: [vendor_lib]\nfolders: '{tmp_path}/v*/bin'",
        "vendor-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: vendor\nVersion: 1.0\n",
        "vendor-1.0.dist-info/entry_points.txt": "[unicorn.systems]\nvendor = vendor_db\n",
        "query.yaml": "system: {use: vendor}\nask: minimize wall_time",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def test_the_list_and_the_installer_say_what_is_lacking(vendor):
    env = ENVIRONMENT | {"PYTHONPATH": str(vendor), "COLUMNS": "300"}
    listed = unicorn(vendor, "systems", env=env)
    rows = {line.split()[0]: " ".join(line.split()[1:]) for line in listed.stdout.splitlines()}
    assert listed.returncode == 0
    assert rows.keys() >= PLANTED.keys()
    assert rows["sqlite"].startswith("ready 10 ")
    assert rows["vendor"] == "lacks vendor-db, vendor_lib 1 [bold]A database."
    command = [sys.executable, "-m", "unicorn_systems.install", "vendor"]
    installed = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (installed.returncode, installed.stderr) == (1, "vendor: it still lacks vendor-db, vendor_lib.\n")


def test_a_system_runs_once_it_lacks_nothing_with_the_newest_version(vendor, monkeypatch):
    monkeypatch.syspath_prepend(vendor)
    query = load_query(vendor / "query.yaml")
    with pytest.raises(MeasurementError, match="`vendor` lacks vendor-db, vendor_lib"):
        open_adapter(query)
    (vendor / "vendor_lib.py").touch()
    monkeypatch.syspath_prepend(vendor)  # forgets what the folder held
    for version in (9, 16):
        program = vendor / f"v{version}/bin/vendor-db"
        program.parent.mkdir(parents=True)
        program.write_text(f"#!/bin/sh\necho '{{\"version\": {version}}}'")
        program.chmod(0o755)
    with closing(open_adapter(query)) as adapter:
        assert adapter.measure({"x": 1}).readings["version"] == 16
