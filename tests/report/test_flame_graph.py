from dataclasses import replace

import pytest
from report.samples import FAST, QUERY, RESULT, SLOW, WHY, changed

from unicorn.measure.adapter import Call, Outcome
from unicorn.report.flame_graph import flame_graph
from unicorn.report.page import render_page
from unicorn.store.trial import Trial

WHY_ALONE = changed(RESULT, answers=(WHY,))
HOSTILE = ['<script>alert("a")</script>', '" onfocus="alert(1)" autofocus="', "</style><img src=x>", "{{ 7 * 7 }}"]


def run(side, objective, **seconds):
    """`main` calls the others, and 0.1 s was not sampled."""
    total = sum(seconds.values())
    calls = (
        Call(0, "all", total + 0.1),
        Call(1, "main", total),
        *(Call(2, *item) for item in seconds.items()),
    )
    return Trial(1, side.configuration, Outcome("ok", {WHY.objective: objective}, calls=calls))


TRIALS = [run(SLOW, 9, sort=0.6, parse=0.2), run(SLOW, 9, sort=0.8, parse=0.2), run(FAST, 1, parse=0.2, index=0.1)]


def page_of(trials):
    return render_page("sections/flame-graph.html.jinja", "", flame_graph=flame_graph(WHY_ALONE, trials, QUERY))


def width(page, graph, function):
    return page.locator(".flame").nth(graph).get_by_text(function, exact=True).bounding_box()["width"]


def test_boxes_are_as_wide_as_their_mean_times_on_one_scale(open_page):
    page = open_page(page_of(TRIALS))
    second = width(page, 0, "all")
    drawn = [width(page, *box) / second for box in [(0, "sort"), (0, "parse"), (1, "parse"), (1, "all")]]
    assert drawn == pytest.approx([0.7, 0.2, 0.2, 0.4], abs=0.005)
    assert page.locator("h3").first.inner_text().endswith("1.00 s in all, on average over 2 runs")
    assert page.get_by_text("sort", exact=True).get_attribute("title").startswith("sort: 700 ms in ")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_red_is_slower_blue_is_faster_and_grey_is_the_same(open_page, scheme):
    page = open_page(page_of(TRIALS), color_scheme=scheme)

    def redness(function):
        colour = page.get_by_text(function, exact=True).first.evaluate("box => getComputedStyle(box).backgroundColor")
        red, _, blue = map(float, colour.removeprefix("color(srgb").strip(")").split())
        return red - blue

    assert redness("sort") > 0.05
    assert redness("index") < -0.05
    assert abs(redness("parse")) < 0.05


def test_a_click_zooms_in_and_out_without_scripts(open_page):
    page = open_page(page_of(TRIALS), charts=False, java_script_enabled=False, viewport={"width": 360, "height": 900})
    whole = width(page, 0, "all")
    page.get_by_text("parse", exact=True).first.click()
    assert width(page, 0, "parse") == whole <= 360
    page.get_by_text("all", exact=True).first.click()
    assert width(page, 0, "parse") == pytest.approx(0.2 * whole, abs=1)


def test_names_stay_text_and_credentials_are_masked(open_page):
    names = [*HOSTILE, "connect postgres://app:hunter2@db/shop", "a\u202eb"]
    page = open_page(html := page_of([run(SLOW, 9, **dict.fromkeys(names, 0.1)), TRIALS[-1]]))
    shown = page.locator(".flame span").all_text_contents()
    assert {*HOSTILE, "connect postgres://app:***@db/shop", "a\\u202eb"} <= set(shown)
    assert page.locator(".flame :not(ul, li, span), [onfocus]").count() == 0
    assert "hunter2" not in html


def test_the_side_with_the_worse_objective_is_the_slow_one():
    query = replace(QUERY, objectives={WHY.objective: "maximize"})
    titles = [[flame.title[6:] for flame in flame_graph(WHY_ALONE, TRIALS, one)] for one in (QUERY, query)]
    assert titles[0] == titles[1][::-1]
    assert titles[0][0].endswith("2 runs")


def test_there_is_none_unless_both_sides_have_stacks():
    assert flame_graph(WHY_ALONE, TRIALS[:2], QUERY) == flame_graph(changed(RESULT, answers=()), TRIALS, QUERY) == []
