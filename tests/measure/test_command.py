import json
import os
import sys
import tracemalloc
from pathlib import Path

import pytest

from unicorn.errors import InputError, MeasurementError
from unicorn.query.builtin_readings import BUILT_IN_UNITS, OS_EVENT_UNITS
from unicorn.query.space import Choice
from unicorn.query.systems import CommandSystem

X = {"x": 1}


def sh(script):
    return ("sh", "-c", script)


def python(code, *arguments):
    return ("{python}", "-I", "-S", "-c", code, *arguments)


@pytest.mark.parametrize("value", ["a; touch x", "$(touch x)", "{trial_dir}", "", "'\"\\1 *\n", "größe"])
def test_a_value_arrives_literally_everywhere(adapter_for, tmp_path, value):
    code = (
        "import json, os, sys; file = open(sys.argv[1], encoding='utf-8').read();"
        "json.dump([sys.argv[2:], os.environ['PLAIN'], os.environ['odd.name'], file], open('seen', 'w'))"
    )
    system = CommandSystem(
        tmp_path,
        python(code, "{trial_dir}/etc/app.conf", "{word}", "{other} {} {{version}}"),
        env={"PLAIN": "{word}", "odd.name": "{word}"},
        files={"etc/app.conf": "server { name {word}; }"},
    )
    options = [Choice("word", (value,), value), Choice("version", (3.1,), 3.1, spellings={3.1: "3.10"})]
    assert adapter_for(system, options=options).measure({"word": value, "version": 3.1}).status == "ok"
    seen = json.loads((tmp_path / "seen").read_text())
    assert seen == [[value, "{other} {} {3.10}"], value, value, f"server {{ name {value}; }}"]
    assert not (tmp_path / "x").exists()


def test_an_option_named_python_wins(adapter_for, tmp_path):
    system = CommandSystem(tmp_path, ("touch", "{python}"))
    adapter_for(system, options=[Choice("python", ("pypy",), "pypy")]).measure({"python": "pypy"})
    assert (tmp_path / "pypy").exists()


def test_a_template_cannot_leave_the_trial_folder(adapter_for, tmp_path):
    adapter = adapter_for(CommandSystem(tmp_path, ("true",), files={str(tmp_path / "outside"): ""}))
    with pytest.raises(InputError, match="inside the trial's folder"):
        adapter.measure(X)
    assert not (tmp_path / "outside").exists()


def test_the_command_starts_clean_in_its_own_group(adapter_for, tmp_path):
    script = """cut -d' ' -f1,5 /proc/$$/stat >ids; cat >input
                grep SigIgn /proc/$$/status >ignored; exec ls /proc/self/fd >fds"""
    assert adapter_for(CommandSystem(tmp_path, sh(script))).measure(X).status == "ok"
    pid, group = (tmp_path / "ids").read_text().split()
    assert pid == group != str(os.getpgrp())
    assert (tmp_path / "input").read_text() == ""
    interrupt_quit_and_pipe = 0b1_0000_0000_0110
    assert int((tmp_path / "ignored").read_text().split()[1], 16) & interrupt_quit_and_pipe == 0
    assert (tmp_path / "fds").read_text().split() == ["0", "1", "2", "3"]  # the last is the listing's own


def test_the_builtin_readings_measure_the_command(adapter_for, tmp_path):
    code = (
        "import os, time; file = os.open('out', os.O_CREAT | os.O_WRONLY)\n"
        "for _ in range(100): os.write(file, b'x' * 1000)\n"
        "while time.process_time() < 0.05: pass\n"
        "time.sleep(0.1)"
    )
    readings = adapter_for(CommandSystem(tmp_path, python(code))).measure(X).readings
    assert OS_EVENT_UNITS.keys() <= readings.keys() <= BUILT_IN_UNITS.keys()
    assert readings["wall_time"] >= readings["cpu_time"] + 0.09 >= 0.135
    assert readings["cpu_time"] == readings["user_time"] + readings["system_time"]
    assert (readings["write_calls"], readings["written_bytes"]) == (100, 100_000)


def test_a_commands_own_reading_replaces_the_built_in_one(adapter_for, tmp_path):
    own = CommandSystem(tmp_path, ("echo", '{"wall_time": 30}'))
    assert adapter_for(own, units={"wall_time": "ms"}).measure(X).readings["wall_time"] == 30
    unmatched = CommandSystem(tmp_path, ("true",), metrics={"wall_time": r"took (\d+)"})
    assert adapter_for(unmatched).measure(X).status == "invalid"


