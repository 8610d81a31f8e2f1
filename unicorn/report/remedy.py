"""A fix as the system itself would be told it: lines of its configuration, variables, or its command line."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping

import yaml

from unicorn.query.masking import mask_for, with_aliases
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
    spelled = {f"{{{name}}}": option.spell(config[name]) for name, option in options.items() if name in config}
    placeholder = re.compile("|".join(map(re.escape, spelled)))
    waiting = [name for name, value in config.items() if value != before.configuration[name]]

    def fill(template: str) -> str:
        return placeholder.sub(lambda found: spelled[found[0]], template)

    for place, is_shell, entries in _places(query):
        changed = [parts for parts in entries if any(f"{{{name}}}" in part for name in waiting for part in parts)]
        if changed:
            filled = [mask.arguments(map(fill, parts)) for parts in changed]
            yield place, [shlex.join(parts) if is_shell else parts[0] for parts in filled]
            waiting = [n for n in waiting if not any(f"{{{n}}}" in part for parts in changed for part in parts)]
    if waiting:
        rest = yaml.safe_dump({name: config[name] for name in waiting}, sort_keys=False, allow_unicode=True)
        yield "Set these options:", rest.splitlines()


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
    yield "Run:", True, [query.own_command] if query.ready_system else [system.prepare, system.command]


def _lines(template: str) -> list[Arguments]:
    return [(line,) for line in template.splitlines()]


def _exports(env: Mapping[str, str]) -> list[Arguments]:
    return [("export", f"{name}={value}") for name, value in env.items()]
