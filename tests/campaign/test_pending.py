"""Trials in flight, with no process: the oldest always ends first."""

from collections import Counter

import numpy as np
import pytest
from planted import SERVER, measure_all, query_of, server
from searching import state_of

from unicorn.campaign.loop import Campaign, Request
from unicorn.measure.adapter import Outcome
from unicorn.questions.result import conclude
from unicorn.search.pending import with_pending
from unicorn.store.trial import Trial

EVERY_KIND = """
ask:
  - why latency at slow versus fast
  - fix slow so that latency improves by 50%
  - minimize latency
  - rank causes of latency
  - what if cache = 32 at slow
  - why failures
"""


def overlapped(query, measure, workers):
    """The campaign, its trials, and what was in flight when each was asked for."""
    campaign, trials, in_flight, company = Campaign(query), [], [], []
    while True:
        room = query.budget.trials - len(trials) - len(in_flight)
        if room and len(in_flight) < workers and (request := campaign.ask(room, in_flight)):
            company.append(list(in_flight))
            in_flight.append(request)
            assert len(campaign.dataset) == len(trials)
        elif in_flight:
            request = in_flight.pop(0)
            trials.append(Trial(len(trials) + 1, request.config, Outcome("ok", measure(request.config)), *request[1:]))
            campaign.tell(trials[-1])
        else:
            return campaign, trials, company


def test_one_worker_makes_the_plain_campaign():
    query = query_of(SERVER, "budget: 20\nask: [minimize latency]")
    assert overlapped(query, server(), 1)[1] == measure_all(query, server())[1]


@pytest.mark.slow
def test_eight_at_once_find_the_best_without_doubling_up_and_confirm_it_alone():
    query = query_of(SERVER, "budget: 48\nask: [minimize latency from slow]")
    campaign, trials, company = overlapped(query, server(), 8)
    answer = conclude(campaign.dataset, len(trials), "Done.").answers[0]
    assert answer.improved
    assert {"cache": 512, "threads": 8, "codec": "lz4"}.items() <= answer.configuration.items()
    searched = Counter(str(trial.config) for trial in trials if trial.purpose in ("explore", "search"))
    assert set(searched.values()) == {1}
    assert np.median([len(others) for others in company]) == 7
    confirming = [others for trial, others in zip(trials, company, strict=True) if trial.purpose == "confirm"]
    assert len(confirming) >= 2
    assert not any(confirming)


@pytest.mark.parametrize("budget", [1, 3, 9, 40])
def test_every_kind_of_question_shares_a_budget_that_is_never_exceeded(budget):
    query = query_of(SERVER, EVERY_KIND, f"budget: {budget}")
    trials = overlapped(query, server(), 8)[1]
    assert 0 < len(trials) <= budget
    assert budget < 40 or {trial.question for trial in trials} == {"", *(q.text for q in query.questions)}


@pytest.mark.slow
def test_a_fix_settles_on_real_runs_before_the_budget_ends():
    query = query_of(SERVER, "budget: 90\nask: [fix slow so that latency <= 30]")
    campaign, trials, _ = overlapped(query, server(), 8)
    answer = conclude(campaign.dataset, len(trials), "Done.").answers[0]
    assert answer.fixed
    assert answer.changes.keys() == {"cache", "threads"}
    assert trials[-1].purpose == "confirm"
    assert campaign.is_settled
    assert len(trials) < 70


def test_a_start_that_failed_on_an_unfit_host_is_run_again():
    query = query_of(SERVER, "ask: [why latency at slow versus fast]")
    campaign, slow, fast = Campaign(query), query.configurations["slow"], query.configurations["fast"]
    good, failed = Outcome("ok", {"latency": 20.0}), Outcome("failed")
    assert campaign.ask(50).config == slow
    campaign.tell(Trial(1, slow, failed, "start", host="b"))
    assert campaign.ask(49).config == fast
    campaign.tell(Trial(2, fast, good, "start", host="a"))
    assert campaign.ask(48) is None
    for number in (3, 4, 5):
        campaign.tell(Trial(number, fast, failed, "calibrate", host="b"))
    assert campaign.ask(45) == Request(slow, "start", "")


def test_an_imputed_repeat_says_nothing_of_the_noise():
    query = query_of(SERVER, "budget: 16\nask: [rank causes of latency]")
    measure, (dataset, trials) = server(0.05), measure_all(query, server(0.05))
    first = trials[0].config
    dataset = dataset.extended([Trial(17 + n, first, Outcome("ok", measure(first))) for n in range(2)])
    state = state_of(dataset)
    ahead = with_pending(state, [Request(first, "repeat", "")] * 5)
    real, imputed = state.noise("latency"), ahead.noise("latency")
    assert np.isfinite(ahead.dataset.readings["latency"][-5:]).all()
    assert imputed.freedom == real.freedom
    assert imputed.variance * imputed.scale.spread**2 == pytest.approx(real.variance * real.scale.spread**2)
    assert state.dataset is dataset
