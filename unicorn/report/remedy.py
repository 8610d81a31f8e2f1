"""A fix as the system itself would be told it: lines of its configuration, variables, or its command line."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping

import yaml

from unicorn.query.filling import Filling
from unicorn.query.masking import mask_for, with_aliases
from unicorn.query.space import arguments_of
from unicorn.query.spec import Query
from unicorn.query.systems import Arguments, CommandSystem, Service
from unicorn.results import FixAnswer, OptimumAnswer, Result, Side


def remedy_in(result: Result) -> FixAnswer | OptimumAnswer | None:
    """The first fix that changes something, else the first sure gain."""
    fixes = [answer for answer in result.answers if isinstance(answer, FixAnswer) and answer.fixed and answer.changes]
    gains = [answer for answer in result.answers if isinstance(answer, OptimumAnswer) and answer.is_advised]
    return fixes[0] if fixes else gains[0] if gains else None


def native_lines(
    query: Query, before: Side, after: Side, *, is_shared: bool = False
) -> Iterator[tuple[str, list[str]]]:
    """Where each change goes, and its lines. An option stands in the first place that mentions it.

    Lines that go into a report are shared, and so also lose what only may be a secret.
    """
    config, options = after.configuration, with_aliases(query).space.options
    mask = mask_for(query, has_settings=not is_shared)
    filling = Filling(options, config)
    waiting = [name for name, value in config.items() if value != before.configuration[name]]
    for place, is_shell, entries in _places(query):
        changed = [parts for parts in entries if any(f"{{{name}}}" in part for name in waiting for part in parts)]
        if changed := [parts for parts in changed if is_shell or filling.text(parts[0]).strip()]:
            filled = [mask.arguments(_filled(parts, filling, is_shell)) for parts in changed]
            yield place, [shlex.join(parts) if is_shell else parts[0] for parts in filled]
            waiting = [n for n in waiting if not any(f"{{{n}}}" in part for parts in changed for part in parts)]
    if waiting:
        rest = {
            name: options[name].spell(config[name]) if arguments_of(options[name]) else config[name] for name in waiting
        }
        yield "Set these options:", yaml.safe_dump(rest, sort_keys=False, allow_unicode=True).splitlines()


def _filled(parts: Arguments, filling: Filling, is_shell: bool) -> list[str]:
    if is_shell and parts[0] == "export":
        name, _, template = parts[1].partition("=")
        texts = filling.variables({name: template})
        return ["export", f"{name}={texts[name]}"] if texts else ["unset", name]
    return filling.arguments(parts) if is_shell else [filling.text(parts[0])]


def _places(query: Query) -> Iterator[tuple[str, bool, list[Arguments]]]:
    """Each place, whether a shell reads it, and its entries."""
    yield "In the configuration:", False, _lines(query.syntax)
    if not isinstance(system := query.system, CommandSystem):
        return
    parts: list[Service | CommandSystem] = [system.service, system] if system.service else [system]
    for part in parts:
        for name, template in part.files.items():
            yield f"In {name}:", False, _lines(template)
    yield "In the environment:", True, [entry for part in parts for entry in _exports(part.env)]
    for name, setting in system.settings.items():
        if setting.file:
            yield f"In {setting.file}:", False, [(f"{{{name}}}",)]
        yield "Run:", True, [setting.set]
    if system.service:
        yield "Start the server with:", True, [system.service.start]
    # A ready system's command line drives its benchmark, and is none of the user's.
    if query.ready_system:
        yield "Run:", True, [query.own_command, *(query.workloads.commands.values() if query.workloads else ())]
    else:
        yield "Run:", True, [system.prepare, *(system.workload_commands.values() or [system.command])]


def _lines(template: str) -> list[Arguments]:
    return [(line,) for line in template.splitlines()]


def _exports(env: Mapping[str, str]) -> list[Arguments]:
    return [("export", f"{name}={value}") for name, value in env.items()]
