"""Any identified effect, by acting out its derivation on simulated rows.

Identification digs each factor of the effect out of a larger district. Here every such step is a simulation: draw the
district's variables from their fitted conditionals, with all others taken from an unrelated row, and fit the smaller
district's conditionals to what comes out. The last ones are run under the intervention. A variable whose value makes
no difference is thereby averaged over. The interval comes from a Bayesian bootstrap of the whole procedure.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from unicorn.data.arrays import Floats, Indices
from unicorn.data.sample import Columns, Sample
from unicorn.estimation.basis import Basis
from unicorn.estimation.kernels import Kernel, Mean, kernel_of
from unicorn.estimation.regression import Reach
from unicorn.estimation.terms import Contrast, Finding
from unicorn.graph.identification import Descent, Estimand

PASSES = 8  # averaged for the value, so that little is left of the simulation's own noise
REPLICATES = 100
LEAST_SIMULATED = 6000
REPLICATE_ROWS = 8000  # of a larger table; the spread is scaled to the whole


class _Form(NamedTuple):
    basis: Basis
    kernel: Kernel
    reach: Reach


def estimate_general(sample: Sample, contrast: Contrast, estimand: Estimand, rng: np.random.Generator) -> Finding:
    """The value is NaN where no simulated row meets the conditions."""
    simulator, rows = _Simulator(sample, contrast, estimand, rng), len(sample)
    passes = [simulator.run(np.arange(rows), np.ones(rows), watched=not index) for index in range(PASSES)]
    some = min(rows, REPLICATE_ROWS)
    replicates = [
        simulator.run(rng.choice(rows, some, replace=False), rows * rng.dirichlet(np.ones(some)))
        for _ in range(REPLICATES)
    ]
    spare = max(rows - simulator.freedom, 1)  # the bootstrap does not see what the fits used up
    variance = np.var(replicates, ddof=1) * some / spare + np.var(passes, ddof=1) / PASSES
    shares = [
        np.mean(sample.columns[name] == value)
        for arm in contrast.arms
        for name, value in arm.settings.items()
        if sample.is_discrete(name) and value in sample.columns[name]
    ]
    thinnest = rows * float(min(shares, default=1.0)) * simulator.selected
    freedom = 1 / (1 / (REPLICATES - 1) + 1 / max(min(spare, thinnest), 1))
    return Finding(float(np.mean(passes)), math.sqrt(variance), freedom, thinnest, simulator.unsupported)


class _Simulator:
    def __init__(self, sample: Sample, contrast: Contrast, estimand: Estimand, rng: np.random.Generator) -> None:
        self._contrast, self._graph, self._rng = contrast, estimand.graph, rng
        self._held = set(contrast.treatments).intersection(self._graph.nodes)
        moved = self._graph.descendants(self._held)
        self._descents = {name: d for d in estimand.descents for name in d.target if name in moved}
        self._is_last = self._graph.nodes[-1] == contrast.outcome and contrast.outcome not in contrast.observed
        if self._is_last:
            sample = replace(sample, columns={**sample.columns, contrast.outcome: contrast.response(sample.columns)})
        self._sample = sample
        self._forms: dict[tuple[Descent | None, int, str], _Form] = {}
        self.unsupported, self.selected, self.freedom = 0.0, 1.0, 0

    def run(self, rows: Indices, weights: Floats, *, watched: bool = False) -> float:
        """The contrast, as these weighted rows have it. A `watched` run notes how far it strays from them."""
        real = self._sample.taken(rows)
        size = max(LEAST_SIMULATED, min(3 * len(real), 2 * REPLICATE_ROWS), len(real))

        @cache
        def conditional(descent: Descent | None, step: int, name: str) -> Callable[[Columns, Floats], Floats]:
            """Of a variable in one of the descent's districts. Step 0 is the observed one, which needs no descent."""
            source = real if descent is None else simulated(descent, step - 2)
            form = self._form(descent, step, name, source)
            counts = weights if descent is None else np.ones(size)
            draw = form.kernel.fitted(form.basis(source.columns), source.columns[name], counts)

            def drawn(columns: Columns, uniforms: Floats) -> Floats:
                features = form.basis(columns)
                if watched:
                    self.unsupported = max(self.unsupported, form.reach.share_beyond(features))
                return draw(features, uniforms)

            return drawn

        @cache
        def simulated(descent: Descent, step: int) -> Sample:
            columns = self._resampled(real, weights, size)
            last = max(map(self._graph.nodes.index, descent.steps[step + 1]))
            for name in self._in_order(descent.steps[step].intersection(self._graph.nodes[: last + 1])):
                columns[name] = conditional(descent if step else None, step, name)(columns, self._uniforms(size))
            return replace(real, columns=columns)

        # What no treatment reaches keeps its observed distribution. The arms share their random numbers.
        start, total = self._resampled(real, weights, size), 0.0
        uniforms = {name: self._uniforms(size) for name in self._in_order(self._descents)}
        for arm in self._contrast.arms:
            columns = arm.applied(start)
            for name, numbers in uniforms.items():
                step = len(self._descents[name].steps) - 1
                columns[name] = conditional(self._descents[name] if step else None, step, name)(columns, numbers)
            selected = self._contrast.selects(columns)
            response = columns[self._contrast.outcome] if self._is_last else self._contrast.response(columns)
            total += arm.sign * float(response[selected].mean()) if selected.any() else math.nan
            if watched:
                self.selected = min(self.selected, float(selected.mean()))
        return total

    def _form(self, descent: Descent | None, step: int, name: str, source: Sample) -> _Form:
        if (descent, step, name) not in self._forms:
            inputs = self._graph.pillow(name, None if descent is None else descent.steps[step - 1])
            basis = Basis(source, inputs, self._graph.descendants(self._held))
            features, values = basis(source.columns), source.columns[name]
            kernel: Kernel
            if self._is_last and name == self._contrast.outcome:
                kernel = Mean(basis, features, values, is_chance=self._contrast.event is not None)
            else:
                kernel = kernel_of(basis, features, values, is_unordered=name in source.unordered)
            self._forms[descent, step, name] = _Form(basis, kernel, Reach(kernel.regression, features))
            if descent is None:
                self.freedom = max(self.freedom, features.shape[1])
        return self._forms[descent, step, name]

    def _in_order(self, names: Iterable[str]) -> list[str]:
        return sorted(names, key=self._graph.nodes.index)

    def _uniforms(self, size: int) -> Floats:
        """One from each of `size` equal stretches, which is less noisy than independent draws."""
        return (self._rng.permutation(size) + self._rng.random(size)) / size

    def _resampled(self, real: Sample, weights: Floats, size: int) -> dict[str, Floats]:
        ends = np.cumsum(weights)
        return dict(
            real.taken(np.searchsorted(ends[:-1], (np.arange(size) + self._rng.random()) / size * ends[-1])).columns
        )
