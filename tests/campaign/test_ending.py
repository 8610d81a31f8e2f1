"""A time budget or a signal ends a campaign, and everything is put back."""

import json
import os
import pty
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from waiting import eventually

import unicorn
from unicorn.campaign import clock
from unicorn.campaign.adapters import open_adapter
from unicorn.campaign.loop import Request
from unicorn.campaign.trial_log import TrialLog
from unicorn.campaign.workers.executor import InlineExecutor, Run, SubprocessExecutor
from unicorn.data.loading import load_dataset
from unicorn.measure.adapter import Outcome
from unicorn.store.store import Store

COMMAND = {"command": "sh run.sh {n}", "cleanup": "sh clean.sh"}
SERVICE = {"start": "sh -c 'touch up; sleep 600'", "ready": "test -f up", "stop": "rm up"}
SERVED = COMMAND | {"service": SERVICE, "settings": {"n": {"file": "knob"}}}
SYSTEMS = {
    "command": COMMAND,
    "hook": COMMAND | {"command": "echo {n}", "prepare": "sh run.sh {n}"},
    "python": {"python": "f.py:f"},
    "service": SERVED,
    "prefix": SERVED | {"prefix": "env"},
}


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def write(folder, system, values="a, hang, c", budget="20", cleanup=""):
    (folder / "run.sh").write_text("[ $1 = hang ] && touch hanging && sleep 600; echo '{\"t\": 1}'")
    (folder / "clean.sh").write_text(f"{cleanup}\ntouch cleaned")
    (folder / "f.py").write_text("import time\ndef f(c):\n    time.sleep(600 * (c['n'] == 'hang'))")
    (folder / "knob").write_text("original\n")
    text = f"system: {json.dumps(system)}\noptions: {{n: [{values}]}}\nevents: []\nbudget: {budget}\n"
    (folder / "q.yaml").write_text(text + "search: {cut_trials: false}\nask: minimize wall_time\n")
    return folder / "q.yaml"


def is_put_back(folder):
    return (folder / "knob").read_text() == "original\n" and not (folder / "up").exists()


@pytest.mark.parametrize(
    ("kind", "place"), [*((kind, InlineExecutor) for kind in SYSTEMS), ("command", SubprocessExecutor)]
)
def test_a_limit_ends_a_trial_and_the_next_one_works(tmp_path, kind, place):
    with closing(place()) as executor:
        executor.open(unicorn.check(write(tmp_path, SYSTEMS[kind])))
        assert executor.measure({"n": "a"}, 60).outcome.status == "ok"
        (tmp_path / "cleaned").unlink(missing_ok=True)
        run = executor.measure({"n": "hang"}, 2 if "service" in SYSTEMS[kind] else 0.3)
        assert (run.outcome.status, run.was_overdue) == ("timeout", True)
        assert (tmp_path / "cleaned").exists() == (kind != "python")
        assert executor.measure({"n": "c"}, 60).outcome.status == "ok"
    assert is_put_back(tmp_path)


@pytest.mark.parametrize(
    ("values", "workers"), [("a, hang", None), pytest.param("hang, a", None, marks=pytest.mark.slow), ("a, hang", 2)]
)
def test_a_time_budget_ends_a_hang_with_an_answer(tmp_path, values, workers):
    query = write(tmp_path, COMMAND, values, "{time: 2s}")
    with ThreadPoolExecutor() as thread:  # where no signal can interrupt it
        result = thread.submit(unicorn.run, query, tmp_path / "out", workers=workers).result()
    assert result.answers[0].configuration == {"n": "a"}
    trials = Store.read(tmp_path / "out").trials()
    assert {trial.outcome.status for trial in trials if trial.config["n"] == "hang"} == {"timeout"}


@pytest.mark.parametrize(("cut_after_s", "learned"), [(5, ["ok"]), (9, ["ok", "timeout"])])
def test_only_a_trial_far_longer_than_the_others_is_blamed(tmp_path, cut_after_s, learned):
    query = unicorn.check(write(tmp_path, COMMAND, budget="{time: 60s}"))
    with Store.open(tmp_path / "out", query) as store:
        trial_log = TrialLog(query, store, None)
        trial_log.keep(Request({"n": "a"}, "start", ""), Run(Outcome("ok", {"wall_time": 2}), 0, 2))
        trial_log.keep(Request({"n": "c"}, "search", ""), Run(Outcome("timeout"), 0, cut_after_s, was_overdue=True))
        assert load_dataset(store).status.tolist() == learned
        assert clock.Clock(query.budget, trial_log.trials).limit_s() == (60 - 2 - cut_after_s) / 2


