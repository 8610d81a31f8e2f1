import numpy as np
import pytest

from unicorn.search.incumbent import Standings


def candidates(losses, error):
    losses, count = np.array(losses, float), len(losses)
    return Standings(
        np.arange(count)[:, None],
        {},
        losses,
        np.full(losses.shape, error),
        np.ones(count, bool),
        np.ones(count),
        np.zeros(count),
    )


@pytest.mark.parametrize(("error", "front"), [(0.02, [1, 2, 3]), (0.0, [0, 1, 2, 3])])
def test_a_lead_within_the_noise_does_not_make_up_for_a_large_loss(error, front):
    assert candidates([[-0.01, 2], [0, 1], [0.5, 0.5], [1, 0]], error).front() == front


def test_close_neighbours_on_a_noisy_front_all_stay():
    assert candidates([[x, 1 - x] for x in np.linspace(0, 1, 30)], 0.05).front() == list(range(30))


def test_a_confirmed_member_yields_only_to_a_clearly_better_one():
    assert candidates([[0, 1], [0.5, 0.5], [0.49, 0.49], [1, 0]], 0.02).front(confirmed=1) == [0, 1, 3]
    assert candidates([[0, 1], [0.5, 0.5], [0.3, 0.49], [1, 0]], 0.02).front(confirmed=1) == [0, 2, 3]
