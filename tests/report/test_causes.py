"""The sentence that says how a cause acts, for each shape that a cause can have."""

import re

import pytest
from report.samples import changed, measured
from report.spill import FIX, GRAPH, QUERY, RESULT, RETRY, SPILLS, WHY, WORK_MEM, cause, moves, part
from report.test_text import printed

from unicorn.report.causes import Gap
from unicorn.report.conclusions import conclusion, conclusions_of
from unicorn.report.markdown import render_markdown
from unicorn.report.notation import Notation, chance, chances, share
from unicorn.report.overview import overview
from unicorn.report.text import summary

NOTATION = Notation.of(GRAPH, QUERY)


def how(parts, paths, size=0.5, **amounts):
    """The sentence's second half, for a cause that moves latency by a second for each whole gap."""
    moved = moves(latency=size, **{name.replace("__", "."): amount for name, amount in amounts.items()})
    return Gap("latency", NOTATION).sentence(cause("x", 1, 2, size, parts, paths, moved)).partition("): ")[2]


def sentences(answer, notation=NOTATION):
    return [
        row.sentence for block in conclusion(answer, notation).blocks for row in block.rows if hasattr(row, "sentence")
    ]


@pytest.mark.parametrize(
    ("event", "words"),
    [
        ("sleep_time", "of sleeping"),
        ("core_wait_time", "of waiting for a core"),
        ("io_wait_time", "of waiting for I/O"),
        ("jvm.gc_time", "of garbage collection"),
        ("profile.parse", "in the function parse"),
        ("sort_time", "of sort_time"),
    ],
)
def test_a_part_of_the_time_is_said_in_plain_words(event, words):
    assert how([part(event, 0.5)], [event], **{event: 0.5}) == f"it adds 500 ms {words}."


def test_an_event_that_is_not_the_same_time_says_what_it_does_to_the_objective():
    said = how([part("temp_bytes", 0.5)], ["temp_bytes"], temp_bytes=-2e3)
    assert said == "it lowers temp_bytes by 2.00 kB, which adds 500 ms of latency."
    said = how([part("sort_time", 0.5)], ["sort_time"], sort_time=2.0)  # summed over four threads
    assert said == "it adds 2.00 s of sort_time, which adds 500 ms of latency."


def test_an_event_on_only_some_paths_does_not_get_the_whole_amount():
    said = how([part("sort_time", 0.5)], ["temp_bytes sort_time", "sort_time"], temp_bytes=1e6, sort_time=0.5)
    assert said == "it adds 500 ms of sort_time, in part through temp_bytes."


def test_a_count_on_no_path_is_named_but_not_blamed():
    said = how([part("sort_time", 0.5)], ["sort_time"], sort_time=0.5, temp_bytes=3e6, io_wait_time=0.4)
    assert said == "it adds 500 ms of sort_time; alongside, it raises temp_bytes by 3.00 MB."


def test_several_parts_keep_their_signs():
    parts = [part("sort_time", 0.4), part("sleep_time", 0.2), part(None, 0.1), part("io_wait_time", -0.2)]
    assert how(parts, [], sort_time=0.4, sleep_time=0.2, io_wait_time=-0.2) == (
        "it adds 400 ms of sort_time; it also adds 200 ms of sleeping, but it saves 200 ms of waiting for I/O; "
        "no reading explains 100 ms more."
    )


@pytest.mark.parametrize(
    ("parts", "said"),
    [
        ([part(None, 0.5)], "no reading explains how."),
        (
            [part(None, 0.4), part("sort_time", 0.1)],
            "no reading explains most of that, but it adds 100 ms of sort_time.",
        ),
        ([part("sort_time", 0.3, 0.4), part(None, 0.2, 0.4)], "the runs do not settle how."),
        (
            [part(None, 0.4, 0.5), part("sort_time", 0.1)],
            "it adds 100 ms of sort_time; its other parts are smaller or less certain.",
        ),
    ],
)
def test_what_is_unexplained_or_unsure_is_not_put_on_an_event(parts, said):
    assert how(parts, ["sort_time"], sort_time=0.1) == said


