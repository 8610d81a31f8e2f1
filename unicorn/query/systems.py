"""The `system` block: each kind of system, as a file gives it and as an adapter takes it."""

# ruff: noqa: RUF009  # `key` makes a dataclass's field

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import entry_points
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, ClassVar, NamedTuple, TypeAlias
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, GetPydanticSchema, InstanceOf, PlainValidator, ValidationInfo
from pydantic.json_schema import SkipJsonSchema

from unicorn.configs.differences import FormatError, KeyPath
from unicorn.configs.formats import FORMATS
from unicorn.configs.versions import Versions
from unicorn.errors import InputError
from unicorn.io.hints import nearest, quoted, unknown
from unicorn.io.patterns import matching
from unicorn.query import blocks
from unicorn.query.blocks import Block, Command, Count, Flag, Keyed, Name, Record, Seconds, Text, key, read_by
from unicorn.query.document import Place, Tree, plain, read_text
from unicorn.query.space import Config, Space

ENTRY_POINT_GROUP = "unicorn.adapters"

Arguments: TypeAlias = tuple[str, ...]
Keys: TypeAlias = tuple[str | int, ...]  # that lead from `system` to a value


class _Context(NamedTuple):
    place: Place  # of the block. Paths are relative to its file
    open_files: bool


def _folder(tree: Tree | None, info: ValidationInfo[_Context]) -> Path:
    folder = info.context.place.locate("." if tree is None else blocks.as_name(tree))
    if info.context.open_files and not os.path.isdir(folder):  # noqa: PTH112  # unlike Path.is_dir, it never raises
        raise blocks.problem(f"there is no folder {folder}.")
    return folder


def _file(tree: Tree, info: ValidationInfo[_Context]) -> Path:
    path = info.context.place.locate(blocks.as_name(tree))
    return _existing(path) if info.context.open_files else path


def _file_or_folder(tree: Tree, info: ValidationInfo[_Context]) -> Path:
    path = info.context.place.locate(blocks.as_name(tree))
    return path if os.path.isdir(path) or matching(path) else _file(tree, info)  # noqa: PTH112


def _existing(path: Path) -> Path:
    try:
        if path.is_file():
            return path
        meant = nearest(path.name, [entry.name for entry in path.parent.glob("*") if entry.is_file()], cutoff=0.75)
    except OSError as error:
        raise blocks.problem(f"{path} cannot be read: {error.strerror}.") from None
    raise blocks.problem(f"there is no file {path}." + (f" Did you mean {quoted(meant)}?" if meant else ""))


def _function(target: str, info: ValidationInfo[_Context]) -> str:
    holder, _, function = target.rpartition(":")
    is_file = holder.endswith(".py")
    if not all(part.isidentifier() for part in (function if is_file else f"{holder}.{function}").split(".")):
        raise blocks.problem(f"expected file.py:function or module:function, but found {quoted(target)}.")
    if is_file and info.context.open_files:
        _existing(info.context.place.file.parent / holder)
    return target


def _true(is_manual: bool) -> bool:
    if not is_manual:
        raise blocks.problem("write `manual: true`, or else give a `command` in its place.")
    return is_manual


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except (re.error, OverflowError, RecursionError) as error:
        raise blocks.problem(f"this is not a regular expression: {error}.") from None


def _variables(env: dict[str, str]) -> dict[str, str]:
    for name in env:
        if "=" in name:
            raise blocks.problem("a variable's name cannot hold `=`. Write `NAME: value`.", name)
    return env


class TemplateBlock(Block):
    """A file that is written into each trial's folder."""

    null_is_a_word = ("text",)

    text: Text | None = Field(None, description="The template itself.")
    source: _File | None = Field(None, alias="from", description="A file that holds the template.")


def _template(tree: Tree) -> Tree:
    return tree if isinstance(tree, dict) and not blocks.is_placeholder(tree) else {"text": tree}


def _texts(templates: dict[str, TemplateBlock], info: ValidationInfo[_Context]) -> dict[str, str]:
    texts = {}
    for name, template in templates.items():
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or not path.parts:
            raise blocks.problem("a file's name must stay inside the trial's folder: no leading / and no `..`.", name)
        if (template.text is None) == (template.source is None):
            raise blocks.problem("give either the template's text or `{from: path}`.", name)
        if template.text is not None:
            texts[name] = template.text
        elif template.source and info.context.open_files:
            try:
                texts[name] = read_text(template.source)
            except InputError as error:
                raise blocks.problem(str(error), name, "from") from None
    return texts


