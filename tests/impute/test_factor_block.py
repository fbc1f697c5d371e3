"""Factor blocks against dense multivariate-normal algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal

from skbn._arrays import MISSING, Rows
from skbn._inference.factors import Covariance
from skbn._inference.options import Options
from skbn._model.factor_block import FactorBlock

CARDINALITIES = (2, 3)
STARTS = (0, 2)
N_COMPONENTS, N_COLUMNS = 3, 11
EXACT = {"rtol": 1e-8, "atol": 1e-8}


def random_block(rank, shared, rng):
    size = 1 if shared else N_COMPONENTS
    return FactorBlock(
        CARDINALITIES,
        np.hstack([rng.dirichlet(np.ones(n), N_COMPONENTS) for n in CARDINALITIES]),
        rng.normal(100, 1, (N_COMPONENTS, N_COLUMNS)),
        rng.normal(size=(size, N_COLUMNS, rank)),
        rng.uniform(0.2, 2, (size, N_COLUMNS)),
    )


def random_rows(rng, n_rows=14):
    codes = rng.integers(-1, CARDINALITIES, (n_rows, 2)).astype(np.int16)
    gaps = rng.random((n_rows, N_COLUMNS)) < np.linspace(0, 1, n_rows)[:, None]
    gaps[[2, 9]] = gaps[6]
    return Rows(codes, np.where(gaps, np.nan, rng.normal(100, 2, gaps.shape)))


def dense_posterior(block, component, values):
    """The observed values' log density, and the mean and covariance of (residual, factors)."""
    own = component % len(block.noise)
    mixing = np.vstack([block.loadings[own], np.eye(block.rank)])
    joint = mixing @ mixing.T + np.diag(np.r_[block.noise[own], np.zeros(block.rank)])
    seen = np.flatnonzero(~np.isnan(values))
    residual, inner = (values - block.means[component])[seen], joint[np.ix_(seen, seen)]
    gain = joint[:, seen] @ np.linalg.inv(inner)
    log_density = multivariate_normal(cov=inner).logpdf(residual) if len(seen) else 0.0
    return log_density, gain @ residual, joint - gain @ joint[seen]


@pytest.fixture(params=["gap space", "factor space"])
def route(request, monkeypatch):
    monkeypatch.setattr(Covariance, "_prefers_gaps", lambda *_: request.param == "gap space")


@pytest.fixture(
    params=[(rank, shared) for rank in (0, 2, N_COLUMNS) for shared in (True, False)], ids=str
)
def case(request, route):
    rng = np.random.default_rng(0)
    block, rows = random_block(*request.param, rng), random_rows(rng)
    return block, rows, rng.dirichlet(np.ones(N_COMPONENTS), len(rows))


def test_log_likelihood(case):
    block, rows, _ = case
    actual = block.condition(rows, Options()).log_likelihood
    for row, k in np.ndindex(actual.shape):
        states = (rows.codes[row] + STARTS)[rows.codes[row] != MISSING]
        expected = np.log(block.probabilities[k, states]).sum()
        expected += dense_posterior(block, k, rows.values[row])[0]
        assert_allclose(actual[row, k], expected, **EXACT)


def test_posteriors_of_gaps(case):
    block, rows, weights = case
    terms = block.condition(rows, Options()).normals(weights)
    actual, expected = np.zeros((2, *rows.values.shape, 3))
    moments = np.column_stack([np.ones(len(terms.row)), terms.mean, terms.variance])
    np.add.at(actual, (terms.row, terms.column), terms.weight[:, None] * moments)
    for row, k in np.ndindex(weights.shape):
        _, mean, covariance = dense_posterior(block, k, rows.values[row])
        for column in np.flatnonzero(np.isnan(rows.values[row])):
            cell = [1, block.means[k, column] + mean[column], covariance[column, column]]
            expected[row, column] += weights[row, k] * np.array(cell)
    assert_allclose(actual, expected, **EXACT)


