from dataclasses import replace

import numpy as np
import pytest

from tests.planted import query_of, random_runs
from tests.searching import state_of
from unicorn.search.costs import costs_of
from unicorn.search.goals import Aim, Goal

QUERY = "options: {x: {min: 0.0, max: 1.0}, y: {min: 0.0, max: 1.0}, effort: [low, high]}\nask: minimize loss"


def state_with(seconds, left=1000):
    """The loss does not depend on `effort`. `seconds` gives the durations from whether it was high."""
    dataset = random_runs(query_of(QUERY), lambda c: {"loss": 1 + (c["x"] - 0.3) ** 2 + c["y"]}, 16)
    return replace(state_of(replace(dataset, durations_s=seconds(dataset.rows[:, 2] == 1))), left=left)


def test_of_equal_gains_the_search_takes_the_cheaper():
    for dear in (0, 1):
        state = state_with(lambda is_high, dear=dear: np.where(is_high == dear, 60.0, 2.0))
        assert [state.strategy.suggest(state, Goal([Aim("loss", 1)]))[2] for _ in range(3)] == [1 - dear] * 3


def test_the_cost_counts_less_as_the_budget_ends():
    rows = np.array([[0.5, 0.5, 0], [0.5, 0.5, 1]])
    early, late = (costs_of(state_with(lambda high: np.where(high, 59.5, 1.5), left))(rows) for left in (1000, 1))
    assert early[1] / early[0] == pytest.approx(30, rel=0.3)
    assert late[1] / late[0] < 1.3


@pytest.mark.parametrize(
    "seconds",
    [
        lambda is_high: np.where(is_high, 0.2, 0.001),
        lambda is_high: np.where(is_high, 30.0, 20.0),
        lambda is_high: np.where(np.arange(len(is_high)) % 6 == 0, 5.0, 0.001),
    ],
    ids=["quick", "alike", "stalls"],
)
def test_the_clock_has_no_say(seconds):
    state = state_with(seconds)
    assert costs_of(state)(state.dataset.rows) == 1
