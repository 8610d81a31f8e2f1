"""The `command` adapter: each trial runs a program, between its hooks, in a fresh folder."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from unicorn.errors import InputError, MeasurementError
from unicorn.measure.adapter import Outcome
from unicorn.measure.output import OutputReader, Tail
from unicorn.measure.readers import Reader, with_readings
from unicorn.measure.signals import uninterrupted
from unicorn.measure.supervisor import Launch, Supervisor
from unicorn.measure.template import Placeholders
from unicorn.query.space import Config, Space
from unicorn.query.systems import Arguments, CommandSystem


class CommandAdapter:
    def __init__(self, system: CommandSystem, space: Space, readers: Sequence[Reader] = ()) -> None:
        self._system, self._readers = system, readers
        self._space = space
        self._output = OutputReader(system.metrics)
        # One supervisor for each lifetime: the campaign, a run with its hooks, and the command alone.
        self._setup_supervisor = Supervisor()
        self._hook_supervisor = Supervisor()
        self._command_supervisor = Supervisor()
        with _writing_scratch():
            self._scratch = self._command_supervisor.make_scratch()
        try:
            self._set_up()
        except BaseException:
            self.close()
            raise

    def measure(self, config: Config) -> Outcome:
        for _ in range(self._system.warmup):
            if (outcome := self._run(config)).status != "ok":
                return replace(outcome, detail=f"In a warm-up run: {outcome.detail}")
        return self._run(config)

    def close(self) -> None:
        self._hook_supervisor.close()
        self._setup_supervisor.close()
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._command_supervisor.close()

    def _set_up(self) -> None:
        if self._system.setup:
            _, placeholders = self._new_trial_dir(self._space.complete({}))
            launch = replace(self._launch(self._system.setup, placeholders), timeout_s=None)
            if problem := _run_hook("setup", launch, self._setup_supervisor):
                raise MeasurementError(problem)

    def _run(self, config: Config) -> Outcome:
        trial_dir, placeholders = self._new_trial_dir(config)
        try:
            outcome = with_readings(self._run_and_check(placeholders), self._readers, placeholders.fill)
        finally:
            with uninterrupted():
                cleanup_problem = self._hook("cleanup", self._system.cleanup, placeholders)
                self._hook_supervisor.end_background()
                shutil.rmtree(trial_dir, ignore_errors=True)
        if cleanup_problem and outcome.status == "ok":
            return replace(outcome, status="failed", detail=cleanup_problem)
        return outcome

    def _run_and_check(self, placeholders: Placeholders) -> Outcome:
        if problem := self._hook("prepare", self._system.prepare, placeholders):
            return Outcome("failed", detail=problem)
        with self._output.capture() as output:
            launch = self._launch(self._system.command, placeholders)
            ended = self._command_supervisor.run(launch, output.stdout.feed, output.stderr.feed, watched=True)
            outcome = self._output.outcome(output, ended)
        if outcome.status == "ok" and (problem := self._hook("check", self._system.check, placeholders)):
            return replace(outcome, status="failed", detail=problem)
        return outcome

    def _hook(self, name: str, arguments: Arguments, placeholders: Placeholders) -> str:
        return _run_hook(name, self._launch(arguments, placeholders), self._hook_supervisor) if arguments else ""

    def _launch(self, arguments: Arguments, placeholders: Placeholders) -> Launch:
        return Launch(
            arguments=[placeholders.fill(argument) for argument in arguments],
            folder=self._system.folder,
            env={name: placeholders.fill(value) for name, value in self._system.env.items()},
            timeout_s=self._system.timeout_s,
        )

    def _new_trial_dir(self, config: Config) -> tuple[Path, Placeholders]:
        with _writing_scratch():
            trial_dir = Path(tempfile.mkdtemp(prefix="trial-", dir=self._scratch))
            placeholders = Placeholders(self._space, config, trial_dir)
            for name, template in self._system.files.items():
                path = (trial_dir / name).resolve()
                if trial_dir.resolve() not in path.parents:
                    raise InputError(f"The file `{name}` under `files` must lie inside the trial's folder.")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(placeholders.fill(template), encoding="utf-8")
        return trial_dir, placeholders


def _run_hook(name: str, launch: Launch, supervisor: Supervisor) -> str:
    """Return what went wrong, if anything did."""
    stdout, stderr = Tail(), Tail()
    ended = supervisor.run(replace(launch, keep_background=True), stdout.feed, stderr.feed)
    return "" if ended.succeeded else _with_output(f"The `{name}` hook {ended.describe()}.", stdout, stderr)


def _with_output(message: str, stdout: Tail, stderr: Tail) -> str:
    return f"{message}\n{stderr.text() or stdout.text()}".rstrip()


@contextmanager
def _writing_scratch() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MeasurementError(f"Cannot write the trial's folder: {error}. Set TMPDIR to use another disk.") from error
