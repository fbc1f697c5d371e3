"""What a graph over named nodes must satisfy, and which of its directions matter."""

import graphlib
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

from skbn._files.interchange.data import MAX_ENTRIES
from skbn._table.matching import unknown_node


def check_dag(
    parents: Mapping[Any, Sequence[Hashable]], states: Mapping[Any, Sequence[Any] | None]
) -> None:
    """Raise a ValueError unless the graph can be a network. Continuous nodes have no states."""
    sizes = {node: _table_size(node, own, states) for node, own in parents.items()}
    try:
        graphlib.TopologicalSorter(parents).prepare()
    except graphlib.CycleError as error:
        cycle = " -> ".join(map(repr, error.args[1]))
        raise ValueError(f"The graph has a cycle: {cycle}. Remove one of these edges.") from None
    if sum(sizes.values()) > MAX_ENTRIES:
        node = max(sizes, key=sizes.__getitem__)
        raise ValueError(
            f"The table of {node!r} would have {sizes[node]:,} entries, and a network's tables may "
            f"have {MAX_ENTRIES:,} in all. Give it fewer parents, or parents with fewer states."
        )


def _table_size(
    node: Hashable, parents: Sequence[Hashable], states: Mapping[Any, Sequence[Any] | None]
) -> int:
    for name in (node, *parents):
        if name not in states:
            raise unknown_node(name, tuple(states))
    if len(set(parents)) < len(parents):
        raise ValueError(f"{node!r} has the same parent twice: {list(parents)}.")
    continuous = [parent for parent in parents if states[parent] is None]
    own = states[node]
    if continuous and own is not None:
        raise ValueError(
            f"The continuous node {continuous[0]!r} cannot be a parent of the categorical node "
            f"{node!r}. Reverse the edge, or bin the parent, as in "
            f"X[{continuous[0]!r}] = pandas.qcut(X[{continuous[0]!r}], 3)."
        )
    width = len(continuous) + 2 if own is None else len(own)
    return width * math.prod(len(states[parent] or [None]) for parent in parents)


def compelled_edges(graph: Any, known: Iterable[tuple[Hashable, Hashable]]) -> set[Any]:
    """The edges that point the same way in every graph with the same independences.

    They are those of colliders, the ``known`` ones, and what Meek's rules draw from both.
    """

    def are_apart(one: Hashable, two: Hashable) -> bool:
        return one != two and not (graph.has_edge(one, two) or graph.has_edge(two, one))

    def follows(parent: Hashable, child: Hashable) -> bool:
        others = [node for node in graph.pred[child] if (node, child) in fixed]
        beside = [node for node in others if not {(node, parent), (parent, node)} & fixed]
        return (
            any((node, parent) in fixed and are_apart(node, child) for node in graph.pred[parent])
            or any((parent, node) in fixed for node in others)
            or any(are_apart(*pair) for pair in combinations(beside, 2))
        )

    fixed = {edge for edge in known if graph.has_edge(*edge)}
    fixed |= {(p, c) for p, c in graph.edges if any(are_apart(p, q) for q in graph.pred[c])}
    while found := {edge for edge in graph.edges if edge not in fixed and follows(*edge)}:
        fixed |= found
    return fixed