def test_a_move_that_is_within_the_noise_is_not_stated():
    unsure = changed(WORK_MEM, moves=WORK_MEM.moves | {"temp_bytes": measured(30e6, -1e6, 61e6)})
    assert sentences(changed(FIX, root_causes=(unsure,)))[0].endswith("): it adds 430 ms of sort_time.")


def test_a_helping_cause_costs_nothing():
    helper = cause(
        "heap", "512m", "2g", -0.2, [part("sort_time", -0.2)], ["sort_time"], moves(sort_time=-0.1, latency=-0.1)
    )
    assert sentences(changed(WHY, root_causes=(helper,))) == [
        "heap = 512m works the other way, by 20% of the gap (13% to 27%): it saves 100 ms of sort_time."
    ]


def test_a_cause_costs_only_where_its_side_is_the_worse_one():
    slower = cause("x", 1, 2, 0.8, [part("sort_time", 0.8)], [], moves(sort_time=0.4, rate=-300))
    why = changed(WHY, objective="rate", root_causes=(slower,), difference=measured(-375, -400, -350))
    for directions, verb in (
        ({"rate": "maximize"}, "costs"),
        ({"rate": "minimize"}, "accounts for"),
        ({}, "accounts for"),
    ):
        assert sentences(why, Notation({"sort_time": "s", "rate": "req/s"}, {}, directions)) == [
            f"x = 1 {verb} 80% of the gap (73% to 87%): it adds 400 ms of sort_time, which lowers rate by 300 req/s."
        ]


def test_why_about_an_event_ends_at_that_event():
    down = changed(WORK_MEM, through=(part("temp_bytes", 0.81),), paths=(("work_mem", "temp_bytes", "sort_time"),))
    assert sentences(changed(WHY, objective="sort_time", root_causes=(down,))) == [
        SPILLS.replace("costs", "accounts for")
    ]


def test_a_result_with_no_amounts_names_the_path():
    old = changed(
        FIX, root_causes=(changed(WORK_MEM, through=(), moves={}), changed(RETRY, through=(), moves={}, paths=()))
    )
    assert sentences(old) == [
        "work_mem = 64kB costs 81% of the gap (74% to 88%), through temp_bytes and then sort_time.",
        "retry_ms = 100 costs 19% of the gap (12% to 26%).",
    ]


def test_the_terminal_and_the_markdown_have_the_sentence_with_its_paths_and_amounts():
    for shown in (printed(summary(RESULT, QUERY), 200), render_markdown(RESULT, QUERY, ()).replace("→", "->")):
        assert SPILLS in shown
        assert re.search(r"86% \(82% to 90%\):? +work_mem -> temp_bytes -> sort_time -> latency", shown)
        assert re.search(r"-5% \(-11% to 1%\):? +no reading explains it", shown)
        assert "temp_bytes +30.0 MB (27.0 to 33.0 MB), sort_time +430 ms (387 to 473 ms)" in shown


@pytest.mark.parametrize("most_lines", [22, 40])
def test_a_short_screen_keeps_the_leading_sentence(most_lines):
    shown = printed(summary(RESULT, QUERY, most_lines), 80)
    assert len(shown.splitlines()) <= most_lines
    assert SPILLS.partition(": ")[2] in " ".join(shown.split())


def test_no_estimate_is_written_as_a_certainty():
    assert [chance(p) for p in (0, 0.005, 0.5, 0.995, 1)] == ["under 1%", "under 1%", "50%", "over 99%", "over 99%"]
    assert chances((0.0, 1.0)) == "0% to over 99%"
    assert [str(share(1.0, (1.0, 1.0))), share(1.04, (0.9, 1.2)).value] == ["about all (to within 1%)", "about all"]
    assert share(1.3, (1.2, 1.4)).value == "130%"
    once = changed(FIX.after, readings={"latency": changed(measured(0.7, 0.6, 0.8), runs=1)})
    sureness = overview(changed(RESULT, answers=(changed(FIX, after=once),)), QUERY).points[-1]
    assert sureness.sentences[0].endswith("meets the goal is over 95%.")


def test_a_why_that_compares_with_the_fix_needs_no_excuse():
    why, _ = conclusions_of([changed(WHY, versus=changed(FIX.after, name="tuned")), FIX], NOTATION)
    assert why.detail == "The difference is 600 ms (95% interval 540 to 660 ms, measured, 3 runs)."
