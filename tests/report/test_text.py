import io

import pytest
from report.samples import FIX, GRAPH, RESULT, result_naming
from rich.console import Console

from unicorn.report.text import answer_summary, summary


def printed(renderable, width=100):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    console.print(renderable)
    return console.file.getvalue()


def test_an_answer_shows_its_diff_readings_paths_and_caveats():
    assert printed(answer_summary(FIX, GRAPH)).splitlines() == [
        "fix production so that latency improves by 80%",
        "  Fixed: changing batch and index meets the goal.",
        "",
        "  The fix",
        "    batch  1 -> 500",
        "    index  false -> true",
        "",
        "  Readings, with 95% intervals",
        "    latency      before  1.20 s (1.13 to 1.29 s)    measured, 3 runs",
        "    latency      after   85.1 ms (80.2 to 91.3 ms)  measured, 3 runs",
        "    peak_memory  before  21.4 MB (21.1 to 21.8 MB)  measured, 3 runs",
        "    peak_memory  after   23.0 MB (22.6 to 23.3 MB)  measured, 3 runs",
        "",
        "  The gap in latency between production and the fix (estimated)",
        "    batch = 1 accounts for 72% of the gap (63% to 80%), through syncs and then commit_time.",
        "      batch -> syncs -> commit_time -> latency",
        "      batch = 1 versus 500",
        "    index = false accounts for 36% of the gap (27% to 44%), chiefly through lookup_time.",
        "      index -> lookup_time -> latency",
        "      index -> insert_time -> latency",
        "      index = false versus true",
        "",
        "  Caveat: batch is at the end of its range, so a larger value may be better still.",
    ]


def test_the_summary_keeps_the_order_asked_and_ends_with_the_campaign():
    lines = printed(summary(RESULT)).splitlines()
    questions = [answer.question for answer in RESULT.answers]
    assert [line for line in lines if line in questions] == questions
    assert lines[-2:] == ["3 trials. Every question was settled.", "Note: One trial in three failed."]


def test_a_narrow_terminal_wraps_and_cuts_nothing():
    narrow, wide = printed(summary(RESULT), width=40), printed(summary(RESULT))
    assert max(map(len, narrow.splitlines())) <= 40
    assert sorted("".join(narrow.split())) == sorted("".join(wide.split()))


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("[bold]x[/red]", "[bold]x[/red]"),
        (":smile:", ":smile:"),
        ("\x1b[2J\x9b\r\x07", r"\x1b[2J\x9b\r\x07"),
        ("a\u202eb", r"a\u202eb"),
    ],
)
def test_users_words_stay_text(words, shown):
    harmless = printed(summary(result_naming("WORDS")), width=400)
    assert printed(summary(result_naming(words)), width=400).split() == harmless.replace("WORDS", shown).split()


@pytest.mark.parametrize("most_lines", [22, 30, 45])
def test_a_summary_fits_its_screen_and_hides_no_caveat_silently(most_lines):
    text = printed(summary(RESULT, most_lines=most_lines))
    assert len(text.splitlines()) <= most_lines < len(printed(summary(RESULT)).splitlines())
    assert "batch  1 -> 500" in text
    assert all(answer.question in text for answer in RESULT.answers)
    assert FIX.caveats[0] in text or "in the report before acting" in " ".join(text.split())


def test_a_caveat_that_answers_share_is_said_once():
    twice = RESULT.model_copy(update={"answers": (FIX, FIX)})
    assert printed(summary(twice)).count(FIX.caveats[0]) == 1
