"""A user's words as parts of a query, so that each reads back as it was given."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import yaml

from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.query.space import Choice, Option, Value, listed_or_ends

_BARE = re.compile(r"-?[\w./][\w./+-]*")
_NAME = re.compile(r"[A-Za-z_]\w*")


def scalar(text: str) -> str:
    """Bare where it can be, so that a number stays a number."""
    return text if _BARE.fullmatch(text) and text.lower() != "null" else string(text)


def string(text: str) -> str:
    style = "'" if text.isprintable() else '"'
    return yaml.safe_dump(text, default_style=style, allow_unicode=True, width=math.inf).strip()


def listed(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(scalar, texts))}]"


def words(texts: Iterable[str]) -> str:
    """A list in which nothing reads as a number."""
    return f"[{', '.join(map(string, texts))}]"


def mapping(entries: Mapping[str, str]) -> str:
    return f"{{{', '.join(f'{scalar(key)}: {scalar(value)}' for key, value in entries.items())}}}"


def path_from(folder: Path, path: Path) -> str:
    """As a query in `folder` names it. A link stays a link, since its name may tell the format."""
    return os.path.relpath(path.parent.resolve() / path.name, folder.resolve())


def named(name: str) -> str:
    """A name inside a question."""
    if "`" in name:
        raise InputError(f"A question cannot name {quoted(name)}, since it holds a backquote. Rename it.")
    return name if _NAME.fullmatch(name) else f"`{name}`"


def among(option: Choice, values: Iterable[Value]) -> str | None:
    """A condition on the option. None where the language has no way to quote it."""
    members = []
    for value in values:
        text = option.spell(value)
        if isinstance(value, str) or not _BARE.fullmatch(text):
            if not (marks := [mark for mark in "\"'`" if mark not in text]):
                return None
            text = f"{marks[0]}{text}{marks[0]}"
        members.append(text)
    return None if "`" in option.name else f"`{option.name}` in [{', '.join(members)}]"


def question(text: str) -> str:
    return f"  - {text if re.fullmatch(r'[A-Za-z][A-Za-z0-9_ %]*', text) else string(text)}"


def comment(text: str) -> str:
    return "# " + " ".join(text.split())


def written(option: Option, value: Value) -> str:
    text = option.spell(value)
    return scalar(text) if isinstance(value, str) else text


def domain(option: Option) -> str:
    """For a reader."""
    if isinstance(option, Choice):
        return ", ".join(option.spell(value) or '""' for value in option.values)
    return " to ".join(map(str, listed_or_ends(option)))
