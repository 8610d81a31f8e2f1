import json

import numpy as np
import pytest
from query.writing import query, refusal

from unicorn.query.conditions import parse_condition
from unicorn.query.expressions import COMPARISONS

OPTIONS = """
  a: {min: -9, max: 9}
  b: {min: -9, max: 9}
  ratio: {min: 0.0, max: 1}
  mode: [fast, cache, -O2, very safe]
  cache: [true, false]
  sync: [on, off]
  workers: [auto, 1, 2]
  heap: [64MB, 1GB]
  buffer-kib: [1024, 4096]
  notify: [0, 1]
  or: [0, 1]
  page size: [1, 2]"""
SPACE = query(options=OPTIONS).space


@pytest.mark.parametrize(
    ("text", "true_at", "false_at"),
    [
        ("a + b * 2 == 7", {"a": 1, "b": 3}, {"a": 3, "b": 1}),
        ("(a + b) * 2 = 8", {"a": 1, "b": 3}, {"a": 1, "b": 2}),
        ("a - b - 1 == -3", {"a": 1, "b": 3}, {"a": 3, "b": 1}),
        ("-a > - (b)", {"a": 1, "b": 3}, {"a": 3, "b": 1}),
        ("1000%a==0", {"a": 8}, {"a": 0}),
        ("a / b > 1 or b == 0", {"b": 0}, {"a": 1, "b": 2}),
        ("1 <= a < b", {"a": 1, "b": 2}, {"a": 0, "b": 2}),
        ("NOT a > 1 AND b > 1 OR a == 9", {"a": 9}, {"a": 2, "b": 2}),
        ("ratio + 0.2 <= 3e-1", {"ratio": 0.1}, {"ratio": 0.11}),
        ("mode == cache", {"mode": "cache"}, {"mode": "fast"}),
        ("fast != mode", {"mode": "cache"}, {"mode": "fast"}),
        ("mode in [-O2, 'very safe']", {"mode": "very safe"}, {"mode": "fast"}),
        ("a not in (1, 2)", {"a": 3}, {"a": 2}),
        ("cache and not notify", {"cache": True}, {"cache": False}),
        ("cache == false or sync == off", {"sync": "off"}, {"sync": "on"}),
        ("workers > 1", {"workers": 2}, {"workers": "auto"}),
        ("workers * 2 != 4", {"workers": 1}, {"workers": "auto"}),
        ("heap == 1GB", {"heap": "1GB"}, {"heap": "64MB"}),
        ("buffer-kib > 2MiB", {"buffer-kib": 4096}, {"buffer-kib": 1024}),
        ("or == 1 or `page size` > 1", {"page size": 2}, {}),
    ],
)
def test_meaning(text, true_at, false_at):
    rule = parse_condition(text, SPACE.options, {"buffer-kib": "KiB"})
    for partial, expected in ((true_at, True), (false_at, False)):
        assert rule.holds({name: SPACE.complete(partial)[name] for name in rule.names}) is expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ration > 1", "Did you mean 'ratio'?"),
        ("mdoe == fast", "Did you mean 'mode'?"),
        ("mode == fsat", "Did you mean 'fast'?"),
        ("sync == true", "Choose from: on, off."),
        ("sync", "`sync == on`"),
        ("mode > fast", "are words"),
        ("mode + 1 > 2", "are words"),
        ("a-b > 0", "A minus needs spaces"),
        ("a > 1 adn b > 1", "Did you mean 'and'?"),
        ("a > 5MB", "`units`"),
        ("a + 1", "not a condition"),
        ("(a > 1) + 1 > 0", "cannot be used as a number"),
        ("1 < 2", "names no option"),
        ("a >", "but it ends"),
        ("len(mode) > 1", "cannot read"),
        pytest.param("(" * 10_000 + "a > 1" + ")" * 10_000, "limit of 10,000 characters", id="long"),
        pytest.param("not " * 2000 + "a > 1", "limit of 50 levels", id="deep"),
    ],
)
def test_a_bad_condition_is_refused(text, message):
    found = refusal(options=OPTIONS, constraints=json.dumps(text))
    assert found.startswith("16: constraints: ")
    assert message in found


def test_a_long_flat_condition_needs_no_recursion():
    assert parse_condition("a+" * 3000 + "a > 3000", SPACE.options, {}).holds({"a": 1})


WIDE = "{a: {min: 1, max: 1e9}, b: {min: 1, max: 1e9}, x: {min: 0.0, max: 1}, y: {min: 0.0, max: 1}, m: [p, q]}"
MANY = "{" + ", ".join(f"o{i}: [0, 1]" for i in range(40)) + "}"
ALL = " + ".join(f"o{i}" for i in range(40))


@pytest.mark.parametrize(
    ("options", "constraints"),
    [
        ("{a: [3, 7]}", "1000 % a == 0"),
        ("{a: {min: 1, max: 50}, b: {min: 1, max: 50}}", "[a < b, b < a]"),
        ("{a: {min: 0, max: 1, step: 0.3}}", "a > 0.9"),
        ("{a: [0, 1], b: {values: [0, 1], when: a}}", "[a == 0, b == 1]"),
        (WIDE, "x + y > 2.5"),
        (WIDE, "[a > 5000, a * b < 100]"),
        (WIDE, "[m == p or a < 0, m == q or x > 2]"),
        (MANY, f"{ALL} > 40"),
    ],
)
def test_impossible_constraints_are_refused(options, constraints):
    assert "no configuration satisfies" in refusal(options=options, constraints=constraints)


@pytest.mark.parametrize(
    ("options", "constraints"),
    [
        ("{a: {min: 0, max: 1, step: 0.1}}", "a == 0.3"),
        (WIDE, "a == 123456789"),
        (WIDE, "x * x == 0.5"),
        (WIDE, "x >= 1"),
        (WIDE, "a * b == 999999937 * 999999929"),
        (MANY, f"{ALL} == 40"),
    ],
)
def test_a_needle_in_a_large_space_is_not_called_impossible(options, constraints):
    assert query(options=options, constraints=constraints).space.constraints[0].text == constraints


def test_the_one_impossible_rule_is_singled_out():
    found = refusal(constraints="\n  - level > 100\n  - level > threads")
    assert found == "5: constraints: this is impossible: no configuration satisfies 'level > 100'."


def test_terms_and_comparisons_apply_to_columns_as_to_one_configuration():
    test = parse_condition("a * 2 - b % 3 <= -a", SPACE.options, {}).test
    columns = {"a": np.array([-2, 0, 1, 1]), "b": np.array([4, 0, 2, -9])}
    together = COMPARISONS[test.operator](test.left.evaluate(columns), test.right.evaluate(columns))
    apart = [test.holds({"a": a, "b": b}) for a, b in zip(*columns.values(), strict=True)]
    assert together.tolist() == apart == [True, True, False, False]
