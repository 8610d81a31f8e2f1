"""How often an edge that is shown with some confidence is in the planted graph.

python -m experiments.calibration [GRAPHS]
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import unicorn
from experiments.discovery import write_query
from experiments.planted_graphs import plant

VARIABLES, ROWS = 20, (25, 50, 100, 300)
BINS = (0.5, 0.7, 0.9, 0.98, 1.0)


def edges(seed: int) -> Iterator[tuple[float, bool]]:
    """Each arrow's or hidden cause's confidence, and whether it is true."""
    planted = plant(VARIABLES, ROWS[seed % len(ROWS)], seed)
    with tempfile.TemporaryDirectory() as folder:
        graph = unicorn.run(write_query(planted, Path(folder)), Path(folder, "out")).graph
    for edge in graph.edges:
        pair = edge.source, edge.target
        if edge.kind != "undecided":
            yield edge.confidence, pair in planted.arrows if edge.kind == "directed" else {*pair} in planted.confounded


def main() -> None:
    found = [edge for seed in range(int(sys.argv[1]) if sys.argv[1:] else 40) for edge in edges(seed)]
    table = pd.DataFrame(found, columns=["confidence", "true"])
    bins = table.groupby(pd.cut(table.confidence, BINS, include_lowest=True), observed=True)
    print(bins.agg(edges=("true", "size"), confidence=("confidence", "mean"), true=("true", "mean")).round(3))


if __name__ == "__main__":
    main()
