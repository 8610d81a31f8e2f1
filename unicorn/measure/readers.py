"""Readings that a lens takes from the files that a run leaves behind."""

from __future__ import annotations

import glob
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeAlias

from unicorn.errors import InputError

Fill: TypeAlias = Callable[[str], str]  # puts the run's values into a template
Reader: TypeAlias = Callable[[Fill], Mapping[str, float]]


def files_left(folder: Path, pattern: str) -> list[Path]:
    if not (names := glob.glob(pattern, root_dir=folder)):  # noqa: PTH207  # Path.glob takes no absolute pattern
        raise InputError(f"The run left no file {pattern}.")
    return [folder / name for name in sorted(names)]
