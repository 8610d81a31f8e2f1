"""The `sweep` key, which turns an option into the load that each trial runs through."""

from __future__ import annotations

from dataclasses import replace

from unicorn.io.hints import quoted, unknown
from unicorn.query.schema import Source
from unicorn.query.space import Choice, Space
from unicorn.query.spec import Sweep
from unicorn.query.systems import ManualSystem, System, TableSystem

LEAST_LOADS = 4  # three coefficients, and one more to show the error
COEFFICIENTS = ("sigma", "kappa", "lambda")


def build_sweep(source: Source, system: System, space: Space) -> tuple[Sweep | None, Space]:
    """The sweep, and the space without its load."""
    if (block := source.file.sweep) is None:
        return None, space
    place, options = source.place.at("sweep"), dict(space.options)
    if isinstance(system, TableSystem | ManualSystem):
        kind = "table" if isinstance(system, TableSystem) else "manual system"
        raise place.error(f"a {kind} cannot be swept. Ask `scale` instead.")
    if (load := options.pop(block.load, None)) is None:
        raise place.at("load").error(unknown("option", block.load, options))
    if not (isinstance(load, Choice) and load.ordered and len(load.values) >= LEAST_LOADS) or not all(
        not isinstance(value, str) and value > 0 for value in load.values
    ):
        raise place.at("load").error(f"{quoted(load.name)} must list at least {LEAST_LOADS} numbers above zero.")
    rules = [*space.constraints, *(option.when for option in options.values() if option.when)]
    if load.when or any(load.name in rule.names for rule in rules):
        raise place.at("load").error("every trial runs every load, so no constraint or `when` may involve it.")
    if not options:
        raise place.error("no other option is left to vary. Ask `scale` instead.")
    return Sweep(load, block.throughput), replace(space, options=options)
