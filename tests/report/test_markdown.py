"""Markdown, as a CommonMark parser with GitHub's tables reads it."""

import re
from html import unescape

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from report.samples import FRONT, QUERY, RESULT, changed

from unicorn.report.markdown import fenced, render_markdown, table, text

PARSER = MarkdownIt().enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>&|~$#!-+=:.@ a1", "```", "---", "1. ", "&lt;", "<b>", "www.", "://"]
WORDS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip)


def shown(html):
    return unescape(html).replace("\u2060", "")


@settings(max_examples=300, derandomize=True, deadline=None)
@given(WORDS)
@example("[click](https://example.org) ![x](y)")
def test_any_words_stay_text_in_a_paragraph_a_table_and_a_fence(words):
    paragraph = re.fullmatch(r"<p>([^<]*)</p>\n", PARSER.render(text(words)))
    cell = re.search(r"<td>([^<]*)</td>\n<td>end</td>", PARSER.render(table(["a", "b"], [[words, "end"]])))
    assert shown(paragraph[1]) == shown(cell[1]) == words.strip()
    assert [token.content for token in PARSER.parse(fenced(f"{words}\n{words}"))] == [f"{words}\n{words}\n"]


@pytest.mark.parametrize("trigger", ["@team", "#12", "GH-12", "https://", "www.", ":fire:"])
def test_nothing_is_left_for_github_to_link_or_notify(trigger):
    html = PARSER.render(text(f"see {trigger}"))
    assert trigger not in html
    assert trigger in shown(html)


def test_ordinary_names_stay_readable_and_a_line_break_ends_no_row():
    assert text("cache_kib = 1.5 (63% to 80%), a\nb") == "cache_kib = 1.5 (63% to 80%), a\\\\nb"


def test_the_conclusion_is_open_and_each_answer_is_folded():
    markdown = render_markdown(changed(RESULT, answers=(*RESULT.answers, FRONT)), QUERY, [("trials", "3 ok")])
    opening, *folded = markdown.split("<details>")
    assert opening.startswith("## Changing batch and index lowers latency from 1.20 s to 85.1 ms.")
    assert "```diff\n- batch: 1\n+ batch: 500\n- index: false\n+ index: true\n```" in opening
    assert "- batch = 1 costs 72% of the gap (63% to 80%), through syncs and then commit_time.\n" in folded[0]
    assert "  - Path: batch → syncs → commit_time → latency\n  - batch = 1 versus 500" in folded[0]
    assert "| batch | best at 500 | 410 ms | 300 to 550 ms | batch → syncs → commit_time → latency |" in folded[3]
    assert "| 85.1 ms (80.0 to 91.1 ms) | 23.0 MB (22.9 to 23.1 MB) | 3 | the compromise |" in folded[4]
    assert "```mermaid\nflowchart LR" in folded[5]
    assert "function: workload.py:run\nobjectives:\n  latency: minimize" in folded[6]
