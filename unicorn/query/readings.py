"""The readings that a query knows of, and their roles and units."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from unicorn.errors import InputError
from unicorn.io.hints import quoted, slip_of, suggestion, unknown
from unicorn.io.units import check_unit, same_unit
from unicorn.query.builtin_readings import (
    BUILT_IN_UNITS,
    FUNCTION_READINGS,
    LOST_SHARE,
    MODEL_UNITS,
    OTHER_LOAD,
    RERUNS,
    SLOWDOWN,
    STEAL,
    SURROUNDINGS_UNITS,
)
from unicorn.query.document import Place
from unicorn.query.questions import Direction, Question
from unicorn.query.ready import Ready
from unicorn.query.schema import Source
from unicorn.query.spec import Workloads
from unicorn.query.sweeps import COEFFICIENTS
from unicorn.query.systems import CommandSystem, ModelSystem, PythonSystem, Service, System

# Readings in seconds, to the key of a system that adds them.
_TIMES = {"load_cpu_time": "service", "request_time": "traces", "lock.wait": "locks", "lock.hold": "locks"}


@dataclass(frozen=True)
class Readings:
    objectives: Mapping[str, Direction]
    events: tuple[str, ...] | None
    context: tuple[str, ...]
    units: Mapping[str, str]
    reported: tuple[str, ...]  # what the system is known to report, whatever the query declares
    options: Collection[str]
    workloads: Workloads | None = None

    @property
    def known(self) -> list[str]:
        named = (*self.objectives, *(self.events or ()), *self.context, *self.reported, *self.units)
        return [name for name in dict.fromkeys(named) if name not in self.options]

    def require(self, name: str, *, or_option: bool = False, certain: bool = False) -> str:
        """Refuse what cannot be a reading. Without `events` any name may be one, so only a slip is refused."""
        if name in self.options and not or_option:
            raise InputError(f"{quoted(name)} is an option, and a reading is needed here.")
        if self.workloads and (whole := self.workloads.whole_of(name)):
            self.require(whole, certain=certain)
            return name
        known = [*self.known, *(self.options if or_option else ())]
        if name in known:
            return name
        kind = "option or reading" if or_option else "reading"
        if self.events is not None:
            raise InputError(f"{unknown(kind, name, known)} A new reading is declared under `events`.")
        if not certain and (meant := slip_of(name, known)):
            hint = f"Did you mean {quoted(meant)}? If it is right as it is, put it in backquotes."
            raise InputError(f"unknown {kind} {quoted(name)}. {hint}")
        return name


def reported_by(system: System) -> tuple[str, ...]:
    """The readings that the system's own regular expressions give, and the built-in ones."""
    match system:
        case CommandSystem(service=Service() as service):
            return (*system.metrics, *service.counters, *service.gauges, *BUILT_IN_UNITS, "load_cpu_time")
        case CommandSystem():
            return (*system.metrics, *BUILT_IN_UNITS)
        case PythonSystem():
            return (*FUNCTION_READINGS, *SURROUNDINGS_UNITS)
    return ()


def build_units(query: Source, ready: Source | None, system: System) -> dict[str, str]:
    units = {name: unit for name, unit in _built_in_units(system).items() if unit}
    fixed = MODEL_UNITS if isinstance(system, ModelSystem) else {}  # a program may report a wall_time of its own
    for source in filter(None, (ready, query)):
        for name, unit in source.file.units.items():
            with source.place.at("units", name).blamed():
                check_unit(unit)
                if name in fixed and not same_unit(unit, fixed[name]):
                    raise InputError(f"{quoted(name)} is built in, and in {fixed[name]}. A question may use any unit.")
            units[name] = fixed.get(name, unit)
    return units


