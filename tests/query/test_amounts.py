"""Sizes and durations as the values of options."""

import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from query.writing import query, refusal

import unicorn
from unicorn.data.axes import axis_of
from unicorn.data.encoding import Encoding
from unicorn.drafts.command import Flags, draft_command
from unicorn.model.failures.rules import Clause, Rule, factors_of
from unicorn.query.conditions import parse_condition
from unicorn.query.guarantees import space_for
from unicorn.query.loader import load_query, parse_query
from unicorn.questions.conditions import condition_of
from unicorn.search.solving import solved


def option(domain, **blocks):
    return query(options=f"\n  x: {domain}", **blocks).space.options["x"]


def spread(domain, count, **blocks):
    axis = axis_of(option(domain, **blocks))
    return [axis.decode(code) for code in axis.at(np.linspace(0, 1, count)).tolist()]


@pytest.mark.parametrize(
    ("domain", "values"),
    [
        ("32m..2g", ["32m", "128m", "512m", "2g"]),
        ("64kB..16GB", ["64kB", "4MB", "256MB", "16GB"]),
        ("1mb..1gb", ["1mb", "32mb", "1gb"]),
        ("1Mi..1Gi", ["1Mi", "32Mi", "1Gi"]),
        ("1024m..2g:512m", ["1024m", "1536m", "2g"]),
        ("512m..1.5g:512m", ["512m", "1g", "1.5g"]),
        ("{min: 0, max: 1s, step: 250ms}", ["0", "250ms", "500ms", "750ms", "1s"]),
        ("100ms..10min", ["100ms", "7746ms", "10min"]),
        ("30s..2m:30s", ["30s", "1m", "90s", "2m"]),
        ("0.5s..2s", ["0.5s", "1.25s", "2s"]),
        ("1 MB..3 MB", ["1 MB", "2 MB", "3 MB"]),
        ("{values: 1k..1M, base: 1000}", ["1k", "32k", "1M"]),
        ("{min: 1m, max: 99m, log: false}", ["1m", "50m", "99m"]),
        ("1..9", [1, 5, 9]),
        ("[1GB, 64kB, 4MB]", ["64kB", "4MB", "1GB"]),
        ("[1m, 0, 90s, 500ms]", ["0", "500ms", "1m", "90s"]),
        ("[1m, 2g, 512k]", ["512k", "1m", "2g"]),
    ],
)
def test_values_rise_and_keep_the_spelling_of_the_system(domain, values):
    assert [str(value) for value in spread(domain, len(values))] == [str(value) for value in values]


@pytest.mark.parametrize(
    "domain", ["[350M, 7B, 13B]", "[500m, 1, 2]", "[720p, 4K, 8K]", "[1s, 1MB, 2MB]", "[auto, 1g, 2g]", "[1g, 1024m]"]
)
def test_a_list_that_may_be_anything_else_has_no_order(domain):
    assert not option(domain).ordered


def test_a_quoted_or_listed_range_is_a_word():
    assert option("'1..9'").values == option("[1..9]").values == ("1..9",)


def test_an_option_with_a_unit_takes_bare_numbers():
    parsed = query(options="{x: 32m..1g}", units="{x: MiB}", configurations="{a: {x: 0.5g}}", ask="what if x = 1g at a")
    assert spread("32m..1g", 2, units="{x: MiB}") == [32, 1024]
    assert (parsed.configurations["a"], parsed.questions[0].interventions) == ({"x": 512}, {"x": 1024})


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from(["k m g", "kB MB GB", "us ms min", "s m h"]), st.integers(1, 900), st.integers(1, 50), st.data())
def test_every_value_of_a_range_reads_back(units, low, high, data):
    first, _, last = units.split()
    axis = axis_of(option(f"{low}{first}..{high}{last}{data.draw(st.sampled_from(['', ':log', f':7{first}']))}"))
    codes = axis.at(np.linspace(-0.1, 1.1, 25)).tolist()
    assert [axis.encode(axis.decode(code)) for code in codes] == codes
    assert axis.decode(codes[0]) == f"{low}{first}"


