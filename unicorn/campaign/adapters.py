"""Choose the adapter for a query's system."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from unicorn.errors import InputError, MeasurementError
from unicorn.measure.adapter import Adapter, Outcome
from unicorn.measure.function import FunctionAdapter
from unicorn.measure.readers import Reader
from unicorn.measure.service.factory import open_command
from unicorn.measure.validation import ValidatingAdapter
from unicorn.query.masking import distinct, mask_for, masking_errors
from unicorn.query.questions import readings_in
from unicorn.query.space import Config
from unicorn.query.spec import Query
from unicorn.query.systems import CommandSystem, ModelSystem, PluginSystem, PythonSystem, TableSystem
from unicorn.query.variables import filled

ENTRY_POINT_GROUP = "unicorn.adapters"


def open_adapter(query: Query) -> Adapter:
    """Make the system ready to measure: run its `setup`, or import its function. The caller closes the adapter."""
    query, referenced = filled(query, os.environ)
    return _MaskingAdapter(query, referenced)


class _MaskingAdapter:
    """Only here are the secrets of the environment known, so nothing that holds one gets past."""

    def __init__(self, query: Query, referenced: Mapping[str, str]) -> None:
        self._mask, self._named = mask_for(query, referenced), set(_named_readings(query))
        self._mask_name = cache(mask_for(query, referenced, has_settings=True))
        with masking_errors(self._mask):
            self._adapter = _open(query)

    def measure(self, config: Config) -> Outcome:
        with masking_errors(self._mask):
            outcome = self._adapter.measure(config)
        names = distinct(outcome.readings, (n if n in self._named else self._mask_name(n) for n in outcome.readings))
        return replace(
            outcome,
            readings={names[name]: value for name, value in outcome.readings.items()},
            units={names[name]: unit for name, unit in outcome.units.items() if name in names},
            detail=self._mask(outcome.detail),
        )

    def close(self) -> None:
        with masking_errors(self._mask):
            self._adapter.close()


def _open(query: Query) -> Adapter:
    return ValidatingAdapter(_build(query), query)


def _readers(system: CommandSystem) -> Iterator[Reader]:
    if system.traces:
        from unicorn.lenses.queueing import service_times

        yield service_times.reader(system)
    if system.archive:
        from unicorn.lenses.archives import readings

        yield readings.reader(system)
    if system.locks:
        from unicorn.lenses.variance.locks import profile

        yield profile.read


def _build(query: Query) -> Adapter:
    """A lens is imported only where it is used, since a worker should start quickly."""
    if query.sweep is not None:
        from unicorn.lenses.scaling.sweep import SweepAdapter

        return SweepAdapter(query, _open)
    match query.system:
        case CommandSystem(watch=True):
            from unicorn.lenses.variance.watching.adapter import WatchingAdapter

            return WatchingAdapter(query, _open)
        case CommandSystem() as system:
            if system.locks:
                from unicorn.lenses.variance.locks import profile

                system = system.with_variables(profile.variables("{trial_dir}"))
            return open_command(system, query, set(_named_readings(query)), list(_readers(system)))
        case PythonSystem() as system:
            return FunctionAdapter(system, set(_named_readings(query)))
        case ModelSystem():
            from unicorn.lenses.queueing.adapter import ModelAdapter

            return ModelAdapter(query)
        case PluginSystem(kind=kind):
            return _build_plugin(kind, query)
        case TableSystem():
            raise InputError("A `table` system holds past runs, and cannot be measured.")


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


def _named_readings(query: Query) -> Iterator[str]:
    yield from (*query.objectives, *(query.events or ()), *query.context)
    for question in query.questions:
        yield from readings_in(question)
