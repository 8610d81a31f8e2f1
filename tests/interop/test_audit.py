"""The audit passes what is right and catches what is wrong, and dowhy's traps are guarded against."""

import json
import random

import networkx as nx
import numpy as np
import pytest
from cli.running import unicorn as command
from interop.logs import CONFOUNDED, FRONT_DOOR, TRUE_EFFECT, effect, graph, log, write_folder

import unicorn
from unicorn.interop.falsification import MOST_TESTS
from unicorn.interop.graphs import to_dag
from unicorn.interop.second_opinion import Contrast, Route, estimate, identify
from unicorn.report.audit import audit_summary
from unicorn.results import Cause, Estimate, RankAnswer, RootCause, Side, WhyAnswer


def test_a_right_answer_passes_and_the_audit_leaves_no_trace(tmp_path, capfd):
    write_folder(tmp_path, log(), CONFOUNDED, effect(TRUE_EFFECT))
    generators = np.random.get_state()[1].tolist(), random.getstate()  # noqa: NPY002
    audit = unicorn.audit(tmp_path)
    assert (np.random.get_state()[1].tolist(), random.getstate()) == generators  # noqa: NPY002
    assert capfd.readouterr() == ("", "")
    [check] = audit.effects
    assert (audit.passed, check.verdict, check.dowhy.through) == (True, "agrees", ("load",))
    assert check.dowhy.interval[0] < TRUE_EFFECT < check.dowhy.interval[1] < 0
    assert [test.refuted for test in check.dowhy.refutations] == [False] * 3
    assert (audit.graph.implied, audit.graph.tested) == (2, 2)
    assert "found no disagreement" in audit_summary(audit, graph(CONFOUNDED)).plain


@pytest.mark.slow
def test_a_wrong_value_fails_the_command(tmp_path):
    write_folder(tmp_path, log(), CONFOUNDED, effect(TRUE_EFFECT / 2))
    ran = command(tmp_path, "audit", ".", "--json")
    printed = json.loads(ran.stdout)
    assert (ran.returncode, ran.stderr) == (1, "")
    assert (printed["passed"], printed["effects"][0]["verdict"]) == (False, "disagrees")
    assert printed == unicorn.audit(tmp_path).model_dump(mode="json")  # seeded, so the same in any process


def test_a_graph_that_lacks_an_edge_is_refuted(tmp_path):
    edges = CONFOUNDED.replace("load -> latency, ", "")
    audit = unicorn.audit(write_folder(tmp_path, log(), edges))
    assert not audit.passed
    assert ("load", "latency", ("misses",)) in [(v.first, v.second, v.given) for v in audit.graph.violations]
    assert "load and latency are dependent given misses" in audit_summary(audit, graph(edges)).plain


def test_a_hidden_cause_is_neither_adjusted_for_nor_taken_as_absent(tmp_path):
    audit = unicorn.audit(write_folder(tmp_path, log().drop(columns="load"), FRONT_DOOR, effect(TRUE_EFFECT)))
    [check] = audit.effects
    assert (audit.passed, check.verdict, check.dowhy.method) == (True, "agrees", "front-door")
    assert check.dowhy.value == pytest.approx(TRUE_EFFECT, rel=0.2)
    assert [test.refuter for test in check.dowhy.refutations] == ["data subset"]
    assert audit.graph.implied == 0
    assert "cache <-> latency" in audit.graph.limits[0]


@pytest.mark.parametrize(
    ("edges", "value", "verdict"),
    [
        ("cache -> latency, cache <-> latency", None, "agrees"),
        ("cache -> latency, cache <-> latency", 3.0, "unchecked"),
        ("cache -> latency", None, "disagrees"),
        ("cache -- latency", None, "differs"),
    ],
)
def test_dowhy_does_not_identify_the_bow_arc(tmp_path, edges, value, verdict):
    [check] = unicorn.audit(write_folder(tmp_path, log(50)[["cache", "latency"]], edges, effect(value))).effects
    assert (check.verdict, check.dowhy) == (verdict, None)


@pytest.mark.slow
def test_causes_are_checked_by_sign(tmp_path):
    def side(cache, latency):
        reading = Estimate(value=latency, interval=(latency, latency), basis="estimated")
        return Side(configuration={"cache": cache}, readings={"latency": reading})

    common = {"question": "", "basis": "estimated", "objective": "latency"}
    root = RootCause(option="cache", share=1, interval=(1, 1), paths=(), at=0, versus=1)
    # The raw means point the other way.
    difference = Estimate(value=12, interval=(11, 13), basis="estimated")
    right = WhyAnswer(**common, root_causes=[root], at=side(0, 52), versus=side(1, 56), difference=difference)
    wrong = RankAnswer(**common, causes=[Cause(option="cache", effect=5, interval=(4, 6), paths=(), best=0)])
    audit = unicorn.audit(write_folder(tmp_path, log(200), CONFOUNDED, right, wrong))
    assert [check.verdict for check in audit.effects] == ["agrees", "disagrees"]


def test_a_gap_that_dowhys_straight_line_explains_is_shown_but_does_not_fail(tmp_path):
    frame = log()[["misses", "latency"]].assign(cache=0, latency=lambda rows: (rows["misses"] / 100) ** 2)
    answer = effect(144.0 - 100.0).model_copy(update={"cause": "misses", "levels": (1000, 1200)})
    audit = unicorn.audit(write_folder(tmp_path, frame, "misses -> latency", answer))
    assert (audit.passed, audit.effects[0].verdict) == (True, "differs")
    assert "straight line" in audit.effects[0].reason


def test_the_placebo_of_a_float_treatment_is_a_permutation():
    """dowhy's default is all zeros, whose estimate is exactly zero whatever the data."""
    frame = log(100)
    contrast = Contrast(frame["load"].to_numpy(), frame["latency"].to_numpy(), np.empty((100, 0)))
    opinion = estimate(Route("back-door", ()), contrast, 0)
    placebo = opinion.refutations[0]
    assert 1e-6 < abs(placebo.value) < 0.2 * opinion.value
    assert not placebo.refuted


def test_identification_does_not_try_every_subset():
    """dowhy's own search would try 2 ** 40 sets of mediators here."""
    dag = to_dag(graph("cache -> latency, cache <-> latency"))
    for number in range(40):
        nx.add_path(dag, ["cache", f"mediator{number}", "latency"])
        dag.add_edges_from([(f"cause{number}", "cache"), (f"cause{number}", "latency")])
    assert identify(dag, "cache", "latency") is None


def test_a_wide_graph_gets_a_bounded_number_of_tests(tmp_path):
    frame, rng = log(60)[["cache", "latency"]], np.random.default_rng(1)
    frame = frame.assign(**{f"event{number}": rng.normal(size=60) for number in range(30)})
    check = unicorn.audit(
        write_folder(tmp_path, frame, ", ".join(f"cache -> {name}" for name in frame.columns[1:]))
    ).graph
    assert (check.implied, check.tested, check.violations) == (465, MOST_TESTS, ())
    assert "to bound the time: 425" in check.limits[0]
