"""Real workers: processes on this machine, and a Dask cluster whose hosts are three loopback addresses."""

import csv
import io
import logging
import os
import signal
import socket
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack

import pytest
from distributed import Client, LocalCluster
from waiting import eventually, processes_in

import unicorn
from unicorn.campaign.workers import cluster as dask_site
from unicorn.errors import InputError, MeasurementError
from unicorn.store.store import Store

USUAL, SLOW, OTHER = "127.0.0.1", "127.0.0.2", "127.0.0.3"
QUERY = """
system:
  command: sh run.sh {cache} {threads}
  setup: sh -c 'echo >> set_up; sleep 600 &'
options:
  cache: [1, 2, 4, 8]
  threads: [1, 2, 4]
  decoy: [a, b, c]
events: []
objectives: {latency: minimize}
configurations:
  slow: {cache: 1, threads: 1, decoy: a}
  fast: {cache: 8, threads: 4, decoy: c}
budget: 32
ask: [QUESTION]
"""
RUN = """
BEFORE
sleep 0.05
echo "{\\"latency\\": $(( (8000 / $1 + 4000 / $2 + $$ % 30) * ${SLOWDOWN:-1} ))}"
"""


def write(folder, before="", question="minimize latency"):
    (folder / "run.sh").write_text(RUN.replace("BEFORE", before))
    (folder / "query.yaml").write_text(QUERY.replace("QUESTION", question))
    return folder / "query.yaml"


def findings(result):
    return " ".join(disturbance.finding for disturbance in result.disturbances if disturbance.kind == "workers")


def lines(path):
    return len(path.read_text().splitlines()) if path.exists() else 0


@pytest.fixture(scope="module")
def cluster():
    """Its workers have no nanny, so one that is killed stays away. `join` starts any that are missing."""
    settings = {"host": USUAL, "dashboard_address": f"{USUAL}:0", "scheduler_kwargs": {"dashboard": False}}
    with ExitStack() as stack:
        scheduler = stack.enter_context(LocalCluster(n_workers=0, silence_logs=logging.CRITICAL, **settings))
        client, workers = stack.enter_context(Client(scheduler, set_as_default=False)), {}

        def join():
            for host in (host for host in (USUAL, SLOW, OTHER) if host not in workers or workers[host].poll()):
                arguments = [scheduler.scheduler_address, "--host", host, "--nthreads", "1", "--no-nanny"]
                arguments += ["--no-dashboard", "--dashboard-address", f"{host}:0"]
                workers[host] = subprocess.Popen(
                    [sys.executable, "-m", "distributed.cli.dask_worker", *arguments],
                    env=os.environ | {"SLOWDOWN": "3" if host == SLOW else "1", "HOST": host},
                    stderr=subprocess.DEVNULL,
                )
                stack.callback(workers[host].wait)
                stack.callback(workers[host].kill)
            client.wait_for_workers(3, timeout=120)
            return scheduler.scheduler_address, workers

        yield join


# No trial ends before every worker is set up, however slowly one starts.
AWAIT_THREE = 'while [ "$(wc -l < set_up)" -lt 3 ]; do sleep 0.05; done'


def test_local_workers_set_up_once_each_warn_and_leave_nothing(tmp_path):
    result = unicorn.run(write(tmp_path, AWAIT_THREE), tmp_path / "out", workers=3, trials=12)
    assert result.answers[0].configuration["cache"] > 1
    assert result.trials == 12
    assert lines(tmp_path / "set_up") == 3
    assert "disturb each other's timings" in findings(result)
    assert not processes_in(tmp_path)


def test_a_trial_that_takes_two_workers_down_has_failed_and_the_workers_come_back(tmp_path):
    executor = "$(cut -d' ' -f4 /proc/$PPID/stat)"  # the parent of the trial's supervisor
    query = write(tmp_path, f"[ $1$2 = 84 ] && kill -KILL {executor} && sleep 600", "why latency at slow versus fast")
    result = unicorn.run(query, tmp_path / "out", workers=2, trials=2)
    assert {t.config["cache"]: t.outcome.status for t in Store.read(tmp_path / "out").trials()} == {
        1: "ok",
        8: "failed",
    }
    assert "was lost" in findings(result)
    eventually(lambda: not processes_in(tmp_path))


