"""The report as real Chromium shows it, with the network off."""

import random
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from report.samples import ENVIRONMENT, FRONT, QUERY, RANK, RESULT, TRIALS, changed, edge, nodes, result_naming

from unicorn.data.dataset import Dataset
from unicorn.measure.adapter import Outcome
from unicorn.query.space import Choice, Range, Space
from unicorn.questions.exhibits.gathering import Exhibits, records
from unicorn.report.html import render_html
from unicorn.results import Graph
from unicorn.store.trial import Trial


@pytest.fixture
def opened(open_page):
    """Opens the report of a given result. No model stands behind it; `test_campaign_page.py` has one."""

    def open_report(result=RESULT, query=QUERY, trials=TRIALS, environment=ENVIRONMENT, **settings):
        query = replace(query, space=Space({"batch": Choice("batch", (1, 500), 1)}))
        readings = {node.name: np.empty(0) for node in result.graph.nodes}
        exhibits = Exhibits(replace(Dataset.empty(query), readings=readings | {"latency": np.empty(0)}))
        return open_page(render_html(result, exhibits, trials, environment), **settings)

    return open_report


def style(locator, name):
    return locator.evaluate("(element, name) => getComputedStyle(element).getPropertyValue(name)", name)


def lit(page):
    return {node.get_attribute("data-name") for node in page.locator(".choosing .node.lit").all()}


def test_the_conclusion_fills_the_first_screen_and_needs_no_script(opened):
    page = opened(java_script_enabled=False, charts=False, viewport={"width": 1280, "height": 720})
    assert page.inner_text("h1") == "Changing batch and index lowers latency from 1.20 s to 85.1 ms."
    assert page.locator(".overview dt").all_inner_texts() == ["The problem", "Why", "The fix", "How sure"]
    problem, why, _, sureness = page.locator(".overview dd").all_inner_texts()
    assert "At production, latency is 1.20 s (1.13 to 1.29 s; measured, 3 runs)" in problem
    assert why.startswith("batch = 1 costs 72% of the gap (63% to 80%), through syncs and then commit_time.")
    assert "journal_mode" not in why  # it works against the difference
    assert page.locator(".patch > *").all_inner_texts()[:2] == ["- batch: 1", "+ batch: 500"]
    assert sureness.startswith("Measured")
    assert "may be better still" in sureness
    assert page.locator(".overview dt").last.bounding_box()["y"] < 720
    assert page.locator("#answer-1 .diff dd").all_inner_texts() == ["1 → 500", "false → true"]
    assert page.locator(".graph").is_visible()
    assert page.text_content("#query") == "\n".join(
        ["function: workload.py:run", "options:", "  batch: 1, 500", "objectives:", "  latency: minimize"]
    )
    for words in ("2 ok, 1 failed", "Linux 6.8", "unicorn run orders.yaml --out rerun --trials 50 --seed 0"):
        assert words in page.inner_text("#campaign")


def test_bars_are_to_scale_and_a_negative_share_lies_left_of_zero(opened):
    bars = opened().locator("#answer-2 .causes .bar")
    batch, index, negative = (bar.bounding_box() for bar in bars.all())
    assert batch["width"] / index["width"] == pytest.approx(0.72 / 0.36, rel=0.01)
    assert negative["x"] + negative["width"] == pytest.approx(batch["x"], abs=0.5)


@pytest.mark.slow
def test_a_front_is_plotted_to_scale_and_listed(opened):
    page = opened(changed(RESULT, answers=(FRONT,)))
    points = page.locator("#answer-1 .scatterlayer .point")
    *dots, chosen, start = (point.bounding_box() for point in points.all())
    assert page.text_content("#answer-1 .xtitle") == "latency (s)"
    # Each member takes a fifth longer than the last, in 200 kB less.
    rightward, downward = ([after[axis] - before[axis] for before, after in pairwise(dots)] for axis in "xy")
    assert rightward == pytest.approx([abs(rightward[0]) * 1.2**step for step in range(7)], abs=0.5)
    assert downward == pytest.approx([abs(downward[0])] * 7, abs=0.5)
    assert chosen["x"] < dots[0]["x"] < dots[-1]["x"] < start["x"]
    rows = page.locator(".front tbody tr").all_inner_texts()
    assert (len(rows), "the compromise" in rows[0], "batch: 250" in rows[1]) == (9, True, True)


def test_edges_look_different_by_kind_and_confidence(opened):
    page = opened()
    edges = page.locator(".graph .edge")
    assert edges.count() == len(RESULT.graph.edges)
    kinds = [page.locator(f".graph .{kind}").first for kind in ("directed", "bidirected", "undecided")]
    assert len({style(kind, "stroke-dasharray") for kind in kinds}) == 3
    sure, unsure = (edges.filter(has_text=words) for words in ("batch → syncs", "load → latency"))
    assert float(sure.get_attribute("stroke-width")) > float(unsure.get_attribute("stroke-width"))
    assert style(sure, "stroke") != style(unsure, "stroke")  # only the first is on an answer's path
    assert page.locator(".graph .hidden-cause").count() == 1
    assert page.inner_text(".unlinked") == "Options with no edge found: page_size, temp_store, mmap_size."


