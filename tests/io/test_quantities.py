import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unicorn.io.quantities import quantity_at, read_quantity
from unicorn.io.units import Quantity, scaled

seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)
SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "minutes": 60, "h": 3600}


@pytest.mark.parametrize(
    ("text", "number", "unit"),
    [
        ("1,234.5", 1234.5, ""),
        ("1.234,5", 1234.5, ""),
        ("1 234,5 ms", 1234.5, "ms"),
        ("1'234", 1234, ""),
        ("12,34,567", 1234567, ""),
        ("1_000", 1000, ""),
        ("1,234", 1234, ""),
        ("0,234", 0.234, ""),
        ("−1.5e−3s", -0.0015, "s"),
        ("+35 %", 35, "%"),
        ("1m30.5s", 90.5, "s"),
        ("0m1,250s", 1.25, "s"),
        ("1:02.5", 62.5, "s"),
        ("1:00:30", 3630, "s"),
        ("12.5k req/s", 12500, "req/s"),
        ("-Infinity", -math.inf, ""),
        ("inf ms", math.inf, "ms"),
    ],
)
def test_spellings(text, number, unit):
    assert read_quantity(text) == Quantity(number, unit)


def test_a_known_mark_settles_what_is_ambiguous():
    assert [read_quantity("1.431", mark).number for mark in ".,"] == [1.431, 1431]
    assert read_quantity("1,5", ".") is None


@pytest.mark.parametrize("text", ["nan", "NaN", "-nan", "-nanus"])
def test_not_a_number(text):
    assert math.isnan(read_quantity(text).number)


@pytest.mark.parametrize("text", ["", "info", "nano", "1.2.3", "1,2,3", "1:30", "30s1m", "2024-01-02", "1e999", "--5"])
def test_what_is_no_quantity(text):
    assert read_quantity(text) is None


@pytest.mark.parametrize(
    ("line", "whole"),
    [
        ("Latency [850].00us 12.1us", "850.00us"),
        ("1,[234.5] requests/s", "1,234.5 requests/s"),
        ("delta: -[3] ms.", "-3 ms"),
        ("run-[5] done", "5"),
        ("range 10-[20] ms", "20 ms"),
        ("took [1.5]e-3 seconds", "1.5e-3 seconds"),
        ("real 0m[1.250]s", "0m1.250s"),
        ("real [1]m 30s user", "1m 30s"),
        ("[12] ms 13 ms", "12 ms"),
        ("avg [12] min 3 max 40", "12"),
        ("avg=[12] min=3", "12"),
        ("it took [12] min", "12 min"),
        ("1:[01.25]elapsed", "1:01.25"),
        ("3 [100] 200", "100"),
        ("1.5,[2.5],3.5", "2.5"),
        ("[12] in all", "12"),
        ("rate [12.5]k req/s", "12.5k req/s"),
        ("latency [nan] ms", "nan ms"),
        ("p99=[7]ms", "7ms"),
        ("[inf]o", None),
        ("[12 of 13]", None),
    ],
)
def test_a_part_gives_the_whole(line, whole):
    assert quantity_at(line.replace("[", "").replace("]", ""), line.index("["), line.index("]") - 1) == whole


@st.composite
def durations(draw, groupings=("", ",", "'", "\u202f")):
    """A text, and the seconds that it stands for."""
    number, unit = draw(st.integers(-(10**12), 10**12)) / 100, draw(st.sampled_from(sorted(SECONDS)))
    digits = f"{number:,.2f}".replace(",", draw(st.sampled_from(groupings)))
    digits = draw(st.sampled_from([digits, digits.translate(str.maketrans(".,", ",.")), f"{number:.14e}"]))
    return digits + draw(st.sampled_from(["", " "])) + unit, number * SECONDS[unit]


@seeded
@given(durations(groupings=("", ",", " ", "_")))
def test_any_spelling_reads_back(duration):
    text, seconds = duration
    assert scaled(read_quantity(text), "s") == pytest.approx(seconds, rel=1e-12, abs=0)


@seeded
@given(
    durations(), st.sampled_from(["", "p99: ", "7 ", "x=", "("]), st.sampled_from(["", " 12", ", ok", ")"]), st.data()
)
def test_any_digit_of_a_quantity_gives_all_of_it(duration, before, after, data):
    text = duration[0]
    digit = len(before) + data.draw(st.sampled_from([at for at, one in enumerate(text) if one.isdigit()]))
    assert quantity_at(before + text + after, digit, digit + 1) == text


@seeded
@given(st.text("0123456789.,-+eE :/%kMmsinfa", max_size=16), st.integers(0, 16), st.integers(1, 4))
def test_what_is_found_in_any_text_can_be_read(text, start, length):
    found = quantity_at(text, start, start + length)
    assert found is None or (found in text and read_quantity(found) is not None)
