"""`profile: true` on real programs, which time their own functions."""

import csv
import io
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import unicorn
from unicorn.errors import InputError, MeasurementError

FUNCTIONS = ("copy_rows", "hash_keys", "sort_runs")
SPIN = "#include <time.h>\n#define SPIN while (clock() < 300000) for (volatile int i = 0; i < 100000; i++)\n"
COUNTED = ["sh", "-c", 'echo "${UNICORN_SAMPLES:+profiled}" >>runs; eval "$1"', "sh"]


def functions_of(outcome):
    assert outcome.status == "ok", outcome.detail
    return {name.removeprefix("profile."): s for name, s in outcome.readings.items() if name.startswith("profile.")}


def largest(outcome):
    return max(functions := functions_of(outcome), key=functions.get)


def assert_true_shares(outcome, prefix, names=FUNCTIONS):
    sampled, readings = functions_of(outcome), outcome.readings
    assert sum(sampled.values()) + readings.get("jvm.gc_time", 0) <= readings["wall_time"] * 1.000001
    assert {outcome.units[f"profile.{name}"] for name in sampled} == {"s"}
    wholes = sum(sampled[prefix + name] for name in names), sum(readings[name] for name in names)
    assert wholes[0] > 0.6 * sum(sampled.values())
    for name in names:
        assert sampled[prefix + name] / wholes[0] == pytest.approx(readings[name] / wholes[1], abs=0.12)


def built(folder, source, *flags, name="main.c"):
    (folder / name).write_text(source)
    compiler = "c++" if name.endswith(".cc") else "cc"
    subprocess.run([compiler, "-O2", "-pthread", *flags, name, "-o", "tool"], cwd=folder, check=True)
    return "./tool"


def runs_in(folder):
    return (folder / "runs").read_text().splitlines()


@pytest.mark.parametrize(("language", "prefix"), [("C", ""), ("Python", "phases.")])
def test_a_scripts_child_has_its_own_functions_named_in_their_true_shares(system, phases, language, prefix):
    assert_true_shares(system(["sh", "-c", f"{phases[language]} 300 250 250; true"], profile=True)(), prefix)


def test_a_jvms_methods_are_named_also_where_its_own_routines_do_the_work(system, java, tmp_path):
    (tmp_path / "start.sh").write_text(f"JAVA_TOOL_OPTIONS=-Xmx64m {java} Copying\ntrue")
    assert_true_shares(system("sh start.sh", profile=True)(), "Copying.", ("copy", "hash"))


@pytest.mark.slow
def test_a_jvms_pauses_are_no_methods_time(system, java):
    outcome = system(f"{java} -Xmx12m -XX:+UseSerialGC Phases 400 300 300", profile=True)()
    assert_true_shares(outcome, "Phases.")
    assert {call.function for call in outcome.calls if call.depth == 1} >= {"GC pauses", "Phases.main"}


@pytest.mark.slow
def test_every_version_of_python_that_is_installed_beside_this_one(system, phases):
    pythons = {Path(sys.executable).resolve(), *Path(sys.base_prefix).parent.glob("3.1*/bin/python3")}
    for python in pythons:
        command = phases["Python"].replace("{python}", str(python))
        assert_true_shares(system(f"{command} 300 200 200", profile=True)(), "phases.")


def test_forked_workers_and_names_beyond_ascii(system, tmp_path):
    source = "import os\ndef größe(): return sum(range(6_000_000))\ndef 数(): return sum(range(6_000_000))\n"
    (tmp_path / "é.py").write_text(source + "if os.fork(): größe(); os.wait()\nelse: 数(); os._exit(0)", "utf-8")
    assert {"é.größe", "é.数"} <= set(functions_of(system("{python} -S é.py", profile=True)()))


def test_cpp_names_lose_their_arguments_and_the_standard_library_counts_for_its_caller(system, tmp_path):
    source = """#include <algorithm>
    namespace db { namespace { template <class T> [[gnu::noinline]] T order(T *rows, int count) {
      for (int i = 0; i < count; i++) rows[i] = i * 2654435761u;
      std::sort(rows, rows + count);
      return rows[0];
    } } }
    unsigned rows[2000000];
    int main() { return db::order(rows, 2000000); }"""
    assert largest(system(built(tmp_path, source, name="main.cc"), profile=True)()) == "db::order"


def test_a_stripped_program_goes_by_its_files_name(system, tmp_path):
    assert largest(system(built(tmp_path, SPIN + "int main(void) { SPIN; }", "-s"), profile=True)()) == "tool"


def test_a_sleep_is_neither_cut_short_nor_a_functions_time(system, tmp_path):
    source = """#include <pthread.h>
    #include <signal.h>
    #include <unistd.h>
    void *work(void *unused) { SPIN; return 0; }
    int main(void) {
      sigset_t all, before;
      pthread_t worker;
      sigfillset(&all), pthread_sigmask(SIG_BLOCK, &all, &before);
      pthread_create(&worker, 0, work, 0);
      pthread_sigmask(SIG_SETMASK, &before, 0);
      return usleep(50000) || pthread_join(worker, 0) || usleep(600000);
    }"""
    outcome = system(built(tmp_path, SPIN + source), profile=True)()
    assert 0 < functions_of(outcome)["work"] < outcome.readings["wall_time"] - 0.5


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the program is in x86 assembly")
def test_wrong_unwinding_tables_do_not_crash_the_program(system, tmp_path):
    source = """__asm__(".text; .globl kernel; .type kernel, @function; kernel: .cfi_startproc; push $8;"
      "mov $2400000000, %ecx; 1: dec %ecx; jnz 1b; pop %rax; ret; .cfi_endproc; .size kernel, .-kernel");
    void kernel(void);
    int main(void) { kernel(); }"""
    assert largest(system([*COUNTED, built(tmp_path, source)], profile=True)()) == "kernel"
    assert runs_in(tmp_path) == ["profiled"]


