"""Workloads that differ 10,000 times in scale, and that want different values of one option."""

import json
from contextlib import closing

import pytest
from planted import query_of
from query.writing import refusal
from rich.console import Console

import unicorn
from unicorn.campaign.adapters import open_adapter
from unicorn.query.loader import load_query, parse_question
from unicorn.report.markdown import render_markdown
from unicorn.report.text import summary

# Against the start, `large` has the best mean, 0.63, and the best sum. `medium` has the best worst case, 0.8.
BENCH = """
import random
noise = random.Random(0)
SCALE = {"point": 0.1, "scan": 1000}
BLOCK = {"point": {"start": 1, "small": 0.5, "medium": 0.8, "large": 1.6},
         "scan": {"start": 1, "small": 1.5, "medium": 0.8, "large": 0.25}}
def measure(options):
    workload = options["workload"]
    latency = SCALE[workload] * BLOCK[workload][options["block"]] * (0.75 if options["cache"] == "on" else 1)
    memory = 300 if workload == "scan" and options["block"] == "large" else 10
    return {"latency": latency * noise.lognormvariate(0, 0.01), "memory": memory}
"""
QUERY = """
system: {python: 'bench.py:measure'}
options: {block: [start, small, medium, large], cache: [off, on]}
workloads: [point, scan]
units: {latency: ms}
budget: 41
"""


def run(folder, rest):
    (folder / "bench.py").write_text(BENCH)
    (folder / "query.yaml").write_text(QUERY + rest)
    return unicorn.run(folder / "query.yaml", folder / "out")


def assert_gains(answer, **truth):
    gains = {each.workload: each.gain for each in answer.workloads}
    assert {name: gain.value for name, gain in gains.items()} == pytest.approx(truth, abs=0.04)
    assert all(gain.interval[0] < gain.value < gain.interval[1] < gain.value + 0.1 for gain in gains.values())


def test_by_mean_the_small_workload_counts_alike_and_its_loss_is_shown(tmp_path):
    result = run(tmp_path, "ask: minimize latency")
    [answer] = result.answers
    assert (answer.configuration, answer.improved) == ({"block": "large", "cache": "on"}, True)
    assert answer.before.readings["latency"].value == pytest.approx(10, rel=0.03)
    assert_gains(answer, point=-0.2, scan=0.8125)
    assert "latency is surely worse on the workload point" in answer.caveats[0]
    assert result.trials <= 20
    assert result.stopped.endswith("A trial is 2 runs, one for each workload.")
    written = json.loads((tmp_path / "out/result.json").read_text())["answers"][0]
    assert written["conflicts"] == [
        {"option": "block", "reading": "latency", "best": {"point": "small", "scan": "large"}}
    ]
    query, console = load_query(tmp_path / "query.yaml"), Console(width=200, record=True)
    console.print(summary(result, query, most_lines=24))
    for shown in (
        console.export_text(),
        render_markdown(result, query, []),
        (tmp_path / "out/report.html").read_text(),
    ):
        assert "latency is best at small for point, and at large for scan" in shown
        assert "The gain on each workload" in shown
        assert f"{answer.workloads[1].gain.value:.0%} (" in shown


def test_by_worst_case_no_workload_is_given_up(tmp_path):
    [answer] = run(tmp_path, "combine: worst\nask: minimize latency").answers
    assert (answer.configuration, answer.improved) == ({"block": "medium", "cache": "on"}, True)
    assert answer.after.readings["latency"].value == pytest.approx(6, rel=0.03)
    assert_gains(answer, point=0.4, scan=0.4)


@pytest.mark.slow
def test_a_limit_holds_for_each_workload(tmp_path):
    """The mean memory of `large` is 155."""
    [answer] = run(tmp_path, "ask: minimize latency subject to memory < 200").answers
    assert answer.configuration == {"block": "medium", "cache": "on"}


def test_each_command_is_run_and_the_parts_of_wall_time_add_up(tmp_path, monkeypatch):
    monkeypatch.setenv("ROWS", "7")
    (tmp_path / "query.yaml").write_text("""
workloads:
  reads: [echo, '{"rows": {n}}']
  writes: [sh, -c, 'test $1 = 1 && sleep 0.05 && echo "{\\"rows\\": $2}"', sh, '{n}', '${ROWS}']
options: {n: [1, 2]}
ask: minimize wall_time""")
    with closing(open_adapter(load_query(tmp_path / "query.yaml"))) as adapter:
        readings, failed = adapter.measure({"n": 1}).readings, adapter.measure({"n": 2})
    assert (readings["rows:reads"], readings["rows:writes"], readings["rows"]) == (1, 7, 4)
    assert readings["wall_time"] ** 2 == pytest.approx(readings["wall_time:reads"] * readings["wall_time:writes"])
    parts = ("running_time", "core_wait_time", "io_wait_time", "sleep_time")
    assert sum(readings[part] for part in parts) == pytest.approx(readings["wall_time"])
    assert failed.detail.startswith("In the workload `writes`: The command exited with status 1")


def test_a_later_question_has_its_limit_for_each_workload_in_its_unit():
    query = query_of("options: {n: [1, 2]}\nworkloads: [a, b]\nunits: {size: B}\nask: minimize latency")
    limits = parse_question("minimize latency subject to size < 1kB and size:a < 0.5kB", query).limits
    assert [(limit.name, limit.value) for limit in limits] == [("size:a", 1000), ("size:b", 1000), ("size:a", 500)]


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ({"workloads": "[a]"}, "at least two"),
        ({"workloads": "[a, a]"}, "listed twice"),
        ({"workloads": "{a: run, b: walk}"}, "runs no command"),
        ({"workloads": "{a: run, b: walk}", "system": "{command: go}"}, "leave this one out"),
        ({"workloads": "{a: run, b: }", "system": None}, "workloads.b: `command` is missing"),
        ({"workloads": "[a, b]", "system": "{table: runs.csv}"}, "need a command"),
        ({"workloads": "[a, b]", "options": "{workload: [1, 2]}"}, "no option can be called"),
        ({"workloads": "[a, b]", "budget": "1"}, "allows none"),
        ({"workloads": "[a, b]", "combine": "median"}, "`mean` or `worst`"),
        ({"combine": "worst"}, "List them"),
        (
            {
                "workloads": "[a, b]",
                "combine": "worst case",
                "configurations": "{slow: {threads: 4}}",
                "ask": "[minimize latency, minimize latency from slow]",
            },
            "relative to the defaults",
        ),
    ],
)
def test_bad_workloads_are_refused(blocks, message):
    assert message in refusal(**blocks)
