"""A fix as the system itself would be told it: a patch, lines of its configuration, variables, or its command line."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping

import yaml

from unicorn.configs.patch import unified
from unicorn.query.filling import Filling
from unicorn.query.masking import mask_for, with_aliases
from unicorn.query.space import arguments_of
from unicorn.query.spec import Query
from unicorn.query.systems import Arguments, CommandSystem, Service, config_files_of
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
    if patch := _patch(query, before, after):
        yield "As a patch:", shown_lines(patch, query)
        return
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
        flags = {
            name: option.spell(config[name])
            for name, option in options.items()
            if name in waiting and arguments_of(option)
        }
        rest = {name: flags.get(name, config[name]) for name in waiting}
        yield "Set these options:", yaml.safe_dump(rest, sort_keys=False, allow_unicode=True).splitlines()


def _filled(parts: Arguments, filling: Filling, is_shell: bool) -> list[str]:
    if is_shell and parts[0] == "export":
        name, _, template = parts[1].partition("=")
        texts = filling.variables({name: template})
        return ["export", f"{name}={texts[name]}"] if texts else ["unset", name]
    return filling.arguments(parts) if is_shell else [filling.text(parts[0])]


def patch_for(result: Result, query: Query) -> bytes:
    """For the bad one of the query's two configuration files. Empty where it has none, or no fix was found."""
    answer = remedy_in(result)
    return _patch(query, answer.before, answer.after) if answer else b""


def shown_lines(patch: bytes, query: Query) -> list[str]:
    """A changed line may hold a secret, as a URL does."""
    return mask_for(query)(_text(patch, query)).removesuffix("\n").split("\n")


def _patch(query: Query, before: Side, after: Side) -> bytes:
    files = config_files_of(system := query.system)
    if not (files and files.versions and isinstance(system, CommandSystem)):
        return b""
    if files.taken(query.space, before.configuration) or not (taken := files.taken(query.space, after.configuration)):
        return b""
    path, folder, mask = files.bad.resolve(), system.folder.resolve(), mask_for(query)
    name = str(path.relative_to(folder)) if path.is_relative_to(folder) else path.name

    def is_secret(line: bytes) -> bool:
        return mask(text := _text(line, query)) != text

    return unified(name, files.versions.original, files.versions.mixed(taken), is_secret)


def _text(data: bytes, query: Query) -> str:
    """Of some lines. Those of UTF-16 are cut within a character, and are legible without their zeros."""
    files = config_files_of(query.system)
    is_narrow = files and files.versions and files.versions.encoding == "cp1252"
    return data.decode("cp1252" if is_narrow else "utf-8", "replace").replace("\0", "")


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