@pytest.mark.parametrize(
    ("domain", "message"),
    [
        ("1s..1g", "all be sizes, all durations"),
        ("32..1g", "all be sizes, all durations"),
        ("1g..32m", "must be below"),
        ("64mb..1g", "Redis"),
        ("1x..5x", "a size such as 64MB"),
        ("{values: 32m..1g, default: 2g}", "from 32m to 1g"),
        ("{values: 32m..1g, default: 512}", "from 32m to 1g"),
        ("{values: 1g..4g, default: 1536m}", "multiples of 1g"),
        ("{values: '32m..1g', step: 1m}", "cannot stand beside"),
        ("{min: 32m, max: 1g, step: 32m, default: 48m}", "32m plus multiples of 32m"),
    ],
)
def test_a_bad_range_is_refused(domain, message):
    assert message in refusal(options=f"\n  x: {domain}")


OPTIONS = """
  heap: 32m..2g
  young: [512k, 16m, 1g]
  small: [1m, 512m, 2048m]
  wait: [1m, 5m]
  delay: 10ms..2min
  cache: [auto, 64MB, 1GB]
  redis: {values: [1000m, 1010m], base: 1000}
  threads: [1, 4]
  buffer: [512, 4096]"""
UNITS = {"buffer": "KiB"}
SPACE = query(options=OPTIONS).space


@pytest.mark.parametrize(
    ("text", "true_at", "false_at"),
    [
        ("young <= heap / 2", {"young": "16m", "heap": "32m"}, {"young": "1g", "heap": "2047m"}),
        ("heap <= 1g", {"heap": "1g"}, {"heap": "1025m"}),
        ("heap <= 1GB", {"heap": "1g"}, {"heap": "1025m"}),
        ("heap == 1024m", {"heap": "1g"}, {}),
        ("heap in [64m, 0.5g]", {"heap": "512m"}, {}),
        ("young == 1024m", {"young": "1g"}, {}),
        ("young == heap", {"young": "1g", "heap": "1g"}, {}),
        ("heap / young >= 64", {}, {"young": "16m"}),
        ("heap % 64m == 0", {"heap": "1g"}, {}),
        ("threads * young + heap < 64m", {"young": "16m"}, {"young": "16m", "threads": 4}),
        ("small > 1g", {"small": "2048m"}, {"small": "512m"}),
        ("wait > 90s", {"wait": "5m"}, {"wait": "1m"}),
        ("delay < wait", {"delay": "59s"}, {"delay": "1min"}),
        ("delay >= 1m", {"delay": "1min"}, {"delay": "59s"}),
        ("cache > 100MB", {"cache": "1GB"}, {"cache": "auto"}),
        ("cache == auto", {}, {"cache": "1GB"}),
        ("redis <= 1g", {}, {"redis": "1010m"}),
        ("buffer <= young", {}, {"buffer": 4096}),
        ("threads * buffer <= 2MiB", {"threads": 4}, {"buffer": 4096}),
    ],
)
def test_a_condition_compares_amounts(text, true_at, false_at):
    rule = parse_condition(text, SPACE.options, UNITS)
    assert (rule.holds(SPACE.complete(true_at)), rule.holds(SPACE.complete(false_at))) == (True, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("heap <= 512", "a size cannot be compared with a bare number"),
        ("young == 16", "a size cannot be compared with a bare number"),
        ("heap + threads > 1g", "bare number"),
        ("heap < 5s", "a size cannot be compared with a duration"),
        ("heap < 5x", "no size or duration"),
        ("heap / delay < 1m / 1s", "megabytes or minutes"),
        ("heap > 2g", "impossible"),
        ("young > heap + 1g", "impossible"),
    ],
)
def test_a_condition_that_mixes_kinds_or_cannot_hold_is_refused(text, message):
    assert message in refusal(options=OPTIONS, constraints=json.dumps(text))


def test_an_equality_is_solved_for():
    encoding = Encoding(query(options="{a: 64k..1g, b: 1m..1g}", constraints="a + b == 1g").space)
    rng = np.random.default_rng(0)
    assert encoding.allows(solved(encoding, encoding.at(rng.random((40, 2))), 6, rng)).mean() > 0.5


