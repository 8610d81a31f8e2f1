import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
from query.writing import PATH, query, refusal

from unicorn.query.loader import load_query, parse_query
from unicorn.query.schema import QueryFile
from unicorn.query.spec import Budget, Knowledge

REFERENCE = Path(__file__).parents[2] / "docs" / "queries.md"
EXAMPLES = re.findall(r"```yaml\n(system:.*?)```", REFERENCE.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("text", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_reference_examples_load_and_can_be_pickled(text):
    loaded = parse_query(text, PATH)
    assert loaded.questions
    assert pickle.loads(pickle.dumps(loaded)) == loaded


def test_paths_are_absolute_and_relative_to_the_file(tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "runs.csv").touch()
    (tmp_path / "sub" / "q.yaml").write_text("system: {table: runs.csv}\noptions: [cache]\nreuse: old")
    monkeypatch.chdir(tmp_path)
    loaded = load_query(Path("sub/q.yaml"))
    assert loaded.path == tmp_path / "sub" / "q.yaml"
    assert loaded.system.path == tmp_path / "sub" / "runs.csv"
    assert loaded.reuse == (tmp_path / "sub" / "old",)


@pytest.mark.parametrize(
    ("text", "budget"),
    [
        (None, Budget(50, is_given=False)),
        ("", Budget(50, is_given=False)),
        ("30", Budget(30)),
        ("30 trials", Budget(30)),
        ("1h30m", Budget(10_000, 5400)),
        ("{time: 10m}", Budget(10_000, 600)),
        ("{trials: 1e2, time: 1.5 min}", Budget(100, 90)),
    ],
)
def test_budget(text, budget):
    assert query(budget=text).budget == budget


@pytest.mark.parametrize(
    ("blocks", "line", "message"),
    [
        ({"budgte": "3"}, 4, "Did you mean 'budget'?"),
        ({"budget": "\n  time: 3s\n  trails: 3"}, 6, "Did you mean 'trials'?"),
        ({"budget": "0"}, 4, "greater than or equal to 1"),
        ({"budget": "2.5"}, 4, "expected a whole number"),
        ({"budget": "{time: 5 minuts}"}, 4, "Did you mean 'minutes'?"),
        ({"seed": "-1"}, 4, "greater than or equal to 0"),
        ({"system": None}, 1, "`system` is missing"),
        ({"objectives": "{latency: minimze}"}, 3, "Did you mean 'minimize'?"),
        ({"objectives": "{wall_tiem: minimize}"}, 3, "Did you mean 'wall_time'?"),
        ({"objectives": "[latency]"}, 3, "expected a mapping"),
        ({"objectives": None}, 1, "there is no objective"),
        ({"objectives": None, "ask": "minimize walltime"}, 3, "Did you mean 'wall_time'?"),
        ({"events": "\n  - misses\n  - threads"}, 6, "is an option"),
        ({"context": "latency"}, 3, "is context"),
        ({"options": "{wall_time: [1, 2]}"}, 2, "also a reading"),
        ({"units": "{latncy: ms}"}, 4, "Did you mean 'latency'?"),
        ({"units": "{latency: miliseconds}"}, 4, "Did you mean 'milliseconds'?"),
        ({"ask": "\n  - minimize latency\n  - why latency at defualt"}, 6, "Did you mean 'default'?"),
        ({"knowledge": "{causes: threds -> latency}"}, 4, "Did you mean 'threads'?"),
        ({"knowledge": "{causes: a <-> b}"}, 4, "write `a -> b`"),
        ({"knowledge": "{confounded: a -> b}"}, 4, "write `a <-> b`"),
        ({"knowledge": "{causes: a -> a}"}, 4, "to itself"),
        ({"knowledge": "{causes: [a -> b -> c, c -> a]}"}, 4, "cycle"),
        ({"knowledge": "\n  causes: a -> b\n  never: a -> b"}, 6, "also under `causes`, on line 5"),
        ({"knowledge": "{causes: latency -> threads}"}, 4, "no reading causes it"),
        ({"context": "load", "knowledge": "{causes: threads -> load}"}, 5, "no option causes"),
    ],
)
def test_a_mistake_is_named_at_its_line(blocks, line, message):
    found = refusal(**blocks)
    assert found.startswith(f"{line}: ")
    assert message in found


def test_objectives_come_from_the_questions_where_there_are_none():
    loaded = query(
        objectives=None, events="[misses, rate]", ask="[why delay at default, minimise delay and maximize rate]"
    )
    assert loaded.objectives == {"delay": "minimize", "rate": "maximize"}
    assert loaded.events == ("misses",)


@pytest.mark.parametrize("name", ["gpu_time", "wall_time_s", "cpu_time2", "real_time"])
def test_a_sibling_of_a_built_in_reading_is_no_slip(name):
    assert query(objectives=f"{{{name}: Minimise}}").objectives == {name: "minimize"}


def test_knowledge():
    loaded = query(
        system="{table: runs.csv}",
        context="load",
        events="[cache-misses, L1 hits]",
        knowledge="""
  causes: [load -> threads->cache-misses, latency <- `L1 hits`]
  never: mode -> latency
  confounded: [mode <-> latency, latency <-> mode]
  complete: yes""",
    )
    assert loaded.knowledge == Knowledge(
        causes=(("load", "threads"), ("threads", "cache-misses"), ("L1 hits", "latency")),
        never=(("mode", "latency"),),
        confounded=(("latency", "mode"),),
        complete=True,
    )


def test_the_json_schema_describes_every_key():
    schema = QueryFile.model_json_schema()
    assert {"CommandSystem", "OptionBlock", "BudgetBlock"} <= set(schema["$defs"])
    for block in (schema, *schema["$defs"].values()):
        assert all(field["description"] for field in block["properties"].values())


def test_loading_imports_no_heavy_library():
    code = f"""
import pathlib, sys
from unicorn.query.loader import parse_query
parse_query({EXAMPLES[0]!r}, pathlib.Path("q.yaml"))
print(sorted({{"numpy", "scipy", "pandas", "networkx"}} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
