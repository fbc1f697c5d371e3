"""The columns that set each cluster apart from the other rows."""

import numpy as np
import pandas as pd

from skbn._arrays import MISSING, Bools, Floats, Rows
from skbn._learning.scales import column_moments
from skbn._states import by_state, one_hot
from skbn._table import Codec


def find_markers(codec: Codec, rows: Rows, shares: Floats, is_used: Bools) -> pd.DataFrame:
    """A line for each cluster and used column, the clearest first. ``shares`` divide the rows."""
    sizes, variables = codec.cardinalities, (*codec.categorical, *codec.continuous)
    is_gap = by_state(rows.codes == MISSING, sizes)
    cells = np.hstack([np.where(is_gap, np.nan, one_hot(rows.codes, sizes)), rows.values])
    centre, deviation = column_moments(cells, np.ones(len(cells)))
    counts, sums = shares.T @ ~np.isnan(cells), shares.T @ np.nan_to_num(cells - centre)
    others = counts.sum(axis=0) - counts
    with np.errstate(divide="ignore", invalid="ignore"):
        inside, outside = sums / counts, (sums.sum(axis=0) - sums) / others
        effects = np.where(np.minimum(counts, others) > 0.5, (inside - outside) / deviation, np.nan)
        # In standard errors, so that a column with few cells in the cluster cannot lead by chance.
        clarity = effects / np.sqrt(1 / counts + 1 / others)
    clarity[:, sum(sizes) :] = abs(clarity[:, sum(sizes) :])  # of states, only the enriched ones

    states = pd.Series(
        [state for each in variables for state in each.states or [None]], dtype=object
    )
    owners = by_state(np.arange(len(variables)), (*sizes, *[1] * len(codec.continuous)))
    clusters, places = np.nonzero(np.isfinite(clarity) & is_used[owners])
    order = np.lexsort((-clarity[clusters, places].round(9), clusters))
    clusters, places = clusters[order], places[order]
    found = {
        "cluster": clusters,
        "column": [variables[owner].name for owner in owners[places].tolist()],
        "state": states[places].reset_index(drop=True),
        "inside": (inside + centre)[clusters, places],
        "outside": (outside + centre)[clusters, places],
        "effect": effects[clusters, places],
    }
    return pd.DataFrame(found).drop_duplicates(["cluster", "column"])