def test_a_failure_condition_reads_back_as_the_same_condition():
    space = query(options="{heap: 32m..2g, threads: [1, 2, 4], young: [512k, 16m, 1g], wait: 1s..2min}").space
    encoding = Encoding(space)
    rows = encoding.at(np.random.default_rng(0).random((60, 4)))
    for factor in factors_of(encoding):
        seen = np.unique(factor.values(rows))
        rule = Rule((Clause(factor, ">", *seen[[len(seen) // 2, len(seen) // 2 - 1]].tolist()),), 1.0)
        read = parse_condition(condition_of(rule), space.options, {})
        assert encoding.holds(read, rows).tolist() == rule.covers(rows).tolist(), read.text


def test_a_guarantee_holds_a_duration_back():
    parsed = query(
        options="{flush: {values: 10ms..1min, default: 1s, guarantees: {durability: lower}}}", ask="minimize latency"
    )
    space = space_for(parsed, parsed.questions[0])
    assert [space.allows({"flush": value}) for value in ("999ms", "1s", "2s")] == [True, True, False]


def test_tune_takes_a_range_of_sizes(tmp_path):
    text = draft_command("java -Xmx{heap} Main", Flags(["heap=32m..1g:32m"], ["heap=1024m"]))
    assert parse_query(text, tmp_path / "tune.yaml").configurations["current"] == {"heap": "1g"}


SERVER = """
import re
def measure(options):
    heap, buffer = (int(n) * 1024 ** "kmg".index(u.lower()) for n, u in re.findall(r"(\\d+)([kmgM])", str(options)))
    assert buffer <= heap / 2
    return {"latency": 10 + 2**22 / heap}
"""
QUERY = """
system: {python: server.py:measure}
options: {heap: 32m..1g, buffer: [256MB, 64kB, 4MB]}
constraints: buffer <= heap / 2
objectives: {latency: minimize}
configurations: {slow: {buffer: 4096kB}, fast: {heap: 1024m, buffer: 64kB}}
budget: 24
ask: [why latency at slow versus fast, what if heap = 512m at slow]
"""


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    folder = tmp_path_factory.mktemp("amounts")
    (folder / "server.py").write_text(SERVER)
    (folder / "query.yaml").write_text(QUERY)
    unicorn.run(folder / "query.yaml", folder / "out")
    return folder


def exported(folder):
    unicorn.export(folder, stream := io.StringIO())
    return stream.getvalue()


@pytest.mark.slow
def test_answers_and_the_export_spell_values_as_the_system_does(campaign):
    why, what_if = json.loads((campaign / "out" / "result.json").read_text())["answers"]
    assert [(cause["option"], cause["at"], cause["versus"]) for cause in why["root_causes"]] == [("heap", "32m", "1g")]
    assert (what_if["changes"], what_if["value"]) == ({"heap": "512m"}, pytest.approx(18, rel=0.05))
    rows = list(csv.DictReader(io.StringIO(exported(campaign / "out"))))
    assert {row["status"] for row in rows} == {"ok"}
    assert {"32m", "1g"} < {row["heap"] for row in rows}
    effect = unicorn.ask(campaign / "out", "effect of heap on latency from 32m to 0.5g")
    assert (effect.levels, effect.value) == (("32m", "512m"), pytest.approx(-120, rel=0.2))


@pytest.mark.slow
def test_an_export_is_a_table_and_a_campaign_is_a_source(campaign, tmp_path):
    from unicorn.data.sources import read_source

    (tmp_path / "runs.csv").write_text(text := exported(campaign / "out"))
    (tmp_path / "table.yaml").write_text(
        "system: {table: runs.csv, randomized: true}\noptions: {heap: 32768k..2g}\n"
        "events: []\nobjectives: {latency: minimize}\nask: rank causes of latency"
    )
    result = unicorn.run(tmp_path / "table.yaml", tmp_path / "table")
    assert result.answers[0].causes[0].option == "heap"
    before, after = (
        [row["heap"].replace("32768k", "32m") for row in csv.DictReader(io.StringIO(each))]
        for each in (text, exported(tmp_path / "table"))
    )
    assert after == before
    for path in (campaign / "out", tmp_path / "runs.csv"):
        source = read_source(path, load_query(tmp_path / "table.yaml"), ["latency"])
        assert (source.left_out, source.runs.rows[:, 0].max()) == (0, 2**20)