def test_a_cause_lights_its_paths_by_mouse_and_by_keyboard(opened):
    page = opened()
    page.locator(".node[data-name=batch]").click()
    assert lit(page) == {"batch", "syncs", "commit_time", "latency"}
    on, off = (page.locator(".graph .edge").filter(has_text=f"{name} → syncs") for name in ("batch", "synchronous"))
    assert float(style(on, "opacity")) == 1 > 0.2 > float(style(off, "opacity"))
    page.keyboard.press("Escape")
    assert lit(page) == set()
    page.locator(".node[data-name=insert_time]").press("Enter")
    assert lit(page) == {"index", "insert_time", "latency", "lookup_time"}
    assert "Shares a hidden cause with: lookup_time." in page.inner_text("#graph output")
    page.locator("#answer-1 .causes a").last.press("Enter")
    assert lit(page) == {"index", "lookup_time", "insert_time", "cpu_time", "latency"}
    assert page.input_value("#graph select") == "index"


@pytest.mark.slow
def test_ten_thousand_trials_of_two_hundred_variables_stay_small_legible_and_sortable(open_page):
    generator, numbers = random.Random(0), np.random.default_rng(0)
    options, events = [f"option_{n}" for n in range(120)], [f"event_{n}" for n in range(79)]
    names = [*options, *events, "latency"]
    graph = Graph(
        nodes=(*nodes("option", " ".join(options)), *nodes("event", " ".join(events)), *nodes("objective", "latency")),
        edges=tuple(edge(one, names[child]) for child in range(120, 200) for one in generator.sample(names[:child], 3)),
    )
    # Options of seventeen digits are the bulkiest cells there are.
    rows, values = numbers.random((10_000, 120)), numbers.lognormal(size=(10_000, 80))
    trials = [
        Trial(number, dict(zip(options, row, strict=True)), Outcome("ok", dict(zip(names[120:], own, strict=True))))
        for number, (row, own) in enumerate(zip(rows.tolist(), values.tolist(), strict=True), 1)
    ]
    query = replace(QUERY, space=Space({name: Range(name, 0, 1, 0.0) for name in options}))
    dataset = Dataset.empty(query).extended(trials)
    exhibits = Exhibits(dataset, {"latency": records(dataset, "latency")})
    html = render_html(changed(RESULT, trials=10_000, graph=graph, answers=()), exhibits, trials, ENVIRONMENT)
    assert len(html.encode()) < 10_000_000

    page = open_page(html)
    assert "columns of 203" in page.inner_text("#trials .lead")
    page.locator("#trials").get_by_role("button", name="latency").click()
    assert page.inner_text("#trials td") == str(values[:, -1].argmin() + 1)
    assert page.inner_text("#trials output") == "1 to 20 of 10,000"
    shown = page.locator(".graph").first.locator(".node")
    assert 10 < shown.count() < 30
    assert shown.first.locator("text").bounding_box()["height"] >= 10
    drawn = set(shown.evaluate_all("nodes => nodes.map(node => node.dataset.name)"))
    remote = next(one.source for one in graph.edges if one.source not in drawn)
    page.select_option("#graph select", remote)
    assert page.locator(f".whole .node.lit[data-name={remote}]").is_visible()


@pytest.mark.slow
def test_a_phone_needs_no_sideways_scrolling_even_with_long_names(opened):
    for result in (RESULT, result_naming("innodb_" * 20)):
        page = opened(result, viewport={"width": 340, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 340
        overflows = "nodes => nodes.filter(n => n.querySelector('text').getBBox().x < 0).length"
        assert page.locator(".node").evaluate_all(overflows) == 0


def test_the_page_follows_the_dark_setting_except_on_paper(opened):
    page = opened()
    brightness = []
    for scheme, media in (("light", "screen"), ("dark", "screen"), ("dark", "print")):
        page.emulate_media(color_scheme=scheme, media=media)
        brightness.append(int(style(page.locator("body"), "background-color").removeprefix("rgb(").split(",")[0]))
    assert min(brightness[0], brightness[2]) > 200 > 50 > brightness[1]


def test_users_words_stay_text(opened):
    def page_naming(words):
        trial = replace(TRIALS[0], outcome=Outcome("failed", detail=words))
        result = result_naming(words)
        without_charts = changed(result, answers=result.answers[:2])
        page = opened(without_charts, replace(QUERY, ready_system=words, path=Path(words)), [trial], {words: words})
        page.locator(".node").first.click()
        # Data for scripts is JSON, and the command is quoted for a shell.
        page.locator("script, #command").evaluate_all("elements => elements.forEach(element => element.remove())")
        return page

    words = "\"'><script>x<b>{{1}}&lt;"
    harmless, marked_up = page_naming("WORDS"), page_naming(words)
    assert marked_up.locator("*").count() == harmless.locator("*").count()
    assert marked_up.text_content("body") == harmless.text_content("body").replace("WORDS", words)


def test_a_caveat_is_said_once_with_its_backquotes_as_code(opened):
    answer = changed(RANK, caveats=("Set `<b>warmup`.",))
    page = opened(changed(RESULT, answers=(answer, answer)))
    assert page.locator("#answers .caveats code:visible").all_inner_texts() == ["<b>warmup"]
    assert page.inner_text("#answer-2 summary") == "1 caveat from above applies here too"


def test_control_characters_and_undecodable_bytes_are_shown_as_escapes(opened):
    trial = replace(TRIALS[0], outcome=Outcome("failed", detail="\x1b[31m\udcff\r\nnext"))
    assert opened(trials=[trial]).text_content(".mishap") == "\\x1b[31m\\udcff\nnext"


def test_a_campaign_that_found_nothing_says_so(opened):
    result = changed(RESULT, graph=Graph(nodes=RESULT.graph.nodes), answers=(changed(RANK, causes=()),))
    page = opened(result, trials=[])
    assert page.inner_text("h1") == "No option's effect on latency stands out from the noise."
    assert "No edge is supported by the data." in page.inner_text("#graph")
