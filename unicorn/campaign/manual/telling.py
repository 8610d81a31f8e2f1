"""Checks and stores what the user measured. It needs no model, so it starts quickly."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, SupportsFloat, TypeAlias, get_args

from unicorn.errors import InputError
from unicorn.io.hints import nearest, quoted, slip_of, unknown
from unicorn.io.quantities import read_quantity
from unicorn.io.units import Quantity, check_unit, convert, dimension_of
from unicorn.measure.adapter import Outcome, Status
from unicorn.query.masking import mask_for, masking_errors
from unicorn.query.options import value_of
from unicorn.query.scalars import Scalar
from unicorn.query.spec import Query
from unicorn.query.systems import ManualSystem
from unicorn.store.folder import remove_outputs
from unicorn.store.store import Store
from unicorn.store.trial import State, Suggested, Trial

Ending: TypeAlias = Literal["ok", "failed", "timeout", "lost"]

_LISTED = 10
_IF_IT_FAILED = "If the run went wrong, tell it with `--status failed`."


def tell(
    store: Store, number: int, given: Mapping[str, object], status: Ending, detail: str, *, replace: bool
) -> Trial | None:
    """The trial as it counts. None for a lost one."""
    query = store.query()
    if not isinstance(query.system, ManualSystem):
        raise InputError(f"The campaign in {store.folder} is not of a manual system, so it cannot be told a trial.")
    if status not in get_args(Ending):
        raise InputError(unknown("status", str(status), get_args(Ending)))
    if not isinstance(given, Mapping):
        raise InputError(f"Give the readings by name, as in {{{next(iter(query.objectives))!r}: 12.5}}.")
    mask = mask_for(query)
    with masking_errors(mask), store.transaction(f"trial {number}") as database:
        told = {trial.number: trial for trial in database.as_trials(database.rows("trials"))}
        suggested = _find(number, database.suggestions(), told)
        if number in told and not replace:
            raise InputError(
                f"Trial {number} was already told, as {described(told[number].outcome)}, and stays so. "
                "To correct it, tell it again with `--replace`."
            )
        if status == "lost":
            if given or number in told:
                raise InputError("A lost trial has no readings. If it ran and went wrong, its status is `failed`.")
            database.mark_suggestion(number, State.LOST)
            return None
        others = [trial for trial in told.values() if trial.number != number]
        try:
            outcome = _outcome(query, suggested, given, status, mask(detail), [trial.outcome for trial in others])
        except InputError as error:
            raise InputError(f"Nothing was stored for trial {number}: {error}") from None
        purpose, question, started_at = suggested.purpose, suggested.question, suggested.suggested_at
        trial = Trial(number, suggested.config, outcome, purpose, question, started_at, revision=store.revision())
        if number in told:
            database.execute("DELETE FROM trials WHERE number = ?", [number])
            remove_outputs(store.folder)
        database.add_trial(trial)
    return store.comparable([*others, trial])[-1]


def described(outcome: Outcome) -> str:
    readings = [f"{name}={value:.12g}{outcome.units.get(name, '')}" for name, value in outcome.readings.items()]
    return " ".join(
        [outcome.status] * (outcome.status != "ok") + readings[:_LISTED] + ["…"] * (len(readings) > _LISTED)
    )


def listed(numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - _LISTED} more" if len(numbers) > _LISTED else ""
    return f"trial{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:_LISTED]))}{more}"


def _find(number: int, suggested: Sequence[Suggested], told: Collection[int]) -> Suggested:
    for each in suggested:
        if each.number == number:
            return each
    untold = [each.number for each in suggested if each.number not in told]
    hint = f"Yet to be told: {listed(untold)}." if untold else "Get the next with `unicorn suggest`."
    raise InputError(f"No trial {number!r} was suggested. {hint}")


def _outcome(
    query: Query,
    suggested: Suggested,
    given: Mapping[str, object],
    status: Status,
    detail: str,
    earlier: Sequence[Outcome],
) -> Outcome:
    units = {name: run.units.get(name, "") for run in reversed(earlier) for name in run.readings}
    for name in given.keys() & query.space.options.keys():
        _check_echo(query, suggested, name, given[name])
    values = {str(name): value for name, value in given.items() if name not in query.space.options}
    _check_names(query, values, units, needs_objectives=status == "ok")
    read = {name: _quantity(name, value, query.units.get(name), units.get(name)) for name, value in values.items()}
    finite = {name: quantity for name, quantity in read.items() if math.isfinite(quantity.number)}
    for name in (name for name in query.objectives if status == "ok" and name not in finite):
        status, detail = "invalid", f"The objective `{name}` was {read[name].number}, which is not a finite number."
    readings = {name: float(quantity.number) for name, quantity in finite.items()}
    detail = detail or ("" if status == "ok" else "No reason was told.")
    return Outcome(status, readings, detail, {name: each.unit for name, each in finite.items() if each.unit})


def _check_echo(query: Query, suggested: Suggested, name: str, value: object) -> None:
    """A job may hand its options back. Other values mean another trial's readings."""
    option, own = query.space.options[name], suggested.config[name]
    if value != own and value_of(option, Scalar.bare(str(value))) != own:
        raise InputError(f"it has {name}={option.spell(own)}, and not {quoted(str(value))}. Is the number right?")


def _check_names(query: Query, names: Collection[str], earlier: Collection[str], *, needs_objectives: bool) -> None:
    asked = (name for question in query.questions for name in question.readings)
    named = dict.fromkeys([*query.objectives, *(query.events or ()), *query.context, *query.units, *asked, *earlier])
    known = [name for name in named if name not in query.space.options]
    new, absent = [name for name in names if name not in known], [name for name in known if name not in names]
    for objective in (name for name in query.objectives if needs_objectives and name not in names):
        if slip := nearest(objective, new):
            raise InputError(unknown("reading", slip, [objective]))
        raise InputError(f"the objective {quoted(objective)} is missing. {_IF_IT_FAILED}")
    for name in new:
        if query.events is not None:
            raise InputError(f"{unknown('reading', name, known)} Declare a new one under `events`, and suggest again.")
        if meant := slip_of(name, absent):
            raise InputError(
                f"{unknown('reading', name, [meant])} If it is right as it is, give its unit under `units`, "
                "and suggest again."
            )


def _quantity(name: str, value: object, declared: str | None, earlier: str | None) -> Quantity:
    """In the query's unit, or else in the one of the `earlier` trials, which is empty for bare numbers."""
    quantity = read_quantity(value) if isinstance(value, str) else None
    if isinstance(value, SupportsFloat) and not isinstance(value, str) and not getattr(value, "ndim", 0):
        quantity = Quantity(float(value), "")
    if quantity is None:
        raise InputError(f"{quoted(name)} needs a number, and {quoted(str(value))} is not one. {_IF_IT_FAILED}")
    if not math.isfinite(quantity.number):
        return quantity
    if earlier and not (declared or quantity.unit):
        raise InputError(f"other trials gave {quoted(name)} in {earlier}, so {value} needs its unit too.")
    check_unit(quantity.unit)
    own = "" if dimension_of(quantity.unit) == "count" else quantity.unit  # 12k is 12000
    unit = declared or (own if earlier is None else earlier)
    return Quantity(convert(quantity, name, unit or None), unit)
