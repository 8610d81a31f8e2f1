"""A `metrics` pattern says where a reading stands. The reader of quantities says what stands there."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from unicorn.io.quantities import NOT_FINITE, number_pattern, quantity_at, read_quantity
from unicorn.io.units import Quantity, dimension_of, is_unit, scaled, units_like

MAX_MATCH_CHARACTERS = 1 << 15
LOOSE_MATCHES = 8  # the last so many are kept

NO_NUMBER = rf"[-+]?\b(?:{NOT_FINITE}|(?i:n/a|null|none))(?=(?:[nuµm]?s)?\b)"

# The parts of a pattern
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{\d*,?\d*\}|\((?:\?P<\w+>|\?(?:<?[=!]|[\w-]*:))?|.", re.DOTALL)
_NUMERIC = re.compile(r"(?:\\[d.+-]|0-9|\{\d*,?\d*\}|\(\?:|[][.,eE+*?|()-])+")
_NUMBER = number_pattern(".").replace(" ", "")  # a space parts columns
# What a pattern such as [\d.]+ passes over, so that an earlier line would stand in for the last.
_MISSED = rf"{NO_NUMBER}|(?=[-+−]|[0-9.]+[eE][-+]?[0-9]|[0-9]+,[0-9]{{3}}){_NUMBER}"
_ANY_FORM = rf"(?=[-+−0-9.nNiI∞])(?:{NO_NUMBER}|(?<![0-9])(?>{_NUMBER})[kKMG]??)"
_SPELLED_UNIT = re.compile(
    r"(?:(?: |\\s)[*+?]?)?(?P<amount>(?:(?:[^\W\d_]|\[[^\W\d_]+\])\??)++)(?P<period>(?:\\?/[^\W\d_]++)?+)(?![\w?*+{/])"
)
_NO_DIGIT = (r"\D", r"[^\d]", "[^0-9]")

# The parts of a line
_REACH = 1000  # characters to either side
_BRACKETED = r"(?:(?<!\w)\(|\(\b(?!s\))|\[) *([^\W\d_]+(?:/[^\W\d_]+)?) *[)\]]"  # not the plural of `request(s)`
_STATISTIC = r"(?i:min|max|avg|mean|median|stdd?ev|p\d+) *[=:] *"
_UNIT_BEFORE = re.compile(rf"{_BRACKETED} *[:=]?\s*(?:(?:\w+= *[\d.]+\w?%?, *)*{_STATISTIC})?$")
_UNIT_AFTER = re.compile(r" ?\[([^\W\d_]+(?:/[^\W\d_]+)?)\]")
_HEADING = re.compile(rf"{_BRACKETED}: *$")
_VALUE = re.compile(rf"(?:(?<!\w)[-+−]?\.?\d[\d.,:]*(?:[eE][-+]?\d+)?|{NO_NUMBER}) *([^\W\d_]+(?:/[^\W\d_]+)?)?")
_WARM_UP = re.compile(r"(?i)\bwarm(?:ing)?[-_ ]?up")


class Match(NamedTuple):
    quantity: Quantity
    is_warm_up: bool  # its line says so
    layout: str


class Line(NamedTuple):
    """What the line around a number says of it: its unit, what its commas mean, and which lines report the same."""

    above: str  # the lines before it
    before: str
    number: str  # the digits, points and commas that touch the pattern's catch
    after: str

    @classmethod
    def around(cls, text: str, start: int, end: int) -> Line:
        head, tail = text[max(start - _REACH, 0) : start], text[end : end + _REACH].partition("\n")[0]
        above, _, head = head.rpartition("\n")
        before, after = head.rstrip("0123456789.,"), tail.lstrip("0123456789.,")
        return cls(above, before, head[len(before) :] + text[start:end] + tail[: len(tail) - len(after)], after)

    @property
    def unit(self) -> str:
        """One in brackets: `1.2 [ms]`, `lat (usec): min=4, avg=9`, or in the heading of an indented block."""
        found = _UNIT_AFTER.match(self.after) or _UNIT_BEFORE.search(self.before) or _HEADING.search(self._heading)
        unit = found[1] if found else ""
        if dimension_of(unit) == "time":  # (min) is a minimum, and (m) may be metres
            return unit if (scaled(Quantity(1, unit), "s") or 0) <= 1 else ""
        return unit if len(unit) > 1 and dimension_of(unit) in ("size", "size/time") else ""

    @property
    def is_csv(self) -> bool:
        """The number is one of several fields: `put,64,125.5`, or `8,125` below `threads,ops`."""
        if (self.before and self.number[:1] != ",") or (self.after and self.number[-1:] != ","):
            return False
        header = self.above.rpartition("\n")[2]
        has_header = header.count(",") == self.number.count(",") > 0 and re.fullmatch(r"[^\d\s,](?!.*, ).*", header)
        return bool(has_header or re.search(r"\S$", self.before) or re.match(r"\S", self.after))

    @property
    def layout(self) -> str:
        """Its words without values and units. A row that begins with other values, as a report for each interval does,
        is known by that beginning, since the summary row adds columns."""
        before = _without_values(self.before)
        return before if "#" in before else _without_values(self.before + self.number + self.after)

    @property
    def _heading(self) -> str:
        depth = _indent(self.before)
        return next((line for line in reversed(self.above.split("\n")) if _indent(line) < depth), "")


class Metric:
    def __init__(self, pattern: str) -> None:
        tokens = _TOKEN.findall(pattern)
        groups = list(_numeric_groups(tokens))
        around = [token for at, token in enumerate(tokens) if not _is_within(at, groups)]
        self._commas_part = _has_parting_comma(["()" if _is_within(at, groups) else t for at, t in enumerate(tokens)])
        self._takes_one_end = ("^" in around) != ("$" in around) and not any("," in token for token in tokens)
        # Without a label, whatever else looks like a number may be anything.
        is_labelled = any(token.isalpha() for token in around)
        if is_labelled and groups:  # `\D*` would run past a nan, to the next line's number
            tokens = [f"(?:(?!{NO_NUMBER}){token})" if token in _NO_DIGIT else token for token in tokens]
        self.strict = _widened(tokens, groups if is_labelled else [], _MISSED)
        any_form = _ANY_FORM if self._commas_part else rf"{_ANY_FORM}|[0-9]++,[0-9]+"
        self.loose = _widened(_with_any_unit(tokens, groups), groups, any_form) if is_labelled and groups else None

    def read(self, match: re.Match[str]) -> Match:
        group = next((number for number, text in enumerate(match.groups(), 1) if text is not None), 0)
        text, (start, end) = match.string, match.span(group)
        line = Line.around(text, start, end)
        is_pair = self._takes_one_end and not (line.before or line.after or read_quantity(line.number, "."))  # 8,1500
        commas_part = self._commas_part or ("," not in match[group] and (is_pair or line.is_csv))
        whole = quantity_at(text, start, end, commas_part=commas_part)
        quantity = read_quantity(whole or match[group]) or Quantity(math.nan)
        is_warm_up = bool(_WARM_UP.search(text, text.rfind("\n", 0, match.start()) + 1, match.end()))
        return Match(Quantity(quantity.number, quantity.unit or line.unit), is_warm_up, line.layout)


class MetricSearch:
    """For the last match in a stream that comes in pieces."""

    def __init__(self, metric: Metric) -> None:
        self._metric = metric
        self._last: Match | None = None
        self._loose: deque[Match] = deque(maxlen=LOOSE_MATCHES)  # after the last match
        self._overlap = ""

    @property
    def found(self) -> Match | None:
        """A loose match differs from the pattern only in its unit or in its number's form.

        It counts if it is later than the last match and in a line like that one's or, failing a match, if all
        loose ones are in like lines.
        """
        last = self._last
        if last and not last.is_warm_up:
            return next((match for match in reversed(self._loose) if match.layout == last.layout), last)
        return self._loose[-1] if len({match.layout for match in self._loose}) == 1 else last

    def feed(self, text: str, *, final: bool) -> None:
        # A match near the edge of a window may be cut short. Windows overlap, and each takes those well inside it.
        window, metric = self._overlap + text, self._metric
        after = len(self._overlap) - MAX_MATCH_CHARACTERS
        until = len(window) if final else len(window) - MAX_MATCH_CHARACTERS
        self._overlap = window[-2 * MAX_MATCH_CHARACTERS :]

        def last(count: int, pattern: re.Pattern[str], start: int = 0) -> deque[re.Match[str]]:
            return deque((match for match in pattern.finditer(window, start) if after < match.end() <= until), count)

        start = 0
        for strict in last(1, metric.strict):
            self._last, start = metric.read(strict), strict.end()
            self._loose.clear()
        if metric.loose:
            later = map(metric.read, last(LOOSE_MATCHES, metric.loose, start))
            self._loose += (match for match in later if not match.is_warm_up)


def _numeric_groups(tokens: list[str]) -> Iterator[tuple[int, int]]:
    """The places of the brackets of each outermost capturing group that matches nothing but a number."""
    opened: list[int] = []
    for at, token in enumerate(tokens):
        if token.startswith("("):
            opened.append(at)
        elif token == ")" and opened:
            first = opened.pop()
            is_outermost = _captures(tokens[first]) and not any(_captures(tokens[other]) for other in opened)
            is_looked_behind = any(tokens[other].startswith("(?<") for other in opened)
            if is_outermost and not is_looked_behind and _NUMERIC.fullmatch("".join(tokens[first + 1 : at])):
                yield first, at


def _is_within(at: int, groups: list[tuple[int, int]]) -> bool:
    return any(first <= at <= last for first, last in groups)


def _captures(token: str) -> bool:
    return token == "(" or token.startswith("(?P<")


def _widened(tokens: list[str], groups: list[tuple[int, int]], other: str) -> re.Pattern[str]:
    ends = {last for _, last in groups}
    return re.compile("".join(f"|{other})" if at in ends else token for at, token in enumerate(tokens)), re.MULTILINE)


def _has_parting_comma(tokens: list[str]) -> bool:
    """Not that of prose, which a space follows."""
    return any(
        token == "[^,]" or (token in (",", r"\,") and not re.match(r"(?: |\\s)(?![*?])", "".join(tokens[at + 1 :])))
        for at, token in enumerate(tokens)
    )


def _with_any_unit(tokens: list[str], groups: list[tuple[int, int]]) -> list[str]:
    """As many tokens, in which a unit after a group, or in brackets, stands for all of its kind."""
    changed = list(tokens)
    for first, last in groups:
        spelled = _SPELLED_UNIT.match("".join(tokens[last + 1 :]))
        if spelled and (kin := _kin(spelled["amount"])):
            count = len(_TOKEN.findall(spelled[0]))
            unit = rf"[ ]*(?=\w)(?i:{kin}){spelled['period']}\b"
            if any(token.isalpha() for token in tokens[:first]):  # a program prints no unit after nan or -1
                unit = rf"(?:{unit}|(?<=[^\d.,kKMG])|(?<=-1)(?![\d.,]))"
            changed[last + 1 : last + 1 + count] = [unit, *[""] * (count - 1)]
    for at in (at + 1 for at, token in enumerate(tokens) if token in (r"\(", r"\[")):
        if (spelled := re.match(r"[^\W\d_]+(?=\\[)\]])", "".join(tokens[at:]))) and (kin := _kin(spelled[0])):
            changed[at : at + len(spelled[0])] = [f"(?i:{kin})", *[""] * (len(spelled[0]) - 1)]
    return changed


def _kin(spelled: str) -> str:
    """An expression for the units of the kind that this one matches, as `m?s` matches times."""
    known = (unit for kind in ("s", "B", "bps", "Hz") for unit in units_like(kind))
    unit = spelled if spelled.isalpha() else next((unit for unit in known if re.fullmatch(spelled, unit)), "")
    if kin := units_like(unit):
        return "|".join(kin)
    return f"[uµμmkKMGT]?{unit[1:] if unit[1:] and is_unit(unit[1:]) else unit}" if is_unit(unit) else ""


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _without_values(text: str) -> str:
    text = _VALUE.sub(lambda value: "#" if not value[1] or is_unit(value[1]) else f"#{value[1]}", text)
    return "".join(re.sub(_BRACKETED, lambda word: "" if is_unit(word[1]) else word[0], text).split())
