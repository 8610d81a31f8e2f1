"""Turns the templates of a query into the commands and files of a site, by filling in each `{name}`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Generic, Self, TypeVar

from unicorn.errors import InputError, MeasurementError
from unicorn.measure.processes.launch import Launch
from unicorn.measure.processes.site import Site
from unicorn.measure.processes.streams import Tail
from unicorn.query.filling import Filling
from unicorn.query.space import Config, Space
from unicorn.query.systems import Arguments

AnySite = TypeVar("AnySite", bound=Site, covariant=True)


@dataclass(frozen=True)
class Commands(Generic[AnySite]):
    site: AnySite
    folder: Path  # where they run
    first_folders: Sequence[str]  # in front of the site's PATH
    space: Space
    config: Config
    names: Mapping[str, str] = field(default_factory=dict)  # placeholders beside the options
    env: Mapping[str, str] = field(default_factory=dict)
    timeout_s: float | None = None

    def at(self, config: Config, **names: str) -> Self:
        return replace(self, config=config, names={**self.names, **names})

    def fill(self, template: str) -> str:
        return self.filling.text(template)

    def write(self, folder: Path, templates: Mapping[str, str]) -> None:
        for name in templates:
            if Path(os.path.normpath(folder)) not in Path(os.path.normpath(folder / name)).parents:
                raise InputError(f"The file `{name}` under `files` must lie inside the trial's folder.")
        self.site.write(folder, {name: self.fill(template) for name, template in templates.items()})

    def launch(self, arguments: Arguments) -> Launch:
        env = {"PATH": os.pathsep.join([*self.first_folders, self.site.path])} if self.first_folders else {}
        env |= self.filling.variables(self.env)
        return Launch(self.filling.arguments(arguments), self.folder, env, self.timeout_s)

    def hook(self, subject: str, arguments: Arguments, group: str, *, keep_background: bool = True) -> str:
        """Return what went wrong, if anything did. A hook that fails ends its process group."""
        if not arguments:
            return ""
        launch, stdout, stderr = replace(self.launch(arguments), keep_background=keep_background), Tail(), Tail()
        ended = self.site.group(group).run(launch, stdout.feed, stderr.feed)
        return "" if ended.succeeded else ended.describe(subject, stderr.text() or stdout.text())

    def set_up(self, subject: str, arguments: Arguments, group: str) -> None:
        if problem := replace(self, timeout_s=None).hook(subject, arguments, group):
            raise MeasurementError(problem)

    @cached_property
    def filling(self) -> Filling:
        return Filling(self.space.options, self.config, {"python": self.site.python, **self.names})
