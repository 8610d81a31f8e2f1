import numpy as np
import pytest
from planted import SERVER, query_of, random_runs

from unicorn.data.design import Design
from unicorn.graph.ordering import find_order
from unicorn.graph.redundancy import find_redundancy
from unicorn.graph.rules import rules_of

EVENTS = ["first", "second", "third", "fourth"]


def chain_design(seed, knowledge=""):
    rng = np.random.default_rng(seed)

    def measure(config):
        first = np.log(config["cache"]) + rng.normal(0, 0.4)
        second = first + config["banner"] + rng.normal(0, 0.4)
        third = second - np.log(config["threads"]) + rng.normal(0, 0.4)
        fourth = third + config["retries"] / 10 + rng.normal(0, 0.4)
        return dict(zip([*EVENTS, "latency"], np.exp([first, second, third, fourth, rng.normal()]), strict=True))

    dataset = random_runs(query_of(SERVER, knowledge), measure, 300, seed)
    return Design.of(dataset, EVENTS, np.arange(300)), rules_of(dataset, find_redundancy(dataset))


@pytest.mark.parametrize("seed", range(5))
def test_a_chain_is_put_in_order_from_any_start(seed):
    design, rules = chain_design(seed)
    parents = find_order(design, np.random.default_rng(seed).permutation(EVENTS).tolist(), rules)
    assert list(parents) == EVENTS
    assert set(parents["third"]) == {"second", "threads"}


def test_required_and_forbidden_edges_hold_against_the_data():
    design, rules = chain_design(0, "knowledge: {causes: [fourth -> second], never: [cache -> first]}")
    parents = find_order(design, EVENTS, rules)
    assert list(parents).index("fourth") < list(parents).index("second")
    assert "cache" not in parents["first"]
