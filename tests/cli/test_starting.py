"""From nothing to an answer: `tune`, `init`, `schema` and `apply`, on real programs."""

import json
import random
import shlex
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml
from cli.running import ENVIRONMENT, unicorn, write_system
from hypothesis import given, settings
from hypothesis import strategies as st

from unicorn import InputError, check, load, run
from unicorn.drafts.command import Flags, draft_command
from unicorn.drafts.ready import draft_ready
from unicorn.query.loader import parse_query
from unicorn.query.ready import ready_systems
from unicorn.report.remedy import native_lines
from unicorn.results import Side

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_tune_needs_no_file_and_apply_prints_a_command_that_runs(tmp_path):
    words = random.Random(0).choices([f"word{n}" for n in range(300)], k=100_000)
    (tmp_path / "my corpus").write_text(" ".join(words))
    line = "gzip -{level} -k -f -S .{suffix} 'my corpus'"
    flags = ["--option", "level=1,9", "--option", "suffix=a,b", "--start", "level=9", "--minimize", "cpu_time"]
    ran = unicorn(tmp_path, "tune", line, *flags, "--trials", "24")
    assert ran.returncode == 0, ran.stderr
    assert "left" in ran.stderr
    (answer,) = load(tmp_path / "unicorn-out/tune").answers
    assert (answer.improved, answer.configuration["level"], answer.root_causes[0].option) == (True, 1, "level")
    command = shlex.split(unicorn(tmp_path, "apply", "unicorn-out/tune").stdout)
    assert (command[:2], command[-1]) == (["gzip", "-1"], "my corpus")
    subprocess.run(command, cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["tune", "sleep {t}"], "--option t=1,2,4"),
        (["tune", "gzip -{level}", "--option", "levl=1..9"], "Did you mean 'level'"),
        (["tune", "sleep {t}", "--option", "t=2..1"], "`min` (2) must be below"),
        (["tune", "sleep {t}", "--option", "t=1"], "has one value"),
        (["tune", "sleep {t}", "--option", "t=1,2", "--start", "tt=1"], "Did you mean"),
        (["tune", "sleep {t}", "--option", "t=1,2", "--out", "."], "holds another query"),
        (["init", "sqlit"], "sqlite"),
        (["init", "sqlite", "--out", "tune.yaml"], "exists already"),
    ],
)
def test_a_slip_is_named_and_nothing_is_written(tmp_path, arguments, words):
    (tmp_path / "tune.yaml").write_text("mine")
    ran = unicorn(tmp_path, *arguments)
    assert ran.returncode == 2
    assert words in ran.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"tune.yaml": "mine"}


def test_a_command_gets_no_budget_that_the_user_did_not_give():
    text = draft_command("gzip -{level}", Flags(options=["level=1..9"]))
    assert not parse_query(text, Path("tune.yaml")).budget.is_given


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0,"), max_size=8), max_size=3))
def test_values_reach_the_query_as_they_were_typed(values):
    values = list(dict.fromkeys(["first", "-O2", "a: #b", *(f"x{value}".strip() for value in values)]))
    text = draft_command("cc {flag} 'it''s: #1'", Flags(options=[f"flag={','.join(values)}"]))
    query = parse_query(text, Path("/query.yaml"))
    assert (query.system.command, query.space.options["flag"].values) == (("cc", "{flag}", "its: #1"), tuple(values))


def test_ranges_may_be_logarithmic_or_stepped():
    text = draft_command("x {a} {b} {c}", Flags(options=["a=1..1024:log", "b=0..100:5", "c=0.5..1"]))
    a, b, c = parse_query(text, Path("/query.yaml")).space.options.values()
    assert (a.log, a.whole, b.step, c.whole, c.low) == (True, True, 5, False, 0.5)


def test_init_leaves_blank_what_it_was_not_told(tmp_path):
    assert "List the values of level" in unicorn(tmp_path, "init", "zstd -{level} -c big").stdout
    with pytest.raises(InputError, match=r"query.yaml:\d+: options.level.*empty"):
        check(tmp_path / "query.yaml")


