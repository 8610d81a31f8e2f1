"""A planted system on which the largest gain costs durability."""

import numpy as np
import pytest
from planted import investigate, query_of, random_runs

import unicorn
from unicorn.campaign.loop import Campaign
from unicorn.measure.adapter import Outcome
from unicorn.query.loader import parse_question
from unicorn.questions.result import answer_one
from unicorn.store.trial import Trial

STORE = """
options:
  sync: {values: [off, normal, full, extra], default: full, guarantees: {durability: [off, normal, full, extra]}}
  cache: [8, 32, 128]
  threads: [1, 2, 4]
objectives: {latency: minimize, memory: minimize}
configurations: {safe: {}, loose: {sync: normal}}
"""
SYNC_COST = {"off": 0, "normal": 20, "full": 60, "extra": 70}
KEPT = {"full", "extra"}


def store():
    rng = np.random.default_rng(0)

    def measure(config):
        latency = 5 + SYNC_COST[config["sync"]] + 240 / config["cache"] + 4 / config["threads"]
        return {"latency": latency * rng.lognormal(0, 0.01), "memory": config["cache"] + 10.0}

    return measure


def recommended(answer):
    others = [side.configuration for side in getattr(answer, "front", ())]
    others += [answer.before.configuration | repair.changes for repair in getattr(answer, "candidates", ())]
    return {config["sync"] for config in (answer.after.configuration, *others)}


def test_a_search_spends_no_trial_on_a_weaker_level_and_says_how_to_allow_it():
    result, trials = investigate(query_of(STORE, "budget: 16\nask: minimize latency from safe"), store())
    (answer,) = result.answers
    assert {trial.config["sync"] for trial in trials} <= KEPT
    assert (answer.improved, answer.configuration["sync"], answer.configuration["cache"]) == (True, "full", 128)
    assert "sync = normal or off (durability)" in answer.caveats[0]
    assert "`may_give_up: [durability]`" in answer.caveats[0]


def test_where_it_is_allowed_the_answer_says_what_is_given_up():
    asked = "budget: 16\nmay_give_up: durability\nask: fix safe so that latency improves by 55%"
    (answer,) = investigate(query_of(STORE, asked), store())[0].answers
    assert (answer.fixed, answer.changes) == (True, {"sync": "off"})
    assert answer.caveats[0] == "This gives up durability (sync from full to off)."


def test_why_blames_what_the_recommendation_beside_it_keeps():
    asked = "budget: 36\nask: [minimize latency from safe, why latency at safe]"
    best, why = investigate(query_of(STORE, asked), store())[0].answers
    assert best.configuration["sync"] == "full"
    assert why.root_causes[0].option == "sync"
    assert "gives up durability" in why.caveats[0]


def test_rank_causes_says_what_its_best_value_gives_up():
    query = query_of(STORE)
    answer = answer_one(random_runs(query, store(), 30), parse_question("rank causes of latency", query))
    assert (answer.causes[0].option, answer.causes[0].best) == ("sync", "off")
    assert "give up durability" in answer.caveats[0]


@pytest.mark.parametrize(
    ("question", "levels"),
    [
        ("minimize latency", {"full"}),
        ("minimize latency from loose", {"normal"}),
        ("minimize latency and minimize memory from safe", {"full"}),
        ("fix safe so that latency improves by 20%", KEPT),
        ("fix safe so that latency <= 40", KEPT),
    ],
)
def test_runs_that_were_made_for_something_else_are_not_recommended(question, levels):
    query = query_of(STORE)
    answer = answer_one(random_runs(query, store(), 50), parse_question(question, query))
    assert recommended(answer) <= levels
    assert getattr(answer, "fixed", None) == {"%": True, "0": False}.get(question[-1])


@pytest.mark.parametrize("question", ["minimize latency from safe", "fix safe so that latency <= 60"])
def test_nothing_is_recommended_where_only_weaker_levels_work(question):
    query, measure = query_of(STORE), store()
    runs = random_runs(query, lambda config: Outcome("failed") if config["sync"] in KEPT else measure(config), 25)
    answer = answer_one(runs, parse_question(question, query))
    assert recommended(answer) <= KEPT
    assert not (answer.fixed if answer.kind == "fix" else answer.improved)


def test_workers_keep_the_guarantee_too():
    campaign, measure = Campaign(query_of(STORE, "ask: minimize latency from safe")), store()
    in_flight, done = [], []
    while len(done) < 12:
        while len(in_flight) < 3 and (request := campaign.ask(30 - len(done) - len(in_flight), in_flight)):
            in_flight = [*in_flight, request]
        request, *in_flight = in_flight
        done.append(Trial(len(done) + 1, request.config, Outcome("ok", measure(request.config)), *request[1:]))
        campaign.tell(done[-1])
    assert {trial.config["sync"] for trial in done} == KEPT


def test_a_table_is_held_to_its_marks_and_its_constraints(tmp_path):
    measure = store()
    configs = [{"sync": s, "cache": c, "threads": 1} for s in ("off", "full") for c in (8, 32, 128)] * 5
    rows = [f"{c['sync'].upper()},{c['cache']},{measure(c)['latency']}" for c in configs]
    (tmp_path / "runs.csv").write_text("\n".join(["sync,cache,latency", *rows]))
    (tmp_path / "q.yaml").write_text(
        "system: {table: runs.csv, randomized: true}\n"
        "options: {sync: {guarantees: {durability: [off, full]}}, cache: }\n"
        "constraints: cache < 100\n"
        "configurations: {safe: {sync: FULL, cache: 8}}\n"
        "ask: minimize latency from safe"
    )
    (answer,) = unicorn.run(tmp_path / "q.yaml", tmp_path / "out").answers
    assert answer.configuration == {"sync": "FULL", "cache": 32}
