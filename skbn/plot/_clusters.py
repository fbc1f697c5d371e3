"""A heat map of clusters."""

from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch

from skbn._warnings import each_warning_once
from skbn.plot._style import BLUE, INK, LITERAL, VERMILION, label_of

if TYPE_CHECKING:
    from skbn import BNMixture

_MARKERS = 40  # in all, by default
_REACH = 2.5  # standard deviations, at which the colours end
_GAP_COLOUR = "#606060"
_COLOURS = LinearSegmentedColormap.from_list("cells", [BLUE, "white", VERMILION])
_LINE_HEIGHT, _MARGINS = 0.12, 1.0  # inches


def plot_clusters(
    mixture: BNMixture, X: Any, *, n_markers: int | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the columns that mark the clusters, for the rows of X sorted by cluster. Gaps are grey.

    A continuous column is drawn in standard deviations from its mean. A categorical one is red
    where it has the state in its label: the marking one or, of just two, the rarer.

    Parameters
    ----------
    mixture : BNMixture
    X : table of shape (n_rows, n_features)
    n_markers : int, optional
        For each cluster, as in ``BNMixture.markers``. By default there are about 40 in all.
    ax : Axes, optional

    Examples
    --------
    >>> from skbn import BNMixture
    >>> X = [[0, 0.1], [0, None], [1, 2.2], [None, 2.4]] * 5
    >>> ax = plot_clusters(BNMixture(random_state=0).fit(X), X)
    """
    with each_warning_once():
        chances = mixture.predict_proba(X)
        count = max(round(_MARKERS / chances.shape[1]), 1) if n_markers is None else n_markers
        markers = mixture.markers(X, count).drop_duplicates("column")
        cells = mixture._state.codec.decode(mixture._rows(X))
    if markers.empty:
        raise ValueError("No column marks a cluster: the rows of X are all in one.")
    clusters = chances.argmax(axis=1)
    order = np.lexsort((-chances.max(axis=1), clusters))
    pairs = zip(markers["column"], markers["state"], strict=True)
    labels, lines = zip(*(_line(cells[name], state) for name, state in pairs), strict=True)

    if ax is None:
        height = _MARGINS + _LINE_HEIGHT * max(len(lines), 8)
        _, ax = plt.subplots(figsize=(7.1, height), layout="constrained")
    image = ax.imshow(
        np.array(lines)[:, order],
        _COLOURS.with_extremes(bad=_GAP_COLOUR),
        vmin=-_REACH,
        vmax=_REACH,
        aspect="auto",
        interpolation="nearest",  # blending would turn gaps into values
    )
    shown, starts, sizes = np.unique(clusters[order], return_index=True, return_counts=True)
    ax.vlines(starts[1:] - 0.5, -0.5, len(lines) - 0.5, INK, linewidth=0.5)
    ax.set_xticks(starts + sizes / 2 - 0.5, map(str, shown), size=6)
    ax.set_yticks(range(len(lines)), labels, size=7, **LITERAL)
    ax.tick_params(length=0)
    ax.set_xlabel(f"{len(order):,} rows, by cluster", size=7)

    key = [Patch(fc=_GAP_COLOUR, label="gap")]
    if markers["state"].notna().any():
        key.append(Patch(fc=VERMILION, label="has the state"))
    ax.legend(handles=key, loc=(0, 1.005), ncols=2, fontsize=7, frameon=False, borderpad=0)
    if markers["state"].isna().any():
        bar = ax.figure.colorbar(image, ax=ax, fraction=0.025, pad=0.01)
        bar.set_label("standard deviations", size=7)
        bar.ax.tick_params(labelsize=6)
    return ax


def _line(column: pd.Series, state: Any) -> tuple[str, pd.Series]:
    if state is None:
        return label_of(column.name), ((column - column.mean()) / column.std()).astype(float)
    counts = column.value_counts()
    state = counts.index[1] if np.count_nonzero(counts) == 2 else state
    marks = (column.astype(object) == state) * _REACH
    return f"{label_of(column.name)} = {label_of(state)}", marks.where(column.notna())
