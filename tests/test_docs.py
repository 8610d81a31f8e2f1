"""The manual's examples run, its queries and command lines are valid, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import unicorn
from unicorn.cli.app import app
from unicorn.query.loader import load_query, parse_query

ROOT = Path(__file__).parents[1]
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def blocks(text):
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def examples(language):
    return [(page, text) for page in PAGES for kind, text in blocks(page.read_text()) if kind == language]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def follow(name, folder, until=None):
    """Does what a reader would, down to the heading `until`, and returns what was printed."""
    page, printed = (ROOT / "docs" / name).read_text(), []
    for language, text in blocks(page[: page.index(until)] if until else page):
        if language in ("yaml", "text"):
            continue
        command = [sys.executable, "-c", text] if language == "python" else ["bash", "-eo", "pipefail", "-c", text]
        ran = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, check=False)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        printed.append(ran.stdout)
    return printed


@pytest.mark.slow
def test_the_tutorial_patches_the_cause(tmp_path):
    follow("tutorial.md", tmp_path)
    why, fix = unicorn.load(tmp_path / "out").answers
    assert why.root_causes[0].option == "automatic_index"
    assert list(fix.changes) == ["automatic_index"]
    assert (tmp_path / "bad.conf").read_text() == "page_size = 8192\ncache_size = 4000\nforeign_keys = on\n"


@pytest.mark.slow
def test_the_python_examples_run(tmp_path):
    follow("python.md", tmp_path, until="## Writing an adapter")
    assert unicorn.load(tmp_path / "unicorn-out" / "study").answers[0].causes[0].option == "cache"


def test_the_comparison_example_runs(tmp_path):
    assert "2 shared configurations" in follow("compare.md", tmp_path)[0]


def test_every_whole_query_is_valid(tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates" / "schema.sql").touch()
    whole = [(page, text) for page, text in examples("yaml") if re.search("^system:", text, re.MULTILINE)]
    assert len(whole) >= 10
    for side in ("good", "bad"):
        (tmp_path / f"{side}.conf").write_text(f"side = {side}\n")
    for page, text in whole:
        path = tmp_path / page.name
        assert (load_query(path, text) if "  config:" in text else parse_query(text, path)).questions


def test_every_command_line_has_real_subcommands_and_flags():
    lines = [line for _, text in examples("sh") for line in text.replace("\\\n", " ").splitlines()]
    lines += [span for page in PAGES for span in re.findall(r"`([^`]+)`", prose(page))]
    calls = [call for line in lines for call in re.findall(r"(?:^|&& )unicorn ([a-z].*?)(?= -- | \||$)", line)]
    assert len(calls) >= 40
    for call in calls:
        command, words = typer.main.get_command(app), shlex.split(call, comments=True)
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= flags, call


def require_target(target, anchor):
    assert target.exists()
    if anchor:
        headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings], target


def test_links_lead_somewhere():
    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))]
    assert len(links) >= 50
    for page, path, anchor in links:
        require_target(page.parent / path if path else page, anchor)


def test_the_readme_links_to_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)", prose(ROOT / "README.md"))) == {page.name for page in MANUAL}


def test_pages_that_the_source_names_exist():
    files = [path for folder in ("unicorn", "experiments", "tests") for path in (ROOT / folder).rglob("*.py")]
    names = {name for path in files for name in re.findall(r"\b(docs/[\w-]+\.md)#?([\w-]*)", path.read_text())}
    assert names
    for path, anchor in names:
        require_target(ROOT / path, anchor)


def test_the_benchmarks_page_has_the_fixed_text_of_its_template():
    template = (ROOT / "experiments" / "reporting" / "benchmarks.md.jinja").read_text()
    fixed = {line for line in template.splitlines() if not re.search(r"\{[{%]", line)}
    assert len(fixed) >= 50
    assert fixed <= set((ROOT / "docs" / "benchmarks.md").read_text().splitlines())


def test_the_question_that_contributors_copy_works():
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/code.md").read_text(), re.DOTALL)
    asking = """
from planted import SERVER, investigate, query_of, server
[answer] = investigate(query_of(SERVER, "ask: typical latency"), server())[0].answers
assert abs(answer.estimates["latency"].value - 156) < 6 and answer.configuration["cache"] == 8, answer
"""
    subprocess.run([sys.executable, "-c", code + asking], cwd=ROOT / "tests", check=True)
