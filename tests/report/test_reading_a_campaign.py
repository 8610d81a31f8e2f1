"""What a new reader does with a campaign's page, in real Chromium."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from report.accessibility import accessibility_faults
from report.samples import changed
from report.spill import FIX, GRAPH, QUERY, RESULT, SPILLS, TRIALS, WHY, page_of

from unicorn.measure.adapter import Call
from unicorn.query.loader import parse_query
from unicorn.report.html import render_answers
from unicorn.report.markdown import render_markdown

SERVER = """
system:
  command: bench --retry {retry_ms} --password=hunter
  files: {db.conf: "port = 5432\\nwork_mem = '{work_mem}'\\n"}
options: {work_mem: [64kB, 4MB], retry_ms: [100, 0]}
ask: minimize latency
"""


@pytest.fixture(scope="module")
def html():
    return page_of()


def width(page, source, target):
    edge = page.locator(f".edge[data-source='{source}'][data-target='{target}']")
    return edge.evaluate("edge => parseFloat(getComputedStyle(edge).strokeWidth)")


def headings(page):
    return page.locator("#trials th:visible").all_inner_texts()


def test_picking_a_cause_says_how_it_acts_and_widths_show_the_amounts(open_page, html):
    page = open_page(html)
    page.locator(".node[data-name=work_mem]").click()
    assert page.inner_text("#graph output") == SPILLS  # the fix's, since the page opens with that
    assert page.locator(".graph .move").all_text_contents() == ["+30.0 MB", "+430 ms", "+405 ms"]
    assert "no reading explains it" in page.inner_text(".story")
    assert page.locator(".node.lit[data-name=io_wait_time]").count() == 0  # it moves too, but is on no path
    spill = width(page, "sort_time", "latency")
    assert width(page, "work_mem", "temp_bytes") == spill > 10

    page.select_option("#graph select", "retry_ms")
    sleep, core = (width(page, event, "latency") for event in ("sleep_time", "core_wait_time"))
    assert (sleep / spill, core / spill) == pytest.approx((0.27 / 0.86, 0.08 / 0.86), rel=0.01)
    assert page.locator(".against").count() == 2
    assert width(page, "sort_time", "latency") < 3

    page.locator("#answer-1 [data-cause=work_mem]").click()
    assert "costs 70% of the gap" in page.inner_text("#graph output")
    assert "between production and the best found" in page.inner_text(".story")
    assert width(page, "sort_time", "latency") / spill == pytest.approx(0.7 / 0.86, rel=0.01)
    page.keyboard.press("Escape")
    assert (page.inner_text(".story"), page.locator(".move").count()) == ("", 0)
    assert "100%" not in page.text_content("main")  # though most edges and the fix have a probability of 1
    assert "100%" not in page.text_content("header")


def test_the_filter_compares_values_whatever_their_units_and_commas(open_page, html):
    page = open_page(html)
    for typed, trials in {
        "latency > 1,000": "1",
        "latency > 0.9 s": "12",
        "latency (ms) <= 700ms": "34",
        "latency = 1.2s": "1",
        "latency < 0,65 s": "4",
        "1,200": "1",
        "latency < 1,100,retry_ms = 100": "24",
        "temp_bytes >= 9,000 kB, sort_time < 400 ms": "2",
        "work_mem > 1MB": "34",
        "work_mem < 4 MB, latency < 1 s": "2",
        "work_mem = 4000kB": "3",
        "heap >= 1g": "4",
        "retry_ms < 20": "3",
        "flags = -O2,-g": "134",
        "flags = -O2, status = ok": "2",
        "ratio = 0.123457": "4",
        "counter_29 > 3": "4",
    }.items():
        page.get_by_role("searchbox").fill(typed)
        assert page.locator("#trials td:first-child").all_inner_texts() == list(trials), typed
    assert headings(page)[-1] == "counter_29"
    for typed, said in {
        "latency > 3 MB": "latency cannot be compared with “3 mb”",
        "work_mem > 100": "work_mem cannot be compared with “100”",
        "status > ok": "status cannot be compared with “ok”",
        "latncy > 3": "No column is named “latncy”",
    }.items():
        page.get_by_role("searchbox").fill(typed)
        assert (page.inner_text("#trials output"), page.locator("#trials td").count()) == (said, 0)


def test_why_and_fix_tell_one_story_and_name_their_comparisons(open_page, html):
    page = open_page(html)
    told = dict(zip(*(page.locator(f".overview {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))
    assert re.findall(r"^(\w+) = ", told["Why"], re.MULTILINE) == list(FIX.changes)
    assert SPILLS in told["Why"]
    assert "between production and the fix" in told["Why"]
    assert re.findall(r"^(\w+) = ", told["Other causes"], re.MULTILINE) == ["heap"]
    for place in (told["Other causes"], page.inner_text("#answer-1")):
        assert "between production and the best found" in place
        assert "The best found is the best configuration that was run; it differs in 3 options." in place
        assert "It leaves heap alone, and changes retry_ms" in place


def test_the_fix_is_copied_in_the_systems_own_syntax_and_without_secrets(open_page):
    query = replace(QUERY, system=parse_query(SERVER, Path("/q.yaml")).system)
    html = page_of(query=query)
    page, copied = open_page(html, permissions=["clipboard-read", "clipboard-write"]), []
    for button in page.locator(".native button").all():
        assert button.inner_text() == "Copy"
        button.press("Enter")
        button.filter(has_text="Copied").wait_for()
        copied.append(page.evaluate("navigator.clipboard.readText()"))
    assert copied == ["work_mem = '4MB'\n", "bench --retry 0 '--password=***'\n"]
    markdown = render_markdown(RESULT, query, ())
    assert "In db.conf:\n\n```\nwork_mem = '4MB'\n```" in markdown
    assert "hunter" not in html + markdown
    assert 'class="native"' not in page_of(changed(RESULT, answers=(changed(FIX, fixed=False),)), query)


def test_the_trials_show_what_matters_first_and_the_rest_on_demand(open_page, html):
    page = open_page(html)
    assert headings(page) == ["trial", "status", "latency (ms)", "work_mem", "retry_ms", "heap", "sort_time (ms)"]
    page.locator("#trials").get_by_role("button", name="work_mem").click()
    assert page.locator("#trials td:nth-child(4)").all_inner_texts() == ["64kB", "512kB", "4MB", "16MB"]
    page.get_by_role("checkbox", name="All 41 columns").check()
    assert len(headings(page)) == page.locator("#trials tr:last-child td").count() == 41
    assert not re.search(r"\.\d{7}", page.inner_text("body"))


def test_the_whole_graph_is_legible_on_a_phone_and_can_be_picked(open_page, html):
    page = open_page(html, viewport={"width": 360, "height": 700})
    names = [node.locator("text").bounding_box() for node in page.locator(".node").all()]
    assert len(names) == len(GRAPH.linked)
    assert all(box["height"] >= 12 and 0 < box["x"] < box["x"] + box["width"] < 360 for box in names)
    assert page.locator("#graph .scroll").evaluate("frame => frame.scrollWidth == frame.clientWidth")
    page.locator(".node[data-name=work_mem]").click()
    assert (page.inner_text("#graph output"), width(page, "sort_time", "latency") > 10) == (SPILLS, True)
    page.set_viewport_size({"width": 1200, "height": 700})
    page.wait_for_function("() => document.querySelector('.graph').viewBox.baseVal.width > 500")
    assert width(page, "sort_time", "latency") > 10


def test_profiled_runs_add_a_flame_graph(open_page, html):
    def profiled(trial):
        seconds = trial.outcome.readings["sort_time"]
        return replace(trial, outcome=replace(trial.outcome, calls=(Call(0, "all", 0.6), Call(1, "sort", seconds))))

    page = open_page(page_of(trials=list(map(profiled, TRIALS))))
    page.get_by_role("link", name="Functions").click()
    slow, fast = (box.bounding_box()["width"] for box in page.locator(".flame").get_by_text("sort").all())
    assert fast / slow == pytest.approx(0.07 / 0.5, rel=0.02)
    assert accessibility_faults(page) == []
    assert "flame-graph" not in html


def test_each_page_has_one_title_and_names_every_control(open_page, html):
    for one in (html, render_answers([WHY], GRAPH), render_answers([WHY, FIX], GRAPH)):
        assert accessibility_faults(open_page(one)) == []
