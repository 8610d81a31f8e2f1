"""An option's values as a history, and the runs along it. A place is a value's position, parents first."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.data.dataset import Dataset
from unicorn.data.load import without_load
from unicorn.data.scales import Scale
from unicorn.query.commits import Commits
from unicorn.query.space import Choice
from unicorn.questions.bisect import Bisect

LEAST_NOISE = 1e-5
LEAST_STEP, LEAST_STEP_DEVIATIONS = 0.02, 10.0  # below both, a change may be no more than the layout of a build
CLEAR_FACTOR = 1.5  # from a step that is named to one that is sought, so that none at the limit takes runs without end
SOUGHT_STEP = 0.05  # however noisy the runs, a larger one is not put down to the noise


class History:
    def __init__(self, dataset: Dataset, option: str) -> None:
        choice, self._encoding = dataset.query.space.options[option], dataset.encoding
        assert isinstance(choice, Choice)
        self.option, self.values, self.column = choice, choice.values, dataset.encoding.column[option]
        self.parents: tuple[tuple[int, ...], ...] = tuple(
            (place - 1,) if place else () for place in range(len(self.values))
        )
        self.good, self.bad = 0, len(self.values) - 1
        if isinstance(choice, Commits) and choice.log:
            self.parents, (self.good, self.bad) = tuple(commit.parents for commit in choice.log), choice.ends
        self.contains, self.progress = _ancestry(self.parents)
        self._codes = np.array([self._encoding.axes[self.column].encode(value) for value in self.values])

    def __len__(self) -> int:
        return len(self.values)

    def row(self, setting: Floats, place: int) -> Floats:
        row = setting.copy()
        row[self.column] = self._codes[place]
        completed: Floats = self._encoding.completed(row[None])[0]
        return completed

    def places(self, rows: Floats) -> Indices:
        places: Indices = np.argsort(self._codes)[rows[:, self.column].astype(np.intp)]
        return places

    def share(self, rows: Floats, setting: Floats) -> Mask:
        """The rows whose other options are the setting's."""
        own = np.tile(setting, (len(rows), 1))
        own[:, self.column] = rows[:, self.column]
        is_same: Mask = (self._encoding.completed(own) == rows).all(axis=1)
        return is_same


@lru_cache(2)
def _ancestry(parents: tuple[tuple[int, ...], ...]) -> tuple[Mask, Floats]:
    """Whether each place holds the change that was made at each place, and the share of all changes that it holds."""
    contains = np.eye(len(parents), dtype=bool)
    for place, own in enumerate(parents):
        contains[place] |= contains[list(own)].any(axis=0)
    return contains, contains.mean(axis=1)


@dataclass(frozen=True)
class Runs:
    """One entry for each of the dataset's runs. A level is a reading as a logarithm, so that differences are shares."""

    dataset: Dataset
    history: History
    places: Indices
    levels: Floats  # NaN where a run tells nothing
    scale: Scale
    noise: float  # a first, robust standard deviation of repeats

    @classmethod
    def of(cls, dataset: Dataset, question: Bisect) -> Runs:
        history, name = History(dataset, question.option), question.reading
        values = dataset.readings.get(name, np.full(len(dataset), np.nan))
        if dataset.stalls:  # spread over one commit's few runs, a stall would look like two steps
            measured = replace(dataset, readings={**dataset.readings, **dataset.measured})
            values = without_load(measured)[1].get(name, measured.readings.get(name, values))
        telling = ((dataset.ended_well & ~dataset.outliers) | dataset.capped([name])) & np.isfinite(values)
        scale = Scale.of(values[telling]) if telling.any() else Scale(0.0, 0.0, 1.0)
        size = 1.0 if scale.offset is not None else float(np.abs(values[telling]).max()) or 1.0
        scale = replace(scale, spread=size)
        levels = np.where(telling, scale.scores(values), np.nan)
        is_whole = telling & dataset.ended_well  # timeouts all end alike
        changes = np.concatenate([[], *(np.diff(levels[own][is_whole[own]]) for own in dataset.groups.values())])
        changes = np.abs(changes[changes != 0])  # a reading with few digits often repeats exactly
        noise = 1.05 * float(np.median(changes)) if len(changes) else 0.0
        return cls(dataset, history, history.places(dataset.rows), levels, scale, max(noise, LEAST_NOISE))

    def at(self, setting: Floats) -> Indices:
        """The runs with these other options that gave a level."""
        return np.flatnonzero(self.history.share(self.dataset.rows, setting) & np.isfinite(self.levels))

    def tallies(self, setting: Floats) -> tuple[Indices, Indices]:
        """For each place, its runs that gave a level, and those that failed."""
        is_lost = np.isnan(self.levels) & ~self.dataset.outliers & self.history.share(self.dataset.rows, setting)
        size = len(self.history)
        return np.bincount(self.places[self.at(setting)], minlength=size), np.bincount(
            self.places[is_lost], minlength=size
        )

    @property
    def least_step(self) -> float:
        return min(LEAST_STEP, LEAST_STEP_DEVIATIONS * self.noise)

    @property
    def sought_step(self) -> float:
        """Measuring goes on until no step of this size can be hiding."""
        return max(min(self.noise, SOUGHT_STEP), CLEAR_FACTOR * self.least_step)
