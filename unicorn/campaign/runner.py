"""Runs a campaign on a real system: measure, store, and write the answers."""

from __future__ import annotations

import signal
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cached_property, partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from unicorn.campaign.dispatch import Dispatcher, measure_once
from unicorn.campaign.findings import about_workers
from unicorn.campaign.loop import Campaign
from unicorn.campaign.parallelism import InlinePool, Parallelism
from unicorn.campaign.reporting import publish, with_history, written_result
from unicorn.campaign.sources import open_sources
from unicorn.campaign.trial_log import TrialLog
from unicorn.campaign.verifying import BrokenSystemError, Verification
from unicorn.campaign.workers.pool import Pool
from unicorn.data.dataset import Dataset
from unicorn.data.hosts import levelled
from unicorn.data.loading import load_dataset
from unicorn.data.sources import Source
from unicorn.errors import InputError, Interrupted, MeasurementError
from unicorn.measure.signals import Signalled, Terminated, interruptible
from unicorn.query.loader import parse_question
from unicorn.query.spec import Budget, Query
from unicorn.questions.exhibits.focus import sides_of
from unicorn.questions.result import answer_one, conclude_from, evidence_of
from unicorn.report.sharing import restored
from unicorn.results import Answer, Disturbance, Progress, Result
from unicorn.search.strategies.base import strategy_named
from unicorn.store.folder import about_taken_names, remove_outputs
from unicorn.store.records import Stop
from unicorn.store.store import Store
from unicorn.store.trial import VERIFY, Trial


def run_campaign(
    query: Query, folder: Path, on_progress: Callable[[Progress], None] | None, parallelism: Parallelism
) -> Result:
    # First, so that a bad strategy or source leaves the folder as it was.
    strategy_named(query.strategy)
    sources = open_sources(query, folder)
    result = None
    try:
        # More threads gain nothing on matrices this small, and while they spin they disturb the next trial.
        with interruptible(), threadpool_limits(1), Store.open(folder, query) as store:
            session = _Session(query, store, TrialLog(query, store, on_progress), parallelism)
            try:
                stop = session.measure(sources)
            except KeyboardInterrupt:
                with suppress(MeasurementError, InputError):
                    result = session.publish(Stop.INTERRUPTED, sources) if session.is_verified else None
                raise
            return session.publish(stop, sources)
    except KeyboardInterrupt as interrupt:
        if isinstance(interrupt, Signalled) and interrupt.number != signal.SIGINT:
            raise Terminated(interrupt.number, result) from None
        raise Interrupted(result) from None


def end_campaign(
    store: Store, query: Query, stop: Stop, sources: Sequence[Source], mishaps: Iterable[Disturbance] = ()
) -> Result:
    """Answer from the stored trials, and write the result and the report."""
    trials = store.current_trials()
    dataset = _usable(query, trials)
    store.record_stop(stop)
    evidence = evidence_of(dataset)
    result = conclude_from(evidence, len(levelled(query, trials)), _sentence(stop, query.budget), sources)
    disturbances = (*result.disturbances, *about_workers(query, trials), *mishaps)
    notes = (*result.notes, *about_taken_names(store.folder))
    result = result.model_copy(update={"disturbances": disturbances, "notes": notes})
    return publish(store, with_history(result, store, trials), evidence, trials)


def answer_from_store(store: Store, question: str) -> Answer:
    dataset = stored_runs(store)
    parsed = parse_question(question, dataset.query)
    with threadpool_limits(1):
        return answer_one(dataset, parsed)


def stored_runs(store: Store) -> Dataset:
    """Refuses a campaign with no good run."""
    dataset = load_dataset(store)
    return dataset if dataset.ok.any() else _usable(dataset.query, store.current_trials())


class _Session:
    """One start or resume of a campaign."""

    def __init__(self, query: Query, store: Store, trial_log: TrialLog, parallelism: Parallelism) -> None:
        self._query, self._store, self._trial_log, self._parallelism = query, store, trial_log, parallelism
        self._mishaps: dict[str, str] = {}  # of the workers: findings, to their remedies
        self.is_verified = not trial_log.trials  # until then, the stored trials may be of another system

    def measure(self, sources: Sequence[Source]) -> Stop:
        query, trial_log = self._query, self._trial_log
        with ExitStack() as self._held:
            if not self.is_verified:
                self._verify()
            if self._store.stop() is Stop.SETTLED:
                return Stop.SETTLED
            campaign, warn = Campaign(query, trial_log.trials, sources), self._mishaps.__setitem__
            if room := trial_log.room():
                pool = self._inline_pool if self._is_inline else self._hold(self._parallelism.pool(query, room, warn))
                room = Dispatcher(campaign, trial_log, pool, warn).run()
        if room and campaign.is_settled and not trial_log.is_hopeless:
            return Stop.SETTLED
        if not trial_log.clock.is_limited:
            return Stop.SHARES if room else Stop.TRIALS
        return Stop.TIME if len(trial_log.trials) + room < query.budget.trials else Stop.TRIALS

    def publish(self, stop: Stop, sources: Sequence[Source]) -> Result:
        mishaps = (Disturbance(kind="workers", finding=text, remedy=remedy) for text, remedy in self._mishaps.items())
        return end_campaign(self._store, self._query, stop, sources, mishaps)

    @property
    def _is_inline(self) -> bool:
        """Trials from other hosts have to be compared with this one's, which only a worker's calibration does."""
        return self._parallelism.is_sequential and not any(trial.host for trial in self._trial_log.trials)

    @cached_property
    def _inline_pool(self) -> InlinePool:
        """Set up once, when it is first needed."""
        pool = InlinePool(self._query)
        self._held.enter_context(closing(pool.executor)).open(self._query)
        return pool

    def _hold(self, pool: Pool) -> Pool:
        return self._held.enter_context(closing(pool))

    def _verify(self) -> None:
        query, store, written = self._query, self._store, written_result(self._store)
        answers = restored(written, query).answers if written else ()
        named = [side.configuration for a in answers for side in sides_of(a).values()]
        verification = Verification(query, self._trial_log, named, [t for t in store.trials() if t.purpose == VERIFY])
        try:
            if self._is_inline:
                verification.run(lambda config, limit_s: measure_once(self._inline_pool, config, limit_s))
            else:
                with closing(self._parallelism.pool_of_one(query, verification.known_hosts)) as pool:
                    verification.run(partial(measure_once, pool))
        except BrokenSystemError:
            remove_outputs(store.folder)
            raise
        self.is_verified = True


def _sentence(stop: Stop, budget: Budget) -> str:
    match stop:
        case Stop.SETTLED:
            return "Every question was settled before the budget ran out."
        case Stop.SHARES:
            return f"Each question used what it could of its share of the {budget.trials} trials."
        case Stop.TIME:
            return f"The time budget of {budget.time_s:g} s was used."
        case Stop.TRIALS:
            return f"The budget of {budget.trials} trial{'s' * (budget.trials > 1)} was used."
    return "The campaign was interrupted."


def _usable(query: Query, trials: Sequence[Trial]) -> Dataset:
    dataset = Dataset.empty(query).extended(levelled(query, trials))
    if dataset.ok.any():
        return dataset
    if failed := [trial for trial in trials if trial.outcome.status != "ok"]:
        raise MeasurementError(
            f"The system could not be measured: no trial of {len(trials)} ended well. "
            f"The first ({failed[0].outcome.status}):\n{failed[0].outcome.detail}"
        )
    raise MeasurementError("There is no trial of the query's options to answer from.")
