"""Real systems that were measured on their whole grid, replayed from `NAME.csv.gz` as `NAME.yaml` describes it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray

from experiments.systems.system import Floats, Row, System

MAX_CELLS = 10_000_000
MIN_MEASURED = 0.9  # of the grid; a stray spelling of one value leaves far less


@dataclass(frozen=True, eq=False)
class Recorded(System):
    runs: Floats  # the events and then the objective, sorted by cell
    first_run: NDArray[np.intp]  # of each cell
    run_count: NDArray[np.intp]

    def observe(self, row: Row, rng: np.random.Generator) -> dict[str, float]:
        run = self.runs[self.first_run[row] + rng.integers(self.run_count[row])]
        return {} if np.isnan(run[-1]) else dict(zip((*self.events, self.objective), run.tolist(), strict=True))


def recorded_names(folder: Path, key: str = "options") -> list[str]:
    """Those whose description has the `key`."""
    return sorted(path.stem for path in folder.glob("*.yaml") if key in yaml.safe_load(path.read_bytes()))


def read_recorded(folder: Path, name: str) -> Recorded:
    try:
        return _read(folder, name)
    except KeyError as error:
        raise ValueError(f"{name} in {folder} lacks the key {error}.") from error
    except (OSError, EOFError, TypeError, ValueError, yaml.YAMLError) as error:
        raise ValueError(f"Cannot read {name} in {folder}: {error}") from error


def _read(folder: Path, name: str) -> Recorded:
    """A cell of the grid that was never measured replays the worst one, for every contender alike.

    A run with no objective crashes, and its cell scores as the worst.
    """
    import pandas as pd  # the process that replays a system for Unicorn starts faster without it

    roles = yaml.safe_load((folder / f"{name}.yaml").read_text(encoding="utf-8"))
    table = pd.read_csv(folder / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    true_name = roles.get("truth", roles["objective"])
    if absent := {*roles["options"], *roles["events"], roles["objective"], true_name} - set(table.columns):
        found = list(table.columns)
        raise ValueError(f"its first line, split at commas, must name {min(absent)!r} exactly. It reads {found}.")
    if table.empty:
        raise ValueError("it has no runs.")
    coded = {option: pd.factorize(table[option], sort=True) for option in roles["options"]}
    shape = tuple(len(values) for _, values in coded.values())
    if roles["direction"] not in ("minimize", "maximize"):
        raise ValueError("its direction must be minimize or maximize.")
    if math.prod(shape) > MAX_CELLS:
        raise ValueError(f"its grid has more than {MAX_CELLS:,} configurations.")
    objectives = table[[roles["objective"], true_name]].to_numpy(float)
    if (objectives <= 0).any() or np.isinf(objectives).any():
        raise ValueError("its objective must be positive and finite.")
    cells = np.ravel_multi_index([codes for codes, _ in coded.values()], shape)
    count = np.bincount(cells, minlength=int(np.prod(shape)))
    true_values = table[true_name].to_numpy(float)
    truth = np.bincount(cells, true_values, len(count)) / np.maximum(count, 1)
    measured = np.flatnonzero(count)
    if len(measured) < MIN_MEASURED * len(count):
        raise ValueError(
            f"it measures only {len(measured):,} of the {len(count):,} configurations that its values span."
        )
    worst = measured[np.nanargmax(truth[measured] * (1 if roles["direction"] == "minimize" else -1))]
    replayed = np.where(count > 0, np.arange(len(count)), worst).reshape(shape)
    return Recorded(
        name=name,
        origin="recorded",
        options={option: tuple(values.tolist()) for option, (_, values) in coded.items()},
        events=tuple(roles["events"]),
        objective=roles["objective"],
        direction=roles["direction"],
        relevant=tuple(range(len(shape))),
        truth=np.nan_to_num(truth, nan=truth[worst])[replayed],
        runs=table[[*roles["events"], roles["objective"]]].to_numpy(float)[np.argsort(cells, kind="stable")],
        first_run=(np.cumsum(count) - count)[replayed],
        run_count=count[replayed],
    )
