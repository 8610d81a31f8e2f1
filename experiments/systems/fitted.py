"""Real systems with about 100 settings. No grid covers them, so boosted trees fitted to their runs stand in."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from experiments.systems.system import Floats, Row, System, Value

LEVELS = 41  # of a range, beside its default


@dataclass(frozen=True, eq=False)
class Fitted(System):
    """`truth` holds the fit at each recorded configuration that worked."""

    defaults: Row
    noise: float
    level: Any  # predicts the objective's logarithm
    works: Any

    def observe(self, row: Row, rng: np.random.Generator) -> dict[str, float]:
        if not self.works.predict(numbers := self._numbers([row]))[0]:
            return {}
        return {self.objective: math.exp(self.level.predict(numbers)[0] + rng.normal(0, self.noise))}

    def true_loss(self, row: Row) -> float:
        return float(self.true_losses([row])[0])

    def true_losses(self, rows: Sequence[Row]) -> Floats:
        numbers = self._numbers(rows)
        return np.where(self.works.predict(numbers), self.sign * self.level.predict(numbers), self.losses.max())

    def _numbers(self, rows: Sequence[Row]) -> Floats:
        lists = list(zip(self.options.values(), self.ordered, strict=True))
        return np.array(
            [[own[i] if is_number else i for i, (own, is_number) in zip(row, lists, strict=True)] for row in rows]
        )


def read_fitted(folder: Path, name: str) -> Fitted:
    import pandas as pd
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    roles = yaml.safe_load((folder / f"{name}.yaml").read_text(encoding="utf-8"))
    declared, table = roles["fitted_options"], pd.read_csv(folder / f"{name}.csv.gz")
    options = {option: _values(block) for option, block in declared.items()}
    for option in (option for option, block in declared.items() if "values" in block):
        table[option] = table[option].map(options[option].index)
    numbers, logs = table[list(options)].to_numpy(float), np.log(table[roles["objective"]].to_numpy(float))
    worked = np.isfinite(logs)
    level = HistGradientBoostingRegressor(max_depth=5, random_state=0).fit(numbers[worked], logs[worked])
    return Fitted(
        name=name,
        origin="fitted",
        options=options,
        events=(),
        objective=roles["objective"],
        direction=roles["direction"],
        relevant=(),
        truth=np.exp(level.predict(numbers[worked])),
        defaults=tuple(options[option].index(block["default"]) for option, block in declared.items()),
        noise=roles["noise"],
        level=level,
        works=HistGradientBoostingClassifier(max_depth=3, random_state=0).fit(numbers, worked),
    )


def _values(block: dict[str, Any]) -> tuple[Value, ...]:
    if "values" in block:
        return tuple(block["values"])
    steps = np.linspace(block["min"], block["max"], LEVELS)
    return tuple(
        sorted({*(steps.round().astype(int) if isinstance(block["min"], int) else steps).tolist(), block["default"]})
    )
