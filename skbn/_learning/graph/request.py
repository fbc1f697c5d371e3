"""The parameters by which users ask for a graph, and the checks that need no table."""

from collections.abc import Hashable, Iterable, Mapping, Set
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from skbn._model.network import BayesianNetwork

LEARNED = ("auto", "naive", "tree", "search")
CRITERIA = ("bic", "bdeu")
_CONSTRAINTS = ("max_parents", "required_edges", "forbidden_edges", "edge_prior")

type NamedEdge = tuple[Hashable, Hashable]


@dataclass(frozen=True)
class Request:
    """An estimator's parameters of these names, as the user set them."""

    structure: Any
    hidden: Any = None
    target: Hashable = None
    max_parents: int | None = None
    required_edges: Any = None
    forbidden_edges: Any = None
    edge_prior: Any = None
    criterion: str = "bic"

    def __post_init__(self) -> None:
        if self.is_learned and self.structure not in LEARNED:
            raise ValueError(
                f"structure must be a graph or one of {LEARNED}, not {self.structure!r}."
            )
        if self.criterion not in CRITERIA:
            raise ValueError(f"criterion must be one of {CRITERIA}, not {self.criterion!r}.")
        if self.max_parents is not None and not is_count(self.max_parents, least=0):
            raise ValueError(
                f"max_parents must be None or an integer of at least 0, not {self.max_parents!r}."
            )
        if not isinstance(self.hidden, Mapping | None):
            raise ValueError(f"hidden must be a dict {{name: states}}, not {self.hidden!r}.")
        if self.is_learned and (self.hidden or self.target is not None):
            raise ValueError(
                f"hidden and target name nodes of a given graph, but structure={self.structure!r} "
                "is learned. Pass a graph as the structure, or leave them out."
            )

    @property
    def is_learned(self) -> bool:
        return isinstance(self.structure, str)

    @property
    def constraints(self) -> list[str]:
        """The names of those that are set."""
        return [name for name in _CONSTRAINTS if getattr(self, name) is not None]

    def check_auto(self) -> None:
        """Refuse constraints where ``"auto"`` stands for a model that cannot obey them."""
        if names := self.constraints:
            raise ValueError(
                f'structure="auto" cannot obey {names[0]}. Pass structure="search" or "tree".'
            )

    def declared_states(self) -> dict[Hashable, tuple[Any, ...] | None]:
        """The states of the nodes of any networks given as the structure."""
        given = self.structure.values() if is_per_class(self.structure) else [self.structure]
        networks = [each for each in given if isinstance(each, BayesianNetwork)]
        return {name: states for network in networks for name, states in network.states.items()}


def learns_online(structure: Any) -> bool:
    """Whether the graph is known before any row is seen."""
    return not isinstance(structure, str) or structure == "naive"


def is_per_class(structure: Any) -> bool:
    """Whether this is ``{label: graph}``. A networkx graph's ``edges`` are a mapping and a set."""
    return isinstance(structure, Mapping) and not isinstance(structure, Set)


def is_count(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def read_graph(graph: Any, parameter: str) -> tuple[list[Hashable], list[NamedEdge]]:
    """The nodes that are listed on their own, and the distinct edges, of any form of graph."""
    if graph is None:
        return [], []
    if isinstance(graph, BayesianNetwork):
        parents = graph.parents
        return list(parents), [(parent, child) for child in parents for parent in parents[child]]
    if hasattr(graph, "is_directed"):  # networkx, without the time that importing it takes
        if not graph.is_directed():
            raise ValueError(f"{parameter} is an undirected graph. Pass a networkx.DiGraph.")
        pairs = [(parent, child) for child in graph for parent in graph.predecessors(child)]
        return list(graph), pairs
    if isinstance(graph, str) or not isinstance(graph, Iterable) or iter(graph) is graph:
        raise ValueError(
            f"{parameter} must be a networkx.DiGraph or a list of (parent, child) pairs, "
            f"not {type(graph).__name__}."
        )
    edges = list(dict.fromkeys(_as_edge(edge, parameter) for edge in graph))
    return [], sorted(edges, key=repr) if isinstance(graph, set | frozenset) else edges


def _as_edge(edge: Any, parameter: str) -> NamedEdge:
    ends = tuple(edge) if isinstance(edge, Iterable) and not isinstance(edge, str) else ()
    if len(ends) != 2 or not all(isinstance(end, Hashable) for end in ends):
        raise ValueError(f"{parameter} must list (parent, child) pairs, but it holds {edge!r}.")
    return ends[0], ends[1]
