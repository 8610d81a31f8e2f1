"""Shell syntax in a command that no shell runs. It would reach the program as arguments, and silently do nothing."""

from __future__ import annotations

import glob
import re
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.query.document import Place
from unicorn.query.filling import flag_pattern
from unicorn.query.placeholders import OWN_PLACEHOLDERS, templates_of
from unicorn.query.scalars import Scalar, joined
from unicorn.query.schema import Source
from unicorn.query.space import Option, arguments_of
from unicorn.query.systems import Arguments, CommandSystem
from unicorn.query.variables import code_in

_QUOTING = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|\$\{[^}]*\}""", re.DOTALL)
# What a shell would make no sense of, and the program does.
_OWN_SYNTAX = re.compile(
    r"://[^\s?]*\?[^\s;|<>&]*(?:&[\w{][^\s;|<>&]*)+"  # a URL's parameters
    r"|(?:=|://)[^\s;|<>&=]*+(?:[;&][\w.-]++=[^\s;|<>&]*+)++"  # Server=a;Database=b
    r"|\];(?=\[)"  # ffmpeg's filter graph
    r"|(?<=\w)<[A-Za-z_][\w:,]*+>(?![\w.{&>]|/(?![\d{]))"  # BM_sort<int>/8
    r"|(?<!\S)-[\w.-]*?(?:filter|bench|run|regexp?|pattern|match|include|exclude)=[^\s;<>&`]*+"  # -bench=Sort|Map
    r"|\$ORIGIN\b"  # the linker's
)
_FIND_ACTION = re.compile(r"(?<=\s)(-(?:exec|ok)(?:dir)?\s[^;]*\s);(?!\S)")
_TAKES_PATTERN = re.compile(r"-[\w.-]*(?:cp|class-?path|filter|pattern|match|include|exclude)|-i?(?:name|path)")
_MASK = "\0"  # no command holds one
_OPERATOR = re.compile(r"(?:(?<!\S)[0-9])?[<>]+&[0-9-]|(?:(?<!\S)[0-9])?[<>]+|&>+|&+|\|[|&]?|;|\$\(|`|(?<!\S)#")
_SECOND_LINE = re.compile(r"\S\s*\n[^\s-]")  # a line that is indented, or starts with a flag, goes on with the last
_ASSIGNMENT = re.compile(r"\s*[A-Za-z_]\w*=")
_VARIABLE = re.compile(r"(?<!\w)\$([A-Za-z_]\w*)|\$([A-Z_][A-Z0-9_]*)\b")  # not Java's Outer$Inner
_HOME = re.compile(r"(?<!\S)~(?:\w*/|(?!\S))")
_STAR = re.compile(r"(?<![.\[])\*(?![\d{])")  # not that of a regular expression, of JSONPath or of a product
_TO_KEEP = " If it is meant for the program itself, put quotes around that argument."


def check_commands(system: CommandSystem, options: Collection[str], source: Source) -> None:
    """Those that `source` writes as one string. In a list, every argument is plain text."""
    for keys, _ in system.commands():
        written: Any = source.file.system
        for key in keys:
            written = written.get(key) if isinstance(written, dict) else None
        if isinstance(written, Scalar) and not written.null:
            with source.place.at("system", *keys).blamed():
                refuse_shell_syntax(written.text, options, system.folder)


def check_flags(system: CommandSystem, options: Mapping[str, Option], place: Place) -> None:
    """Refuse a place where flags would not arrive as they are, or would move the arguments after them."""
    flagged = {f"{{{name}}}": [*flags.values()] for name, option in options.items() if (flags := arguments_of(option))}
    for name in (name for name in system.settings if f"{{{name}}}" in flagged):
        raise place.at("settings", name).error(f"a setting takes one value, and those of {quoted(name)} are flags.")
    delicate = [name for name, values in flagged.items() if any(joined(flags) != " ".join(flags) for flags in values)]
    for keys, text in templates_of(system) if delicate else ():
        pieces = text.splitlines() if "files" in keys else [text]
        in_quotes = " ".join(found for piece in pieces for found in _QUOTING.findall(piece))
        for name in (name for name in delicate if name in in_quotes):
            raise place.at(*keys).error(f"a value of {name} needs quotes of its own, so take those around it away.")
    absent = flag_pattern(name for name, values in flagged.items() if () in values)
    several = [name for name, values in flagged.items() if max(map(len, values)) > 1]
    for keys, arguments in system.commands():
        if arguments and all(re.fullmatch(absent, argument) for argument in arguments):
            raise place.at(*keys).error("without its flags, this command is empty.")
        moving = [index for index, word in enumerate(arguments) if word in several or re.fullmatch(absent, word)]
        with place.at(*keys).blamed():
            _refuse_moved_parameters(arguments, moving)


def _refuse_moved_parameters(arguments: Arguments, moving: list[int]) -> None:
    for script, program in code_in(arguments).items():
        last = max(map(int, re.findall(r"\$\{?([0-9]{1,3})", arguments[script])), default=-1)
        for index in (index for index in moving if program.endswith("sh") and script < index <= script + 1 + last):
            raise InputError(
                f"{arguments[index]} is any number of arguments, so ${last} would not always be the same one. "
                'Write it in the script itself, without quotes, or put it last and use "$@".'
            )


def refuse_shell_syntax(command: str, options: Collection[str], folder: Path) -> None:
    """What is quoted or escaped is plain text, as is what only the program can mean."""
    whole = command.replace("\\\n", "").strip()
    bare = _QUOTING.sub(lambda found: _MASK * len(found[0]), whole)
    bare = _OWN_SYNTAX.sub(lambda found: _MASK * len(found[0]), _FIND_ACTION.sub(rf"\1{_MASK}", bare))
    if found := _OPERATOR.search(bare):
        problem = f"{quoted(found[0])} would reach the program as plain text"
    elif _SECOND_LINE.search(bare):
        raise InputError(
            "no shell runs this command, so its lines would be the arguments of one program. If they are, end each "
            f"but the last with a backslash. For several commands, write: {_through_a_shell(whole, options)}"
        )
    elif found := _ASSIGNMENT.match(bare):
        raise InputError(
            f"no shell runs this command, so {quoted(found[0] + '…')} would be taken for the program. Put the word "
            f"`env` in front, set the variable under `env`, or write: {_through_a_shell(whole, options)}"
        )
    elif found := _VARIABLE.search(bare):
        raise InputError(
            f"no shell runs this command, so {quoted(found[0])} would stay as it is. "
            f"Write ${{{found[1] or found[2]}}} for the variable's value.{_TO_KEEP}"
        )
    elif found := _HOME.search(bare):
        problem = "'~' would be a folder of that name, and not the home folder"
    elif pattern := next((word for word in _operands(bare.split()) if _is_for_files(word, folder)), None):
        problem = f"{quoted(pattern.replace(_MASK, ''))} would not be expanded into the names of files"
    else:
        return
    status = " Mind that a pipeline fails only if its last program does." if found and found[0] == "|" else ""
    raise InputError(
        f"no shell runs this command, so {problem}.{_TO_KEEP}{status} "
        f"To have a shell run it, write: {_through_a_shell(whole, options)}"
    )


def _operands(words: list[str]) -> list[str]:
    """Not the patterns that the program expands itself, as after java's -cp, find's -name or ffmpeg's -pattern_type."""
    flags = zip(["", *words], words, strict=False)
    return [] if "-pattern_type" in words else [word for flag, word in flags if not _TAKES_PATTERN.fullmatch(flag)]


