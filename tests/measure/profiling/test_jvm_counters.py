"""Against the JVM's own account of its pauses, which the programs print."""

import shlex
import subprocess

import pytest

GC, COMPILING = "jvm.gc_time", "jvm.compile_time"
LOAD = """import socket, sys
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
    server.send(bytes([10 * (int(sys.argv[2]) - 1)]))
    print(server.recv(99).decode())
"""


@pytest.mark.parametrize("collector", ["Serial", "G1", pytest.param("Parallel", marks=pytest.mark.slow)])
def test_a_jvm_gives_its_pauses_with_no_flag_and_no_change_to_its_output(system, java, tmp_path, collector):
    script = f"{java} -XX:+Use{collector}GC Phases 60 0 0 2>said; true"
    outcome = system(["sh", "-c", script], env={"JAVA_TOOL_OPTIONS": "-Xmx12m"})()
    readings = outcome.readings
    assert readings["paused"] > 0.005
    # G1's own account leaves out the pauses of its concurrent cycles.
    assert readings["paused"] - 0.002 <= readings[GC] < readings["paused"] + 0.3 * readings["wall_time"]
    assert readings[COMPILING] > 0
    assert outcome.units[GC] == outcome.units[COMPILING] == "s"
    assert (tmp_path / "said").read_text() == "Picked up JAVA_TOOL_OPTIONS: -Xmx12m\n"


def test_the_jvms_of_a_script_add_up(system, java):
    once = f"{java} -Xmx12m -XX:+UseSerialGC Phases 40 0 0"
    readings = system(["sh", "-c", f"{once} | sed s/paused/first/; {once}"])().readings
    assert readings[GC] == pytest.approx(readings["first"] + readings["paused"], abs=0.006, rel=0.2)


def test_a_jvm_of_somebody_else_is_not_counted(system, java):
    with subprocess.Popen([*shlex.split(java), "Server", "0"]) as stranger:
        try:
            assert not {GC, COMPILING} & set(system("sleep 0.4")().readings)
        finally:
            stranger.terminate()


def test_a_jvm_that_shares_no_counters_gives_none(system, java):
    outcome = system(f"{java} -XX:-UsePerfData Phases 0 0 0")()
    assert outcome.status == "ok"
    assert GC not in outcome.readings


def test_a_server_gives_the_pauses_during_each_load(system, java, tmp_path):
    (tmp_path / "load.py").write_text(LOAD)
    service = {"start": f"{java} -XX:+UseSerialGC Server {{port}}", "ready": "tcp://127.0.0.1:{port}"}
    measure = system("{python} load.py {port} {x}", service=service)
    busy, idle = measure(2).readings, measure(1).readings
    assert busy[GC] == pytest.approx(busy["paused"], abs=0.004, rel=0.1)
    assert busy[GC] > 0.005
    assert idle[GC] == 0