@pytest.mark.parametrize("name", ready_systems())
def test_each_ready_system_gives_a_query_with_all_its_settings(name):
    query = parse_query(draft_ready(name), Path("/query.yaml"))
    assert query.configurations["current"] == query.configurations["defaults"]
    assert len(query.questions) == 2


def test_init_guesses_the_columns_of_a_table(tmp_path):
    rng = random.Random(0)
    rows = [(rng.choice("ab"), rng.choice([1, 2, 4]), rng.random()) for _ in range(40)]
    lines = [f"{mode};{n};{80 / n + noise:.3f};{noise:.3f}".replace(".", ",") for mode, n, noise in rows]
    (tmp_path / "runs.csv").write_text("\n".join(["mode;worker count;Latency ms;load", *lines]))
    assert unicorn(tmp_path, "init", "runs.csv").returncode == 0
    (answer,) = run(tmp_path / "query.yaml", tmp_path / "out").answers
    assert (answer.objective, [cause.option for cause in answer.causes]) == ("Latency ms", ["worker count"])


def test_the_schema_accepts_every_example_and_refuses_a_mistyped_key(tmp_path):
    schema = json.loads(unicorn(tmp_path, "schema").stdout)
    validator = jsonschema.Draft202012Validator(schema)
    validator.check_schema(schema)
    examples = [*ROOT.glob("queries/*.yaml"), *ROOT.glob("systems/*/system.yaml")]
    assert examples
    for path in examples:
        validator.validate(yaml.safe_load(path.read_text()))
    assert not validator.is_valid({"system": {"use": "sqlite"}, "budgit": 3})
    assert not validator.is_valid({"system": {"comand": "true"}})


def test_each_change_is_printed_where_the_system_reads_it():
    text = """
    system:
      command: serve {trial_dir}/my.cnf {mode}
      env: {THREADS: "{threads}", LANG: C}
      files: {my.cnf: "[db]\\ncache = {cache}M\\nlog = {log}\\n"}
    options: {cache: [8, 010], log: [on, off], threads: [1, 2], mode: [safe, "a; b"]}
    objectives: {wall_time: minimize}
    """
    query = parse_query(text, Path("/query.yaml"))
    before = Side(configuration=query.configurations["defaults"], readings={})
    after = Side(configuration={"cache": 10, "log": "on", "threads": 2, "mode": "a; b"}, readings={})
    assert dict(native_lines(query, before, after)) == {
        "In my.cnf:": ["cache = 010M"],
        "In the environment:": ["export THREADS=2"],
        "Run:": ["serve '{trial_dir}/my.cnf' 'a; b'"],
    }


def test_apply_prints_nothing_where_no_fix_was_found(tmp_path):
    write_system(tmp_path, "return {'latency': 100}")
    run(tmp_path / "query.yaml", tmp_path / "out")
    ran = unicorn(tmp_path, "apply", "out")
    assert (ran.returncode, ran.stdout) == (0, "")
    assert "nothing to apply" in ran.stderr


def test_the_shell_completes_commands(tmp_path):
    asked = {"_UNICORN_COMPLETE": "complete_bash", "COMP_WORDS": "unicorn tu", "COMP_CWORD": "1"}
    assert unicorn(tmp_path, env=ENVIRONMENT | asked).stdout.split() == ["tune"]


@pytest.mark.parametrize(("flag", "is_private"), [("--password=FAKEpw123", True), ("--batch", False)])
def test_a_query_that_holds_a_credential_is_private(tmp_path, flag, is_private):
    ran = unicorn(tmp_path, "init", f"mysql {flag} -e {{sql}}", "--option", "sql=a,b")
    assert (ran.returncode, "FAKE" in ran.stdout + ran.stderr, "${NAME}" in ran.stdout) == (0, False, is_private)
    (tmp_path / "usual").touch()
    assert (tmp_path / "query.yaml").stat().st_mode == (0o100600 if is_private else (tmp_path / "usual").stat().st_mode)
