import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from waiting import eventually

from unicorn.errors import MeasurementError

OPTIONS = {
    "heap": [1, 60],
    "burn": [0, 0.1],
    "mode": ["plain", "refuse", "stuck", "crash", "daemon"],
    "requests": [1, 3],
}
SERVICE = {
    "files": {"toy.conf": "heap {heap}\nburn {burn}\nmode {mode}\n"},
    "start": "{python} -S toy.py serve {port} {service_dir}/toy.conf",
    "ready": "http://127.0.0.1:{port}/",
    "stats": "http://127.0.0.1:{port}/metrics",
    "reload": ["sh", "-c", 'echo reload >>diary; kill -HUP $(cat "$0")', "{service_dir}/toy.conf.pid"],
    "live": ["burn"],
}
LOAD = "{python} -S toy.py load {port} {requests}"


def at(**changes):
    return {name: values[0] for name, values in OPTIONS.items()} | changes


@pytest.fixture
def toy(query_of, tmp_path):
    shutil.copy(Path(__file__).with_name("toy.py"), tmp_path)
    return lambda service=(), options=(), **more: query_of(
        {"service": SERVICE | dict(service), "command": LOAD, **more}, OPTIONS | dict(options), "latency"
    )


def diary(folder):
    return (folder / "diary").read_text().splitlines()


def test_it_restarts_only_for_options_that_need_it(opened, toy, place, tmp_path, survivors, scratch):
    adapter = opened(toy(**place))
    configs = [at(), at(requests=3), at(burn=0.1), at(burn=0.1, heap=60), at(heap=60)]
    assert [adapter.measure(config).readings["latency"] for config in configs] == [0, 0, 0.1, 0.1, 0]
    assert diary(tmp_path) == ["start 1", "reload", "start 60", "reload"]
    adapter.close()
    assert (survivors(), list(scratch.iterdir())) == ([], [])


@pytest.mark.parametrize("mode", ["plain", "daemon"])
def test_the_readings_are_the_servers_over_the_measured_load_alone(opened, toy, place, survivors, mode):
    adapter = opened(toy(**place, warmup=1))
    readings = adapter.measure(at(burn=0.1, requests=3, heap=60, mode=mode)).readings
    assert (readings["served"], readings["heap_bytes"]) == (3, 60 << 20)
    assert 0.27 <= readings["cpu_time"] <= 0.4
    assert 60 << 20 < readings["peak_memory"] < 90 << 20
    assert readings["load_cpu_time"] < 0.25 < readings["wall_time"]
    adapter.close()
    assert survivors() == []


@pytest.mark.parametrize(
    ("mode", "words"), [("refuse", ["exited with status 1", "bad setting: refuse"]), ("crash", ["out of luck"])]
)
def test_a_server_that_dies_fails_only_that_trial(opened, toy, place, mode, words):
    adapter = opened(toy(**place))
    outcome = adapter.measure(at(mode=mode))
    assert outcome.status == "failed"
    assert [word for word in words if word not in outcome.detail] == []
    assert adapter.measure(at()).status == "ok"


def test_a_server_that_is_never_ready_is_ended(opened, toy, survivors):
    outcome = opened(toy({"timeout": "1s", "ready": "tcp://127.0.0.1:{port}"})).measure(at(mode="stuck"))
    assert outcome.status == "failed"
    assert "not ready within 1 s" in outcome.detail
    assert survivors() == []


def test_a_server_that_died_between_trials_is_started_again(opened, toy, survivors, tmp_path):
    adapter = opened(toy())
    adapter.measure(at(mode="daemon"))
    (server,) = survivors()
    os.kill(server, signal.SIGKILL)
    eventually(lambda: not survivors())
    assert adapter.measure(at(mode="daemon")).status == "ok"
    assert diary(tmp_path) == ["start 1", "start 1"]


def test_stop_may_wait_for_a_daemon_to_go(opened, toy, tmp_path):
    stop = 'pid=$(cat "$0"); kill $pid; while kill -0 $pid; do sleep 0.01; done; echo stopped >>diary'
    adapter = opened(toy({"stop": ["sh", "-c", stop, "{service_dir}/toy.conf.pid"], "timeout": "20s"}))
    adapter.measure(at(mode="daemon"))
    adapter.close()
    assert diary(tmp_path) == ["start 1", "stopped"]


def test_the_server_alone_may_be_behind_a_prefix(opened, toy):
    adapter = opened(
        toy({"prefix": ["env", "SIDE=far"], "setup": "sh -c 'test $SIDE = far'"}, check="sh -c '! [ $SIDE ]'")
    )
    assert adapter.measure(at()).status == "ok"


def test_another_server_on_the_port_is_not_measured(opened, toy, scratch):
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        query = toy({"ready": "tcp://127.0.0.1:{port}"}, {"port": [stranger.getsockname()[1]]})
        with pytest.raises(MeasurementError, match="before the server was started"):
            opened(query)
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(("stats", "words"), [("echo hits: many", "`counters`"), ("false", "exited with status 1")])
def test_stats_that_cannot_be_read_fail_the_trial(opened, toy, stats, words):
    outcome = opened(toy({"stats": stats})).measure(at())
    assert outcome.status == "failed"
    assert words in outcome.detail


MEASURE = """
import pathlib, sys
from contextlib import closing
from unicorn.campaign.adapters import open_adapter
from unicorn.query.loader import load_query
query = load_query(pathlib.Path(sys.argv[1]))
with closing(open_adapter(query)) as adapter:
    adapter.measure(query.space.complete({}))
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
def test_an_interrupt_or_a_kill_leaves_nothing_behind(toy, place, tmp_path, survivors, scratch, ending):
    knob = tmp_path / "knob"
    knob.write_text("original\n")
    query = toy(
        {"stop": "sh -c 'echo stop $(cat knob) >>diary'"},
        {"knob": ["changed"]},
        settings={"knob": {"file": "knob"}},
        command="sh -c 'touch loading; exec sleep 600'",
        **place,
    )
    script = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler){MEASURE}"
    with subprocess.Popen([sys.executable, "-c", script, query.path], process_group=0) as unicorn:
        try:
            eventually((tmp_path / "loading").exists)
        finally:
            os.killpg(unicorn.pid, ending)
    eventually(lambda: not survivors() and not list(scratch.iterdir()))
    assert knob.read_text() == "original\n"
    assert diary(tmp_path) == ["start 1", "stop changed"]


def test_what_setup_leaves_for_the_service_is_private(opened, query_of, tmp_path):
    setup = ["sh", "-c", 'mkdir -p "$1" && stat -c %a "$1" >mode', "sh", "{service_dir}"]
    system = {"setup": setup, "command": "echo {x}", "service": {"start": "sleep 60", "ready": "false"}}
    opened(query_of(system, {"x": [1, 2]}))
    assert (tmp_path / "mode").read_text() == "700\n"
