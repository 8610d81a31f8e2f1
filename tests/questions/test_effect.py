from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from model.confounded import coin
from planted import SERVER, investigate, query_of, server

import unicorn
from unicorn.data.dataset import Dataset
from unicorn.errors import InputError
from unicorn.graph.structure import Structure
from unicorn.query.loader import parse_query
from unicorn.query.systems import TableSystem
from unicorn.questions.effect import answer as effect
from unicorn.questions.evidence import Evidence

LOG = """
options: {cache: [off, on], banner: [0, 1], threads: [4, 1, 2, 16]}
context: [load, host]
events: [misses]
objectives: {latency: minimize}
"""
CAUSES = "load -> cache, load -> misses, cache -> misses, misses -> latency, threads -> latency, host -> latency"
KNOWN = f"knowledge: {{complete: true, causes: [{CAUSES}]}}\n"


def log(rows=1500):
    """The cache saves 200 misses, so 10 of latency, but is on under load."""
    rng = np.random.default_rng(1)
    load, threads, host = rng.normal(500, 100, rows), rng.choice([1, 2, 4], rows), rng.choice(["a", "b", "c"], rows)
    cache = coin(rng, (load - 500) / 100)
    misses = 2 * load - 200 * cache + rng.normal(0, 150, rows)
    latency = misses / 20 + 40 / threads + 9 * (host == "b") + rng.normal(0, 2, rows)
    options = {"cache": np.where(cache, "on", "off"), "banner": rng.integers(2, size=rows), "threads": threads}
    return options | {"load": load, "host": host, "misses": misses, "latency": latency}


def ask(folder, table, setup, *questions):
    pd.DataFrame(table).to_csv(folder / "runs.csv", index=False)
    (folder / "query.yaml").write_text(f"system: {{table: runs.csv}}\n{setup}\nask: {list(questions)}")
    return unicorn.run(folder / "query.yaml", folder / "out").answers


def says(answer, words):
    return any(words in caveat for caveat in answer.caveats)


def is_near(answer, truth, width):
    low, high = answer.interval
    return abs(answer.value - truth) < 0.75 * (high - low) < 0.75 * width


def test_each_kind_of_question_is_answered_from_a_confounded_log(tmp_path):
    truths = {
        "effect of cache on latency": (-10, 3),
        "effect of threads on latency from 1 to 4": (-30, 3),
        "effect of host on latency from a to b": (9, 3),
        "E(latency | do(cache = on, threads = 2))": (63, 3),
        "E(latency | do(misses = 800, threads = 4), host == b)": (59, 2),
        "E(misses | do(cache = off), load > 500)": (1159.6, 70),
        "E(misses | do(cache = on), load == 600)": (1000, 70),
        "E(latency | threads == 1, host == c)": (85, 5),
        "P(latency < 62 | do(misses = 1000, threads = 4), host != b)": (0.841, 0.25),
    }
    for answer in ask(tmp_path, log(), LOG + KNOWN, *truths):
        assert is_near(answer, *truths[answer.question]), answer
        assert (answer.identifiable, answer.basis) == (True, "estimated")
        assert not says(answer, "hidden cause")


@pytest.mark.slow
def test_default_levels(tmp_path):
    table = log()
    questions = [f"effect of {cause} on latency" for cause in ("cache", "threads", "misses")]
    cache, threads, misses = ask(tmp_path, table, LOG + KNOWN, *questions)
    assert (cache.levels, threads.levels) == (("off", "on"), (4, 16))
    assert says(threads, "threads = 16 lies outside the runs (1 to 4)")
    assert threads.value is None
    assert misses.levels == pytest.approx(np.quantile(table["misses"], [0.1, 0.9]), rel=0.01)
    assert is_near(misses, np.diff(misses.levels)[0] / 20, 4)


@pytest.mark.slow
def test_only_a_given_graph_makes_an_effect_exactly_zero(tmp_path):
    (given,) = ask(tmp_path, log(), LOG + KNOWN, "effect of banner on latency")
    assert given.interval == (0, 0)
    (tmp_path / "learned").mkdir()
    banner, cache = ask(tmp_path / "learned", log(), LOG, "effect of banner on latency", "effect of cache on latency")
    assert is_near(banner, 0, 3)
    assert says(banner, "No causal path from banner to latency was found")
    assert is_near(cache, -10, 3)
    assert says(cache, "no hidden cause beyond those found")


def test_a_hedge_is_named_with_the_experiment_that_settles_it(tmp_path):
    knowledge = KNOWN.replace("complete", "confounded: [cache <-> misses], complete")
    refused, event = ask(tmp_path, log(), LOG + knowledge, "effect of cache on latency", "effect of misses on latency")
    assert (refused.identifiable, refused.value, refused.interval) == (False, None, None)
    assert (refused.hedge, refused.experiment) == (("cache", "misses"), "Run trials that set cache at random.")
    assert event.identifiable


