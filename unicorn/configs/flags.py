"""Files of command-line flags, one on each line or many, such as `jvm.options`."""

from __future__ import annotations

import re

from unicorn.configs.differences import FormatError
from unicorn.configs.entries import Entry, Listing
from unicorn.configs.keys import QUOTED, unquoted

_TOKEN = re.compile(rf"#.*+|\\\n|(?P<word>(?:{QUOTED}|\\.|[^\s\\])++)")
_FLAG = re.compile(r"""["']?--?[A-Za-z]""")
# Each gives a flag's name, and the value that is joined to it.
_FORMS = [
    re.compile(form, re.DOTALL)
    for form in (
        r"-XX:(?P<value>[+-])(?P<name>.+)",
        r"-(?:XX:|D|-?)(?P<name>[\w.-]+)=(?P<value>.*)",
        r"-(?P<name>X[a-z]+|[A-Za-z])(?P<value>\d.*)",
        r"-(?P<name>[A-Za-z]+):(?P<value>.+)",
        r"-*(?P<name>.+)(?P<value>)",
    )
]


def read_flags(text: str) -> Listing:
    """A word that is no flag is the value of the flag before it, unless that has one."""
    entries: list[Entry] = []
    takes_value = False
    for token in (token for token in _TOKEN.finditer(text) if token["word"]):
        word, (start, end) = unquoted(token[0]) or token[0], token.span()
        if takes_value and not _FLAG.match(token[0]):
            entries[-1], takes_value = (
                entries[-1]._replace(value=word, value_start=start, end=end, separator=" "),
                False,
            )
            continue
        found = next(filter(None, (form.fullmatch(word) for form in _FORMS)))
        takes_value = word.startswith("-") and not found["value"] and not word.endswith("=")
        value = (
            {"+": "true", "-": "false"}.get(found["value"], found["value"]) if word[:4] == "-XX:" else found["value"]
        )
        entries.append(Entry("", found["name"], found["name"], value or "true" * takes_value, start, start, end, ""))
    ends, starts = [0, *(entry.end for entry in entries)], [*(entry.start for entry in entries), len(text)]
    breaks = [
        index == 0 or "\n" in text[end:start] for index, (end, start) in enumerate(zip(ends, starts, strict=True))
    ]
    is_continued = "\\\n" in text  # a line of its own would end the command
    return Listing(
        text, [e._replace(is_alone=breaks[i] and breaks[i + 1] and not is_continued) for i, e in enumerate(entries)]
    )


def require_flags(listing: Listing) -> Listing:
    if not all(_FLAG.match(listing.text, entry.start) for entry in listing.entries[:1]):
        raise FormatError("it does not begin with a flag")
    return listing
