"""Names that can be known to be wrong without measuring."""

from contextlib import nullcontext

import pytest

import unicorn
from unicorn.errors import InputError
from unicorn.query.loader import load_query, parse_query, unused_options
from unicorn.query.ready import read_ready_system, ready_systems

MODEL = "format: 1\nrequests: {web/buy: 1}\ntasks: {web: {entries: {buy: [work: 4ms]}}}"


def load(folder, text):
    (folder / "q.yaml").write_text(text)
    return load_query(folder / "q.yaml")


@pytest.mark.parametrize(
    "keys",
    [
        "ask: maximize throughput",
        "objectives: {throughput: maximize}",
        "objectives: {throughput: maximize}\nunits: {throughput: /s}",
        "events: [throughput]",
        "context: throughput",
        "sweep: {load: batch_size, throughput: throughput}",
    ],
)
def test_a_reading_that_a_ready_system_never_reports_is_refused_but_a_stored_query_is_read(tmp_path, keys):
    text = f"system: {{use: sqlite}}\n{keys}"
    with pytest.raises(InputError, match=r"q\.yaml:2: .*never reports 'throughput'\. Choose from: latency, load_time"):
        load(tmp_path, text)
    assert parse_query(text, tmp_path / "q.yaml").ready_system == "sqlite"


@pytest.mark.parametrize("name", [name for name in ready_systems() if not read_ready_system(name).has_own_command])
def test_a_shipped_system_says_what_it_reports_and_its_own_names_are_among_them(tmp_path, name):
    file = read_ready_system(name).file
    names = [*file.objectives, *file.events, *file.units, "peak_memory"]
    assert load(tmp_path, f"system: {{use: {name}}}\nevents: [{', '.join(names)}]").objectives == file.objectives
    with pytest.raises(InputError, match="never reports 'joules'"):
        load(tmp_path, f"system: {{use: {name}}}\nask: minimize joules")


def test_an_option_must_reach_the_command_or_steer_one_that_does(tmp_path):
    text = (
        "system: {command: 'a {x}', env: {B: '{y}'}}\nask: minimize wall_time\n"
        "options:\n  x: {values: [1, 2], when: big}\n  y: [1, 2]\n  big: [true, false]\n  label: one\n"
    )
    assert unused_options(load(tmp_path, text)) == []
    assert unused_options(load(tmp_path, text + "  threads: [1, 2]")) == ["threads"]


@pytest.mark.parametrize(
    ("values", "is_split"),
    [("[500, 1,500]", True), ("[1,000]", True), ("{values: [5, 2,000,001]}", True), ("[50,100,200]", False)],
)
def test_thousands_in_a_list_are_not_taken_for_several_values(tmp_path, values, is_split):
    text = f"system: {{command: 'a {{x}}'}}\nask: minimize wall_time\noptions:\n  x: {values}"
    if is_split:
        with pytest.raises(InputError, match=r"q\.yaml:4: .*a comma ends a value"):
            load(tmp_path, text)
    else:
        assert load(tmp_path, text).space.options["x"].values == (50, 100, 200)


@pytest.mark.parametrize(
    ("system", "option", "reading", "words"),
    [
        ("table: runs.csv", "users", "latency", None),
        ("table: runs.csv", "users", "energy", "energy"),
        ("table: runs.csv", "threads", "latency", "threads"),
        ("lqn: model.yaml", "users", "latency_p99", None),
        ("lqn: model.yaml", "users", "energy", "never reports 'energy'"),
        ("command: bench", "users", "latency", None),
    ],
)
def test_check_knows_a_tables_columns_and_a_models_readings(tmp_path, system, option, reading, words):
    (tmp_path / "runs.csv").write_text("users,latency\n1,5\n2,7\n")
    (tmp_path / "model.yaml").write_text(MODEL)
    (tmp_path / "q.yaml").write_text(f"system: {{{system}}}\noptions: {{{option}: [1, 2]}}\nask: minimize {reading}")
    with pytest.raises(InputError, match=words) if words else nullcontext():
        assert list(unicorn.check(tmp_path / "q.yaml").objectives) == [reading]
