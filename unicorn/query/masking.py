"""Text without its secrets: those that show as credentials, and those that a query holds or is run with."""

from __future__ import annotations

import base64
import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from unicorn.errors import UnicornError
from unicorn.query.credentials import Secrecy, Span, credentials_in, is_credential, is_unusual, looks_random, secrecy_of
from unicorn.query.placeholders import LITERAL
from unicorn.query.space import Choice, Option, arguments_of
from unicorn.query.spec import Query
from unicorn.query.systems import Arguments, CommandSystem, PluginSystem, Service, System, config_files_of

MASK = "***"
SHORTEST_SECRET = 4  # a shorter one is masked only beside its name
_NO_SECRET = re.compile(r"[-/~.{]|\w+://|[\d.]+\s*[a-zA-Z]{0,3}$|\w\w_\w\w\.")  # flags, paths, amounts, a locale
_PGPASS = re.compile(r"^(?:[^:\s]++:)(?:\d++|\*):(?:[^:\s]++:){2}(.+)", re.MULTILINE)
_SETTING = re.compile(r"^[ \t]*+(?:export )?([\w.-]++)(?:[ \t]*+[=:]|[ \t])[ \t]*+(.+)", re.MULTILINE)
_LONG_ARGUMENT = 20


class Mask:
    """Call it on a text. See `credentials_in` for `has_settings`, which also spares secrets that are ordinary words."""

    def __init__(self, secrets: Iterable[str] = (), *, has_settings: bool = False) -> None:
        self._has_settings = has_settings
        self._known: set[str] = set()
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        for secret in secrets:
            if is_unusual(secret) or not self._has_settings:
                self._known.update(form for form in _spellings(secret) if len(form) >= SHORTEST_SECRET)

    def __call__(self, text: str) -> str:
        merged: list[list[int]] = []
        for start, end in sorted(chain(credentials_in(text, has_settings=self._has_settings), self._echoes(text))):
            if merged and start <= merged[-1][1]:
                merged[-1][1] = max(end, merged[-1][1])
            else:
                merged.append([start, end])
        pieces, position = [], 0
        for start, end in merged:
            secret = text[start:end].rstrip("\r\n")
            pieces += [text[position:start], self._cover(secret)]
            position = start + len(secret)
        return "".join([*pieces, text[position:]])

    def value(self, name: str, value: str) -> str:
        """The value of a variable, a key or a column."""
        secrecy = secrecy_of(name)
        if self._has_settings:
            secrecy = Secrecy.UNUSUAL if secrecy > Secrecy.UNUSUAL else Secrecy.RANDOM
        if secrecy_of(name) > Secrecy.RANDOM and is_credential(value, secrecy, name):
            return self._cover(value)
        return self(value)

    def tree(self, tree: Any, name: str = "") -> Any:
        """Of JSON values. Numbers stay numbers, and keys stay apart."""
        if isinstance(tree, str):
            return self.value(name, tree)
        if isinstance(tree, Mapping):
            label = next((tree[key] for key in ("name", "key") if isinstance(tree.get(key), str)), "")
            keys = distinct(tree, (self(key) if isinstance(key, str) else key for key in tree))
            return {keys[key]: self.tree(item, label if key == "value" else str(key)) for key, item in tree.items()}
        if not isinstance(tree, list | tuple):
            return tree
        if (
            len(tree) == 2
            and isinstance(tree[0], str)
            and secrecy_of(tree[0]) is Secrecy.ALL
            and not self._has_settings
        ):
            return [self(tree[0]), self.tree(tree[1], tree[0])]
        words = {word: self.value(name, word) for word in dict.fromkeys(w for w in tree if isinstance(w, str))}
        if any(word.startswith("-") for word in words) and all(isinstance(word, str) for word in tree):
            return self.arguments([words[word] for word in tree])
        return [words[item] if isinstance(item, str) else self.tree(item, name) for item in tree]

    def arguments(self, arguments: Iterable[str]) -> list[str]:
        """Of one command, in which a flag makes a secret of the next."""
        arguments = [self(argument) for argument in arguments]
        try:
            masked = list(json.loads(self(json.dumps(arguments, ensure_ascii=False))))
        except ValueError:
            masked = []
        # Unless a credential ran on past the end of its argument.
        return masked if len(masked) == len(arguments) else [*arguments[:1], *[MASK] * len(arguments[1:])]

    def _cover(self, secret: str) -> str:
        return MASK

    def _echoes(self, text: str) -> Iterator[Span]:
        for secret in self._known:
            if secret[-SHORTEST_SECRET:] not in text:
                continue
            is_word = not is_unusual(secret)  # which may also be a part of another
            start = text.find(secret)
            while start >= 0:
                end = start + len(secret)
                if not (is_word and (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum())):
                    yield start, end
                start = text.find(secret, end)


