"""Programs that run, sleep and wait for known times. Other work may be on the machine, and must not matter."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack
from statistics import median

import pytest

from unicorn.measure.events.split import Interval, TimeSplit
from unicorn.query.builtin_readings import WALL_TIME_PARTS
from unicorn.query.systems import CommandSystem, PythonSystem, Service

CORES = sorted(os.sched_getaffinity(0))[:2]
PYTHON = (sys.executable, "-I", "-S")
WORK = f"""
import os, socket, time
os.sched_setaffinity(0, {CORES})
def burn(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until: pass
def together(count, task):
    for _ in range(count):
        if not os.fork():
            task(); os._exit(0)
    for _ in range(count): os.wait()
"""


@pytest.fixture
def hogs():
    """A child of the tests' process, as a hog may be of a user's script. Unicorn did not start it."""
    with ExitStack() as running:
        for core in CORES:
            code = f"import os; os.sched_setaffinity(0, [{core}]); print(flush=True)\nwhile True: pass"
            hog = subprocess.Popen([*PYTHON, "-c", code], stdout=subprocess.PIPE, start_new_session=True)
            running.enter_context(hog).stdout.readline()
            running.callback(hog.kill)
        yield


def usual(adapter, runs=3):
    """Each reading's median, and as `quiet_time` that of the time which a quiet machine would have given."""
    found = []
    for _ in range(runs):
        outcome = adapter.measure({"x": 1})
        assert outcome.status == "ok", outcome.detail
        found.append(readings := dict(outcome.readings))
        assert sum(readings[name] for name in WALL_TIME_PARTS) == pytest.approx(readings["wall_time"], abs=1e-9)
        assert min(readings[name] for name in WALL_TIME_PARTS) >= 0
        assert 0 <= readings["machine.lost_share"] * readings["wall_time"] <= readings["core_wait_time"] + 1e-9
        readings["quiet_time"] = readings["wall_time"] * (1 - readings["machine.lost_share"])
    return {name: median(readings[name] for readings in found) for name in found[0]}


@pytest.fixture
def run(adapter_for, tmp_path):
    return lambda code: usual(adapter_for(CommandSystem(tmp_path, (*PYTHON, "-c", WORK + code))))


@pytest.mark.parametrize(
    "code",
    ["burn(0.1)", "together(1, lambda: burn(0.1))", "for _ in range(30): together(1, lambda: burn(0.002))"],
    ids=["itself", "in a child", "in children too brief to sample"],
)
def test_a_busy_program_is_running_and_loses_to_a_hog_what_it_waits(run, hogs, code):
    readings = run(code)
    assert readings["machine.lost_share"] > 0.15
    assert readings["running_time"] == pytest.approx(readings["cpu_time"], rel=0.2)
    assert readings["sleep_time"] + readings["io_wait_time"] < 0.15 * readings["wall_time"]


def test_a_backoff_is_sleep_and_no_hog_takes_it(run, hogs):
    readings = run("for _ in range(5): burn(0.01); time.sleep(0.04)")
    assert readings["sleep_time"] == pytest.approx(0.2, rel=0.2)
    assert readings["quiet_time"] == pytest.approx(0.2 + readings["cpu_time"], rel=0.15)


def test_the_sleep_before_a_scripts_end_is_no_wait_for_a_core():
    script = ["sh", "-c", "cat; exit"]
    with subprocess.Popen(script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as shell:
        shell.stdin.write(b"x")
        shell.stdout.read(1)
        time.sleep(0.1)  # both fall asleep
        began_s, split = time.perf_counter(), TimeSplit([shell.pid])
        split.sample([shell.pid])
        time.sleep(0.3)
        shell.stdin.close()
        os.waitid(os.P_PID, shell.pid, os.WEXITED | os.WNOWAIT)
        split.end([shell.pid])
        readings = split.readings(time.perf_counter() - began_s, 0.0, {"cpu_time": 0.0})
    assert readings["sleep_time"] > 0.25


@pytest.mark.parametrize("cores", [CORES, CORES[:1]], ids=["on two cores", "on one"])
def test_more_workers_than_cores_lose_nothing_to_each_other(run, cores):
    readings = run(f"os.sched_setaffinity(0, {cores}); together(4, lambda: burn(0.06))")
    needed_s = readings["cpu_time"] - 0.24 + 0.24 / len(cores)
    assert readings["running_time"] == pytest.approx(needed_s, rel=0.25)
    assert readings["quiet_time"] == pytest.approx(needed_s, rel=0.3)


@pytest.mark.parametrize(("idle_ticks", "lost"), [(100, 0), (99, 0), (0, 0.5), (80, 0.1)])
def test_no_more_is_lost_than_others_had_of_the_cores(idle_ticks, lost):
    """Two threads share one core for a second. The other core is idle, or taken, which no busy machine can stage."""
    split = TimeSplit([])
    split._close(Interval(1.0, {0, 1}, {7: 1.0, 8: 1.0}, ran_s=1.0))
    split._cores, split._sampled_at_s = {0, 1}, split._began_s + 1
    split._stat_before, split._stat = (
        f"cpu 0 0 0 0 0 0 0 0\ncpu0 0 0 0 {idle} 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0\ncpu2 0 0 0 0 0 0 0 0"
        for idle in (0, idle_ticks)
    )
    readings = split.readings(1.0, 0.0, {"cpu_time": 1.0})
    assert (readings["machine.lost_share"], readings["running_time"]) == pytest.approx((lost, 1 - lost))
    throttled = split.readings(1.0, 0.0, {"cpu_time": 1.0, "cgroup.throttled_time": 1.0})
    assert (throttled["machine.lost_share"], throttled["core_wait_time"]) == pytest.approx((0, 0.5))


def test_a_sync_is_a_wait_for_io(run):
    code = "file = os.open('log', os.O_WRONLY | os.O_CREAT | os.O_TRUNC)\n"
    readings = run(code + "for _ in range(40): os.write(file, bytes(1 << 20)); os.fsync(file)")
    if not readings.get("disk_written_bytes"):
        pytest.skip("the temporary folder is on no disk")
    assert readings["io_wait_time"] > 3 * readings["sleep_time"]


def test_a_load_that_waits_for_its_busy_server_is_running(adapter_for, tmp_path, hogs):
    serve = "server = socket.socket(socket.AF_UNIX); server.bind('socket'); server.listen()\n"
    serve += "while True: client = server.accept()[0]; burn(0.03); client.close()"
    load = "for _ in range(5): server = socket.socket(socket.AF_UNIX); server.connect('socket'); server.recv(1)"
    service = Service((*PYTHON, "-c", WORK + serve), ("test", "-S", "socket"))
    readings = usual(adapter_for(CommandSystem(tmp_path, (*PYTHON, "-c", WORK + load), service=service)))
    assert readings["cpu_time"] == pytest.approx(0.15, rel=0.05)
    assert readings["machine.lost_share"] > 0.15
    assert readings["quiet_time"] == pytest.approx(0.15 + readings["load_cpu_time"], rel=0.2)
    assert readings["sleep_time"] < 0.15 * readings["wall_time"]


def test_a_function_s_wall_time_is_split_too(adapter_for, tmp_path, hogs):
    (tmp_path / "target.py").write_text(WORK + "def measure(config): burn(0.1); time.sleep(0.1)")
    readings = usual(adapter_for(PythonSystem(tmp_path, "target.py:measure")))
    assert (readings["running_time"], readings["sleep_time"]) == pytest.approx((0.1, 0.1), rel=0.25)
