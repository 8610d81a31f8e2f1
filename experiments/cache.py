"""Scores on disk, one line a run as it ends, so that one contender can be measured again without the others."""

from __future__ import annotations

import json
import os
import platform
import re
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

Scores: TypeAlias = dict[str, Any]

PEER_LIBRARIES = ("ax-platform", "causal-learn", "hebo", "optuna", "scikit-learn", "smac", "torch")


class Key(NamedTuple):
    task: str
    contender: str
    system: str
    seed: int


@dataclass(frozen=True)
class Run:
    task: str
    contender: str
    system: str
    seed: int
    origin: str
    hardware: str
    libraries: dict[str, str]  # to their versions
    scores: Scores


@dataclass(frozen=True)
class Cache:
    folder: Path

    def keys(self) -> set[Key]:
        return {Key(run.task, run.contender, run.system, run.seed) for run in self.runs()}

    def store(self, key: Key, origin: str, scores: Scores) -> None:
        path, run = self._path(key), Run(*key, origin, _hardware(), _libraries(), scores)
        rounded = json.loads(json.dumps(asdict(run)), parse_float=lambda number: float(f"{float(number):.4g}"))
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:  # one short write, so that two jobs do not mix their lines
            file.write(json.dumps(rounded, separators=(",", ":")) + "\n")

    def forget(self, key: Key) -> None:
        """Drop every seed beside `key`, so that no table mixes old runs with new ones."""
        if (path := self._path(key)).exists():
            lines = path.read_bytes().splitlines(keepends=True)
            path.write_bytes(b"".join(line for line in lines if json.loads(line)["system"] != key.system))

    def runs(self) -> list[Run]:
        lines = (line for path in self.folder.glob("*/*.jsonl") for line in sorted(path.read_bytes().splitlines()))
        return [Run(**json.loads(line)) for line in lines]

    def _path(self, key: Key) -> Path:
        return self.folder / key.task / f"{key.contender}.jsonl"


@cache
def _libraries() -> dict[str, str]:
    return {name: found.version for name in PEER_LIBRARIES for found in distributions(name=name)}


def _hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
