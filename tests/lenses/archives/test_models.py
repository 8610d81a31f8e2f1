"""The ready models on public and planted logs, and a model of one's own."""

import codecs
import json
import re
import struct
from pathlib import Path

import pyarrow as pa
import pytest
from cli.running import unicorn as command
from lenses.archives.logs import archived, event, metric, of_type, spark_log, stage_info, task

import unicorn
from unicorn import InputError

JOBS = {"load": [100] * 6, "join": [100, 100, 900, 100, 100]}


@pytest.mark.parametrize(
    ("name", "app_ms", "jobs_ms", "stages_ms", "tasks", "executors", "wall_ms", "longest_ms", "run_ms"),
    [
        ("local-1532512550423", 15975, [469, 14], [441, 12], 8, 1, 1034, 265, 91),
        ("sparklint-example", 312516, [91355, 42189, 16857], [90129, 42147, 16833], 204, 2, 503354, 62743, 494683),
    ],
)
def test_public_spark_logs(
    public_data, tmp_path, name, app_ms, jobs_ms, stages_ms, tasks, executors, wall_ms, longest_ms, run_ms
):
    path = archived(tmp_path, (public_data / f"logs/spark-{name}.jsonl").read_bytes())
    (tmp_path / "job.log").unlink()
    assert unicorn.verify_archive(path).passed
    tree = unicorn.read_archive(path)
    times = {
        kind: [round(1000 * op["duration_s"]) for op in of_type(tree, kind)]
        for kind in ("application", "job", "stage", "task")
    }
    assert (times["application"], times["job"], times["stage"]) == ([app_ms], jobs_ms, stages_ms)
    assert (len(times["task"]), max(times["task"]), metric(tree, "executors")) == (tasks, longest_ms, executors)
    assert [metric(tree, key) for key in ("task_time", "run_time")] == pytest.approx([wall_ms / 1000, run_ms / 1000])
    assert {op["status"] for op in of_type(tree, "task")} == {"ok"}


def test_the_public_job_history(public_data, tmp_path):
    path = archived(tmp_path, (public_data / "logs/hadoop-quasimontecarlo.jhist").read_bytes(), "mapreduce")
    (tmp_path / "job.log").unlink()
    tree = unicorn.read_archive(path)
    assert (tree["duration_s"], unicorn.verify_archive(path).passed) == (15.622, True)
    assert [metric(tree, name) for name in ("launch_time", "maps", "reduces")] == [6.254, 1, 1]
    assert [(op["name"], op["duration_s"]) for op in of_type(tree, "step")] == [
        ("shuffle", 1.982),
        ("sort", 0.017),
        ("reduce", 0.212),
    ]


def test_a_trace(public_data, tmp_path):
    path = archived(tmp_path, public_data / "traces/otlp-hotrod-one.json", "trace")
    tree = unicorn.read_archive(path)
    assert (tree["duration_s"], len(of_type(tree, "span")), unicorn.verify_archive(path).passed) == (0.684116, 50, True)
    assert len(tree["children"][0]["children"]) == 12


def test_retried_and_skipped_stages_and_a_task_that_never_ends(tmp_path):
    def stage(attempt, start, end, **more):
        return event(
            "StageCompleted",
            Stage_Info=stage_info(1, attempt, **{"Submission Time": start, "Completion Time": end}, **more),
        )

    log = [
        event("ApplicationStart", Timestamp=1000),
        event("JobStart", Job_ID=0, Submission_Time=1000, Stage_IDs=[0, 1], Stage_Infos=[stage_info(0), stage_info(1)]),
        task(0, 1, 1100, 1200, reason="FetchFailed"),
        task(1, 1, 1100, None),
        stage(0, 1000, 1300, **{"Failure Reason": "lost"}),
        task(2, 1, 1500, 1900, attempt=1),
        stage(1, 1400, 2000),
        event("JobEnd", Job_ID=0, Completion_Time=2000, Job_Result={"Result": "JobSucceeded"}),
        event("ApplicationEnd", Timestamp=2500),
    ]
    tree = unicorn.read_archive(archived(tmp_path, "".join(log)))
    told = [
        (op["id"], op["status"], op["duration_s"], [(t["status"], t["duration_s"]) for t in op["children"]])
        for op in of_type(tree, "stage")
    ]
    assert told == [
        ("1", "failed", 0.3, [("failed", 0.1), ("unfinished", 0.2)]),
        ("1.1", "ok", 0.6, [("ok", 0.4)]),
        ("0", "skipped", 0, []),
    ]
    assert (tree["partial"], metric(tree, "unaccounted"), metric(tree, "failed_tasks")) == (False, 0.5, 1)