def test_a_crash_stays_a_crash(system, tmp_path):
    outcome = system(built(tmp_path, "int main(void) { return *(volatile int *)0; }"), profile=True)()
    assert outcome.status == "failed"
    assert "signal 11" in outcome.detail


def test_a_light_profile_takes_one_run_and_spares_the_hooks_and_the_users_variables(system, phases, tmp_path):
    command = [*COUNTED, f'{phases["C"]} 2000 0 0; echo "$LD_PRELOAD" >preloaded']
    keys = {"warmup": 1, "check": [*COUNTED, "true"], "env": {"LD_PRELOAD": "libm.so.6"}}
    assert largest(system(command, profile=True, **keys)()) == "copy_rows"
    assert runs_in(tmp_path) == ["", "", "profiled", ""]
    assert (tmp_path / "preloaded").read_text().startswith("libm.so.6 /")


def test_a_script_of_many_short_programs_is_measured_without_the_profiler(system, phases, tmp_path):
    script = f'for i in $(seq 100); do /bin/true; done; {phases["C"]} 200 0 0; echo "seen ${{#UNICORN_SAMPLES}}"'
    measure = system([*COUNTED, script], profile=True, metrics={"seen": r"seen (\d+)"})
    for outcome in (measure(), measure()):
        assert functions_of(outcome)["copy_rows"] > 0
        assert outcome.readings["seen"] == 0
    assert runs_in(tmp_path) == ["profiled", "", "", "profiled"]


@pytest.mark.parametrize(
    ("objective", "runs"),
    [("wall_time", ["profiled"]), ("cpu_time", ["profiled", ""]), ("peak_memory", ["", "profiled"])],
)
def test_what_is_light_depends_on_the_objective(system, tmp_path, objective, runs):
    assert system([*COUNTED, "sleep 0.3"], objective, profile=True)().calls
    assert runs_in(tmp_path) == runs


def test_a_program_that_fails_only_under_the_profiler_is_not_blamed(system):
    with pytest.raises(MeasurementError, match=r"works, but not under `profile`.*`stacks`"):
        system(["sh", "-c", 'test -z "$UNICORN_SAMPLES"'], profile=True)()


def test_a_static_program_is_refused_before_it_runs_or_else_at_its_first_run(system, tmp_path):
    program = built(tmp_path, SPIN + "int main(void) { SPIN; }", "-static")
    with pytest.raises(MeasurementError, match=r"static\. Link it dynamically"):
        system(program, profile=True)
    with pytest.raises(MeasurementError, match="saw next to nothing"):
        system(["sh", "-c", program], profile=True)()


def test_without_a_compiler_nothing_runs(system, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(MeasurementError, match="Install gcc or clang"):
        system("true", profile=True, setup="touch ran")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "other", [{"locks": True}, {"prefix": "env"}, {"stacks": "out"}, {"service": {"start": "a", "ready": "b"}}]
)
def test_what_it_cannot_go_with_is_refused(system, other):
    with pytest.raises(InputError, match=f"cannot go with `{next(iter(other))}`"):
        system("true", profile=True, **other)


MEASURE_ONCE = """
import os, unicorn
from unicorn.campaign.adapters import open_adapter
print(os.geteuid(), *open_adapter(unicorn.check("query.yaml")).measure({"x": 1}).readings)
"""


@pytest.mark.slow
def test_it_needs_no_privileges(phases):
    as_user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env"] * (os.geteuid() == 0)
    packages = [str(Path(unicorn.__file__).parents[1]), *(path for path in sys.path if path.endswith("-packages"))]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(packages)}
    pythons = ([*as_user, path] for path in (sys.executable, "/usr/bin/python3"))
    usable = (one for one in pythons if not subprocess.call([*one, "-c", "import pydantic_core, unicorn"], env=env))
    if (python := next(usable, None)) is None:
        pytest.skip("only root can read this installation")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        shutil.copy(phases["C"], folder)
        system = "{command: './phases 99 {x} 0', profile: true}"
        Path(folder, "query.yaml").write_text(f"system: {system}\noptions: {{x: [1, 2]}}\nask: minimize wall_time")
        env |= {"XDG_CACHE_HOME": folder}
        user, *names = subprocess.check_output([*python, "-c", MEASURE_ONCE], cwd=folder, env=env, text=True).split()
    assert user != "0"
    assert "profile.copy_rows" in names


@pytest.mark.slow
def test_a_campaign_has_every_function_in_every_run(phases, tmp_path):
    system = f"{{command: '{phases['C']} {{copies}} 150 0', profile: true}}"
    ask = "objectives: {wall_time: minimize}\n"
    ask += "configurations: {slow: {copies: 150}, fast: {copies: 0}}\nask: why wall_time at slow vs fast"
    (tmp_path / "query.yaml").write_text(f"system: {system}\noptions: {{copies: [0, 150]}}\nbudget: 8\n{ask}")
    result = unicorn.run(tmp_path / "query.yaml", tmp_path / "out")
    assert ("profile.copy_rows", "event", "s") in [(node.name, node.role, node.unit) for node in result.graph.nodes]
    unicorn.export(tmp_path / "out", text := io.StringIO())
    rows = list(csv.DictReader(io.StringIO(text.getvalue())))
    assert {(row["copies"], float(row["profile.copy_rows"]) > 0) for row in rows} == {("0", False), ("150", True)}
    assert ">copy_rows</span>" in (tmp_path / "out" / "report.html").read_text()
