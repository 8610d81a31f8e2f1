"""What a search strategy is. `tests/search/test_strategies.py` holds the contract that each one passes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from unicorn.data.arrays import Floats
from unicorn.errors import InputError
from unicorn.search.exploration import FIRST_RUNS, spread_out
from unicorn.search.goals import Goal
from unicorn.search.state import Proposal, SearchState, proposed
from unicorn.search.warm_start import is_warm, warm_start


@dataclass(frozen=True)
class Strategy(ABC):
    """Chooses new configurations. Repeats, confirmation and the budget are the plan's business.

    Its fields are its settings. It keeps nothing between calls, and draws only from `state.rng`, so that a campaign
    can resume from its runs alone. Pending trials are in `state.dataset` like any other.
    """

    first_runs: int = FIRST_RUNS

    @abstractmethod
    def suggest(self, state: SearchState, goal: Goal) -> Floats | None:
        """A valid row of `state.encoding` that has not yet worked, or None if none is left. Some run was good."""

    def explore(self, state: SearchState, goal: Goal) -> Proposal | None:
        """The next run of the initial design, from a source under `reuse` or space-filling. None after the last."""
        if len(state.dataset.working) + len(state.dataset.ruled_out) >= self.first_runs or is_warm(state, goal):
            return None
        return warm_start(state, goal) or proposed(spread_out(state), "explore")

    def next_trial(self, state: SearchState, goal: Goal) -> Proposal | None:
        """The initial design, then suggestions."""
        return self.explore(state, goal) or proposed(self.suggest(state, goal) if state.has_data else None, "search")


STRATEGIES: dict[str, Strategy] = {}  # each module adds its own


def strategy_named(name: str) -> Strategy:
    if name not in STRATEGIES:
        raise InputError(f"There is no search strategy `{name}`. Choose from: {', '.join(STRATEGIES)}.")
    return STRATEGIES[name]
