"""Fronts, interactions and other repairs, as a terminal shows them."""

from report.samples import FIX, FRONT, GRAPH, SLOW, WHY, changed
from rich.console import Console

from unicorn.report.text import answer_summary
from unicorn.results import Interaction, Repair


def lines(answer):
    console = Console(width=200)
    with console.capture() as captured:
        console.print(answer_summary(answer, GRAPH))
    return [" ".join(line.split()) for line in captured.get().splitlines()]


def test_a_front_lists_each_member_by_how_it_differs_from_the_compromise():
    shown = lines(FRONT)
    assert "Changing batch and index improves latency over production, and no objective is surely worse." in shown
    assert "85.1 ms (80.0 to 91.1 ms) 23.0 MB (22.9 to 23.1 MB) the compromise" in shown
    assert "102 ms (96.0 to 109 ms) 22.8 MB (22.7 to 22.9 MB) batch=250" in shown


def test_a_long_front_keeps_its_ends_and_the_compromise():
    members = [changed(FRONT.front[0], configuration={**FRONT.configuration, "batch": 499 + n}) for n in range(40)]
    shown = "\n".join(lines(changed(FRONT, front=tuple(members))))
    assert all(words in shown for words in ("batch=499", "the compromise", "batch=538", "and 30 more"))


def test_a_front_of_one_is_no_trade_off():
    shown = lines(changed(FRONT, front=FRONT.front[:1]))
    assert "No trade-off was found: one configuration looks best on every objective." in shown


def test_a_front_needs_no_readings_of_the_start():
    assert "The front, with 95% intervals" in lines(changed(FRONT, before=changed(SLOW, readings={})))


def test_an_interaction_is_named():
    pair = Interaction(options=("batch", "index"), kind="both", share=0.9, interval=(0.8, 0.97))
    said = "batch and index only when both are set; undoing both removes 90% of the gap (80% to 97%)"
    assert said in lines(changed(WHY, interactions=(pair,)))


def test_other_repairs_leave_out_the_fix_itself():
    repairs = (
        Repair(changes=FIX.changes, probability=1, runs=3),
        Repair(changes={"batch": 9}, probability=0.4, runs=0),
    )
    shown = lines(changed(FIX, candidates=repairs))
    assert shown[shown.index("Other repairs, with the probability that they meet the goal") + 1 :][:2] == [
        "batch = 9 40%, never run",
        "",
    ]
