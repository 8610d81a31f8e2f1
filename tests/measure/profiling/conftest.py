import json
import shutil
import subprocess
from pathlib import Path

import pytest

from unicorn.query.loader import parse_query

PROGRAMS = Path(__file__).parents[3] / "experiments" / "programs"


@pytest.fixture(scope="session")
def java(tmp_path_factory):
    """The start of a command that runs one of the classes."""
    if not shutil.which("javac"):
        pytest.skip("javac is not on PATH")
    folder, sources = tmp_path_factory.mktemp("java"), [PROGRAMS / "Phases.java", *Path(__file__).parent.glob("*.java")]
    subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "-d", folder, *sources], check=True)
    return f"java -cp {folder}"


@pytest.fixture(scope="session")
def phases(tmp_path_factory):
    """Each takes the rounds of its three functions."""
    program = tmp_path_factory.mktemp("c") / "phases"
    subprocess.run(["cc", "-O2", "-g", "-pthread", PROGRAMS / "phases.c", "-o", program], check=True)
    return {"C": str(program), "Python": f"{{python}} -I {PROGRAMS / 'phases.py'}"}


@pytest.fixture
def system(opened, tmp_path):
    """Opens a system, given as its keys. Returns a function that measures it, at a value of `x`."""

    def open_system(command, objective="wall_time", **keys):
        keys = {"command": command, **keys, "env": {"X": "{x}", **keys.get("env", {})}}
        text = f"system: {json.dumps(keys)}\noptions: {{x: [1, 2, 3]}}\nask: minimize {objective}"
        adapter = opened(parse_query(text, tmp_path / "query.yaml"))
        return lambda x=1: adapter.measure({"x": x})

    return open_system
