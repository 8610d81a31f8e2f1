"""What is believed about the causal graph, and how firmly."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from unicorn.graph.admg import Admg, causes_first
from unicorn.query.spec import Pair

BELIEVED = 0.5
SURE = 0.95
SUREST = 0.999  # only knowledge and exact sums have confidence 1


@dataclass(frozen=True)
class Structure:
    """Each mapping takes an edge to its confidence, which is BELIEVED or more."""

    order: tuple[str, ...]  # every modelled variable, causes before effects
    directed: dict[Pair, float] = field(default_factory=dict)
    bidirected: dict[Pair, float] = field(default_factory=dict)  # the earlier variable first
    undecided: dict[Pair, float] = field(default_factory=dict)  # adjacent, but it is open how; the earlier first
    notes: tuple[str, ...] = ()  # for the user, such as knowledge that the data contradicts

    @property
    def arrows(self) -> dict[Pair, float]:
        """Undecided edges are read along `order`, which is the likelier direction."""
        return self.undecided | self.directed

    def admg(self) -> Admg:
        return Admg(self.order, frozenset(self.arrows), frozenset(self.bidirected))

    def ordered(self) -> Structure:
        """After a change to the edges. Of a hidden cause that is listed both ways, the surer stays."""
        order, hidden = causes_first(self.order, self.arrows), self.bidirected
        place = {name: index for index, name in enumerate(order)}
        pairs = sorted(hidden, key=hidden.__getitem__)
        bidirected = {(a, b) if place[a] < place[b] else (b, a): hidden[a, b] for a, b in pairs}
        return replace(self, order=order, bidirected=bidirected)
