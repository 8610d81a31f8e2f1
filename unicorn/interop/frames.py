"""A dataset's runs as a pandas frame."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from unicorn.data.arrays import Floats, Mask
from unicorn.data.axes import ChoiceAxis
from unicorn.data.dataset import Dataset
from unicorn.query.space import Choice


def to_frame(dataset: Dataset) -> pd.DataFrame:
    """The good runs. Numbers as floats, with true as 1. Words as categories."""
    return _frame(dataset, dataset.ok | dataset.stalled)


def all_runs(dataset: Dataset) -> pd.DataFrame:
    """With a `status` first, which gains underscores where the user has that name too."""
    frame, name = _frame(dataset, np.ones(len(dataset), bool)), "status"
    for option in dataset.query.space.options.values():
        if option.amounts and not isinstance(option, Choice):
            frame[option.name] = frame[option.name].map(option.value)
    while name in frame:
        name += "_"
    frame.insert(0, name, dataset.status)
    return frame


def _frame(dataset: Dataset, runs: Mask) -> pd.DataFrame:
    columns = {}
    for (name, option), codes in zip(dataset.query.space.options.items(), dataset.rows[runs].T, strict=True):
        if not isinstance(option, Choice):
            columns[name] = codes
        elif option.ordered and not option.amounts:
            columns[name] = np.array(ChoiceAxis(option).values, float)[codes.astype(int)]
        else:
            columns[name] = _categories(codes, [option.spell(value) for value in ChoiceAxis(option).values])
    for name in dataset.readings:
        values, words = dataset.as_run(name), dataset.categories.get(name)
        columns[name] = values[runs] if words is None else _categories(values[runs], words)
    return pd.DataFrame(columns)


def has_words(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def indicators(column: pd.Series) -> Floats:
    """A column of 0 and 1 for each value but the first."""
    values = column.cat.remove_unused_categories() if has_words(column) else column
    flags: Floats = pd.get_dummies(values, drop_first=True).to_numpy(float)
    return flags


def _categories(codes: Floats, words: Sequence[str]) -> pd.Categorical:
    return pd.Categorical.from_codes(np.nan_to_num(codes, nan=-1).astype(int), list(words))
