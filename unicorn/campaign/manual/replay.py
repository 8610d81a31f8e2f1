"""A campaign that goes on in another process.

A plan is a generator, which cannot be stored. But the same calls give the same campaign, so a journal holds a bookmark
and the calls since, and the next process makes them again. The bookmark moves up wherever a plan can begin again at no
loss, which keeps the journal short however long the campaign grows.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from unicorn.campaign.loop import Bookmark, Campaign, Request
from unicorn.data.sources import Source
from unicorn.query.space import Config
from unicorn.query.spec import Query
from unicorn.search.control_runs import INTERRUPTIBLE
from unicorn.store.trial import Suggested, Trial

LEAST_STEPS = 8  # before a plan is broken off, so that one that counts several trials in a row gets them


class _Step(NamedTuple):
    """One call of `ask`. Trials go by their numbers."""

    told: Sequence[int]  # since the step before
    pending: Sequence[int]
    room: int
    config: Config | None  # that it gave
    purpose: str


class ReplayedCampaign:
    def __init__(
        self,
        query: Query,
        sources: Sequence[Source],
        trials: Sequence[Trial],
        suggested: Sequence[Suggested],
        journal: Mapping[str, Any],
    ) -> None:
        self._query, self._sources, self._trials = query, sources, {trial.number: trial for trial in trials}
        # Where the arithmetic differs from the last process's, as on another kind of processor, the plan begins again.
        if not (journal and self._replay(journal, {each.number: each for each in suggested})):
            self._begin(list(self._trials), journal.get("reached"))

    @property
    def is_settled(self) -> bool:
        return self._campaign.is_settled

    def ask(self, room: int, pending: Sequence[Suggested]) -> Request | None:
        return self._step([number for number in self._trials if number not in self._learned], pending, room)

    def journal(self) -> dict[str, Any]:
        reached = self._campaign.bookmark
        is_searching = len(self._steps) >= LEAST_STEPS and self._steps[-1].purpose in INTERRUPTIBLE
        if not self._campaign.is_inside_plan or (is_searching and not reached.sequential_left):
            return {"history": sorted(self._learned), "bookmark": reached, "steps": [], "reached": reached}
        return {"history": self._history, "bookmark": self._bookmark, "steps": self._steps, "reached": reached}

    def _begin(self, history: Sequence[int], bookmark: Sequence[Any] | None) -> None:
        self._history, self._bookmark, self._learned = history, bookmark, set(history)
        self._steps: list[_Step] = []
        self._campaign = Campaign(self._query, [self._trials[number] for number in history], self._sources)
        if bookmark:
            self._campaign.open_at(Bookmark(*bookmark))

    def _replay(self, journal: Mapping[str, Any], suggested: Mapping[int, Suggested]) -> bool:
        """Whether every step went as before."""
        self._begin(journal["history"], journal["bookmark"])
        for step in map(_Step._make, journal["steps"]):
            self._step(step.told, [suggested[number] for number in step.pending], step.room)
            if self._steps[-1] != step:
                return False
        return True

    def _step(self, told: Sequence[int], pending: Sequence[Suggested], room: int) -> Request | None:
        for number in told:
            self._campaign.tell(self._trials[number])
        self._learned.update(told)
        request = self._campaign.ask(room, [Request(each.config, each.purpose, each.question) for each in pending])
        config, purpose = (request.config, request.purpose) if request else (None, "")
        self._steps.append(_Step(told, [each.number for each in pending], room, config, purpose))
        return request