def test_thin_data_is_flagged_or_refused(tmp_path):
    table = log(400)
    table["cache"] = np.where(table["load"] > 500, "on", "off")
    table["banner"] = np.zeros(400, int)
    table["misses"][:20] = np.nan
    questions = [
        "effect of cache on latency",
        "effect of banner on latency",
        "E(latency | load > 9999)",
        "effect of threads on latency from 1 to 4",
    ]
    apart, constant, nowhere, gappy, few = ask(tmp_path, table, LOG + KNOWN, *questions, "E(latency | load > 680)")
    assert says(apart, "cache changes only along with load")
    assert says(gappy, "20 runs lack a needed reading")
    assert says(constant, "No good run has banner = 1")
    assert says(nowhere, "Too few runs (0)")
    assert (apart.value, constant.value, nowhere.value) == (None, None, None)
    assert says(few, "the interval itself is rough")


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("E(latency | do(latency = 3))", "is set by do"),
        ("E(latency | do(misses = lots))", "is a number"),
        ("E(latency | host == z)", "is never z"),
        ("E(host | do(cache = on))", "have no mean"),
    ],
)
def test_a_question_that_makes_no_sense_is_bad_input(question, words, tmp_path):
    with pytest.raises(InputError, match=words):
        ask(tmp_path, log(60), LOG + KNOWN, question)


def with_structure(question, **edges):
    """cache -> a -> b -> latency, and a -> latency."""
    rng = np.random.default_rng(0)
    cache = rng.integers(2, size=800)
    a = cache + rng.normal(size=800)
    b = a + rng.normal(size=800)
    readings = {"a": a, "b": b, "latency": 3 * a + 2 * b + rng.normal(size=800)}
    text = "system: {python: 'a.py:b'}\noptions: {cache: [0, 1]}\nobjectives: {latency: minimize}\nask: " + question
    query = parse_query(text, Path("/query.yaml"))
    query = replace(query, system=TableSystem(Path("/runs.csv")))
    evidence = Evidence(Dataset.of_table(query, cache[:, None] * 1.0, readings, np.full(800, "ok"), {}), list(readings))
    directed = {("a", "latency"): 1.0, ("b", "latency"): 1.0}
    evidence.posterior.structure = Structure(**{"order": ("cache", "a", "b", "latency"), "directed": directed} | edges)
    return effect.answer(evidence, query.questions[0])


def test_the_interval_covers_both_directions_of_an_undecided_edge():
    answer = with_structure("effect of b on latency from 0 to 1", undecided={("a", "b"): 0.9})
    assert answer.value == pytest.approx(2, abs=0.5)
    assert answer.interval[0] < 2 < 3.5 < answer.interval[1]
    assert says(answer, "If b causes a, the answer is")


def test_an_undecided_edge_that_may_be_a_hidden_cause_gives_no_figure():
    answer = with_structure("effect of a on latency from 0 to 1", undecided={("a", "b"): 0.9})
    assert (answer.basis, answer.value) == ("unidentified", None)
    assert says(answer, "`causes: [a -> b]`")


def test_an_undecided_edge_that_changes_nothing_is_not_mentioned():
    answer = with_structure("E(latency | do(a = 0, b = 1))", undecided={("a", "b"): 0.9})
    assert is_near(answer, 2, 1)
    assert not says(answer, "do not settle")


def test_a_variable_that_the_graph_lacks_is_reported():
    answer = with_structure("effect of b on latency", order=("cache", "a", "latency"), directed={("a", "latency"): 1.0})
    assert not answer.identifiable
    assert says(answer, "b is not in the causal graph")


@pytest.mark.slow
def test_a_campaign_averages_over_the_other_options_evenly():
    questions = [
        "effect of threads on latency",
        "P(latency < 40 | do(threads = 2, codec = lz4))",
        "effect of banner on latency",
    ]
    result, _ = investigate(query_of(SERVER, f"budget: {{trials: 60}}\nask: {questions}"), server())
    threads, chance, banner = result.answers
    assert is_near(threads, -35, 6)
    assert says(threads, "spread evenly")
    assert is_near(chance, 0.5, 0.4)
    assert is_near(banner, 0, 10)


@pytest.mark.slow
def test_a_campaign_can_set_an_event_that_has_noise_of_its_own():
    """Were misses a function of cache alone, no runs could say which of the two moves latency."""
    rng = np.random.default_rng(0)

    def measure(config):
        misses = 8000 / config["cache"] * rng.lognormal(0, 0.4)
        latency = 10 + misses / 10 + 40 / config["threads"] + 6 * (config["codec"] == "gzip")
        return {"misses": misses, "latency": latency * rng.lognormal(0, 0.01)}

    question = "ask: E(latency | do(misses = 300, threads = 2), codec == lz4)"
    result, _ = investigate(query_of(SERVER, "budget: {trials: 60}", question), measure)
    assert is_near(result.answers[0], 60, 15)
    assert says(result.answers[0], "No run set misses by force")
