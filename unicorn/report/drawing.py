"""The causal graph, or the part that bears on the answers, laid out by Sugiyama's method. Lengths are in pixels."""

from __future__ import annotations

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from statistics import fmean
from typing import TypeAlias

import networkx as nx
from rich.cells import cell_len
from scipy.optimize import isotonic_regression

from unicorn.report.blocks import Causes, Conclusion
from unicorn.report.printable import shortened
from unicorn.results import Edge, Graph, Node, Role

_LEGIBLE = 36  # variables with an edge
_EXCERPT = 22
_ROLES: tuple[Role, ...] = ("option", "context", "event", "objective")  # from left to right
_CHARACTER_WIDTH = 7.3  # of the labels' 12 px monospace
_LONGEST_LABEL = 28
_BOX_HEIGHT = 28
_BOX_PADDING = 10
_BOX_PITCH = 42
_LANE_PITCH = 10
_COLUMN_GAP = 72
_ARC_REACH = 44
_HEADING_HEIGHT = 30
_HEADING_BASELINE = 12
_MARGIN = 2
_NARROW_WIDTH = 340
_NARROW_BOX = 150  # at least
_SWEEPS = 8
_SETTLING_PASSES = 12

# A place in a column: a variable's name, or (edge number, column) for the lane where a long edge passes through.
Slot: TypeAlias = str | tuple[int, int]
Columns: TypeAlias = Sequence[Sequence[Slot]]
Neighbours: TypeAlias = Mapping[Slot, Sequence[Slot]]


@dataclass(frozen=True)
class Box:
    node: Node
    label: str
    x: float
    y: float
    width: float
    height: float = _BOX_HEIGHT


@dataclass(frozen=True)
class Curve:
    edge: Edge
    path: str  # SVG path data, from the source to the target
    middle: tuple[float, float]  # a point on it, between two columns


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    headings: tuple[tuple[Role, float, float], ...]  # each tier, with its x and y
    boxes: tuple[Box, ...]
    curves: tuple[Curve, ...]
    unlinked: tuple[Node, ...]  # not drawn


def cited_paths(conclusions: Iterable[Conclusion]) -> list[tuple[str, ...]]:
    """The causal paths that the answers name: each cause's strongest, then its second, and so on."""
    causes = [row for said in conclusions for block in said.blocks if isinstance(block, Causes) for row in block.rows]
    paths = [[path for route in cause.routes for path in route.paths] for cause in causes]
    ranked = sorted((pair for own in paths for pair in enumerate(own)), key=lambda pair: pair[0])
    return [path for _, path in ranked]


def excerpt(graph: Graph, paths: Sequence[tuple[str, ...]]) -> Graph:
    """The graph itself, if it is legible. Else the objectives, the paths that fit, and then their nearest causes."""
    if len(graph.linked) <= _LEGIBLE:
        return graph
    kept = dict.fromkeys(node.name for node in graph.nodes if node.role == "objective")
    for path in paths:
        if len(kept.keys() | set(path)) <= _EXCERPT:
            kept |= dict.fromkeys(reversed(path))
    edges, queue = sorted(graph.edges, key=lambda edge: -edge.confidence), list(kept)
    for name in queue:
        for edge in edges:
            is_cause = edge.target == name or (edge.source == name and edge.kind != "directed")
            other = edge.source if edge.target == name else edge.target
            if is_cause and other not in kept and len(kept) < _EXCERPT:
                kept[other] = None
                queue.append(other)
    return Graph(
        nodes=tuple(node for node in graph.nodes if node.name in kept),
        edges=tuple(edge for edge in graph.edges if edge.source in kept and edge.target in kept),
    )


