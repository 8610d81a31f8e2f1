"""Puts a configuration's values in place of each `{name}`, in text, in a command's arguments and in its variables."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from unicorn.io.hints import quoted
from unicorn.query.placeholders import LITERAL
from unicorn.query.scalars import joined
from unicorn.query.space import Config, Option, Value, arguments_of

_NOTHING = "(?!)"


def text_of(option: Option, value: Value) -> str:
    """What the value is inside other text."""
    flags = arguments_of(option)
    return joined(flags[value]) if value in flags else option.spell(value)


def flag_pattern(placeholders: Iterable[str]) -> str:
    """One of them as a word of its own, or as the value of a flag such as `-Xmx{heap}` or `--size={size}m`."""
    names = "|".join(map(re.escape, placeholders))
    return rf"""(?<![^\s"'])(?:(?:{names})|-[\w.:+=/-]*+(?:{names})\w*+)(?![^\s"';|&)])""" if names else _NOTHING


class Filling:
    """One pass, so a value that looks like a placeholder stays as it is. An absent value takes its flag with it."""

    def __init__(self, options: Mapping[str, Option], config: Config, names: Mapping[str, str] | None = None) -> None:
        """`names` are the placeholders beside the options."""
        given = {f"{{{name}}}": (option, config[name]) for name, option in options.items() if name in config}
        self._texts = {f"{{{name}}}": text for name, text in (names or {}).items()}
        self._texts |= {placeholder: text_of(*setting) for placeholder, setting in given.items()}
        self._flags = {p: arguments_of(option)[value] for p, (option, value) in given.items() if arguments_of(option)}
        self._plain = given.keys() - self._flags.keys()
        self._absent = flag_pattern(placeholder for placeholder, flags in self._flags.items() if not flags)
        literal, absent = f"{LITERAL}([^{LITERAL}]*){LITERAL}", rf"(?: {self._absent})++$|{self._absent} ?"
        self._pattern = re.compile("|".join([literal, absent, *map(re.escape, self._texts)]), re.MULTILINE)

    def text(self, template: str) -> str:
        return self._pattern.sub(lambda found: self._texts.get(found[0], found[1] or ""), template)

    def arguments(self, templates: Iterable[str]) -> list[str]:
        kept = (template for template in templates if not re.fullmatch(self._absent, template))
        return [word for template in kept for word in self._flags.get(template) or [self.text(template)]]

    def variables(self, templates: Mapping[str, str]) -> dict[str, str]:
        """Without those that hold nothing but absent values."""
        texts = {name: self.text(template) for name, template in templates.items()}
        return {name: text for name, text in texts.items() if text or not re.search(self._absent, templates[name])}

    def hints(self, templates: Iterable[str]) -> Iterator[str]:
        """For a command that failed: the plain values in it that were probably meant as flags."""
        for placeholder in dict.fromkeys(template for template in templates if template in self._plain):
            if re.fullmatch(r"|-\S+ .+", text := self._texts[placeholder]):
                passed = f"{quoted(text)} as one argument" if text else "an empty argument"
                yield (
                    f"{placeholder} passed {passed}. If its values are flags, list them under `flags`, "
                    "or give them to `unicorn tune` with --flag."
                )