@pytest.mark.parametrize(
    ("message", "statuses"),
    [
        ("Job aborted due to stage failure: Task 0 in stage 0.0 failed 1 times", ["failed", "ok", "failed"]),
        ("[SPARK_JOB_CANCELLED] Job 0 cancelled as part of cancellation of all jobs", ["ok", "ok", "killed"]),
    ],
)
def test_an_application_whose_last_job_failed_is_no_fast_run(tmp_path, message, statuses):
    before, _, after = spark_log(JOBS).rpartition('"JobSucceeded"')
    tree = unicorn.read_archive(
        archived(tmp_path, f'{before}"JobFailed", "Exception": {{"Message": "{message}"}}{after}')
    )
    assert [op["status"] for op in (tree, *tree["children"])] == statuses


def test_the_critical_path_runs_through_the_straggler(tmp_path):
    tasks = of_type(unicorn.read_archive(archived(tmp_path, spark_log(JOBS))), "job")[1]["children"][0]["children"]
    assert sum(metric(op, "critical") for op in tasks) == pytest.approx(1.0)
    assert [(metric(op, "critical"), metric(op, "lag")) for op in tasks if op["duration_s"] == 0.9] == [(0.9, 9)]


def blocks(content, size=700):
    return [content[start : start + size] for start in range(0, len(content), size)]


def lz4_blocks(content):
    packed = [(pa.compress(block, "lz4_raw", asbytes=True), len(block)) for block in blocks(content)]
    return b"".join(struct.pack("<8sBiii", b"LZ4Block", 0x25, len(block), size, 0) + block for block, size in packed)


def snappy_blocks(content):
    packed = [pa.compress(block, "snappy", asbytes=True) for block in blocks(content)]
    return b"\x82SNAPPY\0\0\0\0\1\0\0\0\1" + b"".join(len(block).to_bytes(4) + block for block in packed)


