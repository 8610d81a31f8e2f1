"""A benchmark system as a `python` system. It logs its own trials, so that no score rests on Unicorn's account."""

from __future__ import annotations

import json
import pickle
from collections.abc import Callable, Mapping
from pathlib import Path

from experiments.meter import noise_for
from experiments.systems.system import Row, System, Value

_SCRIPT = """import sys

sys.path.insert(0, {root!r})
from experiments.replay import load

measure = load(__file__)
"""


def install(folder: Path, system: System, seed: int) -> str:
    """Write the system into `folder`, and return what the query's `python` key should say."""
    (folder / "system.pickle").write_bytes(pickle.dumps((system, seed)))
    (folder / "replayed.py").write_text(_SCRIPT.format(root=str(Path(__file__).parents[1])), encoding="utf-8")
    return "replayed.py:measure"


def load(script: str) -> Callable[[Mapping[str, Value]], dict[str, float]]:
    folder = Path(script).parent
    system: System
    system, seed = pickle.loads((folder / "system.pickle").read_bytes())
    noise = noise_for(seed)

    def measure(configuration: Mapping[str, Value]) -> dict[str, float]:
        row = system.row(configuration)
        with (folder / "rows.jsonl").open("a", encoding="utf-8") as log:
            print(json.dumps(row), file=log)
        if not (readings := system.observe(row, noise)):
            raise RuntimeError("This configuration crashes.")
        return readings

    return measure


def logged_rows(folder: Path) -> list[Row]:
    return [tuple(json.loads(line)) for line in (folder / "rows.jsonl").read_text(encoding="utf-8").splitlines()]
