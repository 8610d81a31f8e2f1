"""How large a table may be. Each limit is checked before the memory that it guards is spent."""

from __future__ import annotations

from pathlib import Path

from unicorn.errors import InputError
from unicorn.io.unpacking import Limit

BYTES = Limit("a table", 2_000_000_000, 200, "Keep a sample of its rows, or fewer columns.")
MOST_ROWS = 5_000_000
MOST_COLUMNS = 5_000
MOST_CELLS = 100_000_000
LONGEST_LINE = 1_000_000  # bytes
LARGEST_DOCUMENT = 100_000_000  # bytes of JSON that is parsed whole
BATCH_ROWS = 2000  # only so many rows are ever Python objects


def check_shape(path: Path, rows: int, columns: int) -> None:
    sizes = {"columns": (columns, MOST_COLUMNS), "rows": (rows, MOST_ROWS), "cells": (rows * columns, MOST_CELLS)}
    for what, (size, limit) in sizes.items():
        if size > limit:
            raise InputError(f"{path} holds more than {limit:,} {what}, the limit for a table. {BYTES.remedy}")
