"""`${NAME}`: a value from the environment, which the query does not hold. Code keeps the `${…}` of its own language."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import TypeVar

from unicorn.errors import InputError
from unicorn.io.hints import slip_of
from unicorn.query.credentials import Secrecy, secrecy_of
from unicorn.query.placeholders import LITERAL, OWN_PLACEHOLDERS
from unicorn.query.spec import WORKLOAD, Query
from unicorn.query.systems import Arguments, CommandSystem, Service, Setting

_REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*+)(?::-((?:[^{}]|\{[^{}]*+\})*+))?\}", re.ASCII)
_SHELL = re.compile(r"(ba|da|a|k|mk|z)?sh")
# A program, and the flag after which it takes code.
_INTERPRETERS = [
    (_SHELL, re.compile(r"-[a-zA-Z]*c[a-zA-Z]*")),
    (re.compile(r"\{python\}|python[\d.]*|pypy3?|fish|t?csh|pwsh|su|runuser|flock|script"), re.compile(r"-[a-zA-Z]*c")),
    (re.compile(r"perl|ruby|node|bun|php|lua\w*|Rscript|groovy"), re.compile(r"-[a-zA-Z]*[eEpr]|--eval")),
]
_OWN_SYNTAX = ("make", "gmake", "sed", "awk", "gawk", "envsubst", "hyperfine", "parallel", "watch", "ssh")
_WRAPPERS = ("env", "sudo", "nice", "taskset", "numactl", "timeout", "time", "stdbuf", "sshpass", "docker", "kubectl")
_SSH_FLAG_WITH_VALUE = re.compile(r"-[a-zA-Z]*[BbcDEeFIiJLlmOoPpQRSWw]")
_SCRIPT_NAME = re.compile(
    r".*\.((ba|k|z)?sh|py|pl|rb|[mc]?js|ts|php|groovy|gradle|kts?|mk|cmake)|[Mm]akefile|Dockerfile"
)

Part = TypeVar("Part", CommandSystem, Service)


def filled(query: Query, environment: Mapping[str, str]) -> tuple[Query, dict[str, str]]:
    """The query to measure with, which is never to be stored, and the variables that it uses."""
    if not isinstance(system := query.system, CommandSystem):
        return query, {}
    sweep = [query.sweep.load.name] if query.sweep else []
    options = () if system.config else query.space.options  # a file's keys are no placeholders
    filler = _Filler(environment, {*options, *sweep, *[WORKLOAD] * bool(query.workloads), *OWN_PLACEHOLDERS})
    is_far = bool((system.service and system.service.prefix) or system.prefix)
    settings = {
        name: Setting(
            filler.text(setting.file, {}, "settings"),
            filler.arguments(setting.get, {}, "settings", is_far=is_far),
            filler.arguments(setting.set, {}, "settings", is_far=is_far),
        )
        for name, setting in system.settings.items()
    }
    service = system.service and filler.part(system.service, is_far=is_far)
    system = filler.part(system, is_far=bool(system.prefix))
    commands = {
        name: filler.arguments(command, system.env, f"workloads.{name}", is_far=bool(system.prefix))
        for name, command in system.workload_commands.items()
    }
    system = replace(system, service=service, settings=settings, workload_commands=commands)
    return replace(query, system=system), filler.taken


class _Filler:
    """`own` is always the query's `env`, already filled, which stands before the environment."""

    def __init__(self, environment: Mapping[str, str], placeholders: Collection[str]) -> None:
        self._environment, self._placeholders = environment, placeholders
        self.taken: dict[str, str] = {}

    def part(self, part: Part, *, is_far: bool) -> Part:
        own: dict[str, str] = {}
        # An entry may use the others, so those that use none go first.
        for name in sorted(part.env, key=lambda name: "${" in part.env[name]):
            own[name] = self.text(part.env[name], own, f"env.{name}")
        self._note(part.files.values())
        scripts = {name for key in part.COMMANDS for name in _scripts_run(getattr(part, key))}
        files = {
            name: text if _is_script(name, text, scripts) else self._file(name, text, own, is_far=is_far)
            for name, text in part.files.items()
        }
        # A prefix has no placeholders, so nothing else would take the marks away.
        prefix = tuple(word.replace(LITERAL, "") for word in self.arguments(part.prefix, {}, "prefix", is_far=False))
        part = replace(part, env={name: own[name] for name in part.env}, files=files, prefix=prefix)
        changed = {key: self.arguments(getattr(part, key), own, key, is_far=is_far) for key in part.COMMANDS}
        return replace(part, **changed)  # type: ignore[arg-type]

    def arguments(self, arguments: Arguments, own: Mapping[str, str], where: str, *, is_far: bool) -> Arguments:
        code = code_in(arguments)
        self._note(arguments)
        words = [word if index in code else self.text(word, own, where) for index, word in enumerate(arguments)]
        for index in (index for index, program in code.items() if is_far and _SHELL.fullmatch(program)):
            words[index] = self._handed_over(words[index], own) + words[index]
        return tuple(words)

    def text(self, template: str, own: Mapping[str, str], where: str) -> str:
        return _REFERENCE.sub(lambda found: self._value(found, own, where, is_needed=found[2].isupper()), template)

    def _note(self, texts: Iterable[str]) -> None:
        """What code reads from the environment by itself may be a secret just as well."""
        names = re.findall(r"\$\{?(\w+)", " ".join(texts))
        self.taken |= {name: self._environment[name] for name in names if name in self._environment}

    def _file(self, name: str, template: str, own: Mapping[str, str], *, is_far: bool) -> str:
        """Many programs fill `${…}` in their files themselves, so only a credential has to be set here."""

        def value(found: re.Match[str]) -> str:
            variable = found[2]
            is_shared = variable.isupper() and not is_far
            if not (found[1] or variable in own or is_shared or _is_credential(variable)):
                return found[0]
            return self._value(found, own, f"files.{name}", is_needed=is_shared and _is_credential(variable))

        return _REFERENCE.sub(value, template)

    def _value(self, found: re.Match[str], own: Mapping[str, str], where: str, *, is_needed: bool) -> str:
        escape, name, default = found.groups()
        if name in self._placeholders and default is None:  # a dollar sign, and then an option's value
            return found[0]
        if escape:
            return found[0][1:]
        if name in own and (own[name].replace(LITERAL, "") or default is None):
            return own[name]
        if name in self._environment and (self._environment[name] or default is None):
            self.taken[name] = self._environment[name]
            return f"{LITERAL}{self.taken[name]}{LITERAL}"
        if default is None and is_needed:
            hint = f" Did you mean {meant}?" if (meant := slip_of(name, [*own, *self._environment])) else ""
            raise InputError(
                f"`{where}` uses ${{{name}}}, but the variable {name} is not set.{hint} Export it, or give a default "
                f"as in ${{{name}:-value}}. To pass the text on as it is, write $${{{name}}}."
            )
        return found[0] if default is None else default

    def _handed_over(self, script: str, own: Collection[str]) -> str:
        """A shell behind a prefix has the far side's variables. It is given the credentials that it lacks."""
        names = dict.fromkeys(found[2] for found in _REFERENCE.finditer(script))
        given = {
            n: self._environment[n] for n in names if n in self._environment and n not in own and _is_credential(n)
        }
        return "".join(f'{LITERAL}[ "${{{n}+set}}" ] || {n}={shlex.quote(v)}; {LITERAL}' for n, v in given.items())


