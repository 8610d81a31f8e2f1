"""From a query file to a `Query`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from unicorn.errors import InputError
from unicorn.query.asking import Scope
from unicorn.query.assembly import build_space, refuse_split_numbers
from unicorn.query.commits import pinned_options, with_commit_option
from unicorn.query.config_options import with_differences
from unicorn.query.configurations import Configurations, build_configurations
from unicorn.query.document import Place, read_text
from unicorn.query.guarantees import build_guarantees
from unicorn.query.knowledge import build_knowledge
from unicorn.query.placeholders import check_options, check_placeholders, mentions
from unicorn.query.questions import Direction, Question
from unicorn.query.readings import Readings, build_readings, build_units, check_reported, reported_by
from unicorn.query.ready import build_system, is_folder
from unicorn.query.schema import Source, has_templates
from unicorn.query.shell_syntax import check_commands, check_flags
from unicorn.query.space import Choice, Option, arguments_of
from unicorn.query.spec import WORKLOAD, Budget, Query
from unicorn.query.sweeps import COEFFICIENTS, build_sweep
from unicorn.query.systems import CommandSystem, ManualSystem, TableSystem
from unicorn.query.workloads import build_workloads, check_start, with_runs


def load_query(path: Path, text: str | None = None, kept: Mapping[str, Any] | None = None) -> Query:
    """Read and check a query file, or the `text` that is to stand there, with the files that its system names."""
    query = _build(read_text(path) if text is None else text, path, {}, open_files=True, kept=kept)
    if not query.space.options and query.needs_model:
        raise Place(query.path).error("name the table's settings under `options`. `unicorn init` can guess them.")
    return query


def parse_query(text: str, path: Path, kept: Mapping[str, Any] | None = None) -> Query:
    """Check a query as if it stood at `path`, without opening its system's files.

    This is for reading a stored campaign. Templates given as `{from: path}` are missing from the system's `files`.
    """
    return _build(text, path, {}, open_files=False, kept=kept)


def without_place(error: InputError, path: Path) -> str:
    """The message alone, for a query that the user did not write: its file and line would mean nothing."""
    return re.sub(rf"^.*{re.escape(path.name)}(:\d+)?: ", "", str(error))


def with_templates(stored: Query) -> Query:
    """A store keeps the query's text, but not the template files that it names. They may still be where they were."""
    with suppress(InputError):
        if (current := load_query(stored.path)).text == stored.text:
            return replace(stored, system=current.system)
    return stored


def with_kept(query: Query, **more: Any) -> Query:
    """Check a query again, now that its server has listed the values of the settings that it only names."""
    return _build(query.text, query.path, {}, open_files=True, kept={**query.kept, **more})


def require_source(path: Path, query: Query) -> None:
    """Refuse a path under `reuse` that leads nowhere. Not part of loading: a begun campaign outlives its sources."""
    if not os.path.exists(path):  # noqa: PTH110  # unlike Path.exists, it never raises
        place = Source.parse(query.text, query.path).place.at("reuse", query.reuse.index(path))
        raise place.error(f"{path} does not exist. Name an earlier campaign's folder, or a table.")


def unused_options(query: Query) -> list[str]:
    """Those that never reach the command. One may be a decoy on purpose, so they stop no run."""
    if not isinstance(system := query.system, CommandSystem) or query.ready_system or system.config:
        return []
    space = query.space
    rules = [*space.constraints, *(option.when for option in space.options.values() if option.when)]
    varied = [
        name for name, option in space.options.items() if not isinstance(option, Choice) or len(option.values) > 1
    ]
    return [name for name in varied if not mentions(system, name) and not any(name in rule.names for rule in rules)]


def with_inferred_options(query: Query, inferred: Mapping[str, Option]) -> Query:
    """Check a query again, now that its table has shown the values of the options that it only names."""
    if not inferred:
        return query
    resolved = _build(query.text, query.path, inferred, open_files=False, shown_units=query.units)
    return replace(query, space=resolved.space, configurations=resolved.configurations, questions=resolved.questions)


def parse_question(text: str, query: Query) -> Question:
    """Check one more question against a query."""
    readings = Readings(
        query.objectives, query.events, query.context, query.units, reported_by(query.system), query.space.options
    )
    readings = replace(readings, workloads=query.workloads)
    is_table = isinstance(query.system, TableSystem)
    question = Scope(query.space, readings, Configurations(query.configurations), is_table).question(text)
    if question.needs_model and not query.space.options:
        raise InputError("This question needs a query that names the table's settings under `options`.")
    check_start(query, question)
    return question


