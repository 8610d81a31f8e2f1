"""Google Benchmark's JSON, with one row a repetition."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict

from unicorn.data.tables.files import Format, TableFile
from unicorn.data.tables.formats.results import MEANS_ONLY, Entry, Reading, Result, entries, table_of_results
from unicorn.data.tables.table import Roles, Table
from unicorn.io.units import Quantity, scaled

_TIMING = ("real_time", "manual_time", "process_time", "min_time", "min_warmup_time")
_COUNTS = ("iterations", "repeats")  # in a name, each is either how it was timed or the user's own argument
_FACTS = {
    "date": "context.date",
    "commit": "context.commit context.git_commit context.git_sha context.git_hash context.sha context.revision",
    "host": "context.host_name",
    "library_version": "context.library_version",
    "build_type": "context.library_build_type",
}
_Word = BeforeValidator(lambda text: text.strip().lower() if isinstance(text, str) else text)


class _Benchmark(Entry):
    model_config = ConfigDict(extra="allow")

    name: str
    run_name: str = ""
    run_type: Annotated[Literal["iteration", "aggregate"], _Word] = "iteration"
    aggregate_name: Annotated[str, _Word] = ""
    family_index: int = 0
    per_family_instance_index: int = 0
    repetitions: int = 0
    repetition_index: int = 0
    threads: int = 1
    iterations: int = 0
    error_occurred: bool = False
    skipped: bool = False
    real_time: float | None = None
    cpu_time: float | None = None
    time_unit: Annotated[Literal["ns", "us", "ms", "s"], _Word] = "ns"

    @property
    def parts(self) -> list[str]:
        return (self.run_name or self.name).strip().split("/")

    @property
    def times_s(self) -> dict[str, float]:
        times, factor = (
            {"wall_time": self.real_time, "cpu_time": self.cpu_time},
            scaled(Quantity(1, self.time_unit), "s"),
        )
        return {name: time * (factor or 1) for name, time in times.items() if time is not None}


def _read(file: TableFile) -> Table | None:
    if (listed := entries(file, "benchmarks", _Benchmark, ("real_time", "time_unit", "run_name"), _FACTS)) is None:
        return None
    runs = [run for run in listed if run.run_type == "iteration" and not run.skipped]
    repeated = {run.run_name for run in runs}
    means = [run for run in listed if run.aggregate_name == "mean" and run.run_name not in repeated]
    deviations = {run.run_name: run.times_s for run in listed if run.aggregate_name == "stddev"}
    arguments = _counts_as_arguments(runs + means)
    has_threads = any(run.parts[-1].startswith("threads:") for run in runs + means)
    results = []
    for run in runs + means:
        name, parameters = _settings(run, arguments)
        settings = {"benchmark": name["benchmark"]} | ({"threads": "1"} if has_threads else {}) | name
        own = deviations.get(run.run_name, {}) if run.run_type == "aggregate" else {}
        readings = {
            key: Reading.mean(s, "s", own.get(key, math.nan), run.repetitions) for key, s in run.times_s.items()
        }
        readings |= {key: Reading(n) for key, n in (run.model_extra or {}).items() if type(n) in (int, float)}
        place = f"benchmark {run.name}"
        results.append(Result(place, settings, parameters, readings, run.error_occurred, run.facts, name))
    # With random interleaving, the file groups each benchmark's repetitions, although others ran between them.
    order = [(run.family_index, run.per_family_instance_index) for run in runs]
    roles = Roles({"wall_time": "minimize"}, in_order=not means and order == sorted(order))
    return table_of_results(file.path, results, roles, [MEANS_ONLY] if means and not runs else [])


def _counts_as_arguments(runs: Sequence[_Benchmark]) -> set[tuple[str, str]]:
    """Each benchmark and key where `iterations:8` is an argument: it varies, or it is not the count that was run."""
    values, found = defaultdict(set), set()
    for run in runs:
        is_run = run.run_type == "iteration" and not run.error_occurred
        counts = {"iterations": run.iterations * is_run, "repeats": run.repetitions}
        for key, value in dict(part.partition(":")[::2] for part in run.parts[1:]).items():
            if key in _COUNTS:
                values[run.parts[0], key].add(value)
                if counts[key] and value not in (str(counts[key]), str(counts[key] // max(run.threads, 1))):
                    found.add((run.parts[0], key))
    return found | {key for key, own in values.items() if len(own) > 1}


def _settings(run: _Benchmark, arguments: Collection[tuple[str, str]]) -> tuple[dict[str, str], dict[str, str]]:
    """`BM_copy/64/size:8/threads:2` has a benchmark and threads, and then an unnamed argument and a named one."""
    benchmark, *parts = run.parts
    settings, parameters = {"benchmark": benchmark}, dict[str, str]()
    if parts and parts[-1].startswith("threads:"):
        settings["threads"] = parts.pop().removeprefix("threads:")
    keys = [part.partition(":")[0] for part in parts]
    for place, part in enumerate(parts):
        key, colon, value = part.partition(":")
        is_count = key in _COUNTS and colon and key not in keys[place + 1 :] and (benchmark, key) not in arguments
        if key not in _TIMING and not is_count:
            parameters |= {key: value} if colon and not value.startswith(":") else {f"arg{place}": part}
    return settings, parameters


FORMAT = Format("Google Benchmark", _read)
