"""`run` and `demo`, and the commands that read what they stored."""

import csv
import json
import os
import pty
import shlex
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from cli.running import COMMAND, ENVIRONMENT, QUERY, unicorn, write_system

OUT = "unicorn-out/query"


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    folder = tmp_path_factory.mktemp("campaign")
    write_system(folder)
    ran = unicorn(folder, "run", "query.yaml")
    assert ran.returncode == 0, ran.stderr
    return folder, ran


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def stored(folder):
    return json.loads((folder / OUT / "result.json").read_text())


def test_run_prints_answers_on_standard_output_and_progress_on_standard_error(campaign):
    folder, ran = campaign
    assert "the one cause that stands out is cache" in ran.stdout
    assert "cache  0 -> 1" in ran.stdout
    assert ran.stdout.endswith(f"Report: {OUT}/report.html\n")
    assert (folder / OUT / "report.html").is_file()
    lines = [line for line in ran.stderr.splitlines() if line.startswith("trial")]
    assert len(lines) == stored(folder)["trials"]
    assert "latency 100 ms" in lines[0]
    assert "\x1b" not in ran.stdout + ran.stderr


def test_ask_answers_in_words_with_units(campaign):
    ran = unicorn(campaign[0], "ask", OUT, "why latency at slow versus fast")
    assert (ran.returncode, ran.stderr) == (0, "")
    assert "latency is higher at slow than at fast" in ran.stdout
    assert "100 ms" in ran.stdout


def test_ask_answers_in_json(campaign):
    answer = json.loads(unicorn(campaign[0], "ask", OUT, "why latency at slow versus fast", "--json").stdout)
    assert [cause["option"] for cause in answer["root_causes"]] == ["cache"]
    assert answer.keys() == stored(campaign[0])["answers"][0].keys()


def test_export_prints_every_trial(campaign):
    rows = list(csv.DictReader(unicorn(campaign[0], "export", OUT).stdout.splitlines()))
    assert len(rows) == stored(campaign[0])["trials"]
    assert (rows[0]["status"], rows[0]["cache"], float(rows[0]["latency"])) == ("ok", "0", 100)


@pytest.mark.parametrize("arguments", [("export", OUT), ("check", "query.yaml")])
def test_a_closed_pipe_is_quiet(campaign, closed_pipe, arguments):
    ran = unicorn(campaign[0], *arguments, stdout=closed_pipe)
    assert (ran.returncode, ran.stderr) == (0, "")


def test_a_full_disk_is_an_error_without_a_traceback(campaign):
    with Path("/dev/full").open("w") as full:
        ran = unicorn(campaign[0], "export", OUT, stdout=full)
    assert (ran.returncode, ran.stderr) == (1, "error: cannot write the output: No space left on device\n")


@pytest.mark.slow
def test_a_campaign_outlives_the_reader_of_its_progress(tmp_path, closed_pipe):
    write_system(tmp_path)
    ran = unicorn(tmp_path, "run", "query.yaml", "--trials", "3", stdout=closed_pipe, stderr=closed_pipe)
    assert ran.returncode == 0
    assert stored(tmp_path)["trials"] == 3


def test_quiet_prints_only_the_summary_and_no_fix_is_still_an_answer(tmp_path):
    write_system(tmp_path, query=QUERY.replace("20ms", "1ms"))
    ran = unicorn(tmp_path, "run", "query.yaml", "--quiet", "--trials", "6")
    assert (ran.returncode, ran.stderr) == (0, "")
    assert "No fix was found for slow." in ran.stdout


def test_a_system_that_never_works_shows_why_and_exits_with_1(tmp_path):
    write_system(tmp_path, r"raise RuntimeError('[red]no licence\x1b[2J')")
    ran = unicorn(tmp_path, "run", "query.yaml")
    assert (ran.returncode, ran.stdout) == (1, "")
    progress, _, error = ran.stderr.partition("\nerror: ")
    assert progress.count("is the first that went wrong (failed)") == 1
    assert r"[red]no licence\x1b[2J" in progress
    assert error
    assert "\x1b" not in ran.stderr


def test_a_terminal_gets_one_live_line(tmp_path):
    write_system(tmp_path)
    screen, terminal = pty.openpty()
    command = [*COMMAND, "run", "query.yaml", "--trials", "4"]
    with subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        drawn = b""
        with suppress(OSError):  # how a terminal says that its last writer has gone
            while chunk := os.read(screen, 4096):
                drawn += chunk
        os.close(screen)
        assert b"Report:" in process.stdout.read()
    assert sum(b"trial " in line for line in drawn.split(b"\n")) <= 3  # itself, and redrawn under each question
    assert b"trial 4/4" in drawn
    assert drawn.rindex(b"\x1b[?25h") > drawn.rindex(b"\x1b[?25l")  # the cursor is back


def test_an_interrupt_gives_the_answers_so_far_and_a_command_that_resumes(tmp_path):
    hang = tmp_path / "hang"
    hang.touch()
    write_system(tmp_path, f"import os, time; options['cache'] and os.path.exists({str(hang)!r}) and time.sleep(100)")
    command = [*COMMAND, "run", "query.yaml", "--out", "my out", "--trials", "5"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT, text=True, **pipes) as process:
        next(line for line in process.stderr if line.startswith("trial"))
        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "why latency at slow versus fast" in stdout
    assert "Traceback" not in stderr
    resume = stderr.splitlines()[-1].strip()
    assert resume == "unicorn run query.yaml --out 'my out' --trials 5"

    hang.unlink()
    resumed = unicorn(tmp_path, *shlex.split(resume)[1:])
    assert resumed.returncode == 0
    assert "trial 1/5" not in resumed.stderr
    assert "trial 5/5" in resumed.stderr


@pytest.mark.slow
def test_a_repeated_demo_takes_a_new_folder_and_deletes_nothing(tmp_path):
    earlier = tmp_path / "unicorn-out/demo/result.json"
    earlier.parent.mkdir(parents=True)
    earlier.write_text("earlier")
    ran = unicorn(tmp_path, "demo", "--trials", "1")
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.endswith("Report: unicorn-out/demo-2/report.html\n")
    assert earlier.read_text() == "earlier"
