"""Other tools' results as tables. google-benchmark.json is the output of Google Benchmark 1.7 for a small program."""

import json
import subprocess
from pathlib import Path

import optuna
import pytest

import unicorn
from unicorn.data.tables.reading import read_table
from unicorn.drafts.command import Flags
from unicorn.drafts.table import draft_table


def column(table, name):
    return table.columns[table.require(name)].to_pylist()


def hyperfine(folder, *arguments):
    subprocess.run(["hyperfine", "-N", "-i", "--export-json", "runs.json", *arguments], cwd=folder, check=True)
    return folder / "runs.json"


def answers(path):
    query = path.with_name("query.yaml")
    query.write_text(draft_table(path, path.name, Flags()))
    return unicorn.run(query, path.with_name("out")).answers


def test_real_hyperfine_output_gives_a_ranking_of_causes(tmp_path):
    path = hyperfine(tmp_path, "-r4", "-L", "nap", "0.01,0.15", "-L", "decoy", "a,b,c", "env X={decoy} sleep {nap}")
    first, *others = answers(path)[0].causes
    assert (first.option, first.effect) == ("nap", pytest.approx(0.14, abs=0.05))
    assert all(cause.effect < 0.2 * first.effect for cause in others)


def test_hyperfine_commands_are_an_option_and_a_bad_exit_is_a_failure(tmp_path):
    table = read_table(hyperfine(tmp_path, "-r2", "-L", "n", "1,2", "true {n}", "false {n}"))
    assert table.roles.options == ("command", "n")
    assert set(zip(column(table, "command"), column(table, "n"), column(table, "status"), strict=True)) == {
        (command, n, status) for command, status in (("true 1", "ok"), ("false 1", "failed")) for n in "12"
    }
    assert len(table) == 8


def test_google_benchmark_gives_its_runs_in_seconds_without_its_aggregates():
    path = Path(__file__).with_name("formats") / "google-benchmark.json"
    table, entries = read_table(path), {entry["name"]: entry for entry in json.loads(path.read_text())["benchmarks"]}
    options = ("benchmark", "arg0", "size", "threads")
    assert set(table.roles.options) == set(options)
    assert list(zip(*(column(table, name) for name in (*options, "status")), strict=True)) == [
        *[("BM_copy", "1024", None, "1", "ok")] * 2,
        *[("BM_copy", "65536", None, "1", "ok")] * 2,
        ("BM_fill", None, "65536", "2", "ok"),
        ("BM_broken", None, None, "1", "failed"),
        ("BM_fill", None, "1024", "1", "ok"),  # its repeats were not reported, so their mean stands in
    ]
    in_microseconds = entries["BM_fill/size:65536/real_time/threads:2"]["real_time"]
    assert column(table, "wall_time")[4] == pytest.approx(in_microseconds / 1e6)
    assert "bytes_per_second" in table.names


def test_an_optuna_study_is_read_and_left_as_it_was(tmp_path):
    def score(trial):
        threads, _ = trial.suggest_int("threads", 1, 8), trial.suggest_categorical("colour", [None, "red"])
        return float("nan") if trial.number == 3 else 100.0 * threads

    study = optuna.create_study(
        storage=f"sqlite:///{tmp_path}/s.db", direction="maximize", sampler=optuna.samplers.RandomSampler(0)
    )
    study.optimize(score, n_trials=25)
    path = (tmp_path / "s.db").rename(tmp_path / "my 100%25 study?.db")
    content = path.read_bytes()
    assert [(cause.option, cause.best) for cause in answers(path)[0].causes] == [("threads", 8)]
    assert list(unicorn.trials(tmp_path / "out").status).count("failed") == 1
    assert path.read_bytes() == content


def test_one_of_several_studies_must_be_named(tmp_path):
    for name, value in (("first", 1.0), ("second", 2.0)):
        study = optuna.create_study(storage=f"sqlite:///{tmp_path}/s.db", study_name=name)
        study.optimize(lambda trial, value=value: value + 0 * trial.suggest_float("x", 0, 1), n_trials=1)
    with pytest.raises(unicorn.InputError, match=r"2 studies.*`study`"):
        read_table(tmp_path / "s.db")
    assert column(read_table(tmp_path / "s.db", study="second"), "value") == [2.0]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.json", '{"results": [{"command": "x"}]}', "as hyperfine writes it .results.0.times"),
        ("a.json", '{"benchmarks": [{"name": "x", "time_unit": "days"}]}', "as Google Benchmark writes it"),
        ("a.json", '{"results": [\n{"command": ', "line 2: this is not valid JSON"),
        ("a.json", '{"results": []}', "is empty"),
        ("a.json", "[1]", "item 1: each run must be a JSON object"),
        ("a.db", "not a database, though long enough to have a header of one", "is not a study"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(tmp_path, name, content, words):
    (tmp_path / name).write_text(content)
    with pytest.raises(unicorn.InputError, match=words):
        read_table(tmp_path / name)
