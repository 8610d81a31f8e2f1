"""Changes to a model, such as `mysql.servers=4`, and the load that it is put under."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from unicorn.errors import InputError
from unicorn.io.hints import quoted, suggestion
from unicorn.io.quantities import read_number
from unicorn.lenses.queueing.model import LARGEST, UNLIMITED, Model, Workload

MOST_USERS = 100_000


def names_of(model: Model) -> list[str]:
    of_tasks = [f"{task}.{key}" for task in model.tasks for key in ("servers", "speed")]
    return [*of_tasks, *(f"{processor}.cores" for processor in model.processors)]


def changed(model: Model, settings: Mapping[str, object]) -> Model:
    tasks, processors, known = dict(model.tasks), dict(model.processors), names_of(model)
    for name, value in settings.items():
        if name not in known:
            raise InputError(f"The model has no setting {quoted(name)}.{suggestion(name, known)}")
        owner, _, key = name.rpartition(".")
        if key == "speed":
            tasks[owner] = replace(tasks[owner], speed=_positive(name, value))
        elif key == "cores":
            processors[owner] = _whole(name, value)
        else:
            is_unlimited = str(value).lower() in (UNLIMITED, "inf")
            tasks[owner] = replace(tasks[owner], servers=None if is_unlimited else _whole(name, value))
    return replace(model, tasks=tasks, processors=processors)


def workload_of(users: object, rate: object, think_s: float = 0.0) -> Workload:
    if (users is None) == (rate is None):
        raise InputError("Give either `users`, who wait for each reply, or a `rate` of arrivals a second.")
    if not 0 <= think_s <= LARGEST or (think_s and users is None):
        raise InputError("A think time must be zero or more, and goes with `users`.")
    if users is None:
        return Workload(rate=_positive("rate", rate))
    if (count := _whole("users", users)) > MOST_USERS:
        raise InputError(f"The limit is {MOST_USERS:,} users. For more, give their `rate`.")
    return Workload(users=count, think_s=think_s)


def _positive(name: str, value: object) -> float:
    number = read_number(str(value).strip())
    if number is None or not 1 / LARGEST <= number <= LARGEST:
        raise InputError(
            f"{quoted(name)} must be a number above zero, at most {LARGEST:,.0f}, not {quoted(str(value))}."
        )
    return number


def _whole(name: str, value: object) -> int:
    if (number := _positive(name, value)) % 1:
        raise InputError(f"{quoted(name)} must be a whole number, not {number}.")
    return int(number)
