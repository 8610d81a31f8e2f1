"""An archive proves itself, explains itself, compares with another, draws itself and feeds the engine."""

import json
import random
import zipfile
from pathlib import Path

import pytest
from cli.running import unicorn as command
from lenses.archives.logs import archived, metric, rewrite, spark_log

import unicorn
from unicorn import InputError
from unicorn.lenses.archives.container import open_archive, stored_job
from unicorn.lenses.archives.readings import readings_of
from unicorn.report.job_page import render_job

JOBS = {"load": [100] * 6, "join": [100, 100, 900, 100, 100]}


def edit(change):
    def changed(content):
        change(tree := json.loads(content))
        return json.dumps(tree).encode()

    return changed


@pytest.mark.parametrize("format", [1, 2, 3])
def test_each_format_opens_and_verifies(format):
    path = Path(__file__).with_name(f"format-{format}.zip")
    tree = unicorn.read_archive(path)
    assert (tree["id"], tree["duration_s"], metric(tree, "tasks"), tree["settings"]["cluster"]) == (
        "app-1",
        2.3,
        11,
        "small",
    )
    assert unicorn.verify_archive(path).passed


def test_only_a_record_that_breaks_off_makes_a_log_partial_and_format_2_verifies_as_built(tmp_path):
    log, broken = spark_log(JOBS), '{"Event": "SparkListenerBlockMa'
    for ending, is_partial in {"```\n": False, "$ exit": False, broken: True, f"{broken}\n```\n": True}.items():
        found = unicorn.verify_archive(archived(tmp_path, f"```json\n{log}{ending}"))
        assert (found.passed, found.is_partial) == (True, is_partial), ending
    old = unicorn.verify_archive(Path(__file__).with_name("samples") / "fenced-format-2.zip")
    assert (old.passed, old.is_partial) == (True, True)


def test_work_that_outlives_its_parent_counts_in_its_phase_and_format_1_verifies_without_it(tmp_path):
    old = Path(__file__).with_name("samples") / "outliving-format-1.zip"
    assert (readings_of(stored_job(old))["phase.api"], unicorn.verify_archive(old).passed) == (0.01, True)
    with open_archive(old) as archive:
        (tmp_path / "own.yaml").write_text(archive.manifest.models[0].text.replace("format: trace", "format: json"))
        new = archived(tmp_path, b"\n".join(archive.logs()[0].lines), str(tmp_path / "own.yaml"))
    assert (readings_of(stored_job(new))["phase.api"], unicorn.verify_archive(new).passed) == (0.99, True)


@pytest.mark.parametrize(
    ("member", "change", "named"),
    [
        (
            "values.json",
            edit(lambda job: job["operations"]["stage"]["values"]["duration"].__setitem__(1, 0.5)),
            "`duration` of stage 1 (map at line 1) is 0.5 in the archive, but derives to 1.0",
        ),
        (
            "values.json",
            edit(lambda job: job["records"]["app_end"]["fields"]["time"].__setitem__(0, 9)),
            "`app_end.time` of the record on line 31",
        ),
        (
            "values.json",
            edit(lambda job: job["operations"]["task"]["meanings"]["duration"].update(unit="ms")),
            "task.meanings.duration.unit",
        ),
        (
            "values.json",
            edit(lambda job: job["operations"]["task"]["parents"].__setitem__(0, 999)),
            "refers to something that is missing",
        ),
        ("values.json", edit(lambda job: job["operations"]["job"]["parents"].__setitem__(0, 1)), "in a cycle"),
        ("logs/0.log", lambda log: log.replace(b'"Timestamp": 3300', b'"Timestamp": 3301'), "`app_end.time`"),
        ("logs/0.log", lambda log: log.replace(b'"Attempt": 0', b'"Attempt":  0'), "logs/0.log was changed"),
        ("manifest.json", lambda text: text.replace(b'"host": "', b'"host": "x'), "manifest.json was changed"),
        ("manifest.json", lambda text: text.replace(b"count(task)", b"count(task) + 1"), "count(task) + 1"),
    ],
    ids=range(9),
)
def test_any_change_fails_verification_by_name(tmp_path, member, change, named):
    rewrite(path := archived(tmp_path, spark_log(JOBS)), member, change)
    found = unicorn.verify_archive(path)
    assert not found.passed
    assert named in " ".join(found.problems)


def test_a_flipped_byte_is_never_a_crash_nor_another_value(tmp_path):
    whole, rng = (path := archived(tmp_path, spark_log(JOBS))).read_bytes(), random.Random(0)
    tree, refusals = unicorn.read_archive(path), 0
    for place in rng.sample(range(len(whole)), 150):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << rng.randrange(8)]) + whole[place + 1 :])
        try:
            assert unicorn.read_archive(path) == tree
        except InputError:
            refusals += 1
    assert refusals > 100


def test_opening_writes_nothing_and_unpacks_within_bounds(tmp_path):
    (folder := tmp_path / "inner").mkdir()
    rewrite(path := archived(folder, spark_log(JOBS)), "../escaped", lambda _: b"x")
    assert unicorn.read_archive(path)["id"] == "app-1"
    assert list(tmp_path.iterdir()) == [folder]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("manifest.json", b" " * 60_000_000)
    with pytest.raises(InputError, match="unpacks to more than"):
        unicorn.read_archive(path)


