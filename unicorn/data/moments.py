"""What the dates in questions stand for: the configuration that was run then, or a value of a column of dates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unicorn.data.dataset import Dataset
from unicorn.errors import InputError
from unicorn.io.dates import DATE_UNIT, DAY_S, read_date_s, written_date
from unicorn.io.hints import quoted
from unicorn.query.questions import Question
from unicorn.query.space import Config


def date_columns(dataset: Dataset) -> list[str]:
    """The context first."""
    names = dict.fromkeys([*dataset.context, *dataset.readings])
    return [name for name in names if dataset.query.units.get(name) == DATE_UNIT]


def with_moments(dataset: Dataset, questions: Sequence[Question]) -> Dataset:
    """With a configuration for each date that names one. A column of dates that a question names becomes context."""
    query, dates = dataset.query, date_columns(dataset)
    names = (name for question in questions for name in question.configurations)
    dated = {name: _run_at(dataset, name) for name in names if name and name not in query.configurations}
    context = tuple(dict.fromkeys([*query.context, *(n for one in questions for n in one.readings if n in dates)]))
    if not dated and context == query.context:
        return dataset
    return replace(dataset, query=replace(query, configurations={**query.configurations, **dated}, context=context))


def _run_at(dataset: Dataset, name: str) -> Config:
    """`name` is a date, with `before`, `after` or nothing in front. Of several run at once, the commonest counts."""
    side, _, date = name.partition(" ") if name.startswith(("before ", "after ")) else ("", "", name)
    if not (columns := date_columns(dataset)):
        raise InputError(f"{quoted(date)} is a date, and no column of dates is known. List one under `context`.")
    times, moment = dataset.readings[columns[0]], read_date_s(date) or 0.0
    if side:
        period = times < moment if side == "before" else times >= moment
    else:  # the latest run by the end of that day
        period = times <= moment if moment % DAY_S else times < moment + DAY_S
    if not period.any() or (not side and moment > np.nanmax(times) + DAY_S):
        first, last = (written_date(float(end(times))) for end in (np.nanmin, np.nanmax))
        raise InputError(f"No run is {side or 'at'} {date}: {quoted(columns[0])} goes from {first} to {last}.")
    nearest = times[period].min() if side == "after" else times[period].max()
    rows = np.unique(dataset.rows[period & (np.abs(times - nearest) < DAY_S / 2)], axis=0)
    return dataset.encoding.config(max(rows, key=lambda row: period[dataset.runs_of(row)].sum()))
