"""Any other text: each run of lines that differ is a difference."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence, Set
from difflib import SequenceMatcher

from unicorn.configs.differences import Difference, Edit, KeyPath, edited

MOST_EXACT_LINES = 2000  # in longer texts, common lines start no match, which bounds the time
_LINE = re.compile(
    r"(?m)^(?![^\S\n]*+(?:\n|(?:#++|//++|--|;++)\s|<!--(?:(?!-->).)*+-->\s*?\n)).*\n"
)  # no blank, no comment

Block = tuple[int, int, int, int]  # old lines from and to, and new lines from and to


class HunkDiff:
    settings: Sequence[tuple[str, str]] = ()

    def __init__(self, bad: str, good: str) -> None:
        self._bad, self._edits, self.differences = bad, dict[KeyPath, Edit](), list[Difference]()
        old, new = list(_LINE.finditer(bad)), list(_LINE.finditer(good))
        texts = [[line[0].rstrip() for line in lines] for lines in (old, new)]
        number, counted = 1, 0
        for a, a_end, b, b_end in _by_line(changed_blocks(*texts), *texts):
            start = old[a].start() if a < a_end else old[a - 1].end() if a else old[0].start() if old else len(bad)
            end = old[a_end - 1].end() if a < a_end else start
            self._edits[a, b] = Edit(start, end, good[new[b].start() : new[b_end - 1].end()] if b < b_end else "")
            number, counted = number + bad.count("\n", counted, start), start
            count = bad.count("\n", start, end)
            name = f"lines_{number}-{number + count - 1}" if count > 1 else f"line_{number}"
            sides = ("\n".join(lines).strip() or None for lines in (texts[0][a:a_end], texts[1][b:b_end]))
            self.differences.append(Difference((a, b), name if count else f"before_{name}", *sides))

    def mixed(self, taken: Set[KeyPath]) -> str:
        return edited(self._bad, (edit for path, edit in self._edits.items() if path in taken))


def changed_blocks(old: Sequence[str] | Sequence[bytes], new: Sequence[str] | Sequence[bytes]) -> list[Block]:
    matcher = SequenceMatcher[str | bytes](None, old, new, autojunk=len(new) > MOST_EXACT_LINES)
    return [(a, a_end, b, b_end) for tag, a, a_end, b, b_end in matcher.get_opcodes() if tag != "equal"]


def _by_line(blocks: Sequence[Block], old: Sequence[str], new: Sequence[str]) -> Iterator[Block]:
    """Neighbouring lines that were each edited in place, and so begin as before, are separate differences."""
    for a, a_end, b, b_end in blocks:
        heads = [[re.findall(r"\w+", line)[:1] for line in lines] for lines in (old[a:a_end], new[b:b_end])]
        if heads[0] == heads[1]:
            pairs = zip(range(a, a_end), range(b, b_end), strict=True)
            yield from ((i, i + 1, j, j + 1) for i, j in pairs if old[i] != new[j])
        else:
            yield a, a_end, b, b_end