_File: TypeAlias = Annotated[Path, PlainValidator(_file, json_schema_input_type=str)]
_FileOrFolder: TypeAlias = Annotated[Path, PlainValidator(_file_or_folder, json_schema_input_type=str)]
_Folder: TypeAlias = Annotated[
    Path, PlainValidator(_folder, json_schema_input_type=str | None), Field(None, validate_default=True)
]
_Number: TypeAlias = Annotated[float, PlainValidator(lambda tree: blocks.as_number(tree).number, float)]
_NameOrNothing: TypeAlias = Annotated[str, read_by(blocks.as_name, str | None)]
_Patterns: TypeAlias = Keyed[Annotated[Name, AfterValidator(_pattern)]]
_Variables: TypeAlias = Annotated[Keyed[Text], AfterValidator(_variables)]
_Template: TypeAlias = Annotated[TemplateBlock, read_by(_template, TemplateBlock | str)]
_Templates: TypeAlias = Annotated[
    dict[str, str], GetPydanticSchema(lambda _, read: read.generate_schema(Keyed[_Template])), AfterValidator(_texts)
]
_Names: TypeAlias = Annotated[tuple[Name, ...], read_by(blocks.as_list, list[str] | str)]

_TIMEOUT = "The longest that one run may take, such as 30s."
_WARMUP = "Discarded runs before each trial."
_PROFILE = "Sample the command's stacks. Its functions are events."
_PREFIX = "Reaches another host or a container, such as `ssh db1`."


@dataclass(frozen=True)
class Service(Record):
    """A long-lived server, which `command` loads."""

    COMMANDS: ClassVar = ("start", "ready", "setup", "reload", "stop", "stats")

    start: Command = key("Starts the server, in the foreground or as a daemon.")
    ready: Command = key("A command, or an http:// or tcp:// address, that works once it serves.")
    setup: Command = key("Runs once, before the first start.", ())
    reload: Command = key("Puts the `live` options into effect.", ())
    stop: Command = key("Stops the server. By default it gets TERM, then KILL.", ())
    stats: Command = key("A command or an http:// address that gives the server's own metrics.", ())
    live: _Names = key("Options that need no restart.", ())
    fresh: Flag = key("Start the server anew for every trial.", False)
    counters: _Patterns = key("A reading, to a regular expression for a total in the stats.", {})
    gauges: _Patterns = key("A reading, to a regular expression for a level in the stats.", {})
    env: _Variables = key("Environment variables to add.", {})
    files: _Templates = key("A name in the service's folder, to a template or to `{from: path}`.", {})
    prefix: Command = key("Reaches the server's host or container. By default, the system's.", ())
    timeout_s: Seconds = key("The longest that it may take to start, reload or stop.", 60.0, alias="timeout")

    def check(self, place: Place) -> None:
        for name, schemes in (("ready", ("http", "https", "tcp")), ("stats", ("http", "https"))):
            if is_address(arguments := getattr(self, name)) and not _has_host(arguments[0], schemes):
                forms = " or ".join(f"{scheme}://HOST:PORT" for scheme in schemes)
                raise place.at(name).error(f"expected a command, or {forms}, but found {quoted(arguments[0])}.")
        for name in ("counters", "gauges"):
            if getattr(self, name) and not self.stats:
                raise place.at(name).error(f"`{name}` are read from what `stats` gives. Add `stats`.")
        for name in self.counters.keys() & self.gauges.keys():
            raise place.at("gauges", name).error(f"{quoted(name)} is also under `counters`.")
        if self.reload and not self.live:
            raise place.at("reload").error("list under `live` the options that this puts into effect.")


def is_address(arguments: Arguments) -> bool:
    return len(arguments) == 1 and "://" in arguments[0]


def _has_host(address: str, schemes: Collection[str]) -> bool:
    try:
        parts = urlsplit(address)
    except ValueError:
        return False
    return parts.scheme in schemes and bool(parts.hostname) and (parts.scheme != "tcp" or ":" in parts.netloc)


