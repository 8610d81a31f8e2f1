"""How large a log or an archive may be. Each limit is checked before the memory that it guards is spent."""

from __future__ import annotations

from unicorn.io.unpacking import Limit

LOG = Limit("a log or an archive", most_bytes=20_000_000_000, most_expansion=300)
LONGEST_LINE = 50_000_000  # bytes; Spark writes a whole query plan on one line
MOST_LOGS = 10_000
MOST_RECORDS = 10_000_000
DEEPEST = 200  # operations within operations
PATTERN_TIMEOUT_S = 5.0  # for one line
