import os
import signal

import pytest

from unicorn.errors import MeasurementError

AWKWARD = ["a; touch x", "$(touch x) `touch x`", 'it\'s "so" \\n %s', "two\nlines", "", "-n", "* ~ ü {trial_dir}"]
RECORD = 'printf "%s|%s|" "$1" "$WORD" >got; cat "$2/deep/word.txt" >>got'


def test_arguments_variables_and_files_stay_literal(opened, query_of, like_ssh, tmp_path):
    system = {
        "prefix": like_ssh,
        "command": ["sh", "-c", RECORD, "sh", "{word}", "{trial_dir}"],
        "env": {"WORD": "{word}"},
        "files": {"deep/word.txt": "{word}"},
    }
    adapter = opened(query_of(system, {"word": ["plain"]}))
    for word in AWKWARD:
        assert adapter.measure({"word": word}).status == "ok"
        assert (tmp_path / "got").read_text() == f"{word}|{word}|{word}"
    assert not (tmp_path / "x").exists()


def test_the_readings_are_the_commands_and_not_the_connections(opened, query_of):
    burn = "import time\nwhile time.process_time() < 0.2: pass\nprint(5_000_000 * 'x')\nprint('score 7', end='')"
    system = {
        "prefix": ["sh", "-c", 'echo Welcome; exec "$@"', "login"],
        "command": ["{python}", "-S", "-c", burn],
        "metrics": {"score": r"score (\d+)$"},
    }
    readings = opened(query_of(system, {"x": [1]})).measure({"x": 1}).readings
    assert readings["score"] == 7
    assert 0.18 <= readings["cpu_time"] <= 0.35
    assert readings["wall_time"] >= 0.2
    assert readings["written_bytes"] == pytest.approx(5e6, rel=0.01)
    assert "peak_memory" not in readings  # the far side does not tell, and the client's would mislead


def test_a_timeout_ends_what_ignores_term_or_has_left_its_session(opened, query_of, like_ssh, survivors):
    stubborn = "trap '' TERM; setsid env -i sleep 600 & sleep 600 9>&-"
    adapter = opened(query_of({"prefix": like_ssh, "command": ["sh", "-c", stubborn], "timeout": "500ms"}, {"x": [1]}))
    idle = survivors()
    assert adapter.measure({"x": 1}).status == "timeout"
    assert survivors() == idle


def test_hooks_run_in_order_and_what_prepare_starts_lasts_until_cleanup(opened, query_of, place, tmp_path, survivors):
    def step(script):
        return ["sh", "-c", script]

    (tmp_path / "knob").write_text("0\n")
    system = {
        "settings": {"x": {"file": "knob"}},
        "setup": step("echo setup >>diary"),
        "prepare": step("echo prepare >>diary; sleep 600 & echo $! >pid"),
        "command": step("kill -0 $(cat pid) && echo run >>diary"),
        "check": step("echo wrong sum >&2; test {x} = 1"),
        "cleanup": step("kill -0 $(cat pid) && echo cleanup >>diary"),
    }
    adapter = opened(query_of(system | place, {"x": [1, 2]}))
    assert adapter.measure({"x": 1}).status == "ok"
    assert adapter.measure({"x": 2}).detail == "The `check` hook exited with status 1.\nwrong sum"
    assert (tmp_path / "diary").read_text().split() == ["setup", *["prepare", "run", "cleanup"] * 2]
    assert int((tmp_path / "pid").read_text()) not in survivors()


@pytest.mark.parametrize(
    ("prefix", "message"),
    [
        ("no-such-program", "no-such-program"),
        ("sh -c 'echo Permission denied >&2; exit 255'", r"(?s)status 255.*Permission denied"),
        ("sh -c '$0 </dev/null'", "docker exec -i"),
    ],
)
def test_a_prefix_that_does_not_work_says_why(opened, query_of, prefix, message):
    with pytest.raises(MeasurementError, match=message):
        opened(query_of({"prefix": prefix, "command": "true"}, {"x": [1]}))


def test_a_lost_connection_stops_the_campaign_and_blames_no_option(opened, query_of, tmp_path):
    (tmp_path / "knob").write_text("0\n")
    prefix = "env --default-signal=HUP sh -c 'echo $$ >pid; exec $0'"  # the tests may run under nohup
    system = {"prefix": prefix, "command": "true", "settings": {"x": {"file": "knob"}}}
    adapter = opened(query_of(system, {"x": [1]}))
    adapter.measure({"x": 1})
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGHUP)
    with pytest.raises(MeasurementError, match="ended with status"):
        adapter.measure({"x": 1})
    assert (tmp_path / "knob").read_text() == "0\n"