@dataclass(frozen=True)
class Setting(Record):
    """State outside the process, which is restored at the end."""

    file: _NameOrNothing = key("A file that holds the value, such as one under /proc/sys.", "")
    get: Command = key("Prints the value.", ())
    set: Command = key("Sets the value.", ())

    def check(self, option: str, place: Place) -> None:
        if (bool(self.get), bool(self.set)) != (not self.file, not self.file):
            raise place.error("give either `file`, or both `get` and `set`.")
        if self.set and not any(f"{{{option}}}" in argument for argument in self.set):
            raise place.at("set").error(f"this must hold {quoted(f'{{{option}}}')}, to set and restore the value.")


@dataclass(frozen=True)
class JobLog(Record):
    """A job's log. Its phases and metrics are readings."""

    model: Name = key("A ready performance model, such as spark, or a file.")
    log: Name = key("The files that each run leaves, as a pattern.")


@dataclass(frozen=True)
class StackFiles(Record):
    """Folded stacks. Their functions are events."""

    files: Name = key("The files that each run writes, as a pattern.")
    each_s: Seconds | None = key(
        "The time that a count of 1 is. By default, they share the running time.", None, alias="each"
    )


def _stack_files(tree: Tree) -> Tree:
    return tree if isinstance(tree, dict) and not blocks.is_placeholder(tree) else {"files": tree}


_StackFiles: TypeAlias = Annotated[StackFiles, read_by(_stack_files, StackFiles | str)]


@dataclass(frozen=True)
class ConfigFiles(Record):
    """Two versions of a configuration file. Each difference is an option, and {config} is a trial's mixture."""

    good: _File = key("The file that is fast.")
    bad: _File = key("The file that is slow, which a fix patches.")
    file_format: _NameOrNothing = key(f"{', '.join(FORMATS)}. By default, by name and content.", "", alias="format")
    versions: SkipJsonSchema[InstanceOf[Versions] | None] = field(default=None, repr=False)  # None in a stored query

    def taken(self, space: Space, config: Config) -> set[KeyPath]:
        """The differences in which `config` has the good file's side. Options stand in their order, bad by default."""
        pairs = zip(self.versions.diff.differences if self.versions else (), space.options.values(), strict=True)
        return {each.path for each, option in pairs if config.get(option.name, option.default) != option.default}


def _compared(files: ConfigFiles, info: ValidationInfo[_Context]) -> ConfigFiles:
    if files.file_format and files.file_format not in FORMATS:
        raise blocks.problem(unknown("format", files.file_format, FORMATS), "format")
    if not info.context.open_files:
        return files
    try:
        bad, good = read_text(files.bad), read_text(files.good)
        if "\0" in bad + good:
            raise InputError(f"{files.bad if chr(0) in bad else files.good}: this is not text.")
        names = files.bad.name, files.good.name
        return replace(files, versions=Versions(files.bad.read_bytes(), bad, good, names, files.file_format))
    except InputError as error:
        raise blocks.problem(str(error)) from None
    except FormatError as error:
        raise blocks.problem(f"the files cannot be compared as {files.file_format}: {error}.", "format") from None


_ConfigFiles: TypeAlias = Annotated[ConfigFiles, AfterValidator(_compared)]


