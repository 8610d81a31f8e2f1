"""A quick form of the simulation behind the figures in docs/benchmarks.md#regressions."""

import pytest

from experiments.regressions import NOISES, verdicts


@pytest.mark.parametrize(
    ("comparisons", "benchmarks", "repeats", "noise"),
    [
        (200, 1, 3, "3%"),
        (200, 1, 10, "10%"),
        (60, 10, 1, "3%"),
        (60, 10, 5, "1% to 10%"),
        (4, 200, 10, "1% to 10%"),
    ],
)
def test_two_runs_of_one_commit_pass_and_a_doubling_does_not(comparisons, benchmarks, repeats, noise):
    same = verdicts(comparisons, benchmarks, repeats, NOISES[noise])
    assert same["worse"] <= 0.03 * comparisons and same["worse"] + same["unknown"] <= 0.07 * comparisons
    assert verdicts(comparisons // 4, benchmarks, repeats, NOISES[noise], loss=2).keys() == {"worse"}


def test_a_tenth_is_found_in_one_benchmark_of_ten():
    assert verdicts(40, 10, 10, NOISES["3%"], loss=1.1)["worse"] >= 32


def test_a_large_loss_seldom_passes_however_noisy_the_runs():
    assert verdicts(200, 1, 3, (0.1, 0.5), loss=1.3)["same"] <= 14


def test_shifts_between_sessions_are_learnt_from_the_other_benchmarks():
    assert verdicts(40, 20, 10, NOISES["1%"], session=0.02)["worse"] <= 3