def build_readings(
    query: Source, ready: Ready | None, system: System, options: Collection[str], units: Mapping[str, str]
) -> Readings:
    """The query's roles win over the ready system's, and an objective is never also an event."""
    own, base = query.file, (ready or query).file
    reported = reported_by(system)
    _check_names(query, ready, reported, options)
    context = own.context if own.context is not None else [n for n in base.context or () if n not in _declared(query)]
    context = [*context, *((SLOWDOWN, RERUNS) if isinstance(system, CommandSystem) and system.watch else ())]
    objectives = own.objectives or {name: way for name, way in base.objectives.items() if name not in context}
    events = own.events
    if events is None and base.events is not None:
        events = [*base.events, *(() if ready and ready.has_own_command else base.objectives)]
    listed = None if events is None else tuple(n for n in dict.fromkeys(events) if n not in (*objectives, *context))
    readings = Readings(objectives, listed, tuple(dict.fromkeys(context)), units, reported, options)

    declared = [*_declared(query), *(_declared(ready) if ready else ()), *reported, *options]
    for name in own.units:
        if name not in declared and (events is not None or slip_of(name, declared)):
            raise query.place.at("units", name).error(unknown("reading", name, declared))
    return readings


def check_reported(query: Source, ready: Source | None, system: System, asked: Sequence[Question]) -> None:
    """Where `reports` says what the system reports, refuse any other reading that the query names."""
    sources = [source for source in (ready, query) if source]
    if all(source.file.reports is None for source in sources):
        return
    listed = [name for source in sources for name in source.file.reports or ()]
    options = [name for source in sources for name in source.file.options or ()]
    named = {name: query.place.at("ask", i) for i, question in enumerate(asked) for name in question.readings}
    reported = [*listed, *reported_by(system)]
    if sweep := query.file.sweep:
        named[sweep.throughput] = query.place.at("sweep", "throughput")
        reported += COEFFICIENTS
    for name, place in (named | _declared(query)).items():
        is_part = bool(query.file.workloads) and name.rpartition(":")[0] in reported
        if name not in reported and name not in options and not is_part:
            raise place.error(f"the system never reports {quoted(name)}.{suggestion(name, reported)}")


def _built_in_units(system: System) -> Mapping[str, str | None]:
    if isinstance(system, ModelSystem):
        return MODEL_UNITS
    if not isinstance(system, CommandSystem):
        return {name: BUILT_IN_UNITS[name] for name in reported_by(system)}
    units = {name: unit for name, unit in BUILT_IN_UNITS.items() if name not in system.metrics}
    return units | {name: "s" for name, key in _TIMES.items() if getattr(system, key)}


def _declared(source: Source) -> dict[str, Place]:
    file, place = source.file, source.place
    return {
        **{name: place.at("events", index) for index, name in enumerate(file.events or ())},
        **{name: place.at("context", index) for index, name in enumerate(file.context or ())},
        **{name: place.at("objectives", name) for name in file.objectives},
    }


def _check_names(query: Source, ready: Source | None, reported: Collection[str], options: Collection[str]) -> None:
    for name in query.file.options or ():
        if name in reported:
            raise query.option_place(name).error(f"{quoted(name)} is also a reading. Give the option another name.")
    certain = [*reported, *(_declared(ready) if ready else ())]
    for source in filter(None, (ready, query)):
        file = source.file
        for name, place in _declared(source).items():
            if name in options:
                raise place.error(f"{quoted(name)} is an option, so it cannot also be a reading.")
            if name in (file.context or ()) and name in (*file.objectives, *(file.events or ())):
                raise place.error(f"{quoted(name)} is context, so it cannot also be an event or an objective.")
            if name in (LOST_SHARE, OTHER_LOAD, STEAL) and name in (file.events or ()):
                raise place.error(f"No option causes {quoted(name)}, so it is no event. List it under `context`.")
            if name not in certain and name not in file.units and (meant := slip_of(name, certain)):
                raise place.error(
                    f"unknown reading {quoted(name)}. Did you mean {quoted(meant)}? "
                    "If it is right as it is, give its unit under `units`."
                )