def test_a_system_that_no_worker_can_set_up_is_an_error(tmp_path):
    query = write(tmp_path)
    query.write_text(query.read_text().replace("echo >> set_up", "echo no licence >&2; exit 3"))
    with pytest.raises(MeasurementError, match="no licence"):
        unicorn.run(query, tmp_path / "out", workers=2)


def test_two_workers_never_share_the_settings_of_one_machine(tmp_path):
    query = write(tmp_path, "[ $(cat knob) = $1 ] || exit 1")
    query.write_text(query.read_text().replace("options:", "  settings: {cache: {file: knob}}\noptions:"))
    (tmp_path / "knob").write_text("0")
    result = unicorn.run(query, tmp_path / "out", workers=3, trials=3)
    assert [trial.outcome.status for trial in Store.read(tmp_path / "out").trials()] == ["ok"] * 3
    assert "Only one worker was used" in findings(result)
    assert (tmp_path / "knob").read_text().strip() == "0"


@pytest.mark.slow
def test_a_time_budget_ends_a_campaign_of_workers(tmp_path):
    query = write(tmp_path, "sleep 0.5")
    query.write_text(query.read_text().replace("budget: 32", "budget: {trials: 32, time: 2s}"))
    result = unicorn.run(query, tmp_path / "out", workers=2)
    assert result.trials <= 10
    assert "time budget" in result.stopped


@pytest.mark.parametrize(
    ("where", "ending"), [("local", signal.SIGINT), pytest.param("dask", signal.SIGKILL, marks=pytest.mark.slow)]
)
def test_however_it_ends_no_process_is_left_and_it_resumes(tmp_path, request, where, ending):
    parallelism = {"workers": 3} if where == "local" else {"scheduler": request.getfixturevalue("cluster")()[0]}
    query = write(tmp_path, "echo >> runs; [ -e resumed ] || [ $(wc -l < runs) -le 4 ] || { echo >> hung; sleep 600; }")
    flags = [word for flag, value in parallelism.items() for word in (f"--{flag}", str(value))]
    command = [sys.executable, "-m", "unicorn", "run", query, "--out", tmp_path / "out", *flags]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, process_group=0
    ) as run:
        try:
            eventually(lambda: lines(tmp_path / "hung") == 3)
        finally:
            os.killpg(run.pid, ending)
        said = run.communicate()[1]
    eventually(lambda: not processes_in(tmp_path))
    assert ending == signal.SIGKILL or (run.returncode, said.split()[-2:]) == (130, flags)
    before = Store.read(tmp_path / "out").trials()
    assert len(before) == lines(tmp_path / "runs") - 3
    (tmp_path / "resumed").touch()
    assert unicorn.run(query, tmp_path / "out", trials=8, **parallelism).trials == 8
    assert Store.read(tmp_path / "out").trials()[: len(before)] == before


@pytest.mark.slow
def test_a_slow_host_blames_no_option(tmp_path, cluster):
    query = write(tmp_path, AWAIT_THREE, "why latency at slow versus fast, minimize latency")
    result = unicorn.run(query, tmp_path / "out", scheduler=cluster()[0])
    why, best = result.answers
    assert {cause.option: cause.share for cause in why.root_causes} == pytest.approx(
        {"cache": 0.7, "threads": 0.3}, abs=0.03
    )
    assert not [edge for edge in result.graph.edges if edge.source == "decoy"]
    assert (best.configuration["cache"], best.configuration["threads"], best.improved) == (8, 4, True)
    assert f"on {SLOW} latency was +" in findings(result)
    assert "disturb each other" not in findings(result)
    assert lines(tmp_path / "set_up") == 3
    assert not processes_in(tmp_path)

    unicorn.export(tmp_path / "out", exported := io.StringIO())
    rows = list(csv.DictReader(io.StringIO(exported.getvalue())))
    assert any(row["host"] == SLOW and row["purpose"] != "calibrate" for row in rows)
    assert all(float(row["latency"]) >= 6000 for row in rows if row["host"] == SLOW)  # stored as measured
    confirming = {(row["question"], row["host"]) for row in rows if row["purpose"] == "confirm"}
    assert set(Counter(question for question, _ in confirming).values()) == {1}
    assert unicorn.ask(tmp_path / "out", why.question).root_causes == why.root_causes


