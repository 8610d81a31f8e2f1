"""Named configurations, completed and checked against the space."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from unicorn.errors import InputError
from unicorn.io.hints import quoted, suggestion, unknown
from unicorn.query.assembly import fixed_options
from unicorn.query.document import Place
from unicorn.query.options import is_inferred, value_of
from unicorn.query.scalars import Scalar
from unicorn.query.schema import Source
from unicorn.query.space import Config, Space

DEFAULT_NAMES = ("default", "defaults")


@dataclass(frozen=True)
class Configurations:
    usable: Mapping[str, Config]
    # Those that the user did not write are an error only once a question names them. Each maps to its reason.
    unusable: Mapping[str, str] = field(default_factory=dict)

    def require(self, name: str) -> str:
        if name in self.usable:
            return name
        if name in self.unusable:
            raise InputError(f"the configuration {quoted(name)} cannot be used here: {self.unusable[name]}")
        hint = suggestion(name, self.usable)
        raise InputError(f"there is no configuration {quoted(name)} under `configurations`.{hint}")


def build_configurations(query: Source, ready: Source | None, space: Space, units: Mapping[str, str]) -> Configurations:
    fixed = fixed_options(query, ready)
    usable = {
        name: _configuration(written, space, units, fixed, query.place.at("configurations", name))
        for name, written in query.file.configurations.items()
    }
    unusable = {}
    offered = ready.file.configurations if ready else {}
    for name in [name for name in dict.fromkeys((*offered, *DEFAULT_NAMES)) if name not in usable]:
        varying = {option: value for option, value in offered.get(name, {}).items() if option not in fixed}
        try:
            usable[name] = _configuration(
                varying, space, units, fixed, (ready or query).place.at("configurations", name)
            )
        except InputError as error:
            unusable[name] = str(error)
    return Configurations(usable, unusable)


def _configuration(
    written: Mapping[str, Scalar], space: Space, units: Mapping[str, str], fixed: frozenset[str], place: Place
) -> Config:
    values = {}
    for name, scalar in written.items():
        if name not in space.options:
            raise place.at(name).error(unknown("option", name, space.options))
        try:
            values[name] = value_of(space.options[name], scalar, units.get(name))
        except InputError as error:
            remedy = " It stays at its default unless it is listed under `options`." if name in fixed else ""
            raise place.at(name).error(f"{error}{remedy}") from None
    config = space.complete(values)
    for constraint in space.constraints:
        awaits_table = any(is_inferred(space.options[name]) for name in constraint.names)
        if not awaits_table and not constraint.holds(config):
            settings = (f"{name} = {space.options[name].spell(config[name])}" for name in sorted(constraint.names))
            raise place.error(f"it violates the constraint {quoted(constraint.text)}, with {', '.join(settings)}.")
    return config
