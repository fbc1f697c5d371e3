"""First guesses at clusters, from simple models that need only matrix products.

Each guess is a sample of the rows, with labels. EM on the real networks costs many times more, and
finds little but the optimum that is nearest to its start.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from skbn._arrays import MISSING, Bools, Floats, Rows, normalize_logs, starts_of
from skbn._inference.options import Options
from skbn._learning.families.latent import Prior, copies, expect_given, standard_networks
from skbn._learning.graph.completion import share_out
from skbn._learning.graph.pooled import Pooled
from skbn._learning.k_means import nearest_centres
from skbn._learning.subsample import subsample
from skbn._learning.training import Training
from skbn._model.factor_block import FactorBlock
from skbn._model.mixture import Mixture
from skbn._parallel import stop_if_abandoned
from skbn._states import by_state, normalized, one_hot

_SAMPLE_ROWS = 2000
_SAMPLE_ROWS_PER_CLUSTER = 100
_MARGIN_CELLS = 2**22
_SEED_ROWS = 30  # for each cluster of a random start
_N_STARTS = 3
_STEPS = 40
_LEAST_GAIN = 1e-4
_PRIOR_ROWS = 2.0
# With too little, clusters collapse onto the states of a few columns; with too much, they blur.
_CORRELATION_SHRINKAGES = (0.3, 0.2, 0.5)
_CORRELATION_WORK = 2**28  # rows times dimensions squared times clusters, over all starts
_CORRELATION_STARTS = 24

#: Fits clusters to weighted shares of the rows, and returns log P(row, cluster).
type Refit = Callable[[Floats], Floats]


def is_unlabelled(training: Training) -> bool:
    return training.n_groups > 1 and bool((training.labels == MISSING).all())


def sample_of(training: Training, rng: np.random.Generator, at_least: int = 0) -> Training:
    """Enough rows to tell good starts from bad."""
    return subsample(
        training, max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER * training.n_groups, at_least), rng
    )


def by_margins(training: Training, rng: np.random.Generator) -> Training:
    """Clusters in which the columns are independent, from k-means and from random starts."""
    width = sum(training.cardinalities) + 3 * training.rows.values.shape[1]
    sample = sample_of(training, rng, _MARGIN_CELLS // width)
    table = Standard(sample)
    points = table.points()
    starts = [nearest_centres(points, sample, rng) for _ in range(_N_STARTS)]
    if sample.cardinalities:  # k-means makes little of rare states
        starts += [_few_rows_each(sample, rng) for _ in range(_N_STARTS)]
    best = ranked(table.refit_margins, starts, sample.weights, _STEPS // 2)[0]
    return share_out(sample, ranked(table.refit_margins, [best], sample.weights, 3 * _STEPS)[0])


def by_correlations(sample: Training, rng: np.random.Generator, count: int) -> list[Training]:
    """The best few clusterings with equal means and variances, for each shrinkage.

    None for a tiny or wide table.
    """
    width = sum(sample.cardinalities) - len(sample.cardinalities) + sample.rows.values.shape[1]
    work = len(sample) * width**2 * sample.n_groups
    if width < 2 or sample.weights.sum() < _SEED_ROWS * sample.n_groups or work > _CORRELATION_WORK:
        return []
    points = np.delete(Standard(sample).points(), starts_of(sample.cardinalities)[:-1], axis=1)
    points /= np.sqrt(np.maximum(np.average(points**2, axis=0, weights=sample.weights), 1e-12))
    n_starts = min(_CORRELATION_WORK // (8 * work) + 1, _CORRELATION_STARTS)
    starts = [_few_rows_each(sample, rng) for _ in range(n_starts)]
    guesses = []
    for first, shrinkage in enumerate(_CORRELATION_SHRINKAGES):
        refit = partial(_refit_correlations, points, shrinkage)
        own = starts[first :: len(_CORRELATION_SHRINKAGES)]
        guesses += ranked(refit, own, sample.weights, _STEPS)[:count]
    return [share_out(sample, shares) for shares in guesses]


def _few_rows_each(sample: Training, rng: np.random.Generator) -> Floats:
    """Large random parts would all look alike. Small ones differ in every respect."""
    size = min(_SEED_ROWS * sample.n_groups, len(sample))
    shares = np.zeros((len(sample), sample.n_groups))
    shares[rng.permutation(len(sample))[:size], np.arange(size) % sample.n_groups] = 1
    return shares


def ranked(refit: Refit, starts: list[Floats], weights: Floats, n_steps: int) -> list[Floats]:
    """Where alternating from each start leads: distinct results, the likeliest first."""
    results: dict[float, Floats] = {}
    for shares in starts:
        score = np.inf
        for _ in range(n_steps):
            stop_if_abandoned()
            shares, totals = normalize_logs(refit(shares * weights[:, None]))
            score, previous = float(np.average(totals, weights=weights)), score
            if abs(score - previous) < _LEAST_GAIN:
                break
        results.setdefault(round(score, 3), shares)
    return [results[score] for score in sorted(results, reverse=True)]


def _refit_correlations(points: Floats, shrinkage: float, weights: Floats) -> Floats:
    identity, logs = np.eye(points.shape[1]), []
    for members in weights.T:
        products = (points.T * members) @ points + identity
        deviations = np.sqrt(products.diagonal())
        correlations = products / np.outer(deviations, deviations)
        correlations += shrinkage * (identity - correlations)
        distances = np.einsum("ij,ij->i", points @ np.linalg.inv(correlations), points)
        logs.append(-(distances + np.linalg.slogdet(correlations)[1]) / 2)
    return np.array(logs).T


class Standard:
    """Standardized rows, and latent classes of them."""

    def __init__(self, training: Training) -> None:
        pooled, self.sizes = Pooled.of(training), training.cardinalities
        # Rounded, so that a change of units cannot break a tie.
        values = pooled.standardize(training.rows.values).round(9)
        self.centre, self.scale = pooled.origin + pooled.offset, pooled.scale
        self.rows = Rows(training.rows.codes, np.where(pooled.constant, np.nan, values))
        self.pooled = normalized(pooled.counts + 0.5, self.sizes)
        standard = standard_networks(replace(training, n_groups=1))
        centre, strength = (
            replace(standard, probabilities=self.pooled[None]),
            np.full((1, 1), _PRIOR_ROWS),
        )
        self.prior = Prior(centre, strength, strength)
        self.blank = copies(centre, training.n_groups, np.zeros(1))

    def points(self) -> Floats:
        """Centred indicators of the states, and the values. A gap is zero in all."""
        return self.points_and_gaps(self.rows)[0]

    def points_and_gaps(self, rows: Rows) -> tuple[Floats, Bools]:
        codes, values = rows.codes, rows.values
        shown = by_state(codes != MISSING, self.sizes)
        points = [one_hot(codes, self.sizes) - self.pooled * shown, np.nan_to_num(values)]
        return np.hstack(points), np.hstack([~shown, np.isnan(values)])

    def in_units(self, mixture: Mixture) -> Mixture:
        """A mixture of the standardized rows, for the rows as they were."""
        block = FactorBlock.of(mixture)
        means, loadings = (
            block.means * self.scale + self.centre,
            block.loadings * self.scale[:, None],
        )
        block = replace(block, means=means, loadings=loadings, noise=block.noise * self.scale**2)
        return replace(mixture, blocks=(block,))

    def refit_margins(self, weights: Floats) -> Floats:
        classes = self.prior(self.blank, expect_given(self.blank, self.rows, weights))[0]
        return classes.condition(self.rows, Options())[0].log_likelihood + classes.log_weights
