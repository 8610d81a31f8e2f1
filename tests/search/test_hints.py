"""What names and ranges say of a change before any run."""

import pytest
from planted import query_of

from unicorn.data.encoding import Encoding
from unicorn.search.hints import changes_of


def changes(name, option, objective="latency"):
    encoding = Encoding(query_of(f"options: {{{name}: {option}}}\nask: minimize latency").space)
    [axis], [start] = encoding.axes, encoding.defaults
    return {axis.decode(change.code): change for change in changes_of(name, axis, start, (), objective)}


@pytest.mark.parametrize(
    ("name", "option", "objective", "sign"),
    [
        ("page_cache", "{min: 1, max: 1000}", "latency", 1),
        ("page_cache", "{min: 1, max: 1000}", "peak_memory", -1),
        ("seed", "{min: 1, max: 1000}", "latency", 0),
        ("enable_sort", "['on', 'off']", "latency", -1),
        ("enable_sort", "['off', 'on']", "latency", 0),
        ("debug_checks", "[true, false]", "latency", 1),
        ("catalog", "[true, false]", "latency", 0),
    ],
)
def test_a_name_leans_a_change(name, option, objective, sign):
    leanings = [change.leaning for change in changes(name, option, objective).values()]
    assert {(leaning > 0) - (leaning < 0) for leaning in leanings} == {sign}


def test_minus_one_is_no_step_along_the_range():
    found = changes("limit", "{min: -1, max: 100, default: 60}")
    assert [value for value, change in found.items() if not change.is_a_step] == [-1]


def test_a_range_without_a_real_limit_is_tried_near_the_start():
    assert max(changes("rows", "{min: 1, max: 2147483647, default: 100}")) == 3200