PACKINGS = {
    "plain": lambda content: content,
    "windows": lambda content: codecs.BOM_UTF8 + content.replace(b"\n", b"\r\n\r\n"),
    "gzip": lambda content: pa.compress(content, "gzip", asbytes=True),
    "zstd": lambda content: b"".join(pa.compress(block, "zstd", asbytes=True) for block in blocks(content)),
    "lz4": lz4_blocks,
    "snappy": snappy_blocks,
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_packed_log_is_the_same_and_one_cut_short_is_partial(tmp_path, packing):
    content = spark_log({"load": [10] * 300}).encode()
    whole = unicorn.read_archive(archived(tmp_path, content))
    packed = PACKINGS[packing](content)
    assert unicorn.read_archive(archived(tmp_path, packed)) == whole
    path = archived(tmp_path, packed[: len(packed) * 9 // 10])
    tree, verified = unicorn.read_archive(path), unicorn.verify_archive(path)
    assert (tree["partial"], tree["status"], verified.passed, verified.is_partial) == (True, "unfinished", True, True)
    assert "cut short" in tree["notes"][0]
    assert 250 < len(of_type(tree, "task")) < 300


@pytest.mark.parametrize("written", ["null", '"n/a"', "NaN"])
@pytest.mark.parametrize("start", ['"Timestamp": 1000', '"Submission Time": 2000', '"Launch Time": 2000'])
def test_a_start_that_cannot_be_read_is_noted(tmp_path, start, written):
    log = spark_log({"load": [100]})
    assert unicorn.read_archive(archived(tmp_path, log))["notes"] == []
    tree = unicorn.read_archive(archived(tmp_path, log.replace(start, f"{start.split(':')[0]}: {written}")))
    assert any("no readable start" in note for note in tree["notes"])


def test_granula_lines_nest_by_actor_and_time(tmp_path):
    def mission(uuid, actor, name, start, *ends):
        who = f"ActorType:{actor.replace(' ', ' ActorId:')} MissionType:{name} MissionId:Id.Unique OperationUuid:{uuid}"
        infos = [("StartTime", start), *(("EndTime", end) for end in ends), ("Input", "hdfs://a:9000/b")]
        return "".join(
            f"12:00:00 INFO GRANULA - InfoName:{key} InfoValue:{value} {who}\nnoise\n" for key, value in infos
        )

    log = (
        mission(3, "Worker 1", "Compute", 1100, 1800)
        + mission(4, "Worker 2", "Compute", 1200, 1500, 1600)
        + mission(5, "Worker 2", "Flush", 1400, 1500)
        + mission(2, "Master Id.Unique", "Superstep", 1000, 2000)
    )
    tree = unicorn.read_archive(archived(tmp_path, log, "granula"))

    def outline(op):
        return op["worker"], op["name"], op["duration_s"], *map(outline, op["children"])

    assert outline(tree["children"][0]) == (
        *("Master", "Superstep", 1.0),
        ("Worker 1", "Compute", 0.7),
        ("Worker 2", "Compute", 0.4, ("Worker 2", "Flush", 0.1)),
    )


@pytest.fixture
def manual(tmp_path):
    """The model and the log of the manual's example."""
    page = (Path(__file__).parents[3] / "docs/archives.md").read_text()
    (tmp_path / "build.log").write_text(re.search(r"```text\n(.*?)```", page, re.DOTALL)[1])
    for name, text in zip(("build.yaml", "more.yaml"), re.findall(r"```yaml\n(.*?)```", page, re.DOTALL), strict=False):
        (tmp_path / name).write_text(text)
    return tmp_path


def test_a_log_format_of_ones_own_is_modelled_in_yaml_alone(manual):
    tree = unicorn.read_archive(archived(manual, manual / "build.log", manual / "more.yaml"))
    assert (tree["type"], tree["id"], tree["duration_s"], metric(tree, "unaccounted")) == ("build", "4711", 60, 8)
    assert [(op["id"], op["worker"], op["duration_s"]) for op in of_type(tree, "unit")] == [
        ("parser.c", "w1", 30),
        ("lexer.c", "w2", 12),
    ]
    assert (metric(tree, "written"), metric(tree, "write_rate")) == (120_000, 2000)
    checked = command(manual, "archive", "check", "build.log", "--model", "build.yaml").stdout
    assert re.search(r"1 +#-#-# #:#:# warning: disk almost full +\(first at build.log:7\)", checked)
    assert re.search(r"build 4711 +8.00 s", checked)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sum(unit.written)", "sum(unit.writen)", r"build.yaml:\d+: .*Did you mean 'written'"),
        ("sum(unit.written)", "unit.written", "Aggregate it"),
        ("sum(unit.written)", "__import__('os')", "unknown function"),
        ("sum(unit.written)", "written + 1", "cycle"),
        ("sum(unit.written)", "1 +", "ends too soon"),
        ("sum(unit.written)", "-" * 200 + "1", "nest 50 deep"),
        ("parent: build", "parent: biuld", "Did you mean 'build'"),
        ("key: file", "key: fiel", "has no field"),
        ("(?P<id>", "((?P<id>", "not a regular expression"),
        ("time(", "number(", "finds no operation with a time"),
    ],
)
def test_a_bad_model_names_its_fault(manual, old, new, message):
    text = (manual / "build.yaml").read_text()
    assert old in text
    (manual / "build.yaml").write_text(text.replace(old, new))
    with pytest.raises(InputError, match=message):
        archived(manual, manual / "build.log", manual / "build.yaml")
    assert not list(manual.glob("*zip*"))


def test_the_wrong_model_is_refused_and_an_earlier_archive_is_kept(tmp_path):
    before = archived(tmp_path, spark_log(JOBS)).read_bytes()
    with pytest.raises(InputError, match="unexplained: 'Event: SparkListenerTask"):
        archived(tmp_path, spark_log(JOBS), "mapreduce")
    with pytest.raises(InputError, match="not JSON"):
        archived(tmp_path, "[" * 100_000 + "\n" + json.dumps(None))
    assert (tmp_path / "job.zip").read_bytes() == before