def test_a_built_in_reading_takes_the_querys_unit(adapter_for, tmp_path):
    sleep = adapter_for(CommandSystem(tmp_path, ("sleep", "0.05")), units={"wall_time": "ms"})
    assert sleep.measure(X).readings["wall_time"] >= 50


HOLD = "import time; held = b'x' * (100 << 20); open('{trial_dir}/ready', 'a').write('.')\n"
WAIT = "while len(open('{trial_dir}/ready').read()) < 4: time.sleep(0.01)\ntime.sleep(0.6)"


def test_peak_memory_adds_up_the_children(adapter_for, tmp_path):
    script = 'for each in 1 2 3 4; do "$0" -S -c "$1" & done; wait'
    children = adapter_for(CommandSystem(tmp_path, ("sh", "-c", script, "{python}", HOLD + WAIT)))
    assert 400 << 20 < children.measure(X).readings["peak_memory"] < 460 << 20


def test_peak_memory_counts_shared_pages_once(adapter_for, tmp_path):
    script = "import os, time; held = b'x' * (100 << 20); os.fork(); os.fork(); time.sleep(0.6)"
    forks = adapter_for(CommandSystem(tmp_path, ("{python}", "-S", "-c", script)))
    assert 100 << 20 < forks.measure(X).readings["peak_memory"] < 130 << 20


def test_peak_memory_is_the_commands_own(adapter_for, tmp_path):
    ballast = b"x" * 400_000_000
    options = [Choice("block", ("200MB", "5MB"), "5MB")]
    dd = adapter_for(
        CommandSystem(tmp_path, ("dd", "if=/dev/zero", "of=/dev/null", "bs={block}", "count=1")), options=options
    )
    assert 200e6 < dd.measure({"block": "200MB"}).readings["peak_memory"] < 205e6
    assert 5e6 < dd.measure({"block": "5MB"}).readings["peak_memory"] < 8e6
    assert adapter_for(CommandSystem(tmp_path, ("/bin/true",))).measure(X).readings["peak_memory"] < 2.5e6
    del ballast


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (sh("echo out of cheese >&2; exit 3"), ["status 3", "out of cheese"]),
        (sh("kill -KILL $$"), ["signal 9"]),
        (("no-such-program",), ["no-such-program", "not found"]),
        (("echo", "a\0b"), ["could not start", "null"]),
    ],
)
def test_a_failure_says_why(adapter_for, tmp_path, command, words):
    outcome = adapter_for(CommandSystem(tmp_path, command)).measure(X)
    assert outcome.status == "failed"
    assert [word for word in words if word not in outcome.detail] == []


def test_a_timeout_sends_term_and_then_kill(adapter_for, tmp_path, survivors):
    script = "trap 'touch got-term' TERM; while :; do sleep 0.05; done"
    outcome = adapter_for(CommandSystem(tmp_path, sh(script), timeout_s=0.4)).measure(X)
    assert outcome.status == "timeout"
    assert outcome.readings["wall_time"] >= 0.4
    assert outcome.readings["cpu_time"] > 0
    assert (tmp_path / "got-term").exists()
    assert survivors() == []


@pytest.mark.parametrize(
    "stray", ["sleep 600 &", "(setsid sleep 600 &);", "yes >&2 &", "trap '' TERM; setsid sleep 600 &"]
)
def test_background_children_neither_hold_up_nor_outlive_the_trial(adapter_for, tmp_path, survivors, stray):
    system = CommandSystem(tmp_path, sh(stray + """ sleep 0.05; echo '{"y": 4}'"""))
    assert adapter_for(system, "y").measure(X).readings["y"] == 4
    assert survivors() == []


@pytest.mark.slow
def test_a_gigabyte_of_output_takes_little_memory(adapter_for, tmp_path):
    script = r"""echo 'early: 1'; head -c 500000000 /dev/zero; printf '\n\377\376middle: 2\n{"y": 3}\n'
                 head -c 500000000 /dev/zero; printf '\377 late: 4' >&2"""
    metrics = {name: rf"{name}: (\d+)" for name in ("early", "middle", "late")}
    adapter = adapter_for(CommandSystem(tmp_path, sh(script), metrics=metrics), "y")
    tracemalloc.start()
    try:
        readings = adapter.measure(X).readings
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert [readings[name] for name in ("early", "middle", "y", "late")] == [1, 2, 3, 4]
    assert peak_bytes < 64e6


