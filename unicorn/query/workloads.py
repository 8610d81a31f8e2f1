"""The `workloads` key: each trial runs them all, and its objectives are derived from their readings."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import fields, replace
from typing import Any

from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.query.blocks import Block, Command, validate
from unicorn.query.options import build_option
from unicorn.query.own_command import around
from unicorn.query.placeholders import mentions
from unicorn.query.questions import Comparison, Question
from unicorn.query.scalars import Scalar
from unicorn.query.schema import USERS, OptionBlock, Source
from unicorn.query.shell_syntax import refuse_shell_syntax
from unicorn.query.space import Choice
from unicorn.query.spec import WORKLOAD, Budget, Query, Workloads
from unicorn.query.systems import Arguments, CommandSystem, PluginSystem, PythonSystem, System


class _Workload(Block):
    command: Command


def with_commands(system: System, query: Source, *, open_files: bool) -> System:
    """Where each workload is a command, it stands in the place of `{command}`."""
    if not isinstance(written := query.file.workloads, dict):
        return system
    place = query.place.at("workloads")
    if not isinstance(system, CommandSystem):
        raise place.error(f"this system runs no command. List names, such as [a, b], which it gets as `{WORKLOAD}`.")
    if USERS not in system.command:
        raise query.place.at("system", "command").error("the workloads are the commands, so leave this one out.")
    commands = {name: around(system.command, command) for name, command in _commands(query).items()}
    for name, tree in written.items():
        if open_files and isinstance(tree, Scalar):
            with place.at(name).blamed():
                refuse_shell_syntax(tree.text, [WORKLOAD, *(query.file.options or ())], system.folder)
    return replace(system, command=next(iter(commands.values()), system.command), workload_commands=commands)


def build_workloads(query: Source, system: System, options: Collection[str], *, open_files: bool) -> Workloads | None:
    file, place = query.file, query.place.at("workloads")
    if file.workloads is None:
        if "combine" in file.model_fields_set:
            raise query.place.at("combine").error("this says how `workloads` count. List them.")
        return None
    if not isinstance(system, CommandSystem | PythonSystem | PluginSystem) or file.sweep:
        raise place.error("several workloads need a command, a function or an adapter, and cannot go with `sweep`.")
    if len(file.workloads) < 2:
        raise place.error("list at least two.")
    if WORKLOAD in options:
        raise query.place.at("options").error(f"with `workloads`, no option can be called {quoted(WORKLOAD)}.")
    if isinstance(file.workloads, dict):
        names = list(map(Scalar.word, file.workloads))
    elif open_files and isinstance(system, CommandSystem) and not mentions(system, WORKLOAD):
        raise place.error(f"all would run alike. Use {{{WORKLOAD}}} in the command, or write `NAME: COMMAND` here.")
    else:
        names = list(file.workloads)
    option = build_option(WORKLOAD, OptionBlock.model_construct(values=names), place)
    assert isinstance(option, Choice)
    return Workloads(option, by_worst=file.combine == "worst", commands=_commands(query))


def _commands(query: Source) -> dict[str, Arguments]:
    written, place = query.file.workloads if isinstance(query.file.workloads, dict) else {}, query.place.at("workloads")
    return {name: validate(_Workload, {"command": tree}, place.at(name)).command for name, tree in written.items()}


def with_runs(query: Query, runs: int) -> Query:
    """With a budget of so many measured runs. A trial makes one for each workload."""
    if runs < query.runs_a_trial:
        raise InputError(f"a trial runs {query.runs_a_trial} workloads, so a budget of {runs} allows none.")
    return replace(query, budget=Budget(runs // query.runs_a_trial, query.budget.time_s))


def for_each_workload(question: Question, workloads: Workloads | None) -> Question:
    """A limit or a goal holds for each workload, and not only on average."""
    if workloads is None:
        return question

    def each(wanted: object) -> Sequence[object]:
        if not isinstance(wanted, Comparison) or workloads.whole_of(wanted.name):
            return [wanted]
        return [replace(wanted, name=part) for part in workloads.parts(wanted.name)]

    keys = {field.name for field in fields(question)} & {"limits", "goals"}
    changes: dict[str, Any] = {key: tuple(one for w in getattr(question, key) for one in each(w)) for key in keys}
    return replace(question, **changes)


def start_name(query: Query) -> str | None:
    """The configuration that the worst case is relative to. None for the defaults."""
    asked = sorted(query.questions, key=lambda question: not question.recommends)
    return next((name for question in asked for name in question.configurations), None)


def check_start(query: Query, question: Question) -> None:
    if query.workloads and query.workloads.by_worst and question.recommends:
        own, start = map(query.configuration, (question.configurations[0], start_name(query)))
        if own != start:
            raise InputError(
                f"the worst case is relative to {start_name(query) or 'the defaults'}, so start there too, "
                "or ask this in a query of its own."
            )
