"""Allow for chance: among many pairs of unrelated columns, some will always look related."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri, ndtri

from skbn._arrays import Floats, Rows
from skbn._inference.layout import Layout
from skbn._learning.graph.constraints import Constraints, Edge
from skbn._learning.graph.families import Fallback
from skbn._learning.graph.pairs import gain_blocks
from skbn._learning.graph.pooled import Pooled
from skbn._learning.training import Training

# Chance gives a pair a gain of g with a probability near exp(-g), or a little more for rare states.
_MARGIN = 1.5
_RARITY = 1.5  # one unrelated pair in (columns to this power) reaches the gain put down to chance
_MOST_PAIRS, _LEAST_PARTNERS = 2**15, 32  # twice those that a search considers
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
    n_partners = max(_MOST_PAIRS // rows.n_columns, _LEAST_PARTNERS)
    ranked = replace(training, rows=Rows(rows.codes, _normal_scores(training)))
    for (first, raw), (_, robust) in zip(gain_blocks(training), gain_blocks(ranked), strict=True):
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
    for first, block in gain_blocks(training):
        own = parents[first : first + len(block.seen)]
        children = np.flatnonzero(own >= 0)
        seen, counts, n_parameters = (each[children, own[children]] for each in block)
        by_chance = chdtri(np.maximum(n_parameters, 1), max(n_columns, 4) ** -_RARITY) / 2
        share = by_chance / np.maximum(seen, 1e-9)  # as in James and Stein's estimator
        strengths[first + children] = counts * share / np.maximum(1 - share, share / _MOST_IMAGINED)
    return Fallback(Pooled.of(training, pooled.origin), strengths)
