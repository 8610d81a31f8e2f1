"""The nearest right name, for an error about a wrong one."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

_SHOWN_CHARACTERS = 100
_LISTED_NAMES = 20
_SHORTEST_SLIP = 5  # shorter names differ by one letter on purpose: rss and pss


def quoted(text: str) -> str:
    """The user's text, on one line of bounded length."""
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…")


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name most like `name`, if any is like it."""
    folded = {candidate.casefold(): candidate for candidate in known}
    wrong = name.casefold()[:_SHOWN_CHARACTERS]
    matches = difflib.get_close_matches(wrong, folded, n=1, cutoff=cutoff)
    # difflib scores a swap in a short word, such as ta for at, as no likeness.
    matches = matches or [candidate for candidate in folded if sorted(candidate) == sorted(wrong)]
    return folded[matches[0]] if matches else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error: the nearest name, or else the names to choose from."""
    names = list(dict.fromkeys(known))
    if (match := nearest(name, names)) is not None:
        return f" Did you mean {quoted(match)}?"
    if not names:
        return ""
    more = f" and {len(names) - _LISTED_NAMES} more" if len(names) > _LISTED_NAMES else ""
    return f" Choose from: {', '.join(names[:_LISTED_NAMES])}{more}."


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """The whole message about a name that is not among the known ones."""
    return f"unknown {kind} {quoted(name)}.{suggestion(name, known)}"


def slip_of(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is almost surely a slip for, where `name` could also be a new one.

    Another digit (p95, p99), first letter (cpu_time, gpu_time) or short suffix (disk_a, disk_b) makes a sibling.
    """
    written = _letters(name)
    for candidate in known:
        meant = _letters(candidate)
        if written == meant:
            return candidate
        alike = len(meant) >= _SHORTEST_SLIP and re.findall(r"\d+", written) == re.findall(r"\d+", meant)
        sibling = written[1:] == meant[1:] or _stem(name) == _stem(candidate)
        if alike and not sibling and _one_edit_apart(written, meant):
            return candidate
    return None


def _letters(name: str) -> str:
    return re.sub(r"[-_.: ]", "", name.casefold())


def _stem(name: str) -> str:
    return re.sub(r"[-_.:]\w{1,2}$", "", name)


def _one_edit_apart(one: str, other: str) -> bool:
    start = next((i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
    one, other = one[start:], other[start:]
    swapped = one[:2] == other[:2][::-1] and one[2:] == other[2:]
    return swapped or one[1:] == other[1:] or one[1:] == other or one == other[1:]
