"""The real plan on planted histories, in process."""

import numpy as np
import pytest
from planted import SERVER, investigate, server
from planted import query_of as server_query

from experiments.bisection import SCENARIOS, bisect, line, query_of, simulate
from unicorn.report.conclusions import conclusion
from unicorn.report.notation import Notation

# 0 - 1 - 2 - 3 ----- 7 - 8 - 9
#      \\- 4 - 5 - 6 -/
MERGED = [(), (0,), (1,), (2,), (1,), (4,), (5,), (3, 6), (7,), (8,)]


def run(parents, costs, noise=0.01, *, broken=(), ends=None, budget=200):
    """Each commit takes one second, and the `costs` of those that it holds."""
    rng, held = np.random.default_rng(0), []
    for place, own in enumerate(parents):
        held.append({place}.union(*(held[parent] for parent in own)))

    def measure(place, _):
        time = (1 + sum(costs.get(one, 0) for one in held[place])) * rng.lognormal(0, noise)
        return None if place in broken else time

    return bisect(query_of(parents, ends=ends), measure, budget)


def shares(answer):
    return {int(cause.option, 16): cause.share for cause in answer.root_causes}


def test_steps_of_a_tenth_are_placed_in_fewer_runs_than_git_takes():
    exact, runs, *_ = simulate(SCENARIOS["One step of 10%"], 4)
    assert exact.all()
    assert runs.mean() < 80


@pytest.mark.parametrize("name", ["No change", "No change, busy machine", "One step of 10% to 100%, busy machine"])
def test_neither_noise_nor_the_machine_is_blamed(name):
    assert simulate(SCENARIOS[name], 2)[0].all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least"), [("One step of 10%", 0.95), ("Two steps of 10% to 100%", 0.95), ("No change", 1)]
)
def test_the_promise_holds_over_a_hundred_histories(name, least):
    exact, runs, *_ = simulate(SCENARIOS[name], 100)
    assert exact.mean() >= least
    assert runs.mean() < 80


def test_a_clear_step_is_repeated_only_at_its_border_and_never_twice_in_a_row():
    answer, trials = run(line(64), {41: 0.5})
    places = [int(trial.config["commit"], 16) for trial in trials]
    assert shares(answer) == {41: pytest.approx(1, abs=0.1)}
    assert len(places) <= 16
    assert {place for place in places if places.count(place) > 1} == {0, 40, 41, 64}
    assert np.diff(places).all()


def test_shares_are_of_the_gap_in_seconds_and_a_gain_counts_against_it():
    answer, _ = run(line(64), {9: 0.3, 30: -0.2, 50: 0.9})
    assert list(shares(answer)) == [50, 9, 30]
    assert shares(answer) == pytest.approx({50: 0.9, 9: 0.3, 30: -0.2}, abs=0.05)
    assert answer.difference.interval[0] < 1 < answer.difference.interval[1]


def test_a_reading_without_noise_shows_a_step_of_a_thousandth():
    assert list(shares(run(line(20), {7: 0.001}, noise=0)[0])) == [7]


@pytest.mark.parametrize("costs", [{5: 0.5}, {7: 0.5}, {2: 0.5}, {2: 0.6, 5: 0.4}], ids=str)
def test_a_culprit_may_be_on_either_side_of_a_merge_or_the_merge_itself(costs):
    total = sum(costs.values())
    assert shares(run(MERGED, costs)[0]) == pytest.approx({one: cost / total for one, cost in costs.items()}, abs=0.07)


def test_a_branch_that_starts_before_good_is_not_blamed_for_lacking_its_gain():
    assert list(shares(run(MERGED, {2: -0.5, 8: 0.2}, ends=(2, 9))[0])) == [8]


def test_a_gain_that_bad_lacks_is_named_as_such():
    answer, _ = run(MERGED, {2: -0.5}, ends=(3, 6))
    assert shares(answer) == {2: pytest.approx(1, abs=0.1)}
    assert "Only good has" in answer.caveats[0]


def test_broken_commits_are_skipped():
    answer, _ = run(line(32), {25: 0.5}, broken=range(10, 21))
    [culprit] = answer.root_causes
    assert (int(culprit.option, 16), culprit.alternatives) == (25, ())
    assert 0 < len(answer.skipped) <= 3


def test_a_culprit_among_broken_commits_is_one_of_them_all():
    answer, _ = run(line(32), {12: 0.5}, broken=(11, 12))
    [culprit] = answer.root_causes
    assert {int(one, 16) for one in (culprit.option, *culprit.alternatives)} == {11, 12, 13}
    assert culprit.probability == pytest.approx(1 / 3, abs=0.02)
    assert "cannot be told from" in answer.caveats[0]


def test_a_broken_end_ends_the_bisection():
    answer, trials = run(line(32), {}, broken=[0])
    assert (answer.basis, answer.root_causes, answer.difference) == ("unidentified", (), None)
    assert len(trials) <= 5
    assert conclusion(answer, Notation()).detail.startswith("The good end did not build or run")


@pytest.mark.slow
def test_a_slow_creep_has_no_culprit():
    answer, _ = run(line(64), dict.fromkeys(range(1, 65), 0.005))
    assert answer.differs
    assert not answer.root_causes
    assert "builds up over many commits" in answer.caveats[0]


def test_a_spent_budget_leaves_the_other_suspects_listed():
    answer, _ = run(line(64), {41: 0.5}, budget=8)
    [culprit] = answer.root_causes
    assert 41 in {int(one, 16) for one in (culprit.option, *culprit.alternatives)}
    assert culprit.probability < 0.1


def test_the_setting_that_a_step_needs_is_found():
    rng, query = np.random.default_rng(0), query_of(line(30), "  mode: [a, b, c]", "  threads: [1, 8]")

    def measure(place, config):
        return (1 + 0.4 * (place >= 17 and config["mode"] == "c")) / config["threads"] * rng.lognormal(0, 0.02)

    answer, _ = bisect(query, measure, 200)
    [culprit] = answer.root_causes
    assert (int(culprit.option, 16), culprit.absent_with) == (17, {"mode": ("a", "b")})
    [sentence] = [row.sentence for row in conclusion(answer, Notation.of(query=query)).blocks[0].rows]
    assert "with mode = c, and not with a or b" in sentence


def test_any_listed_option_is_a_history():
    [answer] = investigate(server_query(SERVER, "budget: 16", "ask: bisect latency over codec at fast"), server())[
        0
    ].answers
    assert [(cause.option, round(cause.share)) for cause in answer.root_causes] == [("lz4", 2), ("none", -1)]
