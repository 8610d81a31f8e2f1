"""A good and a bad file. Mixtures keep the bad one's comments, layout, encoding and line ends."""

from __future__ import annotations

import codecs
from collections.abc import Sequence, Set

from unicorn.configs.differences import KeyPath
from unicorn.configs.formats import compare, compare_as
from unicorn.io.text import encoding_of


class Versions:
    def __init__(self, original: bytes, bad: str, good: str, names: Sequence[str], file_format: str = "") -> None:
        """`original` is the bad file, and `bad` its text. Raises `FormatError` only for a format that was asked for."""
        self.original, self.encoding = original, encoding_of(original) or "utf_8"
        self._newline = next((end for end in ("\r\n", "\r") if bad.count(end) >= max(bad.count("\n"), 1)), "\n")
        self._is_unfinished = bool(bad) and not bad.endswith(self._newline)
        self.texts = (
            _finished(bad.replace(self._newline, "\n")),
            _finished(good.replace("\r\n", "\n").replace("\r", "\n")),
        )
        self.format, self.diff = (
            (file_format, compare_as(file_format, *self.texts)) if file_format else compare(*self.texts, names)
        )

    def mixed(self, taken: Set[KeyPath]) -> bytes:
        if not taken:
            return self.original
        text = self.diff.mixed(taken)
        text = (text.removesuffix("\n") if self._is_unfinished else text).replace("\n", self._newline)
        try:
            return codecs.BOM_UTF8 * self.original.startswith(codecs.BOM_UTF8) + text.encode(self.encoding)
        except UnicodeEncodeError:  # the good file has a character that the bad one's encoding lacks
            return text.encode()


def _finished(text: str) -> str:
    return text if text.endswith("\n") or not text else f"{text}\n"
