import pytest
from planted import SERVER, investigate, query_of, server

from unicorn.data.dataset import Dataset
from unicorn.measure.adapter import Outcome
from unicorn.questions.caveats import about_bounds
from unicorn.results import Estimate, Side
from unicorn.search.goals import Bound
from unicorn.search.reliability import STEADY_RUNS


def fix(goal, measure=None, budget=40):
    result, trials = investigate(query_of(SERVER, f"budget: {budget}\nask: [fix {goal}]"), measure or server())
    return result.answers[0], trials


def test_one_change_is_enough_for_a_modest_goal():
    answer, trials = fix("slow so that latency <= 70")
    assert answer.fixed
    assert list(answer.changes) == ["cache"]
    assert answer.changes["cache"] >= 128
    assert [t.purpose for t in trials if t.config == answer.after.configuration][-1] == "confirm"


def test_a_relative_goal_takes_the_two_changes_that_it_needs():
    answer, _ = fix("slow so that latency improves by 80%")
    assert answer.fixed
    assert set(answer.changes) == {"cache", "threads"}
    assert server(noise=0)(answer.after.configuration)["latency"] <= 0.2 * 156


@pytest.mark.slow
def test_every_goal_is_met():
    answer, _ = fix("slow so that latency <= 70 and queued <= 3")
    assert answer.fixed
    assert set(answer.changes) == {"cache", "threads"}
    assert answer.changes["threads"] >= 4


@pytest.mark.slow
def test_an_impossible_goal_is_not_called_fixed():
    answer, _ = fix("slow so that latency <= 5", budget=25)
    assert not answer.fixed
    assert answer.after.readings["latency"].value < 30
    assert answer.caveats


def test_a_start_that_meets_the_goal_is_only_repeated_until_a_stall_would_have_shown():
    answer, trials = fix("fast so that latency <= 100")
    assert (answer.fixed, answer.changes) == (True, {})
    assert [trial.config for trial in trials] == [answer.before.configuration] * (STEADY_RUNS + 1)


def test_a_start_that_crashes_is_repaired():
    working = server()
    answer, _ = fix("slow so that latency <= 500", lambda c: Outcome("failed") if c["cache"] == 8 else working(c))
    assert answer.fixed
    assert list(answer.changes) == ["cache"]
    assert any("No run of slow" in caveat for caveat in answer.caveats)


def test_a_thin_margin_gives_its_limit_with_the_unit():
    dataset = Dataset.empty(query_of("options: {a: [1, 2]}\nask: minimize wall_time"))
    side = Side(configuration={}, readings={"wall_time": Estimate(value=0.1, interval=(0.09, 0.11), basis="measured")})
    [caveat] = about_bounds(dataset, side, [Bound("wall_time", 1, 0.105)])
    assert "its limit, 0.105 s, lies inside" in caveat
