"""What a new user asks of a job's page, in a browser and in the terminal."""

import re

import pytest
from lenses.archives.logs import archived, spark_log

from unicorn.lenses.archives.container import open_archive
from unicorn.lenses.archives.highlights import Highlights
from unicorn.report.job_page import render_job
from unicorn.report.jobs import job_conclusion

PHONE, DESKTOP = {"width": 390, "height": 800}, {"width": 1200, "height": 800}
# The slowest task is not in the slowest stage.
PLANTED = spark_log({"load": [100] * 30, "join": [100, 100, 900, 100, 100], "save": [50, 60]})
GRANULA = "".join(
    f"GRANULA - InfoName:{key} InfoValue:{time} ActorType:{actor} ActorId:{name} MissionType:{mission} "
    f"MissionId:Id.Unique OperationUuid:{number}\n"
    for number, (actor, name, mission, *times) in enumerate(
        [
            ("Master", "Id.Unique", "Load", 0, 1000),
            ("Master", "Id.Unique", "Superstep", 1000, 4000),
            ("Worker", "ip-10-0-0-1.compute.internal.example", "Compute", 1100, 1800),
            ("Worker", "ip-10-0-0-2.compute.internal.example", "Compute", 1200, 3700),
        ]
    )
    for key, time in zip(("StartTime", "EndTime"), times, strict=True)
)
# Each label that the timeline draws, with where it ends.
LABELS = """() => {
  const [pen, drawn] = [CanvasRenderingContext2D.prototype, []];
  const write = pen.fillText;
  pen.fillText = function (text, x, y) { drawn.push([text, x + this.measureText(text).width]); };
  document.querySelector("[data-zoom=Infinity]").click();
  pen.fillText = write;
  return drawn;
}"""
LOGS = {
    "planted": (
        "spark",
        PLANTED,
        "It took 3.56 s. The slowest stage is stage 0 (map at line 0), at 1.50 s (42%).",
        "The slowest task is task 33 in stage 1 (map at line 1), on worker 0: 900 ms, 9.00 times the median.",
        ["1.5 s", "1 s", "60 ms"],
    ),
    "granula": (
        "granula",
        GRANULA,
        "It took 4.00 s. The slowest phase is Superstep, at 3.00 s (75%).",
        "The slowest innermost operation is operation 3 (Compute), on worker Worker ip-10-0-0-2",
        ["3 s", "2.6 s", "1 s"],
    ),
    "spark": (
        "spark",
        "spark-sparklint-example.jsonl",
        "It took 313 s. The slowest stage is stage 0 (count at <console>:22), at 90.1 s (29%).",
        "The slowest task is task 42 in that stage, on worker 2: 62.7 s",
        ["90.1 s", "42.1 s", "16.8 s"],
    ),
    "mapreduce": (
        "mapreduce",
        "hadoop-quasimontecarlo.jhist",
        "It took 15.6 s. The slowest phase is launch, at 6.25 s (40%).",
        "The slowest task is reduce task_1526555215992_0001_r_000000: 9.30 s.",
        ["6.25 s", "4.28 s", "1.98 s", "212 ms", "17 ms"],
    ),
}


def shown(path):
    with open_archive(path) as archive:
        job = archive.intact_job()
        return job, render_job(archive, job)


@pytest.mark.parametrize("name", LOGS)
def test_the_slowest_stage_and_task_show_at_a_glance_and_no_label_is_cut(request, tmp_path, open_page, name):
    model, log, headline, slowest, durations = LOGS[name]
    source = log if "\n" in log else request.getfixturevalue("public_data") / "logs" / log
    job, html = shown(archived(tmp_path, source, model))
    said, page = job_conclusion(job, Highlights.of(job)), open_page(html, viewport=PHONE)
    page.wait_for_selector("html.drawn", state="attached")
    assert page.inner_text("h1") == said.headline == headline
    assert page.locator(".glance").first.inner_text().startswith(slowest)
    assert said.detail.startswith(slowest)
    assert page.locator("#stages tbody tr").first.bounding_box()["y"] < PHONE["height"]
    assert page.locator("#stages td:nth-child(2)").all_inner_texts() == durations
    assert len(said.blocks[0].rows) == len(durations)

    titles = [job.title(number) for number in range(len(job.parents))]
    whole = {*titles, *(title.partition(" (")[0] for title in titles), *job.column("name"), *job.operations}
    for size in (PHONE, DESKTOP):
        page.set_viewport_size(size)
        labels = page.evaluate(LABELS)
        assert len(labels) > 5
        assert [text for text, _ in labels if text not in whole and not re.fullmatch(r"[\d.]+ s", text)] == []
        assert max(end for _, end in labels) <= page.locator("canvas").bounding_box()["width"]
        assert page.evaluate("document.documentElement.scrollWidth") == size["width"]


def test_each_stage_has_a_link_and_back_works(tmp_path, open_page):
    page = open_page(shown(archived(tmp_path, PLANTED))[1], viewport=DESKTOP)

    def opened(title):
        page.locator("#operation h2").get_by_text(title, exact=True).wait_for()
        return 0 <= page.locator("#operation h2").bounding_box()["y"] < DESKTOP["height"]

    assert not opened("application app-1 (report)")
    for stage in range(3):
        page.locator("#stages").get_by_role("link", name=f"stage {stage}").click()
        assert opened(f"stage {stage} (map at line {stage})")
        page.go_back()
        page.wait_for_function("() => scrollY === 0")
        assert (opened("application app-1 (report)"), page.inner_text("#window")) == (False, "3.56 s from 0 s")

    page.locator("header").get_by_role("link", name="task 33").click()
    assert opened("task 33")
    address = page.url
    page.locator("#operation .trail").get_by_role("link", name="job 1").click()
    assert opened("job 1 (join)")
    page.go_back()
    assert opened("task 33")
    page.locator("header").get_by_role("link", name="task 33").click()  # it is chosen already
    assert opened("task 33")
    page.locator("canvas").click(position={"x": 500, "y": 22 + 2 * 24 + 9})
    opened("stage 1 (map at line 1)")
    page.go_back()
    opened("task 33")

    page.goto("about:blank")
    page.goto(address)
    assert opened("task 33")
    page.goto(f"{address}99999")
    opened("application app-1 (report)")


def test_many_stages_are_listed_on_request(tmp_path, open_page):
    page = open_page(shown(archived(tmp_path, spark_log({f"step {n}": [10 + n] for n in range(25)})))[1])
    page.locator("#stages").get_by_role("button", name="Show more of the 25").click()
    assert page.locator("#stages td:first-child a").all_inner_texts() == [
        f"stage {n} (map at line {n})" for n in reversed(range(25))
    ]
