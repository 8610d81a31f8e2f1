from typing import get_args

import pytest
from report.samples import CAUSES, COUNTERWEIGHT, FIX, GRAPH, OPTIMUM, RANK, SLOW, WHY, changed, measured

from unicorn.report.blocks import Change, Diff
from unicorn.report.conclusions import conclusion
from unicorn.report.notation import Notation
from unicorn.results import Answer

NOISE = changed(WHY, root_causes=(), difference=measured(0.001, -0.004, 0.006))


def said(answer):
    return conclusion(answer, Notation.of(GRAPH))


def test_every_kind_of_answer_has_a_conclusion():
    assert set(get_args(Answer)) <= set(conclusion.registry)


@pytest.mark.parametrize(
    ("answer", "found", "words"),
    [
        (WHY, True, "latency is higher at production than at the best found; the largest of 2 causes is batch."),
        (changed(WHY, difference=measured(-1, -2, -0.5)), True, "latency is lower"),
        (changed(WHY, root_causes=(COUNTERWEIGHT, CAUSES[1])), True, "the one cause that stands out is index"),
        (changed(WHY, root_causes=()), False, "no single option stands out"),
        (changed(WHY, root_causes=(), difference=None), False, "cannot be compared"),
        (changed(WHY, root_causes=(), difference=None, basis="unidentified"), False, "cannot be identified"),
        (NOISE, False, "Nothing stands out from the noise"),
        (FIX, True, "Fixed: changing batch and index meets the goal."),
        (changed(FIX, fixed=False), False, "No fix was found for production."),
        (changed(FIX, changes={}), True, "production already meets the goal"),
        (OPTIMUM, True, "Changing batch and index improves latency over production."),
        (changed(OPTIMUM, improved=False), False, "No configuration was found with surely better latency"),
        (RANK, True, "batch has the largest effect on latency"),
        (changed(RANK, causes=RANK.causes[:1]), True, "Only batch"),
        (changed(RANK, causes=()), False, "No option's effect on latency stands out from the noise."),
        (changed(RANK, causes=(), basis="unidentified"), False, "cannot be identified"),
    ],
)
def test_the_headline_says_what_was_found(answer, found, words):
    assert words in said(answer).headline
    assert said(answer).found is found


def test_a_difference_comes_with_its_interval_and_basis():
    assert said(NOISE).detail == (
        "The difference is 1.00 ms (95% interval -4.00 to 6.00 ms, measured, 3 runs). "
        "The best found is the best configuration that was run; it differs in 2 options."
    )


@pytest.mark.parametrize("answer", [FIX, OPTIMUM])
def test_an_estimate_is_not_passed_off_as_a_measurement(answer):
    estimated = said(changed(answer, basis="estimated"))
    assert "should" in estimated.headline
    assert "not been confirmed by measuring" in estimated.detail


@pytest.mark.parametrize(
    ("answer", "title"), [(FIX, "The fix"), (changed(FIX, fixed=False), "Best attempt"), (OPTIMUM, "Changes")]
)
def test_a_diff_holds_only_what_changed(answer, title):
    assert said(answer).blocks[0] == Diff(title, (Change("batch", "1", "500"), Change("index", "false", "true")))


def test_a_start_that_never_ran_to_its_end_has_no_readings():
    readings = said(changed(FIX, before=changed(SLOW, readings={}))).blocks[1]
    assert {row.where for row in readings.rows} == {"after"}


def test_a_change_without_a_share_gets_no_credit():
    answer = OPTIMUM.model_copy(update={"root_causes": OPTIMUM.root_causes[:1]})
    assert conclusion(answer, Notation()).detail == "No part of the gain is shown to come from index."
