"""k6's summary, from `--summary-export` or from `handleSummary`. A row is one whole test."""

from __future__ import annotations

import math
import re
from typing import Any

from pydantic import BaseModel

from unicorn.data.tables.files import Format, TableFile
from unicorn.data.tables.formats.results import Reading, Result, table_of_results
from unicorn.data.tables.table import Roles, Table
from unicorn.errors import InputError
from unicorn.io.quantities import read_number
from unicorn.query.questions import Direction

# `--summary-export` does not say what a metric holds, so only k6's own are known to be times.
_TIMES = re.compile(r"http_req_(?!failed)\w+|(?:iteration|group|grpc_req|ws_session)_duration|ws_connecting")
_LATENCIES = ("http_req_duration", "grpc_req_duration", "iteration_duration")  # the first that the test has
_SHARES = {"http_req_failed": "passes", "checks": "fails"}  # each with the count of what went wrong


class _Summary(BaseModel):
    metrics: dict[str, dict[str, Any]]


def _read(file: TableFile) -> Table | None:
    if not isinstance(file.document, dict) or not isinstance(metrics := file.document.get("metrics"), dict):
        return None
    if "root_group" not in file.document and not any(isinstance(metrics.get(name), dict) for name in _LATENCIES):
        return None
    results = [_result(number, _Summary.model_validate(one)) for number, one in enumerate(file.documents(), 1)]
    names = dict.fromkeys(name for result in results for name in result.readings)
    latencies = [
        [name for name in (f"{metric}.{figure}" for figure in ("avg", "p95", "med", "p99", "p90")) if name in names]
        for metric in _LATENCIES
    ]
    if not (figures := next(filter(None, latencies), [])[:2]):
        raise InputError(f"{file.path} is a summary of a k6 test in which no request or iteration ended.")
    rate = "http_reqs.rate" if "http_reqs.rate" in names else "iterations.rate"
    gated: dict[str, Direction] = dict.fromkeys(figures, "minimize")
    gated |= {rate: "maximize", "http_req_failed.rate": "minimize", "checks_failed.rate": "minimize"}
    # The parts of a request's time may explain it. Its other figures, and those of its tags, restate it.
    parts = [name for name in names if re.fullmatch(r"http_req_(?:sending|waiting|receiving)\.avg", name)]
    return table_of_results(
        file.path, results, Roles({figures[0]: "minimize"}, gated=gated, asides=names.keys() - parts)
    )


def _result(number: int, summary: _Summary) -> Result:
    readings, settings = {}, {}
    for metric, fields in summary.metrics.items():
        values = fields["values"] if isinstance(fields.get("values"), dict) else fields
        figures = {key: float(n) for key, value in values.items() if (n := read_number(str(value))) is not None}
        base = metric.partition("{")[0]
        unit = "ms" if fields.get("contains") == "time" or _TIMES.fullmatch(base) else ""
        if metric == "vus_max" and "min" in figures:  # more may be started as the system slows down
            settings["vus"] = f"{figures['min']:.0f}"
        elif metric in _SHARES and 0 < (count := figures.get("passes", 0) + figures.get("fails", 0)) < math.inf:
            name, share = f"{metric.removesuffix('_failed')}_failed.rate", figures.get(_SHARES[metric], 0) / count
            readings[name] = Reading.mean(share, "", math.sqrt(abs(share * (1 - share))), int(count))
        else:
            for key, value in figures.items():
                figure = "rate" if key == "value" and "passes" in figures else re.sub(r"[()]", "", key)
                readings[f"{metric}.{figure}"] = Reading(value, "" if key == "count" else unit)
    return Result(f"summary {number}", settings, {}, readings)


FORMAT = Format("k6", _read)
