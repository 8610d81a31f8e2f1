"""Where to look: evenly over the space, or along the strongest causal paths."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.data.encoding import Encoding
from unicorn.model.causal import CausalModel
from unicorn.model.paths import edge_effects, ranked_paths
from unicorn.query.spec import Query
from unicorn.search.candidates import far_from, neighbours, random_rows, valid, whole_space
from unicorn.search.failure_avoidance import SAFE_TO_EXPLORE, admissible
from unicorn.search.goals import Aim
from unicorn.search.state import SearchState

FIRST_RUNS = 6  # working configurations, before any model is asked
SMALL_SPACE = 600  # every configuration is a candidate
SCATTERED_ROWS = 200
RECENT_RUNS = 200  # that a space-filling run keeps away from
RANKING_DRAWS = 4
NOTABLE_GAIN = 0.03  # relative
RANDOMISED_ROWS, AS_SAFE = 8, 0.9
OFF_PATH_SHARE = 0.3  # of the changes go to any option, since a path may be missing


def scattered(state: SearchState) -> Floats:
    """Untried, valid configurations from all over the space, in random order. Empty once there is none."""
    encoding, rng = state.encoding, state.rng
    is_small = encoding.size <= SMALL_SPACE
    rows = rng.permutation(whole_space(encoding)) if is_small else random_rows(encoding, SCATTERED_ROWS, rng)
    if not len(rows := state.untried(rows)) and len(tried := state.dataset.rows):
        # Valid configurations may be too rare to hit by chance, yet lie next to each other.
        near = neighbours(encoding, rng.permutation(tried), 2000, np.ones(len(encoding.names)), rng)
        rows = state.untried(valid(encoding, near))
    return rows


def spread_out(state: SearchState) -> Floats | None:
    """An untried configuration far from all tried ones, and unlikely to fail. None once there is none."""
    rows = admissible(state, scattered(state), SAFE_TO_EXPLORE)
    return far_from(state.encoding, rows, state.dataset.rows[-RECENT_RUNS:]) if len(rows) else None


def trials_without_gain(dataset: Dataset, aim: Aim) -> int:
    """Since the first run that came near the best one."""
    losses = np.nan_to_num(aim.sign * dataset.steady(aim.reading), nan=np.inf)
    return len(losses) - 1 - int((losses <= losses.min() + NOTABLE_GAIN * abs(losses.min())).argmax())


def path_effects(query: Query, model: CausalModel, readings: Sequence[str], rng: np.random.Generator) -> Floats:
    """For each option, the ACE of its strongest path to one of the readings. Zero where paths are not ranked."""
    encoding, effects = model.encoding, edge_effects(model, rng, RANKING_DRAWS) if query.rank_paths else {}
    strongest = np.zeros(len(encoding.names))
    for path in (path for reading in readings for path in ranked_paths(effects, encoding.column, reading)):
        column = encoding.column[path.names[0]]
        strongest[column] = max(strongest[column], path.effect)
    return strongest


def option_weights(encoding: Encoding, effects: Floats, off_path_share: float = OFF_PATH_SHARE) -> Floats:
    """How often to vary each option, from its `path_effects`."""
    variable = np.array([axis.size > 1 for axis in encoding.axes], float)
    if not (on_paths := np.sqrt(effects)).any():
        return variable
    weights: Floats = (1 - off_path_share) * on_paths / on_paths.sum() + off_path_share * variable / variable.sum()
    return weights


def randomised(state: SearchState, row: Floats, chances: Floats, source: Floats | None = None) -> Floats:
    """The row with each option drawn afresh, or taken from `source`, by its chance, where that is valid and safe."""
    shape = RANDOMISED_ROWS, len(row)
    drawn = state.encoding.at(state.rng.random(shape)) if source is None else source
    return first_safe(state, np.where(state.rng.random(shape) < chances, drawn, row), row)


def first_safe(state: SearchState, rows: Floats, otherwise: Floats) -> Floats:
    """The first row that is valid, untried, and about as safe as any."""
    rows = admissible(state, np.vstack([state.untried(valid(state.encoding, rows)), otherwise]), AS_SAFE)
    return next(iter(rows), otherwise)
