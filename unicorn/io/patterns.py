"""Paths with wildcards, such as `results/*.json`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

_SHARED = "0123456789-"
_WILDCARD = re.compile(r"[*?[]")


def matching(pattern: Path) -> list[Path]:
    """Empty for a path without wildcards. A folder that exists is taken as it is, whatever its name holds."""
    root = next((folder for folder in pattern.parents if os.path.isdir(folder)), None)  # noqa: PTH112
    if root is None or not _WILDCARD.search(rest := str(pattern.relative_to(root))):
        return []
    try:
        return sorted(root.glob(rest))
    except (OSError, ValueError):  # such as a ** within a name
        return []


def pattern_of(paths: Sequence[Path]) -> Path | None:
    """One that matches just these, which a shell has made of it."""
    if len({len(path.parts) for path in paths}) > 1:
        return None
    parts = []
    for names in zip(*(path.parts for path in paths), strict=True):
        start = os.path.commonprefix(names)  # noqa: RUF071  # of characters
        end = os.path.commonprefix([name[len(start) :][::-1] for name in names])[::-1]  # noqa: RUF071
        # Files that come later should match too, so the digits that these happen to share go first.
        shapes = [f"{start.rstrip(_SHARED)}*{end.lstrip(_SHARED)}", f"{start}*{end}"]
        parts.append(shapes if len(set(names)) > 1 else [start, start])
    patterns = (Path(*own) for own in zip(*parts, strict=True))
    return next((pattern for pattern in patterns if set(matching(pattern)) == set(paths)), None)
