"""What a new user asks of the capacity page, in a browser and in the terminal."""

import re

import pytest
from cli.running import unicorn as command
from lenses.queueing.models import model_file

import unicorn
from unicorn.report.capacity import capacity_conclusion

PHONE = {"width": 390, "height": 800}
# One user takes 100 ms at the lock and two turns of 50 ms at the pool. So four users, who fill the lock, take 400 ms.
PLANTED = """
    web: {entries: {get: [call: db/query, {fan: 6, do: {call: tiles/draw}}]}}
    db: {servers: 1, entries: {query: {work: 100ms}}}
    tiles: {servers: 3, entries: {draw: {work: 50ms}}}
"""


def solved(folder, model, users, open_page):
    """What the terminal says, the page, and the page's parts in seconds."""
    said = command(folder, "lqn", "solve", model, "--users", str(users), "--report", "page.html").stdout
    page, parts = open_page(folder / "page.html", viewport=PHONE), {}
    for row in page.locator("h3:text('Where the mean latency goes') + ul > li").all():
        number, unit = row.locator("b").inner_text().split()
        parts[row.locator(".name").inner_text().strip()] = float(number) * {"s": 1, "ms": 1e-3}[unit]
    assert page.locator("h1").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert "server" not in said + page.inner_text("main")
    return " ".join(said.split()), page, parts


def test_a_planted_lock_and_pool(tmp_path, open_page):
    said, page, parts = solved(tmp_path, model_file(tmp_path, PLANTED), 6, open_page)
    for text in (said, page.inner_text("main")):
        assert "The bottleneck is the lock in db. Latency doubles at about 4 users." in text
        assert "200 ms with one user, and twice that at about 4 users (4 to 4, simulated)" in text
        assert re.search(r"tiles\s+pool of 3, 100% busy", text)
    assert parts.pop("in all") == pytest.approx(sum(parts.values())) == 0.6
    assert parts == pytest.approx(
        {
            "waiting for the lock in db": 0.4,
            "work in db": 0.1,
            "waiting for the pool of 3 in tiles": 0.05,
            "work in tiles": 0.05,
        }
    )
    assert page.locator(".plot").get_by_text("latency doubles").count() == 1


@pytest.mark.slow
def test_hotrod(public_data, tmp_path, open_page):
    """Measured: 712 ms with one user and 1,226 ms with four, and each further user adds 300 ms at the mutex."""
    unicorn.build_model([public_data / "traces/jaeger-hotrod-u4.json.gz"], tmp_path / "m.yaml")
    said, page, parts = solved(tmp_path, "m.yaml", 4, open_page)
    for text in (said, page.inner_text("main")):
        assert "The bottleneck is the lock in mysql. Latency doubles at about 5 users." in text
        assert "waiting for the pool of 3 in route" in text
    assert parts.pop("in all") == pytest.approx(sum(parts.values()), rel=0.005) == pytest.approx(1.226, rel=0.04)
    assert parts["waiting for the lock in mysql"] == pytest.approx(0.796 - 0.302, rel=0.1)


@pytest.mark.parametrize(
    ("task", "settings", "named"),
    [
        ("servers: 1", {"web.servers": 2}, "the pool of 2 in web"),
        ("servers: 1, evidence: 'A pool of 1: 9 calls waited.'", {}, "the pool of 1 in web"),
        ("servers: 1, evidence: It is one thread.", {}, "the thread of web"),
        ("servers: 2, evidence: It is 2 threads of one name.", {}, "the 2 threads of web"),
    ],
)
def test_a_limit_is_called_what_it_is(tmp_path, task, settings, named):
    path = model_file(tmp_path, f"web: {{{task}, entries: {{get: {{work: {{mean: 1s}}}}}}}}")
    capacity = unicorn.solve_model(path, users=9, settings=settings, analytic=True)
    assert capacity_conclusion(capacity).headline.startswith(f"The bottleneck is {named}.")


def test_overload_is_the_headline_and_counts_no_calls_that_pile_up(tmp_path):
    tasks = "web: {entries: {get: {call: db/query}}}\ndb: {servers: 1, entries: {query: {work: {mean: 100ms}}}}"
    said = capacity_conclusion(unicorn.solve_model(model_file(tmp_path, tasks), rate=12))
    assert said.headline.startswith("This is more than the lock in db can take. Latency doubles at about 5.00 ")
    assert said.blocks[-1].rows == (("db", "lock, 100% busy"),)
