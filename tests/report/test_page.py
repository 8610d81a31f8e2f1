"""The parts that every page shares, as real Chromium shows them."""

import math

import pytest
from jinja2 import ChoiceLoader, DictLoader

from unicorn.report import page as shell
from unicorn.report.charts import Axis, Chart, HeatMap, Line, Points, Rule
from unicorn.report.trial_table import numbers, words

HOSTILE = "</script><b>&lt;%{x}"
BODY = """{% from "parts.html.jinja" import chart, table %}
{% for one in charts %}{{ chart(one) }}{% endfor %}{% if rows %}{{ table("Runs", rows, rows_a_page=3) }}{% endif %}"""
CHARTS = (
    Chart(
        HOSTILE,
        Axis(HOSTILE),
        Axis("latency", "s", from_zero=True),
        (
            Line(HOSTILE, [1, 2, 4], [0.01, 0.02, 0.04], [0.009, 0.018, 0.03], [0.011, 0.022, 0.05]),
            Points("runs", [1, 2, 4, 5], [0.01, 0.02, 0.04, math.nan], tone="good", notes=[HOSTILE] * 4),
            Rule("limit", y=0.03),
            Rule("peak", x=3),
        ),
    ),
    Chart("Heat", Axis("time"), Axis(labels=[HOSTILE, "b"]), (HeatMap("slowdown", [0, 1], [0, 1], [[1, 2], [3, 4]]),)),
)
ROWS = [
    numbers("run", range(1, 6), exact=True),
    numbers("latency", [0.03, 0.0101, math.nan, 0.2, 0.009], "s"),
    words("size", ["large", "small", HOSTILE, "small", "medium"], order=["small", "medium", "large"]),
]


@pytest.fixture
def rendered(monkeypatch):
    templates = shell._templates()
    monkeypatch.setattr(templates, "loader", ChoiceLoader([DictLoader({"body": BODY}), templates.loader]))
    return lambda charts=(), rows=None: shell.render_page("body", HOSTILE, charts=charts, rows=rows)


def test_charts_are_to_scale_keep_words_as_text_and_follow_the_page(open_page, rendered):
    page = open_page(rendered(CHARTS))
    curve, heat = page.locator(".plot").all()
    first, second, third = (point.bounding_box() for point in curve.locator(".scatterlayer .point").all())
    for side in "xy":
        assert (third[side] - second[side]) / (second[side] - first[side]) == pytest.approx(2, rel=0.02)
    assert curve.locator(".ytitle").text_content() == "latency (ms)"
    upper, lower = heat.locator("g.ytick").all()
    assert upper.bounding_box()["y"] < lower.bounding_box()["y"]
    assert heat.locator(".hm image").count() == 1

    labels = [curve.locator(".xtitle"), curve.locator(".legendtext").first, upper]
    assert [page.title(), *(label.text_content() for label in labels)] == [HOSTILE] * 4
    page.mouse.move(second["x"] + 3, second["y"] + 3)
    assert HOSTILE in curve.locator(".hovertext").text_content()

    page.emulate_media(color_scheme="dark")
    page.wait_for_selector(".scatterlayer .point[style*='rgb(120, 213, 155)']")
    page.set_viewport_size({"width": 340, "height": 700})
    page.wait_for_selector(".main-svg[width='308']")
    page.emulate_media(media="print")
    frame, drawn = curve.bounding_box(), curve.locator(".scatterlayer").bounding_box()
    assert frame["y"] < drawn["y"] < drawn["y"] + 100 < drawn["y"] + drawn["height"] < frame["y"] + frame["height"]


def test_a_table_sorts_filters_and_pages_by_keyboard(open_page, rendered):
    html = rendered(rows=ROWS)
    assert len(html) < 50_000  # no chart, so no charting library
    page = open_page(html)

    def column(number):
        return page.locator(f"tbody td:nth-child({number})").all_inner_texts()

    assert (column(2), column(3)) == (["30", "10.1", ""], ["large", "small", HOSTILE])
    page.get_by_role("button", name="latency (ms)").press("Enter")
    assert column(2) == ["9", "10.1", "30"]
    page.keyboard.press("Space")
    assert column(2) == ["200", "30", "10.1"]
    page.get_by_role("button", name="Next").press("Enter")
    page.keyboard.press("Enter")
    assert (column(2), page.inner_text("output")) == (["9", ""], "4 to 5 of 5")
    page.get_by_role("button", name="size").click()
    assert column(3) == ["small", "small", "medium"]
    for typed, runs in {"SMA": "42", "latency > 10, size != small": "1", "latency<10": "5", "tiny": ""}.items():
        page.get_by_role("searchbox").fill(typed)
        assert column(1) == list(runs)
