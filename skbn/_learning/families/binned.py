"""Histograms: other families, fitted to the bins in which the continuous values lie."""

import re
from functools import partial

import numpy as np

from skbn._arrays import Floats, starts_of
from skbn._learning.families import graph, latent
from skbn._learning.families.family import Ladder, View, Workspace
from skbn._learning.training import Training
from skbn._model.binned_block import BinnedBlock, Bins

_FEWEST_BINS, _MOST_BINS = 4, 32
_PROMISING = 1.03  # times the loss without bins
_SIGN = 0.95  # times the loss without dependence


def histograms(space: Workspace) -> Ladder:
    """Independent histograms; and where those earn their cost, latent classes of them."""
    if not space.table.rows.values.size:
        return
    view = space.once(_view, space.table)
    yield from view.of(latent.single_networks)
    if space.losses["binned independent"] <= _PROMISING * space.losses["independent"]:
        yield from view.of(latent.latent_classes)


def trees(space: Workspace) -> Ladder:
    """A tree for each class and fold costs most, so it waits for a sign of dependence."""
    prefix = "binned " if space.table.rows.values.size else ""
    losses = space.losses
    to_beat = min(_SIGN * losses[f"{prefix}independent"], _PROMISING * min(losses.values()))
    pattern = rf"{prefix}\d+ latent classes"
    if any(loss < to_beat for name, loss in losses.items() if re.fullmatch(pattern, name)):
        yield from space.once(_view, space.table).of(graph.trees) if prefix else graph.trees(space)


def _view(space: Workspace, table: Training) -> View:
    bins = choose_bins(table.rows.values, bin_count(len(table)))
    sizes = table.cardinalities + bins.sizes
    return View(space, "binned", bins.apply, sizes, partial(BinnedBlock, bins=bins))


def bin_count(n_rows: int) -> int:
    """How many bins so many rows support."""
    return int(np.clip(np.cbrt(n_rows), _FEWEST_BINS, _MOST_BINS))


def choose_bins(values: Floats, count: int) -> Bins:
    """About so many for each column, blind to the labels.

    Bins are of equal frequency, except that a common value takes no bins from the rare ones.
    """
    cells = np.sort(values.T, axis=1)
    n_seen = np.count_nonzero(~np.isnan(cells), axis=1)
    # Values that differ only by rounding count as one.
    column, first = np.nonzero(np.diff(cells, axis=1, prepend=-np.inf) > 1e-9)
    is_last = np.diff(column, append=-1) != 0
    counts = np.where(is_last, n_seen[column], np.roll(first, -1)) - first
    capped = np.minimum(counts, np.maximum(n_seen // (4 * count), 1)[column])
    totals = np.bincount(column, capped, len(cells)).astype(np.int64)
    ranks = 2 * (np.cumsum(capped) - starts_of(totals)[column]) - capped
    bins, common = count * ranks // (2 * totals[column]), counts * count > n_seen[column]
    cuts = ~is_last & ((np.roll(bins, -1) > bins) | common | np.roll(common, -1))
    middles = (cells[column, first] + np.roll(cells[column, first], -1))[cuts] / 2
    inner = np.split(middles, np.searchsorted(column[cuts], np.arange(1, len(cells))))
    lowest, highest = np.nan_to_num([cells[:, 0], np.fmax.reduce(cells, axis=1)])
    margins = np.where(highest > lowest, (highest - lowest) / (2 * np.maximum(totals, 2)), 1)
    ends = zip(lowest - margins, inner, highest + margins, strict=True)
    return Bins(tuple(np.concatenate([[low], own, [high]]) for low, own, high in ends))
