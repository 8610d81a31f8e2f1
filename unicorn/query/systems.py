"""The `system` block, as the value that an adapter takes."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path, PurePosixPath

from unicorn.query.document import plain, read_text
from unicorn.query.hints import nearest, quoted, suggestion
from unicorn.query.place import Place
from unicorn.query.ready import read_ready_system
from unicorn.query.schema import (
    Block,
    CommandBlock,
    ModelBlock,
    PythonBlock,
    ServiceBlock,
    TableBlock,
    TemplateBlock,
    UseBlock,
    validate,
)
from unicorn.query.services import build_settings, check_service
from unicorn.query.source import Source
from unicorn.query.spec import (
    CommandSystem,
    JobLog,
    ModelSystem,
    PluginSystem,
    PythonSystem,
    Service,
    System,
    TableSystem,
)

ENTRY_POINT_GROUP = "unicorn.adapters"
_BLOCKS: dict[str, type[Block]] = {
    "command": CommandBlock, "python": PythonBlock, "table": TableBlock, "use": UseBlock, "lqn": ModelBlock,
}  # fmt: skip


def build_system(query: Source, *, open_files: bool) -> tuple[System, Source | None]:
    """The system, and the ready system's file if it comes from one."""
    kind, place = _kind(query), query.place.at("system")
    if kind != "use":
        return _build(kind, query, open_files), None
    block = validate(UseBlock, query.file.system, place)
    with place.at("use").blamed():
        ready = read_ready_system(block.use)
    if (kind := _kind(ready)) == "use":
        raise ready.place.at("system", "use").error("a ready system cannot use another.")
    return _overridden(_build(kind, ready, open_files), block, query), ready


def has_templates(source: Source) -> bool:
    system = source.file.system
    return any(isinstance(block, dict) and block.get("files") for block in (system, system.get("service")))


def _kind(source: Source) -> str:
    keys, place = list(source.file.system), source.place.at("system")
    kinds = [key for key in keys if key in _BLOCKS]
    if len(kinds) == 1 and set(keys) <= set(_BLOCKS[kinds[0]].model_fields):
        return kinds[0]  # spares the scan of installed packages
    registered = sorted(entry_points(group=ENTRY_POINT_GROUP).names - set(_BLOCKS))
    kinds = [key for key in keys if key in registered] or kinds  # a plug-in may have a `command` of its own
    if len(kinds) > 1:
        raise place.at(kinds[1]).error(f"a system has one kind, but this has both `{kinds[0]}` and `{kinds[1]}`.")
    if kinds:
        return kinds[0]
    if "service" in keys:
        raise place.at("service").error("a service needs a `command` beside it: the load that a trial runs.")
    known = [*_BLOCKS, *registered]
    for key in keys:
        if key not in CommandBlock.model_fields and nearest(key, known):
            raise place.at(key).error(f"unknown kind of system {quoted(key)}.{suggestion(key, known)}")
    raise place.error(f"a system needs one of these keys: {', '.join(known)}.")


def _build(kind: str, source: Source, open_files: bool) -> System:
    tree, place = source.file.system, source.place.at("system")
    if kind == "command":
        return _command(validate(CommandBlock, tree, place), source, open_files)
    if kind == "python":
        return _python(validate(PythonBlock, tree, place), source, open_files)
    if kind == "table":
        block = validate(TableBlock, tree, place)
        if open_files and not os.path.isdir(source.locate(block.table)):  # noqa: PTH112
            _require_file(source.locate(block.table), place.at("table"))
        return TableSystem(source.locate(block.table), block.randomized, block.study)
    if kind == "lqn":
        model = validate(ModelBlock, tree, place)
        if open_files:
            _require_file(source.locate(model.lqn), place.at("lqn"))
        rate = model.rate.number if model.rate else None
        return ModelSystem(source.locate(model.lqn), model.users, rate, model.think or 0.0)
    return PluginSystem(source.folder, kind, plain(tree))


def _command(block: CommandBlock, source: Source, open_files: bool) -> CommandSystem:
    place = source.place.at("system")
    _check_env(block.env, place.at("env"))
    _check_patterns(block.metrics, place.at("metrics"))
    folder = source.locate(block.cwd) if block.cwd else source.folder
    if open_files and not os.path.isdir(folder):  # noqa: PTH112  # unlike Path.is_dir, it never raises
        raise place.at("cwd").error(f"there is no folder {folder}.")
    system = CommandSystem(
        folder=folder,
        command=block.command,
        env=block.env,
        files=_templates(block.files, source, place.at("files"), open_files),
        setup=block.setup,
        prepare=block.prepare,
        check=block.check,
        cleanup=block.cleanup,
        timeout_s=block.timeout,
        warmup=block.warmup,
        metrics=block.metrics,
        prefix=block.prefix,
        service=_service(block.service, source, open_files) if block.service else None,
        settings=build_settings(block.settings, place.at("settings")),
        traces=block.traces or "",
        archive=JobLog(block.archive.model, block.archive.log) if block.archive else None,
        watch=block.watch,
        locks=block.locks,
    )
    _check_local_readings(system, place)
    return system