def _is_for_files(word: str, folder: Path) -> bool:
    """A shell leaves a pattern that matches no file alone, and filters such as BM_sort* rely on that."""
    if not re.search(r"[*?\[]", word) or word.startswith("-") or "=" in word or "://" in word:
        return False
    if _STAR.search(word) and ":" not in word and re.search(r"/|\.\w+$", word):  # its files may be yet to come
        return True
    pattern = re.sub(rf"\{{[^{{}}]*\}}|{_MASK}+", "*", word)
    return any(glob.iglob(pattern, root_dir=folder))  # noqa: PTH207  # Path.glob takes no absolute pattern


def _through_a_shell(command: str, options: Collection[str]) -> str:
    """The same command under `sh -c`. Values go in as arguments, where no character of theirs is syntax."""
    placeholder = re.compile("|".join(re.escape(f"{{{name}}}") for name in (*options, *OWN_PLACEHOLDERS)))
    used = list(dict.fromkeys(placeholder.findall(command)))

    def parameter(written: str) -> str:
        number = used.index(written) + 1
        return f"${number}" if number < 10 else f"${{{number}}}"

    def replaced(found: re.Match[str]) -> str:
        form = {"'": "'\"%s\"'", '"': "%s"}.get(found[0][0], '"%s"')
        return placeholder.sub(lambda each: form % parameter(each[0]), found[0])

    script = re.sub(f"{_QUOTING.pattern}|{placeholder.pattern}", replaced, command, flags=re.DOTALL)
    return " ".join(["sh -c", shlex.quote(script), *(["sh", *used] if used else [])])
