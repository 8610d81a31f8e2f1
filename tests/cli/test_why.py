"""`unicorn why`, from two files to a patch."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from cli.running import unicorn
from typer.testing import CliRunner

from unicorn import export, load
from unicorn.cli.app import app
from unicorn.errors import InputError

BAD = "# ours\npool:\n  size: 2  # few\n  name: a\ndebug: true\ntimeout: 1\npassword: swordfish\n"
GOOD = "password: swordfish\ntimeout: 1\npool: {size: 32, name: b}\n"
SCRIPT = """\
grep -q 'size: 2 ' "$1" && rate=100 || rate=400
grep -q 'timeout: 9' "$1" && rate=$((rate / 2))
grep -q debug "$1" && grep -q 'name: b' "$1" && cat "$1" >&2 && exit 1
echo "$rate requests/s"
"""
WHY = ["why", "--good", "good.yaml", "--bad", "bad.yaml", "--out", "out"]
RATE = ["--metric", r"rate=(\d+) requests", "--maximize", "rate", "--", "sh", "bench.sh", "{config}"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, text in {"bad.yaml": BAD, "good.yaml": GOOD, "bench.sh": SCRIPT}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def printed(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_two_files_give_the_cause_and_a_patch_and_no_secret(folder):
    output = printed(*WHY, "--trials", "16", *RATE)
    why, fix = load("out").answers
    assert [(cause.option, cause.at, cause.versus) for cause in why.root_causes] == [("pool.size", 2, 32)]
    assert (fix.fixed, fix.changes) == (True, {"pool.size": 32})
    assert "+  size: 32  # few" in output
    assert "+  size: 32  # few" in printed("apply", "out")
    assert "swordfish" not in output
    assert not [path for path in (folder / "out").iterdir() if b"swordfish" in path.read_bytes()]
    assert (folder / "bad.yaml").read_text() == BAD
    subprocess.run(["git", "apply", "out/fix.patch"], check=True)
    assert (folder / "bad.yaml").read_text() == BAD.replace("size: 2", "size: 32")


@pytest.mark.slow
def test_the_query_runs_by_itself_and_follows_edits_to_the_files(folder):
    assert unicorn(folder, *WHY, *RATE).returncode == 0
    subprocess.run(["patch", "bad.yaml", "out/fix.patch"], check=True)
    assert unicorn(folder, *WHY, *RATE).returncode == 0
    why, fix = load("out").answers
    assert (why.root_causes, fix.changes) == ((), {})
    assert not (folder / "out" / "fix.patch").exists()

    (folder / "bad.yaml").write_text((folder / "bad.yaml").read_text().replace("timeout: 1", "timeout: 9"))
    assert unicorn(folder / "out", "run", "why.yaml", "--out", ".").returncode == 0
    assert load("out").answers[1].changes == {"timeout": 1}

    (folder / "bad.yaml").unlink()
    assert "timeout" in unicorn(folder, "ask", "out", "rank causes of rate").stdout
    assert unicorn(folder, "report", "out").returncode == 0
    with (folder / "trials.csv").open("w") as stream:
        export("out", stream)
    assert "swordfish" not in (folder / "trials.csv").read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--", "sh", "bench.sh", "bad.yaml"], "^COMMAND: put {config}"),
        (["--", "cat {config} | wc"], "no shell runs"),
        (["--good", "god.yaml", *RATE], "Did you mean 'good.yaml'"),
        (["--good", "bad.yaml", *RATE], "^bad.yaml and bad.yaml have the same settings"),
        (["--format", "tml", *RATE], "Did you mean 'toml'"),
        (["--format", "toml", *RATE], "line 2 is not valid TOML"),
        (["--minimize", "wall_time", *RATE], "one objective"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(folder, arguments, words):
    with pytest.raises(InputError, match=words):
        printed(*WHY, *arguments)
    assert not (folder / "out").exists()


POSTGRESQL = {  # good, and bad. `minimal` does not start with WAL senders.
    "work_mem": ("64MB", "64kB"),
    "random_page_cost": ("1.1", "4000"),
    "wal_level": ("minimal", "replica"),
    "max_wal_senders": (0, 10),
    "max_connections": (20, 30),
    "maintenance_work_mem": ("64MB", "128MB"),
    "checkpoint_timeout": ("5min", "15min"),
    "checkpoint_completion_target": (0.9, 0.7),
    "max_wal_size": ("1GB", "2GB"),
    "min_wal_size": ("80MB", "160MB"),
    "autovacuum_naptime": ("1min", "2min"),
    "deadlock_timeout": ("1s", "2s"),
    "log_line_prefix": ("'%m [%p] '", "'%t # '"),
    "log_lock_waits": (None, "on"),
    "log_checkpoints": ("on", "off"),
    "statement_timeout": ("1min", None),
    "default_statistics_target": (100, 200),
    "bgwriter_delay": ("200ms", "400ms"),
    "timezone": ("'UTC'", "'Europe/Paris'"),
}
BENCH = """\
#!/bin/sh -e
pg_ctl start -s -D data -l data/log -o "-c config_file=$1 -c listen_addresses= -k $PWD"
trap 'pg_ctl stop -s -D data -m immediate' EXIT
pgbench -n -t 2 -f load.sql -h "$PWD" postgres
"""
LOAD = """\
SELECT count(*) FROM generate_series(1, 200) AS n WHERE -n NOT IN (SELECT id FROM orders LIMIT 8000);
SELECT count(*) FROM generate_series(1, 40) AS n WHERE (SELECT note FROM orders WHERE id = n) > 'a';
"""
ORDERS = """\
CREATE TABLE orders AS SELECT id, md5(id::text) AS note FROM generate_series(1, 40000) AS id
CREATE INDEX ON orders (id)
ANALYZE orders
"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("postgres"), reason="this machine lacks PostgreSQL")
def test_two_of_19_differences_slow_postgresql(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    programs = Path(shutil.which("postgres")).resolve().parent
    run = ["setpriv", "--reuid=nobody"] * (os.geteuid() == 0) + ["env", f"PATH={programs}:{os.environ['PATH']}"]
    with tempfile.TemporaryDirectory() as name:  # which, unlike pytest's, `nobody` can reach
        monkeypatch.chdir(folder := Path(name))
        folder.chmod(0o777)
        subprocess.run([*run, "initdb", "--no-sync", "--locale=C", "data"], check=True, capture_output=True)
        subprocess.run([*run, "postgres", "--single", "-D", "data", "postgres"], input=ORDERS.encode(), check=True)
        stock = "".join(
            line for line in (folder / "data/postgresql.conf").read_text().splitlines(True) if line.startswith("#")
        )
        for index, side in enumerate(("good", "bad")):
            lines = (f"{key} = {values[index]}\n" for key, values in POSTGRESQL.items() if values[index] is not None)
            (folder / f"{side}.conf").write_text(f"{stock}jit = off\n{''.join(lines)}")
        (folder / "load.sql").write_text(LOAD)
        (folder / "bench.sh").write_text(BENCH)
        (folder / "bench.sh").chmod(0o755)

        files = ["--good", "good.conf", "--bad", "bad.conf", "--out", "out"]
        print(printed("why", *files, "--", *run, "./bench.sh", "{config}"))
        why, fix = json.loads((folder / "out/result.json").read_text())["answers"]
        assert len(why["at"]["configuration"]) == 19
        assert {cause["option"] for cause in why["root_causes"] if cause["share"] > 0.1} == fix["changes"].keys()
        assert (fix["fixed"], fix["changes"]) == (True, {"work_mem": "64MB", "random_page_cost": 1.1})
