"""The baselines by name. Each is imported on use, since some bring large libraries."""

from __future__ import annotations

from importlib import import_module

from experiments.meter import Baseline

TUNERS = {
    "random": "random_search:tune",
    "optuna-tpe": "optuna_samplers:tune_tpe",
    "optuna-gp": "optuna_samplers:tune_gp",
    "smac": "smac_forest:tune",
    "hebo": "hebo_tuner:tune",
    "ax": "ax_client:tune",
    "published": "published:tune",
}
DEBUGGERS = {
    "published": "published:debug",
    "statistical": "statistical:debug",
    "delta": "delta:debug",
    "encore": "encore:debug",
    "bugdoc": "bugdoc:debug",
    "tpe-ddmin": "optuna_samplers:debug_tpe",
}


def load(target: str) -> Baseline:
    module, _, function = target.partition(":")
    if target == TUNERS["optuna-gp"]:  # it would import these between two trials, where they would count as thought
        import_module("optuna._gp.optim_mixed")
    if target in (TUNERS["optuna-gp"], TUNERS["hebo"], TUNERS["ax"]):
        import_module("torch").set_num_threads(1)
    baseline: Baseline = getattr(import_module(f"experiments.baselines.{module}"), function)
    return baseline
