"""`unicorn.tune`: a function, a dict of options and a question."""

import functools
import importlib
import os
import pickle
import re
import sys
import tempfile
import threading
import time

import numpy as np
import pytest

import unicorn
from unicorn import InputError
from unicorn.drafts.function import QUERY_FILE, draft_function, saved
from unicorn.measure.pickling import pickled
from unicorn.query.loader import parse_query


@pytest.fixture
def drafted(tmp_path):
    """The query, and the function as its worker gets it."""

    def drafted(function, options, question="minimize loss", **keys):
        files = draft_function(function, options, [question], {}, keys)
        with saved(files, tmp_path), (tmp_path / "tuned_function.pickle").open("rb") as file:
            pickle.load(file)
            return parse_query(files[QUERY_FILE].decode(), tmp_path / QUERY_FILE), pickle.load(file)

    return drafted


def test_a_closure_gives_the_planted_answer_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "floor").write_text("5")
    work = 80

    def latency(threads, banner):
        with open("floor") as file:  # noqa: PTH123
            return int(file.read()) + work / threads

    result = unicorn.tune(latency, {"threads": [1, 2, 8], "banner": bool}, "why latency at defaults", trials=12)
    [answer] = result.answers
    assert [(cause.option, cause.versus) for cause in answer.root_causes] == [("threads", 8)]
    assert answer.difference.value == pytest.approx(70)
    assert str(result).startswith("why latency at defaults\n  latency is higher")
    assert [path.name for path in tmp_path.iterdir()] == ["floor"]


def test_a_changed_function_begins_afresh_and_the_same_one_resumes(tmp_path):
    def best(target, values=(0, 1, 2)):
        result = unicorn.tune(lambda x: 1 + abs(x - target) / 1000, {"x": values}, "minimize loss", tmp_path, trials=6)
        return result.answers[0].configuration["x"], "has changed" in " ".join(result.notes)

    assert [best(1), best(1, [0, 1, 2, 3]), best(2)] == [(1, False), (1, False), (2, True)]
    with pytest.raises(InputError, match="another folder"):
        unicorn.tune(lambda y: y, {"y": bool}, "minimize loss", tmp_path)
    assert unicorn.run(tmp_path / "tune.yaml", tmp_path, trials=6).answers[0].configuration == {"x": 2}


@pytest.mark.slow
def test_a_function_is_timed_through_a_crash_a_hang_and_an_exception(tmp_path):
    def work(mode):
        if mode == "crash":
            os.abort()
        time.sleep({"slow": 0.2, "fast": 0.01, "hang": 600}[mode])

    options = {"mode": ["slow", "crash", "hang", "unknown", "fast"]}
    [answer] = unicorn.tune(work, options, "minimize wall_time", tmp_path, trials=16, timeout="2s").answers
    assert (answer.configuration, answer.improved) == ({"mode": "fast"}, True)
    runs = unicorn.trials(tmp_path)
    assert dict(zip(runs["mode"], runs.status, strict=True)) == (
        {"slow": "ok", "fast": "ok", "crash": "failed", "unknown": "failed", "hang": "timeout"}
    )


