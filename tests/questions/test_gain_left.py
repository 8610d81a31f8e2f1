"""An optimum says how much gain is left, and a search without a budget ends when that is little."""

import numpy as np
import pytest
from planted import investigate, query_of

from unicorn.results import Estimate

OPTIONS = "options: {a: [1, 2, 3, 4, 5, 6], b: [1, 2, 3, 4, 5, 6], c: [1, 2, 3, 4, 5, 6], d: [x, y, z]}"


def bowl(seed):
    rng = np.random.default_rng(seed)
    return lambda c: {"latency": 100 * 1.3 ** abs(c["a"] - 4) * 1.2 ** (6 - c["b"]) * rng.lognormal(0, 0.03)}


def test_a_search_ends_early_only_without_a_budget():
    early, trials = investigate(query_of(OPTIONS, "ask: minimize latency"), bowl(0))
    assert early.answers[0].configuration == {"a": 4, "b": 6, "c": 1, "d": "x"}
    assert len(trials) <= 36
    assert trials[-1].purpose == "confirm"
    assert early.answers[0].gain_left.value < 5
    assert len(investigate(query_of(OPTIONS, "budget: 50\nask: minimize latency"), bowl(0))[1]) > 45


@pytest.mark.parametrize("seed", range(3))
def test_a_search_that_was_too_short_says_that_gain_is_left(seed):
    answer = investigate(query_of(OPTIONS, f"budget: 5\nseed: {seed}\nask: minimize latency"), bowl(seed))[0].answers[0]
    truly_left = 100 * 1.3 ** abs(answer.configuration["a"] - 4) * 1.2 ** (6 - answer.configuration["b"]) - 100
    assert answer.gain_left.basis == "estimated"
    assert answer.gain_left.interval[1] >= max(truly_left, 10)


def test_a_gain_of_zero_is_said_in_words():
    answer = investigate(query_of(OPTIONS, "budget: 5\nask: minimize latency"), bowl(0))[0].answers[0]
    for value, most, words in [
        (2, 3, "may gain about 2.00, and probably at most 3.00 (estimated)"),
        (0, 3, "will probably gain nothing, and hardly more than 3.00 (estimated)"),
        (0, 0, "will probably gain nothing (estimated)"),
    ]:
        left = Estimate(value=value, interval=(0, most), basis="estimated")
        assert words in " ".join(str(answer.model_copy(update={"gain_left": left})).split())
