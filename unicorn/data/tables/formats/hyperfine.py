"""hyperfine's JSON, with one row a run, and its CSV, with one row a command."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pydantic import BaseModel

from unicorn.data.tables.files import Format, TableFile
from unicorn.data.tables.formats.results import (
    MEANS_ONLY,
    Reading,
    Result,
    entries,
    exported_parameters,
    table_of_results,
    text_rows,
)
from unicorn.data.tables.table import Roles, Table

_FIGURES = ("mean", "stddev", "median", "user", "system", "min", "max")
_ROUNDING = 0.05  # of a count of runs that is worked out from rounded figures


class _Command(BaseModel):
    command: str
    times: list[float]
    exit_codes: list[int | None] = []  # null after a signal
    parameters: dict[str, str] = {}


def _read(file: TableFile) -> Table | None:
    if (commands := entries(file, "results", _Command, ("command", "times"))) is None:
        return None
    results = [
        Result(
            f"result {number}, run {run + 1}",
            {"command": command.command},
            command.parameters,
            {"wall_time": Reading(time_s, "s")},
            has_failed=command.exit_codes[run : run + 1] not in ([], [0]),
        )
        for number, command in enumerate(commands, 1)
        for run, time_s in enumerate(command.times)
    ]
    _label_commands(results)
    return table_of_results(file.path, results, Roles({"wall_time": "minimize"}, in_order=True, unset=None))


def _from_cells(table: Table) -> Table | None:
    if not {name.lower() for name in table.names} >= {"command", *_FIGURES}:
        return None
    parameters, notes = exported_parameters(table, "parameter_", map(table.require, ("command", *_FIGURES)))
    figures = {name: table.measurements(table.require(name)).tolist() for name in _FIGURES}
    results = []
    for row, command in enumerate(text_rows(table, {"command": table.require("command")})):
        mean, deviation, least, most = (figures[name][row] for name in ("mean", "stddev", "min", "max"))
        readings = {"wall_time": Reading.mean(mean, "s", deviation, _fewest_runs(mean, deviation, least, most))}
        readings |= {name: Reading(figures[name][row], "s") for name in _FIGURES[1:]}
        results.append(Result(f"result {row + 1}", {"command": ""} | command, parameters[row], readings))
    _label_commands(results)
    roles = Roles({"wall_time": "minimize"}, asides=("stddev", "median", "min", "max"), unset=None)
    notes.append(f"{MEANS_ONLY} Nor does it say whether any failed. --export-json has both.")
    return table_of_results(table.path, results, roles, notes)


def _fewest_runs(mean: float, deviation: float, least: float, most: float) -> int:
    """The CSV has no count. The extremes' squared distances are part of (runs - 1) variances, which bounds it."""
    if not deviation > 0:
        return 1
    freedom = math.hypot(most - mean, mean - least) / deviation
    return 1 + max(1, math.ceil(freedom**2 - _ROUNDING)) if freedom < 1e6 else 1


def _label_commands(results: Sequence[Result]) -> None:
    """hyperfine runs its commands in turn for each set of parameters, and writes them with the values filled in.

    As an option, a command keeps one spelling throughout. That of `--reference` is run once, with no parameters.
    """
    sets: dict[frozenset[tuple[str, str]], dict[str, int]] = {}
    for result in (result for result in results if result.parameters):
        places = sets.setdefault(frozenset(result.parameters.items()), {})
        places.setdefault(result.settings["command"], len(places))
    labels = max(map(list, sets.values()), key=len) if sets else []
    for result in results:
        command = result.settings["command"]
        if result.parameters:
            command = labels[sets[frozenset(result.parameters.items())][command]]
        result.name, result.settings = result.settings, {} if len(labels) == 1 else {"command": command}


FORMAT = Format("hyperfine", _read, _from_cells)
