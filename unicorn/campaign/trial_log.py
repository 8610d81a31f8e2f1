"""A campaign's finished trials: numbered, stored and announced."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import product

import numpy as np

from unicorn.campaign.clock import Clock
from unicorn.campaign.loop import Campaign, Request
from unicorn.campaign.workers.executor import Run
from unicorn.data.dataset import Dataset
from unicorn.measure.adapter import Outcome
from unicorn.measure.signals import uninterrupted
from unicorn.query.spec import Query
from unicorn.results import Progress
from unicorn.store.store import Store
from unicorn.store.trial import CUT, UNFINISHED, VERIFY, Trial

HOPELESS_FAILURES = 10  # in a row from the start, on configurations far apart


class TrialLog:
    def __init__(self, query: Query, store: Store, on_progress: Callable[[Progress], None] | None) -> None:
        self._query, self._store, self._on_progress = query, store, on_progress
        self._last_number = max((trial.number for trial in store.trials()), default=0)
        self.is_hopeless = False
        self._unannounced: list[Trial] = []
        self._take_up(store.current_trials())

    def keep(self, request: Request, run: Run, host: str = "") -> Trial:
        config, purpose, question = request
        if run.was_overdue and purpose != VERIFY and run.duration_s < self.clock.hung_after_s:
            purpose = UNFINISHED
        elif run.outcome.was_cut:
            purpose = CUT
        number, revision = self._last_number + 1, self._revision
        trial = Trial(number, config, run.outcome, purpose, question, run.started_at, run.duration_s, host, revision)
        with uninterrupted():
            self._store.add(trial)
            self._last_number = number
            trial = self._store.comparable([*self._extremes.values(), trial])[-1]
            self._note_extremes(trial)
            if purpose != VERIFY:
                self.trials.append(trial)
                self.clock.note(trial, was_overdue=run.was_overdue)
        return trial

    def room(self, workers: int = 1, running: int = 0) -> int:
        """How many more trials fit, those `running` included. The first always does."""
        room = max(self._query.budget.trials - len(self.trials), 0)
        return int(min(room, self.clock.room(workers) + running)) if self.clock.is_limited and self.trials else room

    def begin_revision(self, change: str) -> None:
        self._store.begin_revision([change])
        self._take_up([])

    def charge(self, checks: list[Trial]) -> None:
        """The runs that found the system unchanged count against the budget, unless that would leave it none."""
        if len(self.trials) + len(checks) < self._query.budget.trials:
            self.trials += checks
            self._resumed_at, self._unannounced = len(self.trials), checks

    def announce(self, trial: Trial, campaign: Campaign, room: int) -> None:
        """`campaign` has learned of the trial."""
        dataset = campaign.dataset
        self.is_hopeless = len(self.trials) - self._resumed_at >= HOPELESS_FAILURES and not dataset.ok.any()
        checks, self._unannounced = self._unannounced, []
        if self._on_progress:
            budget, cause = len(self.trials) + room, campaign.leading_cause()
            for each in (*checks, trial):
                self._announced += 1
                self._on_progress(_progress(dataset, each, self._announced, budget, cause))

    def _take_up(self, trials: list[Trial]) -> None:
        self.trials, self._resumed_at, self._announced = trials, len(trials), len(trials)
        self._extremes: dict[Hashable, Trial] = {}
        for trial in trials:
            self._note_extremes(trial)
        self.clock = Clock(self._query.budget, trials)
        self._revision = self._store.revision()
        if not trials and (change := self._store.about_revision()):
            logging.getLogger(__name__).info(change)

    def _note_extremes(self, trial: Trial) -> None:
        """What a new reading means depends on the earlier ones only through their units and the range of each sign.

        So a few trials of one reading each stand for the whole history.
        """
        status, readings, units = trial.outcome.status, trial.outcome.readings, trial.outcome.units
        for name, side in product({**readings, **units}, (-1, 1)):
            value, unit = readings.get(name, math.nan), {name: units[name]} if name in units else {}
            key = name, units.get(name), status, value < 0, value == 0, value > 0, side
            if key not in self._extremes or side * value > side * self._extremes[key].outcome.readings[name]:
                self._extremes[key] = replace(trial, outcome=Outcome(status, {name: value}, units=unit))


def _progress(dataset: Dataset, trial: Trial, done: int, budget: int, leading_cause: str | None) -> Progress:
    objectives, readings = dataset.query.objectives, trial.outcome.readings
    if dataset.query.workloads and readings and trial.number in dataset.numbers[-1:]:  # a worst case needs the start
        readings = {name: float(dataset.as_run(name)[-1]) for name in objectives if name in readings}
    best = {
        name: float((np.min if direction == "minimize" else np.max)(dataset.as_run(name)[dataset.ok]))
        for name, direction in objectives.items()
        if dataset.ok.any()
    }
    return Progress(
        trial=done,
        budget=budget,
        question=trial.question,
        purpose=trial.purpose,
        status=trial.outcome.status,
        readings={name: readings[name] for name in objectives if name in readings},
        best=best,
        leading_cause=leading_cause,
        detail=trial.outcome.detail,
    )
