"""What must stay the same for stored trials to describe the system that a query measures."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from unicorn.errors import InputError
from unicorn.query.masking import MASK
from unicorn.query.placeholders import mentions
from unicorn.query.space import Choice, Config, arguments_of
from unicorn.query.spec import Query
from unicorn.query.systems import (
    CommandSystem,
    ConfigFiles,
    JobLog,
    ManualSystem,
    ModelSystem,
    PluginSystem,
    PythonSystem,
    Service,
    Setting,
    StackFiles,
    TableSystem,
)

# A project may move, and a run that was cut off stays a true lower bound under another timeout.
_FREE_TO_CHANGE = ("folder", "checkouts", "timeout_s")
KEPT = "kept"  # is stored with a definition, and is no part of it: see `Query.kept`
_FLAGS = "flags"  # values may come and go, so these are compared only where they were measured


def define(query: Query) -> dict[str, Any]:
    """The definition as JSON values. Settings at their defaults are left out, so a new setting changes no store."""
    options = sorted(query.space.options)
    settings: dict[str, Any]
    match system := query.system:
        case CommandSystem():
            options = [name for name in options if mentions(system, name) and not system.config]
            settings = _settings(system)
        case PythonSystem():
            settings = _settings(system)
            settings["python"] = settings.pop("target")
        case PluginSystem():
            settings = {"adapter": system.kind, "settings": system.settings}
        case ModelSystem():
            digest = hashlib.sha256(system.path.read_bytes()).hexdigest()[:16]
            settings = {"lqn": digest, "users": system.users, "rate": system.rate, "think": system.think_s}
        case ManualSystem():
            settings = {"manual": True}
        case TableSystem():
            settings = {"table": system.path.name}
    if flags := _flags(query):
        settings[_FLAGS] = flags
    if query.workloads:
        settings["workloads"] = query.workloads.names
    if sweep := query.sweep:
        settings["sweep"] = [sweep.load.name, sweep.load.values, sweep.throughput]
    return dict(json.loads(json.dumps(settings | {"options": options}, default=_plain)))


def is_edited(stored_text: str, query: Query) -> bool:
    """Whether a difference between two definitions comes from the query's own text, and not from a file it names."""
    from unicorn.query.loader import parse_query  # slow to import, and seldom needed

    try:
        return define(parse_query(stored_text, query.path)) != define(parse_query(query.text, query.path))
    except (InputError, OSError):
        return True


def differences(stored: Mapping[str, Any], current: Mapping[str, Any]) -> list[str]:
    """The changed settings, as lines of a diff."""
    lines = []
    for key in {**stored, **current}:
        if key not in (KEPT, _FLAGS) and stored.get(key) != current.get(key):
            sides = [(sign, _shown(key, side[key])) for sign, side in (("-", stored), ("+", current)) if key in side]
            lines += [f"{sign} {key}: {json.dumps(shown, ensure_ascii=False)}" for sign, shown in sides]
    return lines


def changed_flags(stored: Mapping[str, Any], query: Query, measured: Sequence[Config]) -> list[str]:
    """The measured values that now stand for other arguments, as lines of a diff."""
    lines, sides = [], (("-", stored.get(_FLAGS, {})), ("+", _flags(query)))
    for name, option in query.space.options.items():
        used = {config.get(name) for config in measured}
        for value in used.intersection(option.values if isinstance(option, Choice) else ()):
            key, plain = f"{name} = {value}", [str(value)]
            if sides[0][1].get(key) != sides[1][1].get(key):
                lines += [f"{sign} {name}: {json.dumps(side.get(key, plain))}" for sign, side in sides]
    return lines


def _flags(query: Query) -> dict[str, list[str]]:
    return {
        f"{name} = {value}": list(flags)
        for name, option in query.space.options.items()
        for value, flags in arguments_of(option).items()
        if flags != (option.spell(value),)
    }


def _shown(key: str, value: Any) -> Any:
    """Without the contents of variables and files, which may be secrets."""
    if key == "service":
        return {name: _shown(name, item) for name, item in value.items()}
    return dict.fromkeys(value, MASK) if key in ("env", "files") else value


def _settings(system: CommandSystem | PythonSystem | Service | Setting | JobLog | StackFiles) -> dict[str, Any]:
    names = (field.name for field in fields(system) if field.name not in _FREE_TO_CHANGE)
    return {name: value for name in names if (value := getattr(system, name))}


def _plain(value: object) -> object:
    if isinstance(value, ConfigFiles):  # their texts may hold secrets
        versions = value.versions
        return versions and hashlib.sha256(repr((versions.format, versions.texts)).encode()).hexdigest()[:16]
    if isinstance(value, Service | Setting | JobLog | StackFiles):
        return _settings(value)
    return dict(value) if isinstance(value, Mapping) else str(value)
