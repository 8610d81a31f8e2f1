"""An Optuna study, from its SQLite storage or from `trials_dataframe()`. A row is a trial."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa

from unicorn.data.arrays import Mask
from unicorn.data.tables.files import Format, TableFile
from unicorn.data.tables.options import FEW_NUMBERS
from unicorn.data.tables.records import Records, table_of
from unicorn.data.tables.table import Roles, Table
from unicorn.errors import InputError
from unicorn.io.hints import quoted, suggestion
from unicorn.query.questions import Direction

_VALUE = re.compile(r"values?(?:_.+)?", re.IGNORECASE)
_STATES = {"COMPLETE", "FAIL", "PRUNED", "RUNNING", "WAITING"}
_BOOKKEEPING = re.compile(r"number|datetime_start|datetime_complete|duration|system_attrs_.*", re.IGNORECASE)


def _read(file: TableFile) -> Table | None:
    """The file is opened read-only."""
    if file.suffix not in (".db", ".sqlite", ".sqlite3"):
        return None
    path, name = file.path, file.study
    try:
        import optuna
        from sqlalchemy.exc import SQLAlchemyError
    except ImportError:
        raise InputError(f"Reading the Optuna study {path} needs Optuna: pip install optuna") from None

    # SQLAlchemy unescapes the address once, and SQLite once more.
    address = f"sqlite:///file:{quote(quote(str(path.absolute())))}?mode=ro&uri=true"
    try:
        storage = optuna.storages.RDBStorage(address, skip_table_creation=True)
        study = optuna.load_study(study_name=_chosen(path, name, optuna.get_all_study_names(storage)), storage=storage)
        trials = [trial for trial in study.get_trials(deepcopy=False) if trial.state.name in ("COMPLETE", "FAIL")]
        ways: list[Direction] = ["maximize" if way.name == "MAXIMIZE" else "minimize" for way in study.directions]
        names = study.metric_names or (["value"] if len(ways) == 1 else [f"value_{n}" for n in range(len(ways))])
    except (SQLAlchemyError, optuna.exceptions.OptunaError, RuntimeError) as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise InputError(f"{path} is not a study that this version of Optuna reads: {cause}") from None
    storage.engine.dispose()
    options = tuple(dict.fromkeys(option for trial in trials for option in trial.params))

    def records() -> Records:
        for trial in trials:
            values = dict(zip(names, trial.values or (), strict=False))
            params = {option: "None" if value is None else value for option, value in trial.params.items()}
            status = {"status": "ok" if trial.values else "failed"}
            yield f"trial {trial.number}", trial.user_attrs | params | values | status

    roles = Roles(dict(zip(names, ways, strict=True)), options, in_order=True, unset=None)
    return replace(table_of(path, records()), roles=roles)


def _chosen(path: Path, name: str | None, names: list[str]) -> str:
    if name is None and len(names) != 1:
        listed = ", ".join(map(quoted, names))
        raise InputError(f"{path} holds {len(names)} studies ({listed}). Name one with `study` beside `table`.")
    if name is not None and name not in names:
        raise InputError(f"{path} has no study {quoted(name)}.{suggestion(name, names)}")
    return names[0] if name is None else name


def _from_cells(table: Table) -> Table | None:
    options = tuple(name for name in table.names if name.lower().startswith("params_"))
    values, names = list(filter(_VALUE.fullmatch, table.names)), [name.lower() for name in table.names]
    if not options or not values or not {"number", "state"} & set(names):
        return None
    is_complete = np.isfinite(table.numbers(table.require(values[0])).values)
    if "state" in names:
        words = table.words(names.index("state"))
        states = [text.upper().removeprefix("TRIALSTATE.") for text in words]
        if _STATES.isdisjoint(states):
            return None
        is_complete &= words.spread(np.array(states) == "COMPLETE", False)
    numbers = table.numbers(names.index("number")).values if "number" in names else np.zeros(2)
    roles = Roles(
        dict.fromkeys(values, "minimize"),  # Optuna's default
        options,
        in_order=bool((np.diff(numbers) > 0).all()),
        guessed=values,
        unset=None,
        asides=list(filter(_BOOKKEEPING.fullmatch, table.names)),
    )
    return replace(_with_nones(table, options, is_complete), roles=roles)


def _with_nones(table: Table, options: Sequence[str], is_complete: Mask) -> Table:
    """A data frame writes the choice None as it does a parameter that was not asked for, which another one explains."""
    words = {column: table.words(column) for column in map(table.require, options)}
    few = {column: own.codes[is_complete] for column, own in words.items() if len(own.texts) <= FEW_NUMBERS}
    columns = list(table.columns)
    for column, codes in few.items():
        is_gap = codes < 0
        others = (other for place, other in few.items() if place != column and (other[~is_gap] >= 0).all())
        if is_gap.any() and all(np.isin(other[is_gap], other[~is_gap]).any() for other in others):
            columns[column] = columns[column].cast(pa.string()).fill_null("None")
    return replace(table, columns=tuple(columns))


FORMAT = Format("Optuna", _read, _from_cells)
