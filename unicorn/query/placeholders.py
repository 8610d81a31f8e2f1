"""How each option reaches a command.

A mistyped or misplaced placeholder is refused, since its option would pass for one that does not matter.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator

from unicorn.io.hints import nearest, quoted, slip_of, unknown
from unicorn.query.document import Place
from unicorn.query.systems import CommandSystem, Keys, Service

LITERAL = "\ud800"  # on both sides of text in which nothing is filled. No query, file or variable can hold it.
_BUILT_IN = ("trial_dir", "python")
_OF_A_SERVICE = ("service_dir", "port")
OWN_PLACEHOLDERS = (*_BUILT_IN, *_OF_A_SERVICE)
_PLACEHOLDER = re.compile(r"(?<![$%])\{( *[\w.:-]+ *)\}")  # ${name} is a shell's, and %{name} is curl's


def mentions(system: CommandSystem, option: str) -> bool:
    return option in (*system.settings, system.commit_option) or _in(option, (text for _, text in templates_of(system)))


def server_options(system: CommandSystem, options: Iterable[str]) -> list[str]:
    """Those that reach the server. The others change only the load."""
    if (service := system.service) is None:
        return []
    texts = (*_read_at_start(service), *service.files.values(), *service.reload)
    return [name for name in options if name in (*system.settings, system.commit_option) or _in(name, texts)]


def placeholders_in(text: str) -> list[str]:
    """Those that an option would have to fill."""
    return [name for name in dict.fromkeys(_PLACEHOLDER.findall(text)) if name not in _BUILT_IN]


def check_placeholders(system: CommandSystem, options: Collection[str], place: Place) -> None:
    if system.config and not mentions(system, "config"):
        raise place.at("command").error("put {config} where the path of the configuration file goes.")
    unused = [name for name in options if not mentions(system, name) and not system.config]
    folders = ["trial_dir", "service_dir"] if system.service else ["trial_dir"]
    for keys, text in templates_of(system):
        for name in dict.fromkeys(_PLACEHOLDER.findall(text)):
            if name == "trial_dir" and keys[0] in ("service", "settings"):
                raise place.at(*keys).error("this outlives a trial and its folder. A service has `{service_dir}`.")
            if name in options or name in _BUILT_IN or (system.service and name in _OF_A_SERVICE):
                continue
            if meant := nearest(name.strip(), unused, cutoff=0.75) or slip_of(name, folders):
                raise place.at(*keys).error(
                    f"nothing fills the placeholder {quoted(f'{{{name}}}')}. Did you mean {quoted(f'{{{meant}}}')}?"
                )


def check_options(system: CommandSystem, options: Collection[str], place: Place) -> None:
    for name, setting in system.settings.items():
        if name not in options:
            raise place.at("settings", name).error(unknown("option", name, options))
        for other in options:
            if other != name and _in(other, (setting.file, *setting.get, *setting.set)):
                raise place.at("settings", name).error(f"a setting cannot depend on the option {quoted(other)}.")
    service = system.service
    for name in options:
        if _in(name, (*system.prefix, *(service.prefix if service else ()))):
            raise place.at("prefix").error(f"a prefix is the same for all trials. Move {quoted(name)} to a command.")
    if service is None:
        return
    reaching = server_options(system, options)
    for name in options:
        if name not in reaching and _in(name, service.setup):
            raise place.at("service", "setup").error(f"this runs once, so {quoted(name)} would keep its default.")
        if name not in service.live and _in(name, service.reload):
            raise place.at("service", "reload").error(f"this sets {quoted(name)}, so list it under `live`.")
    for index, name in enumerate(service.live):
        at = place.at("service", "live", index)
        if name not in options:
            raise at.error(unknown("option", name, options))
        if _in(name, service.files.values()) and not service.reload:
            raise at.error(f"add `reload`, a command that makes the server read {quoted(name)} from its files again.")
        if _in(name, _read_at_start(service)) and not _in(name, (*service.reload, *service.files.values())):
            raise at.error(f"{quoted(name)} reaches the server only as it starts. Use it in `reload` too.")


def _read_at_start(service: Service) -> tuple[str, ...]:
    return (*service.start, *service.env.values())


def _in(option: str, texts: Iterable[str]) -> bool:
    return any(f"{{{option}}}" in text for text in texts)


def templates_of(system: CommandSystem) -> Iterator[tuple[Keys, str]]:
    """Every text in which placeholders are filled."""
    for keys, arguments in system.commands():
        if keys[-1] != "prefix":
            yield from (((*keys, index), argument) for index, argument in enumerate(arguments))
    for keys, part in system.parts().items():
        yield from (((*keys, key, name), text) for key in ("env", "files") for name, text in getattr(part, key).items())
    yield from ((("settings", name), setting.file) for name, setting in system.settings.items())
