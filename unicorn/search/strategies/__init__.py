"""The strategies that a query's `search: {strategy: NAME}`, or the Optuna sampler's argument, can name."""

from unicorn.errors import InputError
from unicorn.search.strategies.base import Strategy
from unicorn.search.strategies.causal import CausalSearch
from unicorn.search.strategies.random import RandomSearch

STRATEGIES: dict[str, Strategy] = {
    "causal": CausalSearch(),
    "random": RandomSearch(),
}


def strategy_named(name: str) -> Strategy:
    if name not in STRATEGIES:
        raise InputError(f"There is no search strategy `{name}`. Choose from: {', '.join(STRATEGIES)}.")
    return STRATEGIES[name]
