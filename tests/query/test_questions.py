import pytest
from query.writing import query

from unicorn.errors import InputError
from unicorn.query.loader import parse_question
from unicorn.query.questions import Comparison, Improvement
from unicorn.questions.effect import Effect, Expectation
from unicorn.questions.failures import WhyFailures
from unicorn.questions.fix import Fix
from unicorn.questions.optimize import Optimize
from unicorn.questions.rank import RankCauses
from unicorn.questions.scale import Scale
from unicorn.questions.what_if import WhatIf
from unicorn.questions.why import Why

BLOCKS = {
    "options": "{threads: [1, 2, 4], cache: [on, off], scale: {min: 1, max: 9}, from-cache: [0, 1], heap: [64MB, 1GB]}",
    "objectives": "{latency: minimize, fix_rate: maximize, p99 (ms): minimize, failures: minimize}",
    "context": "load",
    "units": "{latency: ms, fix_rate: req/s}",
    "configurations": "{a: , fast: {threads: 4}, at: , versus: , 2024: }",
}
OPEN = query(**BLOCKS)
CLOSED = query(**BLOCKS, events="[effect_size, do]")
LOW = ("latency", "minimize")
UNDER_40 = Comparison("latency", "<=", 40)


@pytest.mark.parametrize(
    ("text", "kind", "fields"),
    [
        ("minimize latency", Optimize, [(LOW,)]),
        ("Minimise latency AND maximise fix_rate?", Optimize, [(LOW, ("fix_rate", "maximize"))]),
        ("minimize latency from a subject to latency <= 40", Optimize, [(LOW,), (UNDER_40,), "a"]),
        (
            "minimize latency subject to peak_memory < 1GB and fix_rate ≥ 600/min from fast",
            Optimize,
            [(LOW,), (Comparison("peak_memory", "<", 1e9), Comparison("fix_rate", ">=", 10)), "fast"],
        ),
        ("fix a so that latency <= 40,000us", Fix, ["a", (UNDER_40,)]),
        ("fix a so that fix_rate >= 1,500, latency <= 40", Fix, ["a", (Comparison("fix_rate", ">=", 1500), UNDER_40)]),
        ("fix a so that fix_rate >= 1.5k", Fix, ["a", (Comparison("fix_rate", ">=", 1500),)]),
        ("why latency at a", Why, ["latency", "a"]),
        ("why latency at at versus versus", Why, ["latency", "at", "versus"]),
        ("why `p99 (ms)` at 2024 vs. default.", Why, ["p99 (ms)", "2024", "default"]),
        ("why failures at a", Why, ["failures", "a"]),
        ("Why failures?", WhyFailures, []),
        ("fix a so that latency<=0.04 s", Fix, ["a", (UNDER_40,)]),
        (
            "fix a so that latency <= 40ms and fix_rate improves by 150%",
            Fix,
            ["a", (UNDER_40, Improvement("fix_rate", 1.5, True))],
        ),
        ("fix a so that latency improves by 1s", Fix, ["a", (Improvement("latency", 1000, False),)]),
        ("rank causes of fix_rate", RankCauses, ["fix_rate"]),
        ("effect of scale on effect_size", Effect, ["scale", "effect_size"]),
        ("effect of from-cache on latency from 0 to 1", Effect, ["from-cache", "latency", (0, 1)]),
        ("effect of cache on latency from off to on", Effect, ["cache", "latency", ("off", "on")]),
        ("effect of cpu_time on latency from 1ms to 2 s", Effect, ["cpu_time", "latency", (0.001, 2)]),
        ("E(latency)", Expectation, ["latency", {}]),
        (
            "E(latency | do(threads = 4), load > 500)",
            Expectation,
            ["latency", {"threads": 4}, (Comparison("load", ">", 500),)],
        ),
        ("e(latency|do>-1,do(do=2))", Expectation, ["latency", {"do": 2}, (Comparison("do", ">", -1),)]),
        ("E(latency | load = night)", Expectation, ["latency", {}, (Comparison("load", "==", "night"),)]),
        (
            "P(latency <= 40ms | do(heap = 1GB, effect_size = 1e+6))",
            Expectation,
            [UNDER_40, {"heap": "1GB", "effect_size": 1e6}],
        ),
        ("what if threads = 4 and cache = 'off' at fast", WhatIf, [{"threads": 4, "cache": "off"}, "fast"]),
        ("scale fix_rate over scale at a", Scale, ["fix_rate", "scale", "a"]),
    ],
)
def test_every_form(text, kind, fields):
    assert parse_question(text, CLOSED) == kind(text, *fields)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("minimze latency", "Did you mean 'minimize'?"),
        ("minimizelatency", "cannot read"),
        ("why latency ta a", "Did you mean 'at'?"),
        ("why latency at a verus fast", "Did you mean 'versus'?"),
        ("what if threads = 4 ta a", "Did you mean 'at' for 'ta'?"),
        ("why failurs", "Did you mean 'why failures'?"),
        ("why latency", "needs a configuration"),
        ("why latncy at a", "Did you mean 'latency'?"),
        ("why latency at fsat", "Did you mean 'fast'?"),
        ("why latency at a versus a", "with itself"),
        ("rank causes of cpu_time", "`cpu_time: minimize`"),
        ("fix a so that effect_size improves by 5%", "not an objective"),
        ("fix a so that latency improves by 200%", "more than 100%"),
        ("fix a so that latency improves by 0", "above zero"),
        ("fix a so that latency == 4", "never exact"),
        ("fix a so that latency < low", "needs a number"),
        ("fix a so that latency < 1e999", "needs a number"),
        ("fix a so that latency < 4mss", "Did you mean 'ms'?"),
        ("fix a so that latency < 4MB", "cannot be converted"),
        ("fix a so that effect_size < 4ms", "`units: {effect_size: ms}`"),
        ("minimize threads", "is an option"),
        ("minimize load", "is context"),
        ("minimize power", "declared under `events`"),
        ("minimize latency and maximize latency", "twice"),
        ("minimize latency subject to threads < 4", "`constraints`"),
        ("effect of thread on latency", "Did you mean 'threads'?"),
        ("effect of latency on latency", "both"),
        ("what if cache = of at a", "Did you mean 'off'?"),
        ("what if scale = 10 at a", "from 1 to 9"),
        ("E(latency | do(threads > 1))", "sets one value"),
        ("E(latency | do(threads = 1), do(threads = 2))", "set twice"),
        ("E(latency | cache > 1)", "no order"),
        ("E(latency | do(threads = 1)", "expected 'and' or ',' or ')', but it ends"),
        ("", "but it ends"),
        pytest.param("E(" * 10_000 + "latency" + ")" * 10_000, "limit of 10,000 characters", id="deep"),
    ],
)
def test_a_bad_question_is_refused(text, message):
    with pytest.raises(InputError) as caught:
        parse_question(text, CLOSED)
    assert message in str(caught.value)
    assert len(str(caught.value)) < 400


def test_without_events_only_a_slip_is_refused():
    assert parse_question("minimize power", OPEN).targets == (("power", "minimize"),)
    assert parse_question("minimize `latencyy`", OPEN).targets == (("latencyy", "minimize"),)
    with pytest.raises(InputError, match="Did you mean 'latency'"):
        parse_question("minimize latencyy", OPEN)