class OutputMask(Mask):
    """For a program's output. Only its end is kept, so a line may begin within a secret."""

    def _echoes(self, text: str) -> Iterator[Span]:
        yield from super()._echoes(text)
        for secret in (one for one in self._known if one[-SHORTEST_SECRET:] in text and is_unusual(one)):
            start = 0
            for line in text.split("\n"):
                end = line.rfind(secret[-SHORTEST_SECRET:], 0, len(secret)) + SHORTEST_SECRET
                if end >= SHORTEST_SECRET and secret.endswith(line[:end].lstrip("\ufffd")):
                    yield start, start + end
                start += len(line) + 1


def distinct(originals: Iterable[Any], masked: Iterable[Any]) -> dict[Any, Any]:
    """Each original, to its masked form. That is numbered where it would not tell them apart."""
    forms = dict(zip(originals, masked, strict=True))
    groups: dict[Any, list[Any]] = {}
    for original, form in forms.items():
        groups.setdefault(form, []).append(original)
    for form, alike in groups.items():
        if len(alike) > 1 or form == MASK:
            forms |= {one: f"{form} ({number})" for number, one in enumerate(alike, 1) if one != form}
    return forms


def secrets_in(text: str) -> Iterator[str]:
    for start, end in credentials_in(text):
        yield from parts_of(text[start:end])


def parts_of(secret: str) -> Iterator[str]:
    """Itself, and what a program may print of it alone: a line of a key, one cookie, the token after `Bearer`."""
    yield secret.strip()
    yield from filter(is_unusual, re.findall(r"""[^\s;,="'{}()]+""", secret))


def secrets_among(variables: Mapping[str, str]) -> Iterator[str]:
    for name, value in variables.items():
        yield from secrets_in(value)
        if is_credential(value, secrecy_of(name), name):
            yield from parts_of(value)


def _spellings(secret: str) -> set[str]:
    """As a URL, JSON, Python, a shell or base64 would print it."""
    data = secret.encode(errors="replace")
    encoded = (quote(data), quote(data, safe=""), quote_plus(data), unquote(secret))
    escaped = (
        json.dumps(secret)[1:-1],
        repr(secret)[1:-1],
        secret.replace("'", "'\\''"),
        secret.replace("'", "'\"'\"'"),
    )
    lowered = re.sub("%[0-9A-F]{2}", lambda code: code[0].lower(), encoded[1])
    return {secret, *encoded, *escaped, lowered, *(_in_base64(data) if is_unusual(secret) else ())}


def _in_base64(data: bytes) -> Iterator[str]:
    """Alone, and at each of its three places within a longer text, such as `user:password`."""
    yield base64.b64encode(data).decode().rstrip("=")
    for start in range(3):
        yield base64.b64encode(data[start : len(data) - (len(data) - start) % 3]).decode()


def mask_for(query: Query, referenced: Mapping[str, str] | None = None, *, has_settings: bool = False) -> Mask:
    """For what the system prints. `referenced` are the variables that `${NAME}` was filled from."""
    options = query.space.options
    values = {value for option in options.values() for value in _words(option)}
    names = {*options, *query.objectives, *query.configurations, *(query.events or ()), *query.context}
    hidden = aliases(query)
    public = names | (values - hidden.keys())
    possible = {*_possible(query.system), *_possible_among(referenced or {})}
    listed = "\n".join(public)
    secrets = {
        *held_by(query.system),
        *(
            s
            for option in options.values()
            for flags in arguments_of(option).values()
            for s in secrets_in(shlex.join(flags))
        ),
        *(secret for secret in possible if secret not in listed and (looks_random(secret) or not has_settings)),
        *secrets_among(os.environ),
        *(secret for value in hidden for secret in list(secrets_in(value)) or [value]),
    }
    return Mask(secrets - public, has_settings=True) if has_settings else OutputMask(secrets - public)


@contextmanager
def masking_errors(mask: Mask) -> Iterator[None]:
    try:
        yield
    except UnicornError as error:
        if (masked := mask(str(error))) != str(error):
            error.args, error.__cause__, error.__suppress_context__ = (masked,), None, True
        raise