def start(folder, *flags, launcher=(), **streams):
    arguments = [*launcher, sys.executable, "-m", "unicorn", "run", "q.yaml", *flags]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen(arguments, cwd=folder, **quiet | streams)


@pytest.mark.parametrize(("system", "flags"), [(COMMAND, ()), (SERVED, ("--workers", "2"))], ids=["alone", "workers"])
def test_term_cleans_up_whatever_signals_follow(tmp_path, system, flags):
    write(tmp_path, system, "hang, a", cleanup="touch cleaning; sleep 0.5")
    with start(tmp_path, *flags, process_group=0) as campaign:
        eventually((tmp_path / "hanging").exists, within_s=90)
        os.killpg(campaign.pid, signal.SIGTERM)
        eventually((tmp_path / "cleaning").exists, within_s=90)
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            campaign.send_signal(number)
    assert campaign.returncode == 128 + signal.SIGTERM
    assert (tmp_path / "cleaned").exists()
    assert is_put_back(tmp_path)


def test_a_closed_terminal_cleans_up(tmp_path):
    write(tmp_path, SERVED, "hang, a")
    ours, theirs = pty.openpty()
    launcher = ("env", "--default-signal=HUP", "TERM=xterm", "setsid", "--ctty")
    with start(tmp_path, launcher=launcher, stdin=theirs, stdout=theirs, stderr=theirs) as campaign:
        os.close(theirs)
        eventually((tmp_path / "hanging").exists, within_s=90)
        os.close(ours)
    assert campaign.returncode == 128 + signal.SIGHUP
    assert (tmp_path / "cleaned").exists()
    assert is_put_back(tmp_path)


def test_an_ignored_hup_stays_ignored_and_term_exits_a_program(tmp_path):
    def signal_self(progress):
        signal.raise_signal(signal.SIGHUP if progress.trial == 1 else signal.SIGTERM)

    earlier = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with pytest.raises(SystemExit) as ending:
            unicorn.run(write(tmp_path, COMMAND, "a, c"), tmp_path / "out", on_progress=signal_self)
    finally:
        signal.signal(signal.SIGHUP, earlier)
    assert (ending.value.code, unicorn.load(tmp_path / "out").trials) == (128 + signal.SIGTERM, 2)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


KILLED = """
import os, sys, unicorn
from unicorn.campaign.adapters import open_adapter
adapter = open_adapter(unicorn.check("q.yaml"))
adapter.measure({"n": "c"})
if sys.argv[1] == "with its shell":
    for child in open(f"/proc/self/task/{os.getpid()}/children").read().split():
        os.kill(int(child), 9)
os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize("how", ["alone", "with its shell"])
def test_a_resume_straight_after_a_kill_knows_the_original_setting(tmp_path, how):
    slow = {"get": "cat knob", "set": ["sh", "-c", "sleep 0.3; echo {n} > knob"]}
    query = unicorn.check(write(tmp_path, COMMAND | {"settings": {"n": slow}}))
    subprocess.run([sys.executable, "-c", KILLED, how], cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)})
    with closing(open_adapter(query)) as adapter:
        assert adapter.measure({"n": "a"}).status == "ok"
        assert (tmp_path / "knob").read_text() == "a\n"
    assert is_put_back(tmp_path)


@pytest.mark.parametrize("kind", ["command", "service"])
def test_a_limit_lets_a_cleanup_under_way_finish(tmp_path, kind):
    with closing(InlineExecutor()) as executor:
        executor.open(unicorn.check(write(tmp_path, SYSTEMS[kind], cleanup="[ -f slow ] && sleep 1.2")))
        executor.measure({"n": "a"}, None)
        (tmp_path / "cleaned").rename(tmp_path / "slow")
        assert executor.measure({"n": "a"}, 1).was_overdue
        assert (tmp_path / "cleaned").exists()
