import os

import pytest

from unicorn.errors import InputError, MeasurementError
from unicorn.query.questions import Comparison
from unicorn.query.space import Choice
from unicorn.query.systems import PythonSystem
from unicorn.questions.optimize import Optimize

X = {"x": 1}


@pytest.fixture
def function(adapter_for, tmp_path):
    def build(body, objective="y", top="", timeout_s=None, warmup=0, **more):
        (tmp_path / "target.py").write_text(f"import os, sys, time\n{top}\ndef measure(config):\n    {body}\n")
        return adapter_for(PythonSystem(tmp_path, "target.py:measure", timeout_s, warmup), objective, **more)

    return build


def test_values_arrive_with_their_types(function):
    config = {"flag": True, "count": 1, "ratio": 1.0, "word": "1"}
    adapter = function(
        f"return {{'y': repr(config) == {repr(config)!r}}}",
        options=[Choice(name, (value,), value) for name, value in config.items()],
    )
    assert adapter.measure(config).readings == {"y": 1}


def test_numpy_scalars_are_numbers_and_other_values_are_not(function):
    body = "return {'y': np.float32(1.5), 'n': np.int64(2), 'text': np.str_('3'), 'many': np.ones(3), 'none': None}"
    assert function(body, top="import numpy as np").measure(X).readings == {"y": 1.5, "n": 2}


def test_one_worker_serves_every_call_and_warms_up(function):
    adapter = function("calls.append(1); return {'y': len(calls), 'group': os.getpgrp()}", top="calls = []", warmup=2)
    first, second = adapter.measure(X).readings, adapter.measure(X).readings
    assert (first["y"], second["y"]) == (3, 6)
    assert first["group"] != os.getpgrp()


@pytest.mark.parametrize(
    ("accident", "words"),
    [
        ("1 / 0", ["ZeroDivisionError", 'target.py", line 4']),
        ("sys.exit(4)", ["SystemExit: 4"]),
        ("os._exit(7)", ["status 7"]),
        ("os.kill(os.getpid(), 11)", ["signal 11", "in measure"]),
        ("time.sleep(600) if os.fork() == 0 else os._exit(5)", ["status 5"]),
        ("input()", ["EOFError"]),
    ],
)
def test_an_accident_costs_one_trial(function, accident, words):
    top = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))"
    adapter = function(f"return {{'y': 1}} if config['x'] == 1 else ({accident})", top=top)
    outcome = adapter.measure({"x": 9})
    assert outcome.status == "failed"
    assert [word for word in words if word not in outcome.detail] == []
    assert "worker_main" not in outcome.detail.partition("Fatal Python error")[0]
    assert adapter.measure(X).status == "ok"


def test_a_timeout_ends_the_functions_children_too(function, survivors):
    adapter = function("os.system('setsid sleep 600')", timeout_s=0.2)
    assert adapter.measure(X).status == "timeout"
    assert survivors() == []


def test_printing_reaches_nobody(function, capfd):
    adapter = function("print('x' * 5_000_000); os.write(2, b'\\xff'); return {'y': 1}", top="print('loading')")
    assert adapter.measure(X).status == "ok"
    assert capfd.readouterr() == ("", "")


def test_a_result_that_is_no_dict_is_invalid(function):
    outcome = function("return 3.5").measure(X)
    assert outcome.status == "invalid"
    assert "float" in outcome.detail


def test_builtin_readings_are_added_only_where_named_and_not_reported(function):
    assert function("return {'y': 1}").measure(X).readings == {"y": 1}
    assert function("time.sleep(0.02)", "wall_time").measure(X).readings["wall_time"] >= 0.02
    readings = function("return {'wall_time': 77}", "wall_time", events=("cpu_time",)).measure(X).readings
    assert readings.keys() == {"wall_time", "cpu_time"}
    assert readings["wall_time"] == 77


def test_peak_memory_is_that_of_each_call(function):
    question = Optimize("", (("y", "minimize"),), (Comparison("peak_memory", "<", 1e9),))
    adapter = function("return {'y': len(b'x' * (20_000_000 * config['x']))}", questions=(question,))
    large, small = (adapter.measure({"x": x}).readings["peak_memory"] for x in (9, 1))
    assert large - small == pytest.approx(160e6, rel=0.05)


def test_the_querys_folder_is_the_working_folder_and_on_the_path(adapter_for, tmp_path):
    (tmp_path / "bench").mkdir()
    (tmp_path / "bench/run.py").write_text("def measure(config):\n    return {'y': int(open('number').read())}")
    (tmp_path / "number").write_text("12")
    assert adapter_for(PythonSystem(tmp_path, "bench.run:measure"), "y").measure(X).readings == {"y": 12}


def test_closing_runs_exit_handlers(function, tmp_path):
    function("pass", top="import atexit; atexit.register(os.mkdir, 'tidied')").close()
    assert (tmp_path / "tidied").exists()


@pytest.mark.parametrize(
    ("target", "source", "error", "message"),
    [
        ("absent.py:measure", "", InputError, r"no file .*absent\.py"),
        ("absent.sub:measure", "", InputError, r"no module `absent\.sub`"),
        ("target.py:mesure", "def measure(c): pass", InputError, "Did you mean `measure`"),
        ("target.py:measure", "measure = 3", InputError, "not a function"),
        ("target:measure", "import absent_library", MeasurementError, "No module named 'absent_library'"),
        ("target.py:measure", "def measure(", MeasurementError, "SyntaxError"),
        ("target.py:measure", "import os; os._exit(3)", MeasurementError, "status 3"),
    ],
)
def test_a_target_that_cannot_be_imported_is_a_clear_error(adapter_for, tmp_path, target, source, error, message):
    (tmp_path / "target.py").write_text(source)
    with pytest.raises(error, match=message):
        adapter_for(PythonSystem(tmp_path, target))


def test_peak_memory_covers_the_functions_children(adapter_for, tmp_path):
    (tmp_path / "pool.py").write_text(
        "import subprocess, sys\n"
        "def measure(options):\n"
        "    child = [sys.executable, '-S', '-c', 'import time; held = b\"x\" * (100 << 20); time.sleep(1.5)']\n"
        "    for process in [subprocess.Popen(child) for _ in range(2)]:\n"
        "        process.wait()\n"
    )
    adapter = adapter_for(PythonSystem(tmp_path, "pool.py:measure"), "peak_memory")
    assert 200 << 20 < adapter.measure({"x": 1}).readings["peak_memory"] < 260 << 20
