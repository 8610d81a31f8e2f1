"""The formula language against Python's own arithmetic, and on values of any kind."""

import random

import pytest

from unicorn.lenses.archives.formulas import Formula, Frame, Names
from unicorn.lenses.archives.functions import FUNCTIONS, covered


def value_of(text, **own):
    tasks = {"time": [3, None, "5", 10], "host": ["a", "a", "b", None]}
    frame = Frame(1, lambda wanted: [own[wanted.name]], lambda _: ([range(4)], tasks.__getitem__))
    (formula := Formula(text)).compile(Names(list(own), {}, {"task": list(tasks)}))
    return formula.values(frame)[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sum(task.time)", 18),
        ("count(task) - count(task.time)", 1),
        ("median(task.time where task.host != 'b')", 6.5),
        ("max(task.time where task.time > 99)", None),
        ("distinct(task.host)", 2),
        ("percentile(task.time, 50)", 5),
        ("first(1 / 0, null, 7)", 7),
        ("time('1970-01-02T00:00:01+00:00') - time('02/01/1970', '%d/%m/%Y')", 1),
        ("split('a:b', ':')[-1] in ['b', 2] and not 1 > 2", True),
    ],
)
def test_examples(text, expected):
    assert value_of(text) == expected


def test_arithmetic_is_pythons():
    rng = random.Random(0)

    def grown(depth):
        if not depth:
            return rng.choice(["1", "2.5", "7", "x"])
        return rng.choice(["{} {} {}", "({} {} {})", "-({}) {} {}"]).format(
            grown(depth - 1), rng.choice("+-*/%"), grown(rng.randrange(depth))
        )

    for text in (grown(4) for _ in range(200)):
        try:
            expected = eval(text, {"x": 3})
        except ZeroDivisionError:
            expected = None
        assert value_of(text, x=3) == expected, text


def test_no_value_makes_a_function_raise_or_give_infinity():
    rng, odd = random.Random(0), [None, True, 0, -1, 1e308, 10**400, "", "x", "1e999", "%", [], [[1]], {"a": {}}]
    calls = [f"{name}({', '.join('abc'[: min(function.most, 3)])})" for name, function in FUNCTIONS.items()]
    for text in [*calls, *(f"a {sign} b" for sign in ("+", "*", "/", "%", "<", "==", "in")), "a[b]", "a.b"]:
        for _ in range(60):
            assert value_of(text, **{name: rng.choice(odd) for name in "abc"}) != float("inf")


def test_covered_time_is_the_union():
    rng = random.Random(0)
    for _ in range(100):
        spans = [(start := rng.randrange(40), start + rng.randrange(-2, 9)) for _ in range(rng.randrange(9))]
        assert covered(spans) == len({tick for start, end in spans for tick in range(start, end)})
