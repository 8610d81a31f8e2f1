import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import unicorn

ROOT = Path(__file__).parents[2]
QUERY = """
system: {python: 'system.py:measure'}
options: {a: [1, 2, 3, 4], b: [x, y, z], c: {min: 1, max: 50}}
objectives: {t: minimize}
configurations: {slow: {a: 4, b: z}, fast: {a: 1, b: x}}
budget: %s
ask: [%s]
"""


def write(folder, budget="12", ask="minimize t", body="return {'t': c['a'] + len(c['b']) + c['c'] / 50}"):
    (folder / "system.py").write_text(f"import time\n\n\ndef measure(c):\n    {body}\n")
    (folder / "query.yaml").write_text(QUERY % (budget, ask))
    return folder / "query.yaml"


def test_run_writes_what_it_returns_and_ask_agrees(tmp_path):
    result = unicorn.run(write(tmp_path), tmp_path / "out")
    assert unicorn.load(tmp_path / "out") == result
    assert unicorn.ask(tmp_path / "out", "minimize t") == result.answers[0]


def test_resuming_measures_only_what_the_budget_adds(tmp_path):
    query, seen = write(tmp_path), []
    for trials in (8, 8, 14):
        result = unicorn.run(query, tmp_path / "out", trials=trials, on_progress=lambda p: seen.append(p.trial))
    assert seen == list(range(1, result.trials + 1))
    assert 8 < result.trials <= 14


def test_a_settled_campaign_stays_settled(tmp_path):
    query = write(tmp_path, "50", "why t at slow versus fast")
    first = unicorn.run(query, tmp_path / "out")
    assert first.trials < 15
    assert "settled" in first.stopped
    assert unicorn.run(query, tmp_path / "out") == first


def test_a_time_budget_stops_before_a_trial_that_would_overrun(tmp_path):
    result = unicorn.run(write(tmp_path, "{time: 0.3s}", body="time.sleep(0.2); return {'t': 1}"), tmp_path / "out")
    assert result.trials == 1
    assert "time budget" in result.stopped


def test_a_system_that_never_works_stops_early_and_shows_why(tmp_path):
    with pytest.raises(unicorn.MeasurementError, match=r"(?s)no trial of 10 .*no licence"):
        unicorn.run(write(tmp_path, "50", body="raise OSError('no licence')"), tmp_path / "out")


# The examples of the other ready systems need their programs, and run in tests/systems.
@pytest.mark.parametrize(
    "query", [*sorted(ROOT.glob("queries/sqlite*")), ROOT / "queries/gzip.yaml"], ids=lambda path: path.stem
)
def test_every_example_runs(query, tmp_path):
    assert len(unicorn.run(query, tmp_path, trials=5).answers) == len(unicorn.check(query).questions)


@pytest.mark.skipif(not shutil.which("gzip"), reason="needs gzip")
@pytest.mark.slow
def test_real_gzip_blames_the_level_alone(tmp_path):
    (answer,) = unicorn.run(ROOT / "queries" / "gzip.yaml", tmp_path).answers
    assert [cause.option for cause in answer.root_causes] == ["level"]


@pytest.mark.parametrize("trials", [("--trials", "36"), pytest.param((), marks=pytest.mark.slow)])
def test_the_demo_finds_the_missing_index(tmp_path, trials):
    command = [sys.executable, "-m", "unicorn", "demo", "--quiet", "--out", tmp_path, *trials]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "lookup_time -> latency" in printed
    fix, _, rank = unicorn.load(tmp_path).answers
    assert fix.fixed
    assert "index" in fix.changes
    assert "index" in [cause.option for cause in rank.causes]


def test_a_result_draws_itself_in_a_notebook(open_page):
    from report.samples import result_naming

    page = open_page(f"<!doctype html><meta charset=utf-8>{result_naming('<i>x')._repr_html_()}", charts=False)
    frame = page.frame_locator("iframe")
    assert "<i>x" in frame.locator("main").inner_text()
    assert frame.locator("section.answer").count() == len(result_naming("x").answers)
