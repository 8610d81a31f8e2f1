"""An adapter around another: a trial runs every load, and reports the coefficients of the law."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unicorn.lenses.scaling.fitting import Runs, fit_runs
from unicorn.measure.adapter import Adapter, Outcome
from unicorn.measure.readings import comparable
from unicorn.query.space import Config
from unicorn.query.spec import Query
from unicorn.query.sweeps import COEFFICIENTS


class SweepAdapter:
    def __init__(self, query: Query, open_adapter: Callable[[Query], Adapter]) -> None:
        assert query.sweep is not None
        self._load, self._throughput = query.sweep.load, query.sweep.throughput
        space = replace(query.space, options={**query.space.options, self._load.name: self._load})
        self._query = replace(query, space=space, objectives={self._throughput: "maximize"}, sweep=None)
        self._inner = open_adapter(self._query)

    def measure(self, config: Config) -> Outcome:
        """The other readings are those of the highest load, where contention shows."""
        loads, outcomes = sorted(self._load.values), []
        for load in loads:
            outcome, where = self._inner.measure({**config, self._load.name: load}), f"At {self._load.name} = {load}"
            if outcome.status != "ok":
                return Outcome(outcome.status, {}, f"{where}: {outcome.detail}")
            if outcome.readings[self._throughput] <= 0:
                return Outcome("invalid", {}, f"{where}, {self._throughput} is not above zero.")
            outcomes.append(outcome)
        outcomes = comparable(self._query, outcomes)
        if unreadable := next((outcome for outcome in outcomes if outcome.status != "ok"), None):
            return unreadable
        throughputs = np.array([outcome.readings[self._throughput] for outcome in outcomes])
        law = fit_runs(Runs(np.array(loads, float), throughputs), "proportional").law
        last = outcomes[-1]
        units = {**last.units, COEFFICIENTS[-1]: last.units.get(self._throughput, "")}
        return Outcome(
            "ok", {**last.readings, **dict(zip(COEFFICIENTS, law, strict=True))}, units=units, calls=last.calls
        )

    def close(self) -> None:
        self._inner.close()