def draw(graph: Graph) -> Drawing:
    columns = _tiers(graph)
    column_of: dict[Slot, int] = {node.name: index for index, column in enumerate(columns) for node in column}
    unlinked = tuple(node for node in graph.nodes if node.name not in column_of)
    edges = [edge for edge in graph.edges if edge.source in column_of and edge.target in column_of]
    routes = [_route(number, edge, column_of) for number, edge in enumerate(edges)]
    column_of |= {slot: slot[1] for route in routes for slot in route if isinstance(slot, tuple)}

    neighbours: dict[Slot, list[Slot]] = defaultdict(list)
    for one, other in (pair for route in routes for pair in pairwise(route)):
        neighbours[one].append(other)
        neighbours[other].append(one)
    slots = [[slot for slot, column in column_of.items() if column == index] for index in range(len(columns))]
    middles = _middles(_untangled(slots, neighbours), neighbours)

    widths = [_width(column) for column in columns]
    lefts = list(accumulate((width + _COLUMN_GAP for width in widths), initial=float(_MARGIN)))
    frame = _Frame(column_of, middles, lefts, widths, neighbours)
    ends_in_arc = any(column_of[edge.source] == column_of[edge.target] == len(columns) - 1 for edge in edges)
    return Drawing(
        width=max(0, lefts[-1] - _COLUMN_GAP) + _MARGIN + (_ARC_REACH if ends_in_arc else 0),
        height=max(middles.values(), default=0) + _BOX_HEIGHT / 2 + _MARGIN,
        headings=tuple(
            (role, lefts[next(indices)], _HEADING_BASELINE)
            for role, indices in groupby(range(len(columns)), key=lambda index: columns[index][0].role)
        ),
        boxes=tuple(
            Box(node, _label(node), lefts[index], middles[node.name] - _BOX_HEIGHT / 2, widths[index])
            for index, column in enumerate(columns)
            for node in column
        ),
        curves=tuple(
            Curve(edge, frame.path(route), frame.middle(route)) for edge, route in zip(edges, routes, strict=True)
        ),
        unlinked=unlinked,
    )


def draw_narrow(graph: Graph) -> Drawing:
    """For a phone: one variable a row. Edges are arcs: those into an objective on the left, the rest on the right."""
    wide = draw(graph)
    width = max([_NARROW_BOX, *(box.width for box in wide.boxes)])
    left, y = round(0.45 * (_NARROW_WIDTH - width)), 0.0
    headings, boxes = [], {}
    for role, tier in groupby(sorted(wide.boxes, key=lambda box: (box.x, box.y)), key=lambda box: box.node.role):
        headings.append((role, left, y + _HEADING_BASELINE))
        y += _HEADING_HEIGHT
        for box in tier:
            boxes[box.node.name] = replace(box, x=left, y=y, width=width)
            y += _BOX_PITCH

    def arc(edge: Edge) -> Curve:
        start, end = (boxes[name].y + _BOX_HEIGHT / 2 for name in (edge.source, edge.target))
        is_left = boxes[edge.target].node.role == "objective"
        x, room = (left, -left) if is_left else (left + width, _NARROW_WIDTH - left - width)
        reach = room * (0.3 + abs(end - start) / y)  # a curve goes three quarters of the way to its handles
        path = f"M{x:g},{start:g} C{x + reach:.0f},{start:g} {x + reach:.0f},{end:g} {x:g},{end:g}"
        return Curve(edge, path, (x + 0.75 * reach, (start + end) / 2))

    curves = tuple(arc(curve.edge) for curve in wide.curves)
    return Drawing(_NARROW_WIDTH, y, tuple(headings), tuple(boxes.values()), curves, wide.unlinked)


def _tiers(graph: Graph) -> list[list[Node]]:
    """Columns by role, and within a role by causal depth. Of the variables with no edge, only objectives stand."""
    arrows = nx.DiGraph((edge.source, edge.target) for edge in graph.edges if edge.kind == "directed")
    columns, linked = [], graph.linked
    for role in _ROLES:
        nodes = [node for node in graph.nodes if node.role == role and (node.name in linked or role == "objective")]
        arrows.add_nodes_from(node.name for node in nodes)
        # Edges are believed one by one, so together they may form a cycle; its members share a column.
        acyclic = nx.condensation(arrows.subgraph(node.name for node in nodes))
        for generation in nx.topological_generations(acyclic):
            columns.append([node for node in nodes if acyclic.graph["mapping"][node.name] in generation])
    return columns


def _untangled(columns: Columns, neighbours: Neighbours) -> list[list[Slot]]:
    """Reorder each column by its neighbours' mean position, back and forth; keep the order with fewest crossings."""
    order = [list(column) for column in columns]
    best, fewest = list(order), _crossings(order, neighbours)
    for sweep in range(_SWEEPS):
        indices = range(len(order))
        for fixed, free in pairwise(reversed(indices) if sweep % 2 else indices):
            order[free] = _by_barycentre(order[free], order[fixed], neighbours)
        if (crossings := _crossings(order, neighbours)) < fewest:
            best, fewest = list(order), crossings
    return best