def _check_local_readings(system: CommandSystem, place: Place) -> None:
    if system.prefix and (system.traces or system.archive):
        raise place.at("prefix").error(
            "`traces` and `archive` read files on this machine, so they cannot go with `prefix`."
        )
    if system.watch + system.locks + bool(system.prefix or system.service) > 1:
        key = "prefix" if system.prefix else "watch" if system.watch else "locks"
        raise place.at(key).error("`watch` and `locks` go with neither each other, nor `prefix`, nor `service`.")


def _service(block: ServiceBlock, source: Source, open_files: bool) -> Service:
    place = source.place.at("system", "service")
    check_service(block, place)
    _check_env(block.env, place.at("env"))
    _check_patterns(block.counters, place.at("counters"))
    _check_patterns(block.gauges, place.at("gauges"))
    return Service(
        start=block.start,
        ready=block.ready,
        setup=block.setup,
        reload=block.reload,
        stop=block.stop,
        stats=block.stats,
        live=tuple(block.live),
        counters=block.counters,
        gauges=block.gauges,
        env=block.env,
        files=_templates(block.files, source, place.at("files"), open_files),
        prefix=block.prefix,
        timeout_s=block.timeout or Service.timeout_s,
    )


def _check_patterns(patterns: dict[str, str], place: Place) -> None:
    for name, pattern in patterns.items():
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise place.at(name).error(f"this is not a regular expression: {error}.") from None


def _templates(blocks: dict[str, TemplateBlock], source: Source, place: Place, open_files: bool) -> dict[str, str]:
    texts = {name: _template(name, block, source, place.at(name), open_files) for name, block in blocks.items()}
    return {name: text for name, text in texts.items() if text is not None}


def _template(name: str, block: TemplateBlock, source: Source, place: Place, open_files: bool) -> str | None:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise place.error("a file's name must stay inside the trial's folder: no leading / and no `..`.")
    if (block.text is None) == (block.source is None):
        raise place.error("give either the template's text or `{from: path}`.")
    if block.source is None or not open_files:
        return block.text
    _require_file(source.locate(block.source), place.at("from"))
    with place.at("from").blamed():
        return read_text(source.locate(block.source))


def _python(block: PythonBlock, source: Source, open_files: bool) -> PythonSystem:
    place = source.place.at("system", "python")
    holder, _, function = block.python.rpartition(":")
    is_file = holder.endswith(".py")
    if not all(part.isidentifier() for part in (function if is_file else f"{holder}.{function}").split(".")):
        raise place.error(f"expected file.py:function or module:function, but found {quoted(block.python)}.")
    if is_file and open_files:
        _require_file(source.folder / holder, place)
    return PythonSystem(source.folder, block.python, block.timeout, block.warmup)


def _overridden(system: System, block: UseBlock, query: Source) -> System:
    place, given = query.place.at("system"), sorted(block.model_fields_set - {"use"})
    if isinstance(system, PluginSystem):
        return replace(system, settings={**system.settings, **{key: plain(query.file.system[key]) for key in given}})
    for key in given:
        if isinstance(system, TableSystem | ModelSystem) or (
            key in ("env", "prefix") and isinstance(system, PythonSystem)
        ):
            raise place.at(key).error(f"the ready system {quoted(block.use)} runs no command, so it takes no `{key}`.")
    if isinstance(system, TableSystem | ModelSystem):
        return system
    if isinstance(system, CommandSystem):
        _check_env(block.env, place.at("env"))
        service = system.service and replace(system.service, env={**system.service.env, **block.env})
        system = replace(system, env={**system.env, **block.env}, service=service, prefix=block.prefix or system.prefix)
        _check_local_readings(system, place)
    warmup = block.warmup if "warmup" in given else system.warmup
    return replace(system, timeout_s=block.timeout or system.timeout_s, warmup=warmup)


def _check_env(env: dict[str, str], place: Place) -> None:
    for name in env:
        if "=" in name:
            raise place.at(name).error("a variable's name cannot hold `=`. Write `NAME: value`.")


def _require_file(path: Path, place: Place) -> None:
    try:
        if path.is_file():
            return
        meant = nearest(path.name, [entry.name for entry in path.parent.glob("*") if entry.is_file()], cutoff=0.75)
    except OSError as error:
        raise place.error(f"{path} cannot be read: {error.strerror}.") from None
    raise place.error(f"there is no file {path}." + (f" Did you mean {quoted(meant)}?" if meant else ""))
