"""An optimum at the edge of a cliff is found about as soon as one in the open."""

import pytest
from planted import measure_all, query_of

STEPS = "{values: [0, 1, 2, 3, 4, 5, 6], default: 4}"
OPTIONS = f"options: {{before: {STEPS}, after: {STEPS}, kind: [a, b, c, d, e], solver: [x, y, z], cores: [1, 2, 4, 8]}}"


def measure(config):
    steps = config["before"] + 1.1 * config["after"]
    usual = (3 + steps) * {"a": 1.5, "b": 1, "c": 4, "d": 1.3, "e": 1.6}[config["kind"]]
    return {"latency": usual if steps else 300}


@pytest.mark.parametrize("seed", range(4))
def test_the_optimum_beside_a_cliff_is_reached_in_thirty_trials(seed):
    trials = measure_all(query_of(OPTIONS, f"budget: 40\nseed: {seed}\nask: minimize latency"), measure)[1]
    assert min(trial.outcome.readings["latency"] for trial in trials[:30]) <= 4.1
