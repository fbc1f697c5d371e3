"""A network's graph and parameters, by name."""

import html
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from skbn._arrays import Floats
from skbn._files import interchange
from skbn._files.disk import FilePath
from skbn._inference.layout import Layout
from skbn._model.dag import check_dag
from skbn._model.edges import edge_effects
from skbn._model.graph_block import GraphBlock
from skbn._model.tables import States, as_frame, checked, labels, unlabel
from skbn._table import Codec, Variable
from skbn._table.cells import plain, some
from skbn._table.matching import unknown_node

if TYPE_CHECKING:
    import networkx as nx

_SHOWN_NODES = 12


class LabelledNetwork:
    """What ``BayesianNetwork`` is, without its queries."""

    block: GraphBlock
    variables: tuple[Variable, ...]  # in the order of the block's node numbers
    nodes: tuple[Hashable, ...]

    def __init__(
        self,
        edges: nx.DiGraph | Iterable[tuple[Hashable, Hashable]],
        tables: Mapping[Any, Any],
        continuous: Collection[Hashable] = (),
    ) -> None:
        frames = {node: as_frame(node, table) for node, table in tables.items()}
        parents: dict[Hashable, list[Hashable]] = {node: [] for node in frames}
        pairs = list(map(tuple, getattr(edges, "edges", edges)))
        if any(len(pair) != 2 for pair in pairs):
            raise ValueError("edges must be a networkx DiGraph or a list of (parent, child) pairs.")
        named = [
            *getattr(edges, "nodes", ()),
            *(node for pair in pairs for node in pair),
            *continuous,
        ]
        if absent := [node for node in dict.fromkeys(named) if node not in frames]:
            raise ValueError(f"There is no table for {some(absent)}.")
        for parent, child in dict.fromkeys(pairs):
            parents[child].append(parent)
        states = {
            node: None if node in continuous else [plain(state) for state in frame.columns]
            for node, frame in frames.items()
        }
        check_dag(parents, states)
        arrays = {node: unlabel(node, frames[node], parents[node], states) for node in frames}
        self.__dict__.update(self.from_arrays(states, parents, arrays).__dict__)

    @classmethod
    def from_arrays(
        cls, states: States, parents: Mapping[Any, Sequence[Hashable]], tables: Mapping[Any, Any]
    ) -> Self:
        """A network from unlabelled tables, each laid out as ``table`` returns it.

        Each argument is keyed by node. The states of a continuous node are None.
        """
        if not states:
            raise ValueError("A network needs at least one node.")
        if absent := [node for node in states if node not in tables]:
            raise ValueError(f"There is no table for {some(absent)}.")
        check_dag(parents, states)
        variables = [
            Variable(node, None if own is None else tuple(own)) for node, own in states.items()
        ]
        variables.sort(key=lambda variable: variable.states is None)
        number = {variable.name: node for node, variable in enumerate(variables)}
        layout = Layout(
            tuple(len(variable.states) for variable in variables if variable.states),
            tuple(tuple(number[parent] for parent in parents.get(name, ())) for name in number),
        )
        flat: tuple[list[Floats], list[Floats]] = [np.empty(0)], [np.empty(0)]
        for name, node in number.items():
            shape, is_continuous = (
                (layout.n_configurations(node), layout.width(node)),
                states[name] is None,
            )
            flat[is_continuous].append(checked(name, tables[name], shape, is_continuous).ravel())
        block = GraphBlock(
            layout, np.concatenate(flat[0]), np.concatenate(flat[1]), np.zeros(layout.n_continuous)
        )
        return cls.from_block(block, variables, tuple(states))

    @classmethod
    def from_block(
        cls,
        block: GraphBlock,
        variables: Sequence[Variable],
        nodes: Sequence[Hashable] | None = None,
    ) -> Self:
        network = cls.__new__(cls)
        network.block, network.variables = block, tuple(variables)
        network.nodes = tuple(network._numbers if nodes is None else nodes)
        layout, codec = block.layout, network._codec
        if (
            (*codec.categorical, *codec.continuous) != network.variables
            or codec.cardinalities != layout.cardinalities
            or len(variables) != len(layout.parents)
        ):
            raise ValueError("The nodes of a network do not fit its graph.")
        return network

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_block, (self.block, self.variables, self.nodes)

    @cached_property
    def _numbers(self) -> dict[Hashable, int]:
        return {variable.name: node for node, variable in enumerate(self.variables)}

    @cached_property
    def _codec(self) -> Codec:
        numbers = [self._number(name) for name in self.nodes]
        variables = tuple(self.variables[number] for number in numbers)
        return Codec(variables, sequence=tuple(np.argsort(numbers).tolist()))

    def _number(self, node: Hashable) -> int:
        if not pd.api.types.is_hashable(node) or node not in self._numbers:
            raise unknown_node(node, self.nodes)
        return self._numbers[node]

    @property
    def states(self) -> dict[Hashable, tuple[Any, ...] | None]:
        """Each node's states in order, or None for a continuous node."""
        return {variable.name: variable.states for variable in self._codec.variables}

    @property
    def parents(self) -> dict[Hashable, tuple[Hashable, ...]]:
        """Each node's parents."""
        return {node: self._parents(node) for node in self.nodes}

    @property
    def graph(self) -> nx.DiGraph:
        """The graph, as a new networkx DiGraph."""
        import networkx as nx

        graph = nx.DiGraph()
        graph.add_nodes_from(self.nodes)
        graph.add_edges_from(
            (parent, node) for node in self.nodes for parent in self._parents(node)
        )
        return graph

    def edges(self) -> pd.DataFrame:
        """Every edge, the strongest first: ``source``, ``target``, ``sign`` and ``strength``.

        The strength runs from 0 to 1, and says how much the source tells of the target beyond its
        other parents. Between continuous nodes it is the size of their partial correlation. The
        sign is 1 where they rise together and -1 where one falls. Of two states that are not
        numbers the second counts as higher, and with more such states the sign is 0.
        """
        names = [variable.name for variable in self.variables]
        effects = sorted(edge_effects(self.block, self.variables), key=lambda edge: -edge[3])
        edges = [(names[parent], names[child], *effect) for parent, child, *effect in effects]
        frame = pd.DataFrame(edges, columns=["source", "target", "sign", "strength"])
        return frame.astype({"sign": int, "strength": float})

    def table(self, node: Hashable) -> pd.DataFrame:
        """A copy of a node's parameters, with a row for each combination of categorical parents.

        A categorical node has a column for each state. A continuous one has the columns
        ``"intercept"``, a slope for each continuous parent, and ``"variance"``.
        """
        parents = self._parents(node)
        states = {name: self.variables[self._number(name)].states for name in (node, *parents)}
        return pd.DataFrame(self._parameters(node).copy(), *labels(node, parents, states))

    def write(self, path: FilePath, rename: bool = False) -> interchange.Renaming:
        """Write a categorical network as BIF or XMLBIF, by the suffix; ``.gz`` compresses it.

        Names that other tools could not read are an error, unless ``rename`` is set.

        Returns
        -------
        dict
            What was renamed: ``{"nodes": {old: new}, "states": {node: {old: new}}}``.
        """
        tables = {node: self._parameters(node) for node in self.nodes}
        return interchange.write(
            path, interchange.NetworkData(self.states, self.parents, tables), rename
        )

    def _parents(self, node: Hashable) -> tuple[Hashable, ...]:
        numbers = self.block.layout.parents[self._number(node)]
        return tuple(self.variables[parent].name for parent in numbers)

    def _parameters(self, node: Hashable) -> Floats:
        number, layout = self._number(node), self.block.layout
        if number < layout.n_categorical:
            return layout.table(self.block.probabilities, number)
        return layout.regression(self.block.regressions, number)

    def __repr__(self) -> str:
        layout = self.block.layout
        kinds = f" ({layout.n_continuous:,} continuous)" if layout.n_continuous else ""
        edges = sum(map(len, layout.parents))
        return f"<{type(self).__name__}: {len(self.nodes):,} nodes{kinds}, {edges:,} edges>"

    def _repr_html_(self) -> str:
        shown = self._codec.variables[:_SHOWN_NODES]
        summary = pd.DataFrame(
            {
                "node": [str(variable.name) for variable in shown],
                "states": [some(each.states) if each.states else "continuous" for each in shown],
                "parents": [some(self._parents(variable.name)) for variable in shown],
            }
        )
        more = len(self.nodes) - len(shown)
        # The class keeps a notebook from reading dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(repr(self)[1:-1])}</p>'
            f"{summary.to_html(index=False, justify='left')}"
            f"{f'<p>and {more:,} more nodes</p>' if more else ''}</div>"
        )
