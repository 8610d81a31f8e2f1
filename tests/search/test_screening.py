"""When the screening hands over, on planted switches."""

import numpy as np
import pytest
from searching import state_of
from tabled import dataset_of

from unicorn.search.goals import Aim, Bound, Goal
from unicorn.search.screening import do_few_act

SWITCHES = 100


@pytest.mark.parametrize("limits", [(1e9, 1e-3), (1e-3, 1e9)], ids=["loose first", "tight first"])
def test_each_goal_counts_the_changes_that_act_on_it(limits):
    """One switch moves the time and all move the memory, which matters only beyond its limit."""
    rng = np.random.default_rng(0)
    rows = np.vstack([np.zeros(SWITCHES), rng.random((59, SWITCHES)) < 0.2]).astype(int)
    memory = np.exp(rows @ rng.choice([-0.1, 0.1], SWITCHES))
    time = np.exp(-0.5 * rows[:, 0] + rng.normal(0, 0.005, len(rows)))
    state = state_of(dataset_of({f"s{n}": on for n, on in enumerate(rows.T)}, {"memory": memory, "time": time}))
    for limit in limits:
        goal = Goal([Aim("time", 1)], [Bound("memory", 1, limit)])
        assert do_few_act(state, goal, state.dataset.rows[0]) == (limit > memory.max())
