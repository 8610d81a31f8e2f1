"""Drift among runs that were made in order, as hyperfine makes them."""

import json

import numpy as np
import pandas as pd
import pytest

import unicorn
from unicorn.data.tables.runs import read_runs
from unicorn.drafts.command import Flags
from unicorn.drafts.table import draft_table
from unicorn.model.drift import LEAST_SHIFT
from unicorn.model.trend import drift_within_repeats
from unicorn.query.loader import load_query

RUN = np.arange(60)
COMMAND, REPEAT = np.divmod(RUN, 20)
RISE = 1 + 0.25 * RUN / 59
B_IS_SLOWER = 1 + 0.3 * (COMMAND == 1)


def hyperfine(folder, means, seed=0):
    times = (means * np.random.default_rng(seed).normal(1, 0.01, 60)).reshape(3, 20).tolist()
    results = [
        {"command": f"app {f}", "times": t, "parameters": {"flag": f}} for f, t in zip("abc", times, strict=True)
    ]
    (folder / "hf.json").write_text(json.dumps({"results": results}))
    (folder / "q.yaml").write_text(draft_table(folder / "hf.json", "hf.json", Flags()))
    return folder / "q.yaml"


@pytest.mark.parametrize(
    ("means", "shape"),
    [
        (RISE, "slope"),
        (1 / RISE, "slope"),
        (RISE * B_IS_SLOWER, "slope"),
        (RISE * (1 - 0.08 * (COMMAND == 1)), "slope"),  # which hides that b is faster than a
        (1 + 0.2 * (RUN >= 30), "step"),
        (np.ones(60), None),
        (B_IS_SLOWER, None),
        (1 + 0.1 * COMMAND, None),
        (1 + 0.1 * np.exp(-REPEAT / 5), None),  # each command warms up
        (B_IS_SLOWER * (1 + 0.1 * np.exp(-REPEAT / 3)), None),
        (1 + 0.01 * REPEAT * (COMMAND == 1), None),  # one command leaks
    ],
)
def test_only_a_change_in_the_machine_is_drift(tmp_path, means, shape):
    for seed in range(3):
        dataset, _ = read_runs(tmp_path / "hf.json", load_query(hyperfine(tmp_path, means, seed)))
        drift = drift_within_repeats(dataset, LEAST_SHIFT)
        assert (drift and ("slope" if drift.first_after is None else "step")) == shape


def test_drift_is_not_blamed_on_an_option(tmp_path):
    result = unicorn.run(hyperfine(tmp_path, RISE), tmp_path / "out")
    assert (result.answers[0].causes, result.notes) == ((), ())
    assert [disturbance.kind for disturbance in result.disturbances] == ["drift"]
    assert unicorn.ask(tmp_path / "out", "rank causes of wall_time") == result.answers[0]


def test_a_real_difference_is_found_beside_drift(tmp_path):
    [cause] = unicorn.run(hyperfine(tmp_path, RISE * B_IS_SLOWER), tmp_path / "out").answers[0].causes
    assert (cause.option, cause.best in "ac") == ("flag", True)
    assert cause.effect == pytest.approx(0.3 * RISE[-1] * 2 / 3, rel=0.1)  # two of the three pairs hold b


def test_rows_are_in_order_only_if_their_times_rise(tmp_path):
    frame = pd.DataFrame({"at": pd.date_range("2024-03-01", periods=60, freq="min"), "x": COMMAND, "time": 1 / RISE})
    (tmp_path / "q.yaml").write_text("system: {table: runs.csv}\noptions: [x]\nobjectives: {time: minimize}")
    for rows, numbered in ((frame, 60), (frame.sort_values("time"), 0), (frame.drop(columns="at"), 0)):
        rows.to_csv(tmp_path / "runs.csv")
        assert len(read_runs(tmp_path / "runs.csv", load_query(tmp_path / "q.yaml"))[0].numbers) == numbered
