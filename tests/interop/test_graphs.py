"""The graph, used in the libraries and formats that it is handed to."""

import html
import re

import networkx as nx
import pydot
import pytest
from cli.running import unicorn as command
from interop.logs import CONFOUNDED, FRONT_DOOR, TRUE_EFFECT, graph, log, write_folder

import unicorn
from unicorn.report.graph_files import as_dot, as_graphml, as_mermaid
from unicorn.results import Edge, Graph, Node

BOW = "load -- cache, cache -> latency, cache <-> latency"
NAMES = ["<script>&amp;", '"]; x -> y [a="', "end", "back\\N\\", "`a` #35; %%{init}", "a:b", "__größe__"]
HOSTILE = Graph(
    nodes=[Node(name=name, role="event") for name in NAMES],
    edges=[Edge(source=NAMES[0], target=name, kind="directed", confidence=0.75) for name in NAMES[1:]],
)


def test_networkx_keeps_an_arrow_beside_a_hidden_cause():
    network = unicorn.to_networkx(graph(BOW))
    assert network["cache"]["latency"] == {
        kind: {"kind": kind, "confidence": 0.9} for kind in ("directed", "bidirected")
    }
    assert dict(network.nodes(data="tier")) == {"load": 0, "cache": 1, "latency": 3}


def test_pgmpy_gets_hidden_causes_as_latents():
    """Its ADMG would refuse the arrow beside the bidirected edge, and could not be copied."""
    bow = unicorn.to_pgmpy(graph(BOW)).copy()
    [hidden] = bow.latents
    assert set(bow.get_parents("latency")) == {"cache", hidden}
    assert bow.is_dconnected("load", "latency", observed=["cache"])
    assert not unicorn.to_pgmpy(graph("load -> cache, cache -> latency")).is_dconnected("load", "latency", ["cache"])


def test_a_cycle_is_refused():
    with pytest.raises(unicorn.InputError, match="a -> b -> a"):
        unicorn.to_pgmpy(graph("a -> b, b -> a"))


def test_dowhy_estimates_from_the_folder(tmp_path):
    model = unicorn.to_dowhy(write_folder(tmp_path, log(), CONFOUNDED), "cache", "latency")
    found = model.estimate_effect(model.identify_effect(), "backdoor.linear_regression")
    assert found.value == pytest.approx(TRUE_EFFECT, rel=0.15)
    with pytest.raises(unicorn.InputError, match="Did you mean 'cache'"):
        unicorn.to_dowhy(tmp_path, "cash", "latency")


def test_dowhy_sees_a_hidden_cause_as_unobserved(tmp_path):
    estimand = unicorn.to_dowhy(write_folder(tmp_path, log(50), FRONT_DOOR), "cache", "latency").identify_effect()
    assert (estimand.estimands["backdoor"], estimand.get_frontdoor_variables()) == (None, ["misses"])


def test_graphml_reads_back():
    for original in (HOSTILE, graph(BOW)):
        network, expected = nx.parse_graphml(as_graphml(original), force_multigraph=True), unicorn.to_networkx(original)
        assert len({key for *_, key in network.edges(keys=True)}) == len(original.edges)
        assert list(network.nodes(data=True)) == list(expected.nodes(data=True))
        assert list(network.edges(data=True)) == list(expected.edges(data=True))


def test_names_stay_labels_in_dot():
    [parsed] = pydot.graph_from_dot_data(as_dot(HOSTILE))
    labels = [node.get_label()[1:-1] for node in parsed.get_subgraphs()[0].get_nodes()]
    assert [html.unescape(re.sub(r"\\(.)", r"\1", label)) for label in labels] == NAMES
    assert [(edge.get("kind"), edge.get("confidence")) for edge in parsed.get_edges()] == [("directed", '"0.75"')] * 6


def test_names_stay_labels_in_mermaid():
    labels = re.findall(r'^    n\d\["((?:[\w .-]|#\d+;)*)"\]$', as_mermaid(HOSTILE), re.MULTILINE)
    assert [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) for label in labels] == NAMES


def test_the_command_prints_each_kind_of_edge(tmp_path):
    write_folder(tmp_path, log(20), BOW)
    assert command(tmp_path, "graph", ".").stdout == as_dot(graph(BOW))
    lines = command(tmp_path, "graph", ".", "--format", "mermaid").stdout.splitlines()
    assert lines[-3:] == ["  n0 o-.-o|0.90| n1", "  n1 -->|0.90| n2", "  n1 <-.->|0.90| n2"]
    assert command(tmp_path, "graph", "nowhere").returncode == 2
