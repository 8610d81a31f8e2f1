"""Real repositories, through the adapter and through the command."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import closing

import pytest
from cli.running import COMMAND, ENVIRONMENT, unicorn
from typer.testing import CliRunner

from unicorn import InputError, ask, check, run
from unicorn.campaign.adapters import open_adapter
from unicorn.cli.app import app
from unicorn.measure.git.pinning import with_checkouts_in
from unicorn.measure.git.repository import Repository
from unicorn.query.loader import parse_query

IDENTITY = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always"]


class Project:
    def __init__(self, top):
        self.top, self.commits = top, []
        top.mkdir()
        self.git("init", "-b", "main")

    def git(self, *arguments):
        return subprocess.check_output(["git", *IDENTITY, *arguments], cwd=self.top, text=True).strip()

    def commit(self, files=None, subject=""):
        for name, text in (files or {}).items():
            (self.top / name).parent.mkdir(exist_ok=True)
            (self.top / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", subject or f"Change {len(self.commits)}")
        self.commits.append(self.git("rev-parse", "HEAD"))
        return self.commits[-1]

    def leave_work_in_progress(self):
        """And hooks that would leave a file."""
        (self.top / "staged").write_text("1")
        self.git("add", "staged")
        (self.top / "staged").write_text("2")
        (self.top / ".git/hooks").mkdir(exist_ok=True)
        for name in ("post-checkout", "post-index-change", "reference-transaction"):
            (self.top / ".git/hooks" / name).write_text(f"#!/bin/sh\ntouch {self.top}/fired\n")
            (self.top / ".git/hooks" / name).chmod(0o755)

    def files(self):
        """Git's own too, which hold the index, HEAD and the list of worktrees."""
        paths = (path for path in self.top.rglob("*") if path.is_file() and "unicorn-out" not in path.parts)
        # A build's own `git add` touches an object that it finds there already.
        return {path: (path.read_bytes(), "objects" in path.parts or path.stat().st_mtime_ns) for path in paths}

    def query(self, system, span, *lines):
        path = self.top.parent / "query.yaml"
        head = [f"system: {{cwd: project, {system}}}", "ask: bisect wall_time over commit", "options:"]
        path.write_text("\n".join([*head, f"  commit: {{commits: {span}}}  # {span}", *lines]))
        return check(path)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


def first_answer(folder):
    return json.loads((folder / "result.json").read_text())["answers"][0]


def test_one_command_finds_a_regression_in_fifteen_commits(project, tmp_path):
    for number in range(16):
        pause = "" if number in (7, 8) else "0.1" if number >= 11 else "0.02"
        project.commit({"app/pause": pause, "app/number": f"{number}\n"})
    project.leave_work_in_progress()
    before = project.files()
    build = f"cat number >> {tmp_path}/builds && test -s pause && sleep 0.2 && echo sleep $(cat pause) > run.sh"
    ran = unicorn(project.top / "app", "bisect", "HEAD~15", "main", "--build", build, "--", "sh", "run.sh")
    assert ran.returncode == 0, ran.stderr
    [out] = (project.top / "app/unicorn-out").iterdir()
    answer = first_answer(out)
    [cause] = answer["root_causes"]
    assert (cause["option"], cause["subject"]) == (project.commits[11], "Change 11")
    assert cause["through"][0]["event"] == "sleep_time"
    assert project.commits[11] in ran.stdout
    assert answer["versus"]["readings"]["wall_time"]["value"] < 0.2  # no build is timed
    assert set(answer["skipped"]) <= set(project.commits[7:9])
    builds = (tmp_path / "builds").read_text().split()
    assert len(builds) == len(set(builds)) < len(project.commits)
    assert project.files() == before
    assert project.git("status", "--porcelain") == "AM staged"
    assert check(out / "bisect.yaml").space.options["commit"].values == tuple(project.commits)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_bisection_that_is_ended_in_a_build_resumes_and_leaves_no_trace(project, tmp_path, number):
    for place in range(16):
        project.commit({"cost": f"cost {30 if place >= 5 else 10}\n", "number": f"{place}\n"})
    project.leave_work_in_progress()
    before, builds, pipe = project.files(), tmp_path / "builds", tmp_path / "pipe"
    os.mkfifo(pipe)
    build = f"cat number >> {builds}; if [ $(wc -l < {builds}) = 4 ]; then echo > {pipe}; sleep 600; fi; cp cost built"
    line = ["bisect", "HEAD~15", "HEAD", "--build", build, "--metric", r"cost=cost (\d+)", "--minimize", "cost"]
    line += ["--", "cat", "built"]
    with subprocess.Popen([*COMMAND, *line], cwd=project.top, env=ENVIRONMENT) as process:
        pipe.read_text()
        process.send_signal(number)
    assert project.files() == before
    assert unicorn(project.top, *line).returncode == 0
    [out] = (project.top / "unicorn-out").iterdir()
    assert [cause["option"] for cause in first_answer(out)["root_causes"]] == [project.commits[5]]
    built = builds.read_text().split()
    assert len(built) == len(set(built)) + 1  # only the one that was cut short is made again
    assert project.files() == before
    shutil.rmtree(project.top / ".git")
    assert ask(out, "bisect cost over commit").root_causes[0].option == project.commits[5]


