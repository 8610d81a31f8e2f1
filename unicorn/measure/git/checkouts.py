"""The adapter of a command that runs in a checkout of each trial's commit."""

from __future__ import annotations

import fcntl
import hashlib
import logging
import math
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from unicorn.errors import MeasurementError
from unicorn.measure.adapter import Outcome
from unicorn.measure.command import CommandAdapter
from unicorn.measure.cutting import cutting_after
from unicorn.measure.git.repository import LOCATING_VARIABLES, GitError, Repository
from unicorn.measure.processes.site import Site
from unicorn.measure.profiling.functions import FunctionEvents, built_in_s, undisturbed_s
from unicorn.measure.profiling.profiler import Profiler
from unicorn.measure.templates import Commands
from unicorn.query.builtin_readings import BUILT_IN_UNITS, RUNNING_TIME
from unicorn.query.commits import SHORT_HASH
from unicorn.query.space import Config, Value
from unicorn.query.spec import WORKLOAD, Query
from unicorn.query.systems import Arguments, CommandSystem

BUSY_SHARE = 0.5  # of a run on a core, from which its functions are worth sampling

_TOOLCHAIN = re.compile(r"CC|CXX|FC|(C|CXX|CPP|F|LD|GO|RUST)FLAGS|JAVA_HOME|RUSTUP_TOOLCHAIN")
_TO_COPY = "Have the build make it, give a tool's absolute path, or name a benchmark with --copy or under `copy`."

_log = logging.getLogger(__name__)


