"""The mean and the percentiles of a run's latency, in ms: of pgbench's transactions, or else of the statements."""

from __future__ import annotations

import math
import re
import sys
from array import array
from collections.abc import Iterator
from pathlib import Path

PERCENTILES = (50, 95, 99)
_STATEMENT = re.compile(rb"\[(?!template1\])[^]]+\] LOG:  duration: ([\d.]+) ms(?!  (?:parse|bind) )")
_TRANSACTION = re.compile(rb"\d+ \d+ (\d+) ")  # in microseconds; one that failed or was skipped has a word there


def numbers(path: Path, pattern: re.Pattern[bytes]) -> Iterator[float]:
    with path.open("rb") as lines:
        yield from (float(found[1]) for line in lines if (found := pattern.match(line)))


def main(client: Path) -> None:
    times_ms = array("d", (us / 1000 for log in client.glob("transactions.*") for us in numbers(log, _TRANSACTION)))
    if ordered := sorted(times_ms or numbers(client / "statements.log", _STATEMENT)):
        readings = {f"latency_p{rank}": ordered[math.ceil(rank * len(ordered) / 100) - 1] for rank in PERCENTILES}
        readings["latency"] = math.fsum(ordered) / len(ordered)
        sys.stdout.writelines(f"{name} {value:.6f}\n" for name, value in readings.items())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
