"""First guesses at clusters, among the leading principal components of a table."""

from functools import partial

import numpy as np

from skbn._arrays import Bools, Floats
from skbn._learning.families.factors import principal_factors
from skbn._learning.graph.partitions import ranked
from skbn._learning.k_means import nearest_centres
from skbn._learning.training import Training

_SPARE_COMPONENTS = 6  # beyond one for each cluster
_ROUNDS = 4  # of filling the gaps
_STEPS, _INNER_STEPS = 8, 3
_DWARFING = 3
_FREEDOM = 4  # of Student's t, whose heavy tails keep a few odd rows from becoming a cluster


def leading_components(points: Floats, gaps: Bools, sample: Training) -> Floats:
    """Of centred points, whose gaps are filled from those components in turn. Largest first."""
    shares, noise = sample.weights / sample.weights.sum(), np.full(points.shape[1], 0.5)
    rank = min(sample.n_groups + _SPARE_COMPONENTS, *points.shape)
    filled = points.copy()
    for _ in range(_ROUNDS if gaps.any() else 1):
        axes, variances, _ = principal_factors(filled, shares, noise, rank, n_iter=2)
        scores = filled @ axes
        signal = 1 - variances[-1] / np.maximum(variances, 1e-12)
        np.copyto(filled, (scores * signal) @ axes.T, where=gaps)
    return np.asarray(scores[:, variances >= 1e-9 * variances[0]])


def guesses(
    components: Floats, sample: Training, n_rounds: int, rng: np.random.Generator
) -> list[Floats]:
    """Each row's shares of the clusters, by k-means.

    Clusters may differ in the largest components or in weaker ones, and rows of one cluster may
    differ in their distance from the centre, so the components are weighed in several ways.
    """
    deviations = np.sqrt(np.average(components**2, axis=0, weights=sample.weights)) + 1e-9
    views = [components, components / np.sqrt(deviations), components / deviations]
    views[-1] = views[-1][:, : sample.n_groups + 1]
    directions = [view / (np.linalg.norm(view, axis=1, keepdims=True) + 1e-9) for view in views]
    points = [components, *directions] * n_rounds
    return [nearest_centres(each, sample, rng) for each in points]


def best_separated(
    components: Floats, starts: list[Floats], weights: Floats, ridge: float
) -> Floats:
    """The likeliest clusters of one shape that the starts lead to.

    Unlike k-means, they gain little by cutting a long cluster in two. ``ridge`` times the usual
    variance is added to each, or they would gather on the values of a discrete column. Few
    rows get more.
    """
    ridge += components.shape[1] * starts[0].shape[1] / float(weights.sum())
    found = ranked(partial(_refit, components, ridge), starts, weights, _STEPS)
    return max(found, key=lambda shares: len(np.unique(shares.argmax(axis=1))))  # none left empty


def _usual(variances: Floats) -> float:
    """The mean, unless a few components dwarf the rest, as sequencing depth can."""
    return float(min(variances.mean(), _DWARFING * np.median(variances)))


def _refit(points: Floats, ridge: float, weights: Floats) -> Floats:
    size, pulls = points.shape[1], weights
    for _ in range(_INNER_STEPS):
        mass = pulls.sum(axis=0) + 1e-9
        means = pulls.T @ points / mass[:, None]
        within = ((points.T * pulls.sum(axis=1)) @ points - (means.T * mass) @ means) / mass.sum()
        within += (ridge * _usual(within.diagonal()) + 1e-9) * np.eye(size)
        whitening = np.linalg.inv(np.linalg.cholesky(within))
        rows, means = points @ whitening.T, means @ whitening.T
        distances = np.vecdot(rows, rows)[:, None] - 2 * rows @ means.T + np.vecdot(means, means)
        pulls = weights * (_FREEDOM + size) / (_FREEDOM + distances)
    scale = np.log(weights.sum(axis=0) / weights.sum() + 1e-9) + np.log(whitening.diagonal()).sum()
    return np.asarray(scale - (_FREEDOM + size) / 2 * np.log1p(distances / _FREEDOM))
