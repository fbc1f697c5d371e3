"""A graph over numbered nodes, and where its parameters lie in flat arrays."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

from skbn._arrays import Floats, Ints, starts_of


@dataclass(frozen=True)
class Layout:
    """A DAG whose categorical nodes are numbered before its continuous ones.

    Within each kind, the nodes that are columns of the rows come first, in the columns' order, and
    hidden nodes follow. A *configuration* is one combination of the states of a node's categorical
    parents; configurations are counted with the last parent changing fastest.

    Attributes
    ----------
    cardinalities : tuple of int
        The number of states of each categorical node.
    parents : tuple of tuple of int
        Each node's parents, in any order. A categorical node has only categorical parents.
    """

    cardinalities: tuple[int, ...]
    parents: tuple[tuple[int, ...], ...]

    @property
    def n_categorical(self) -> int:
        return len(self.cardinalities)

    @property
    def n_continuous(self) -> int:
        return len(self.parents) - self.n_categorical

    @property
    def continuous_nodes(self) -> range:
        return range(self.n_categorical, len(self.parents))

    def categorical_parents(self, node: int) -> list[int]:
        return [parent for parent in self.parents[node] if parent < len(self.cardinalities)]

    def continuous_parents(self, node: int) -> list[int]:
        return [parent for parent in self.parents[node] if parent >= len(self.cardinalities)]

    def n_configurations(self, node: int) -> int:
        return math.prod(self.cardinalities[parent] for parent in self.categorical_parents(node))

    def width(self, node: int) -> int:
        """How many parameters the node has in each configuration."""
        if node < self.n_categorical:
            return self.cardinalities[node]
        return len(self.continuous_parents(node)) + 2

    @cached_property
    def state_starts(self) -> Ints:
        """Where each categorical node begins in a row that lists every state of every node."""
        return starts_of(self.cardinalities)

    @cached_property
    def table_starts(self) -> Ints:
        return self._starts(range(self.n_categorical), 1)

    @cached_property
    def regression_starts(self) -> Ints:
        return self._starts(self.continuous_nodes, 1)

    @cached_property
    def moment_starts(self) -> Ints:
        return self._starts(self.continuous_nodes, 2)

    def table(self, flat: Floats, node: int) -> Floats:
        """A view of a categorical node's probabilities or counts: configurations by states."""
        start, stop = self.table_starts[node : node + 2]
        return flat[start:stop].reshape(-1, self.cardinalities[node])

    def regression(self, flat: Floats, node: int) -> Floats:
        """A view of a continuous node's (intercept, *slopes, variance) in each configuration."""
        start, stop = self.regression_starts[node - self.n_categorical :][:2]
        return flat[start:stop].reshape(-1, self.width(node))

    def moments(self, flat: Floats, node: int) -> Floats:
        """A view of the summed products of (1, *continuous parents, node) in each configuration."""
        start, stop = self.moment_starts[node - self.n_categorical :][:2]
        return flat[start:stop].reshape(-1, self.width(node), self.width(node))

    def _starts(self, nodes: range, power: int) -> Ints:
        return starts_of(
            [self.n_configurations(node) * self.width(node) ** power for node in nodes]
        )
