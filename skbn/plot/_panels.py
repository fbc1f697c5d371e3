"""What a picture of networks shows: each panel's nodes and edges, and how its nodes look."""

import itertools
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from skbn._estimators.checks import check_count
from skbn._model.network import BayesianNetwork
from skbn.plot._style import INK, VERMILION

MAX_NODES = 300

_SUBGROUP_COLOURS = ("#f5c766", "#8fd3bd", "#e9b3d1", "#a6d8f5", "#f6ef8e", "#f2aa7e", "#c5b8e8")
_EDGE_COLUMNS = ["source", "target", "sign", "strength"]


class Look(NamedTuple):
    meaning: str = ""
    face: str = "#f1f3f5"
    border: str = "#6b7680"
    text: str = INK
    line: str = "-"
    width: float = 0.5

    def patch_style(self, scale: float) -> dict[str, Any]:
        return {"fc": self.face, "ec": self.border, "ls": self.line, "lw": self.width * scale}


_OBSERVED = Look("observed", "#2f4858", "#2f4858", "white")
_PRUNED = Look("pruned", "white", "#b5b5b5", "#707070", "--")
_ELSEWHERE = Look("", "white", "#d0d4d8", "#80868c")


class Panel(NamedTuple):
    title: str
    looks: dict[Hashable, Look]  # of the nodes that it has
    edges: pd.DataFrame  # those to draw, the strongest first
    n_edges: int  # with those that are left out


def panels_of(
    graphs: list[tuple[str, Any]],
    evidence: Mapping[Hashable, Any] | None,
    nodes: Iterable[Hashable] | None,
    max_edges: int | None,
) -> tuple[list[Panel], list[Hashable]]:
    """The panels, and the nodes of all, in an order that does not vary between runs."""
    titles, networks = zip(*graphs, strict=True)
    tables = list(map(_edges, networks))
    own = [each.nodes if isinstance(each, BayesianNetwork) else _ends([each]) for each in networks]
    known = dict.fromkeys(itertools.chain(*own))
    chosen = known if nodes is None else dict.fromkeys(nodes)
    if unknown := [node for node in chosen if node not in known]:
        raise ValueError(f"nodes names {unknown[0]!r}, which is not in the network.")
    tables = [each[each[_EDGE_COLUMNS[:2]].map(chosen.__contains__).all(axis=1)] for each in tables]
    limit = (
        None if max_edges is None or evidence is not None else check_count("max_edges", max_edges)
    )
    drawn = [table.iloc[:limit] for table in tables]
    if sum(map(len, drawn)) < sum(map(len, tables)):  # a listed node would seem to have no edge
        chosen = _ends(drawn)
    if not known:
        raise ValueError("The frame has no edge to draw.")
    if not 0 < len(chosen) <= MAX_NODES:
        raise ValueError(
            f"A picture holds 1 to {MAX_NODES} nodes, not {len(chosen):,}. Choose some with nodes=."
        )

    panels, linked = [], _ends(drawn)
    for title, network, edges, table in zip(titles, networks, drawn, tables, strict=True):
        here = _ends([edges])
        looks = {node: _ELSEWHERE if linked and node not in here else Look() for node in chosen}
        if evidence is not None:
            looks = {n: look for n, look in _looks(network, dict(evidence)).items() if n in chosen}
        panels.append(Panel(title, looks, edges, len(table)))
    return panels, list(chosen)


def _edges(network: Any) -> pd.DataFrame:
    if isinstance(network, BayesianNetwork):
        return network.edges()
    if not (isinstance(network, pd.DataFrame) and set(_EDGE_COLUMNS) <= set(network.columns)):
        raise TypeError(
            f"Pass a BayesianNetwork or edge_confidence's frame, not a {type(network).__name__}."
        )
    if any(network[key].nunique() > 1 for key in ("class", "cluster") if key in network):
        raise ValueError("These are the edges of several networks. Pass them to plot_networks.")
    keys = [key for key in ("confidence", "strength") if key in network]
    return network.sort_values(keys, ascending=False)


def _ends(tables: list[pd.DataFrame]) -> dict[Hashable, None]:
    pairs = (zip(table["source"], table["target"], strict=True) for table in tables)
    return dict.fromkeys(node for pair in itertools.chain(*pairs) for node in pair)


def _looks(network: Any, evidence: dict[Hashable, Any]) -> dict[Hashable, Look]:
    if not isinstance(network, BayesianNetwork):
        raise TypeError("evidence needs a BayesianNetwork, not a frame of edges.")
    plan = network.plan(evidence)
    looks = dict.fromkeys(plan.observed, _OBSERVED) | dict.fromkeys(plan.pruned, _PRUNED)
    for subgroup, colour in zip(plan.subgroups, itertools.cycle(_SUBGROUP_COLOURS)):
        exact = Look("subgroups, by colour", colour, "#555555")
        sampled = Look("sampled", colour, VERMILION, width=1.5)
        looks |= dict.fromkeys(subgroup.nodes, exact if subgroup.exact else sampled)
    return looks
