"""Allow for chance: among many pairs of unrelated columns, some will always look related."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import chdtri, ndtri

from skbn._arrays import Floats, Ints, Rows
from skbn._inference.layout import Layout
from skbn._learning.graph.constraints import Constraints, Edge
from skbn._learning.graph.families import Fallback
from skbn._learning.graph.pairs import Gains, gain_blocks
from skbn._learning.graph.pooled import Pooled
from skbn._learning.graph.search import count_partners
from skbn._learning.training import Training

# Chance gives a pair a gain of g with a probability near exp(-g), or a little more for rare states.
_MARGIN = 1.5
_RARITY = 1.5  # one unrelated pair in (columns to this power) reaches the gain put down to chance
_CHILDREN_AT_ONCE = 64
_MOST_IMAGINED = 30  # rows for each real one, which all but erases an edge


def with_chance_costs(constraints: Constraints, training: Training) -> Constraints:
    """Make an edge gain more than the luckiest of all pairs would. The rows may have gaps."""
    n_columns, total = training.rows.n_columns, float(training.weights.sum())
    penalty = np.log(max(total, 1)) / 2  # BIC's, for each parameter
    cost = max(np.log(max(n_columns * (n_columns - 1) / 2, 1)) + _MARGIN - penalty, 0)
    log_priors = dict(constraints.log_priors)
    for edge, surplus in _unfounded_gains(training, penalty, cost).items():
        log_priors[edge] = log_priors.get(edge, 0) - surplus
    return replace(constraints, log_priors=log_priors, edge_cost=float(cost))


def _unfounded_gains(training: Training, penalty: float, cost: float) -> dict[Edge, float]:
    """What weak edges would owe to filled gaps, or to a few extreme cells that happen to meet."""
    rows = training.rows
    if not (rows.values.size or rows.gaps().any()):
        return {}
    surpluses: dict[Edge, float] = {}
    n_partners = 2 * count_partners(rows.n_columns)  # filled gaps may reorder them
    for first, raw, robust in _raw_and_robust(training):
        claimed = raw.seen * training.weights.sum() / np.maximum(raw.counts, 1e-9)
        founded, needed = np.minimum(raw.seen, robust.seen), penalty * raw.n_parameters + cost
        place = -min(n_partners, claimed.shape[1])
        least = np.maximum(np.partition(claimed, place, axis=1)[:, place, None], needed / 2)
        children, parents = np.nonzero((founded < needed) & (claimed >= least))
        edges = zip(parents.tolist(), (first + children).tolist(), strict=True)
        surpluses |= dict(
            zip(edges, (claimed - founded).clip(0)[children, parents].tolist(), strict=True)
        )
    return surpluses


def _raw_and_robust(training: Training) -> Iterator[tuple[int, Gains, Gains]]:
    """Each block's gains, and those with the continuous cells replaced by their normal scores."""
    if not training.rows.values.size:
        return ((first, raw, raw) for first, raw in gain_blocks(training))
    ranked = replace(training, rows=Rows(training.rows.codes, _normal_scores(training)))
    both = zip(gain_blocks(training), gain_blocks(ranked), strict=True)
    return ((first, raw, robust) for (first, raw), (_, robust) in both)


def _normal_scores(training: Training) -> Floats:
    """Ties are broken at random, or a column of nearly one value would keep its extreme cells."""
    values = training.rows.values.T
    draws = np.random.default_rng(0).random(values.shape)
    order, scores = np.lexsort((draws, values)), np.empty(values.shape)
    weights = np.take_along_axis(~np.isnan(values), order, 1) * training.weights[order]
    reached = weights.cumsum(axis=1)
    np.put_along_axis(scores, order, ndtri((reached - weights / 2) / (reached[:, -1:] + 1e-9)), 1)
    return np.where(np.isnan(values), np.nan, scores).T


def fallback_for(tree: Layout, training: Training, pooled: Pooled) -> Fallback:
    """Shrink each edge as far as the best of so many candidates could owe its gain to chance."""
    n_columns = training.rows.n_columns
    parents = np.array([own[0] if own else -1 for own in tree.parents])
    strengths = np.zeros(n_columns)
    for children, (seen, counts, n_parameters) in _gains_of_edges(training, parents):
        by_chance = chdtri(np.maximum(n_parameters, 1), max(n_columns, 4) ** -_RARITY) / 2
        share = by_chance / np.maximum(seen, 1e-9)  # as in James and Stein's estimator
        strengths[children] = counts * share / np.maximum(1 - share, share / _MOST_IMAGINED)
    return Fallback(Pooled.of(training, pooled.origin), strengths)


def _gains_of_edges(training: Training, parents: Ints) -> Iterator[tuple[Ints, Gains]]:
    """Some children at a time, and what each gains by its one parent."""
    with_parent = np.flatnonzero(parents >= 0)
    for start in range(0, len(with_parent), _CHILDREN_AT_ONCE):
        children = with_parent[start : start + _CHILDREN_AT_ONCE]
        columns = np.union1d(children, parents[children])
        for first, block in gain_blocks(training.with_columns(columns)):
            own = np.intersect1d(children, columns[first : first + len(block.seen)])
            places = np.searchsorted(columns, own) - first, np.searchsorted(columns, parents[own])
            yield own, Gains(*(each[places] for each in block))