def hooked(folder, **changes):
    steps = {name: sh(f"echo {name} {{x}} >>log") for name in ("setup", "prepare", "command", "check", "cleanup")}
    return CommandSystem(folder, **steps | changes)


def test_hooks_and_warmups_run_in_order(adapter_for, tmp_path):
    adapter = adapter_for(hooked(tmp_path, warmup=1))
    assert [adapter.measure({"x": x}).status for x in (2, 9)] == ["ok", "ok"]
    runs = [f"{step} {x}" for x in (2, 2, 9, 9) for step in ("prepare", "command", "check", "cleanup")]
    assert (tmp_path / "log").read_text().splitlines() == ["setup 1", *runs]


@pytest.mark.parametrize(
    ("step", "ran"),
    [
        ("prepare", "setup cleanup"),
        ("command", "setup prepare cleanup"),
        ("check", "setup prepare command cleanup"),
        ("cleanup", "setup prepare command check"),
    ],
)
def test_a_failing_step_fails_the_trial_and_cleanup_still_runs(adapter_for, tmp_path, step, ran):
    outcome = adapter_for(hooked(tmp_path, **{step: sh("echo wrong sum; exit 1")})).measure(X)
    assert outcome.status == "failed"
    assert step in outcome.detail
    assert "wrong sum" in outcome.detail
    assert (tmp_path / "log").read_text().split()[::2] == ran.split()


def test_a_hook_that_hangs_is_no_lower_bound(adapter_for, tmp_path):
    outcome = adapter_for(CommandSystem(tmp_path, ("true",), prepare=("sleep", "600"), timeout_s=0.1)).measure(X)
    assert (outcome.status, outcome.readings) == ("failed", {})
    assert "`prepare` hook timed out" in outcome.detail


def test_a_failing_setup_raises(adapter_for, tmp_path):
    with pytest.raises(MeasurementError, match=r"(?s)`setup`.*no compiler"):
        adapter_for(hooked(tmp_path, setup=sh("echo no compiler >&2; exit 1")))


def test_what_a_hook_starts_lives_as_long_as_it_is_needed(adapter_for, tmp_path, survivors):
    system = CommandSystem(
        tmp_path,
        setup=sh("sleep 600 & echo $! >campaign"),
        prepare=sh("(head -c 3000000 /dev/zero && touch printed; exec sleep 600) & echo $! >run"),
        command=sh("until [ -e printed ]; do sleep 0.01; done; kill -0 $(cat campaign) && kill -0 $(cat run)"),
        timeout_s=20,
    )
    adapter = adapter_for(system)
    assert adapter.measure(X).status == "ok"
    assert survivors() == [int((tmp_path / "campaign").read_text())]
    adapter.close()
    assert survivors() == []


def test_what_prepare_starts_outlives_a_failed_check(adapter_for, tmp_path, survivors):
    hooks = {"prepare": sh("sleep 600 & echo $! >pid"), "cleanup": sh("kill -0 $(cat pid) && touch found")}
    assert adapter_for(CommandSystem(tmp_path, ("true",), check=("false",), **hooks)).measure(X).status == "failed"
    assert (tmp_path / "found").exists()
    assert survivors() == []


def test_each_run_has_a_fresh_folder_that_is_removed(adapter_for, tmp_path):
    adapter = adapter_for(CommandSystem(tmp_path, ("sh", "-c", 'mkdir "$0/new" && echo "$0" >>dirs', "{trial_dir}")))
    assert [adapter.measure(X).status for _ in range(2)] == ["ok", "ok"]
    folders = [Path(line) for line in (tmp_path / "dirs").read_text().splitlines()]
    assert [folder.exists() for folder in folders] == [False, False]
    adapter.close()
    assert not folders[0].parent.exists()


def test_python_is_the_running_interpreter(adapter_for, tmp_path):
    adapter_for(CommandSystem(tmp_path, sh("echo {python} >seen"))).measure(X)
    assert (tmp_path / "seen").read_text().strip() == sys.executable
