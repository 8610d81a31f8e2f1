"""`minimize` changes what pays, and leaves every other option as it was."""

import math

import numpy as np
import pytest
from planted import investigate, measure_all, query_of

from unicorn.campaign.loop import Campaign
from unicorn.measure.adapter import Outcome
from unicorn.model.additive import draw_effects
from unicorn.store.trial import Trial

RANGE = "{min: 0, max: 1000, default: 0}"


def asking(options, budget, seed=0, values="[2, 1, 0]", question="minimize latency"):
    listed = ", ".join(f"o{n}: {values}" for n in range(options))
    return query_of(f"options: {{{listed}}}\nbudget: {budget}\nseed: {seed}\nask: {question}")


def changes_of(answer):
    return {name: value for name, value in answer.configuration.items() if value != answer.before.configuration[name]}


@pytest.mark.parametrize(("options", "noise"), [(12, 0), (12, 0.03), (100, 0), (100, 0.03)])
def test_only_the_options_that_matter_leave_the_start(options, noise):
    rng = np.random.default_rng(0)

    def measure(config):
        return {"latency": (100 + 50 * config["o3"] + 20 * config["o7"]) * rng.lognormal(0, noise)}

    answer = investigate(asking(options, 60), measure)[0].answers[0]
    assert answer.improved
    assert changes_of(answer) == {"o3": 0, "o7": 0}
    assert [cause.option for cause in answer.root_causes] == ["o3", "o7"]


@pytest.mark.parametrize("seed", range(6))
def test_no_trial_is_spared_while_the_winner_has_few_fresh_runs(seed):
    rng = np.random.default_rng(0)
    query = asking(80, 30, seed, values="[1, 0]")
    _, trials = measure_all(query, lambda c: {"latency": (1 + c["o3"]) * rng.lognormal(0, 0.03)})
    assert len(trials) == 30 or sum(t.purpose == "confirm" and not t.config["o3"] for t in trials) >= 3


def test_a_small_gain_without_noise_is_kept():
    answer = investigate(asking(8, 40), lambda c: {"latency": 100 + 50 * c["o3"] + 0.5 * c["o7"]})[0].answers[0]
    assert changes_of(answer) == {"o3": 0, "o7": 0}


def test_many_settings_that_harm_or_crash_cost_few_trials():
    rng, gains = np.random.default_rng(1), {"o5": 0.4, "o31": 0.2, "o62": 0.15}

    def measure(config):
        if config["o9"] > 500 or config["o44"] > 100:
            return Outcome("failed")
        gain = sum(size * (1 - math.exp(-config[name] / 100)) for name, size in gains.items())
        harm = 0.3 * sum(config[f"o{n}"] > 200 for n in range(10, 16))
        return {"latency": 100 * math.exp(harm - gain) * rng.lognormal(0, 0.03)}

    result, trials = investigate(asking(80, 80, values=RANGE), measure)
    assert gains.keys() <= changes_of(result.answers[0]).keys()
    assert len(changes_of(result.answers[0])) <= 5
    assert sum(trial.outcome.status != "ok" for trial in trials) <= 10


@pytest.mark.parametrize("seed", range(3))
def test_among_many_switches_two_that_pay_only_together_are_found_beside_harmful_ones(seed):
    rng, harms = np.random.default_rng(seed), {"o2": 1.5, "o40": 0.5, "o77": 0.3}

    def measure(config):
        harm = sum(size * config[name] for name, size in harms.items())
        return {"latency": 100 * math.exp(harm - 0.6 * config["o15"] * config["o91"]) * rng.lognormal(0, 0.02)}

    answer = investigate(asking(110, 80, seed, values="[0, 1]"), measure)[0].answers[0]
    assert answer.improved
    assert [cause.option for cause in answer.root_causes[:2]] in (["o15", "o91"], ["o91", "o15"])
    assert changes_of(answer) == {"o15": 1, "o91": 1}


def test_among_many_settings_each_is_tried_both_ways():
    rng = np.random.default_rng(0)
    _, trials = measure_all(
        asking(100, 30, values=RANGE.replace("default: 0", "default: 500")),
        lambda _: {"latency": rng.lognormal(0, 0.03)},
    )
    assert all(min(values) < 500 < max(values) for values in zip(*(t.config.values() for t in trials), strict=True))


def test_among_many_settings_a_limit_rules_out_the_largest_gain():
    rng, gains = np.random.default_rng(2), {"o5": 0.5, "o31": 0.25, "o62": 0.2}

    def measure(config):
        gain = sum(size * (config[name] > 0) for name, size in gains.items())
        return {"latency": 100 * math.exp(-gain) * rng.lognormal(0, 0.03), "memory": 100 + 400 * (config["o5"] > 0)}

    query = asking(80, 60, values=RANGE, question="minimize latency subject to memory <= 200")
    answer = investigate(query, measure)[0].answers[0]
    assert answer.improved
    assert changes_of(answer).keys() == {"o31", "o62"}


def test_among_many_settings_events_lead_from_a_poor_start_to_an_optimum_in_between():
    rng, bests = np.random.default_rng(3), {"o5": 300, "o31": 500, "o62": 700}

    def phases(config):
        return {f"{name}_time": 10 + 400 * ((config[name] - best) / 500) ** 2 for name, best in bests.items()}

    def measure(config):
        times = {name: time * rng.lognormal(0, 0.03) for name, time in phases(config).items()}
        return {**times, "latency": sum(times.values())}

    answer = investigate(asking(80, 60, values=RANGE), measure)[0].answers[0]
    assert sum(phases(answer.configuration).values()) < 1.15 * 30
    assert changes_of(answer).keys() == bests.keys()
    truly_left = sum(phases(answer.configuration).values()) - 30
    assert answer.gain_left.value == pytest.approx(truly_left, abs=3)


@pytest.mark.parametrize("factor", [1, 2])
def test_among_many_settings_progress_names_only_a_true_cause(factor):
    rng, campaign, named = np.random.default_rng(0), Campaign(asking(70, 40, values="[0, 1]")), set()
    for number in range(1, 31):
        request = campaign.ask(41 - number)
        latency = 100 * factor ** request.config["o3"] * rng.lognormal(0, 0.1)
        campaign.tell(Trial(number, request.config, Outcome("ok", {"latency": latency}), *request[1:]))
        named.add(campaign.leading_cause())
    assert named - {None} == ({"o3"} if factor > 1 else set())


def test_the_additive_model_finds_planted_effects_beside_outliers():
    rng, truth = np.random.default_rng(0), np.zeros(150)
    truth[:4] = 0.5, -0.3, 0.2, 0.15
    steps = (rng.random((90, 150)) < 0.15) * 1.0
    gains = steps @ truth + rng.normal(0, 0.04, 90) - (np.arange(90) % 30 == 0)
    assert draw_effects(steps, gains, np.ones(150), np.zeros(150), 500, rng).draws.mean(axis=0) == pytest.approx(
        truth, abs=0.05
    )
