"""From runs to everything that `unicorn scale` says."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from unicorn.lenses.scaling.fitting import FREE, Fit, Noise, Runs, fit_law, fit_runs, outliers_among, widened
from unicorn.lenses.scaling.law import Law
from unicorn.query.sweeps import COEFFICIENTS, LEAST_LOADS
from unicorn.results import CoefficientChange, LawFit, LawName, LoadPoint, OperatingPoint, Quantity, ScaleAnswer

CURVE_POINTS = 48
FURTHEST = 3.0  # the curve goes to the peak, but no further than this many times the highest load
SIGNIFICANCE = 0.05

# For each quantity that may be given, the load at which a law has it.
_LOAD_AT: dict[str, Callable[[Law, float], float]] = {
    "load": lambda _, load: load,
    "latency": Law.load_at_latency,
    "throughput": Law.load_at_throughput,
}


@dataclass(frozen=True)
class Request:
    question: str
    throughput: str
    load: str
    noise: Noise | None = None
    robust: bool = False
    loads: Sequence[float] = ()
    latencies: Sequence[float] = ()
    throughputs: Sequence[float] = ()


def analyse(runs: Runs, request: Request, baseline: Runs | None = None, notes: Sequence[str] = ()) -> ScaleAnswer:
    about: dict[str, Any] = {"question": request.question, "throughput": request.throughput, "load": request.load}
    if (distinct := len(np.unique(runs.loads))) < LEAST_LOADS:
        lack = f"The law needs runs at {LEAST_LOADS} different values of {request.load}, and there are {distinct}."
        return ScaleAnswer(**about, basis="unidentified", caveats=(lack, *notes))
    fit, dropped = _fitted(runs, request)
    fits = _all_laws(fit)
    # Under the wrong kind of noise, a few large errors pass for a bend in the curve.
    supported = _supported(_all_laws(fit.rival) if fit.rival and fit.rival.chance > 0.5 else fits)
    about |= dict(zip(COEFFICIENTS, _coefficients(fit), strict=True))
    peak_load = fit.propagate(Law.peak_load, positive=True)
    goals = {"load": request.loads, "latency": request.latencies, "throughput": request.throughputs}
    asked = [(given, goal, _at(fit, given, goal)) for given in goals for goal in goals[given]]
    unreached = [f"By this law, no load has a {given} of {goal:g}." for given, goal, point in asked if not point]
    return ScaleAnswer(
        **about,
        basis="estimated",
        peak_load=peak_load,
        peak_throughput=peak_load and fit.propagate(lambda law: law.throughput(law.peak_load())),
        optimal_load=fit.propagate(lambda law: 1 / (law.contention or math.nan), positive=True),
        limit_throughput=fit.propagate(lambda law: law.rate / (law.contention or math.nan), positive=True),
        supported=supported,
        noise=fit.sample.noise,
        laws=tuple(_goodness(name, each) for name, each in fits.items()),
        correlations=_correlations(fit),
        points=_points(fit),
        curve=_curve(fit, peak_load),
        predictions=tuple(point for _, _, point in asked if point),
        changes=tuple(_changes(_fitted(baseline, request)[0], fit)) if baseline else (),
        caveats=(*_caveats(fit, supported, request), *unreached, *dropped, *notes),
    )


def _fitted(runs: Runs, request: Request) -> tuple[Fit, list[str]]:
    if not request.robust or not (outliers := outliers_among(runs, request.noise)).any():
        return fit_runs(runs, request.noise), []
    where = ", ".join(f"{load:g}" for load in np.unique(runs.loads[outliers])[:10])
    note = f"Left out as outliers: {outliers.sum()} of {len(outliers)} runs, at {request.load} {where}."
    return fit_runs(runs.only(~outliers), request.noise), [note]


def _all_laws(full: Fit) -> dict[LawName, Fit]:
    return {name: full if name == "usl" else fit_law(full.sample, name) for name in FREE}


def _coefficients(fit: Fit) -> Iterator[Quantity]:
    for place, most in enumerate((1, math.inf, math.inf)):
        found = fit.propagate(itemgetter(place))
        assert found is not None
        yield found.model_copy(update={"interval": (max(found.interval[0], 0), min(found.interval[1], most))})


def _supported(fits: dict[LawName, Fit]) -> LawName:
    """The simplest law that the full one does not beat, by F tests. A coefficient can only be positive, so p halves."""
    full = fits["usl"]
    exact = 1e-14 * float(((full.sample.means * full.sample.weights) ** 2).sum())
    for extra, name in zip((2, 1), fits, strict=False):
        gain = max(fits[name].chi_square - full.chi_square, 0) / extra
        if fdtrc(extra, full.freedom, gain / (full.variance + exact)) / 2 > SIGNIFICANCE:
            return name
    return "usl"


def _goodness(name: LawName, fit: Fit) -> LawFit:
    sample, runs, parameters = fit.sample, int(fit.sample.counts.sum()), sum(FREE[name])
    centred = (sample.means - np.average(sample.means, weights=sample.weights**2)) * sample.weights
    misfit = runs * math.log(max(fit.chi_square, 1e-250) / runs)
    return LawFit(
        law=name,
        coefficients=dict(zip(COEFFICIENTS, fit.law, strict=True)),
        chi_square=fit.chi_square,
        freedom=runs - parameters,
        r_squared=1 - fit.chi_square / (float(centred @ centred) + sample.scatter or 1.0),
        aic=misfit + 2 * parameters,
        bic=misfit + math.log(runs) * parameters,
    )


def _correlations(fit: Fit) -> dict[str, float]:
    errors = np.sqrt(fit.covariance.diagonal())
    pairs = combinations(range(3), 2) if errors.all() else ()
    return {
        f"{COEFFICIENTS[i]}, {COEFFICIENTS[j]}": float(fit.covariance[i, j] / errors[i] / errors[j]) for i, j in pairs
    }


def _points(fit: Fit) -> tuple[LoadPoint, ...]:
    sample = fit.sample
    errors = (math.sqrt(sample.scatter / sample.repeats) if sample.shows_noise else 1.0) / sample.weights
    is_known = sample.shows_noise or sample.noise == "given"
    return tuple(
        LoadPoint(
            load=load,
            throughput=mean,
            stderr=error if is_known else None,
            runs=count,
            residual=mean - fit.law.throughput(load),
            efficiency=mean / (fit.law.rate * load),
        )
        for load, mean, error, count in np.column_stack([sample.loads, sample.means, errors, sample.counts]).tolist()
    )


def _curve(fit: Fit, peak_load: Quantity | None) -> tuple[OperatingPoint, ...]:
    low, high = fit.sample.loads[[0, -1]]
    end = min(max(1.15 * high, 1.3 * peak_load.value if peak_load else 0), FURTHEST * high)
    loads = low + (end - low) * np.linspace(0, 1, CURVE_POINTS) ** 1.5
    return tuple(point for load in loads.tolist() if (point := _at(fit, "load", load)))


def _at(fit: Fit, given: str, goal: float) -> OperatingPoint | None:
    """Where the load depends on the law, its uncertainty is propagated too."""

    def reading(read: Callable[[Law, float], float], positive: bool = True) -> Quantity | None:
        return fit.propagate(lambda law: read(law, _LOAD_AT[given](law, goal)), positive=positive)

    if (load := reading(lambda _, n: n, positive=False)) is None or fit.law.stretch(load.value) <= 0:
        return None
    found = {
        "throughput": reading(Law.throughput),
        "latency": reading(lambda law, n: law.stretch(n) / law.rate),
        "queue_length": reading(lambda law, n: n - n / law.stretch(n), positive=False),
        "efficiency": reading(lambda law, n: 1 / law.stretch(n)),
    }
    is_inside = fit.sample.loads[0] <= load.value <= fit.sample.loads[-1]
    return OperatingPoint.model_validate(found | {"given": given, "load": load, "extrapolated": not is_inside})


def _changes(before: Fit, after: Fit) -> Iterator[CoefficientChange]:
    """A change has to show under each kind of noise that the runs allow."""
    for place, (name, sign) in enumerate(zip(COEFFICIENTS, (1, 1, -1), strict=True)):
        difference, side = _welch(before, after, place)
        rival, rival_side = _welch(before.rival or before, after.rival or after, place)
        yield CoefficientChange(
            coefficient=name,
            baseline=before.law[place],
            difference=widened(difference, rival),
            verdict=("worse" if sign * side > 0 else "better") if side * rival_side > 0 else "same",
        )


def _welch(before: Fit, after: Fit, place: int) -> tuple[Quantity, float]:
    """The change in a coefficient, and its sign if that is sure. The error rate is split among the three."""
    parts = [(fit.covariance[place, place] + 1e-150, fit.freedom) for fit in (before, after)]
    variance, difference = sum(part for part, _ in parts), after.law[place] - before.law[place]
    freedom, error = variance**2 / sum(part**2 / freedom for part, freedom in parts), math.sqrt(variance)
    margin = float(stdtrit(freedom, 0.975)) * error
    is_sure = 2 * stdtr(freedom, -abs(difference) / error) < SIGNIFICANCE / len(COEFFICIENTS)
    change = Quantity(value=difference, stderr=error, interval=(difference - margin, difference + margin))
    return change, math.copysign(1, difference) if is_sure else 0.0


def _caveats(fit: Fit, supported: str, request: Request) -> Iterator[str]:
    sample, peak = fit.sample, fit.law.peak_load()
    if math.isfinite(peak) and supported != "usl":
        yield "The runs do not show that κ is above zero, so there may be no peak at all."
    elif peak > sample.loads[-1]:
        yield f"The peak is extrapolated: the highest {request.load} measured is {sample.loads[-1]:g}."
    if fit.is_misfit:
        yield "The law misses the means by more than their repeats explain. Its intervals are widened to match."
    if fit.freedom < 3:
        yield "So few runs hardly test the law. Measure more loads, or repeat them."
    if any(high > 1.1 * low for low, high in pairwise(sample.means / sample.loads)) and len(sample.loads) < 30:
        yield "Between some loads throughput grows faster than the load, which this law cannot express."
    if fit.rival:
        yield "The runs do not show whether errors grow with the throughput, so the intervals allow for both."
