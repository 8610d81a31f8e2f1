"""What holds for every registered format. A new one needs a file in formats/, and a line in SAMPLES."""

import gzip
import random
from typing import NamedTuple

import pytest
from comparison.writing import outcome
from data.tables.samples import FOLDER, contents, drafted, saved

import unicorn
from unicorn.data.tables import limits
from unicorn.data.tables.files import TableFile
from unicorn.data.tables.reading import FORMATS, read_table
from unicorn.data.tables.runs import read_runs


class Sample(NamedTuple):
    format: str
    rows: int
    objective: str
    unit: str
    first: float  # the objective in the first row
    options: set
    is_plain: bool = False  # it does not say what its columns are


GO_OPTIONS = {"benchmark", "procs", "n", "arg0"}
JMH_OPTIONS = {"benchmark", "mode", "threads", "size"}
OPTUNA_OPTIONS = {f"params_{name}" for name in ("batch", "codec", "colour", "level", "long", "window")}
SAMPLES = {
    "hyperfine-reference.json": Sample("hyperfine", 15, "wall_time", "s", 0.031088, {"command", "n"}),
    "hyperfine.csv": Sample("hyperfine", 2, "wall_time", "s", 0.013222, {"n"}),
    "google-benchmark-iterations.json": Sample(
        "Google Benchmark", 12, "wall_time", "s", 276.52e-9, {"benchmark", "threads", "arg0", "iterations"}
    ),
    "pytest-benchmark-saved.json": Sample(
        "pytest-benchmark", 5, "wall_time", "s", 9.0466e-06, {"benchmark", "n", "order"}
    ),
    "jmh.json": Sample("JMH", 30, "score", "ns/op", 29.9656, JMH_OPTIONS),
    "jmh.csv": Sample("JMH", 6, "score", "ns/op", 30.0459, JMH_OPTIONS),
    "go.txt": Sample("go test", 10, "ns/op", "ns/op", 148.5, GO_OPTIONS),
    "go.json": Sample("go test", 10, "ns/op", "ns/op", 99.53, GO_OPTIONS),
    "k6-export.json": Sample("k6", 1, "http_req_duration.avg", "ms", 4.0179, set()),
    "k6-handle-summary.json": Sample("k6", 1, "http_req_duration.avg", "ms", 4.0179, set()),
    "optuna.csv": Sample("Optuna", 20, "values_latency", "", 19.13, OPTUNA_OPTIONS),
    "runs.csv": Sample("CSV", 12, "latency", "ms", 41.5, {"cache", "threads"}, is_plain=True),
    "runs.jsonl": Sample("JSON", 12, "latency", "ms", 41.5, {"cache", "threads"}, is_plain=True),
    "runs.parquet": Sample("Parquet", 12, "latency", "ms", 41.5, {"cache", "threads"}, is_plain=True),
    "runs.xlsx": Sample("Excel", 12, "latency", "ms", 41.5, {"cache", "threads"}, is_plain=True),
}
TEXTS = [name for name in SAMPLES if b"\0" not in (FOLDER / name).read_bytes()]
OF_TOOLS = [name for name, sample in SAMPLES.items() if not sample.is_plain]
each_sample = pytest.mark.parametrize("name", SAMPLES)


def test_every_format_has_a_sample():
    assert {sample.format for sample in SAMPLES.values()} == {own.name for own in FORMATS}


@each_sample
def test_a_file_is_taken_by_its_own_format_and_by_no_earlier_one(name):
    file = TableFile(FOLDER / name)
    reader, table = next((own, table) for own in FORMATS if (table := own.read(file)))
    exporters = [own for own in FORMATS if not table.roles and own.from_cells(table)]
    assert [own.name for own in exporters or [reader]] == [SAMPLES[name].format]


@each_sample
def test_a_file_gives_its_rows_objective_and_unit(name):
    table, sample = read_table(FOLDER / name), SAMPLES[name]
    numbers = table.numbers(table.require(sample.objective))
    assert (len(table), table.roles is None) == (sample.rows, sample.is_plain)
    assert (numbers.values[0], numbers.unit) == (pytest.approx(sample.first, rel=1e-3), sample.unit)


@pytest.mark.parametrize("name", OF_TOOLS)
def test_a_tools_file_says_what_its_columns_are(name):
    table, sample = read_table(FOLDER / name), SAMPLES[name]
    assert set(table.roles.options) == sample.options
    assert next(iter(table.roles.objectives.items())) == (sample.objective, "minimize")
    assert len(table.roles.benchmarks) in (0, len(table))
    assert all(table.find(own) is not None for own in (*table.roles.gated, *table.roles.units, *table.roles.spreads))


@pytest.mark.parametrize("name", TEXTS)
def test_a_file_is_known_by_its_content_however_it_was_saved(tmp_path, name):
    text, clean = (FOLDER / name).read_text(), contents(read_table(FOLDER / name))
    for other, content in {
        "results": text.encode(),
        "powershell.txt": text.replace("\n", "\r\n").encode("utf-16"),
        "marked.out": text.encode("utf-8-sig"),
        f"{name}.gz": gzip.compress(text.encode()),
    }.items():
        (tmp_path / other).write_bytes(content)
        assert contents(read_table(tmp_path / other)) == clean


@pytest.mark.parametrize("name", [name for name in OF_TOOLS if SAMPLES[name].format != "Optuna"])
def test_joined_files_are_more_runs_of_the_same_benchmarks(tmp_path, name):
    once, twice = (
        read_table(FOLDER / name),
        read_table(saved(tmp_path / name, ((FOLDER / name).read_text() + "\n") * 2)),
    )
    assert twice.roles.benchmarks == once.roles.benchmarks * 2


@each_sample
def test_a_file_passes_against_itself(name):
    sample = SAMPLES[name]
    named = {"minimize": [sample.objective]} if sample.is_plain or sample.format == "Optuna" else {}
    named |= {"options": sorted(sample.options)} if sample.is_plain else {}
    assert outcome(unicorn.compare(FOLDER / name, FOLDER / name, **named)) == "passed"


@pytest.mark.parametrize("name", [name for name, sample in SAMPLES.items() if sample.options])
def test_the_drafted_query_reads_the_file_and_no_error_column(name):
    query = drafted(FOLDER / name)
    dataset, _ = read_runs(FOLDER / name, query)
    assert next(iter(query.objectives)) == SAMPLES[name].objective
    assert set(query.space.options) <= SAMPLES[name].options
    assert not {"stddev", "Score Error (99.9%)", "time", "MB/s", "number", "duration"} & set(dataset.readings)
    assert len(dataset) == SAMPLES[name].rows or SAMPLES[name].format in ("Optuna", "hyperfine")


@each_sample
def test_a_damaged_file_is_read_or_refused_with_a_message(tmp_path, name):
    text, rng, refused = (FOLDER / name).read_bytes(), random.Random(0), 0
    for _ in range(15):
        start = rng.randrange(len(text))
        inserted = rng.choice([b"", b"x", b"-", b'"', b"0", b"\n"])
        (tmp_path / name).write_bytes(text[:start] + inserted + text[start + rng.choice([1, 9, 10**6]) :])
        try:
            assert len(read_table(tmp_path / name))
        except unicorn.InputError as error:
            refused += 1
            assert name in str(error)
    assert refused < 15 or name not in TEXTS


@each_sample
def test_a_file_past_a_limit_is_refused(monkeypatch, name):
    monkeypatch.setattr(limits, "MOST_CELLS", 5)
    with pytest.raises(unicorn.InputError, match="more than 5 cells"):
        read_table(FOLDER / name)
