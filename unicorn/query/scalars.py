"""What a bare word means. Narrower than YAML 1.1, which reads off as false, 010 as 8 and 1:30 as 90."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from unicorn.io.quantities import read_number
from unicorn.query.space import Value

_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
ABSENT = "absent"  # how a value of no arguments is shown
_NULLS = {"", "~", "null", "Null", "NULL"}


@dataclass(frozen=True)
class Scalar:
    value: Value
    text: str  # as written, without quotes
    null: bool = False  # nothing, where nothing makes sense; among an option's values, null is a word
    is_quoted: bool = field(default=False, compare=False)
    arguments: tuple[str, ...] | None = None  # where it stands for any number of a command's arguments

    @classmethod
    def bare(cls, text: str) -> Scalar:
        number = read_number(text)
        return cls(_BOOLEANS.get(text, text) if number is None else number, text, null=text in _NULLS)

    @classmethod
    def word(cls, text: str) -> Scalar:
        return cls(text, text, is_quoted=True)

    @classmethod
    def of_arguments(cls, arguments: Sequence[str]) -> Scalar:
        text = joined(arguments)
        return cls(text, text or ABSENT, arguments=tuple(arguments))

    @property
    def number(self) -> int | float | None:
        return None if isinstance(self.value, bool | str) else self.value


def joined(arguments: Sequence[str]) -> str:
    """As a shell reads them. A flag such as -Xlog:gc* stays bare, since `$JAVA_OPTS` would pass its quotes on."""
    return " ".join(word if re.fullmatch(r"-[\w+=:,./*-]+", word) else shlex.quote(word) for word in arguments)


def canonical(value: Value) -> Value:
    """One form for the spellings that programs take alike: ON, yes and true, or "2" and 2."""
    word = str(value).casefold()
    if word in FLAGS:
        return "on" if FLAGS[word] else "off"
    return word if (number := read_number(word)) is None else number