@pytest.mark.slow
def test_a_settled_query_goes_on_when_its_branch_has_moved(project, tmp_path):
    good, *_ = (project.commit({"cost": '{"cost": 10}'}) for _ in range(3))
    path = project.query("command: cat cost", f"{good}..main").path
    path.write_text(path.read_text().replace("wall_time", "cost") + "\nobjectives: {cost: minimize}")
    assert not run(path, tmp_path / "out").answers[0].differs
    culprit, _ = project.commit({"cost": '{"cost": 12}'}), project.commit()
    assert [cause.option for cause in run(path, tmp_path / "out").answers[0].root_causes] == [culprit]


PROGRAM = """
#include <stdio.h>
__attribute__((noinline)) long parse(long n) {{ volatile long sum = 0; while (n--) sum += n; return sum; }}
__attribute__((noinline)) long render(long n) {{ volatile long sum = 0; while (n--) sum ^= n; return sum; }}
int main(void) {{ printf("%ld\\n", parse(40000000) + render({})); }}
"""


@pytest.mark.slow
def test_the_function_of_a_culprit_on_a_side_branch_is_named(project, tmp_path):
    project.commit({"main.c": PROGRAM.format(20_000_000)})
    project.git("branch", "side")
    good = project.commit()
    project.commit()
    project.git("switch", "side")
    project.commit()
    culprit = project.commit({"main.c": PROGRAM.format(120_000_000)})
    project.commit()
    project.git("switch", "main")
    project.git("merge", "--no-edit", "side")
    project.commit()
    ran = unicorn(project.top, "bisect", good, "main", "--build", "cc -O1 main.c", "--out", "../out", "--", "./a.out")
    cause = first_answer(tmp_path / "out")["root_causes"][0]
    assert (cause["option"], cause["through"][0]["event"]) == (culprit, "profile.render")
    assert sum(part["share"] for part in cause["through"]) == pytest.approx(cause["share"])
    assert "in the function render" in ran.stdout


def test_a_history_has_side_branches_and_the_commits_that_they_start_from(project):
    root = project.commit()
    project.git("branch", "side")
    project.commit()
    good = project.commit()
    project.git("switch", "side")
    side = project.commit(subject='“Quote” "it" \\ {commit}: 日本語 🐢 # \x1b[2J')
    project.git("switch", "main")
    project.git("merge", "--no-edit", "side")
    query = project.query("command: 'true'", f"{good[:8]}..main", f"configurations: {{old: {{commit: {side[:7]}}}}}")
    option = query.space.options["commit"]
    assert [(commit.hash, commit.parents) for commit in option.log[:3]] == [(root, ()), (good, (0,)), (side, (0,))]
    assert (option.log[3].parents, option.ends) == ((1, 2), (1, 3))
    assert option.log[2].subject == '“Quote” "it" \\ {commit}: 日本語 🐢 # [2J'
    assert query.configurations["old"] == {"commit": side}
    assert parse_query(query.text, query.path, json.loads(json.dumps(query.kept))).space == query.space