class CheckoutAdapter:
    """The command's own adapter works in a link, which leads to one checkout after another."""

    def __init__(self, query: Query, open_adapter: Callable[[CommandSystem], CommandAdapter]) -> None:
        system = query.system
        assert isinstance(system, CommandSystem)
        self._system, self._objectives, self._repository = system, query.objectives, Repository(system.folder)
        self._problems: dict[Path, str] = {}  # not kept on disk: what a build lacked may have been installed since
        self._checkouts: dict[tuple[str, Arguments], Path] = {}  # by commit and build
        self._has_run: set[tuple[Path, Value | None]] = set()  # with the workload
        is_plain = not (system.service or system.stacks or system.locks)
        is_of_time = all(BUILT_IN_UNITS.get(name, "s") == "s" for name in query.objectives)
        self._may_profile = system.profile is None and is_plain and is_of_time
        if inherited := [word for name in LOCATING_VARIABLES if name in os.environ for word in ("-u", name)]:
            keys = (key for key in system.COMMANDS if getattr(system, key))
            system = self._system = replace(system, **{key: ("env", *inherited, *getattr(system, key)) for key in keys})  # type: ignore[arg-type]
        # The other options must not sway a build unseen, since each commit has only one.
        others = [f"{{{name}}}" for name in query.space.options if name != system.commit_option]
        env = {name: value for name, value in system.env.items() if not any(other in value for other in others)}
        with ExitStack() as held:
            site = held.enter_context(closing(Site()))
            self._commands = Commands(site, system.folder, (), query.space, query.space.complete({}), env=env)
            self._home, self._link = system.checkouts or site.scratch / "checkouts", site.scratch / "checkout"
            self._link.symlink_to(self._repository.top)  # for `setup`
            linked = replace(system, folder=self._link / self._repository.subfolder)
            self._adapter = held.enter_context(closing(open_adapter(linked)))
            self._held = held.pop_all()

    def measure(self, config: Config) -> Outcome:
        commands = self._commands.at(config)
        commit = str(config[self._system.commit_option])
        build = tuple(map(commands.fill, self._system.build))
        if (commit, build) not in self._checkouts:
            self._checkouts[commit, build] = self._home / f"{commit[:SHORT_HASH]}-{self._digest_of(build, commands)}"
        checkout = self._checkouts[commit, build]
        if problem := self._problems.get(checkout) or self._built(commit, checkout, commands):
            self._problems[checkout] = problem
            return Outcome("failed", detail=problem)
        self._link.unlink()
        self._link.symlink_to(checkout)
        outcome = self._warm_up(config, checkout) or self._run(config)
        return outcome if outcome.status != "failed" else replace(outcome, detail=outcome.detail + self._hint(checkout))

    def close(self) -> None:
        self._held.close()

    def _warm_up(self, config: Config, checkout: Path) -> Outcome | None:
        """A first run fills caches, such as Python's bytecode, and would make each new commit look slow.

        Returns it if it failed.
        """
        if (first := (checkout, config.get(WORKLOAD))) in self._has_run or self._system.warmup:
            return None
        profiler, self._adapter.profiler = self._adapter.profiler, None
        try:
            with cutting_after(math.inf):
                outcome = self._adapter.measure(config)
        finally:
            self._adapter.profiler = profiler
        self._has_run.add(first)
        self._profile_if_busy(outcome)
        return None if outcome.status == "ok" else outcome

    def _run(self, config: Config) -> Outcome:
        try:
            outcome = self._adapter.measure(config)
        except MeasurementError:
            if self._system.profile or not self._adapter.profiler:
                raise
            self._adapter.profiler = None  # nobody asked for it, and it does not apply
            return self._adapter.measure(config)
        self._profile_if_busy(outcome)
        return outcome

    def _profile_if_busy(self, outcome: Outcome) -> None:
        if self._may_profile and built_in_s(outcome, RUNNING_TIME) > BUSY_SHARE * undisturbed_s(outcome):
            self._may_profile = False
            with suppress(MeasurementError):  # this machine lacks a tool
                self._adapter.profiler = Profiler(FunctionEvents())
                self._adapter.profiler.protect(self._objectives)

    def _digest_of(self, build: Arguments, commands: Commands[Site]) -> str:
        """Of all but the commit that goes into a checkout, as far as that can be known."""
        words = [word for argument in build for word in argument.split()]
        files = [Path(found) for word in (*words, *["cc"] * bool(build)) if (found := _program(word))]
        files += [path for name in self._system.copy for path in _files_in(self._system.folder / name)]
        env = {name: value for name, value in sorted(os.environ.items()) if _TOOLCHAIN.fullmatch(name)}
        env |= {name: commands.fill(value) for name, value in commands.env.items()}
        marks = [(str(path.resolve()), path.stat().st_mtime_ns) for path in files]
        return hashlib.sha256(ascii((build, env, marks, self._repository.subfolder)).encode()).hexdigest()[:8]

    def _built(self, commit: str, checkout: Path, commands: Commands[Site]) -> str:
        """What went wrong, if anything did. A build that was cut short is made again from nothing."""
        done, folder = checkout / ".git" / "built", checkout / self._repository.subfolder
        try:
            with self._lock(checkout):
                if done.exists():
                    return ""
                if self._system.build:
                    _log.info("Building %s.", commit[:SHORT_HASH])
                shutil.rmtree(checkout, ignore_errors=True)
                self._repository.check_out(commit, checkout)
                for name in self._system.copy:
                    _copy(self._system.folder / name, folder / name, checkout)
                if not folder.is_dir():
                    return f"This commit has no folder {self._repository.subfolder}."
                building = replace(commands, folder=folder)
                if problem := building.hook("The build", self._system.build, "build", keep_background=False):
                    return problem + self._hint(checkout)
                done.touch()
                return ""
        except GitError as error:
            return f"This commit cannot be checked out. {error}"
        except OSError as error:
            raise MeasurementError(f"Cannot write the checkout {checkout}: {error}.") from error

    @contextmanager
    def _lock(self, checkout: Path) -> Iterator[None]:
        """Against other workers."""
        self._home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self._home / ".gitignore").write_text("*\n", encoding="utf-8")
        with (self._home / f".{checkout.name}.lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _hint(self, checkout: Path) -> str:
        system, folder = self._system, checkout / self._repository.subfolder
        words = (word for argument in (*system.build, *system.command) for word in argument.split())
        lacking = (w for w in words if os.path.isfile(system.folder / w) and not os.path.exists(folder / w))  # noqa: PTH110, PTH113  # these never raise
        return next((f"\nYour tree has {word}, and this commit does not. {_TO_COPY}" for word in lacking), "")


def _program(word: str) -> str | None:
    """One outside the checkout. Any other file that a build names may be its log."""
    if word.startswith("/") and word.endswith((".sh", ".py")) and os.path.isfile(word):  # noqa: PTH113
        return word
    return shutil.which(word) if word.startswith("/") or "/" not in word else None


def _files_in(path: Path) -> list[Path]:
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path] * path.exists()


def _copy(source: Path, target: Path, checkout: Path) -> None:
    """Never through a link of the commit's, which may lead anywhere."""
    for file in _files_in(source):
        copy = Path(os.path.normpath(target / file.relative_to(source)))
        if not copy.parent.resolve().is_relative_to(checkout.resolve()):
            raise GitError(f"A copy of {file} would lie outside it.")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)
        shutil.copy(file, copy)
