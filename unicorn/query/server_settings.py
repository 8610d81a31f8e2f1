"""Any setting that a ready system's server lists, as an option: a line of its file, judged by the server itself."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from unicorn.io.amounts import Amounts
from unicorn.io.hints import quoted, suggestion
from unicorn.query.blocks import Block, Command, Keyed, Name, Names
from unicorn.query.document import Place
from unicorn.query.options import has_domain
from unicorn.query.placeholders import mentions
from unicorn.query.scalars import Scalar
from unicorn.query.schema import Guarantees, OptionBlock, Source
from unicorn.query.space import Space, listed_or_ends
from unicorn.query.systems import CommandSystem

SERVER_SETTINGS = "server_settings"  # the key in a system.yaml
LINES_FILE = "lines.json"
FACTORS = (1 / 16, 1 / 4, 1, 4, 16)  # of its default, for a number that is only named. Its whole range is too wide


class ServerSettings(Block):
    """How a server lists its settings, and how one is written."""

    command: Command = Field(description=f"Prints the listing. `{{service_dir}}/{LINES_FILE}` has the lines to judge.")
    file: Name = Field(description="The service's file that takes a line for each setting.")
    line: Name = Field(description="That line, with {name} and {value}.")
    fixed: Names = Field([], description="Settings that the measurement depends on.")
    guarantees: Keyed[Guarantees] = Field({}, description="A setting, to its guarantees.")


class Listed(BaseModel):
    """One setting, as the server describes it."""

    default: str = ""
    values: list[str] = []  # of a switch or an enumeration
    number: float | None = None  # the default. It and the range count the first of `suffixes`
    min: float = 0
    max: float = 0
    whole: bool = True
    suffixes: list[str] = []
    refused: dict[str, str] = {}  # a line, to the server's reason

    def spell(self, number: float) -> str:
        if number > 0 and (amounts := Amounts.of([f"1{suffix}" for suffix in self.suffixes])):
            return amounts.spell(number)
        return f"{number:.0f}" if self.whole else f"{number:g}"

    def offered(self) -> list[str]:
        """The default first. Only that, where it says nothing of the values worth trying."""
        if self.number is None or self.number <= 0:
            return list(dict.fromkeys([self.default, *self.values]))
        numbers = (min(max(self.number * factor, self.min), self.max) for factor in FACTORS)
        near = (round(number) if self.whole else number for number in numbers)
        return list(dict.fromkeys(map(self.spell, [self.number, *filter(None, near)])))


class Line(NamedTuple):
    """One value of an option, as the server's file would hold it."""

    option: str
    setting: str
    value: str
    text: str


def added_settings(query: Source, ready: Source, system: CommandSystem) -> tuple[str, ...]:
    """The query's options that only the server can know."""
    offered = ready.file.options or {}
    return tuple(name for name in query.file.options or () if name not in offered and not mentions(system, name))


def with_settings(
    query: Source, ready: Source, system: CommandSystem, how: ServerSettings, offered: Mapping[str, list[str]]
) -> tuple[CommandSystem, dict[str, OptionBlock]]:
    """Each added setting gets a line, and joins the ready options. `offered` is empty until the server is asked."""
    if not (service := system.service) or how.file not in service.files:
        raise ready.place.at(SERVER_SETTINGS, "file").error(f"the service has no file {quoted(how.file)}.")
    options, lines = dict(ready.file.options or {}), service.files[how.file].splitlines()
    for name in (added := added_settings(query, ready, system)):
        place = query.option_place(name)
        if name in how.fixed:
            raise place.error(f"the scratch server needs its own {quoted(name)}, so this cannot be an option.")
        for twin in [o for o in options for line in lines if _setting_of(line) == name and f"{{{o}}}" in line]:
            if twin in (query.file.options or ()):
                raise place.error(f"{quoted(twin)} sets this too. Keep one of the two.")
            del options[twin]
        own = how.line.replace("{name}", name).replace("{value}", f"{{{name}}}")
        lines = [*(line for line in lines if _setting_of(line) != name), own]
        given = {"guarantees": how.guarantees.get(name, {}), **_domain(offered.get(name))}
        options[name] = OptionBlock.model_construct(**given)
    if added:  # which of them a running server would take is not known
        files = {**service.files, how.file: "\n".join(lines) + "\n"}
        system = replace(system, service=replace(service, files=files, fresh=True, live=(), reload=()))
    return system, options


def lines_to_judge(query: Source, space: Space, template: str) -> Iterator[Line]:
    """Of the values that the query itself wrote. A line with several options is left to the server's start."""
    for line in template.splitlines():
        names = [name for name in space.options if f"{{{name}}}" in line]
        if len(names) == 1 and (block := (query.file.options or {}).get(name := names[0])):
            option = space.options[name]
            values = map(option.spell, listed_or_ends(option)) if has_domain(block) else _mentioned(query, name)
            yield from (Line(name, _setting_of(line), value, line.replace(f"{{{name}}}", value)) for value in values)


def offered_values(
    query: Source, added: Sequence[str], lines: list[Line], listing: Mapping[str, Listed], ready_options: list[str]
) -> dict[str, list[str]]:
    """For each added setting, the default first. Refuses what the server does."""
    for name in (name for name in added if name not in listing):
        hint = suggestion(name, [*ready_options, *listing])
        raise query.option_place(name).error(f"the server has no setting {quoted(name)}.{hint}")
    for line in lines:
        if reason := listing.get(line.setting, Listed()).refused.get(line.text):
            raise query.option_place(line.option).error(f"the server refuses {quoted(line.value)}: {reason}")
    offered = {name: listing[name].offered() for name in added}
    for name in added:
        if has_domain((query.file.options or {})[name]):
            del offered[name][1:]
        elif len(values := list(dict.fromkeys([*offered[name], *_mentioned(query, name)]))) > 1:
            offered[name] = values
        else:
            raise _needs_values(query.option_place(name), listing[name])
    return offered


def _needs_values(place: Place, listed: Listed) -> Exception:
    if listed.values:
        return place.error(f"this server takes only {quoted(listed.default)}, so there is nothing to vary.")
    takes = "text" if listed.number is None else f"{listed.spell(listed.min)} to {listed.spell(listed.max)}"
    return place.error(
        f"list the values to try. The server takes {takes}, and its default is {quoted(listed.default)}."
    )


def _domain(offered: list[str] | None) -> dict[str, Any]:
    if offered is None:
        return {}
    amounts, scalars = Amounts.of(offered), list(map(Scalar.bare, offered))
    numbers = [amounts.number(scalar.text) if amounts else scalar.number for scalar in scalars]
    by_number = dict(reversed(list(zip(numbers, scalars, strict=True))))  # 4096kB beside 4MB is the same value
    ordered = (
        scalars if None in by_number else [by_number[number] for number in sorted(by_number, key=lambda n: n or 0)]
    )
    return {"values": ordered, "default": scalars[0]}


def _mentioned(query: Source, name: str) -> list[str]:
    """The values of an option that is only named."""
    default = (query.file.options or {})[name].default
    written = (default, *(values.get(name) for values in query.file.configurations.values()))
    return [scalar.text for scalar in written if scalar]


def _setting_of(line: str) -> str:
    return re.split(r"[\s=]", line.strip())[0]