def test_a_checkout_has_its_tags_submodules_and_copies_and_a_build_for_each_setting(project, tmp_path, monkeypatch):
    library = Project(tmp_path / "library")
    library.commit({"cost": "3"})
    project.git("submodule", "add", str(library.top), "lib")
    old = project.commit()
    project.git("tag", "v1")
    project.commit()
    (project.top / "bench.sh").write_text('echo "{\\"cost\\": $(cat lib/cost), \\"level\\": $(cat built)}"')
    project.leave_work_in_progress()
    before = project.files()
    monkeypatch.setenv("GIT_INDEX_FILE", str(project.top / ".git/index"))  # as in a hook
    build = "[sh, -c, 'git describe --tags --exact-match && git diff --quiet HEAD && git add -A && echo {opt} > built']"
    query = project.query(f"command: sh bench.sh, copy: bench.sh, build: {build}", "v1..main", "  opt: [1, 2]")
    with closing(open_adapter(with_checkouts_in(tmp_path / "out", query))) as adapter:
        for level in (1, 2, 1):
            readings = adapter.measure({"commit": old, "opt": level}).readings
            assert (readings["cost"], readings["level"]) == (3, level)
        assert adapter.measure({"commit": project.commits[1], "opt": 1}).detail.startswith("The build exited")
    assert project.files() == before


def test_a_script_that_only_the_users_tree_has_is_pointed_out(project):
    project.commit()
    project.commit()
    (project.top / "bench.sh").touch()
    with closing(open_adapter(project.query("command: sh bench.sh", "HEAD~..HEAD"))) as adapter:
        assert (
            "Your tree has bench.sh, and this commit does not" in adapter.measure({"commit": project.commits[0]}).detail
        )


@pytest.mark.slow
def test_a_server_is_started_again_from_each_commit(project):
    for cost in (1, 2):
        project.commit({"stats": f'{{"cost": {cost}}}'})
    start = "[sh, -c, 'cp stats {service_dir}; exec sleep 600']"
    service = f"{{start: {start}, ready: 'cmp stats {{service_dir}}/stats', timeout: 20s}}"
    with closing(
        open_adapter(project.query(f"command: 'cat {{service_dir}}/stats', service: {service}", "HEAD~..HEAD"))
    ) as adapter:
        assert [adapter.measure({"commit": commit}).readings["cost"] for commit in project.commits] == [1, 2]


@pytest.mark.parametrize(
    ("good", "bad", "words"),
    [
        ("mian", "HEAD", "Did you mean 'main'"),
        ("main", "HEAD", "the same commit"),
        ("main", "HEAD~", "comes before"),
        ("--all", "main", "not a commit"),
    ],
)
def test_bad_ends_are_refused(project, good, bad, words):
    project.commit()
    project.commit()
    with pytest.raises(InputError, match=words):
        Repository(project.top).history(good, bad)


@pytest.mark.parametrize(
    ("system", "span", "words"),
    [
        ("command: x", "main", r"query.yaml:4: .*expected a range"),
        ("command: x", "HEAD~..HEAD", "not in a git repository"),
    ],
)
def test_a_bad_range_is_refused_at_its_line(project, system, span, words):
    shutil.rmtree(project.top / ".git")
    with pytest.raises(InputError, match=words):
        project.query(system, span)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("system: {command: x, build: make}\noptions: {a: [1, 2]}", "`build` is for an option"),
        ("system: {python: 'a:b'}\noptions: {a: {commits: v1..v2}}", "only a `command`"),
        ("system: {command: x, prefix: ssh far}\noptions: {a: {commits: v1..v2}}", "cannot go with `prefix`"),
        ("system: {command: 'x {a}'}\noptions: {a: {min: 1, max: 9}}", "values listed in order"),
    ],
)
def test_what_cannot_be_bisected_is_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        parse_query(f"{text}\nask: bisect wall_time over a", tmp_path / "query.yaml")


def test_a_range_is_taken_as_git_writes_it(project, monkeypatch):
    project.commit({"pause": "0"})
    project.commit({"pause": "0.01"})
    monkeypatch.chdir(project.top)
    with pytest.raises(InputError, match="two commits and then a command"):
        CliRunner().invoke(app, ["bisect", "main", "--", "true"], catch_exceptions=False)
    CliRunner().invoke(
        app, ["bisect", "main~..", "--out", "out", "--trials", "2", "--", "true"], catch_exceptions=False
    )
    assert check("out/bisect.yaml").system.command == ("true",)
    assert "..".join(project.commits) in (project.top / "out/bisect.yaml").read_text()
