"""Real runs of other tools, with one planted regression each, and with no flag or editing."""

import math
import os
import subprocess
import sys

import optuna
import pytest
from comparison.writing import outcome

import unicorn
from unicorn.drafts.command import Flags
from unicorn.drafts.table import draft_table

PYTEST_SOURCE = """
import os, time, pytest

@pytest.mark.parametrize("n", [1, 2])
def test_nap(benchmark, n):
    benchmark.pedantic(time.sleep, [float(os.environ["NAP"]) if n == 2 else 0.005], rounds=6)
"""
GO_SOURCE = """package nap

import ("fmt"; "os"; "testing"; "time")

func BenchmarkNap(b *testing.B) {
    nap, _ := time.ParseDuration(os.Getenv("NAP") + "s")
    for n, own := range []time.Duration{5 * time.Millisecond, nap} {
        b.Run(fmt.Sprintf("n=%d", n+1), func(b *testing.B) { time.Sleep(own) })
    }
}
"""
REAL_RUNS = {
    "pytest-benchmark": f"env -u PYTEST_XDIST_WORKER {sys.executable} -m pytest test_nap.py --benchmark-json $NAP.out",
    "go test": "go test -vet off -bench . -benchtime 1x -count 6 > $NAP.out",
    "hyperfine": "hyperfine -N -r6 -L n 1,2 'sh nap.sh {n}' --export-json $NAP.out",
}


def causes(path):
    query = path.with_name("query.yaml")
    query.write_text(draft_table(path, path.name, Flags()))
    return [cause.option for cause in unicorn.run(query, path.with_name("out")).answers[0].causes]


@pytest.mark.parametrize("tool", REAL_RUNS)
def test_a_real_run_shows_its_planted_regression(tmp_path, tool):
    sources = {"test_nap.py": PYTEST_SOURCE, "nap_test.go": GO_SOURCE, "go.mod": "module nap\n"}
    for name, source in (sources | {"nap.sh": "[ $1 = 1 ] && NAP=0.005; sleep $NAP"}).items():
        (tmp_path / name).write_text(source)
    for nap in ("0.005", "0.2"):
        subprocess.run(REAL_RUNS[tool], shell=True, cwd=tmp_path, env=os.environ | {"NAP": nap}, check=True)
    found = unicorn.compare(tmp_path / "0.005.out", tmp_path / "0.2.out")
    assert (outcome(found), found.objectives[0].worse[0].settings["n"]) == ("regressed", "2")
    assert causes(tmp_path / "0.2.out") == ["n"]


def test_a_real_optuna_study_shows_its_planted_cause(tmp_path):
    def cost(trial):
        threads, _ = trial.suggest_int("threads", 1, 8), trial.suggest_categorical("colour", [None, "red"])
        if trial.number == 5:
            raise optuna.TrialPruned
        return math.nan if trial.number == 3 else 100.0 * threads

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(cost, n_trials=25)
    study.trials_dataframe().to_csv(tmp_path / "trials.csv")
    assert causes(tmp_path / "trials.csv") == ["params_threads"]
    assert unicorn.trials(tmp_path / "out").status.value_counts().to_dict() == {"ok": 23, "failed": 1}
