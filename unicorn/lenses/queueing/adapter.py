"""A model as a system: each trial is a short simulation."""

from __future__ import annotations

import secrets

from unicorn.errors import InputError
from unicorn.io.hints import quoted, suggestion
from unicorn.lenses.queueing.analytic import surely_overloaded
from unicorn.lenses.queueing.model import Model, Workload
from unicorn.lenses.queueing.model_file import load_model
from unicorn.lenses.queueing.settings import changed, names_of, workload_of
from unicorn.lenses.queueing.simulation import Simulation
from unicorn.lenses.queueing.solving import OVERLOADED, requests_for
from unicorn.measure.adapter import Outcome
from unicorn.query.builtin_readings import MODEL_UNITS
from unicorn.query.space import Config, listed_or_ends
from unicorn.query.spec import Query
from unicorn.query.sweeps import COEFFICIENTS
from unicorn.query.systems import ModelSystem

STEPS_A_TRIAL = 20_000
_LOADS = ("users", "rate")


class ModelAdapter:
    def __init__(self, query: Query) -> None:
        """Refuses an option or a reading that the model lacks, or a value that it cannot take."""
        assert isinstance(query.system, ModelSystem)
        self._system, self._model = query.system, load_model(query.system.path)
        known, defaults = [*_LOADS, *names_of(self._model)], query.space.complete({})
        for name, option in query.space.options.items():
            if name not in known:
                raise InputError(f"The model has no setting for the option {quoted(name)}.{suggestion(name, known)}")
            for value in listed_or_ends(option):
                self._configured({**defaults, name: value})
        reported = [*_readings_of(self._model), *COEFFICIENTS, *known]
        asked = [name for question in query.questions for name in question.readings]
        for name in (*query.objectives, *(query.events or ()), *query.context, *asked):
            if name not in reported:
                hint = suggestion(name, _readings_of(self._model))
                raise InputError(f"The model never reports {quoted(name)}.{hint}")

    def measure(self, config: Config) -> Outcome:
        try:
            model, workload = self._configured(config)
            if workload.rate and surely_overloaded(model, workload.rate):
                return Outcome("failed", detail=OVERLOADED)
            # A resumed campaign, or another worker, must not repeat a run and take it for a second opinion.
            run = Simulation(model, secrets.randbits(60)).run(workload, requests_for(model, workload, STEPS_A_TRIAL))
        except InputError as error:
            return Outcome("failed", detail=str(error))
        if workload.rate and workload.rate >= run.capacity:
            return Outcome("failed", detail=OVERLOADED)
        readings = {
            "throughput": run.throughput,
            "latency": run.latency_s,
            **{f"latency_p{percent}": run.percentile(percent) for percent in (95, 99)},
            "servers": sum(task.servers or 0 for task in model.tasks.values()) + sum(model.processors.values()),
        }
        for name, task in model.tasks.items():
            readings[f"{name}.time"] = run.times_s[name]
            if task.servers:
                readings |= {f"{name}.wait": run.waits_s[name], f"{name}.utilization": run.busy[name] / task.servers}
        readings |= {f"{name}.cpu": run.busy_cores[name] / cores for name, cores in model.processors.items()}
        return Outcome("ok", readings)

    def close(self) -> None:
        """A simulation holds nothing."""

    def _configured(self, config: Config) -> tuple[Model, Workload]:
        system = self._system
        workload = workload_of(config.get("users", system.users), config.get("rate", system.rate), system.think_s)
        return changed(self._model, {name: value for name, value in config.items() if name not in _LOADS}), workload


def _readings_of(model: Model) -> list[str]:
    of_tasks = [f"{task}.{reading}" for task in model.tasks for reading in ("time", "wait", "utilization")]
    return [*MODEL_UNITS, "servers", *of_tasks, *(f"{name}.cpu" for name in model.processors)]
