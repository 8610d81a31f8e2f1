import numpy as np
import pytest
from tabled import dataset_of, draws, graph_of

from unicorn.graph.admg import causes_first
from unicorn.graph.redundancy import find_redundancy
from unicorn.graph.rules import rules_of

CHAIN = [("x", "a"), ("a", "b"), ("b", "t")]


def chain(runs=600, seed=0):
    option, noise = draws(runs, seed)
    x = option()
    a = x + noise()
    b = a + noise(0.6)
    return {"x": x, "decoy": option()}, {"a": a, "b": b, "t": b + noise()}


def test_a_complete_graph_is_exactly_what_is_listed():
    graph = graph_of(*chain(), causes=[("b", "a"), ("decoy", "t")], confounded=[("t", "a")], complete=True)
    assert graph.directed == {("b", "a"): 1, ("decoy", "t"): 1}
    assert graph.bidirected == {("a", "t"): 1}
    assert not graph.undecided
    assert graph.order.index("b") < graph.order.index("a")


@pytest.mark.parametrize("complete", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_true_knowledge_draws_no_note(complete, seed):
    never = [("x", "b"), ("b", "a"), ("decoy", "t"), ("a", "t")]
    assert graph_of(*chain(seed=seed), causes=CHAIN, never=never, complete=complete).notes == ()


def test_a_complete_graph_with_a_hidden_cause_is_tested_only_for_what_it_implies():
    _, noise = draws(3000)
    hidden = noise(1)
    x = (hidden + noise(1) > 0).astype(int)
    a = x + noise()
    table = {"x": x}, {"a": a, "t": a**2 + hidden + noise()}
    settings = {"causes": [("x", "a"), ("a", "t")], "complete": True, "randomized": False}
    assert graph_of(*table, confounded=[("x", "t")], **settings).notes == ()
    [note] = graph_of(*table, **settings).notes
    assert "t is independent of x once a is known" in note


@pytest.mark.parametrize("edge", CHAIN[:2])
def test_a_forbidden_edge_that_the_data_wants_is_left_out_and_reported(edge):
    graph = graph_of(*chain(), never=[edge])
    assert edge not in {*graph.directed, *graph.undecided}
    [note] = graph.notes
    assert f"never {edge[0]} -> {edge[1]}" in note


def test_a_stated_edge_without_a_trace_is_kept_and_reported_only_in_ample_data():
    graph = graph_of(*chain(), causes=[("decoy", "t")])
    assert graph.directed["decoy", "t"] == 1
    [note] = graph.notes
    assert "decoy -> t, but the runs show no trace" in note
    assert graph_of(*chain(40), causes=[("decoy", "t")]).notes == ()


def test_context_that_predicts_a_randomized_option_is_reported():
    option, noise = draws(400)
    load = noise(1)
    x = (load + noise(1) > 0).astype(int)
    graph = graph_of({"x": x, "y": option()}, {"load": load, "t": x + noise()}, context=["load"])
    assert set(graph.directed) == {("x", "t")}
    [note] = graph.notes
    assert "load predicts x" in note


def test_a_stated_hidden_cause_does_not_explain_away_an_effect_beside_it():
    _, noise = draws(1000)
    hidden = noise(1)
    x = (hidden + noise(1) > 0).astype(int)
    graph = graph_of({"x": x}, {"t": x + hidden + noise()}, randomized=False, confounded=[("x", "t")])
    assert graph.admg().directed == graph.admg().bidirected == {("x", "t")}
    assert set(graph.undecided) == {("x", "t")}


def test_a_stated_cause_overrides_the_tiers():
    graph = graph_of(*chain(), causes=[("t", "b")])
    assert graph.directed["t", "b"] == 1
    assert graph.order.index("t") < graph.order.index("b")


@pytest.mark.parametrize("knowledge", [{"never": [("a", "t")]}, {"causes": [("t", "a")]}, {"complete": True}])
def test_knowledge_wins_over_a_sum(knowledge):
    option, noise = draws(50)
    a, b = np.exp(noise()), np.exp(noise())
    table = {"x": option()}, {"a": a, "b": b, "t": a + b}
    plain, informed = dataset_of(*table), dataset_of(*table, **knowledge)
    assert ("a", "t") in rules_of(plain, find_redundancy(plain)).required
    assert ("a", "t") not in rules_of(informed, find_redundancy(informed)).required


@pytest.mark.parametrize("seed", range(20))
def test_causes_come_first_and_a_valid_order_is_left_alone(seed):
    rng = np.random.default_rng(seed)
    names = [f"v{j}" for j in range(12)]
    edges = [(a, b) for place, a in enumerate(names) for b in names[place + 1 :] if rng.random() < 0.25]
    order = causes_first(rng.permutation(names).tolist(), edges)
    assert sorted(order) == sorted(names)
    assert all(order.index(cause) < order.index(effect) for cause, effect in edges)
    assert causes_first(list(order), edges) == order
