"""What a question may recommend. Like its guarantees, every other reason to hold a value back is a constraint."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.model.failures.classifier import CLAIMED_ODDS, FailureModel
from unicorn.query.conditions import parse_condition
from unicorn.query.expressions import Compare, Constant, Rule, Variable
from unicorn.questions import identifiability
from unicorn.questions.conditions import condition_of
from unicorn.questions.evidence import Evidence
from unicorn.search.reliability import eligible


class Choices(NamedTuple):
    runs: Dataset  # to choose among, under all the constraints
    rows: Floats  # the configurations that were run and may be recommended
    is_unidentified: bool  # some option stays as it is, since nobody can say what changing it would do
    caveats: tuple[str, ...]

    @classmethod
    def of(cls, evidence: Evidence, start: Floats, readings: Sequence[str]) -> Choices:
        runs, config = evidence.comparable(readings), evidence.encoding.config(start)
        unknown = identifiability.unknown_options(evidence, start, readings)
        for name in unknown:
            test = Compare(Variable(name), "==", Constant(config[name]))
            runs = _under(runs, Rule(f"{name} as it is", frozenset({name}), test))
        caveats = list(unknown.values())
        # A campaign runs its favourite again until a crash would show. In a table, its one good row may be luck.
        for condition, finding in failing_settings(evidence.dataset):
            if len((spared := _under(runs, condition)).working):
                runs = spared
                caveats.append(f"{finding}, so no such configuration is recommended.")
        if not len(rows := eligible(runs)):
            caveats.append("No configuration that may be recommended has run to its end.")
        return cls(runs, rows, bool(unknown) or not len(rows), tuple(caveats))


def failing_settings(dataset: Dataset) -> Iterator[tuple[Rule, str]]:
    """For each condition under which a table's runs fail: the constraint that avoids it, and how often they did."""
    for rule in FailureModel.of(dataset).believed(CLAIMED_ODDS) if dataset.is_table else ():
        text, ended_well = condition_of(rule), dataset.ended_well[rule.covers(dataset.rows)]
        avoiding = parse_condition(f"not ({text})", dataset.query.space.options, dataset.query.units)
        yield avoiding, f"{(~ended_well).sum()} of the {len(ended_well)} runs with {text} did not end well"


def _under(runs: Dataset, condition: Rule) -> Dataset:
    space = runs.encoding.space
    return runs.within(replace(space, constraints=(*space.constraints, condition)))
