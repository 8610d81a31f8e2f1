import pytest

from unicorn.errors import InputError
from unicorn.io.quantities import read_duration_s, read_quantity
from unicorn.io.units import check_unit, convert


@pytest.mark.parametrize(
    ("text", "unit", "number"),
    [
        ("200MB", "B", 200_000_000),
        ("200 MiB", "bytes", 200 * 2**20),
        ("1kb", "B", 1000),
        ("0.07s", "ms", 70),
        ("250µs", "ms", 0.25),
        ("2m", "s", 120),
        ("50%", "fraction", 0.5),
        ("50 percent", "%", 50),
        ("120 req/min", "rps", 2),
        ("2kHz", "ops/s", 2000),
        ("60/min", "tokens/s", 1),
        ("80Mbps", "MB/s", 10),
        ("5J", "J", 5),
        ("1.04 Gbits/sec", "Mbps", 1040),
        ("2 MBytes", "KiB", 2048),
        ("1500 millis", "s", 1.5),
        ("1.5s", "\uff4d\uff53", 1500),
        ("1.5kops/s", "ops/s", 1500),
        ("12.5k", None, 12_500),
        ("12.5k", "rps", 12_500),
        ("12.5k req/s", "rps", 12_500),
        ("1.2M/s", "tokens/s", 1_200_000),
        ("512M", "MiB", 512),
        ("1500 ns/op", "us", 1.5),
        ("5", None, 5),
    ],
)
def test_conversion_is_exact(text, unit, number):
    assert convert(read_quantity(text), "x", unit) == number


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("1Mb", "B"),
        ("1M", "s"),
        ("1MBps", "MB/s"),
        ("1ktokens/s", "tokens/s"),
        ("nan", "s"),
        ("1/s", "MB/s"),
        ("1s", "J"),
        ("1e308TB", "B"),
    ],
)
def test_what_is_ambiguous_or_unlike_is_refused(text, unit):
    with pytest.raises(InputError):
        convert(read_quantity(text), "x", unit)


@pytest.mark.parametrize(
    ("given", "unit", "remedy"),
    [("MBps", "MB/s", "MB/s or Mbit/s"), ("Gb", "B", "GB or Gbit"), ("mHz", "Hz", "millihertz or megahertz")],
)
def test_an_ambiguous_unit_gets_both_meanings_and_no_guess(given, unit, remedy):
    with pytest.raises(InputError, match=remedy):
        convert(read_quantity(f"5{given}"), "x", unit)
    with pytest.raises(InputError, match=remedy):
        check_unit(given)


@pytest.mark.parametrize(("text", "seconds"), [("30", 30), ("1e3ms", 1), ("2 hours", 7200), ("1h 2m3s", 3723)])
def test_durations(text, seconds):
    assert read_duration_s(text) == seconds


@pytest.mark.parametrize("text", ["0", "-1s", "1:30", "1h30", "soon", "5MB", ""])
def test_bad_durations(text):
    with pytest.raises(InputError, match="duration"):
        read_duration_s(text)
