"""The models of a growing campaign. Their chains stay warm, and a fit is kept until the runs change."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar, cast

import numpy as np

from unicorn.data.dataset import Dataset
from unicorn.model.causal import CausalModel, Ensemble
from unicorn.model.drift import allowing_for_drift
from unicorn.model.failures.classifier import FailureModel
from unicorn.model.learner import QUICK, Learner
from unicorn.model.source_check import LEAST_CONFIGURATIONS, check_source
from unicorn.model.transfer import Transfer

# Factors by which the runs grow before sources are judged again, and before the model that imputes is fitted again.
REJUDGE_GROWTH, REFIT_GROWTH = 1.2, 1.05
MANY_OPTIONS, FORESEEN = 20, 0.7

Fit = TypeVar("Fit")


class Models:
    def __init__(self, targets: Sequence[str], rng: np.random.Generator, transfers: Sequence[Transfer] = ()) -> None:
        """`targets` are the readings to predict."""
        self.targets, self.rng, self._transfers = targets, rng, transfers
        self._learners: dict[str, Learner] = defaultdict(partial(Learner, targets, rng))
        self._fits: dict[str, tuple[Dataset, Any]] = {}
        self._trusted, self._judged_at = list(transfers), 0
        self.acting_changes: dict[Hashable, float] = {}  # how many, at each of the screening's looks

    @cached_property
    def observed(self) -> Models:
        """A second set, which never sees an imputed reading."""
        return Models(self.targets, self.rng, self._transfers)

    @cached_property
    def smooth(self) -> Models:
        """Another, which never sees a run that fell off a cliff."""
        return Models(self.targets, self.rng, self._transfers)

    @property
    def latest(self) -> CausalModel | None:
        """A direct model. It may be a few runs behind, since nothing is fitted for it."""
        return self._fits["direct"][1] if "direct" in self._fits else None

    def fit(self, dataset: Dataset, source: Transfer | None = None, *, direct: bool = False) -> CausalModel:
        """Through the events or, if `direct`, on the options alone. Only that can learn from a cut run."""
        if source is not None:
            return self._kept(f"transferred, direct: {direct}", dataset, partial(source.model, direct=direct))
        if direct or not dataset.events or (dataset.cut & dataset.capped(self.targets)).any():
            return self._kept("direct", dataset, self._learners["runs"].direct)
        return self._kept("mediated", dataset, self._learners["runs"].mediated)

    def ensemble(self, dataset: Dataset, source: Transfer | None) -> Ensemble:
        kinds = (True, False) if dataset.events else (True,)
        name = f"ensemble, transferred: {source is not None}"
        return self._kept(name, dataset, lambda runs: Ensemble([self.fit(runs, source, direct=kind) for kind in kinds]))

    def recent(self, dataset: Dataset) -> CausalModel:
        """As `fit`, but the model may lack the last few runs."""
        if "recent" in self._fits and dataset.ok.sum() < REFIT_GROWTH * self._fits["recent"][0].ok.sum():
            dataset = self._fits["recent"][0]
        return self._kept("recent", dataset, self.fit)

    def failures(self, dataset: Dataset) -> FailureModel | None:
        """Among many options a fit is slow, so one stands for some time while it foresees what the new runs do."""
        if not dataset.failed.any():
            return None
        seen, model = self._fits.get("failures", (dataset, None))
        if len(seen) < len(dataset) < REJUDGE_GROWTH * len(seen) and len(dataset.encoding.names) > MANY_OPTIONS:
            news = slice(len(seen), None)
            if not dataset.failed[news].any() and model.safety(dataset.rows[news]).min() > FORESEEN:
                dataset = seen
        return self._kept("failures", dataset, FailureModel.of)

    def trusted_sources(self, dataset: Dataset) -> list[Transfer]:
        """Best first. All are judged again as the runs grow, so an early decision can be overturned."""
        if not self._transfers or dataset.ok.sum() > QUICK.tuning_runs:  # so many runs of our own need no help
            return []
        if (count := len(dataset.working)) >= max(LEAST_CONFIGURATIONS, REJUDGE_GROWTH * self._judged_at):
            checks = {each: check_source(each, dataset, self.fit(dataset, direct=True)) for each in self._transfers}
            helpful = (transfer for transfer, check in checks.items() if check.helps)
            self._trusted, self._judged_at = sorted(helpful, key=lambda one: checks[one].error_ratio), count
        return self._trusted

    def allowing_for_drift(self, dataset: Dataset) -> Dataset:
        """The runs, with the drift that they now show."""

        def fit(runs: Dataset) -> CausalModel:
            return self._learners["with drift" if runs.drift else "without drift"].direct(runs)

        plain = dataset.with_drift(None)
        return allowing_for_drift(
            plain, lambda: fit(plain) if dataset.drift else self.fit(plain, direct=True), fit, self.rng
        )

    def _kept(self, name: str, dataset: Dataset, fit: Callable[[Dataset], Fit]) -> Fit:
        if name not in self._fits or self._fits[name][0] is not dataset:
            self._fits[name] = dataset, fit(dataset)
        return cast(Fit, self._fits[name][1])
