"""From runs of a planted system to the page: what it shows must be true of that system."""

import json
import re

import numpy as np
import pytest
from markdown_it import MarkdownIt
from planted import query_of, random_runs
from report.accessibility import accessibility_faults

from unicorn.data.dataset import Dataset
from unicorn.measure.adapter import Outcome
from unicorn.questions.exhibits.gathering import exhibits_of
from unicorn.questions.result import conclude_from, evidence_of
from unicorn.report.html import render_html
from unicorn.report.markdown import render_markdown
from unicorn.search.candidates import random_rows
from unicorn.store.trial import Trial

CODEC, GZIP, WAITS = '"></script><i>', "<img src=x>", "<a href=y>_*"
QUERY = f"""
options:
  cache: [8, 32, 128, 512]
  threads: [1, 2, 4, 8]
  {json.dumps(CODEC)}: [{json.dumps(GZIP)}, lz4, none]
  banner: [0, 1]
objectives: {{latency: minimize}}
units: {{latency: ms}}
constraints: [threads <= 4 or cache > 8]
configurations:
  slow: {{}}
  fast: {{cache: 128, threads: 4, {json.dumps(CODEC)}: lz4}}
budget: {{trials: 80}}
ask: [why latency at slow versus fast]
"""
NOISE = 0.02


def latency(config):
    """Cache and threads interact. The codec only adds, and the banner does nothing."""
    return 20 + 800 / config["cache"] ** 0.7 / config["threads"] + {GZIP: 30, "lz4": 0, "none": 10}[config[CODEC]]


def crashes(config):
    return config["cache"] == 512 and config["threads"] == 8


@pytest.fixture(scope="module")
def campaign():
    query, rng = query_of(QUERY), np.random.default_rng(0)
    empty = Dataset.empty(query)
    configs = [*query.configurations.values()] * 4 + [*map(empty.encoding.config, random_rows(empty.encoding, 56, rng))]
    configs += [configs[run] | {"cache": 512, "threads": 8} for run in range(8, 13)]
    trials = []
    for number, config in enumerate(configs, 1):
        value = latency(config) * rng.lognormal(0, NOISE)
        readings = {"latency": value, WAITS: value * rng.lognormal(0, 0.3)}
        failure = Outcome("failed", detail=f"{GZIP}: out of memory in process {number}")
        trials.append(Trial(number, config, failure if crashes(config) else Outcome("ok", readings)))
    evidence = evidence_of(empty.extended(trials))
    result = conclude_from(evidence, len(trials), "Done.")
    return result, exhibits_of(evidence, result), trials


def test_curves_and_what_if_predictions_cover_the_truth(campaign):
    _, exhibits, _ = campaign
    named, checked = exhibits.dataset.query.configurations, []
    assert {effect.option for effect in exhibits.effects} == {"cache", "threads", CODEC}
    for effect in exhibits.effects:
        for curve in effect.curves:
            configs = [named[curve.name] | {effect.option: level} for level in effect.levels]
            checked += zip(configs, *curve.band, strict=True)
    controls = exhibits.controls.controls
    for at, *band in zip(
        np.ndindex(*(len(c.levels) for c in controls)), *exhibits.controls.predictions["latency"], strict=True
    ):
        checked.append(({c.option: c.levels[level] for c, level in zip(controls, at, strict=True)}, *band))
    covered = []
    for config, value, low, high in checked:
        if crashes(config) or (config["threads"], config["cache"]) == (8, 8):
            assert np.isnan(value)
        else:
            assert value == pytest.approx(latency(config), rel=0.12)
            assert high < 1.4 * low
            covered.append(low <= latency(config) <= high)
    assert len(covered) > 50
    assert np.mean(covered) >= 0.85


def test_only_the_planted_interaction_is_shown_and_the_noise_is_measured(campaign):
    _, exhibits, _ = campaign
    (pair,) = exhibits.pairs
    assert {pair.effect.option, pair.other} == {"cache", "threads"}
    slow = exhibits.dataset.query.configurations["slow"]
    for value, (size, _) in zip(pair.values, pair.sizes, strict=True):
        before, after = (latency(slow | {pair.other: value, pair.effect.option: level}) for level in pair.change)
        assert size == pytest.approx(after - before, rel=0.2)
    (scatter,) = exhibits.scatters
    assert scatter.interval[0] < NOISE < scatter.interval[1]