def _build(
    text: str,
    path: Path,
    inferred: Mapping[str, Option],
    *,
    open_files: bool,
    shown_units: Mapping[str, str] | None = None,
    kept: Mapping[str, Any] | None = None,
) -> Query:
    path, kept = path.absolute(), dict(kept or {})
    source = Source.parse(text, path)
    file = source.file
    system, ready = build_system(source, kept, open_files=open_files)
    if ready and is_folder(file.system["use"].text):  # which may be gone when the campaign is read
        kept["ready"] = ready.text
    if open_files:
        refuse_split_numbers(source, text)
    if open_files and isinstance(system, CommandSystem) and system.config:
        source = Source.parse(text := with_differences(source, text, system, system.config), path)
        file = source.file
    units = {**(shown_units or {}), **build_units(source, ready, system)}  # a table shows some in its cells
    space = build_space(source, ready, system, units, {**inferred, **pinned_options(kept)})
    system = with_commit_option(system, space.options, source.place, is_ready=ready is not None)
    workloads = build_workloads(source, system, space.options, open_files=open_files)
    placeholders = [*space.options, *[WORKLOAD] * bool(workloads)]
    # An option may be used only in a template, so this needs them all.
    if isinstance(system, CommandSystem) and (open_files or not any(map(has_templates, filter(None, (ready, source))))):
        check_placeholders(system, placeholders, source.place.at("system"))
        check_options(system, placeholders, (ready or source).place.at("system"))
    if isinstance(system, CommandSystem) and open_files:  # a stored campaign has run, whatever its commands held
        single = [name for name in placeholders if name not in space.options or not arguments_of(space.options[name])]
        for each in filter(None, (ready, source)):
            check_commands(system, single, each)
        check_flags(system, space.options, source.place.at("system"))
    if isinstance(system, ManualSystem) and file.budget and file.budget.time:
        raise source.place.at("budget", "time").error("Unicorn keeps no time for a manual system. Give `trials`.")
    sweep, space = build_sweep(source, system, space)
    readings = build_readings(source, ready, system, space.options, units)
    readings = replace(readings, reported=(*readings.reported, *(COEFFICIENTS if sweep else ())))
    if workloads:
        units = {**{part: unit for name, unit in units.items() for part in workloads.parts(name)}, **units}
        readings = replace(readings, units=units, workloads=workloads)
    configurations = build_configurations(source, ready, space, units)
    if not file.objectives:
        readings = _with_asked_objectives(Scope(space, readings, configurations), source)
    questions, scope = [], Scope(space, readings, configurations, isinstance(system, TableSystem))
    for index, question in enumerate(file.ask):
        with source.place.at("ask", index).blamed():
            questions.append(scope.question(question))
    if ready and ready.has_own_command and not file.objectives:
        readings = _with_named_objectives(readings, questions)
    if open_files:
        check_reported(source, ready, system, questions)
    if not readings.objectives and not isinstance(system, TableSystem):
        raise source.place.error("there is no objective. Add `objectives`, such as `wall_time: minimize`.")
    query = Query(
        system=system,
        space=space,
        objectives=readings.objectives,
        questions=tuple(questions),
        are_objectives_asked=not file.objectives,
        events=readings.events,
        context=readings.context,
        units=units,
        knowledge=build_knowledge(source, ready, system, readings),
        configurations=configurations.usable,
        guarantees=build_guarantees(source, ready, space.options),
        budget=Budget.of(file.budget.trials, file.budget.time) if file.budget else Budget(is_given=False),
        seed=file.seed,
        strategy=file.search.strategy if file.search else Query.strategy,
        cut_trials=file.search.cut_trials if file.search else True,
        rank_paths=file.search.rank_paths if file.search else True,
        reuse=tuple(map(source.place.locate, file.reuse)),
        sweep=sweep,
        workloads=workloads,
        syntax=file.apply or (ready or source).file.apply,
        ready_system=file.system["use"].text if ready else None,
        ready_folder=ready.folder if ready else None,
        own_command=ready.own_command if ready else (),
        kept=kept,
        path=path,
        text=text,
    )
    for index, asked in enumerate(questions):
        with source.place.at("ask", index).blamed():
            check_start(query, asked)
    with source.place.at("budget").blamed():
        return with_runs(query, file.budget.trials) if file.budget and file.budget.trials else query


def _with_named_objectives(readings: Readings, questions: Sequence[Question]) -> Readings:
    """The user's command may give only some of a ready system's objectives. Failing any, the first counts."""
    named = {name for question in questions for name in question.readings}
    names = [name for name in readings.objectives if name in named] or list(readings.objectives)[:1]
    return replace(readings, objectives={name: readings.objectives[name] for name in names})


def _with_asked_objectives(scope: Scope, source: Source) -> Readings:
    """`minimize latency` declares an objective, in a query that has no `objectives`."""
    # Such a name is a declaration, so it need not be among the events; a slip is still refused.
    readings = scope.readings
    open_ended = replace(scope, readings=replace(readings, events=None, reported=tuple(readings.known)))
    asked: dict[str, Direction] = {}
    for index, question in enumerate(source.file.ask):
        with source.place.at("ask", index).blamed():
            for name, direction in open_ended.declared_objectives(question):
                asked.setdefault(name, direction)
    events = None if readings.events is None else tuple(name for name in readings.events if name not in asked)
    return replace(readings, objectives={**readings.objectives, **asked}, events=events)
