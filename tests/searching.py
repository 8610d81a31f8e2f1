"""A search state over given runs, with no campaign."""

import numpy as np

from unicorn.search.models import Models
from unicorn.search.state import SearchState
from unicorn.search.strategies.base import STRATEGIES


def state_of(dataset, strategy="causal", seed=0):
    models = Models(list(dataset.query.objectives), np.random.default_rng(seed))
    return SearchState(dataset, models, STRATEGIES[strategy], left=20)