@pytest.mark.slow
def test_a_host_where_nothing_works_is_left_out(tmp_path, cluster):
    query = write(tmp_path, f'{AWAIT_THREE}; [ $HOST != {OTHER} ] || {{ sleep 0.5; echo "no disk" >&2; exit 1; }}')
    result = unicorn.run(query, tmp_path / "out", scheduler=cluster()[0])
    assert f"On {OTHER}, a configuration that works elsewhere kept failing" in findings(result)
    assert unicorn.ask(tmp_path / "out", "why failures").failures == 0


def test_a_lost_worker_costs_only_its_trial(tmp_path, cluster):
    address, workers = cluster()
    fatal = f"[ $HOST = {OTHER} ] && [ $1$2 != 11 ] && kill -KILL {workers[OTHER].pid} && sleep 600"
    result = unicorn.run(write(tmp_path, f"{AWAIT_THREE}; {fatal}"), tmp_path / "out", scheduler=address, trials=24)
    assert workers[OTHER].wait(60) == -signal.SIGKILL
    assert [trial.outcome.status for trial in Store.read(tmp_path / "out").trials()] == ["ok"] * 24
    assert result.answers[0].improved
    assert "was lost" in findings(result)
    eventually(lambda: not processes_in(tmp_path))


def test_a_scheduler_that_does_not_answer_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_site, "CONNECT_TIMEOUT_S", 0.3)
    with socket.socket() as deaf:
        deaf.bind((USUAL, 0))
        address = f"tcp://{USUAL}:{deaf.getsockname()[1]}"
        with pytest.raises(MeasurementError, match=f"No Dask scheduler answers at {address}"):
            unicorn.run(write(tmp_path), tmp_path / "out", scheduler=address)


@pytest.mark.parametrize(
    "parallelism", [{"workers": 0}, {"workers": 10**6}, {"scheduler": " "}, {"scheduler": "tcp://127.0.0.1:x"}]
)
def test_an_impossible_choice_of_workers_is_bad_input(tmp_path, parallelism):
    with pytest.raises(InputError):
        unicorn.run(write(tmp_path), tmp_path / "out", **parallelism)


LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_", "PYTHONHASHSEED")


@pytest.mark.parametrize("where", ["here", pytest.param("dask", marks=pytest.mark.slow)])
def test_a_trial_gets_the_users_limits_and_no_others(tmp_path, monkeypatch, where):
    own = {"MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "3", "PYTHONHASHSEED": "7"}
    for name in LIMITS:
        monkeypatch.setenv(name, own[name]) if name in own else monkeypatch.delenv(name, raising=False)
    query, scheduler = write(tmp_path, "env > seen"), None
    with ExitStack() as stack:
        if where == "dask":
            settings = {"host": USUAL, "dashboard_address": f"{USUAL}:0", "scheduler_kwargs": {"dashboard": False}}
            scheduler = stack.enter_context(LocalCluster(n_workers=0, **settings)).scheduler_address
            arguments = [scheduler, "--host", USUAL, "--nthreads", "1", "--no-dashboard"]
            arguments += ["--dashboard-address", f"{USUAL}:0"]
            nanny = subprocess.Popen([sys.executable, "-m", "distributed.cli.dask_worker", *arguments])
            stack.callback(nanny.wait)
            stack.callback(nanny.terminate)
        unicorn.run(query, tmp_path / "out", trials=1, scheduler=scheduler)
    seen = dict(line.partition("=")[::2] for line in (tmp_path / "seen").read_text().splitlines())
    assert {name: seen[name] for name in LIMITS if name in seen} == own
