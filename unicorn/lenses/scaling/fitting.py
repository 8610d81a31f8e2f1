"""A law fitted to runs by weighted least squares, with its full covariance, and the load that would narrow it most."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit, fdtrc, stdtrit

from unicorn.data.arrays import Floats, Mask
from unicorn.lenses.scaling.law import Law
from unicorn.query.sweeps import LEAST_LOADS
from unicorn.results import LawName, Quantity

Noise: TypeAlias = Literal["constant", "proportional"]

FREE: dict[LawName, tuple[bool, bool, bool]] = {
    "linear": (False, False, True),
    "amdahl": (True, False, True),
    "usl": (True, True, True),
}
LEAST_FREEDOM = 4  # of the repeats, before they are asked about the noise
MISFIT = 0.01  # the significance at which the means stray further than their repeats explain
NEGLIGIBLE = 1e-5  # a coefficient's part in the latency at the highest load
PRIOR_ODDS = 2.0  # that noise is proportional and not constant, as it is in most benchmarks
RULED_OUT = 0.05  # the chance below which a kind of noise is left out
REWEIGHTINGS = 2
MAD_TO_DEVIATION = 1.4826
SUSPECT = 2.5  # robust standard deviations
FIRST_LOADS = 6  # more than the law needs, so that a misfit can show
LEAST_RUNS = 12
SETTLED = 0.005  # the widest relative standard error of the curve


@dataclass(frozen=True)
class Runs:
    loads: Floats
    throughputs: Floats
    deviations: Floats | None = None  # where a column gives them

    def only(self, kept: Mask) -> Runs:
        return Runs(
            self.loads[kept], self.throughputs[kept], None if self.deviations is None else self.deviations[kept]
        )


@dataclass(frozen=True)
class Sample:
    """The runs with repeats aggregated and weighed by their noise: one entry a load."""

    loads: Floats
    means: Floats
    counts: Floats
    weights: Floats  # one over each mean's standard error, up to a common factor
    scatter: float  # the weighted squares of runs about their load's mean
    noise: Noise | Literal["given"]

    @property
    def repeats(self) -> int:
        return int(self.counts.sum()) - len(self.loads)

    @property
    def shows_noise(self) -> bool:
        """A few loads that coincide by chance, as in a production log, do not."""
        return self.repeats >= max(LEAST_FREEDOM, len(self.loads) / 2)

    @classmethod
    def of(cls, runs: Runs, noise: Noise | None, law: Law | None = None) -> Sample:
        """With no `noise` given, the repeats choose it. Each load's own variance would be too rough a weight.

        Proportional noise is a part of the `law`'s throughput or, before there is one, of the mean.
        """
        loads, group, counts = np.unique(runs.loads, return_inverse=True, return_counts=True)

        def weighed(deviations: Floats, kind: Noise | Literal["given"]) -> Sample:
            precisions = np.bincount(group, deviations**-2.0)
            means = np.bincount(group, runs.throughputs / deviations**2) / precisions
            scatter = float((((runs.throughputs - means[group]) / deviations) ** 2).sum())
            return cls(loads, means, counts.astype(float), np.sqrt(precisions), scatter, kind)

        if runs.deviations is not None:
            return weighed(runs.deviations, "given")
        constant = weighed(np.ones(len(group)), "constant")
        proportional = weighed((np.abs(law.throughput(loads)) if law else constant.means)[group], "proportional")
        if noise is None and constant.shows_noise and constant.scatter > 0:
            typical_mean = np.exp(np.average(np.log(constant.means), weights=counts - 1))
            noise = "proportional" if proportional.scatter * typical_mean**2 < constant.scatter else "constant"
        return proportional if noise == "proportional" else constant


@dataclass(frozen=True)
class Fit:
    sample: Sample
    law: Law
    covariance: Floats  # of σ, κ and λ
    chi_square: float  # of every run
    variance: float  # of a mean with a weight of 1
    freedom: int
    is_misfit: bool
    rival: Fit | None = None  # under another kind of noise, which the runs do not rule out
    chance: float = 1.0  # of a rival

    def errors_at(self, loads: Floats) -> Floats:
        """The standard error of the fitted throughput."""
        gradient = self.law.gradient(loads)
        errors: Floats = np.sqrt(np.maximum(((gradient @ self.covariance) * gradient).sum(axis=1), 0))
        return errors

    def propagate(self, function: Callable[[Law], float], *, positive: bool = False) -> Quantity | None:
        """By the delta method; for a `positive` quantity on the log scale. None where the function gives NaN."""
        if not math.isfinite(value := function(self.law)):
            return None
        steps = np.diag(1e-6 * np.where(np.array(self.law) > 0, self.law, np.sqrt(self.covariance.diagonal())) + 1e-300)
        gradient = np.array([(function(Law(*(self.law + step))) - value) / step.sum() for step in steps])
        if not np.isfinite(gradient).all():
            return None
        error = math.sqrt(max(float(gradient @ self.covariance @ gradient), 0))
        # A rival's interval is shorter, since its misses count only by its chance.
        margin = float(stdtrit(self.freedom, 1 - 0.025 / self.chance)) * error
        factor = math.exp(min(margin / value, 30)) if positive and value > 0 else None
        ends = (value / factor, value * factor) if factor else (value - margin, value + margin)
        rival = self.rival.propagate(function, positive=positive) if self.rival else None
        return widened(Quantity(value=value, stderr=error, interval=ends), rival)


def widened(quantity: Quantity, rival: Quantity | None) -> Quantity:
    """With an interval that holds the rival's too."""
    ends = (*quantity.interval, *(rival.interval if rival else ()))
    return quantity.model_copy(update={"interval": (min(ends), max(ends))})


