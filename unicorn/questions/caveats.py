"""What a careful engineer would want to know before acting on any kind of answer."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.questions.disturbances import disturbances
from unicorn.questions.evidence import Evidence
from unicorn.results import Side
from unicorn.search.goals import Bound

FEW_RUNS = 10
MOST_GAPS = 2  # that are named
NOISY = 0.1  # relative standard deviation between repeats


def about_the_runs(evidence: Evidence, reading: str) -> Iterator[str]:
    dataset, noise = evidence.dataset, evidence.noise(reading)
    good = int(dataset.ok.sum())
    if good < FEW_RUNS:
        yield f"This rests on {runs(good)}. More would give a firmer answer."
    elif dataset.is_table and good < (columns := len(evidence.direct.design.options) + len(dataset.events)):
        yield f"There are fewer runs ({good}) than variables ({columns}), so causes can be missed or mistaken."
    if dataset.is_observational and not dataset.query.knowledge.complete:
        yield "The options were not set at random, so this assumes no hidden cause beyond those found."
    if dataset.is_table:
        pass  # its rows differ in context, which is no noise, and nobody can repeat them
    elif not noise.is_measured:
        yield f"Too few runs were repeated to measure the noise in {reading}, so the intervals lean on the model."
    elif noise.scale.offset == 0 and (relative := math.sqrt(noise.variance) * noise.scale.spread) > NOISY:
        yield (
            f"Repeats of one configuration differ by about {relative:.0%} in {reading}, which hides small effects. "
            "A quieter machine or a longer workload would sharpen this."
        )
    yield from (f"{found.finding} {found.remedy}" for found in disturbances(dataset))
    if lost := Counter(dataset.status[(dataset.status != "ok") & ~dataset.cut].tolist()):
        kinds = ", ".join(f"{count} {status}" for status, count in lost.items())
        yield f"{lost.total()} of {runs(len(dataset))} did not end well ({kinds})."
    if cut := int(dataset.only_cut.sum()):
        known = f"only a bound on {reading}" if dataset.capped([reading]).any() else f"no {reading}"
        yield (
            f"{cut} of {runs(len(dataset))} {'was' if cut == 1 else 'were'} cut as too slow to matter, and gave "
            f"{known}. Figures for such settings are rough."
        )
    if (dataset.capped([reading]) & ~dataset.cut).any():
        yield f"A timeout counts as the time at which it was stopped, so effects on {reading} are at least this large."


def about_one_side(dataset: Dataset, name: str, row: Floats) -> Iterator[str]:
    own = dataset.runs_of(row)
    if not len(own):
        yield f"There is no run of {name}, so its readings are the model's estimate."
    elif not dataset.ok[own].any():
        yield f"No run of {name} ended well (the last: {dataset.status[own[-1]]})."
    elif not dataset.ended_well[own].all():
        yield f"{(~dataset.ended_well[own]).sum()} of the {runs(len(own))} of {name} did not end well."


def about_support(dataset: Dataset, row: Floats) -> Iterator[str]:
    encoding, seen = dataset.encoding, dataset.rows[dataset.ok]
    for name, axis, code, codes in zip(encoding.names, encoding.axes, row, seen.T, strict=True):
        if not (codes.min() <= code <= codes.max() if axis.ordered else code in codes):
            value = encoding.space.options[name].spell(axis.decode(code))
            yield f"No run reaches {name} = {value}, so this is an extrapolation."


def about_gaps(evidence: Evidence, reading: str, rows: Floats, *, over_context: bool = False) -> Iterator[str]:
    if missing := evidence.coverage(reading).missing(rows, over_context=over_context):
        yield f"{no_run_has(missing)} The intervals allow for a large surprise there, and runs of it would narrow them."


def no_run_has(missing: Sequence[str]) -> str:
    more = ", or some other combinations" if len(missing) > MOST_GAPS else ""
    return f"The runs lack {', or '.join(missing[:MOST_GAPS])}{more}."


def about_waiting(evidence: Evidence, reading: str, options: Iterable[str]) -> Iterator[str]:
    if waiting := [option for option in options if evidence.posterior.changes(option, reading).is_waiting(reading)]:
        yield (
            f"The time that depends on {', '.join(waiting)} is mostly spent waiting, off the CPU. Look for a sleep, a "
            "lock, I/O or another process."
        )


def runs(count: int) -> str:
    return f"{count} run" if count == 1 else f"{count} runs"


def about_bounds(dataset: Dataset, side: Side, bounds: Sequence[Bound]) -> Iterator[str]:
    for bound in bounds:
        estimate = side.readings.get(bound.reading)
        if estimate and estimate.interval[0] < bound.limit < estimate.interval[1]:
            limit = f"{bound.limit:.4g} {dataset.query.units.get(bound.reading) or ''}".rstrip()
            yield f"The margin on {bound.reading} is thin: its limit, {limit}, lies inside its interval."
