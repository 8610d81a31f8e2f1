"""`suggest` and `tell`, each in a process of its own."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from cli.running import ENVIRONMENT, unicorn
from planted import SERVER, server

from unicorn import load, suggest, trials


def test_tell_imports_no_heavy_library_and_refuses_with_status_2(tmp_path):
    (tmp_path / "query.yaml").write_text("system: {manual: true}" + SERVER + "units: {latency: ms}")
    suggest(tmp_path / "query.yaml", tmp_path / "out")
    twice = unicorn(tmp_path, "tell", "out", "1", "latency=1", "latency=2")
    assert (twice.returncode, "'latency' is given twice" in twice.stderr) == (2, True)
    ran = unicorn(tmp_path, "tell", "out", "1", "latency=1.5s", env=ENVIRONMENT | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert (ran.returncode, ran.stdout) == (0, "Trial 1: latency=1500ms\n")
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "pandas", "networkx", "jinja2"}


@pytest.mark.slow
def test_processes_in_batches_and_out_of_order_find_the_planted_answer(tmp_path):
    (tmp_path / "query.yaml").write_text(
        "system: {manual: true}" + SERVER + "budget: 30\nask: minimize latency from slow"
    )
    measure, shuffle, told = server(0.03), random.Random(0).shuffle, {}

    def run(*arguments):
        ran = unicorn(tmp_path, *arguments)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    def batch(_=None):
        return json.loads(run("suggest", "query.yaml", "--out", "out", "--count", "4", "--json"))

    def tell(each):
        words = [f"{name}={value!r}" for name, value in told[each["trial"]].items()]
        run("tell", "out", str(each["trial"]), *(words or ["--status", "failed"]))

    with ThreadPoolExecutor(6) as pool:
        out = [each for some in pool.map(batch, range(3)) for each in some]  # on a folder that does not exist yet
        assert sorted(each["trial"] for each in out) == list(range(1, 13))
        assert len({str(each["configuration"]) for each in out}) == 12
        assert run("suggest", "query.yaml", "--out", "out", "--pending").startswith("1 cache=8 threads=1 codec=gzip ")
        while out:
            shuffle(out)
            for each in out:
                assert each.keys() == {"trial", "configuration"}
                told[each["trial"]] = {} if each["configuration"]["retries"] > 17 else measure(each["configuration"])
            *_, out = [job.result() for job in [*(pool.submit(tell, each) for each in out), pool.submit(batch)]]
            out = out or batch()

    [answer], runs = load(tmp_path / "out").answers, trials(tmp_path / "out")
    assert (answer.improved, answer.basis) == (True, "measured")
    assert server(0)(answer.configuration)["latency"] < 22  # 156 at the start, and 16.6 at best
    assert runs.latency.dropna().tolist() == pytest.approx([told[n]["latency"] for n in sorted(told) if told[n]])
    assert (runs.status == "failed").sum() == list(told.values()).count({}) > 0
    ranked = json.loads(run("ask", "out", "rank causes of latency", "--json"))
    assert [cause["option"] for cause in ranked["causes"][:2]] == ["cache", "threads"]