def fit_runs(runs: Runs, noise: Noise | None) -> Fit:
    """The full law. With no `noise` given, the repeats choose it or, failing them, the residuals."""
    fit = fit_law(sample := Sample.of(runs, noise))
    if sample.noise == "proportional":
        return _reweighted(runs, fit)
    if noise or sample.noise == "given" or (sample.shows_noise and sample.scatter):
        return fit
    rival = _reweighted(runs, fit)
    chance = float(expit(math.log(PRIOR_ODDS) + _log_likelihood(rival) - _log_likelihood(fit)))
    if chance > 1 - RULED_OUT:
        return rival
    return replace(fit, rival=replace(rival, chance=chance)) if chance > RULED_OUT else fit


def _reweighted(runs: Runs, fit: Fit) -> Fit:
    """For proportional noise. Weights from the runs themselves would favour those that came out low."""
    for _ in range(REWEIGHTINGS):
        fit = fit_law(Sample.of(runs, "proportional", fit.law))
    return fit


def _log_likelihood(fit: Fit) -> float:
    """Of the weights, with the coefficients and the size of the noise integrated out (restricted likelihood)."""
    sample = fit.sample
    jacobian = fit.law.gradient(sample.loads) * sample.weights[:, None]
    volume = np.linalg.slogdet(jacobian.T @ jacobian).logabsdet / 2
    precision = sample.counts @ np.log(sample.weights / np.sqrt(sample.counts))
    return float(precision - volume - (sample.counts.sum() - 3) / 2 * math.log(max(fit.chi_square, 1e-250)))


def fit_law(sample: Sample, name: LawName = "usl") -> Fit:
    free, law = np.array(FREE[name]), _least_squares(sample.loads, sample.means, sample.weights, name)
    lack = float((((law.throughput(sample.loads) - sample.means) * sample.weights) ** 2).sum())
    spare, repeats, scatter = len(sample.loads) - int(free.sum()), sample.repeats, sample.scatter
    is_misfit = bool(
        sample.shows_noise and spare and fdtrc(spare, repeats, lack * repeats / spare / max(scatter, 1e-300)) < MISFIT
    )
    # More repeats cannot narrow a law that does not pass through their means.
    variance, freedom = (lack / spare, spare) if is_misfit else ((lack + scatter) / (spare + repeats), spare + repeats)
    # lmfit gives no error for a coefficient at its bound, and κ = 0 is common.
    jacobian = law.gradient(sample.loads)[:, free] * sample.weights[:, None]
    lengths = np.linalg.norm(jacobian, axis=0)
    covariance, inverse = np.zeros((3, 3)), np.linalg.pinv(jacobian / lengths) / lengths[:, None]
    covariance[np.ix_(free, free)] = variance * inverse @ inverse.T
    return Fit(sample, law, covariance, lack + scatter, variance, freedom, is_misfit)


