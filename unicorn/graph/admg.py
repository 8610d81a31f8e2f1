"""An acyclic directed mixed graph: arrows for causes, and bidirected edges for hidden common causes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import networkx as nx

from unicorn.query.spec import Pair


@dataclass(frozen=True)
class Admg:
    nodes: tuple[str, ...]
    directed: frozenset[Pair] = frozenset()
    bidirected: frozenset[Pair] = frozenset()  # each pair once, in either order

    @cached_property
    def _arrows(self) -> nx.DiGraph:
        arrows = nx.empty_graph(self.nodes, nx.DiGraph)
        arrows.add_edges_from(self.directed)
        return arrows

    @cached_property
    def _with_hidden_causes(self) -> nx.DiGraph:
        """A DAG in which each bidirected edge is a node, and the parent of both its ends."""
        dag = self._arrows.copy()
        dag.add_edges_from((edge, end) for edge in self.bidirected for end in edge)
        return dag

    def parents(self, names: Iterable[str]) -> frozenset[str]:
        return frozenset(parent for name in names for parent in self._arrows.predecessors(name))

    def ancestors(self, names: Iterable[str]) -> frozenset[str]:
        """The names themselves included."""
        return frozenset(chain(*nx.bfs_layers(self._arrows.reverse(copy=False), list(names))))

    def descendants(self, names: Iterable[str]) -> frozenset[str]:
        """The names themselves included."""
        return frozenset(chain(*nx.bfs_layers(self._arrows, list(names))))

    def district(self, name: str) -> frozenset[str]:
        """The variables that bidirected edges join to this one, itself included."""
        return frozenset(nx.node_connected_component(nx.Graph([(name, name), *self.bidirected]), name))

    def districts(self) -> list[frozenset[str]]:
        return list(dict.fromkeys(map(self.district, self.nodes)))

    def m_separated(self, first: Iterable[str], second: Iterable[str], given: Iterable[str] = ()) -> bool:
        """Whether the graph implies that `first` and `second` are independent. The three sets are disjoint."""
        return bool(nx.is_d_separator(self._with_hidden_causes, set(first), set(second), set(given)))

    def subgraph(self, names: Iterable[str]) -> Admg:
        kept = set(names)
        return Admg(
            tuple(name for name in self.nodes if name in kept),
            frozenset(filter(kept.issuperset, self.directed)),
            frozenset(filter(kept.issuperset, self.bidirected)),
        )

    def intervened(self, names: Iterable[str]) -> Admg:
        """With these variables set by force, so that nothing causes them."""
        held = set(names)
        directed = frozenset(edge for edge in self.directed if edge[1] not in held)
        return Admg(self.nodes, directed, frozenset(filter(held.isdisjoint, self.bidirected)))

    def without_arrows(self, causes: Iterable[str], effects: Iterable[str]) -> Admg:
        tails, heads = set(causes), set(effects)
        return replace(self, directed=frozenset((a, b) for a, b in self.directed if a not in tails or b not in heads))

    def ordered(self, lateness: Callable[[str], int] = lambda name: 0) -> Admg:
        """With causes before effects. Ties go by `lateness`, then by the present order."""
        rank = {name: (lateness(name), place) for place, name in enumerate(self.nodes)}
        return replace(self, nodes=tuple(nx.lexicographical_topological_sort(self._arrows, rank.get)))

    def pillow(self, name: str, among: Iterable[str] | None = None) -> tuple[str, ...]:
        """The earlier variables that screen this one off from all other earlier ones. Needs `ordered` nodes.

        Variables outside `among` count as set by force.
        """
        earlier = self.nodes[: self.nodes.index(name) + 1]
        district = self.subgraph(earlier if among is None else set(earlier).intersection(among)).district(name)
        screen = district | self.parents(district)
        return tuple(other for other in earlier[:-1] if other in screen)


def causes_first(names: Sequence[str], edges: Iterable[Pair]) -> tuple[str, ...]:
    """The names in the order given, but with each effect moved behind its causes."""
    return Admg(tuple(names), frozenset(edges)).subgraph(names).ordered().nodes
