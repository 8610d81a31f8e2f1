"""Hands out the next trials of a manual system, and ends its campaign. The engine is imported only for a choice."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from unicorn.errors import InputError
from unicorn.query.masking import mask_for, masking_errors
from unicorn.query.spec import Query
from unicorn.query.systems import ManualSystem
from unicorn.questions.rank import RankCauses
from unicorn.results import RESULT_FILE, Result, Suggestion
from unicorn.store.folder import output_path, remove_outputs
from unicorn.store.records import Stop
from unicorn.store.store import Store
from unicorn.store.trial import State, Suggested, Trial

if TYPE_CHECKING:
    from unicorn.campaign.manual.replay import ReplayedCampaign
    from unicorn.data.sources import Source

MOST_TWINS = 2  # requests in a row for a configuration that is out already, which end a batch
# The campaign stops waiting for its pending trials once so many later ones are back: at least, and for each of them.
LEAST_OVERTAKERS, OVERTAKERS_EACH = 8, 4


class Batch(NamedTuple):
    trials: list[Suggestion]
    awaited: Sequence[Suggested] = ()  # with those trials
    result: Result | None = None  # once the campaign has ended


def next_batch(query: Query, folder: Path, count: int) -> Batch:
    if not isinstance(query.system, ManualSystem):
        raise InputError(
            f"The system of {query.path.name} is for `unicorn run`. To measure it yourself, "
            "write `system: {manual: true}`."
        )
    if count < 1:
        raise InputError(f"The count must be at least 1, not {count}.")
    sources: list[Source] = []
    if query.reuse:  # first, so that a bad one leaves the folder as it was
        from unicorn.campaign.sources import open_sources

        sources = open_sources(query, folder)
    with masking_errors(mask_for(query)), Store.open(folder, query) as store:
        return _Turn(query, store, sources).take(count)


def pending_in(store: Store) -> list[Suggestion]:
    return _suggestions(_still_out(store.query(), store.suggestions(), store.trials()))


class _Turn:
    """One call, which has the campaign to itself. A trial that is told meanwhile counts from the next."""

    def __init__(self, query: Query, store: Store, sources: Sequence[Source]) -> None:
        self._query, self._store, self._sources, self._journal = query, store, sources, store.journal()
        self._trials, self._suggested = store.current_trials(), store.suggestions()
        self._last_number = max([0, *(trial.number for trial in store.trials()), *(s.number for s in self._suggested)])
        out = _still_out(query, self._suggested, self._trials)
        self._room = max(query.budget.trials - len(self._trials) - len(out), 0)
        self._awaited = [each for each in out if each.state == State.AWAITED]
        self._new: list[Suggested] = []
        self._passed_over: list[Suggested] = []

    def take(self, count: int) -> Batch:
        if self._journal.get("idle") == self._situation():
            if self._awaited:
                return Batch([], self._awaited)
            with suppress(InputError):
                result = Result.read(output_path(self._store.folder, RESULT_FILE))
                if self._store.stop() and result.trials == len(self._trials):
                    return Batch([], result=result)
        return self._choose(count)

    def _situation(self) -> list[int]:
        """Where this is as it was when the campaign had no more to give, it still has none."""
        return [len(self._trials), self._room, *(each.number for each in self._awaited)]

    def _choose(self, count: int) -> Batch:
        from threadpoolctl import threadpool_limits

        from unicorn.campaign.manual.replay import ReplayedCampaign
        from unicorn.campaign.runner import end_campaign
        from unicorn.data.encoding import Encoding

        query, store = self._query, self._store
        sources, row_of = self._sources, Encoding(query.space).row
        # After an edit of the query, a trial with a value that is no longer on offer has nothing to teach.
        self._pass_over([each for each in self._awaited if any(map(math.isnan, row_of(each.config)))])
        with threadpool_limits(1):
            campaign = ReplayedCampaign(_with_a_plan(query), sources, self._trials, self._suggested, self._journal)
            self._fill(campaign, count)
            if not self._new and self._is_overtaken():
                self._pass_over(self._awaited)
                self._fill(campaign, count)
            self._save(campaign, is_idle=len(self._new) < count and not self._is_overtaken())
            if self._awaited:
                return Batch(_suggestions(self._new), self._awaited)
            stop = Stop.TRIALS if not self._room else Stop.SETTLED if campaign.is_settled else Stop.SHARES
            return Batch([], result=end_campaign(store, query, stop, sources))

    def _fill(self, campaign: ReplayedCampaign, count: int) -> None:
        """A repeat waits until its twin is back: runs at one moment would understate the noise."""
        twins = 0
        while self._room and len(self._new) < count and twins < MOST_TWINS and not self._is_repeating():
            if (request := self._lost_choice() or campaign.ask(self._room, self._awaited)) is None:
                return
            twins = twins + 1 if any(each.config == request.config for each in self._awaited) else 0
            if not twins:
                self._last_number, self._room = self._last_number + 1, self._room - 1
                new = Suggested(self._last_number, request.config, request.purpose, request.question, time.time())
                self._new.append(new)
                self._awaited.append(new)

    def _is_repeating(self) -> bool:
        """A plan that repeats one configuration is about to decide, which it cannot do beside a pending trial."""
        last = [*self._suggested, *self._new][-2:]
        return len(last) == 2 and last[0].config == last[1].config and last[1] in self._awaited

    def _lost_choice(self) -> Suggested | None:
        """A plan asks only once for a run of what it has chosen, and its answer rests on that run."""
        from unicorn.search.confirmation import CHOSEN

        last = self._suggested[-1] if self._journal and self._suggested and not self._awaited else None
        return last if last and last.purpose in CHOSEN and all(t.number != last.number for t in self._trials) else None

    def _is_overtaken(self) -> bool:
        if not self._awaited:
            return False
        later = sum(trial.number > self._awaited[-1].number for trial in self._trials)
        return later >= max(LEAST_OVERTAKERS, OVERTAKERS_EACH * len(self._awaited))

    def _pass_over(self, some: Sequence[Suggested]) -> None:
        self._passed_over += some
        self._awaited = [each for each in self._awaited if each not in some]

    def _save(self, campaign: ReplayedCampaign, *, is_idle: bool) -> None:
        if self._awaited:  # so that a result in the folder always means that the campaign has ended
            remove_outputs(self._store.folder)
        with self._store.transaction("the suggested trials") as database:
            for each in self._new:
                database.insert("suggestions", **asdict(each))
            for each in self._passed_over:
                database.mark_suggestion(each.number, State.PASSED_OVER)
            journal = campaign.journal() | {"idle": self._situation() if is_idle else None}
            database.update_opening(journal=journal, stopped=Stop.UNKNOWN)


def _still_out(query: Query, suggested: Sequence[Suggested], trials: Sequence[Trial]) -> list[Suggested]:
    expire_s = query.system.expire_s if isinstance(query.system, ManualSystem) else None
    told, oldest = {trial.number for trial in trials}, time.time() - expire_s if expire_s else 0
    return [s for s in suggested if s.number not in told and s.state != State.LOST and s.suggested_at > oldest]


def _with_a_plan(query: Query) -> Query:
    """Where the questions are left to `ask`, the trials survey the whole space."""
    surveys = tuple(RankCauses(f"rank causes of {name}", name) for name in query.objectives)
    return query if query.questions else replace(query, questions=surveys)


def _suggestions(suggested: Sequence[Suggested]) -> list[Suggestion]:
    return [Suggestion(trial=each.number, configuration=dict(each.config)) for each in suggested]
