"""What a bare word means. Narrower than YAML 1.1, which reads off as false, 010 as 8 and 1:30 as 90."""

from __future__ import annotations

from dataclasses import dataclass, field

from unicorn.io.quantities import read_number
from unicorn.query.space import Value

_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULLS = {"", "~", "null", "Null", "NULL"}


@dataclass(frozen=True)
class Scalar:
    value: Value
    text: str  # as written, without quotes
    null: bool = False  # nothing, where nothing makes sense; among an option's values, null is a word
    is_quoted: bool = field(default=False, compare=False)

    @classmethod
    def bare(cls, text: str) -> Scalar:
        number = read_number(text)
        return cls(_BOOLEANS.get(text, text) if number is None else number, text, null=text in _NULLS)

    @classmethod
    def word(cls, text: str) -> Scalar:
        return cls(text, text, is_quoted=True)

    @property
    def number(self) -> int | float | None:
        return None if isinstance(self.value, bool | str) else self.value


def canonical(value: Value) -> Value:
    """One form for the spellings that programs take alike: ON, yes and true, or "2" and 2."""
    word = str(value).casefold()
    if word in FLAGS:
        return "on" if FLAGS[word] else "off"
    return word if (number := read_number(word)) is None else number