def _by_barycentre(free: Sequence[Slot], fixed: Sequence[Slot], neighbours: Neighbours) -> list[Slot]:
    heights = {slot: (index + 0.5) / len(fixed) for index, slot in enumerate(fixed)}
    wanted = {
        slot: fmean([heights[other] for other in neighbours[slot] if other in heights] or [(index + 0.5) / len(free)])
        for index, slot in enumerate(free)
    }
    return sorted(free, key=wanted.__getitem__)


def _crossings(columns: Columns, neighbours: Neighbours) -> int:
    total = 0
    for left, right in pairwise(columns):
        rows = {slot: index for index, slot in enumerate(right)}
        reached: list[int] = []
        for slot in left:
            for row in sorted(rows[other] for other in neighbours[slot] if other in rows):
                total += len(reached) - bisect_right(reached, row)
                insort(reached, row)
    return total


def _label(node: Node) -> str:
    return shortened(node.name, _LONGEST_LABEL)


def _width(column: Sequence[Node]) -> float:
    characters = max(9, *(cell_len(_label(node)) for node in column))  # no narrower than a heading
    return round(characters * _CHARACTER_WIDTH) + 2 * _BOX_PADDING


def _route(number: int, edge: Edge, column_of: Mapping[Slot, int]) -> list[Slot]:
    start, end = column_of[edge.source], column_of[edge.target]
    step = 1 if end > start else -1
    return [edge.source, *((number, column) for column in range(start + step, end, step)), edge.target]


def _middles(columns: Columns, neighbours: Neighbours) -> dict[Slot, float]:
    """Each slot's y: as level with its neighbours as its column's order and spacing allow."""
    packed: dict[Slot, float] = {}
    for column in columns:
        pitches = [_BOX_PITCH if isinstance(slot, str) else _LANE_PITCH for slot in column]
        for slot, pitch, bottom in zip(column, pitches, accumulate(pitches), strict=True):
            packed[slot] = bottom - pitch / 2 - sum(pitches) / 2
    middles = dict(packed)
    for sweep in range(_SETTLING_PASSES):
        for column in reversed(columns) if sweep % 2 else columns:
            # Slots keep their spacing exactly when their shifts from the packed positions never decrease.
            wanted = [fmean(middles[other] for other in neighbours[slot] or [slot]) - packed[slot] for slot in column]
            for slot, shift in zip(column, isotonic_regression(wanted).x, strict=True):
                middles[slot] = packed[slot] + float(shift)
    top = min(middles.values(), default=0) - _BOX_HEIGHT / 2 - _HEADING_HEIGHT
    return {slot: round(middle - top) for slot, middle in middles.items()}


@dataclass(frozen=True)
class _Frame:
    """The placed slots, through which curves are led."""

    column_of: Mapping[Slot, int]
    middles: Mapping[Slot, float]
    lefts: Sequence[float]
    widths: Sequence[float]
    neighbours: Neighbours

    def path(self, route: Sequence[Slot]) -> str:
        steps: list[str] = []
        for one, other in pairwise(route):
            (x1, y1), (x2, y2) = self._port(one, other), self._port(other, one)
            bend = x1 + _ARC_REACH if x1 == x2 else (x1 + x2) / 2
            steps.append(f"{'L' if steps else 'M'}{x1:g},{y1:g} C{bend:g},{y1:g} {bend:g},{y2:g} {x2:g},{y2:g}")
        return " ".join(steps)

    def middle(self, route: Sequence[Slot]) -> tuple[float, float]:
        one, other = route[(len(route) - 1) // 2 :][:2]
        (x1, y1), (x2, y2) = self._port(one, other), self._port(other, one)
        return x1 + 0.75 * _ARC_REACH if x1 == x2 else (x1 + x2) / 2, (y1 + y2) / 2

    def _port(self, slot: Slot, towards: Slot) -> tuple[float, float]:
        """Where a curve meets a slot. Curves fan out along a box's side, so that their arrowheads stay apart."""
        column = self.column_of[slot]
        on_right = self.column_of[towards] >= column
        fan = [other for other in self.neighbours[slot] if (self.column_of[other] >= column) == on_right]
        fan.sort(key=self.middles.__getitem__)
        pitch = min(8, (_BOX_HEIGHT - 4) / len(fan))
        y = self.middles[slot] + pitch * (fan.index(towards) - (len(fan) - 1) / 2)
        return self.lefts[column] + (self.widths[column] if on_right else 0), round(y, 1)
