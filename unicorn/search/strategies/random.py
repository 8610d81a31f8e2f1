"""Random search: the baseline that shows what a model adds."""

from __future__ import annotations

from unicorn.data.arrays import Floats
from unicorn.search.exploration import scattered
from unicorn.search.goals import Goal
from unicorn.search.state import SearchState
from unicorn.search.strategies.base import STRATEGIES, Strategy


class RandomSearch(Strategy):
    def suggest(self, state: SearchState, goal: Goal) -> Floats | None:
        return next(iter(scattered(state)), None)


STRATEGIES["random"] = RandomSearch()
