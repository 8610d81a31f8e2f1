"""Choose the adapter for a query's system, and hold its outcomes to the contract."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from unicorn.errors import InputError, MeasurementError
from unicorn.io.hints import nearest
from unicorn.io.units import Quantity, scaled
from unicorn.measure.adapter import Adapter, Outcome
from unicorn.measure.command import CommandAdapter
from unicorn.measure.config_file import ConfigFileAdapter
from unicorn.measure.function import FunctionAdapter
from unicorn.measure.git.checkouts import CheckoutAdapter
from unicorn.measure.readers import Reader
from unicorn.query.builtin_readings import BUILT_IN_UNITS
from unicorn.query.masking import distinct, mask_for, masking_errors
from unicorn.query.ready import Needs
from unicorn.query.space import Config
from unicorn.query.spec import Query
from unicorn.query.systems import CommandSystem, ManualSystem, ModelSystem, PluginSystem, PythonSystem, TableSystem
from unicorn.query.variables import filled

ENTRY_POINT_GROUP = "unicorn.adapters"


def open_adapter(query: Query) -> Adapter:
    """Make the system ready to measure: run its `setup`, or import its function. The caller closes the adapter."""
    return _MaskingAdapter(*filled(query, os.environ))


class _MaskingAdapter:
    """Only here are the secrets of the environment known, so nothing that holds one gets past."""

    def __init__(self, query: Query, referenced: Mapping[str, str]) -> None:
        self._mask, self._named = mask_for(query, referenced), _named_readings(query)
        self._mask_name = cache(mask_for(query, referenced, has_settings=True))
        with masking_errors(self._mask):
            self._adapter = _ValidatingAdapter(query)

    def measure(self, config: Config) -> Outcome:
        with masking_errors(self._mask):
            outcome = self._adapter.measure(config)
        names = distinct(outcome.readings, (n if n in self._named else self._mask_name(n) for n in outcome.readings))
        return replace(
            outcome,
            readings={names[name]: value for name, value in outcome.readings.items()},
            units={names[name]: unit for name, unit in outcome.units.items() if name in names},
            detail=self._mask(outcome.detail),
            calls=tuple(call._replace(function=self._mask_name(call.function)) for call in outcome.calls),
        )

    def close(self) -> None:
        with masking_errors(self._mask):
            self._adapter.close()


class _ValidatingAdapter:
    """Gives finite readings, with each objective among them."""

    def __init__(self, query: Query) -> None:
        self._query, self._adapter = query, _build(query)
        is_ours = isinstance(query.system, CommandSystem | PythonSystem) and not (query.sweep or query.workloads)
        self._built_in_units = BUILT_IN_UNITS if is_ours else {}

    def measure(self, config: Config) -> Outcome:
        outcome = self._adapter.measure(config)
        # A system that echoes its options would otherwise give two variables one name.
        options, units = self._query.space.options, self._query.units
        reported = {name: float(value) for name, value in outcome.readings.items() if name not in options}
        finite = {name: value for name, value in reported.items() if math.isfinite(value)}
        for name in finite.keys() & self._built_in_units.keys() - outcome.units.keys():
            finite[name] = scaled(Quantity(finite[name], BUILT_IN_UNITS[name] or ""), units.get(name)) or finite[name]
        outcome = replace(outcome, readings=finite)
        if outcome.status != "ok":
            return outcome
        if problems := [_why_missing(name, reported) for name in self._query.objectives if name not in finite]:
            return replace(outcome, status="invalid", detail="\n".join([*problems, outcome.detail]).rstrip())
        return replace(outcome, detail="")

    def close(self) -> None:
        self._adapter.close()


def _why_missing(objective: str, reported: Mapping[str, float]) -> str:
    if objective in reported:
        return f"The objective `{objective}` was {reported[objective]}, which is not a finite number."
    missing, meant = f"The run reported no number for the objective `{objective}`.", nearest(objective, reported, 0)
    return f"{missing} The nearest name that it reported is `{meant}`." if meant else missing


def _build(query: Query) -> Adapter:
    """A lens is imported only where it is used, since a worker should start quickly."""
    if query.sweep is not None:
        from unicorn.lenses.scaling.sweep import SweepAdapter

        return SweepAdapter(query, _ValidatingAdapter)
    if query.workloads is not None:
        from unicorn.campaign.workloads import WorkloadsAdapter

        return WorkloadsAdapter(query, _named_readings(query), _ValidatingAdapter)
    match query.system:
        case CommandSystem(watch=True):
            from unicorn.lenses.variance.watching.adapter import WatchingAdapter

            return WatchingAdapter(query, _ValidatingAdapter)
        case CommandSystem() as system if system.commit_option:
            return CheckoutAdapter(query, lambda linked: _build_command(linked, replace(query, system=linked)))
        case CommandSystem() as system:
            return _build_command(system, query)
        case PythonSystem() as system:
            return FunctionAdapter(system, _named_readings(query))
        case ModelSystem():
            from unicorn.lenses.queueing.adapter import ModelAdapter

            return ModelAdapter(query)
        case PluginSystem(kind=kind):
            return _build_plugin(kind, query)
        case TableSystem():
            raise InputError("A `table` system holds past runs, and cannot be measured.")
        case ManualSystem():
            raise InputError("Only its user can measure a `manual` system.")


def _build_command(system: CommandSystem, query: Query) -> CommandAdapter:
    readers: list[Reader] = []
    if system.traces:
        from unicorn.lenses.queueing import service_times

        readers.append(service_times.reader(system))
    if system.archive:
        from unicorn.lenses.archives import readings

        readers.append(readings.reader(system))
    if system.locks:
        from unicorn.lenses.variance.locks import profile

        system = system.with_variables(profile.variables("{trial_dir}"))
        readers.append(profile.read)
    folders = first_folders(system, query)
    adapter: CommandAdapter
    if system.service or system.settings or system.prefix:
        from unicorn.measure.service.adapter import ServiceAdapter

        adapter = ServiceAdapter(system, query, readers, folders, _named_readings(query))
    elif system.config:
        adapter = ConfigFileAdapter(system, system.config, query.space, readers)
    else:
        adapter = CommandAdapter(system, query.space, readers, folders)
    if adapter.profiler:
        adapter.profiler.protect(query.objectives)
    return adapter


def first_folders(system: CommandSystem, query: Query) -> list[str]:
    """What goes in front of PATH. Refuses a ready system that lacks something."""
    if not (query.ready_system and query.ready_folder):
        return []
    needs = Needs.read(query.ready_system, query.ready_folder)
    if not system.prefix and "PATH" not in system.env and (lacking := needs.lacking()):
        raise MeasurementError(f"The ready system `{needs.system}` lacks {', '.join(lacking)}. {needs.remedy()}")
    return needs.first_folders()


def _build_plugin(kind: str, query: Query) -> Adapter:
    from importlib.metadata import entry_points  # slow to import, and seldom needed

    installed = entry_points(group=ENTRY_POINT_GROUP)
    if kind not in installed.names:
        known = ", ".join(["command", "python", *sorted(installed.names)])
        raise InputError(f"No installed package provides the adapter `{kind}`. The adapters here are: {known}.")
    try:
        factory = installed[kind].load()
    except Exception as error:
        raise MeasurementError(f"Cannot load the adapter `{kind}` from {installed[kind].value}: {error!r}") from error
    adapter: Adapter = factory(query)
    return adapter


def _named_readings(query: Query) -> set[str]:
    return {*query.objectives, *(query.events or ()), *query.context}.union(*(q.readings for q in query.questions))