@pytest.mark.slow
def test_a_module_that_tunes_on_import_starts_no_chain_of_workers(tmp_path, monkeypatch):
    (tmp_path / "eager.py").write_text(
        "import unicorn\ndef f(x): return x\nunicorn.tune(f, {'x': bool}, 'minimize loss')"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(unicorn.MeasurementError, match="calls `tune` when it is imported"):
        importlib.import_module("eager")


@pytest.mark.slow
def test_a_function_gets_each_workload():
    def loss(x, workload="reads"):
        return 1.2 ** (x - {"reads": 0, "writes": 4}[workload]) ** 2  # the geometric mean is least halfway

    result = unicorn.tune(loss, {"x": range(5)}, "minimize loss", trials=24, workloads=["reads", "writes"])
    assert result.answers[0].configuration == {"x": 2}


def test_python_s_own_values_are_options(drafted):
    options = {
        "level": range(20, 0, -5),
        "flag": bool,
        "word": ["1", "true", "null", "a: b", "1e3", "", "{x}"],
        "rate": "1e-5..1.0:log",
        "kind": [np.float32, None, (2, 3), float("inf")],
        "size": {"values": np.array([4, 8])},
        "fixed": "only",
        "any": {16, 2},
    }
    query, measure = drafted(
        lambda level=10, **rest: {"loss": rest["kind"]}, options, configurations={"a": {"kind": None}}
    )
    level, flag, word, rate, kind, size, fixed, unordered = query.space.options.values()
    assert (level.low, level.high, level.step, level.default, rate.low, rate.log) == (5, 20, 5, 10, 1e-5, True)
    assert (flag.values, list(word.values), size.values) == ((False, True), options["word"], (4, 8))
    assert (fixed.values, unordered.values, query.configurations["a"]["kind"]) == (("only",), (2, 16), "None")
    assert [measure({"kind": value})["loss"] for value in kind.values] == options["kind"]


def test_what_a_function_returns_becomes_the_readings_that_are_asked_about(drafted):
    async def later(x):
        return x

    def readings(function, question):
        return drafted(function, {"x": [1, 2]}, question)[1]({"x": 2})

    assert readings(lambda x: x, "maximize score") == readings(later, "rank causes of score") == {"score": 2}
    assert readings(lambda options: {"loss": options["x"], "n": 1}, "minimize loss") == {"loss": 2, "n": 1}
    assert not readings(lambda x: x, "minimize wall_time")
    assert not readings(lambda x: {str(n): n for n in range(999)}, "minimize wall_time")
    assert readings(lambda x: x, "minimize wall_time subject to error < 1") == {"error": 2}
    with pytest.raises(TypeError, match="returned nothing"):
        readings(lambda x: None, "minimize loss")
    with pytest.raises(TypeError, match="dict with loss and size"):
        readings(lambda x: x, "minimize loss and minimize size")
    assert drafted(lambda x: x, {"x": bool}, "why throughput at defaults")[0].objectives == {"throughput": "maximize"}


@pytest.mark.parametrize(
    ("function", "options", "question", "keys", "message"),
    [
        (3, {"x": bool}, "minimize loss", {}, "Give a function"),
        (lambda x: (yield), {"x": bool}, "minimize loss", {}, "Give a function"),
        (lambda x: x, {}, "minimize loss", {}, "options by name"),
        (lambda x: x, {"x": (1, 9)}, "minimize loss", {}, "a range or two values"),
        (lambda x: x, {"x": int}, "minimize loss", {}, "needs a list"),
        (lambda x: x, {"x": range(0)}, "minimize loss", {}, "^options.x.*empty"),
        (lambda x, y: x, {"x": bool}, "minimize loss", {}, "missing .*'y'"),
        (lambda thread: 1, {"threads": bool}, "minimize loss", {}, r"options \(threads\) by their names"),
        (lambda x: x, {"x": bool}, "minimize", {}, "(?i)expected"),
        (lambda x: x, {"x": bool}, "rank causes of foo", {}, "which way 'foo' is better"),
        (lambda x: x, {"x": bool}, "minimize loss", {"constraint": "x"}, "Did you mean 'constraints'"),
        (
            functools.partial(lambda x, y: x, y=threading.Lock()),
            {"x": bool},
            "minimize loss",
            {},
            "cannot be sent.*lock",
        ),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, function, options, question, keys, message):
    with pytest.raises(InputError, match=message):
        unicorn.tune(function, options, question, tmp_path / "out", **keys)
    assert not (tmp_path / "out").exists()


def test_an_edited_query_is_not_replaced(tmp_path, drafted):
    drafted(lambda x: x, {"x": bool})
    edited = (tmp_path / QUERY_FILE).read_text() + "seed: 3\n"
    (tmp_path / QUERY_FILE).write_text(edited)
    with pytest.raises(InputError, match=r"tune\.yaml exists already"):
        drafted(lambda x: x, {"x": bool})
    assert (tmp_path / QUERY_FILE).read_text() == edited


def test_the_digest_follows_code_values_and_own_modules_but_not_the_layout(tmp_path, monkeypatch):
    def digest(cell, file="cell"):
        exec(compile(cell, file, "exec"), names := {"__name__": "__main__"})
        return pickled(names["f"], names["f"]).digest

    cell = "import functools\nN = 1\n@functools.cache\ndef g(x): return x and g(x - 1) + 2\ndef f(x): return g(x) * N"
    assert digest(cell) == digest("\n\n" + cell, "another cell")
    assert (
        len({digest(cell.replace(*edit)) for edit in [("", ""), ("N = 1", "N = 3"), ("+ 2", "+ 3"), ("* N", "/ N")]})
        == 4
    )

    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_outer.py").write_text("from own_inner import g\ndef f(x): return g(x)")
    cells, digests = ["from own_outer import f", "def f(x):\n import own_inner"], set()
    for factor in (1, 2):
        (tmp_path / "own_inner.py").write_text(f"def g(x): return {factor} * x")
        importlib.invalidate_caches()
        digests |= set(map(digest, cells))
    del sys.modules["own_outer"], sys.modules["own_inner"]
    assert len(digests) == 4


@pytest.mark.slow
def test_one_call_in_a_real_kernel_shows_progress_and_the_planted_answer(tmp_path, open_page):
    from jupyter_client import KernelManager

    cell = """
import functools, random, unicorn

@functools.cache
def steps(n):
    return n and 1 + steps(n - 1)

class Model:
    def cost(self, depth, cached):
        return (1 + abs(steps(depth) - 6)) * (1 if cached else 4) * random.lognormvariate(0, 0.01)

unicorn.tune(
    lambda depth, cached, colour: Model().cost(depth, cached),
    {"depth": range(1, 9), "cached": bool, "colour": ["red", "blue"]},
    "minimize cost",
    trials=30,
)
"""
    (tmp_path / "home").mkdir()
    manager, messages = (
        KernelManager(transport="ipc", ip=str(tmp_path / "k"), connection_file=str(tmp_path / "k.json")),
        [],
    )
    manager.start_kernel(cwd=tmp_path / "home", env=os.environ | {"IPYTHONDIR": str(tmp_path / "ipython")})
    client = manager.blocking_client()
    try:
        client.start_channels()
        client.wait_for_ready(300)
        reply = client.execute_interactive(cell, timeout=600, output_hook=messages.append)["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert reply["status"] == "ok", "\n".join(reply["traceback"])
    *progress, shown = (message["content"]["data"] for message in messages if "data" in message["content"])
    assert any("left" in each["text/plain"] for each in progress)
    page = open_page(f"<!doctype html><meta charset=utf-8>{shown['text/html']}", charts=False)
    for text in (shown["text/plain"], page.frame_locator("iframe").locator("main").inner_text()):
        assert re.search(r"depth\W+1\W+(depth\W+)?6", text) and re.search(
            r"(?i)cached\W+false\W+(cached\W+)?true", text
        ), text
    assert list((tmp_path / "home").iterdir()) == []


def test_a_parameter_with_a_plain_default_never_gets_the_dict_of_options(drafted):
    with pytest.raises(InputError, match="unexpected keyword argument 'blok'"):
        drafted(lambda block=64, mode="a": block, {"blok": [1, 2]})
    _, measure = drafted(lambda config=None: config["block"], {"block": [1, 2]})
    assert measure({"block": 2}) == {"loss": 2}