def test_pure_noise_gives_no_curve_and_no_control():
    rng = np.random.default_rng(0)
    query = query_of(QUERY.replace("why latency at slow versus fast", "rank causes of latency"))
    evidence = evidence_of(random_runs(query, lambda _: {"latency": rng.lognormal(0, 0.1)}, 30))
    exhibits = exhibits_of(evidence, conclude_from(evidence, 30, "Done."))
    assert (exhibits.effects, exhibits.pairs, exhibits.controls) == ([], [], None)


def test_every_section_works_by_keyboard_on_a_phone_and_keeps_names_as_text(campaign, open_page):
    result, exhibits, trials = campaign
    page = open_page(render_html(result, exhibits, trials, {}), viewport={"width": 360, "height": 700})
    sections = [link.get_attribute("href") for link in page.locator("nav a").all()]
    assert len(sections) == 10
    assert all(page.locator(section).is_visible() for section in sections)
    assert page.locator(".plot .scatterlayer").count() == page.locator(".plot").count() >= 7
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    assert accessibility_faults(page) == []

    assert page.locator("i, img, [href=y]").count() == 0
    assert CODEC in page.locator("#effects .xtitle").all_text_contents()
    assert GZIP in page.locator("#effects .xtick").all_text_contents()
    assert {CODEC, WAITS} < set(page.locator("#trials th").all_inner_texts())
    assert page.inner_text("#trials tbody tr").count(GZIP) == 1

    slow = exhibits.dataset.query.configurations["slow"]
    raw = page.locator("#comparison .plot").first.evaluate("plot => plot.data[0].y")
    assert raw == pytest.approx([trial.outcome.readings["latency"] for trial in trials if trial.config == slow])
    assert "depends on" in page.inner_text("#interactions figcaption")
    assert "budget" in page.text_content("#progress .plot")
    assert "Runs fail when cache" in page.inner_text("#failures")
    assert page.locator(".mishap").count() == 1

    def predicted():
        return page.inner_text(".predicted b")

    def expect(**changes):
        value, low, high = map(float, re.findall(r"[\d.]+", page.inner_text(".predicted .figure")))
        assert low < value < high
        assert value == pytest.approx(latency(slow | changes), rel=0.1)

    expect(**exhibits.dataset.query.configurations["fast"])
    reference, bar = (bar.bounding_box()["width"] for bar in page.locator("#what-if .bar").all())
    assert bar / reference == pytest.approx(float(predicted().split()[0]) / latency(slow), rel=0.05)
    page.locator("#what-if").get_by_role("button", name="slow").press("Enter")
    page.get_by_role("slider", name="cache").press("ArrowRight")
    expect(cache=32)
    page.get_by_role("radio", name=GZIP).press("ArrowRight")
    expect(**{"cache": 32, CODEC: "lz4"})
    page.get_by_role("slider", name="threads").press("End")
    for key, reason in (("Home", "breaks a constraint"), ("End", "Runs fail when")):
        page.get_by_role("slider", name="cache").press(key)
        assert (predicted(), reason in page.inner_text("#what-if .remark")) == ("none", True)


def test_markdown_says_the_same_and_keeps_names_as_text(campaign):
    result, exhibits, _ = campaign
    html = MarkdownIt().enable("table").render(render_markdown(result, exhibits.dataset.query, [(WAITS, GZIP)]))
    assert html.startswith("<h2>latency is higher at slow than at fast")
    assert "- cache: 8\n+ cache: 128" in html
    assert "<li>&quot;&gt;&lt;/script&gt;&lt;i&gt; = &lt;img src=x&gt; costs" in html
    tags = "h2 p strong ul li pre code details summary table thead tbody tr th td"
    assert set(re.findall(r"</?(\w+)", html)) == set(tags.split())
