"""Ax's client at its defaults, with its pruning of needless changes. It sees ranks and a log objective."""

from __future__ import annotations

import logging
import warnings

from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig

from experiments.meter import Meter


def tune(meter: Meter) -> None:
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            _tune(meter)
    finally:
        logging.disable(logging.NOTSET)


def _tune(meter: Meter) -> None:
    names, client = [f"x{column}" for column in range(len(meter.sizes))], Client(random_seed=meter.seed)
    start = dict(zip(names, meter.start, strict=True))
    client.configure_experiment(
        [
            RangeParameterConfig(name, (0, size - 1), "int")
            if ordered or size == 2
            else ChoiceParameterConfig(name, list(range(size)), "int", is_ordered=False)
            for name, size, ordered in zip(names, meter.sizes, meter.ordered, strict=True)
        ]
    )
    client.configure_optimization("-loss", pruning_target_parameterization=start)
    client.configure_generation_strategy(initialization_random_seed=meter.seed, simplify_parameter_changes=True)
    client.complete_trial(client.attach_trial(start), {"loss": meter.losses[0]})
    while meter.left:
        [(trial, levels)] = client.get_next_trials(1).items()
        client.complete_trial(trial, {"loss": meter.measure(tuple(int(levels[name]) for name in names))})
