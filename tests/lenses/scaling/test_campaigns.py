"""The `scale` question, and the coefficients as objectives."""

import numpy as np
import pytest
from planted import investigate, query_of

import unicorn
from unicorn.lenses.scaling.analysis import Request, analyse
from unicorn.lenses.scaling.fitting import Runs
from unicorn.lenses.scaling.law import Law
from unicorn.measure.adapter import Outcome

LAW = Law(0.03, 0.0004, 100.0)
QUERY = """
options: {threads: {min: 1, max: 128}, cache: [0, 1]}
objectives: {tps: maximize}
configurations: {production: {cache: 1, threads: 8}}
budget: 24
ask: scale tps over threads at production
"""


def server(seed, noise=0.04):
    rng = np.random.default_rng(seed)
    return lambda config: {
        "tps": (0.5 + config["cache"] / 2) * LAW.throughput(config["threads"]) * rng.normal(1, noise)
    }


def test_the_chosen_loads_pin_the_law_down_better_than_even_ones():
    result, trials = investigate(query_of(QUERY), server(0))
    (answer,) = result.answers
    assert {trial.config["cache"] for trial in trials} == {1}
    assert answer.peak_load.interval[0] < LAW.peak_load() < answer.peak_load.interval[1]

    def volume(loads):
        terms = LAW.gradient(loads) / LAW.throughput(loads)[:, None]
        return np.linalg.det(np.linalg.inv(terms.T @ terms))

    assert volume(np.array([trial.config["threads"] for trial in trials], float)) < volume(np.linspace(1, 128, 24)) / 2
    runs = Runs(*np.array([(trial.config["threads"], trial.outcome.readings["tps"]) for trial in trials]).T)
    assert answer.sigma.value == pytest.approx(analyse(runs, Request("", "", "", "proportional")).sigma.value)


def test_loads_that_fail_are_left_and_named():
    measure = server(0, noise=0)
    result, trials = investigate(query_of(QUERY), lambda c: Outcome("failed") if c["threads"] > 100 else measure(c))
    assert result.answers[0].kappa.value == pytest.approx(LAW.coherency)
    assert sum(trial.outcome.status != "ok" for trial in trials) <= 3
    assert any("did not end well" in caveat for caveat in result.answers[0].caveats)


def test_too_small_a_budget_says_so():
    (answer,) = investigate(query_of(QUERY.replace("24", "2")), server(0))[0].answers
    assert (answer.basis, answer.sigma) == ("unidentified", None)


def test_why_names_the_option_that_limits_scaling(tmp_path):
    (tmp_path / "model.py").write_text(
        "import random\nrandom.seed(0)\n"
        "def measure(o):\n"
        "    n, sigma = o['threads'], 0.2 if o['locks'] == 'global' else 0.02\n"
        "    return {'tps': 100 * o['cache'] * n / (1 + sigma * (n - 1)) * random.gauss(1, 0.005)}\n"
    )
    (tmp_path / "query.yaml").write_text("""
        system: {python: 'model.py:measure'}
        options: {threads: [1, 2, 4, 8, 16, 32], locks: [global, striped], cache: [1, 3]}
        sweep: {load: threads, throughput: tps}
        objectives: {sigma: minimize}
        configurations: {new: {locks: striped, cache: 3}}
        budget: 16
        ask: why sigma at defaults versus new
    """)
    (answer,) = unicorn.run(tmp_path / "query.yaml", tmp_path / "out").answers
    assert [cause.option for cause in answer.root_causes] == ["locks"]
    assert answer.at.readings["sigma"].value == pytest.approx(0.2, abs=0.02)
