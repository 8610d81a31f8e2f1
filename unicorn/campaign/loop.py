"""The campaign as ask and tell. It decides what to run next, and neither measures nor stores.

While trials are pending, plans go on over imputed runs, but decide nothing final on them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unicorn.campaign.cutting import Cutting
from unicorn.data.dataset import Dataset
from unicorn.data.hosts import NOT_LEARNED, levelled
from unicorn.data.sources import Source
from unicorn.data.stalls import RECHECK
from unicorn.model.noise import CONFIRM
from unicorn.model.paths import leading_option
from unicorn.model.transfer import Transfer
from unicorn.query.guarantees import space_for
from unicorn.query.questions import Question
from unicorn.query.space import Config
from unicorn.query.spec import Query
from unicorn.questions.result import require_readings, targets_of
from unicorn.search.candidates import any_valid
from unicorn.search.confirmation import CHOSEN
from unicorn.search.control_runs import BASELINE, next_check
from unicorn.search.exploration import FIRST_RUNS, spread_out
from unicorn.search.models import Models
from unicorn.search.pending import with_pending
from unicorn.search.state import Plan, Proposal, SearchState, named_row
from unicorn.search.strategies.base import strategy_named
from unicorn.store.trial import Trial

# A plan that keeps ending on imputed runs counts on several real ones in a row, so it gets them one at a time.
FALSE_ENDINGS = 2
SEQUENTIAL_TRIALS = 5


class Request(NamedTuple):
    config: Config
    purpose: str
    question: str


class Bookmark(NamedTuple):
    """How far a campaign has come, beyond what its trials show."""

    waiting: Sequence[str]  # the questions that are left, by their text
    cut_short: Sequence[str]
    false_endings: int
    sequential_left: int


class Campaign:
    def __init__(self, query: Query, history: Sequence[Trial] = (), sources: Sequence[Source] = ()) -> None:
        self._query, self._strategy, self._trials = query, strategy_named(query.strategy), list(history)
        self._hosts = {trial.host for trial in history}
        self._runs = Dataset.empty(query).extended(levelled(query, history))  # as the current question sees them
        rng, targets = np.random.default_rng([query.entropy, len(history)]), targets_of(self._runs, query.questions)
        self._models = Models(targets, rng, [Transfer(source, targets, rng) for source in sources])
        names = [name for question in query.questions for name in question.configurations] or [None]
        starts = np.array([named_row(self._runs, name) for name in names])
        self._starts = starts[self._runs.encoding.allows(starts)]
        distinct = {question.text: question for question in query.questions}
        self._questions = sorted(distinct.values(), key=lambda question: question.stage)
        self._cut_short: set[str] = set()  # the questions that wanted more trials than they had
        self._sequential_left = 0  # trials that are run one at a time
        self._turn_to(self._questions)

    @property
    def dataset(self) -> Dataset:
        """Judged on every objective, whichever question is at hand."""
        return self._runs.for_question(self._query, None)

    @property
    def is_settled(self) -> bool:
        """After the last request: whether every plan ended of its own accord."""
        return not self._cut_short

    @property
    def bookmark(self) -> Bookmark:
        waiting = [question.text for question in self._waiting]
        return Bookmark(waiting, sorted(self._cut_short), self._false_endings, self._sequential_left)

    @property
    def is_inside_plan(self) -> bool:
        """Whether a plan has begun, and so may know something that no bookmark holds."""
        return self._plan is not None

    def open_at(self, bookmark: Bookmark) -> None:
        """Go on with the question that another campaign of the same query had reached. Its plan begins again."""
        self._turn_to([question for question in self._questions if question.text in bookmark.waiting])
        self._cut_short = set(bookmark.cut_short) - set(bookmark.waiting)
        self._false_endings, self._sequential_left = bookmark.false_endings, bookmark.sequential_left

    def leading_cause(self) -> str | None:
        """A first guess, from the model that is at hand. Asking changes nothing in the campaign."""
        model = self._models.latest or self._models.observed.latest
        return None if model is None else leading_option(model, self._models.targets[0])

    def ask(self, room: int, pending: Sequence[Request] = ()) -> Request | None:
        """The next trial, given `room` for so many more beside the `pending` ones.

        None means that their outcomes are needed first or, with none pending, that no question needs another trial.
        """
        if not pending:
            self._sequential_left = max(self._sequential_left - 1, 0)
        elif self._sequential_left or any(request.purpose == CONFIRM for request in pending):
            return None
        state = self._state(room, pending)
        if first := self._before_any_plan(state):
            return Request(state.encoding.config(first.row), first.purpose, "")
        while self._waiting:
            proposal = self._control_run(state, pending) or self._planned(state)
            if proposal and not (pending and proposal.purpose in CHOSEN):
                return Request(state.encoding.config(proposal.row), proposal.purpose, self._waiting[0].text)
            if pending:
                self._start_over()
                return None
            self._turn_to(self._waiting[1:])
            state = self._state(room, pending)
        return None

    def cut_after_s(self, request: Request) -> float:
        """When the trial can no longer matter, on the reference host. Infinite for one that has to be whole."""
        is_search = any(q.text == request.question and q.recommends for q in self._questions)
        if not is_search or request.purpose in CHOSEN:
            return math.inf
        return Cutting(self._query, self._runs).limit_s(self._runs.encoding.row(request.config))

    def tell(self, trial: Trial) -> None:
        self._trials.append(trial)
        self._hosts.add(trial.host)
        earlier, news = self._runs, [trial]
        if len(self._hosts) > 1 or trial.purpose in NOT_LEARNED:  # a calibration changes what its host's runs mean
            trials = levelled(self._query, self._trials)
            news = [last for last in trials[-1:] if last.number == trial.number]
            earlier = Dataset.empty(self._query).extended(trials[: len(trials) - len(news)])
            if len(earlier) < len(self._runs):  # an unfit host's failures are void, and so is what plans made of them
                self._turn_to(self._questions)
            elif len(earlier) == len(self._runs):
                earlier = earlier.with_drift(self._runs.drift)
        self._runs = runs = self._for_the_question(earlier.extended(news))
        if news and runs.counts(runs.rows[-1:]).sum() > 1:  # only a repeat can tell drift from options
            self._runs = self._models.allowing_for_drift(runs)

    def _turn_to(self, waiting: Sequence[Question]) -> None:
        """Begin with the first of these questions."""
        self._waiting, self._false_endings, self._sequential_left = waiting, 0, 0
        self._plan: Plan | None = None
        self._cut_short -= {question.text for question in waiting}
        self._space = space_for(self._query, waiting[0]) if waiting else self._query.space
        self._runs = self._for_the_question(self._runs)

    def _for_the_question(self, runs: Dataset) -> Dataset:
        question = next(iter(self._waiting), None)
        runs = runs.for_question(self._query, question).within(self._space)
        ruled_out = (
            Cutting(self._query, runs).ruled_out() if question and question.recommends and runs.cut.any() else ()
        )
        return runs if ruled_out == runs.ruled_out else replace(runs, ruled_out=ruled_out)

    def _state(self, room: int, pending: Sequence[Request]) -> SearchState:
        """With the current question's part of what the earlier ones left. That rests on the runs alone, and resumes."""
        state = with_pending(SearchState(self._runs, self._models, self._strategy, room), pending)
        if not self._waiting:
            return state
        used = [int((state.dataset.question == question.text).sum()) for question in self._waiting]
        weights = [question.budget_weight for question in self._waiting]
        share = round((room + sum(used)) * weights[0] / sum(weights))
        return replace(state, left=max(min(share - used[0], room), 0))

    def _before_any_plan(self, state: SearchState) -> Proposal | None:
        """The configurations that the questions name, and a run that gives each reading that they name."""
        runs = state.dataset
        if len(starts := state.untried(self._starts)):
            return Proposal(starts[0], "start")
        if not len(runs):
            return Proposal(any_valid(state.encoding, state.rng)[0], "start")
        later = self._query.objectives.keys() - runs.query.objectives.keys()
        if state.has_data and not all(runs.has(name) for name in self._models.targets if name not in later):
            # Some settings may report a reading that others do not.
            if len(runs.working) < FIRST_RUNS and (row := spread_out(state)) is not None:
                return Proposal(row, "explore")
            require_readings(runs.for_question(self._query, None), self._questions)
        return None

    def _control_run(self, state: SearchState, pending: Sequence[Request]) -> Proposal | None:
        if self._plan is None or any(request.purpose in (BASELINE, RECHECK) for request in pending):
            return None
        return next_check(replace(state.observed or state, left=state.left))

    def _planned(self, state: SearchState) -> Proposal | None:
        """The current plan's next trial. None once it has ended, or has no trial left."""
        question = self._waiting[0]
        try:
            if self._plan is None:
                plan: Plan = question.plan(state)
                self._plan = plan
                proposal = next(self._plan)
            else:
                proposal = self._plan.send(state)
            while proposal is None or not state.left:
                self._cut_short.add(question.text)
                if proposal:
                    return None
                proposal = self._plan.send(state)
        except StopIteration:
            return None
        return proposal

    def _start_over(self) -> None:
        """The plan ended, or chose a winner, on imputed runs. It begins again once all runs are real."""
        self._plan, self._false_endings = None, self._false_endings + 1
        self._sequential_left = SEQUENTIAL_TRIALS if self._false_endings > FALSE_ENDINGS else 1
        self._cut_short.discard(self._waiting[0].text)
