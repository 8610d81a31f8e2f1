"""An answer of a kind that no renderer knows is saved, loaded and shown."""

import numpy as np
import pytest
from planted import query_of, random_runs
from report.samples import QUERY, RESULT, changed, measured
from report.test_text import printed

import unicorn
from unicorn.campaign.reporting import publish
from unicorn.questions.result import evidence_of
from unicorn.report.markdown import render_markdown
from unicorn.report.text import summary
from unicorn.store.store import Store

SPREAD = unicorn.GeneralAnswer(
    question="spread of latency",
    kind="spread",
    basis="measured",
    headline="latency spans a factor of 12.",
    estimates={"slowest": measured(1.2, 1.1, 1.3), "peak_memory": measured(2e6, 1e6, 3e6)},
    reading="latency",
    caveats=("Only runs that ended well count.",),
)
WORDS = [SPREAD.headline, "slowest", "1.20 s", "1.10 to 1.30 s", "2.00 MB", "measured, 3 runs", *SPREAD.caveats]


@pytest.mark.parametrize("kind", ["spread", "why"])
def test_it_is_saved_and_loaded_beside_the_others(tmp_path, kind):
    result = changed(RESULT, answers=(changed(SPREAD, kind=kind), *RESULT.answers))
    (tmp_path / "result.json").write_text(result.to_json())
    assert unicorn.load(tmp_path) == result


def test_it_is_published_and_leads_the_page(tmp_path, open_page):
    query = query_of("options: {batch: [1, 500]}\nobjectives: {latency: minimize}\nask: rank causes of latency")
    rng = np.random.default_rng(0)
    evidence = evidence_of(random_runs(query, lambda _: {"latency": rng.lognormal()}, 6))
    with Store.open(tmp_path / "out", query) as store:
        published = publish(store, changed(RESULT, answers=(SPREAD,)), evidence)
    assert unicorn.load(tmp_path / "out") == published
    page = open_page(tmp_path / "out" / "report.html", charts=False, java_script_enabled=False)
    assert page.inner_text("h1") == SPREAD.headline
    assert [words for words in WORDS if words not in page.inner_text("#answers")] == []


def test_the_terminal_the_markdown_and_a_notebook_show_it(open_page):
    result = changed(RESULT, answers=(SPREAD,))
    page = open_page(f"<!doctype html><meta charset=utf-8>{result._repr_html_()}", charts=False)
    in_notebook = page.frame_locator("iframe").locator("main").inner_text()
    for shown in (printed(summary(result)), render_markdown(result, QUERY, []), in_notebook):
        assert [words for words in WORDS if words not in shown] == []
    assert SPREAD.headline in SPREAD._repr_html_()