@dataclass(frozen=True)
class CommandSystem(Record):
    """A program, run without a shell."""

    COMMANDS: ClassVar = ("command", "setup", "build", "prepare", "check", "cleanup")

    folder: _Folder = key("The folder that commands run in. By default, the query's.", alias="cwd")
    command: Command = key("A list of arguments, or a string that is split once as a shell would.")
    env: _Variables = key("Environment variables to add.", {})
    files: _Templates = key("A name in the trial's folder, to a template or to `{from: path}`.", {})
    setup: Command = key("Runs once, before the first trial.", ())
    build: Command = key("Runs once in each commit's checkout, untimed. If it fails, the commit is skipped.", ())
    copy: _Names = key("Files and folders of the user's tree, to put into each commit's checkout.", ())
    prepare: Command = key("Runs before each run, untimed.", ())
    check: Command = key("Runs after each run. A non-zero status fails the trial.", ())
    cleanup: Command = key("Runs after each run, whatever became of it.", ())
    timeout_s: Seconds | None = key(_TIMEOUT, None, alias="timeout")
    warmup: Count = key(_WARMUP, 0)
    metrics: _Patterns = key("A reading, to a regular expression over the output.", {})
    prefix: Command = key(_PREFIX, ())
    service: Service | None = key("A long-lived server, which the command loads.", None)
    settings: Keyed[Setting] = key("An option, to the state outside the process that it sets.", {})
    traces: _NameOrNothing = key("Trace files that each run leaves. Their service times are readings.", "")
    archive: JobLog | None = key("The log that each run leaves, and its model.", None)
    watch: Flag = key("Watch each run for variance, and make a disturbed one again.", False)
    locks: Flag = key("Time the command's locks. Their waits are readings.", False)
    profile: Flag | None = key(f"{_PROFILE} By default, only for commits, and where it applies.", None)
    stacks: _StackFiles | None = key("Folded stacks that each run writes. Their functions are events.", None)
    workload_commands: SkipJsonSchema[Mapping[str, Arguments]] = field(default_factory=dict)  # `command` is the first
    config: _ConfigFiles | None = key("A good and a bad configuration file, in place of `options`.", None)
    commit_option: SkipJsonSchema[str] = ""  # whose value's checkout the commands run in
    checkouts: SkipJsonSchema[Path | None] = None  # the folder that keeps those

    def parts(self) -> dict[Keys, CommandSystem | Service]:
        """Each has commands, a prefix, variables and files of its own."""
        return {(): self, ("service",): self.service} if self.service else {(): self}

    def commands(self) -> Iterator[tuple[Keys, Arguments]]:
        """All of them, the prefixes too. Those that were left out are empty."""
        for keys, part in self.parts().items():
            yield from (((*keys, name), getattr(part, name)) for name in (*part.COMMANDS, "prefix"))
        yield from ((("workloads", name), command) for name, command in self.workload_commands.items())
        for option, setting in self.settings.items():
            yield from ((("settings", option, name), getattr(setting, name)) for name in ("get", "set"))

    def with_variables(self, variables: Mapping[str, str]) -> CommandSystem:
        """For the command alone, and not its hooks."""
        env = ("env", *(f"{name}={value}" for name, value in variables.items()))
        others = {name: (*env, *command) for name, command in self.workload_commands.items()}
        return replace(self, command=(*env, *self.command), workload_commands=others)

    def check_parts(self, place: Place) -> None:
        if self.service:
            self.service.check(place.at("service"))
        for option, setting in self.settings.items():
            setting.check(option, place.at("settings", option))
        for name in ("prefix", "service", "settings") if self.config else ():
            if getattr(self, name):
                raise place.at("config").error(f"this cannot go with `{name}`. Do that part in the command's script.")
        if self.prefix and (self.traces or self.archive or self.stacks):
            raise place.at("prefix").error(
                "`stacks`, `traces` and `archive` read files on this machine, so they cannot go with `prefix`."
            )
        if self.watch + self.locks + bool(self.prefix or self.service) > 1:
            name = "prefix" if self.prefix else "watch" if self.watch else "locks"
            raise place.at(name).error("`watch` and `locks` go with neither each other, nor `prefix`, nor `service`.")
        for name in ("prefix", "service", "watch", "locks", "stacks") if self.profile else ():
            if getattr(self, name):
                remedy = ". Run a profiler of your own, and name its output under `stacks`" * (name == "service")
                raise place.at("profile").error(f"this cannot go with `{name}`{remedy}.")


@dataclass(frozen=True)
class PythonSystem(Record):
    """A function from a dict of options to a dict of readings."""

    folder: SkipJsonSchema[_Folder]
    target: Annotated[Name, AfterValidator(_function)] = key("file.py:function or module:function.", alias="python")
    timeout_s: Seconds | None = key(_TIMEOUT, None, alias="timeout")
    warmup: Count = key(_WARMUP, 0)


@dataclass(frozen=True)
class TableSystem(Record):
    """Past runs. Nothing is measured."""

    path: _FileOrFolder = key("A file with one run a row, or a folder or pattern of such files.", alias="table")
    randomized: Flag = key("Whether the options were assigned at random.", False)
    study: Name | None = key("Which study, in an Optuna file that holds several.", None)


