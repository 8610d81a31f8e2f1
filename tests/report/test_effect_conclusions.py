import pytest
from report.samples import FIX, GRAPH, changed

from unicorn.report.blocks import Formulas
from unicorn.report.conclusions import conclusion
from unicorn.report.notation import Notation
from unicorn.results import EffectAnswer, Estimate, WhatIfAnswer

EFFECT = EffectAnswer(
    question="effect of batch on latency",
    kind="effect",
    basis="estimated",
    outcome="latency",
    cause="batch",
    levels=(1, 500),
    identifiable=True,
    value=-0.012,
    interval=(-0.014, -0.01),
    estimand="P(latency | do(batch)) = P(latency | batch)",
)
PLAIN = changed(EFFECT, cause=None, levels=None, value=0.999, interval=(0.9, 1.0))
REFUSED = changed(EFFECT, identifiable=False, value=None, interval=None, hedge=("batch",), experiment="Run trials.")
UNTRIED = changed(FIX.after, readings={"latency": Estimate(value=0.02, interval=(0.01, 0.03), basis="estimated")})
PROMISE = changed(FIX, fixed=False, basis="estimated", probability=0.93, after=UNTRIED)
WHAT_IF = WhatIfAnswer(
    question="what if batch = 500 at production",
    basis="estimated",
    identifiable=True,
    changes={"batch": 500},
    before=FIX.before,
    after=UNTRIED,
    objective="latency",
    value=0.02,
    interval=(0.01, 0.03),
)


def said(answer):
    return conclusion(answer, Notation.of(GRAPH))


@pytest.mark.parametrize(
    ("answer", "found", "words"),
    [
        (EFFECT, True, "Changing batch from 1 to 500 lowers latency by 12.0 ms."),
        (changed(EFFECT, interval=(-0.03, 0.01)), False, "no effect on latency that the data can show"),
        (changed(EFFECT, value=0, interval=(0, 0)), False, "has no effect on latency."),
        (REFUSED, False, "The effect of batch on latency cannot be identified"),
        (changed(REFUSED, hedge=(), cause=None, kind="probability"), False, "This probability cannot be estimated"),
        (changed(PLAIN, kind="expectation"), True, "The expected latency is 999 ms."),
        (changed(PLAIN, kind="probability"), True, "The probability is over 99%."),
        (WHAT_IF, True, "With batch = 500, latency at production would have been 20.0 ms, instead of"),
        (changed(WHAT_IF, identifiable=False, value=None, interval=None), False, "cannot be identified"),
        (PROMISE, True, "Changing batch and index should meet the goal (probability 93%), but it was not measured."),
        (changed(PROMISE, probability=0.2), False, "No fix was found"),
        (changed(PROMISE, after=FIX.after), False, "No fix was found"),
    ],
)
def test_the_headline_says_what_was_found(answer, found, words):
    assert words in said(answer).headline
    assert said(answer).found is found


def test_an_effect_shows_its_estimand_and_a_refusal_its_experiment():
    assert said(EFFECT).blocks == (Formulas("Estimand", [EFFECT.estimand]),)
    assert said(REFUSED).detail == "Run trials."
