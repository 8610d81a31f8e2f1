"""A unified diff for `patch` and `git apply`, whose context leaves out lines that hold a secret."""

from __future__ import annotations

import io
import os
from collections.abc import Callable

from unicorn.configs.hunks import changed_blocks


def unified(name: str, before: bytes, after: bytes, is_secret: Callable[[bytes], bool]) -> bytes:
    """One line of context. A hunk with some before it and none after it would have to end the file."""
    old, new = io.BytesIO(before).readlines(), io.BytesIO(after).readlines()
    hunks: list[tuple[int, int, list[bytes]]] = []  # the first old line, the first new one, and the text
    used = 0
    for a, a_end, b, b_end in changed_blocks(old, new):
        trailing = a_end < len(old) and not is_secret(old[a_end])
        is_anchored = trailing or a_end == len(old)
        leading = is_anchored and a > used and not is_secret(old[a - 1])
        if not (hunks and a == used and is_anchored):
            hunks.append((a - leading, b - leading, []))
        used = a_end + trailing
        parts = (b" ", old[a - leading : a]), (b"-", old[a:a_end]), (b"+", new[b:b_end]), (b" ", old[a_end:used])
        hunks[-1][2].extend(sign + line for sign, part in parts for line in part)
    path = os.fsencode(name) + b"\t" * (" " in name)
    lines = [b"--- a/%s\n" % path, b"+++ b/%s\n" % path]
    for a, b, text in hunks:
        lines += [b"@@ -%s +%s @@\n" % (_range(a, text, but=b"+"), _range(b, text, but=b"-")), *text]
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)


def _range(start: int, text: list[bytes], but: bytes) -> bytes:
    count = sum(not line.startswith(but) for line in text)
    return b"%d,%d" % (start + (count > 0), count)
