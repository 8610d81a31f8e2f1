import pytest
from hypothesis import given
from hypothesis import strategies as st

from unicorn.query.space import Choice, Range
from unicorn.report.notation import Figure, Notation, figure, percent, quantity, significant


@pytest.mark.parametrize(
    ("value", "unit", "written"),
    [
        (1.2, "s", "1.20 s"),
        (0.08514, "s", "85.1 ms"),
        (0.000042, "s", "42.0 us"),
        (0.9994, "s", "999 ms"),
        (0.9996, "s", "1.00 s"),
        (2500, "ms", "2.50 s"),
        (-0.25, "s", "-250 ms"),
        (0, "s", "0 s"),
        (512, "B", "512 B"),
        (21_449_000, "B", "21.4 MB"),
        (0.5, "MB", "500 kB"),
        (2048, "MiB", "2.00 GiB"),
        (1_234_567, None, "1,230,000"),
        (1234, "req/s", "1,230 req/s"),
        (1e-7, None, "1.00e-07"),
    ],
)
def test_a_quantity_has_three_digits_in_the_unit_that_reads_best(value, unit, written):
    assert quantity(value, unit) == written


@given(st.floats(-1e300, 1e300, allow_subnormal=False))
def test_rounding_keeps_three_digits(number):
    assert float(significant(number).replace(",", "")) == pytest.approx(number, rel=0.00501, abs=0)


def test_an_interval_shares_its_values_unit():
    assert figure(1.02, (0.95, 1.1), "s") == Figure("1.02 s", "0.950 to 1.10 s")


def test_a_value_near_zero_takes_its_intervals_unit():
    assert figure(0.00002, (-0.004, 0.004), "s") == Figure("0.0200 ms", "-4.00 to 4.00 ms")


def test_a_tiny_negative_share_is_not_minus_zero():
    assert percent(-0.001) == "0%"


def test_settings_are_written_as_the_query_wrote_them_and_never_rounded():
    notation = Notation(options={"python": Choice("python", (3.9, 3.1), 3.9, spellings={3.1: "3.10"})})
    assert notation.setting("python", 3.1) == "3.10"
    assert [notation.setting("other", value) for value in (65537, 0.12345, True, "")] == [
        "65537",
        "0.12345",
        "true",
        '""',
    ]


def test_a_long_fraction_from_a_range_is_rounded_no_further_than_the_range_allows():
    notation = Notation(options={"rate": Range("rate", 1e-6, 1, 0.1), "near": Range("near", 1000, 1001, 1000)})
    assert [notation.setting("rate", value) for value in (0.123456789, 0.000123456789)] == ["0.1235", "0.0001235"]
    assert notation.setting("near", 1000.123456789) == "1000.123"