def next_load(runs: Runs, offered: Floats) -> float | None:
    """None once the curve is settled. `offered` is sorted."""
    distances = np.abs(np.log(offered[:, None] / np.geomspace(offered[0], offered[-1], FIRST_LOADS)))
    spread, fresh = offered[distances.argmin(axis=0)], ~np.isin(offered, runs.loads)
    wanted = offered if len(offered) <= FIRST_LOADS else spread[[0, -1, 3, 4, 2, 1]]
    if len(untried := wanted[~np.isin(wanted, runs.loads)]):
        return float(untried[0])
    if len(np.unique(runs.loads)) < LEAST_LOADS:
        return float(offered[fresh][fresh.sum() // 2]) if fresh.any() else None
    fit = fit_runs(runs, "proportional")
    errors = fit.errors_at(offered) / fit.law.throughput(offered)
    if len(runs.loads) >= LEAST_RUNS and errors.max() < SETTLED:
        return None
    # A run where the curve is least sure shrinks the coefficients' covariance most: a D-optimal design.
    # Where the law misfits, its standard errors are wrong, and new loads say more.
    return float(offered[np.argmax(errors * fresh if fit.is_misfit and fresh.any() else errors)])


def outliers_among(runs: Runs, noise: Noise | None) -> Mask:
    """A robust fit names suspects. One is an outlier if the law of the other runs surely excludes it."""
    loads, measured = runs.loads, runs.throughputs
    deviations = np.ones(len(loads)) if runs.deviations is None else runs.deviations
    law = _starting_law(loads, measured, "usl")
    for _ in range(5):
        if runs.deviations is None and noise != "constant":
            deviations = law.throughput(loads)
        residuals = np.abs(measured - law.throughput(loads)) / deviations
        spread = MAD_TO_DEVIATION * float(np.median(residuals)) + 1e-9 * float((measured / deviations).max())
        law = _least_squares(loads, measured, 1 / (deviations * spread), "usl", start=law)
    suspects = residuals > SUSPECT * spread
    if len(np.unique(loads[~suspects])) <= LEAST_LOADS:
        return np.zeros(len(loads), bool)
    fit = fit_law(Sample.of(Runs(loads, measured, deviations).only(~suspects), None))
    errors = np.sqrt(fit.variance * deviations**2 + fit.errors_at(loads) ** 2)
    limit = float(stdtrit(fit.freedom, 1 - 0.005 / len(loads)))
    outliers: Mask = suspects & (np.abs(measured - fit.law.throughput(loads)) > limit * errors)
    return outliers


def _least_squares(loads: Floats, means: Floats, weights: Floats, name: LawName, start: Law | None = None) -> Law:
    """From a `start`, the loss is Cauchy's, for which the weights must be one over the deviations."""
    import lmfit  # slow to import, and few queries need it

    loss, typical = ("cauchy", 1.0) if start else ("linear", float(np.mean(means * weights)))
    start, top = start or _starting_law(loads, means, name), max(float(loads.max()), 2.0)
    # Each parameter is of order 1, or the solver stops before κ has moved.
    units = np.array([1 / top, 1 / top**2, start.rate])
    parameters = lmfit.Parameters()
    for key, value, is_free, most in zip(Law._fields, start / units, FREE[name], (top, np.inf, np.inf), strict=True):
        parameters.add(key, value=min(max(value, 1e-4), most * 0.999) if is_free else 0, vary=is_free, min=0, max=most)

    def law_of(found: lmfit.Parameters) -> Law:
        return Law(*(np.array([parameter.value for parameter in found.values()]) * units).tolist())

    def residuals(found: lmfit.Parameters) -> Floats:
        return (law_of(found).throughput(loads) - means) * weights / typical

    solved = lmfit.Minimizer(residuals, parameters, nan_policy="propagate", calc_covar=False)
    with np.errstate(all="ignore"):
        law = law_of(solved.least_squares(loss=loss, xtol=1e-13, ftol=1e-13, gtol=1e-14).params)
    contention, coherency = np.where(law[:2] < NEGLIGIBLE * units[:2], 0.0, law[:2]).tolist()
    return Law(contention, coherency, law.rate)


def _starting_law(loads: Floats, means: Floats, name: LawName) -> Law:
    """N / X is linear in 1 / λ, σ / λ and κ / λ."""
    latencies, free = loads / means, FREE[name]
    terms = np.column_stack([np.ones(len(loads)), (loads - 1) * free[0], loads * (loads - 1) * free[1]])
    base, contention, coherency = nnls(terms / latencies[:, None], np.ones(len(loads)))[0]
    base = base or float(latencies.min())
    return Law(min(contention / base, 0.99), coherency / base, 1 / base)
