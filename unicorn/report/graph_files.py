"""The causal graph as DOT, GraphML or Mermaid. A name is only ever a label, so it cannot act as syntax."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping

from unicorn.interop.graphs import TIERS, to_networkx
from unicorn.report.printable import printable
from unicorn.report.sharing import reworded
from unicorn.results import Edge, Graph, Node

_DOT_SHAPES = {"context": "hexagon", "option": "box", "event": "ellipse", "objective": "doubleoctagon"}
_DOT_EDGES = {
    "directed": "style=solid",
    "bidirected": "style=dashed, dir=both, constraint=false",
    "undecided": "style=dotted, dir=both, arrowhead=odot, arrowtail=odot",
}
_MERMAID_EDGES = {"directed": "-->", "bidirected": "<-.->", "undecided": "o-.-o"}


def as_dot(graph: Graph) -> str:
    ids, lines = _ids(graph), ["digraph unicorn {", "  rankdir=LR;"]
    for role, tier, nodes in _tiers(graph):
        lines += [f"  subgraph cluster_{role} {{", f'    label="{role}"; color=gray;']
        for node in nodes:
            # Graphviz reads entities and backslash escapes even inside quotes.
            label = _one_line(node.name).replace("&", "&amp;").replace("\\", "\\\\").replace('"', '\\"')
            lines.append(
                f'    {ids[node.name]} [label="{label}", shape={_DOT_SHAPES[role]}, role={role}, tier={tier}];'
            )
        lines.append("  }")
    lines += [
        f'  {ids[edge.source]} -> {ids[edge.target]} [label="{_confidence(edge)}", {_DOT_EDGES[edge.kind]}, '
        f'kind={edge.kind}, confidence="{edge.confidence}"];'
        for edge in graph.edges
    ]
    return "\n".join([*lines, "}", ""])


def as_mermaid(graph: Graph) -> str:
    ids, lines = _ids(graph), ["flowchart LR"]
    for role, _, nodes in _tiers(graph):
        lines.append(f"  subgraph {role}")
        for node in nodes:
            label = re.sub(r"[^\w .\-]|(?<![^\W_])_|_(?![^\W_])", lambda c: f"#{ord(c[0])};", _one_line(node.name))
            lines.append(f'    {ids[node.name]}["{label}"]')
        lines.append("  end")
    lines += [
        f"  {ids[edge.source]} {_MERMAID_EDGES[edge.kind]}|{_confidence(edge)}| {ids[edge.target]}"
        for edge in graph.edges
    ]
    return "\n".join([*lines, ""])


def as_graphml(graph: Graph) -> str:
    import networkx as nx

    network, numbered = to_networkx(reworded(graph, _one_line)), nx.MultiDiGraph()
    numbered.add_nodes_from(network.nodes(data=True))
    # An edge's key is written as its id, which must be unique.
    numbered.add_edges_from((*ends, f"e{n}", data) for n, (*ends, data) in enumerate(network.edges(data=True)))
    # The lines are ASCII with character references, so the file is right whatever the encoding of the stream.
    return "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *nx.generate_graphml(numbered, named_key_ids=True), ""])


WRITERS: Mapping[str, Callable[[Graph], str]] = {"dot": as_dot, "graphml": as_graphml, "mermaid": as_mermaid}


def _confidence(edge: Edge) -> str:
    """Never rounded to a certainty."""
    return f"{min(edge.confidence, 0.99):.2f}"


def _ids(graph: Graph) -> dict[str, str]:
    return {node.name: f"n{number}" for number, node in enumerate(graph.nodes)}


def _tiers(graph: Graph) -> Iterator[tuple[str, int, list[Node]]]:
    for role, tier in TIERS.items():
        if nodes := [node for node in graph.nodes if node.role == role]:
            yield role, tier, nodes


def _one_line(name: str) -> str:
    """XML also forbids the last two characters of the basic plane."""
    return re.sub("[\n\t\ufffe\uffff]", lambda match: ascii(match[0])[1:-1], printable(name))
