"""The contract that every registered strategy passes."""

import numpy as np
import optuna
import pytest
from planted import measure_all, query_of, random_runs
from searching import state_of

import unicorn
from unicorn.measure.adapter import Outcome
from unicorn.optuna import UnicornSampler
from unicorn.search.goals import Aim, Bound, Goal
from unicorn.search.pending import with_pending
from unicorn.search.strategies.base import STRATEGIES

OBJECTIVES = "objectives: {time: minimize, hits: maximize}\nask: minimize time"
WIDE = """
options:
  low: {min: 1, max: 64}
  high: {min: 1, max: 64, default: 64}
  codec: [none, lz4, zstd]
  level: {min: 1, max: 9, when: codec == zstd}
constraints: [low <= high]
"""
TINY = "options: {low: [1, 2], high: [3, 4]}"
TIME, HITS = Aim("time", 1.0), Aim("hits", -1.0)
GOALS = {
    "one objective": Goal([TIME]),
    "two": Goal([TIME, HITS]),
    "a bound": Goal([TIME], [Bound("hits", -1.0, 20)]),
    "a bound that nothing meets": Goal([TIME], [Bound("hits", -1.0, 1e6)]),
}


@pytest.fixture(params=STRATEGIES)
def name(request):
    return request.param


def measure(config):
    return {"time": 1 + config["high"] / config["low"], "hits": config["high"]}


def suggestion(state, goal=GOALS["one objective"]):
    return state.strategy.suggest(state, goal)


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("runs", [1, 12])
def test_a_suggestion_is_valid_and_new(name, goal, runs):
    state = state_of(random_runs(query_of(WIDE, OBJECTIVES), measure, runs), name)
    row = suggestion(state, GOALS[goal])
    config = state.encoding.config(row)
    assert config["low"] <= config["high"]
    assert np.array_equal(state.encoding.row(state.encoding.space.complete(config)), row)
    assert np.array_equal(state.encoding.completed(row[None])[0], row)
    assert not len(state.dataset.runs_of(row))


def test_it_depends_on_the_runs_and_the_seed_alone(name):
    runs = random_runs(query_of(WIDE, OBJECTIVES), measure, 10)
    assert np.array_equal(suggestion(state_of(runs, name)), suggestion(state_of(runs, name)))


def test_it_copes_with_failures_and_constant_readings(name):
    def flat(config):
        return Outcome("failed") if config["high"] > 40 else {"time": 1, "hits": 0}

    state = state_of(random_runs(query_of(WIDE, OBJECTIVES), flat, 16), name)
    assert 0 < state.dataset.ok.sum() < 16
    assert not state.dataset.ok[state.dataset.runs_of(suggestion(state))].any()


def test_pending_trials_are_not_suggested_again_and_a_small_space_runs_out(name):
    state, pending = state_of(random_runs(query_of(TINY, OBJECTIVES), measure, 1), name), []
    for _ in range(3):
        pending.append((state.encoding.config(suggestion(with_pending(state, pending))), "search", ""))
    assert len(with_pending(state, pending).dataset.groups) == 4
    assert suggestion(with_pending(state, pending)) is None


def test_a_campaign_searches_with_it_and_confirms(name):
    trials = measure_all(query_of(WIDE, OBJECTIVES, f"budget: 14\nsearch: {{strategy: {name}}}"), measure)[1]
    assert "search" in [trial.purpose for trial in trials]
    assert trials[-1].purpose == "confirm"


def sampled(name):
    study = optuna.create_study(sampler=UnicornSampler(0, strategy=name))
    study.optimize(lambda trial: (trial.suggest_int("x", 0, 999) - 300) ** 2, n_trials=10)
    return [trial.params["x"] for trial in study.trials]


def test_the_sampler_searches_with_it(name):
    assert len(set(sampled(name))) == 10


def test_the_name_decides_which_strategy_searches():
    queries = (query_of(WIDE, OBJECTIVES, f"budget: 14\nsearch: {{strategy: {name}}}") for name in ("causal", "random"))
    first, second = (measure_all(query, measure)[1] for query in queries)
    assert first != second
    assert sampled("causal") != sampled("random")


def test_an_unknown_name_is_refused_before_anything_is_written(tmp_path):
    (tmp_path / "q.yaml").write_text(f"system: {{command: 'true'}}\n{TINY}\n{OBJECTIVES}\nsearch: {{strategy: casual}}")
    with pytest.raises(unicorn.InputError, match=r"no search strategy `casual`\. Choose from: causal"):
        unicorn.run(tmp_path / "q.yaml", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    with pytest.raises(unicorn.InputError, match="casual"):
        UnicornSampler(strategy="casual")
