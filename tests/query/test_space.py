import pytest
from query.writing import query, refusal

from unicorn.query.loader import with_inferred_options
from unicorn.query.space import Choice, Range


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("{min: 1, max: 19, default: 3}", Range("x", 1, 19, 3, whole=True)),
        ("{min: 1e-3, max: 1, log: true}", Range("x", 0.001, 1.0, 0.001, log=True)),
        ("{min: 1, max: 1e6}", Range("x", 1, 10**6, 1, whole=True)),
        ("{min: 0.0, max: 1}", Range("x", 0.0, 1.0, 0.0)),
        ("{min: 0, max: 1, whole: false}", Range("x", 0.0, 1.0, 0.0)),
        ("{min: 0, max: 1, step: 0.1, default: 0.3}", Range("x", 0.0, 1.0, 0.3, step=0.1)),
    ],
)
def test_ranges(text, option):
    found = query(options=f"{{x: {text}}}").space.options["x"]
    assert found == option
    assert type(found.default) is type(option.default)


def test_a_list_with_a_word_is_unordered():
    options = query(options="{a: [4, 1], b: [auto, 1], c: 7}").space.options
    assert (options["a"].ordered, options["b"].ordered, options["c"].values) == (True, False, (7,))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("{x: [3.1, 3.10]}", 'make them words: "3.1", "3.10"'),
        ("{x: [1, true]}", "equal as values"),
        ("{x: [1, '1']}", "listed twice"),
        ("{x: []}", "is empty"),
        ("{x: [[1, [2]]]}", "found a list"),
        ("{x: }", "needs values"),
        ("[x]", "needs values"),
        ("{}", "nothing to vary"),
        ("{x: {vaules: [1]}}", "Did you mean 'values'?"),
        ("{x: {values: [1], log: true}}", "belongs to a range"),
        ("{x: {values: [fast, safe], default: fsat}}", "Did you mean 'fast'?"),
        ("{x: {min: 1}}", "both `min` and `max`"),
        ("{x: {min: low, max: 3}}", "expected a number"),
        ("{x: {min: 3, max: 1}}", "must be below"),
        ("{x: {min: -1e308, max: 1e308}}", "too wide"),
        ("{x: {min: 0, max: 9, log: true}}", "above zero"),
        ("{x: {min: 0, max: 9, step: 0}}", "above zero"),
        ("{x: {min: 0.5, max: 9, whole: true}}", "whole `min`"),
        ("{x: {min: 0, max: 9, default: 10}}", "from 0 to 9"),
        ("{x: {min: 0, max: 1, default: 0.5}}", "write its `min` as 0.0"),
        ("{x: {min: 0, max: 9, step: 3, default: 4}}", "multiples of 3"),
        ("{status: [1, 2]}", "another name"),
        ("{trial_dir: [1, 2]}", "another name"),
        ("{a: {values: [1, 2], when: a > 1}}", "a depends on a"),
        ("{a: {values: [1, 2], when: b > 1}, b: {values: [1, 2], when: a > 1}}", "cycle"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    found = refusal(options=options)
    assert found.startswith("2: ")
    assert message in found


def test_conditional_options_complete_in_dependency_order():
    space = query(options="{c: {values: [0, 1], when: b}, b: {values: [0, 1], when: a}, a: [false, true]}").space
    assert space.conditional == ("b", "c")
    assert space.complete({"b": 1, "c": 1}) == {"c": 0, "b": 0, "a": False}
    assert space.complete({"a": True, "b": 1, "c": 1}) == {"c": 1, "b": 1, "a": True}


def test_a_configuration_takes_the_options_own_values():
    loaded = query(
        options="{v: ['3.1', '3.10'], n: [1, 2], z: [gzip, null]}", configurations="{a: {v: 3.10, n: 2.0, z: null}}"
    )
    assert repr(loaded.configurations["a"]) == "{'v': '3.10', 'n': 2, 'z': 'null'}"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("{thraeds: 2}", "Did you mean 'threads'?"),
        ("{threads: 3}", "Choose from: 1, 2, 4."),
        ("{mode: saef}", "Did you mean 'safe'?"),
        ("{level: 20}", "from 1 to 19"),
        ("{level: }", "found nothing"),
        ("{threads: 4}", "violates the constraint 'threads < 4', with threads = 4"),
    ],
)
def test_a_bad_configuration_is_refused(settings, message):
    found = refusal(constraints="threads < 4", configurations=f"\n  slow: {settings}")
    assert found.startswith("6: configurations.slow")
    assert message in found


def test_the_default_configuration():
    assert query().configurations["defaults"] == {"threads": 1, "mode": "fast", "level": 1}
    assert query(configurations="{default: {level: 5}}").configurations["default"]["level"] == 5


def test_defaults_that_violate_a_constraint_matter_only_when_asked_for():
    assert "default" not in query(constraints="threads > 1").configurations
    assert "violates the constraint" in refusal(constraints="threads > 1", ask="why latency at default")


@pytest.mark.parametrize("options", ["[a, b]", "{a: , b: null}", "[a, {b: }]"])
def test_a_tables_options_may_leave_their_values_to_the_data(options):
    blocks = {"system": "{table: runs.csv}", "options": options, "constraints": "a > 1 and b != x"}
    loaded = query(**blocks, configurations="{slow: {a: 7, b: wal}}", ask="effect of b on latency from wal to 2")
    assert [option.values for option in loaded.space.options.values()] == [(), ()]
    assert loaded.configurations["slow"] == {"a": 7, "b": "wal"}
    assert loaded.questions[0].levels == ("wal", 2)
    partial = query(**blocks, configurations="{slow: {a: 7}}")
    inferred = {"a": Choice("a", (2, 7), 2), "b": Choice("b", ("wal", "x"), "wal")}
    assert with_inferred_options(partial, inferred).configurations == {
        "slow": {"a": 7, "b": "wal"},
        "default": {"a": 2, "b": "wal"},
        "defaults": {"a": 2, "b": "wal"},
    }
