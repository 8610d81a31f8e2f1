"""The conclusion of `scale`."""

from __future__ import annotations

from collections.abc import Iterator

from unicorn.report.blocks import Conclusion, Plots, Statements
from unicorn.report.charts import Axis, Chart, Line, Mark, Points, Rule
from unicorn.report.notation import Notation, figure, significant
from unicorn.results import OperatingPoint, Quantity, ScaleAnswer

_LAWS = {"linear": "linear scaling", "amdahl": "Amdahl's law", "usl": "the Universal Scalability Law"}
_MEANINGS = {"sigma": "contention", "kappa": "coherency", "lambda": "the rate of one unit"}
_MOST_POINTS = 2000


def scale_conclusion(answer: ScaleAnswer, notation: Notation) -> Conclusion:
    if answer.supported is None:
        return Conclusion.of(answer, False, f"How {answer.throughput} scales cannot be told from these runs.")
    unit = notation.units.get(answer.throughput)
    coefficients = {
        "σ, contention": _written(answer.sigma),
        "κ, coherency": _written(answer.kappa),
        "λ, the rate of one unit": _written(answer.lambda_, unit),
        f"{answer.load} at the peak": _written(answer.peak_load),
        f"{answer.throughput} at the peak": _written(answer.peak_throughput, unit),
        "limit from contention, λ/σ": _written(answer.limit_throughput, unit),
    }
    blocks = (
        Plots("The fit and its residuals", list(_charts(answer, unit))),
        Statements("The law, with 95% intervals (estimated)", [row for row in coefficients.items() if row[1]]),
        Statements("Predictions", [row for point in answer.predictions for row in _predicted(answer, point, unit)]),
        Statements("Against the baseline", list(_changes(answer))),
        Statements("Goodness of fit", list(_goodness(answer))),
    )
    return Conclusion.of(answer, True, _headline(answer, unit), f"The runs support {_LAWS[answer.supported]}.", *blocks)


def _headline(answer: ScaleAnswer, unit: str | None) -> str:
    if answer.changes:
        worse = " and ".join(_MEANINGS[change.coefficient] for change in answer.changes if change.verdict == "worse")
        return f"{worse.capitalize()} regressed." if worse else "No coefficient is surely worse than the baseline's."
    if answer.supported == "usl" and answer.peak_load and answer.peak_throughput:
        peak = figure(answer.peak_throughput.value, answer.peak_throughput.interval, unit).value
        return f"{answer.throughput} peaks at {peak}, where {answer.load} is {significant(answer.peak_load.value)}."
    if answer.supported != "linear" and answer.limit_throughput:
        limit = figure(answer.limit_throughput.value, answer.limit_throughput.interval, unit).value
        return f"Contention holds {answer.throughput} below {limit}, however high {answer.load} goes."
    return f"{answer.throughput} grows in proportion to {answer.load}, as far as these runs show."


def _written(quantity: Quantity | None, unit: str | None = None) -> str:
    return str(figure(quantity.value, quantity.interval, unit)) if quantity else ""


def _predicted(answer: ScaleAnswer, point: OperatingPoint, unit: str | None) -> Iterator[tuple[str, str]]:
    given: Quantity = getattr(point, point.given)
    subject = f"at {answer.load if point.given == 'load' else point.given} {given.value:g}"
    parts = {
        "load": f"{answer.load} {_written(point.load)}",
        "throughput": f"{answer.throughput} {_written(point.throughput, unit)}",
        "latency": f"latency {_written(point.latency)}",
        "queue_length": f"waiting {_written(point.queue_length)}",
        "efficiency": f"efficiency {_written(point.efficiency)}",
    }
    for place, said in enumerate(said for name, said in parts.items() if name != point.given):
        yield ("" if place else subject + ", extrapolated" * point.extrapolated), said


def _changes(answer: ScaleAnswer) -> Iterator[tuple[str, str]]:
    for change in answer.changes:
        verdict = "within the noise" if change.verdict == "same" else change.verdict
        said = f"was {significant(change.baseline)}; changed by {_written(change.difference)}: {verdict}"
        yield _MEANINGS[change.coefficient], said


def _goodness(answer: ScaleAnswer) -> Iterator[tuple[str, str]]:
    for law in answer.laws:
        yield _LAWS[law.law], f"R² {law.r_squared:.4f}, AIC {law.aic:.1f}, BIC {law.bic:.1f}"
    if answer.correlations:
        yield "correlations", "; ".join(f"{pair} {value:.2f}" for pair, value in answer.correlations.items())


def _charts(answer: ScaleAnswer, unit: str | None) -> Iterator[Chart]:
    points = answer.points[:: len(answer.points) // _MOST_POINTS + 1]
    loads, margins = [point.load for point in points], [point.margin for point in points]

    def measured(name: str, values: list[float]) -> Points:
        ends = ([value + side * margin for value, margin in zip(values, margins, strict=True)] for side in (-1, 1))
        low, high = ends if any(margins) else (None, None)
        return Points(name, loads, values, low, high, tone="ink")

    inside = [point for point in answer.curve if not point.extrapolated]
    beyond = [*inside[-1:], *(point for point in answer.curve if point.extrapolated)]
    marks: list[Mark] = [_line("the law", inside, dashed=False), _line("extrapolated", beyond, dashed=True)]
    marks.append(measured("measured", [point.throughput for point in points]))
    if answer.peak_load and answer.peak_load.value <= answer.curve[-1].load.value:
        marks.append(Rule("peak", x=answer.peak_load.value))
    load = Axis(answer.load, from_zero=True)
    yield Chart(f"{answer.throughput} by {answer.load}", load, Axis(answer.throughput, unit, from_zero=True), marks)
    residuals = (measured("", [point.residual for point in points]), Rule("", y=0.0))
    yield Chart("Residuals", load, Axis("measured − fitted", unit), residuals, "A pattern here means a wrong law.")


def _line(name: str, curve: list[OperatingPoint], *, dashed: bool) -> Line:
    low, high = ([point.throughput.interval[end] for point in curve] for end in (0, 1))
    loads, values = [point.load.value for point in curve], [point.throughput.value for point in curve]
    return Line(name, loads, values, low, high, style="dashed" if dashed else "solid")
