"""The comparison: pair the sides' configurations, judge failures and objectives, and say what is left open."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from unicorn.comparison.differences import Samples
from unicorn.comparison.findings import Change, Comparison, Incidents, Shift, Verdict
from unicorn.comparison.incidents import Tally, judge_failures
from unicorn.comparison.judging import Gate, judge
from unicorn.comparison.pairing import Pairing, pair_up
from unicorn.comparison.pooling import changed_mechanisms, estimate, pool, shared_events
from unicorn.comparison.sides import Side, read_sides
from unicorn.io.hints import quoted

COVERAGE = 0.5  # of a sample's good runs must be of shared configurations, or else a model compares the sides
APART = "The two were measured apart, so a change in the machine between them would look like this too."
MODELLED = "The two share few configurations, so a model of all their runs compares them."


def compare_runs(
    paths: Sequence[Path], options: Sequence[str], objectives: Mapping[str, str], tolerance: float
) -> Comparison:
    first, second, objectives = read_sides(paths, options, objectives)
    sides, pairing = (first, second), pair_up(first, second)
    failures = judge_failures(
        [(pair.settings, Tally.of(first.failed[pair.first], second.failed[pair.second])) for pair in pairing.pairs],
        Tally.of(first.failed, second.failed),
        has_strayed=pairing.is_sampled and bool(pairing.only_second),
    )
    # A count that never moves, such as that of allocations, raises no false alarm, and needs no share of them.
    share = 1 / max(sum(_varies(first, second, pairing, name) for name in objectives), 1)
    gates = {name: Gate(1 if way == "minimize" else -1, tolerance, share) for name, way in objectives.items()}
    shifts = [_measured(first, second, pairing, name, gate) for name, gate in gates.items()]
    with threadpool_limits(1):
        evidence = pool(sides, pairing, objectives) if _needs_model(second, pairing) else None
        if evidence:
            shifts = [
                _estimated(shift, *estimate(evidence, shift.objective, gates[shift.objective]))
                if shift.objective in evidence.query.objectives
                else shift
                for shift in shifts
            ]
        differs = any(shift.verdict in ("worse", "better") for shift in shifts)
        is_traced = differs and bool(shared_events(sides, objectives))
        evidence = (evidence or pool(sides, pairing, objectives)) if is_traced else None
        mechanisms = tuple(changed_mechanisms(evidence)) if evidence else ()
    verdicts = {shift.verdict for shift in shifts} | {one.verdict for one in failures}
    regressed = "worse" in verdicts
    inconclusive = not regressed and ("unknown" in verdicts or bool(pairing.missing))
    return Comparison(
        regressed=regressed,
        inconclusive=inconclusive,
        passed=not regressed and not inconclusive,
        tolerance=tolerance,
        runs=(len(first.failed), len(second.failed)),
        shared_configurations=len(pairing.pairs),
        objectives=tuple(shifts),
        broken=tuple(one.settings for one in failures if one.verdict == "worse" and one.counts == (0, one.runs[1])),
        failures=tuple(failures),
        missing=tuple(map(dict, pairing.missing)),
        added=() if pairing.is_sampled else tuple(map(dict, pairing.only_second)),
        renamed=dict(pairing.renamed),
        mechanisms=mechanisms,
        remedies=tuple(dict.fromkeys(_remedies(first, second, pairing, shifts, failures))),
        caveats=(*first.notes, *second.notes, *_caveats(first, second, pairing, shifts)),
    )


def _varies(first: Side, second: Side, pairing: Pairing, name: str) -> bool:
    values = ({*first.values(name, pair.first), *second.values(name, pair.second)} for pair in pairing.pairs)
    return pairing.is_sampled or any(len(own) > 1 for own in values)


def _measured(first: Side, second: Side, pairing: Pairing, name: str, gate: Gate) -> Shift:
    pairs, missing = [], []
    for pair in pairing.pairs:
        before, after = first.values(name, pair.first), second.values(name, pair.second)
        if len(before) and len(after):
            spreads = first.spread(name, pair.first), second.spread(name, pair.second)
            pairs.append((pair.settings, Samples(before, after, spreads)))
        good_before, good_after = (~first.failed[pair.first]).sum(), (~second.failed[pair.second]).sum()
        if 2 * len(after) * good_before < len(before) * good_after:  # less than half as often as in A
            missing.append(pair.settings)
    unshared = [(first, pairing.only_first), (second, pairing.only_second)]
    others = [side.values(name, runs) for side, own in unshared for runs in own.values()]
    shift = judge(name, gate, pairs, others if pairing.is_sampled else None)
    return shift.model_copy(
        update={
            "verdict": "unknown" if missing and shift.verdict != "worse" else shift.verdict,
            "missing": tuple(missing),
            "unit": second.units.get(name),
        }
    )


def _needs_model(second: Side, pairing: Pairing) -> bool:
    covered = sum((~second.failed[pair.second]).sum() for pair in pairing.pairs)
    return pairing.is_sampled and covered < COVERAGE * (~second.failed).sum() and pairing.covers_alike()


def _estimated(measured: Shift, verdict: Verdict, overall: Change) -> Shift:
    """The model overrules no loss that was measured."""
    if measured.verdict == "worse" and verdict != "worse":
        return measured
    is_open = verdict != "worse" and (measured.unknown or measured.missing)
    return measured.model_copy(update={"verdict": "unknown" if is_open else verdict, "overall": overall})


def _remedies(
    first: Side, second: Side, pairing: Pairing, shifts: Sequence[Shift], failures: Sequence[Incidents]
) -> Iterator[str]:
    if not pairing.pairs and not any(shift.overall for shift in shifts):
        yield (
            "The two have no configuration in common. Run the same ones on both sides, under the same names "
            "(with hyperfine, --command-name)."
        )
        return
    if pairing.missing:
        yield "Run in B what only A has or, if it was removed or renamed on purpose, measure A again likewise."
    if any(one.verdict == "unknown" for one in failures):
        yield "Look into B's failures, or repeat both sides more often to see whether A has them too."
    for shift in shifts:
        lacking = [side for side in (first, second) if not side.has(shift.objective) and not side.failed.all()]
        if lacking or shift.missing:
            yield (
                f"Have both sides report {quoted(shift.objective)}, or name the objectives to compare with --minimize "
                "and --maximize."
            )
        elif shift.overall is None:
            yield "No shared configuration has a good run on both sides. Make the runs work, and measure again."
        elif shift.verdict == "unknown":
            yield (
                "The runs are too few or too noisy to tell. Repeat each more often, ten times or more, on a quiet "
                "machine, or raise --tolerance to a loss that you accept."
            )


def _caveats(first: Side, second: Side, pairing: Pairing, shifts: Sequence[Shift]) -> Iterator[str]:
    if any(shift.verdict in ("worse", "better") for shift in shifts):
        yield APART
    if any(shift.overall and shift.overall.basis == "estimated" for shift in shifts):
        yield MODELLED
    dead = sum(first.failed[pair.first].all() and second.failed[pair.second].all() for pair in pairing.pairs)
    if dead:
        yield f"Not compared, since they fail on both sides: {dead:,} of {len(pairing.pairs):,} shared configurations."
    is_measured = any(shift.overall for shift in shifts) and not pairing.is_sampled
    has_spreads = any(shifts[0].objective in side.spreads for side in (first, second))
    if is_measured and not has_spreads and all(len(pair.first) == len(pair.second) == 1 for pair in pairing.pairs):
        yield "No shared configuration was repeated, so the intervals rest on a supposed noise."