def test_statistics(case):
    block, rows, weights = case
    actual = block.condition(rows, Options()).statistics(weights)
    counts, first, second, third = expected = [np.zeros_like(part) for part in actual]
    x, z = slice(N_COLUMNS), slice(N_COLUMNS, None)
    for (row, k), weight in np.ndenumerate(weights):
        counts[k, (rows.codes[row] + STARTS)[rows.codes[row] != MISSING]] += weight
        _, mean, covariance = dense_posterior(block, k, rows.values[row])
        products, own = weight * (covariance + np.outer(mean, mean)), k % len(block.noise)
        if block.rank == 0:
            first[k] += weight * ~np.isnan(rows.values[row])
            second[k] += weight * mean
            third[k] += weight * mean**2
        else:
            is_full = block.rank == N_COLUMNS
            first[k] += weight * (mean[x] if is_full else mean)
            second[own] += products[x, x] if is_full else products[:, z]
            third[own] += products.diagonal()[x]
    for ours, theirs in zip(actual, expected, strict=True):
        assert_allclose(ours, theirs, **EXACT)


def test_modes_are_the_best_states_and_the_means(case):
    block, rows, _ = case
    components = np.arange(len(rows)) % N_COMPONENTS
    modes = block.condition(rows, Options()).mode(components)
    for row, k in enumerate(components):
        mean = dense_posterior(block, k, rows.values[row])[1]
        assert_allclose(modes.values[row], block.means[k] + mean[:N_COLUMNS], **EXACT)
        best = [table.argmax() for table in np.split(block.probabilities[k], STARTS[1:])]
        codes = rows.codes[row]
        assert_array_equal(modes.codes[row], np.where(codes == MISSING, best, codes))


def test_draws_follow_the_posterior(case):
    block, rows, _ = case
    size = 20_000
    copies = Rows(np.full((size, 2), MISSING, np.int16), np.tile(rows.values[6], (size, 1)))
    draws = block.condition(copies, Options()).draw(np.ones(size, int), np.random.default_rng(0))
    _, mean, covariance = dense_posterior(block, 1, rows.values[6])
    covariance = covariance[:N_COLUMNS, :N_COLUMNS]
    scale = covariance.max()
    assert_allclose(draws.values.mean(axis=0), block.means[1] + mean[:N_COLUMNS], atol=0.1)
    assert_allclose(np.cov(draws.values.T), covariance, atol=0.04 * scale)
    shares = np.bincount((draws.codes + STARTS).ravel()) / size
    assert_allclose(shares, block.probabilities[1], atol=0.015)


def test_a_state_of_probability_zero_gives_minus_infinity():
    tables = np.array([[1.0, 0.0], [0.5, 0.5]])
    block = FactorBlock.independent((2,), tables, np.empty((2, 0)), np.empty((1, 0)))
    rows = Rows(np.array([[0], [1], [MISSING]], np.int16), np.empty((3, 0)))
    likelihood = np.exp(block.condition(rows, Options()).log_likelihood)
    assert_allclose(likelihood, [[1, 0.5], [0, 0.5], [1, 1]])


def test_a_wide_table_needs_no_square_matrix():
    n_columns = 200_000  # its square would take 320 GB
    noise = np.ones((1, n_columns))
    block = FactorBlock((), np.empty((1, 0)), 0 * noise, noise[:, :, None], noise)
    rows = Rows(np.empty((1, 0), np.int16), np.r_[np.nan, np.full(n_columns - 1, 2.0)][None])
    terms = block.condition(rows, Options()).normals(np.ones((1, 1)))
    assert_allclose(terms.mean, 2 * (n_columns - 1) / n_columns)
    assert_allclose(terms.variance, 1 + 1 / n_columns)


def test_arrays_that_disagree_are_refused():
    with pytest.raises(ValueError, match="shape"):
        FactorBlock.independent((2,), np.ones((1, 3)), np.zeros((1, 1)), np.ones((1, 1)))
    with pytest.raises(ValueError, match="positive"):
        FactorBlock.independent((), np.ones((1, 0)), np.zeros((1, 1)), np.zeros((1, 1)))