def aliases(query: Query) -> dict[str, str]:
    """Each option's value that holds a credential, to the name by which it is shared. The environment has no say."""
    held = Mask(filter(is_unusual, held_by(query.system)))
    masked = {}
    for name, option in query.space.options.items():
        words = _words(option)
        is_secret = any(map(is_unusual, words)) and _fills_a_credential(query.system, name)
        for word in words:
            is_whole = is_unusual(word) and (is_secret or Mask(has_settings=True).value(name, word) == MASK)
            if (form := MASK if is_whole else held(word)) != word:
                masked[word] = form
    return distinct(masked, masked.values())


def with_aliases(query: Query) -> Query:
    """For showing, and not for measuring: its options spell their values without credentials."""
    if not (names := aliases(query)):
        return query
    options = {
        name: replace(option, spellings={**option.spellings, **{w: names[w] for w in _words(option) if w in names}})
        if isinstance(option, Choice)
        else option
        for name, option in query.space.options.items()
    }
    return replace(query, space=replace(query.space, options=options))


def _words(option: Option) -> list[str]:
    return [value for value in option.values if isinstance(value, str)] if isinstance(option, Choice) else []


def _fills_a_credential(system: System, option: str) -> bool:
    placeholder, probe = f"{{{option}}}", "placeholder"
    lines = [line for text in _texts(system) if placeholder in text for line in text.split("\n") if placeholder in line]
    return any(probe in secrets_in(line.replace(placeholder, probe)) for line in lines)


def held_by(system: System) -> Iterator[str]:
    if (files := config_files_of(system)) and files.versions:
        yield from (secret for name, value in files.versions.diff.settings for secret in _in_setting(name, value))
    for text in _texts(system):
        yield from secrets_in(text.replace(LITERAL, ""))
    for part in _parts(system):
        yield from secrets_among({n: v for n, v in _plain(part.env).items() if secrecy_of(n) > Secrecy.RANDOM})
        for name, text in _files(part).items():
            yield from _PGPASS.findall(text)
            settings = [(key, value.strip().strip("\"'")) for key, value in _SETTING.findall(text)]
            yield from (v for key, v in settings if secrecy_of(key) is Secrecy.ALL and is_credential(v, Secrecy.ALL))
            if secrecy_of(name.rpartition(".")[0] or name) > Secrecy.RANDOM and "\n" not in text.strip():
                yield from parts_of(text)


def _in_setting(name: str, value: str) -> Iterator[str]:
    """Of a configuration file. Redis's `user` directive marks a password with `>`."""
    yield from secrets_among(dict.fromkeys((name, name.rpartition(".")[2]), value))
    yield from re.findall(r"(?<= )[>#](\S+)", value) if name == "user" else ()


def _possible(system: System) -> Iterator[str]:
    """What nothing marks as a credential, but may be one."""
    for part in _parts(system):
        yield from _possible_among(_plain(part.env))
        for text in _files(part).values():
            yield from filter(looks_random, re.findall(r"""[^\s"'=:;,<>()]+""", text))
            yield from _possible_among({"": text.strip()} if len(text.split()) == 1 else {})
    for arguments in _commands(system):
        words = (argument.rpartition("=")[2] for argument in arguments)
        yield from (word for word in words if len(word) >= _LONG_ARGUMENT and looks_random(word) and not word.islower())


def _possible_among(variables: Mapping[str, str]) -> Iterator[str]:
    yield from secrets_among(variables)
    for name, value in variables.items():
        is_long = len(value) >= 8 or is_unusual(value)
        if is_long and secrecy_of(name) is not Secrecy.NONE and not _NO_SECRET.match(value) and "${" not in value:
            yield value


def _texts(system: System) -> Iterator[str]:
    yield from (json.dumps([system.settings], default=str),) if isinstance(system, PluginSystem) else ()
    for arguments in _commands(system):
        yield shlex.join(arguments)
        yield from (argument for argument in arguments if " " in argument)
    for part in _parts(system):
        yield from (f"{name}={value}" for name, value in part.env.items())
        yield from _files(part).values()


def _files(part: CommandSystem | Service) -> dict[str, str]:
    versions = part.config and part.config.versions if isinstance(part, CommandSystem) else None
    return _plain(part.files) | (dict(zip(("/bad", "/good"), versions.texts, strict=True)) if versions else {})


def _plain(templates: Mapping[str, str]) -> dict[str, str]:
    return {name: template.replace(LITERAL, "") for name, template in templates.items()}


def _parts(system: System) -> Iterable[CommandSystem | Service]:
    return system.parts().values() if isinstance(system, CommandSystem) else ()


def _commands(system: System) -> list[Arguments]:
    return [arguments for _, arguments in system.commands()] if isinstance(system, CommandSystem) else []