def test_the_commands(tmp_path):
    (tmp_path / "a.log").write_text(spark_log(JOBS))
    built = command(tmp_path, "archive", "build", "a.log", "--model", "spark", "--out", "a.zip").stdout
    assert "task 9  900 ms, 9.00 times the median" in built
    shown = json.loads(command(tmp_path, "archive", "show", "a.zip", "--json").stdout)
    assert (shown["type"], shown["duration_s"], len(shown["children"])) == ("application", 2.3, 2)
    told = command(tmp_path, "archive", "explain", "a.zip", "duration", "--of", "job 1").stdout
    assert all(
        part in told for part in ("= 1.0 s", "(end - start) / 1000", 'a.log:30: {"Event": "SparkListenerJobEnd"')
    )
    rewrite(tmp_path / "a.zip", "values.json", lambda text: text.replace(b"[2.3]", b"[2.2]", 1))
    failed = command(tmp_path, "archive", "verify", "a.zip")
    assert (failed.returncode, "is 2.2 in the archive" in failed.stdout) == (1, True)
    with pytest.raises(InputError, match="was changed after"):
        unicorn.read_archive(tmp_path / "a.zip")


def test_two_runs_part_in_the_stage_that_changed(tmp_path):
    slower = spark_log(JOBS | {"load": [100] * 26}, partitions="2000")
    found = unicorn.diff_archives(
        archived(tmp_path, spark_log(JOBS), name="a.zip"), archived(tmp_path, slower, name="b.zip")
    )
    assert [(part.path, part.before_s, part.after_s) for part in found.parts] == [
        (("job load", "stage map at line 0"), 0.3, 1.3)
    ]
    assert {change.name: change.after for change in found.metrics}["tasks"] == 26
    assert found.settings == {"partitions": ("200", "2000")}


def test_the_page_zooms_drills_down_and_derives(tmp_path, open_page):
    hostile = "</script><img src=x onerror=alert(1)>"
    with open_archive(archived(tmp_path, spark_log({"load": JOBS["load"], hostile: JOBS["join"]}))) as archive:
        page = open_page(render_job(archive, archive.intact_job()))
    page.wait_for_selector("html.drawn", state="attached")
    canvas = page.locator("canvas")
    assert page.inner_text("#window") == "2.3 s from 0 s"
    canvas.click(position={"x": canvas.bounding_box()["width"] - 20, "y": 22 + 3 * 24 + 9})
    assert page.inner_text("#operation h2") == "task 9"
    canvas.press("+")
    assert page.inner_text("#window").startswith("1.15 s")
    page.locator("#operation .trail").get_by_role("link", name="job 1").click()
    assert page.inner_text("#operation h2") == f"job 1 ({hostile})"
    page.locator("#operation .children").get_by_role("button", name="1 s", exact=True).first.click()
    assert "(end - start) / 1000" in page.inner_text("dialog .formula")
    page.locator("dialog .value").first.click()
    assert "job.log, line 29" in page.inner_text("dialog")
    assert "SparkListenerStageCompleted" in page.inner_text("dialog pre:not(.formula)")
    assert page.locator("img").count() == 0


def runs(count):
    rng = random.Random(0)
    for seed in range(count):
        partitions, cache = rng.choice([4, 40]), rng.choice(["on", "off"])
        jobs = {"load": [rng.randrange(180, 220)] * 4, "join": [rng.randrange(90, 110)] * partitions}
        yield partitions, cache, spark_log(jobs, str(partitions), seed)


def test_a_folder_of_archives_is_a_table(tmp_path):
    for number, (_, cache, log) in enumerate(runs(24)):
        archived(tmp_path, log, name=f"runs/{number}.zip", settings={"cache": cache})
    (tmp_path / "query.yaml").write_text(
        "system: {table: runs, randomized: true}\noptions: [partitions, cache]\nevents: [phase.load, phase.join]\n"
        "objectives: {application.duration: minimize}\nask: rank causes of application.duration"
    )
    (cause,) = unicorn.run(tmp_path / "query.yaml", tmp_path / "out").answers[0].causes
    assert cause.paths == (("partitions", "phase.join", "application.duration"),)


def test_each_trials_log_gives_its_phases_as_events(tmp_path):
    for partitions, _, log in runs(8):
        (tmp_path / f"{partitions}.log").write_text(log)
    (tmp_path / "9.log").write_text(log[:-80])
    (tmp_path / "query.yaml").write_text(
        "system: {command: 'cp {n}.log {trial_dir}', archive: {model: spark, log: '{trial_dir}/*'}}\n"
        "options: {n: [40, 9, 4]}\nevents: [phase.join]\nbudget: 6\nask: minimize application.duration"
    )
    assert unicorn.run(tmp_path / "query.yaml", tmp_path / "out").answers[0].configuration == {"n": 4}
    trials = unicorn.trials(tmp_path / "out").groupby("n").first()
    assert (trials.status[9], trials["phase.join"][40]) == ("invalid", pytest.approx(2, rel=0.11))


@pytest.mark.parametrize(
    "saved",
    [
        "\r".join,
        lambda lines: f"[{','.join(lines)}]",
        lambda lines: "\n".join(json.dumps(json.loads(line), indent=2) for line in lines),
    ],
    ids=["CR line ends", "one list", "indented"],
)
def test_a_log_of_json_in_another_layout_is_told_the_right_one(tmp_path, saved):
    with pytest.raises(InputError, match="one JSON object a line"):
        archived(tmp_path, saved(spark_log(JOBS).splitlines()))
