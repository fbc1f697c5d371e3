"""Pictures of networks."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Patch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from skbn._model.network import BayesianNetwork
from skbn.plot._panels import Panel, panels_of
from skbn.plot._placement import Placement, place
from skbn.plot._style import BLUE, GREY, LITERAL, VERMILION, label_of

# In points. Journals give a column 89 mm, and ask for letters of 5 to 7 points.
_COLUMN = 250.0
_FONT_SIZE = 7.0
_BOX_HEIGHT, _BOX_PADDING = 11.0, 5.0
_TITLE, _LEGEND_LINE = 16.0, 11.0
_ROUNDED = "round,pad=0,rounding_size=2.5"
_SIGNS = {1: (VERMILION, "positive"), -1: (BLUE, "negative"), 0: (GREY, "no sign")}
_SURE_DIRECTION = 0.8  # of the refits that hold an edge, for it to get an arrowhead


def plot_network(
    network: BayesianNetwork | pd.DataFrame,
    *,
    evidence: Mapping[Hashable, Any] | None = None,
    nodes: Iterable[Hashable] | None = None,
    max_edges: int | None = 25,
    ax: Axes | None = None,
) -> Axes:
    """Draw a graph to fit a journal's column. Colour is an edge's sign, and width its strength.

    Parameters
    ----------
    network : BayesianNetwork or DataFrame
        For a frame from ``edge_confidence``, width is the confidence, and an edge has an arrowhead
        only if four refits in five agree on its direction.
    evidence : mapping or Series, optional
        One row. Its observed nodes, its pruned nodes and each subgroup get their own colour.
    nodes : iterable, optional
        Draw only these nodes, and the edges among them. A picture holds at most 300.
    max_edges : int or None, default=25
        Of more edges, only the strongest are drawn, with their nodes. ``evidence`` draws all.
    ax : Axes, optional
        The picture is scaled to fit it. By default, a new figure is sized to fit the picture.

    Examples
    --------
    >>> from skbn.datasets import make_network
    >>> ax = plot_network(make_network(20, random_state=0), evidence={"x3": 1, "x7": 0})
    """
    panels, shown = panels_of([("", network)], evidence, nodes, max_edges)
    return _plot(panels, shown, None if ax is None else [ax])[0]


def plot_networks(
    networks: Mapping[Hashable, Any] | Sequence[Any] | pd.DataFrame,
    *,
    evidence: Mapping[Hashable, Any] | None = None,
    nodes: Iterable[Hashable] | None = None,
    max_edges: int | None = 25,
    ax: Sequence[Axes] | None = None,
) -> list[Axes]:
    """Draw networks side by side, with each node in the same place in all of them.

    Parameters
    ----------
    networks : mapping of title to network, sequence or DataFrame
        Such as an estimator's ``networks_``, or the frame that ``edge_confidence`` gives for it.
    evidence, nodes, max_edges
        As in ``plot_network``, for each network.
    ax : sequence of Axes, optional
        One for each network.

    Examples
    --------
    >>> from skbn.datasets import make_network
    >>> axes = plot_networks({"first": make_network(9), "second": make_network(9)})
    """
    if isinstance(networks, pd.DataFrame):
        key = next((key for key in ("class", "cluster") if key in networks), None)
        networks = dict(list(networks.groupby(key, observed=False))) if key else {"": networks}
    titled = networks if isinstance(networks, Mapping) else dict(enumerate(networks))
    axes = None if ax is None else list(np.ravel(np.array(ax, object)))
    if not titled:
        raise ValueError("There is no network to draw.")
    if axes is not None and len(axes) != len(titled):
        raise ValueError(f"ax needs one Axes for each of {len(titled)} networks, not {len(axes)}.")
    graphs = [(label_of(title), network) for title, network in titled.items()]
    return _plot(*panels_of(graphs, evidence, nodes, max_edges), axes)


def _plot(panels: list[Panel], nodes: list[Hashable], axes: list[Axes] | None) -> list[Axes]:
    union = nx.Graph()
    union.add_nodes_from(nodes)
    for panel in panels:
        union.add_edges_from(zip(panel.edges["source"], panel.edges["target"], strict=True))
    placement = place(union, np.array([_box_size(label_of(node)) for node in nodes]), _COLUMN)
    width, height = placement.extent
    top = _TITLE if any(panel.title for panel in panels) else 0
    bottom = height + _LEGEND_LINE * max(math.ceil(len(_key(panel)) / 3) + 1.5 for panel in panels)
    axes = axes or _new_axes(len(panels), width, top + bottom)
    for ax, panel in zip(axes, panels, strict=True):
        scale = _frame(ax, (0, width), (bottom, -top))
        _draw_nodes(ax, panel, placement, scale)
        _draw_edges(ax, panel.edges, placement, scale)
        if panel.title:
            size = 1.25 * _FONT_SIZE * scale
            ax.text(
                width / 2, -top / 3, panel.title, size=size, weight="bold", ha="center", **LITERAL
            )
        if key := _key(panel, scale):
            _draw_legend(ax, panel, key, scale)
    return axes


def _box_size(label: str) -> tuple[float, float]:
    font = FontProperties(size=_FONT_SIZE)
    width, _, _ = text_to_path.get_text_width_height_descent(label, font, ismath=False)
    return max(1.05 * width + _BOX_PADDING, _BOX_HEIGHT), _BOX_HEIGHT


def _new_axes(count: int, width: float, height: float) -> list[Axes]:
    """Two panels fill the width of a page."""
    n_columns, gap = min(count, max(2, math.isqrt(count))), 0.05
    n_rows = math.ceil(count / n_columns)
    inches = (n_columns * (1 + gap) - gap) * width / 72, n_rows * height / 72
    figure = plt.figure(figsize=inches, layout="none")
    grid = figure.add_gridspec(n_rows, n_columns, left=0, right=1, bottom=0, top=1)
    grid.update(wspace=gap, hspace=0)
    return [figure.add_subplot(grid[i]) for i in range(count)]


def _frame(ax: Axes, xlim: tuple[float, float], ylim: tuple[float, float]) -> float:
    """Fit the picture to the axes, and say how many points of the page one of its units takes."""
    ax.set(xlim=xlim, ylim=ylim, aspect="equal")
    ax.set_axis_off()
    ax.apply_aspect()
    return float(ax.bbox.width / ax.figure.dpi * 72 / (xlim[1] - xlim[0]))


def _draw_nodes(ax: Axes, panel: Panel, placement: Placement, scale: float) -> None:
    font = {"size": _FONT_SIZE * scale, "ha": "center", "va": "center_baseline", **LITERAL}
    for node, number in placement.index.items():
        if look := panel.looks.get(node):
            centre, size = placement.centres[number], placement.sizes[number]
            corner, style = tuple(centre - size / 2), look.patch_style(scale)
            ax.add_patch(FancyBboxPatch(corner, size[0], size[1], _ROUNDED, zorder=2, **style))
            ax.text(centre[0], centre[1], label_of(node), c=look.text, **font)


def _measure(edges: pd.DataFrame) -> str:
    return "confidence" if "confidence" in edges else "strength"


def _line_width(amount: float) -> float:
    return 0.3 + 2 * amount


def _draw_edges(ax: Axes, edges: pd.DataFrame, placement: Placement, scale: float) -> None:
    for edge in edges.iloc[::-1].to_dict("records"):  # the strongest lie on top
        points = placement.route(edge["source"], edge["target"])
        width = _line_width(edge[_measure(edges)])
        has_head = edge.get("direction", 1) >= _SURE_DIRECTION
        arrow = FancyArrowPatch(
            path=Path(points, [Path.MOVETO] + [Path.CURVE4] * (len(points) - 1)),
            arrowstyle="-|>" if has_head else "-",
            mutation_scale=(6 + width) * scale,
            color=_SIGNS[edge["sign"]][0],
            linewidth=width * scale,
            capstyle="butt",
            joinstyle="miter",
        )
        ax.add_artist(arrow)


def _key(panel: Panel, scale: float = 1.0) -> list[Artist]:
    """What the legend explains: signs, widths, and the looks of nodes."""
    signs, measure = set(panel.edges["sign"]), _measure(panel.edges)
    lines = [(name, colour, 0.5) for sign, (colour, name) in _SIGNS.items() if sign in signs]
    lines += [(f"{measure} {amount}", GREY, amount) for amount in (0.2, 1) if signs]
    looks = {look.meaning: look for look in panel.looks.values() if look.meaning}
    return [
        *(Line2D([], [], lw=_line_width(x) * scale, c=c, label=name) for name, c, x in lines),
        *(Patch(label=name, **look.patch_style(scale)) for name, look in looks.items()),
    ]


def _draw_legend(ax: Axes, panel: Panel, key: list[Artist], scale: float) -> None:
    size, n_drawn = 0.9 * _FONT_SIZE * scale, len(panel.edges)
    ax.legend(
        handles=key,
        title=f"The first {n_drawn} of {panel.n_edges} edges" if n_drawn < panel.n_edges else None,
        loc="lower center",
        ncols=math.ceil(len(key) / math.ceil(len(key) / 3)),
        fontsize=size,
        title_fontsize=size,
        frameon=False,
        borderaxespad=0,
        columnspacing=1.2,
        handlelength=1.5,
    )
