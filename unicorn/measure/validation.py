"""Hold every adapter's outcomes to the contract: finite readings, with each objective among them."""

from __future__ import annotations

import difflib
import math
from collections.abc import Mapping
from dataclasses import replace

from unicorn.measure.adapter import Adapter, Outcome
from unicorn.query.builtin_readings import BUILT_IN_UNITS
from unicorn.query.space import Config
from unicorn.query.spec import Query
from unicorn.query.systems import CommandSystem, PythonSystem
from unicorn.query.units import Quantity, scaled


class ValidatingAdapter:
    def __init__(self, adapter: Adapter, query: Query) -> None:
        self._adapter = adapter
        self._query = query
        self._is_ours = isinstance(query.system, CommandSystem | PythonSystem) and query.sweep is None

    def measure(self, config: Config) -> Outcome:
        outcome = self._adapter.measure(config)
        # A system that echoes its options would otherwise give two variables one name.
        options, units = self._query.space.options, self._query.units
        reported = {name: float(value) for name, value in outcome.readings.items() if name not in options}
        finite = {name: value for name, value in reported.items() if math.isfinite(value)}
        for name in finite.keys() & BUILT_IN_UNITS.keys() - outcome.units.keys() if self._is_ours else ():
            finite[name] = scaled(Quantity(finite[name], BUILT_IN_UNITS[name] or ""), units.get(name)) or finite[name]
        outcome = replace(outcome, readings=finite)
        if outcome.status != "ok":
            return outcome
        if problems := [_explain(name, reported) for name in self._query.objectives if name not in finite]:
            return replace(outcome, status="invalid", detail="\n".join([*problems, outcome.detail]).rstrip())
        return replace(outcome, detail="")

    def close(self) -> None:
        self._adapter.close()


def _explain(objective: str, reported: Mapping[str, float]) -> str:
    if objective in reported:
        return f"The objective `{objective}` was {reported[objective]}, which is not a finite number."
    missing = f"The run reported no number for the objective `{objective}`."
    by_folded_name = {name.casefold(): name for name in reported}
    if nearest := difflib.get_close_matches(objective.casefold(), by_folded_name, n=1, cutoff=0):
        return f"{missing} The nearest name that it reported is `{by_folded_name[nearest[0]]}`."
    return missing
