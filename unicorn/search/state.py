"""What a plan or a strategy sees: the runs so far, their models, and the trials that are left.

A plan is a generator. For each proposal it is sent the state after that trial, and it returns the last one:

    state = yield Proposal(row, "repeat")
    state = yield from another_plan(state)

The campaign ends a plan that proposes a trial when none is left. A plan that cuts a step short by itself, to keep
trials for a later one, says so by yielding None.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.data.encoding import Encoding
from unicorn.model.causal import CausalModel, Ensemble
from unicorn.model.failures.classifier import FailureModel
from unicorn.model.noise import Noise
from unicorn.model.transfer import Transfer
from unicorn.search.models import Models

if TYPE_CHECKING:
    from unicorn.search.strategies.base import Strategy


class Proposal(NamedTuple):
    row: Floats
    purpose: str


@dataclass(frozen=True)
class SearchState:
    """In `dataset`, only what the current question may recommend is valid, and only that counts as working."""

    dataset: Dataset
    models: Models
    strategy: Strategy
    left: int = 0  # trials that the current question may still use
    # Where `dataset` ends with pending trials, whose readings are imputed:
    observed: SearchState | None = None  # the state without those trials
    unimputed: Dataset | None = None  # with them, but with no readings for them

    @property
    def encoding(self) -> Encoding:
        return self.dataset.encoding

    @property
    def rng(self) -> np.random.Generator:
        return self.models.rng

    @property
    def has_data(self) -> bool:
        """Whether a valid configuration has had a good run. Every model needs one."""
        return bool(self.encoding.allows(self.dataset.rows[self.dataset.ok]).any())

    def model(self, *, direct: bool = False) -> CausalModel:
        return self.models.fit(self.dataset, direct=direct)

    def surrogate(self, *, direct: bool = False) -> CausalModel:
        """The model that picks the next trial. It builds on a source, if there is one."""
        return self.models.fit(self.dataset, next(iter(self.sources()), None), direct=direct)

    def ensemble(self, *, guided: bool = False) -> Ensemble:
        """The models that judge what was measured. If `guided`, a source helps: fresh runs must then confirm."""
        return self.models.ensemble(self.dataset, next(iter(self.sources()), None) if guided else None)

    def sources(self) -> list[Transfer]:
        """Those under `reuse` that the runs have not discredited, best first."""
        return self.observed.sources() if self.observed else self.models.trusted_sources(self.dataset)

    def failures(self) -> FailureModel | None:
        """Where runs fail. None until one has."""
        return self.observed.failures() if self.observed else self.models.failures(self.dataset)

    def noise(self, reading: str) -> Noise:
        return Noise.of(self.unimputed or self.dataset, reading, self.model(direct=True))

    def allowance(self, question: str) -> int:
        """The question's trials, used and unused."""
        return self.left + int((self.dataset.question == question).sum())

    def untried(self, rows: Floats) -> Floats:
        return rows[np.flatnonzero(self.dataset.counts(rows) == 0)]

    def row_of(self, configuration: str | None) -> Floats:
        return named_row(self.dataset, configuration)


Plan: TypeAlias = Generator[Proposal | None, SearchState, SearchState]


def repeatedly(state: SearchState, step: Callable[[SearchState], Proposal | None], keep: int = 0) -> Plan:
    """Run what `step` proposes until it has nothing more, or only `keep` trials are left."""
    while state.left > keep:
        if (proposal := step(state)) is None:
            return state
        state = yield proposal
    return (yield None)


def proposed(row: Floats | None, purpose: str) -> Proposal | None:
    return None if row is None else Proposal(row, purpose)


def named_row(dataset: Dataset, configuration: str | None) -> Floats:
    """A named configuration, or the defaults. Where those break a constraint, the first run stands in for them."""
    encoding = dataset.encoding
    row = encoding.row(dataset.query.configuration(configuration))
    return dataset.rows[0] if len(dataset) and not dataset.query.space.allows(encoding.config(row)) else row
