"""An adapter around another: a trial runs every workload, and keeps each one's readings beside their means."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from statistics import fmean

import numpy as np

from unicorn.data.workloads import combined
from unicorn.measure.adapter import Adapter, Outcome
from unicorn.measure.readings import comparable
from unicorn.query.builtin_readings import SURROUNDINGS_UNITS
from unicorn.query.space import Config
from unicorn.query.spec import WORKLOAD, Query


class WorkloadsAdapter:
    def __init__(self, query: Query, named: Collection[str], open_adapter: Callable[[Query], Adapter]) -> None:
        """`named` are the readings that the query names."""
        workloads = query.workloads
        assert workloads is not None
        self._query, self._workloads = query, workloads
        self._of_one = replace(
            query,
            space=replace(query.space, options={**query.space.options, WORKLOAD: workloads.option}),
            objectives={name: way for name, way in query.objectives.items() if not workloads.whole_of(name)},
            events=tuple(workloads.whole_of(name) or name for name in named),
            workloads=None,
        )
        self._inner = open_adapter(self._of_one)

    def measure(self, config: Config) -> Outcome:
        outcomes = []
        for value in self._workloads.option.values:
            outcomes.append(self._inner.measure({**config, WORKLOAD: value}))
            if outcomes[-1].status != "ok":
                break
        else:
            outcomes = comparable(self._of_one, outcomes)
        for name, outcome in zip(self._workloads.names, outcomes, strict=False):
            if outcome.status != "ok":
                return Outcome(outcome.status, {}, f"In the workload `{name}`: {outcome.detail}")
        return self._together(outcomes)

    def close(self) -> None:
        self._inner.close()

    def _together(self, outcomes: list[Outcome]) -> Outcome:
        shared = [name for name in outcomes[0].readings if all(name in each.readings for each in outcomes)]
        readings = {name: fmean(each.readings[name] for each in outcomes) for name in shared}
        units = {name: unit for each in outcomes for name, unit in each.units.items() if name in readings}
        for index, outcome in enumerate(outcomes):
            parts = {n: self._workloads.parts(n)[index] for n in outcome.readings if n not in SURROUNDINGS_UNITS}
            readings |= {part: outcome.readings[name] for name, part in parts.items()}
            units |= {part: outcome.units[name] for name, part in parts.items() if name in outcome.units}
        derived = combined(self._query, {name: np.array([value]) for name, value in readings.items()})
        readings |= {name: float(values[0]) for name, values in derived.items()}
        return Outcome("ok", readings, units=units, calls=max((each.calls for each in outcomes), key=len))
