"""Everything that the runs support, fitted once and shared by all answers."""

from __future__ import annotations

import math
import zlib
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from unicorn.data.arrays import Floats, Indices
from unicorn.data.dataset import Dataset
from unicorn.data.repeats import robust_deviation
from unicorn.data.sample import Sample
from unicorn.graph.structure import BELIEVED, Structure
from unicorn.model.causal import CausalModel, Ensemble, PosteriorSample
from unicorn.model.coverage import Coverage
from unicorn.model.drift import allowing_for_drift
from unicorn.model.interventions import counterfactuals
from unicorn.model.learner import SCREENING, Learner, redundancy_of
from unicorn.model.noise import CONFIRM, Noise
from unicorn.model.overlap import Overlap
from unicorn.model.posterior import Posterior
from unicorn.query.space import Space
from unicorn.questions.optimize import Optimize
from unicorn.results import Estimate, Side

POSTERIOR_SAMPLES = 192
NORMAL_95 = 1.96
MOST_DEVIATIONS = 3.0
AMPLE_ROWS = 8  # of one configuration, to speak for it where nothing confounds them


class Evidence:
    def __init__(self, dataset: Dataset, targets: Sequence[str]) -> None:
        """Needs a good run. The same runs and seed give the same answers, whichever questions are asked first."""
        self.encoding, self.query, self._targets = dataset.encoding, dataset.query, tuple(targets)
        self._whole, self._narrower = self, dict[frozenset[str], Evidence]()
        plain, rng = dataset.with_drift(None), self.rng("drift")

        def fit(runs: Dataset) -> CausalModel:
            return Learner(targets, rng).direct(runs, SCREENING)

        self.dataset = allowing_for_drift(plain, lambda: fit(plain), fit, rng)
        self.redundancy = redundancy_of(self.dataset, targets)
        self.posterior = Posterior(
            self.dataset, targets, self.redundancy, self.rng, lambda rows, name: self.coverage(name).variance(rows)
        )
        # Once for each reading.
        self.noise, self.coverage = cache(self._noise), cache(self._coverage)
        self.mean_over_median, self._expected = cache(self._mean_over_median), cache(self._expectations)

    @property
    def direct(self) -> CausalModel:
        return self.posterior.direct

    @property
    def mediated(self) -> CausalModel:
        return self.posterior.mediated

    @property
    def ensemble(self) -> Ensemble:
        return self.posterior.ensemble

    @property
    def structure(self) -> Structure:
        return self.posterior.structure

    def about(self, targets: Sequence[str]) -> Evidence:
        """As if only these had been asked about, so that no question sways the answer to another."""
        if (key := frozenset(targets)) == frozenset(self._targets):
            return self
        if self._whole is not self:
            return self._whole.about(targets)
        if key not in self._narrower:
            self._narrower[key] = narrower = Evidence(self.dataset, targets)
            narrower._whole = self
            if narrower.redundancy == self.redundancy and not (self.dataset.drift or narrower.dataset.drift):
                narrower.posterior.proposal = self.posterior.proposal
        return self._narrower[key]

    def within(self, space: Space) -> Evidence:
        """The same models, for a question that has constraints of its own."""
        narrowed = copy(self)
        narrowed.dataset = self.dataset.within(space)
        narrowed.encoding = narrowed.dataset.encoding
        return self if narrowed.dataset is self.dataset else narrowed

    def possible_causes(self, reading: str, held: Collection[str] = ()) -> list[str]:
        """The options and context that the user's knowledge leaves a way to the reading, other than through `held`."""
        knowledge, graph = self.query.knowledge, self.structure.admg()
        names = [n for n in (*self.encoding.names, *self.query.context) if n != reading and n not in held]
        names = [name for name in names if name in self.encoding.column or self.dataset.has(name)]
        if not (knowledge.complete or knowledge.never) or reading not in graph.nodes:
            return names
        ancestors = graph.intervened(held).ancestors([reading])
        return [n for n in names if n in ancestors or not (knowledge.complete or (n, reading) in knowledge.never)]

    @cached_property
    def overlap(self) -> Overlap:
        names = [*self.encoding.names, *filter(self.dataset.has, self.query.context)]
        return Overlap(Sample.filled(self.dataset, names, self.dataset.ok), self.encoding.names)

    def _coverage(self, reading: str) -> Coverage:
        """A campaign has no gaps of this kind: it runs the combinations that its answers hang on."""
        if not self.dataset.is_table or reading not in self.structure.order:
            return Coverage(self.dataset, reading)
        causes = self.structure.admg().ancestors([reading])
        return Coverage.of(self.dataset, reading, self.possible_causes(reading), causes)

    def rng(self, use: str) -> np.random.Generator:
        return np.random.default_rng([self.query.entropy, zlib.crc32(use.encode())])

    def _noise(self, reading: str) -> Noise:
        return Noise.of(self.dataset, reading, self.direct)

    def samples(self, reading: str, rng: np.random.Generator) -> list[PosteriorSample]:
        return self.ensemble.samples([reading], POSTERIOR_SAMPLES, rng)

    def counterfactuals(
        self, at: Floats | None, rows: Floats, held: Mapping[str, float], readings: Sequence[str], most_runs: int
    ) -> dict[str, Floats]:
        """Raw readings (samples × rows) that the runs of `at` would have given; without any, the mean run."""
        runs, rng = np.empty(0, np.intp) if at is None else self.dataset.runs_of(at), self.rng("counterfactuals")
        runs = rng.permutation(runs[self.dataset.ok[runs]])[:most_runs]
        samples = (self.posterior.mediated if held else self.ensemble).samples(readings, POSTERIOR_SAMPLES, rng)
        found = counterfactuals(samples, self.dataset, runs, rows, held)
        found = {name: self.coverage(name).shifted(rows, values, rng) for name, values in found.items()}
        for name in readings if self.dataset.is_table and not len(runs) else ():
            scale = self.dataset.scale(name)
            found[name] = scale.raw(scale.scores(found[name]) + self._lifts(name, rows))
        return found

    def is_confounded(self, reading: str) -> bool:
        """Whether a configuration's rows may show their context, or a hidden cause, as much as its settings."""
        if not self.dataset.is_observational:
            return False
        has_context = any(self.direct.confidence.get((name, reading), 0) >= BELIEVED for name in self.query.context)
        if has_context or not (hidden := self.structure.bidirected) or reading not in self.structure.order:
            return has_context
        options = self.encoding.column.keys()
        leading = self.structure.admg().ancestors([reading]) - options
        return any(not options.isdisjoint(edge) and not leading.isdisjoint(edge) for edge in hidden)

    def is_modelled(self, reading: str, row: Floats) -> bool:
        """Whether the model speaks for a configuration of a table that nobody randomized, and not its own rows."""
        is_ample = self.dataset.ended_well[self.dataset.runs_of(row)].sum() >= AMPLE_ROWS
        return self.dataset.is_observational and (not is_ample or self.is_confounded(reading))

    def comparable(self, readings: Sequence[str]) -> Dataset:
        """The runs to choose among. Where they are confounded, each holds its configuration's value."""
        dataset = self.dataset
        if not (confounded := list(filter(self.is_confounded, readings))):
            return dataset
        values = {name: dataset.steady(name) for name in dataset.drift.shifts} if dataset.drift else {}
        values |= {name: self._expected(name) for name in confounded}
        return replace(dataset, readings={**dataset.readings, **values}).with_drift(None)

    def _expectations(self, reading: str) -> Floats:
        """For each run that gave the reading, the model's value of its configuration."""
        rows, places = np.unique(self.dataset.rows, axis=0, return_inverse=True)
        scores = self.ensemble.predict(rows, [reading], draws=4)[reading].mean + self._lifts(reading, rows)
        expected = self.noise(reading).scale.raw(scores)[places.ravel()]
        return np.where(np.isfinite(self.dataset.readings[reading]), expected, np.nan)

    def _mean_over_median(self, reading: str) -> float:
        """A model of logarithms gives the median run, which the noise of a table can leave far below the mean."""
        scale = self.direct.design.scales[reading]
        if not self.dataset.is_table or scale.offset is None or reading not in self.direct.mechanisms:
            return 1.0
        # Duan's estimate, with outliers drawn in so that none lifts every value.
        errors = (self.direct.design.scores(reading) - self.direct.cross_validated(reading)) * scale.spread
        errors = errors[np.isfinite(self.dataset.readings[reading][self.direct.design.runs])]
        middle, reach = np.median(errors), MOST_DEVIATIONS * robust_deviation(errors)
        return float(np.exp(errors.clip(middle - reach, middle + reach)).mean())

    def _lifts(self, reading: str, rows: Floats) -> Floats:
        """From the model's score of each configuration to that of its mean."""
        noise = self.noise(reading)
        lifts = np.full(len(rows), math.log(self.mean_over_median(reading)) / noise.scale.spread)
        for place in () if self.is_confounded(reading) else np.flatnonzero(self.dataset.counts(rows) > 1):
            lifts[place] += noise.unevenness(self.dataset.runs_of(rows[place]))
        return lifts

    def estimate(self, reading: str, row: Floats, *, as_run: bool = False) -> Estimate | None:
        """From the configuration's own runs, else from the model. None for one that was run and never worked.

        The model's figure is for the usual context. `as_run` asks for the runs' own.
        """
        runs, noise = self.dataset.runs_of(row), self.noise(reading)
        if len(noise.usable(fair := self._since_it_won(runs))):
            runs = fair
        if (level := noise.level(runs)) and (as_run or not self.is_modelled(reading, row)):
            value, low, high = noise.scale.raw(np.array([level.centre, *level.bounds()])).tolist()
            count = len(noise.usable(runs)) + int((self.dataset.stalled & ~self.dataset.ok)[runs].sum())
            return Estimate(value=value, interval=(low, high), basis="measured", runs=count)
        if len(runs) and not level:
            return None
        if reading in self.query.objectives and (shared := self.about(list(self.query.objectives))) is not self:
            return shared.estimate(reading, row, as_run=as_run)  # so that every question gives the same figure
        view = self.ensemble.predict(row[None], [reading])[reading]
        value, low, high = noise.scale.raw(
            view.mean + self._lifts(reading, row[None]) + np.array([0, -1, 1]) * NORMAL_95 * np.sqrt(view.variance)
        ).tolist()
        return Estimate(value=value, interval=(low, high), basis="estimated", runs=len(runs))

    def _since_it_won(self, runs: Indices) -> Indices:
        """Luck helped the runs by which a search's winner was chosen. Nobody chose a start, or a stall."""
        dataset = self.dataset
        searches = [question.text for question in self.query.questions if isinstance(question, Optimize)]
        confirming = runs[(dataset.purpose[runs] == CONFIRM) & np.isin(dataset.question[runs], searches)]
        if not len(confirming) or dataset.purpose[runs[0]] == "start" or dataset.stalled[runs].any():
            return runs
        return runs[np.flatnonzero(runs >= confirming[0])]

    def side(self, name: str | None, row: Floats, readings: Sequence[str], *, as_run: bool = False) -> Side:
        estimates = {
            n: self.estimate(n, row, as_run=as_run) for n in dict.fromkeys([*readings, *self.query.objectives])
        }
        found = {reading: estimate for reading, estimate in estimates.items() if estimate is not None}
        return Side(name=name, configuration=self.encoding.config(row), readings=found)


def summary(samples: Floats) -> Estimate:
    low, value, high = np.quantile(samples, [0.025, 0.5, 0.975]).tolist()
    return Estimate(value=value, interval=(low, high), basis="estimated")
