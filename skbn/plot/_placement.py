"""Where a graph's nodes go and how its edges run between them, in points. Graphviz does both."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pygraphviz
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from skbn._arrays import Floats

_GAP = np.array([10.0, 15.0])  # between neighbouring boxes
_LOOSE_GAP = 3.0  # between the boxes of nodes without edges
_SLOTS_PER_NODE = 1.4
_TALLEST = 2.5  # times the width; a graph that needs more grows sideways too
_POINTS = 72  # in an inch


@dataclass(frozen=True)
class Placement:
    """Boxes that never overlap, within a rectangle whose top left corner is the origin."""

    index: dict[Hashable, int]
    centres: Floats  # (n_nodes, 2); y grows downwards
    sizes: Floats  # (n_nodes, 2)
    extent: tuple[float, float]
    routes: dict[tuple[int, int], Floats]  # the points of cubic Bezier curves, from box to box

    def route(self, source: Hashable, target: Hashable) -> Floats:
        one, two = self.index[source], self.index[target]
        return self.routes[one, two] if (one, two) in self.routes else self.routes[two, one][::-1]


def place(graph: Any, sizes: Floats, width: float) -> Placement:
    """Linked nodes near one another, and below them the nodes without edges, in rows."""
    index = {node: number for number, node in enumerate(graph)}
    links = [(index[one], index[two]) for one, two in graph.edges]
    linked, centres = np.isin(np.arange(len(sizes)), links), np.zeros_like(sizes)
    width, top = max(width, float(sizes[:, 0].max() + _GAP[0])), 0.0
    if links:
        cell = sizes[linked].max(axis=0) + _GAP
        centres[linked], width = _snapped(_sketch(links), cell, width)
        top = float(centres[linked, 1].max() + cell[1] / 2)
    centres[~linked] = _in_rows(sizes[~linked], width, top)
    height = float((centres + sizes / 2)[:, 1].max() + _GAP[1] / 2)
    return Placement(index, centres, sizes, (width, height), _routes(links, centres, sizes))


def _graphviz(links: list[tuple[int, int]], **attributes: str) -> Any:
    """Nodes go by their numbers, so no label of a user's is ever read as Graphviz's language."""
    graph = pygraphviz.AGraph(directed=True, **attributes)
    graph.node_attr.update(shape="box", label="", fixedsize="true")
    graph.edge_attr.update(dir="none")
    graph.add_edges_from(links)
    return graph


def _points(position: str) -> Floats:
    return np.array([point.split(",") for point in position.split()], float)


def _sketch(links: list[tuple[int, int]]) -> Floats:
    """The linked nodes in the unit square, at distances that follow the graph's."""
    graph = _graphviz(links, pack="true", splines="none", start="1")
    graph.layout("neato")
    points = np.vstack([_points(graph.get_node(node).attr["pos"]) for node in np.unique(links)])
    points -= points.mean(axis=0)
    points = (points @ np.linalg.eigh(points.T @ points)[1]).round(3)  # the long side runs down
    # Ranks spread a crowded middle over the room that the outskirts leave.
    ranks = (rankdata(points, axis=0) - 1) / (len(points) - 1)
    return np.asarray((ranks + (points - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-9)) / 2)


def _snapped(points: Floats, cell: Floats, width: float) -> tuple[Floats, float]:
    """Each point in a slot of its own, on rows that are staggered like bricks; and their width."""
    n_slots = _SLOTS_PER_NODE * len(points)
    fewest = math.ceil(math.sqrt(n_slots * cell[1] / cell[0] / _TALLEST))
    width = max(width, (fewest + 0.5) * cell[0])
    n_columns = min(int(width / cell[0] - 0.5 + 1e-9), math.ceil(math.sqrt(n_slots)))
    rows, columns = np.divmod(np.arange(math.ceil(n_slots / n_columns) * n_columns), n_columns)
    slots = np.column_stack([columns + rows % 2 / 2, rows]) * [width / (n_columns + 0.5), cell[1]]
    _, chosen = linear_sum_assignment(cdist(points * slots.max(axis=0), slots, "sqeuclidean"))
    return slots[chosen] + [
        width / (2 * n_columns + 1),
        cell[1] / 2 - slots[chosen, 1].min(),
    ], width


def _in_rows(sizes: Floats, width: float, top: float) -> Floats:
    centres = np.zeros_like(sizes)
    left, top = _GAP[0] / 2, top + _GAP[1] / 2
    for centre, size in zip(centres, sizes, strict=True):
        if left + size[0] > width - _GAP[0] / 2 + 1e-9:
            left, top = _GAP[0] / 2, top + size[1] + _LOOSE_GAP
        centre[:] = size / 2 + (left, top)
        left += size[0] + _LOOSE_GAP
    return centres


def _routes(
    links: list[tuple[int, int]], centres: Floats, sizes: Floats
) -> dict[tuple[int, int], Floats]:
    """Curves that pass around the boxes."""
    if not links:
        return {}
    graph = _graphviz(links, splines="true", esep="+3", notranslate="true")
    for node in np.unique(links).tolist():
        (x, y), (width, height) = centres[node], sizes[node] / _POINTS
        graph.add_node(node, pos=f"{x},{y}", width=width, height=height)
    graph.layout("nop2")
    return {link: _points(graph.get_edge(*link).attr["pos"]) for link in links}
