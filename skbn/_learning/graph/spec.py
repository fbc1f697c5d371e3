"""From the names in a user's request to numbered nodes."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from skbn._arrays import Floats
from skbn._inference.layout import Layout
from skbn._learning.graph.constraints import Constraints, Edge, edges_of, layout_of
from skbn._learning.graph.links import odds_of_links
from skbn._learning.graph.request import LEARNED, Request, is_count, is_per_class, read_graph
from skbn._learning.graph.reversal import with_categories_first
from skbn._model.dag import check_dag
from skbn._model.network import BayesianNetwork
from skbn._table import Codec, Variable
from skbn._table.cells import some
from skbn._table.limits import check_state_count
from skbn._table.matching import nearest_name
from skbn._warnings import warn


@dataclass(frozen=True)
class Given:
    """A known graph, with the parameters that start EM for some of its nodes."""

    layout: Layout
    start: dict[int, Floats]


@dataclass(frozen=True)
class Spec:
    """What to learn.

    Attributes
    ----------
    variables : tuple of Variable
        Every node, by number. The target follows the categorical columns.
    structure : "auto", "tree", "search", or tuple of Given
        One graph for all groups, or one for each.
    hidden : tuple of int
    has_target : bool
    constraints : Constraints
    """

    variables: tuple[Variable, ...]
    structure: str | tuple[Given, ...]
    hidden: tuple[int, ...]
    has_target: bool
    constraints: Constraints


def specify(request: Request, codec: Codec, classes: Sequence[Any] | None = None) -> Spec:
    """Check a request against a table's columns, and a classifier's classes, and number it."""
    nodes = _Nodes(request, codec, classes)
    constraints = nodes.constraints(request)
    structure = request.structure
    if request.is_learned and structure != "naive":
        _check_required(nodes, constraints, tree=structure == "tree")
    else:
        graphs = [None] if request.is_learned else _graphs(request, classes)
        structure = tuple(nodes.given(graph) for graph in graphs)
        for graph in graphs:
            _check_obeyed(nodes, nodes.edges(graph, "structure"), constraints)
    hidden = tuple(nodes.numbers[name] for name in request.hidden or ())
    return Spec(nodes.variables, structure, hidden, request.target is not None, constraints)


def _graphs(request: Request, classes: Sequence[Any] | None) -> list[Any]:
    structure = request.structure
    if structure is None:
        raise ValueError(f"structure must be a graph or one of {LEARNED}, not None.")
    if not is_per_class(structure):
        return [structure]
    if classes is None or request.target is not None:
        raise ValueError(
            "A dict as the structure means {label: graph}, for a classifier without a target. "
            "Pass one graph: a networkx.DiGraph or a list of (parent, child) pairs."
        )
    lacking = [label for label in classes if label not in structure]
    if lacking:
        raise ValueError(
            f"structure has no graph for the class {lacking[0]!r}; its keys are "
            f"{list(structure)[:10]}. Give every class a graph; [] is one without edges."
        )
    return [structure[label] for label in classes]


class _Nodes:
    def __init__(self, request: Request, codec: Codec, classes: Sequence[Any] | None) -> None:
        self.columns = codec.names
        declared = request.declared_states() if request.hidden else {}
        added = [_hidden(name, kind, declared) for name, kind in (request.hidden or {}).items()]
        if request.target is not None:
            added.insert(0, Variable(request.target, tuple(() if classes is None else classes)))
        categorical = [*codec.categorical, *(each for each in added if each.states is not None)]
        continuous = [*codec.continuous, *(each for each in added if each.states is None)]
        self.variables = (*categorical, *continuous)
        self.cardinalities = tuple(len(variable.states or ()) for variable in categorical)
        self.names = [variable.name for variable in self.variables]
        self.numbers = {name: number for number, name in enumerate(self.names)}
        self.target = request.target
        if len(self.numbers) < len(self.names):
            raise ValueError(
                f"{Counter(self.names).most_common(1)[0][0]!r} is more than one of a column of X, "
                "a hidden node and the target. Drop the column from X, or rename the node."
            )

    def number(self, name: Hashable, parameter: str) -> int:
        if name in self.numbers:
            return self.numbers[name]
        problem = f"The node {name!r} in {parameter} is neither a column of X nor hidden."
        if self.columns != tuple(range(len(self.columns))):
            raise ValueError(
                f"{problem} The nearest column is {nearest_name(name, self.columns)!r}. For a node "
                "without a column, use hidden= or, for a classifier's label, target=."
            )
        raise ValueError(
            f"{problem} X has no column names, so its nodes are the positions 0 to "
            f"{len(self.columns) - 1}. Pass a DataFrame; in a pipeline, call "
            'set_output(transform="pandas") on it.'
        )

    def edges(self, graph: Any, parameter: str) -> list[Edge]:
        nodes, edges = read_graph(graph, parameter)
        for name in nodes:
            self.number(name, parameter)
        return [(self.number(one, parameter), self.number(two, parameter)) for one, two in edges]

    def layout(self, edges: Sequence[Edge]) -> Layout:
        parents: dict[Hashable, list[Hashable]] = {name: [] for name in self.names}
        for parent, child in edges:
            parents[self.names[child]].append(self.names[parent])
        check_dag(parents, {variable.name: variable.states for variable in self.variables})
        return layout_of(edges, self.cardinalities, len(self.names))

    def given(self, graph: Any) -> Given:
        edges = self.edges(graph, "structure")
        if self.target is not None and not any(self.numbers[self.target] in edge for edge in edges):
            raise ValueError(
                f"No edge of the structure touches the target {self.target!r}, so no column could "
                "say anything about it. Add such edges, or leave target out."
            )
        start = {}
        if isinstance(graph, BayesianNetwork):
            for node, variable in enumerate(graph.variables):
                start[self.numbers[variable.name]] = self._parameters(graph, node)
        return Given(self.layout(with_categories_first(edges, len(self.cardinalities))), start)

    def _parameters(self, network: BayesianNetwork, node: int) -> Floats:
        """A node's table or regressions, with states in the order of the table's columns."""
        block, layout = network.block, network.block.layout
        parents = layout.categorical_parents(node)
        orders = [self._order(network.variables[member]) for member in [*parents, node]]
        shape = [*(layout.cardinalities[parent] for parent in parents), layout.width(node)]
        if node >= layout.n_categorical:
            lines = layout.regression(block.regressions, node).reshape(shape)
            return lines[np.ix_(*orders[:-1], range(shape[-1]))].reshape(-1, shape[-1])
        # No row may be impossible at the start, or EM would never learn from it.
        lines = layout.table(block.probabilities, node).reshape(shape)[np.ix_(*orders)] + 1e-12
        return np.asarray(lines / lines.sum(axis=-1, keepdims=True)).reshape(-1, len(orders[-1]))

    def _order(self, theirs: Variable) -> list[int]:
        ours = self.variables[self.numbers[theirs.name]]
        codes = [code for state in ours.states or () if (code := theirs.find(state)) is not None]
        if (ours.states is None) != (theirs.states is None) or len(codes) < len(ours.states or ()):
            raise ValueError(
                f"The node {ours.name!r} is {theirs.states or 'continuous'} in the network that is "
                f"the structure, but {ours.states or 'continuous'} here. Make them agree, or pass "
                "network.graph to use its edges alone."
            )
        return codes

    def constraints(self, request: Request) -> Constraints:
        prior = self._odds(request.edge_prior)
        log_priors = dict(
            zip(self.edges(list(prior), "edge_prior"), map(_log_odds, prior.items()), strict=True)
        )
        for edge in self.edges(request.forbidden_edges, "forbidden_edges"):
            log_priors[edge] = -math.inf
        log_priors = {edge: value for edge, value in log_priors.items() if edge[0] != edge[1]}
        required = tuple(self.edges(request.required_edges, "required_edges"))
        return Constraints(request.max_parents, required, log_priors, request.criterion)

    def _odds(self, prior: Any) -> Mapping[Any, Any]:
        if prior is None:
            return {}
        if not isinstance(prior, Mapping) or isinstance(prior, Set):  # a graph's edges are both
            return odds_of_links(prior, self.numbers)
        edges = read_graph(list(prior), "edge_prior")[1]
        known = {edge: prior[edge] for edge in edges if set(edge) <= self.numbers.keys()}
        if known and len(known) < len(edges):
            unknown = [name for edge in edges for name in edge if name not in self.numbers]
            warn(f"edge_prior names {some(list(dict.fromkeys(unknown)))}, which X lacks.")
        return known or prior

    def show(self, edge: Edge) -> str:
        return f"{self.names[edge[0]]!r} -> {self.names[edge[1]]!r}"


def _hidden(name: Hashable, kind: Any, declared: Mapping[Hashable, Any]) -> Variable:
    if kind == "continuous":
        return Variable(name, None)
    if not is_count(kind, least=1):
        raise ValueError(
            f'hidden[{name!r}] must be a number of states or "continuous", not {kind!r}.'
        )
    check_state_count(name, kind)
    states = declared.get(name) or ()
    return Variable(name, tuple(states if len(states) == kind else range(kind)))


def _log_odds(item: tuple[Any, Any]) -> float:
    edge, odds = item
    if not isinstance(odds, Real) or not 0 <= float(odds) < math.inf:
        raise ValueError(f"edge_prior[{edge!r}] must be a finite number from 0 up, not {odds!r}.")
    return math.log(odds) if odds else -math.inf


def _check_required(nodes: _Nodes, constraints: Constraints, tree: bool) -> None:
    """Refuse required edges that no graph of the kind asked for could have."""
    if not constraints.required:
        return
    layout = nodes.layout(constraints.required)
    _check_obeyed(nodes, edges_of(layout), constraints)
    for name, parents in zip(nodes.names, layout.parents, strict=True):
        if tree and len(parents) > 1:
            raise ValueError(
                f"required_edges gives {name!r} {len(parents)} parents, and a tree allows one. "
                'Pass structure="search".'
            )


def _check_obeyed(nodes: _Nodes, graph: Sequence[Edge], constraints: Constraints) -> None:
    edges = dict.fromkeys(graph)
    for edge in constraints.required:
        if edge not in edges:
            raise ValueError(
                f"The structure lacks the required edge {nodes.show(edge)}. Add it, or pass "
                'structure="search" to learn a graph around it.'
            )
    for edge in edges:
        if constraints.log_priors.get(edge) == -math.inf:
            raise ValueError(
                f"The edge {nodes.show(edge)} is both asked for and forbidden. Drop one of the two."
            )
    for child, count in Counter(child for _, child in edges).items():
        if constraints.max_parents is not None and count > constraints.max_parents:
            raise ValueError(
                f"{nodes.names[child]!r} is given {count} parent(s), but max_parents="
                f"{constraints.max_parents}. Raise it, or drop edges."
            )
