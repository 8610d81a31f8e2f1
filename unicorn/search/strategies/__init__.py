"""Every search strategy. Importing one registers it, for `search: {strategy: NAME}` and the Optuna sampler."""

# ruff: noqa: F401
import unicorn.search.strategies.causal
import unicorn.search.strategies.random
