"""Files with a key and a value on each line: PostgreSQL, Redis, sysctl, INI, properties and .env."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from unicorn.configs.differences import FormatError, line_end, line_start
from unicorn.configs.entries import Entry, Listing

QUOTED = r""""(?:\\.|[^"\\\n])*+"|'(?:\\.|''|[^'\\\n])*+'"""
_SEPARATOR = r"(?:[^\S\n]*+(?P<sign>=|(?<=\S):|:(?=\s)))?(?:[^\S\n]++(?!#\s))?"
_SKIPPED = re.compile(r"(?:\s++|(?:[#;]|!(?!include)).*+)*+")  # MySQL has `!include`
_SECTIONS = re.compile(r"(?m)^[ \t]*+\[(?P<section>[^\[\]\n]++)\][^\S\n]*+(?:[#;].*+)?\n")
_ORDINARY_KEY = re.compile(r"[\w./@$%*+!\[\] -]+")


class Dialect(NamedTuple):
    line: re.Pattern[str]
    is_case_sensitive: bool
    has_quotes: bool = True


def _line(key: str, comments: str, long_values: str = "(?!)") -> re.Pattern[str]:
    """A backslash continues a line, and a comment needs a space before it."""
    word = rf"(?:{QUOTED}|\\[\s\S]|\S)"
    value = rf"(?:{long_values})?(?:{word}|[^\S\n]++(?![\n{comments}]))*+"
    return re.compile(rf"(?:export[ \t]++(?=\w++=))?(?P<key>{key}){_SEPARATOR}(?P<value>{value})")


_WORD = r"(?:\\.|[^\s=:])++"
KEYS = Dialect(_line(_WORD, "#"), is_case_sensitive=False)
INI = Dialect(_line(r"[^\s=:#;]++(?:[ \t]++[^\s=:#;]++)*+(?=[ \t]*+=)|" + _WORD, "#;"), is_case_sensitive=False)
PROPERTIES = Dialect(_line(_WORD, ""), is_case_sensitive=True, has_quotes=False)
ENV = Dialect(_line(_WORD, "#", r""""(?:\\[\s\S]|[^"\\])*+"|'[^']*+'"""), is_case_sensitive=True)


def read_keys(text: str, dialect: Dialect) -> Listing:
    if dialect is KEYS and _SECTIONS.search(text):
        dialect = INI
    entries: list[Entry] = []
    headers: dict[str, tuple[int, int]] = {}
    section, position, seen = "", 0, Counter[str]()
    while (position := _skipped(text, position)) < len(text):
        start = line_start(text, position)
        if dialect is INI and entries and entries[-1].section == section and _continues(text, entries[-1], position):
            last, end = entries[-1], start + len(text[start : line_end(text, position)].rstrip())
            entries[-1] = last._replace(value=f"{last.value} {text[position:end]}".strip(), end=end)
        elif dialect is INI and (header := _SECTIONS.match(text, start)):
            section, end = header["section"].strip(), header.end() - 1
            seen[section] += 1
            section += f".{seen[section]}" * (seen[section] > 1)  # a repeated section may be another of its kind
            headers[section] = start, header.end()
        elif (found := dialect.line.match(text, position)) and found.end() < len(text):
            key, end = found["key"], position + len(found[0].rstrip())
            value = unquoted(found["value"]) if dialect.has_quotes else re.sub(r"\\\r?\n\s*", "", found["value"])
            matched = key if dialect.is_case_sensitive else key.casefold()
            entries.append(
                Entry(section, matched, key, value, position, found.start("value"), end, found["sign"] or " ")
            )
        else:
            raise FormatError(f"line {text.count(chr(10), 0, position) + 1} is no key with a value")
        position = line_end(text, end)
    return Listing(text, entries, headers)


def require_flat(listing: Listing) -> Listing:
    """For a file whose name does not tell its format: code, markup and nested blocks also begin with a word."""
    text, entries = listing.text, listing.entries
    is_code = text.startswith("#!") or any(
        not _ORDINARY_KEY.fullmatch(entry.name)
        or text[entry.end - 1] in "{};([,"
        or (text[entry.end - 1] == entry.separator == ":")
        for entry in entries
    )
    if is_code or (not listing.headers and _has_blocks(text, entries)):
        raise FormatError("it is not a flat list of keys")
    return listing


def unquoted(value: str) -> str:
    """Without needless quotes and spaces. Single quotes stay where they keep a `$` from being expanded."""

    def plain(found: re.Match[str]) -> str:
        text = found[0]
        return " " if text[0] not in "\"'" else text if text[0] == "'" and "$" in text else text[1:-1]

    return re.sub(rf"{QUOTED}|(?:\s|\\\n)++", plain, value.strip())


def _skipped(text: str, position: int) -> int:
    """Past blank lines and comments."""
    found = _SKIPPED.match(text, position)
    assert found
    return found.end()


def _indent(text: str, position: int) -> int:
    return position - line_start(text, position)


def _continues(text: str, last: Entry, position: int) -> bool:
    return last.separator != " " and _indent(text, position) > _indent(text, last.start)


def _has_blocks(text: str, entries: Sequence[Entry]) -> bool:
    """As HAProxy and ssh have them."""
    indented = [_indent(text, entry.start) > 0 for entry in entries]
    return 2 * sum(indented) > len(entries) and not indented[0]