def _is_credential(name: str) -> bool:
    return name.isupper() and name != "PWD" and name != "OLDPWD" and secrecy_of(name) > Secrecy.RANDOM


def code_in(arguments: Arguments) -> dict[int, str]:
    """The place of each argument that is code, to the program that runs it."""
    programs = [PurePosixPath(argument).name for argument in arguments]
    code: dict[int, str] = {}
    waiting: tuple[str, re.Pattern[str]] | None = None
    for index, program in enumerate(programs):
        if program in _OWN_SYNTAX and (index == 0 or programs[0] in _WRAPPERS):
            first = _after_destination(arguments, index + 1) if program == "ssh" else index + 1
            return code | dict.fromkeys(range(first, len(arguments)), program)
        if flag := next((flag for names, flag in _INTERPRETERS if names.fullmatch(program)), None):
            waiting = program, flag
        elif waiting and waiting[1].fullmatch(arguments[index]):
            following = (later for later in range(index + 1, len(arguments)) if not arguments[later].startswith("-"))
            code[next(following, index)], waiting = waiting[0], None
        elif waiting and (_SCRIPT_NAME.fullmatch(program) or arguments[index] == "-m"):  # later flags are the script's
            waiting = None
    return code


def _after_destination(arguments: Arguments, index: int) -> int:
    """What follows ssh's destination goes to a shell there."""
    while index < len(arguments) and arguments[index].startswith("-"):
        index += 2 if _SSH_FLAG_WITH_VALUE.fullmatch(arguments[index]) else 1
    return index + 1


def _scripts_run(arguments: Arguments) -> list[str]:
    """The names of the files that a shell is to run or to source."""
    return re.findall(
        r"(?:\b(?:ba|da|a|k|z)?sh|\bsource|(?<![\w.])\.) (?:-\w++ )*+\"?\{\w+_dir\}/([^\s;\"]++)", " ".join(arguments)
    )


def _is_script(name: str, text: str, run: Collection[str]) -> bool:
    return name in run or text.startswith("#!") or bool(_SCRIPT_NAME.fullmatch(PurePosixPath(name).name))