@dataclass(frozen=True)
class ModelSystem(Record):
    """A queueing model, which each trial simulates. An option called `users` or `rate` takes that key's place."""

    path: _File = key("The model's file.", alias="lqn")
    users: Count | None = key("So many users, who each wait for their reply.", None)
    rate: _Number | None = key("Or so many arrivals a second.", None)
    think_s: Seconds = key("A user's mean pause between requests.", 0.0, alias="think")


@dataclass(frozen=True)
class ManualSystem(Record):
    """A system that the user measures, with `unicorn suggest` and `unicorn tell`."""

    manual: Annotated[Flag, AfterValidator(_true)] = key("Always true.")
    expire_s: Seconds | None = key("A trial that is out for longer counts as lost, such as 2h.", None, alias="expire")


@dataclass(frozen=True)
class PluginSystem:
    """A system for an adapter that another package registers under `kind`."""

    folder: Path
    kind: str
    settings: Mapping[str, Any]  # the whole `system` block


class UseBlock(Block):
    """A ready system."""

    use: Name = Field(description="The ready system's name, or a folder such as ./ours that holds a system.yaml.")
    command: Command = Field((), description="Your own load, in place of the ready one.")
    folder: _Folder = Field(alias="cwd", description="The folder that it runs in. By default, the query's.")
    setup: Command = Field((), description="Runs once, with the server up: it may load your data.")
    prepare: Command = Field((), description="Runs before each run, untimed.")
    check: Command = Field((), description="Runs after each run. A non-zero status fails the trial.")
    cleanup: Command = Field((), description="Runs after each run, whatever became of it.")
    files: _Templates = Field({}, description="A name in the trial's folder, to a template or to `{from: path}`.")
    metrics: _Patterns = Field({}, description="A reading, to a regular expression over the output.")
    timeout_s: Seconds | None = Field(None, alias="timeout", description=_TIMEOUT)
    warmup: Count = Field(0, description=_WARMUP)
    env: _Variables = Field({}, description="Environment variables to add or replace.")
    prefix: Command = Field((), description=_PREFIX)
    profile: Flag = Field(False, description=_PROFILE)


System: TypeAlias = CommandSystem | PythonSystem | TableSystem | ModelSystem | ManualSystem | PluginSystem
BuiltInKind: TypeAlias = CommandSystem | PythonSystem | TableSystem | ModelSystem | ManualSystem | UseBlock
_KINDS: dict[str, type[BuiltInKind]] = {
    "command": CommandSystem, "python": PythonSystem, "table": TableSystem, "use": UseBlock, "lqn": ModelSystem,
    "manual": ManualSystem,
}  # fmt: skip


def config_files_of(system: System) -> ConfigFiles | None:
    return system.config if isinstance(system, CommandSystem) else None


def read_system(tree: dict[str, Tree], place: Place, *, open_files: bool) -> System | UseBlock:
    """Without `open_files`, no file has to exist, and templates given as `{from: path}` are left out."""
    if (kind := _kind(list(tree), place)) not in _KINDS:
        return PluginSystem(place.file.parent, kind, plain(tree))
    system = blocks.validate(_KINDS[kind], tree, place, _Context(place, open_files))
    if isinstance(system, CommandSystem):
        system.check_parts(place)
    return system


def _kind(keys: list[str], place: Place) -> str:
    kinds = [name for name in keys if name in _KINDS and (name != "command" or "use" not in keys)]
    if len(kinds) == 1 and set(keys) <= set(_KINDS[kinds[0]].known_keys()):
        return kinds[0]  # spares the scan of installed packages
    registered = sorted(entry_points(group=ENTRY_POINT_GROUP).names - set(_KINDS))
    kinds = [name for name in keys if name in registered] or kinds  # a plug-in may have a `command` of its own
    if len(kinds) > 1:
        raise place.at(kinds[1]).error(f"a system has one kind, but this has both `{kinds[0]}` and `{kinds[1]}`.")
    if kinds:
        return kinds[0]
    if "service" in keys:
        raise place.at("service").error("a service needs a `command` beside it: the load that a trial runs.")
    known = [*_KINDS, *registered]
    for name in keys:
        if name not in CommandSystem.known_keys() and nearest(name, known):
            raise place.at(name).error(unknown("kind of system", name, known))
    raise place.error(f"a system needs one of these keys: {', '.join(known)}.")
