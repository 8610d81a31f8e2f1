"""A result's graph as an object of networkx or pgmpy. Each library is imported on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from unicorn.errors import InputError
from unicorn.io.silence import silenced
from unicorn.results import Graph, Role

if TYPE_CHECKING:
    import networkx as nx
    from pgmpy.base import DAG

TIERS: dict[Role, int] = {"context": 0, "option": 1, "event": 2, "objective": 3}


def to_networkx(graph: Graph) -> nx.MultiDiGraph:
    """Every edge once, keyed by its `kind`, with its `confidence`. Nodes have a `role`, a `tier` and any `unit`."""
    import networkx as nx

    network = nx.MultiDiGraph()
    network.add_nodes_from(_nodes(graph))
    for edge in graph.edges:
        network.add_edge(edge.source, edge.target, edge.kind, kind=edge.kind, confidence=edge.confidence)
    return network


def to_dag(graph: Graph) -> nx.DiGraph:
    """Each bidirected edge becomes a parent of both its ends, with the role `hidden`.

    An undecided edge points in its likelier direction.
    """
    import networkx as nx

    dag = nx.DiGraph()
    dag.add_nodes_from(_nodes(graph))
    for edge in graph.edges:
        arrows = [(edge.source, edge.target)]
        if edge.kind == "bidirected":
            hidden = f"hidden({edge.source}, {edge.target})"
            while hidden in dag:
                hidden += "'"
            dag.add_node(hidden, role="hidden")
            arrows = [(hidden, edge.source), (hidden, edge.target)]
        dag.add_edges_from(arrows, kind=edge.kind, confidence=edge.confidence)
    if not nx.is_directed_acyclic_graph(dag):
        cycle = [source for source, _ in nx.find_cycle(dag)]
        raise InputError(f"The graph goes in a cycle: {' -> '.join([*cycle, cycle[0]])}.")
    return dag


def hidden_causes(dag: nx.DiGraph) -> set[str]:
    return {name for name, role in dag.nodes(data="role") if role == "hidden"}


def to_pgmpy(graph: Graph) -> DAG:
    """A `pgmpy.base.DAG` whose `latents` are the hidden causes.

    pgmpy's own ADMG cannot be copied, and refuses an arrow beside a bidirected edge.
    """
    dag = to_dag(graph)
    with silenced():
        from pgmpy.base import DAG

        model = DAG(list(dag.edges), latents=hidden_causes(dag))
        model.add_nodes_from(list(dag))
    return model


def _nodes(graph: Graph) -> list[tuple[str, dict[str, Any]]]:
    return [
        (node.name, {"role": node.role, "tier": TIERS[node.role]} | ({"unit": node.unit} if node.unit else {}))
        for node in graph.nodes
    ]
