"""Makes the readings of several runs comparable: one unit for each, and no number that measures nothing."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from unicorn.io.units import Quantity, dimension_of, prefix_factor, scaled
from unicorn.measure.adapter import Outcome
from unicorn.query.builtin_readings import BUILT_IN_UNITS, FUNCTION_PREFIX
from unicorn.query.sentinels import no_measurement
from unicorn.query.spec import Query
from unicorn.query.systems import CommandSystem


def common_units(declared: Mapping[str, str], outcomes: Iterable[Outcome]) -> dict[str, str]:
    """A reading whose unit the query does not give keeps the first that it was printed in."""
    units = dict(declared)
    for outcome in outcomes:
        for name, unit in outcome.units.items():
            if dimension_of(unit) not in (None, "count"):
                units.setdefault(name, unit)
    return units


def comparable(query: Query, outcomes: Sequence[Outcome]) -> list[Outcome]:
    """A run that loses an objective this way is `invalid`. Doing it twice changes nothing more."""
    units = common_units(query.units, outcomes)
    own = {name for outcome in outcomes for name in outcome.units if name in BUILT_IN_UNITS}
    labels = _first_labels(outcomes)
    outcomes = [_converted(query, run, units, labels, own) if run.units or own else run for run in outcomes]
    negative = {
        name
        for outcome in outcomes
        if min(outcome.readings.values(), default=0) < 0
        for name, value in outcome.readings.items()
        if value < 0
    }
    for name in sorted(negative - set(query.context)):
        values = [outcome.readings.get(name, math.nan) for outcome in outcomes]
        for run, is_wrong in enumerate(no_measurement(name, units.get(name), values)):
            if is_wrong:
                remedy = "If it is a difference that may be negative, let its name say so, as in `latency_delta`."
                reason = f"was {values[run]:g}, which is no measurement. {remedy}"
                outcomes[run] = _without(query, outcomes[run], name, reason)
    return _with_every_function(outcomes)


def _with_every_function(outcomes: list[Outcome]) -> list[Outcome]:
    """In a run that was profiled, a function that was no event yet took next to no time."""
    zeros = {name: 0.0 for run in outcomes for name in run.units if name.startswith(FUNCTION_PREFIX)}
    return [replace(run, readings={**run.readings, **zeros, **run.readings}) if run.calls else run for run in outcomes]


def _first_labels(outcomes: Sequence[Outcome]) -> dict[str, str]:
    return {
        name: unit for run in reversed(outcomes) for name, unit in run.units.items() if unit and not _is_known(unit)
    }


def _converted(
    query: Query, outcome: Outcome, units: Mapping[str, str], labels: Mapping[str, str], own: Iterable[str]
) -> Outcome:
    for name in own:
        # Unicorn's own clock is no stand-in for the program's. A function's stored runs may not say whose they hold.
        if name not in outcome.units and (outcome.status != "ok" or isinstance(query.system, CommandSystem)):
            outcome = _without(query, outcome, name, "was reported by other runs, and not by this one.")
    for name, printed in outcome.units.items():
        unit = units.get(name)
        if name not in outcome.readings or printed == unit:
            continue
        if found := _in_unit(Quantity(outcome.readings[name], printed), unit or "", labels.get(name, "")):
            readings, printed_in = {**outcome.readings, name: float(found.number)}, {**outcome.units, name: found.unit}
            outcome = replace(outcome, readings=readings, units=printed_in)
        elif _is_known(printed) and _is_known(unit):
            outcome = _without(query, outcome, name, f"was printed in {printed}, which does not convert to {unit}.")
    return outcome


def _in_unit(printed: Quantity, unit: str, label: str) -> Quantity | None:
    """Failing that, in the `label` that the reading was first printed with, so that 1.2 kJ stays above 900 J."""
    for wanted in (unit, unit.partition("/")[0]):  # the period may stand in the name: `Transfer/sec: 6MB`
        if (number := scaled(printed, wanted)) is not None:
            return Quantity(number, unit)
    for wanted in () if _is_known(printed.unit) else (unit, label):
        if factor := prefix_factor(printed.unit, wanted):
            return Quantity(printed.number * factor.numerator / factor.denominator, wanted)
    return None


def _is_known(unit: str | None) -> bool:
    """Not a label such as J or tokens/s, which two people may spell in two ways."""
    return (dimension_of(unit or "") or "").partition("/")[0] in ("time", "size", "share", "count")


def _without(query: Query, outcome: Outcome, name: str, reason: str) -> Outcome:
    readings = {other: value for other, value in outcome.readings.items() if other != name}
    if outcome.status == "ok" and name in query.objectives:
        return replace(outcome, status="invalid", readings=readings, detail=f"The objective `{name}` {reason}")
    return replace(outcome, readings=readings)
