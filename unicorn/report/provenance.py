"""Where the runs come from, what went wrong in them, and how to make them again."""

from __future__ import annotations

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial

from unicorn.data.dataset import Dataset
from unicorn.query.masking import mask_for, with_aliases
from unicorn.query.space import Choice, Option, listed_or_ends
from unicorn.query.spec import Query
from unicorn.query.systems import (
    Arguments,
    CommandSystem,
    ManualSystem,
    ModelSystem,
    PluginSystem,
    PythonSystem,
    TableSystem,
)
from unicorn.report.notation import quantity
from unicorn.store.trial import CUT, Trial

_MOST_VALUES = 20
_BARE = re.compile(r"[\w@%+=:,./*${}-]+")


def command(query: Query) -> str:
    """To be run in the query's folder."""
    if isinstance(query.system, ManualSystem):
        return shlex.join(["unicorn", "suggest", query.path.name, "--out", "rerun"])
    budget = (
        [] if isinstance(query.system, TableSystem) else ["--trials", str(query.budget.trials * query.runs_a_trial)]
    )
    return shlex.join(["unicorn", "run", query.path.name, "--out", "rerun", *budget, "--seed", str(query.seed)])


def outline(query: Query) -> str:
    """What was measured and asked. The query's own text, its `env` and its `files` may hold secrets."""
    mask, space = mask_for(query, has_settings=True), with_aliases(query).space
    sections = {
        "options": [f"{name}: {_domain(option)}" for name, option in space.options.items()],
        "workloads": [
            f"{name}{_command_of(query, name)}" for name in (query.workloads.names if query.workloads else ())
        ],
        "constraints": [mask(constraint.text) for constraint in space.constraints],
        "objectives": [f"{name}: {direction}" for name, direction in query.objectives.items()],
        "questions": [mask(question.text) for question in query.questions],
    }
    lines = [f"{key}: {said}" for key, said in _system(query) if said]
    for title, entries in sections.items():
        lines += [f"{title}:"] * bool(entries) + [f"  {entry}" for entry in entries]
    return "\n".join(lines)


def _written(query: Query, arguments: Arguments) -> str:
    masked = mask_for(query).arguments(arguments)
    return " ".join(word if _BARE.fullmatch(word) else shlex.quote(word) for word in masked)


def _command_of(query: Query, workload: str) -> str:
    commands = query.workloads.commands if query.workloads else {}
    return f": {_written(query, commands[workload])}" if commands else ""


def _system(query: Query) -> Iterator[tuple[str, str]]:
    written, has_one_command = partial(_written, query), not (query.workloads and query.workloads.commands)
    match system := query.system:
        case _ if query.ready_system:
            yield "ready system", query.ready_system
            yield "command", written(query.own_command) * has_one_command
        case CommandSystem(service=service):
            yield "command", written(system.command) * has_one_command
            yield "prefix", written(system.prefix)
            yield "server", written(service.start if service else ())
            yield (
                "hooks",
                ", ".join(key for key in ("setup", "build", "prepare", "check", "cleanup") if getattr(system, key)),
            )
            yield "variables", ", ".join({**system.env, **(service.env if service else {})})
            yield "files", ", ".join({**system.files, **(service.files if service else {})})
        case PythonSystem():
            yield "function", system.target
        case TableSystem():
            yield "table", system.path.name
        case ModelSystem():
            yield "queueing model", system.path.name
        case ManualSystem():
            yield "system", "measured by its user"
        case PluginSystem():
            yield "adapter", system.kind


def _domain(option: Option) -> str:
    if isinstance(option, Choice):
        said = ", ".join(option.spell(value) or '""' for value in option.values[:_MOST_VALUES])
        said += f" and {len(option.values) - _MOST_VALUES:,} more" * (len(option.values) > _MOST_VALUES)
    else:
        said = " to ".join(map(str, listed_or_ends(option)))
        said += f" in steps of {option.value(option.step)}" if option.step else ""
    return f"{said}, when {option.when.text}" if option.when else said


def facts(dataset: Dataset, trials: Sequence[Trial], environment: Mapping[str, str]) -> list[tuple[str, str]]:
    if isinstance(table := dataset.query.system, TableSystem):
        options = "assigned at random" if table.randomized else "observed, not assigned at random"
        rows = [("table", table.path.name), ("rows used", _tally(dataset.status.tolist()))]
        return [*rows, ("options", options)] if dataset.query.space.options else rows
    began = [f"{datetime.fromtimestamp(trial.started_at, UTC):%Y-%m-%d %H:%M} UTC" for trial in trials[:1]]
    statuses = (CUT if trial.purpose == CUT else trial.outcome.status for trial in trials)
    counted = [("trials", _tally(statuses)), *(("first trial", moment) for moment in began)]
    if isinstance(dataset.query.system, ManualSystem):  # nothing is known of the machine that measured
        return [*counted, ("readings", "told by the user"), ("unicorn", environment.get("unicorn", "unknown"))]
    return [*counted, ("time in trials", quantity(sum(t.duration_s for t in trials), "s")), *environment.items()]


def mishaps(trials: Sequence[Trial]) -> list[list[Trial]]:
    """The trials that went wrong, grouped by status and last words, whatever numbers those hold. Commonest first."""
    groups = defaultdict(list)
    for trial in trials:
        if trial.outcome.status != "ok" and trial.purpose != CUT:
            last_words = trial.outcome.detail.rstrip().rpartition("\n")[2]
            groups[trial.outcome.status, re.sub(r"\d+", "", last_words)].append(trial)
    return sorted(groups.values(), key=len, reverse=True)


def _tally(statuses: Iterable[str]) -> str:
    return ", ".join(f"{number:,} {status}" for status, number in Counter(statuses).most_common()) or "none"
