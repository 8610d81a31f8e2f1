"""Results and runs as they are shared: without secrets, and with options' values that hold one under an alias."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel

from unicorn.query.masking import aliases, mask_for, with_aliases
from unicorn.query.spec import Query
from unicorn.store.trial import Trial

if TYPE_CHECKING:
    from unicorn.data.dataset import Dataset

Record = TypeVar("Record", bound=BaseModel)


def shared(record: Record, query: Query) -> Record:
    """A result or an answer. Names of options and readings stay as they are."""
    names, mask = aliases(query), mask_for(query, has_settings=True)
    renamed, known = _renaming(names), {*query.space.options, *query.objectives, *names.values()}
    values = {value for option in query.space.options.values() for value in getattr(option, "values", ())}
    return reworded(
        record, lambda text: names.get(text, text) if text in known or text in values else mask(renamed(text))
    )


def restored(record: Record, query: Query) -> Record:
    """With its options' own values again, to be used with the stored runs."""
    return reworded(record, _renaming({alias: value for value, alias in aliases(query).items()}))


def shared_trials(trials: Sequence[Trial], query: Query) -> list[Trial]:
    """Messages are masked before they are stored, but were not in every version."""
    mask = mask_for(query)
    details = {detail: mask(detail) for detail in {trial.outcome.detail for trial in trials}}
    return [replace(trial, outcome=replace(trial.outcome, detail=details[trial.outcome.detail])) for trial in trials]


def shared_runs(dataset: Dataset) -> Dataset:
    return replace(dataset, query=with_aliases(dataset.query))


def _renaming(names: Mapping[str, str]) -> Callable[[str], str]:
    if not names:
        return str
    pattern = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
    return lambda text: names.get(text) or pattern.sub(lambda found: names[found[0]], text)


def reworded(record: Record, reword: Callable[[str], str]) -> Record:
    """With every string in it changed."""
    return record.model_copy(update={name: _field(value, reword) for name, value in record})


def _field(value: Any, reword: Callable[[str], str]) -> Any:
    match value:
        case str():
            return reword(value)
        case BaseModel():
            return reworded(value, reword)
        case tuple():
            return tuple(_field(item, reword) for item in value)
        case dict():
            return {reword(key): _field(item, reword) for key, item in value.items()}
    return value
