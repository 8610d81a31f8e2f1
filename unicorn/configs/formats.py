"""Which format two files have, by their names or else by their text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from unicorn.configs import keys
from unicorn.configs.differences import Diff, FormatError
from unicorn.configs.entries import EntryDiff, Listing
from unicorn.configs.flags import read_flags, require_flags
from unicorn.configs.hunks import HunkDiff
from unicorn.configs.yaml_json import YamlDiff

Format: TypeAlias = Callable[[str, str], Diff]


def _flat(read: Callable[[str], Listing]) -> Format:
    return lambda bad, good: EntryDiff(read(bad), read(good))


def _toml(bad: str, good: str) -> Diff:
    from unicorn.configs.toml import TomlDiff  # slow to import, and seldom needed

    return TomlDiff(bad, good)


def _json_object(bad: str, good: str) -> Diff:
    if not all(text.lstrip().startswith(("{", "[")) for text in (bad, good)):
        raise FormatError("it does not begin with a brace")
    return FORMATS["json"](bad, good)


FORMATS: dict[str, Format] = {
    "keys": _flat(partial(keys.read_keys, dialect=keys.KEYS)),
    "ini": _flat(partial(keys.read_keys, dialect=keys.INI)),
    "properties": _flat(partial(keys.read_keys, dialect=keys.PROPERTIES)),
    "env": _flat(partial(keys.read_keys, dialect=keys.ENV)),
    "flags": _flat(read_flags),
    "yaml": YamlDiff,
    "json": partial(YamlDiff, is_json=True),
    "toml": _toml,
    "text": HunkDiff,
}
_SUFFIXES = {
    **{name: name for name in ("ini", "properties", "env", "flags", "yaml", "json", "toml")},
    "yml": "yaml",
    "jsonc": "json",
    "cnf": "ini",
    "args": "flags",
    "vmoptions": "flags",
    **dict.fromkeys(("sh", "bash", "sql", "xml", "js", "lua", "rb", "c", "h", "html", "md", "csv"), "text"),
}
# Where no name tells. The stricter formats go first.
_GUESSES: dict[str, Format] = {
    "json": _json_object,
    "flags": _flat(lambda text: require_flags(read_flags(text))),
    "keys": _flat(lambda text: keys.require_flat(keys.read_keys(text, keys.KEYS))),
    "toml": _toml,
    "yaml": YamlDiff,
}


def compare(bad: str, good: str, names: Sequence[str]) -> tuple[str, Diff]:
    """The format's name, and the differences. `app.yaml.bak` is YAML, and what cannot be read as it seems is text."""
    suffixes = (suffix for name in names for suffix in reversed(name.lower().split(".")[1:]))
    named = next(filter(None, map(_SUFFIXES.get, suffixes)), None)
    for name, read in ({named: FORMATS[named]} if named else _GUESSES).items():
        try:
            return name, compare_as(name, bad, good, read)
        except FormatError:
            continue
    return "text", HunkDiff(bad, good)


def compare_as(name: str, bad: str, good: str, read: Format | None = None) -> Diff:
    """Refuses texts so unusual that taking every difference would not give what the good one says."""
    diff = (read or FORMATS[name])(bad, good)
    whole = diff.mixed({difference.path for difference in diff.differences})
    if name != "text" and FORMATS[name](whole if whole.endswith("\n") else f"{whole}\n", good).differences:
        raise FormatError("their keys cannot be mixed without a change of meaning")
    return diff
