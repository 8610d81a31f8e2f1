import numpy as np
import pytest

from unicorn.model.causal import Prediction
from unicorn.search.hypervolume import MOST_BOXES, OpenRegion, leads, nearly_undominated, undominated


def on_a_sphere(count, objectives, rng):
    points = np.abs(rng.normal(size=(count, objectives)))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def predictions(means, deviation):
    return [Prediction(column[None], np.full((1, len(column)), deviation**2)) for column in means.T]


def test_the_front_drops_the_beaten_and_all_but_the_first_of_equals():
    points = np.array([[3, 1], [1, 3], [2, 2], [2, 2], [2, 3], [4, 4]], float)
    assert undominated(points).tolist() == [1, 2, 0]
    assert nearly_undominated(points, 4).tolist() == [0, 1, 2, 3]
    assert leads(np.array([[0, 9], [4, 4], [5, 3]], float)).tolist() == [4, 1, 1]


def test_a_certain_candidate_gains_the_area_that_it_adds():
    region = OpenRegion.of(np.array([[1.0, 3.0], [3.0, 1.0]]), np.array([4.0, 4.0]))
    candidates = np.array([[2, 2], [0, 0], [3.5, 3.5], [5, 0]])
    assert len(region.lows) == 3
    assert region.expected_gain(predictions(candidates, 1e-9)) == pytest.approx([1, 11, 0, 0], abs=1e-6)


@pytest.mark.parametrize("objectives", [2, 3, 4])
def test_the_expected_gain_agrees_with_simulation(objectives):
    rng = np.random.default_rng(objectives)
    front, mean = on_a_sphere(12, objectives, rng), np.full(objectives, 0.45)
    outcomes, probes = rng.normal(mean, 0.2, (400_000, objectives)), rng.uniform(-0.4, 1.1, (400_000, objectives))
    is_gained = (outcomes <= probes).all(axis=1) & ~(front[:, None] <= probes).all(axis=2).any(axis=0)
    gain = OpenRegion.of(front, np.full(objectives, 1.1)).expected_gain(predictions(mean[None], 0.2))
    assert gain[0] == pytest.approx(is_gained.mean() * 1.5**objectives, rel=0.03)


def test_many_objectives_keep_the_boxes_few_and_never_reward_a_beaten_candidate():
    front = on_a_sphere(60, 7, np.random.default_rng(0))
    region = OpenRegion.of(front, np.full(7, 1.1))
    assert len(region.lows) == MOST_BOXES
    assert region.expected_gain(predictions(front + 0.01, 1e-9)).max() < 1e-12
    assert region.expected_gain(predictions(front - 0.2, 1e-9)).min() > 0
