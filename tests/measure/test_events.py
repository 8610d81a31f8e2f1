"""Real process trees that do a known amount of work."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from waiting import eventually

from unicorn.errors import InputError
from unicorn.measure.events import Watch, machine, tree
from unicorn.measure.events.counters import HARDWARE, Counters, availability
from unicorn.query.loader import parse_query
from unicorn.query.systems import CommandSystem, PythonSystem

PYTHON = (sys.executable, "-I", "-S")
PAGES = 5000
WORK = f"""
import mmap, os, threading, time
def burn(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until: pass
def work():
    memory, file = mmap.mmap(-1, {PAGES} * mmap.PAGESIZE), os.open(os.devnull, os.O_WRONLY)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    for page in range({PAGES}): memory[page * mmap.PAGESIZE] = 1
    for _ in range(100): os.write(file, b'x' * 1000)
    burn(0.15)
def in_child(task):
    if not (child := os.fork()):
        task(); os._exit(0)
    return child
def in_thread(task):
    thread = threading.Thread(target=task); thread.start(); thread.join()
def nap(times):
    for _ in range(times): time.sleep(0.005)
"""
SERVER = WORK + "while line := input(): exec(line); os.write(1, b'\\n')"
SOFTWARE_FAULTS = {"faults": (1, 2)}  # PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS: the same calls, on any machine


@pytest.fixture
def server(tmp_path):
    """A long-lived process that runs each line that it is told, under a name that breaks a naive parser."""
    (tmp_path / "a) b (c").symlink_to(sys.executable)
    arguments = [tmp_path / "a) b (c", *PYTHON[1:], "-c", SERVER]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:

        def tell(line):
            process.stdin.write(f"{line}\n".encode())
            assert process.stdout.readline()

        process.tell = tell
        tell("pass")
        yield process
        process.kill()


@pytest.mark.parametrize("how", ["work()", "in_thread(work)", "os.waitpid(in_child(work), 0)"])
def test_a_watch_holds_the_work_since_its_start_and_none_from_before(server, how):
    server.tell(how)
    with Watch(server.pid) as watch:
        server.tell(how)
        readings = watch.readings()
    assert 0.11 <= readings["cpu_time"] < 0.3
    assert PAGES <= readings["minor_faults"] < 1.3 * PAGES
    assert readings["write_calls"] == pytest.approx(101, abs=1)
    assert readings["written_bytes"] == pytest.approx(100_001, abs=1)


def test_a_child_that_is_reaped_during_a_watch_is_not_counted_again(server):
    server.tell("child = in_child(work); os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)")
    assert tree.usage_in(Path(f"/proc/{server.pid}/stat").read_text())["minor_faults"] < PAGES
    with Watch(server.pid) as watch:
        server.tell("os.waitpid(child, 0)")
        assert watch.readings()["minor_faults"] < 100
    assert tree.usage_in(Path(f"/proc/{server.pid}/stat").read_text())["minor_faults"] > PAGES


def test_a_watch_remembers_the_waits_of_threads_that_have_ended(server):
    with Watch(server.pid) as watch:
        server.tell("in_thread(lambda: (nap(40), time.sleep(0.6)))")
        eventually(lambda: tree.thread_ids(server.pid) == [server.pid])  # a joined thread lingers in the kernel
        assert watch.readings()["voluntary_switches"] >= 40
    assert sum(figures["voluntary_switches"] for figures in tree.threads([server.pid]).values()) < 40


def test_a_tree_that_is_gone_has_no_readings_of_its_own(server):
    with Watch(server.pid) as watch:
        server.kill()
        server.wait()
        assert "cpu_time" not in watch.readings()


def test_counters_follow_new_children_and_release_their_files(server):
    files = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    with closing(Counters([server.pid], SOFTWARE_FAULTS | {"unknown": (1, 9999)})) as counters:
        server.tell("work(); os.waitpid(in_child(work), 0)")
        readings = counters.readings()
    assert len(os.listdir("/proc/self/fd")) == files  # noqa: PTH208
    if not readings and availability().startswith("forbidden"):
        pytest.skip(f"perf_event_open is {availability()}")
    assert readings == {"faults": pytest.approx(2.1 * PAGES, rel=0.06)}


def run(adapter_for, folder, code):
    outcome = adapter_for(CommandSystem(folder, (*PYTHON, "-c", WORK + code))).measure({"x": 1})
    assert outcome.status == "ok", outcome.detail
    return outcome.readings


def test_a_command_has_hardware_counters_exactly_where_the_kernel_offers_them(adapter_for, tmp_path):
    readings = run(adapter_for, tmp_path, "burn(0.05)")
    if availability() == "available":
        assert readings["hw.instructions"] > 1e6
    else:
        assert readings.keys().isdisjoint(HARDWARE)


@pytest.mark.parametrize("afterwards", ["None", "time.sleep(600)"], ids=["ends", "is left running"])
def test_a_command_s_readings_hold_a_child_that_it_never_waited_for(adapter_for, tmp_path, afterwards):
    code = f"done, tell = os.pipe(); in_child(lambda: (work(), os.close(tell), {afterwards}))\n"
    readings = run(adapter_for, tmp_path, code + "os.close(tell); os.read(done, 1)")
    assert readings["cpu_time"] >= 0.15
    assert readings["minor_faults"] >= PAGES
    assert readings["peak_memory"] >= PAGES * 4096
    assert (readings["write_calls"], readings["written_bytes"]) == (100, 100_000)


def test_each_run_s_readings_start_from_nothing(adapter_for, tmp_path):
    adapter = adapter_for(CommandSystem(tmp_path, ("echo", "four")))
    runs = [adapter.measure({"x": 1}).readings for _ in range(12)]
    assert len({(readings["read_calls"], readings["read_bytes"]) for readings in runs}) == 1
    assert {(readings["write_calls"], readings["written_bytes"]) for readings in runs} == {(1, 5)}


def test_children_that_share_a_core_wait_for_it(adapter_for, tmp_path):
    # While one of three runs, two wait: 0.6 s in all.
    code = (
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "for child in [in_child(lambda: (burn(0.1), time.sleep(0.5))) for _ in range(3)]: os.waitpid(child, 0)"
    )
    readings = run(adapter_for, tmp_path, code)
    assert 0.4 < readings["scheduler_delay"] < 4 * readings["wall_time"]


def test_other_load_holds_a_stranger_s_work_and_not_our_own(server):
    """Whatever else runs on this core, the shares of the load and of our own work cannot add up to more than it."""
    cores = os.sched_getaffinity(0)
    with ExitStack() as undo:
        undo.callback(os.sched_setaffinity, 0, cores)
        for pid in (0, server.pid):
            os.sched_setaffinity(pid, [max(cores)])
        began_s = time.perf_counter()
        with Watch(server.pid) as watch:
            server.tell("burn(0.4)")
            assert watch.readings()["machine.other_load"] < 1 - 0.3 / (time.perf_counter() - began_s)
        began_s = time.perf_counter()
        with Watch(server.pid) as watch:
            # Its parent ends at once, so it is no descendant of ours. The pipe closes when it ends.
            subprocess.run([*PYTHON, "-c", WORK + "in_child(lambda: burn(0.4))"], stdout=subprocess.PIPE, check=True)
            assert watch.readings()["machine.other_load"] > 0.3 / (time.perf_counter() - began_s)


def test_a_function_gets_the_machine_s_readings_only_where_named(adapter_for, tmp_path):
    (tmp_path / "target.py").write_text("def measure(config): return {'y': 1}")
    adapter = adapter_for(PythonSystem(tmp_path, "target.py:measure"), "y", context=("machine.other_load",))
    assert adapter.measure({"x": 1}).readings.keys() == {"y", "machine.other_load"}


def test_other_load_is_refused_as_an_event(tmp_path):
    text = "system: {command: 'run {x}'}\noptions: {x: [1, 2]}\nobjectives: {wall_time: minimize}\n"
    text += "ask: [minimize wall_time]\n"
    assert parse_query(text + "context: [machine.other_load]", tmp_path / "q.yaml").context == ("machine.other_load",)
    with pytest.raises(InputError, match="under `context`"):
        parse_query(text + "events: [machine.other_load]", tmp_path / "q.yaml")


def kernel(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace("MOUNT", str(folder / "groups")))
    return str(folder)


def test_a_quota_above_a_version_2_group_counts(tmp_path):
    files = {
        "self/mountinfo": "30 23 0:26 / MOUNT rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n",
        "7/cgroup": "0::/pod/app\n",
        "groups/pod/cpu.stat": "nr_throttled 4\nthrottled_usec 1500000\n",
        "groups/pod/app/cpu.stat": "usage_usec 9\nthrottled_usec 0\n",
        "groups/pod/app/memory.current": "4096\n",
        "groups/pod/app/memory.pressure": "some avg10=0.00 total=250000\nfull avg10=0.00 total=7\n",
    }
    proc = kernel(tmp_path, files)
    assert machine.throttled_seconds(7, proc) == 1.5
    assert machine.group_memory_bytes(7, proc) == 4096
    assert machine.stalled_seconds(7, proc) == {"cgroup.memory_pressure": 0.25}


def test_a_version_1_group_is_found_inside_a_container(tmp_path):
    files = {
        "self/mountinfo": "31 23 0:27 /docker/ab MOUNT/set ro - cgroup cgroup rw,cpuset\n"
        "32 23 0:28 /docker/ab MOUNT/cpu ro master:9 - cgroup cgroup rw,cpu,cpuacct\n",
        "7/cgroup": "3:cpuset:/docker/ab\n2:cpu,cpuacct:/docker/ab\n",
        "groups/cpu/cpu.stat": "throttled_time 2000000000\n",
    }
    proc = kernel(tmp_path, files)
    assert (machine.throttled_seconds(7, proc), machine.group_memory_bytes(7, proc)) == (2, None)


def test_only_our_own_cores_count_and_a_silent_kernel_gives_nothing(tmp_path):
    proc = str(tmp_path)
    assert (machine.core_seconds([1], proc), machine.stalled_seconds(7, proc)) == ({}, {})
    kernel(tmp_path, {"stat": "cpu 9 9 9 9 9 9 9 9\ncpu1 100 20 30 999 999 40 10 50 7 0\ncpu10 9 9 9 9 9 9 9 9\n"})
    assert machine.core_seconds([1], proc) == {"busy": 2, "stolen": 0.5}
