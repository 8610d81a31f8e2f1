import numpy as np
import pandas as pd
import pytest
from model.confounded import ADJUSTED, DOSE, GENERAL, Case, coin, dose, effect, under

from unicorn.estimation.terms import Finding


@pytest.mark.parametrize("name", ADJUSTED)
@pytest.mark.slow
def test_adjusted_intervals_cover_the_truth_and_are_no_wider_than_they_need_be(name):
    case = ADJUSTED[name]
    truth, findings = case.truth(), [case.estimate(600, seed) for seed in range(1, 26)]
    assert sum(low <= truth <= high for low, high in map(Finding.interval, findings)) >= 21
    assert np.median([f.error for f in findings]) < 1.8 * np.std([f.value for f in findings])


@pytest.mark.parametrize("name", GENERAL)
@pytest.mark.slow
def test_effects_that_no_adjustment_gives_are_recovered(name):
    truth, finding = GENERAL[name].truth(), GENERAL[name].estimate(1500, 1)
    assert abs(finding.value - truth) < 3 * finding.error < 0.5 * abs(truth)


def test_a_known_mediator_narrows_the_interval():
    chain = ADJUSTED["chain"]
    assert chain.estimate(2000, 1).error < 0.65 * chain.estimate(2000, 1, is_certain=False).error


@pytest.mark.slow
def test_right_propensities_make_up_for_a_regression_that_cannot_fit():
    def jagged(rng, n, do):
        a, b, c = rng.normal(size=(3, n))
        x = do("x", coin(rng, 0.7 * (a + b + c)))
        return {"a": a, "b": b, "c": c, "x": x, "y": x + 6 * (np.minimum(np.minimum(a, b), c) > 0) + rng.normal(size=n)}

    case = Case(jagged, "a>x b>x c>x a>y b>y c>y x>y", effect(0, 1))
    assert case.estimate(2000, 1).value == pytest.approx(1, abs=0.25)
    many = case.estimate(10_000, 1)
    assert many.value == pytest.approx(1, abs=0.08)
    assert many.error < 0.032  # trees fit the corner; the noise alone gives 0.025


def test_reaching_past_the_rows_widens_the_interval_and_is_noticed():
    near, far = (Case(dose, DOSE, under(x=x)).estimate(2000, 1) for x in (5, 10))
    assert far.error > 5 * near.error
    assert near.unsupported < 0.1 < 0.5 < far.unsupported


def test_an_event_that_was_never_seen_is_not_called_impossible():
    value, (low, high) = Case(dose, DOSE, under(below=-1000, x=5)).estimate(300, 1).as_probability()
    assert value == low == 0
    assert 0.005 < high < 0.2


def switches(rng, n, do):
    """The outcome follows the parity of its causes, which no few products express."""
    a, b, c = rng.integers(2, size=(3, n)) * 1.0
    x = do("x", coin(rng, a - b))
    return {"a": a, "b": b, "c": c, "x": x, "y": coin(rng, 3 * ((a + b + x * c) % 2) - 1 + x)}


def two_switches(rng, n, do):
    x = do("x", coin(rng, np.zeros(n)))
    m = coin(rng, 2 * x - 1)
    z = do("z", coin(rng, 2 * m - 1))
    return {"x": x, "m": m, "z": z, "y": coin(rng, 2 * m - z + x - 1)}


SWITCHES = "a>x b>x a>y b>y c>y x>y"


def test_a_discrete_probability_is_exactly_the_adjustment_formula_on_the_frequencies():
    case = Case(switches, SWITCHES, under(below=0.5, x=1))
    table = pd.DataFrame(case.draw(2000, 1))
    within = table[table.x == 1].groupby(["a", "b", "c"]).y.apply(lambda y: (y == 0).mean())
    shares = table.groupby(["a", "b", "c"]).size() / len(table)
    assert case.estimate(2000, 1).value == pytest.approx((within * shares).sum(), abs=1e-9)


@pytest.mark.parametrize(
    "case",
    [
        Case(switches, SWITCHES, under(("c", "==", 1), below=0.5, x=1)),
        Case(two_switches, "x>m m>z x>y m>y z>y", under(below=0.5, x=1, z=0)),
    ],
)
def test_discrete_intervals_cover_the_truth_and_are_no_wider_than_they_need_be(case):
    truth, findings = case.truth(), [case.estimate(800, seed) for seed in range(1, 41)]
    assert sum(low <= truth <= high for low, high in map(Finding.interval, findings)) >= 35
    assert np.median([f.error for f in findings]) < 1.4 * np.std([f.value for f in findings])
