"""The fitted causal model: posterior draws of one mechanism a node, and interventions through them.

d  draws      m  configurations asked about
Predictions are standard scores (see `Scale`); a `PosteriorSample` gives raw values.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.design import Design
from unicorn.data.encoding import Encoding
from unicorn.model.process import Process
from unicorn.model.total import Total

Mechanism: TypeAlias = Process | Total


class Prediction(NamedTuple):
    """A reading's expected score under interventions: a normal distribution for each draw."""

    means: Floats  # d × m
    variances: Floats  # d × m

    @property
    def mean(self) -> Floats:
        mean: Floats = self.means.mean(axis=0)
        return mean

    @property
    def variance(self) -> Floats:
        variance: Floats = self.variances.mean(axis=0) + self.means.var(axis=0)
        return variance


@dataclass(frozen=True)
class CausalModel:
    encoding: Encoding
    design: Design
    mechanisms: Mapping[str, Sequence[Mechanism]]  # in causal order, with equally many draws each
    censored: Collection[str] = ()  # the readings whose timeouts it has learned from

    @property
    def draws(self) -> int:
        return len(next(iter(self.mechanisms.values())))

    @cached_property
    def confidence(self) -> Mapping[tuple[str, str], float]:
        """For each edge, the share of draws that hold it."""
        edges = Counter((p, child) for child, draws in self.mechanisms.items() for draw in draws for p in draw.parents)
        return {edge: count / self.draws for edge, count in edges.items()}

    def lineage(self, readings: Iterable[str], draw: int) -> dict[str, Mechanism]:
        """One draw's mechanisms for the readings and their ancestors, in causal order."""
        needed, found = set(readings), {}
        for name in reversed(list(self.mechanisms)):
            if name in needed:
                found[name] = self.mechanisms[name][draw]
                needed.update(found[name].parents)
        return dict(reversed(found.items()))

    def features(self, rows: Floats) -> Floats:
        """The options' features, with every reading at its typical value."""
        features = np.zeros((len(rows), self.design.features.shape[1]), order="F")
        features[:, : self.encoding.width] = self.encoding.features(rows)
        return features

    def predict(self, rows: Floats, readings: Sequence[str], draws: int | None = None) -> dict[str, Prediction]:
        """Set the options, and carry means and variances down the graph. `draws` takes fewer, for speed."""
        chosen = np.linspace(self.draws - 1, 0, min(draws or self.draws, self.draws)).astype(int)
        features = self.features(rows)
        feature_variances = np.zeros_like(features)
        predictions = {name: Prediction(*np.empty((2, len(chosen), len(rows)))) for name in readings}
        for index, draw in enumerate(chosen):
            for name, mechanism in self.lineage(readings, draw).items():
                column = self.design.blocks[name].start
                mediated = any(parent in self.mechanisms for parent in mechanism.parents)
                features[:, column], feature_variances[:, column] = mechanism.moments(
                    features, feature_variances if mediated else None
                )
                if name in predictions:
                    predictions[name].means[index] = features[:, column]
                    predictions[name].variances[index] = feature_variances[:, column]
        return predictions

    def covariance(self, rows: Floats, reading: str) -> Floats:
        """Of the reading's expected scores at the rows (m × m), within draws and between them. For a direct model."""
        features = self.features(rows)
        processes = [mechanism for mechanism in self.mechanisms[reading] if isinstance(mechanism, Process)]
        within = np.mean([process.posterior_covariance(features) for process in processes], axis=0)
        covariance: Floats = within + np.cov([process.mean(features) for process in processes], rowvar=False, bias=True)
        return covariance

    def noise_variance(self, reading: str) -> float:
        """Of one run's score around its configuration's mean, with the noise that the events pass on."""
        features, variances = self.design.features[-32:], []
        for draw in range(0, self.draws, max(self.draws // 8, 1)):
            feature_variances = np.zeros_like(features)
            for name, mechanism in self.lineage([reading], draw).items():
                passed_on = mechanism.moments(features, feature_variances)[1] - mechanism.moments(features)[1]
                feature_variances[:, self.design.blocks[name].start] = passed_on + mechanism.noise_variance
            variances.append(feature_variances[:, self.design.blocks[reading].start].mean())
        return float(np.median(variances))

    def cross_validated(self, reading: str) -> Floats:
        """Each run's score, predicted from its options and context by a model of the other runs."""
        features, predictions = self.design.features.copy(), []
        for draw in range(0, self.draws, max(self.draws // 16, 1)):
            for name, mechanism in self.lineage([reading], draw).items():
                features[:, self.design.blocks[name].start] = mechanism.mean_left_out(features)
            predictions.append(features[:, self.design.blocks[reading].start].copy())
        mean: Floats = np.mean(predictions, axis=0)
        return mean

    def left_out_error(self, reading: str) -> float:
        """The mean squared error of `cross_validated`."""
        return float(np.mean((self.cross_validated(reading) - self.design.scores(reading)) ** 2))

    def support(self, reading: str) -> Counter[str]:
        """For each variable, the number of draws in which it is a cause of the reading."""
        lineages = (self.lineage([reading], draw).values() for draw in range(self.draws))
        return Counter(cause for lineage in lineages for cause in {name for own in lineage for name in own.parents})

    def samples(self, readings: Sequence[str], count: int, rng: np.random.Generator) -> list[PosteriorSample]:
        return [PosteriorSample(self, readings, index % self.draws, rng) for index in range(count)]


@dataclass(frozen=True)
class Ensemble:
    """The posterior as a mixture: the model through events, and the one that skips them."""

    members: Sequence[CausalModel]
    # For rows and a reading: the variance that no member allows for, since no run was like them.
    unseen_variance: Callable[[Floats, str], Floats | float] = lambda rows, reading: 0.0
    _weights: dict[str, Floats] = field(default_factory=dict)

    @property
    def design(self) -> Design:
        return self.members[0].design

    def weights(self, reading: str) -> Floats:
        """More for the member that predicts left-out runs better, and none for one that has not seen the timeouts."""
        if reading not in self._weights:
            merits = np.array([reading in member.censored for member in self.members], float)
            if not merits.any():
                errors = [member.left_out_error(reading) if len(merits) > 1 else 1.0 for member in self.members]
                merits = (np.array(errors) + 1e-12) ** -3
            self._weights[reading] = merits / merits.sum()
        return self._weights[reading]

    def predict(self, rows: Floats, readings: Sequence[str], draws: int | None = None) -> dict[str, Prediction]:
        views, pooled = [member.predict(rows, readings, draws) for member in self.members], {}
        for name in readings:
            means, variances = np.array([[view[name].mean, view[name].variance] for view in views]).swapaxes(0, 1)
            mean = self.weights(name) @ means
            variance = self.weights(name) @ (variances + (means - mean) ** 2) + self.unseen_variance(rows, name)
            pooled[name] = Prediction(mean[None], variance[None])
        return pooled

    def samples(self, readings: Sequence[str], count: int, rng: np.random.Generator) -> list[PosteriorSample]:
        censored = [name for name in readings if name in self.members[0].censored]
        counts = np.round(count * self.weights([*censored, *readings][0])).astype(int).tolist()
        return [s for member, own in zip(self.members, counts, strict=True) for s in member.samples(readings, own, rng)]

    def support(self, reading: str) -> Counter[str]:
        """For each variable, the probability that it is a cause of the reading."""
        support = Counter[str]()
        for member, weight in zip(self.members, self.weights(reading).tolist(), strict=True):
            support.update({name: weight * count / member.draws for name, count in member.support(reading).items()})
        return support


Predictor: TypeAlias = CausalModel | Ensemble


class PosteriorSample:
    """One function for each mechanism, sampled from the posterior. An answer's interval is its spread over many."""

    def __init__(self, model: CausalModel, readings: Sequence[str], draw: int, rng: np.random.Generator) -> None:
        self.model, self._readings, self.mechanisms = model, readings, model.lineage(readings, draw)
        self._functions = {name: mechanism.sample(rng) for name, mechanism in self.mechanisms.items()}
        self.causes = frozenset(parent for mechanism in self.mechanisms.values() for parent in mechanism.parents)

    def __call__(self, options: Floats) -> Floats:
        """The first reading's raw value in a typical run, from the options' features."""
        features, width = np.zeros((len(options), self.model.design.features.shape[1])), self.model.encoding.width
        features[:, :width] = options[:, :width]
        return self.run(features, {}, {})[self._readings[0]]

    def run(self, features: Floats, held: Mapping[str, float], noise: Mapping[str, Floats]) -> dict[str, Floats]:
        """Raw readings, with those in `held` set by force. The readings' columns of `features` are overwritten."""
        blocks, scales = self.model.design.blocks, self.model.design.scales
        for name, value in held.items():
            features[:, blocks[name].start] = scales[name].score(value)
        for name, function in self._functions.items():
            if name not in held:
                features[:, blocks[name].start] = function(features) + noise.get(name, 0.0)
        return {name: scales[name].raw(features[:, blocks[name].start]) for name in self._readings}

    def by_last_step(self, features: Floats, rng: np.random.Generator) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """Raw readings; and how much of the first one's change from the first row comes through each of its parents.

        The parents change one after another, in a random order and in its reverse.
        """
        values, name, design = self.run(features, {}, {}), self._readings[0], self.model.design
        parents = [
            self.mechanisms[name].parents[place] for place in rng.permutation(len(self.mechanisms[name].parents))
        ]
        steps: dict[str, Floats] = {parent: np.zeros(len(features)) for parent in parents}
        for order in (parents, parents[::-1]):
            mixed, before = np.tile(features[0], (len(features), 1)), values[name][:1]
            for parent in order:
                mixed[:, design.blocks[parent]] = features[:, design.blocks[parent]]
                after = design.scales[name].raw(self._functions[name](mixed))
                steps[parent], before = steps[parent] + (after - before) / 2, after
        return values, steps

    def noise_in(self, runs: Floats) -> dict[str, Floats]:
        """What each mechanism leaves unexplained in the features of real runs."""
        blocks = self.model.design.blocks
        return {name: runs[:, blocks[name].start] - function(runs) for name, function in self._functions.items()}
