"""JMH's JSON, with one row a fork, and its CSV, with one row a benchmark."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, BeforeValidator, TypeAdapter
from scipy.special import stdtrit

from unicorn.data.tables.files import Format, TableFile
from unicorn.data.tables.formats.results import (
    MEANS_ONLY,
    Reading,
    Result,
    exported_parameters,
    table_of_results,
    text_rows,
)
from unicorn.data.tables.table import Roles, Table
from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.io.units import Quantity, scaled
from unicorn.query.questions import Direction

_Mode = Literal["thrpt", "avgt", "sample", "ss"]
_MODES = get_args(_Mode)
_ALLOCATED = "gc.alloc.rate.norm"
_GATED: Mapping[str, Direction] = {"time": "minimize", "throughput": "maximize", _ALLOCATED: "minimize"}
_RESTATED = re.compile(r"(?:.*\.)?p[01]\.\d+|gc\.alloc\.rate")  # percentiles of the score, and a rate that it sets
_ERROR = re.compile(r"score error \(99[.,]9 ?%\)")
_ERROR_QUANTILE = 0.9995  # the error is half of a 99.9% interval
_USUAL_FORKS = 5
_ONE_FORK = "Where a benchmark had one fork, its iterations are the runs. They do not show how much two JVMs differ."


class _Metric(BaseModel):
    score: float
    scoreError: float = math.nan
    scoreUnit: Annotated[str, BeforeValidator(lambda text: str(text).strip())]
    rawData: list[list[float]] = []  # by fork and iteration
    rawDataHistogram: list[list[list[tuple[float, float]]]] = []  # then each time, with its count

    @property
    def forks(self) -> list[list[float]]:
        return self.rawData or [[_histogram_mean(bins) for bins in fork] for fork in self.rawDataHistogram]


class _Benchmark(BaseModel):
    benchmark: str
    mode: Annotated[_Mode, BeforeValidator(lambda text: str(text).strip().lower())]
    jdkVersion: str = ""
    threads: int = 1
    forks: int = 1
    measurementIterations: int = 1
    params: dict[str, str | int | float | bool] = {}
    primaryMetric: _Metric
    secondaryMetrics: dict[str, _Metric] = {}


def _read(file: TableFile) -> Table | None:
    first = file.document[0] if isinstance(file.document, list) and file.document else file.document
    if not isinstance(first, dict) or "primaryMetric" not in first:
        return None
    entries = [entry for one in file.documents() for entry in (one if isinstance(one, list) else [one])]
    benchmarks = TypeAdapter(list[_Benchmark]).validate_python(entries)
    forks = {sum(map(bool, benchmark.primaryMetric.forks)) for benchmark in benchmarks}
    notes = [note for count, note in enumerate((MEANS_ONLY, _ONE_FORK)) if count in forks]
    results = [result for benchmark in benchmarks for result in _results(benchmark)]
    return _table(file.path, results, notes, in_order=0 not in forks)


def _results(benchmark: _Benchmark) -> Iterator[Result]:
    """A fork's iterations share one JVM's compiled code and heap, so only forks are independent of each other."""
    metrics = {"score": benchmark.primaryMetric} | {_secondary(k): v for k, v in benchmark.secondaryMetrics.items()}
    settings = {"benchmark": benchmark.benchmark.strip(), "mode": benchmark.mode, "threads": str(benchmark.threads)}
    parameters = {name: str(value) for name, value in benchmark.params.items()}
    labels = {"jdk_version": benchmark.jdkVersion} if benchmark.jdkVersion else {}
    raw = {name: metric.forks for name, metric in metrics.items()}
    forks = [fork for fork, scores in enumerate(raw["score"]) if scores]
    if not forks:  # -Djmh.json.rawData=false
        samples = max(benchmark.forks, 1) * benchmark.measurementIterations
        means = {
            name: _mean(m.score, m.scoreUnit, m.scoreError, samples, benchmark.mode) for name, m in metrics.items()
        }
        yield Result(benchmark.benchmark, settings, parameters, means, labels=labels)
    for fork in forks:
        count = len(raw["score"][fork])
        for iteration in range(count if len(forks) == 1 else 1):
            readings = {}
            for name, own in raw.items():
                if scores := own[fork] if fork < len(own) else []:
                    is_own = len(forks) == 1 and len(scores) == count
                    score = scores[iteration] if is_own else sum(scores) / len(scores)
                    readings[name] = Reading(score, metrics[name].scoreUnit)
            yield Result(f"{benchmark.benchmark}, fork {fork + 1}", settings, parameters, readings, labels=labels)


def _from_cells(table: Table) -> Table | None:
    names, own = [name.lower() for name in table.names], ("benchmark", "mode", "threads", "samples", "score", "unit")
    error = next(filter(_ERROR.fullmatch, names), None)
    if error is None or not set(names) >= set(own):
        return None
    if "," in error:  # the header is written in the same locale as the numbers
        table = replace(table, marks=(",", "."), is_mark_known=True)
    columns = {name: names.index(name) for name in (*own, error)}
    scores, samples, errors = (table.measurements(columns[name]).tolist() for name in ("score", "samples", error))
    rows, (parameters, notes) = text_rows(table, columns), exported_parameters(table, "param:", columns.values())
    results: list[Result] = []
    latest: dict[str, Result] = {}
    # A secondary metric follows its benchmark, unless the rows were sorted.
    for row, cells in sorted(enumerate(rows), key=lambda numbered: ":" in numbered[1].get("benchmark", "")):
        name, colon, label = cells.get("benchmark", "").partition(":")
        if (mode := cells.get("mode", "").lower()) not in _MODES:
            raise InputError(f"{table.describe(columns['mode'], row)}, and JMH's modes are {', '.join(_MODES)}.")
        settings = {"benchmark": name, "mode": mode, "threads": cells.get("threads", "1")}
        key = str((settings, parameters[row]))
        if not colon:
            latest[key] = Result(f"result {row + 1}", settings, parameters[row], {})
            results.append(latest[key])
        elif key not in latest:
            raise InputError(f"{table.describe(columns['benchmark'], row)}, but {quoted(name)} itself has no row.")
        mean = _mean(scores[row], cells.get("unit", ""), errors[row], samples[row], mode)
        latest[key].readings[_secondary(label) if colon else "score"] = mean
    return _table(table.path, results, [*notes, f"{MEANS_ONLY} -rf json keeps them."], in_order=False)


def _table(path: Path, results: Sequence[Result], notes: Sequence[str], *, in_order: bool) -> Table:
    """A query needs one objective for all rows, so where modes differ in direction `score` is a time throughout.

    `compare` needs names that do not depend on the file's other modes, so it judges `time` and `throughput`.
    """
    timed = next((one.readings["score"].unit for one in results if one.settings["mode"] != "thrpt"), None)
    for result in results:
        readings, kind = result.readings, "throughput" if result.settings["mode"] == "thrpt" else "time"
        score = readings[kind] = readings["score"]
        if timed and kind == "throughput":
            rate, threads = scaled(Quantity(score.number, score.unit), "ops/s"), result.settings["threads"]
            time_s = int(threads) / rate if rate and threads.isdecimal() else math.nan
            readings["score"] = Reading(scaled(Quantity(time_s, "s"), timed) or math.nan, timed, score.spread)
        if (allocated := readings.get(_ALLOCATED)) and math.isfinite(allocated.number):
            readings[_ALLOCATED] = allocated._replace(number=round(allocated.number))  # the fraction is JMH's own
    names = {name for result in results for name in result.readings}
    if timed and "throughput" in names:
        notes = [*notes, "The modes differ, so `score` gives a throughput as the time that a thread takes for one."]
    asides = {"score", "time", "throughput", *filter(_RESTATED.fullmatch, names)}
    roles = Roles({"score": "minimize" if timed else "maximize"}, in_order=in_order, gated=_GATED, asides=asides)
    return table_of_results(path, results, roles, notes)


def _secondary(label: str) -> str:
    """Older versions write a dot before the name, as in `·gc.count`."""
    name = label.replace("·", ".").strip(". ")
    return f"secondary_{name}" if name.lower() in ("score", "time", "throughput", "mode", "threads") else name


def _mean(score: float, unit: str, error: float, samples: float, mode: str) -> Reading:
    """The samples come from an unknown number of forks, so they count for no more runs than JMH has by default.

    In the sample mode they are single calls, whose spread says nothing of that between runs.
    """
    if mode == "sample" or not samples >= 2:
        return Reading(score, unit)
    deviation = error * math.sqrt(samples) / float(stdtrit(samples - 1, _ERROR_QUANTILE))
    return Reading.mean(score, unit, deviation, min(int(samples), _USUAL_FORKS))


def _histogram_mean(bins: Sequence[tuple[float, float]]) -> float:
    counts = [count for _, count in bins]
    return fmean([time for time, _ in bins], counts) if sum(counts) > 0 else math.nan


FORMAT = Format("JMH", _read, _from_cells)
