"""A question as the estimators take it, with every value a number."""

from __future__ import annotations

import numpy as np

from unicorn.data.dataset import Dataset
from unicorn.data.sample import Sample
from unicorn.errors import InputError
from unicorn.estimation.terms import Arm, Condition, Contrast
from unicorn.io.hints import suggestion
from unicorn.query import space
from unicorn.query.questions import Comparison
from unicorn.query.space import Choice, Value
from unicorn.questions.effect import Effect, Estimation, Expectation


def levels_of(dataset: Dataset, question: Effect) -> tuple[Value, Value]:
    if question.levels is not None:
        return question.levels
    if isinstance(option := dataset.query.space.options.get(question.cause), Choice):
        return option.values[0], option.values[-1]
    if option is not None:
        axis = dataset.encoding.axes[dataset.encoding.column[option.name]]
        return axis.decode(option.low), axis.decode(float(axis.at(np.ones(1))[0]) if option.step else option.high)
    if words := dataset.categories.get(question.cause):
        return words[0], words[-1]
    seen = Sample.of(dataset, [question.cause]).columns[question.cause]
    low, high = np.quantile(seen, [0.1, 0.9], method="nearest").tolist()
    return (low, high) if low < high else (float(seen.min()), float(seen.max()))


def contrast_of(dataset: Dataset, question: Estimation) -> Contrast:
    def condition(comparison: Comparison) -> Condition:
        if comparison.name in dataset.categories and comparison.operator not in ("==", "!="):
            raise InputError(f"The values of `{comparison.name}` have no order. Compare it with == or !=.")
        return Condition(comparison.name, comparison.operator, number_of(dataset, comparison.name, comparison.value))

    if isinstance(question, Effect):
        start, end = (number_of(dataset, question.cause, level) for level in levels_of(dataset, question))
        contrast = Contrast(question.outcome, (Arm(-1, {question.cause: start}), Arm(1, {question.cause: end})))
    else:
        assert isinstance(question, Expectation)
        arm = Arm(1, {name: number_of(dataset, name, value) for name, value in question.interventions.items()})
        event = None if isinstance(question.outcome, str) else condition(question.outcome)
        contrast = Contrast(question.readings[0], (arm,), tuple(map(condition, question.given)), event)
    for name in {contrast.outcome, *contrast.observed}.intersection(contrast.treatments):
        raise InputError(f"`{name}` is set by do(…), so it cannot also be asked about or observed: {question.text}")
    if contrast.event is None and contrast.outcome in dataset.categories:
        raise InputError(f"`{contrast.outcome}` holds words, which have no mean: {question.text}")
    return contrast


def number_of(dataset: Dataset, name: str, value: Value) -> float:
    if words := dataset.words(name):
        spellings = [str(word).lower() for word in words]
        if value not in words and str(value).lower() not in spellings:
            raise InputError(f"`{name}` is never {value}.{suggestion(str(value), map(str, words))}")
        return words.index(value) if value in words else spellings.index(str(value).lower())
    if isinstance(value, str) and (option := dataset.query.space.options.get(name)) and option.amounts:
        return float(space.number_of(option, value))
    if isinstance(value, str):
        raise InputError(f"`{name}` is a number, and `{value}` is not one.")
    return float(value)
