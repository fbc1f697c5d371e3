"""Write the elimination of every node as a list of products."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skbn._arrays import Array, starts_of
from skbn._inference.discrete.engine import flatten
from skbn._inference.layout import Layout

# With more terms than this for each node, subgroups are quicker even if nothing is observed.
_MOST_TERMS = 1000
# The circuit does not rescale, so the probability of a typical row must stay well above 1e-200.
_MOST_LOG_STATES = 400


class _Table(NamedTuple):
    """Consecutive slots, or entries of the network's tables. The last node changes fastest."""

    nodes: tuple[int, ...]
    start: int


class _Step(NamedTuple):
    """Multiply two tables of slots by some of the network's, and sum down to the target's nodes."""

    nodes: tuple[int, ...]
    target: _Table
    left: _Table
    right: _Table
    coefficients: list[_Table]


class Terms(NamedTuple):
    """Term ``i`` adds ``slot[left] * slot[right] * coefficient`` to ``slot[target]``.

    A coefficient is a product of entries of the network's tables, each of which is a *use*.
    """

    slots: Array  # (n_terms, 3): target, left, right
    uses: Array  # (n_uses, 3): term, entry, and the node whose table holds the entry


@dataclass
class Circuit:
    """The first slots say which states a row allows. The next is 1, and the last is the total."""

    layout: Layout
    steps: list[_Step]
    n_slots: int
    n_terms: int = 0
    largest: int = 0

    def add_step(self, pair: list[_Table], coefficients: list[_Table], summed: int = -1) -> _Table:
        kept = sorted({node for each in pair + coefficients for node in each.nodes} - {summed})
        target = _Table(tuple(kept), self.n_slots)
        nodes = (summed, *kept) if summed >= 0 else target.nodes
        self.steps.append(_Step(nodes, target, pair[0], pair[1], coefficients))
        self.n_slots += self.size(target.nodes)
        self.n_terms += self.size(nodes)
        self.largest = max(self.largest, self.size(nodes))
        return target

    def size(self, nodes: tuple[int, ...]) -> int:
        return math.prod([self.layout.cardinalities[node] for node in nodes])

    def as_pair(self, tables: list[_Table]) -> list[_Table]:
        """Two tables with the same product as these."""
        tables = sorted(tables, key=lambda each: (self.size(each.nodes), each.nodes))
        if len(tables) == 1:
            return [tables[0], _Table((), int(self.layout.state_starts[-1]))]
        product = tables[0]
        for table in tables[1:-1]:
            product = self.add_step([product, table], [])
        return [product, tables[-1]]

    @cached_property
    def terms(self) -> Terms:
        slots, uses = [], []
        firsts = starts_of([self.size(step.nodes) for step in self.steps])
        for first, (nodes, *three, coefficients) in zip(firsts[:-1], self.steps, strict=True):
            tables = [*three, *coefficients]
            strides = [{node: by for node, _, by in self.layout.axes(t.nodes)} for t in tables]
            states = np.indices([self.layout.cardinalities[node] for node in nodes])
            places = np.array([[each.get(node, 0) for node in nodes] for each in strides], np.int64)
            places = places @ states.reshape(len(nodes), self.size(nodes))
            places += [[table.start] for table in tables]
            slots.append(places[:3].T)
            terms = np.arange(first, first + places.shape[1])
            for table, entries in zip(coefficients, places[3:], strict=True):
                uses.append(np.array([terms, entries, np.full_like(terms, table.nodes[-1])]).T)
        return Terms(*(np.concatenate(each).astype(np.uint32, order="C") for each in (slots, uses)))


def wire(layout: Layout) -> Circuit | None:
    """The circuit of the categorical nodes, or None if it would be too large to pay."""
    if sum(map(math.log, layout.cardinalities)) > _MOST_LOG_STATES:
        return None
    order = layout.derive(flatten).order.tolist()
    ranks = {node: rank for rank, node in enumerate(order)}
    circuit = Circuit(layout, [], int(layout.state_starts[-1]) + 1)

    def first_of(table: _Table) -> int | None:
        return min(table.nodes, key=ranks.__getitem__, default=None)

    messages: dict[int | None, list[_Table]] = defaultdict(list)
    coefficients: dict[int | None, list[_Table]] = defaultdict(list)
    for node in order:
        messages[node].append(_Table((node,), int(layout.state_starts[node])))
        table = _Table((*layout.parents[node], node), int(layout.table_starts[node]))
        coefficients[first_of(table)].append(table)
    for node in order:
        message = circuit.add_step(circuit.as_pair(messages[node]), coefficients[node], node)
        messages[first_of(message)].append(message)
        if circuit.n_terms > _MOST_TERMS * len(order):
            return None
    circuit.add_step(circuit.as_pair(messages[None]), [])
    return circuit
