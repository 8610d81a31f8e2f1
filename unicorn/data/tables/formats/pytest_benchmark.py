"""pytest-benchmark's JSON, with one row a round or, where the file has no `data`, a benchmark."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import ijson
import numpy as np
from pydantic import BaseModel, Field

from unicorn.data.tables import limits
from unicorn.data.tables.files import Format, TableFile
from unicorn.data.tables.formats.results import MEANS_ONLY, Entry, Reading, Result, entries, table_of_results
from unicorn.data.tables.table import Roles, Table
from unicorn.errors import InputError

MOST_ROWS = 100  # a benchmark; a quick function has 100,000 rounds, which would drown out the others'
_LONGEST_VALUE = 60  # characters; a longer parameter is input, and the test's id names it better
_REPEAT = "__pytest_repeat_step_number"  # pytest-repeat's

_FACTS = {
    "date": "datetime",
    "commit": "commit_info.id",
    "branch": "commit_info.branch",
    "host": "machine_info.node",
    "cpu": "machine_info.cpu.brand_raw",
    "kernel": "machine_info.release",
    "python_version": "machine_info.python_version",
}


class _Stats(BaseModel):
    mean: float
    stddev: float = 0.0
    rounds: int = 1
    data: list[float] = []


class _Benchmark(Entry):
    name: str
    fullname: str = ""
    group: Any = None
    params: dict[str, Any] | None = None
    extra_info: dict[str, Any] = Field(default_factory=dict)
    stats: _Stats


def _read(file: TableFile) -> Table | None:
    is_large = file.path.stat().st_size > limits.LARGEST_DOCUMENT and re.match(r'\s*\{\s*"machine_info"', file.head)
    benchmarks = _streamed(file) if is_large else entries(file, "benchmarks", _Benchmark, ("stats", "fullname"), _FACTS)
    if benchmarks is None:
        return None
    results, notes = list[Result](), list[str]()
    for benchmark in benchmarks:
        results += _results(benchmark)
        if not benchmark.stats.data:
            notes = [f"{MEANS_ONLY} --benchmark-json and --benchmark-save-data keep them."]
    return table_of_results(file.path, results, Roles({"wall_time": "minimize"}, in_order=not notes), notes)


def _streamed(file: TableFile) -> Iterator[_Benchmark]:
    """The rounds of a dozen quick functions are too large to parse whole."""
    try:
        with file.open_bytes() as stream:
            yield from map(_Benchmark.model_validate, ijson.items(stream, "benchmarks.item", use_float=True))
    except ijson.JSONError as error:
        raise InputError(f"{file.path.name} is not valid JSON ({str(error).splitlines()[0]}).") from None


def _results(benchmark: _Benchmark) -> list[Result]:
    test, _, case = (benchmark.fullname or benchmark.name).removesuffix("]").partition("[")
    labels = {name: cell for name, cell in benchmark.extra_info.items() if not isinstance(cell, dict | list)}
    labels = {**benchmark.facts, **labels}
    labels |= {} if benchmark.group is None else {"group": str(benchmark.group)}
    stats, parameters = benchmark.stats, _parameters(benchmark.params or {}, case)
    means = [Reading.mean(stats.mean, "s", stats.stddev, stats.rounds)]
    if count := len(stats.data):
        rows = np.array_split(stats.data, math.ceil(count / math.ceil(count / MOST_ROWS)))
        means = [Reading.mean(float(row.mean()), "s", float(row.std(ddof=len(row) > 1)), len(row)) for row in rows]
    return [
        Result(benchmark.name, {"benchmark": test}, parameters, {"wall_time": mean}, labels=labels) for mean in means
    ]


def _parameters(params: dict[str, Any], case: str) -> dict[str, str]:
    """An object's text holds its address, which changes from run to run, so the test's id stands for it."""
    plain, words = {}, f"-{case}-"
    for name, value in params.items():
        is_object = isinstance(value, dict | list) or str(value).startswith("UNSERIALIZABLE[")
        if name != _REPEAT and not is_object and len(str(value)) <= _LONGEST_VALUE:
            plain[name] = json.dumps(value) if isinstance(value, bool) else str(value)
            words = words.replace(f"-{value}-", "-", 1)
    if _REPEAT in params:
        words = re.sub(r"-\d+-\d+-$", "-", words)
    others = [name for name in params if name not in plain and name != _REPEAT]
    if not others and (params or not case):
        return plain
    return plain | {others[0] if len(others) == 1 else "test_id": words[1:-1] or case}


FORMAT = Format("pytest-benchmark", _read)
